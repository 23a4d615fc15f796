//! Routines for the SIMD operators, made from their mnemonics with GNU C's vector types.
//!
//! A relaxed operator gives the result of the specification's deterministic profile.

use super::scalar::{float_formula, saturation};
use super::{Routine, c_type, first_number};
use phial_ir::{Imm, Op, Type};

/// The type of a lane: `i`, `u` or `f`, and its width.
#[derive(Clone, Copy, PartialEq)]
struct Lane(char, u32);

impl Lane {
    /// The lanes of a shape such as `i16x8`.
    fn of(shape: &str, is_signed: bool) -> Option<Lane> {
        let integer = if is_signed { 'i' } else { 'u' };
        let kind = if shape.starts_with('f') { 'f' } else { integer };
        Some(Lane(kind, first_number(shape)?.min(64)))
    }

    fn count(self) -> u32 {
        128 / self.1
    }

    /// Declares `name` as a vector of these.
    fn typedef(self, name: &str) -> String {
        format!("typedef {self} {name} __attribute__((vector_size(16)));\n")
    }

    /// The `long` expression `value`, brought into range.
    fn clamp(self, value: &str) -> String {
        let max = (1i64 << (self.1 - u32::from(self.0 == 'i'))) - 1;
        let min = if self.0 == 'i' { -max - 1 } else { 0 };
        format!("long t = {value};\nr[i] = t < {min} ? {min} : t > {max} ? {max} : t;")
    }
}

impl std::fmt::Display for Lane {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.0, self.1)
    }
}

pub(super) fn definition(op: Op) -> Option<Routine> {
    if matches!(op, Op::V128Load | Op::V128Store | Op::V128Const) {
        return None;
    }
    let info = op.info();
    let (shape, verb) = info.name.split_once('.')?;
    let verb = verb.trim_start_matches("relaxed_");
    let is_signed = verb.split('_').any(|word| word == "s") || matches!(verb, "abs" | "bitmask");
    let lane = Lane::of(shape, is_signed)?;
    let body = if matches!(info.imm, Imm::MemArg | Imm::MemArgLane) {
        access(verb, is_signed)?
    } else {
        whole(verb, lane).or_else(|| by_lane(verb, lane, is_signed))?
    };

    let (addresses, values) = info.params?.split_at(usize::from(info.params?[0] == Type::ANY));
    let mut params = vec!["void *p".to_string(); addresses.len()];
    params.extend(values.iter().zip("abc".chars()).map(|(&ty, c)| format!("{} {c}", c_type(ty))));
    match info.imm {
        Imm::Lane | Imm::MemArgLane => params.push("int lane".into()),
        Imm::V128 => params.push("v128 c".into()),
        _ => {}
    }
    let result = if verb == "extract_lane_s" { "i32" } else { c_type(info.result) };
    Some(Routine::new(result, &info.name.replace('.', "_"), &params.join(", "), &body))
}

/// A load or a store of part of a vector.
fn access(verb: &str, is_signed: bool) -> Option<String> {
    let cell = Lane::of(verb, is_signed)?;
    let body = match verb.rsplit('_').next()? {
        "zero" => format!("return (v128)(lanes){{*({cell} *)p}};"),
        "splat" => format!("return (v128)((lanes){{0}} + *({cell} *)p);"),
        "lane" if verb.starts_with("store") => format!("*({cell} *)p = ((lanes)a)[lane];"),
        "lane" => format!("lanes r = (lanes)a;\nr[lane] = *({cell} *)p;\nreturn (v128)r;"),
        _ => {
            let wide = Lane(cell.0, cell.1 * 2);
            return Some(each(wide, wide, wide.count(), &format!("r[i] = (({cell} *)p)[i];")));
        }
    };
    Some(cell.typedef("lanes") + &body)
}

