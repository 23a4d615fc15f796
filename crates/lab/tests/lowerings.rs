//! A lowered feature is gone at every level, and the engine's own instruction agrees on edge values.

use std::path::Path;

use phial_lab::optimizer::{Failure, Setting};
use phial_lab::wast;
use wasmtime::{Config, Engine, Instance, Module, Store, Val};

/// Every level with a flag. Optimizing at one checks that the flag's feature is gone.
fn settings(flag: &str) -> Vec<Setting> {
    let bases = ["O0", "O1", "O2", "O3", "Os", "Oz", "none"];
    bases.iter().map(|base| format!("{base}+{flag}").parse().unwrap()).collect()
}

/// For each call of `f`: its result unless it trapped, then the ends of the memory `m`.
fn observe(module: &[u8], calls: &[Vec<Val>]) -> Vec<String> {
    let engine = Engine::new(Config::new().wasm_backtrace_max_frames(None)).unwrap();
    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, &Module::new(&engine, module).unwrap(), &[]).unwrap();
    let (f, memory) =
        (instance.get_func(&mut store, "f").unwrap(), instance.get_memory(&mut store, "m"));
    let mut results = vec![Val::I32(0); f.ty(&store).results().len()];
    let call = |arguments: &Vec<Val>| {
        for (i, byte) in (0..48).chain(65488..65536).zip(1..) {
            memory.inspect(|memory| memory.data_mut(&mut store)[i] = byte);
        }
        let outcome = f.call(&mut store, arguments, &mut results).map(|()| &results).ok();
        let ends = memory.map(|it| it.data(&store)).map(|bytes| [&bytes[..48], &bytes[65488..]]);
        format!("{arguments:?} gives {outcome:?} and leaves {ends:?}")
    };
    calls.iter().map(call).collect()
}

fn assert_same(flag: &str, text: &str, calls: &[Vec<Val>]) {
    let module = wat::parse_str(text).unwrap();
    let expected = observe(&module, calls);
    let mut outputs: Vec<_> =
        settings(flag).iter().map(|it| it.optimize(&module).unwrap()).collect();
    outputs.dedup();
    for output in outputs {
        for (found, expected) in observe(&output, calls).iter().zip(&expected) {
            assert_eq!(found, expected, "{text}");
        }
    }
}

fn integer(ty: &str, value: i64) -> Val {
    if ty == "i32" { Val::I32(value as i32) } else { Val::I64(value) }
}

#[test]
fn sign_extensions_become_shifts_and_stay_so() {
    let around = |bit: u32| [-1, 0, 1].map(|step| (1i64 << bit).wrapping_add(step));
    let values: Vec<i64> = [0, 7, 8, 15, 16, 31, 32, 63].into_iter().flat_map(around).collect();
    for (ty, bits) in [("i32", 8), ("i32", 16), ("i64", 8), ("i64", 16), ("i64", 32)] {
        let calls = values.iter().flat_map(|&it| [it, !it]).map(|it| vec![integer(ty, it)]);
        let text = format!(
            r#"(func (export "f") (param {ty}) (result {ty}) local.get 0 {ty}.extend{bits}_s)
               (@custom "target_features" "\01+\08sign-ext")"#
        );
        assert_same("signext-lowering", &text, &calls.collect::<Vec<_>>());
    }
}

#[test]
fn conversions_still_saturate() {
    let powers = [0, 31, 32, 63, 64].map(|bits| 2f64.powi(bits));
    let others = [0.0, 0.5, 1.5, 2147483647.5, 2147483649.0, 4294967295.5, f64::INFINITY, f64::NAN];
    let values: Vec<f64> = powers.into_iter().chain(others).flat_map(|it| [it, -it]).collect();
    let singles =
        values.iter().map(|&it| it as f32).flat_map(|it| [it.next_down(), it, it.next_up()]);
    let doubles = values.iter().flat_map(|&it| [it.next_down(), it, it.next_up()]);
    let singles: Vec<_> = singles.map(|it| vec![it.into()]).collect();
    let doubles: Vec<_> = doubles.map(|it| vec![it.into()]).collect();
    for (float, calls) in [("f32", singles), ("f64", doubles)] {
        for (int, sign) in [("i32", 's'), ("i32", 'u'), ("i64", 's'), ("i64", 'u')] {
            let text = format!(
                r#"(func (export "f") (param {float}) (result {int})
                     local.get 0 {int}.trunc_sat_{float}_{sign})"#
            );
            assert_same("llvm-nontrapping-fptoint-lowering", &text, &calls);
        }
    }
}

