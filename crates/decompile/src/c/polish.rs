//! Rewrites nested statements into the forms that people write: `while`, `do`, `for`, `?:`, early
//! exits, and no jump or label that is not needed.

use super::graph::both;
use super::integers::{Number, alike};
use super::ranges::Range;
use super::syntax::{Binary, Expr, Kind, Loop, Stmt, Unary, falls_through, holds};
use super::ty::Ty;
use phial_ir::{Block, Table};

/// The parts of a `?:`, or of a condition that nested `if`s are joined into.
const MAX_PARTS: usize = 20;
/// How many statements the start of a `for` is looked for behind.
const MAX_SKIPPED: usize = 8;

/// Polishes the body of a function. `is_labelled` says which labels are used.
pub(super) fn polish(stmts: &mut Vec<Stmt>, is_labelled: &Table<Block, bool>) {
    tidy(stmts, is_labelled);
    drop_last(stmts, &Stmt::Return(None));
}

fn tidy(stmts: &mut Vec<Stmt>, is_labelled: &Table<Block, bool>) {
    for mut stmt in std::mem::replace(stmts, Vec::with_capacity(stmts.len())) {
        stmt.bodies_mut().into_iter().for_each(|body| tidy(body, is_labelled));
        match stmt {
            Stmt::Label(block) if !is_labelled[block] => {}
            Stmt::If(test, then, otherwise) => branch(stmts, test, then, otherwise),
            Stmt::Loop(it) => repeat(stmts, *it),
            Stmt::Return(Some(Expr { kind: Kind::Local(local), ty }))
                if let Some((to, value)) = stmts.last().and_then(Stmt::assignment)
                    && (to, value.ty.cell(), value.ty.pointee())
                        == (local, ty.cell(), ty.pointee())
                    && (value.ty == ty || ty.size() == 8) =>
            {
                let exit = Stmt::Return(Some(value.clone()));
                stmts.pop();
                stmts.push(exit);
            }
            other => stmts.push(other),
        }
    }
    // The short way out goes first, and the rest needs no nesting.
    while let [.., Stmt::If(_, then, otherwise), Stmt::Return(_)] = &stmts[..]
        && otherwise.is_empty()
        && !falls_through(then)
        && lines(then) > 2
        && let (Some(exit), Some(Stmt::If(test, then, _))) = (stmts.pop(), stmts.pop())
    {
        stmts.push(Stmt::If(test.negated(), vec![exit], Vec::new()));
        stmts.extend(then);
    }
}

/// Removes a jump that goes where running off the end would.
fn drop_last(stmts: &mut Vec<Stmt>, jump: &Stmt) {
    match stmts.pop() {
        Some(last) if last == *jump => drop_last(stmts, jump),
        Some(Stmt::If(test, mut then, mut otherwise)) => {
            drop_last(&mut then, jump);
            drop_last(&mut otherwise, jump);
            branch(stmts, test, then, otherwise);
        }
        last => stmts.extend(last),
    }
}

fn lines(stmts: &[Stmt]) -> usize {
    stmts
        .iter()
        .map(|stmt| 1 + stmt.bodies().into_iter().map(|body| lines(body)).sum::<usize>())
        .sum()
}

/// Appends the best form of an `if`.
fn branch(out: &mut Vec<Stmt>, mut test: Expr, mut then: Vec<Stmt>, mut otherwise: Vec<Stmt>) {
    let mut tail = Vec::new();
    while matches!(then.last(), Some(Stmt::Expr(_))) && then.last() == otherwise.last() {
        tail.extend(then.pop().and(otherwise.pop()));
    }
    if !tail.is_empty() {
        branch(out, test, then, otherwise);
        return out.extend(tail.into_iter().rev());
    }
    let is_chain = |arm: &[Stmt]| matches!(arm, [Stmt::If(..)]);
    let swaps = match (falls_through(&then), falls_through(&otherwise)) {
        _ if then.is_empty() || otherwise.is_empty() => then.is_empty(),
        (true, true) if is_chain(&then) != is_chain(&otherwise) => is_chain(&then),
        (true, true) => matches!(test.kind, Kind::Unary(Unary::Not, _)),
        (false, false) => lines(&otherwise) < lines(&then),
        (then_falls, _) => then_falls,
    };
    if swaps {
        (test, then, otherwise) = (test.negated(), otherwise, then);
    }
    match (&then[..], &otherwise[..]) {
        ([], []) if test.is_pure() => {}
        ([Stmt::If(inner, _, none)], [])
            if none.is_empty() && test.size() + inner.size() < 2 * MAX_PARTS =>
        {
            let Some(Stmt::If(inner, then, _)) = then.pop() else {
                unreachable!("it was just matched")
            };
            out.push(Stmt::If(both(test, inner), then, otherwise));
        }
        ([Stmt::Expr(a)], [Stmt::Expr(b)]) if let Some(choice) = choice(&test, a, b) => {
            out.push(Stmt::Expr(choice))
        }
        (_, [_, ..]) if !falls_through(&then) => {
            out.push(Stmt::If(test, then, Vec::new()));
            out.extend(otherwise);
        }
        _ => out.push(Stmt::If(test, then, otherwise)),
    }
}

