//! `phial size`, and the library under it.
#![cfg(feature = "cli")]

use phial::size::{Difference, Options, Order, Sizes};
use serde_json::Value;
use std::path::Path;
use std::process::{Command, Output};

const HOSTILE: &str = "</script><img src=x>";

/// `shared` has two callers, `ping` and `pong` call each other, and only the table names `slot`.
const MODULE: &str = r#"(module
  (import "env" "log" (func $log))
  (table 1 funcref) (elem (i32.const 0) $slot)
  (memory 1) (data (i32.const 0) "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa")
  (func $run (export "run") call $left call $right (call_indirect (i32.const 0)))
  (func $left call $shared call $ping)
  (func $right call $shared)
  (func $shared call $log)
  (func $ping call $pong)
  (func $pong call $ping nop)
  (func $slot)
  (func $dead call $shared)
  (func $_ZN4core3fmt5write17h0123456789abcdefE (export "rust"))
  (func (@name "_ZN5shape4areaEi") (export "cpp"))
  (func (@name "</script><img src=x>") (export "odd"))
  (func))"#;

fn sizes(text: &str) -> Sizes {
    Sizes::of(text.as_bytes(), &Options::default()).unwrap()
}

fn phial(folder: &Path, args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_phial")).args(args).current_dir(folder).output().unwrap()
}

