//! DWARF as a debugger reads it: for an offset in the module, the frames and their variables.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use anyhow::{Context, Result};
use gimli::{AttributeValue, LittleEndian, UnitRef};
use wasmparser::{Parser, Payload};

use super::expression::{Expression, Slice, parse};

type Die<'a> = gimli::DebuggingInformationEntry<Slice<'a>>;

/// One function of a stack trace, and where it stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The function's name, if it has one.
    pub function: String,
    /// The last part of the file's path.
    pub file: String,
    /// The line, or 0 for none.
    pub line: u64,
    /// The column.
    pub column: u64,
}

/// A variable, by its name and the line that declares it.
pub(super) type Identity = (String, u64);

/// A function, a call that was inlined into it, or a block.
#[derive(Default)]
struct Scope {
    ranges: Vec<Range<u64>>,
    /// Unless it is a block: its name, and for an inlined call the place of that.
    frame: Option<Frame>,
    frame_base: Option<Expression>,
    variables: Vec<(Identity, Range<u64>, Expression)>,
    children: Vec<usize>,
}

/// What is known at one offset.
pub(super) struct Scene {
    /// The innermost first.
    pub frames: Vec<Frame>,
    pub frame_base: Option<Expression>,
    pub variables: Vec<(Identity, Expression)>,
}

/// The DWARF of a module. All addresses are offsets in its file.
#[derive(Default)]
pub struct Info {
    pub(super) bodies: Vec<Range<u64>>,
    pub(super) is_command: bool,
    base: u64,
    /// Each with the address from which it holds; the end of a sequence has line 0.
    rows: Vec<(u64, Frame)>,
    scopes: Vec<Scope>,
    /// The scopes of the functions, by address.
    roots: Vec<usize>,
}

