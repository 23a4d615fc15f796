//! Undoes jump threading: finds the test that an edge skips because its outcome is known there.
//!
//! ```text
//!     bits = 0; goto fill;                   bits = 0;
//! case 2:                                case 2:
//!     if (bits >= 16) goto use;     =>       if (bits < 16) ...
//! fill: ...
//! use:
//! ```

use super::graph::{Exit, Graph};
use super::syntax::{Binary, Expr, Kind, Local, Stmt, Unary};
use super::ty::Ty;
use phial_ir::analysis::DomTree;
use phial_ir::{Block, Function};
use rustc_hash::FxHashSet;
use std::borrow::Cow;
use std::cell::LazyCell;

/// How many nodes facts are gathered from, and how many an edge may be moved back across.
const MAX_NODES: usize = 4;
/// How many statements of each node are read for facts, and how many ways into each are tried.
const MAX_WIDTH: usize = 16;
/// A node with more statements is not tried.
const MAX_IDLE: usize = 4;
const MAX_SOURCES: usize = 4;

/// A graph with what the search needs to know of it.
pub(super) struct Threads {
    /// The graph's skeleton.
    pub f: Function,
    pub doms: DomTree,
}

impl Threads {
    pub fn new(graph: &Graph) -> Threads {
        let f = graph.skeleton();
        Threads { doms: DomTree::new(&f), f }
    }

    /// The nodes that the edge `from -> to` could lead to instead, with the same effect, farthest
    /// first. `temporaries` are the variables that are assigned in one place.
    pub fn detours(
        &self,
        graph: &Graph,
        temporaries: &FxHashSet<Local>,
        from: Block,
        to: Block,
    ) -> Vec<Block> {
        let (facts, mut found) =
            (LazyCell::new(|| Facts::on_edge(graph, &self.f, from, to)), vec![to]);
        for next in 0..MAX_NODES {
            let Some(&block) = found.get(next) else { break };
            let sources = self.f.preds(block).iter().take(MAX_WIDTH).map(|edge| edge.block);
            for source in self.doms.idom(block).into_iter().chain(sources) {
                let is_new = ![from, Block::ENTRY].contains(&source) && !found.contains(&source);
                if is_new && self.doms.is_reachable(source) && graph[source].stmts.len() <= MAX_IDLE
                {
                    found.push(source);
                }
            }
        }
        let arrives = |&start: &Block| {
            let (mut facts, mut block) = (Facts::clone(&facts), start);
            for _ in 0..=MAX_NODES {
                if block == to || block == from {
                    return block == to;
                }
                for stmt in &graph[block].stmts {
                    // Nothing from `to` on reads a temporary whose assignment does not dominate it.
                    let is_dead = |(local, value)| {
                        temporaries.contains(&local)
                            && !self.doms.dominates(block, to)
                            && facts.number(value).is_some()
                    };
                    if stmt.assignment().is_some_and(is_dead) {
                        facts.run(stmt);
                    } else if !facts.is_idle(stmt) {
                        return false;
                    }
                }
                block = match &graph[block].exit {
                    Exit::Goto(next) => *next,
                    Exit::If(test, a, b) if let Some(holds) = facts.decide(test) => {
                        *if holds { a } else { b }
                    }
                    Exit::Switch(selector, targets) if let Some(value) = facts.number(selector) => {
                        let has_case = |target: &&(Block, Vec<Expr>)| {
                            target.1.iter().any(|case| case.number() == Some(value))
                        };
                        targets.iter().find(has_case).unwrap_or(&targets[0]).0
                    }
                    _ => return false,
                };
            }
            false
        };
        // Many ways lead to a meeting point of the source, where only a `switch` can have been skipped.
        let is_crowded = self.f.preds(to).len() > MAX_SOURCES;
        let is_likely =
            |start: &Block| !is_crowded || matches!(graph[*start].exit, Exit::Switch(..));
        // Gathering the facts is the costly part, and no fact makes any other statement idle.
        let only_assigns =
            |start: &Block| graph[*start].stmts.iter().all(|stmt| stmt.assignment().is_some());
        found.drain(1..).rev().filter(is_likely).filter(only_assigns).filter(arrives).collect()
    }
}

