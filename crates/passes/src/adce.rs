//! Aggressive dead-code elimination: a branch, too, is dead until something live depends on it.
//!
//! ```text
//! if (c1) x1 = 1 else x2 = 2
//! x3 = phi(x1, x2)
//! return c1                  =>   return c1
//! ```
//!
//! After Cytron et al. (1991), section 7.1. A live instruction needs the branches that its block is
//! control dependent on, and a live phi needs those that choose among its edges. Every cycle stays,
//! since it may not end. A dead branch becomes a jump; `simplify-cfg` tidies what is left.

use crate::{Context, Event, Listener, dce};
use phial_ir::analysis::{Changed, Groups, PostDomTree};
use phial_ir::{Block, Function, Op, PackedOption, Table, Value};

/// Control dependence is quadratic at worst. Past this many pairs for each block, plain `dce` runs.
const DEPENDENCES_PER_BLOCK: usize = 64;

/// The instructions found live, and those whose operands are still to be marked.
struct Marks {
    live: Table<Value, bool>,
    pending: Vec<Value>,
}

impl Marks {
    fn new(f: &Function) -> Marks {
        Marks { live: f.value_table(false), pending: Vec::with_capacity(f.value_count() / 2) }
    }

    #[inline]
    fn mark(&mut self, f: &Function, value: Value, because: Option<Value>, to: &mut Listener) {
        if !std::mem::replace(&mut self.live[value], true) {
            to.tell(f, Event::Live { value, because });
            self.pending.push(value);
        }
    }
}

/// Plain `dce`, and then the full algorithm only if a branch is seen to decide nothing. That misses
/// just the dead branches that feed themselves around a loop, and is much quicker.
pub(crate) fn run_if_needed(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let swept = dce::run(f, cx);
    let mut onward: Table<Block, Block> = f.blocks().collect();
    for block in f.blocks().rev() {
        let (op, succs) = (f[f.terminator(block)].op, f.succs(block));
        if op == Op::Jump && f[block].insts.len() == 1 {
            onward[block] = onward[succs[0].block];
        } else if matches!(op, Op::Branch | Op::Switch)
            && let join = onward[succs[0].block]
            && succs[1..].iter().all(|edge| onward[edge.block] == join)
            && f[join].phis.is_empty()
        {
            return run(f, cx).max(swept);
        }
    }
    swept
}

pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let is_choice =
        |f: &Function, block| matches!(f[f.terminator(block)].op, Op::Branch | Op::Switch);
    // Every cycle has an edge that does not go forward. Counting its source as an exit keeps the
    // cycle, and puts endless loops in the post-dominator tree.
    let ends_or_loops = |block| {
        f.succs(block).iter().any(|edge| edge.block <= block)
            || !(is_choice(f, block) || f[f.terminator(block)].op == Op::Jump)
    };
    let exits: Table<Block, bool> = f.blocks().map(ends_or_loops).collect();
    let controllers =
        f.blocks().any(|b| !exits[b] && is_choice(f, b)).then(|| controllers(f, &exits));
    let Some(controllers) = controllers.flatten() else {
        return dce::run(f, cx);
    };

    let (mut marks, observer) = (Marks::new(f), &mut cx.observer);
    for block in f.blocks() {
        let (&terminator, body) = f[block].insts.split_last().expect("a block has a terminator");
        let observable =
            body.iter().filter(|&&value| cx.target.possible(f[value].effects).is_observable());
        for &value in observable.chain(exits[block].then_some(&terminator)) {
            marks.mark(f, value, None, observer);
        }
    }
    let homes = f.homes();
    let (mut runs, mut edges_matter) = (f.block_table(false), f.block_table(false));
    // Marks wait for one backward walk to reach them. Following each chain of uses to its end would
    // cross the whole function again and again, and miss the cache at every step.
    let mut is_passed = f.value_table(false);
    marks.pending.clear();
    for next in f.blocks().rev().flat_map(|block| f.values(block).rev()) {
        is_passed[next] = true;
        marks.pending.extend(marks.live[next].then_some(next));
        while let Some(user) = marks.pending.pop() {
            if !is_passed[user] {
                continue;
            }
            let block = homes[user];
            let mut need = |value| marks.mark(f, value, Some(user), observer);
            f.args(user).iter().for_each(|&arg| need(arg));
            if !std::mem::replace(&mut runs[block], true) {
                controllers
                    .get(block.as_u32())
                    .iter()
                    .for_each(|&branch| need(f.terminator(branch)));
            }
            if f[user].op == Op::Phi && !std::mem::replace(&mut edges_matter[block], true) {
                f.preds(block).iter().for_each(|edge| need(f.terminator(edge.block)));
            }
        }
    }

    // Nothing live lies between a dead branch and its nearest live post-dominator, so any of its
    // edges will do. The nearest one keeps the layout.
    let mut folded = false;
    for block in f.blocks() {
        if !std::mem::replace(&mut marks.live[f.terminator(block)], true) && is_choice(f, block) {
            let nearest = (0..f.succs(block).len()).min_by_key(|&i| f.succs(block)[i].block);
            f.make_jump(block, nearest.expect("a branch has successors"));
            folded = true;
        }
    }
    let swept = dce::sweep(f, &marks.live);
    if folded {
        f.remove_unreachable_blocks();
    }
    Changed::Cfg.when(folded).max(Changed::Instructions.when(swept))
}

/// For each block, the blocks whose terminator decides whether it runs: its post-dominance frontier.
fn controllers(f: &Function, exits: &Table<Block, bool>) -> Option<Groups<Block>> {
    let post = PostDomTree::new(f, exits);
    let mut pairs = Vec::with_capacity(f.block_count() * 2);
    let mut last = f.block_table(PackedOption::<Block>::default());
    // The terminator of an exit is live already.
    for branch in f.blocks().filter(|&block| !exits[block] && f.succs(block).len() > 1) {
        for edge in f.succs(branch) {
            let mut runner = Some(edge.block);
            while let Some(block) = runner.filter(|_| runner != post.ipdom(branch)) {
                if std::mem::replace(&mut last[block], branch.into()) == branch.into() {
                    break;
                }
                pairs.push((block.as_u32(), branch));
                runner = post.ipdom(block);
            }
        }
        if pairs.len() > DEPENDENCES_PER_BLOCK * f.block_count() {
            return None;
        }
    }
    Some(Groups::new(f.block_count(), &pairs))
}
