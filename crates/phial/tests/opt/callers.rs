//! The command lines of build tools, run through a link named `wasm-opt`.

use super::*;
use phial::wasm::to_text;
use phial::wasm_opt;

/// It uses the features that Rust does by default, and has a little of everything to strip.
const APP: &str = r#"(module
  (import "env" "sleep" (func $sleep (param i32)))
  (memory (export "memory") 1)
  (func $unused)
  (func $kept (result i32) (i32.add (i32.const 2) (i32.const 3)))
  (func $main (export "main") (param $x i32) (param $y f32) (result i32)
    (call $sleep (i32.extend8_s (local.get $x)))
    (memory.fill (local.get $x) (i32.const 0) (i32.trunc_sat_f32_u (local.get $y)))
    (call $kept))
  (@custom "target_features" "\03+\08sign-ext+\0bbulk-memory+\13nontrapping-fptoint"))"#;

const RUST: &str = "--enable-bulk-memory --enable-nontrapping-float-to-int";

/// A folder with the link, and with [`APP`] as the binary `in.wasm`.
fn project() -> Folder {
    let folder = Folder::new();
    std::os::unix::fs::symlink(PHIAL, folder.path("wasm-opt")).unwrap();
    folder.put("in.wat", APP);
    folder.ok("-O0 -g in.wat -o in.wasm");
    folder
}

fn command(folder: &Folder, args: &str) -> Command {
    let mut command = Command::new(folder.path("wasm-opt"));
    command.args(args.split_whitespace()).current_dir(&folder.0);
    command
}

/// Runs a line that must succeed in silence, and gives the text of the module `output`.
fn build_in(folder: &Folder, args: &str, output: &str) -> String {
    let Output { status, stdout, stderr } = command(folder, args).output().unwrap();
    assert_eq!(String::from_utf8([stdout, stderr].concat()).unwrap(), "", "{args}");
    assert!(status.success());
    to_text(&folder.get(output)).unwrap()
}

fn build(args: &str, output: &str) -> String {
    build_in(&project(), args, output)
}

/// What `phial opt` makes of the app. Any level above 0 must have optimized it.
fn at(level: &str) -> String {
    let text = project().ok(&format!("{level} in.wasm -S -o -")).0;
    assert_eq!(text.contains("i32.const 5"), !level.starts_with("-O0"), "{text}");
    text
}

#[test]
fn without_a_level_it_only_encodes_again() {
    assert_eq!(build("in.wasm -o out.wasm", "out.wasm"), at("-O0"));
}

