//! Puts a loop's test back at its top, where the source had it.
//!
//! ```text
//! if (n <= 0) return 0;
//! s = 0; i = 0;                          s = 0;
//! do { s += a[i]; i++; }        =>       for (i = 0; i < n; i++) s += a[i];
//! while (i != n);                        return s;
//! return s;
//! ```
//!
//! Every latch must make the same test and leave the same way. The first round must pass that test,
//! or else be guarded by a copy of it, which goes. The result has variables, and needs SSA form again.

use super::sum::integer;
use super::template::{Header, Template};
use phial_ir::Op::{self, *};
use phial_ir::analysis::Analyses;
use phial_ir::{Block, Edge, Function, Inst, Table, Type, Value};
use phial_passes::{access_size, narrow, sized};

/// The sets of live values can be quadratic in this.
const MAX_BLOCKS: usize = 4000;
/// A header with more phis or latches is left alone.
const MAX_WIDTH: usize = 32;

/// Where an edge out of the loop leads: to a block, or else to a return. With the values it brings.
struct Way<T> {
    target: Option<Block>,
    values: Vec<T>,
}

struct Plan {
    header: Block,
    /// The loop goes on while this is not zero.
    test: Template,
    /// The branches that become jumps, each with the successor that it keeps.
    branches: Vec<Edge>,
    exit: Way<Template>,
    /// The loop's values that are used after the exit.
    survivors: Vec<(Value, Template)>,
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
    let values = f[edge.block].phis.iter().map(|&phi| f.args(phi)[edge.index as usize]);
    Way { target: Some(edge.block), values: values.collect() }
}

/// The edge from the branch that decides whether `edge` is taken, across one harmless block.
fn deciding(f: &Function, edge: Edge) -> Option<Edge> {
    let is_harmless = |&value: &Value| {
        f[value].op == Jump
            || (f[value].effects.is_empty()
                && !matches!(narrow(f[value].op), I32DivS | I32DivU | I32RemS | I32RemU | Call))
    };
    match f.preds(edge.block) {
        _ if f[f.terminator(edge.block)].op == Branch => Some(edge),
        &[before] if f[edge.block].insts.iter().all(is_harmless) => {
            (f[f.terminator(before.block)].op == Branch).then_some(before)
        }
        _ => None,
    }
}

fn headers<'a>(
    f: &'a Function,
    analyses: &'a Analyses,
    homes: &'a Table<Value, Block>,
) -> impl Iterator<Item = Header<'a>> {
    let doms = analyses.dominators(f);
    doms.preorder().iter().rev().filter_map(move |&block| {
        let is_latch = |&i: &usize| doms.dominates(block, f.preds(block)[i].block);
        let (latches, entries): (Vec<_>, Vec<_>) = (0..f.preds(block).len()).partition(is_latch);
        let is_narrow =
            (1..=MAX_WIDTH).contains(&latches.len()) && f[block].phis.len() <= MAX_WIDTH;
        (is_narrow && entries.len() == 1).then(|| Header {
            f,
            doms,
            homes,
            block,
            entry: entries[0],
            latches,
        })
    })
}

