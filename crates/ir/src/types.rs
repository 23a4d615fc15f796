//! The types of values.

use std::fmt;

/// The type of a value: a number, a vector, a reference or several results.
///
/// A reference's heap type is a number that only the Wasm reader and writer interpret.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(u32);

const REFERENCE: u32 = 1 << 31;
const NULLABLE: u32 = 1 << 30;
const TUPLE: u32 = 1 << 29;

impl Type {
    /// No value.
    pub const VOID: Type = Type(0);
    /// A 32-bit integer.
    pub const I32: Type = Type(1);
    /// A 64-bit integer.
    pub const I64: Type = Type(2);
    /// A 32-bit float.
    pub const F32: Type = Type(3);
    /// A 64-bit float.
    pub const F64: Type = Type(4);
    /// A 128-bit vector.
    pub const V128: Type = Type(5);
    /// In the operator table only: a type that the immediate or the operands decide.
    pub const ANY: Type = Type(6);

    /// A reference to the heap type numbered `heap`.
    pub const fn reference(heap: u32, nullable: bool) -> Type {
        Type(REFERENCE | if nullable { NULLABLE } else { 0 } | heap)
    }

    /// The type of an instruction with these results: void, the one type, or a tuple.
    pub fn of_results(results: &[Type]) -> Type {
        match results {
            [] => Type::VOID,
            [one] => *one,
            _ => Type(TUPLE | results.len() as u32),
        }
    }

    /// How many values an instruction of this type produces.
    #[inline]
    pub fn arity(self) -> usize {
        if self.is_tuple() { (self.0 & !TUPLE) as usize } else { usize::from(self != Type::VOID) }
    }

    /// Whether this stands for several results, which [`Op::Pick`](crate::Op::Pick) takes apart.
    #[inline]
    pub fn is_tuple(self) -> bool {
        self.0 & (REFERENCE | TUPLE) == TUPLE
    }

    /// Whether this is `i32` or `i64`.
    #[inline]
    pub fn is_int(self) -> bool {
        self == Type::I32 || self == Type::I64
    }

    /// Whether this is a reference.
    #[inline]
    pub fn is_reference(self) -> bool {
        self.0 & REFERENCE != 0
    }

    /// Whether this is a reference that cannot be null, and so has no zero value.
    #[inline]
    pub fn is_non_null(self) -> bool {
        self.0 & (REFERENCE | NULLABLE) == REFERENCE
    }

    /// The heap type of a reference.
    pub fn heap(self) -> u32 {
        self.0 & !(REFERENCE | NULLABLE)
    }

    /// This reference type with the given nullability.
    pub fn with_null(self, nullable: bool) -> Type {
        Type::reference(self.heap(), nullable)
    }

    /// The type as a number, to keep in an immediate.
    pub fn to_bits(self) -> u32 {
        self.0
    }

    /// The inverse of [`Type::to_bits`].
    pub fn from_bits(bits: u32) -> Type {
        Type(bits)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_reference() {
            write!(f, "ref{}.{}", if self.is_non_null() { "" } else { ".null" }, self.heap())
        } else if self.is_tuple() {
            write!(f, "tuple{}", self.arity())
        } else {
            f.write_str(["void", "i32", "i64", "f32", "f64", "v128", "any"][self.0 as usize])
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