impl Info {
    /// Reads the sections of a core module.
    pub fn read(module: &[u8]) -> Result<Self> {
        let (mut info, mut sections) = (Self::default(), HashMap::new());
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::CustomSection(it) => _ = sections.insert(it.name(), it.data()),
                Payload::CodeSectionStart { unchecked_range, .. } => {
                    info.base = unchecked_range.start
                }
                Payload::CodeSectionEntry(body) => info.bodies.push(body.range()),
                Payload::ExportSection(exports) => {
                    info.is_command = exports.into_iter().flatten().any(|it| it.name == "_start");
                }
                _ => {}
            }
        }
        let dwarf = gimli::Dwarf::load(|id| {
            anyhow::Ok(Slice::new(
                sections.get(id.name()).copied().unwrap_or_default(),
                LittleEndian,
            ))
        })?;
        let (mut headers, mut units) = (dwarf.units(), Vec::new());
        while let Some(header) = headers.next()? {
            units.push(dwarf.unit(header)?);
        }
        let units: Vec<_> = units.iter().map(|unit| unit.unit_ref(&dwarf)).collect();
        for &unit in &units {
            info.read_rows(unit)?;
            info.read_scopes(unit, &units)?;
        }
        info.rows.sort_by_key(|(address, frame)| (*address, frame.line != 0));
        info.roots.sort_by_key(|&root| info.scopes[root].ranges[0].start);
        Ok(info)
    }

    fn read_rows(&mut self, unit: UnitRef<'_, Slice<'_>>) -> Result<()> {
        let Some(mut rows) = unit.line_program.clone().map(|it| it.rows()) else { return Ok(()) };
        while let Some((_, row)) = rows.next_row()? {
            let line = row.line().filter(|_| !row.end_sequence()).map_or(0, u64::from);
            let column =
                if let gimli::ColumnType::Column(it) = row.column() { it.get() } else { 0 };
            let frame =
                Frame { file: file(unit, row.file_index())?, line, column, ..Frame::default() };
            self.rows.pop_if(|last| last.0 == self.base + row.address());
            self.rows.push((self.base + row.address(), frame));
        }
        Ok(())
    }

    fn read_scopes<'a>(
        &mut self,
        unit: UnitRef<'_, Slice<'a>>,
        units: &[UnitRef<'_, Slice<'a>>],
    ) -> Result<()> {
        let (mut cursor, mut open) = (unit.entries(), Vec::<(isize, usize)>::new());
        let base = self.base;
        let offsets = |range: gimli::Range| base + range.begin..base + range.end;
        while let Some(die) = cursor.next_dfs()? {
            while open.pop_if(|&mut (depth, _)| depth >= die.depth).is_some() {}
            let parent = open.last().filter(|it| it.0 + 1 == die.depth).map(|it| it.1);
            let number = |name| die.attr(name).and_then(|it| it.udata_value()).unwrap_or(0);
            let is_root = die.tag == gimli::DW_TAG_subprogram;
            let is_dead = matches!(
                die.attr_value(gimli::DW_AT_low_pc),
                Some(AttributeValue::Addr(0 | 0xffff_fffe..))
            );
            if is_dead || !is_root && parent.is_none() {
                continue;
            }
            if let (Some(parent), Some(value)) = (parent, die.attr_value(gimli::DW_AT_location)) {
                let (identity, variables) =
                    (identity(unit, units, die)?, &mut self.scopes[parent].variables);
                if let Some(whole) = value.exprloc_value() {
                    variables.push((identity, 0..u64::MAX, parse(unit, whole)?));
                } else if let Some(mut list) = unit.attr_locations(value)? {
                    while let Some(it) = list.next()? {
                        variables.push((
                            identity.clone(),
                            offsets(it.range),
                            parse(unit, it.data)?,
                        ));
                    }
                }
            }
            let (mut scope, mut ranges) = (Scope::default(), unit.die_ranges(die)?);
            while let Some(range) = ranges.next()? {
                scope.ranges.push(offsets(range));
            }
            if scope.ranges.is_empty() {
                continue;
            }
            if is_root || die.tag == gimli::DW_TAG_inlined_subroutine {
                let (line, column) =
                    (number(gimli::DW_AT_call_line), number(gimli::DW_AT_call_column));
                let file = if line == 0 {
                    String::new()
                } else {
                    file(unit, number(gimli::DW_AT_call_file))?
                };
                scope.frame =
                    Some(Frame { function: identity(unit, units, die)?.0, file, line, column });
            }
            let frame_base = die.attr(gimli::DW_AT_frame_base).and_then(|it| it.exprloc_value());
            scope.frame_base = frame_base.map(|it| parse(unit, it)).transpose()?;
            let index = self.scopes.len();
            parent
                .filter(|_| !is_root)
                .map_or(&mut self.roots, |it| &mut self.scopes[it].children)
                .push(index);
            open.push((die.depth, index));
            self.scopes.push(scope);
        }
        Ok(())
    }

    /// The name and the range of each function.
    pub(super) fn functions(&self) -> Vec<(&str, Range<u64>)> {
        let roots = self.roots.iter().map(|&root| &self.scopes[root]);
        roots
            .map(|it| (it.frame.as_ref().map_or("", |it| &it.function), it.ranges[0].clone()))
            .collect()
    }

    pub(super) fn lines(&self) -> HashSet<(&str, u64)> {
        self.rows.iter().filter(|it| it.1.line != 0).map(|(_, it)| (&*it.file, it.line)).collect()
    }

    /// The variables that have a location somewhere.
    pub(super) fn variables(&self) -> HashSet<&Identity> {
        self.scopes.iter().flat_map(|scope| &scope.variables).map(|it| &it.0).collect()
    }

    /// The stack trace for an offset in the module, innermost first.
    pub fn frames(&self, offset: u64) -> Vec<Frame> {
        self.scene(offset).frames
    }

    pub(super) fn scene(&self, offset: u64) -> Scene {
        let covers = |scope: &&Scope| scope.ranges.iter().any(|range| range.contains(&offset));
        let before =
            self.roots.partition_point(|&root| self.scopes[root].ranges[0].start <= offset);
        let root = self.roots[..before].last().map(|&root| &self.scopes[root]).filter(covers);
        let inner = |scope: &&Scope| scope.children.iter().map(|&it| &self.scopes[it]).find(covers);
        let scopes: Vec<&Scope> = std::iter::successors(root, inner).collect();

        let row = self.rows[..self.rows.partition_point(|row| row.0 <= offset)].last();
        let (mut place, mut frames) =
            (row.map(|row| row.1.clone()).unwrap_or_default(), Vec::new());
        for frame in scopes.iter().rev().filter_map(|scope| scope.frame.as_ref()) {
            let own = std::mem::replace(&mut place, frame.clone());
            frames.push(Frame { function: frame.function.clone(), ..own });
        }
        // A unit with only line tables may have no entry for a function.
        frames.extend(frames.is_empty().then_some(place));
        let variables =
            scopes.iter().flat_map(|scope| &scope.variables).filter(|it| it.1.contains(&offset));
        Scene {
            frames,
            frame_base: root.and_then(|root| root.frame_base.clone()),
            variables: variables.map(|(identity, _, it)| (identity.clone(), it.clone())).collect(),
        }
    }
}

fn file(unit: UnitRef<'_, Slice<'_>>, index: u64) -> Result<String> {
    let file = unit.line_program.as_ref().and_then(|program| program.header().file(index));
    let path = unit.attr_string(file.context("no such file")?.path_name())?.to_string_lossy();
    Ok(path.rsplit('/').next().unwrap_or_default().into())
}

/// The name and the line of an entry, or of the one that it is an instance of.
fn identity<'a>(
    unit: UnitRef<'_, Slice<'a>>,
    units: &[UnitRef<'_, Slice<'a>>],
    die: &Die<'a>,
) -> Result<Identity> {
    if let Some(name) = die.attr_value(gimli::DW_AT_name) {
        let line = die.attr(gimli::DW_AT_decl_line).and_then(|it| it.udata_value());
        return Ok((unit.attr_string(name)?.to_string_lossy().into(), line.unwrap_or(0)));
    }
    let (unit, offset) = match die
        .attr_value(gimli::DW_AT_abstract_origin)
        .or(die.attr_value(gimli::DW_AT_specification))
    {
        Some(AttributeValue::UnitRef(offset)) => (unit, offset),
        Some(AttributeValue::DebugInfoRef(offset)) => {
            let within = |unit: &UnitRef<'_, _>| offset.to_unit_offset(&unit.header);
            units
                .iter()
                .find_map(|it| Some((*it, within(it)?)))
                .context("a reference is to no unit")?
        }
        _ => return Ok(Identity::default()),
    };
    identity(unit, units, &unit.entry(offset)?)
}
