//! `phial opt` on Wasm, as a user runs it.
#![cfg(feature = "cli")]

#[cfg(unix)]
mod callers;
mod features;
mod flags;
mod manual;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

const PHIAL: &str = env!("CARGO_BIN_EXE_phial");

const MODULE: &str = r#"(module
  (global $count (export "count") (mut i32) (i32.const 0))
  (func $unused)
  (func $twice (export "twice") (param $x i32) (result i32)
    (global.set $count (i32.add (global.get $count) (i32.add (i32.const 1) (i32.const 2))))
    (i32.mul (local.get $x) (local.get $x))))"#;

/// A folder to work in, with [`MODULE`] as `in.wat`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.put("in.wat", MODULE);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn get(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn run(&self, args: &str) -> Output {
        Command::new(PHIAL).arg("opt").args(args.split(' ')).current_dir(&self.0).output().unwrap()
    }

    /// Runs a command that must succeed, and returns its standard output and error.
    fn ok(&self, args: &str) -> (String, String) {
        let Output { status, stdout, stderr } = self.run(args);
        let stderr = String::from_utf8(stderr).unwrap();
        assert!(status.success(), "{stderr}");
        (String::from_utf8_lossy(&stdout).into(), stderr)
    }

    /// The text of `module` after `flags`, with its names.
    fn optimized(&self, module: &str, flags: &str) -> String {
        self.put("in.wat", module);
        self.ok(&format!("{flags} --verify -g in.wat -S -o -")).0
    }

    /// Runs a command that must fail with status 1 and one line, and returns that line.
    fn error(&self, args: &str) -> String {
        self.failure(args, 1)
    }

    fn failure(&self, args: &str, code: i32) -> String {
        let Output { status, stderr, .. } = self.run(args);
        let stderr = String::from_utf8(stderr).unwrap();
        assert_eq!((status.code(), stderr.lines().count()), (Some(code), 1), "{stderr}");
        stderr.trim_end().into()
    }
}

#[test]
fn the_default_level_is_os() {
    let folder = Folder::new();
    let (default, _) = folder.ok("in.wat -S -o -");
    assert!(default.contains("i32.const 3") && !default.contains("(func (;1;)"), "{default}");
    for level in ["-O", "-Os", "-O1 -Os", "--enable-simd --enable-anything"] {
        assert_eq!(folder.ok(&format!("{level} in.wat -S -o -")).0, default);
    }
    assert!(!folder.ok("-O0 in.wat -S -o -").0.contains("i32.const 3"));
}

#[test]
fn passes_run_as_listed() {
    let folder = Folder::new();
    assert!(!folder.ok("--passes none in.wat -S -o -").0.contains("i32.const 3"));
    let (text, report) = folder.ok("--passes sccp,dce --verify --report in.wat -S -o -");
    assert!(text.contains("i32.const 3"));
    let steps: Vec<_> = report.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(steps[..8], ["step", "read", "lift", "into-ssa", "sccp", "dce", "lower", "write"]);
    let stderr = folder.run("--passes scp in.wat -o out.wasm").stderr;
    assert!(String::from_utf8(stderr).unwrap().contains("`sccp`"));
}

#[test]
fn names_stay_only_when_asked() {
    let folder = Folder::new();
    let (named, _) = folder.ok("-g in.wat -S -o -");
    assert!(["func $twice", "local.get $x", "global.set $count"].iter().all(|n| named.contains(n)));
    assert!(!named.contains("$unused"));
    assert!(!folder.ok("in.wat -S -o -").0.contains('$'));
    assert!(!folder.ok("-g --strip-debug in.wat -S -o -").0.contains('$'));
}

