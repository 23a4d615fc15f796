//! Rewrites a lifted Wasm function as the [`Body`] of a unit.
//!
//! ```text
//! memory.fill a, b, n                call memory_fill (a, b, n)
//! return_call_indirect x, i    =>    code = call function_at (type, table, i)
//!                                    return call_indirect (x, code)
//! ```

use super::{Module, helpers, machine_type, signature};
use crate::unit::{Body, Kind, Signature};
use phial_ir::Op::{self, *};
use phial_ir::{Block, Effects, Function, Imm, IndexKind, Inst, Type, Value};
use rustc_hash::FxHashMap;

/// The body, or the reason why there can be none.
pub(super) fn translate(
    module: &Module<'_>,
    mut f: Function,
    variable_names: Vec<Option<String>>,
) -> Result<Body, String> {
    if !f.regions.is_empty() {
        return Err("it handles exceptions".into());
    }
    let types = f.params.iter_mut().chain(&mut f.results).chain(f.vars.values_mut());
    types.for_each(|ty| *ty = machine_type(*ty));
    let body = Body { function: f, variable_names, ..Body::default() };
    let mut rewriter = Rewriter { module, body, output: Vec::new(), sites: FxHashMap::default() };
    for block in rewriter.body.function.blocks() {
        for value in std::mem::take(&mut rewriter.f()[block].insts) {
            rewriter.instruction(block, value)?;
        }
        rewriter.body.function[block].insts = rewriter.output.drain(..).collect();
    }
    Ok(rewriter.body)
}

struct Rewriter<'a> {
    module: &'a Module<'a>,
    body: Body,
    /// The new instructions of the current block.
    output: Vec<Value>,
    sites: FxHashMap<Signature, u32>,
}

