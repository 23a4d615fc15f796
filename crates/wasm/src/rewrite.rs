//! Gives functions new bodies for a flag that cannot be applied to every function.

use crate::Error;
use crate::code::Code;
use crate::limits::MAX_BODY_SIZE;
use crate::module::{Module, function_names};
use phial_ir::IndexKind;
use rayon::prelude::*;

/// Offers each function to `job`, in parallel, and collects the code that it gives. The first function
/// that it turns down is named in the error.
pub(crate) fn rewrite(
    module: &Module<'_>,
    flag: &str,
    job: impl Fn(usize) -> Option<Result<Code, String>> + Sync,
) -> Result<Vec<(usize, Code)>, Error> {
    let funcs: Vec<usize> = module.defined(IndexKind::Func).collect();
    let results: Vec<_> =
        funcs.into_par_iter().filter_map(|func| Some((func, job(func)?))).collect();
    let checked = |(func, code): (usize, Result<Code, String>)| {
        let code = code.and_then(within_size);
        let mut code = code.map_err(|cause| refusal(module, flag, func, &cause))?;
        code.frame_like(&module.body(func).code);
        Ok((func, code))
    };
    results.into_iter().map(checked).collect()
}

/// The error for a function that `flag` cannot be applied to.
pub(crate) fn refusal(module: &Module<'_>, flag: &str, func: usize, cause: &str) -> Error {
    let names = function_names(module).unwrap_or_default();
    let name = names.iter().find(|name| name.0 as usize == func);
    let name = name.map_or(String::new(), |name| format!(" ({:?})", name.1));
    Error::Unsupported(format!("{flag} cannot be applied to function {func}{name}: {cause}"))
}

/// The code, unless engines would turn it down for its size.
fn within_size(code: Code) -> Result<Code, String> {
    match code.bytes.len() {
        ..=MAX_BODY_SIZE => Ok(code),
        _ => Err(format!("it would be longer than {MAX_BODY_SIZE} bytes")),
    }
}