#[test]
fn dwarf_is_dropped_with_a_message_and_other_sections_stay() {
    let folder = Folder::new();
    folder.put("in.wat", r#"(module (@custom ".debug_line" "1") (@custom "mine" "payload"))"#);
    let (text, stderr) = folder.ok("in.wat -S -o -");
    assert!(stderr.starts_with("warning: in.wat: dropped DWARF"), "{stderr}");
    assert!(!text.contains("debug_line") && text.contains("payload"), "{text}");
    assert!(!folder.ok("--strip-debug in.wat -o out.wasm").1.contains("warning"));
}

#[test]
fn text_as_windows_saves_it_gives_the_same_module() {
    let folder = Folder::new();
    folder.put("dos.wat", format!("\u{feff}{}", MODULE.replace('\n', "\r\n\t")));
    assert_eq!(folder.ok("dos.wat -S -o -").0, folder.ok("in.wat -S -o -").0);
}

#[test]
fn a_bad_module_is_refused_with_its_place_and_cause() {
    let folder = Folder::new();
    folder.ok("-O0 in.wat -o good.wasm");
    let good = folder.get("good.wasm");
    let mut invalid = good.clone();
    *invalid.iter_mut().rfind(|byte| **byte == 0x6c).unwrap() = 0x7e;
    let mismatch = "type mismatch: expected i64, found i32";
    let cases: [(&[u8], String); 8] = [
        (&invalid, format!("at offset {:#x}: {mismatch}", good.len() - 2)),
        (&good[..20], "unexpected end".into()),
        (b"", "the input is empty".into()),
        (b"\x7fELF\xff", "neither a WebAssembly binary nor UTF-8 text".into()),
        (b"(module\n (func nonsense))", "at line 2, column 8: unknown operator".into()),
        (
            b"(module (func\n i32.const 1\n i64.eqz drop))",
            format!("at line 3, column 2: {mismatch}"),
        ),
        (br#"(module (@custom "linking" "\02"))"#, "relocatable object file".into()),
        // Four billion types, and no bytes for them.
        (b"\0asm\x01\0\0\0\x01\x05\xff\xff\xff\xff\x0f", "exceeds limit".into()),
    ];
    for (input, cause) in cases {
        folder.put("bad", input);
        let message = folder.error("bad -o good.wasm");
        assert!(message.starts_with("error: bad: ") && message.contains(&cause), "{message}");
        assert_eq!(folder.get("good.wasm"), good);
    }
    assert!(
        folder.error("absent.wasm -o out.wasm").starts_with("error: cannot read absent.wasm: ")
    );
    assert!(folder.error("in.wat -o no/out.wasm").starts_with("error: cannot write no/out.wasm: "));
}

#[test]
fn a_component_keeps_everything_but_the_dead_code_in_its_modules() {
    let folder = Folder::new();
    let module = MODULE.replacen("(module", "(core module $m", 1);
    let inner = format!(
        r#"(component $inner {module} (core instance $i (instantiate $m))
             (func (export "twice") (param "x" u32) (result u32) (canon lift (core func $i "twice"))))"#
    );
    folder.put("in.wat", format!(r#"(component {inner} (instance (instantiate $inner)))"#));
    let (text, _) = folder.ok("in.wat -S -o -");
    assert!(text.contains("i32.const 3") && text.contains("canon lift"), "{text}");
    assert!(text.contains("(instantiate $inner)"), "{text}");
}

#[cfg(unix)]
mod files {
    use super::*;
    use std::os::unix::fs::{PermissionsExt, symlink};

    fn shell(folder: &Folder, script: &str) -> Output {
        Command::new("sh").args(["-c", script, PHIAL]).current_dir(&folder.0).output().unwrap()
    }

    #[test]
    fn the_output_may_be_the_input_and_keeps_its_permissions() {
        let folder = Folder::new();
        folder.ok("in.wat -o expected.wasm");
        fs::set_permissions(folder.path("in.wat"), fs::Permissions::from_mode(0o751)).unwrap();
        folder.ok("in.wat -o in.wat");
        assert_eq!(folder.get("in.wat"), folder.get("expected.wasm"));
        assert_eq!(
            fs::metadata(folder.path("in.wat")).unwrap().permissions().mode() & 0o777,
            0o751
        );
        assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
    }

    #[test]
    fn a_link_stays_and_its_target_is_written() {
        let folder = Folder::new();
        symlink("target.wasm", folder.path("link")).unwrap();
        for level in ["-O0", "-Oz"] {
            folder.ok(&format!("{level} in.wat -o link"));
            assert!(folder.path("link").is_symlink());
            assert_eq!(
                folder.get("target.wasm"),
                folder.run(&format!("{level} in.wat -o -")).stdout
            );
        }
    }

    #[test]
    fn standard_output_is_appended_to() {
        let folder = Folder::new();
        shell(&folder, r#"echo first > log; "$0" opt in.wat -S -o /dev/stdout >> log"#);
        assert!(folder.get("log").starts_with(b"first\n(module"));
    }

    #[test]
    fn a_write_that_fails_or_is_killed_leaves_the_old_output() {
        let folder = Folder::new();
        let data = "x".repeat(200_000);
        folder.put(
            "in.wat",
            format!(r#"(module (memory (export "m") 9) (data (i32.const 0) "{data}"))"#),
        );
        folder.put("out.wasm", "old");
        // Past this limit a write fails, as on a full disk; unless ignored, the signal kills.
        let full = shell(&folder, r#"trap "" XFSZ; ulimit -f 8; exec "$0" opt in.wat -o out.wasm"#);
        assert!(
            full.stderr.starts_with(b"error: cannot write out.wasm")
                && full.status.code() == Some(1)
        );
        assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
        let killed =
            shell(&folder, r#"ulimit -c 0; ulimit -f 8; exec "$0" opt in.wat -o out.wasm"#);
        assert_eq!(killed.status.code(), None);
        assert_eq!(folder.get("out.wasm"), b"old");

        let closed = shell(&folder, r#"("$0" opt in.wat -o -; echo "status $?" >&2) | true"#);
        let stderr = String::from_utf8(closed.stderr).unwrap();
        assert!(
            stderr.starts_with("error: cannot write -") && stderr.ends_with("status 1\n"),
            "{stderr}"
        );
    }
}
