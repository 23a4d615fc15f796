//! Writing a module, renumbered as [`Module::order`] says.

use super::numbering::Numbering;
use super::*;
use crate::code::unsigned_size;
use crate::parallel::{MIN_BATCH, concat};
use rayon::prelude::*;

use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{self as enc, Encode, Section, SectionId};

type Result<T> = std::result::Result<T, reencode::Error>;

/// The byte that starts each kind of data segment.
const ACTIVE: u8 = 0;
const PASSIVE: u8 = 1;
const ACTIVE_IN_MEMORY: u8 = 2;

/// A segment of this many bytes is worth a piece of its own.
const LONG_SEGMENT: usize = 4096;

struct Writer<'m, 'a> {
    module: &'m Module<'a>,
    numbers: &'m Numbering,
    /// The bytes so far. The large pieces are borrowed, so that they are copied only once.
    pieces: Vec<Cow<'m, [u8]>>,
    warnings: Vec<String>,
}

impl Module<'_> {
    /// The binary. `warn` hears of a name section that is damaged, and so left out.
    pub fn write(&self, warn: &mut dyn FnMut(String)) -> Result<Vec<u8>> {
        let mut order = self.order.clone();
        order[IndexKind::Type] = self.written_types();
        let numbers = &Numbering::new(&order, self);
        use SectionId::*;
        let ids = [Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element];
        let ids = ids.into_iter().chain([DataCount, Code, Data]).map(Some);
        // Each section is written apart, with the custom ones that follow it.
        let part = |id: Option<SectionId>| {
            let mut w = Writer { module: self, numbers, pieces: Vec::new(), warnings: Vec::new() };
            match id {
                None => w.pieces.push(enc::Module::HEADER[..].into()),
                Some(Type) => w.types(&order[IndexKind::Type])?,
                Some(Import) => w.imports()?,
                Some(Function) => w.functions(),
                Some(Table) => w.tables()?,
                Some(Memory) => w.memories()?,
                Some(Tag) => w.tags(),
                Some(Global) => w.globals()?,
                Some(Export) => w.exports(),
                Some(Start) => w.start(),
                Some(Element) => w.elems()?,
                Some(DataCount) => w.data_count(),
                Some(Code) => w.code(),
                Some(_) => w.datas(),
            }
            w.customs(id.map(|id| id as u8));
            Ok(w)
        };
        let ids: Vec<_> = [None].into_iter().chain(ids).collect();
        let parts: Vec<_> = ids.into_par_iter().with_max_len(1).map(part).collect::<Result<_>>()?;
        parts.iter().flat_map(|part| &part.warnings).cloned().for_each(warn);
        let pieces: Vec<&[u8]> =
            parts.iter().flat_map(|part| &part.pieces).map(|it| &**it).collect();
        Ok(concat(&pieces))
    }
}

