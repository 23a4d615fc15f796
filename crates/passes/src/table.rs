//! The table of passes, which drives the pipelines, the help text and the reports.

use crate::{Context, adce, copy_prop, dce, gvn, sccp, simplify_cfg};
use phial_ir::Function;
use phial_ir::analysis::Changed;

/// An optimization of one function in SSA form.
#[derive(Debug)]
pub struct Pass {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
    run: fn(&mut Function, &mut Context<'_>) -> Changed,
}

const fn pass(
    name: &'static str,
    run: fn(&mut Function, &mut Context<'_>) -> Changed,
    summary: &'static str,
) -> Pass {
    Pass { name, summary, run }
}

/// Every pass over a function.
pub static PASSES: &[Pass] = &[
    pass("sccp", sccp::run, "propagate constants along the edges that can run"),
    pass("copy-prop", copy_prop::run, "replace copies and trivial phis by their source"),
    pass("gvn", gvn::run, "reuse values computed in a dominator, and apply algebraic rules"),
    pass("dce", dce::run, "remove instructions that nothing observable depends on"),
    pass("adce", adce::run, "as dce, and also remove branches that decide nothing"),
    pass("simplify-cfg", simplify_cfg::run, "fold branches, skip empty blocks and merge chains"),
];

impl Pass {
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
