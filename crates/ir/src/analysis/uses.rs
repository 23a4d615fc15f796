//! Def-use chains.

use super::Groups;
use crate::{Function, Value};

/// For each value's index, the instructions that use it: once for each operand, in layout order.
pub fn def_use_chains(f: &Function) -> Groups<Value> {
    let mut pairs = Vec::with_capacity(f.value_count());
    for block in f.blocks() {
        for user in f.values(block) {
            pairs.extend(f.args(user).iter().map(|arg| (arg.as_u32(), user)));
        }
    }
    Groups::new(f.value_count(), &pairs)
}
