//! Rules for branches and selects, which only ask whether their condition is zero.

use super::Shape::*;
use super::{Outcome, Rewriter};
use phial_ir::Op::*;
use phial_ir::{Type, Value};

/// A subtraction costs as much as this many cases.
const MIN_SKIPPED: usize = 3;

impl Rewriter<'_> {
    /// A simpler `i32` that decides the same thing, and whether it does so the other way round.
    fn simpler_condition(&self, condition: Value) -> Option<(Value, bool)> {
        let (simpler, inverted) = match self.shape(condition) {
            Unary(I32Eqz, x) => (x, true),
            WithInt(I32Ne, x, 0) => (x, false),
            Unary(I64ExtendI32U, x) => (x, false),
            _ => return None,
        };
        (self.f[simpler].ty == Type::I32).then_some((simpler, inverted))
    }

    pub(super) fn branch(&mut self, condition: Value) -> Option<Outcome> {
        if self.int(condition).is_none()
            && let Some(is_set) = self.decide(I32Ne, condition, 0)
        {
            let known = self.make_int(is_set.into());
            return self.with_args(&[known]);
        }
        let (condition, inverted) = self.simpler_condition(condition)?;
        if inverted {
            self.f.swap_successors(self.block);
        }
        self.with_args(&[condition])
    }

    /// Drops the first cases of a switch if they are the default's, and tests one run of cases that
    /// agree with a comparison.
    pub(super) fn switch(&mut self, selector: Value) -> Option<Outcome> {
        let table = self.f[self.value].imm as usize;
        let (&default, cases) = self.f.case_tables[table].split_last()?;
        let first = cases.iter().position(|&case| case != default)?;
        let count = cases.iter().rposition(|&case| case != default)? + 1 - first;
        let is_two_way =
            self.f.succs(self.block).len() == 2 && !cases[first..][..count].contains(&default);
        let (x, c) = match self.shape(selector) {
            Int(_) => return None,
            WithInt(I32Add, x, c) if self.once(selector) => (x, c),
            _ if is_two_way || first > MIN_SKIPPED => (selector, 0),
            _ => return None,
        };
        if !is_two_way && first == 0 {
            return None;
        }
        let mut with = |op, x, c: i64| {
            let c = self.make_int(c);
            self.make_op(op, &[x, c])
        };
        let shift = c - first as i64;
        let operand = match (is_two_way, count, shift) {
            (true, 1, 0) => self.make_op(I32Eqz, &[x]),
            (true, 1, _) => with(I32Eq, x, -shift),
            _ => {
                let index = if shift == 0 { x } else { with(I32Add, x, shift) };
                if is_two_way { with(I32LtU, index, count as i64) } else { index }
            }
        };
        if !is_two_way {
            self.f.case_tables[table].drain(..first);
            return self.with_args(&[operand]);
        }
        if default == 0 {
            self.f.swap_successors(self.block);
        }
        self.exactly(Branch, &[operand])
    }

    pub(super) fn select(&mut self, a: Value, b: Value, condition: Value) -> Option<Outcome> {
        if let Some((condition, inverted)) = self.simpler_condition(condition) {
            return self.with_args(&if inverted { [b, a, condition] } else { [a, b, condition] });
        }
        let narrow = self.ty == Type::I32;
        let boolean = |value| narrow && self.ones(value) <= 1;
        match (
            self.int(a),
            self.int(b),
            self.int(condition).map(|c| c != 0).or_else(|| self.decide(I32Ne, condition, 0)),
        ) {
            (.., Some(is_set)) => self.is(if is_set { a } else { b }),
            _ if self.f.same_value(a, b) => self.is(a),
            (_, Some(0), _) if a == condition => self.is(a),
            (Some(1), Some(0), _) if narrow => self.op_int(I32Ne, condition, 0),
            (Some(0), Some(1), _) if narrow => self.op(I32Eqz, &[condition]),
            (_, Some(0), _) if boolean(a) && boolean(condition) => self.op(I32And, &[a, condition]),
            (Some(1), ..) if boolean(b) && boolean(condition) => self.op(I32Or, &[b, condition]),
            _ => None,
        }
    }
}
