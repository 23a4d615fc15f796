//! What a unit is written as: a part of each section, with holes for the offsets that depend on
//! other units.

use gimli::leb128::write::Leb128;
use gimli::{Encoding, Format, SectionId};

/// What one unit adds to a section.
pub(super) struct Part {
    pub section: SectionId,
    pub bytes: Vec<u8>,
    pub holes: Vec<Hole>,
}

/// An offset that is still to be filled in.
pub(super) struct Hole {
    pub position: u32,
    pub size: u8,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// What the entry at this offset of the input's `.debug_info` has become, counted from the start
    /// of this unit.
    Entry(u32),
    /// The same, from the start of the section.
    AnyEntry(u32),
    /// The string at this offset of the input's `.debug_str`.
    String(u32),
    /// The string at this offset of the unit's own `paths`.
    Path(u32),
    /// An offset in one of the unit's parts, by its number.
    Part(u8, u32),
}

/// The parts of a unit, by their numbers.
pub(super) const PARTS: usize = 5;
pub(super) const INFO: u8 = 0;
pub(super) const ABBREVIATIONS: u8 = 1;
pub(super) const LINES: u8 = 2;
pub(super) const RANGES: u8 = 3;
pub(super) const LOCATIONS: u8 = 4;

/// A finished unit.
pub(super) struct Encoded {
    pub parts: [Part; PARTS],
    /// The strings of its line table, each with a zero after it.
    pub paths: Vec<u8>,
    /// For each entry that comes from the input, in order: its offset there, and in the new unit.
    pub moved: Vec<(u32, u32)>,
}

impl Part {
    pub fn new(section: SectionId) -> Part {
        Part { section, bytes: Vec::new(), holes: Vec::new() }
    }

    #[inline]
    pub fn hole(&mut self, size: u8, target: Target) {
        self.holes.push(Hole { position: self.bytes.len() as u32, size, target });
        fixed(&mut self.bytes, 0, size);
    }

    /// Starts a header with its length and its version.
    pub fn begin(&mut self, encoding: Encoding) {
        self.bytes.resize(encoding.format.initial_length_size().into(), 0xff);
        fixed(&mut self.bytes, encoding.version.into(), 2);
    }

    /// Fills in that length.
    pub fn end(&mut self, format: Format) {
        let (end, size) = (usize::from(format.initial_length_size()), format.word_size().into());
        let length = (self.bytes.len() - end) as u64;
        self.bytes[end - size..end].copy_from_slice(&length.to_le_bytes()[..size]);
    }
}

#[inline]
pub(super) fn fixed(out: &mut Vec<u8>, value: u64, size: u8) {
    let end = out.len() + usize::from(size);
    out.extend_from_slice(&value.to_le_bytes());
    out.truncate(end);
}

#[inline]
pub(super) fn unsigned(out: &mut Vec<u8>, value: u64) {
    match value {
        ..0x80 => out.push(value as u8),
        _ => out.extend_from_slice(Leb128::unsigned(value).bytes()),
    }
}

/// Looks an entry up in [`Encoded::moved`].
#[inline]
pub(super) fn new_offset(moved: &[(u32, u32)], old: u32) -> Option<u32> {
    Some(moved[moved.binary_search_by_key(&old, |it| it.0).ok()?].1)
}
