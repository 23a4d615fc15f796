//! Loop rotation, which gives an invariant somewhere to go.
//!
//! ```text
//! while (i < n) { body }     =>   if (i < n) { do { body } while (i < n) }
//! ```
//!
//! Hoisting out of a `while` would lengthen the path that never enters it. With a copy of the test in
//! front, there is an edge that only paths into the body take. Only a loop with an invariant on every
//! turn is rotated.

use super::terms::{anchoring_effects, can_move};
use crate::copy_prop::remove_trivial_phis;
use crate::layout::{Moves, copy_block};
use crate::{Context, Event, Listener};
use phial_ir::analysis::{Changed, DomTree, Loops};
use phial_ir::{Block, Edge, Function, Op, Table, Value};
use rustc_hash::FxHashMap;

/// The most instructions in a test that is copied.
const MAX_TEST: usize = 32;
/// How many tests, such as those of `a && b`, one loop is rotated past.
const MAX_ROUNDS: usize = 3;

struct Rotation {
    header: Block,
    entry: Edge,
    last_latch: Block,
    invariant: Value,
}

pub(super) fn rotate_loops(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let mut changed = Changed::Nothing;
    for _ in 0..MAX_ROUNDS {
        let mut rotations = choose(f, cx.analyses.dominators(f), cx.analyses.loops(f));
        if rotations.is_empty() {
            break;
        }
        // A header that follows directly would gain a second way in.
        let (loops, mut moves) = (cx.analyses.loops(f), Moves::default());
        for &Rotation { header, .. } in &rotations {
            for index in 0..2 {
                if loops.is_header(f.succs(header)[index].block) {
                    moves.own_edge(f, header, index);
                }
            }
        }
        if moves.apply(f) == Changed::Cfg {
            cx.analyses.invalidate(Changed::Cfg);
            rotations = choose(f, cx.analyses.dominators(f), cx.analyses.loops(f));
        }
        rotate(f, cx.analyses.dominators(f), &rotations, &mut cx.observer);
        changed = Changed::Cfg;
        cx.analyses.invalidate(changed);
    }
    changed
}

fn choose(f: &Function, doms: &DomTree, loops: &Loops) -> Vec<Rotation> {
    let mut rotations = Vec::new();
    if !f.blocks().any(|block| loops.is_header(block)) {
        return rotations;
    }
    let (mut homes, anchoring) = (f.homes(), anchoring_effects(f));
    for value in doms.preorder().iter().flat_map(|&block| f.values(block)) {
        match f[value].op {
            Op::Copy => homes[value] = homes[f.args(value)[0]],
            op if op.is_constant() => homes[value] = Block::ENTRY,
            _ => {}
        }
    }
    for header in
        f.blocks().filter(|&block| loops.is_header(block) && f[block].insts.len() <= MAX_TEST)
    {
        let (back, entering): (Vec<Edge>, Vec<Edge>) =
            f.preds(header).iter().partition(|edge| doms.dominates(header, edge.block));
        let leaves = f.succs(header).iter().any(|edge| !loops.contains(header, edge.block));
        let (&[entry], Op::Branch, true) = (&entering[..], f[f.terminator(header)].op, leaves)
        else {
            continue;
        };
        let latches = back.iter().map(|edge| edge.block);
        let lowest = latches.clone().reduce(|a, b| doms.common_dominator(a, b));
        let every_turn =
            std::iter::successors(lowest, |&block| doms.idom(block)).take_while(|&b| b != header);
        let is_invariant = |&value: &Value| {
            can_move(f, value, anchoring)
                && f.args(value).iter().all(|&arg| !doms.dominates(header, homes[arg]))
        };
        let own = every_turn.filter(|&block| loops.innermost(block) == Some(header));
        if let Some(invariant) = own.flat_map(|block| f.values(block)).find(is_invariant) {
            let last_latch = latches.max().expect("a loop has a latch");
            rotations.push(Rotation { header, entry, last_latch, invariant });
        }
    }
    rotations
}

fn rotate(f: &mut Function, doms: &DomTree, rotations: &[Rotation], observer: &mut Listener) {
    let mut children = f.block_table(Vec::new());
    for &Rotation { header, invariant, .. } in rotations {
        observer.tell(f, Event::Rotated { header, invariant });
        children[header] = doms.children(header).collect();
    }
    Closer {
        doms,
        homes: f.homes(),
        children: &children,
        phis: FxHashMap::default(),
        unfilled: Vec::new(),
    }
    .close(f);

    let mut moves = Moves::default();
    for &Rotation { header, entry, last_latch, .. } in rotations {
        let index = f.succs(entry.block)[entry.index as usize].index as usize;
        let mut copies = f[header].phis.iter().map(|&phi| (phi, f.args(phi)[index])).collect();
        let guard = copy_block(f, header, &mut copies);
        for edge in f.succs(header).to_vec() {
            let args = f[edge.block].phis.iter().map(|&phi| f.args(phi)[edge.index as usize]);
            let args: Vec<Value> = args.map(|arg| *copies.get(&arg).unwrap_or(&arg)).collect();
            f.add_edge(guard, edge.block, &args);
        }
        f.redirect_edge(entry.block, entry.index as usize, guard, &[]);
        moves.after(header, guard);
        moves.after(last_latch, header);
    }
    for &Rotation { header, .. } in rotations {
        for &block in [header].iter().chain(&children[header]) {
            remove_trivial_phis(f, block, &mut Listener::default());
        }
    }
    f.resolve_aliases();
    moves.apply(f);
}

/// Routes each use of a header's value elsewhere through a phi, so that the header can be copied. The
/// header and its copy will meet only at its children in the dominator tree, so the phis go there.
struct Closer<'a> {
    doms: &'a DomTree,
    homes: Table<Value, Block>,
    /// The children of each header that is rotated.
    children: &'a Table<Block, Vec<Block>>,
    phis: FxHashMap<(Block, Value), Value>,
    unfilled: Vec<(Value, Block, Value)>,
}

impl Closer<'_> {
    fn close(&mut self, f: &mut Function) {
        let users: Vec<_> =
            f.blocks().flat_map(|block| f.values(block).map(move |user| (user, block))).collect();
        for (user, block) in users {
            for i in 0..f.args(user).len() {
                let place = if f[user].op == Op::Phi { f.preds(block)[i].block } else { block };
                f.args_mut(user)[i] = self.seen_from(f, place, f.args(user)[i]);
            }
        }
        while let Some((phi, block, value)) = self.unfilled.pop() {
            for i in 0..f.preds(block).len() {
                f.args_mut(phi)[i] = self.seen_from(f, f.preds(block)[i].block, value);
            }
        }
    }

    fn seen_from(&mut self, f: &mut Function, block: Block, value: Value) -> Value {
        let (home, doms) = (self.homes[value], self.doms);
        let children = &self.children[home];
        if children.is_empty() || block == home {
            return value;
        }
        let child = children
            [children.partition_point(|&child| doms.position(child) <= doms.position(block)) - 1];
        *self.phis.entry((child, value)).or_insert_with(|| {
            let phi = f.add_phi(child, f[value].ty);
            f[phi].var = f[value].var;
            self.unfilled.push((phi, child, value));
            phi
        })
    }
}
