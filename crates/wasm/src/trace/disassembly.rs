//! One function in the text format, with the origin of each line.

use crate::Error;
use crate::code::{Code, Decoder, Encoder, Instr};
use crate::debug::Layout;
use crate::module::{Body, ByKind, DebugNames, Module};
use phial_ir::IndexKind;
use rustc_hash::FxHashMap;

/// A function in the text format. Its indices of functions and globals are those of the input.
#[derive(Clone, Debug, Default)]
pub struct Disassembly {
    /// The heading, the locals, and a line for each instruction.
    pub lines: Vec<Line>,
    /// The debug names of the locals that have one, by index.
    pub locals: Vec<(u32, String)>,
    /// The size of its body.
    pub bytes: usize,
}

/// A line of a [`Disassembly`].
#[derive(Clone, Debug)]
pub struct Line {
    /// The text, indented.
    pub text: String,
    /// Where it came from, as in [`Function::origins`](phial_ir::Function::origins).
    pub origin: u32,
}

pub(super) fn disassemble(module: &Module<'_>, func: usize) -> Result<Disassembly, Error> {
    let binary = alone(module, func).write(&mut |_| {}).map_err(Error::internal)?;
    let body = &Layout::of(&binary).bodies[func - module.imported[IndexKind::Func] as usize];
    let (start, end) = (body.start as usize, body.end as usize);

    // Writing has changed the length of some indices, and nothing else.
    let code = &module.body(func).code;
    let (mut own, mut written) = (Decoder::new(&code.bytes), Decoder::new(&binary[start..]));
    let mut origins = FxHashMap::default();
    _ = (own.locals(), written.locals());
    while !own.is_done() {
        let origin = code.mark_at(own.position()).map_or(0, |mark| mark.origin.0);
        origins.insert(start + written.position(), origin);
        _ = (own.next(), written.next());
    }

    let (printer, mut storage) = (wasmprinter::Config::new(), String::new());
    let all = printer.offsets_and_lines(&binary, &mut storage).map_err(Error::internal)?;
    let line = |(offset, text): (Option<u64>, &str)| {
        let offset = Some(offset? as usize).filter(|offset| (start..end).contains(offset))?;
        let text = text.strip_prefix("  ").unwrap_or(text).trim_end().into();
        Some(Line { text, origin: origins.get(&offset).copied().unwrap_or(0) })
    };
    // A damaged name section leaves the module valid; it just names nothing.
    let locals = DebugNames::read(module).unwrap_or_default().locals_of(module, func as u32);
    Ok(Disassembly {
        lines: all.filter_map(line).collect(),
        locals: locals.into_iter().map(|(index, name)| (index, name.into())).collect(),
        bytes: code.bytes.len(),
    })
}

/// The module with every definition at its first index, and no code or data but that of `func`.
fn alone<'a>(module: &Module<'a>, func: usize) -> Module<'a> {
    let mut empty = Encoder::with_capacity(2);
    empty.locals(&[]);
    empty.instr(Instr::End);
    let code: Code = empty.finish();
    let mut alone = module.clone();
    let others = alone.funcs.iter_mut().enumerate().filter(|&(other, _)| other != func);
    for body in others.filter_map(|(_, other)| other.body.as_mut()) {
        *body = Body { code: code.clone(), sources: None };
    }
    alone.datas.iter_mut().for_each(|data| data.bytes = Default::default());
    alone.customs.retain(|custom| custom.name == "name");
    alone.order = ByKind::new(|kind| (0..module.count(kind) as u32).collect());
    alone
}
