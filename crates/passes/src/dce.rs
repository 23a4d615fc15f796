//! Dead-code elimination.
//!
//! ```text
//! x1 = a1 + b1
//! return b1                  =>   return b1
//! ```
//!
//! Marks what has an observable effect and everything that it uses, and sweeps the rest, so that
//! dead cycles of phis go too. An unused instruction that may trap stays. It changes no edge.

use crate::{Context, Event};
use phial_ir::analysis::Changed;
use phial_ir::{Function, Table, Value};

pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    // Each candidate is written to the queue, and only a new mark is counted: that takes no branch.
    let (mut live, mut queue) =
        (f.value_table(false), vec![Value::from_u32(0); f.value_count() + 1]);
    let (mut marked, mut total) = (0, 0);
    for block in f.blocks() {
        total += f[block].phis.len() + f[block].insts.len();
        for &value in &f[block].insts {
            let stays = cx.target.possible(f[value].effects).is_observable();
            (live[value], queue[marked]) = (stays, value);
            marked += usize::from(stays);
            cx.observer.tell_if(stays, f, Event::Live { value, because: None });
        }
    }
    let mut next = 0;
    while next < marked {
        let user = queue[next];
        f.each_slot(user, |value, is_operand| {
            let is_new = is_operand & !live[value];
            live[value] |= is_operand;
            queue[marked] = value;
            marked += usize::from(is_new);
            cx.observer.tell_if(is_new, f, Event::Live { value, because: Some(user) });
        });
        next += 1;
    }
    Changed::Instructions.when(marked < total && sweep(f, &live))
}

/// Removes the instructions that are not live, and says whether there were any.
pub(crate) fn sweep(f: &mut Function, live: &Table<Value, bool>) -> bool {
    let mut removed = false;
    for block in f.blocks() {
        let all_live = |values: &[Value]| values.iter().fold(true, |all, &value| all & live[value]);
        if !(all_live(&f[block].phis) && all_live(&f[block].insts)) {
            f[block].phis.retain(|phi| live[*phi]);
            f.retain_insts(block, |_, value| live[value]);
            removed = true;
        }
    }
    removed
}
