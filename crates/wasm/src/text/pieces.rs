//! Parses a long module in pieces, in parallel.
//!
//! A line that starts with a function is probably between two fields of the module. If every piece
//! then parses, each cut was: the first piece ends with nothing open but the module, and so does each
//! that follows. Otherwise the caller parses the text as a whole, which also places any error.

use super::buffer;
use rayon::prelude::*;
use std::borrow::Cow;
use wast::Wat;
use wast::core::{Module, ModuleKind};

/// The bytes of text that are worth a task of their own.
const PIECE: usize = 1 << 16;

/// The binary for `text`, if it is a long module without a fault.
pub(super) fn assemble(text: &str) -> Option<Vec<u8>> {
    let mut pieces: Vec<Cow<'_, str>> = cut(text).into_iter().map(Cow::from).collect();
    let [first, .., last] = &mut pieces[..] else { return None };
    (*first, *last) = (format!("{first})").into(), format!("(module {last}").into());
    let buffers = pieces.iter().map(|piece| buffer(piece).ok());
    let mut buffers: Vec<_> = buffers.collect::<Option<_>>()?;
    let modules = buffers.par_iter_mut().map(|buffer| match wast::parser::parse(buffer) {
        Ok(Wat::Module(module)) => Some(module),
        _ => None,
    });
    let mut modules = modules.collect::<Option<Vec<Module<'_>>>>()?.into_iter();
    let mut whole = modules.next()?;
    for part in modules {
        let (ModuleKind::Text(all), ModuleKind::Text(fields)) = (&mut whole.kind, part.kind) else {
            return None;
        };
        all.extend(fields);
    }
    whole.encode().ok()
}

/// Cuts before lines that have `(func` at the start, or indented once.
fn cut(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    loop {
        let skipped = text.floor_char_boundary(PIECE);
        let mut lines = text[skipped..].match_indices("(func ").filter_map(|(at, _)| {
            let before = &text[..skipped + at];
            let indent = ["", " ", "  ", "\t"].iter().filter_map(|it| before.strip_suffix(it));
            { indent }.find(|before| before.ends_with('\n'))
        });
        let Some(piece) = lines.next() else { break };
        pieces.push(piece);
        text = &text[piece.len()..];
    }
    pieces.push(text);
    pieces
}

#[test]
fn pieces_give_the_bytes_of_the_whole_or_nothing() {
    let whole =
        |text: &str| wast::parser::parse::<Wat<'_>>(&buffer(text).unwrap()).unwrap().encode();
    let funcs = |range: std::ops::Range<u32>| -> String {
        let func =
            |n| format!("  (func $f{n} (export \"{n}\") (param $x i32) call $last) ;; )\r\n");
        range.map(func).collect()
    };
    let module = |middle: &str| format!("(module $m\n{}{middle}\n  (func $last))", funcs(0..3000));
    let plain = module("(data \"(func \")");
    assert!(cut(&plain).len() > 2);
    assert_eq!(assemble(&plain), whole(&plain).ok());
    let commented = module(&format!("(;\n{};)", funcs(3000..6000)));
    assert!(whole(&commented).is_ok() && assemble(&commented).is_none());
    assert!(assemble(&module(&format!(")\n(module\n{}", funcs(3000..6000)))).is_none());
}
