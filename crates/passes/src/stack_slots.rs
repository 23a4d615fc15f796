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
use crate::{AddressUses, Context, Copies, Placement, Reach, into_ssa};
use phial_ir::{Block, Function, Inst, Op, Type, Value};
use std::ops::Range;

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
