//! Lifting the operators of the table: their operands, and the types that the module decides.

use super::Lifter;
use crate::types::{address_type, heap, reference_type, unpacked, value_type};
use phial_ir::{Effects, Inst, Op, Type};

impl Lifter<'_> {
    #[inline(always)]
    pub(super) fn operator(&mut self, inst: Inst) {
        let Some(params) = inst.op.info().params else {
            return self.variadic(inst.op, inst.imm);
        };
        let base = self.stack.len() - params.len();
        if inst.ty == Type::ANY || inst.effects.intersects(Effects::READ_HEAP | Effects::PINNED) {
            return self.special(inst, base);
        }
        self.push(inst, base);
    }

    /// Appends an instruction of at most one result, whose operands start at `base`.
    #[inline(always)]
    fn push(&mut self, inst: Inst, base: usize) {
        let value = self.b.inst(inst, &self.stack[base..]);
        self.stack.truncate(base);
        self.stack.push(value);
        self.stack.truncate(base + usize::from(inst.ty != Type::VOID));
    }

    /// Appends an instruction with any number of results.
    #[inline(always)]
    pub(super) fn push_results(&mut self, mut inst: Inst, base: usize, results: &[Type]) {
        inst.ty = Type::of_results(results);
        self.push(inst, base);
        if inst.ty.is_tuple() {
            let tuple = self.pop();
            for (i, &ty) in (0..).zip(results) {
                let value = self.b.inst(Inst::new(Op::Pick, ty, i), &[tuple]);
                self.stack.push(value);
            }
        }
    }

    /// Ends the block with an instruction that has no normal successor.
    pub(super) fn leave(&mut self, inst: Inst, base: usize) {
        self.b.terminate(inst, &self.stack[base..], &[]);
        if inst.op.first_pad().is_some() {
            self.throwers.push(self.b.current());
        }
        self.reachable = false;
    }

    fn variadic(&mut self, op: Op, imm: u64) {
        let inst = Inst::new(op, op.info().result, imm);
        let (module, top) = (self.module, self.stack.len());
        match inst.op {
            Op::Call => return self.direct_call(inst),
            Op::Return => return self.ret(),
            _ => {}
        }
        let (count, callee) = module.operands(&inst);
        let invoke = if inst.op == Op::CallRef { Op::InvokeRef } else { Op::InvokeIndirect };
        match callee {
            _ if inst.op.is_terminator() => self.leave(inst, top - count),
            Some(signature) => self.call(inst, invoke, top - count, &signature.results),
            None => self.special(inst, top - count),
        }
    }

    /// Finds the type, and narrows the effects, of an operator that the table leaves open.
    fn special(&mut self, mut inst: Inst, base: usize) {
        use Op::*;
        let (module, index) = (self.module, inst.index());
        let operand = self.stack.get(base).map_or(Type::VOID, |&first| self.b.func()[first].ty);
        let table = || module.tables[index as usize].ty;
        if inst.op == MemorySize {
            inst.effects = module.size_effects(&inst);
        }
        inst.ty = match inst.op {
            Unreachable | ThrowRef => return self.leave(inst, base),
            I64Add128 | I64Sub128 | I64MulWideS | I64MulWideU => {
                return self.push_results(inst, base, &[Type::I64; 2]);
            }
            Select => operand,
            GlobalGet => {
                let global = module.globals[index as usize].ty;
                inst.effects.set(Effects::READ_GLOBAL, global.mutable);
                value_type(global.content_type)
            }
            MemorySize | MemoryGrow => address_type(module.memories[index as usize].memory64),
            TableSize | TableGrow => address_type(table().table64),
            TableGet => reference_type(table().element_type),
            RefNull | RefCastNullable => Type::reference(index, true),
            RefCastNonNull => Type::reference(index, false),
            RefFunc => Type::reference(heap::defined(module.funcs[index as usize].ty), false),
            RefAsNonNull => operand.with_null(false),
            RefI31 => Type::reference(heap::I31, false),
            AnyConvertExtern => Type::reference(heap::ANY, !operand.is_non_null()),
            ExternConvertAny => Type::reference(heap::EXTERN, !operand.is_non_null()),
            StructGet | StructGetS | StructGetU | ArrayGet | ArrayGetS | ArrayGetU => {
                let field = module.types[index as usize].fields()[inst.second_index() as usize];
                inst.effects.set(Effects::READ_HEAP, field.mutable);
                if operand.is_non_null() && matches!(inst.op, StructGet | StructGetS | StructGetU) {
                    inst.effects.remove(Effects::TRAP);
                }
                unpacked(field.element_type)
            }
            _ if inst.effects.contains(Effects::FRESH) => {
                Type::reference(heap::defined(index), false)
            }
            _ => inst.ty,
        };
        self.push(inst, base);
    }
}
