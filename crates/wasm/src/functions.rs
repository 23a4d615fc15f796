//! Takes every function through SSA and back, in parallel.

use crate::features::Features;
use crate::lift::lift;
use crate::lower::lower;
use crate::module::{Body, Module};
use crate::{Error, Options, Report};
use phial_ir::{Function, IndexKind, verify};
use phial_passes::{Context, Copies, Pass, Placement, Target, into_ssa};
use rayon::prelude::*;
use std::cmp::Reverse;

/// Runs `passes` on each function that will be written, and gives the figures if they are wanted.
pub(crate) fn optimize_functions(
    module: &mut Module<'_>,
    passes: &[&'static Pass],
    options: &Options,
) -> Result<Report, Error> {
    // Largest first, so that no thread is left alone with a giant at the end.
    let mut funcs: Vec<usize> = module.defined(IndexKind::Func).collect();
    funcs.sort_by_key(|&func| Reverse(module.body(func).code.bytes.len()));
    let job = |&func: &usize| {
        let mut trip = Trip { module, func, options, report: Report::default() };
        (func, trip.run(passes), trip.report)
    };
    let mut results: Vec<_> = funcs.iter().par_bridge().map(job).collect();
    results.sort_unstable_by_key(|&(func, ..)| func);
    let mut total = Report::default();
    for (func, body, report) in results {
        total.add(report);
        if let Some(mut body) = body? {
            if let (Some(new), Some(old)) = (&mut body.sources, &module.body(func).sources) {
                new.iter_mut()
                    .for_each(|source| *source = source.and_then(|i| *old.get(i as usize)?));
            }
            module.funcs[func].body = Some(body);
        }
    }
    Ok(total)
}

/// One function's way through the passes.
struct Trip<'a> {
    module: &'a Module<'a>,
    func: usize,
    options: &'a Options,
    report: Report,
}

impl Trip<'_> {
    /// The new body, or `None` if the old one stays.
    fn run(&mut self, passes: &[&'static Pass]) -> Result<Option<Body>, Error> {
        let (module, func, options) = (self.module, self.func, self.options);
        let sign_extension = module.features.contains(Features::SIGN_EXTENSION);
        let mut cx = Context::new(Target { sign_extension, ..Target::default() });
        let mut f = self.step("lift", || lift(module, func, true))?;
        self.step("into-ssa", || into_ssa(&mut f, &mut cx, Placement::Pruned, Copies::Fold));
        self.inspect("into-ssa", &f, &cx)?;
        for pass in passes {
            self.step(pass.name, || pass.run(&mut f, &mut cx));
            self.inspect(pass.name, &f, &cx)?;
        }
        let body = self.step("lower", || lower(module, f, &cx.analyses, options.keep_names));

        let original = module.body(func).code.bytes.len();
        let may_keep = options.passes.is_none() && options.level.keeps_smaller_original();
        let body = body.filter(|body| !may_keep || body.code.bytes.len() <= original);
        if options.report {
            self.report.measure(body.as_ref().map_or(original, |body| body.code.bytes.len()));
            self.report.kept_bodies = if body.is_none() { (1, original) } else { (0, 0) };
        }
        Ok(body)
    }

    fn step<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        if self.options.report { self.report.time(name, work) } else { work() }
    }

    /// Verifies and measures the function after a step, as the options ask.
    fn inspect(&mut self, step: &str, f: &Function, cx: &Context<'_>) -> Result<(), Error> {
        if self.options.verify {
            let func = self.func;
            verify(f).map_err(|error| {
                Error::internal(format!("function {func} after {step}: {error}"))
            })?;
        }
        if self.options.report {
            let body = lower(self.module, f.clone(), &cx.analyses, false);
            self.report
                .measure(body.as_ref().unwrap_or(self.module.body(self.func)).code.bytes.len());
        }
        Ok(())
    }
}
