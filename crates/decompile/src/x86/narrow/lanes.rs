//! Names what compilers spell with shuffles: one lane, one value in every lane, a pair of fields,
//! and the conversion of an unsigned integer.

use crate::x86::emit::{Editor, Emit, operand_of};
use phial_ir::Op::*;
use phial_ir::{Function, Table, Type, Value};

/// The halves that `value` is built from.
pub(super) fn joined(f: &Function, value: Value) -> Option<[Value; 2]> {
    let (I64x2ReplaceLane, 1, &[both, high]) = (f[value].op, f[value].imm, f.args(value)) else {
        return None;
    };
    Some([operand_of(f, I64x2Splat, both)?, high])
}

/// The vector that `movd` or `movq` makes of `low`.
pub(super) fn zero_extended(e: &mut Editor<'_>, low: Value) -> Value {
    if e.f[low].op == I64Load {
        return e.with(V128Load64Zero, e.f[low].imm, &[e.f.args(low)[0]]);
    }
    let zero = e.with_vector(V128Const, 0, &[]);
    let (op, lane) = match operand_of(e.f, I64ExtendI32U, low) {
        Some(word) => operand_of(e.f, I32ReinterpretF32, word)
            .map_or((I32x4ReplaceLane, word), |x| (F32x4ReplaceLane, x)),
        None => operand_of(e.f, I64ReinterpretF64, low)
            .map_or((I64x2ReplaceLane, low), |x| (F64x2ReplaceLane, x)),
    };
    e.with(op, 0, &[zero, lane])
}

/// The immediate of a shuffle or a constant.
fn bits(f: &Function, op: phial_ir::Op, value: Value) -> Option<u128> {
    (f[value].op == op).then(|| f.vectors[f[value].imm as usize])
}

/// The low half of a shuffle of scalars whose high half is unused, as when a compiler packs two
/// 32-bit fields for one store.
pub(super) fn scalar_half(
    e: &mut Editor<'_>,
    uses: &Table<Value, u32>,
    value: Value,
) -> Option<Value> {
    let shuffle = operand_of(e.f, I64x2ExtractLane, value).filter(|_| e.f[value].imm == 0)?;
    let sources = bits(e.f, I8x16Shuffle, shuffle).filter(|_| uses[shuffle] == 1)?.to_le_bytes();
    let part = |part: usize| {
        let bytes = &sources[4 * part..][..4];
        let first = usize::from(bytes[0]);
        let half = joined(e.f, e.f.args(shuffle)[first / 16])?[first % 16 / 8];
        let is_whole = first % 4 == 0 && bytes.windows(2).all(|pair| pair[1] == pair[0] + 1);
        (is_whole && e.f[half].op != I64x2ExtractLane).then_some((half, 8 * (first % 8) as u64))
    };
    let [low, high] = [part(0)?, part(1)?].map(|(half, shift)| {
        let shifted = e.op_int(I32ShrU, half, shift);
        let part = e.cast(shifted, Type::I32);
        e.cast(part, Type::I64)
    });
    let high = e.op_int(I32Shl, high, 32);
    Some(e.op(I32Or, &[low, high]))
}

/// A plainer form of `value`.
pub(super) fn simplify(e: &mut Editor<'_>, value: Value) -> Option<Value> {
    let source = *e.f.args(value).first()?;
    let (op, scale) = match (e.f[value].op, e.f[source].op) {
        (I8x16Shuffle, I32x4ReplaceLane | F32x4ReplaceLane) => return splat(e, value),
        (F64Add, F64x2ExtractLane) => return unsigned_conversion(e, value),
        (I32WrapI64, I64x2ExtractLane) => (I32x4ExtractLane, 2),
        (F32ReinterpretI32, I32x4ExtractLane) => (F32x4ExtractLane, 1),
        (F64ReinterpretI64, I64x2ExtractLane) => (F64x2ExtractLane, 1),
        _ => return None,
    };
    Some(e.with(op, scale * e.f[source].imm, &[e.f.args(source)[0]]))
}

fn splat(e: &mut Editor<'_>, shuffle: Value) -> Option<Value> {
    const EACH_LANE: u128 = u128::MAX / 0xffff_ffff;
    let (first, second) = (e.f.args(shuffle)[0], e.f.args(shuffle)[1]);
    let either = if first == second { 0x1010_1010 * EACH_LANE } else { 0 };
    let is_splat = bits(e.f, I8x16Shuffle, shuffle)? & !either == 0x0302_0100 * EACH_LANE
        && e.f[first].imm == 0;
    let op = if e.f[first].op == I32x4ReplaceLane { I32x4Splat } else { F32x4Splat };
    is_splat.then(|| e.with(op, 0, &[e.f.args(first)[1]]))
}

/// clang puts the halves of an integer under the exponents of 2^52 and 2^84, takes those powers
/// away, and adds what is left.
fn unsigned_conversion(e: &mut Editor<'_>, sum: Value) -> Option<Value> {
    let (f, &[a, b]) = (&*e.f, e.f.args(sum)) else { return None };
    let parts = operand_of(f, F64x2ExtractLane, b)
        .filter(|&x| x == f.args(a)[0] && f[a].imm != f[b].imm)?;
    let mixed = operand_of(f, F64x2Sub, parts)?;
    let whole = operand_of(f, I8x16Shuffle, mixed)
        .filter(|&x| (f[x].op, f[x].imm) == (I64x2ReplaceLane, 0))?;
    let is_idiom = bits(f, V128Const, f.args(parts)[1])?
        == 0x4530_0000_0000_0000_4330_0000_0000_0000
        && bits(f, V128Const, f.args(mixed)[1])? as u64 == 0x4530_0000_4330_0000
        && bits(f, I8x16Shuffle, mixed)? == 0x1716_1514_0706_0504_1312_1110_0302_0100;
    let integer = f.args(whole)[1];
    is_idiom.then(|| e.with(F64ConvertI64U, 0, &[integer]))
}
