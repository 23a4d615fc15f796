//! Rewrites random code so that most of it runs and all of it ends.
//!
//! Left alone, a random function soon traps or jumps away. Here addresses and lengths are masked,
//! and an instruction that may trap or jump runs only if its bit of the imported global `gates` is
//! set. The host calls each function with no gate open, with some, and with all. Loops and calls
//! count down the imported global `fuel` and trap at zero.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result};
use fastrand::Rng;
use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder, utils};
use wasm_encoder::{CodeSection, Encode, Function, Instruction};
use wasmparser::types::CoreTypeId;
use wasmparser::{
    BlockType, FuncToValidate, FuncValidator, FunctionBody, HeapType, Operator, Parser, RefType,
    UnpackedIndex, ValType, ValidPayload, Validator, ValidatorResources, WasmModuleResources,
};

use crate::features::STANDARD;
use crate::rewrite;

const GATES: u32 = 0;
const FUEL: u32 = 1;
/// The validator wants a position for its messages, and not zero.
const OFFSET: u64 = 1;

/// Returns `module` with its functions tamed.
pub fn tame(module: &[u8], rng: &mut Rng) -> Result<Vec<u8>> {
    let module = rewrite::prepend_globals(module, &["gates".into(), "fuel".into()])?;
    let mut tamer = Tamer { rng, functions: VecDeque::new(), type_indices: HashMap::new() };
    let mut validator = Validator::new_with_features(STANDARD);
    for payload in Parser::new(0).parse_all(&module) {
        match validator.payload(&payload?)? {
            ValidPayload::Func(function, _) => tamer.functions.push_back(function),
            ValidPayload::End(types) => {
                let types = types.as_ref();
                let entry = |index| (types.core_type_at_in_module(index), index);
                tamer.type_indices = (0..types.core_type_count_in_module()).map(entry).collect();
            }
            _ => {}
        }
    }
    rewrite::reencode(&mut tamer, &module)
}

struct Tamer<'a> {
    rng: &'a mut Rng,
    functions: VecDeque<FuncToValidate<ValidatorResources>>,
    type_indices: HashMap<CoreTypeId, u32>,
}

impl Reencode for Tamer<'_> {
    type Error = anyhow::Error;

    fn parse_function_body(
        &mut self,
        code: &mut CodeSection,
        body: FunctionBody,
    ) -> Result<(), Error<Self::Error>> {
        let function = self.functions.pop_front().expect("each body was queued");
        let validator = function.into_validator(Default::default());
        let writer = Writer { tamer: self, validator, locals: Vec::new(), code: Vec::new() };
        code.function(&writer.write(&body).map_err(Error::UserError)?);
        Ok(())
    }
}

/// Encodes an instruction with a small static offset, and notes the mask for its address.
#[derive(Default)]
struct Access {
    mask: Option<u8>,
}

impl Reencode for Access {
    type Error = std::convert::Infallible;

    fn mem_arg(&mut self, access: wasmparser::MemArg) -> Result<wasm_encoder::MemArg, Error> {
        // Atomics trap unless they are aligned.
        let mask = *self.mask.insert(63 >> access.max_align << access.max_align);
        let offset = access.offset & u64::from(mask);
        Ok(wasm_encoder::MemArg { offset, ..utils::mem_arg(self, access)? })
    }
}

/// How an instruction can end the run of its function.
#[derive(PartialEq)]
enum Risk {
    /// It may trap, or is a call.
    Trap,
    /// It takes indices or a length, and traps or is slow unless they are small.
    Bounds,
    /// It never falls through.
    Jump,
    /// As `Jump`, but the code after it expects the function's results.
    TailCall,
}

#[rustfmt::skip]
fn risk(operator: &Operator) -> Option<Risk> {
    use Operator::*;
    Some(match operator {
        I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU
        | I32TruncF32S | I32TruncF32U | I32TruncF64S | I32TruncF64U
        | I64TruncF32S | I64TruncF32U | I64TruncF64S | I64TruncF64U
        | Call { .. } | CallRef { .. } | RefCastNullable { .. } | I31GetS | I31GetU | ArrayLen
        | StructGet { .. } | StructGetS { .. } | StructGetU { .. } | StructSet { .. } => Risk::Trap,
        CallIndirect { .. } | MemoryInit { .. } | MemoryCopy { .. } | MemoryFill { .. }
        | MemoryGrow { .. } | MemoryAtomicWait32 { .. } | MemoryAtomicWait64 { .. }
        | TableGet { .. } | TableSet { .. } | TableInit { .. } | TableCopy { .. }
        | TableFill { .. } | TableGrow { .. }
        | ArrayNew { .. } | ArrayNewDefault { .. } | ArrayNewData { .. } | ArrayNewElem { .. }
        | ArrayGet { .. } | ArrayGetS { .. } | ArrayGetU { .. } | ArraySet { .. }
        | ArrayFill { .. } | ArrayCopy { .. } | ArrayInitData { .. } | ArrayInitElem { .. } => {
            Risk::Bounds
        }
        Unreachable | Br { .. } | BrTable { .. } | Return | Throw { .. } | ThrowRef => Risk::Jump,
        ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => Risk::TailCall,
        _ => return None,
    })
}

