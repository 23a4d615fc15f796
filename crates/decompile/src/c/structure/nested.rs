//! What a graph is nested into: statements, or a sketch of them that allocates nothing.

use crate::c::graph::{Exit, Node};
use crate::c::syntax::{self, Expr, Loop, Section, Stmt};
use phial_ir::Block;

/// A label or a jump.
#[derive(Clone, Copy)]
pub(in crate::c) enum Step {
    Label(Block),
    Goto(Block),
    Break,
    Continue,
}

/// A list of statements that is being written.
pub(in crate::c) trait Nested: Default {
    fn add(&mut self, step: Step);
    /// Adds the statements of a node.
    fn add_node(&mut self, node: &Node);
    fn add_if(&mut self, test: impl FnOnce() -> Expr, then: Self, otherwise: Self);
    /// Adds a loop that has no test.
    fn add_loop(&mut self, body: Self);
    fn add_switch(&mut self, selector: &Expr, arms: Vec<Arm<'_, Self>>);
    fn add_all(&mut self, more: Self);
    fn count(&self) -> usize;
    /// Whether control may run off its end.
    fn falls_through(&self) -> bool;

    fn of(step: Step) -> Self {
        let mut nested = Self::default();
        nested.add(step);
        nested
    }
}

/// A [`Section`] that is being written.
pub(in crate::c) struct Arm<'a, N> {
    pub cases: &'a [Expr],
    pub is_default: bool,
    pub body: N,
}

impl Nested for Vec<Stmt> {
    fn add(&mut self, step: Step) {
        self.push(match step {
            Step::Label(block) => Stmt::Label(block),
            Step::Goto(block) => Stmt::Goto(block),
            Step::Break => Stmt::Break,
            Step::Continue => Stmt::Continue,
        });
    }

    fn add_node(&mut self, node: &Node) {
        self.extend_from_slice(&node.stmts);
    }

    fn add_if(&mut self, test: impl FnOnce() -> Expr, then: Self, otherwise: Self) {
        self.push(Stmt::If(test(), then, otherwise));
    }

    fn add_loop(&mut self, body: Self) {
        self.push(Stmt::Loop(Box::new(Loop { body, ..Loop::default() })));
    }

    fn add_switch(&mut self, selector: &Expr, arms: Vec<Arm<'_, Self>>) {
        let section =
            |Arm { cases, is_default, body }| Section { cases: cases.to_vec(), is_default, body };
        self.push(Stmt::Switch(selector.clone(), arms.into_iter().map(section).collect()));
    }

    fn add_all(&mut self, more: Self) {
        self.extend(more);
    }

    fn count(&self) -> usize {
        self.len()
    }

    fn falls_through(&self) -> bool {
        syntax::falls_through(self)
    }
}

/// All that nesting needs to know of a list. It counts only the statements that direct control.
#[derive(Clone, Copy, Default)]
pub(in crate::c) struct Sketch {
    count: u32,
    /// Control never runs off its end.
    leaves: bool,
    /// It has a `break` of its own.
    breaks: bool,
}

impl Nested for Sketch {
    fn add(&mut self, step: Step) {
        let (leaves, breaks) = (!matches!(step, Step::Label(_)), matches!(step, Step::Break));
        self.add_all(Sketch { count: 1, leaves, breaks });
    }

    fn add_node(&mut self, node: &Node) {
        if matches!(node.exit, Exit::Stop) {
            self.add_all(Sketch { count: 1, leaves: true, breaks: false });
        }
    }

    fn add_if(&mut self, _: impl FnOnce() -> Expr, then: Self, otherwise: Self) {
        let (leaves, breaks) = (then.leaves && otherwise.leaves, then.breaks || otherwise.breaks);
        self.add_all(Sketch { count: 1, leaves, breaks });
    }

    fn add_loop(&mut self, body: Self) {
        self.add_all(Sketch { count: 1, leaves: !body.breaks, breaks: false });
    }

    fn add_switch(&mut self, _: &Expr, arms: Vec<Arm<'_, Self>>) {
        let leaves = arms.iter().any(|arm| arm.is_default)
            && arms.last().is_some_and(|last| last.body.leaves)
            && arms.iter().all(|arm| !arm.body.breaks);
        self.add_all(Sketch { count: 1, leaves, breaks: false });
    }

    fn add_all(&mut self, more: Self) {
        if more.count > 0 {
            *self = Sketch {
                count: self.count + more.count,
                leaves: more.leaves,
                breaks: self.breaks || more.breaks,
            };
        }
    }

    fn count(&self) -> usize {
        self.count as usize
    }

    fn falls_through(&self) -> bool {
        !self.leaves
    }
}
