//! Help, completions, manual pages and colour.

use super::*;

fn phial(args: &[&str]) -> String {
    let Output { status, stdout, .. } = Command::new(PHIAL).args(args).output().unwrap();
    assert!(status.success(), "{args:?}");
    String::from_utf8(stdout).unwrap()
}

#[test]
fn the_examples_in_the_help_run() {
    let folder = Folder::new();
    folder.ok("in.wat -o app.wasm -osm app.map");
    folder.put("sum.tac", "x = 1 + 2\nreturn x\n");
    let help = phial(&["opt", "-h"]);
    let examples: Vec<_> =
        help.lines().filter_map(|line| line.strip_prefix("  phial opt ")).collect();
    assert!(examples.len() > 3, "{help}");
    for example in examples.into_iter().filter(|example| !example.contains('<')) {
        folder.ok(example);
    }
}

#[test]
fn each_shell_completes_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = phial(&["completions", shell]);
        assert!(script.contains("traps-never-happen") && script.contains("regalloc"), "{shell}");
    }
}

#[test]
fn each_command_has_a_manual_page() {
    assert!(phial(&["man"]).contains(".TH phial 1"));
    let page = phial(&["man", "opt"]);
    assert!(page.contains(".TH phial-opt 1") && page.contains("converge"), "{page}");
    let folder = Folder::new();
    phial(&["man", "--install", folder.path("man1").to_str().unwrap()]);
    assert_eq!(folder.get("man1/phial-opt.1"), page.as_bytes());
    assert!(folder.path("man1/phial.1").exists());
}

#[test]
fn a_pipe_gets_colour_only_when_it_is_forced() {
    let error = |variables: &[(&str, &str)]| {
        let mut command = Command::new(PHIAL);
        command.args(["opt", "absent.wasm"]).env_clear().envs(variables.iter().copied());
        command.output().unwrap().stderr
    };
    assert!(error(&[]).starts_with(b"error: "));
    assert!(error(&[("CLICOLOR_FORCE", "1")]).starts_with(b"\x1b["));
}
