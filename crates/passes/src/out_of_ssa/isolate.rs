//! Giving a phi a copy that takes over its uses, so that the phi itself is live only for a moment.

use phial_ir::{Block, Function, Inst, Op};

/// Gives each phi of a landing pad a copy that takes over its uses. The phi is then live only on the
/// way into the pad, and its operands can always be copied before the instruction that throws.
pub fn isolate_pad_phis(f: &mut Function) {
    for pad in f.blocks() {
        if !f[pad].phis.is_empty() && f.is_pad(pad) {
            (0..f[pad].phis.len()).for_each(|index| isolate_phi(f, pad, index));
        }
    }
}

/// Turns one of a block's phis into a copy of a new phi, which nothing else uses.
pub fn isolate_phi(f: &mut Function, block: Block, index: usize) {
    let copy = f[block].phis[index];
    let (args, phi) = (f.args(copy).to_vec(), f.add_phi(block, f[copy].ty));
    f[block].phis.swap_remove(index);
    f.args_mut(phi).copy_from_slice(&args);
    f[phi].var = f[copy].var;
    f.replace(copy, Inst::new(Op::Copy, f[copy].ty, 0), &[phi]);
    f.prepend(block, &[copy]);
}
