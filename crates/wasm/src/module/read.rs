//! Reading and validating a binary module.

use super::*;
use crate::Error;
use crate::code::Recoder;
use crate::types::heap;
use crate::validate::validate;
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, HeapType, Payload, Result,
    TableInit, TypeRef,
};

fn expression(expr: &ConstExpr<'_>) -> Result<Code> {
    let mut reader = expr.get_binary_reader();
    let bytes = reader.read_bytes(reader.bytes_remaining() - 1)?;
    Ok(Code::recode(bytes, false))
}

impl<'a> Module<'a> {
    /// Reads a core module. The bodies are validated and encoded again in parallel.
    pub fn read(bytes: &'a [u8]) -> Result<Module<'a>, Error> {
        let mut module = Module::default();
        let mut last_section = None;
        let section = |payload: Payload<'a>| {
            let id = payload.as_section().map(|(id, _)| id).filter(|&id| id != 0);
            last_section = id.or(last_section);
            module.section(payload, last_section)
        };
        let bodies = validate::<Recoder>(bytes, section)?;
        let defined = &mut module.funcs[module.imported[IndexKind::Func] as usize..];
        for (func, (code, features)) in defined.iter_mut().zip(bodies) {
            func.body = Some(Body { code, sources: None });
            module.features |= features;
        }
        if module.customs.iter().any(|custom| custom.name == "linking") {
            return Err(Error::Unsupported(
                "this is a relocatable object file (it has a `linking` section); link it first"
                    .into(),
            ));
        }
        module.order = ByKind::new(|kind| (0..module.count(kind) as u32).collect());
        if module.types.iter().any(|ty| ty.results.len() > 1) {
            module.features |= Features::MULTI_VALUE;
        }
        module.merge_types();
        module.add_pad_types();
        Ok(module)
    }

    fn section(&mut self, payload: Payload<'a>, last_section: Option<u8>) -> Result<()> {
        match payload {
            Payload::TypeSection(groups) => {
                for group in groups {
                    self.add_group(group?.into_types().collect());
                }
            }
            Payload::ImportSection(imports) => {
                imports.into_imports().try_for_each(|import| import.map(|i| self.import(i)))?;
            }
            Payload::FunctionSection(types) => {
                for ty in types {
                    self.funcs.push(Func { ty: ty?, body: None });
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    let wasmparser::Table { ty, init } = table?;
                    let init = match init {
                        TableInit::RefNull => None,
                        TableInit::Expr(init) => Some(expression(&init)?),
                    };
                    self.tables.push(Table { ty, init });
                }
            }
            Payload::MemorySection(memories) => {
                self.memories.extend(memories.into_iter().collect::<Result<Vec<_>>>()?);
            }
            Payload::TagSection(tags) => {
                for tag in tags {
                    self.tags.push(tag?.func_type_idx);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let wasmparser::Global { ty, init_expr } = global?;
                    self.globals.push(Global { ty, init: Some(expression(&init_expr)?) });
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let wasmparser::Export { name, kind, index } = export?;
                    let kind = match kind {
                        ExternalKind::Func | ExternalKind::FuncExact => IndexKind::Func,
                        ExternalKind::Table => IndexKind::Table,
                        ExternalKind::Memory => IndexKind::Memory,
                        ExternalKind::Global => IndexKind::Global,
                        ExternalKind::Tag => IndexKind::Tag,
                    };
                    self.exports.push(Export { name, kind, index });
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(elems) => {
                for segment in elems {
                    self.elems.push(elem(segment?)?);
                }
            }
            Payload::DataSection(datas) => {
                for data in datas {
                    let wasmparser::Data { kind, data, .. } = data?;
                    let mode = match kind {
                        DataKind::Passive => Mode::Passive,
                        DataKind::Active { memory_index: target, offset_expr } => {
                            Mode::Active { target, offset: expression(&offset_expr)? }
                        }
                    };
                    self.datas.push(Data { mode, bytes: data.into() });
                }
            }
            Payload::CustomSection(custom) => {
                let (name, data) = (custom.name(), custom.data());
                if name == "name" {
                    self.names = data;
                }
                if name == crate::features::SECTION {
                    // A damaged custom section leaves the module valid; it just declares nothing.
                    self.features |= Features::declared(data).unwrap_or_default();
                }
                self.customs.push(Custom { name, data, after: last_section });
            }
            _ => {}
        }
        Ok(())
    }

    fn import(&mut self, wasmparser::Import { module, name, ty }: wasmparser::Import<'a>) {
        let kind = match ty {
            TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
                self.funcs.push(Func { ty, body: None });
                IndexKind::Func
            }
            TypeRef::Table(ty) => {
                self.tables.push(Table { ty, init: None });
                IndexKind::Table
            }
            TypeRef::Memory(ty) => {
                self.memories.push(ty);
                IndexKind::Memory
            }
            TypeRef::Global(ty) => {
                self.globals.push(Global { ty, init: None });
                IndexKind::Global
            }
            TypeRef::Tag(ty) => {
                self.tags.push(ty.func_type_idx);
                IndexKind::Tag
            }
        };
        self.imports.push(Import { module, name, kind, index: self.imported[kind] });
        self.imported[kind] += 1;
    }

    /// Defines the block types that landing pads may need, so that the threads that write bodies
    /// need not. They are written only if used.
    fn add_pad_types(&mut self) {
        let exceptions = [true, false].map(|nullable| Some(Type::reference(heap::EXN, nullable)));
        for tag in 0..self.tags.len() as u32 {
            for exception in [None].into_iter().chain(exceptions) {
                let results: Vec<_> =
                    self.tag_params(tag).iter().copied().chain(exception).collect();
                if results.len() > 1 {
                    let index = self.intern_func_type(&[], &results);
                    self.pad_types.insert(results, index);
                }
            }
        }
    }
}

fn elem(segment: wasmparser::Element<'_>) -> Result<Elem> {
    let mode = match segment.kind {
        ElementKind::Passive => Mode::Passive,
        ElementKind::Declared => Mode::Declared,
        ElementKind::Active { table_index, offset_expr } => {
            Mode::Active { target: table_index.unwrap_or(0), offset: expression(&offset_expr)? }
        }
    };
    let items = match segment.items {
        ElementItems::Functions(funcs) => Items::Funcs(funcs.into_iter().collect::<Result<_>>()?),
        ElementItems::Expressions(ty, exprs) => {
            let exprs: Vec<_> =
                exprs.into_iter().map(|e| expression(&e?)).collect::<Result<_>>()?;
            // A plain list is a third of the size, and fits wherever any function does.
            let func = |expr: &Code| Some(expr.single().filter(|i| i.op == Op::RefFunc)?.index());
            match exprs.iter().map(func).collect() {
                Some(funcs) if ty.heap_type() == HeapType::FUNC => Items::Funcs(funcs),
                _ => Items::Exprs(ty, exprs),
            }
        }
    };
    Ok(Elem { mode, items })
}
