//! The operators that become calls to the functions of memory.c and tables.c.

use crate::runtime::c_type;
use crate::unit::{Kind, Signature};
use phial_ir::{Op, Type};

/// A function of the instance. It takes the operator's indices, then its operands.
pub(super) struct Helper {
    pub op: Op,
    pub name: &'static str,
    /// How many of the operator's indices it takes. There is only one memory.
    pub indices: usize,
    /// A letter for each operand: an address or a size, an `i32`, or a reference.
    operands: &'static str,
    /// The same for the result, if any; or `p` for a pointer to code.
    result: &'static str,
}

const fn row(op: Op, name: &'static str, indices: usize, types: [&'static str; 2]) -> Helper {
    Helper { op, name, indices, operands: types[0], result: types[1] }
}

pub(super) const ALL: &[Helper] = &[
    row(Op::MemorySize, "memory_size", 0, ["", "a"]),
    row(Op::MemoryGrow, "memory_grow", 0, ["a", "a"]),
    row(Op::MemoryCopy, "memory_copy", 0, ["aaa", ""]),
    row(Op::MemoryFill, "memory_fill", 0, ["aia", ""]),
    row(Op::MemoryInit, "memory_init", 1, ["aii", ""]),
    row(Op::DataDrop, "data_drop", 1, ["", ""]),
    row(Op::TableGet, "table_get", 1, ["a", "r"]),
    row(Op::TableSet, "table_set", 1, ["ar", ""]),
    row(Op::TableSize, "table_size", 1, ["", "a"]),
    row(Op::TableGrow, "table_grow", 1, ["ra", "a"]),
    row(Op::TableFill, "table_fill", 1, ["ara", ""]),
    row(Op::TableCopy, "table_copy", 2, ["aaa", ""]),
    row(Op::TableInit, "table_init", 2, ["aii", ""]),
    row(Op::ElemDrop, "elem_drop", 1, ["", ""]),
    row(Op::RefAsNonNull, "non_null", 0, ["r", "r"]),
    // These find the code to call.
    row(Op::CallIndirect, "function_at", 2, ["a", "p"]),
    row(Op::CallRef, "function_of", 0, ["r", "p"]),
];

impl Helper {
    /// Its signature in a module whose addresses have this type.
    pub fn signature(&self, address: Type) -> Signature {
        let kind = |letter| match letter {
            'a' => Kind::Unsigned(address),
            'i' => Kind::Unsigned(Type::I32),
            'r' => Kind::Unsigned(Type::I64),
            _ => Kind::Pointer,
        };
        let params = std::iter::repeat_n('i', self.indices).chain(self.operands.chars());
        let results = self.result.chars().map(kind).collect();
        Signature { params: params.map(kind).collect(), results, ..Signature::default() }
    }

    /// Its declaration, for a file that does or does not define it.
    pub fn prototype(&self, signature: &Signature, is_defined: bool) -> String {
        let params: Vec<_> = signature.params.iter().map(|kind| c_type(kind.ty())).collect();
        let params = if params.is_empty() { "void".into() } else { params.join(", ") };
        let result = match signature.results.first() {
            Some(Kind::Pointer) => "void *".into(),
            result => format!("{} ", c_type(result.map_or(Type::VOID, |kind| kind.ty()))),
        };
        let storage = if is_defined { "static inline " } else { "" };
        format!("{storage}{result}{}({params});\n", self.name)
    }
}
