//! Makes one comparison again of the two tests that `==` and `!=` on floats compile to.
//!
//! The machine says "equal or unordered" and "unordered". With `q` for the first and `u` for the
//! second, each of these is `a == b` or its opposite:
//!
//! ```text
//! q & !u      u ? 0 : q      u ? x : q ? y : x      if (u) goto x; if (!q) goto x
//! ```

use crate::x86::emit::{self, Edit, Editor, Emit};
use phial_ir::Op::*;
use phial_ir::{Block, Function, Value};

/// The operands of a comparison, and a bit for each outcome in which a condition on them holds.
#[derive(Clone, Copy)]
struct Test {
    operands: [Value; 2],
    outcomes: u8,
}

const UNORDERED: u8 = 1;
const EQUAL: u8 = 2;
const DIFFERENT: u8 = 4;
const ANY: u8 = 7;

/// Whether two values surely have the same bits, as they do when unoptimized code compares twice.
fn is_same(f: &Function, a: Value, b: Value) -> bool {
    let is_load =
        matches!(f[a].op, F32Load | F64Load) && f[a].imm == f[b].imm && f[a].op == f[b].op;
    let address = |load: Value| f.args(load)[0];
    let is_fixed = |a: Value, b: Value| {
        matches!(f[a].op, Address | Frame) && (f[a].op, f[a].imm) == (f[b].op, f[b].imm)
    };
    f.same_value(a, b) || is_load && (address(a) == address(b) || is_fixed(address(a), address(b)))
}

impl Test {
    fn of(f: &Function, value: Value, depth: u32) -> Option<Test> {
        let inner = |value| Test::of(f, value, depth.checked_sub(1)?);
        let is_nan = |value: Value| match (f[value].op, f.args(value)) {
            (F32Ne | F64Ne, &[a, b]) if a == b => Some(a),
            _ => None,
        };
        match (f[value].op, f.args(value)) {
            (F32Eq | F64Eq, &[a, b]) => Some(Test { operands: [a, b], outcomes: EQUAL }),
            (F32Ne | F64Ne, &[a, b]) => Some(Test { operands: [a, b], outcomes: ANY ^ EQUAL }),
            (I32Or, &[a, b]) if is_nan(a).is_some() && is_nan(b).is_some() => {
                Some(Test { operands: [is_nan(a)?, is_nan(b)?], outcomes: UNORDERED })
            }
            (I32Eqz, &[x]) => inner(x).map(Test::opposite),
            (I32And, &[x, mask]) if f.number(mask).is_some_and(|mask| mask & 1 == 1) => inner(x),
            (I32And, &[x, y]) => inner(x)?.with(inner(y)?, |x, y| x & y),
            (I32Or, &[x, y]) => inner(x)?.with(inner(y)?, |x, y| x | y),
            (Select, &[x, y, condition]) => {
                let condition = inner(condition)?;
                let arm = |value| match f.number(value) {
                    Some(truth @ (0 | 1)) => {
                        Some(Test { outcomes: ANY * truth as u8, ..condition })
                    }
                    _ => inner(value),
                };
                let then = condition.with(arm(x)?, |c, x| c & x)?;
                then.with(condition.with(arm(y)?, |c, y| !c & y)?, |x, y| x | y)
            }
            _ => None,
        }
    }

    fn opposite(self) -> Test {
        Test { outcomes: self.outcomes ^ ANY, ..self }
    }

    fn with(self, other: Test, combine: impl Fn(u8, u8) -> u8) -> Option<Test> {
        let outcomes = combine(self.outcomes, other.outcomes) & ANY;
        (self.operands == other.operands).then_some(Test { outcomes, ..self })
    }

    /// The comparison that this is, if it is one.
    fn plain(self, e: &mut Editor<'_>) -> Option<Value> {
        let ops = if e.ty(self.operands[0]) == phial_ir::Type::F32 {
            [F32Eq, F32Ne]
        } else {
            [F64Eq, F64Ne]
        };
        let position = [EQUAL, UNORDERED | DIFFERENT].iter().position(|&o| o == self.outcomes)?;
        Some(e.with(ops[position], 0, &self.operands))
    }
}

