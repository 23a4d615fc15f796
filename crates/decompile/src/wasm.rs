//! Makes a [`Unit`] of a WebAssembly module.
//!
//! Functions and globals become symbols. The rest of an instance is C at the end of the file: the
//! memory, the tables, the segments, and `wasm_instantiate`, which sets them up. A reference is 64
//! bits: 0 is null, and a function's is its index plus one.

mod body;
mod helpers;
mod instance;
mod names;

pub(crate) use names::readable;

use crate::Identifiers;
use crate::unit::{
    Code, Definition, Kind, LinearMemory, Linkage, Signature, Symbol, SymbolData, Unit,
};
use instance::Constant;
use phial_ir::{EntityRef, IndexKind, Op, Type};
use phial_wasm::Error;
use phial_wasm::parts::{FuncType, Parts};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The unit of a module. Unless it `is_whole`, the instance is only declared.
pub(crate) fn read(input: &[u8], is_whole: bool, promotes_frames: bool) -> Result<Unit, Error> {
    let mut parts = Parts::read(input, promotes_frames)?;
    instance::check_expressions(&parts)?;
    let code = |func: &mut phial_wasm::parts::Func| {
        (func.body.take(), std::mem::take(&mut func.variable_names))
    };
    let bodies: Vec<_> = parts.funcs.iter_mut().map(code).collect();
    let module = Module::new(&parts);
    let translate = |(body, variable_names): (Option<Result<_, Error>>, _)| {
        let Some(lifted) = body else { return Code::Absent };
        let body = lifted.map_err(|error| error.to_string());
        let body = body.and_then(|function| body::translate(&module, function, variable_names));
        body.map_or_else(Code::Refused, |body| Code::Body(Box::new(body)))
    };
    let codes: Vec<Code> = bodies.into_par_iter().map(translate).collect();

    let mut unit = Unit::default();
    let names = names::Names::new(&parts, Identifiers::default());
    let mut add = |(name, linkage): &(String, Linkage), address: Option<usize>, definition| {
        let (name, address) = (name.clone(), address.map(|index| index as u64));
        unit.symbols.push(SymbolData {
            name,
            link_name: None,
            address,
            linkage: *linkage,
            definition,
        });
    };
    for (index, code) in codes.into_iter().enumerate() {
        let signature = signature(&parts.types[parts.funcs[index].ty as usize]);
        add(&names.funcs[index], Some(index), Definition::Function(signature, code));
    }
    let values = instance::first_values(&parts, &names);
    for (index, global) in parts.globals.iter().enumerate() {
        let bits = if let Constant::Bits(bits) = values[index] { bits } else { 0 };
        add(&names.globals[index], None, Definition::Variable(machine_type(global.ty), bits));
    }
    for helper in helpers::ALL {
        let signature = helper.signature(module.address);
        let text = helper.prototype(&signature, is_whole).into();
        add(&(helper.name.into(), Linkage::Internal), None, Definition::Helper(signature, text));
    }

    for (&repeated, &first) in &module.repeated {
        unit.symbols[repeated].link_name = Some(unit.symbols[first].name.clone());
    }

    let mut memory = LinearMemory::default();
    for data in &parts.datas {
        if let Some((0, offset)) = &data.place
            && let [(Op::I32Const | Op::I64Const, address)] = offset[..]
        {
            memory.segments.push((address as u64, data.items.clone()));
        }
    }
    memory.segments.sort_by_key(|&(address, _)| address);
    unit.linear_memory = Some(memory);
    if !parts.memories.is_empty() {
        unit.prologue = format!("{}u8 *memory;\n", if is_whole { "" } else { "extern " });
    }
    if is_whole {
        instance::write(&mut unit, &module, &names, &values);
    }
    Ok(unit)
}

/// A module, whose symbols are its functions, then its globals, then the helpers.
struct Module<'a> {
    parts: &'a Parts,
    /// The type that holds an address in any of its memories and tables.
    address: Type,
    /// For an import that has the names of an earlier one, that one.
    repeated: FxHashMap<Symbol, Symbol>,
}

impl Module<'_> {
    fn new(parts: &Parts) -> Module<'_> {
        let stores = parts.memories.iter().chain(&parts.tables);
        let address = stores.map(|store| store.address).max().unwrap_or(Type::I32);
        let mut module = Module { parts, address, repeated: FxHashMap::default() };
        let mut firsts = FxHashMap::default();
        for link in &parts.imports {
            if matches!(link.kind, IndexKind::Func | IndexKind::Global) {
                let symbol = module.symbol(link.kind, link.index);
                let first = *firsts.entry((&link.module, &link.name, link.kind)).or_insert(symbol);
                module.repeated.extend((first != symbol).then_some((symbol, first)));
            }
        }
        module
    }

    /// The variable of a global. One that is imported twice is one variable.
    fn variable(&self, global: u32) -> Symbol {
        let symbol = self.symbol(IndexKind::Global, global);
        let ty = |symbol: Symbol| self.parts.globals[symbol.index() - self.parts.funcs.len()].ty;
        self.repeated
            .get(&symbol)
            .copied()
            .filter(|&first| ty(first) == ty(symbol))
            .unwrap_or(symbol)
    }

    fn symbol(&self, kind: IndexKind, index: u32) -> Symbol {
        let first = if kind == IndexKind::Global { self.parts.funcs.len() } else { 0 };
        Symbol::new(first + index as usize)
    }

    fn helper(&self, op: Op) -> (Symbol, &'static helpers::Helper) {
        let position = helpers::ALL.iter().position(|helper| helper.op == op);
        let position = position.expect("the operator has a helper");
        let first = self.parts.funcs.len() + self.parts.globals.len();
        (Symbol::new(first + position), &helpers::ALL[position])
    }
}

/// What stands for a type in a unit, which has no references.
fn machine_type(ty: Type) -> Type {
    if ty.is_reference() { Type::I64 } else { ty }
}

fn signature(ty: &FuncType) -> Signature {
    let kinds = |types: &[Type]| types.iter().map(|&ty| Kind::Plain(machine_type(ty))).collect();
    Signature { params: kinds(&ty.params), results: kinds(&ty.results), ..Signature::default() }
}
