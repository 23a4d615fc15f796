//! Branch hints, source maps, names and damaged debug information. `phial-lab` runs the DWARF.

use oxc_sourcemap::{SourceMap, Token};
use phial_wasm::{Error, Level, Optimized, Options, optimize, to_text};
use wasm_encoder::{Component, ComponentSectionId, CustomSection, RawSection, Section};
use wasmparser::{Operator, Parser, Payload};

const WITH_DWARF: &[u8] = include_bytes!("../../lab/tests/debug/O2-dwarf-5.wasm");

fn run(input: &[u8], change: impl FnOnce(&mut Options)) -> Optimized {
    let mut options = Options::default();
    change(&mut options);
    optimize(input, &options).unwrap()
}

fn binary(text: &str) -> Vec<u8> {
    run(text.as_bytes(), |options| options.level = Level::O0).bytes
}

fn text(input: &str, passes: &str) -> String {
    let output = run(input.as_bytes(), |options| {
        (options.passes, options.keep_names) = (Some(passes.parse().unwrap()), true);
    });
    to_text(&output.bytes).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Every instruction, with its offset in the file.
fn operators(binary: &[u8]) -> Vec<(Operator<'_>, u32)> {
    let body =
        |payload| if let Payload::CodeSectionEntry(body) = payload { Some(body) } else { None };
    let bodies = Parser::new(0).parse_all(binary).map(Result::unwrap).filter_map(body);
    let all = bodies.flat_map(|body| body.get_operators_reader().unwrap().into_iter_with_offsets());
    all.map(|it| it.map(|(operator, offset)| (operator, offset as u32)).unwrap()).collect()
}

/// The custom sections at any depth, with the offsets of their contents.
fn customs(binary: &[u8]) -> Vec<(&str, std::ops::Range<usize>)> {
    let custom = |payload| match payload {
        Ok(Payload::CustomSection(it)) => {
            Some((it.name(), it.data_offset() as usize..it.range().end as usize))
        }
        _ => None,
    };
    Parser::new(0).parse_all(binary).filter_map(custom).collect()
}

fn component(modules: &[&[u8]]) -> Vec<u8> {
    let mut component = Component::new();
    for data in modules {
        component.section(&RawSection { id: ComponentSectionId::CoreModule as u8, data });
    }
    component.finish()
}

/// A map that gives the calls of function 0 the lines from 1 on, and all other code line 0.
fn map_of_calls(binary: &[u8]) -> String {
    let mut line = 0;
    let token = |(operator, offset)| {
        let is_call = matches!(operator, Operator::Call { function_index: 0 });
        line += u32::from(is_call);
        Token::new(0, offset, if is_call { line } else { 0 }, 4, Some(0), is_call.then_some(0))
    };
    let tokens = operators(binary).into_iter().map(token).collect();
    let (sources, contents) = (vec![Some("a \"b\".c".into())], vec![Some("text".into())]);
    SourceMap::new(None, vec!["log".into()], None, sources, contents, tokens, None).to_json_string()
}

/// The line of each call of function 0, once a module with such a map has been optimized.
fn lines_of_calls(input: &[u8], passes: &str) -> Vec<Option<u32>> {
    let output = run(input, |options| {
        (options.passes, options.output_source_map) = (Some(passes.parse().unwrap()), true);
        options.input_source_map = Some(format!("\u{feff}{}\r\n", map_of_calls(input)));
    });
    let map = SourceMap::from_json_string(output.source_map.as_ref().unwrap()).unwrap();
    assert_eq!(map.get_source_and_content(0), Some(("a \"b\".c", "text")));
    let table = map.generate_lookup_table();
    let calls = operators(&output.bytes).into_iter();
    let line = |(_, offset)| {
        let token =
            map.lookup_token(&table, 0, offset).filter(|it| it.get_source_id().is_some())?;
        assert_eq!((token.get_src_col(), token.get_name_id()), (4, Some(0)));
        Some(token.get_src_line())
    };
    calls.filter(|it| matches!(it.0, Operator::Call { function_index: 0 })).map(line).collect()
}

const LOG: &str = r#"(import "env" "log" (func $log (param i32)))"#;

#[test]
fn a_hint_flips_with_its_branch() {
    let module = |hint: u8, condition: &str| {
        format!(
            r#"(module {LOG} (func $dead) (func (export "f") (param i32) (call $inner (local.get 0)))
            (func $inner (param i32) (block {condition}
                (@metadata.code.branch_hint "\0{hint}") br_if 0 (call $log (i32.const 7)))
                (call $log (i32.const 8))))"#
        )
    };
    for passes in ["none", "remove-unused,inline,gvn,dce,simplify-cfg,reorder"] {
        for hint in [0, 1] {
            // The branch skips the call, and an `if` makes it.
            let expected = format!(r#"(@metadata.code.branch_hint "\0{}") if"#, 1 - hint);
            let once = text(&module(hint, "local.get 0 i32.eqz"), passes);
            assert!(once.contains(&format!("local.get 0 {expected}")), "{once}");
            let twice = text(&module(hint, "local.get 0 i32.const 5 i32.lt_u"), passes);
            assert!(twice.contains(&expected) && !twice.contains("lt_u"), "{twice}");
        }
    }
    let kept = to_text(&binary(&module(1, "local.get 0"))).unwrap();
    assert!(kept.contains(r#"(@metadata.code.branch_hint "\01")"#), "{kept}");
    assert!(!text(&module(1, "i32.const 0"), "sccp,dce").contains("branch_hint"));
}

#[test]
fn damaged_hints_are_dropped_with_a_message() {
    for data in [&[1, 0, 1, 1, 1, 0][..], &[1, 9, 1, 1, 1, 0], &[1, 0, 1]] {
        let mut input = binary("(module (func (export \"f\") nop))");
        CustomSection { name: "metadata.code.branch_hint".into(), data: data.into() }
            .append_to(&mut input);
        let output = run(&input, |_| {});
        assert!(output.warnings[0].starts_with("dropped the damaged branch hints: "));
        assert!(customs(&output.bytes).is_empty());
    }
}

#[test]
fn lines_follow_inlining_and_reordering_also_in_a_component() {
    let module = binary(&format!(
        r#"(module {LOG} (func $dead (call $log (i32.const 0))) (func $inner (call $log (i32.const 1)))
        (func (export "f") (param i32) (call $log (i32.const 2))
            (@metadata.code.branch_hint "\01") (if (local.get 0) (then (call $inner)))
            (call $log (i32.const 3))))"#
    ));
    let passes = "inline,remove-unused,reorder";
    assert_eq!(lines_of_calls(&module, passes), [3, 2, 4].map(Some));
    assert_eq!(
        lines_of_calls(&component(&[&module, &module]), passes),
        [3, 2, 4, 7, 6, 8].map(Some)
    );
}

#[test]
fn shared_code_has_no_line() {
    let logs = |first: u32| {
        (first..first + 12).map(|n| format!("(call $log (i32.const {n}000))")).collect::<String>()
    };
    let (same, other) = (logs(1), logs(1).replace("12000", "13000"));
    let func = |name: &str, body: &str| format!(r#"(func (export "{name}") (param i32) {body})"#);
    let own = |n: u32| format!("(call $log (i32.add (local.get 0) (i32.const {n})))");
    let arms = format!(
        "(if (local.get 0) (then {} {same}) (else (call $log (i32.const 5)) {same}))",
        own(1)
    );
    let framed = |name, first: &str| func(name, &format!("{first} (drop (local.get 0)) {same}"));
    for (passes, funcs, kept) in [
        ("merge-identical", func("a", &same) + &func("b", &same), 0),
        ("merge-similar", func("a", &same) + &func("b", &other), 0),
        ("merge-tails", func("a", &arms), 2),
        ("outline", framed("a", "nop") + &framed("b", "") + &framed("c", "nop nop"), 0),
    ] {
        let lines = lines_of_calls(&binary(&format!("(module {LOG} {funcs})")), passes);
        let with_line = lines.iter().flatten().count();
        assert_eq!((with_line, lines.len() - with_line), (kept, 12), "{passes}");
    }
}

#[test]
fn the_link_to_a_source_map_is_never_the_old_one() {
    let input = run(b"(module)", |options| options.source_map_url = Some("old.map".into())).bytes;
    let output = run(&input, |options| options.source_map_url = Some("new.map".into()));
    let [(name, data)] = &customs(&output.bytes)[..] else { panic!("there is not one section") };
    assert_eq!((*name, &output.bytes[data.clone()]), ("sourceMappingURL", &b"\x07new.map"[..]));
    assert!(output.warnings.is_empty());
    let output = run(&input, |_| {});
    assert!(
        customs(&output.bytes).is_empty() && output.warnings[0].contains("link to the source map")
    );
}

#[test]
fn a_damaged_or_foreign_source_map_is_an_error() {
    let map = |mappings| {
        format!(r#"{{"version":3,"sources":["a.c"],"names":[],"mappings":"{mappings}"}}"#)
    };
    for (json, cause) in [
        ("{".into(), "is damaged"),
        (map("A!"), "is damaged"),
        (map("ACAA"), "is damaged"),
        (map("AAAA;AACA"), "not for Wasm"),
        (map("ggggBAAA"), "for another file"),
    ] {
        let mut options = Options::default();
        options.input_source_map = Some(json);
        let error = optimize(b"(module)", &options).unwrap_err();
        assert!(
            matches!(error, Error::SourceMap(_)) && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn dwarf_is_the_same_in_a_component_and_on_any_threads() {
    let alone = run(WITH_DWARF, |options| options.threads = 1.try_into().ok()).bytes;
    assert!(customs(&alone).iter().any(|it| it.0 == ".debug_info"));
    let nested = run(&component(&[WITH_DWARF]), |options| options.threads = 4.try_into().ok());
    assert!(nested.bytes == component(&[&alone]));
}

#[test]
fn stripping_dwarf_leaves_the_names() {
    let output =
        run(WITH_DWARF, |options| (options.strip_dwarf, options.keep_names) = (true, true));
    let names: Vec<&str> = customs(&output.bytes).into_iter().map(|it| it.0).collect();
    assert_eq!(
        (names, output.warnings),
        (vec!["name", "producers", "target_features"], Vec::new())
    );
}

#[test]
fn dwarf_for_other_code_is_dropped_with_a_message() {
    let mut input = binary("(module (func (export \"f\")))");
    for (name, data) in customs(WITH_DWARF).into_iter().filter(|it| it.0.starts_with(".debug_")) {
        CustomSection { name: name.into(), data: WITH_DWARF[data].into() }.append_to(&mut input);
    }
    let output = run(&input, |_| {});
    assert!(output.warnings[0].ends_with("does not match the code"), "{:?}", output.warnings);
    assert!(customs(&output.bytes).is_empty());
}

#[test]
fn damaged_dwarf_never_changes_the_code_and_never_goes_in_silence() {
    const ROUNDS: usize = 1000;
    let code = |bytes: &[u8]| bytes[..customs(bytes)[0].1.start].to_vec();
    let whole = code(&run(WITH_DWARF, |_| {}).bytes);
    let sections = customs(WITH_DWARF).into_iter().filter(|it| it.0.starts_with(".debug_"));
    let (places, mut dropped): (Vec<usize>, _) = (sections.flat_map(|it| it.1).collect(), 0);
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..ROUNDS {
        let mut input = WITH_DWARF.to_vec();
        for _ in 0..random.usize(1..4) {
            input[places[random.usize(..places.len())]] =
                [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        let output = run(&input, |options| options.output_source_map = true);
        assert!(code(&output.bytes) == whole);
        if !customs(&output.bytes).iter().any(|it| it.0 == ".debug_info") {
            assert!(output.warnings[0].starts_with("dropped "), "{:?}", output.warnings);
            dropped += 1;
        }
    }
    assert!(dropped > ROUNDS / 10);
}

#[test]
fn names_follow_functions_parameters_locals_and_globals() {
    let output = text(
        &format!(
            r#"(module {LOG} (global $idle (mut i32) (i32.const 0)) (global $count (mut i32) (i32.const 0))
            (func $dead) (func $main (export "f") (param $n i32)
                (call $work (i32.const 1) (local.get $n)) (call $work (local.get $n) (global.get $count)))
            (func $work (param $unused i32) (param $size i32) (local $gone f32) (local $wide i64)
                (local.set $wide (i64.extend_i32_u (local.get $size)))
                (loop (call $log (local.get $size)) (global.set $count (i32.wrap_i64 (local.get $wide))) (br 0))))"#
        ),
        "trim-signatures,dce,remove-unused,reorder",
    );
    for expected in
        ["(param $size i32) (local $wide i64)", "global.set $count", "call $work", "(func $main"]
    {
        assert!(output.contains(expected), "{output}");
    }
    assert!(
        ["$idle", "$dead", "$unused", "$gone"].iter().all(|name| !output.contains(name)),
        "{output}"
    );
}
