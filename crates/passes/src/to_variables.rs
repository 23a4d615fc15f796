//! Leaving SSA for variables: the `out-of-ssa` and `coalesce` passes.
//!
//! ```text
//! A: x1 = 5; goto C               A: x1 = 5; x3 = x1; goto C             A: x3 = 5; goto C
//! B: x2 = 6                  =>   B: x2 = 6; x3 = x2                or   B: x3 = 6
//! C: x3 = phi(x1, x2)             C:                                     C:
//! ```
//!
//! Each phi becomes a copy on each of its edges. An edge out of a branch is split, so that the copy
//! runs on that edge alone, and the copies of one edge are ordered as if they happened at once. With
//! coalescing, values that do not interfere share a variable, and the copies between them vanish.

use crate::layout::{Moves, unsplittable_terminator};
use crate::out_of_ssa::{Point, Step, Timeline, Webs, sequence};
use crate::{Context, Copies, Event, Listener, Placement, copy_prop, into_ssa};
use phial_ir::analysis::Changed;
use phial_ir::{Block, Function, Inst, Op, PackedOption, Table, Type, Value, Var};

/// The variable of each value that has one.
pub(crate) type Homes = Table<Value, PackedOption<Var>>;

/// In SSA form a copy never interferes with its source, so all are merged. The phis are merged with
/// their operands on the way out.
pub(crate) fn coalesce(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let was_out = f.uses_variables();
    if was_out {
        into_ssa(f, cx, Placement::Pruned, Copies::Keep);
    }
    cx.coalesces = true;
    let changed = copy_prop::run(f, cx);
    if was_out { out_of_ssa(f, cx) } else { changed }
}

/// A function with an [`unsplittable_terminator`] is left for the Wasm writer, which needs no split.
pub(crate) fn out_of_ssa(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    if f.uses_variables() || unsplittable_terminator(f).is_some() {
        return Changed::Nothing;
    }
    let mut webs = Webs::new(f, timeline(f, |_, _, _| {}));
    if std::mem::take(&mut cx.coalesces) {
        webs.coalesce(f);
        explain_coalescing(f, &webs, &mut cx.observer);
    }
    let mut homes: Homes = f.value_table(None.into());
    let mut variables = vec![PackedOption::<Var>::default(); webs.bound()];
    // A web takes the name of its parameter, or else of its first phi.
    let all: Vec<Value> = f.blocks().flat_map(|block| f.values(block)).collect();
    let names_first: Vec<Value> =
        all.iter().copied().filter(|&v| matches!(f[v].op, Op::Param | Op::Phi)).collect();
    for &value in names_first.iter().chain(&all) {
        let Some(web) = webs.web(value) else { continue };
        let var = &mut variables[web as usize];
        if var.is_none() {
            *var = f.vars.push(f[value].ty).into();
            f.namesakes[var.unwrap()] = value.into();
        }
        homes[value] = *var;
    }
    rewrite(f, &homes, &mut cx.observer, |f, _, ty| f.vars.push(ty))
}

fn explain_coalescing(f: &Function, webs: &Webs, observer: &mut Listener) {
    for &phi in f.blocks().flat_map(|block| &f[block].phis) {
        for &source in f.args(phi).iter().filter(|&&source| webs.web(source).is_some()) {
            observer.tell(
                f,
                Event::Coalescing { phi, source, merged: webs.web(source) == webs.web(phi) },
            );
        }
    }
}

/// The timeline of three-address code, where every result but a literal and the comparison of a
/// branch has a variable. `visit` gets each instruction, a point just before it reads its operands,
/// and the point where it writes its result.
pub(crate) fn timeline(
    f: &Function,
    mut visit: impl FnMut(Value, Point, Option<Point>),
) -> Timeline {
    let (mut timeline, uses) = (Timeline::new(f), f.use_counts());
    for block in f.blocks() {
        let fused = f.fused_comparison(block, &uses);
        timeline.block(f, |timeline| {
            for &value in
                f[block].insts.iter().filter(|&&v| f[v].op != Op::Param && !f.is_literal(v))
            {
                let before = timeline.pause();
                f.args(value).iter().for_each(|&arg| timeline.read(arg));
                let is_kept = f[value].ty.arity() == 1
                    && fused != Some(value)
                    && !f.is_discarded(value, &uses);
                let written = is_kept.then(|| timeline.point_count() as Point);
                if is_kept {
                    timeline.write(value);
                }
                visit(value, before, written);
            }
        });
    }
    timeline
}

