//! Partial redundancy elimination, which also hoists loop invariants.
//!
//! ```text
//! if (c1) x1 = a1 + b1            if (c1) x1 = a1 + b1 else t1 = a1 + b1
//! y1 = a1 + b1               =>   y1 = phi(x1, t1)
//! ```
//!
//! After VanDrunen and Hosking, "Value-Based Partial Redundancy Elimination" (2004). Where an
//! expression is available on some edges into a join, and every path from the join computes it, the
//! other edges compute it too and a phi replaces the later computations. So no path gets longer. An
//! instruction that may trap never moves, and one that reads state moves only if the function never
//! writes that state.
//!
//! Nothing changes until the whole plan is known, and a plan that passes its budget is dropped. A
//! new block goes directly after the source of its edge, and only a branch's or switch's edge gets
//! one.

mod anticipate;
mod rotate;
mod terms;

use crate::copy_prop::remove_trivial_phis;
use crate::layout::Moves;
use crate::{Context, Event, Listener};
use phial_ir::analysis::Changed;
use phial_ir::{Block, Edge, Function, Inst, Op, Table, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use terms::{Computations, Leaders, Number, Term, Terms};

/// A phi at the end of a loop can give its header something to do in the next round.
const MAX_ROUNDS: usize = 8;

/// An edge as its target sees it, and an expression.
type OnEdge = (Block, u32, Number);

/// A phi to add, and what its expression is called on each edge.
struct Merge {
    phi: Value,
    block: Block,
    number: Number,
    operands: SmallVec<[Number; 2]>,
}

struct Plan<'a> {
    terms: Terms<'a>,
    leaders: Leaders<'a>,
    /// The computations to add, operands first.
    insertions: Vec<(OnEdge, Value)>,
    inserted: FxHashMap<OnEdge, Value>,
    merges: Vec<Merge>,
    /// Whether each expression that a block can anticipate has been given a phi.
    is_merged: Vec<bool>,
    /// For a join that had nothing on any edge, the part of `awaited` that it looked for. It has
    /// nothing to do until one of those gets a phi.
    idle: Table<Block, Option<Range<usize>>>,
    awaited: Vec<Number>,
}

pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let mut reshaped = Changed::Cfg.when(f.remove_unreachable_blocks());
    cx.analyses.invalidate(reshaped);
    if cx.target.text {
        reshaped = reshaped.max(rotate::rotate_loops(f, cx));
    }
    let doms = cx.analyses.dominators(f);
    let (mut terms, leaders, computations) = terms::number(f, doms);
    let Some(anticipated) = anticipate::solve(f, doms, &mut terms, &leaders, &computations) else {
        return reshaped;
    };
    let mut plan = Plan {
        is_merged: vec![false; terms.count()],
        idle: f.block_table(None),
        awaited: Vec::new(),
        terms,
        leaders,
        insertions: Vec::new(),
        inserted: FxHashMap::default(),
        merges: Vec::new(),
    };
    for _ in 0..MAX_ROUNDS {
        let merges = plan.merges.len();
        doms.preorder().iter().for_each(|&block| plan.merge_at(f, block, &anticipated));
        if plan.merges.len() == merges {
            return reshaped.max(plan.apply(f, &computations, cx.target.text, &mut cx.observer));
        }
    }
    reshaped
}