#[test]
fn copies_and_fills_overlap_and_trap_as_before() {
    let addresses = [0, 1, 7, 9, 65500, 65527, 65536, 65537, 1 << 32, -8];
    let counts = [0, 1, 7, 8, 9, 17, 36, 37, 65536, 1 << 32, -1];
    for (memories, op, types) in [
        ("1", "memory.copy", ["i32"; 3]),
        ("1", "memory.fill", ["i32"; 3]),
        ("i64 1", "memory.copy", ["i64"; 3]),
        ("i64 1", "memory.fill", ["i64", "i32", "i64"]),
        ("i64 1) (memory 1", "memory.copy 0 1", ["i64", "i32", "i32"]),
        ("1) (memory i64 1", "memory.copy 0 1", ["i32", "i64", "i32"]),
    ] {
        let pairs = addresses.iter().flat_map(|&to| addresses.map(|from| (to, from)));
        let triples = pairs.flat_map(|(to, from)| counts.map(|count| [to, from, count]));
        let call = |values: [i64; 3]| (0..3).map(|i| integer(types[i], values[i])).collect();
        let text = format!(
            r#"(memory (export "m") {memories})
               (func (export "f") (param {}) local.get 0 local.get 1 local.get 2 {op})"#,
            types.join(" ")
        );
        let calls: Vec<_> = triples.map(call).collect();
        assert_same("llvm-memory-copy-fill-lowering", &text, &calls);
    }
}

#[test]
fn the_rest_of_bulk_memory_is_refused_by_name() {
    let text = r#"(memory 1) (data "a") (func $load (memory.init 0 (i32.const 0) (i32.const 0) (i32.const 1)))"#;
    for setting in settings("llvm-memory-copy-fill-lowering") {
        let Err(Failure::Refused(message)) = setting.optimize(text.as_bytes()) else { panic!() };
        assert!(message.contains(r#"function 0 ("load"): it uses `memory.init`"#), "{message}");
    }
}

#[test]
fn legacy_exceptions_hold_as_try_tables() {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lowerings/exceptions.wast");
    let report = wast::run(&[script], &settings("emit-exnref")).unwrap();
    let faults = [report.failures, report.engine_failures].concat();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(report.held > 0);
}

#[test]
fn the_declared_features_follow() {
    let declared = |flag: &str, names: &[&str]| {
        let entry = |name: &&str| format!("+\\{:02x}{name}", name.len());
        let entries: String = names.iter().map(entry).collect();
        let text =
            format!(r#"(module (@custom "target_features" "\{:02x}{entries}"))"#, names.len());
        let output = settings(flag)[5].optimize(&wat::parse_str(text).unwrap()).unwrap();
        let words = output.split(|byte| !byte.is_ascii_lowercase() && *byte != b'-');
        let words = words.map(|word| str::from_utf8(word).unwrap()).filter(|word| word.len() > 3);
        words.skip_while(|&word| word != "features").skip(1).collect::<Vec<_>>().join(" ")
    };
    let all = ["sign-ext", "bulk-memory", "bulk-memory-opt", "nontrapping-fptoint"];
    assert_eq!(declared("signext-lowering", &all), all[1..].join(" "));
    assert_eq!(declared("llvm-nontrapping-fptoint-lowering", &all), all[..3].join(" "));
    assert_eq!(declared("llvm-memory-copy-fill-lowering", &all), "sign-ext nontrapping-fptoint");
    assert_eq!(declared("emit-exnref", &all), all.join(" "));
    let with_exnref = "exception-handling multivalue reference-types";
    assert_eq!(declared("emit-exnref", &["exception-handling"]), with_exnref);
}
