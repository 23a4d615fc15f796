//! Reads memory again where a compiler carried a copy of it across a join.
//!
//! ```text
//! n = p->n;
//! if (c) { f(); n = p->n; }        =>        if (c) f();
//! use(n);                                    use(p->n);
//! ```
//!
//! This undoes partial redundancy elimination of loads, which leaves a variable and an assignment
//! on every path.

use super::template::{Header, Template, headers};
use crate::c::place::{are_apart, distance};
use crate::c::ty::Ty;
use crate::edit::Editor;
use phial_ir::analysis::{Analyses, DomTree};
use phial_ir::{Block, Effects, Function, Op, Table, Type, Value};
use phial_passes::access_size;
use rustc_hash::FxHashSet;

/// How many instructions are searched for each phi.
const MAX_SEARCHED: usize = 1000;

/// Says whether any phi became a load.
pub(super) fn reload(f: &mut Function, doms: &DomTree) -> bool {
    let (homes, is_lent, mut found) = (f.homes(), after_lending(f), Vec::new());
    for block in f.blocks() {
        for &phi in &f[block].phis {
            let is_load = |arg: &&Value| access_size(f[**arg].op).is_some();
            let Some(&load) = f.args(phi).iter().find(is_load) else { continue };
            let (address, home) = (f.args(load)[0], homes[f.args(load)[0]]);
            let is_ready =
                is_fixed(f[address].op) || (home != block && doms.dominates(home, block));
            if is_ready
                && is_in_memory(f, phi, block, load, !is_lent[home] && f[address].op != Op::Frame)
            {
                found.push((block, phi, load));
            }
        }
    }
    let mut e = Editor::new(f);
    for &(block, phi, load) in &found {
        let address = e.f.args(load)[0];
        let address = if is_fixed(e.f[address].op) { e.make(e.f[address], &[]) } else { address };
        let load = e.make(e.f[load], &[address]);
        e.replace_phi(block, phi, load);
    }
    f.resolve_aliases();
    !found.is_empty()
}

/// Replaces a phi of loads by one load in the header: `c = *p` before the loop and at each latch.
pub(super) fn merge_loads(f: &mut Function, analyses: &Analyses) -> bool {
    let homes = f.homes();
    let merged = |header: Header<'_>| {
        f[header.block].phis.iter().find_map(|&phi| {
            let values: Vec<Value> = header.latches.iter().map(|&i| f.args(phi)[i]).collect();
            let is_load = access_size(f[values[0]].op).is_some() && f[phi].ty != Type::V128;
            let load = is_load.then(|| header.derive(&values, Some(phi)))??;
            let is_right = matches!(load, Template::Op(..))
                && header.starts_as(&load, f.args(phi)[header.entry]);
            is_right.then_some((header.block, phi, load))
        })
    };
    let found: Vec<_> = headers(f, analyses, &homes).filter_map(merged).collect();
    let mut e = Editor::new(f);
    for (block, phi, load) in &found {
        let load = load.build(&mut e);
        e.replace_phi(*block, *phi, load);
    }
    f.resolve_aliases();
    !found.is_empty()
}

/// The blocks that may run once an address in the frame has been used for more than an access.
fn after_lending(f: &Function) -> Table<Block, bool> {
    let lends = |value: Value| {
        let direct = usize::from(access_size(f[value].op).is_some());
        f.args(value).iter().skip(direct).any(|&arg| f[arg].op == Op::Frame)
    };
    let (mut is_lent, mut pending) =
        (f.block_table(false), Vec::from_iter(f.blocks().filter(|&b| f.values(b).any(lends))));
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_lent[block], true) {
            pending.extend(f.succs(block).iter().map(|edge| edge.block));
        }
    }
    is_lent
}

/// Whether repeating `load` at the start of `block` gives `phi`, on every path. `is_foreign` says
/// that its address is not in the frame.
fn is_in_memory(f: &Function, phi: Value, block: Block, load: Value, is_foreign: bool) -> bool {
    let (size, address) = (access_size(f[load].op).unwrap_or(0), f.args(load)[0]);
    let is_whole = size == u64::from(Ty::of(f[load].ty).size());
    let (mut budget, mut seen, mut starts) =
        (0..MAX_SEARCHED, FxHashSet::default(), vec![(block, phi)]);
    while let Some((block, value)) = starts.pop() {
        // The address is another one before its definition has run.
        let is_own = f[block].phis.contains(&value);
        if block == Block::ENTRY || f[block].phis.contains(&address) {
            return false;
        }
        'edges: for (i, edge) in f.preds(block).iter().enumerate() {
            let value = if is_own { f.args(value)[i] } else { value };
            if !seen.insert((edge.block, value)) {
                continue;
            }
            for &other in f[edge.block].insts.iter().rev() {
                let writes = f[other].effects.intersects(Effects::WRITE_MEMORY);
                let bytes = access_size(f[other].op).filter(|_| writes || other == value);
                let is_same = bytes >= Some(size) && distance(f, other, load) == Some(0);
                // A constant may be stored together with its neighbour.
                let low = |value: Value| Some(f.number(value)? << (64 - 8 * size.min(8)));
                let is_stored = |stored: Value| {
                    stored == value || low(stored).is_some_and(|bits| low(value) == Some(bits))
                };
                match f[other].op {
                    _ if budget.next().is_none() => return false,
                    op if is_same && other == value && op == f[load].op => continue 'edges,
                    _ if is_same && writes && is_whole && is_stored(f.args(other)[1]) => {
                        continue 'edges;
                    }
                    _ if writes && are_apart(f, other, load) => {}
                    _ if writes
                        && is_foreign
                        && bytes.is_some()
                        && f[f.args(other)[0]].op == Op::Frame => {}
                    op if writes || (other == value || other == address) && !is_fixed(op) => {
                        return false;
                    }
                    _ => {}
                }
            }
            starts.push((edge.block, value));
        }
    }
    true
}

fn is_fixed(op: Op) -> bool {
    op.is_constant() || matches!(op, Op::Address | Op::Frame)
}
