//! Encodes the entries of one unit, and their abbreviations.
//!
//! `gimli`'s writer holds all units as trees, and writes them on one thread. Here an entry is bytes as
//! soon as it is made, and no unit waits for another.

use super::lists::Lists;
use super::part::{
    ABBREVIATIONS, Encoded, LOCATIONS, Part, RANGES, Target, fixed, new_offset, unsigned,
};
use gimli::constants::*;
use gimli::leb128::write::Leb128;
use gimli::{Encoding, SectionId};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Writes the entries of a unit, parents first.
pub(super) struct Encoder {
    pub encoding: Encoding,
    info: Part,
    moved: Vec<(u32, u32)>,
    /// Where the last entry starts, as long as attributes can still be added to it.
    unfinished: Option<usize>,
    /// Its abbreviation: the tag, whether it has children, and each name and form.
    shape: Vec<i64>,
    codes: FxHashMap<Box<[i64]>, u64>,
    abbreviations: Part,
    ranges: Lists,
    locations: Lists,
}

impl Encoder {
    /// Starts a unit that will be about `size` bytes long.
    pub fn new(encoding: Encoding, size: usize) -> Encoder {
        let (mut info, is_modern) = (Part::new(SectionId::DebugInfo), encoding.version >= 5);
        info.bytes.reserve(size);
        info.begin(encoding);
        info.bytes
            .extend(is_modern.then_some([DW_UT_compile.0, encoding.address_size]).iter().flatten());
        info.hole(encoding.format.word_size(), Target::Part(ABBREVIATIONS, 0));
        info.bytes.extend((!is_modern).then_some(encoding.address_size));
        let [ranges, locations] = match is_modern {
            true => [SectionId::DebugRngLists, SectionId::DebugLocLists],
            false => [SectionId::DebugRanges, SectionId::DebugLoc],
        }
        .map(|section| Lists::new(section, encoding));
        let (moved, unfinished, shape, codes) = Default::default();
        let abbreviations = Part::new(SectionId::DebugAbbrev);
        Encoder {
            encoding,
            info,
            moved,
            unfinished,
            shape,
            codes,
            abbreviations,
            ranges,
            locations,
        }
    }

    /// Starts a child of the innermost open entry, which stands for the input's at `old`, if any.
    #[inline]
    pub fn open(&mut self, tag: DwTag, old: Option<usize>) {
        self.finish_entry(DW_CHILDREN_yes);
        let start = self.info.bytes.len();
        self.moved.extend(old.map(|old| (old as u32, start as u32)));
        self.unfinished = Some(start);
        // Room for the abbreviation's code, which mostly takes one byte.
        self.info.bytes.push(0);
        self.shape.clear();
        self.shape.extend([tag.0.into(), 0]);
    }

    /// Ends the innermost open entry.
    #[inline]
    pub fn close(&mut self) {
        match self.unfinished {
            Some(_) => self.finish_entry(DW_CHILDREN_no),
            None => self.info.bytes.push(0),
        }
    }

    fn finish_entry(&mut self, children: DwChildren) {
        let Some(start) = self.unfinished.take() else { return };
        self.shape[1] = children.0.into();
        let code = self.codes.get(&self.shape[..]).copied().unwrap_or_else(|| self.abbreviate());
        if code < 0x80 {
            return self.info.bytes[start] = code as u8;
        }
        let code = Leb128::unsigned(code);
        self.info.bytes.splice(start..=start, code.bytes().iter().copied());
        let own = self.info.holes.iter_mut().rev().take_while(|it| it.position > start as u32);
        own.for_each(|hole| hole.position += code.len() as u32 - 1);
    }

    /// Gives the present shape a code.
    fn abbreviate(&mut self) -> u64 {
        let (code, out) = (self.codes.len() as u64 + 1, &mut self.abbreviations.bytes);
        self.codes.insert(self.shape[..].into(), code);
        unsigned(out, code);
        let mut pairs = self.shape.as_chunks::<2>().0.iter();
        while let Some(&[name, form]) = pairs.next() {
            [name, form].into_iter().for_each(|number| unsigned(out, number as u64));
            if form == i64::from(DW_FORM_implicit_const.0) {
                let value = pairs.next().expect("the value follows")[0];
                out.extend_from_slice(Leb128::signed(value).bytes());
            }
        }
        out.extend([0, 0]);
        code
    }

