//! Giving phis their operands, once every edge is known.
//!
//! A written operand is read at the end of its predecessor. So a phi means the same whether or not
//! the text around it is in SSA form.

use crate::error::{Error, Span, count};
use crate::syntax::{Edges, Word};
use phial_ir::analysis::DomTree;
use phial_ir::{Block, Function, Inst, Op, Table, Type, Value, Var};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Variable(Var),
    Number(u64),
}

pub(super) enum Operands<'a, 's> {
    /// The values of the arms of an expression, in the order of their edges.
    Arms(Vec<Value>),
    Written(Vec<Operand>, &'s Edges<'a>, Span),
}

pub(super) struct PendingPhi<'a, 's> {
    pub phi: Value,
    /// A stand-in in the phi's block.
    pub anchor: Value,
    pub operands: Operands<'a, 's>,
}

/// What it takes to match written operands with edges.
struct Matcher<'m> {
    doms: DomTree,
    /// The branches whose successor 0 is the fall-through, in order.
    inverted: &'m [Value],
    /// The last label at or before each block.
    under: Table<Block, Option<&'m str>>,
}

pub(super) fn complete(
    f: &mut Function,
    phis: Vec<PendingPhi>,
    inverted: &[Value],
    labels: &[&str],
) -> Result<(), Error> {
    if phis.is_empty() {
        return Ok(());
    }
    let homes = f.homes();
    let under = f.blocks().scan(None, |last, block| {
        *last = f[block].label.map(|label| labels[label as usize]).or(*last);
        Some(*last)
    });
    let matcher = Matcher { under: under.collect(), doms: DomTree::new(f), inverted };
    for PendingPhi { phi, anchor, operands } in phis {
        let block = homes[anchor];
        let args = match operands {
            Operands::Arms(values) => values,
            Operands::Written(operands, edges, span) => {
                let chosen = matcher.operand_of_each_edge(f, block, operands.len(), edges, span)?;
                // An edge that can never run may be left without an operand.
                let operand = |i: usize| chosen[i].map_or(Operand::Number(0), |n| operands[n]);
                (0..chosen.len())
                    .map(|i| read_at_end(f, f.preds(block)[i].block, operand(i), phi))
                    .collect()
            }
        };
        f.replace(phi, f[phi], &args);
        f[block].phis.push(phi);
    }
    f.blocks().for_each(|block| f.retain_insts(block, |f, value| f[value].op != Op::Nop));
    Ok(())
}

fn read_at_end(f: &mut Function, block: Block, operand: Operand, phi: Value) -> Value {
    let value = match operand {
        Operand::Variable(var) => f.make_get(var),
        Operand::Number(bits) => f.make(Inst::number(Type::I64, bits), &[]),
    };
    f.origins[value] = f.origins[phi];
    // A comparison stays next to its branch, to be printed as part of it.
    let feeds_branch = |insts: &[Value]| matches!(*insts, [.., last, end] if f.args(end) == [last]);
    let position = f[block].insts.len() - 1 - usize::from(feeds_branch(&f[block].insts));
    f[block].insts.insert(position, value);
    value
}

impl Matcher<'_> {
    /// For each edge into `block`, the position of its operand.
    fn operand_of_each_edge(
        &self,
        f: &Function,
        block: Block,
        operands: usize,
        edges: &Edges,
        span: Span,
    ) -> Result<Vec<Option<usize>>, Error> {
        let preds = f.preds(block);
        let mut in_text_order: Vec<usize> = (0..preds.len()).collect();
        in_text_order.sort_by_key(|&i| {
            let inverted = self.inverted.binary_search(&f.terminator(preds[i].block)).is_ok();
            (preds[i].block, preds[i].index ^ u32::from(inverted))
        });
        let mut chosen = vec![None; preds.len()];
        match edges {
            Edges::InTextOrder => {
                if operands != preds.len() {
                    in_text_order.retain(|&i| self.doms.is_reachable(preds[i].block));
                }
                if operands != in_text_order.len() || operands == 0 {
                    let (has, needs) =
                        (count(operands, "operand"), count(preds.len(), "predecessor"));
                    return Err(span
                        .error(format!("this phi has {has}, but its block has {needs}"))
                        .help(
                            "a phi takes one operand for each jump or fall-through into its block",
                        ));
                }
                in_text_order.iter().enumerate().for_each(|(n, &i)| chosen[i] = Some(n));
            }
            Edges::EntryThenBack => {
                let is_back = |i: usize| self.doms.dominates(block, preds[i].block);
                (0..preds.len()).for_each(|i| chosen[i] = Some(usize::from(is_back(i))));
                if !chosen.contains(&Some(1)) {
                    return Err(span.error("a `mu` must be at the head of a loop"));
                }
            }
            Edges::Labelled(labels) => {
                self.match_labels(f, block, &in_text_order, labels, &mut chosen)?
            }
        }
        match (0..preds.len())
            .find(|&i| chosen[i].is_none() && self.doms.is_reachable(preds[i].block))
        {
            None => Ok(chosen),
            Some(i) => Err(span.error(match self.under[preds[i].block] {
                Some(label) => format!("this phi has no operand for the edge from `{label}`"),
                None => "this phi has no operand for the edge from before the first label".into(),
            })),
        }
    }

    /// Gives each labelled operand the next edge that leaves the code under its label. Unless a label
    /// has that name, `entry` stands for the code before the first.
    fn match_labels(
        &self,
        f: &Function,
        block: Block,
        in_text_order: &[usize],
        labels: &[Word],
        chosen: &mut [Option<usize>],
    ) -> Result<(), Error> {
        let mut waiting: FxHashMap<&str, VecDeque<usize>> = FxHashMap::default();
        for &i in in_text_order {
            waiting
                .entry(self.under[f.preds(block)[i].block].unwrap_or("entry"))
                .or_default()
                .push_back(i);
        }
        for (n, label) in labels.iter().enumerate() {
            let Some(i) = waiting.get_mut(label.text).and_then(VecDeque::pop_front) else {
                let other = if waiting.contains_key(label.text) { " other" } else { "" };
                return Err(label
                    .span
                    .error(format!("no{other} edge leads here from `{}`", label.text)));
            };
            chosen[i] = Some(n);
        }
        Ok(())
    }
}
