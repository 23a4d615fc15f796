//! Makes a module report to the host before each load, store, call and branch.
//!
//! A probe calls `lab.value` with each local and global that its variables read, and then `lab.probe`
//! with its number. After each call, `lab.probe` gets [`RETURNED`].

use anyhow::{Context, Result};
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    CodeSection, EntityType, Function, ImportSection, Instruction, Module, SectionId, TypeSection,
    ValType,
};
use wasmparser::{
    FunctionBody, Operator, TypeSectionReader, Validator, WasmFeatures, types::Types,
};

use super::expression::{Cell, Operation};
use super::info::{Info, Scene};
use crate::rewrite::{reencode, without_custom_sections};

pub(super) const RETURNED: i32 = -1;

/// The imports that are added.
const VALUE: u32 = 0;
const PROBE: u32 = 1;

/// What a probed instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Action {
    Load,
    Store,
    Call,
    Branch,
}

pub(super) struct Probe {
    pub offset: u64,
    pub action: Action,
    pub scene: Scene,
    /// What it passes to `lab.value`, in order.
    pub cells: Vec<Cell>,
}

/// The module with probes, and those by their number.
pub(super) fn instrument(module: &[u8], info: &Info) -> Result<(Vec<u8>, Vec<Probe>)> {
    let types = Validator::new_with_features(WasmFeatures::all()).validate_all(module)?;
    let next = types.as_ref().function_count() - info.bodies.len() as u32;
    let mut prober = Prober { info, types, next, probes: Vec::new(), has_imports: false };
    Ok((without_custom_sections(&reencode(&mut prober, module)?)?, prober.probes))
}

struct Prober<'p> {
    info: &'p Info,
    types: Types,
    /// The index of the next function with a body.
    next: u32,
    probes: Vec<Probe>,
    has_imports: bool,
}

fn action(operator: &Operator<'_>) -> Option<Action> {
    use Operator::*;
    Some(match operator {
        I32Load { .. }
        | I32Load8S { .. }
        | I32Load8U { .. }
        | I32Load16S { .. }
        | I32Load16U { .. } => Action::Load,
        I64Load { .. }
        | I64Load8S { .. }
        | I64Load8U { .. }
        | I64Load16S { .. }
        | I64Load16U { .. } => Action::Load,
        I64Load32S { .. } | I64Load32U { .. } | F32Load { .. } | F64Load { .. } => Action::Load,
        I32Store { .. }
        | I32Store8 { .. }
        | I32Store16 { .. }
        | F32Store { .. }
        | F64Store { .. } => Action::Store,
        I64Store { .. } | I64Store8 { .. } | I64Store16 { .. } | I64Store32 { .. } => Action::Store,
        Call { .. } | CallIndirect { .. } => Action::Call,
        If { .. } | BrIf { .. } | BrTable { .. } => Action::Branch,
        _ => return None,
    })
}

impl Prober<'_> {
    fn import(&mut self, imports: &mut ImportSection) {
        let first = self.types.as_ref().core_type_count_in_module();
        imports.import("lab", "value", EntityType::Function(first + VALUE));
        imports.import("lab", "probe", EntityType::Function(first + PROBE));
        self.has_imports = true;
    }

    fn probe(
        &mut self,
        out: &mut Function,
        locals: &[wasmparser::ValType],
        offset: u64,
        action: Action,
    ) -> Result<()> {
        use wasmparser::ValType::*;
        let (scene, mut cells, types) = (self.info.scene(offset), Vec::new(), self.types.as_ref());
        let expressions = scene.variables.iter().map(|it| &it.1).chain(&scene.frame_base);
        for operation in expressions.flat_map(|it| it.iter()) {
            let (cell, get, ty) = match *operation {
                Operation::Read(Cell::Local(index)) => (
                    Cell::Local(index),
                    Instruction::LocalGet(index),
                    locals.get(index as usize).copied(),
                ),
                Operation::Read(Cell::Global(index)) => {
                    let ty =
                        (index < types.global_count()).then(|| types.global_at(index).content_type);
                    (Cell::Global(index), Instruction::GlobalGet(index), ty)
                }
                _ => continue,
            };
            let widen: &[_] = match ty
                .with_context(|| format!("DWARF reads what is not there at {offset:#x}"))?
            {
                _ if cells.contains(&cell) => continue,
                I32 => &[Instruction::I64ExtendI32U],
                I64 => &[],
                F32 => &[Instruction::I32ReinterpretF32, Instruction::I64ExtendI32U],
                F64 => &[Instruction::I64ReinterpretF64],
                _ => continue,
            };
            cells.push(cell);
            [&get].into_iter().chain(widen).for_each(|it| _ = out.instruction(it));
            out.instructions().call(VALUE);
        }
        out.instructions().i32_const(self.probes.len() as i32).call(PROBE);
        self.probes.push(Probe { offset, action, scene, cells });
        Ok(())
    }
}

type Outcome<T = ()> = Result<T, Error<anyhow::Error>>;

impl Reencode for Prober<'_> {
    type Error = anyhow::Error;

    fn function_index(&mut self, func: u32) -> Outcome<u32> {
        Ok(func + 2)
    }

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        section: TypeSectionReader<'_>,
    ) -> Outcome {
        utils::parse_type_section(self, types, section)?;
        [ValType::I64, ValType::I32].into_iter().for_each(|param| types.ty().function([param], []));
        Ok(())
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        section: wasmparser::ImportSectionReader<'_>,
    ) -> Outcome {
        self.import(imports);
        utils::parse_import_section(self, imports, section)
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        _: Option<SectionId>,
        next: Option<SectionId>,
    ) -> Outcome {
        if !self.has_imports && next == Some(SectionId::Function) {
            let mut imports = ImportSection::new();
            self.import(&mut imports);
            module.section(&imports);
        }
        Ok(())
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody<'_>) -> Outcome {
        let ty = self.types[self.types.as_ref().core_function_at(self.next)].unwrap_func();
        let mut locals = ty.params().to_vec();
        for group in body.get_locals_reader()? {
            let (count, ty) = group?;
            locals.extend(std::iter::repeat_n(ty, count as usize));
        }
        let mut out = self.new_function_with_parsed_locals(&body)?;
        for operator in body.get_operators_reader()?.into_iter_with_offsets() {
            let (operator, offset) = operator?;
            let action = action(&operator);
            if let Some(action) = action {
                self.probe(&mut out, &locals, offset, action).map_err(Error::UserError)?;
            }
            out.instruction(&self.instruction(operator)?);
            if action == Some(Action::Call) {
                out.instructions().i32_const(RETURNED).call(PROBE);
            }
        }
        self.next += 1;
        code.function(&out);
        Ok(())
    }
}
