//! Asyncified modules continue where they left off, under a host's driver and under their own.

use phial::wasm::{Asyncify, Level, Optimized, Options, optimize};
use phial_lab::campaign::Campaign;
use phial_lab::driver::{Driver, Tally};
use phial_lab::fuzz::{self, Generator};
use wasmtime::{Caller, Config, Engine, Global, GlobalType, Instance, Linker, Module};
use wasmtime::{Mutability, Store, Trap, Val, ValType};

const LEVELS: [Level; 4] = [Level::O0, Level::O1, Level::O3, Level::Oz];

/// What most modules here start with. `$sleep` unwinds, and then gives its argument plus one.
const HEAD: &str = r#"(import "env" "sleep" (func $sleep (param i32) (result i32)))
    (memory (export "memory") 1)"#;

fn asyncify(text: &str, level: Level, arguments: &[&str]) -> Result<Optimized, String> {
    let (mut options, mut settings) = (Options::default(), Asyncify::default());
    for argument in arguments {
        settings.set(argument).map_err(|error| error.to_string())?;
    }
    (options.level, options.verify, options.asyncify) = (level, true, Some(settings));
    optimize(text.as_bytes(), &options).map_err(|error| error.to_string())
}

fn instantiate(module: &[u8], driver: &Driver) -> (Store<()>, Instance) {
    let engine = Engine::new(Config::new().wasm_gc(true).wasm_exceptions(true)).unwrap();
    let (mut store, mut linker, own) =
        (Store::new(&engine, ()), Linker::new(&engine), driver.clone());
    let sleep = move |caller: Caller<'_, ()>, x: i32| {
        Ok(if own.start_unwind(caller)? { -77 } else { x + 1 })
    };
    linker.func_wrap("env", "sleep", sleep).unwrap();
    linker.func_wrap("env", "double", |x: i32| 2 * x).unwrap();
    for name in ["__asyncify_state", "__asyncify_data"] {
        let ty = GlobalType::new(ValType::I32, Mutability::Var);
        let global = Global::new(&mut store, ty, Val::I32(0)).unwrap();
        linker.define(&store, "env", name, global).unwrap();
    }
    let instance = linker.instantiate(&mut store, &Module::new(&engine, module).unwrap()).unwrap();
    driver.attach(&mut store, &instance);
    (store, instance)
}

/// The result of `main`. Each rewinding gives it a wrong argument, as Emscripten does.
fn drive(module: &[u8], argument: i32) -> wasmtime::Result<(i32, Tally)> {
    let driver = Driver::default();
    let (mut store, instance) = instantiate(module, &driver);
    let main = instance.get_typed_func::<i32, i32>(&mut store, "main")?;
    let mut result = main.call(&mut store, argument)?;
    while driver.start_rewind(&mut store)? {
        result = main.call(&mut store, -1)?;
    }
    Ok((result, driver.tally()))
}

/// Checks that `main` unwinds, and gives what it does untouched.
fn assert_resumes(text: &str, arguments: &[&str], inputs: &[i32]) {
    let original = wat::parse_str(text).unwrap();
    for level in LEVELS {
        let output = asyncify(text, level, arguments).unwrap().bytes;
        for &input in inputs {
            let (result, tally) = drive(&output, input).unwrap();
            assert_eq!(result, drive(&original, input).unwrap().0, "{input} at {level}");
            assert!(tally.unwinds > 0, "{input} at {level}");
        }
    }
}

