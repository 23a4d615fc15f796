//! The forms that the C takes, whatever the input's language.

use crate::functions;

/// The statements of a function with two `i32` parameters and one result, on one line.
fn body(code: &str) -> String {
    let text = functions(format!(
        r#"(module (import "e" "g" (func $g (param i32) (result i32))) (memory 1)
           (func (export "f") (param $x i32) (param $y i32) (result i32) (local $i i32) (local $s i32) {code}))"#
    ));
    let lines: Vec<&str> =
        text.lines().skip(1).take_while(|line| *line != "}").map(str::trim).collect();
    lines.join(" ")
}

fn high(extension: &str, magic: u64, shift: u32) -> String {
    format!(
        "(i32.wrap_i64 (i64.shr_{extension}
           (i64.mul (i64.extend_i32_{extension} (local.get $x)) (i64.const {magic})) (i64.const {shift})))"
    )
}

#[test]
fn a_magic_multiplication_is_a_division_only_if_it_is_exact() {
    assert_eq!(body(&high("u", 0xcccc_cccd, 35)), "return x / 10;");
    assert!(!body(&high("u", 0xcccc_ccce, 35)).contains('/'));
    let signed = |magic| {
        format!("(i32.sub {} (i32.shr_s (local.get $x) (i32.const 31)))", high("s", magic, 34))
    };
    assert_eq!(body(&signed(0x6666_6667)), "return x / 10;");
    assert!(!body(&signed(0x6666_6666)).contains('/'));
    let rest = format!("(i32.sub (local.get $x) (i32.mul {} (i32.const 10)))", signed(0x6666_6667));
    assert_eq!(body(&rest), "return x % 10;");
}

#[test]
fn a_multiplication_by_an_inverse_tests_a_remainder() {
    let test = |most: u32| {
        body(&format!(
            "(i32.le_u (i32.mul (local.get $x) (i32.const 0xaaaaaaab)) (i32.const {most}))"
        ))
    };
    assert_eq!(test(u32::MAX / 3), "return x % 3 == 0;");
    assert!(!test(u32::MAX / 3 + 1).contains('%'));
}

#[test]
fn signed_arithmetic_is_unsigned_unless_it_cannot_overflow() {
    let next = "(i32.div_s (i32.add (local.get $x) (i32.const 1)) (i32.const 7))";
    assert!(body(next).contains("(i32)(x + 1"));
    let guarded = format!(
        "(if (i32.ge_s (local.get $x) (local.get $y)) (then (return (i32.const 0)))) {next}"
    );
    assert_eq!(body(&guarded), "if (x >= y) return 0; return (x + 1) / 7;");
}

#[test]
fn a_rotated_loop_gets_its_test_back() {
    let code = "(if (i32.gt_s (local.get $x) (i32.const 0)) (then (loop $next
        (local.set $s (i32.xor (local.get $s) (call $g (local.get $i))))
        (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $x))))))
        (local.get $s)";
    assert_eq!(
        body(code).replace("i32", "u32"),
        "u32 s = 0; for (u32 i = 0; i < x; i++) s ^= e_g(i); return s;"
    );
}

#[test]
fn nesting_of_any_depth_stays_within_what_c_promises() {
    let depth = 3000;
    let code = "loop i32.const 1 call $g drop ".repeat(depth)
        + &"i32.const 2 call $g br_if 0 end ".repeat(depth);
    let text = functions(format!(
        r#"(module (import "e" "g" (func $g (param i32) (result i32))) (func (export "f") {code}))"#
    ));
    assert_eq!(text.matches("e_g(1)").count(), depth);
    assert!(text.lines().all(|line| line.len() - line.trim_start().len() < 4 * 127));
}
