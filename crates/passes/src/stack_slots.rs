//! Promotes the slots of a stack frame to SSA values.
//!
//! ```text
//! store [frame + 8], x
//! y = load [frame + 8]        =>        y = x
//! ```
//!
//! Machine code does not say where one object of a frame ends and the next begins, so an address
//! that escapes could reach any slot, and then none is promoted. The caller finds the frame, and may
//! know that a callee reaches only so far from an address that it is lent.

use crate::alias::access_size;
use crate::{Context, Copies, Placement, into_ssa};
use phial_ir::{Block, Function, Inst, Op, Type, Value};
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
    fn bytes(&self, f: &Function, reach: Reach<'_>) -> Option<Range<i64>> {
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

/// Bytes of a frame that no access shares with any others.
#[derive(Default)]
struct Slot {
    accesses: Vec<Value>,
    /// Whether something other than its accesses may touch it.
    is_lent: bool,
    /// Whether its accesses differ in their bytes or their type.
    is_mixed: bool,
    is_loaded: bool,
}

impl AddressUses {
    /// One range with all the bytes that may be touched through the base, unless it gets away.
    pub fn extent(&self, f: &Function, reach: Reach<'_>) -> Option<Range<i64>> {
        let lent: Vec<_> = self.escapes.iter().map(|e| e.bytes(f, reach)).collect::<Option<_>>()?;
        let ranges = self.accesses.iter().map(|(_, bytes)| bytes.clone()).chain(lent);
        let hull = |a: Range<i64>, b: Range<i64>| a.start.min(b.start)..a.end.max(b.end);
        Some(ranges.filter(|range| !range.is_empty()).reduce(hull).unwrap_or(0..0))
    }

    /// Takes the base for that of a frame which nothing else can touch. Promotes every slot that
    /// only loads and stores of one size and type reach, and drops the stores that nothing reads.
    /// Gives `None` if nothing changed, and else whether the frame is still needed.
    pub fn promote(
        &self,
        f: &mut Function,
        cx: &mut Context<'_>,
        reach: Reach<'_>,
    ) -> Option<bool> {
        let (mut lent, mut unbounded) = (Vec::new(), Vec::new());
        for escape in &self.escapes {
            match escape.bytes(f, reach) {
                Some(bytes) => lent.push(bytes),
                None => unbounded.push(escape.user),
            }
        }
        let mut is_needed = !lent.is_empty();
        let slots = self.slots(f, lent);
        let mut is_dead = f.value_table(false);
        for slot in slots.iter().filter(|slot| !slot.is_lent && !slot.is_loaded) {
            slot.accesses.iter().for_each(|&store| is_dead[store] = true);
        }
        // An address does not get away through a store that nothing reads.
        if !unbounded.into_iter().all(|user| is_dead[user]) {
            return None;
        }
        let mut variables = f.value_table(None);
        let mut changed = false;
        for slot in &slots {
            if slot.is_lent || (slot.is_mixed && slot.is_loaded) {
                is_needed = true;
                continue;
            }
            changed = true;
            let var = f.vars.push(moved_type(f, slot.accesses[0]));
            slot.accesses.iter().for_each(|&access| variables[access] = Some(var));
        }
        if !changed {
            return (!is_needed).then_some(false);
        }
        for block in f.blocks() {
            for value in std::mem::take(&mut f[block].insts) {
                match variables[value] {
                    None => f[block].insts.push(value),
                    Some(_) if is_dead[value] => {}
                    Some(var) if f[value].ty == Type::VOID => {
                        let set = f.make_set(var, f.args(value)[1]);
                        f[block].insts.push(set);
                    }
                    Some(var) => {
                        let get = f.make_get(var);
                        f[block].insts.push(get);
                        let loaded = extend(f, block, get, f[value].op);
                        f.alias(value, loaded);
                    }
                }
            }
        }
        f.resolve_aliases();
        into_ssa(f, cx, Placement::Pruned, Copies::Fold);
        Some(is_needed)
    }

    /// Gathers the accesses and the lent ranges that overlap.
    fn slots(&self, f: &Function, lent: Vec<Range<i64>>) -> Vec<Slot> {
        let lent = lent.into_iter().filter(|bytes| !bytes.is_empty()).map(|bytes| (None, bytes));
        let own = self.accesses.iter().map(|(access, bytes)| (Some(*access), bytes.clone()));
        let mut touches: Vec<_> = own.chain(lent).collect();
        touches.sort_by_key(|(_, bytes)| bytes.start);
        let (mut slots, mut extent) = (Vec::<Slot>::new(), i64::MIN..i64::MIN);
        for (access, bytes) in touches {
            if bytes.start >= extent.end {
                slots.push(Slot::default());
                extent = bytes.clone();
            }
            let last = slots.len() - 1;
            let slot = &mut slots[last];
            slot.is_mixed |= bytes != extent;
            extent.end = extent.end.max(bytes.end);
            slot.is_lent |= access.is_none();
            if let Some(access) = access {
                slot.accesses.push(access);
                slot.is_mixed |= moved_type(f, access) != moved_type(f, slot.accesses[0]);
                slot.is_loaded |= f[access].ty != Type::VOID;
            }
        }
        slots
    }
}

/// The type of the value that an access loads or stores.
fn moved_type(f: &Function, access: Value) -> Type {
    f[f.args(access).get(1).copied().unwrap_or(access)].ty
}

/// Appends what a narrow `load` does to the low bytes of `value`, and gives the result.
fn extend(f: &mut Function, block: Block, value: Value, load: Op) -> Value {
    use Op::*;
    let (ty, bits) = (f[value].ty, access_size(load).unwrap_or(0) * 8);
    let steps: &[(Op, u64)] = match load {
        I32Load8U | I32Load16U => &[(I32And, (1 << bits) - 1)],
        I64Load8U | I64Load16U | I64Load32U => &[(I64And, (1 << bits) - 1)],
        I32Load8S | I32Load16S => &[(I32Shl, 32 - bits), (I32ShrS, 32 - bits)],
        I64Load8S | I64Load16S | I64Load32S => &[(I64Shl, 64 - bits), (I64ShrS, 64 - bits)],
        _ => &[],
    };
    steps.iter().fold(value, |value, &(op, operand)| {
        let operand = f.make(Inst::number(ty, operand), &[]);
        let result = f.make(Inst::plain(op), &[value, operand]);
        f[block].insts.extend([operand, result]);
        result
    })
}
