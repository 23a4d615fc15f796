//! Copy propagation, and removal of the phis that choose between one value and themselves.
//!
//! ```text
//! y1 = x1
//! z1 = phi(y1, x1, z1)
//! return z1                  =>   return x1
//! ```
//!
//! Trivial phis follow Braun et al., "Simple and Efficient Construction of Static Single
//! Assignment Form" (2013). It changes no edge.

use crate::{Context, Event, Listener};
use phial_ir::analysis::Changed;
use phial_ir::{Block, Function, Op, Value};

/// Removing one phi can make another trivial. Sweeps alternate in direction, so that a chain
/// through nested loops goes in one; a chain that turns more often than this is left in part.
const MAX_SWEEPS: usize = 16;

pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let mut changed = false;
    for block in f.blocks() {
        f.retain_insts(block, |f, value| {
            let is_copy = f[value].op == Op::Copy;
            if is_copy {
                let by = f.args(value)[0];
                cx.observer.tell(f, Event::Replaced { value, by });
                f.alias(value, by);
                changed = true;
            }
            !is_copy
        });
    }
    let mut joins: Vec<Block> = f.blocks().filter(|&block| !f[block].phis.is_empty()).collect();
    for _ in 0..MAX_SWEEPS {
        let mut removed = false;
        for &block in &joins {
            removed |= remove_trivial_phis(f, block, &mut cx.observer);
        }
        if !removed {
            break;
        }
        changed = true;
        joins.reverse();
    }
    if changed {
        f.resolve_aliases();
    }
    Changed::Instructions.when(changed)
}

/// Aliases each trivial phi of `block` to its one source, and says whether there was any.
#[inline]
pub(crate) fn remove_trivial_phis(f: &mut Function, block: Block, observer: &mut Listener) -> bool {
    let count = f[block].phis.len();
    let mut kept = 0;
    for i in 0..count {
        let phi = f[block].phis[i];
        if let Some(by) = only_source(f, phi) {
            observer.tell(f, Event::Replaced { value: phi, by });
            f.alias(phi, by);
        } else {
            f[block].phis[kept] = phi;
            kept += 1;
        }
    }
    f[block].phis.truncate(kept);
    kept < count
}

fn only_source(f: &mut Function, phi: Value) -> Option<Value> {
    let mut source = None;
    for i in 0..f.args(phi).len() {
        let arg = f.resolve(f.args(phi)[i]);
        if arg != phi && *source.get_or_insert(arg) != arg {
            return None;
        }
    }
    source
}
