//! The integer operators that exist at both widths.

use phial_ir::Op::{self, *};
use phial_ir::Type;

#[rustfmt::skip]
const PAIRS: &[(Op, Op)] = &[
    (I32Eqz, I64Eqz), (I32Eq, I64Eq), (I32Ne, I64Ne),
    (I32LtS, I64LtS), (I32LtU, I64LtU), (I32GtS, I64GtS), (I32GtU, I64GtU),
    (I32LeS, I64LeS), (I32LeU, I64LeU), (I32GeS, I64GeS), (I32GeU, I64GeU),
    (I32Clz, I64Clz), (I32Ctz, I64Ctz), (I32Popcnt, I64Popcnt),
    (I32Add, I64Add), (I32Sub, I64Sub), (I32Mul, I64Mul),
    (I32DivS, I64DivS), (I32DivU, I64DivU), (I32RemS, I64RemS), (I32RemU, I64RemU),
    (I32And, I64And), (I32Or, I64Or), (I32Xor, I64Xor),
    (I32Shl, I64Shl), (I32ShrS, I64ShrS), (I32ShrU, I64ShrU), (I32Rotl, I64Rotl), (I32Rotr, I64Rotr),
    (I32Extend8S, I64Extend8S), (I32Extend16S, I64Extend16S),
];

/// For each operator, its `i32` and `i64` forms; or itself twice.
static FORMS: [(Op, Op); Op::ALL.len()] = {
    let mut forms = [(Nop, Nop); Op::ALL.len()];
    let mut i = 0;
    while i < forms.len() {
        forms[i] = (Op::ALL[i], Op::ALL[i]);
        i += 1;
    }
    i = 0;
    while i < PAIRS.len() {
        forms[PAIRS[i].0 as usize] = PAIRS[i];
        forms[PAIRS[i].1 as usize] = PAIRS[i];
        i += 1;
    }
    forms
};

/// The `i32` form of an operator.
#[inline]
pub fn narrow(op: Op) -> Op {
    FORMS[op as usize].0
}

/// The form of an operator for operands of type `ty`.
#[inline]
pub fn sized(op: Op, ty: Type) -> Op {
    if ty == Type::I64 { FORMS[op as usize].1 } else { narrow(op) }
}
