//! The features of a module. An optimizer must add none, and wasm-opt needs each named: with `-all`
//! it writes what engines reject.

use anyhow::Result;
use wasmparser::{Validator, WasmFeatures};

/// All that a module may use.
pub const STANDARD: WasmFeatures =
    WasmFeatures::WASM3.union(WasmFeatures::LEGACY_EXCEPTIONS).union(WasmFeatures::WIDE_ARITHMETIC);

/// Given for every module, as they were for the sizes in a `peers.tsv`.
const ALWAYS: [&str; 7] = [
    "bulk-memory",
    "sign-ext",
    "nontrapping-float-to-int",
    "multivalue",
    "reference-types",
    "simd",
    "exception-handling",
];

/// Given only where needed, as wasm-opt may bring in any feature that it is given.
const ON_DEMAND: [(&str, WasmFeatures); 8] = [
    ("gc", WasmFeatures::GC.union(WasmFeatures::FUNCTION_REFERENCES)),
    ("threads", WasmFeatures::THREADS),
    ("tail-call", WasmFeatures::TAIL_CALL),
    ("memory64", WasmFeatures::MEMORY64),
    ("multimemory", WasmFeatures::MULTI_MEMORY),
    ("relaxed-simd", WasmFeatures::RELAXED_SIMD),
    ("extended-const", WasmFeatures::EXTENDED_CONST),
    ("wide-arithmetic", WasmFeatures::WIDE_ARITHMETIC),
];

/// Checks that `module` is valid.
pub fn validate(module: &[u8]) -> Result<()> {
    validate_without(WasmFeatures::empty(), module)
}

/// Checks that `module` is valid without some features.
pub fn validate_without(features: WasmFeatures, module: &[u8]) -> Result<()> {
    Validator::new_with_features(STANDARD - features).validate_all(module)?;
    Ok(())
}

/// The `NAME` of each `--enable-NAME` that wasm-opt gets for `module`.
pub fn for_wasm_opt(module: &[u8]) -> Result<Vec<&'static str>> {
    let mut names = ALWAYS.to_vec();
    let needs = |features| validate_without(features, module).is_err();
    if needs(ON_DEMAND.iter().map(|it| it.1).collect()) {
        validate(module)?;
        names.extend(ON_DEMAND.iter().filter(|it| needs(it.1)).map(|it| it.0));
    }
    Ok(names)
}

/// Checks that `after` needs no feature that `before` neither needs nor could have declared.
pub fn check_none_added(before: &[u8], after: &[u8]) -> Result<()> {
    use WasmFeatures as F;
    let declarable = [F::SIGN_EXTENSION, F::MULTI_VALUE];
    let others = [
        F::BULK_MEMORY,
        F::SATURATING_FLOAT_TO_INT,
        F::REFERENCE_TYPES,
        F::SIMD,
        F::EXCEPTIONS,
        F::LEGACY_EXCEPTIONS,
    ];
    let declares = before.windows(15).any(|bytes| bytes == b"target_features");
    let all =
        declarable.into_iter().filter(|_| !declares).chain(others).chain(ON_DEMAND.map(|it| it.1));
    let mut unused = all.fold(F::empty(), |unused, feature| {
        if validate_without(unused | feature, before).is_ok() { unused | feature } else { unused }
    });
    if !unused.contains(F::REFERENCE_TYPES) {
        // The validator counts the segment that declares functions for `ref.func` as bulk memory.
        unused -= F::BULK_MEMORY;
    }
    if unused.is_empty() { Ok(()) } else { validate_without(unused, after) }
}

#[test]
fn an_added_feature_is_noticed() {
    let module = |op| wat::parse_str(format!("(module (func i32.const 0 {op} drop))")).unwrap();
    assert!(check_none_added(&module("i32.extend8_s"), &module("i32.eqz")).is_ok());
    assert!(check_none_added(&module("i32.eqz"), &module("i32.extend8_s")).is_err());
}

#[test]
fn wasm_opt_gets_only_the_later_features_that_a_module_uses() {
    let extra =
        |text| for_wasm_opt(&wat::parse_str(text).unwrap()).unwrap().split_off(ALWAYS.len());
    assert_eq!(extra("(module (func try_table end))"), [""; 0]);
    assert_eq!(extra("(module (type (struct)) (func return_call 0))"), ["gc", "tail-call"]);
}
