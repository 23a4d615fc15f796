//! Bounds on each integer, read as signed. They say which casts matter and which signed arithmetic
//! cannot overflow.

use crate::query::is_test;
use crate::query::{integer, width};
use crate::unit::{Linkage, Symbol, Unit};
use phial_ir::Op::*;
use phial_ir::analysis::DomTree;
use phial_ir::{Block, Edge, Function, Inst, Table, Type, Value};
use phial_passes::narrow;

/// How many dominators are searched for a test of a value.
const MAX_GUARDS: usize = 12;
/// No run is long enough to go round a loop this often, which bounds a 64-bit counter.
const MAX_TRIPS: i128 = 1 << 52;

/// The numbers `lo..=hi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub lo: i64,
    pub hi: i64,
}

impl Range {
    pub const fn new(lo: i64, hi: i64) -> Range {
        Range { lo, hi }
    }

    pub fn signed(bits: u32) -> Range {
        Range::new(-1 << (bits - 1), !(-1 << (bits - 1)))
    }

    /// `bits` must be under 64.
    pub fn unsigned(bits: u32) -> Range {
        Range::new(0, !(-1 << bits))
    }

    pub fn full(ty: Type) -> Range {
        Range::signed(width(ty))
    }

    pub fn is_natural(self) -> bool {
        self.lo >= 0
    }

    pub fn within(self, other: Range) -> bool {
        other.lo <= self.lo && self.hi <= other.hi
    }

    pub fn union(self, other: Range) -> Range {
        Range::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    /// The results of a monotonic operator, if none overflows `ty`.
    pub fn combine(self, other: Range, ty: Type, op: fn(i128, i128) -> i128) -> Option<Range> {
        let corners = [self.lo, self.hi].map(|a| [other.lo, other.hi].map(|b| op(a as _, b as _)));
        let corners = corners.as_flattened().iter().copied();
        let (lo, hi) = (corners.clone().min()?, corners.max()?);
        Some(Range::new(lo.try_into().ok()?, hi.try_into().ok()?))
            .filter(|range| range.within(Range::full(ty)))
    }
}

/// The bounds of every integer of a function.
#[derive(Default)]
pub(super) struct Ranges {
    pub of: Table<Value, Range>,
    /// Whether an addition, subtraction, multiplication or left shift cannot overflow.
    pub is_exact: Table<Value, bool>,
}

struct Solver<'a> {
    f: &'a Function,
    doms: &'a DomTree,
    homes: Table<Value, Block>,
    ranges: Ranges,
}

impl Ranges {
    pub fn new(f: &Function, doms: &DomTree, unit: &Unit) -> Ranges {
        let start =
            |value| integer(f, value).map_or(Range::full(f[value].ty), |c| Range::new(c, c));
        let of = (0..f.value_count() as u32).map(Value::from_u32).map(start).collect();
        let ranges = Ranges { of, is_exact: f.value_table(false) };
        let mut solver = Solver { f, doms, homes: f.homes(), ranges };
        for &block in doms.preorder() {
            for value in f.values(block).filter(|&value| f[value].ty.is_int()) {
                let range = match f[value].op {
                    Phi => solver.phi(value, block),
                    Call if gives_length(unit, &f[value]) => Some(Range::unsigned(62)),
                    _ => solver.arithmetic(value, block).or_else(|| solver.other(value)),
                };
                solver.ranges.of[value] = range.unwrap_or(solver.ranges.of[value]);
            }
        }
        solver.ranges
    }
}

