//! What a function does with an address: which bytes around it are accessed, and where it escapes.

use crate::Context;
use crate::alias::access_size;
use phial_ir::{Function, Inst, Op, Type, Value};
use std::ops::Range;

/// Offsets stay below this in magnitude, so that none wraps around.
const FARTHEST: i64 = 1 << 30;

/// Everything that a function does with the addresses at constant distances from one base.
#[derive(Clone, Debug, Default)]
pub struct AddressUses {
    /// The loads and stores through them in the first memory, each with its bytes.
    pub accesses: Vec<(Value, Range<i64>)>,
    /// All other uses.
    pub escapes: Vec<Escape>,
}

/// A use of an address as a number.
#[derive(Clone, Copy, Debug)]
pub struct Escape {
    /// The instruction that takes it.
    pub user: Value,
    /// Which of its operands it is.
    pub operand: usize,
    /// The distance of the address from the base.
    pub offset: i64,
}

/// For an instruction and one of its operands, the bytes around that address that it may touch, if
/// they are known and it keeps no copy of the address.
pub type Reach<'a> = &'a dyn Fn(&Inst, usize) -> Option<Range<i64>>;

/// The uses of each of `bases` in a function in SSA form.
pub fn address_uses(f: &Function, cx: &Context<'_>, bases: &[Value]) -> Vec<AddressUses> {
    let mut addresses = f.value_table(None);
    bases.iter().enumerate().for_each(|(i, &base)| addresses[base] = Some((i, 0)));
    let values = || cx.analyses.dominators(f).preorder().iter().flat_map(|&block| f.values(block));
    for value in values() {
        if let Some((from, step)) = displacement(f, value)
            && let Some((base, offset)) = addresses[from]
        {
            addresses[value] = near(step).and_then(|step| near(offset + step)).map(|to| (base, to));
        }
    }
    let mut uses = vec![AddressUses::default(); bases.len()];
    for user in values().filter(|&user| addresses[user].is_none()) {
        let inst = &f[user];
        for (operand, &arg) in f.args(user).iter().enumerate() {
            let Some((base, offset)) = addresses[arg] else { continue };
            match access_size(inst.op) {
                Some(size)
                    if operand == 0 && inst.mem.memory == 0 && inst.imm < FARTHEST as u64 =>
                {
                    let start = offset + inst.imm as i64;
                    uses[base].accesses.push((user, start..start + size as i64));
                }
                _ => uses[base].escapes.push(Escape { user, operand, offset }),
            }
        }
    }
    uses
}

fn near(offset: i64) -> Option<i64> {
    (-FARTHEST..FARTHEST).contains(&offset).then_some(offset)
}

/// The operand that an instruction adds a constant to, and the constant.
fn displacement(f: &Function, value: Value) -> Option<(Value, i64)> {
    let signed = |constant| {
        f.number(constant)
            .map(|bits| if f[value].ty == Type::I32 { bits as i32 as i64 } else { bits as i64 })
    };
    match (f[value].op, f.args(value)) {
        (Op::I32Add | Op::I64Add, &[a, b]) => {
            signed(b).map(|b| (a, b)).or_else(|| Some((b, signed(a)?)))
        }
        (Op::I32Sub | Op::I64Sub, &[a, b]) => Some((a, signed(b)?.wrapping_neg())),
        _ => None,
    }
}

impl Escape {
    /// The bytes that the user may touch, counted from the base, if they are known.
    pub(crate) fn bytes(&self, f: &Function, reach: Reach<'_>) -> Option<Range<i64>> {
        let inst = &f[self.user];
        let length = || near(f.number(f.args(self.user)[2])? as i64).filter(|&length| length >= 0);
        let Range { start, end } = match (inst.op, self.operand) {
            (Op::MemoryCopy, 0 | 1) | (Op::MemoryFill, 0) if inst.imm == 0 => 0..length()?,
            (Op::I32Eqz | Op::I64Eqz | Op::Branch, _) => 0..0,
            (comparison, _) if comparison.info().negated.is_some() => 0..0,
            _ => reach(inst, self.operand)?,
        };
        Some(near(self.offset + start)?..near(self.offset + end)?)
    }
}

impl AddressUses {
    /// One range with all the bytes that may be touched through the base, unless it gets away.
    pub fn extent(&self, f: &Function, reach: Reach<'_>) -> Option<Range<i64>> {
        let lent: Vec<_> = self.escapes.iter().map(|e| e.bytes(f, reach)).collect::<Option<_>>()?;
        let ranges = self.accesses.iter().map(|(_, bytes)| bytes.clone()).chain(lent);
        let hull = |a: Range<i64>, b: Range<i64>| a.start.min(b.start)..a.end.max(b.end);
        Some(ranges.filter(|range| !range.is_empty()).reduce(hull).unwrap_or(0..0))
    }
}
