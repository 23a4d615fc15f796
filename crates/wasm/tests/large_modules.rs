//! What shows only in a module with many definitions, or with a very large one.

use phial_wasm::{Options, optimize, to_text};

fn optimized(passes: &str, fields: &str) -> String {
    let mut options = Options::default();
    (options.passes, options.keep_names) = (Some(passes.parse().unwrap()), true);
    to_text(&optimize(format!("(module {fields})").as_bytes(), &options).unwrap().bytes).unwrap()
}

fn repeat(count: usize, field: impl Fn(usize) -> String) -> String {
    (0..count).map(field).collect()
}

/// The index that the printer notes beside the definition of `name`.
fn index(text: &str, name: &str) -> usize {
    let (_, rest) = text.split_once(&format!("{name} (;")).unwrap();
    rest[..rest.find(';').unwrap()].parse().unwrap()
}

#[test]
fn busy_definitions_get_short_indices_after_those_that_they_need() {
    let idle = repeat(200, |i| {
        format!("(type (struct {})) (global i32 (i32.const 0)) (func)", "(field i8)".repeat(i))
    });
    let busy = "(type $part (array i8)) (type $whole (array (ref null $part)))
        (global $first i32 (i32.const 1)) (global $second i32 (global.get $first))";
    let uses = "(drop (array.new_default $whole (global.get $second))) call $busy ".repeat(9);
    let text = optimized("reorder", &format!("{idle} {busy} (func $busy {uses})"));
    assert!(index(&text, "$busy") < 128);
    assert!(index(&text, "$first") < index(&text, "$second") && index(&text, "$second") < 128);
    assert!(index(&text, "$part") < index(&text, "$whole") && index(&text, "$whole") < 64);
}

#[test]
fn packing_stops_at_the_limit_on_segments() {
    let contents = format!("x{}", "\\00".repeat(20)).repeat(100_010);
    let text = optimized("pack-data", &format!("(memory 40) (data (i32.const 0) \"{contents}\")"));
    assert_eq!(text.matches("(data ").count(), 100_000);
}

#[test]
fn a_long_chain_of_calls_merges_only_with_its_equal() {
    let chain = |name: &str, last: u32| {
        let links =
            repeat(2000, |i| format!("(func ${name}{i} (result i32) call ${name}{})", i + 1));
        format!("{links} (func ${name}2000 (result i32) i32.const {last})")
    };
    let text =
        optimized("merge-identical", &[chain("a", 1), chain("b", 1), chain("c", 2)].concat());
    assert_eq!(
        ["a", "b", "c"].map(|name| text.matches(&format!("(func ${name}")).count()),
        [2001, 0, 2001]
    );
}

#[test]
fn only_the_end_of_a_long_chain_of_similar_functions_gets_more_frames() {
    let work = "(drop (i64.const 0x1234567812345678))".repeat(10);
    let links = repeat(1000, |i| format!("(func $f{i} {work} call $f{})", i + 1));
    let text = optimized("merge-similar", &format!("{links} (func $f1000)"));
    let untouched = text.matches("i64.const").count() / 10;
    assert!((900..1000).contains(&untouched), "{untouched}");
}

#[test]
fn a_caller_takes_in_only_so_many_callees() {
    let work = "(drop (i64.const 0x1234567812345678))".repeat(80);
    let callees = repeat(400, |i| format!("(func $f{i} {work})"));
    let calls = repeat(400, |i| format!("call $f{i} "));
    let left = optimized("inline", &format!("{callees} (func {calls})")).matches("call ").count();
    assert!((1..200).contains(&left), "{left}");
}

#[test]
fn inlining_does_not_unfold_a_tree_of_calls_that_do_nothing() {
    let levels = repeat(14, |i| format!("(func $f{} {})", i + 1, format!("call $f{i} ").repeat(8)));
    let text = optimized("inline", &format!("(func $f0) {levels}"));
    assert!(!text.contains("$f0 ") && text.contains("call "), "{text}");
}

#[test]
fn inlining_does_not_multiply_idle_locals() {
    let (locals, calls) = ("i32 ".repeat(6000), "call $f ".repeat(20_000));
    let text = optimized("inline", &format!("(func $f (local {locals})) (func (loop {calls}))"));
    assert_eq!(text.matches("call $f").count(), 20_000);
}

#[test]
fn a_function_with_too_many_phis_keeps_its_body_and_its_callees() {
    let locals = "i32 ".repeat(3000);
    let exits = repeat(3000, |i| format!("(br_if 0 (local.tee {i} (call $next (i32.const 7))))"));
    let uses = repeat(3000, |i| format!("(drop (local.get {i}))"));
    let fields = format!(
        "(func $next (param i32) (result i32) i32.const 0) (func $idle)
         (func (local {locals}) (block {exits}) {uses}) (func call $idle)"
    );
    let text = optimized("inline,trim-signatures", &fields);
    assert_eq!(["i32.const 7", "call $next"].map(|part| text.matches(part).count()), [3000; 2]);
    assert!(!text.contains("$idle"));
}

#[test]
fn a_recursive_function_takes_in_no_callee_with_many_waiting_operands() {
    let sum = "call $next ".repeat(100) + &"i32.add ".repeat(99);
    let fields = format!(
        "(import \"host\" \"next\" (func $next (result i32))) (func $sum (result i32) {sum})
         (func $again (result i32) (i32.add (call $sum) (call $again)))"
    );
    assert!(optimized("inline", &fields).contains("call $sum"));
}

#[test]
fn a_recursive_function_does_not_keep_many_values_across_its_call() {
    let uses = repeat(100, |i| format!("(call $use (i32.xor (local.get 0) (i32.const {i})))"));
    let fields = format!(
        "(import \"host\" \"use\" (func $use (param i32)))
         (func $again (param i32) {uses} (call $again (local.get 0)) {uses})"
    );
    assert!(!optimized("gvn", &fields).contains("(local "));
}
