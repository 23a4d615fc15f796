//! Removes the definitions that cannot be reached from the exports, the start function or a segment
//! that the host could notice.
//!
//! A table that is only called through reaches just the functions whose type some reachable
//! `call_indirect` asks for. Calling any other traps, so one function that traps takes their slots:
//!
//! ```text
//! (elem $int_to_int $float_to_int)          (elem $int_to_int $trap)
//! call_indirect (param i32) (result i32)    call_indirect (param i32) (result i32)
//! ```

use crate::Options;
use crate::code::{Decoder, Encoder, Instr, Role};
use crate::limits::MAX_DEFINITIONS;
use crate::module::{ByKind, Func, Items, KINDS, Module, reads_table};
use crate::parallel::MIN_BATCH;
use phial_ir::{Imm, IndexKind, Inst, Op};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn run(module: &mut Module<'_>, _: &Options) {
    let mut search = Search::new(module);
    search.reach_roots();
    search.finish();
    // Loads and stores do not name the first memory.
    if search.reached[IndexKind::Memory].first() == Some(&false) && search.accesses_first_memory() {
        search.reach(IndexKind::Memory, 0);
        search.finish();
    }
    let Search { reached, demands, .. } = search;
    for kind in KINDS {
        module.order[kind].retain(|&index| reached[kind][index as usize]);
    }
    // At the limit, no function has gone, so every slot is still valid.
    if module.order[IndexKind::Func].len() < MAX_DEFINITIONS {
        vacate_slots(module, &demands);
    }
}

/// A table, and a type that is called through it; no type if its elements can be read.
type Demand = (u32, Option<u32>);

/// The demands of which any one needs a function in a table.
fn demands_for<'m>(
    module: &'m Module<'_>,
    table: u32,
    func: u32,
) -> impl Iterator<Item = Demand> + 'm {
    let types = module.supertypes(module.funcs[func as usize].ty);
    types.map(Some).chain([None]).map(move |ty| (table, ty))
}

/// What some functions need that the search had not met.
#[derive(Default)]
struct News {
    uses: Vec<(IndexKind, u32)>,
    demands: Vec<Demand>,
}

struct Search<'m, 'a> {
    module: &'m Module<'a>,
    reached: ByKind<Vec<bool>>,
    pending: Vec<(IndexKind, u32)>,
    /// What a table or a memory reaches: the segments that matter only if it does.
    contents: FxHashMap<(IndexKind, u32), Vec<(IndexKind, u32)>>,
    demands: FxHashSet<Demand>,
    /// The functions that each demand would reach.
    waiting: FxHashMap<Demand, Vec<u32>>,
}

impl<'m, 'a> Search<'m, 'a> {
    fn new(module: &'m Module<'a>) -> Self {
        let reached = ByKind::new(|kind| vec![false; module.count(kind)]);
        let (pending, contents, demands, waiting) = Default::default();
        Search { module, reached, pending, contents, demands, waiting }
    }

    fn reach_roots(&mut self) {
        use IndexKind::{Data, Elem, Memory, Table};
        let module = self.module;
        module.exports.iter().for_each(|export| self.reach(export.kind, export.index));
        module.start.into_iter().for_each(|func| self.reach(IndexKind::Func, func));
        for (kind, owner) in [(Elem, Table), (Data, Memory)] {
            let external = module.external(owner);
            for (segment, target) in module.active(kind) {
                if external[target as usize] || module.safe_address(kind, segment).is_none() {
                    self.reach(kind, segment);
                } else {
                    self.contents.entry((owner, target)).or_default().push((kind, segment));
                }
            }
        }
        let external = (0..).zip(module.external(Table)).filter(|&(_, external)| external);
        external.for_each(|(table, _)| self.demand((table, None)));
    }

    fn reach(&mut self, kind: IndexKind, index: u32) {
        if !std::mem::replace(&mut self.reached[kind][index as usize], true) {
            self.pending.push((kind, index));
        }
    }

