//! The section of branch hints: from the input to the marks, and from the marks to the output.

use super::layout::{Layout, Written};
use crate::code::{Code, Decoder, Instr};
use crate::module::Module;
use phial_ir::IndexKind;
use wasm_encoder::{BranchHint, BranchHints, Section};
use wasmparser::{BinaryReader, BranchHintSectionReader};

pub(super) const SECTION: &str = "metadata.code.branch_hint";

fn is_branch(code: &Code, offset: u32) -> bool {
    matches!(Decoder::new(&code.bytes[offset as usize..]).next(), Instr::If(_) | Instr::BrIf(_))
}

/// Puts the hints on the marks of a module that has just been read; or none, if any is damaged.
pub(super) fn read(module: &mut Module<'_>, input: &Layout, data: &[u8]) -> Result<(), String> {
    let message = |error: wasmparser::Error| error.message().to_owned();
    let mut hints = Vec::new();
    for function in BranchHintSectionReader::new(BinaryReader::new(data, 0)).map_err(message)? {
        let function = function.map_err(message)?;
        let func = function.func as usize;
        let position = func.checked_sub(module.imported[IndexKind::Func] as usize);
        let body = position.and_then(|position| input.bodies.get(position));
        let body = body.ok_or_else(|| format!("function {func} has no body"))?;
        let code = &module.body(func).code;
        for hint in function.hints {
            let hint = hint.map_err(message)?;
            let origin = body.start.saturating_add(hint.func_offset);
            match code.marks.binary_search_by_key(&origin, |mark| mark.origin.0) {
                Ok(mark @ 1..) if is_branch(code, code.marks[mark].offset) => {
                    hints.push((func, mark, hint.taken));
                }
                _ => return Err(format!("function {func} has no branch at offset {origin:#x}")),
            }
        }
    }
    for (func, mark, is_likely) in hints {
        let body = module.funcs[func].body.as_mut().expect("it was just read");
        body.code.marks[mark].hint = Some(is_likely);
    }
    Ok(())
}

/// The encoded section for the output, or nothing if no hint is left.
pub(super) fn write(module: &Module<'_>, functions: &[Written<'_>]) -> Vec<u8> {
    let (mut section, mut out) = (BranchHints::new(), Vec::new());
    let imports = module.order[IndexKind::Func].len() - functions.len();
    for (index, function) in (imports as u32..).zip(functions) {
        let code = &module.body(function.func).code;
        let hints = function.spans.iter().filter_map(|(bytes, mark)| {
            let is_likely = mark.hint.filter(|_| is_branch(code, mark.offset))?;
            let branch_func_offset = bytes.start - function.body.start;
            Some(BranchHint { branch_func_offset, branch_hint_value: is_likely.into() })
        });
        let hints: Vec<BranchHint> = hints.collect();
        if !hints.is_empty() {
            section.function_hints(index, hints);
        }
    }
    if !section.is_empty() {
        section.append_to(&mut out);
    }
    out
}
