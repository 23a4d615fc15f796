//! Decides which addresses in constant data are written as string literals.
//!
//! A literal is a copy, cut off from the bytes around it. That is harmless for a parameter that is
//! known to be a C string, if no pointer into it comes back. Anywhere else the text must look
//! like a whole object: nothing else that the program names lies in it, follows it unnamed, or could
//! end where it starts.

use super::classes::Classes;
use super::infer::{Usage, Usages};
use super::place::{Owner, Place};
use crate::unit::{Definition, Object, Unit};
use rustc_hash::FxHashMap;
use std::fmt::Write;

/// The longest literal. Every address in a text is checked against it, so this bounds the time.
const MAX_LENGTH: usize = 1 << 16;
/// gcc aligns the strings that are this long, so the few zeros after one are padding.
const ALIGNED_LENGTH: usize = 30;
const ALIGNMENT: usize = 8;

/// The text that starts at an unnamed byte of a constant object, without its terminator.
pub(super) fn text_at(unit: &Unit, Place { owner, offset }: Place) -> Option<&[u8]> {
    let Owner::Symbol(symbol) = owner else { return None };
    let Definition::Object(object) = &unit.symbols[symbol].definition else { return None };
    text_in(object, offset)
}

pub(super) fn text_in(object: &Object, offset: i32) -> Option<&[u8]> {
    let start = u32::try_from(offset).ok().filter(|&start| start < object.size)?;
    let text = terminated(object.bytes.get(start as usize..)?)?;
    let end = start + text.len() as u32 + 1;
    let is_free = object.label_at(start).is_none() && object.pointers_in(start..end).is_empty();
    (object.is_constant && is_free && end <= object.size).then_some(text)
}

/// The bytes before the first zero, if they read as text.
pub(super) fn terminated(bytes: &[u8]) -> Option<&[u8]> {
    let length = bytes.iter().take(MAX_LENGTH + 1).take_while(|&&byte| is_text(byte)).count();
    let text = &bytes[..length];
    (bytes.get(length).is_none_or(|&end| end == 0) && str::from_utf8(text).is_ok()).then_some(text)
}

pub(super) fn is_text(byte: u8) -> bool {
    byte >= b' ' || matches!(byte, 7..=13 | 27)
}

/// The string literal that an address lies in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Literal {
    pub start: i32,
    /// How many zeros follow its terminator and may belong to it.
    pub zeros: usize,
}

/// The offsets in an object that are literals wherever they are used. A linker makes one string the
/// tail of another, but a pointer into a string looks the same; so a tail is part of its whole.
pub(super) fn literals(
    object: &Object,
    usages: &Usages,
    classes: &Classes,
) -> FxHashMap<i32, Literal> {
    // A tail that is only read as a string of its own is no part of this question.
    let is_used = |(_, usage): &(&i32, &Usage)| usage.is_taken() || usage.direct.is_some();
    let mut used = usages.iter().filter(is_used).peekable();
    let (mut found, mut table) = (FxHashMap::default(), None);
    while let Some((&start, usage)) = used.next() {
        let Some(text) = text_in(object, start).filter(|text| !text.is_empty()) else {
            table = usage.is_taken().then_some(start);
            continue;
        };
        let end = start + text.len() as i32 + 1;
        while used.next_if(|(offset, _)| **offset < end).is_some() {}
        let next = usages.range(end..).next().map_or(object.size, |(&next, _)| next as u32);
        let next = next.min(object.next_label(end as u32)).clamp(end as u32, object.size);
        let mut gap = (end as usize..next as usize).map(|at| object.bytes.get(at).unwrap_or(&0));
        let is_padded = text.len() >= ALIGNED_LENGTH && gap.len() < ALIGNMENT;
        let zeros = if is_padded { 0 } else { gap.len() };
        let is_whole = gap.len() < ALIGNMENT && gap.all(|&byte| byte == 0);
        // Something that is named in between ends the table.
        let may_end_table = table.take().is_some_and(|table| match object.label_at(table as u32) {
            Some(label) => label.offset + label.size == start as u32,
            None => usages.range(table + 1..start).next().is_none(),
        });
        let parts = usages.range(start..end).filter(is_used);
        if is_whole
            && !may_end_table
            && parts.clone().all(|(_, it)| {
                !it.is_computed && it.direct.is_none() && !classes[it.class].is_table()
            })
        {
            found.extend(parts.map(|(&offset, _)| (offset, Literal { start, zeros })));
        }
    }
    found
}

/// A string literal of any bytes.
pub(crate) fn quote(bytes: &[u8]) -> String {
    let mut out = String::with_capacity(bytes.len() + 2);
    out.push('"');
    for (i, &byte) in bytes.iter().enumerate() {
        let before = i.checked_sub(1).map(|i| bytes[i]);
        match escape(byte) {
            // No trigraph forms, and a comment that holds the literal stays whole.
            _ if matches!((before, byte), (Some(b'?'), b'?')) => out.push_str("\\?"),
            _ if matches!((before, byte), (Some(b'*'), b'/') | (Some(b'/'), b'*')) => {
                _ = write!(out, "\\{byte:03o}")
            }
            _ if byte == b'"' => out.push_str("\\\""),
            Some(escape) => out.push_str(escape),
            None if byte.is_ascii_graphic() || byte == b' ' => out.push(byte.into()),
            None => {
                let is_full = bytes.get(i + 1).is_some_and(u8::is_ascii_digit);
                let digits = [6, 3, 0]
                    .into_iter()
                    .filter(|shift| is_full || byte >> shift != 0 || *shift == 0);
                out.push('\\');
                out.extend(digits.map(|shift| char::from(b'0' + (byte >> shift & 7))));
            }
        }
    }
    out.push('"');
    out
}

/// The character literal for a number, if it is one that people write.
pub(super) fn character(value: i128) -> Option<String> {
    Some(match u8::try_from(value).ok()? {
        b'\'' => "'\\''".into(),
        byte if let Some(escape) = escape(byte) => format!("'{escape}'"),
        byte @ b' '..=b'~' => format!("'{}'", char::from(byte)),
        _ => return None,
    })
}

fn escape(byte: u8) -> Option<&'static str> {
    Some(match byte {
        b'\n' => "\\n",
        b'\t' => "\\t",
        b'\r' => "\\r",
        b'\\' => "\\\\",
        _ => return None,
    })
}

#[test]
fn a_literal_cannot_end_itself_or_a_comment() {
    assert_eq!(quote(b"a\"\\??/ */\0\x001\xff"), r#""a\"\\?\?/ *\057\0\0001\377""#);
}
