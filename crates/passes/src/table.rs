//! The table of passes, which drives the pipelines, the help text and the reports.

use crate::{
    Context, adce, copy_prop, dce, dead_stores, gvn, pre, sccp, simplify_cfg, to_variables,
};
use phial_ir::Function;
use phial_ir::analysis::Changed;

/// An optimization of one function in SSA form.
#[derive(Debug)]
pub struct Pass {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
    /// Whether it is a step out of SSA form, which the Wasm writer takes by itself.
    pub leaves_ssa: bool,
    run: fn(&mut Function, &mut Context<'_>) -> Changed,
}

const fn pass(
    name: &'static str,
    run: fn(&mut Function, &mut Context<'_>) -> Changed,
    summary: &'static str,
) -> Pass {
    Pass { name, summary, leaves_ssa: false, run }
}

/// Every pass over a function.
pub static PASSES: &[Pass] = &[
    pass("sccp", sccp::run, "propagate constants along the edges that can run"),
    pass("copy-prop", copy_prop::run, "replace copies and trivial phis by their source"),
    pass("gvn", gvn::run, "reuse values computed in a dominator, and apply algebraic rules"),
    pass("pre", pre::run, "remove partial redundancies, and hoist loop invariants"),
    pass(
        "dead-stores",
        dead_stores::run,
        "remove writes that are overwritten before they are seen",
    ),
    pass("dce", dce::run, "remove instructions that nothing observable depends on"),
    pass("adce", adce::run, "as dce, and also remove branches that decide nothing"),
    pass("quick-adce", adce::run_if_needed, "dce, then adce if a branch plainly decides nothing"),
    pass("simplify-cfg", simplify_cfg::run, "fold branches, skip empty blocks and merge chains"),
    pass(
        "out-of-ssa",
        to_variables::out_of_ssa,
        "replace each phi with a copy on each of its edges",
    )
    .for_variables(),
    pass("coalesce", to_variables::coalesce, "give one name to values that a copy or a phi joins")
        .for_variables(),
];

impl Pass {
    const fn for_variables(self) -> Pass {
        Pass { leaves_ssa: true, ..self }
    }

    /// The pass called `name`.
    pub fn named(name: &str) -> Option<&'static Pass> {
        PASSES.iter().find(|pass| pass.name == name)
    }

    /// Runs the pass and drops the analyses that it invalidated.
    pub fn run(&self, f: &mut Function, cx: &mut Context<'_>) -> Changed {
        let changed = (self.run)(f, cx);
        cx.analyses.invalidate(changed);
        changed
    }
}