    /// Follows what is pending in waves, so that all the threads can read the bodies of one.
    fn finish(&mut self) {
        let module = self.module;
        while !self.pending.is_empty() {
            let (mut funcs, others): (Vec<_>, Vec<_>) =
                self.pending.drain(..).partition(|&(kind, _)| kind == IndexKind::Func);
            funcs.sort_unstable();
            let news: Vec<News> = funcs.par_chunks(MIN_BATCH).map(|it| self.news(it)).collect();
            for News { uses, demands } in news {
                uses.into_iter().for_each(|(kind, index)| self.reach(kind, index));
                demands.into_iter().for_each(|demand| self.demand(demand));
            }
            for (kind, index) in others {
                if matches!(kind, IndexKind::Table | IndexKind::Memory) {
                    let segments = self.contents.remove(&(kind, index)).into_iter().flatten();
                    segments.for_each(|(kind, segment)| self.reach(kind, segment));
                }
                let table =
                    (kind == IndexKind::Elem).then(|| module.elems[index as usize].filled());
                module.each_use(kind, index, &mut |kind, index| match table.flatten() {
                    Some(table) if kind == IndexKind::Func => self.offer(table, index),
                    _ => self.reach(kind, index),
                });
            }
        }
    }

    fn news(&self, funcs: &[(IndexKind, u32)]) -> News {
        let (module, mut news) = (self.module, News::default());
        for &(_, func) in funcs {
            let Func { ty, body } = &module.funcs[func as usize];
            let mut note = |kind, index: u32| {
                if !self.reached[kind][index as usize] {
                    news.uses.push((kind, index));
                }
            };
            note(IndexKind::Type, *ty);
            let refs = body.as_ref().map_or(&[][..], |body| &body.code.refs);
            for (i, r) in refs.iter().enumerate() {
                note(r.kind, r.index);
                let ty = match (r.kind, r.role) {
                    (IndexKind::Table, _) if r.is_call() => {
                        Some(module.types[refs[i - 1].index as usize].canonical)
                    }
                    (IndexKind::Table, Role::Of(op)) if reads_table(op) => None,
                    _ => continue,
                };
                news.demands.extend(Some((r.index, ty)).filter(|it| !self.demands.contains(it)));
            }
        }
        news
    }

    fn demand(&mut self, demand: Demand) {
        if self.demands.insert(demand) {
            let funcs = self.waiting.remove(&demand).into_iter().flatten();
            funcs.for_each(|func| self.reach(IndexKind::Func, func));
        }
    }

    /// Notes that a table holds a function.
    fn offer(&mut self, table: u32, func: u32) {
        if self.reached[IndexKind::Func][func as usize] {
            return;
        }
        for demand in demands_for(self.module, table, func) {
            if self.demands.contains(&demand) {
                return self.reach(IndexKind::Func, func);
            }
            self.waiting.entry(demand).or_default().push(func);
        }
    }

    fn accesses_first_memory(&self) -> bool {
        let is_reached = |&func: &usize| self.reached[IndexKind::Func][func];
        self.module.defined(IndexKind::Func).filter(is_reached).any(|func| {
            let mut decoder = Decoder::after_locals(&self.module.body(func).code.bytes);
            while !decoder.is_done() {
                if let Instr::Op(inst) = decoder.next()
                    && matches!(inst.op.info().imm, Imm::MemArg | Imm::MemArgLane)
                    && inst.mem.memory == 0
                {
                    return true;
                }
            }
            false
        })
    }
}

/// Puts a function that traps in each slot that nothing demands. That keeps a segment in one piece,
/// and still covers whatever an earlier one put there.
fn vacate_slots(module: &mut Module<'_>, demands: &FxHashSet<Demand>) {
    let mut trap = None;
    for segment in module.order[IndexKind::Elem].clone() {
        let elem = &module.elems[segment as usize];
        let (Some(table), Items::Funcs(funcs)) = (elem.filled(), &elem.items) else { continue };
        if demands.contains(&(table, None)) {
            continue;
        }
        let is_idle = |&slot: &usize| {
            !demands_for(module, table, funcs[slot]).any(|demand| demands.contains(&demand))
        };
        let slots = (0..funcs.len()).into_par_iter().with_min_len(MIN_BATCH);
        for slot in slots.filter(is_idle).collect::<Vec<_>>() {
            let trap = *trap.get_or_insert_with(|| add_trap(module));
            if let Items::Funcs(funcs) = &mut module.elems[segment as usize].items {
                funcs[slot] = trap;
            }
        }
    }
}

fn add_trap(module: &mut Module<'_>) -> u32 {
    let mut out = Encoder::with_capacity(3);
    out.locals(&[]);
    out.op(&Inst::plain(Op::Unreachable));
    out.instr(Instr::End);
    let ty = module.intern_func_type(&[], &[]);
    module.add_func(ty, out.finish())
}
