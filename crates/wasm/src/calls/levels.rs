//! How high each function stands in the graph of direct calls, found without decoding.

use super::graph::strong_components;
use crate::module::Module;
use phial_ir::IndexKind;

pub(crate) struct Levels {
    /// By function: more than that of each callee, unless the two lie on a cycle.
    pub heights: Vec<usize>,
    /// By function: a number that exactly the functions on a cycle with it share.
    components: Vec<u32>,
}

impl Levels {
    /// Whether a direct call lies on a cycle of direct calls.
    pub fn is_recursion(&self, caller: u32, callee: u32) -> bool {
        self.components[caller as usize] == self.components[callee as usize]
    }

    pub fn new(module: &Module<'_>) -> Levels {
        let mut callees = vec![Vec::new(); module.funcs.len()];
        for func in module.defined(IndexKind::Func) {
            let calls = module.body(func).code.refs.iter().filter(|r| r.is_direct_call());
            callees[func].extend(calls.map(|r| r.index));
        }
        let (bottom_up, components) =
            strong_components(callees.len(), |func, i| callees[func].get(i).copied());
        let mut heights = vec![0; callees.len()];
        for func in bottom_up.into_iter().map(|func| func as usize) {
            let above = callees[func].iter().map(|&callee| heights[callee as usize] + 1);
            heights[func] = above.max().unwrap_or(0);
        }
        Levels { heights, components }
    }
}
