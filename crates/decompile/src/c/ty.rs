//! The C types that are written.
//!
//! Every type that memory is accessed through may alias any other and has no alignment, so a wrong
//! guess at a type costs a cast and never changes what the program does.

use crate::unit::Kind;
use phial_ir::{Op, Type};
use phial_passes::access_size;
use std::fmt;

/// An index into the list of all structs.
pub(super) type StructId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Default)]
pub(super) enum Ty {
    #[default]
    Void,
    Int(Int),
    /// By its bytes.
    Float(u8),
    Vector,
    /// The name of a function.
    Code,
    /// Several results, by their index in the program's list.
    Tuple(u32),
    Pointer(Pointee),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Int {
    pub bytes: u8,
    pub is_signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pointee {
    Void,
    Int(Int),
    Float(u8),
    Vector,
    /// A `void *`.
    Pointer,
    /// A `char *`.
    Text,
    Struct(StructId),
}

impl Int {
    pub const CHAR: Int = Int { bytes: 1, is_signed: true };
    pub const I32: Int = Int { bytes: 4, is_signed: true };
    pub const I64: Int = Int { bytes: 8, is_signed: true };

    /// The type as wide as an integer of the IR.
    pub fn of(ty: Type, is_signed: bool) -> Int {
        Int { bytes: if ty == Type::I32 { 4 } else { 8 }, is_signed }
    }

    pub fn with_sign(self, is_signed: bool) -> Int {
        Int { is_signed, ..self }
    }

    /// After the integer promotions.
    pub fn promoted(self) -> Int {
        if self.bytes < 4 { Int::I32 } else { self }
    }

    /// After the usual arithmetic conversions.
    pub fn common(self, other: Int) -> Int {
        let rank = |int: &Int| (int.bytes, !int.is_signed);
        std::cmp::max_by_key(self.promoted(), other.promoted(), rank)
    }

    /// The number of this type that has the low bits of `value`.
    pub fn wrap(self, value: i128) -> i128 {
        let spare = 128 - 8 * u32::from(self.bytes);
        if self.is_signed {
            value << spare >> spare
        } else {
            ((value as u128) << spare >> spare) as i128
        }
    }
}

impl From<Int> for Ty {
    fn from(int: Int) -> Ty {
        Ty::Int(int)
    }
}

impl Ty {
    pub const INT: Ty = Ty::Int(Int::I32);
    pub const U64: Ty = Ty::Int(Int { bytes: 8, is_signed: false });
    pub const TEXT: Ty = Ty::Pointer(Pointee::Int(Int::CHAR));
    pub const ADDRESS: Ty = Ty::Pointer(Pointee::Void);

    /// The type for a single value of the IR, when nothing more is known.
    pub fn of(ty: Type) -> Ty {
        match ty {
            Type::I32 | Type::I64 => Int::of(ty, false).into(),
            Type::F32 => Ty::Float(4),
            Type::F64 => Ty::Float(8),
            Type::V128 => Ty::Vector,
            _ => Ty::Void,
        }
    }

    pub fn of_kind(kind: Kind) -> Ty {
        match kind {
            Kind::Plain(ty) | Kind::Unsigned(ty) => Ty::of(ty),
            Kind::Signed(ty) => Int::of(ty, true).into(),
            Kind::Pointer | Kind::ConstPointer => Ty::ADDRESS,
            Kind::Chars | Kind::Text => Ty::TEXT,
            Kind::Texts => Ty::Pointer(Pointee::Text),
        }
    }

    /// What a plain load or store moves. It is signed only if the load extends the sign.
    pub fn accessed(op: Op) -> Option<Ty> {
        use Op::*;
        let bytes = access_size(op)? as u8;
        Some(match op {
            F32Load | F32Store | F64Load | F64Store => Ty::Float(bytes),
            V128Load | V128Store => Ty::Vector,
            I32Load8S | I32Load16S | I64Load8S | I64Load16S | I64Load32S => {
                Int { bytes, is_signed: true }.into()
            }
            _ => Int { bytes, is_signed: false }.into(),
        })
    }

    pub fn int(self) -> Option<Int> {
        if let Ty::Int(int) = self { Some(int) } else { None }
    }

    pub fn pointee(self) -> Option<Pointee> {
        if let Ty::Pointer(pointee) = self { Some(pointee) } else { None }
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Ty::Pointer(_) | Ty::Code)
    }

    pub fn size(self) -> u32 {
        match self {
            Ty::Int(Int { bytes, .. }) | Ty::Float(bytes) => bytes.into(),
            Ty::Vector => 16,
            _ => 8,
        }
    }

    /// The type with its sign and its pointee forgotten. An lvalue serves any access of its cell.
    pub fn cell(self) -> Ty {
        match self {
            Ty::Int(int) => int.with_sign(false).into(),
            Ty::Pointer(_) | Ty::Code => Ty::U64,
            other => other,
        }
    }

    /// The nearest type that points to this one.
    pub fn pointer(self) -> Ty {
        Ty::Pointer(match self {
            Ty::Int(int) => Pointee::Int(int),
            Ty::Float(bytes) => Pointee::Float(bytes),
            Ty::Vector => Pointee::Vector,
            Ty::TEXT => Pointee::Text,
            Ty::Pointer(_) | Ty::Code => Pointee::Pointer,
            Ty::Void | Ty::Tuple(_) => Pointee::Void,
        })
    }

    /// The declaration of `name`, without a semicolon.
    pub fn declare(self, name: &str) -> String {
        format!("{self}{}{name}", if self.pointee().is_some() { "" } else { " " })
    }
}

impl Pointee {
    /// The type of `*p`, unless that is void or a struct.
    pub fn element(self) -> Option<Ty> {
        Some(match self {
            Pointee::Int(int) => int.into(),
            Pointee::Float(bytes) => Ty::Float(bytes),
            Pointee::Vector => Ty::Vector,
            Pointee::Pointer => Ty::ADDRESS,
            Pointee::Text => Ty::TEXT,
            Pointee::Void | Pointee::Struct(_) => return None,
        })
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Ty::Void => f.write_str("void"),
            Ty::Int(Int::CHAR) => f.write_str("char"),
            Ty::Int(int) => write!(f, "{}{}", if int.is_signed { 'i' } else { 'u' }, int.bytes * 8),
            Ty::Float(bytes) => write!(f, "f{}", bytes * 8),
            Ty::Vector => f.write_str("v128"),
            Ty::Tuple(index) => write!(f, "struct results{}", index + 1),
            Ty::Code => f.write_str("ptr"),
            Ty::Pointer(pointee) => write!(f, "{pointee} *"),
        }
    }
}

impl fmt::Display for Pointee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Pointee::Pointer => f.write_str("ptr"),
            Pointee::Text => f.write_str("str"),
            Pointee::Struct(id) => write!(f, "struct s{}", id + 1),
            other => other.element().unwrap_or(Ty::Void).fmt(f),
        }
    }
}