fn plan(header: &Header<'_>, analyses: &Analyses) -> Option<Plan> {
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

/// Changes the loops that share no block at their edges, and says whether there were any.
pub(super) fn unrotate(f: &mut Function, analyses: &Analyses) -> bool {
    if f.block_count() > MAX_BLOCKS {
        return false;
    }
    let (homes, mut is_touched) = (f.homes(), f.block_table(false));
    let mut plans: Vec<Plan> =
        headers(f, analyses, &homes).filter_map(|header| plan(&header, analyses)).collect();
    let mut is_inner = f.block_table(false);
    plans.retain(|plan| {
        let loops = analyses.loops(f);
        let ends = plan
            .branches
            .iter()
            .flat_map(|edge| f.succs(edge.block).iter().map(|e| e.block).chain([edge.block]));
        let blocks = ends.chain(plan.exit.target).chain([plan.header]);
        let is_free = !is_inner[plan.header] && blocks.clone().all(|block| !is_touched[block]);
        if is_free {
            blocks.for_each(|block| is_touched[block] = true);
            // What is live out of an outer loop may be about to change.
            std::iter::successors(loops.parent(plan.header), |&outer| loops.parent(outer))
                .for_each(|outer| is_inner[outer] = true);
        }
        is_free
    });
    let mut variables = f.value_table(None);
    for &(value, _) in plans.iter().flat_map(|plan| &plan.survivors) {
        variables[value] = Some(f.vars.push(f[value].ty));
    }
    let mut order: Vec<(Block, Block)> = f.blocks().map(|block| (block, block)).collect();
    let mut exits = Vec::new();
    for plan in &plans {
        plan.branches.iter().for_each(|edge| f.make_jump(edge.block, edge.index as usize));
        let (header, body, exit) = (plan.header, f.add_block(), f.add_block());
        f[body].insts = std::mem::take(&mut f[header].insts);
        f.move_successors(header, body);
        let mut insts = Vec::new();
        let test = plan.test.build(f, &mut insts);
        insts.push(f.make(Inst::plain(Branch), &[test]));
        f[header].insts = std::mem::take(&mut insts).into();
        [body, exit].into_iter().for_each(|next| f.add_edge(header, next, &[]));
        let values: Vec<Value> =
            plan.exit.values.iter().map(|it| it.build(f, &mut insts)).collect();
        let survivors = plan.survivors.iter().map(|(old, it)| (*old, it.build(f, &mut insts)));
        exits.push((exit, survivors.collect::<Vec<_>>()));
        insts.push(match plan.exit.target {
            Some(_) => f.make(Inst::plain(Jump), &[]),
            None => f.make(Inst::plain(Return), &values),
        });
        f[exit].insts = insts.into();
        plan.exit.target.into_iter().for_each(|target| f.add_edge(exit, target, &values));
        order.extend([(header, body), (plan.branches[0].block, exit)]);
    }
    demote(f, &variables, &exits);
    order.sort();
    f.reorder_blocks(&order.into_iter().map(|key| key.1).collect::<Vec<_>>());
    !plans.is_empty()
}

/// Sends each survivor through its variable, which the new exit sets as well.
fn demote(
    f: &mut Function,
    variables: &Table<Value, Option<phial_ir::Var>>,
    exits: &[(Block, Vec<(Value, Value)>)],
) {
    let variable = |value: Value| variables.get(value.as_u32() as usize).copied().flatten();
    let read = |f: &mut Function, value: Value, insts: &mut Vec<Value>| {
        variable(value).map_or(value, |var| *insts.push_mut(f.make_get(var)))
    };
    for block in f.blocks() {
        let mut insts = Vec::new();
        for phi in f[block].phis.clone() {
            insts.extend(variable(phi).map(|var| f.make_set(var, phi)));
        }
        for value in std::mem::take(&mut f[block].insts) {
            for i in 0..f.args(value).len() {
                f.args_mut(value)[i] = read(f, f.args(value)[i], &mut insts);
            }
            if f[value].op.is_terminator() {
                for edge in f.succs(block).to_vec() {
                    for phi in f[edge.block].phis.clone() {
                        let i = edge.index as usize;
                        f.args_mut(phi)[i] = read(f, f.args(phi)[i], &mut insts);
                    }
                }
                let survivors =
                    exits.iter().filter(|exit| exit.0 == block).flat_map(|exit| &exit.1);
                let new: Vec<_> =
                    survivors.map(|&(old, new)| (old, read(f, new, &mut insts))).collect();
                insts.extend(
                    new.into_iter().filter_map(|(old, new)| Some(f.make_set(variable(old)?, new))),
                );
            }
            insts.push(value);
            insts.extend(variable(value).map(|var| f.make_set(var, value)));
        }
        f[block].insts = insts.into();
    }
}

/// Replaces a phi of loads by one load in the header: `c = *p` before the loop and at each latch.
pub(super) fn merge_loads(f: &mut Function, analyses: &Analyses) -> bool {
    let homes = f.homes();
    let merged = |header: Header<'_>| {
        f[header.block].phis.iter().find_map(|&phi| {
            let values: Vec<Value> = header.latches.iter().map(|&i| f.args(phi)[i]).collect();
            let is_load = access_size(f[values[0]].op).is_some() && f[phi].ty != Type::V128;
            let load = is_load.then(|| header.derive(&values, Some(phi)))??;
            let is_right = matches!(load, Template::Op(..))
                && header.starts_as(&load, f.args(phi)[header.entry]);
            is_right.then_some((header.block, phi, load))
        })
    };
    let found: Vec<_> = headers(f, analyses, &homes).filter_map(merged).collect();
    for (block, phi, load) in &found {
        let mut insts = Vec::new();
        let load = load.build(f, &mut insts);
        f.prepend(*block, &insts);
        f[*block].phis.retain(|other| other != phi);
        f.alias(*phi, load);
    }
    f.resolve_aliases();
    !found.is_empty()
}
