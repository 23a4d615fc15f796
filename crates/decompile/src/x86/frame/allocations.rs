//! Gives each `alloca` one form: a subtraction from the stack pointer, which all its uses start at.

use super::{Lifted, Spot, allocation, is_in_rsp, slot};
use crate::x86::emit::{self, Edit, Emit, in_order, operand_of, origin};
use crate::x86::registers::STACK_POINTER;
use phial_ir::analysis::DomTree;
use phial_ir::{Function, Op, Table, Value};
use rustc_hash::FxHashMap;

/// The value that `value` is a constant distance from, and that distance.
pub(super) fn displacement(f: &Function, value: Value) -> Option<(Value, i64)> {
    let (op @ (Op::I64Add | Op::I64Sub), &[base, step]) = (f[value].op, f.args(value)) else {
        return None;
    };
    let step = f.number(origin(f, step))? as i64;
    Some((origin(f, base), if op == Op::I64Add { step } else { step.wrapping_neg() }))
}

impl Lifted {
    /// Finds those of constant size that have no fixed place in the frame. clang computes one in
    /// another register first, and gcc rounds the new stack pointer up.
    pub(super) fn find_constant_allocations(&mut self, spots: &Table<Value, Spot>) {
        let (f, order) = (&self.f, in_order(&self.f));
        let steps = || order.iter().filter_map(|&value| Some((value, displacement(f, value)?)));
        let is_rounded = |pointer: Value| steps().any(|(_, step)| step == (pointer, 15));
        let allocates = |&(value, (old, step)): &(Value, (Value, i64))| match spots[old] {
            Spot::At(root, _) if step < 0 && self.stack_pointers.contains(&value) => {
                !is_in_rsp(f, value) || root != slot(STACK_POINTER) && is_rounded(value)
            }
            _ => false,
        };
        let found: Vec<_> = steps().filter(allocates).collect();
        let (doms, homes, mut made) = (DomTree::new(f), f.homes(), FxHashMap::default());
        emit::rewrite(&mut self.f, |e, value| {
            let Some((base, at)) = displacement(e.f, value) else { return Edit::Keep };
            let mut holds = |&&(pointer, (old, step)): &&(Value, (Value, i64))| {
                let is_inside =
                    base == e.f.resolve(old) && (step..0).contains(&at) && !is_in_rsp(e.f, value);
                value == pointer || is_inside && doms.dominates(homes[pointer], homes[value])
            };
            let Some(&(pointer, (_, step))) = found.iter().find(&mut holds) else {
                return Edit::Keep;
            };
            let start = *made.entry(pointer).or_insert_with(|| {
                let size = e.constant(phial_ir::Type::I64, step.unsigned_abs());
                e.with(Op::I64Sub, 0, &[base, size])
            });
            Edit::Replace(e.op_int(Op::I32Add, start, (at - step) as u64))
        });
        self.stack_pointers.extend(made.values());
        self.constant_allocations.extend(made.into_values());
    }

    /// clang may reach an array of variable size as the old stack pointer plus minus that size.
    pub(super) fn find_arrays_below_old_pointers(&mut self) {
        let f = &self.f;
        let made = |&root: &Value| {
            allocation(f, root).map(|(old, size)| ((origin(f, old), origin(f, size)), root))
        };
        let arrays: FxHashMap<_, _> = self.stack_pointers.iter().filter_map(made).collect();
        if arrays.is_empty() {
            return;
        }
        emit::rewrite(&mut self.f, |e, value| {
            let array = |old: Value, negated: Value| {
                let negated = origin(e.f, negated);
                operand_of(e.f, Op::I64Sub, negated).filter(|&zero| e.number(zero) == Some(0))?;
                arrays.get(&(origin(e.f, old), origin(e.f, e.f.args(negated)[1]))).copied()
            };
            match *e.f.args(value) {
                [a, b] if e.f[value].op == Op::I64Add => {
                    array(a, b).or(array(b, a)).map_or(Edit::Keep, Edit::Replace)
                }
                _ => Edit::Keep,
            }
        });
    }
}
