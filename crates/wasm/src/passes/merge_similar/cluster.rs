//! Which functions share a body: the places where they may differ, and the cost in bytes.

use crate::code::{Decoder, Instr};
use crate::limits::{MAX_BODY_SIZE, MAX_LOCALS, MAX_PARAMS};
use crate::module::{FUNCTION_BYTES, Module};
use phial_ir::{Inst, Op, Type};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The bytes of a `local.get`, or of a small constant.
const OPERAND_BYTES: usize = 2;
/// The bytes of a dispatcher besides its arms, and those of an arm besides its arguments.
const DISPATCHER_BYTES: usize = 8;
const ARM_BYTES: usize = 8;
/// What each member must save. Less is not worth a call, and compresses worse.
const LEAST_GAIN: isize = 8;
/// How many of the latest clusters a function tries to join.
const OPEN_CLUSTERS: usize = 4;
/// The most ways in which the members of a cluster may differ, which bounds the growth of a frame.
const MAX_COLUMNS: usize = 16;
/// The most members that a dispatcher tells apart; each then has a number of one byte.
const MAX_DISPATCHED: usize = 64;

/// A constant or a call, where members may differ.
pub(super) struct Site {
    pub inst: Inst,
    pub range: Range<usize>,
    /// What it costs this member if they do.
    price: usize,
}

/// A function that may share its body.
pub(super) struct Member {
    pub func: u32,
    pub sites: Vec<Site>,
    size: usize,
    /// The bytes of its thunk without the new arguments, if it needs one.
    thunk: usize,
}

impl Member {
    /// The body with zero at every site, and the member. `calls` counts its uses if all are calls.
    pub fn scan(module: &Module<'_>, func: u32, calls: Option<usize>) -> (Vec<u8>, Member) {
        let bytes = &module.body(func as usize).code.bytes;
        let sites = sites(module, func);
        let (mut shape, mut copied) = (Vec::with_capacity(bytes.len()), 0);
        for Site { range, .. } in &sites {
            shape.extend_from_slice(&bytes[copied..=range.start]);
            shape.push(0);
            copied = range.end;
        }
        shape.extend_from_slice(&bytes[copied..]);
        let thunk = match calls {
            Some(..=1) => 0,
            _ => module.thunk(func, func, &[]).code.bytes.len() + FUNCTION_BYTES,
        };
        (shape, Member { func, sites, size: bytes.len() + FUNCTION_BYTES, thunk })
    }
}

/// The sites of a function; none if it is so near a limit that merging could cross it.
fn sites(module: &Module<'_>, func: u32) -> Vec<Site> {
    let bytes = &module.body(func as usize).code.bytes;
    let (mut decoder, mut sites) = (Decoder::new(bytes), Vec::<Site>::new());
    let params = module.func_type(func).params.len() + MAX_COLUMNS;
    let locals = decoder.local_count();
    if params > MAX_PARAMS || params + locals > MAX_LOCALS || 3 * bytes.len() > MAX_BODY_SIZE {
        return sites;
    }
    while !decoder.is_done() {
        let start = decoder.position();
        let Instr::Op(inst) = decoder.next() else { continue };
        let range = start..decoder.position();
        match inst.op {
            op if op.is_number() => sites.push(Site { inst, price: range.len(), range }),
            Op::Call | Op::ReturnCall => {
                let params = module.func_type(inst.index()).params.len();
                if params < MAX_PARAMS {
                    sites.push(Site { inst, price: ARM_BYTES + params * OPERAND_BYTES, range });
                }
            }
            // Engines divide by a constant many times faster.
            op if op.is_integer_division() => {
                sites.pop_if(|site| site.range.end == start && site.inst.op.is_number());
            }
            _ => {}
        }
    }
    sites
}

/// Functions of one shape that are to share a body.
pub(super) struct Cluster {
    pub members: Vec<Member>,
    /// For each site where the members differ, its column: sites that agree in every member share
    /// one. They are numbered by first use.
    pub columns: Vec<Option<u32>>,
    /// For each site, its price in all members together.
    prices: Vec<usize>,
    /// The bytes of the members' thunks together, and of the bodies that go.
    thunks: usize,
    bodies: usize,
    gain: isize,
}

