//! Rules for the operators of three-address text, and what the other rules may make there.

use super::Shape::*;
use super::{Outcome, Rewriter};
use phial_ir::Op::{self, *};
use phial_ir::{Effects, Value};

fn is_comparison(op: Op) -> bool {
    matches!(op, WordEq | WordNe | WordLt | WordGt | WordLe | WordGe)
}

/// Whether the rules for Wasm's operators do not apply to `op`.
pub(super) fn has_own_rules(op: Op) -> bool {
    is_comparison(op) || matches!(op, WordDiv | I64RemS)
}

/// Whether a rule may turn one operator into another. A reader expects `x * 2` to stay a product.
pub(super) fn may_become(old: Op, new: Op) -> bool {
    old == new || is_comparison(new) || matches!(new, I64Const | I64Add | I64Sub | Branch)
}

impl Rewriter<'_> {
    pub(super) fn word(&mut self, op: Op, x: Value, y: Value) -> Option<Outcome> {
        match (op, self.shape(x), self.int(y)) {
            _ if is_comparison(op) && x == y => {
                self.constant(matches!(op, WordEq | WordLe | WordGe).into())
            }
            (WordNe, _, Some(0)) | (WordEq, _, Some(1)) if self.ones(x) == 1 => self.is(x),
            (WordEq, Binary(inner, ..) | WithInt(inner, ..), Some(0)) if self.once(x) => {
                let (negated, args) = (inner.info().negated?, self.f.args(x).to_vec());
                self.exactly(negated, &args)
            }
            (WordDiv, _, Some(1)) => self.is(x),
            (I64RemS, _, Some(1 | -1)) => self.constant(0),
            (WordDiv | I64RemS, _, Some(divisor)) if divisor != 0 => {
                self.f[self.value].effects.remove(Effects::TRAP);
                None
            }
            _ => None,
        }
    }
}
