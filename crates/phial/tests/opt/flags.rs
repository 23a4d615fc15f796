//! wasm-opt's flags, one by one.

use super::*;
use phial::wasm::PassName;
use phial::wasm_opt::{FOREIGN_FLAGS, Treatment, options};

const CALLS: &str = r#"(module
  (import "env" "log" (func $log (param i32)))
  (func $unused)
  (func $rt.helper? (param i32) (call $log (i32.mul (local.get 0) (local.get 0))))
  (func (export "f") (param i32)
    (call $rt.helper? (local.get 0))
    (call $log (i32.add (i32.const 1) (i32.const 2)))))"#;

fn foreign_flags() -> impl Iterator<Item = (Treatment, String)> {
    FOREIGN_FLAGS.iter().flat_map(|&(treatment, names)| {
        names.split_whitespace().map(move |name| (treatment, format!("--{name}")))
    })
}

#[test]
fn every_foreign_flag_is_treated_as_its_table_says() {
    let run = |args: &[&str]| {
        phial::wasm::optimize(CALLS.as_bytes(), &options(args).unwrap()).unwrap().bytes
    };
    let (plain, level) = (run(&[]), run(&["-O2"]));
    for (treatment, flag) in foreign_flags() {
        match treatment {
            Treatment::Passes(names) => {
                let names: Vec<PassName> = names.iter().map(|name| name.parse().unwrap()).collect();
                assert_eq!(options([&flag]).unwrap().extra_passes, names);
                assert!(run(&[&flag, "--verify"]).len() <= plain.len(), "{flag}");
            }
            Treatment::Level => assert_eq!(run(&[&flag]), level, "{flag}"),
            Treatment::Accepted => assert_eq!(run(&[&flag]), plain, "{flag}"),
            Treatment::Tuning => assert_eq!(run(&[&flag, "-1"]), plain, "{flag}"),
            _ => {
                for args in [flag.clone(), format!("{flag}=x"), format!("{flag} x")] {
                    let message = options(args.split(' ')).unwrap_err().to_string();
                    assert!(message.starts_with(&format!("phial does not support {flag}: ")));
                }
            }
        }
    }
}

#[test]
fn the_manual_lists_every_foreign_flag() {
    // A package does not hold the manual.
    let Ok(page) =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/switching.md"))
    else {
        return;
    };
    for (treatment, flag) in foreign_flags() {
        let row =
            page.lines().find(|row| row.starts_with('|') && row.contains(&format!("`{flag}`")));
        let says = match treatment {
            Treatment::Passes(names) => format!("| `{}` |", names.join(",")),
            Treatment::Level => "at least `-O2`".into(),
            Treatment::Refused(why) => why.into(),
            _ => "nothing".into(),
        };
        assert!(row.is_some_and(|row| row.contains(&says)), "{flag}: {says}");
    }
}

#[test]
fn a_mapped_flag_runs_only_its_passes() {
    let folder = Folder::new();
    let folded = folder.optimized(CALLS, "-O0 --precompute");
    assert!(folded.contains("i32.const 3") && folded.contains("$unused"), "{folded}");
    let pruned = folder.optimized(CALLS, "-O0 --remove-unused-module-elements");
    assert!(!pruned.contains("i32.const 3") && !pruned.contains("$unused"), "{pruned}");
    assert!(folder.optimized(CALLS, "-O1").contains("helper"));
    assert!(!folder.optimized(CALLS, "-O1 --inlining").contains("helper"));
    assert!(!folder.optimized(CALLS, "--passes none --inlining").contains("helper"));
}

#[test]
fn inlining_can_be_forbidden_by_name_or_skipped() {
    let folder = Folder::new();
    let stays = |flags| folder.optimized(CALLS, flags).contains("call $rt.helper?");
    for flags in [
        "--no-inline=rt.*",
        "--no-inline *",
        "--no-full-inline=*helper?",
        "-c --no-inline=x --no-inline=rt*",
    ] {
        assert!(stays(flags), "{flags}");
    }
    for flags in ["--skip-pass=inline", "-sp inlining-optimizing", "--passes inline -sp inline"] {
        assert!(stays(flags), "{flags}");
    }
    for flags in ["--no-inline=helper", "--no-inline=rt?helper?", "--skip-pass=gufa"] {
        assert!(!stays(flags), "{flags}");
    }
    // The pattern sees the names even if the output does not keep them.
    assert!(folder.ok("--no-inline=rt.* in.wat -S -o -").0.contains("(func (;2;)"));
    let stderr = folder.run("--skip-pass=inlin in.wat -o -").stderr;
    assert!(String::from_utf8(stderr).unwrap().contains("the nearest is `inline`"));
}