impl Solver<'_> {
    fn arithmetic(&mut self, value: Value, block: Block) -> Option<Range> {
        let (f, ty) = (self.f, self.f[value].ty);
        let op: fn(i128, i128) -> i128 = match (narrow(f[value].op), f.args(value)) {
            (I32Add, _) => |a, b| a + b,
            (I32Sub, _) => |a, b| a - b,
            (I32Mul, _) => |a, b| a * b,
            (I32Shl, &[_, by]) if self.ranges.of[by].within(Range::new(0, 30)) => |a, b| a << b,
            _ => return None,
        };
        let [a, b] = [0, 1].map(|i| self.inside(f.args(value)[i], block));
        let range = a.combine(b, ty, op)?;
        self.ranges.is_exact[value] = true;
        Some(range)
    }

    fn other(&self, value: Value) -> Option<Range> {
        let (f, bits) = (self.f, width(self.f[value].ty));
        let arg = |i: usize| self.ranges.of[f.args(value)[i]];
        let constant = || integer(f, f.args(value)[1]);
        let divisor = || constant().filter(|&c| c > 0);
        let count = || constant().map(|c| c as u32 % bits);
        let kept = |all: Range| if arg(0).within(all) { arg(0) } else { all };
        Some(match narrow(f[value].op) {
            I32Load8U | I64Load8U => Range::unsigned(8),
            I32Load16U | I64Load16U => Range::unsigned(16),
            I64Load32U => Range::unsigned(32),
            I32Load8S | I64Load8S => Range::signed(8),
            I32Load16S | I64Load16S => Range::signed(16),
            I64Load32S => Range::signed(32),
            I32Extend8S => kept(Range::signed(8)),
            I32Extend16S => kept(Range::signed(16)),
            I32WrapI64 | I64ExtendI32S | I64Extend32S => kept(Range::signed(32)),
            I64ExtendI32U => kept(Range::unsigned(32)),
            I32Clz | I32Ctz | I32Popcnt => Range::new(0, 64),
            I32And => {
                let natural = [arg(0), arg(1)].into_iter().filter(|range| range.is_natural());
                Range::new(0, natural.map(|range| range.hi).min()?)
            }
            I32Or | I32Xor if arg(0).union(arg(1)).is_natural() => {
                Range::unsigned(64 - (arg(0).hi | arg(1).hi).leading_zeros())
            }
            I32ShrS => Range::new(arg(0).lo >> count()?, arg(0).hi >> count()?),
            I32ShrU if arg(0).is_natural() => Range::new(0, arg(0).hi >> count().unwrap_or(0)),
            I32ShrU => Range::unsigned(bits - count().filter(|&count| count > 0)?),
            I32DivS => Range::new(arg(0).lo / divisor()?, arg(0).hi / divisor()?),
            I32DivU if arg(0).is_natural() => Range::new(0, arg(0).hi / divisor().unwrap_or(1)),
            I32DivU => Range::unsigned(bits - divisor().filter(|&c| c > 1)?.ilog2()),
            I32RemS if !arg(0).is_natural() => Range::new(1 - divisor()?, divisor()? - 1),
            I32RemS | I32RemU => Range::new(0, divisor()? - 1),
            Select => arg(0).union(arg(1)),
            op if is_test(op) => Range::new(0, 1),
            _ => return None,
        })
    }

    fn phi(&self, phi: Value, block: Block) -> Option<Range> {
        let f = self.f;
        let step = |arg: Value| match (narrow(f[arg].op), f.args(arg)) {
            (I32Add, &[x, c]) if x == phi => integer(f, c),
            (I32Sub, &[x, c]) if x == phi => integer(f, c)?.checked_neg(),
            _ => None,
        };
        let inputs = || f.preds(block).iter().zip(f.args(phi)).filter(|(_, arg)| **arg != phi);
        let starts = inputs().filter(|(_, arg)| step(**arg).is_none()).map(|(&edge, &arg)| {
            // A value that comes round a loop has no bounds yet, but its operator may give some.
            let own = self.other(arg).filter(|_| self.ranges.of[arg] == Range::full(f[arg].ty));
            self.along(own.unwrap_or(self.ranges.of[arg]), arg, edge)
        });
        let start = starts.reduce(Range::union)?;

        // A counter stays on its side of the start while no step can overflow.
        let (mut range, ty, mut unguarded) = (start, f[phi].ty, Range::new(0, 0));
        let add = |range: Range, by: Range| range.combine(by, ty, |a, b| a + b);
        for (&edge, &arg) in inputs() {
            let Some(by) = step(arg).map(|c| Range::new(c, c)) else { continue };
            let trips = |a: i128, b: i128| a + b * MAX_TRIPS;
            let reach = add(self.inside(phi, self.homes[arg]), by).unwrap_or_else(|| {
                unguarded = unguarded.union(by);
                let in_time = start.combine(by, ty, trips);
                in_time.unwrap_or_else(|| self.along(Range::full(ty), arg, edge))
            });
            let far = if by.lo > 0 { reach.hi.max(start.lo) } else { reach.lo.min(start.hi) };
            range = range.union(Range::new(far, far));
        }
        add(range, unguarded).map(|_| range)
    }

    /// The bounds of `value` in `block`.
    fn inside(&self, value: Value, block: Block) -> Range {
        self.guarded(self.ranges.of[value], value, block)
    }

    /// Narrows `range` by the tests of `value` that dominate `block`.
    fn guarded(&self, range: Range, value: Value, block: Block) -> Range {
        let above = std::iter::successors(Some(block), |&block| self.doms.idom(block));
        let above = above.take(if range.lo == range.hi { 0 } else { MAX_GUARDS });
        above.take_while(|&block| block != self.homes[value]).fold(
            range,
            |range, block| match *self.f.preds(block) {
                [edge] => self.tested(range, value, edge).unwrap_or(range),
                _ => range,
            },
        )
    }

    /// The same, on the edge out of a predecessor.
    fn along(&self, range: Range, value: Value, edge: Edge) -> Range {
        let range = self.guarded(range, value, edge.block);
        self.tested(range, value, edge).unwrap_or(range)
    }

    fn tested(&self, range: Range, value: Value, edge: Edge) -> Option<Range> {
        let (f, branch) = (self.f, self.f.terminator(edge.block));
        let test = *f.args(branch).first().filter(|_| f[branch].op == Branch)?;
        let (negated, &[a, b]) = (f[test].op.info().negated?, f.args(test)) else { return None };
        let op = if edge.index == 0 { f[test].op } else { negated };
        let (op, other) = match value {
            _ if value == a => (op, self.ranges.of[b]),
            _ if value == b => (op.info().swapped?, self.ranges.of[a]),
            _ => return None,
        };
        let (lo, hi) = match narrow(op) {
            I32LtS => (range.lo, other.hi.checked_sub(1)?),
            I32LeS => (range.lo, other.hi),
            I32GtS => (other.lo.checked_add(1)?, range.hi),
            I32GeS => (other.lo, range.hi),
            I32LtU if other.is_natural() => (0, other.hi - 1),
            I32LeU if other.is_natural() => (0, other.hi),
            _ => return None,
        };
        Some(Range::new(lo.max(range.lo), hi.min(range.hi))).filter(|range| range.lo <= range.hi)
    }
}

/// Whether a call is to a function of libc that counts the bytes of an object.
fn gives_length(unit: &Unit, call: &Inst) -> bool {
    let callee = &unit.symbols[Symbol::from_u32(call.index())];
    call.ty == Type::I64
        && callee.linkage == Linkage::Imported
        && matches!(&callee.name[..], "strlen" | "strnlen" | "strspn" | "strcspn")
}
