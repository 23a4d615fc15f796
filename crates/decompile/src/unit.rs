//! A translation unit: what each front end makes, and what the C writer takes.
//!
//! # What a body may hold
//!
//! A [`Body`] is a function of the core IR, with variables or in SSA form, in any block order and
//! possibly irreducible. It has no regions, no references and no tail calls. The writer runs the
//! ordinary passes on it, so it may be untidy, but its types are final: a value that is 32 bits wide
//! should be an `i32`, and a scalar float an `f32` or `f64`.
//!
//! | instruction | immediate | meaning |
//! |---|---|---|
//! | `address` | symbol, offset | the address of a function, or of a byte near an [`Object`] |
//! | `frame` | area, offset | the address of a byte near one of [`Body::areas`] |
//! | loads, stores | static offset | of the process's memory, or see [`Unit::linear_memory`] |
//! | `global.get`, `global.set` | symbol | of a [`Definition::Variable`] |
//! | `call` | symbol, site | operands past the callee's parameters are variadic |
//! | `call_indirect` | site | the last operand is the address of the code |
//! | `va_start` | | fills the `va_list` that its operand points to |
//! | `unreachable` | | traps, unless it follows a call that never returns |
//!
//! A site is an index into [`Body::sites`]. Several results are a tuple with its `pick`s. A call may
//! carry fewer effects than the operator's, so a pure [`Definition::Helper`] works as an operator
//! that the table lacks. A division that has lost its `TRAP` effect is written with C's operator,
//! and one that keeps it is checked.

use cranelift_entity::{PrimaryMap, entity_impl};
use phial_ir::{Function, Inst, Op, Type};
use std::borrow::Cow;
use std::ops::Range;

/// A function or a piece of data.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(u32);
entity_impl!(Symbol, "symbol");

impl Symbol {
    /// The instruction that gives this symbol's address plus `offset`.
    pub fn address(self, offset: i32) -> Inst {
        Inst::new(Op::Address, Type::I64, Inst::pair(self.0, offset as u32))
    }
}

/// A whole program or library.
#[derive(Debug, Default)]
pub struct Unit {
    /// Everything that has a name. Functions are written in this order.
    pub symbols: PrimaryMap<Symbol, SymbolData>,
    /// Set for Wasm, where an address is an offset from the `u8 *memory` that the prologue declares.
    pub linear_memory: Option<LinearMemory>,
    /// The functions that a pointer may call with other types than their own, as the ABI allows.
    /// They get the attribute `CALLBACK`, which the prologue defines.
    pub callbacks: rustc_hash::FxHashSet<Symbol>,
    /// C that goes after the type names and before the declarations.
    pub prologue: String,
    /// C that goes last.
    pub epilogue: String,
}

/// What is known of a Wasm memory.
#[derive(Debug, Default)]
pub struct LinearMemory {
    /// Its first contents by address, in order. They only explain constants, in comments.
    pub segments: Vec<(u64, Vec<u8>)>,
}

/// The name and the definition of a symbol.
#[derive(Debug)]
pub struct SymbolData {
    /// A unique C identifier, from [`Identifiers`](crate::Identifiers).
    pub name: String,
    /// The name that the linker must see, if that is not `name`.
    pub link_name: Option<String>,
    /// Its address or index in the input.
    pub address: Option<u64>,
    /// Who can see it.
    pub linkage: Linkage,
    /// What it is.
    pub definition: Definition,
}

/// Who can see a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// This file alone.
    Internal,
    /// Everyone. The symbol is written even if nothing here refers to it.
    Exported,
    /// It is defined elsewhere.
    Imported,
    /// It is defined elsewhere, or else its address is null.
    Weak,
    /// A function of this file that runs before `main`, in the order of the symbols.
    Constructor,
    /// A function of this file that runs after `main`.
    Destructor,
}

impl Linkage {
    /// Whether the symbol is defined elsewhere.
    pub fn is_imported(self) -> bool {
        matches!(self, Linkage::Imported | Linkage::Weak)
    }
}

/// What a symbol is.
#[derive(Debug)]
pub enum Definition {
    /// Code.
    Function(Signature, Code),
    /// Memory.
    Object(Object),
    /// A number that has no address, such as a Wasm global, with its first bits.
    Variable(Type, u128),
    /// A function or macro that this C defines, written only if it is used. An empty text means
    /// that the compiler has it built in.
    Helper(Signature, Cow<'static, str>),
}

/// The code of a function.
#[derive(Debug)]
pub enum Code {
    /// It is defined elsewhere.
    Absent,
    /// It was translated.
    Body(Box<Body>),
    /// It cannot be translated exactly, for this reason.
    Refused(String),
}

/// A function's instructions.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// The IR, whose parameter and result types are those of the signature.
    pub function: Function,
    /// The parts of the stack frame that stay in memory. No pointer strays from one to another.
    pub areas: Vec<Area>,
    /// What calls pass and receive.
    pub sites: Vec<Signature>,
    /// The input's names for variables of `function`, by index, where they are worth keeping. A
    /// parameter takes the name of the first variable that it is written to.
    pub variable_names: Vec<Option<String>>,
}

