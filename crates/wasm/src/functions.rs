//! Takes every function through SSA and back, in parallel.

use crate::calls::{Plan, Role, Steps};
use crate::code::Decoder;
use crate::debug::Watch;
use crate::features::Features;
use crate::lift::lift_watched;
use crate::limits::{MAX_PHI_SIZE, max_grown_locals};
use crate::lower::{lower, lower_watched};
use crate::module::{Body, Module};
use crate::parallel::{discard, map_by_size};
use crate::trace::{Spectator, Work};
use crate::{Error, Options, Report};
use phial_ir::{Function, IndexKind, Value, verify};
use phial_passes::{
    Context, Copies, Pass, Placement, Target, into_ssa_within, prune_traps, thread_jumps,
};

/// Follows one function through a trip.
pub(crate) struct Follower<'a> {
    pub func: usize,
    pub spectator: &'a mut dyn Spectator,
    /// The local of each value that gets one.
    pub locals: Vec<(Value, u32)>,
    /// Whether the function got a new body; `None` if it did not take the trip.
    pub is_new: Option<bool>,
}

/// Runs `passes` on each function that will be written, and adds the figures to `report`.
pub(crate) fn optimize_functions(
    module: &mut Module<'_>,
    steps: Steps,
    passes: &[&'static Pass],
    options: &Options,
    report: &mut Report,
    follower: Option<&mut Follower<'_>>,
) -> Result<(), Error> {
    // A function that has to keep its body cannot follow the plan, which is then made without it.
    let mut frozen: Vec<bool> =
        (0..module.funcs.len()).map(|f| module.pinned.contains(&f)).collect();
    let no_plan = Plan::default();
    let (plan, results) = loop {
        let plan = match steps.intersects(Steps::PLANNED) {
            true => report.time("plan-calls", || Plan::new(module, steps, options.level, &frozen)),
            false => Plan::default(),
        };
        let is_due = |&func: &usize| match plan.role(func) {
            Role::Untouched => !steps.contains(Steps::REVISIT),
            role => role == Role::Rewritten,
        };
        let size = |&func: &usize| module.body(func).code.bytes.len();
        let funcs: Vec<usize> = module.defined(IndexKind::Func).filter(is_due).collect();
        options.begin("functions", funcs.iter().map(size).sum());
        let job = |&func: &usize| {
            let plan = if module.pinned.contains(&func) { &no_plan } else { &plan };
            let mut trip = Trip { module, plan, func, options, report: Report::default() };
            let result = trip.run(steps, passes, None);
            options.progress.iter().for_each(|progress| progress.advance(size(&func)));
            (func, result, trip.report)
        };
        let results: Vec<_> = map_by_size(&funcs, size, job).collect();
        let stuck = results.iter().filter(|(func, result, _)| {
            matches!(result, Ok(None)) && plan.role(*func) == Role::Rewritten
        });
        if stuck.map(|&(func, ..)| frozen[func] = true).count() == 0 {
            break (plan, results);
        }
    };
    // The same trip again, on this thread and under the final plan.
    if let Some(follower) = follower.filter(|it| results.iter().any(|done| done.0 == it.func)) {
        let func = follower.func;
        let mut trip = Trip { module, plan: &plan, func, options, report: Report::default() };
        follower.is_new = Some(trip.run(steps, passes, Some(follower))?.is_some());
    }
    let resting_bytes: usize = module
        .defined(IndexKind::Func)
        .filter(|&func| steps.contains(Steps::REVISIT) && plan.role(func) == Role::Untouched)
        .map(|func| module.body(func).code.bytes.len())
        .sum();

    let (mut total, mut old_bodies) = (Report::default(), Vec::with_capacity(results.len()));
    for (func, result, figures) in results {
        total.add(figures);
        if let Some((body, dead_params)) = result? {
            old_bodies.extend(module.replace_body(func, body).map(|old| old.code));
            module.dead_params.insert(func, dead_params);
        }
    }
    discard(old_bodies);
    plan.finish(module);
    total
        .rows
        .iter_mut()
        .filter_map(|row| row.code_bytes.as_mut())
        .for_each(|bytes| *bytes += resting_bytes);
    report.rows.extend(total.rows);
    if !steps.contains(Steps::REVISIT) {
        report.kept_bodies = total.kept_bodies;
    }
    Ok(())
}

/// The context for the passes over one of the module's functions.
pub(crate) fn context(module: &Module<'_>) -> Context<'static> {
    let sign_extension = module.features.contains(Features::SIGN_EXTENSION);
    let imported_globals = module.imported[IndexKind::Global];
    Context::new(Target { sign_extension, imported_globals, ..Target::default() })
}

/// One function's way through the passes.
struct Trip<'a> {
    module: &'a Module<'a>,
    plan: &'a Plan,
    func: usize,
    options: &'a Options,
    report: Report,
}

impl Trip<'_> {
    /// The new body and its dead parameters, or `None` if the old body stays.
    fn run(
        &mut self,
        steps: Steps,
        passes: &[&'static Pass],
        follower: Option<&mut Follower<'_>>,
    ) -> Result<Option<(Body, u64)>, Error> {
        let (module, plan, func, options) = (self.module, self.plan, self.func, self.options);
        let mut cx = context(module);
        cx.target.traps_never_happen = options.traps_never_happen;
        cx.target.low_memory_unused = options.low_memory_unused;
        let mut watch = Watch::of(module);
        let mut f = self.step("lift", || lift_watched(module, plan, func, true, watch.as_mut()))?;
        let (mut spectator, locals) =
            follower.map(|it| (&mut *it.spectator, &mut it.locals)).unzip();
        spectator.iter_mut().for_each(|spectator| spectator.lifted(&mut f));
        let mut change =
            |trip: &mut Self, name, f: &mut _, cx: &mut Context<'_>, work: Work<'_>| {
                match &mut spectator {
                    Some(spectator) => spectator.step(name, f, cx, work),
                    None => trip.step(name, || work(f, cx)),
                }
            };
        if options.traps_never_happen {
            change(self, "prune-traps", &mut f, &mut cx, &mut |f, _| prune_traps(f));
        }
        if steps.contains(Steps::THREAD_JUMPS) {
            change(self, "thread-jumps", &mut f, &mut cx, &mut |f, _| thread_jumps(f));
        }
        let (mut fits, mut lowered) = (false, None);
        change(self, "into-ssa", &mut f, &mut cx, &mut |f, cx| {
            fits = into_ssa_within(f, cx, Placement::Pruned, Copies::Fold, MAX_PHI_SIZE);
        });
        if fits {
            watch.iter_mut().for_each(|watch| watch.bind(&f));
            self.inspect("into-ssa", &f, &cx)?;
            for pass in passes {
                change(self, pass.name, &mut f, &mut cx, &mut |f, cx| _ = pass.run(f, cx));
                self.inspect(pass.name, &f, &cx)?;
            }
            let lower = || lower_watched(module, f, &cx.analyses, steps, options, watch, locals);
            lowered = self.step("lower", lower);
        }

        let original = module.body(func).code.bytes.len();
        let is_free = plan.role(func) == Role::Untouched;
        let may_keep = is_free && options.passes.is_none() && options.level.favours_size();
        let lowered = lowered.filter(|(body, _)| !may_keep || body.code.bytes.len() <= original);
        let lowered = lowered.filter(|(body, _)| !self.swells_frame(body));
        if options.report {
            self.report
                .measure(lowered.as_ref().map_or(original, |(body, _)| body.code.bytes.len()));
            self.report.kept_bodies = if lowered.is_none() { (1, original) } else { (0, 0) };
        }
        Ok(lowered)
    }

    /// Whether the new body could overflow the stack far sooner, by the values that it keeps.
    fn swells_frame(&self, new: &Body) -> bool {
        let params = self.module.func_type(self.func as u32).params.len();
        let locals = |body: &Body| params + Decoder::new(&body.code.bytes).local_count();
        let old = self.module.body(self.func);
        locals(new) > max_grown_locals(locals(old), old.code.bytes.len())
            && self.plan.may_recurse(self.func)
            && new.code.refs.iter().any(|r| r.is_call())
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
            let lowered = lower(self.module, f.clone(), &cx.analyses, Steps::empty(), self.options);
            let body = lowered.as_ref().map_or(self.module.body(self.func), |(body, _)| body);
            self.report.measure(body.code.bytes.len());
        }
        Ok(())
    }
}
