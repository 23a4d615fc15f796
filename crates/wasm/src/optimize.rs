//! The whole job: read, run the pipeline, write, and validate what was written.

use crate::debug::{Keeper, keeps_section};
use crate::functions::optimize_functions;
use crate::module::Module;
use crate::parallel::discard;
use crate::pipeline::Stage;
use crate::prepare::{matcher, prepare};
use crate::{Error, Options, Report, asyncify, component, lowerings, text};
use rayon::prelude::*;
use wasmparser::Parser;

/// [`Options::converge`] stops after this many rounds.
const MAX_ROUNDS: usize = 8;

/// The result of [`optimize`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Optimized {
    /// The binary module or component, which has been validated.
    pub bytes: Vec<u8>,
    /// The size of the input as a binary.
    pub input_size: usize,
    /// The JSON text of the source map for `bytes`, if [`Options::output_source_map`] is set.
    pub source_map: Option<String>,
    /// What the caller should know, such as debug information that was dropped.
    pub warnings: Vec<String>,
    /// What the options ask to be told, such as why each function may unwind.
    pub log: Vec<String>,
    /// Time and bytes by pass, if [`Options::report`] is set.
    pub report: Report,
}

/// Optimizes a module or a component, given as binary or as text.
pub fn optimize(input: &[u8], options: &Options) -> Result<Optimized, Error> {
    let work = || {
        text::with_binary(input, |binary| {
            let mut out = Optimized { input_size: binary.len(), ..Optimized::default() };
            let debug = Keeper::new(binary, options)?;
            out.bytes = match Parser::is_component(binary) {
                true if options.asyncify.is_some() => {
                    return Err(asyncify::refusal("it takes a core module, not a component"));
                }
                true => optimize_component(binary, options, &debug, &mut out)?,
                false => match optimize_module(binary, options, false, &debug, &mut out) {
                    // The passes may have moved a use of a reference past a call that unwinds.
                    Err(Error::Unsupported(_)) if options.asyncify.is_some() => {
                        optimize_module(binary, options, true, &debug, &mut out)?
                    }
                    result => result?,
                },
            };
            debug.finish(&mut out);
            options.begin("validate", 0);
            let (forbidden, lowered) = (options.forbidden_features(), options.lowerings.removed());
            out.report.time("validate", || forbidden.check_absent(lowered, binary, &out.bytes))?;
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
        // On a thread of the pool, no parallel step has to wake one and wait for it.
        None => rayon::scope(|_| work()),
    }
}

/// Optimizes the core modules of a component, all at once. Its own custom sections are treated like
/// theirs.
fn optimize_component(
    binary: &[u8],
    options: &Options,
    debug: &Keeper<'_>,
    out: &mut Optimized,
) -> Result<Vec<u8>, Error> {
    let optimize = |module: &[u8]| {
        let mut own = Optimized::default();
        own.bytes = optimize_module(module, options, false, debug, &mut own)?;
        Ok(own)
    };
    let results: Vec<Result<Optimized, Error>> =
        component::modules(binary)?.into_par_iter().with_max_len(1).map(optimize).collect();
    let mut modules = Vec::new();
    for result in results {
        let Optimized { bytes, warnings, report, .. } = result?;
        warnings.into_iter().for_each(|warning| add_once(&mut out.warnings, warning));
        out.report.add(report);
        modules.push(bytes);
    }
    let is_stripped = matcher(&options.strip_sections);
    let mut warn = |warning| add_once(&mut out.warnings, warning);
    component::rebuild(binary, modules, |name| {
        !is_stripped(name) && keeps_section(name, options, &mut warn)
    })
}

fn add_once(warnings: &mut Vec<String>, warning: String) {
    if !warnings.contains(&warning) {
        warnings.push(warning);
    }
}

/// Optimizes one core module, adding its warnings and its figures to `out`.
fn optimize_module(
    binary: &[u8],
    options: &Options,
    asyncify_first: bool,
    debug: &Keeper<'_>,
    out: &mut Optimized,
) -> Result<Vec<u8>, Error> {
    let mut report = Report::default();
    let mut declarations = Vec::new();
    options.begin("read", 0);
    let mut warn = |warning| add_once(&mut out.warnings, warning);
    let (mut module, kept, mut asyncify) = report.time("read", || {
        let mut module = Module::read(binary)?;
        prepare(&mut module, options, &mut declarations);
        let kept = debug.take(&mut module, binary, &mut warn);
        lowerings::run(&mut module, options.lowerings)?;
        let start = |settings| asyncify::Job::start(&mut module, settings, &mut warn, &mut out.log);
        let asyncify = options.asyncify.as_ref().map(start).transpose()?;
        Ok::<_, Error>((module, kept, asyncify))
    })?;
    report.measure(module.code_size());
    if let Some(job) = asyncify.as_mut().filter(|_| asyncify_first) {
        job.run(&mut module, &mut report)?;
    }
    run_passes(&mut module, options, &mut asyncify, &mut report)?;
    if options.converge {
        report.time("converge", || converge(&mut module, options, &mut asyncify))?;
        report.measure(module.code_size());
    }
    if let Some(job) = asyncify {
        job.finish(&mut module, &mut report)?;
    }
    options.begin("write", 0);
    let mut bytes = report.time("write", || module.write(&mut warn)).map_err(Error::internal)?;
    if let Some(kept) = kept {
        report.time("debug-info", || debug.restore(kept, &module, &mut bytes, &mut warn));
    }
    discard(module.funcs);
    out.report.add(report);
    Ok(bytes)
}

/// Runs the pipeline again while the code shrinks. The last round is undone, as it may have inlined
/// for speed.
fn converge(
    module: &mut Module<'_>,
    options: &Options,
    asyncify: &mut Option<asyncify::Job<'_>>,
) -> Result<(), Error> {
    let options = Options { report: false, ..options.clone() };
    for _ in 1..MAX_ROUNDS {
        let mut next = module.clone();
        run_passes(&mut next, &options, asyncify, &mut Report::default())?;
        if next.code_size() >= module.code_size() {
            break;
        }
        *module = next;
    }
    Ok(())
}

/// Runs the pipeline once.
fn run_passes(
    module: &mut Module<'_>,
    options: &Options,
    asyncify: &mut Option<asyncify::Job<'_>>,
    report: &mut Report,
) -> Result<(), Error> {
    for stage in options.pipeline().stages {
        if let Some(job) = asyncify.as_mut().filter(|job| job.is_due(&stage)) {
            job.run(module, report)?;
        }
        match stage {
            Stage::Module(pass) => {
                options.begin(pass.name, 0);
                report.time(pass.name, || (pass.run)(module, options));
                report.measure(module.code_size());
            }
            Stage::Functions(steps, passes) => {
                optimize_functions(module, steps, &passes, options, report, None)?
            }
        }
    }
    Ok(())
}
