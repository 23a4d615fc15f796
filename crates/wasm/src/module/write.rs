//! Writing a module, renumbered as [`Module::order`] says.

use super::*;
use crate::code::{Role, unsigned_size};
use phial_ir::Op;
use rayon::prelude::*;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{self as enc, ConstExpr, Encode, Section, SectionId};

type Result<T> = std::result::Result<T, reencode::Error>;

/// The index in the output of each definition that is written.
pub(super) struct Numbering {
    numbers: ByKind<Vec<Option<u32>>>,
    canonical_types: Vec<u32>,
}

impl Numbering {
    fn new(order: &ByKind<Vec<u32>>, module: &Module<'_>) -> Numbering {
        let numbers = ByKind::new(|kind| {
            let mut numbers = vec![None; module.count(kind)];
            (0..).zip(&order[kind]).for_each(|(new, &old)| numbers[old as usize] = Some(new));
            numbers
        });
        Numbering { numbers, canonical_types: module.types.iter().map(|ty| ty.canonical).collect() }
    }

    /// The new index of a definition, unless it is left out or never existed.
    pub fn find(&self, kind: IndexKind, old: u32) -> Option<u32> {
        *self.numbers[kind].get(old as usize)?
    }

    fn get(&self, kind: IndexKind, old: u32) -> u32 {
        let old = if kind == IndexKind::Type { self.canonical_types[old as usize] } else { old };
        self.find(kind, old).expect("whatever is used is written")
    }

    fn code(&self, code: &Code) -> Vec<u8> {
        code.renumbered(|r| self.get(r.kind, r.index))
    }

    fn expression(&self, code: &Code) -> ConstExpr {
        ConstExpr::raw(self.code(code))
    }

    fn tag(&self, ty: u32) -> enc::TagType {
        enc::TagType { kind: enc::TagKind::Exception, func_type_idx: self.get(IndexKind::Type, ty) }
    }
}

impl Reencode for &Numbering {
    type Error = Infallible;

    fn type_index(&mut self, ty: u32) -> Result<u32> {
        Ok(self.get(IndexKind::Type, ty))
    }
}

struct Writer<'m, 'a> {
    module: &'m Module<'a>,
    numbers: &'m Numbering,
    out: Vec<u8>,
}

impl Module<'_> {
    /// The binary. `warn` hears of a name section that is damaged, and so left out.
    pub fn write(&self, warn: &mut dyn FnMut(String)) -> Result<Vec<u8>> {
        let mut order = self.order.clone();
        order[IndexKind::Type] = self.written_types();
        let numbers = &Numbering::new(&order, self);
        let mut w = Writer { module: self, numbers, out: enc::Module::new().finish() };

        w.customs(None, warn);
        use SectionId::*;
        let ids = [Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element];
        for id in ids.into_iter().chain([DataCount, Code, Data]) {
            match id {
                Type => w.types(&order[IndexKind::Type])?,
                Import => w.imports()?,
                Function => w.functions(),
                Table => w.tables()?,
                Memory => w.memories()?,
                Tag => w.tags(),
                Global => w.globals()?,
                Export => w.exports(),
                Start => w.start(),
                Element => w.elems()?,
                DataCount => w.data_count(),
                Code => w.code(),
                _ => w.datas(),
            }
            w.customs(Some(id as u8), warn);
        }
        Ok(w.out)
    }

    /// The indices in the bodies that are written.
    pub fn code_refs(&self) -> impl Iterator<Item = &crate::code::Ref> {
        self.defined(IndexKind::Func).flat_map(|func| &self.body(func).code.refs)
    }
}

impl Writer<'_, '_> {
    fn add(&mut self, is_empty: bool, section: &impl Section) {
        if !is_empty {
            section.append_to(&mut self.out);
        }
    }

    fn customs(&mut self, after: Option<u8>, warn: &mut dyn FnMut(String)) {
        for custom in self.module.customs.iter().filter(|custom| custom.after == after) {
            if custom.name != "name" {
                self.add(
                    false,
                    &enc::CustomSection { name: custom.name.into(), data: custom.data.into() },
                );
                continue;
            }
            match names::renumbered(self.module, self.numbers, custom.data) {
                Ok(section) => self.add(false, &section),
                Err(error) => {
                    warn(format!("dropped the damaged name section: {}", error.message()))
                }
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
        let mut taken: Vec<u32> =
            m.code_refs().filter(|r| r.role == Role::Of(Op::RefFunc)).map(|r| r.index).collect();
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
        let unneeded = !self.module.code_refs().any(|r| r.kind == IndexKind::Data);
        self.add(unneeded, &enc::DataCountSection { count });
    }

    fn code(&mut self) {
        let funcs: Vec<usize> = self.module.defined(IndexKind::Func).collect();
        let renumber = |&func: &usize| self.numbers.code(&self.module.body(func).code);
        let bodies: Vec<Vec<u8>> = funcs.par_iter().map(renumber).collect();
        if !bodies.is_empty() {
            // Written in place, as this is most of the file.
            let prefix = |len: usize| unsigned_size(len as u64) as usize;
            let size = prefix(bodies.len())
                + bodies.iter().map(|b| prefix(b.len()) + b.len()).sum::<usize>();
            self.out.reserve(size + 6);
            self.out.push(SectionId::Code as u8);
            size.encode(&mut self.out);
            bodies.len().encode(&mut self.out);
            bodies.iter().for_each(|body| body.as_slice().encode(&mut self.out));
        }
    }

    fn datas(&mut self) {
        let mut section = enc::DataSection::new();
        for data in self.module.defined(IndexKind::Data).map(|i| &self.module.datas[i]) {
            let bytes = data.bytes.iter().copied();
            match &data.mode {
                Mode::Active { target, offset } => {
                    let memory = self.numbers.get(IndexKind::Memory, *target);
                    section.active(memory, &self.numbers.expression(offset), bytes)
                }
                _ => section.passive(bytes),
            };
        }
        self.add(section.is_empty(), &section);
    }
}