/// Writes one function. Its validator follows the output, and so knows the types on the stack.
struct Writer<'a, 'b> {
    tamer: &'a mut Tamer<'b>,
    validator: FuncValidator<ValidatorResources>,
    locals: Vec<(u32, wasm_encoder::ValType)>,
    code: Vec<u8>,
}

impl Writer<'_, '_> {
    fn write(mut self, body: &FunctionBody) -> Result<Function> {
        for group in body.get_locals_reader()? {
            let (count, ty) = group?;
            self.declare(count, ty)?;
        }
        self.burn_fuel()?;
        let mut operators = body.get_operators_reader()?.into_iter().peekable();
        while let Some(operator) = operators.next().transpose()? {
            let ends_block = matches!(operators.peek(), Some(Ok(Operator::End | Operator::Else)));
            match operator {
                // Here it may stand in for the block's results, so nothing may fall through.
                Operator::Unreachable if ends_block => self.emit([operator])?,
                _ => self.rewrite(operator)?,
            }
        }
        let mut function = Function::new(self.locals);
        function.raw(self.code);
        Ok(function)
    }

    fn rewrite(&mut self, operator: Operator) -> Result<()> {
        use Operator::*;
        if self.validator.get_control_frame(0).is_some_and(|frame| frame.unreachable) {
            return self.emit([operator]);
        }
        let mut access = Access::default();
        access.instruction(operator.clone())?;
        match operator {
            Loop { .. } => {
                self.emit([operator])?;
                return self.burn_fuel();
            }
            F32DemoteF64 | F64PromoteF32 | F32x4DemoteF64x2Zero | F64x2PromoteLowF32x4 => {
                return self.convert_canonically(operator);
            }
            If { .. } => {
                let gate = self.gate();
                self.emit([I32Eqz].into_iter().chain(gate).chain([I32Eqz, I32Eq]))?;
            }
            BrIf { .. } => {
                let gate = self.gate();
                self.emit([I32Const { value: 0 }].into_iter().chain(gate).chain([Select]))?;
            }
            _ => {}
        }
        match (risk(&operator), access.mask) {
            // A few jumps stay, for the sake of the unreachable code after them.
            (Some(Risk::Jump | Risk::TailCall), _) if self.tamer.rng.u8(..24) == 0 => {}
            (Some(risk), _) => return self.guard(operator, &risk),
            (None, Some(mask)) => {
                let operands = self.spill(&operator)?;
                self.reload(&operands[..1], Some(mask))?;
                self.reload(&operands[1..], None)?;
            }
            (None, None) => {}
        }
        self.emit([operator])
    }

    /// Turns a NaN from `conversion` into zero. `wasm-smith` fixes the bits of all other NaNs.
    fn convert_canonically(&mut self, conversion: Operator) -> Result<()> {
        use Operator::*;
        let (ty, equal) = match conversion {
            F32DemoteF64 => (ValType::F32, F32Eq),
            F64PromoteF32 => (ValType::F64, F64Eq),
            F32x4DemoteF64x2Zero => (ValType::V128, F32x4Eq),
            _ => (ValType::V128, F64x2Eq),
        };
        let (local_index, zero) = (self.declare(1, ty)?, self.declare(1, ty)?);
        self.emit([conversion, LocalTee { local_index }])?;
        self.reload(&[zero, local_index, local_index], None)?;
        self.emit([equal, if ty == ValType::V128 { V128Bitselect } else { Select }])
    }

