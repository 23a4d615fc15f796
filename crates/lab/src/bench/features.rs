//! The features of a module. wasm-opt needs each named: with `-all` it writes what engines reject.

use anyhow::Result;
use wasmparser::{Validator, WasmFeatures};

const STANDARD: WasmFeatures =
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

fn validate_without(features: WasmFeatures, module: &[u8]) -> Result<()> {
    Validator::new_with_features(STANDARD - features).validate_all(module)?;
    Ok(())
}

#[test]
fn wasm_opt_gets_only_the_later_features_that_a_module_uses() {
    let extra =
        |text| for_wasm_opt(&wat::parse_str(text).unwrap()).unwrap().split_off(ALWAYS.len());
    assert_eq!(extra("(module (func try_table end))"), [""; 0]);
    assert_eq!(extra("(module (type (struct)) (func return_call 0))"), ["gc", "tail-call"]);
}
