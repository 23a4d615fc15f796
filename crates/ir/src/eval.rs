//! The meaning of the scalar operators, for constant folding and for the interpreter.
//!
//! Values are bits: an `i32` or `f32` sits in the low half of a `u64`, with zeros above.

use crate::{Op, Type};

/// Why an operator gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    /// An integer was divided by zero.
    #[error("division by zero")]
    DivisionByZero,
    /// The result does not fit its type, or a NaN was converted to an integer.
    #[error("integer overflow")]
    Overflow,
    /// The operator is not a function of scalar operands alone.
    #[error("the operator cannot be evaluated")]
    Unsupported,
}

/// The result of an operator if it is certain: the operator does not trap, and does not make a
/// NaN, whose bits differ between machines.
pub fn fold(op: Op, args: &[u64]) -> Option<u64> {
    let bits = eval(op, args).ok()?;
    let is_nan = match op.info().result {
        Type::F32 => f32::from_bits(bits as u32).is_nan(),
        Type::F64 => f64::from_bits(bits).is_nan(),
        _ => false,
    };
    use Op::*;
    let keeps_bits = matches!(op, F32Abs | F32Neg | F32Copysign | F32ReinterpretI32)
        || matches!(op, F64Abs | F64Neg | F64Copysign | F64ReinterpretI64);
    (!is_nan || keeps_bits).then_some(bits)
}

/// Rust types that hold a result.
trait Bits {
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: |$x:ident| $bits:expr;)*) => {$(
        impl Bits for $ty {
            fn bits(self) -> u64 {
                let $x = self;
                $bits
            }
        }
    )*};
}
bits! {
    bool: |x| u64::from(x);
    u32: |x| u64::from(x);
    i32: |x| u64::from(x as u32);
    u64: |x| x;
    i64: |x| x as u64;
    f32: |x| u64::from(x.to_bits());
    f64: |x| x.to_bits();
}

/// Returns the result of the listed operator, if `$op` is one of them.
macro_rules! arms {
    ($op:expr; $($name:ident => $value:expr,)*) => {
        match $op {
            $(Op::$name => return Ok($value.bits()),)*
            _ => {}
        }
    };
}

/// The operators that both integer widths have.
macro_rules! integer_arms {
    ($op:expr, $a:expr, $b:expr, $unsigned:ty, $signed:ty, $eqz:ident $eq:ident $ne:ident
     $lt_s:ident $lt_u:ident $gt_s:ident $gt_u:ident $le_s:ident $le_u:ident $ge_s:ident $ge_u:ident
     $clz:ident $ctz:ident $popcnt:ident $add:ident $sub:ident $mul:ident $div_s:ident $div_u:ident
     $rem_s:ident $rem_u:ident $and:ident $or:ident $xor:ident $shl:ident $shr_s:ident $shr_u:ident
     $rotl:ident $rotr:ident $extend8:ident $extend16:ident) => {
        let (a, b, sa, sb) = ($a as $unsigned, $b as $unsigned, $a as $signed, $b as $signed);
        let count = $b as u32;
        if b == 0 && matches!($op, Op::$div_s | Op::$div_u | Op::$rem_s | Op::$rem_u) {
            return Err(EvalError::DivisionByZero);
        }
        arms! { $op;
            $eqz => a == 0, $eq => a == b, $ne => a != b,
            $lt_s => sa < sb, $lt_u => a < b, $gt_s => sa > sb, $gt_u => a > b,
            $le_s => sa <= sb, $le_u => a <= b, $ge_s => sa >= sb, $ge_u => a >= b,
            $clz => a.leading_zeros(), $ctz => a.trailing_zeros(), $popcnt => a.count_ones(),
            $add => a.wrapping_add(b), $sub => a.wrapping_sub(b), $mul => a.wrapping_mul(b),
            $div_s => sa.checked_div(sb).ok_or(EvalError::Overflow)?, $div_u => a / b,
            $rem_s => sa.wrapping_rem(sb), $rem_u => a % b,
            $and => a & b, $or => a | b, $xor => a ^ b,
            $shl => a.wrapping_shl(count), $shr_s => sa.wrapping_shr(count),
            $shr_u => a.wrapping_shr(count),
            $rotl => a.rotate_left(count), $rotr => a.rotate_right(count),
            $extend8 => <$signed>::from(a as i8), $extend16 => <$signed>::from(a as i16),
        }
    };
}

