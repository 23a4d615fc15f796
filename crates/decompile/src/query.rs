//! Small questions about the IR that several steps ask.

use phial_ir::Op::{self, *};
use phial_ir::{Edge, Function, Table, Type, Value};

/// An integer constant, sign-extended.
pub(crate) fn integer(f: &Function, value: Value) -> Option<i64> {
    match f[value].op {
        I32Const => Some(i64::from(f[value].imm as i32)),
        I64Const => Some(f[value].imm as i64),
        _ => None,
    }
}

/// The bits of an integer type.
pub(crate) fn width(ty: Type) -> u32 {
    if ty == Type::I32 { 32 } else { 64 }
}

/// Whether an operator gives a truth value.
pub(crate) fn is_test(op: Op) -> bool {
    op.info().negated.is_some()
        || matches!(op, I32Eqz | I64Eqz)
        || matches!(op, F32Lt | F32Gt | F32Le | F32Ge | F64Lt | F64Gt | F64Le | F64Ge)
}

/// The operands that an edge out of a block gives to the phis of its target.
pub(crate) fn phi_args(f: &Function, edge: Edge) -> Vec<Value> {
    f[edge.block].phis.iter().map(|&phi| f.args(phi)[edge.index as usize]).collect()
}

/// Whether an instruction may run where it did not. A division or a helper may have no effects
/// only because a test before it excludes the operands that it would fault on.
pub(crate) fn may_run_early(f: &Function, value: Value) -> bool {
    let inst = &f[value];
    inst.effects.is_empty() && !inst.op.is_integer_division() && inst.op != Call
}

/// The index of each instruction in its block.
pub(crate) fn positions(f: &Function) -> Table<Value, u32> {
    let mut positions = f.value_table(0);
    for block in f.blocks() {
        (0..).zip(&f[block].insts).for_each(|(index, &value)| positions[value] = index);
    }
    positions
}
