//! DWARF: what it says of the input's code is read into tables, and said again of the output's.
//!
//! 1. [`entries`] reads the tree of scopes and variables of each function, and [`lines`] the rows.
//!    [`variables`] tells the marks which locals to follow.
//! 2. After the passes, [`instances`] finds what became of each scope, in its own function and wherever
//!    it was inlined, and [`variables`] where each [`expression`] still holds.
//! 3. [`copy`] converts the entries that stay, without their addresses, and [`emit`] adds the new ones.
//!
//! Addresses are kept as offsets in the module; DWARF's own count from the code section's contents.

// DWARF's constants keep their own spelling in patterns.
#![expect(non_upper_case_globals)]

mod copy;
mod emit;
mod entries;
mod expression;
mod instances;
mod lines;
mod variables;

use super::layout::{Layout, Written};
use crate::module::{Custom, Module, function_names};
use entries::Tree;
use gimli::{EndianSlice, LittleEndian, UnitType, write};
use lines::{File, Row};
use phial_ir::IndexKind;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use wasm_encoder::{CustomSection, Section};

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// Entries nest no deeper than this, as `gimli` writes them by recursion.
const MAX_DEPTH: usize = 500;

/// The sections that are written again. The indexes are not needed to read them, and go.
const REWRITTEN: [&str; 11] = [
    "abbrev",
    "addr",
    "info",
    "line",
    "line_str",
    "loc",
    "loclists",
    "ranges",
    "rnglists",
    "str",
    "str_offsets",
];
const INDEXES: [&str; 6] =
    ["aranges", "names", "pubnames", "pubtypes", "gnu_pubnames", "gnu_pubtypes"];

/// Why DWARF cannot be kept.
pub(super) struct Damage(pub String);

impl<E: std::error::Error> From<E> for Damage {
    fn from(error: E) -> Damage {
        Damage(error.to_string())
    }
}

impl Damage {
    fn within(self, place: &str, offset: usize) -> Damage {
        Damage(format!("in {place} at {offset:#x}: {}", self.0))
    }
}

type Result<T, E = Damage> = std::result::Result<T, E>;

/// The debug information of one input module.
pub(super) struct Dwarf<'a> {
    sections: gimli::Dwarf<Slice<'a>>,
    layout: Layout,
    /// The files of each unit's line table.
    files: Vec<Vec<Option<File<'a>>>>,
    /// The rows of all the line tables, by address.
    rows: Vec<Row>,
    trees: Vec<Tree<'a>>,
    /// For each body: its tree, and the numbers of its parameters and results.
    bodies: Vec<(Option<usize>, (usize, usize))>,
    /// The names of the functions by the position of their bodies, for those that have no tree.
    names: FxHashMap<usize, &'a str>,
    /// The offsets of the entries that others refer to.
    referenced: FxHashSet<usize>,
}

fn arity(module: &Module<'_>, func: usize) -> (usize, usize) {
    let ty = module.func_type(func as u32);
    (ty.params.len(), ty.results.len())
}

impl<'a> Dwarf<'a> {
    /// Reads the `.debug_*` sections of a module whose code lies at `layout`.
    pub fn read(
        customs: &[Custom<'a>],
        module: &Module<'a>,
        layout: Layout,
        warn: &mut dyn FnMut(String),
    ) -> Result<Dwarf<'a>> {
        let section = |name| customs.iter().find(|custom| custom.name == name).map(|it| it.data);
        if section(".debug_types").is_some() {
            return Err(Damage("type units are not supported".into()));
        }
        let load = |id: gimli::SectionId| -> Result<_> {
            Ok(Slice::new(section(id.name()).unwrap_or_default(), LittleEndian))
        };
        let sections = gimli::Dwarf::load(load)?;
        let (mut headers, mut list) = (sections.units(), Vec::new());
        while let Some(header) =
            headers.next().map_err(|e| Damage(format!("in .debug_info: {e}")))?
        {
            list.push(header);
        }
        if list.is_empty() {
            return Err(Damage("there is no unit in .debug_info".into()));
        }
        let read = |(number, header): (usize, gimli::UnitHeader<Slice<'a>>)| {
            let offset = header.offset().0;
            let read = || {
                let unit = sections.unit(header)?;
                if unit.header.type_() != UnitType::Compilation || unit.dwo_id.is_some() {
                    return Err(Damage("type units and split DWARF are not supported".into()));
                }
                let unit = unit.unit_ref(&sections);
                Ok((lines::read(unit, number, &layout)?, entries::read(unit, number, &layout)?))
            };
            read().map_err(|damage| damage.within("the unit", offset))
        };
        let units: Vec<Result<_>> = list.into_par_iter().enumerate().map(read).collect();

        let bodies =
            module.defined(IndexKind::Func).map(|func| (None, arity(module, func))).collect();
        let imports = module.imported[IndexKind::Func];
        let by_position =
            |(func, name): (u32, _)| Some((func.checked_sub(imports)? as usize, name));
        let names = function_names(module).into_iter().flatten().filter_map(by_position).collect();
        let (files, rows, trees, referenced) = Default::default();
        let mut dwarf = Dwarf { sections, layout, files, rows, trees, bodies, names, referenced };
        for unit in units {
            let ((files, rows), (trees, referenced)) = unit?;
            dwarf.files.push(files);
            dwarf.rows.extend(rows);
            dwarf.trees.extend(trees);
            dwarf.referenced.extend(referenced);
        }
        dwarf.rows.sort_by_key(|row| (row.address, !row.is_end));
        dwarf.match_bodies(warn)?;
        for name in customs.iter().map(|custom| custom.name) {
            if !REWRITTEN
                .iter()
                .chain(&INDEXES)
                .any(|known| name.strip_prefix(".debug_") == Some(known))
            {
                warn(format!("dropped the section `{name}`, which phial cannot rewrite"));
            }
        }
        Ok(dwarf)
    }

