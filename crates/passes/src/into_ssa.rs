//! SSA construction: variables become values and phis.
//!
//! ```text
//! if (c) x = 1 else x = 2        if (c) x1 = 1 else x2 = 2
//! y = x                     =>   x3 = phi(x1, x2); y1 = x3
//! ```
//!
//! After Cytron et al., "Efficiently Computing Static Single Assignment Form and the Control
//! Dependence Graph" (1991), with the pruning of Briggs et al. (1998): phis go on the iterated
//! dominance frontier of a variable's definitions, and a walk of the dominator tree renames.
//! It deletes unreachable blocks first. A variable that is read while unset gets a zero in the
//! entry.

use crate::{Context, Event, Listener};
use phial_ir::analysis::{Changed, DomTree, Groups, IteratedFrontiers, LANES, LiveSolver, lanes};
use phial_ir::{Block, EntityRef, Function, Op, PackedOption, Table, Value, Var};
use std::hint::select_unpredictable;

/// Which of the phis on the iterated dominance frontier are placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// All of them.
    Minimal,
    /// Those of the non-local variables: the ones that some block reads before it writes them.
    SemiPruned,
    /// Those where the variable is live.
    Pruned,
}

/// What renaming does with a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copies {
    /// It stays, and defines a version of its own.
    Keep,
    /// Its uses get its source.
    Fold,
}

/// Removes every `get` and `set` of a variable. No operand may be an alias.
pub fn into_ssa(f: &mut Function, cx: &mut Context<'_>, placement: Placement, copies: Copies) {
    into_ssa_within(f, cx, placement, copies, usize::MAX);
}

/// As [`into_ssa`], unless the phis and their operands would number more than `budget`: they can be
/// quadratic in the size of the function. It then gives `false`, and `f` is of no more use.
pub fn into_ssa_within(
    f: &mut Function,
    cx: &mut Context<'_>,
    placement: Placement,
    copies: Copies,
    budget: usize,
) -> bool {
    cx.analyses.invalidate(Changed::Cfg.when(f.remove_unreachable_blocks()));
    let doms = cx.analyses.dominators(f);
    let first_phi = Value::new(f.value_count());
    if !place_phis(f, doms, placement, budget, &mut cx.observer) {
        return false;
    }
    rename(f, doms, first_phi, copies, &mut cx.observer);
    cx.analyses.invalidate(Changed::Instructions);
    true
}

/// A block's first write of a variable, or its first read if no write comes before.
#[derive(Clone, Copy)]
struct Access {
    var: Var,
    block: Block,
    writes: bool,
}

/// The accesses in layout order, and which variables are non-local.
fn find_accesses(f: &Function) -> (Vec<Access>, Table<Var, bool>) {
    // Every instruction is written down, and only an access is counted: that takes no branch.
    let blank = Access { var: Var::new(0), block: Block::ENTRY, writes: false };
    let (mut accesses, mut count) = (vec![blank; f.value_count() + 1], 0);
    for block in f.blocks() {
        for inst in f[block].insts.iter().map(|&value| &f[value]) {
            let (var, writes) = (Var::from_bits(inst.index()), inst.op == Op::SetVar);
            accesses[count] = Access { var, block, writes };
            count += usize::from(writes | (inst.op == Op::GetVar));
        }
    }
    let mut non_local = Table::new(f.vars.len(), false);
    let mut written_in = Table::new(f.vars.len(), PackedOption::<Block>::default());
    let mut kept = 0;
    for i in 0..count {
        let access @ Access { var, block, writes } = accesses[i];
        let is_first = written_in[var] != block.into();
        written_in[var] = select_unpredictable(writes, block.into(), written_in[var]);
        non_local[var] |= is_first & !writes;
        accesses[kept] = access;
        kept += usize::from(is_first);
    }
    accesses.truncate(kept);
    (accesses, non_local)
}

/// The variables that some block reads before it writes them, each with the blocks that write it.
pub fn non_local_names(f: &Function) -> Vec<(Var, Vec<Block>)> {
    let (accesses, non_local) = find_accesses(f);
    let mut writers = Table::new(f.vars.len(), Vec::new());
    accesses
        .iter()
        .filter(|access| access.writes)
        .for_each(|write| writers[write.var].push(write.block));
    f.vars.keys().zip(writers.drain(..)).filter(|&(var, _)| non_local[var]).collect()
}

