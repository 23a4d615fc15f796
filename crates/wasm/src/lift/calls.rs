//! Lifting calls and returns as the plan says: inlined, or with fewer arguments and effects.

use super::{Activation, Lifter};
use crate::calls::Fate;
use crate::code::{BlockType, Decoder};
use phial_ir::{Effects, Inst, Op, Type, Value};

impl Lifter<'_> {
    /// Lifts a body whose locals are next to be declared, as far as its last `end`. Each parameter
    /// gets its value from `args`, or stays zero.
    pub(super) fn body(&mut self, func: usize, args: impl IntoIterator<Item = Option<Value>>) {
        let module = self.module;
        let inner = Activation {
            first_local: self.b.func().vars.len() as u32,
            frame: self.frames.len(),
            loops: 0,
        };
        let outer = std::mem::replace(&mut self.activation, inner);
        for (&ty, arg) in module.func_type(func as u32).params.iter().zip(args) {
            let var = self.b.variable(ty);
            arg.into_iter().for_each(|arg| self.b.set(var, arg));
        }
        let code = &module.body(func).code;
        let (mut decoder, mut marks) = (Decoder::new(&code.bytes), self.begin_marks(code));
        for (count, ty) in decoder.locals() {
            // An inlined body may run again, and must find its locals at zero.
            let zero = (self.open_loops > 0 && !ty.is_non_null()).then(|| self.b.zero(ty));
            for _ in 0..count {
                let var = self.b.variable(ty);
                zero.into_iter().for_each(|zero| self.b.set(var, zero));
            }
        }
        self.open(BlockType::Empty, false);
        self.top().ty = BlockType::Func(module.funcs[func].ty);
        while !decoder.is_done() {
            if decoder.position() >= marks.next {
                self.reach_marks(&mut marks, decoder.position());
            }
            let instr = decoder.next();
            if self.reachable { self.instr(instr) } else { self.skip(instr) }
        }
        self.end_marks(marks);
        self.activation = outer;
    }

    pub(super) fn ret(&mut self) {
        if self.activation.frame > 0 {
            return self.br((self.frames.len() - 1 - self.activation.frame) as u32);
        }
        self.leave(Inst::plain(Op::Return), self.stack.len() - self.b.func().results.len());
    }

    pub(super) fn direct_call(&mut self, mut inst: Inst) {
        let func = inst.index() as usize;
        let (ty, callee) = (self.module.func_type(inst.index()), self.plan.callee(func));
        let base = self.stack.len() - ty.params.len();
        if callee.is_inlined(self.activation.loops > 0) {
            let args = self.stack.split_off(base);
            return self.body(func, args.into_iter().map(Some));
        }
        let passed = if let Fate::Argument(i) = callee.result {
            Some(self.stack[base + i as usize])
        } else {
            None
        };
        if !callee.params.is_empty() {
            let args = self.stack.split_off(base);
            self.stack.extend(callee.kept_params(&args));
        }
        inst.effects = callee.effects;
        self.call(inst, Op::Invoke, base, callee.kept_results(&ty.results));
        if !callee.returns {
            return self.leave(Inst::plain(Op::Unreachable), self.stack.len());
        }
        let result = match callee.result {
            Fate::Kept => return,
            Fate::Constant(constant) => self.b.inst(constant, &[]),
            // It is only dropped, so any value will do.
            _ => passed.unwrap_or_else(|| self.b.constant(Type::I32, 0)),
        };
        self.stack.push(result);
    }

    /// Appends a call whose operands start at `base`, as `invoke` if a handler could see it throw.
    #[inline(always)]
    pub(super) fn call(&mut self, inst: Inst, invoke: Op, base: usize, results: &[Type]) {
        if self.b.region.is_none() || !inst.effects.contains(Effects::THROW) {
            return self.push_results(inst, base, results);
        }
        let next = self.b.block();
        self.b.terminate(Inst::new(invoke, Type::VOID, inst.imm), &self.stack[base..], &[next]);
        self.throwers.push(self.b.current());
        self.stack.truncate(base);
        self.b.start(next);
        self.receive(results);
    }
}