/// An operator that needs no loop to make its lanes.
fn whole(verb: &str, lane: Lane) -> Option<String> {
    let binary = |operator: &str| format!("return (v128)((lanes)a {operator} (lanes)b);");
    let shift =
        |operator: &str| format!("return (v128)((lanes)a {operator} (int)(b % {}));", lane.1);
    let all = format!("for (int i = 0; i < {}; i++)", lane.count());
    let body = match verb.trim_end_matches("_s").trim_end_matches("_u") {
        "not" => return Some("return ~a;".into()),
        "and" => return Some("return a & b;".into()),
        "andnot" => return Some("return a & ~b;".into()),
        "or" => return Some("return a | b;".into()),
        "xor" => return Some("return a ^ b;".into()),
        "bitselect" | "laneselect" => return Some("return (a & c) | (b & ~c);".into()),
        "any_true" => return Some("return a[0] || a[1];".into()),
        "add" => binary("+"),
        "sub" => binary("-"),
        "mul" => binary("*"),
        "div" => binary("/"),
        "eq" => binary("=="),
        "ne" => binary("!="),
        "lt" => binary("<"),
        "gt" => binary(">"),
        "le" => binary("<="),
        "ge" => binary(">="),
        "shl" => shift("<<"),
        "shr" => shift(">>"),
        "neg" => "return (v128)-(lanes)a;".into(),
        "madd" => "return (v128)((lanes)a * (lanes)b + (lanes)c);".into(),
        "nmadd" => "return (v128)(-(lanes)a * (lanes)b + (lanes)c);".into(),
        "extract_lane" => "return ((lanes)a)[lane];".into(),
        "replace_lane" => "lanes r = (lanes)a;\nr[lane] = b;\nreturn (v128)r;".into(),
        "splat" => format!("return (v128)(lanes){{{}}};", vec!["a"; lane.count() as _].join(", ")),
        "all_true" => format!("{all}\n    if (!((lanes)a)[i]) return 0;\nreturn 1;"),
        "bitmask" => format!("u32 r = 0;\n{all}\n    r |= (((lanes)a)[i] < 0) << i;\nreturn r;"),
        _ => return None,
    };
    Some(lane.typedef("lanes") + &body)
}

/// An operator that makes one lane at a time.
fn by_lane(verb: &str, to: Lane, is_signed: bool) -> Option<String> {
    let words: Vec<&str> = verb.split('_').collect();
    let source = words.iter().find(|word| word.contains('x') && first_number(word).is_some());
    let mut from = source.and_then(|shape| Lane::of(shape, is_signed)).unwrap_or(to);
    let (count, half) = (to.count().min(from.count()), to.count() / 2);
    let at = if words.contains(&"high") { format!("i + {count}") } else { "i".into() };
    let x = format!("{from} x = ((in)a)[{at}];\n");
    let xy = format!("{from} x = ((in)a)[{at}], y = ((in)b)[{at}];\n");
    let product = |at: &str| format!("(long)((in)a)[{at}] * ((in)b)[{at}]");
    let pair = |at: &str| format!("{} + {}", product(at), product(&format!("{at} + 1")));
    let set = |operands: &str, value: &str| format!("{operands}r[i] = {value};");
    let body = match words[0] {
        "trunc" if to.0 != 'f' => set(&x, &saturation(32, is_signed)),
        "pmin" => set(&xy, "y < x ? y : x"),
        "pmax" => set(&xy, "x < y ? y : x"),
        "extend" | "convert" | "demote" | "promote" => set(&x, "x"),
        "min" | "max" if to.0 == 'f' => xy + &float_formula(verb, to.1, "r[i] =")?,
        _ if to.0 == 'f' => x + &float_formula(verb, to.1, "r[i] =")?,
        "min" => set(&xy, "x < y ? x : y"),
        "max" => set(&xy, "x > y ? x : y"),
        "abs" => set(&x, "x < 0 ? -(u64)x : x"),
        "popcnt" => set(&x, "__builtin_popcount(x)"),
        "avgr" => set(&xy, "(x + y + 1) / 2"),
        "extmul" => set(&xy, &format!("({to})x * ({to})y")),
        "extadd" => set("", "((in)a)[2 * i] + ((in)a)[2 * i + 1]"),
        "swizzle" => set("u8 at = ((in)b)[i];\n", "at < 16 ? ((in)a)[at] : 0"),
        "shuffle" => set("u8 at = ((in)c)[i];\n", "((in)(at < 16 ? a : b))[at % 16]"),
        "add" => xy + &to.clamp("x + y"),
        "sub" => xy + &to.clamp("x - y"),
        "q15mulr" => xy + &to.clamp("(x * y + 0x4000) >> 15"),
        "dot" if to.1 == 16 => to.clamp(&pair("2 * i")),
        "dot" if from.1 == 16 => set("", &pair("2 * i")),
        "dot" => format!(
            "r[i] = ((out)c)[i];\nfor (int at = 4 * i; at < 4 * i + 4; at += 2) {{\n    \
             long t = {};\n    r[i] += t > 32767 ? 32767L : t;\n}}",
            pair("at")
        ),
        "narrow" => {
            from.0 = 'i';
            let body = to.clamp(&format!("((in)(i < {half} ? a : b))[i % {half}]"));
            return Some(each(from, to, to.count(), &body));
        }
        _ => return None,
    };
    Some(each(from, to, count, &body))
}

/// Runs `body` for the first `count` lanes `i` of the result `r`, whose others are zero.
fn each(from: Lane, to: Lane, count: u32, body: &str) -> String {
    let input = if body.contains("(in)") { from.typedef("in") } else { String::new() };
    let body = body.replace('\n', "\n    ");
    format!(
        "{input}{}out r = {{0}};\nfor (int i = 0; i < {count}; i++) {{\n    {body}\n}}\n\
         return (v128)r;",
        to.typedef("out")
    )
}