/// The operators that both float widths have.
macro_rules! float_arms {
    ($op:expr, $a:expr, $b:expr, $float:ty, $bits:ty, $eq:ident $ne:ident $lt:ident $gt:ident
     $le:ident $ge:ident $abs:ident $neg:ident $ceil:ident $floor:ident $trunc:ident $nearest:ident
     $sqrt:ident $add:ident $sub:ident $mul:ident $div:ident $min:ident $max:ident $copysign:ident
     $from_i32:ident $from_u32:ident $from_i64:ident $from_u64:ident
     $to_i32:ident $to_u32:ident $to_i64:ident $to_u64:ident
     $sat_i32:ident $sat_u32:ident $sat_i64:ident $sat_u64:ident) => {
        let (a, b) = (<$float>::from_bits($a as $bits), <$float>::from_bits($b as $bits));
        // Unlike Rust's, Wasm's minimum and maximum keep a NaN and order the two zeros.
        let pick = |order| match a.total_cmp(&b) {
            _ if a.is_nan() || b.is_nan() => <$float>::NAN,
            found if found == order => a,
            _ => b,
        };
        arms! { $op;
            $eq => a == b, $ne => a != b, $lt => a < b, $gt => a > b, $le => a <= b, $ge => a >= b,
            $abs => a.abs(), $neg => -a, $ceil => a.ceil(), $floor => a.floor(),
            $trunc => a.trunc(), $nearest => a.round_ties_even(), $sqrt => a.sqrt(),
            $add => a + b, $sub => a - b, $mul => a * b, $div => a / b,
            $min => pick(std::cmp::Ordering::Less), $max => pick(std::cmp::Ordering::Greater),
            $copysign => a.copysign(b),
            $from_i32 => $a as i32 as $float, $from_u32 => $a as u32 as $float,
            $from_i64 => $a as i64 as $float, $from_u64 => $a as $float,
            $to_i32 => truncate::<i32>(a.into())?, $to_u32 => truncate::<u32>(a.into())?,
            $to_i64 => truncate::<i64>(a.into())?, $to_u64 => truncate::<u64>(a.into())?,
            $sat_i32 => a as i32, $sat_u32 => a as u32, $sat_i64 => a as i64, $sat_u64 => a as u64,
        }
    };
}

fn truncate<T: TryFrom<i128>>(x: f64) -> Result<T, EvalError> {
    T::try_from(x as i128).ok().filter(|_| !x.is_nan()).ok_or(EvalError::Overflow)
}

fn nonzero(divisor: u64) -> Result<u64, EvalError> {
    if divisor == 0 { Err(EvalError::DivisionByZero) } else { Ok(divisor) }
}

