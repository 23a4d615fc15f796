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
use super::syntax::{Binary, Expr, Kind, Stmt, Unary};
use phial_ir::{Block, Function};

/// How many nodes facts are gathered from, and how many an edge may be moved back across.
const MAX_NODES: usize = 4;
/// How many statements of each node are read for facts, and how many ways into each are tried.
const MAX_WIDTH: usize = 16;

/// The nodes that the edge `from -> to` could lead to instead, with the same effect. `f` is the
/// graph's skeleton.
pub(super) fn detours(graph: &Graph, f: &Function, from: Block, to: Block) -> Vec<Block> {
    let (facts, mut found) = (Facts::on_edge(graph, f, from, to), vec![(to, false)]);
    let mut next = 0;
    while let Some(&(block, has_test)) = found.get(next).filter(|_| next < MAX_NODES) {
        next += 1;
        for edge in f.preds(block).iter().take(MAX_WIDTH) {
            let (node, is_new) =
                (&graph.nodes[edge.block], found.iter().all(|it| it.0 != edge.block));
            let taken = match &node.exit {
                Exit::Goto(next) => Some(*next),
                Exit::If(test, a, b) => facts.decide(test).map(|holds| if holds { *a } else { *b }),
                _ => None,
            };
            if is_new
                && edge.block != from
                && taken == Some(block)
                && node.stmts.iter().all(|it| facts.is_idle(it))
            {
                found.push((edge.block, has_test || matches!(node.exit, Exit::If(..))));
            }
        }
    }
    found
        .into_iter()
        .rev()
        .filter(|&(block, has_test)| has_test && block != Block::ENTRY)
        .map(|it| it.0)
        .collect()
}

/// What is known at one point.
#[derive(Default)]
struct Facts {
    /// Each place, with the expression that it was given.
    places: Vec<(Expr, Expr)>,
    truths: Vec<Expr>,
}

fn is_pure(expr: &Expr) -> bool {
    expr.count(|part| matches!(part.kind, Kind::Call(..) | Kind::Binary(Binary::Assign, ..))) == 0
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

impl Facts {
    fn on_edge(graph: &Graph, f: &Function, from: Block, to: Block) -> Facts {
        let before = |&(block, _): &(Block, Block)| match f.preds(block) {
            [only] => Some((only.block, block)),
            _ => None,
        };
        let path: Vec<_> =
            std::iter::successors(Some((from, to)), before).take(MAX_NODES).collect();
        let mut facts = Facts::default();
        for &(block, next) in path.iter().rev() {
            let node = &graph.nodes[block];
            let skipped = node.stmts.len().saturating_sub(MAX_WIDTH);
            if skipped > 0 {
                facts = Facts::default();
            }
            node.stmts[skipped..].iter().for_each(|stmt| facts.run(stmt));
            match &node.exit {
                Exit::If(test, ..) | Exit::Switch(test, _) if !is_pure(test) => {
                    facts = Facts::default()
                }
                Exit::If(test, then, otherwise) if then != otherwise => {
                    facts.assume(if next == *then { test.clone() } else { test.clone().negated() })
                }
                _ => {}
            }
        }
        facts
    }

    fn assume(&mut self, test: Expr) {
        match test.kind {
            Kind::Binary(Binary::AndAlso, a, b) => {
                [*a, *b].into_iter().for_each(|it| self.assume(it))
            }
            _ => self.truths.push(test),
        }
    }

    fn run(&mut self, stmt: &Stmt) {
        let Stmt::Expr(expr) = stmt else { return };
        let assignment = match &expr.kind {
            Kind::Binary(Binary::Assign, place, value) => Some((&**place, &**value)),
            _ => None,
        };
        if assignment.is_none_or(|(place, value)| !is_pure(place) || !is_pure(value)) {
            self.forget(&Expr::atom(expr.ty, "any memory"));
        }
        let Some((place, value)) = assignment else { return };
        let value = self.number(value).map_or(value.clone(), Expr::int);
        self.forget(place);
        let mut parts = 0;
        place.walk(&mut |part| {
            parts += usize::from(!std::ptr::eq(part, place) && may_change(place, part))
        });
        if is_pure(place) && is_pure(&value) && parts == 0 && !may_change(place, &value) {
            self.places.push((place.clone(), value));
        }
    }

    fn forget(&mut self, place: &Expr) {
        self.places.retain(|(other, value)| !may_change(place, other) && !may_change(place, value));
        self.truths.retain(|truth| !may_change(place, truth));
    }

    /// The value of an expression, if it is small enough that no conversion changes it.
    fn number(&self, expr: &Expr) -> Option<i128> {
        let given = || self.places.iter().find(|(place, _)| place == expr)?.1.number();
        let most = if expr.ty.size() < 4 { 127 } else { i32::MAX.into() };
        expr.number()
            .or_else(given)
            .filter(|value| (0..=most).contains(value) && expr.ty.int().is_some())
    }

    fn decide(&self, test: &Expr) -> Option<bool> {
        use Binary::*;
        if self.truths.contains(test) || self.truths.contains(&test.clone().negated()) {
            return Some(self.truths.contains(test));
        }
        match &test.kind {
            Kind::Unary(Unary::Not, inner) => self.decide(inner).map(|holds| !holds),
            Kind::Binary(op @ (AndAlso | OrElse), a, b) => match self.decide(a)? {
                holds if holds == (*op == OrElse) => Some(holds),
                _ => self.decide(b),
            },
            Kind::Binary(op, a, b) => {
                let order = self.number(a)?.cmp(&self.number(b)?);
                let holds = [
                    order.is_lt(),
                    order.is_le(),
                    order.is_gt(),
                    order.is_ge(),
                    order.is_eq(),
                    order.is_ne(),
                ];
                [Lt, Le, Gt, Ge, Eq, Ne].iter().position(|it| it == op).map(|i| holds[i])
            }
            _ => self.number(test).map(|value| value != 0),
        }
    }

    /// Whether a statement gives a variable the value that it has.
    fn is_idle(&self, stmt: &Stmt) -> bool {
        let Stmt::Expr(Expr { kind: Kind::Binary(Binary::Assign, place, value), .. }) = stmt else {
            return false;
        };
        let is_same = |(a, b): &(Expr, Expr)| {
            (a, b) == (place, value) || (a.ty == b.ty && (b, a) == (place, value))
        };
        matches!(place.kind, Kind::Local(_))
            && (self.places.iter().any(is_same)
                || self.number(place).is_some_and(|old| self.number(value) == Some(old)))
    }
}
