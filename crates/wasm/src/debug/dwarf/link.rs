//! Joins the units' parts into sections, gathers the strings that are still used, and fills the holes.

use super::offset_set::OffsetSet;
use super::part::{Encoded, Hole, INFO, PARTS, Target, new_offset};
use super::{Damage, Dwarf, Result};
use gimli::{Section as _, SectionId};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ffi::CStr;
use wasm_encoder::Encode;

/// Appends the sections to a module. `used` has the offsets of the input's strings that are named.
pub(super) fn link(
    dwarf: &Dwarf<'_>,
    mut units: Vec<Encoded>,
    used: &OffsetSet,
    out: &mut Vec<u8>,
) -> Result<()> {
    let own_paths: Vec<_> = units.iter_mut().map(|it| std::mem::take(&mut it.paths)).collect();
    let (mut strings, mut paths) = (Pool::default(), Pool::default());
    let runs = strings.add_used(dwarf.sections.debug_str.reader().slice(), used)?;
    let all_paths = own_paths.iter().flat_map(|own| own.split_inclusive(|&byte| byte == 0));
    all_paths.for_each(|path| _ = paths.add(path));
    let moved: Vec<_> = units.iter_mut().map(|it| std::mem::take(&mut it.moved)).collect();
    let mut sizes = BTreeMap::<SectionId, usize>::new();
    let place = |unit: &Encoded| {
        unit.parts.each_ref().map(|part| {
            let size = sizes.entry(part.section).or_default();
            std::mem::replace(size, *size + part.bytes.len())
        })
    };
    let starts: Vec<[usize; PARTS]> = units.iter().map(place).collect();

    let entry = |unit: usize, old: u32| match new_offset(&moved[unit], old) {
        Some(new) => Ok(new as usize),
        None => Err(Damage(format!("an entry refers to {old:#x}, where there is none"))),
    };
    let fill = |(number, unit): (usize, &mut Encoded)| {
        for part in &mut unit.parts {
            for Hole { position, size, target } in std::mem::take(&mut part.holes) {
                let offset = match target {
                    Target::Entry(old) => entry(number, old)?,
                    Target::AnyEntry(old) => {
                        let unit = dwarf.unit_at(old as usize);
                        starts[unit][usize::from(INFO)] + entry(unit, old)?
                    }
                    Target::String(old) => {
                        let run = runs[runs.partition_point(|run| run.0 <= old as usize) - 1];
                        run.1 + (old as usize - run.0)
                    }
                    Target::Path(own) => {
                        paths.offsets[string_at(&own_paths[number], own as usize)?]
                    }
                    Target::Part(part, offset) => starts[number][part as usize] + offset as usize,
                };
                // The rest of a longer hole stays zero.
                part.bytes[position as usize..][..size.into()][..4]
                    .copy_from_slice(&u32::try_from(offset)?.to_le_bytes());
            }
        }
        Ok(())
    };
    let filled: Vec<Result<()>> =
        units.par_iter_mut().enumerate().with_max_len(1).map(fill).collect();
    filled.into_iter().collect::<Result<()>>()?;

    let mut sections = BTreeMap::from([
        (SectionId::DebugStr, strings.pieces),
        (SectionId::DebugLineStr, paths.pieces),
    ]);
    for part in units.iter().flat_map(|unit| &unit.parts) {
        sections.entry(part.section).or_default().push(&part.bytes);
    }
    let size_of = |pieces: &[&[u8]]| pieces.iter().map(|piece| piece.len()).sum::<usize>();
    out.reserve(sections.values().map(|pieces| size_of(pieces) + 32).sum());
    for (id, pieces) in sections.iter().filter(|it| size_of(it.1) > 0) {
        out.push(wasm_encoder::SectionId::Custom.into());
        (1 + id.name().len() + size_of(pieces)).encode(out);
        id.name().encode(out);
        pieces.iter().for_each(|piece| out.extend_from_slice(piece));
    }
    Ok(())
}

/// The string at an offset, with its zero.
fn string_at(section: &[u8], offset: usize) -> Result<&[u8]> {
    let string = CStr::from_bytes_until_nul(section.get(offset..).unwrap_or_default());
    let string = string.map_err(|_| Damage(format!("no string starts at {offset:#x}")))?;
    Ok(string.to_bytes_with_nul())
}

/// A section of strings, each of which it has once.
#[derive(Default)]
struct Pool<'a> {
    pieces: Vec<&'a [u8]>,
    size: usize,
    offsets: FxHashMap<&'a [u8], usize>,
}

impl<'a> Pool<'a> {
    /// Gives the offset of a string that has its zero.
    fn add(&mut self, string: &'a [u8]) -> usize {
        *self.offsets.entry(string).or_insert_with(|| {
            self.pieces.push(string);
            self.size += string.len();
            self.size - string.len()
        })
    }

    /// Adds the `used` strings of a section, and gives the old and the new offset of each run that
    /// still lies together. A string that the linker has made the tail of another stays so.
    fn add_used(&mut self, section: &'a [u8], used: &OffsetSet) -> Result<Vec<(usize, usize)>> {
        let (mut runs, mut end) = (Vec::<(usize, usize)>::new(), 0);
        for old in used.iter() {
            if old >= end {
                let string = string_at(section, old)?;
                let new = self.add(string);
                let goes_on = runs.last().is_some_and(|run| run.1 + (old - run.0) == new);
                runs.extend((!goes_on).then_some((old, new)));
                end = old + string.len();
            }
        }
        Ok(runs)
    }
}

#[test]
fn equal_strings_merge_and_tails_stay_tails() {
    let (section, mut pool) = (b"size_t\0unused\0int\0size_t\0", Pool::default());
    let used = OffsetSet::new(section.len());
    [0, 5, 14, 18].into_iter().for_each(|offset| used.insert(offset));
    assert_eq!(pool.add_used(section, &used).ok(), Some(vec![(0, 0), (14, 7), (18, 0)]));
    assert_eq!(pool.pieces.concat(), b"size_t\0int\0");
}
