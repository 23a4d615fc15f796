//! The routines compile, and the scalar ones agree with the IR's evaluator.

use super::*;
use phial_ir::eval::{EvalError, eval};
use std::fmt::Write;
use std::process::Command;

const PRELUDE: &str = r#"
#include <setjmp.h>
#include <stdio.h>
#define TYPE(name, c) typedef c name __attribute__((may_alias, aligned(1)));
TYPE(i8, signed char) TYPE(u8, unsigned char) TYPE(i16, short) TYPE(u16, unsigned short)
TYPE(i32, int) TYPE(u32, unsigned) TYPE(i64, long) TYPE(u64, unsigned long)
TYPE(f32, float) TYPE(f64, double)
typedef unsigned long v128 __attribute__((vector_size(16), may_alias, aligned(1)));
static jmp_buf trap;
#define __builtin_trap() longjmp(trap, 1)
"#;

fn edge_values(ty: Type) -> Vec<u64> {
    let mut floats = vec![0.0, 0.3, 0.5, 1.0, 1.5, 2.5, 2147483648.5, f64::INFINITY, f64::NAN];
    for power in [23, 31, 32, 52, 63, 64] {
        let power = 2f64.powi(power);
        floats.extend([power, power.next_down(), power + 1.0, (power as f32).next_down().into()]);
    }
    let floats = floats.into_iter().flat_map(|x| [x, -x]);
    let integers = [0, 1, 7, 32, 65, 1 << 31, 0x1234_5678_9abc_def0, 1 << 63, !6, !0].into_iter();
    match ty {
        Type::F32 => floats.map(|x| (x as f32).to_bits().into()).collect(),
        Type::F64 => floats.map(f64::to_bits).collect(),
        Type::I32 => integers.map(|x| x & 0xffff_ffff).collect(),
        _ => integers.collect(),
    }
}

/// C that prints each edge case on which the routine for `op` differs from the evaluator.
fn check(op: Op, name: &str) -> Option<String> {
    let (params, result) = (op.info().params?, c_type(op.info().result));
    if !matches!(params.len(), 1 | 2) || eval(op, &[1, 1]) == Err(EvalError::Unsupported) {
        return None;
    }
    let mut rows = String::new();
    for x in edge_values(params[0]) {
        for y in params.get(1).map_or(vec![0], |&ty| edge_values(ty)) {
            let value = eval(op, &[x, y]);
            let traps = u8::from(value.is_err());
            write!(rows, "{{{x}u,{y}u,{}u,{traps}}},", value.unwrap_or(0)).unwrap();
        }
    }
    let operand = |(i, &ty)| format!("*({} *)(row + {i})", c_type(ty));
    let operands = params.iter().enumerate().map(operand).collect::<Vec<_>>().join(", ");
    Some(format!(
        "{{ static const u64 rows[][4] = {{{rows}}};
        for (volatile int i = 0; i < sizeof rows / 32; i++) {{
            const u64 *volatile row = rows[i];
            if (setjmp(trap)) {{ if (!row[3]) printf(\"{name} %d traps\\n\", i); continue; }}
            {result} got = {name}({operands}), want = *({result} *)(row + 2);
            int same = !__builtin_memcmp(&got, &want, sizeof got) || (got != got && want != want);
            if (row[3] || !same) printf(\"{name} %lx %lx\\n\", row[0], row[1]);
        }} }}\n"
    ))
}

#[test]
fn routines_compile_and_agree_with_the_evaluator() {
    let (mut source, mut checks) = (PRELUDE.to_string(), Vec::new());
    for &op in Op::ALL {
        let name = op.info().name;
        let is_plain = matches!(op, Op::V128Load | Op::V128Store | Op::V128Const);
        let needs_one = ["x16.", "x8.", "x4.", "x2.", "v128.", "atomic"].map(|s| name.contains(s));
        match definition(op) {
            Some(routine) => {
                source += &routine.source;
                checks.extend(check(op, &routine.name));
            }
            None => assert!(is_plain || !needs_one.contains(&true), "no routine for {op}"),
        }
    }
    assert!(checks.len() > 55, "only {} routines were checked", checks.len());
    writeln!(source, "int main(void) {{\n{}}}", checks.concat()).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let (file, program) = (folder.path().join("routines.c"), folder.path().join("routines"));
    std::fs::write(&file, source).unwrap();
    let compiler = std::env::var("CC").unwrap_or("cc".into());
    let built = Command::new(compiler).arg("-w").arg(&file).arg("-o").arg(&program).output();
    assert_eq!(String::from_utf8_lossy(&built.unwrap().stderr), "");
    let ran = Command::new(&program).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stdout), "");
    assert!(ran.status.success());
}
