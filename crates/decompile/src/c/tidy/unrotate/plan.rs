//! Proves that the tests at a loop's latches, and any guard before it, are one test at its top.

use crate::c::tidy::template::{Header, Template};
use crate::query::{integer, may_run_early, phi_args};
use phial_ir::Op::{self, *};
use phial_ir::analysis::Analyses;
use phial_ir::{Block, Edge, Function, Inst, Value};
use phial_passes::{narrow, sized};

/// Where an edge out of the loop leads: to a block, or else to a return. With the values it brings.
pub(super) struct Way<T> {
    pub target: Option<Block>,
    pub values: Vec<T>,
}

/// How one loop changes.
pub(super) struct Plan {
    pub header: Block,
    /// The loop goes on while this is not zero.
    pub test: Template,
    /// The branches that become jumps, each with the successor that it keeps.
    pub branches: Vec<Edge>,
    pub exit: Way<Template>,
    /// The loop's values that are used after the exit.
    pub survivors: Vec<(Value, Template)>,
}

/// A branch's test as a comparison. No second operand means zero.
#[derive(Clone, Copy)]
struct Test {
    op: Op,
    a: Value,
    b: Option<Value>,
}

/// What holds on an edge out of a branch.
fn test_on(f: &Function, edge: Edge) -> Option<Test> {
    let branch = Some(f.terminator(edge.block)).filter(|&branch| f[branch].op == Branch)?;
    let value = f.args(branch)[0];
    let test = match (f[value].op, f.args(value)) {
        (I32Eqz | I64Eqz, &[a]) => Test { op: sized(I32Eq, f[a].ty), a, b: None },
        (op, &[a, b]) if op.info().negated.is_some() && f[a].ty.is_int() => {
            Test { op, a, b: Some(b).filter(|&b| f.number(b) != Some(0)) }
        }
        _ => Test { op: sized(I32Ne, f[value].ty), a: value, b: None },
    };
    Some(if edge.index == 0 { test } else { Test { op: test.op.info().negated?, ..test } })
}

/// Where the other edge of a branch leads.
fn way_out(f: &Function, stay: Edge) -> Way<Value> {
    let mut edge = f.succs(stay.block)[1 - stay.index as usize];
    let only_has = |block: Block, is_idle: &dyn Fn(Value) -> bool, last: Op| {
        let (&end, insts) = f[block].insts.split_last().expect("a block has a terminator");
        f[block].phis.is_empty() && f[end].op == last && insts.iter().all(|&value| is_idle(value))
    };
    if only_has(edge.block, &|value| f[value].op.is_constant(), Jump) {
        edge = f.succs(edge.block)[0];
    }
    if only_has(edge.block, &|value| f[value].effects.is_empty(), Return) {
        return Way { target: None, values: f.args(f.terminator(edge.block)).to_vec() };
    }
    Way { target: Some(edge.block), values: phi_args(f, edge) }
}

/// The edge from the branch that decides whether `edge` is taken, across one harmless block.
fn deciding(f: &Function, edge: Edge) -> Option<Edge> {
    let is_harmless = |&value: &Value| f[value].op == Jump || may_run_early(f, value);
    match f.preds(edge.block) {
        _ if f[f.terminator(edge.block)].op == Branch => Some(edge),
        &[before] if f[edge.block].insts.iter().all(is_harmless) => {
            (f[f.terminator(before.block)].op == Branch).then_some(before)
        }
        _ => None,
    }
}

