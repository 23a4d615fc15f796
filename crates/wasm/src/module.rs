//! A module between reading and writing.
//!
//! Indices never change while the passes run. A pass that removes or reorders definitions changes
//! only [`Module::order`], and the writer renumbers.

mod edit;
mod exposure;
mod names;
mod numbering;
mod read;
mod segments;
mod types;
mod uses;
mod write;

pub(crate) use exposure::{Exposure, reads_table};
pub(crate) use names::{DebugNames, function_names, names_for_flags};

use crate::code::{BlockType, Code};
use crate::debug::Inlinings;
use crate::features::Features;
use crate::types::value_type;
use phial_ir::{Effects, IndexKind, Inst, Op, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::ops::{Index, IndexMut, Range};
use wasmparser::{
    CompositeInnerType, FieldType, GlobalType, MemoryType, RefType, SubType, TableType,
};

/// Every kind of definition.
pub(crate) const KINDS: [IndexKind; 8] = {
    use IndexKind::*;
    [Type, Func, Table, Memory, Global, Tag, Elem, Data]
};

/// The bytes that a function takes besides its body: its size and its type.
pub(crate) const FUNCTION_BYTES: usize = 2;

/// One `T` for each kind of definition.
#[derive(Clone, Debug, Default)]
pub(crate) struct ByKind<T>([T; KINDS.len()]);

impl<T> ByKind<T> {
    pub fn new(make: impl FnMut(IndexKind) -> T) -> ByKind<T> {
        ByKind(KINDS.map(make))
    }
}

impl<T> Index<IndexKind> for ByKind<T> {
    type Output = T;

    fn index(&self, kind: IndexKind) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<IndexKind> for ByKind<T> {
    fn index_mut(&mut self, kind: IndexKind) -> &mut T {
        &mut self.0[kind as usize]
    }
}

/// A type definition.
#[derive(Clone)]
pub(crate) struct TypeDef {
    pub sub: SubType,
    /// Its recursion group, which stays or goes as a whole.
    pub group: Range<u32>,
    /// The first definition of the same type, which is the only one written.
    pub canonical: u32,
    /// For a function type, its signature.
    pub params: Vec<Type>,
    pub results: Vec<Type>,
}

#[derive(Clone)]
pub(crate) struct Func {
    pub ty: u32,
    /// `None` for an import.
    pub body: Option<Body>,
}

/// A function's declarations and instructions.
#[derive(Clone)]
pub(crate) struct Body {
    pub code: Code,
    /// For each local, the input's local that it stands for; `None` if they are the input's own.
    pub sources: Option<Vec<Option<u32>>>,
}

#[derive(Clone)]
pub(crate) struct Table {
    pub ty: TableType,
    pub init: Option<Code>,
}

#[derive(Clone)]
pub(crate) struct Global {
    pub ty: GlobalType,
    /// `None` for an import.
    pub init: Option<Code>,
}

/// When a segment is used.
#[derive(Clone)]
pub(crate) enum Mode {
    Passive,
    Active { target: u32, offset: Code },
    Declared,
}

#[derive(Clone)]
pub(crate) struct Elem {
    pub mode: Mode,
    pub items: Items,
}

#[derive(Clone)]
pub(crate) enum Items {
    Funcs(Vec<u32>),
    Exprs(RefType, Vec<Code>),
}

#[derive(Clone)]
pub(crate) struct Data<'a> {
    pub mode: Mode,
    pub bytes: Cow<'a, [u8]>,
}

#[derive(Clone)]
pub(crate) struct Import<'a> {
    pub module: &'a str,
    pub name: &'a str,
    pub kind: IndexKind,
    pub index: u32,
}

#[derive(Clone)]
pub(crate) struct Export<'a> {
    pub name: &'a str,
    pub kind: IndexKind,
    pub index: u32,
}

#[derive(Clone)]
pub(crate) struct Custom<'a> {
    pub name: &'a str,
    pub data: &'a [u8],
    /// The id of the standard section that it followed.
    pub after: Option<u8>,
}

#[derive(Clone, Default)]
pub(crate) struct Module<'a> {
    pub types: Vec<TypeDef>,
    pub funcs: Vec<Func>,
    pub tables: Vec<Table>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<Global>,
    /// The type of each tag.
    pub tags: Vec<u32>,
    pub elems: Vec<Elem>,
    pub datas: Vec<Data<'a>>,
    pub imports: Vec<Import<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<u32>,
    pub customs: Vec<Custom<'a>>,
    /// The input's name section, whether or not it is written.
    pub names: &'a [u8],
    /// The names of definitions that phial has added. They join the input's names of their kind.
    pub added_names: ByKind<FxHashMap<u32, String>>,
    pub features: Features,
    /// How many of each kind are imported. They have the lowest indices.
    pub imported: ByKind<u32>,
    /// The definitions to write, in order, imports first.
    pub order: ByKind<Vec<u32>>,
    /// The type `[] -> results` of each landing pad that receives several values.
    pub pad_types: FxHashMap<Vec<Type>, u32>,
    /// For each function that has been through SSA, a bit for each of its first parameters whose
    /// value is never used, though its local may be.
    pub dead_params: FxHashMap<usize, u64>,
    /// The functions that the caller forbids to inline.
    pub no_inline: FxHashSet<usize>,
    /// The functions that stay apart from all others: nothing is inlined into them, nor they anywhere,
    /// they merge with none, and they assume nothing of their callees.
    pub pinned: FxHashSet<usize>,
    /// Present if the bodies have marks, which lifting and lowering then carry.
    pub inlinings: Option<Inlinings>,
    /// Whether the marks also say where variables are.
    pub has_variables: bool,
    /// The first type of each distinct recursion group, by its encoding.
    groups: FxHashMap<Vec<u8>, u32>,
}

