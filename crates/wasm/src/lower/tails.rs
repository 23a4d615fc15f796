//! Tail merging: nodes that end with the same statements and go the same way share them.
//!
//! ```text
//! A: f(); free(p); return          A: f(); goto T
//! B: g(); free(p); return     =>   B: g()
//!                                  T: free(p); return
//! ```
//!
//! It runs once locals are chosen, so that a match is exact and its gain is known. The last such
//! node keeps the code, and so every new edge goes forward. Going from the end of the function, a node
//! that merges whole lets its predecessors match in turn.

use super::graph::{Graph, NodeId};
use super::{Item, Reads, Slots};
use phial_ir::{Function, Op, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A node is compared with at most this many others that end like it.
const MAX_CANDIDATES: usize = 16;

/// The bytes of a `br`, and of a `block` with its `end`.
const BRANCH_SIZE: i32 = 2;
const LABEL_SIZE: i32 = 3;

/// A smaller estimate is as often a loss.
const MIN_GAIN: i32 = 2;

const NO_OFFER: u32 = u32::MAX;

/// How a node ends: its operator and successors, and its last item.
type Ending = (Op, [u32; 2], (u32, u64));

struct Merger<'a> {
    f: &'a Function,
    slots: &'a Slots,
    reads: &'a mut Reads,
    graph: &'a mut Graph,
    exit: NodeId,
    /// For each node: the one that stands in for it, the next in the layout, and the start of its loop.
    onward: Vec<NodeId>,
    after: Vec<NodeId>,
    loops: Vec<u32>,
    /// The latest offer of each ending. An offer is a node, and the one before it of that ending.
    endings: FxHashMap<Ending, u32>,
    offers: Vec<(NodeId, u32)>,
}

pub(super) fn merge_tails(f: &Function, graph: &mut Graph, slots: &Slots, reads: &mut Reads) {
    let count = graph.nodes.len();
    if count < 3 {
        return;
    }
    let loops = enclosing_loops(graph);
    // Pieces that are cut off are numbered after a stand-in for the exit.
    graph.nodes.push(graph.nodes[0].clone());
    let (onward, after) = ((0..=count).collect(), (1..=count + 1).collect());
    let endings = FxHashMap::with_capacity_and_hasher(count, Default::default());
    let offers = Vec::with_capacity(count);
    let mut merger =
        Merger { f, slots, reads, graph, exit: count, onward, after, loops, endings, offers };
    merger.loops.push(0);
    let mut merged = false;
    for id in (0..count).rev() {
        while merger.merge(id) {
            merged = true;
        }
    }
    let Merger { after, .. } = merger;
    if merged {
        let order =
            std::iter::successors(Some(0), |&id| Some(after[id]).filter(|&next| next != count));
        graph.relayout(&order.collect::<Vec<_>>(), |id| id);
        graph.skip_empty_nodes(f);
    } else {
        graph.nodes.pop();
    }
}

/// For each node, the start of the innermost loop around it, or 0. A loop runs to its last back edge,
/// or to the end of a loop that starts inside it.
fn enclosing_loops(graph: &Graph) -> Vec<u32> {
    let mut loops = Vec::with_capacity(graph.exit() + 4);
    loops.resize(graph.exit(), 0);
    for from in 0..graph.exit() {
        graph
            .succs(from)
            .iter()
            .filter(|&&to| to <= from)
            .for_each(|&header| loops[header] = from as u32 + 1);
    }
    let mut open: Vec<(u32, u32)> = Vec::new();
    for (position, entry) in (0..).zip(&mut loops) {
        while open.pop_if(|&mut (_, end)| end <= position).is_some() {}
        open.extend((*entry != 0).then_some((position, *entry)));
        *entry = open.last().map_or(0, |&(start, _)| start);
    }
    loops
}

