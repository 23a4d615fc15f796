//! A whole module with its functions as IR, for a tool that translates it to another language.
//!
//! Everything is numbered as in the module, imports first.

use crate::calls::Plan;
use crate::code::{Code, Decoder, Instr, Role};
use crate::lift::lift;
use crate::module::{self, DebugNames, Items, Module};
use crate::passes::promote_frames;
use crate::types::{address_type, value_type};
use crate::{Error, Options, text};
use phial_ir::{Function, IndexKind, Op, Type};
use rayon::prelude::*;
use std::collections::BTreeSet;

/// A constant expression in postfix order: each operator, with the bits of its immediate.
pub type Expression = Vec<(Op, u128)>;

/// The definitions of a module.
#[derive(Debug)]
pub struct Parts {
    /// The types. One that is not a function's has no parameters or results.
    pub types: Vec<FuncType>,
    /// The functions.
    pub funcs: Vec<Func>,
    /// The globals.
    pub globals: Vec<Global>,
    /// The memories, measured in pages.
    pub memories: Vec<Store>,
    /// The tables.
    pub tables: Vec<Store>,
    /// The element segments.
    pub elems: Vec<Segment<Expression>>,
    /// The data segments.
    pub datas: Vec<Segment<u8>>,
    /// What is imported.
    pub imports: Vec<Link>,
    /// What is exported.
    pub exports: Vec<Link>,
    /// The functions that some reference names.
    pub referenced: BTreeSet<u32>,
    /// The function that instantiation ends with.
    pub start: Option<u32>,
}

/// A function type. Of equal types, functions and instructions name only the first.
#[derive(Debug)]
pub struct FuncType {
    /// What it takes.
    pub params: Vec<Type>,
    /// What it gives.
    pub results: Vec<Type>,
    /// Whether it can have no subtype.
    pub is_final: bool,
}

/// A function.
#[derive(Debug)]
pub struct Func {
    /// Its debug name.
    pub name: Option<String>,
    /// The index of its type.
    pub ty: u32,
    /// Its code with a variable for each local, unless it is imported.
    pub body: Option<Result<Function, Error>>,
    /// The debug names of its variables, by index.
    pub variable_names: Vec<Option<String>>,
}

/// A global.
#[derive(Debug)]
pub struct Global {
    /// Its debug name.
    pub name: Option<String>,
    /// The type of its value.
    pub ty: Type,
    /// Its first value, unless it is imported.
    pub init: Option<Expression>,
}

/// A memory or a table.
#[derive(Debug)]
pub struct Store {
    /// The type of its addresses.
    pub address: Type,
    /// Its first size.
    pub initial: u64,
    /// The size that it cannot grow past.
    pub maximum: Option<u64>,
    /// What fills a table at first, if not null.
    pub init: Option<Expression>,
}

/// Items for a memory or a table. A segment that only declares functions has none.
#[derive(Debug)]
pub struct Segment<T> {
    /// For an active segment, its memory or table and its address there.
    pub place: Option<(u32, Expression)>,
    /// The bytes or the references.
    pub items: Vec<T>,
}

/// An import or an export.
#[derive(Debug)]
pub struct Link {
    /// The module that an import comes from; empty for an export.
    pub module: String,
    /// Its name.
    pub name: String,
    /// What kind of definition it is.
    pub kind: IndexKind,
    /// Which one.
    pub index: u32,
}

impl Parts {
    /// Reads a binary or text module.
    ///
    /// With `promotes_frames`, the slots of stack frames become variables if the module's names show
    /// LLVM's shadow stack, and no garbage collector that might scan it.
    pub fn read(input: &[u8], promotes_frames: bool) -> Result<Parts, Error> {
        text::with_binary(input, |binary| {
            let mut module = crate::inspect::core_module(binary)?;
            // A damaged custom section leaves the module valid; it just names nothing.
            let names = DebugNames::read(&module).unwrap_or_default();
            if promotes_frames && has_private_frames(&module, &names) {
                let options = Options { private_stack_frames: true, ..Options::default() };
                promote_frames::run(&mut module, &options);
            }
            Ok(Parts::of(&module, &names))
        })
    }

