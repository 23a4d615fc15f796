//! The arguments and expected results that scripts write.

use anyhow::{Result, bail};
use wast::core::{NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::{WastArg, WastRet};

use crate::value::Value;

/// The value that a script passes.
pub fn argument(argument: &WastArg) -> Result<Value> {
    let WastArg::Core(argument) = argument else { bail!("a component's value") };
    Ok(match argument {
        WastArgCore::I32(value) => Value::I32(*value),
        WastArgCore::I64(value) => Value::I64(*value),
        WastArgCore::F32(value) => Value::F32(value.bits),
        WastArgCore::F64(value) => Value::F64(value.bits),
        WastArgCore::V128(value) => Value::V128(u128::from_le_bytes(value.to_le_bytes())),
        WastArgCore::RefNull(_) => Value::Null,
        WastArgCore::RefExtern(number) => Value::Extern(Box::new(Value::Host(*number))),
        WastArgCore::RefHost(number) => Value::Host(*number),
    })
}

/// Some value of the numeric type that `expected` has, or null.
pub fn sample(expected: &WastRet) -> Value {
    match expected {
        WastRet::Core(WastRetCore::I32(_)) => Value::I32(0),
        WastRet::Core(WastRetCore::I64(_)) => Value::I64(0),
        WastRet::Core(WastRetCore::F32(_)) => Value::F32(0),
        WastRet::Core(WastRetCore::F64(_)) => Value::F64(0),
        _ => Value::Null,
    }
}

/// Whether `actual` are the results that a script expects.
pub fn all_match(expected: &[WastRet], actual: &[Value]) -> bool {
    let fits =
        |(want, got): (&WastRet, _)| matches!(want, WastRet::Core(want) if matches(want, got));
    expected.len() == actual.len() && expected.iter().zip(actual).all(fits)
}

fn matches(expected: &WastRetCore, actual: &Value) -> bool {
    use WastRetCore as Want;
    match (expected, actual) {
        (Want::Either(choices), _) => choices.iter().any(|choice| matches(choice, actual)),
        (Want::I32(want), Value::I32(got)) => want == got,
        (Want::I64(want), Value::I64(got)) => want == got,
        (Want::F32(want), Value::F32(got)) => single(want, *got),
        (Want::F64(want), Value::F64(got)) => double(want, *got),
        (Want::V128(want), Value::V128(got)) => vector(want, *got),
        (Want::RefExtern(Some(want)), Value::Extern(got)) => **got == Value::Host(*want),
        (Want::RefHost(want), Value::Host(got)) => want == got,
        (Want::RefNull(_), Value::Null)
        | (Want::RefExtern(None), Value::Extern(_))
        | (Want::RefFunc(_), Value::Func)
        | (Want::RefAny, Value::Host(_))
        | (Want::RefAny | Want::RefEq | Want::RefI31, Value::I31(_))
        | (Want::RefAny | Want::RefEq | Want::RefStruct, Value::Struct(_))
        | (Want::RefAny | Want::RefEq | Want::RefArray, Value::Array(..)) => true,
        _ => false,
    }
}

fn single(want: &NanPattern<wast::token::F32>, got: u32) -> bool {
    float(want, |value| value.bits == got, u64::from(got << 1 >> 1), 0x7fc0_0000)
}

fn double(want: &NanPattern<wast::token::F64>, got: u64) -> bool {
    float(want, |value| value.bits == got, got << 1 >> 1, 0x7ff8 << 48)
}

fn float<T>(want: &NanPattern<T>, equals: impl Fn(&T) -> bool, magnitude: u64, nan: u64) -> bool {
    match want {
        NanPattern::Value(value) => equals(value),
        NanPattern::CanonicalNan => magnitude == nan,
        NanPattern::ArithmeticNan => magnitude & nan == nan,
    }
}

fn vector(want: &V128Pattern, got: u128) -> bool {
    fn lanes<T>(want: &[T], got: u128, fits: impl Fn(&T, u128) -> bool) -> bool {
        want.iter().enumerate().all(|(lane, value)| fits(value, got >> (lane * 128 / want.len())))
    }
    match want {
        V128Pattern::I8x16(want) => lanes(want, got, |&want, got| want == got as i8),
        V128Pattern::I16x8(want) => lanes(want, got, |&want, got| want == got as i16),
        V128Pattern::I32x4(want) => lanes(want, got, |&want, got| want == got as i32),
        V128Pattern::I64x2(want) => lanes(want, got, |&want, got| want == got as i64),
        V128Pattern::F32x4(want) => lanes(want, got, |want, got| single(want, got as u32)),
        V128Pattern::F64x2(want) => lanes(want, got, |want, got| double(want, got as u64)),
    }
}
