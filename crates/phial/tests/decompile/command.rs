//! `phial decompile`, and the other commands on machine code.

use std::path::Path;
use std::process::Command;

const MODULE: &str = r#"(module (tag $e) (memory 1)
    (func $_ZN1a4loadEi (param i32) (result i32) (memory.grow (local.get 0)))
    (func $fail (throw $e))
    (func (export "go") (result i32) (call 0 (i32.const 1))))"#;

/// The exit status, standard output and standard error of a command line.
fn phial(folder: &Path, line: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_phial"));
    let ended = command.current_dir(folder).args(line.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (ended.status.code().unwrap(), text(ended.stdout), text(ended.stderr))
}

fn folder_with(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

fn cc(folder: &Path, line: &str) {
    assert!(
        Command::new("cc").current_dir(folder).args(line.split(' ')).status().unwrap().success()
    );
}

#[test]
fn a_refusal_is_named_in_the_file_and_on_standard_error_with_its_own_status() {
    let folder = folder_with(&[("m.wat", MODULE.as_bytes())]);
    let (status, _, said) = phial(folder.path(), "decompile m.wat -o m.c");
    assert_eq!(status, 3);
    assert!(said.contains("m.wat: refused fail at 0x1: `throw` needs exceptions"), "{said}");
    let c = std::fs::read_to_string(folder.path().join("m.c")).unwrap();
    assert!(c.contains("Not decompiled: fail at 0x1"));
    cc(folder.path(), "-c m.c");

    let (status, table, _) = phial(folder.path(), "decompile m.wat --list");
    assert_eq!((status, table.lines().count()), (0, 4));
    assert!(table.contains("a_load") && table.contains("needs exceptions"), "{table}");
}

#[test]
fn one_function_is_chosen_by_any_of_its_names_and_compiles_alone() {
    let folder = folder_with(&[("m.wat", MODULE.as_bytes())]);
    for name in ["_ZN1a4loadEi", "a::load", "a_load", "0", "0x0"] {
        let (status, c, _) = phial(folder.path(), &format!("decompile m.wat --function {name}"));
        assert!(status == 0 && c.contains("return memory_grow(") && !c.contains("wasm_go"), "{c}");
    }
    assert_eq!(phial(folder.path(), "decompile m.wat --function go -o go.c").0, 0);
    cc(folder.path(), "-c go.c");
    let (status, _, said) = phial(folder.path(), "decompile m.wat --function fial");
    assert!(
        status == 1 && said.contains("m.wat: no function `fial` is defined; the nearest is `fail`")
    );
}

#[test]
fn a_foreign_or_damaged_file_is_an_error_and_nothing_is_written() {
    for (name, bytes, cause) in [
        ("empty", &b""[..], "the file is empty"),
        ("a.exe", b"MZ\x90\0\x03", "a Windows program"),
        ("a.dylib", b"\xcf\xfa\xed\xfe\x07", "a Mach-O file"),
        ("lib.a", b"!<arch>\n/ ", "an archive"),
        ("script", b"#!/bin/sh\n", "a script"),
        ("noise", b"\x01\xff\0", "format is unknown"),
        ("cut.wasm", b"\0asm\x01\0\0\0\x01\x09\x01", "at offset"),
        ("typo.asm", b"NOP\nMOV R1 R2\n", "typo.asm:2:"),
    ] {
        let folder = folder_with(&[(name, bytes)]);
        let (status, _, said) = phial(folder.path(), &format!("decompile {name} -o out.c"));
        assert!(status == 1 && said.contains(name) && said.contains(cause), "{said}");
        assert!(!folder.path().join("out.c").exists());
    }
}

#[test]
fn a_listing_goes_into_ssa_form() {
    let folder = folder_with(&[("a.asm", b"; counts down\nloop: CALL tick\nDEC R5\nJNZ loop\n")]);
    let (status, text, _) = phial(folder.path(), "ssa a.asm");
    assert!(
        status == 0 && text.contains("R5_2 = phi(R5_1, R5_3)") && text.contains("tick()"),
        "{text}"
    );
    let (_, table, _) = phial(folder.path(), "show liveness a.asm");
    assert!(table.contains("loop: CALL tick"), "{table}");
}

#[test]
fn the_docs_show_what_is_written() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |path: &str| std::fs::read_to_string(root.join(path)).unwrap();
    let page = read("docs/decompiling.md");
    let block = |language: &str, text: &str| format!("```{language}\n{text}```");
    let c = crate::functions(&read("examples/range.asm"));
    assert!(page.contains(&block("c", &c)), "the page lacks:\n{c}");
}
