//! Removes the paths that can only end in a trap, for a program that is known never to trap.
//!
//! ```text
//! if (i1 >= n1) { error = 1; unreachable }
//! return a1[i1]                              =>   return a1[i1]
//! ```
//!
//! A path stays if it may throw, loop or call unknown code first, since that may be how the program
//! ends. The function need not be in SSA form. The conditions are left to `dce`.

use phial_ir::{Effects, Function, Op, Value};

/// Folds each branch that has only one way not to trap.
pub fn prune_traps(f: &mut Function) {
    // An edge that does not go forward finds `false` here.
    let mut must_trap = f.block_table(false);
    for block in f.blocks().rev() {
        let ends_in_trap = match f[f.terminator(block)].op {
            Op::Unreachable => true,
            Op::Jump | Op::Branch | Op::Switch => {
                let succs = f.succs(block);
                let mut open = (0..succs.len()).filter(|&i| !must_trap[succs[i].block]);
                let (first, second) = (open.next(), open.next());
                if let (Some(only), None, 2..) = (first, second, succs.len()) {
                    f.make_jump(block, only);
                }
                first.is_none()
            }
            _ => false,
        };
        let may_leave =
            |&value: &Value| f[value].effects.intersects(Effects::THROW | Effects::DIVERGE);
        must_trap[block] = ends_in_trap && !f[block].insts.iter().any(may_leave);
    }
    f.remove_unreachable_blocks();
}
