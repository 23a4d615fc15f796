//! The whole job: read, run the pipeline, write, and validate what was written.

use crate::functions::optimize_functions;
use crate::module::Module;
use crate::pipeline::Stage;
use crate::{Error, Options, Report, component, text, validate};
use wasmparser::Parser;

/// The result of [`optimize`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Optimized {
    /// The binary module or component, which has been validated.
    pub bytes: Vec<u8>,
    /// The size of the input as a binary.
    pub input_size: usize,
    /// What the caller should know, such as debug information that was dropped.
    pub warnings: Vec<String>,
    /// Time and bytes by pass, if [`Options::report`] is set.
    pub report: Report,
}

/// Optimizes a module or a component, given as binary or as text.
pub fn optimize(input: &[u8], options: &Options) -> Result<Optimized, Error> {
    let work = || {
        text::with_binary(input, |binary| {
            let mut out = Optimized { input_size: binary.len(), ..Optimized::default() };
            out.bytes = match Parser::is_component(binary) {
                true => component::map_modules(binary, |module| {
                    optimize_module(module, options, &mut out)
                })?,
                false => optimize_module(binary, options, &mut out)?,
            };
            let checked = out.report.time("validate", || validate::check(&out.bytes));
            checked.map_err(|error| Error::internal(format!("the output is invalid: {error}")))?;
            if !options.report {
                out.report = Report::default();
            }
            Ok(out)
        })
    };
    match options.threads {
        Some(threads) => {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build();
            pool.map_err(|error| Error::Threads(error.to_string()))?.install(work)
        }
        None => work(),
    }
}

/// Optimizes one core module, adding its warnings and its figures to `out`.
fn optimize_module(
    binary: &[u8],
    options: &Options,
    out: &mut Optimized,
) -> Result<Vec<u8>, Error> {
    let mut report = Report::default();
    let mut module = report.time("read", || Module::read(binary))?;
    report.measure(module.code_size());
    let mut warn = |warning: String| {
        if !out.warnings.contains(&warning) {
            out.warnings.push(warning);
        }
    };
    drop_stale_sections(&mut module, options, &mut warn);
    for stage in options.passes.clone().unwrap_or_else(|| options.level.pipeline()).stages {
        match stage {
            Stage::Module(pass) => {
                report.time(pass.name, || (pass.run)(&mut module, options));
                report.measure(module.code_size());
            }
            Stage::Functions(early, passes) => {
                optimize_functions(&mut module, early, &passes, options, &mut report)?
            }
        }
    }
    let bytes = report.time("write", || module.write(&mut warn)).map_err(Error::internal)?;
    out.report.add(report);
    Ok(bytes)
}

/// Drops the sections that point into the code, which would no longer be true, and the names unless
/// they are wanted.
fn drop_stale_sections(module: &mut Module<'_>, options: &Options, warn: &mut impl FnMut(String)) {
    module.customs.retain(|custom| {
        let what = match custom.name {
            "name" => return options.keep_names && !options.strip_debug,
            "sourceMappingURL" => "the link to the source map",
            name if name.starts_with(".debug_") || name == "external_debug_info" => {
                "DWARF debug information"
            }
            name if name.starts_with("metadata.code.") => "the code metadata, such as branch hints",
            _ => return true,
        };
        if !options.strip_debug {
            warn(format!("dropped {what}, which would not match the optimized code"));
        }
        false
    });
}
