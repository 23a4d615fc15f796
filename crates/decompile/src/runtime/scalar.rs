//! Routines on one or two numbers, and the float formulas that vector lanes share with them.

use super::{Routine, first_number};
use phial_ir::Op;

pub(super) fn definition(op: Op) -> Option<Routine> {
    let (ty, verb) = op.info().name.split_once('.')?;
    let bits = first_number(ty)?;
    if let Some(from) = verb.strip_prefix("reinterpret_") {
        let (to, from) = (ty.replace('i', "u"), from.replace('i', "u"));
        let name = if to == ty { format!("{to}_from_bits") } else { format!("{from}_bits") };
        let body = format!("return (union {{ {from} from; {to} to; }}){{x}}.to;");
        Some(Routine::new(&to, &name, &format!("{from} x"), &body))
    } else if ty.starts_with('f') {
        let is_binary = op.info().params?.len() == 2;
        let params = if is_binary { format!("{ty} x, {ty} y") } else { format!("{ty} x") };
        let body = float_formula(verb, bits, "return")?;
        Some(Routine::new(ty, &format!("{ty}_{verb}"), &params, &body))
    } else if verb.starts_with("trunc_") {
        truncation(verb, bits)
    } else {
        integer(verb, bits)
    }
}

fn integer(verb: &str, bits: u32) -> Option<Routine> {
    let (stem, sign) = verb.rsplit_once('_').unwrap_or((verb, ""));
    let ty = format!("{}{bits}", if sign == "s" { 'i' } else { 'u' });
    let (long, mask) = (if bits == 64 { "ll" } else { "" }, bits - 1);
    let check = "if (y == 0) __builtin_trap();";
    let body = match verb {
        "clz" | "ctz" => format!("return x ? __builtin_{verb}{long}(x) : {bits};"),
        "popcnt" => format!("return __builtin_popcount{long}(x);"),
        "rotl" => format!("return x << (y & {mask}) | x >> (-y & {mask});"),
        "rotr" => format!("return x >> (y & {mask}) | x << (-y & {mask});"),
        "mul_high_s" => "return (__int128)x * y >> 64;".into(),
        "mul_high_u" => "return (unsigned __int128)x * y >> 64;".into(),
        "div_s" => format!(
            "if (y == 0 || (y == -1 && x < -__INT{bits}_MAX__)) __builtin_trap();\nreturn x / y;"
        ),
        "div_u" => format!("{check}\nreturn x / y;"),
        "rem_s" => format!("{check}\nreturn y == -1 ? 0 : x % y;"),
        "rem_u" => format!("{check}\nreturn x % y;"),
        _ => return None,
    };
    let name = if sign.is_empty() { format!("{verb}{bits}") } else { format!("{stem}_{ty}") };
    let is_unary = matches!(verb, "clz" | "ctz" | "popcnt");
    let params = if is_unary { format!("{ty} x") } else { format!("{ty} x, {ty} y") };
    Some(Routine::new(&ty, &name, &params, &body))
}

/// `trunc_f32_s`, `trunc_sat_f64_u` and their kin.
fn truncation(verb: &str, bits: u32) -> Option<Routine> {
    let is_signed = verb.ends_with("_s");
    let from = format!("f{}", first_number(verb)?);
    let to = format!("{}{bits}", if is_signed { 'i' } else { 'u' });
    let (suffix, body) = if verb.contains("_sat_") {
        ("_sat", format!("return {};", saturation(bits, is_signed)))
    } else {
        // No float lies between -2^63 - 1 and -2^63.
        let fits = match (is_signed, bits) {
            (false, _) => format!("x > -1 && x < 0x1p{bits}"),
            (true, 32) => "x > -2147483649.0 && x < 0x1p31".into(),
            (true, _) => "x >= -0x1p63 && x < 0x1p63".into(),
        };
        ("", format!("if (!({fits})) __builtin_trap();\nreturn x;"))
    };
    Some(Routine::new(&to, &format!("{from}_to_{to}{suffix}"), &format!("{from} x"), &body))
}

/// The integer nearest to the whole part of the float `x`, or 0 for a NaN.
pub(super) fn saturation(bits: u32, is_signed: bool) -> String {
    let (max, top) = (format!("__INT{bits}_MAX__"), bits - 1);
    if is_signed {
        format!("x != x ? 0 : x < -0x1p{top} ? -{max} - 1 : x >= 0x1p{top} ? {max} : (i{bits})x")
    } else {
        format!("!(x > 0) ? 0 : x >= 0x1p{bits} ? __UINT{bits}_MAX__ : (u{bits})x")
    }
}

/// Statements that compute `verb` of the floats `x` and `y`, and put the result after `sink`.
pub(super) fn float_formula(verb: &str, bits: u32, sink: &str) -> Option<String> {
    // Floats from `whole` up have no fraction.
    let (f, whole, sse) = if bits == 32 { ("f", "0x1p23f", "ss") } else { ("", "0x1p52", "sd") };
    let (abs, copysign) = (format!("__builtin_fabs{f}(x)"), format!("__builtin_copysign{f}"));
    // Adding zero makes a NaN quiet.
    let rounded = |small: &str| format!("{abs} < {whole} ? {copysign}({small}, x) : x + 0");
    let value = match verb {
        "abs" => abs.clone(),
        "copysign" => format!("{copysign}(x, y)"),
        "trunc" => rounded("(i64)x"),
        "floor" => rounded("(i64)x - ((i64)x > x)"),
        "ceil" => rounded("(i64)x + ((i64)x < x)"),
        "nearest" => rounded(&format!("{abs} + {whole} - {whole}")),
        "min" => "x < y ? x : y < x ? y : x != y ? x + y : __builtin_signbit(x) ? x : y".into(),
        "max" => "x > y ? x : y > x ? y : x != y ? x + y : __builtin_signbit(x) ? y : x".into(),
        // The builtin calls libm to set `errno`.
        "sqrt" => {
            return Some(format!(
                "#ifdef __SSE2__\n__asm__(\"sqrt{sse} %0, %0\" : \"+x\"(x));\n\
                 #else\nx = __builtin_sqrt{f}(x);\n#endif\n{sink} x;"
            ));
        }
        _ => return None,
    };
    Some(format!("{sink} {value};"))
}