    /// Runs `operator` only if a gate is open, and else gives default results.
    fn guard(&mut self, operator: Operator, risk: &Risk) -> Result<()> {
        let results = self.result_types(&operator, risk)?;
        let operands = self.spill(&operator)?;
        let mask = (*risk == Risk::Bounds).then_some(3);
        if !results.iter().all(ValType::is_defaultable) {
            self.reload(&operands, mask)?;
            return self.emit([operator]);
        }
        let results =
            results.into_iter().map(|ty| self.declare(1, ty)).collect::<Result<Vec<_>>>()?;
        let gate = self.gate();
        self.emit(gate.into_iter().chain([Operator::If { blockty: BlockType::Empty }]))?;
        self.reload(&operands, mask)?;
        match operator {
            Operator::Br { relative_depth } => {
                self.emit([Operator::Br { relative_depth: relative_depth + 1 }])?;
            }
            Operator::BrTable { targets } => {
                let labels =
                    targets.targets().map(|depth| Ok(depth? + 1)).collect::<Result<_>>()?;
                Instruction::BrTable(labels, targets.default() + 1).encode(&mut self.code);
                // The validator cannot be given a new table, and needs only to know of the jump.
                self.validator.op(OFFSET, &Operator::Unreachable)?;
            }
            _ => self.emit([operator])?,
        }
        self.emit(results.iter().rev().map(|&local_index| Operator::LocalSet { local_index }))?;
        self.emit([Operator::End])?;
        self.reload(&results, None)
    }

    fn result_types(&self, operator: &Operator, risk: &Risk) -> Result<Vec<ValType>> {
        match risk {
            Risk::Jump => Ok(Vec::new()),
            Risk::TailCall => {
                let module = self.validator.resources();
                let ty = module.type_id_of_function(self.validator.index()).context("no type")?;
                Ok(module.sub_type_at_id(ty).unwrap_func().results().to_vec())
            }
            Risk::Trap | Risk::Bounds => {
                let (_, count) = operator.operator_arity(&self.validator).context("no arity")?;
                let mut after = self.validator.clone();
                after.op(OFFSET, operator)?;
                top_types(&after, count)
            }
        }
    }

    /// Moves the operands of `operator` to new locals.
    fn spill(&mut self, operator: &Operator) -> Result<Vec<u32>> {
        let (count, _) = operator.operator_arity(&self.validator).context("no arity")?;
        let types = top_types(&self.validator, count)?;
        let locals = types.into_iter().map(|ty| self.declare(1, ty)).collect::<Result<Vec<_>>>()?;
        self.emit(locals.iter().rev().map(|&local_index| Operator::LocalSet { local_index }))?;
        Ok(locals)
    }

    /// Pushes `locals`, keeping only the bits of `mask` in each integer.
    fn reload(&mut self, locals: &[u32], mask: Option<u8>) -> Result<()> {
        use Operator::*;
        for &local_index in locals {
            self.emit([LocalGet { local_index }])?;
            match (self.validator.get_local_type(local_index), mask) {
                (Some(ValType::I32), Some(mask)) => {
                    self.emit([I32Const { value: mask.into() }, I32And])?
                }
                (Some(ValType::I64), Some(mask)) => {
                    self.emit([I64Const { value: mask.into() }, I64And])?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn gate(&mut self) -> [Operator<'static>; 3] {
        let value = 1 << self.tamer.rng.u32(..32);
        [
            Operator::GlobalGet { global_index: GATES },
            Operator::I32Const { value },
            Operator::I32And,
        ]
    }

    fn burn_fuel(&mut self) -> Result<()> {
        use Operator::*;
        let fuel = GlobalGet { global_index: FUEL };
        self.emit([fuel.clone(), I32Eqz, If { blockty: BlockType::Empty }, Unreachable, End])?;
        self.emit([fuel, I32Const { value: 1 }, I32Sub, GlobalSet { global_index: FUEL }])
    }

    /// Adds `count` locals and returns the index of the last.
    fn declare(&mut self, count: u32, mut ty: ValType) -> Result<u32> {
        // The validator reports types by identity, and takes them by index.
        if let ValType::Ref(reference) = ty
            && let HeapType::Concrete(index) | HeapType::Exact(index) = reference.heap_type()
            && let Some(id) = index.as_core_type_id()
        {
            let heap = HeapType::Concrete(UnpackedIndex::Module(self.tamer.type_indices[&id]));
            ty = RefType::new(reference.is_nullable(), heap).context("too many types")?.into();
        }
        self.validator.define_locals(OFFSET, count, ty)?;
        self.locals.push((count, RoundtripReencoder.val_type(ty)?));
        Ok(self.validator.len_locals().saturating_sub(1))
    }

    fn emit<'c>(&mut self, operators: impl IntoIterator<Item = Operator<'c>>) -> Result<()> {
        for operator in operators {
            self.validator.op(OFFSET, &operator)?;
            Access::default().instruction(operator)?.encode(&mut self.code);
        }
        Ok(())
    }
}

/// The types of the top `count` operands, deepest first.
fn top_types(validator: &FuncValidator<ValidatorResources>, count: u32) -> Result<Vec<ValType>> {
    let at = |depth| validator.get_operand_type(depth).flatten().context("an operand has no type");
    (0..count as usize).rev().map(at).collect()
}