    fn of(module: &Module<'_>, names: &DebugNames<'_>) -> Parts {
        let ty = |def: &module::TypeDef| FuncType {
            params: def.params.clone(),
            results: def.results.clone(),
            is_final: def.sub.is_final,
        };
        let global = |(index, global): (u32, &module::Global)| Global {
            name: names.globals.get(&index).map(|&name| name.into()),
            ty: value_type(global.ty.content_type),
            init: global.init.as_ref().map(expression),
        };
        let memory = |ty: &wasmparser::MemoryType| Store {
            address: address_type(ty.memory64),
            initial: ty.initial,
            maximum: ty.maximum,
            init: None,
        };
        let table = |module::Table { ty, init }: &module::Table| Store {
            address: address_type(ty.table64),
            initial: ty.initial,
            maximum: ty.maximum,
            init: init.as_ref().map(expression),
        };
        let elem = |elem: &module::Elem| match (&elem.mode, &elem.items) {
            (module::Mode::Declared, _) => segment(&elem.mode, Vec::new()),
            (mode, Items::Exprs(_, items)) => segment(mode, items.iter().map(expression).collect()),
            (mode, Items::Funcs(funcs)) => {
                segment(mode, funcs.iter().map(|&func| vec![(Op::RefFunc, func.into())]).collect())
            }
        };
        let link = |module: &str, name: &str, kind, index| Link {
            module: module.into(),
            name: name.into(),
            kind,
            index,
        };
        Parts {
            types: module.types.iter().map(ty).collect(),
            funcs: (0..module.funcs.len())
                .into_par_iter()
                .map(|i| func(module, names, i))
                .collect(),
            globals: (0..).zip(&module.globals).map(global).collect(),
            memories: module.memories.iter().map(memory).collect(),
            tables: module.tables.iter().map(table).collect(),
            elems: module.elems.iter().map(elem).collect(),
            datas: module
                .datas
                .iter()
                .map(|data| segment(&data.mode, data.bytes.to_vec()))
                .collect(),
            imports: module
                .imports
                .iter()
                .map(|i| link(i.module, i.name, i.kind, i.index))
                .collect(),
            exports: module.exports.iter().map(|e| link("", e.name, e.kind, e.index)).collect(),
            referenced: referenced(module),
            start: module.start,
        }
    }
}

fn referenced(module: &Module<'_>) -> BTreeSet<u32> {
    let (mut funcs, mut codes) = (BTreeSet::new(), Vec::new());
    for elem in &module.elems {
        match &elem.items {
            Items::Funcs(items) => funcs.extend(items),
            Items::Exprs(_, items) => codes.extend(items),
        }
    }
    codes.extend(module.globals.iter().filter_map(|global| global.init.as_ref()));
    codes.extend(module.tables.iter().filter_map(|table| table.init.as_ref()));
    codes.extend(module.funcs.iter().filter_map(|func| Some(&func.body.as_ref()?.code)));
    let refs = codes.iter().flat_map(|code| &code.refs);
    funcs.extend(refs.filter(|r| r.role == Role::Of(Op::RefFunc)).map(|r| r.index));
    funcs
}

fn has_private_frames(module: &Module<'_>, names: &DebugNames<'_>) -> bool {
    // Those of TinyGo, Boehm's collector, D and Emscripten's `emscripten_scan_stack`.
    const COLLECTORS: [&str; 4] = ["runtime.", "GC_", "gc_", "emscripten_scan_stack"];
    let pointer = promote_frames::stack_pointer(module).and_then(|index| names.globals.get(&index));
    let collects = |name: &&str| COLLECTORS.iter().any(|prefix| name.starts_with(prefix));
    pointer == Some(&"__stack_pointer") && !names.funcs.values().any(collects)
}

fn func(module: &Module<'_>, names: &DebugNames<'_>, index: usize) -> Func {
    let module::Func { ty, body } = &module.funcs[index];
    let body = body.as_ref().map(|_| lift(module, &Plan::default(), index, true));
    let count = body.iter().flatten().map(|body| body.vars.len()).sum();
    let mut variable_names = Vec::new();
    for (local, name) in names.locals_of(module, index as u32) {
        variable_names.resize(count, None);
        if let Some(slot) = variable_names.get_mut(local as usize) {
            *slot = Some(name.into());
        }
    }
    let name = names.funcs.get(&(index as u32)).map(|&name| name.into());
    Func { name, ty: *ty, body, variable_names }
}

fn segment<T>(mode: &module::Mode, items: Vec<T>) -> Segment<T> {
    let place = match mode {
        module::Mode::Active { target, offset } => Some((*target, expression(offset))),
        _ => None,
    };
    Segment { place, items }
}

fn expression(code: &Code) -> Expression {
    let (mut decoder, mut terms) = (Decoder::new(&code.bytes), Vec::new());
    while !decoder.is_done() {
        match decoder.next() {
            Instr::Op(inst) => terms.push((inst.op, inst.imm.into())),
            Instr::Vector(op, bytes) => terms.push((op, u128::from_le_bytes(bytes))),
            _ => unreachable!("a constant expression has only operators"),
        }
    }
    terms
}
