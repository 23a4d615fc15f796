//! Calls and returns, which pass every register that the ABI allows until signatures are known.

use super::{Lifter, Outcome};
use crate::x86::emit::{Emit, origin};
use crate::x86::flow::Callee;
use crate::x86::helpers::{self, HELPERS};
use crate::x86::libc;
use crate::x86::program::Program;
use crate::x86::registers::*;
use crate::x86::site::Site;
use phial_ir::analysis::lanes;
use phial_ir::{Effects, Inst, Op, Type, Value};

/// The area that holds registers across a call that returns twice.
pub(in crate::x86) const KEPT_AREA: u32 = 0;

/// A call to a helper, whose operands are converted to the types that it takes.
pub(in crate::x86) fn call_helper(
    to: &mut impl Emit,
    program: &Program<'_>,
    name: &str,
    args: &[Value],
) -> Value {
    let index = helpers::named(name);
    let signature = HELPERS[index].signature();
    let args: Vec<_> =
        args.iter().zip(&signature.params).map(|(&x, k)| to.cast(x, k.ty())).collect();
    let ty = signature.results.first().map_or(Type::VOID, |kind| kind.ty());
    let mut inst =
        Inst::new(Op::Call, ty, Inst::pair(program.helper_symbol(index).as_u32(), Site::NONE));
    if HELPERS[index].is_pure {
        inst.effects = Effects::empty();
    }
    to.inst(inst, &args)
}

impl Lifter<'_> {
    pub(super) fn helper(&mut self, name: &str, args: &[Value]) -> Value {
        call_helper(&mut self.b, self.program, name, args)
    }

    pub(super) fn leave(&mut self) {
        let results: Vec<Value> = match self.listing {
            Some(signatures) => {
                let (uses, _) = signatures(None);
                lanes(uses).map(|register| self.get(register)).collect()
            }
            None => RESULTS.iter().chain(&[RSP]).map(|&register| self.peek(register)).collect(),
        };
        self.b.func_mut().results = vec![Type::I64; results.len()];
        self.b.ret(&results);
    }

    pub(super) fn tail_call(&mut self, callee: Callee) -> Outcome {
        self.call(callee, true)?;
        if self.program.may_return(callee) {
            self.leave()
        } else {
            self.trap()
        }
        Ok(())
    }

    pub(super) fn call(&mut self, callee: Callee, is_tail: bool) -> Outcome {
        let name = self.program.map.import_name(callee);
        if let Some(signatures) = self.listing {
            return self.call_in_listing(callee, signatures(Some(self.inst.ip())));
        }
        if libc::returns_long_double(name) {
            return Err("gets a `long double` in a register");
        }
        if name == "__tls_get_addr" {
            // Its argument was already lifted to the variable's address.
            let address = self.get(RDI);
            self.clobber(CALLER_SAVED, &[(RAX, address)]);
            return Ok(());
        }
        let mut site = Site::new(self.program, self.inst.ip(), callee, is_tail);
        let prototype = site.prototype;

        let mut args = [self.marker(UNDEFINED); STACK];
        for (slot, &register) in ARGUMENTS.iter().enumerate() {
            if !site.is_exact || site.typed.iter().any(|typed| typed.0 == slot) {
                args[slot] = self.peek(register);
            }
        }
        let top = self.get(RSP);
        args[STACK_POINTER] = self.op_int(Op::I32Add, top, if is_tail { 8 } else { 0 });
        if callee == Callee::Unknown {
            args[TARGET] = self.read(0)?;
            let f = self.function();
            if is_tail && f[origin(f, args[TARGET])].op == Op::I64Add {
                return Err("goes through a jump table that was not recognized");
            }
            let holds_target =
                |&slot: &usize| ARGUMENTS[slot] == index(self.inst.op0_register()).unwrap_or(RSP);
            site.target_slot = INTEGERS.into_iter().find(holds_target);
        }
        let kept = if libc::returns_twice(name) { self.keep_registers()? } else { Vec::new() };

        let imm = Inst::pair(0, self.sites.len() as u32);
        let call = self.inst(Inst::new(Op::Call, Type::of_results(&[Type::I64; 5]), imm), &args);
        let clobbered =
            site.function().map_or(CALLER_SAVED, |callee| self.program.clobbers[callee]);
        self.sites.push(site);
        let mut results = Vec::new();
        for (position, &register) in RESULTS.iter().enumerate() {
            let is_given = prototype.is_none_or(|prototype| {
                prototype
                    .result
                    .is_some_and(|kind| register == if kind.ty().is_int() { RAX } else { LOW })
            });
            if is_given && prototype.is_some_and(|prototype| prototype.returns_first) {
                results.push((register, args[0]));
            } else if is_given && clobbered >> register & 1 != 0 {
                let pick = Inst::new(Op::Pick, Type::I64, position as u64);
                results.push((register, self.inst(pick, &[call])));
            }
        }
        self.clobber(clobbered, &results);
        for (register, address) in kept {
            let value = self.load(address, 0, 64)?;
            self.set(register, value);
        }
        Ok(())
    }

    fn clobber(&mut self, registers: u64, results: &[(usize, Value)]) {
        let undefined = self.marker(UNDEFINED);
        let given = results.iter().fold(0, |all, result| all | 1 << result.0);
        for register in lanes(registers & !(self.unread | self.undefined) | given) {
            let result = results.iter().find(|result| result.0 == register);
            self.set(register, result.map_or(undefined, |result| result.1));
        }
        self.undefined |= registers & !given;
    }

    /// Stores the registers that `longjmp` would restore, since C promises that for no variable.
    fn keep_registers(&mut self) -> Outcome<Vec<(usize, Value)>> {
        let mut kept = Vec::new();
        for register in lanes(!CALLER_SAVED & 0xffff & !(1 << RSP)) {
            let value = self.get(register);
            if value != self.marker(SAVED) && (register != RBP || !self.flow.has_frame_pointer()) {
                let imm = Inst::pair(KEPT_AREA, 8 * self.kept_words);
                let address = self.with(Op::Frame, imm, &[]);
                self.store(address, 0, 64, value)?;
                self.kept_words += 1;
                kept.push((register, address));
            }
        }
        self.kept_words = self.kept_words.max(1);
        Ok(kept)
    }

    fn call_in_listing(&mut self, callee: Callee, (uses, defs): (u64, u64)) -> Outcome {
        let mut args: Vec<Value> = lanes(uses).map(|register| self.get(register)).collect();
        let (op, symbol) =
            self.program.symbol(callee).map_or((Op::CallIndirect, 0), |s| (Op::Call, s));
        if callee == Callee::Unknown {
            args.push(self.read(0)?);
        }
        let ty = Type::of_results(&vec![Type::I64; defs.count_ones() as usize]);
        let call = self.inst(Inst::new(op, ty, symbol.into()), &args);
        let pick = |position| match ty.is_tuple() {
            true => self.inst(Inst::new(Op::Pick, Type::I64, position as u64), &[call]),
            false => call,
        };
        let results: Vec<Value> = (0..ty.arity()).map(pick).collect();
        lanes(defs).zip(results).for_each(|(register, value)| self.set(register, value));
        Ok(())
    }
}
