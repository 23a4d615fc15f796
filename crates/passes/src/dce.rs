//! Dead-code elimination.
//!
//! ```text
//! x1 = a1 + b1
//! return b1                  =>   return b1
//! ```
//!
//! Marks what has an observable effect and everything that it uses, and sweeps the rest, so that
//! dead cycles of phis go too. An unused instruction that may trap stays. It changes no edge.

use crate::{Context, Event, Listener};
use phial_ir::analysis::Changed;
use phial_ir::{Function, Table, Value};

/// The instructions found live, and those whose operands are still to be marked.
pub(crate) struct Marks {
    pub live: Table<Value, bool>,
    pub pending: Vec<Value>,
}

impl Marks {
    pub fn new(f: &Function) -> Marks {
        Marks { live: f.value_table(false), pending: Vec::with_capacity(f.value_count() / 2) }
    }

    #[inline]
    pub fn mark(&mut self, f: &Function, value: Value, because: Option<Value>, to: &mut Listener) {
        if !std::mem::replace(&mut self.live[value], true) {
            to.tell(f, Event::Live { value, because });
            self.pending.push(value);
        }
    }

    /// Removes the unmarked instructions, and says whether there were any.
    pub fn sweep(&self, f: &mut Function) -> bool {
        let mut removed = false;
        for block in f.blocks() {
            let count = f[block].phis.len() + f[block].insts.len();
            f[block].phis.retain(|phi| self.live[*phi]);
            f.retain_insts(block, |_, value| self.live[value]);
            removed |= f[block].phis.len() + f[block].insts.len() < count;
        }
        removed
    }
}

pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let mut marks = Marks::new(f);
    for block in f.blocks() {
        let stays = |&&value: &&Value| cx.target.possible(f[value].effects).is_observable();
        for &value in f[block].insts.iter().filter(stays) {
            marks.mark(f, value, None, &mut cx.observer);
        }
    }
    while let Some(user) = marks.pending.pop() {
        for &arg in f.args(user) {
            marks.mark(f, arg, Some(user), &mut cx.observer);
        }
    }
    Changed::Instructions.when(marks.sweep(f))
}