fn place_phis(
    f: &mut Function,
    doms: &DomTree,
    placement: Placement,
    mut budget: usize,
    observer: &mut Listener,
) -> bool {
    if f.blocks().all(|block| f.preds(block).len() < 2) {
        return true;
    }
    let (accesses, non_local) = find_accesses(f);
    let mut vars = Vec::with_capacity(f.vars.len());
    vars.extend(f.vars.keys().filter(|&var| placement == Placement::Minimal || non_local[var]));
    // The accesses to the other variables go to one batch more.
    let count = vars.len().div_ceil(LANES);
    let mut rank = Table::new(f.vars.len(), (count * LANES) as u32);
    (0..).zip(&vars).for_each(|(i, &var)| rank[var] = i);
    let batch_of = |&access: &Access| (rank[access.var] / LANES as u32, access);
    let batches = (count > 1).then(|| Groups::sorting(count + 1, accesses.iter().map(batch_of)));

    let (mut live, mut frontiers) = (LiveSolver::new(f), IteratedFrontiers::default());
    for (batch, vars) in vars.chunks(LANES).enumerate() {
        let batch = batch as u32;
        for &Access { var, block, writes } in
            batches.as_ref().map_or(&*accesses, |it| it.get(batch))
        {
            let name = u64::from(rank[var] / LANES as u32 == batch) << (rank[var] % LANES as u32);
            let (defined, read) = select_unpredictable(writes, (name, 0), (0, name));
            live.define(block, defined);
            live.read(block, read);
        }
        let pruned = placement == Placement::Pruned;
        if pruned {
            live.solve(f);
        }
        let allowed = |block| if pruned { live.live_in(block) } else { u64::MAX };
        let defs = |block| live.defs(block);
        // Of thousands of variables, most are live in a small part of the function.
        let is_sparse = pruned && batch > 0 && live.blocks().nth(f.block_count() / 8).is_none();
        let (joins, blocks): (_, Vec<Block>) = match is_sparse {
            true => (
                frontiers.solve_within(f, doms, live.blocks().collect(), defs, allowed),
                live.blocks().collect(),
            ),
            false => {
                let joins = frontiers.solve(f, doms, defs, allowed);
                (joins, f.blocks().filter(|&block| joins[block] != 0).collect())
            }
        };
        for block in blocks {
            for var in lanes(joins[block]).map(|lane| vars[lane]) {
                let Some(left) = budget.checked_sub(1 + f.preds(block).len()) else { return false };
                budget = left;
                let phi = f.add_phi(block, f.vars[var]);
                f[phi].var = var.into();
                observer.tell(f, Event::PhiPlaced { phi, block });
            }
        }
        live.clear();
    }
    true
}

/// The textbook's stack for each variable: the tops in a table, and one log to undo the pushes.
struct Versions {
    current: Table<Var, PackedOption<Value>>,
    undo: Vec<(Var, PackedOption<Value>)>,
    /// The zero that stands for each variable where it is unset, once one is needed.
    zeros: Table<Var, PackedOption<Value>>,
}

impl Versions {
    #[inline]
    fn push(&mut self, f: &Function, var: Var, value: Value, observer: &mut Listener) {
        self.undo.push((var, std::mem::replace(&mut self.current[var], value.into())));
        observer.tell(f, Event::Renamed { var, value });
    }

    fn pop_to(&mut self, len: usize) {
        self.undo[len..].iter().rev().for_each(|&(var, value)| self.current[var] = value);
        self.undo.truncate(len);
    }

    #[inline]
    fn top(&mut self, f: &mut Function, var: Var) -> Value {
        self.current[var].expand().or(self.zeros[var].expand()).unwrap_or_else(|| {
            let zero = f.make_zero(f.vars[var]);
            f[zero].var = var.into();
            self.zeros[var] = zero.into();
            zero
        })
    }
}

fn rename(
    f: &mut Function,
    doms: &DomTree,
    first_phi: Value,
    copies: Copies,
    observer: &mut Listener,
) {
    let unset = Table::new(f.vars.len(), None.into());
    let mut versions =
        Versions { current: unset.clone(), undo: Vec::with_capacity(64), zeros: unset };
    let mut path: Vec<(Block, usize)> = Vec::with_capacity(f.block_count());
    // What each value stands for. Half of all operands change, which a lookup does without a branch.
    let mut meanings = f.identity_table();
    let meaning = |meanings: &[Value], arg: Value| *meanings.get(arg.index()).unwrap_or(&arg);
    for &block in doms.preorder() {
        while let Some((_, len)) = path.pop_if(|(above, _)| Some(*above) != doms.idom(block)) {
            versions.pop_to(len);
        }
        path.push((block, versions.undo.len()));
        observer.tell(f, Event::Entered { block, depth: path.len() - 1 });

        for &phi in f[block].phis.iter().filter(|&&phi| phi >= first_phi) {
            versions.push(f, f[phi].var.unwrap(), phi, observer);
        }
        f.retain_insts(block, |f, value| {
            f.rename_args(value, |arg| meaning(&meanings, arg));
            let version = match f[value].op {
                Op::GetVar => versions.top(f, f[value].variable()),
                Op::SetVar => {
                    versions.push(f, f[value].variable(), f.args(value)[0], observer);
                    return false;
                }
                Op::Copy if copies == Copies::Fold => f.args(value)[0],
                _ => return true,
            };
            meanings[value] = version;
            f.alias(value, version);
            false
        });
        for i in 0..f.succs(block).len() {
            let edge = f.succs(block)[i];
            for j in 0..f[edge.block].phis.len() {
                let phi = f[edge.block].phis[j];
                f.args_mut(phi)[edge.index as usize] = match phi >= first_phi {
                    true => versions.top(f, f[phi].var.unwrap()),
                    false => meaning(&meanings, f.args(phi)[edge.index as usize]),
                };
            }
        }
    }
    let zeros: Vec<Value> = versions.zeros.iter().filter_map(|zero| zero.expand()).collect();
    f.prepend(Block::ENTRY, &zeros);
}
