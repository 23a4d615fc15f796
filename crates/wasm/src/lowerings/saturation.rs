//! A saturating conversion as a function that guards the one that traps.

use crate::module::Module;
use phial_ir::{Op, Type};

/// For a saturating conversion: the one that traps, and whether the result is signed.
pub(super) fn trapping(op: Op) -> Option<(Op, bool)> {
    use Op::*;
    Some(match op {
        I32TruncSatF32S => (I32TruncF32S, true),
        I32TruncSatF32U => (I32TruncF32U, false),
        I32TruncSatF64S => (I32TruncF64S, true),
        I32TruncSatF64U => (I32TruncF64U, false),
        I64TruncSatF32S => (I64TruncF32S, true),
        I64TruncSatF32U => (I64TruncF32U, false),
        I64TruncSatF64S => (I64TruncF64S, true),
        I64TruncSatF64U => (I64TruncF64U, false),
        _ => return None,
    })
}

/// Defines the function that stands for `op`.
pub(super) fn add(module: &mut Module<'_>, op: Op) -> u32 {
    let (convert, is_signed) = trapping(op).expect("the conversion saturates");
    let (float, int) = (op.info().params.expect("it has one operand")[0], op.info().result);
    let bits = if int == Type::I32 { 32 } else { 64 } - u32::from(is_signed);
    // Both bounds are exact in either float type, being zero or a power of two.
    let end = 1i128 << bits;
    let (least, most) = (if is_signed { -end } else { 0 }, end - 1);
    // What is left is too small, or NaN.
    let rest = match is_signed {
        true => format!(
            "(select ({int}.const {least}) ({int}.const 0) ({float}.eq (local.get $x) (local.get $x)))"
        ),
        false => format!("({int}.const 0)"),
    };
    let text = format!(
        "(if ({float}.ge (local.get $x) ({float}.const {end})) (then (return ({int}.const {most}))))
         (if ({float}.gt (local.get $x) ({float}.const {least}))
           (then (return ({convert} (local.get $x)))))
         {rest}"
    );
    module.add_snippet(&op.to_string(), &[("$x", float)], &[int], &text)
}