impl Rewriter<'_> {
    fn f(&mut self) -> &mut Function {
        &mut self.body.function
    }

    fn make(&mut self, inst: Inst, args: &[Value]) -> Value {
        let value = self.f().make(inst, args);
        self.output.push(value);
        value
    }

    fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.make(Inst::plain(op), args)
    }

    /// Makes `value` a copy of another.
    fn become_copy(&mut self, value: Value, of: Value) {
        let ty = self.f()[of].ty;
        self.f().replace(value, Inst::new(Copy, ty, 0), &[of]);
    }

    fn site(&mut self, signature: Signature) -> u32 {
        *self.sites.entry(signature).or_insert_with_key(|signature| {
            self.body.sites.push(signature.clone());
            self.body.sites.len() as u32 - 1
        })
    }

    fn instruction(&mut self, block: Block, value: Value) -> Result<(), String> {
        let f = &mut self.body.function;
        f[value].ty = machine_type(f[value].ty);
        let inst = f[value];
        check(&inst)?;
        match inst.op {
            GlobalGet | GlobalSet => {
                f[value].imm = self.module.variable(inst.index()).as_u32().into();
            }
            RefNull => f.replace(value, Inst::number(Type::I64, 0), &[]),
            RefFunc => f.replace(value, Inst::number(Type::I64, inst.imm + 1), &[]),
            RefIsNull => f[value].op = I64Eqz,
            BrOnNull | BrOnNonNull => self.test_reference(block, value),
            Call | CallIndirect | CallRef | ReturnCall | ReturnCallIndirect | ReturnCallRef => {
                return self.call(value);
            }
            // Its picks do the work.
            I64Add128 | I64Sub128 | I64MulWideS | I64MulWideU => return Ok(()),
            Pick => self.wide_half(value),
            op if helpers::ALL.iter().any(|helper| helper.op == op) => {
                let args = f.args(value).to_vec();
                let mut result = self.helper(inst, &args);
                if inst.ty == Type::VOID {
                    return Ok(());
                } else if self.f()[result].ty != inst.ty {
                    result = self.op(I32WrapI64, &[result]);
                }
                self.become_copy(value, result);
            }
            _ => {}
        }
        self.output.push(value);
        Ok(())
    }

    /// Calls the helper that stands for an instruction, which lends the call its effects.
    fn helper(&mut self, inst: Inst, operands: &[Value]) -> Value {
        let (symbol, helper) = self.module.helper(inst.op);
        let signature = helper.signature(self.module.address);
        let mut args = Vec::new();
        for &index in &[inst.index(), inst.second_index()][..helper.indices] {
            args.push(self.make(Inst::number(Type::I32, index.into()), &[]));
        }
        for (&operand, kind) in operands.iter().zip(&signature.params[helper.indices..]) {
            let is_narrow = self.f()[operand].ty != kind.ty();
            args.push(if is_narrow { self.op(I64ExtendI32U, &[operand]) } else { operand });
        }
        let ty = signature.results.first().copied().map_or(Type::VOID, Kind::ty);
        let imm = Inst::pair(symbol.as_u32(), self.site(signature));
        let mut call = Inst::new(Call, ty, imm);
        call.effects = inst.effects;
        self.make(call, &args)
    }

    fn call(&mut self, value: Value) -> Result<(), String> {
        let (parts, inst) = (self.module.parts, self.f()[value]);
        let mut args = self.f().args(value).to_vec();
        let is_direct = matches!(inst.op, Call | ReturnCall);
        let ty = if is_direct { parts.funcs[inst.index() as usize].ty } else { inst.index() };
        let signature = signature(&parts.types[ty as usize]);
        let results: Vec<Type> = signature.results.iter().map(|kind| kind.ty()).collect();
        let (site, result) = (self.site(signature), Type::of_results(&results));
        let call = if is_direct {
            Inst::new(Call, result, Inst::pair(inst.index(), site))
        } else {
            let op =
                if matches!(inst.op, CallRef | ReturnCallRef) { CallRef } else { CallIndirect };
            if op == CallIndirect && !parts.types[ty as usize].is_final {
                return Err("it calls through a type that may have subtypes, which needs GC".into());
            }
            let mut lookup = Inst::new(op, Type::I64, inst.imm);
            lookup.effects = Effects::READ_TABLE | Effects::TRAP;
            let target = args.split_off(args.len() - 1);
            args.push(self.helper(lookup, &target));
            Inst::new(CallIndirect, result, site.into())
        };
        self.f().replace(value, call, &args);
        self.output.push(value);
        if inst.op.is_terminator() {
            let mut pick = |(i, &ty)| self.make(Inst::new(Pick, ty, i), &[value]);
            let returned: Vec<Value> = match results.len() {
                1 => vec![value],
                _ => (0..).zip(&results).map(&mut pick).collect(),
            };
            self.op(Return, &returned);
        }
        Ok(())
    }

    /// Makes a plain branch of a test for null, and a copy of the reference that its edge delivers.
    fn test_reference(&mut self, block: Block, value: Value) {
        let (on_null, reference) = (self.f()[value].op == BrOnNull, self.f().args(value)[0]);
        let zero = self.make(Inst::number(Type::I64, 0), &[]);
        let condition = self.op(if on_null { I64Eq } else { I64Ne }, &[reference, zero]);
        self.f().replace(value, Inst::plain(Branch), &[condition]);
        let receiver = self.f().succs(block)[usize::from(on_null)].block;
        let incoming = self.f()[receiver].insts[0];
        self.become_copy(incoming, reference);
    }

    /// Computes a pick of a 128-bit operator with 64-bit ones.
    fn wide_half(&mut self, pick: Value) {
        let f = &self.body.function;
        let (wide, is_high) = (f.args(pick)[0], f[pick].imm == 1);
        let half = match (f[wide].op, is_high, f.args(wide)) {
            (I64MulWideS | I64MulWideU, false, &[a, b]) => self.op(I64Mul, &[a, b]),
            (I64MulWideS, true, &[a, b]) => self.op(I64MulHighS, &[a, b]),
            (I64MulWideU, true, &[a, b]) => self.op(I64MulHighU, &[a, b]),
            (I64Add128, false, &[a, _, b, _]) => self.op(I64Add, &[a, b]),
            (I64Sub128, false, &[a, _, b, _]) => self.op(I64Sub, &[a, b]),
            (wide @ (I64Add128 | I64Sub128), true, &[a, high_a, b, high_b]) => {
                let (op, compared) = match wide {
                    I64Add128 => (I64Add, [self.op(I64Add, &[a, b]), a]),
                    _ => (I64Sub, [a, b]),
                };
                let carry = self.op(I64LtU, &compared);
                let args = [self.op(op, &[high_a, high_b]), self.op(I64ExtendI32U, &[carry])];
                self.op(op, &args)
            }
            _ => return,
        };
        self.become_copy(pick, half);
    }
}

/// Refuses an instruction that the C has nothing for.
fn check(inst: &Inst) -> Result<(), String> {
    const GC_PREFIX: u32 = 0xfb;
    let (op, info) = (inst.op, inst.op.info());
    let memory = match info.imm {
        Imm::MemArg | Imm::MemArgLane => inst.mem.memory.into(),
        Imm::One(IndexKind::Memory) | Imm::Two(IndexKind::Memory, _) => inst.imm,
        Imm::Two(_, IndexKind::Memory) => inst.second_index().into(),
        _ => 0,
    };
    if memory != 0 {
        Err(format!("`{op}` uses a second memory"))
    } else if op == RefEq || info.opcode >> 16 == GC_PREFIX {
        Err(format!("`{op}` needs GC"))
    } else if op.first_pad().is_some() {
        Err(format!("`{op}` needs exceptions"))
    } else {
        Ok(())
    }
}