impl Merger<'_> {
    /// What an item does, such that items with the same key have nearly the same bytes.
    #[inline]
    fn key(&self, item: Item) -> (u32, u64) {
        match item {
            Item::Inst(value) => (4 + self.f[value].op as u32, self.f[value].imm),
            Item::Get(value) | Item::Fetch(value) => (1, self.slots.of(value).into()),
            Item::Set(value) | Item::Assign(value) => (2, self.slots.of(value).into()),
            Item::Tee(value) => (3, self.slots.of(value).into()),
            _ => (0, 0),
        }
    }

    #[inline]
    fn same(&self, a: Item, b: Item) -> bool {
        let rest = |value: Value| (self.f[value].mem, self.f[value].ty, self.f.args(value).len());
        self.key(a) == self.key(b)
            && match (a, b) {
                (Item::Inst(a), Item::Inst(b)) => rest(a) == rest(b),
                _ => true,
            }
    }

    fn ending(&self, id: NodeId) -> Option<Ending> {
        let node = &self.graph.nodes[id];
        let (op, succs) = match (node.op, self.graph.succs(id)) {
            (Op::Return, _) => (Op::Jump, [self.exit; 2]),
            (op @ Op::Jump, &[only]) => (op, [only; 2]),
            (op @ Op::Branch, &[then, otherwise]) => (op, [then, otherwise]),
            (op @ Op::Unreachable, _) => (op, [0; 2]),
            _ => return None,
        };
        let last = match self.graph.code(id).last() {
            Some(&item) => self.key(item),
            None => (op == Op::Unreachable).then_some((0, 1))?,
        };
        Some((op, succs.map(|succ| succ as u32), last))
    }

    /// The longest run of whole statements that two nodes end with, as items and as bytes.
    fn common_tail(&self, a: NodeId, b: NodeId) -> (usize, i32) {
        let mut height = match (self.graph.nodes[a].op, self.graph.succs(a)) {
            (Op::Jump, &[target]) if target != self.exit => self.graph.nodes[target].inputs.len(),
            (Op::Jump | Op::Return, _) => self.f.results.len(),
            (op, _) => usize::from(op == Op::Branch),
        };
        let (mut best, mut size) = ((0, 0), 0);
        let pairs = self.graph.code(a).iter().rev().zip(self.graph.code(b).iter().rev());
        for (count, (&item, _)) in (1..).zip(pairs.take_while(|&(&x, &y)| self.same(x, y))) {
            let (pops, pushes) = item.stack_effect(self.f);
            (height, size) = (height + pops - pushes, size + item.size(self.f));
            if height == 0 {
                best = (count, size);
            }
        }
        best
    }

    /// Whether a branch to a node would run just its last `count` items.
    fn is_whole(&self, id: NodeId, count: usize) -> bool {
        let node = &self.graph.nodes[id];
        count == self.graph.code(id).len() && node.inputs.is_empty() && !node.is_catch
    }

    /// The bytes saved if `source` jumps into the tail of `keeper`, and the items in that tail.
    fn gain(&self, source: NodeId, keeper: NodeId) -> Option<(i32, usize)> {
        let (node, next) = (&self.graph.nodes[source], self.after[source]);
        if node.region != self.graph.nodes[keeper].region || self.loops[keeper] as usize > source {
            return None;
        }
        let (count, size) = self.common_tail(source, keeper);
        let ending = match (node.op, self.graph.succs(source)) {
            (Op::Unreachable, _) => 1,
            _ if count == 0 => return None,
            (Op::Return, _) => 1,
            (Op::Jump, &[target]) if target == next => 0,
            (Op::Jump, &[target]) if target == self.exit => 1,
            _ => BRANCH_SIZE,
        };
        // A node that goes altogether needs no branch, and takes its own label with it.
        let branch = if self.is_whole(source, count) { -1 } else { BRANCH_SIZE };
        let label = if self.is_whole(keeper, count) { 1 } else { LABEL_SIZE };
        Some((size + ending - branch - label, count))
    }

    /// Merges a node's tail into a later one's, or else offers it to the earlier nodes.
    fn merge(&mut self, id: NodeId) -> bool {
        for succ in self.graph.succs_mut(id).iter_mut().filter(|succ| **succ > id) {
            *succ = self.onward[*succ];
        }
        let Some(ending) = self.ending(id) else { return false };
        let latest = self.endings.entry(ending).or_insert(NO_OFFER);
        let previous = std::mem::replace(latest, self.offers.len() as u32);
        let mut best = None;
        let mut index = previous;
        for _ in 0..MAX_CANDIDATES {
            let Some(&(keeper, earlier)) = self.offers.get(index as usize) else { break };
            best = best.max(self.gain(id, keeper).map(|gain| (gain, index, keeper)));
            index = earlier;
        }
        let Some(((_, count), index, mut keeper)) =
            best.filter(|((gain, _), ..)| *gain >= MIN_GAIN)
        else {
            self.offers.push((id, previous));
            return false;
        };
        self.endings.insert(ending, previous);
        self.share_values(id, keeper, count);
        if !self.is_whole(keeper, count) {
            let (head, tail) = (keeper, self.graph.nodes.len());
            self.graph.cut(head, count);
            self.onward.push(tail);
            self.loops.push(self.loops[head]);
            let next = std::mem::replace(&mut self.after[head], tail);
            self.after.push(next);
            self.offers[index as usize].0 = tail;
            self.offer(head);
            keeper = tail;
        }
        self.graph.nodes[keeper].is_shared = true;
        if self.is_whole(id, count) && self.loops[id] as usize != id {
            self.onward[id] = keeper;
        }
        self.graph.end_with_jump(id, count, keeper);
        true
    }

    fn offer(&mut self, id: NodeId) {
        if let Some(ending) = self.ending(id) {
            let previous = self.endings.insert(ending, self.offers.len() as u32);
            self.offers.push((id, previous.unwrap_or(NO_OFFER)));
        }
    }

    /// Makes the keeper's items stand for the source's too, where the two name different values.
    fn share_values(&mut self, source: NodeId, keeper: NodeId, count: usize) {
        let (theirs, ours) = (self.graph.nodes[source].code.end, self.graph.nodes[keeper].code.end);
        // The reads, by the keeper's value, whose write has not been met yet.
        let mut open = FxHashMap::<Value, SmallVec<[(usize, Item); 2]>>::default();
        for back in 1..=count {
            let (at, other) = (ours - back, self.graph.items[theirs - back]);
            match (self.graph.items[at], other) {
                (own, _) if own == other => {}
                (Item::Get(value), _) => open.entry(value).or_default().push((at, other)),
                (Item::Set(value), Item::Set(twin)) | (Item::Tee(value), Item::Tee(twin)) => {
                    let gets = open.remove(&value).unwrap_or_default();
                    let shared = gets.iter().filter(|get| get.1 == Item::Get(twin)).count() as u32;
                    self.reads[value] += self.reads[twin] - shared;
                }
                (Item::Set(value), _) => self.reads[value] += 1,
                _ => {}
            }
        }
        for (value, gets) in open {
            gets.into_iter().for_each(|(at, _)| self.graph.items[at] = Item::Fetch(value));
        }
    }
}
