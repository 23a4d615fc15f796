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

/// The machine code of the page, as the object file `count.o`.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn assemble(page: &str) -> tempfile::TempDir {
    let (_, code) = page.split_once("```asm\n").unwrap();
    let (code, _) = code.split_once("```").unwrap();
    let text =
        format!(".intel_syntax noprefix\n.globl count_char\n.type count_char, @function\n{code}");
    let folder = folder_with(&[("count.s", text.as_bytes())]);
    cc(folder.path(), "-c count.s");
    folder
}

/// `PHIAL_BLESS=1` writes the page anew.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[test]
fn the_docs_show_what_is_written() {
    const OPENING: &str = "```c\n";
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let path = root.join("docs/decompiling.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let folder = assemble(&page);
    let mut parts: Vec<String> = page.split(OPENING).map(String::from).collect();
    // The first block is the source.
    let inputs = [folder.path().join("count.o"), root.join("examples/range.asm")];
    for (part, input) in parts[2..].iter_mut().zip(inputs) {
        let end = part.find("```").unwrap();
        part.replace_range(..end, &crate::functions(std::fs::read(input).unwrap()));
    }
    let actual = parts.join(OPENING);
    match std::env::var_os("PHIAL_BLESS") {
        Some(_) => std::fs::write(path, actual).unwrap(),
        None => assert!(page == actual, "the page differs; PHIAL_BLESS=1 writes it anew"),
    }
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[test]
fn the_views_take_a_function_of_an_elf_file() {
    let folder = assemble(include_str!("../../../../docs/decompiling.md"));
    let (_, json, _) = phial(folder.path(), "show liveness count.o --function count_char --json");
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let rows = json[0]["instructions"].as_array().unwrap();
    let row = |text| {
        rows.iter().find(|row| row["instruction"].as_str().unwrap().ends_with(text)).unwrap()
    };
    assert_eq!(rows[0]["live_in"], serde_json::json!(["rdi", "rsi"]));
    // A write to a part keeps the rest, and a write to the low half does not.
    assert!(row("sete al")["use"].as_array().unwrap().contains(&"rax".into()));
    assert_eq!(row("mov eax, edx")["use"], serde_json::json!(["rdx"]));
    assert_eq!(row("ret")["live_in"], serde_json::json!(["rax"]));

    let (_, text, _) = phial(folder.path(), "ssa count.o --function count_char");
    assert!(text.starts_with("func count_char(rsi1, rdi1)") && text.contains("= phi("), "{text}");
    assert!(!text.contains("PF"), "{text}");

    let whole = std::fs::read(folder.path().join("count.o")).unwrap();
    std::fs::write(folder.path().join("cut.o"), &whole[..whole.len() / 2]).unwrap();
    let (status, _, said) = phial(folder.path(), "decompile cut.o");
    assert!(status == 1 && said.contains("cut.o: this ELF file is cut or damaged"), "{said}");
}

#[test]
fn the_input_is_never_replaced() {
    let (folder, listing) = (tempfile::tempdir().unwrap(), "MOV R1, memory\nMOV total, R1\nRET\n");
    std::fs::write(folder.path().join("a.asm"), listing).unwrap();
    let (status, _, said) = phial(folder.path(), "decompile a.asm -o ./a.asm");
    assert!(status == 1 && said.contains("would replace the input"), "{said}");
    assert_eq!(std::fs::read_to_string(folder.path().join("a.asm")).unwrap(), listing);
    // The writer has its own use for this name, but the linker must still see it.
    assert!(phial(folder.path(), "decompile a.asm").1.contains(r#"memory_2 __asm__("memory")"#));
}