/// The plan for a loop, if it was rotated.
pub(super) fn plan(header: &Header<'_>, analyses: &Analyses) -> Option<Plan> {
    let (f, preds) = (header.f, header.f.preds(header.block));
    let mut branches: Vec<Edge> =
        header.latches.iter().map(|&i| deciding(f, preds[i])).collect::<Option<_>>()?;
    let tests: Vec<Test> = branches.iter().map(|&edge| test_on(f, edge)).collect::<Option<_>>()?;
    let ways: Vec<Way<Value>> = branches.iter().map(|&edge| way_out(f, edge)).collect();
    let target = ways[0].target;
    let leaves = target.is_none_or(|target| !analyses.loops(f).contains(header.block, target));
    let is_alike = |(test, way): (&Test, &Way<Value>)| {
        (test.op, test.b.is_some(), way.target) == (tests[0].op, tests[0].b.is_some(), target)
    };
    (leaves && tests.iter().zip(&ways).all(is_alike)).then_some(())?;
    let derive = |values: Vec<Value>| header.derive(&values, None);
    let (a, zero) =
        (derive(tests.iter().map(|test| test.a).collect())?, Inst::number(f[tests[0].a].ty, 0));
    let b = match tests[0].b {
        Some(_) => derive(tests.iter().filter_map(|test| test.b).collect())?,
        None => Template::Op(zero, Vec::new()),
    };
    let values =
        (0..ways[0].values.len()).map(|i| derive(ways.iter().map(|way| way.values[i]).collect()));
    let exit = Way { target, values: values.collect::<Option<Vec<_>>>()? };

    let mut test = Template::Op(Inst::plain(tests[0].op), vec![a.clone(), b.clone()]);
    if header.first(&test).is_none_or(|holds| holds.constant == 0) {
        let edge = deciding(f, preds[header.entry])?;
        let (guard, skip) = (test_on(f, edge)?, way_out(f, edge));
        let starts_as = |template, value: Option<Value>| match value {
            Some(value) => header.starts_as(template, value),
            None => {
                header.first(template).is_some_and(|sum| sum.terms.is_empty() && sum.constant == 0)
            }
        };
        let (op, swapped) = (narrow(tests[0].op), narrow(tests[0].op).info().swapped?);
        let is_same =
            guard.op == tests[0].op && starts_as(&a, Some(guard.a)) && starts_as(&b, guard.b)
                || guard.op == sized(swapped, zero.ty)
                    && starts_as(&b, Some(guard.a))
                    && starts_as(&a, guard.b);
        if !is_same {
            test = counts_up(header, guard, op, &a, &b)
                .or_else(|| counts_up(header, guard, swapped, &b, &a))?;
        }
        let is_zero = |value| value == guard.a && guard.b.is_none() && narrow(guard.op) == I32Ne;
        let agrees = |(template, &value)| {
            starts_as(template, Some(value)) || is_zero(value) && starts_as(template, None)
        };
        (skip.target == target && exit.values.iter().zip(&skip.values).all(agrees)).then_some(())?;
        branches.push(edge);
    }
    let live = target.map_or(&[][..], |target| &analyses.liveness(f).live_in[target]);
    let survive = |&value: &Value| Some((value, derive(vec![value; tests.len()])?));
    let survivors = live
        .iter()
        .filter(|&&value| !header.is_invariant(value) || f[value].op.is_constant())
        .map(survive);
    Some(Plan {
        header: header.block,
        test,
        branches,
        exit,
        survivors: survivors.collect::<Option<_>>()?,
    })
}

/// `counter < n`, for a loop that counts up by one until it equals `n`, entered only if `n` is above
/// its start.
fn counts_up(
    header: &Header<'_>,
    guard: Test,
    op: Op,
    counter: &Template,
    bound: &Template,
) -> Option<Template> {
    let (f, &Template::Phi(phi, 0), &Template::Invariant(bound)) = (header.f, counter, bound)
    else {
        return None;
    };
    let (start, least) = (header.start(phi)?, guard.b.map_or(Some(0), |b| integer(f, b))?);
    let (is_signed, is_strict) = match narrow(guard.op) {
        I32GtS => (true, true),
        I32GeS => (true, false),
        I32GtU => (false, true),
        I32GeU => (false, false),
        I32Ne if least == 0 => (false, true),
        _ => return None,
    };
    let is_extended =
        matches!(f[bound].op, I64ExtendI32S | I64ExtendI32U) && f.args(bound) == [guard.a];
    let is_right = (bound == guard.a || is_extended && (is_signed || f[bound].op == I64ExtendI32U))
        && (op == I32Ne || op == if is_signed { I32LtS } else { I32LtU })
        && (0..1 << 30).contains(&start)
        && least == start + i64::from(!is_strict)
        && header.step(phi) == Some(1);
    let (less, extension) =
        if is_signed { (I32LtS, I64ExtendI32S) } else { (I32LtU, I64ExtendI32U) };
    let mut bound = Template::Invariant(guard.a);
    if is_extended {
        bound = Template::Op(Inst::plain(extension), vec![bound]);
    }
    is_right
        .then(|| Template::Op(Inst::plain(sized(less, f[phi].ty)), vec![counter.clone(), bound]))
}
