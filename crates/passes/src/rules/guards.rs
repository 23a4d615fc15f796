//! What holds at the current point because of a dominating branch or memory access.
//!
//! After `if (x < 10)`, `x` is in an interval; after `if (x < y)`, the two are ordered; and after a
//! load from `x + 60` has not trapped, adding 60 to `x` does not wrap.

use super::facts::{all_bits, grow};
use super::interval::Interval;
use super::widths::narrow;
use phial_ir::Op::{self, *};
use phial_ir::{Block, Function, Imm, Table, Type, Value};

/// A comparison is checked against this many of the latest facts about its first operand.
const MAX_RELATIONS: usize = 4;

#[derive(Clone, Copy)]
struct Fact {
    value: Value,
    /// The previous fact about the value, counted from 1.
    previous: u32,
    interval: Interval,
    /// A comparison with another value that is true.
    relation: Option<(Op, Value)>,
}

/// A stack of facts that follows the walk of the dominator tree.
pub(crate) struct Guards {
    facts: Vec<Fact>,
    latest: Table<Value, u32>,
}

impl Guards {
    pub fn new(f: &Function) -> Guards {
        Guards { facts: Vec::with_capacity(32), latest: f.value_table(0) }
    }

    /// A mark to [`Guards::forget`] back to.
    pub fn mark(&self) -> usize {
        self.facts.len()
    }

    pub fn forget(&mut self, mark: usize) {
        self.facts[mark..].iter().rev().for_each(|fact| self.latest[fact.value] = fact.previous);
        self.facts.truncate(mark);
    }

    #[inline]
    fn about(&self, value: Value) -> impl Iterator<Item = &Fact> {
        let at = |link: u32| self.facts.get((link as usize).wrapping_sub(1));
        let latest = self.latest.get(value.as_u32() as usize).and_then(|&link| at(link));
        std::iter::successors(latest, move |fact| at(fact.previous))
    }

    /// The interval that the guards leave an integer in, if they say anything.
    #[inline]
    pub(super) fn interval(&self, value: Value) -> Option<Interval> {
        self.about(value).next().map(|fact| fact.interval)
    }

    /// Whether the `i32` form of a comparison holds, if an earlier one of the same operands says.
    pub(super) fn decide(&self, op: Op, x: Value, y: Value) -> Option<bool> {
        let relations = self.about(x).take(MAX_RELATIONS).filter_map(|fact| fact.relation);
        relations.filter(|&(_, other)| other == y).find_map(|(known, _)| {
            let ((possible, order), (wanted, wanted_order)) = (outcomes(known), outcomes(op));
            let comparable = order.zip(wanted_order).is_none_or(|(a, b)| a == b);
            let (always, never) = (possible & !wanted == 0, possible & wanted == 0);
            (comparable && (always || never)).then_some(always)
        })
    }

    #[inline]
    fn add(&mut self, value: Value, interval: Interval, relation: Option<(Op, Value)>) {
        let known = self.interval(value);
        // If the two cannot both hold, the code is unreachable and either will do.
        let interval = known.and_then(|known| known.intersect(interval)).unwrap_or(interval);
        if known != Some(interval) || relation.is_some() {
            grow(&mut self.latest, value, 0);
            self.facts.push(Fact { value, previous: self.latest[value], interval, relation });
            self.latest[value] = self.facts.len() as u32;
        }
    }

    /// Takes in the branch that leads to `block`, if it is the only way there.
    pub fn enter(&mut self, f: &Function, block: Block) {
        if let [edge] = f.preds(block)
            && let branch = f.terminator(edge.block)
            && f[branch].op == Branch
        {
            self.assume(f, f.args(branch)[0], edge.index == 0, 2);
        }
    }

    /// Notes that `condition` is or is not zero, and what follows for up to `depth` levels of operands.
    fn assume(&mut self, f: &Function, condition: Value, is_set: bool, depth: u32) {
        self.compare(f, if is_set { I32Ne } else { I32Eq }, condition, 0);
        let op = narrow(f[condition].op);
        match (op, f.args(condition)) {
            _ if depth == 0 => {}
            (I32Eqz, &[x]) => self.assume(f, x, !is_set, depth - 1),
            (I32And | I32Or, &[x, y]) if is_set == (op == I32And) => {
                self.assume(f, x, is_set, depth - 1);
                self.assume(f, y, is_set, depth - 1);
            }
            (_, &[x, y]) if let (Some(negated), true) = (op.info().negated, f[x].ty.is_int()) => {
                let op = if is_set { op } else { negated };
                if let Some(c) = f.number(y) {
                    return self.compare(f, op, x, c);
                }
                let any = Interval::new(0, u64::MAX, all_bits(f[x].ty));
                self.add(x, any, Some((op, y)));
                self.add(y, any, op.info().swapped.map(|swapped| (swapped, x)));
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn compare(&mut self, f: &Function, op: Op, x: Value, c: u64) {
        if let Some(interval) = Interval::satisfying(op, c, all_bits(f[x].ty))
            && !f[x].op.is_number()
        {
            self.add(x, interval, None);
        }
    }

    /// Takes in an instruction that has run without trapping.
    #[inline]
    pub fn survive(&mut self, f: &Function, value: Value) {
        if f[value].op.info().imm == Imm::MemArg && f[value].imm > 0 {
            let address = f.args(value)[0];
            if f[address].ty == Type::I32 {
                self.compare(f, I32LeU, address, u64::from(u32::MAX).saturating_sub(f[value].imm));
            }
        }
    }
}

/// For a comparison, a bit each for less, equal and greater, and whether the order is signed.
fn outcomes(op: Op) -> (u8, Option<bool>) {
    let bits = match op {
        I32Eq => return (0b010, None),
        I32Ne => return (0b101, None),
        I32LtS | I32LtU => 0b100,
        I32LeS | I32LeU => 0b110,
        I32GtS | I32GtU => 0b001,
        _ => 0b011,
    };
    (bits, Some(matches!(op, I32LtS | I32LeS | I32GtS | I32GeS)))
}
