//! WebAssembly modules: names, the instance, stack frames and refusals.

use crate::{functions, run};
use phial::decompile::{Options, decompile};

#[test]
fn a_host_supplies_the_imports_and_calls_the_exports() {
    let module = r#"(module
        (import "env" "log" (func $log (param i32 i64)))
        (import "env" "base" (global $base i32))
        (memory (export "memory") 1)
        (table 2 funcref)
        (elem (i32.const 1) $memcpy)
        (data (i32.add (global.get $base) (i32.const 4)) "hello\00")
        (global $calls (export "calls") (mut i64) (i64.const 40))
        (func $memcpy (param i32) (result i32 i32) (i32.const 7) (local.get 0))
        (func $start (global.set $calls (i64.add (global.get $calls) (i64.const 2))))
        (start $start)
        (func (export "run") (export "again") (param i32) (result i32)
          (memory.copy (i32.const 0) (i32.const 104) (i32.const 6))
          (call $log (i32.const 0) (global.get $calls))
          (i32.sub (call_indirect (param i32) (result i32 i32) (i32.const 3) (local.get 0)))))"#;
    let host = r#"extern char *memory; extern long wasm_calls; int env_base = 100, wasm_run(int), wasm_again(int);
        void wasm_instantiate(void);
        void env_log(int text, long n) { printf("%s %ld ", memory + text, n); fflush(stdout); }
        int main(void) { wasm_instantiate(); printf("%d ", wasm_run(1)); wasm_calls++; wasm_again(0); }"#;
    assert_eq!(run(module, host), "hello 42 4 hello 43 [trap]");
}

#[test]
fn what_is_imported_twice_is_one_thing() {
    let module = r#"(module
        (import "env" "next" (func (result i32))) (import "env" "next" (func (result i32)))
        (import "env" "n" (global (mut i32))) (import "env" "n" (global (mut i32)))
        (func (export "run") (result i32)
          (global.set 0 (call 0)) (global.set 1 (call 1))
          (global.set 0 (i32.const 5)) (global.set 1 (i32.const 6)) (global.get 0)))"#;
    let host = r#"int env_n, wasm_run(void); int env_next(void) { return putchar('.'); }
        int main(void) { printf("%d", wasm_run()); }"#;
    assert_eq!(run(module, host), "..6");
}

#[test]
fn names_come_from_the_name_section() {
    let module =
        "(module (func $_ZN5shape4areaEii (param $width i32) (param $height i32) (result i32)
        (i32.mul (local.get $width) (local.get $height))))";
    let c = functions(module);
    assert!(c.contains("shape_area(") && c.contains("return width * height;"), "{c}");
}

#[test]
fn frames_become_variables_unless_something_may_scan_them() {
    let module = |pointer: &str, other: &str| {
        format!(
            "(module (memory 1) (global ${pointer} (mut i32) (i32.const 1024))
            (func $f (param $x i32) (result i32) (local $frame i32)
              (local.set $frame (i32.sub (global.get 0) (i32.const 16)))
              (global.set 0 (local.get $frame))
              (i32.store offset=12 (local.get $frame) (local.get $x))
              (call ${other})
              (i32.load offset=12 (local.get $frame))
              (global.set 0 (i32.add (local.get $frame) (i32.const 16))))
            (func ${other}))"
        )
    };
    assert!(functions(module("__stack_pointer", "work")).contains("return x;"));
    assert!(functions(module("__stack_pointer", "GC_malloc")).contains("32("));
    assert!(functions(module("top", "work")).contains("32("));
    let mut options = Options::default();
    options.keep_frames = true;
    let kept = decompile(module("__stack_pointer", "work").as_bytes(), &options).unwrap();
    assert!(!kept.text.contains("return x;"));
}

#[test]
fn gc_exceptions_and_a_second_memory_are_refused_by_name() {
    let module = r#"(module (tag $e) (type $s (struct)) (memory 1) (memory $far 1)
        (func $throws (throw $e))
        (func $catches (block (try_table (catch_all 0) (call $throws))))
        (func $allocates (drop (struct.new $s)))
        (func $strays (drop (memory.size $far)))
        (func (export "plain") (result i32) (i32.const 3)))"#;
    let output = decompile(module.as_bytes(), &Options::default()).unwrap();
    let reasons: Vec<_> =
        output.functions.iter().map(|function| function.refused.as_deref()).collect();
    let expected = [
        "`throw` needs exceptions",
        "it handles exceptions",
        "`struct.new` needs GC",
        "`memory.size` uses a second memory",
    ];
    assert_eq!(reasons, [&expected.map(Some)[..], &[None]].concat());
    assert_eq!(
        run(module, r#"int wasm_plain(void); int main(void) { printf("%d", wasm_plain()); }"#),
        "3"
    );
}
