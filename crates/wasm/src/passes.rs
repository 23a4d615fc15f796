//! The table of passes over a whole module.

mod remove_unused;

use crate::Options;
use crate::module::Module;

/// An optimization of a module's definitions.
#[derive(Debug)]
pub(crate) struct ModulePass {
    pub name: &'static str,
    pub summary: &'static str,
    pub run: fn(&mut Module<'_>, &Options),
}

pub(crate) static MODULE_PASSES: &[ModulePass] = &[ModulePass {
    name: "remove-unused",
    summary: "remove the functions and other definitions that nothing reaches",
    run: remove_unused::run,
}];
