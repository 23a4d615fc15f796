//! What a pass gets besides the function: cached analyses, the target, and someone to tell.

use crate::Lattice;
use phial_ir::analysis::Analyses;
use phial_ir::{Block, Function, Value, Var};

/// The operators that rewrites may introduce, beyond Wasm 1.0's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    /// `extend8_s` and its kin.
    pub sign_extension: bool,
    /// The output is three-address text, for people to read. Rewrites keep to its operators and
    /// reduce no strength, a constant has a name or is a literal, and loops may change shape.
    pub text: bool,
}

/// A decision that a pass made.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// SSA construction placed `phi` in `block`.
    PhiPlaced {
        /// The new phi, which names its variable.
        phi: Value,
        /// The join.
        block: Block,
    },
    /// Renaming made `value` the current version of `var`.
    Renamed {
        /// The variable.
        var: Var,
        /// Its new version.
        value: Value,
    },
    /// Constant propagation lowered a value in the lattice.
    Lowered {
        /// The value.
        value: Value,
        /// Where it is now.
        to: Lattice,
    },
    /// Constant propagation found that an edge can run.
    EdgeRuns {
        /// The source.
        from: Block,
        /// The target.
        to: Block,
    },
    /// `value` is about to be replaced by `by`, which is equal to it.
    Replaced {
        /// The instruction that goes.
        value: Value,
        /// The one that its uses get.
        by: Value,
    },
    /// Dead-code elimination found that `value` is needed.
    Live {
        /// The instruction that stays.
        value: Value,
        /// The live instruction that needs it, or `None` if its own effects do.
        because: Option<Value>,
    },
}

/// Receives the decisions of the passes.
pub trait Observer {
    /// Called as `event` happens, with the function as it is at that moment.
    fn observe(&mut self, f: &Function, event: Event);
}

/// The state that lasts across the passes over one function.
#[derive(Default)]
pub struct Context<'a> {
    /// The analyses that still hold.
    pub analyses: Analyses,
    /// What the output can express.
    pub target: Target,
    /// Who is told of each decision.
    pub observer: Listener<'a>,
}

/// An observer, or none: then an event costs one untaken branch.
#[derive(Default)]
pub struct Listener<'a>(Option<&'a mut dyn Observer>);

impl Listener<'_> {
    /// Reports a decision.
    #[inline]
    pub fn tell(&mut self, f: &Function, event: Event) {
        if let Some(observer) = &mut self.0 {
            observer.observe(f, event);
        }
    }
}

impl<'a> Context<'a> {
    /// A context with no observer.
    pub fn new(target: Target) -> Context<'a> {
        Context { target, ..Context::default() }
    }

    /// The same context, reporting to `observer`.
    pub fn observed_by(self, observer: &'a mut dyn Observer) -> Context<'a> {
        Context { observer: Listener(Some(observer)), ..self }
    }
}
