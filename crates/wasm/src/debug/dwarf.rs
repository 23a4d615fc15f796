//! DWARF: what it says of the input's code is read into tables, and said again of the output's.
//!
//! 1. [`entries`] reads the tree of scopes and variables of each function, and [`lines`] the rows.
//!    [`variables`] tells the marks which locals to follow.
//! 2. After the passes, [`instances`] finds what became of each scope, in its own function and wherever
//!    it was inlined, and [`variables`] where each [`expression`] still holds.
//! 3. Each unit is written by itself, in parallel: [`copy`] takes the entries that stay, without their
//!    addresses, [`emit`] adds the new ones, and [`line_table`] the rows. [`link`] joins the units.
//!
//! The input's addresses are kept as offsets in the module, as the marks have them. The output's are
//! DWARF's own, which count from the code section's contents.

// DWARF's constants keep their own spelling in patterns.
#![expect(non_upper_case_globals)]

mod copy;
mod emit;
mod encode;
mod entries;
mod expression;
mod instances;
mod line_table;
mod lines;
mod link;
mod lists;
mod offset_set;
mod part;
mod variables;

use super::layout::{Layout, Written};
use super::steps::Steps;
use crate::module::{Custom, Module, function_names};
use entries::{Location, Tree};
use gimli::{EndianSlice, LittleEndian, Section, UnitType};
use instances::Plan;
use lines::{File, Row};
use offset_set::OffsetSet;
use phial_ir::IndexKind;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// The code of a scope.
type Ranges = SmallVec<[Range<u32>; 2]>;

/// Entries nest no deeper than this, as each instruction takes a step for every scope around it.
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
    units: Vec<Unit<'a>>,
    /// The rows of all the line tables, by address, and their index.
    rows: Vec<Row>,
    steps: Steps,
    trees: Vec<Tree<'a>>,
    /// For each body: its tree, and the numbers of its parameters and results.
    bodies: Vec<(Option<usize>, (usize, usize))>,
    /// The names of the functions by the position of their bodies, for those that have no tree.
    names: FxHashMap<usize, &'a str>,
    /// The offsets of the entries that others refer to.
    referenced: OffsetSet,
}

/// A compilation unit.
struct Unit<'a> {
    read: gimli::Unit<Slice<'a>>,
    /// The files of its line table.
    files: Vec<Option<File<'a>>>,
    /// The numbers of its trees.
    trees: Range<usize>,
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
        let referenced = OffsetSet::new(sections.debug_info.reader().len());
        let read = |(number, header): (usize, gimli::UnitHeader<Slice<'a>>)| {
            let offset = header.offset().0;
            let read = || {
                let read = sections.unit(header)?;
                if read.header.type_() != UnitType::Compilation || read.dwo_id.is_some() {
                    return Err(Damage("type units and split DWARF are not supported".into()));
                }
                if read.header.address_size() < 4 {
                    return Err(Damage("its addresses are too short for Wasm".into()));
                }
                let unit = read.unit_ref(&sections);
                let (lines, trees) = rayon::join(
                    || lines::read(unit, number, &layout),
                    || entries::read(unit, number, &layout, &referenced),
                );
                Ok((lines?, trees?, read))
            };
            read().map_err(|damage| damage.within("the unit", offset))
        };
        let all: Vec<Result<_>> =
            list.into_par_iter().enumerate().with_max_len(1).map(read).collect();
        let (mut units, mut rows, mut trees) = (Vec::new(), Vec::new(), Vec::new());
        for unit in all {
            let ((files, own_rows), own_trees, read) = unit?;
            units.push(Unit { read, files, trees: trees.len()..trees.len() + own_trees.len() });
            rows.extend(own_rows);
            trees.extend(own_trees);
        }
        rows.sort_by_key(|row| (row.address, !row.is_end));
        let code_end = layout.bodies.last().map_or(0, |body| body.end as usize);
        let steps = Steps::new(rows.iter().map(|row| row.address), code_end);

        let bodies =
            module.defined(IndexKind::Func).map(|func| (None, arity(module, func))).collect();
        let imports = module.imported[IndexKind::Func];
        let by_position =
            |(func, name): (u32, _)| Some((func.checked_sub(imports)? as usize, name));
        let names = function_names(module).into_iter().flatten().filter_map(by_position).collect();
        let mut dwarf =
            Dwarf { sections, layout, units, rows, steps, trees, bodies, names, referenced };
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

    /// The number of the last unit that starts at or before an offset of `.debug_info`.
    fn unit_at(&self, offset: usize) -> usize {
        self.units.partition_point(|unit| unit.read.header.offset().0 <= offset).saturating_sub(1)
    }

    /// Shows `visit` each offset in the body at `position` where the line changes.
    pub fn each_line_change(&self, position: usize, visit: &mut impl FnMut(u32)) {
        self.steps.within(&self.layout.bodies[position]).iter().copied().for_each(visit);
    }

    /// The same for the scopes, and for the locations of their variables.
    pub fn each_scope_change(&self, position: usize, visit: &mut impl FnMut(u32)) {
        for entry in self.tree(position).iter().flat_map(|tree| &tree.entries) {
            let list = if let Location::List(list) = &entry.location { &list[..] } else { &[] };
            for range in entry.ranges.iter().chain(list.iter().map(|it| &it.0)) {
                visit(range.start);
                visit(range.end);
            }
        }
    }

    /// Appends to `binary` the sections for its `functions`, in a code section with its contents at
    /// `base`. On an error it appends nothing.
    pub fn write(
        mut self,
        module: &Module<'_>,
        functions: Vec<Written<'_>>,
        base: u32,
        binary: &mut Vec<u8>,
    ) -> Result<()> {
        let globals = expression::surviving_globals(module);
        let plan = |function| instances::plan(&self, module, &globals, &function, base);
        let plans: Vec<Plan> = functions.into_par_iter().map(plan).collect();
        let mut is_abstract = vec![false; self.trees.len()];
        let mut owned: Vec<Vec<Plan>> = self.units.iter().map(|_| Vec::new()).collect();
        for plan in plans {
            plan.inlined.iter().for_each(|&tree| is_abstract[tree] = true);
            if let Some(unit) = plan.unit {
                owned[unit].push(plan);
            }
        }
        let strings = OffsetSet::new(self.sections.debug_str.reader().len());
        let job = emit::Job { dwarf: &self, globals, is_abstract, strings };
        let unit = |(number, plans): (usize, Vec<Plan>)| job.unit(number, &plans);
        let units: Vec<Result<_>> =
            owned.into_par_iter().enumerate().with_max_len(1).map(unit).collect();
        let (units, strings) = (units.into_iter().collect::<Result<_>>()?, job.strings);
        // Freeing them takes a while, and makes room for the sections.
        self.trees.par_drain(..).for_each(drop);
        link::link(&self, units, &strings, binary)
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
fn extend(ranges: &mut Ranges, next: &Range<u32>) {
    match ranges.last_mut() {
        Some(last) if last.end >= next.start => last.end = last.end.max(next.end),
        _ => ranges.push(next.clone()),
    }
}