#[test]
fn a_function_without_a_name_goes_by_its_place_after_the_imports() {
    let folder = Folder::new();
    let module = r#"(module (import "env" "log" (func))
      (func (call 0) (call 0)) (func (export "f") (call 1)))"#;
    assert!(folder.optimized(module, "--no-inline=0").contains("(func (;2;)"));
    assert!(!folder.optimized(module, "--no-inline=1").contains("(func (;2;)"));
}

#[test]
fn a_twin_does_not_smuggle_a_function_past_no_inline() {
    let twins = r#"(module (import "env" "log" (func $log))
      (func $first (call $log)) (func $second (call $log))
      (func (export "f") (call $first) (call $second)))"#;
    let folder = Folder::new();
    assert!(!folder.optimized(twins, "-O").contains("call $first"));
    assert!(folder.optimized(twins, "--no-inline=second").contains("call $first"));
}

#[test]
fn converge_runs_until_nothing_more_is_gained() {
    // Each global is found constant only once the code that writes it has gone.
    let globals: String =
        (0..5).map(|i| format!("(global $g{i} (mut i32) (i32.const 0))")).collect();
    let link = |i| format!("(if (global.get $g{i}) (then (global.set $g{} (local.get 0))))", i + 1);
    let body: String = (0..4).map(link).collect();
    let chain = format!(
        r#"(module {globals} (func (export "f") (param i32) (result i32) {body} (global.get $g4)))"#
    );
    let folder = Folder::new();
    assert!(folder.optimized(&chain, "-Oz").contains("global"));
    assert!(!folder.optimized(&chain, "-Oz --converge").contains("global"));
}

#[test]
fn converge_never_ends_larger_than_one_round() {
    let folder = Folder::new();
    // The leaf is small enough to inline for speed only after several rounds have folded it.
    let globals: String =
        (0..3).map(|i| format!("(global $g{i} (mut i32) (i32.const 0))")).collect();
    let link = |i| {
        format!("(if (global.get $g{i}) (then (global.set $g{} (local.get 0)) (call $log)))", i + 1)
    };
    let links: String = (0..2).map(link).collect();
    let work = "(i32.mul (local.get 0))".repeat(12);
    let calls = "(call $leaf)".repeat(20);
    let module = format!(
        r#"(module (import "env" "log" (func $log)) {globals}
          (func $leaf (export "leaf") (param i32) (result i32)
            {links} (if (global.get $g2) (then (call $log))) (local.get 0) {work})
          (func (export "f") (param i32) (result i32) (local.get 0) {calls}))"#
    );
    folder.put("in.wat", module);
    let size = |flags| folder.run(&format!("{flags} in.wat -o -")).stdout.len();
    folder.ok("-O3 in.wat -o again.wasm");
    (0..3).for_each(|_| _ = folder.ok("-O3 again.wasm -o again.wasm"));
    assert!(folder.get("again.wasm").len() > size("-O3"));
    assert!(size("-O3 --converge") <= size("-O3"));
}

#[test]
fn the_two_numbered_levels_adjust_a_level() {
    use phial::wasm::Level::*;
    let cases =
        [("-O -s 2", Oz), ("-O -s 0 -ol 3", O3), ("-O3 -s 1", Os), ("-ol 3", O0), ("-O3 -Oz", Oz)];
    for (flags, level) in cases {
        assert_eq!(options(flags.split(' ')).unwrap().level, level, "{flags}");
    }
}

#[test]
fn without_traps_checks_go_but_nothing_moves_ahead_of_one_that_leaves() {
    let module = r#"(module
      (import "env" "exit" (func $exit)) (memory (export "m") 1)
      (func (export "f") (param i32 i32) (result i32)
        (drop (i64.load (local.get 0)))
        (if (i32.gt_u (local.get 0) (i32.const 99))
          (then (i32.store8 (i32.const 7) (i32.const 1)) unreachable))
        (if (i32.eqz (local.get 1)) (then (call $exit) unreachable))
        (i32.div_u (local.get 0) (local.get 1)))
      (func (export "spin") (param i32) (if (local.get 0) (then (loop (br 0)) unreachable))))"#;
    let folder = Folder::new();
    for level in ["-O1", "-O3", "-Oz"] {
        let [plain, text] =
            ["", " -tnh"].map(|flag| folder.optimized(module, &format!("{level}{flag}")));
        for checked in ["i64.load", "i32.store8", "i32.const 7"] {
            assert!(plain.contains(checked) && !text.contains(checked), "{checked}: {text}");
        }
        assert!(text.find("call $exit").unwrap() < text.find("i32.div_u").unwrap(), "{text}");
        assert!(text.contains("loop"), "{text}");
    }
}