/// The names of the functions that may unwind, imports first.
fn unwinding(text: &str, arguments: &[&str]) -> String {
    let output = asyncify(text, Level::Oz, &[arguments, &["asyncify-verbose"]].concat()).unwrap();
    output.log.iter().map(|line| line.split(' ').nth(1).unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn generated_programs_unwind_at_every_import() {
    let count = 480;
    let folder = env!("CARGO_TARGET_TMPDIR").into();
    let campaign = Campaign { first_seed: 0, count, duration: None, most_failures: 1, folder };
    let settings = ["O0", "O3", "Oz"].map(|it| format!("{it}+asyncify").parse().unwrap());
    let generators = [Generator::Program, Generator::Program, Generator::Program, Generator::Smith];
    let tally = fuzz::run(&campaign, &generators, &settings);
    assert!(tally.failures.is_empty(), "{}", tally.failures.join("\n"));
    // The rest keep references or make tail calls.
    assert!(tally.passed * 3 > count, "{tally:?}");
}

#[test]
fn operands_parameters_and_results_survive() {
    let text = format!(
        r#"{HEAD} (tag $stop (param i32))
        (func (export "main") (param $x i32) (result i32)
          (i32.load (i32.const 8)) (local.get $x) (local.tee $x (i32.add (local.get $x) (i32.const 2)))
          (i32.const 3) (i64.const 4)
          loop $again (param i32 i64) (result i32 i64)
            (i64.extend_i32_u (call $sleep (local.get $x))) i64.add
            (br_if $again (i32.and (local.tee $x (call $sleep (local.get $x))) (i32.const 3)))
          end
          (i32.and (local.get $x) (i32.const 4))
          if (param i32 i64) (result i32 i32)
            i32.wrap_i64 call $sleep
          else
            drop call $sleep i32.const 9
          end
          block $caught (param i32) (result i32)
            try_table (param i32) (result i32) (catch $stop $caught)
              call $sleep throw $stop
            end
          end
          (i32.and (local.get $x) (i32.const 4))
          if (param i32) (result i32) call $sleep end
          i32.sub i32.mul i32.xor i32.add)"#
    );
    assert_resumes(&text, &[], &[0, 1, 4, 7]);
}

#[test]
fn a_call_saves_only_what_is_live_across_it() {
    let text = format!(
        r#"{HEAD} (func (export "main") (param $x i32) (result i32) (local $wide v128)
          (if (i32.eqz (local.get $x)) (then (return (call $sleep (i32.const 0)))))
          (local.set $wide (v128.load (local.get $x)))
          (drop (call $sleep (i32.const 1)))
          (v128.store (i32.const 0) (local.get $wide))
          (i32.const 0))"#
    );
    for level in LEVELS {
        let output = asyncify(&text, level, &[]).unwrap().bytes;
        assert_eq!([0, 8].map(|x| drive(&output, x).unwrap().1.most_saved), [4, 20]);
    }
}

#[test]
fn many_locals_and_many_calls_in_a_dispatch_loop() {
    // As Go compiles: one loop around a `br_table`, here with more locals than a mask has bits.
    let (cases, locals) = (1500, 70);
    let labels: String = (0..=cases).map(|label| format!("{label} ")).collect();
    let case = |i: usize| {
        let (to, from, next) = (2 + i % locals, 2 + (i * 7 + 3) % locals, i + 1 + i % 5);
        let goes_on = if i.is_multiple_of(9) {
            format!("(local.set 1 (i32.const {next})) br $dispatch")
        } else {
            String::new()
        };
        format!(
            "end (local.set {to} (i32.add (local.get 0) (call $sleep (local.get {from})))) {goes_on}\n"
        )
    };
    let text = format!(
        r#"{HEAD} (func (export "main") (param i32) (result i32) (local {})
          loop $dispatch {} local.get 1 br_table {labels} {} end end
          (i32.xor (local.get 5) (local.get 60)))"#,
        "i32 ".repeat(locals + 1),
        "block ".repeat(cases + 1),
        (0..cases).map(case).collect::<String>()
    );
    assert_resumes(&text, &[], &[3]);
    // Straight code, in which each local is live at different calls.
    let set = |i| format!("(local.set {i} (call $sleep (local.get {})))", i - 1);
    let add = |i| format!("(i32.add (call $sleep (local.get {i})))");
    let text = format!(
        r#"{HEAD} (func (export "main") (param i32) (result i32) (local {}) {} i32.const 0 {})"#,
        "i32 ".repeat(locals),
        (1..=locals).map(set).collect::<String>(),
        (1..=locals).map(add).collect::<String>()
    );
    assert_resumes(&text, &[], &[3]);
}

