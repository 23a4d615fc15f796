//! What a transcript cannot show: standard input, encodings, and Wasm modules.

use std::io::Write;
use std::process::{Command, Stdio};

/// What the command prints when it succeeds or fails, given `input` on standard input.
fn phial(args: &[&str], input: &[u8]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_phial"));
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn commands_chain_through_pipes() {
    let mut text = "s = 0\nwhile (n > 0) { s += n; n-- }\nprint(s)\n".to_string();
    for args in
        [&["ssa", "-", "--explain"][..], &["opt", "-", "-O2"], &["regalloc", "-k", "2", "-"]]
    {
        text = phial(args, text.as_bytes()).unwrap();
        assert_eq!(phial(&["run", "-", "n=0x4"], text.as_bytes()).unwrap(), "10\nn = 0\ns = 10\n");
    }
}

#[test]
fn text_is_read_in_the_encodings_that_editors_write() {
    let text = "\u{feff}x = 6 // 여섯\r\n\tRETURN x * n\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16, b"x = 6 // caf\xe9\rreturn x * n"] {
        assert_eq!(phial(&["run", "-", "n=-7"], bytes).unwrap(), "-42\n");
    }
    assert!(
        phial(&["run", "-"], b"caf\xe9 = 1").unwrap_err().contains("this is not text in UTF-8")
    );
}

const MODULE: &str = r#"(module
  (func)
  (func $count (export "a\"b\\") (param $n i32) (result i32)
    (loop $again (br_if $again (local.tee $n (i32.shr_u (local.get $n) (i32.const 1)))))
    (local.get $n)))"#;

#[test]
fn a_wasm_function_is_chosen_by_name_or_index() {
    for name in ["count", "a\"b\\", "1"] {
        let text = phial(&["ssa", "-", "--function", name], MODULE.as_bytes()).unwrap();
        assert!(text.contains("local0_2 = phi(local0_1, local0_3)"), "{text}");
        assert!(text.contains("local0_3 = i32.shr_u(local0_2, 1)"), "{text}");
    }
    let gated =
        phial(&["ssa", "-", "--function", "1", "--form", "gated"], MODULE.as_bytes()).unwrap();
    assert!(gated.contains("mu(local0_1, local0_3)") && gated.contains("eta("), "{gated}");
    assert!(
        phial(&["ssa", "-", "--function", "cont"], MODULE.as_bytes())
            .unwrap_err()
            .contains("`count`")
    );
    assert!(phial(&["show", "cfg", "-"], MODULE.as_bytes()).unwrap_err().contains("--function"));
    assert!(phial(&["run", "-"], MODULE.as_bytes()).unwrap_err().contains("this is WebAssembly"));
}

#[test]
fn every_view_shows_a_wasm_function_and_its_name_stays_text() {
    let views = "cfg dominators frontiers names liveness def-use lattice values interference";
    for view in views.split(' ') {
        let json = phial(&["show", view, "-", "--function", "a\"b\\", "--json"], MODULE.as_bytes())
            .unwrap();
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        assert_eq!(json[0]["function"], "a\"b\\");
        assert!(json[0].as_object().unwrap().values().any(|table| table[0].is_object()), "{view}");
    }
    let dot =
        phial(&["show", "cfg", "-", "--function", "a\"b\\", "--dot"], MODULE.as_bytes()).unwrap();
    assert!(dot.starts_with(r#"digraph "a\"b\\" {"#), "{dot}");
}
