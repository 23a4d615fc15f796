//! Routines for the atomic operators, which trap on an address that is not aligned.

use super::{Routine, c_type, first_number};
use phial_ir::{Op, Type};

pub(super) fn definition(op: Op) -> Option<Routine> {
    let info = op.info();
    let name = info.name.replace('.', "_");
    if op == Op::AtomicFence {
        let body = "__atomic_thread_fence(__ATOMIC_SEQ_CST);";
        return Some(Routine::new("void", &name, "void", body));
    }
    let (ty, verb) = info.name.split_once(".atomic.")?;
    let bits = first_number(verb).or(first_number(ty)).unwrap_or(32);
    let (cell, order) = (format!("__UINT{bits}_TYPE__"), "__ATOMIC_SEQ_CST");
    let load = format!("__atomic_load_n(cell, {order})");
    let action = match verb.rsplit('.').next()?.trim_end_matches("_u") {
        verb if verb.starts_with("load") => format!("return {load};"),
        verb if verb.starts_with("store") => format!("__atomic_store_n(cell, x, {order});"),
        // The C has one instance of the module, so nobody else waits or wakes.
        "notify" => "return 0;".into(),
        "wait32" | "wait64" => {
            format!("if ({load} != x) return 1;\nif ((i64)y < 0) for (;;) {load};\nreturn 2;")
        }
        "xchg" => format!("return __atomic_exchange_n(cell, x, {order});"),
        "cmpxchg" => format!(
            "{cell} old = x;\n__atomic_compare_exchange_n(cell, &old, y, 0, {order}, {order});\n\
             return old;"
        ),
        verb => format!("return __atomic_fetch_{verb}(cell, x, {order});"),
    };
    let operand = |(&ty, name): (&Type, _)| format!(", {} {name}", c_type(ty));
    let operands: String = info.params?[1..].iter().zip(['x', 'y']).map(operand).collect();
    let body = format!("{cell} *cell = p;\nif ((u64)p % sizeof *cell) __builtin_trap();\n{action}");
    Some(Routine::new(c_type(info.result), &name, &format!("void *p{operands}"), &body))
}