const RECURSION: &str = r#"(func $main (export "main") (param $n i32) (result i32)
    (if (i32.eqz (local.get $n)) (then (return (call $sleep (i32.const 0)))))
    (i32.xor (call $main (i32.sub (local.get $n) (i32.const 1))) (local.get $n)))"#;

#[test]
fn the_buffer_may_be_in_any_memory() {
    let wide = HEAD.replace(") 1)", ") i64 1)");
    assert_resumes(&format!("{wide} {RECURSION}"), &[], &[0, 5]);
    let second = HEAD.replace("(memory", r#"(memory (export "other") 0) (memory"#);
    let text = format!("{second} {RECURSION}");
    assert_resumes(&text, &[], &[5]);
    let other = asyncify(&text, Level::Oz, &["asyncify-memory@other"]).unwrap().bytes;
    let error = drive(&other, 5).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Trap::MemoryOutOfBounds));
}

#[test]
fn a_full_buffer_traps_at_the_stop_and_overwrites_nothing() {
    let text = format!("{} {RECURSION}", HEAD.replace(") 1)", ") 2)"));
    let (output, driver) = (asyncify(&text, Level::Oz, &[]).unwrap().bytes, Driver::default());
    let (mut store, instance) = instantiate(&output, &driver);
    let main = instance.get_typed_func::<i32, i32>(&mut store, "main").unwrap();
    main.call(&mut store, 9000).unwrap();
    let error = driver.start_rewind(&mut store).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Trap::UnreachableCodeReached));
    let memory = instance.get_memory(&mut store, "memory").unwrap();
    assert!(memory.data(&store)[1 << 16..].iter().all(|&byte| byte == 0));
}

#[test]
fn the_buffer_is_still_found_when_its_check_is_assumed_away() {
    let text = format!(
        r#"(module {HEAD} (func (export "main") (param $x i32) (result i32)
            (i32.mul (call $sleep (call $sleep (local.get $x))) (local.get $x))))"#
    );
    let private = text.replace(r#"(export "memory")"#, "");
    for (level, converge) in LEVELS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut options = Options::default();
        (options.level, options.converge) = (level, converge);
        (options.asyncify, options.traps_never_happen) = (Some(Asyncify::default()), true);
        let output = optimize(text.as_bytes(), &options).unwrap().bytes;
        let (result, tally) = drive(&output, 5).unwrap();
        assert_eq!((result, tally.unwinds), (35, 2), "{level}");
        let output = optimize(private.as_bytes(), &options).unwrap().bytes;
        let (mut store, instance) = instantiate(&output, &Driver::default());
        assert_eq!(instance.exports(&mut store).len(), 6, "{level}");
    }
}