/// Applies a scalar operator to the bits of its operands.
pub fn eval(op: Op, args: &[u64]) -> Result<u64, EvalError> {
    let (a, b) = match *args {
        [a] => (a, 0),
        [a, b] => (a, b),
        [a, b, condition] if op == Op::Select => return Ok(if condition != 0 { a } else { b }),
        _ => return Err(EvalError::Unsupported),
    };
    integer_arms!(op, a, b, u32, i32, I32Eqz I32Eq I32Ne I32LtS I32LtU I32GtS I32GtU I32LeS I32LeU
        I32GeS I32GeU I32Clz I32Ctz I32Popcnt I32Add I32Sub I32Mul I32DivS I32DivU I32RemS I32RemU
        I32And I32Or I32Xor I32Shl I32ShrS I32ShrU I32Rotl I32Rotr I32Extend8S I32Extend16S);
    integer_arms!(op, a, b, u64, i64, I64Eqz I64Eq I64Ne I64LtS I64LtU I64GtS I64GtU I64LeS I64LeU
        I64GeS I64GeU I64Clz I64Ctz I64Popcnt I64Add I64Sub I64Mul I64DivS I64DivU I64RemS I64RemU
        I64And I64Or I64Xor I64Shl I64ShrS I64ShrU I64Rotl I64Rotr I64Extend8S I64Extend16S);
    float_arms!(op, a, b, f32, u32, F32Eq F32Ne F32Lt F32Gt F32Le F32Ge F32Abs F32Neg F32Ceil
        F32Floor F32Trunc F32Nearest F32Sqrt F32Add F32Sub F32Mul F32Div F32Min F32Max F32Copysign
        F32ConvertI32S F32ConvertI32U F32ConvertI64S F32ConvertI64U
        I32TruncF32S I32TruncF32U I64TruncF32S I64TruncF32U
        I32TruncSatF32S I32TruncSatF32U I64TruncSatF32S I64TruncSatF32U);
    float_arms!(op, a, b, f64, u64, F64Eq F64Ne F64Lt F64Gt F64Le F64Ge F64Abs F64Neg F64Ceil
        F64Floor F64Trunc F64Nearest F64Sqrt F64Add F64Sub F64Mul F64Div F64Min F64Max F64Copysign
        F64ConvertI32S F64ConvertI32U F64ConvertI64S F64ConvertI64U
        I32TruncF64S I32TruncF64U I64TruncF64S I64TruncF64U
        I32TruncSatF64S I32TruncSatF64U I64TruncSatF64S I64TruncSatF64U);
    arms! { op;
        Copy => a,
        WordEq => a == b,
        WordNe => a != b,
        WordLt => (a as i64) < b as i64,
        WordGt => a as i64 > b as i64,
        WordLe => a as i64 <= b as i64,
        WordGe => a as i64 >= b as i64,
        WordDiv => (a as i64).wrapping_div(nonzero(b)? as i64),
        I64MulHighS => ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u64,
        I64MulHighU => ((u128::from(a) * u128::from(b)) >> 64) as u64,
        I32WrapI64 => a as u32,
        I64ExtendI32U => a as u32,
        I64ExtendI32S => i64::from(a as i32),
        I64Extend32S => i64::from(a as i32),
        F32DemoteF64 => f64::from_bits(a) as f32,
        F64PromoteF32 => f64::from(f32::from_bits(a as u32)),
        I32ReinterpretF32 => a,
        I64ReinterpretF64 => a,
        F32ReinterpretI32 => a,
        F64ReinterpretI64 => a,
    }
    Err(EvalError::Unsupported)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Op::*;

    #[test]
    fn integers_wrap_mask_their_shifts_and_trap() {
        assert_eq!(eval(I32Add, &[u32::MAX.into(), 2]), Ok(1));
        assert_eq!(eval(I32ShrS, &[0x8000_0000, 63]), Ok(0xffff_ffff));
        assert_eq!(eval(I64Shl, &[1, 65]), Ok(2));
        assert_eq!(eval(I32DivS, &[0x8000_0000, 0xffff_ffff]), Err(EvalError::Overflow));
        assert_eq!(eval(I32RemS, &[0x8000_0000, 0xffff_ffff]), Ok(0));
        assert_eq!(eval(I64RemU, &[1, 0]), Err(EvalError::DivisionByZero));
    }

    #[test]
    fn floats_are_bits() {
        assert_eq!(fold(F32Min, &[0f32.bits(), (-0f32).bits()]), Some(0x8000_0000));
        assert_eq!(fold(F64Nearest, &[6.5f64.bits()]), Some(6f64.bits()));
        assert_eq!(fold(F32Neg, &[0x7f80_1234]), Some(0xff80_1234));
        assert_eq!(fold(F32Min, &[4f32.bits(), f32::NAN.bits()]), None);
        assert_eq!(fold(I32TruncF32S, &[3e9f32.bits()]), None);
        assert_eq!(fold(I32TruncF64U, &[(-0.9f64).bits()]), Some(0));
        assert_eq!(fold(I32TruncSatF32S, &[3e9f32.bits()]), Some(0x7fff_ffff));
    }

    #[test]
    fn the_tables_algebra_holds() {
        let edges =
            [0, 1, 2, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff, 0x7fc0_0000, 1 << 63, u64::MAX];
        for &op in Op::ALL.iter().filter(|&&op| op != RefEq) {
            for (a, b) in edges.iter().flat_map(|&a| edges.map(|b| (a, b))) {
                if let Some(swapped) = op.info().swapped {
                    assert_eq!(eval(op, &[a, b]).unwrap(), eval(swapped, &[b, a]).unwrap(), "{op}");
                }
                if let Some(negated) = op.info().negated {
                    assert_eq!(eval(op, &[a, b]).unwrap() ^ 1, eval(negated, &[a, b]).unwrap());
                }
            }
        }
    }
}
