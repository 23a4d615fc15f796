//! Takes a body into SSA form, and undoes what a compiler did only for speed.

mod division;
mod idioms;
mod reload;
mod reshape;
mod template;
mod unrotate;

use super::ranges::Ranges;
use crate::edit::{rewrite_in_place, shrink};
use crate::passes::{self, run};
use crate::unit::Unit;
use division::Matcher;
use phial_ir::Function;
use phial_ir::analysis::Changed;
use phial_passes::{Context, Copies, Placement, into_ssa_within};
use rustc_hash::FxHashMap;

/// Phis and their operands can be quadratic in the size of a function.
const MAX_PHI_SIZE: usize = 1 << 25;
/// Each round puts back the tests of loops that are not nested in each other.
const MAX_ROUNDS: usize = 5;

/// Fails with the reason if the function is too large.
pub(super) fn tidy(f: &mut Function, unit: &Unit) -> Result<(), String> {
    let mut cx = passes::context();
    enter_ssa(f, &mut cx)?;
    run(f, &mut cx, &["sccp", "gvn", "dce"]);
    if unit.linear_memory.is_none() {
        rewrite_in_place(f, |e, value| {
            idioms::address(e, value).or_else(|| idioms::constant(e, value, unit))
        });
    }
    let ranges = Ranges::new(f, cx.analyses.dominators(f), unit);
    // A part of one sequence may pass for a shorter one, so all are found before any changes.
    let values = f.all_values();
    let matcher = Matcher { f, ranges: &ranges };
    let mut found: FxHashMap<_, _> =
        values.filter_map(|value| Some((value, matcher.division(value)?))).collect();
    if !found.is_empty() {
        rewrite_in_place(f, |e, value| idioms::divide(e, value, found.remove(&value)?));
    }
    run(f, &mut cx, &["gvn", "adce", "simplify-cfg"]);
    let uses = f.use_counts();
    rewrite_in_place(f, |e, value| {
        idioms::multiple(e, value, &ranges, &uses).or_else(|| idioms::test(e, value, &ranges))
    });
    if reload::reload(f, cx.analyses.dominators(f)) {
        cx.analyses.invalidate(Changed::Instructions);
        run(f, &mut cx, &["dce", "simplify-cfg"]);
    }
    if reshape::merge_switch_guards(f) | reshape::split_returns(f) {
        cx.analyses.invalidate(Changed::Cfg);
        f.remove_unreachable_blocks();
    }
    run(f, &mut cx, &["copy-prop", "dce", "simplify-cfg"]);
    for _ in 0..MAX_ROUNDS {
        let is_unrotated = unrotate::unrotate(f, &cx.analyses);
        if is_unrotated {
            cx.analyses.invalidate(Changed::Cfg);
            enter_ssa(f, &mut cx)?;
            run(f, &mut cx, &["copy-prop", "dce", "simplify-cfg"]);
        }
        if !reload::merge_loads(f, &cx.analyses) && !is_unrotated {
            break;
        }
        cx.analyses.invalidate(Changed::Instructions);
        run(f, &mut cx, &["gvn", "dce", "simplify-cfg"]);
    }
    reshape::order_comparisons(f, &cx.analyses);
    rewrite_in_place(f, idioms::before_update);
    run(f, &mut cx, &["dce"]);
    reshape::sink_updates(f);
    run(f, &mut cx, &["dce"]);
    shrink(f);
    Ok(())
}

fn enter_ssa(f: &mut Function, cx: &mut Context<'_>) -> Result<(), String> {
    let fits = into_ssa_within(f, cx, Placement::Pruned, Copies::Fold, MAX_PHI_SIZE);
    fits.then_some(()).ok_or(format!("its SSA form needs more than {MAX_PHI_SIZE} phi operands"))
}
