//! The input's line tables, as one list of rows.

use super::{Damage, Dwarf, Layout, Result, Slice, offsets};
use crate::debug::source_map::Place;
use gimli::{ColumnType, UnitRef};

/// A file of one unit's line table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileRef {
    pub unit: u32,
    pub index: u32,
}

/// A place in a source file. Line 0 is none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Position {
    pub file: FileRef,
    pub line: u32,
    pub column: u32,
}

/// What a line table says from one address on.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub address: u32,
    pub position: Position,
    pub discriminator: u32,
    pub is_statement: bool,
    /// Whether a row of its sequence has ended the prologue.
    pub is_past_prologue: bool,
    /// Whether it says nothing, as its sequence has ended.
    pub is_end: bool,
}

pub(super) struct File<'a> {
    /// With the directory of the compilation, if it is relative.
    pub directory: Vec<u8>,
    pub name: &'a [u8],
    pub md5: Option<[u8; 16]>,
}

fn join(directory: &[u8], path: &[u8]) -> Vec<u8> {
    match (directory, path) {
        ([], _) | (_, [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..]) => path.to_vec(),
        _ => [directory.strip_suffix(b"/").unwrap_or(directory), b"/", path].concat(),
    }
}

/// The files of a unit by their index, and its rows.
pub(super) fn read<'a>(
    unit: UnitRef<'_, Slice<'a>>,
    number: usize,
    layout: &Layout,
) -> Result<(Vec<Option<File<'a>>>, Vec<Row>)> {
    let Some(program) = unit.line_program.clone() else { return Ok(Default::default()) };
    let offset = program.header().offset().0;
    let read = || {
        let (header, mut files) = (program.header(), Vec::new());
        files.extend((header.version() < 5).then_some(None));
        for file in header.file_names() {
            let own = file.directory(header).filter(|_| file.directory_index() != 0);
            let base = unit.comp_dir.map_or(&[][..], |directory| directory.slice());
            let directory = match own {
                Some(own) => join(base, unit.attr_string(own)?.slice()),
                None => base.to_vec(),
            };
            let name = unit.attr_string(file.path_name())?.slice();
            files.push(Some(File {
                directory,
                name,
                md5: header.file_has_md5().then(|| *file.md5()),
            }));
        }
        let (mut table, mut rows) = (program.rows(), Vec::<Row>::new());
        let (mut is_live, mut is_past_prologue) = (None, false);
        while let Some((_, row)) = table.next_row()? {
            let (begin, is_end) = (row.address(), row.end_sequence());
            let address = offsets(gimli::Range { begin, end: begin.saturating_add(1) }, layout);
            let index = usize::try_from(row.file_index()).unwrap_or(usize::MAX);
            is_past_prologue |= row.prologue_end();
            if let (true, Some(address)) = (*is_live.get_or_insert(address.is_some()), address) {
                if !is_end && files.get(index).is_none_or(Option::is_none) {
                    return Err(Damage(format!("there is no file {index}")));
                }
                let column =
                    if let ColumnType::Column(column) = row.column() { column.get() } else { 0 };
                let file = FileRef { unit: number as u32, index: index as u32 };
                let line = row.line().map_or(0, |line| line.get() as u32);
                // Of several rows at one address the last holds, and a sequence's end belongs to it.
                rows.pop_if(|last| last.address == address.start && !last.is_end);
                rows.push(Row {
                    address: address.start,
                    position: Position { file, line, column: column as u32 },
                    discriminator: row.discriminator() as u32,
                    is_statement: row.is_stmt(),
                    is_past_prologue,
                    is_end,
                });
            }
            if is_end {
                (is_live, is_past_prologue) = (None, false);
            }
        }
        match is_live {
            Some(_) => Err(Damage("the last sequence has no end".into())),
            None => Ok((files, rows)),
        }
    };
    read().map_err(|damage| damage.within("the line table", offset))
}

impl Dwarf<'_> {
    /// The number of the row that gives a line to an offset in the input.
    #[inline]
    pub(super) fn row_number(&self, offset: u32) -> Option<u32> {
        let (number, row) = self.steps.find(offset).map(|it| (it as u32, &self.rows[it]))?;
        (!row.is_end && row.position.line != 0).then_some(number)
    }

    /// That row.
    pub(super) fn row(&self, offset: u32) -> Option<&Row> {
        Some(&self.rows[self.row_number(offset)? as usize])
    }

    /// Gives the paths of the files that have rows, and what tells the place of an offset in the input.
    pub(in crate::debug) fn places(&self) -> (Vec<String>, impl Fn(u32) -> Option<Place> + Sync) {
        let mut numbers: Vec<Vec<Option<u32>>> =
            self.units.iter().map(|unit| vec![None; unit.files.len()]).collect();
        let mut paths = Vec::new();
        for row in self.rows.iter().filter(|row| !row.is_end) {
            let (unit, index) = (row.position.file.unit as usize, row.position.file.index as usize);
            if let (Some(file), None) = (&self.units[unit].files[index], numbers[unit][index]) {
                let path = String::from_utf8_lossy(&join(&file.directory, file.name)).into_owned();
                let parts: Vec<&str> = path.split('/').filter(|&part| part != ".").collect();
                numbers[unit][index] = Some(paths.len() as u32);
                paths.push(parts.join("/"));
            }
        }
        let place = move |offset| {
            let Position { file, line, column } = self.row(offset)?.position;
            let file = numbers[file.unit as usize][file.index as usize]?;
            Some((file, line - 1, column.saturating_sub(1), None))
        };
        (paths, place)
    }
}
