//! Jump threading: an edge skips a test whose outcome it has just decided.
//!
//! ```text
//!     pc = 2; goto top                  pc = 2; goto C
//! top: switch (pc) A, B, C         =>
//! ```
//!
//! It runs before SSA construction, where a new edge needs no repair and leaves fewer phis to place.
//! It takes the flags that short-circuit operators and inlined returns leave, and the forward jumps
//! of a dispatcher loop. A backward one stays, since it would make the loop irreducible.

use phial_ir::{Block, Function, Op, Value, Var, eval};
use smallvec::SmallVec;

/// A test has at most this many instructions.
const MAX_TEST: usize = 8;
/// The search for a variable's value goes back through at most this many instructions.
const MAX_SEARCH: usize = 24;

/// Threads the jumps of a function that still has its variables. Blocks may become unreachable.
pub fn thread_jumps(f: &mut Function) {
    let tests: Vec<Block> = f.blocks().filter(|&block| is_test(f, block)).collect();
    if tests.is_empty() {
        return;
    }
    let mut uses = None;
    for test in tests {
        let is_header = f.preds(test).iter().any(|edge| edge.block >= test);
        for i in (0..f.preds(test).len()).rev() {
            let edge = f.preds(test)[i];
            let Some(target) = outcome(f, test, edge.block) else { continue };
            let stays_structured = !is_header || (edge.block > test && target > edge.block);
            if stays_structured
                && f[edge.block].region == f[test].region
                && f[target].phis.is_empty()
                && is_self_contained(f, test, uses.get_or_insert_with(|| f.use_counts()))
            {
                f.redirect_edge(edge.block, edge.index as usize, target, &[]);
            }
        }
    }
}

/// Whether a join only reads variables and decides where to go.
fn is_test(f: &Function, block: Block) -> bool {
    let (&terminator, body) = f[block].insts.split_last().expect("a block has a terminator");
    f.preds(block).len() > 1
        && body.len() < MAX_TEST
        && f[block].phis.is_empty()
        && matches!(f[terminator].op, Op::Branch | Op::Switch)
        && body.iter().all(|&value| f[value].op == Op::GetVar || f[value].effects.is_empty())
        && !f.is_pad(block)
}

/// Whether no other block uses a value of this one.
fn is_self_contained(f: &Function, block: Block, uses: &[u32]) -> bool {
    let insts = &f[block].insts;
    let inside = insts.iter().flat_map(|&value| f.args(value)).filter(|arg| insts.contains(arg));
    insts.iter().map(|value| uses[value.as_u32() as usize] as usize).sum::<usize>()
        == inside.count()
}

/// Where `test` goes when it is entered from `pred`.
fn outcome(f: &Function, test: Block, pred: Block) -> Option<Block> {
    let (&terminator, body) = f[test].insts.split_last()?;
    let mut known = SmallVec::<[u64; MAX_TEST]>::new();
    let bits = |known: &[u64], arg: Value| {
        f.number(arg).or_else(|| Some(known[body.iter().position(|&v| v == arg)?]))
    };
    for &value in body {
        known.push(match f[value].op {
            Op::GetVar => constant_at_end(f, pred, f[value].variable())?,
            op if op.is_number() => f[value].imm,
            op => {
                let args = f.args(value).iter().map(|&arg| bits(&known, arg));
                eval::fold(op, &args.collect::<Option<SmallVec<[u64; 3]>>>()?)?
            }
        });
    }
    let taken = f.taken_successor(terminator, bits(&known, f.args(terminator)[0])?)?;
    Some(f.succs(test)[taken].block)
}

/// The constant that `var` holds at the end of `block`, if a recent assignment says.
fn constant_at_end(f: &Function, block: Block, var: Var) -> Option<u64> {
    let only_pred =
        |&block: &Block| if let [edge] = f.preds(block) { Some(edge.block) } else { None };
    let earlier =
        std::iter::successors(Some(block), only_pred).flat_map(|block| f[block].insts.iter().rev());
    let sets = |&&value: &&Value| f[value].op == Op::SetVar && f[value].variable() == var;
    f.number(f.args(*earlier.take(MAX_SEARCH).find(sets)?)[0])
}
