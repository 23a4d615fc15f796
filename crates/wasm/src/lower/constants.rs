//! Writing a long number as a short one and an operator.

use crate::code::constant_size;
use phial_ir::Op::*;
use phial_ir::{Inst, Type, eval};

/// Gives `emit` the fewest bytes that push a number. Engines fold the conversion or shift again.
#[inline]
pub(super) fn spell_constant(constant: Inst, mut emit: impl FnMut(Inst)) {
    let size = constant_size(&constant);
    if size < 5 {
        return emit(constant);
    }
    let (bits, zeros) = (constant.imm, constant.imm.trailing_zeros() % 64);
    let via = |narrow, ty, widen| {
        let narrow = eval::fold(narrow, &[bits])?;
        (eval::fold(widen, &[narrow]) == Some(bits))
            .then(|| (Inst::number(ty, narrow), None, widen))
    };
    let shorter = match constant.op {
        F32Const => via(I32TruncF32S, Type::I32, F32ConvertI32S),
        F64Const => via(I32TruncF64S, Type::I32, F64ConvertI32S)
            .or_else(|| via(F32DemoteF64, Type::F32, F64PromoteF32)),
        _ => {
            let number = |bits: i64| Inst::number(Type::I64, bits as u64);
            Some((number(bits as i64 >> zeros), Some(number(zeros.into())), I64Shl))
        }
    };
    match shorter {
        Some((first, second, op)) if constant_size(&first) + second.map_or(1, |_| 4) < size => {
            [first].into_iter().chain(second).chain([Inst::plain(op)]).for_each(emit);
        }
        _ => emit(constant),
    }
}
