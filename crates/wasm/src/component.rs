//! Components: each core module inside is replaced, and all else but unwanted custom sections is kept.

use crate::{Error, validate};
use wasm_encoder::{ComponentSectionId, RawSection, Section};
use wasmparser::{Chunk, Parser, Payload};

/// Validates a component, and gives its core modules at any depth, in order.
pub(crate) fn modules(bytes: &[u8]) -> Result<Vec<&[u8]>, Error> {
    validate::check(bytes)?;
    let module = |payload| match payload {
        Ok(Payload::ModuleSection { unchecked_range: range, .. }) => {
            Some(&bytes[range.start as usize..range.end as usize])
        }
        _ => None,
    };
    Ok(Parser::new(0).parse_all(bytes).filter_map(module).collect())
}

/// Rebuilds a valid component with these core `modules`. Of the components' own custom sections it has
/// those whose name it `keeps`.
pub(crate) fn rebuild(
    bytes: &[u8],
    modules: Vec<Vec<u8>>,
    mut keeps: impl FnMut(&str) -> bool,
) -> Result<Vec<u8>, Error> {
    let mut modules = modules.into_iter();
    let section = |id: ComponentSectionId, data: &[u8], out: &mut Vec<u8>| {
        RawSection { id: id as u8, data }.append_to(out);
    };
    let (mut parser, mut out) = (Parser::new(0), Vec::new());
    let mut enclosing = Vec::new();
    let mut rest = bytes;
    loop {
        let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
            unreachable!("the whole input is there")
        };
        let (own, after) = rest.split_at(consumed);
        rest = after;
        match payload {
            Payload::ModuleSection { unchecked_range: range, .. } => {
                rest = &rest[(range.end - range.start) as usize..];
                let module = modules.next().expect("each module has its replacement");
                section(ComponentSectionId::CoreModule, &module, &mut out);
            }
            Payload::ComponentSection { parser: inner, .. } => {
                enclosing.push((std::mem::replace(&mut parser, inner), std::mem::take(&mut out)));
            }
            Payload::End(_) => {
                let Some((outer, mut before)) = enclosing.pop() else { return Ok(out) };
                section(ComponentSectionId::Component, &out, &mut before);
                (parser, out) = (outer, before);
            }
            Payload::CustomSection(custom) if !keeps(custom.name()) => {}
            _ => out.extend_from_slice(own),
        }
    }
}