/// Makes every value travel through its home, and turns the phis into copies. `spare` gives a
/// variable that is free on the way into a block, to break a cycle of copies.
pub(crate) fn rewrite(
    f: &mut Function,
    homes: &Homes,
    observer: &mut Listener,
    mut spare: impl FnMut(&mut Function, Block, Type) -> Var,
) -> Changed {
    let mut moves = Moves::default();
    let mut on_edges = Vec::new();
    for block in f.blocks() {
        for index in 0..f.succs(block).len() {
            let copies = edge_copies(f, homes, block, index, observer, &mut spare);
            if !copies.is_empty() {
                on_edges.push((block, index, copies));
            }
        }
    }
    for block in f.blocks() {
        f[block].phis.clear();
        rewrite_block(f, homes, block);
    }
    for (block, index, copies) in on_edges {
        let place = moves.own_edge(f, block, index);
        f.append(place, &copies);
    }
    moves.apply(f).max(Changed::Instructions)
}

/// An operand as an instruction sees it. A read of its variable goes to `insts`.
fn fetch(f: &mut Function, homes: &Homes, value: Value, insts: &mut Vec<Value>) -> Value {
    let Some(var) = homes[value].expand() else { return value };
    insts.push(f.make_get(var));
    insts[insts.len() - 1]
}

fn rewrite_block(f: &mut Function, homes: &Homes, block: Block) {
    let old = std::mem::take(&mut f[block].insts);
    let (params, body) =
        old.split_at(old.iter().take_while(|&&value| f[value].op == Op::Param).count());
    let mut insts = params.to_vec();
    insts.extend(params.iter().map(|&param| f.make_set(homes[param].unwrap(), param)));
    for &value in body {
        let is_copy = f[value].op == Op::Copy;
        if is_copy && homes[value] == homes[f.args(value)[0]] {
            continue;
        }
        for i in 0..f.args(value).len() {
            f.args_mut(value)[i] = fetch(f, homes, f.args(value)[i], &mut insts);
        }
        insts.push(value);
        match homes[value].expand() {
            Some(var) if is_copy => {
                f.replace(
                    value,
                    Inst::new(Op::SetVar, Type::VOID, var.as_u32().into()),
                    &[f.args(value)[0]],
                );
            }
            Some(var) => insts.push(f.make_set(var, value)),
            None => {}
        }
    }
    f[block].insts = insts.into();
}

/// The instructions that stand for the phis on successor edge `index` of `from`.
fn edge_copies(
    f: &mut Function,
    homes: &Homes,
    from: Block,
    index: usize,
    observer: &mut Listener,
    spare: &mut impl FnMut(&mut Function, Block, Type) -> Var,
) -> Vec<Value> {
    let edge = f.succs(from)[index];
    let phis = f[edge.block].phis.clone();
    let source = |f: &Function, i: usize| f.args(phis[i])[edge.index as usize];
    let home = |value: Value| homes[value].expand().map(Var::as_u32);
    let copies: Vec<_> =
        (0..phis.len()).map(|i| (homes[phis[i]].unwrap().as_u32(), home(source(f, i)))).collect();
    let (mut insts, mut saved) = (Vec::new(), None);
    sequence(&copies, |step| {
        let (Step::Copy(i) | Step::Save(i) | Step::Restore(i)) = step;
        let (phi, source) = (phis[i], source(f, i));
        let (target, value) = match step {
            Step::Copy(_) => (homes[phi].unwrap(), fetch(f, homes, source, &mut insts)),
            Step::Save(_) => (
                *saved.insert(spare(f, edge.block, f[phi].ty)),
                fetch(f, homes, source, &mut insts),
            ),
            Step::Restore(_) => {
                insts.push(f.make_get(saved.take().expect("a save comes first")));
                (homes[phi].unwrap(), insts[insts.len() - 1])
            }
        };
        let copy = f.make_set(target, value);
        insts.push(copy);
        observer.tell(
            f,
            match step {
                Step::Save(_) => Event::CycleBroken { copy, source, from },
                _ => Event::PhiCopied { copy, phi, source, from },
            },
        );
    });
    insts
}