impl Module<'_> {
    /// How many definitions of a kind there are, written or not.
    pub fn count(&self, kind: IndexKind) -> usize {
        match kind {
            IndexKind::Type => self.types.len(),
            IndexKind::Func => self.funcs.len(),
            IndexKind::Table => self.tables.len(),
            IndexKind::Memory => self.memories.len(),
            IndexKind::Global => self.globals.len(),
            IndexKind::Tag => self.tags.len(),
            IndexKind::Elem => self.elems.len(),
            IndexKind::Data => self.datas.len(),
            IndexKind::Number => 0,
        }
    }

    /// The definitions of a kind that are written and not imported.
    pub fn defined(&self, kind: IndexKind) -> impl Iterator<Item = usize> + '_ {
        let own = self.order[kind].iter().filter(move |&&index| index >= self.imported[kind]);
        own.map(|&index| index as usize)
    }

    /// Whether each definition of a kind is in the order, imported or not.
    pub fn written(&self, kind: IndexKind) -> Vec<bool> {
        let mut written = vec![false; self.count(kind)];
        self.order[kind].iter().for_each(|&index| written[index as usize] = true);
        written
    }

    /// The body of a function that is not imported.
    pub fn body(&self, func: usize) -> &Body {
        self.funcs[func].body.as_ref().expect("the function is defined here")
    }

    /// The bytes of all the bodies that are written.
    pub fn code_size(&self) -> usize {
        self.defined(IndexKind::Func).map(|func| self.body(func).code.bytes.len()).sum()
    }

    pub fn is_dead_param(&self, func: usize, param: usize) -> bool {
        self.dead_params.get(&func).is_some_and(|dead| param < 64 && dead >> param & 1 == 1)
    }

    pub fn func_type(&self, func: u32) -> &TypeDef {
        &self.types[self.funcs[func as usize].ty as usize]
    }

    pub fn tag_params(&self, tag: u32) -> &[Type] {
        &self.types[self.tags[tag as usize] as usize].params
    }

    /// The effects of a `memory.size`. On a shared memory it is atomic, and sees other threads.
    pub fn size_effects(&self, inst: &Inst) -> Effects {
        let is_shared = self.memories[inst.index() as usize].shared;
        if is_shared { Effects::READ_MEMORY | Effects::WRITE_MEMORY } else { inst.effects }
    }

    /// How many operands an operator other than `return` takes, and for a call the callee's type.
    #[inline]
    pub fn operands(&self, inst: &Inst) -> (usize, Option<&TypeDef>) {
        let ty = || &self.types[inst.index() as usize];
        let (callee, target) = match (inst.op.info().params, inst.op) {
            (Some(params), _) => return (params.len(), None),
            (_, Op::Throw) => return (self.tag_params(inst.index()).len(), None),
            (_, Op::StructNew) => return (ty().fields().len(), None),
            (_, Op::ArrayNewFixed) => return (inst.second_index() as usize, None),
            (_, Op::Call | Op::ReturnCall) => (self.func_type(inst.index()), 0),
            _ => (ty(), 1),
        };
        (callee.params.len() + target, Some(callee))
    }

    /// The parameters and results of a block type.
    #[inline]
    pub fn signature<'s>(&'s self, ty: &'s BlockType) -> (&'s [Type], &'s [Type]) {
        match ty {
            BlockType::Empty => (&[], &[]),
            BlockType::Value(result) => (&[], std::slice::from_ref(result)),
            BlockType::Func(ty) => {
                (&self.types[*ty as usize].params, &self.types[*ty as usize].results)
            }
        }
    }
}

impl TypeDef {
    fn new(sub: SubType, group: Range<u32>, canonical: u32) -> TypeDef {
        let convert = |types: &[_]| types.iter().copied().map(value_type).collect();
        let (params, results) = match &sub.composite_type.inner {
            CompositeInnerType::Func(ty) => (convert(ty.params()), convert(ty.results())),
            _ => Default::default(),
        };
        TypeDef { sub, group, canonical, params, results }
    }

    /// The fields of a struct, or the one element of an array.
    pub fn fields(&self) -> &[FieldType] {
        match &self.sub.composite_type.inner {
            CompositeInnerType::Struct(ty) => &ty.fields,
            CompositeInnerType::Array(ty) => std::slice::from_ref(&ty.0),
            _ => &[],
        }
    }
}