    /// The names of the attributes that the last entry has so far, if none is an implicit constant.
    pub fn names(&self) -> impl Iterator<Item = DwAt> {
        self.shape[2..].iter().step_by(2).map(|&name| DwAt(name as u16))
    }

    /// The offset in the new unit of the input's entry at `old`, if it has been written.
    pub fn new_offset(&self, old: usize) -> Option<u32> {
        new_offset(&self.moved, old.try_into().ok()?)
    }

    /// Adds an attribute to the last entry, and gives the buffer for its value.
    #[inline]
    fn attribute(&mut self, name: DwAt, form: DwForm) -> &mut Vec<u8> {
        self.shape.extend([i64::from(name.0), form.0.into()]);
        &mut self.info.bytes
    }

    /// Adds an attribute whose value is encoded already.
    #[inline]
    pub fn raw(&mut self, name: DwAt, form: DwForm, bytes: &[u8]) {
        self.attribute(name, form).extend_from_slice(bytes);
    }

    pub fn implicit(&mut self, name: DwAt, value: i64) {
        self.attribute(name, DW_FORM_implicit_const);
        self.shape.extend([value, 0]);
    }

    pub fn number(&mut self, name: DwAt, value: u64) {
        unsigned(self.attribute(name, DW_FORM_udata), value);
    }

    pub fn address(&mut self, name: DwAt, address: u32) {
        let size = self.encoding.address_size;
        fixed(self.attribute(name, DW_FORM_addr), address.into(), size);
    }

    /// Adds a string, without any zeros in it.
    pub fn string(&mut self, name: DwAt, text: &[u8]) {
        let text = text.iter().filter(|&&byte| byte != 0);
        self.attribute(name, DW_FORM_string).extend(text.chain(&[0]));
    }

    pub fn expression(&mut self, name: DwAt, bytes: &[u8]) {
        let form = if self.encoding.version < 4 { DW_FORM_block } else { DW_FORM_exprloc };
        let out = self.attribute(name, form);
        unsigned(out, bytes.len() as u64);
        out.extend_from_slice(bytes);
    }

    #[inline]
    pub fn offset(&mut self, name: DwAt, target: Target) {
        let Encoding { version, format, address_size } = self.encoding;
        let (form, size) = match (target, format.word_size()) {
            (Target::Entry(_), _) => (DW_FORM_ref4, 4),
            (Target::AnyEntry(_), _) if version == 2 => (DW_FORM_ref_addr, address_size),
            (Target::AnyEntry(_), word) => (DW_FORM_ref_addr, word),
            (Target::String(_), word) => (DW_FORM_strp, word),
            (_, word) if version >= 4 => (DW_FORM_sec_offset, word),
            (_, 4) => (DW_FORM_data4, 4),
            (_, word) => (DW_FORM_data8, word),
        };
        self.attribute(name, form);
        self.info.hole(size, target);
    }

    pub fn ranges(&mut self, ranges: impl Iterator<Item = Range<u32>>) {
        ranges.for_each(|range| self.ranges.push(range, None));
        if let Some(list) = self.ranges.end() {
            self.offset(DW_AT_ranges, Target::Part(RANGES, list));
        }
    }

    /// Says where the last entry's variable is in one range. [`Encoder::end_locations`] must follow.
    pub fn push_location(&mut self, range: Range<u32>, expression: &[u8]) {
        self.locations.push(range, Some(expression));
    }

    pub fn end_locations(&mut self) {
        if let Some(list) = self.locations.end() {
            self.offset(DW_AT_location, Target::Part(LOCATIONS, list));
        }
    }

    /// Ends a unit whose entries are all closed.
    pub fn finish(mut self, lines: Part, paths: Vec<u8>) -> Encoded {
        self.info.end(self.encoding.format);
        self.abbreviations.bytes.push(0);
        let [ranges, locations] = [self.ranges, self.locations].map(Lists::finish);
        let parts = [self.info, self.abbreviations, lines, ranges, locations];
        Encoded { parts, paths, moved: self.moved }
    }
}
