//! `--pass-arg=KEY@VALUE`.

use super::Error;
use crate::wasm::{Asyncify, Emscripten, Options};

/// Applies one argument, once the flags have said which passes run.
pub(super) fn apply(arg: &str, options: &mut Options) -> Result<(), Error> {
    let key = arg.split_once('@').map_or(arg, |(key, _)| key);
    match key {
        "post-emscripten-side-module" => {
            options.emscripten = options.emscripten.and(Some(Emscripten::SideModule));
        }
        // Without the pass, its arguments are only checked.
        _ if key.starts_with("asyncify-") => {
            let set = options.asyncify.as_mut().unwrap_or(&mut Asyncify::default()).set(arg);
            set.map_err(|error| Error::Usage(error.to_string()))?;
        }
        // These only permit or tune optimizations.
        "directize-initial-contents-immutable" | "monomorphize-min-benefit" => {}
        _ => return Err(Error::Usage(format!("phial does not support --pass-arg={key}"))),
    }
    Ok(())
}