/// The variables that are assigned in just one place. A parameter is assigned on entry too.
pub(super) fn temporaries(graph: &Graph) -> FxHashSet<Local> {
    let (mut once, mut again) = (FxHashSet::default(), FxHashSet::default());
    let mut note = |part: &Expr| {
        again.extend(part.assignment().map(|it| it.0).filter(|&local| !once.insert(local)))
    };
    for node in graph.nodes.values() {
        for stmt in &node.stmts {
            if let Stmt::Expr(expr) = stmt {
                expr.walk(&mut note);
            }
        }
        if let Exit::If(test, ..) = &node.exit {
            test.walk(&mut note);
        }
    }
    once.retain(|local| !again.contains(local) && local.as_u32() as usize >= graph.params);
    once
}

/// What is known at one point.
#[derive(Clone, Default)]
struct Facts<'a> {
    /// Each place, with the expression that it was given.
    places: Vec<(Cow<'a, Expr>, Cow<'a, Expr>)>,
    truths: Vec<Cow<'a, Expr>>,
}

/// Whether a write to `place` may change `expr`.
fn may_change(place: &Expr, expr: &Expr) -> bool {
    let overlaps = |part: &Expr| match (&place.kind, &part.kind) {
        (Kind::Local(_), _) => place.kind == part.kind,
        (Kind::Member(a, x), Kind::Member(b, y)) => a != b || x == y,
        (
            _,
            Kind::Atom(_)
            | Kind::Cell(_)
            | Kind::Index(..)
            | Kind::Member(..)
            | Kind::Unary(Unary::Deref, _),
        ) => true,
        _ => false,
    };
    expr.count(overlaps) > 0
}

/// The numbers that a comparison with a literal holds for; for `!=`, that it fails for.
fn satisfying(op: Binary, literal: &Expr) -> Option<(i128, i128)> {
    // No conversion changes either side of a comparison with such a literal.
    let c = literal.number().filter(|&c| c >= 0 && literal.ty == Ty::INT)?;
    Some(match op {
        Binary::Lt => (i128::MIN, c - 1),
        Binary::Le => (i128::MIN, c),
        Binary::Gt => (c + 1, i128::MAX),
        Binary::Ge => (c, i128::MAX),
        Binary::Eq | Binary::Ne => (c, c),
        _ => return None,
    })
}