/// One assignment of a `?:` in place of two.
fn choice(test: &Expr, a: &Expr, b: &Expr) -> Option<Expr> {
    let (Kind::Binary(Binary::Assign, to, _), (local, x), (other, y)) =
        (&a.kind, a.assignment()?, b.assignment()?)
    else {
        return None;
    };
    let is_nested = |e: &Expr| matches!(e.kind, Kind::Conditional(_));
    if local != other
        || test.size() + x.size() + y.size() > MAX_PARTS
        || is_nested(x)
        || is_nested(y)
    {
        return None;
    }
    let (x, y) = match (to.ty, x.number(), y.number()) {
        (_, Some(1), Some(0)) if is_truth(test) => {
            return Some((**to).clone().assign(test.clone()));
        }
        (_, Some(0), Some(1)) if is_truth(test) => {
            return Some((**to).clone().assign(test.clone().negated()));
        }
        (Ty::Int(int), ..) if int.bytes == 8 => {
            let number = |expr: &Expr| {
                let range = match expr.number().and_then(|n| i64::try_from(n).ok()) {
                    Some(n) => Range::new(n, n),
                    None => Range::signed(64),
                };
                Number { expr: expr.clone(), range, whole: int.with_sign(false) }
            };
            let (x, y) = alike(number(x), number(y));
            (x.expr, y.expr)
        }
        (Ty::Pointer(_), ..) if x.ty != y.ty => return None,
        _ => (x.clone(), y.clone()),
    };
    let ty = x.ty.int().zip(y.ty.int()).map_or(to.ty, |(a, b)| a.common(b).into());
    let value = Expr { ty, kind: Kind::Conditional(Box::new([test.clone(), x, y])) };
    Some((**to).clone().binary(Binary::Assign, value, to.ty))
}

/// Whether an expression and its opposite are both 0 or 1.
fn is_truth(test: &Expr) -> bool {
    use Binary::*;
    matches!(test.kind, Kind::Binary(Lt | Le | Gt | Ge | Eq | Ne | AndAlso | OrElse, ..))
}

/// The condition of `if (condition) break;`.
fn exit_test(stmt: Option<&Stmt>) -> Option<&Expr> {
    match stmt? {
        Stmt::If(test, then, otherwise) if *then == [Stmt::Break] && otherwise.is_empty() => {
            Some(test)
        }
        _ => None,
    }
}

/// Appends the best form of a loop.
fn repeat(out: &mut Vec<Stmt>, mut it: Loop) {
    // `if (c) continue; break;` is the same test the other way round.
    if let [.., Stmt::If(test, then, otherwise), Stmt::Break] = &it.body[..]
        && *then == [Stmt::Continue]
        && otherwise.is_empty()
    {
        let exit = Stmt::If(test.clone().negated(), vec![Stmt::Break], Vec::new());
        it.body.splice(it.body.len() - 2.., [exit]);
    }
    drop_last(&mut it.body, &Stmt::Continue);
    let mut after = Vec::new();
    // A loop that only ends by leaving the function may as well end first.
    let leaves = |stmt: Option<&Stmt>| matches!(stmt, Some(Stmt::If(_, then, none)) if none.is_empty() && !falls_through(then) && !holds(then, &Stmt::Continue));
    let end = [0, it.body.len().saturating_sub(1)].into_iter().find(|&i| leaves(it.body.get(i)));
    if let Some(end) = end.filter(|_| !holds(&it.body, &Stmt::Break))
        && let Stmt::If(_, then, _) = &mut it.body[end]
    {
        after = std::mem::replace(then, vec![Stmt::Break]);
    }
    if let Some(test) = exit_test(it.body.first()) {
        it.test = Some(test.clone().negated());
        it.body.remove(0);
        count(out, &mut it);
    } else if let Some(test) =
        exit_test(it.body.last()).filter(|_| !holds(&it.body, &Stmt::Continue))
    {
        (it.test, it.tests_last) = (Some(test.clone().negated()), true);
        it.body.pop();
    }
    out.push(Stmt::Loop(Box::new(it)));
    out.extend(after);
}

/// Makes a `for` of a `while` whose every round ends by updating the variable that it tests.
fn count(out: &mut Vec<Stmt>, it: &mut Loop) -> Option<()> {
    let last = it.body.last()?.clone();
    let (local, value) = last.assignment()?;
    let has_start = |stmt: &Stmt| stmt.assignment().is_some_and(|start| start.0 == local);
    let is_counter = value.mentions(local) && it.test.as_ref()?.mentions(local);
    (is_counter && steps_before_continue(&it.body, &last)).then_some(())?;
    // A constant start may stand a little earlier, before statements that do not mention it.
    let is_other = |stmt: &&Stmt| matches!(stmt, Stmt::Expr(expr) if !expr.mentions(local));
    let skipped = out.iter().rev().take(MAX_SKIPPED).take_while(is_other).count();
    let is_constant =
        |stmt: &Stmt| stmt.assignment().is_some_and(|start| start.1.number().is_some());
    let start = out.len().checked_sub(skipped + 1).filter(|&i| has_start(&out[i]));
    let start = start.filter(|&i| skipped == 0 || is_constant(&out[i]));
    (start.is_some() || it.body.len() > 1).then_some(())?;
    it.start = start.map(|i| out.remove(i));
    it.body.pop();
    drop_steps(&mut it.body);
    drop_last(&mut it.body, &Stmt::Continue);
    let Stmt::Expr(step) = last else { unreachable!("it is an assignment") };
    it.step = Some(step);
    Some(())
}

fn steps_before_continue(stmts: &[Stmt], step: &Stmt) -> bool {
    stmts.iter().enumerate().all(|(i, stmt)| match stmt {
        Stmt::Continue => stmts[..i].last() == Some(step),
        Stmt::Loop(_) => true,
        _ => stmt.bodies().into_iter().all(|body| steps_before_continue(body, step)),
    })
}

fn drop_steps(stmts: &mut Vec<Stmt>) {
    for mut stmt in std::mem::take(stmts) {
        match stmt {
            Stmt::Continue => _ = stmts.pop(),
            Stmt::Loop(_) => {}
            _ => stmt.bodies_mut().into_iter().for_each(drop_steps),
        }
        stmts.push(stmt);
    }
}
