//! The flags about features.

use super::*;

const DECLARES: &str = r#"(@custom "target_features" "\03+\08sign-ext+\07simd128-\06future")"#;

fn module(body: &str) -> String {
    format!(r#"(module (memory 1) (func (export "f") (param i32) (result i32) {body}) {DECLARES})"#)
}

#[test]
fn a_disabled_feature_is_not_introduced_and_no_longer_declared() {
    let folder = Folder::new();
    let shifts = module("local.get 0 i32.const 24 i32.shl i32.const 24 i32.shr_s");
    for flags in ["-O", "-all", "-mvp --enable-sign-ext", "--disable-sign-ext -all"] {
        let text = folder.optimized(&shifts, flags);
        assert!(text.contains("extend8_s") && text.contains("sign-ext"), "{flags}: {text}");
    }
    let twice = "--disable-sign-ext --enable-sign-ext --disable-sign-ext";
    for flags in ["--disable-sign-ext", "-all --disable-sign-ext", twice, "--signext-lowering"] {
        let text = folder.optimized(&shifts, flags);
        assert!(!text.contains("extend8_s"), "{flags}: {text}");
        assert!(text.contains(r#""\02+\07simd128-\06future""#), "{flags}: {text}");
    }
    assert!(folder.optimized(&shifts, "--enable-simd -mvp").contains(r#""\01-\06future""#));
}

#[test]
fn enabling_adds_no_feature() {
    let undeclared = module("local.get 0 i32.const 24 i32.shl i32.const 24 i32.shr_s");
    let undeclared = undeclared.replace(DECLARES, "");
    assert!(!Folder::new().optimized(&undeclared, "-all --enable-sign-ext").contains("extend8_s"));
}

#[test]
fn a_module_that_needs_a_disabled_feature_is_refused_at_its_use() {
    let folder = Folder::new();
    let cases = [
        ("sign-ext", "local.get 0\ni32.extend8_s"),
        ("nontrapping-float-to-int", "local.get 0 f32.reinterpret_i32\ni32.trunc_sat_f32_s"),
        ("simd", "local.get 0\ni8x16.splat i8x16.bitmask"),
        ("bulk-memory-opt", "local.get 0 local.get 0 local.get 0\nmemory.fill local.get 0"),
        ("threads", "local.get 0\ni32.atomic.load"),
        ("tail-call", "local.get 0\nreturn_call 0"),
    ];
    for (feature, body) in cases {
        folder.put("in.wat", module(body));
        for flag in [&format!("--disable-{feature}"), "-mvp"] {
            let message = folder.error(&format!("{flag} in.wat -o out.wasm"));
            let start = format!("error: in.wat: at line 2, column 1: this needs `{feature}`");
            assert!(message.starts_with(&start), "{message}");
            assert!(!folder.path("out.wasm").exists());
        }
        folder.ok(&format!("-mvp --enable-{feature} in.wat -o -"));
    }
}

#[test]
fn no_flag_is_advised_for_what_a_lowering_disables() {
    let folder = Folder::new();
    folder.put("in.wat", "(module (func $f) (elem declare func $f))");
    let error = folder.error("-O0 --llvm-memory-copy-fill-lowering in.wat -o -");
    assert!(error.ends_with("this needs `bulk-memory`, which a lowering disables"), "{error}");
}

#[test]
fn a_use_in_dead_code_is_no_obstacle() {
    assert!(
        !Folder::new().optimized(&module("i32.const 255 i32.extend8_s"), "-mvp").contains("extend")
    );
}

#[test]
fn filling_is_a_part_of_bulk_memory() {
    let folder = Folder::new();
    folder.put("in.wat", module("local.get 0 local.get 0 local.get 0 memory.fill local.get 0"));
    let passes = |flags| folder.run(&format!("{flags} in.wat -o -")).status.success();
    assert!(passes("-mvp --enable-bulk-memory") && !passes("--disable-bulk-memory"));
    assert!(passes("--enable-bulk-memory-opt --disable-bulk-memory"));
    assert!(!passes("--enable-bulk-memory --disable-bulk-memory-opt"));
}

#[test]
fn an_unknown_feature_cannot_be_disabled() {
    let Output { status, stderr, .. } = Folder::new().run("--disable-smid in.wat -o -");
    assert!(
        status.code() == Some(2) && String::from_utf8(stderr).unwrap().contains("--disable-smid")
    );
}
