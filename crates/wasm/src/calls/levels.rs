//! How high each function stands in the graph of direct calls, found without decoding.

use super::components::strong_components;
use crate::module::Module;
use phial_ir::IndexKind;
use phial_ir::analysis::Groups;

pub(crate) struct Levels {
    /// By function: more than that of each callee, unless the two lie on a cycle.
    pub heights: Vec<usize>,
    /// By function: a number that exactly the functions on a cycle with it share.
    components: Vec<u32>,
}

impl Levels {
    pub fn new(module: &Module<'_>) -> Levels {
        let mut refs = vec![&[][..]; module.funcs.len()];
        module.defined(IndexKind::Func).for_each(|func| refs[func] = &module.body(func).code.refs);
        let callees = Groups::of_lists(
            refs.iter().map(|refs| refs.iter().filter(|r| r.is_direct_call()).map(|r| r.index)),
        );
        let (bottom_up, components) = strong_components(&callees);
        let mut heights = vec![0; refs.len()];
        for func in bottom_up {
            let above = callees.get(func).iter().map(|&callee| heights[callee as usize] + 1);
            heights[func as usize] = above.max().unwrap_or(0);
        }
        Levels { heights, components }
    }

    /// Whether a direct call lies on a cycle of direct calls.
    pub fn is_recursion(&self, caller: u32, callee: u32) -> bool {
        self.components[caller as usize] == self.components[callee as usize]
    }
}
