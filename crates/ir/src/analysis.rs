//! Analyses of a function, and a cache for them.

mod callers;
mod dominators;
mod forest;
mod frontiers;
mod gates;
mod groups;
mod liveness;
mod loops;

pub use callers::spread_to_callers;
pub use dominators::{DomTree, PostDomTree, immediate_dominators};
pub use forest::Forest;
pub use frontiers::{IteratedFrontiers, dominance_frontiers};
pub use gates::{Arm, Gamma, Gate, GateError, Gates, MAX_GATE_WORK, gates};
pub use groups::Groups;
pub use liveness::{Access, LANES, LiveSolver, Liveness, lanes, live_on_entry, solve_batches};
pub use loops::Loops;

use crate::{Function, Value};
use std::cell::OnceCell;

/// How much of a function a pass changed, and so which analyses it invalidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changed {
    /// Nothing: every analysis still holds.
    Nothing,
    /// Instructions but no edge: liveness is stale.
    Instructions,
    /// The control-flow graph: every analysis is stale.
    Cfg,
}

impl Changed {
    /// `self` if `condition` holds, else [`Changed::Nothing`].
    pub fn when(self, condition: bool) -> Changed {
        if condition { self } else { Changed::Nothing }
    }
}

/// The analyses of one function, each computed when first asked for.
#[derive(Default)]
pub struct Analyses {
    dominators: OnceCell<DomTree>,
    loops: OnceCell<Loops>,
    liveness: OnceCell<Liveness<Value>>,
}

impl Analyses {
    /// The dominator tree.
    pub fn dominators(&self, f: &Function) -> &DomTree {
        self.dominators.get_or_init(|| DomTree::new(f))
    }

    /// The natural loops.
    pub fn loops(&self, f: &Function) -> &Loops {
        self.loops.get_or_init(|| Loops::new(f, self.dominators(f)))
    }

    /// The values that are live into and out of each block.
    pub fn liveness(&self, f: &Function) -> &Liveness<Value> {
        self.liveness.get_or_init(|| Liveness::of_values(f))
    }

    /// Forgets what a change made stale.
    pub fn invalidate(&mut self, changed: Changed) {
        match changed {
            Changed::Nothing => {}
            Changed::Instructions => self.liveness = OnceCell::new(),
            Changed::Cfg => *self = Analyses::default(),
        }
    }
}