#[test]
fn the_globals_can_be_imported_or_exported() {
    let text = format!(
        r#"(import "env" "__asyncify_data" (global (mut i32))) {HEAD}
           (global (export "own") (mut i32) (i32.const 6)) {RECURSION}
           (@custom "target_features" "\00")"#
    );
    assert_resumes(&text, &["asyncify-relocatable"], &[4]);
    let printed = |argument| {
        phial::wasm::to_text(&asyncify(&text, Level::Oz, &[argument]).unwrap().bytes).unwrap()
    };
    let imported = printed("asyncify-import-globals");
    assert!(imported.contains(r#"(import "env" "__asyncify_state""#), "{imported}");
    assert!(imported.contains("+\\0fmutable-globals"), "{imported}");
    assert!(printed("asyncify-export-globals").contains(r#"(export "__asyncify_data" (global"#));
}

/// A generator that never returns, and a scheduler that takes three of its values, as in TinyGo.
#[test]
fn a_program_can_be_its_own_driver() {
    let text = r#"
        (import "asyncify" "start_unwind" (func $start_unwind (param i32)))
        (import "asyncify" "stop_unwind" (func $stop_unwind))
        (import "asyncify" "start_rewind" (func $start_rewind (param i32)))
        (import "asyncify" "stop_rewind" (func $stop_rewind))
        (import "asyncify" "get_state" (func $state (result i32)))
        (memory 1) (data (i32.const 16) "\18\00\00\00\00\01")
        (global $value (mut i32) (i32.const 0))
        (func $yield (param i32)
          (if (call $state) (then (call $stop_rewind))
            (else (global.set $value (local.get 0)) (call $start_unwind (i32.const 16)))))
        (func $count (param $n i32)
          (loop (call $yield (local.tee $n (i32.add (local.get $n) (i32.const 1)))) (br 0))
          unreachable)
        (func $launch (param i32) (call $count (local.get 0)) (call $stop_unwind))
        (func $resume (call $start_rewind (i32.const 16)) (call $count (i32.const 0)) (call $stop_unwind))
        (func $digit (param i32) (result i32)
          (i32.add (i32.mul (local.get 0) (i32.const 10)) (global.get $value)))
        (func (export "main") (param i32) (result i32)
          (call $launch (local.get 0)) (call $digit (i32.const 0))
          call $resume call $digit call $resume call $digit)"#;
    for level in Level::ALL {
        assert_eq!(drive(&asyncify(text, level, &[]).unwrap().bytes, 4).unwrap().0, 567, "{level}");
    }
}

const CALLS: &str = r#"
    (import "env" "double" (func $double (param i32) (result i32)))
    (import "env" "sleep" (func $sleep (param i32) (result i32)))
    (memory (export "memory") 1)
    (table funcref (elem $leaf $pure))
    (func $leaf (param i32) (result i32) (i32.add (call $sleep (local.get 0)) (local.get 0)))
    (func $pure (param i64) (result i32) (call $double (i32.wrap_i64 (local.get 0))))
    (func $"mid<a,b>" (param i32) (result i32)
      (call_indirect (param i32) (result i32) (local.get 0) (i32.gt_u (local.get 0) (i32.const 99))))
    (func $other (param i32) (result i32)
      (call_indirect (param i64) (result i32) (i64.const 3) (i32.lt_u (local.get 0) (i32.const 99))))
    (func $main (export "main") (param i32) (result i32)
      (i32.sub (call $"mid<a,b>" (local.get 0)) (call $other (local.get 0))))"#;

#[test]
fn the_call_graph_and_the_lists_decide_what_may_unwind() {
    let sleep = "asyncify-imports@env.sl*";
    let blind = [sleep, "asyncify-ignore-indirect"];
    let added = [&blind[..], &["asyncify-addlist@mid<a,b>"]].concat();
    let propagated = [&added[..], &["asyncify-propagate-addlist"]].concat();
    let only = [&blind[..], &["asyncify-onlylist@leaf,m*"]].concat();
    assert_eq!(unwinding(CALLS, &[]), "double sleep leaf pure mid<a,b> other main");
    assert_eq!(unwinding(CALLS, &["asyncify-ignore-imports"]), "");
    assert_eq!(unwinding(CALLS, &[sleep]), "sleep leaf mid<a,b> main");
    assert_eq!(unwinding(CALLS, &blind), "sleep leaf");
    assert_eq!(unwinding(CALLS, &added), "sleep leaf mid<a,b>");
    assert_eq!(unwinding(CALLS, &propagated), "sleep leaf mid<a,b> main");
    assert_eq!(unwinding(CALLS, &only), "sleep leaf mid<a,b> main");
    assert_eq!(unwinding(CALLS, &[sleep, r"asyncify-removelist@other,mid<a\2cb>"]), "sleep leaf");
    let open = CALLS.replace("(table", r#"(table (export "table")"#);
    assert_eq!(unwinding(&open, &[sleep]), "sleep leaf mid<a,b> other main");
    for arguments in [&[sleep][..], &propagated, &only] {
        assert_resumes(CALLS, arguments, &[5]);
    }
}

#[test]
fn asserts_catch_a_wrong_list_whatever_is_inlined() {
    for level in LEVELS {
        let run =
            |list| drive(&asyncify(CALLS, level, &["asyncify-asserts", list]).unwrap().bytes, 5);
        assert_eq!(run("asyncify-removelist@other").unwrap().0, 5);
        for list in ["asyncify-removelist@mid*", "asyncify-onlylist@leaf,main"] {
            assert_eq!(run(list).unwrap_err().downcast_ref(), Some(&Trap::UnreachableCodeReached));
        }
    }
}

#[test]
fn a_hint_is_inverted_with_its_branch() {
    let text = format!(
        r#"{HEAD} (func (export "main") (param i32)
             local.get 0 (@metadata.code.branch_hint "\01") if (drop (call $sleep (i32.const 0))) end)"#
    );
    let output = phial::wasm::to_text(&asyncify(&text, Level::O0, &[]).unwrap().bytes).unwrap();
    let words = output.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains(r#"i32.eqz (@metadata.code.branch_hint "\00") br_if"#), "{output}");
    assert_eq!(words.matches("branch_hint").count(), 1, "{output}");
}

#[test]
fn a_list_can_be_a_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}leaf\r\n\r\n\tmid<a,b>\r\nmain\r\nnone, really\r\n").unwrap();
    let argument = format!("asyncify-onlylist@@{}", file.path().display());
    assert_resumes(CALLS, &[&argument], &[5]);
    let warnings = asyncify(CALLS, Level::Oz, &[&argument]).unwrap().warnings;
    assert_eq!(warnings, [r#""none, really" in the asyncify only list names no function"#]);
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let refusal = |text: &str, arguments: &[&str], part: &str| {
        for level in LEVELS {
            let message = asyncify(text, level, arguments).expect_err(part);
            assert!(message.contains(part), "{message}");
        }
    };
    let with = |rest: &str| format!(r#"{HEAD} (func $f (export "f") {rest})"#);
    let sleep = "(drop (call $sleep (i32.const 0)))";
    let keeps = format!("(param externref) (result externref) {sleep} local.get 0");
    refusal(&with(&keeps), &[], r#"function 1 ("f"): it keeps a reference"#);
    refusal(&with("(result i32) (return_call $sleep (i32.const 0))"), &[], "`return_call`");
    refusal(&with(&format!("try {sleep} catch_all {sleep} rethrow 0 end")), &[], "`catch`");
    refusal(&with(r#"(export "asyncify_get_state")"#), &[], "already exports");
    refusal(r#"(import "asyncify" "sleep" (func))"#, &[], "not one of its functions");
    refusal(r#"(import "asyncify" "start_unwind" (func))"#, &[], "the wrong type");
    refusal("(memory 1) (memory 1)", &[], "asyncify-memory");
    refusal("(component)", &[], "not a component");
    refusal(CALLS, &["asyncify-addlist@sleep"], "is an import");
    refusal(CALLS, &["asyncify-addlist@leaf", "asyncify-removelist@l*"], "and the remove list");
    refusal(CALLS, &["asyncify-addlist@leaf", "asyncify-onlylist@leaf"], "the only list");
    refusal(CALLS, &["asyncify-list@leaf"], "`asyncify-list`: --asyncify has no such setting");
    refusal(CALLS, &["asyncify-addlist"], "needs a value");
    // A reference that is dead at the call is no obstacle, wherever the passes would use it.
    let dead = format!("(param externref) (result i32) (ref.is_null (local.get 0)) {sleep}");
    LEVELS.into_iter().for_each(|level| _ = asyncify(&with(&dead), level, &[]).unwrap());
}