#[test]
fn with_low_memory_unused_small_constants_become_offsets() {
    let load = |constant, offset| {
        format!(
            r#"(module (memory (export "m") 1) (func (export "f") (param i32) (result i32)
                 (i32.load offset={offset} (i32.add (local.get 0) (i32.const {constant})))))"#
        )
    };
    let folder = Folder::new();
    assert!(folder.optimized(&load(1000, 23), "-O").contains("offset=23"));
    assert!(folder.optimized(&load(1000, 23), "-lmu").contains("offset=1023"));
    assert!(folder.optimized(&load(1000, 24), "-lmu").contains("offset=24"));
    assert!(folder.optimized(&load(-4, 8), "-lmu").contains("offset=8"));
}

#[test]
fn zeros_are_left_out_of_one_zero_filled_import() {
    let (import, zeros) = (r#"(import "env" "m" (memory 1))"#, r"\00".repeat(99));
    let module = |imports| format!(r#"(module {imports} (data (i32.const 0) "a{zeros}b"))"#);
    let folder = Folder::new();
    assert!(folder.optimized(&module(import.to_owned()), "-O").contains(&zeros));
    assert!(
        folder.optimized(&module(import.to_owned()), "-uim").contains(r#"(i32.const 100) "b""#)
    );
    assert!(folder.optimized(&module(import.repeat(2)), "-uim").contains(&zeros));
}

#[test]
fn each_strip_flag_drops_its_own_section() {
    let sections = ["producers", "target_features", "mine"];
    let customs = sections.map(|name| format!(r#"(@custom "{name}" "\00")"#)).concat();
    let folder = Folder::new();
    for (flag, dropped) in
        [("--strip-producers", 0), ("--strip-target-features", 1), ("--strip", 9)]
    {
        let text = folder.optimized(&format!("(module {customs})"), flag);
        for (i, name) in sections.iter().enumerate() {
            assert_eq!(text.contains(name), i != dropped, "{flag}: {text}");
        }
    }
}

#[test]
fn a_component_loses_its_own_sections_as_a_module_does() {
    let own = r#"(@producers (language "c" "1")) (@custom "mine" "")"#;
    let link = r#"(@custom "sourceMappingURL" "\07old.map")"#;
    let component = format!("(component $outer (component $inner {own}) {own} {link})");
    let folder = Folder::new();
    let counts = |flags| {
        let text = folder.optimized(&component, flags);
        ["producers", "$outer", "mine", "old.map", "new.map"].map(|it| text.matches(it).count())
    };
    assert_eq!(counts("-O"), [2, 1, 2, 0, 0]);
    assert_eq!(counts("--strip-producers"), [0, 1, 2, 0, 0]);
    assert_eq!(counts("--strip-debug -osu new.map"), [2, 0, 2, 0, 1]);
    assert!(folder.ok("in.wat -o -").1.contains("dropped the link to the source map"));
}

#[test]
fn what_asyncify_and_the_lowerings_add_has_names() {
    let module = r#"(module (import "env" "sleep" (func $sleep)) (memory 1)
      (global $count (export "count") (mut i32) (i32.const 0))
      (func $main (export "main") (param i32)
        (call $sleep) (memory.fill (local.get 0) (local.get 0) (local.get 0)) (call $sleep)))"#;
    let flags = "-O1 --asyncify --llvm-memory-copy-fill-lowering";
    let text = Folder::new().optimized(module, flags);
    assert!(!text.contains("\n  (func (;") && !text.contains("(global (;"), "{text}");
    for expected in [
        r#"(export "asyncify_stop_rewind" (func $asyncify_stop_rewind))"#,
        "global.get $__asyncify_state",
        "call $__asyncify_restore_site",
        "call $memory.fill",
    ] {
        assert!(text.contains(expected), "{expected}: {text}");
    }
}

#[test]
fn binaryens_annotations_never_go_stale() {
    let folder = Folder::new();
    folder.put("in.wat", r#"(module (@custom "binaryen.removable.if.unused" "\00"))"#);
    let (text, stderr) = folder.ok("in.wat -S -o -");
    assert!(!text.contains("binaryen") && stderr.contains("warning"), "{text}{stderr}");
    assert!(!folder.ok("--strip-toolchain-annotations in.wat -o -").1.contains("warning"));
    assert_eq!(folder.ok("--quiet in.wat -o -").1, "");
}

#[test]
fn post_emscripten_removes_what_only_emcc_reads() {
    let bounds = [("em_asm", 16, 19), ("em_js", 19, 21), ("em_lib_deps", 21, 25)];
    let export = |name: String, at| format!(r#"(global (export "{name}") i32 (i32.const {at}))"#);
    let exports = bounds.map(|(name, start, stop)| {
        export(format!("__start_{name}"), start) + &export(format!("__stop_{name}"), stop)
    });
    let module = format!(
        r#"(module (memory (export "m") 1) {} {} (data (i32.const 16) "ASMJSDEPSkept"))"#,
        exports.concat(),
        export("__em_js__alert".into(), 19),
    );
    let folder = Folder::new();
    let main = folder.optimized(&module, "--post-emscripten");
    assert!(!main.contains("__") && main.contains(r#"(i32.const 25) "kept""#), "{main}");
    let side = folder.optimized(&module, "-pa post-emscripten-side-module --post-emscripten");
    assert!(
        ["ASMJS\\00", "__stop_em_asm", "__em_js__alert"].iter().all(|kept| side.contains(kept))
    );
    assert!(!side.contains("__start_em_js") && !side.contains("deps"), "{side}");
}

#[test]
fn a_letter_is_treated_like_its_long_flag() {
    let folder = Folder::new();
    assert!(folder.failure("-n -d in.wat -o -", 2).contains("does not support --debug"));
}

#[test]
fn an_unknown_pass_argument_is_refused() {
    let folder = Folder::new();
    for key in ["nonsense", "asyncify-nonsense"] {
        assert!(
            folder.failure(&format!("--asyncify --pass-arg={key}@1 in.wat -o -"), 2).contains(key)
        );
    }
}

#[test]
fn a_module_and_its_map_are_written_together_or_not_at_all() {
    let folder = Folder::new();
    folder.put("out.wasm", "old");
    folder.put("bad.map", "{");
    assert!(folder.error("in.wat -o out.wasm -osm no/out.map").contains("cannot write no/out.map"));
    assert!(
        folder
            .error("in.wat -o out.wasm -ism bad.map -osm out.map")
            .starts_with("error: bad.map: ")
    );
    assert!(folder.error("in.wat -o out.wasm -ism absent.map").contains("cannot read absent.map"));
    if cfg!(target_os = "linux") {
        assert!(folder.error("in.wat -o out.wasm -osm /dev/full").contains("/dev/full"));
    }
    assert_eq!(folder.get("out.wasm"), b"old");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 3);
}

#[cfg(unix)]
#[test]
fn a_module_and_a_map_never_replace_each_other_under_any_name() {
    let folder = Folder::new();
    folder.ok("in.wat -o out.wasm -osm out.map");
    let (module, map) = (folder.get("out.wasm"), folder.get("out.map"));
    for (link, target) in [("link", "out.wasm"), ("dangling", "new.wasm"), ("here", ".")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    for paths in [
        "-o out.wasm -osm out.wasm",
        "-o new.wasm -osm ./out.wasm",
        "-o new.wasm -osm link",
        "-o new.wasm -osm dangling",
        "-o new.wasm -osm here/new.wasm",
        "-o - -osm -",
        "-o ./out.map -ism out.map",
    ] {
        assert!(folder.failure(&format!("out.wasm {paths}"), 2).contains("would overwrite"));
    }
    assert_eq!((folder.get("out.wasm"), folder.get("out.map")), (module, map));
    folder.ok("out.wasm -o link -ism out.map -osm ./out.map");
}

#[test]
fn the_gauge_follows_the_work() {
    let mut options = options(["-O"]).unwrap();
    let gauge = options.progress.insert(Default::default()).clone();
    phial::wasm::optimize(CALLS.as_bytes(), &options).unwrap();
    assert_eq!(gauge.read(), ("validate", 0, 0));
}