impl<'m> Writer<'m, '_> {
    fn add(&mut self, is_empty: bool, section: &impl Section) {
        if !is_empty {
            let mut bytes = Vec::new();
            section.append_to(&mut bytes);
            self.pieces.push(bytes.into());
        }
    }

    /// Adds a section that holds a number, and then the pieces.
    fn add_pieces(&mut self, id: SectionId, number: usize, pieces: Vec<Cow<'m, [u8]>>) {
        let size = pieces.iter().map(|piece| piece.len()).sum::<usize>();
        let mut header = vec![id as u8];
        (unsigned_size(number as u64) as usize + size).encode(&mut header);
        number.encode(&mut header);
        self.pieces.push(header.into());
        self.pieces.extend(pieces);
    }

    fn customs(&mut self, after: Option<u8>) {
        for custom in self.module.customs.iter().filter(|custom| custom.after == after) {
            if custom.name != "name" {
                let pieces = vec![custom.name.as_bytes().into(), custom.data.into()];
                self.add_pieces(SectionId::Custom, custom.name.len(), pieces);
                continue;
            }
            match names::renumbered(self.module, self.numbers, custom.data) {
                Ok(section) => self.add(false, &section),
                Err(error) => self
                    .warnings
                    .push(format!("dropped the damaged name section: {}", error.message())),
            }
        }
    }

    fn types(&mut self, mut order: &[u32]) -> Result<()> {
        let mut section = enc::TypeSection::new();
        while let Some(&first) = order.first() {
            let group;
            (group, order) = order.split_at(self.module.types[first as usize].group.len());
            let convert =
                |&ty: &u32| self.numbers.sub_type(self.module.types[ty as usize].sub.clone());
            match group.iter().map(convert).collect::<Result<Vec<_>>>()? {
                types if types.len() == 1 => section.ty().subtype(&types[0]),
                types => section.ty().rec(types),
            }
        }
        self.add(section.is_empty(), &section);
        Ok(())
    }

    fn imports(&mut self) -> Result<()> {
        let (m, mut numbers, mut section) = (self.module, self.numbers, enc::ImportSection::new());
        for import in &m.imports {
            let i = import.index as usize;
            let ty: enc::EntityType = match import.kind {
                kind if numbers.find(kind, import.index).is_none() => continue,
                IndexKind::Func => enc::EntityType::Function(numbers.type_index(m.funcs[i].ty)?),
                IndexKind::Table => numbers.table_type(m.tables[i].ty)?.into(),
                IndexKind::Memory => numbers.memory_type(m.memories[i])?.into(),
                IndexKind::Global => numbers.global_type(m.globals[i].ty)?.into(),
                _ => numbers.tag(m.tags[i]).into(),
            };
            section.import(import.module, import.name, ty);
        }
        self.add(section.is_empty(), &section);
        Ok(())
    }

    fn functions(&mut self) {
        let mut section = enc::FunctionSection::new();
        for func in self.module.defined(IndexKind::Func) {
            section.function(self.numbers.get(IndexKind::Type, self.module.funcs[func].ty));
        }
        self.add(section.is_empty(), &section);
    }

    fn tables(&mut self) -> Result<()> {
        let mut section = enc::TableSection::new();
        for table in self.module.defined(IndexKind::Table).map(|i| &self.module.tables[i]) {
            let ty = self.numbers.table_type(table.ty)?;
            match &table.init {
                Some(init) => section.table_with_init(ty, &self.numbers.expression(init)),
                None => section.table(ty),
            };
        }
        self.add(section.is_empty(), &section);
        Ok(())
    }

    fn memories(&mut self) -> Result<()> {
        let mut section = enc::MemorySection::new();
        for memory in self.module.defined(IndexKind::Memory) {
            section.memory(self.numbers.memory_type(self.module.memories[memory])?);
        }
        self.add(section.is_empty(), &section);
        Ok(())
    }

    fn tags(&mut self) {
        let mut section = enc::TagSection::new();
        for tag in self.module.defined(IndexKind::Tag) {
            section.tag(self.numbers.tag(self.module.tags[tag]));
        }
        self.add(section.is_empty(), &section);
    }

    fn globals(&mut self) -> Result<()> {
        let mut section = enc::GlobalSection::new();
        for global in self.module.defined(IndexKind::Global).map(|i| &self.module.globals[i]) {
            // One without a value has been made an import since it was defined.
            let Some(init) = &global.init else { continue };
            let init = self.numbers.expression(init);
            section.global(self.numbers.global_type(global.ty)?, &init);
        }
        self.add(section.is_empty(), &section);
        Ok(())
    }

    fn exports(&mut self) {
        let mut section = enc::ExportSection::new();
        for export in &self.module.exports {
            let kind = match export.kind {
                IndexKind::Func => enc::ExportKind::Func,
                IndexKind::Table => enc::ExportKind::Table,
                IndexKind::Memory => enc::ExportKind::Memory,
                IndexKind::Global => enc::ExportKind::Global,
                _ => enc::ExportKind::Tag,
            };
            section.export(export.name, kind, self.numbers.get(export.kind, export.index));
        }
        self.add(section.is_empty(), &section);
    }

    fn start(&mut self) {
        if let Some(func) = self.module.start {
            let function_index = self.numbers.get(IndexKind::Func, func);
            self.add(false, &enc::StartSection { function_index });
        }
    }

    fn elems(&mut self) -> Result<()> {
        let (mut numbers, mut section) = (self.numbers, enc::ElementSection::new());
        let funcs = |funcs: &[u32]| {
            enc::Elements::Functions(
                funcs.iter().map(|&f| self.numbers.get(IndexKind::Func, f)).collect(),
            )
        };
        for elem in self.module.defined(IndexKind::Elem).map(|i| &self.module.elems[i]) {
            let items = match &elem.items {
                Items::Funcs(items) => funcs(items),
                Items::Exprs(ty, exprs) => {
                    let exprs = exprs.iter().map(|expr| numbers.expression(expr)).collect();
                    enc::Elements::Expressions(numbers.ref_type(*ty)?, exprs)
                }
            };
            match &elem.mode {
                Mode::Passive => section.passive(items),
                Mode::Declared => section.declared(items),
                Mode::Active { target, offset } => {
                    let table =
                        Some(numbers.get(IndexKind::Table, *target)).filter(|&table| table != 0);
                    section.active(table, &numbers.expression(offset), items)
                }
            };
        }
        let undeclared = self.undeclared_functions();
        if !undeclared.is_empty() {
            section.declared(funcs(&undeclared));
        }
        self.add(section.is_empty(), &section);
        Ok(())
    }

    /// The functions that a body takes a reference to and that nothing outside the bodies names,
    /// which validation does not allow.
    fn undeclared_functions(&self) -> Vec<u32> {
        let m = self.module;
        let mut taken: Vec<u32> = m.mentions(IndexKind::Func).map(|r| r.index).collect();
        if taken.is_empty() {
            return taken;
        }
        let mut declared = vec![false; m.funcs.len()];
        let mut declare = |kind, index: u32| {
            if kind == IndexKind::Func {
                declared[index as usize] = true;
            }
        };
        m.each_declared_function(&mut declare);
        taken.retain(|&func| !std::mem::replace(&mut declared[func as usize], true));
        taken.sort_unstable();
        taken
    }

    fn data_count(&mut self) {
        let count = self.module.order[IndexKind::Data].len() as u32;
        let unneeded = self.module.mentions(IndexKind::Data).next().is_none();
        self.add(unneeded, &enc::DataCountSection { count });
    }

    fn code(&mut self) {
        let (module, numbers) = (self.module, self.numbers);
        let funcs: Vec<usize> = module.defined(IndexKind::Func).collect();
        let batch = |funcs: &[usize]| {
            let codes = funcs.iter().map(|&func| &module.body(func).code);
            let room = codes.clone().map(|code| code.bytes.len() + code.refs.len() + 2).sum();
            let (mut out, mut body) = (Vec::with_capacity(room), Vec::new());
            for code in codes {
                body.clear();
                code.append_renumbered(&mut body, |r| numbers.get(r.kind, r.index));
                body.as_slice().encode(&mut out);
            }
            out.into()
        };
        if !funcs.is_empty() {
            let batches = funcs.par_chunks(MIN_BATCH).with_max_len(1).map(batch).collect();
            self.add_pieces(SectionId::Code, funcs.len(), batches);
        }
    }

    fn datas(&mut self) {
        let (mut pieces, mut out, mut count) = (Vec::new(), Vec::new(), 0);
        for data in self.module.defined(IndexKind::Data).map(|i| &self.module.datas[i]) {
            count += 1;
            if let Mode::Active { target, offset } = &data.mode {
                match self.numbers.get(IndexKind::Memory, *target) {
                    0 => out.push(ACTIVE),
                    memory => {
                        out.push(ACTIVE_IN_MEMORY);
                        memory.encode(&mut out);
                    }
                }
                offset.append_renumbered(&mut out, |r| self.numbers.get(r.kind, r.index));
                enc::Instruction::End.encode(&mut out);
            } else {
                out.push(PASSIVE);
            }
            data.bytes.len().encode(&mut out);
            if data.bytes.len() < LONG_SEGMENT {
                out.extend_from_slice(&data.bytes);
            } else {
                pieces.extend([std::mem::take(&mut out).into(), Cow::Borrowed(&*data.bytes)]);
            }
        }
        if count > 0 {
            pieces.push(out.into());
            self.add_pieces(SectionId::Data, count, pieces);
        }
    }
}
