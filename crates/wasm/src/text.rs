//! The text format: reading it with errors that point at a line, and printing it.

mod pieces;

use crate::Error;
use crate::limits::MAX_INPUT_SIZE;
use wasmparser::{Parser, Payload};
use wasmprinter::PrintFmtWrite;
use wast::core::{FuncKind, ModuleField, ModuleKind};
use wast::parser::{self, ParseBuffer};
use wast::token::Span;
use wast::{Wat, lexer::Lexer};

/// About the most text that a byte of real code is printed as.
const TEXT_PER_BYTE: usize = 24;

/// Prints a binary module or component as text.
pub fn to_text(binary: &[u8]) -> Result<String, Error> {
    // Growing would copy the text and touch twice its pages. If there is no such room, it still can.
    let mut text = String::new();
    _ = text.try_reserve(binary.len().saturating_mul(TEXT_PER_BYTE));
    let printed = wasmprinter::Config::new().print(binary, &mut PrintFmtWrite(&mut text));
    printed.map(|()| text).map_err(Error::internal)
}

/// Calls `work` with the binary form of `input`. If that is text, a fault that `work` finds in the
/// binary is traced back to its line.
pub(crate) fn with_binary<T>(
    input: &[u8],
    work: impl FnOnce(&[u8]) -> Result<T, Error>,
) -> Result<T, Error> {
    if input.len() > MAX_INPUT_SIZE {
        return Err(Error::Unsupported("the input is larger than the limit of 1 GiB".into()));
    }
    // No text starts with a zero byte, so this also takes a binary whose magic number is damaged.
    if input.first() == Some(&0) {
        return work(input);
    }
    let text = str::from_utf8(input).map_err(|error| Error::Invalid {
        offset: error.valid_up_to() as u64,
        message: "this is neither a WebAssembly binary nor UTF-8 text".into(),
    })?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.trim().is_empty() {
        return Err(Error::Invalid { offset: 0, message: "the input is empty".into() });
    }
    let at = |span: Span, message| {
        let before = &text[..text.floor_char_boundary(span.offset())];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Error::Text { line: before.matches('\n').count() + 1, column, message }
    };
    let syntax = |error: wast::Error| at(error.span(), error.message());
    let whole = || parser::parse::<Wat<'_>>(&buffer(text)?)?.encode();
    let binary = pieces::assemble(text).map_or_else(whole, Ok).map_err(syntax)?;
    let (offset, message) = match work(&binary) {
        Err(Error::Invalid { offset, message }) => (offset, message),
        result => return result,
    };
    // Only now is the tree worth keeping, with the place of each instruction.
    let mut buffer = buffer(text).map_err(syntax)?;
    buffer.track_instr_spans(true);
    let mut wat: Wat = parser::parse(&buffer).map_err(syntax)?;
    wat.encode().map_err(syntax)?;
    Err(at(source_of(&wat, &binary, offset).unwrap_or(wat.span()), message))
}

fn buffer(text: &str) -> Result<ParseBuffer<'_>, wast::Error> {
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    ParseBuffer::new_with_lexer(lexer)
}

/// The text that the byte at `offset` of the binary came from.
fn source_of(wat: &Wat<'_>, binary: &[u8], offset: u64) -> Option<Span> {
    let Wat::Module(wast::core::Module { kind: ModuleKind::Text(fields), .. }) = wat else {
        return None;
    };
    macro_rules! field {
        ($kind:ident, $reader:expr) => {{
            let starts = $reader.into_iter_with_offsets().map_while(Result::ok);
            let index = starts.take_while(|&(start, _)| start <= offset).count().checked_sub(1)?;
            let spans = fields.iter().filter_map(|field| match field {
                ModuleField::$kind(item) => Some(item.span),
                _ => None,
            });
            return { spans }.nth(index);
        }};
    }
    let mut funcs = fields.iter().filter_map(|field| match field {
        ModuleField::Func(func) => Some(func),
        _ => None,
    });
    for payload in Parser::new(0).parse_all(binary).map_while(Result::ok) {
        let is_here = payload.as_section().is_some_and(|(_, range)| range.contains(&offset));
        match payload {
            Payload::CodeSectionEntry(body) => {
                let func = funcs.next()?;
                if let (true, FuncKind::Inline { expression, .. }) =
                    (body.range().contains(&offset), &func.kind)
                {
                    let starts = body
                        .get_operators_reader()
                        .ok()?
                        .into_iter_with_offsets()
                        .map_while(Result::ok);
                    let index =
                        starts.take_while(|&(_, start)| start <= offset).count().checked_sub(1);
                    let spans = expression.instr_spans.as_deref().unwrap_or_default();
                    return Some(
                        index.and_then(|index| spans.get(index).copied()).unwrap_or(func.span),
                    );
                }
            }
            Payload::ImportSection(reader) if is_here => field!(Import, reader),
            Payload::FunctionSection(reader) if is_here => field!(Func, reader),
            Payload::TableSection(reader) if is_here => field!(Table, reader),
            Payload::MemorySection(reader) if is_here => field!(Memory, reader),
            Payload::TagSection(reader) if is_here => field!(Tag, reader),
            Payload::GlobalSection(reader) if is_here => field!(Global, reader),
            Payload::ExportSection(reader) if is_here => field!(Export, reader),
            Payload::ElementSection(reader) if is_here => field!(Elem, reader),
            Payload::DataSection(reader) if is_here => field!(Data, reader),
            _ => {}
        }
    }
    None
}
