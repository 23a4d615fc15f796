//! Passes whose effect shows only in a module with many definitions.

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