    /// Gives each body its tree. If some tree fits no body, a tool has changed the code without its
    /// DWARF, and only the functions that still fit are trusted.
    fn match_bodies(&mut self, warn: &mut dyn FnMut(String)) -> Result<()> {
        let mut strays = Vec::new();
        for (number, tree) in self.trees.iter().enumerate() {
            let Some(range) = tree.entries[0].ranges.first() else { continue };
            let position = self.layout.body_at(range.start);
            match self.layout.bodies.get(position) {
                Some(body) if body.end == range.end => {
                    _ = self.bodies[position].0.get_or_insert(number)
                }
                _ => strays.push(tree.entries[0].offset),
            }
        }
        let Some(first) = strays.first() else { return Ok(()) };
        let cause = format!("the function at {first:#x} of .debug_info does not match the code");
        if strays.len() >= self.bodies.iter().filter(|body| body.0.is_some()).count() {
            return Err(Damage(cause));
        }
        warn(format!("dropped the DWARF of {} of the functions: {cause}", strays.len()));
        for row in &mut self.rows {
            let body = self.bodies.get(self.layout.body_at(row.address));
            row.is_end |= body.is_none_or(|body| body.0.is_none());
        }
        Ok(())
    }

    /// The tree of the input's body at a position.
    fn tree(&self, body: usize) -> Option<&Tree<'a>> {
        Some(&self.trees[self.bodies.get(body)?.0?])
    }

    /// The encoded sections for `functions`, whose code section has its contents at `base`.
    pub fn write(
        &self,
        module: &Module<'_>,
        functions: &[Written<'_>],
        base: u32,
    ) -> Result<Vec<u8>> {
        let globals = expression::surviving_globals(module);
        let plan = |function| instances::plan(self, module, &globals, function);
        let plans: Vec<instances::Plan> = functions.par_iter().map(plan).collect();
        let mut out = write::Dwarf::new();
        let copies = copy::copy(self, &plans, &globals, &mut out)?;
        emit::emit(self, &plans, &copies, base, &mut out)?;

        let mut sections = write::Sections::new(write::EndianVec::new(LittleEndian));
        out.write(&mut sections)?;
        let mut bytes = Vec::new();
        sections.for_each(|id, section| -> Result<()> {
            if !section.slice().is_empty() {
                let (name, data) = (id.name().into(), section.slice().into());
                CustomSection { name, data }.append_to(&mut bytes);
            }
            Ok(())
        })?;
        Ok(bytes)
    }
}

/// The offsets in the module of a range of DWARF's addresses, unless it is empty or the linker has
/// discarded its code.
fn offsets(range: gimli::Range, layout: &Layout) -> Option<Range<u32>> {
    let offset = |address: u64| layout.base.saturating_add(address.min(u32::MAX.into()) as u32);
    let is_live = (1..u64::from(u32::MAX - 1)).contains(&range.begin) && range.begin < range.end;
    is_live.then(|| offset(range.begin)..offset(range.end))
}

/// Adds a range to a list in order, joining it to the last if they touch.
fn extend(ranges: &mut Vec<Range<u32>>, next: &Range<u32>) {
    match ranges.last_mut() {
        Some(last) if last.end >= next.start => last.end = last.end.max(next.end),
        _ => ranges.push(next.clone()),
    }
}
