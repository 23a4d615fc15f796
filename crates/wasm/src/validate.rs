//! Validation of a module or component, with the function bodies in parallel.

use crate::features::ACCEPTED;
use rayon::prelude::*;
use wasmparser::{
    FuncValidatorAllocations, FunctionBody, Parser, Payload, Result, ValidPayload, Validator,
    WasmFeatures,
};

/// Validates `bytes`. Each payload goes to `section` once it is known to be valid, and each valid
/// body to `body`, whose results come back in order. Of several faults in bodies, the first is
/// reported, whatever the threads do.
pub(crate) fn validate<'a, T: Send>(
    bytes: &'a [u8],
    section: impl FnMut(Payload<'a>) -> Result<()>,
    body: impl Fn(&FunctionBody<'a>) -> T + Sync,
) -> Result<Vec<T>> {
    validate_with(bytes, ACCEPTED, section, body)
}

fn validate_with<'a, T: Send>(
    bytes: &'a [u8],
    mut features: WasmFeatures,
    mut section: impl FnMut(Payload<'a>) -> Result<()>,
    body: impl Fn(&FunctionBody<'a>) -> T + Sync,
) -> Result<Vec<T>> {
    if Parser::is_component(bytes) {
        let proposals = WasmFeatures::all().iter_names().filter(|(name, _)| name.starts_with("CM"));
        features |= proposals.fold(WasmFeatures::COMPONENT_MODEL, |all, (_, flag)| all | flag);
    }
    let (mut parser, mut validator) = (Parser::new(0), Validator::new_with_features(features));
    parser.set_features(features);
    let mut bodies = Vec::new();
    for payload in parser.parse_all(bytes) {
        let payload = payload?;
        match validator.payload(&payload)? {
            ValidPayload::Func(function, body) => bodies.push((function, body)),
            _ => section(payload)?,
        }
    }
    let results: Vec<Result<T>> = bodies
        .into_par_iter()
        .map_init(FuncValidatorAllocations::default, |allocations, (function, code)| {
            let mut validator = function.into_validator(std::mem::take(allocations));
            validator.validate(&code)?;
            *allocations = validator.into_allocations();
            Ok(body(&code))
        })
        .collect();
    results.into_iter().collect()
}

/// Only validates.
pub(crate) fn check(bytes: &[u8]) -> Result<()> {
    check_with(bytes, ACCEPTED)
}

/// Only validates, with just these features for the core modules.
pub(crate) fn check_with(bytes: &[u8], features: WasmFeatures) -> Result<()> {
    validate_with(bytes, features, |_| Ok(()), |_| ()).map(drop)
}
