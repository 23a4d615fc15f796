//! The control-flow graph after SSA: stack code with the phi copies in place.
//!
//! A copy that stayed on its edge gets a node of its own, directly after the edge's source.

use super::stackify::Schedule;
use super::{Item, Slots};
use phial_ir::{Block, Function, Op, PackedOption, Region, RegionKind, Table, Type, Value};
use phial_passes::out_of_ssa::{PhiCopy, Step, sequence, skips_one_arm};
use smallvec::SmallVec;
use std::ops::Range;

/// A position in the layout of nodes.
pub(super) type NodeId = usize;

/// A straight run of stack code.
#[derive(Clone)]
pub(super) struct Node {
    /// The types on the stack when it starts, and the items that take them off.
    pub inputs: SmallVec<[Type; 2]>,
    pub entry: SmallVec<[Item; 1]>,
    pub code: Range<usize>,
    /// How it ends, and the instruction behind that unless it is a jump.
    pub op: Op,
    pub terminator: Value,
    succs: Range<usize>,
    pub region: PackedOption<Region>,
    /// Whether it starts an arm of a legacy `try`.
    pub is_catch: bool,
    /// The block that it starts, and the phi of that block that arrives on the stack.
    pub block: PackedOption<Block>,
    pub carried: PackedOption<Value>,
    /// Whether it stands for the tails of several nodes.
    pub is_shared: bool,
}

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

pub(super) struct Graph {
    /// The nodes in layout order. The position after the last stands for leaving the function.
    pub nodes: Vec<Node>,
    /// The node that each block starts with.
    pub node_of: Table<Block, NodeId>,
    pub items: Vec<Item>,
    succs: Vec<NodeId>,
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

    #[inline]
    pub fn code(&self, node: NodeId) -> &[Item] {
        &self.items[self.nodes[node].code.clone()]
    }

    #[inline]
    pub fn succs(&self, node: NodeId) -> &[NodeId] {
        &self.succs[self.nodes[node].succs.clone()]
    }

    /// The successors other than landing pads.
    #[inline]
    pub fn normal_succs(&self, node: NodeId) -> &[NodeId] {
        let succs = self.succs(node);
        &succs[..self.nodes[node].op.first_pad().unwrap_or(succs.len())]
    }

    /// The position that stands for returning.
    #[inline]
    pub fn exit(&self) -> NodeId {
        self.nodes.len()
    }

    pub fn item_count(&self) -> usize {
        self.items.len()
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

    pub fn append(&mut self, node: NodeId, item: Item) {
        let start = self.items.len();
        self.items.extend_from_within(self.nodes[node].code.clone());
        self.items.push(item);
        self.nodes[node].code = start..self.items.len();
    }

    #[inline]
    pub fn succs_mut(&mut self, node: NodeId) -> &mut [NodeId] {
        &mut self.succs[self.nodes[node].succs.clone()]
    }

    /// Replaces a node's last `count` items, and its ending, with a jump.
    pub fn end_with_jump(&mut self, id: NodeId, count: usize, target: NodeId) {
        let node = &mut self.nodes[id];
        node.code.end -= count;
        (node.op, node.succs) = (Op::Jump, self.succs.len()..self.succs.len() + 1);
        self.succs.push(target);
    }

    /// Moves a node's last `count` items, and its ending, to a new last node that it jumps to.
    pub fn cut(&mut self, id: NodeId, count: usize) {
        let end = self.nodes[id].code.end;
        let (inputs, entry, code) = (SmallVec::new(), SmallVec::new(), end - count..end);
        self.nodes.push(Node {
            inputs,
            entry,
            code,
            is_catch: false,
            block: None.into(),
            ..self.nodes[id].clone()
        });
        self.end_with_jump(id, count, self.nodes.len() - 1);
    }

    /// Keeps the nodes in `order`, and sends each edge to `onward` of its target. An edge to any other
    /// node leaves the function.
    pub fn relayout(&mut self, order: &[NodeId], onward: impl Fn(NodeId) -> NodeId) {
        let mut renamed = vec![order.len(); self.nodes.len() + 1];
        order.iter().enumerate().for_each(|(new, &old)| renamed[old] = new);
        self.succs
            .iter_mut()
            .chain(self.node_of.iter_mut())
            .for_each(|id| *id = renamed[onward(*id)]);
        if order.is_sorted() {
            let mut ids = 0..;
            self.nodes.retain(|_| ids.next().is_some_and(|id| renamed[id] < order.len()));
        } else {
            for id in 0..self.nodes.len() {
                while renamed[id] != id && renamed[id] < order.len() {
                    let place = renamed[id];
                    self.nodes.swap(id, place);
                    renamed.swap(id, place);
                }
            }
            self.nodes.truncate(order.len());
        }
    }

    /// Sends edges past the nodes that do nothing but jump or return, and deletes those nodes.
    pub fn skip_empty_nodes(&mut self, f: &Function) {
        let exit = self.exit();
        let mut onward: Vec<NodeId> = (0..=exit).collect();
        let (mut is_pad, mut is_header) = (vec![false; exit + 1], vec![false; exit]);
        for clause in f.regions.values().flat_map(|region| &region.clauses) {
            clause.pad.expand().into_iter().for_each(|pad| is_pad[self.node_of[pad]] = true);
        }
        for (id, node) in self.nodes.iter().enumerate().skip(1).rev() {
            self.succs(id)
                .iter()
                .filter(|&&succ| succ <= id)
                .for_each(|&succ| is_header[succ] = true);
            let target = match (node.op, &node.entry[..], self.code(id)) {
                _ if node.is_catch || is_header[id] => continue,
                (Op::Jump, [], []) => onward[self.succs(id)[0]],
                (Op::Return, [], []) => exit,
                (Op::Return, &[Item::Set(a)], &[Item::Get(b)]) if a == b => exit,
                _ => continue,
            };
            // A handler's label must lie outside its `try`, which a loop's might not.
            if target > id || !is_pad[id] {
                onward[id] = target;
            }
        }
        if (0..exit).any(|id| onward[id] != id) {
            let mut order = Vec::with_capacity(exit);
            order.extend((0..exit).filter(|&id| onward[id] == id));
            self.relayout(&order, |id| onward[id]);
        }
    }
}