/// Divides functions of one shape greedily among clusters that each save bytes.
pub(super) fn clusters(mut members: Vec<Member>) -> Vec<Cluster> {
    // Neighbours then tend to differ at the same sites.
    members.sort_by_cached_key(|m| m.sites.iter().map(|site| site.inst.imm).collect::<Vec<_>>());
    let mut clusters: Vec<Cluster> = Vec::new();
    for member in members.into_iter().filter(|member| !member.sites.is_empty()) {
        let offers = clusters.iter_mut().rev().take(OPEN_CLUSTERS).filter_map(|cluster| {
            let (columns, gain) = cluster.with(&member)?;
            Some((gain - cluster.gain, columns, cluster))
        });
        match offers.max_by_key(|offer| offer.0).filter(|offer| offer.0 >= LEAST_GAIN) {
            Some((gain, columns, cluster)) => {
                (cluster.columns, cluster.gain) = (columns, cluster.gain + gain);
                cluster.add(member);
            }
            None => clusters.push(Cluster::new(member)),
        }
    }
    clusters.retain(|cluster| cluster.columns.iter().any(Option::is_some));
    clusters
}

impl Cluster {
    fn new(first: Member) -> Cluster {
        let columns = vec![None; first.sites.len()];
        let prices = first.sites.iter().map(|site| site.price).collect();
        Cluster { columns, prices, thunks: first.thunk, bodies: 0, gain: 0, members: vec![first] }
    }

    fn add(&mut self, member: Member) {
        self.prices.iter_mut().zip(&member.sites).for_each(|(sum, site)| *sum += site.price);
        self.thunks += member.thunk;
        self.bodies += member.size;
        self.members.push(member);
    }

    /// The columns and the gain with one more member, if it may join.
    fn with(&self, member: &Member) -> Option<(Vec<Option<u32>>, isize)> {
        let (mut numbers, mut columns) = (FxHashMap::default(), self.columns.clone());
        let (mut saved, mut spent) = (self.bodies + member.size, self.thunks + member.thunk);
        let mut dispatches = false;
        for (i, (old, new)) in self.members[0].sites.iter().zip(&member.sites).enumerate() {
            if columns[i].is_none() && old.inst.imm == new.inst.imm {
                continue;
            }
            let (next, is_call) = (numbers.len() as u32, !old.inst.op.is_number());
            let key = (columns[i], old.inst.op, old.inst.imm, new.inst.imm);
            columns[i] = Some(*numbers.entry(key).or_insert(next));
            if columns[i] == Some(next) {
                spent += self.prices[i] + new.price + if is_call { DISPATCHER_BYTES } else { 1 };
            }
            spent += OPERAND_BYTES;
            saved += if is_call { 0 } else { old.range.len() };
            dispatches |= is_call;
        }
        let members = self.members.len() + 1;
        spent += usize::from(dispatches) * members * OPERAND_BYTES;
        let fits = numbers.len() <= MAX_COLUMNS && (!dispatches || members <= MAX_DISPATCHED);
        fits.then_some((columns, saved as isize - spent as isize))
    }

    /// The first site of each column.
    pub fn first_sites(&self) -> impl Iterator<Item = usize> + '_ {
        let mut seen = 0;
        (0..self.columns.len()).filter(move |&site| {
            let is_first = self.columns[site] == Some(seen);
            seen += u32::from(is_first);
            is_first
        })
    }

    /// What a member passes to the shared function: its constants, then its number if callees differ.
    pub fn arguments(&self, number: usize) -> Vec<Inst> {
        let insts = self.first_sites().map(|site| self.members[number].sites[site].inst);
        let (mut arguments, calls): (Vec<_>, Vec<_>) = insts.partition(|inst| inst.op.is_number());
        arguments.extend(calls.first().map(|_| Inst::number(Type::I32, number as u64)));
        arguments
    }
}
