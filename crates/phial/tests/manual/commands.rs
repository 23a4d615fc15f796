//! Running the commands of each page, in order and in a folder of its own.
//!
//! `PHIAL_BLESS=1` writes the outputs into the pages.

use crate::check_pages;
use crate::page::{Page, root};
use std::fs;
use std::process::Command;
use tempfile::TempDir;

const APP: &str = r#"(module
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (func $main (export "_start") (call $exit (i32.load (i32.const 8)))))"#;

const PROGRAM: &str = "int parse(const char *s) { return *s - '0'; }
int main(int count, char **words) { return count > 1 ? parse(words[1]) : 0; }";

/// This test is itself part of a run of cargo. `lab` and `trip` parse their own lines.
const CARGO: &str = r#"cargo() {
  case "$*" in
    "run --release -- "*) shift 3; phial "$@" ;;
    "install --path "*) test -f "$ROOT/$3/src/cli/main.rs" ;;
    "test --workspace" | "lab "* | "trip "*) ;;
    *) echo "this use of cargo is not checked"; return 1 ;;
  esac
}"#;

/// What stands for each placeholder whose value is parsed.
const PLACEHOLDERS: [(&str, &str); 4] =
    [("SHELL", "bash"), ("VIEW", "cfg"), ("N", "9"), ("K", "4")];

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Scratch {
        let scratch = Scratch(tempfile::tempdir().unwrap());
        fs::write(scratch.0.path().join("app.wat"), APP).unwrap();
        fs::write(scratch.0.path().join("source.c"), PROGRAM).unwrap();
        let (said, is_ready) = scratch.run(
            r#"mkdir bin target; ln -s "$PHIAL" bin/phial; cp -R "$ROOT/examples" .
            phial opt -O0 -g app.wat -o app.wasm -osm app.map; cc source.c -o program"#,
        );
        assert!(is_ready, "{said}");
        scratch
    }

    /// What a script prints on both streams, and whether it succeeds.
    fn run(&self, script: &str) -> (String, bool) {
        let folder = self.0.path();
        let output = Command::new("sh")
            .args(["-ec", &format!("exec 2>&1; PATH=$HOME/bin:$PATH\n{CARGO}\n{script}")])
            .current_dir(folder)
            .envs([
                ("HOME", folder),
                ("ROOT", root()),
                ("PHIAL", env!("CARGO_BIN_EXE_phial").as_ref()),
            ])
            .env_remove("CLICOLOR_FORCE")
            .output()
            .unwrap();
        (String::from_utf8_lossy(&output.stdout).into(), output.status.success())
    }

    /// What a script prints. If it fails, that is one of the `faults`.
    fn check(&self, script: &str, faults: &mut Vec<String>) -> String {
        let (said, is_ok) = self.run(script);
        faults.extend((!is_ok).then(|| format!("this fails:\n{script}\n{said}")));
        said
    }
}

/// A command within a line as a script. With `--help` at its end, phial parses the rest and stops.
fn inline(span: &str) -> String {
    if span.contains("examples/") {
        return span.into();
    }
    let fill = |word| PLACEHOLDERS.iter().find(|it| it.0 == word).map_or(word, |it| it.1);
    Vec::from_iter(span.split(' ').map(fill).chain(["--help"])).join(" ")
}

fn faults(page: &Page) -> Vec<String> {
    let (scratch, mut faults) = (Scratch::new(), Vec::new());
    let (mut actual, mut done) = (String::new(), 0);
    for (language, range) in &page.blocks {
        let code = &page.text[range.clone()];
        if language == "sh" {
            // Under `-e` alone, a line `a && b` may fail without ending the script.
            scratch.check(&code.replace("\\\n", " ").replace('\n', "\ntest $? = 0\n"), &mut faults);
        } else if language == "console" {
            let commands = code.lines().filter_map(|line| line.strip_prefix("$ "));
            let run = |command| format!("$ {command}\n{}", scratch.check(command, &mut faults));
            let transcript: String = commands.map(run).collect();
            actual.extend([&page.text[done..range.start], &transcript]);
            done = range.end;
            if transcript != code && std::env::var_os("PHIAL_BLESS").is_none() {
                faults.push(format!("an output differs; PHIAL_BLESS=1 would write:\n{transcript}"));
            }
        }
    }
    actual += &page.text[done..];
    if actual != page.text && faults.is_empty() {
        fs::write(root().join(&page.path), actual).unwrap();
    }
    for span in page.spans.iter().filter(|span| span.starts_with("phial ")) {
        scratch.check(&inline(span), &mut faults);
    }
    faults
}

#[test]
fn every_command_runs_and_prints_what_is_shown() {
    check_pages(faults);
}

#[test]
fn a_wrong_page_is_found_out() {
    let count = |language: &str, code: &str, span: &str| {
        let (blocks, spans) = (vec![(language.into(), 0..code.len())], vec![span.into()]);
        faults(&Page { text: code.into(), blocks, spans, ..Page::default() }).len()
    };
    assert_eq!(count("sh", "phial size app.wasm", "phial size FILE --top N"), 0);
    assert_eq!(count("sh", "phial size absent.wasm && true\ntrue", "phial size FILE --tip N"), 2);
    assert_eq!(count("sh", "cargo publish", "phial run examples/sum.tac"), 2);
    if std::env::var_os("PHIAL_BLESS").is_none() {
        assert_eq!(count("console", "$ echo 1\n2\n", ""), 1);
    }
}
