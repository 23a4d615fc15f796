//! A unit's lists of ranges or of locations, which differ only in the expression after each range.

use super::part::{Part, fixed, unsigned};
use gimli::{DW_LLE_offset_pair, DW_RLE_offset_pair, Encoding, SectionId};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub(super) struct Lists {
    encoding: Encoding,
    part: Part,
    /// The list in the making.
    list: Vec<u8>,
    /// Where each list is. Nested scopes often have the same code.
    known: FxHashMap<Box<[u8]>, u32>,
}

impl Lists {
    pub fn new(section: SectionId, encoding: Encoding) -> Lists {
        Lists { encoding, part: Part::new(section), list: Vec::new(), known: FxHashMap::default() }
    }

    pub fn push(&mut self, Range { start, end }: Range<u32>, expression: Option<&[u8]>) {
        let (out, length) = (&mut self.list, expression.map(|it| it.len() as u64));
        if self.encoding.version >= 5 {
            const { assert!(DW_RLE_offset_pair.0 == DW_LLE_offset_pair.0) };
            out.push(DW_RLE_offset_pair.0);
            [start.into(), end.into()].into_iter().chain(length).for_each(|it| unsigned(out, it));
        } else if length <= Some(u16::MAX.into()) {
            [start, end]
                .into_iter()
                .for_each(|it| fixed(out, it.into(), self.encoding.address_size));
            length.into_iter().for_each(|length| fixed(out, length, 2));
        } else {
            return;
        }
        out.extend_from_slice(expression.unwrap_or_default());
    }

    /// Ends the list, and gives its offset unless it is empty.
    pub fn end(&mut self) -> Option<u32> {
        let Lists { encoding, part, list, known } = self;
        let size = encoding.address_size;
        list.first()?;
        if encoding.version >= 5 && part.bytes.is_empty() {
            part.begin(*encoding);
            // No segments, and no table of offsets.
            part.bytes.extend([size, 0, 0, 0, 0, 0]);
        }
        let offset = known.get(&list[..]).copied().unwrap_or_else(|| {
            let (offset, zeros) =
                (part.bytes.len(), if encoding.version >= 5 { 1 } else { 2 * size });
            part.bytes.extend_from_slice(list);
            part.bytes.resize(part.bytes.len() + usize::from(zeros), 0);
            *known.entry(list[..].into()).or_insert(offset as u32)
        });
        list.clear();
        Some(offset)
    }

    pub fn finish(mut self) -> Part {
        if self.encoding.version >= 5 && !self.part.bytes.is_empty() {
            self.part.end(self.encoding.format);
        }
        self.part
    }
}
