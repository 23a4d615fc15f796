//! C functions for the operators that C has no operator for.
//!
//! Each is exact to Wasm's semantics, has no undefined behaviour, calls no other routine and links
//! without libm. Operands come in the IR's order. An address is a `void *`, with the static offset
//! already added; a lane is a last `int`, and the lanes of a shuffle are a last `v128`.

mod atomic;
mod scalar;
#[cfg(test)]
mod tests;
mod vector;

use phial_ir::{Op, Type};
use std::sync::LazyLock;

/// A `static inline` C function.
#[derive(Clone, Debug)]
pub(crate) struct Routine {
    /// What to call.
    pub name: String,
    /// Its definition, which ends in a newline.
    pub source: String,
    /// Whether its result is a signed integer.
    pub is_signed: bool,
}

/// The function that computes `op`, unless C has an operator for it.
pub(crate) fn definition(op: Op) -> Option<&'static Routine> {
    static ALL: LazyLock<Vec<Option<Routine>>> =
        LazyLock::new(|| Op::ALL.iter().map(|&op| write(op)).collect());
    ALL[op as usize].as_ref()
}

fn write(op: Op) -> Option<Routine> {
    let info = op.info();
    if info.name.contains("atomic") {
        atomic::definition(op)
    } else if info.result == Type::V128 || info.params?.contains(&Type::V128) {
        vector::definition(op)
    } else {
        scalar::definition(op)
    }
}

/// The names of all routines.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    Op::ALL.iter().filter_map(|&op| Some(definition(op)?.name.as_str()))
}

impl Routine {
    /// The function with these statements, one to a line.
    pub fn new(result: &str, name: &str, params: &str, body: &str) -> Routine {
        let indent = |line: &str| if line.starts_with('#') { "" } else { "    " };
        let body: String = body.lines().map(|line| format!("{}{line}\n", indent(line))).collect();
        let source = format!("static inline {result} {name}({params}) {{\n{body}}}\n");
        Routine { name: name.into(), source, is_signed: result.starts_with('i') }
    }
}

/// The C type of a value that has no sign of its own.
pub(crate) fn c_type(ty: Type) -> &'static str {
    match ty {
        Type::VOID => "void",
        Type::I32 => "u32",
        Type::F32 => "f32",
        Type::F64 => "f64",
        Type::V128 => "v128",
        _ => "u64",
    }
}

/// The first number in `text`.
fn first_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}