impl<'a> Facts<'a> {
    fn on_edge(graph: &'a Graph, f: &Function, from: Block, to: Block) -> Facts<'a> {
        let before = |&(block, _): &(Block, Block)| match f.preds(block) {
            [only] => Some((only.block, block)),
            _ => None,
        };
        let path: Vec<_> =
            std::iter::successors(Some((from, to)), before).take(MAX_NODES).collect();
        let mut facts = Facts::default();
        for &(block, next) in path.iter().rev() {
            let node = &graph[block];
            let skipped = node.stmts.len().saturating_sub(MAX_WIDTH);
            if skipped > 0 {
                facts = Facts::default();
            }
            node.stmts[skipped..].iter().for_each(|stmt| facts.run(stmt));
            match &node.exit {
                Exit::If(test, ..) | Exit::Switch(test, _) if !test.is_pure() => {
                    facts = Facts::default()
                }
                Exit::If(test, then, otherwise) if then != otherwise => {
                    facts.assume(if next == *then {
                        Cow::Borrowed(test)
                    } else {
                        Cow::Owned(test.clone().negated())
                    })
                }
                _ => {}
            }
        }
        facts
    }

    fn assume(&mut self, test: Cow<'a, Expr>) {
        let owned = |part: &Expr| Cow::Owned(part.clone());
        match &test.kind {
            Kind::Binary(Binary::AndAlso, a, b) => {
                return [a, b].into_iter().for_each(|it| self.assume(owned(it)));
            }
            Kind::Binary(Binary::Eq, place, value) if self.number(value).is_some() => {
                self.places.push((owned(place), owned(value)))
            }
            _ => {}
        }
        self.truths.push(test);
    }

    fn run(&mut self, stmt: &'a Stmt) {
        let Stmt::Expr(expr) = stmt else { return };
        let assignment = match &expr.kind {
            Kind::Binary(Binary::Assign, place, value) => Some((&**place, &**value)),
            _ => None,
        };
        if assignment.is_none_or(|(place, value)| !place.is_pure() || !value.is_pure()) {
            // A name stands for any memory.
            self.forget(&Expr::atom(expr.ty, ""));
        }
        let Some((place, value)) = assignment else { return };
        let value = self.number(value).map_or(Cow::Borrowed(value), |it| Cow::Owned(Expr::int(it)));
        self.forget(place);
        let mut parts = 0;
        place.walk(&mut |part| {
            parts += usize::from(!std::ptr::eq(part, place) && may_change(place, part))
        });
        if place.is_pure() && value.is_pure() && parts == 0 && !may_change(place, &value) {
            self.places.push((Cow::Borrowed(place), value));
        }
    }

    fn forget(&mut self, place: &Expr) {
        self.places.retain(|(other, value)| !may_change(place, other) && !may_change(place, value));
        self.truths.retain(|truth| !may_change(place, truth));
    }

    /// The value of an expression, if it is small enough that no conversion changes it.
    fn number(&self, expr: &Expr) -> Option<i128> {
        let given = || self.places.iter().find(|(place, _)| **place == *expr)?.1.number();
        let most = if expr.ty.size() < 4 { 127 } else { i32::MAX.into() };
        expr.number()
            .or_else(given)
            .filter(|value| (0..=most).contains(value) && expr.ty.int().is_some())
    }

    fn decide(&self, test: &Expr) -> Option<bool> {
        use Binary::*;
        let is_true = |test: &Expr| self.truths.iter().any(|truth| **truth == *test);
        if is_true(test) || !self.truths.is_empty() && is_true(&test.clone().negated()) {
            return Some(is_true(test));
        }
        match &test.kind {
            Kind::Unary(Unary::Not, inner) => self.decide(inner).map(|holds| !holds),
            Kind::Binary(op @ (AndAlso | OrElse), a, b) => match self.decide(a)? {
                holds if holds == (*op == OrElse) => Some(holds),
                _ => self.decide(b),
            },
            Kind::Binary(op, a, b) => {
                let (inside, (lo, hi)) = (satisfying(*op, b)?, self.bounds(a)?);
                let is_sure = inside.0 <= lo && hi <= inside.1;
                (is_sure || hi < inside.0 || inside.1 < lo).then_some(is_sure != (*op == Ne))
            }
            _ => self.number(test).map(|value| value != 0),
        }
    }

    /// The least and the greatest value of an integer.
    fn bounds(&self, expr: &Expr) -> Option<(i128, i128)> {
        let start = self.number(expr).map_or((i128::MIN, i128::MAX), |value| (value, value));
        let is_same = |other: &Expr| {
            other == expr
                || other.ty == expr.ty
                    && self.places.iter().any(|(a, b)| {
                        (&**a, &**b) == (expr, other) || (&**b, &**a) == (expr, other)
                    })
        };
        let known = self.truths.iter().filter_map(|truth| match &truth.kind {
            Kind::Binary(op, a, b) if *op != Binary::Ne && is_same(a) => satisfying(*op, b),
            _ => None,
        });
        expr.ty.int().map(|_| known.fold(start, |a, b| (a.0.max(b.0), a.1.min(b.1))))
    }

    /// Whether a statement gives a variable the value that it has.
    fn is_idle(&self, stmt: &Stmt) -> bool {
        let Stmt::Expr(Expr { kind: Kind::Binary(Binary::Assign, place, value), .. }) = stmt else {
            return false;
        };
        let is_same = |(a, b): &(Cow<'_, Expr>, Cow<'_, Expr>)| {
            let (a, b, given) = (&**a, &**b, (&**place, &**value));
            (a, b) == given || (a.ty == b.ty && (b, a) == given)
        };
        matches!(place.kind, Kind::Local(_))
            && (self.places.iter().any(is_same)
                || self.number(place).is_some_and(|old| self.number(value) == Some(old)))
    }
}