fn test(f: &Function, value: Value) -> Option<Test> {
    Test::of(f, value, 5)
}

/// Two choices in a row that share an arm.
fn nested_choice(e: &mut Editor<'_>, value: Value) -> Option<Value> {
    let arms = |value: Value| {
        let (Select, &[then, otherwise, condition]) = (e.f[value].op, e.f.args(value)) else {
            return None;
        };
        let test = test(e.f, condition)?;
        Some([(test, then, otherwise), (test.opposite(), otherwise, then)])
    };
    let (either, shared, other) = arms(value)?.into_iter().find_map(|(outer, shared, rest)| {
        let (inner, _, other) =
            arms(rest)?.into_iter().find(|arm| e.f.same_value(arm.1, shared))?;
        Some((outer.with(inner, |x, y| x | y)?, shared, other))
    })?;
    let condition = either.plain(e)?;
    Some(e.select(condition, shared, other))
}

/// Lets the second of two branches in a row decide for both, if they share a target.
fn join_branches(f: &mut Function, first: Block) -> Option<()> {
    let tested = |block: Block| {
        let end = f.terminator(block);
        (f[end].op == Branch).then(|| test(f, f.args(end)[0])).flatten()
    };
    // The target of an edge, past a block that only jumps.
    let arrival = |block: Block, side: usize| {
        let edge = f.succs(block)[side];
        let is_empty = f[edge.block].phis.is_empty()
            && f.succs(edge.block).len() == 1
            && f[edge.block].insts.len() == 1;
        if is_empty { f.succs(edge.block)[0] } else { edge }
    };
    let outer = tested(first)?;
    let (side, second, other_side, either) =
        [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find_map(|(side, other_side)| {
            let second = f.succs(first)[1 - side].block;
            let inner = tested(second).filter(|_| f.preds(second).len() == 1)?;
            let (a, b) = (arrival(first, side), arrival(second, other_side));
            let agrees = |&phi: &Value| {
                f.same_value(f.args(phi)[a.index as usize], f.args(phi)[b.index as usize])
            };
            let is_quiet = f[second].insts.iter().rev().skip(1).all(|&value| {
                f[value].effects.is_empty()
                    || inner.operands.contains(&value) && matches!(f[value].op, F32Load | F64Load)
            });
            // Loads of one place agree only if nothing was written between them.
            let since = f[first]
                .insts
                .iter()
                .rev()
                .skip(1)
                .take_while(|&&value| !f[value].effects.is_observable());
            let is_fresh = |x: Value| since.clone().any(|&value| value == x);
            let matches = |i: usize| {
                let (x, y) = (outer.operands[i], inner.operands[i]);
                f.same_value(x, y)
                    || is_same(f, x, y) && is_fresh(x) && f[second].insts.contains(&y)
            };
            (a.block == b.block
                && f[a.block].phis.iter().all(agrees)
                && is_quiet
                && matches(0)
                && matches(1))
            .then_some(())?;
            let leaves =
                |test: Test, side| if side == 0 { test.outcomes } else { test.outcomes ^ ANY };
            Some((
                side,
                second,
                other_side,
                Test { outcomes: leaves(outer, side) | leaves(inner, other_side), ..inner },
            ))
        })?;
    let mut e = Editor::new(f);
    let condition = if other_side == 0 { either } else { either.opposite() }.plain(&mut e)?;
    e.append(second);
    let end = f.terminator(second);
    f.args_mut(end)[0] = condition;
    f.make_jump(first, 1 - side);
    Some(())
}

pub(super) fn run(f: &mut Function) {
    emit::rewrite(f, |e, value| {
        let is_compound = matches!(e.f[value].op, I32And | I32Or | Select);
        let plain = is_compound
            .then(|| test(e.f, value)?.plain(e).filter(|_| e.ty(value) == phial_ir::Type::I32));
        plain.flatten().or_else(|| nested_choice(e, value)).map_or(Edit::Keep, Edit::Replace)
    });
    emit::run(f, &["dce"]);
    for block in f.blocks() {
        join_branches(f, block);
    }
    if f.remove_unreachable_blocks() {
        emit::run(f, &["copy-prop"]);
    }
}
