//! The control-flow graph after SSA: stack code with the phi copies in place.

mod build;

use super::Item;
use phial_ir::{Block, Function, Op, PackedOption, Region, Table, Type, Value};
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

pub(super) struct Graph {
    /// The nodes in layout order. The position after the last stands for leaving the function.
    pub nodes: Vec<Node>,
    /// The node that each block starts with.
    pub node_of: Table<Block, NodeId>,
    pub items: Vec<Item>,
    succs: Vec<NodeId>,
}

impl Graph {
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
