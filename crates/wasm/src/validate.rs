//! Validation of a module or component, with the function bodies in parallel.

use crate::features::ACCEPTED;
use crate::parallel::MAX_BODIES;
use rayon::prelude::*;
use std::ops::Range;
use wasmparser::{
    FuncToValidate, FuncValidator, FunctionBody, Parser, Payload, Result, ValidPayload, Validator,
    ValidatorResources, WasmFeatures,
};

/// Makes something of each body that the validator walks.
pub(crate) trait BodyReader: Default {
    type Output: Send;

    /// Is told of each valid instruction, in order.
    fn instruction(&mut self, body: &[u8], place: Range<usize>);

    /// Is told that the whole body is valid.
    fn finish(&mut self, body: &[u8]) -> Self::Output;
}

impl BodyReader for () {
    type Output = ();

    fn instruction(&mut self, _: &[u8], _: Range<usize>) {}

    fn finish(&mut self, _: &[u8]) {}
}

/// Validates `bytes`. Each payload goes to `section` once it is known to be valid, and what `R` makes
/// of the bodies comes back in order. Of several faults in bodies, the first is reported, whatever
/// the threads do.
pub(crate) fn validate<'a, R: BodyReader>(
    bytes: &'a [u8],
    section: impl FnMut(Payload<'a>) -> Result<()> + Send,
) -> Result<Vec<R::Output>> {
    validate_with::<R>(bytes, ACCEPTED, section)
}

fn validate_with<'a, R: BodyReader>(
    bytes: &'a [u8],
    mut features: WasmFeatures,
    mut section: impl FnMut(Payload<'a>) -> Result<()> + Send,
) -> Result<Vec<R::Output>> {
    let is_component = Parser::is_component(bytes);
    if is_component {
        let proposals = WasmFeatures::all().iter_names().filter(|(name, _)| name.starts_with("CM"));
        features |= proposals.fold(WasmFeatures::COMPONENT_MODEL, |all, (_, flag)| all | flag);
    }
    let (mut parser, mut validator) = (Parser::new(0), Validator::new_with_features(features));
    parser.set_features(features);
    let mut payloads = parser.parse_all(bytes);
    let (mut bodies, mut sections, mut data) = (Vec::new(), Vec::new(), None);
    for payload in payloads.by_ref() {
        let payload = payload?;
        // No body follows the data, which may be in so many segments that it is worth a thread.
        if matches!(payload, Payload::DataSection(_)) && !is_component {
            data = Some(Ok(payload));
            break;
        }
        match validator.payload(&payload)? {
            ValidPayload::Func(function, body) => bodies.push((function, body)),
            _ => sections.push(payload),
        }
    }
    let rest: Vec<Result<Payload<'a>>> = data.into_iter().chain(payloads).collect();
    let finish_sections = move || {
        sections.into_iter().try_for_each(&mut section)?;
        rest.into_iter().try_for_each(|payload| {
            let payload = payload?;
            validator.payload(&payload)?;
            section(payload)
        })
    };
    let check = |(allocations, reader): &mut (_, R), (function, body): (FuncToValidate<_>, _)| {
        let mut validator = function.into_validator(std::mem::take(allocations));
        // A reader that has seen half of a body is of no more use.
        let output = walk(&mut validator, &body, reader).inspect_err(|_| *reader = R::default());
        *allocations = validator.into_allocations();
        output
    };
    let (finished, results): (_, Vec<Result<R::Output>>) = rayon::join(finish_sections, || {
        bodies.into_par_iter().with_max_len(MAX_BODIES).map_init(Default::default, check).collect()
    });
    finished?;
    results.into_iter().collect()
}

fn walk<R: BodyReader>(
    validator: &mut FuncValidator<ValidatorResources>,
    body: &FunctionBody<'_>,
    reader: &mut R,
) -> Result<R::Output> {
    let (bytes, mut input) = (body.as_bytes(), body.get_binary_reader());
    validator.read_locals(&mut input)?;
    input.set_features(*validator.features());
    while !input.eof() {
        let start = input.current_position();
        input.visit_operator(&mut validator.visitor(input.original_position()))??;
        reader.instruction(bytes, start..input.current_position());
    }
    input.finish_expression(&validator.visitor(input.original_position()))?;
    Ok(reader.finish(bytes))
}

/// Only validates.
pub(crate) fn check(bytes: &[u8]) -> Result<()> {
    check_with(bytes, ACCEPTED)
}

/// Only validates, with just these features for the core modules.
pub(crate) fn check_with(bytes: &[u8], features: WasmFeatures) -> Result<()> {
    validate_with::<()>(bytes, features, |_| Ok(())).map(drop)
}
