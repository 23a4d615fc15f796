//! Wasm's types as the IR's.

use phial_ir::Type;
use wasmparser::{AbstractHeapType, HeapType, RefType, StorageType, ValType};

/// The numbering of heap types: an abstract type is its binary code, and defined types follow.
pub(crate) mod heap {
    pub const EXN: u32 = 0x69;
    pub const I31: u32 = 0x6c;
    pub const ANY: u32 = 0x6e;
    pub const EXTERN: u32 = 0x6f;
    const FIRST_DEFINED: u32 = 0x80;

    /// The heap type of type definition `index`.
    pub fn defined(index: u32) -> u32 {
        FIRST_DEFINED + index
    }

    /// The type definition that a heap type names, unless it is abstract.
    pub fn index(heap: u32) -> Option<u32> {
        heap.checked_sub(FIRST_DEFINED)
    }
}

/// The type definition that a value type names, if any.
pub(crate) fn definition(ty: Type) -> Option<u32> {
    ty.is_reference().then(|| heap::index(ty.heap())).flatten()
}

pub(crate) fn value_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 => Type::I32,
        ValType::I64 => Type::I64,
        ValType::F32 => Type::F32,
        ValType::F64 => Type::F64,
        ValType::V128 => Type::V128,
        ValType::Ref(ty) => reference_type(ty),
    }
}

pub(crate) fn reference_type(ty: RefType) -> Type {
    let heap = match ty.heap_type() {
        HeapType::Concrete(index) | HeapType::Exact(index) => {
            heap::defined(index.as_module_index().expect("the parser gives module indices"))
        }
        HeapType::Abstract { ty, .. } => match ty {
            AbstractHeapType::Cont => 0x68,
            AbstractHeapType::Exn => heap::EXN,
            AbstractHeapType::Array => 0x6a,
            AbstractHeapType::Struct => 0x6b,
            AbstractHeapType::I31 => heap::I31,
            AbstractHeapType::Eq => 0x6d,
            AbstractHeapType::Any => heap::ANY,
            AbstractHeapType::Extern => heap::EXTERN,
            AbstractHeapType::Func => 0x70,
            AbstractHeapType::None => 0x71,
            AbstractHeapType::NoExtern => 0x72,
            AbstractHeapType::NoFunc => 0x73,
            AbstractHeapType::NoExn => 0x74,
            AbstractHeapType::NoCont => 0x75,
        },
    };
    Type::reference(heap, ty.is_nullable())
}

/// The type that reading a field gives.
pub(crate) fn unpacked(ty: StorageType) -> Type {
    value_type(ty.unpack())
}

/// The type of a memory's or table's addresses.
pub(crate) fn address_type(is_64: bool) -> Type {
    if is_64 { Type::I64 } else { Type::I32 }
}