#[test]
fn the_third_word_of_the_version_is_a_recent_number() {
    let folder = project();
    let line = format!("wasm-opt version 132 (phial {})\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(command(&folder, "--version").output().unwrap().stdout, line.as_bytes());
    assert_eq!(folder.ok("--version").0, line);
}

#[test]
fn wasm_pack() {
    let output = "in.wasm-opt.wasm";
    assert_eq!(build(&format!("in.wasm -o {output} -O"), output), at("-Os"));
    assert_eq!(build(&format!("in.wasm -o {output} -Oz -all -g"), output), at("-Oz -g"));
}

#[test]
fn trunk() {
    for level in ["", "1", "2", "3", "4", "s", "z"] {
        for extra in ["", "--enable-reference-types"] {
            let text = build(&format!("--output=out.wasm -O{level} in.wasm {extra}"), "out.wasm");
            assert_eq!(text, at(&format!("-O{level}")));
        }
    }
}

#[test]
fn cargo_leptos() {
    let mut parts = ["-Oz", RUST, "in.wasm", "-o in.wasm"];
    for _ in 0..parts.len() {
        assert_eq!(build(&parts.join(" "), "in.wasm"), at("-Oz"));
        parts.rotate_left(1);
    }
}

#[test]
fn dx() {
    let features = "--enable-reference-types --enable-mutable-globals --enable-threads";
    let line = format!("in.wasm -Oz -o tmp.wasm {RUST} {features} --memory-packing");
    assert_eq!(build(&format!("{line} --strip-debug"), "tmp.wasm"), at("-Oz"));
    assert!(build(&format!("{line} --debuginfo"), "tmp.wasm").contains("func $main"));
}

#[test]
fn clang() {
    for level in ["-O1", "-O2", "-O3", "-O4", "-Os", "-Oz"] {
        assert_eq!(build(&format!("in.wasm {level} -o in.wasm"), "in.wasm"), at(level));
    }
}

#[test]
fn cosmwasm() {
    assert_eq!(build("-Os in.wasm -o out.wasm", "out.wasm"), at("-Os"));
    let lowered = build("-Os in.wasm -o out.wasm --signext-lowering", "out.wasm");
    assert!(lowered.contains("i32.shr_s") && lowered.contains("bulk-memory"), "{lowered}");
    assert!(!lowered.contains("extend8") && !lowered.contains("sign-ext"), "{lowered}");
}

#[test]
fn cargo_near_and_stellar_link_the_library() {
    let folder = project();
    for flags in ["-Os", "-Oz --converge"] {
        build_in(&folder, &format!("{flags} in.wasm -o command.wasm"), "command.wasm");
        let files = [folder.path("in.wasm"), "-o".into(), folder.path("library.wasm")];
        let optimized = wasm_opt::run(flags.split(' ').map(PathBuf::from).chain(files)).unwrap();
        assert_eq!(folder.get("library.wasm"), folder.get("command.wasm"));
        let options = wasm_opt::options(flags.split(' ')).unwrap();
        let in_memory = phial::wasm::optimize(&folder.get("in.wasm"), &options).unwrap();
        assert_eq!(in_memory.bytes, optimized.bytes);
        assert_eq!(to_text(&optimized.bytes).unwrap(), at(flags));
    }
    let refusal = wasm_opt::options(["-Os", "--denan"]).unwrap_err();
    assert!(matches!(&refusal, wasm_opt::Error::Usage(text) if text.contains("--denan")));
    assert!(matches!(wasm_opt::run(["absent", "-o", "x"]), Err(wasm_opt::Error::File(_))));
}

#[test]
fn tinygo() {
    for level in ["-O0", "-O2", "-Oz"] {
        let text = build(&format!("--asyncify {level} -g in.wasm --output out.wasm"), "out.wasm");
        for name in ["start_unwind", "stop_unwind", "start_rewind", "stop_rewind", "get_state"] {
            assert!(text.contains(&format!("(export \"asyncify_{name}\"")), "{text}");
        }
        assert!(text.contains("func $main"), "{text}");
    }
}

#[test]
fn emcc() {
    let line = format!(
        "--strip-target-features --post-emscripten -O2 --low-memory-unused --zero-filled-memory
         --pass-arg=directize-initial-contents-immutable --no-stack-ir in.wasm -o in.wasm
         --mvp-features {RUST} --enable-bulk-memory-opt --enable-call-indirect-overlong
         --enable-multivalue --enable-mutable-globals --enable-reference-types --enable-sign-ext"
    );
    let text = build(&line, "in.wasm");
    assert!(text.contains("i32.const 5") && !text.contains("target_features"), "{text}");

    let lowerings = "--llvm-nontrapping-fptoint-lowering --llvm-memory-copy-fill-lowering";
    let text = build(&format!("{lowerings} {line}"), "in.wasm");
    assert!(!text.contains("trunc_sat") && !text.contains("memory.fill"), "{text}");

    let asyncify = |imports| format!("--asyncify --pass-arg=asyncify-imports@{imports} {line}");
    let pauses = build(&asyncify("env.other,env.sl*"), "in.wasm");
    assert!(pauses.len() > build(&asyncify("env.other"), "in.wasm").len());

    let minify = "--minify-imports-and-exports-and-modules";
    let refusal = project().failure(&format!("{minify} in.wasm -o in.wasm"), 2);
    assert!(refusal.starts_with(&format!("error: phial does not support {minify}: ")));
}

#[test]
fn kotlin_dart_and_ocaml() {
    let lines = [
        "--enable-gc --enable-reference-types --enable-exception-handling --enable-stack-switching
         --inline-functions-with-loops --fast-math --type-ssa -O3 -O3 --gufa -O3 --type-merging -O3 -Oz",
        "--all-features --type-unfinalizing -Os --type-ssa --gufa -Os --type-merging -Os
         --type-finalizing --minimize-rec-groups",
        "--enable-tail-call --enable-strings -O2 --skip-pass=inlining-optimizing --emit-exnref",
    ];
    for line in lines {
        let folder = project();
        folder.put("in.map", r#"{"version":3,"sources":["app.kt"],"names":[],"mappings":""}"#);
        let shared = "--closed-world --traps-never-happen --no-inline=*kept* -g";
        let maps = "-ism in.map -osm out.map -osu https://example.com/out.map";
        let args = format!("{shared} {line} in.wasm -o out.wasm {maps}");
        let text = build_in(&folder, &args, "out.wasm");
        assert!(!text.contains("$unused") && text.contains("example.com/out.map"), "{text}");
        let map: serde_json::Value = serde_json::from_slice(&folder.get("out.map")).unwrap();
        assert_eq!(map["version"], 3);
    }
}

#[test]
fn binaryen_cores_sets_the_threads() {
    let folder = project();
    let run = |cores, args| command(&folder, args).env("BINARYEN_CORES", cores).output().unwrap();
    for cores in ["", "0", "1", "3"] {
        assert_eq!(run(cores, "-Oz in.wasm -S -o -").stdout, at("-Oz").as_bytes());
    }
    let Output { status, stderr, .. } = run("many", "in.wasm -o -");
    assert!(stderr.starts_with(b"error: BINARYEN_CORES must be") && status.code() == Some(2));
    assert!(run("many", "--threads 1 in.wasm -o -").status.success());
}

#[test]
fn a_module_may_come_through_a_pipe() {
    let folder = project();
    let input = fs::File::open(folder.path("in.wasm")).unwrap();
    let output = command(&folder, "-Oz - -o -").stdin(input).output().unwrap();
    assert_eq!(to_text(&output.stdout).unwrap(), at("-Oz"));
}
