//! Lets a loop's next value share its phi's local even when the current value is needed after it.
//!
//! ```text
//! loop: x2 = phi(x1, x3)          loop: x = phi(x1, x3); x2 = x
//!       x3 = x2 + 1          =>         x3 = x2 + 1
//!       use x2                          use x2
//! ```
//!
//! Left alone, the copy would sit on the back edge, where it needs a `local.get`, a `local.set` and
//! often a block of its own. At the top it is one `local.tee`. Layout order stands in for liveness,
//! since a copy that turns out needless is coalesced again.

use phial_ir::{Block, Function};
use phial_passes::out_of_ssa::isolate_phi;
use std::hint::select_unpredictable;

pub(super) fn separate_loop_values(f: &mut Function) {
    let latch = |f: &Function, header| f.preds(header).iter().position(|edge| edge.block >= header);
    let headers: Vec<Block> =
        f.blocks().filter(|&b| !f[b].phis.is_empty() && latch(f, b).is_some()).collect();
    let Some(&first) = headers.first() else { return };
    // For each value from the first loop on: its position, and that of its last use.
    let mut spans = f.value_table((0, 0));
    let mut position = 0;
    for block in f.blocks().skip(first.as_u32() as usize) {
        position += 1;
        f[block].phis.iter().for_each(|&phi| spans[phi].0 = position);
        for &value in &f[block].insts {
            position += 1;
            spans[value].0 = position;
            f.each_slot(value, |arg, is_operand| {
                spans[arg].1 = select_unpredictable(is_operand, position, spans[arg].1);
            });
        }
        for edge in f.succs(block) {
            f[edge.block]
                .phis
                .iter()
                .for_each(|&phi| spans[f.args(phi)[edge.index as usize]].1 = position);
        }
    }
    for header in headers {
        let latch = latch(f, header).expect("it heads a loop");
        for i in 0..f[header].phis.len() {
            let phi = f[header].phis[i];
            let next = f.args(phi)[latch];
            if (spans[phi].0 + 1..spans[phi].1).contains(&spans[next].0)
                && !f[next].op.is_constant()
            {
                isolate_phi(f, header, i);
            }
        }
    }
}
