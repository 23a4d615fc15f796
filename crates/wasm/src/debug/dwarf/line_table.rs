//! Writes the line table of one unit, with the files that it had and those of code from other units.

use super::instances::Plan;
use super::lines::{FileRef, Position};
use super::part::{Hole, Part, Target};
use super::{Dwarf, Result};
use gimli::write::{
    self, Address, DebugLine, DebugLineStr, EndianVec, FileId, FileInfo, LineProgram, LineString,
    RelocateWriter, Relocation,
};
use gimli::{LineEncoding, LittleEndian, SectionId};
use rustc_hash::FxHashMap;

pub(super) struct LineTable<'d, 'a> {
    dwarf: &'d Dwarf<'a>,
    number: usize,
    program: LineProgram,
    /// Holds the strings of the program.
    strings: write::Dwarf,
    /// The unit's own files, by their old numbers.
    own: Vec<FileId>,
    borrowed: FxHashMap<FileRef, Option<FileId>>,
    /// The new number of each file.
    numbers: FxHashMap<FileId, u64>,
}

impl<'d, 'a> LineTable<'d, 'a> {
    /// Starts the table of the unit with this number.
    pub fn new(dwarf: &'d Dwarf<'a>, number: usize) -> Result<Self> {
        let (mut strings, (borrowed, numbers)) = (write::Dwarf::new(), Default::default());
        let (program, own) = match dwarf.units[number].read.line_program.clone() {
            Some(old) => {
                let encoding = Some(LineEncoding::default());
                strings.read_line_program(&dwarf.sections, old, None, encoding)?.program()
            }
            None => (LineProgram::none(), Vec::new()),
        };
        let ids: Vec<FileId> = program.files().map(|file| file.0).collect();
        let mut table = LineTable { dwarf, number, program, strings, own, borrowed, numbers };
        ids.into_iter().for_each(|id| table.count(id));
        Ok(table)
    }

    /// Gives a file the next number, if it is new.
    fn count(&mut self, id: FileId) {
        let next = self.numbers.len() as u64 + u64::from(self.program.version() < 5);
        self.numbers.entry(id).or_insert(next);
    }

    /// This unit's number for a file of any unit.
    pub fn file_number(&mut self, file: FileRef) -> Option<u64> {
        self.file(file).map(|id| self.numbers[&id])
    }

    fn file(&mut self, file: FileRef) -> Option<FileId> {
        let known =
            self.dwarf.units[file.unit as usize].files.get(file.index as usize)?.as_ref()?;
        if file.unit as usize == self.number {
            return self.own.get(file.index as usize).copied();
        }
        if let Some(&id) = self.borrowed.get(&file) {
            return id;
        }
        let (program, strings) = (&mut self.program, &mut self.strings.line_strings);
        let id = (!program.is_none() && !known.name.is_empty()).then(|| {
            let encoding = program.encoding();
            let directory = match &known.directory[..] {
                [] => program.default_directory(),
                path => program.add_directory(LineString::new(path, encoding, strings)),
            };
            program.file_has_md5 &= known.md5.is_some();
            let info = known.md5.map(|md5| FileInfo { md5, ..FileInfo::default() });
            program.add_file(LineString::new(known.name, encoding, strings), directory, info)
        });
        id.into_iter().for_each(|id| self.count(id));
        *self.borrowed.entry(file).or_insert(id)
    }

    /// Writes one sequence for a function that has any line.
    pub fn add(&mut self, plan: &Plan) {
        let rows = &self.dwarf.rows;
        let file = |row: Option<u32>| Some(rows[row? as usize].position.file);
        let Some(first) = plan.rows.iter().find_map(|it| self.file(file(it.row)?)) else { return };
        self.program.begin_sequence(Some(Address::Constant(plan.body.start.into())));
        self.program.row().file = first;
        let (mut last_line, mut is_past_prologue) = (None, false);
        for line in &plan.rows {
            let old = line.row.map(|row| &rows[row as usize]);
            let old = old.and_then(|old| Some((old, self.file(old.position.file)?)));
            let row = self.program.row();
            row.address_offset = (line.address - plan.body.start).into();
            (row.line, row.column, row.is_statement) = (0, 0, false);
            if let Some((old, file)) = old {
                row.prologue_end = line.is_past_prologue && !is_past_prologue;
                is_past_prologue |= line.is_past_prologue;
                let Position { line, column, .. } = old.position;
                (row.file, row.line, row.column) = (file, line.into(), column.into());
                row.discriminator = old.discriminator.into();
                // The instruction that started the line may have gone.
                row.is_statement =
                    last_line.replace((file, line)) != Some((file, line)) || old.is_statement;
            }
            self.program.generate_row();
        }
        self.program.end_sequence(plan.body.len() as u64);
    }

    /// The encoded table, and the strings that it names.
    pub fn finish(mut self) -> Result<(Part, Vec<u8>)> {
        let write::Dwarf { line_strings, strings, .. } = &mut self.strings;
        let mut table = DebugLine(Recorder(EndianVec::new(LittleEndian), Vec::new()));
        let mut paths = DebugLineStr(EndianVec::new(LittleEndian));
        if !self.program.is_none() {
            self.program.write(&mut table, self.program.encoding(), line_strings, strings)?;
            line_strings.write(&mut paths)?;
        }
        let Recorder(bytes, holes) = table.0;
        let part = Part { section: SectionId::DebugLine, bytes: bytes.into_vec(), holes };
        Ok((part, paths.0.into_vec()))
    }
}

/// Leaves a hole for each offset, which in a line table is that of a path.
struct Recorder(EndianVec<LittleEndian>, Vec<Hole>);

impl RelocateWriter for Recorder {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.0
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.0
    }

    fn relocate(&mut self, Relocation { offset, size, addend, .. }: Relocation) {
        self.1.push(Hole { position: offset as u32, size, target: Target::Path(addend as u32) });
    }
}