/// Bytes of a stack frame that keep their layout.
#[derive(Clone, Copy, Debug)]
pub struct Area {
    /// How many bytes.
    pub size: u32,
    /// The alignment of the first.
    pub align: u32,
}

/// Static bytes that keep their layout, since pointers may stray across all of them. The writer
/// divides them into members by their labels and by how they are used.
#[derive(Debug, Default)]
pub struct Object {
    /// How many bytes; 0 if it is imported and that is unknown.
    pub size: u32,
    /// The alignment of the first.
    pub align: u32,
    /// The first contents. The rest is zero.
    pub bytes: Vec<u8>,
    /// The addresses in it, each 8 bytes wide, in order.
    pub pointers: Vec<Pointer>,
    /// The input's names for parts of it, in order and disjoint.
    pub labels: Vec<Label>,
    /// Whether nothing writes it.
    pub is_constant: bool,
    /// Whether each thread has its own.
    pub is_thread_local: bool,
}

impl Object {
    /// The label that holds a byte.
    pub fn label_at(&self, offset: u32) -> Option<&Label> {
        let before = &self.labels[..self.labels.partition_point(|label| label.offset <= offset)];
        before.last().filter(|label| offset - label.offset < label.size)
    }

    /// Where the first label from `offset` on starts, or else the size.
    pub fn next_label(&self, offset: u32) -> u32 {
        let next = self.labels.get(self.labels.partition_point(|label| label.offset < offset));
        next.map_or(self.size, |label| label.offset)
    }

    /// The pointers that share a byte with a range.
    pub fn pointers_in(&self, bytes: Range<u32>) -> &[Pointer] {
        let rest = &self.pointers[self.pointers.partition_point(|p| p.offset + 8 <= bytes.start)..];
        &rest[..rest.partition_point(|pointer| pointer.offset < bytes.end)]
    }

    /// The pointer that starts at a byte.
    pub fn pointer_at(&self, offset: u32) -> Option<&Pointer> {
        self.pointers_in(offset..offset + 1).first().filter(|pointer| pointer.offset == offset)
    }

    /// Up to 16 bytes of the first contents, as a little-endian number.
    pub fn bits(&self, offset: u32, size: u32) -> u128 {
        let bytes = self.bytes.iter().skip(offset as usize).take(size as usize);
        bytes.rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
    }
}

/// An address in an [`Object`].
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    /// Where it is stored.
    pub offset: u32,
    /// What it points to.
    pub target: Symbol,
    /// How far from the start of the target.
    pub addend: i32,
}

/// A named part of an [`Object`].
#[derive(Clone, Debug)]
pub struct Label {
    /// A unique C identifier, from [`Identifiers`](crate::Identifiers).
    pub name: String,
    /// Its first byte.
    pub offset: u32,
    /// How many bytes.
    pub size: u32,
}

/// What a function takes and gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The parameters. At a site, every operand but an indirect call's target.
    pub params: Vec<Kind>,
    /// The results. Several are returned as a struct.
    pub results: Vec<Kind>,
    /// If it ends in `...`, how many parameters come before that; at least one.
    pub variadic: Option<usize>,
    /// Whether it never returns.
    pub never_returns: bool,
}

impl Signature {
    /// The parameters before any `...`.
    pub fn fixed(&self) -> &[Kind] {
        &self.params[..self.variadic.unwrap_or(self.params.len())]
    }
}

/// What is known of a parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Only its type in the IR. The writer infers the rest.
    Plain(Type),
    /// `int`, or `long` for an `i64`.
    Signed(Type),
    /// `unsigned`, or `unsigned long` for an `i64`.
    Unsigned(Type),
    /// `void *`.
    Pointer,
    /// `const void *`.
    ConstPointer,
    /// `char *`.
    Chars,
    /// `const char *`, where nothing past the terminator is read.
    Text,
    /// `char **`.
    Texts,
}

impl Kind {
    /// Its type in the IR.
    pub fn ty(self) -> Type {
        match self {
            Kind::Plain(ty) | Kind::Signed(ty) | Kind::Unsigned(ty) => ty,
            _ => Type::I64,
        }
    }
}

impl SymbolData {
    /// The signature of a function or a helper.
    pub fn signature(&self) -> Option<&Signature> {
        match &self.definition {
            Definition::Function(signature, _) | Definition::Helper(signature, _) => {
                Some(signature)
            }
            _ => None,
        }
    }
}