impl Plan<'_> {
    /// What holds an expression on an edge.
    fn on_edge(&self, edge: Edge, number: Number) -> Option<Value> {
        self.leaders
            .at_end(edge.block, number)
            .or_else(|| self.inserted.get(&(edge.block, edge.index, number)).copied())
    }

    /// Whether an edge into `block` has one of `numbers` that the block lacks. Most joins have nothing
    /// to merge, which this sees without making new terms.
    fn has_partial(&mut self, f: &Function, block: Block, numbers: &[Number]) -> bool {
        let start = self.awaited.len();
        for (i, &edge) in f.preds(block).iter().enumerate() {
            let known = self.terms.translate(f, block, i, numbers, false).into_iter().zip(numbers);
            for (there, number) in known.filter_map(|(there, &number)| Some((there?, number))) {
                if self.on_edge(edge, there).is_none() {
                    self.awaited.extend(((there as usize) < self.is_merged.len()).then_some(there));
                } else if !self.leaders.on_entry(f, block, number) {
                    self.awaited.truncate(start);
                    self.idle[block] = None;
                    return true;
                }
            }
        }
        self.idle[block] = Some(start..self.awaited.len());
        false
    }

    /// Makes each expression that `block` anticipates fully available there, if it is partly so.
    fn merge_at(
        &mut self,
        f: &mut Function,
        block: Block,
        anticipated: &Table<Block, Vec<Number>>,
    ) {
        let numbers = &anticipated[block];
        if numbers.is_empty() || (f.preds(block).len() < 2 && f[block].phis.is_empty()) {
            return;
        }
        let has_news =
            |range: Range<usize>| self.awaited[range].iter().any(|&n| self.is_merged[n as usize]);
        if !self.idle[block].clone().is_none_or(has_news) || !self.has_partial(f, block, numbers) {
            return;
        }
        let preds = SmallVec::<[Edge; 2]>::from(f.preds(block));
        let translated: SmallVec<[_; 2]> =
            (0..preds.len()).map(|i| self.terms.translate(f, block, i, numbers, true)).collect();
        for (k, &number) in numbers.iter().enumerate() {
            let operands: SmallVec<[Number; 2]> =
                translated.iter().filter_map(|numbers| numbers[k]).collect();
            let edges = || preds.iter().copied().zip(operands.iter().copied());
            let missing: SmallVec<[_; 2]> =
                edges().filter(|&(edge, n)| self.on_edge(edge, n).is_none()).collect();
            let can_compute = |&(edge, n): &(Edge, Number)| {
                self.terms.inner_expressions(n).all(|inner| self.on_edge(edge, inner).is_some())
            };
            if missing.len() == preds.len()
                || self.leaders.on_entry(f, block, number)
                || !missing.iter().all(can_compute)
            {
                continue;
            }
            let ty = f[self.terms.example(number)].ty;
            for (edge, n) in missing {
                let (key, value) =
                    ((edge.block, edge.index, n), f.make(Inst::new(Op::Nop, ty, 0), &[]));
                self.inserted.insert(key, value);
                self.insertions.push((key, value));
            }
            let phi = f.make(Inst::new(Op::Phi, ty, 0), &[]);
            self.leaders.add(block, number, phi);
            self.is_merged[number as usize] = true;
            self.merges.push(Merge { phi, block, number, operands });
        }
    }

    /// With `keeps_names`, a redundant instruction that has a name becomes a copy.
    fn apply(
        self,
        f: &mut Function,
        computations: &Computations,
        keeps_names: bool,
        observer: &mut Listener,
    ) -> Changed {
        let available =
            |edge, number| self.on_edge(edge, number).expect("the plan made it available");
        let mut placed = Vec::new();
        for &((block, index, number), value) in &self.insertions {
            let edge = Edge { block, index };
            // A later phi may have made it available before the edge.
            if available(edge, number) == value {
                let (like, mut insts) = (self.terms.example(number), Vec::new());
                let operand = |&operand: &Number| match self.terms[operand] {
                    Term::Leaf(value) => value,
                    Term::Constant(constant) => {
                        insts.push(
                            f.make(Inst::new(f[constant].op, f[constant].ty, f[constant].imm), &[]),
                        );
                        insts[insts.len() - 1]
                    }
                    Term::Expression { .. } => available(edge, operand),
                };
                let args: Vec<Value> = self.terms.operands(number).iter().map(operand).collect();
                f.replace(value, f[like], &args);
                // It stands for every computation of its kind, so a debugger gets no line for it.
                f.origins[value] = if keeps_names { f.origins[like] } else { 0 };
                insts.push(value);
                observer.tell(
                    f,
                    Event::Inserted {
                        value,
                        from: block,
                        to: f.succs(block)[index as usize].block,
                    },
                );
                placed.push((edge, insts));
            }
        }
        for merge in &self.merges {
            let edges = f.preds(merge.block).iter().zip(&merge.operands);
            let args: Vec<Value> = edges.map(|(&edge, &number)| available(edge, number)).collect();
            f.replace(merge.phi, f[merge.phi], &args);
            f.origins[merge.phi] = f.origins[self.terms.example(merge.number)];
            f[merge.block].phis.push(merge.phi);
        }
        let mut redundant = Vec::new();
        for &(value, block, number) in &computations.all {
            let leader = self.leaders.at_end(block, number).expect("it leads if nothing else does");
            redundant.extend((leader != value).then_some((value, leader)));
        }
        if redundant.is_empty() && self.merges.is_empty() {
            return Changed::Nothing;
        }

        // The phi for an invariant merges the hoisted value with itself.
        let mut joins: Vec<Block> = self.merges.iter().map(|merge| merge.block).collect();
        joins.dedup();
        for _ in 0..MAX_ROUNDS {
            joins.reverse();
            let removed = joins
                .iter()
                .filter(|&&block| remove_trivial_phis(f, block, &mut Listener::default()));
            if removed.count() == 0 {
                break;
            }
        }
        for merge in self.merges.iter().filter(|merge| f[merge.phi].op == Op::Phi) {
            observer.tell(f, Event::Merged { phi: merge.phi, block: merge.block });
        }
        for (value, leader) in redundant {
            let by = f.resolve(leader);
            observer.tell(f, Event::Replaced { value, by });
            if keeps_names && f[value].var.is_some() {
                f.replace(value, Inst::new(Op::Copy, f[value].ty, 0), &[by]);
            } else {
                f.alias(value, by);
            }
        }
        f.blocks().for_each(|block| f.retain_insts(block, |f, value| f[value].op != Op::Alias));
        f.resolve_aliases();

        let (mut moves, mut places) = (Moves::default(), FxHashMap::default());
        for (Edge { block, index }, insts) in placed {
            let place = *places
                .entry((block, index))
                .or_insert_with(|| moves.own_edge(f, block, index as usize));
            f.append(place, &insts);
        }
        moves.apply(f).max(Changed::Instructions)
    }
}