/// What `phial size` prints for [`MODULE`].
fn report(args: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.wat"), MODULE).unwrap();
    let output = phial(folder.path(), &[&["size", "in.wat"], args].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Checks that in each table the first column adds up to its last row, and gives those rows.
fn totals(text: &str) -> Vec<usize> {
    let total = |table: &str| {
        let first = |row: &str| row.split_whitespace().next().unwrap().parse::<usize>().unwrap();
        let mut rows: Vec<usize> = table.lines().skip(1).map(first).collect();
        let total = rows.pop().unwrap();
        assert_eq!(rows.iter().sum::<usize>(), total, "{table}");
        total
    };
    text.split("\n\n").map(total).collect()
}

#[test]
fn the_rows_add_up_to_the_file() {
    let component = r#"(component (core module (func (export "a")))
        (component (core module (memory 1) (func (export "b") nop))) (core instance (instantiate 0)))"#;
    let mut keep = phial::wasm::Options::default();
    (keep.level, keep.keep_names) = (phial::wasm::Level::O0, true);
    let binary = |text: &str| phial::wasm::optimize(text.as_bytes(), &keep).unwrap().bytes;
    // A section's length, a count and a body's length, each longer than it need be.
    let padded = b"\0asm\x01\0\0\0\x01\x84\0\x01\x60\0\0\x03\x02\x01\0\x0a\x06\x81\0\x82\0\0\x0b";
    for file in [binary(MODULE), binary(component), binary("(module)"), padded.into()] {
        let sizes = Sizes::of(&file, &Options::default()).unwrap();
        for top in [0, 3, 100] {
            assert_eq!(totals(&sizes.to_text(top, Order::Retained))[0], file.len());
        }
    }
    assert_eq!(Sizes::of(padded, &Options::default()).unwrap().functions[0].bytes, 4);
    let modules: Vec<_> = sizes(component).functions.iter().map(|it| it.module).collect();
    assert_eq!(modules, [1, 0]);
}

#[test]
fn a_function_retains_what_only_it_reaches() {
    let sizes = sizes(MODULE);
    let function = |name| sizes.find(name).unwrap();
    let sum = |names: &[&'static str]| names.iter().map(|name| function(name).bytes).sum::<usize>();
    assert_eq!(function("right").retained, sum(&["right"]));
    assert_eq!(function("left").retained, sum(&["left", "ping", "pong"]));
    let all = ["run", "left", "right", "shared", "ping", "pong", "slot"];
    assert_eq!(function("run").retained, sum(&all));
    assert_eq!(function("shared").kept_by.as_deref(), Some("run"));
    assert_eq!(function("dead").kept_by, None);

    let why = |name| sizes.why(function(name));
    assert_eq!(why("slot").chain, ["export \"run\"", "run", "table[0]", "elem[0]", "slot"]);
    assert_eq!(why("ping").chain, ["export \"run\"", "run", "left", "ping"]);
    assert_eq!(why("shared").users, ["left", "right", "dead"]);
    assert_eq!(why("left").retains, [("ping", sum(&["ping", "pong"]))]);
    assert!(why("dead").chain.is_empty());
}

#[test]
fn a_long_chain_of_calls_needs_no_stack() {
    let links: String = (1..=30_000).map(|next| format!("(func call {next})")).collect();
    let sizes = sizes(&format!("(module (start 0) {links} (func))"));
    let all: usize = sizes.functions.iter().map(|it| it.bytes).sum();
    assert_eq!(sizes.find("0").unwrap().retained, all);
    assert_eq!(sizes.why(sizes.find("30000").unwrap()).chain.len(), 30_002);
}

#[test]
fn names_are_demangled_and_found() {
    let sizes = sizes(MODULE);
    assert_eq!(sizes.find("fmt").unwrap().name, "core::fmt::write");
    assert_eq!(sizes.find("_ZN5shape4areaEi").unwrap().name, "shape::area(int)");
    assert_eq!(sizes.find("12").unwrap().name, "func[12]");
    assert!(sizes.find("ng").unwrap_err().to_string().contains("fits 2 functions"));
    assert!(sizes.find("rigth").unwrap_err().to_string().contains("the nearest is `right`"));
}

#[test]
fn every_command_chooses_the_same_function() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.wat"), MODULE).unwrap();
    let run = |command: &[&str], name| {
        let output = phial(folder.path(), &[command, &["in.wat", "--function", name]].concat());
        (output.status.success(), [output.stdout, output.stderr].concat())
    };
    for command in [&["size"][..], &["explore"]] {
        let expected = run(command, "shape::area(int)");
        assert!(expected.0);
        for name in ["area", "cpp", "_ZN5shape4areaEi", "$_ZN5shape4areaEi", "10", "func[10]"] {
            assert!(run(command, name) == expected, "{command:?} {name}");
        }
    }
    assert!(run(&["show", "cfg"], "area").0);
    for name in ["ng", "rigth", "13"] {
        let refusal = run(&["size"], name);
        assert!(!refusal.0 && refusal == run(&["explore"], name) && refusal == run(&["ssa"], name));
    }
}

#[test]
fn a_difference_matches_functions_by_name() {
    let later =
        MODULE.replace("(func $slot)", "(func $new) (func $slot nop nop)").replace("$dead", "");
    let (before, after) = (sizes(MODULE), sizes(&later));
    let difference = Difference::between(&before, &after);
    let growth: Vec<_> = difference.functions.iter().map(|it| (&*it.name, it.growth())).collect();
    assert_eq!(growth, [("(functions without names)", 5), ("dead", -5), ("new", 3), ("slot", 2)]);
    assert_eq!(difference.sections.iter().map(|it| it.after).sum::<usize>(), after.bytes);
    assert_eq!(totals(&difference.to_text(1))[0], before.bytes);
    assert!(Difference::between(&before, &before).functions.is_empty());
}

#[test]
fn compressed_sizes_come_when_asked_for() {
    let data = |args| {
        let json: Value = serde_json::from_str(&report(args)).unwrap();
        json["sections"].as_array().unwrap().iter().find(|it| it["name"] == "data").unwrap().clone()
    };
    assert!(data(&["--json"])["compressed"].is_null());
    let data = data(&["--json", "--compressed"]);
    assert!(2 * data["compressed"].as_u64().unwrap() < data["bytes"].as_u64().unwrap(), "{data}");
}

#[test]
fn a_name_stays_text() {
    let json: Value = serde_json::from_str(&report(&["--json"])).unwrap();
    assert!(json["functions"].as_array().unwrap().iter().any(|it| it["name"] == HOSTILE));
    let page = report(&["--html"]);
    assert!(!page.contains("<img") && page.contains("\\u003c/script>\\u003cimg src=x>"));
    let escape = sizes(r#"(module (func (export "\1b[2J\n")))"#).to_text(1, Order::Bytes);
    assert!(!escape.contains('\x1b'));
}

#[test]
fn bad_input_is_named_and_nothing_is_lost() {
    let folder = tempfile::tempdir().unwrap();
    let put = |name, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    put("cut.wasm", b"\0asm\x01\0\0\0\x01\x09");
    put("sum.tac", b"x = 1");
    put("in.wat", MODULE.as_bytes());
    for (args, message) in [
        (&["size", "in.wat", "cut.wasm"][..], "cut.wasm: at offset 0x"),
        (&["size", "sum.tac"], "sum.tac: this is not WebAssembly"),
        (&["size", "in.wat", "-o", "./in.wat"], "would replace the input"),
        (&["ssa", "in.wat", "--function", "run", "-o", "in.wat"], "would replace the input"),
        (&["show", "cfg", "sum.tac", "-o", "sum.tac"], "would replace the input"),
    ] {
        let output = phial(folder.path(), args);
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && error.contains(message), "{error}");
    }
    assert_eq!(std::fs::read_to_string(folder.path().join("in.wat")).unwrap(), MODULE);
}
