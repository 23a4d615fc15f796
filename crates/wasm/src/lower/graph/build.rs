//! Making the graph from the scheduled blocks and the phi copies.
//!
//! A copy that stayed on its edge gets a node of its own, directly after the edge's source.

use super::{Graph, Node, NodeId};
use crate::lower::stackify::Schedule;
use crate::lower::{Item, Slots};
use phial_ir::{Block, Function, Op, PackedOption, Region, RegionKind, Value};
use phial_passes::out_of_ssa::{PhiCopy, Step, sequence, skips_one_arm};
use smallvec::SmallVec;
use std::ops::Range;

impl Node {
    /// A node that takes nothing from the stack, and starts no block.
    #[inline]
    fn new(
        code: Range<usize>,
        op: Op,
        terminator: Value,
        succs: Range<usize>,
        region: PackedOption<Region>,
    ) -> Node {
        let (inputs, entry, block, carried) = Default::default();
        let (is_catch, is_shared) = (false, false);
        Node {
            inputs,
            entry,
            code,
            op,
            terminator,
            succs,
            region,
            is_catch,
            block,
            carried,
            is_shared,
        }
    }
}

impl Graph {
    pub fn new(f: &Function, schedule: &Schedule, mut copies: &[PhiCopy], slots: &Slots) -> Graph {
        let mut graph = Graph {
            nodes: Vec::with_capacity(f.block_count() * 5 / 4 + copies.len() + 2),
            node_of: f.block_table(0),
            items: Vec::with_capacity(schedule.len() + 4 * copies.len() + 16),
            succs: Vec::with_capacity(2 * f.block_count() + copies.len()),
        };
        let mut splits = Vec::new();
        for block in f.blocks() {
            let own;
            (own, copies) =
                copies.split_at(copies.iter().take_while(|copy| copy.block == block).count());
            graph.add_block(f, block, schedule, own, slots, &mut splits);
        }
        // Until now the successors have been blocks.
        graph
            .succs
            .iter_mut()
            .for_each(|succ| *succ = graph.node_of[Block::from_u32(*succ as u32)]);
        splits.into_iter().for_each(|(succ, node)| graph.succs[succ] = node);
        graph
    }

    fn add_block(
        &mut self,
        f: &Function,
        block: Block,
        schedule: &Schedule,
        copies: &[PhiCopy],
        slots: &Slots,
        splits: &mut Vec<(usize, NodeId)>,
    ) {
        let arrives = |&&value: &&Value| f[value].op == Op::Incoming;
        let arrivals = &f[block].insts[..f[block].insts.iter().take_while(arrives).count()];
        let (statements, operands) = schedule.split(block);
        let (entry, statements) = statements.split_at(arrivals.len());
        let start = self.items.len();
        let is_pad = f.is_pad(block);
        self.items.extend_from_slice(statements);
        if !f[block].phis.is_empty() {
            self.drop_idle_copies(f, start, slots);
        }

        // A hoisted copy goes before the terminator's operands, unless they use its locals.
        let (hoisted, on_edges) =
            copies.split_at(copies.partition_point(|copy| copy.edge.is_none()));
        let is_early = |copy: &&PhiCopy| {
            let (target, source) = (Some(slots.of(copy.phi)), slots.find(copy.source));
            operands.iter().all(|item| {
                let slot = item.local().map(|value| slots.of(value));
                slot != target && (slot != source || !matches!(item, Item::Set(_) | Item::Tee(_)))
            })
        };
        for copy in hoisted.iter().filter(is_early) {
            self.add_copies(std::slice::from_ref(copy), slots);
        }
        self.items.extend_from_slice(operands);
        for copy in hoisted.iter().filter(|copy| !is_early(copy)) {
            self.add_copies(std::slice::from_ref(copy), slots);
        }

        let (terminator, region) = (f.terminator(block), f[block].region);
        let op = f[terminator].op;
        if op == Op::Jump && !on_edges.is_empty() {
            self.add_copies(on_edges, slots);
        }
        let first = self.succs.len();
        self.succs.extend(f.succs(block).iter().map(|edge| edge.block.as_u32() as usize));
        let is_catch = is_pad
            && region.expand().is_some_and(|region| {
                let RegionKind::Catch(body) = f.regions[region].kind else { return false };
                f.regions[body].clauses.iter().any(|clause| clause.pad == block.into())
            });
        self.node_of[block] = self.nodes.len();
        let (code, succs) = (start..self.items.len(), first..self.succs.len());
        let node = self.nodes.push_mut(Node::new(code, op, terminator, succs, region));
        (node.is_catch, node.block) = (is_catch, block.into());
        if !arrivals.is_empty() {
            node.inputs = arrivals.iter().map(|&value| f[value].ty).collect();
            node.entry = entry.into();
        }
        // The missing arm of an `if` gets a node all the same, in case it is to bring a result.
        let arm = (0..2).find(|&i| op == Op::Branch && skips_one_arm(f, block, i));
        if op == Op::Jump || on_edges.is_empty() && arm.is_none() {
            return;
        }

        // The edge to the next block goes last, so that it can still fall through.
        let mut edges: SmallVec<[_; 2]> = on_edges
            .chunk_by(|a, b| a.edge == b.edge)
            .map(|c| (c[0].edge.unwrap_or(0) as usize, c))
            .collect();
        if let Some(arm) = arm.filter(|&arm| edges.iter().all(|edge| edge.0 != arm)) {
            edges.push((arm, &[]));
        }
        edges.sort_by_key(|edge| f.succs(block)[edge.0].block == block.next());
        for (index, copies) in edges {
            let start = self.items.len();
            if !copies.is_empty() {
                self.add_copies(copies, slots);
            }
            if self.items.len() > start || arm == Some(index) {
                splits.push((first + index, self.nodes.len()));
                self.succs.push(self.succs[first + index]);
                let (code, succs) =
                    (start..self.items.len(), self.succs.len() - 1..self.succs.len());
                self.nodes.push(Node::new(code, Op::Jump, terminator, succs, region));
            }
        }
    }

    /// Removes the copies from `start` on whose two ends share a local.
    fn drop_idle_copies(&mut self, f: &Function, start: usize, slots: &Slots) {
        let mut kept = start;
        for i in start..self.items.len() {
            self.items[kept] = self.items[i];
            kept += 1;
            if let [.., Item::Get(source), Item::Set(copy)] = self.items[start..kept]
                && f[copy].op == Op::Copy
                && slots.of(source) == slots.of(copy)
            {
                kept -= 2;
            }
        }
        self.items.truncate(kept);
    }

    /// Appends copies that happen all at once. The operand stack is the temporary.
    fn add_copies(&mut self, copies: &[PhiCopy], slots: &Slots) {
        let moves: SmallVec<[_; 4]> =
            copies.iter().map(|c| (slots.of(c.phi), slots.find(c.source))).collect();
        sequence(&moves, |step| {
            if let Step::Copy(i) | Step::Save(i) = step {
                let source = copies[i].source;
                self.items.push(if moves[i].1.is_some() {
                    Item::Get(source)
                } else {
                    Item::Inst(source)
                });
            }
            if let Step::Copy(i) | Step::Restore(i) = step {
                self.items.push(Item::Assign(copies[i].phi));
            }
        });
    }
}
