//! Marks the encoded body with the origins of its instructions, and with the locals that hold the
//! values of the watched ones.
//!
//! An item that stands for an instruction of the IR is an anchor. The others, which move values or
//! make structure, go with an anchor next to them in the same node.

use super::flatten::Flat;
use super::graph::{Graph, NodeId};
use super::{Item, Slots};
use crate::code::{Binding, Home, Mark, Origin, View};
use crate::debug::{Content, Contents, Watch, follow, writes_state};
use phial_ir::{Block, Function, Op, Table, Value};
use std::ops::Range;

/// Where lowering put things.
#[derive(Default)]
pub(super) struct Placement {
    /// The offset of each item in the body.
    pub offsets: Vec<u32>,
    /// The local of each slot that has one.
    pub locals: Vec<Option<u32>>,
    /// The instructions that went ahead of others, out of their own place.
    pub moved: Vec<Value>,
}

impl Placement {
    /// The local of each value that is ever in one.
    pub fn homes(&self, f: &Function, flat: &Flat, slots: &Slots) -> Vec<(Value, u32)> {
        let params = f[Block::ENTRY].insts[..f.params.len()].iter();
        let arrivals = params.chain(f.blocks().flat_map(|block| &f[block].phis)).copied();
        let accessed = flat.items.iter().filter_map(|item| item.local());
        let home = |value| Some((value, self.locals[slots.find(value)? as usize]?));
        arrivals.chain(accessed).filter_map(home).collect()
    }

    /// Takes in the items that were moved, each with the position that it went before.
    pub fn note_moved(&mut self, moved: &[(u32, Item)], flat: &mut Flat) {
        for start in &mut flat.starts {
            *start += moved.partition_point(|&(before, _)| before < *start) as u32;
        }
        let instruction =
            |&(_, item)| if let Item::Inst(value) = item { Some(value) } else { None };
        self.moved = moved.iter().filter_map(instruction).collect();
    }
}

pub(super) struct Marker<'a> {
    pub f: &'a Function,
    pub graph: &'a Graph,
    pub flat: &'a Flat,
    pub slots: &'a Slots,
    pub placement: Placement,
    pub watch: Option<&'a Watch>,
}

/// A value in a local, and the position of the item from which on it is there.
type Held = (Value, u32);

impl Marker<'_> {
    pub fn marks(mut self) -> Vec<Mark> {
        self.placement.moved.sort_unstable();
        let (homes, count) = (self.f.homes(), self.graph.exit());
        let writes = (0..count).flat_map(|id| self.items(id).map(move |i| (i, id)));
        let writes = writes.filter_map(|(i, id)| Some((self.written(i)?.0, id)));
        let succs = |id| self.graph.succs(id).iter().copied();
        let (mut marks, mut view) = (Vec::<Mark>::new(), View::default());
        follow(count, succs, writes.collect(), |id, contents| {
            self.enter(id, contents);
            let mut bound = None;
            for (i, anchor) in self.items(id).zip(self.anchors(id, &homes)) {
                let seen = anchor.and_then(|(value, _)| self.watch?.seen_from(value));
                let list = seen.map(|(list, _)| list);
                if bound.replace(list) != Some(list) {
                    view.bind(&self.bindings(list, contents));
                }
                view.has_state = seen.zip(anchor).is_some_and(|(seen, anchor)| seen.1 && anchor.1);
                let mark = Mark {
                    offset: self.placement.offsets[i],
                    origin: Origin(anchor.map_or(0, |(value, _)| self.f.origins[value])),
                    hint: self.hint(id, self.flat.items[i]),
                    view: view.clone(),
                    serial: i as u32,
                };
                if self.flat.items[i] != Item::Gone && marks.last().is_none_or(|m| !mark.repeats(m))
                {
                    marks.push(mark);
                }
                if let Some((local, value)) = self.written(i) {
                    match value {
                        Some(value) => contents.set(local, (value, i as u32)),
                        None => contents.forget(local),
                    }
                    bound = None;
                }
            }
        });
        marks
    }

    fn items(&self, id: NodeId) -> Range<usize> {
        let end = self.flat.starts.get(id + 1).map_or(self.flat.items.len(), |&end| end as usize);
        self.flat.starts[id] as usize..end
    }

    fn local(&self, value: Value) -> Option<u32> {
        match self.f[value].op {
            Op::Param => Some(self.f[value].index()),
            _ => self.placement.locals[self.slots.find(value)? as usize],
        }
    }

    /// The local that an item writes, and its value unless that is a phi's next one.
    fn written(&self, i: usize) -> Option<(u32, Option<Value>)> {
        self.watch?;
        match self.flat.items[i] {
            Item::Set(value) | Item::Tee(value) => Some((self.local(value)?, Some(value))),
            Item::Assign(phi) => Some((self.local(phi)?, None)),
            _ => None,
        }
    }

    /// Adds the values that are in their locals when a node starts.
    fn enter(&self, id: NodeId, contents: &mut Contents<Held>) {
        let (f, node) = (self.f, &self.graph.nodes[id]);
        let Some(block) = node.block.expand().filter(|_| self.watch.is_some()) else { return };
        let params = if block == Block::ENTRY { &f[block].insts[..f.params.len()] } else { &[] };
        for &value in params.iter().chain(&f[block].phis) {
            // A phi that arrives on the stack has a write of its own, if it needs one.
            if let Some(local) = self.local(value).filter(|_| node.carried != value.into()) {
                contents.set(local, (value, self.flat.starts[id]));
            }
        }
    }

    fn bindings(&self, list: Option<u32>, contents: &Contents<Held>) -> Vec<Binding> {
        let (f, Some(watch), Some(list)) = (self.f, self.watch, list) else { return Vec::new() };
        let holder = |value| {
            let index = self.local(value)?;
            let (_, since) = contents.get(index).filter(|&(held, _)| held == value)?;
            Some(Home::Local { index, since: Some(since) })
        };
        let binding = |(name, content)| {
            let home = match content {
                Content::Constant(bits) => Home::Constant(bits),
                Content::Value(copy) if f[copy].op == Op::Copy => {
                    holder(copy).or_else(|| holder(f.args(copy)[0]))?
                }
                Content::Value(value) => holder(value)?,
            };
            Some(Binding { name, home })
        };
        watch.contents(f, list).filter_map(binding).collect()
    }

    fn hint(&self, id: NodeId, item: Item) -> Option<bool> {
        let branch = &self.f[self.graph.nodes[id].terminator];
        matches!(item, Item::If(_) | Item::BrIf(_)).then(|| branch.hint())?
    }

    /// For each item of a node: the instruction that it goes with, and whether just the writes that
    /// came before that instruction have been made.
    fn anchors(&self, id: NodeId, homes: &Table<Value, Block>) -> Vec<Option<(Value, bool)>> {
        let (f, node, items) = (self.f, &self.graph.nodes[id], &self.flat.items[self.items(id)]);
        if node.is_shared {
            return vec![None; items.len()];
        }
        let ending = Some(node.terminator).filter(|&last| f[last].op == node.op);
        let own = |item: &Item| match *item {
            // A constant is written again wherever it is used, however far from its line.
            Item::Inst(value) if f[value].effects.is_empty() => Some(value)
                .filter(|&value| f.origins[value] != 0 && homes[value] == homes[node.terminator]),
            Item::Inst(value) | Item::Invoke(value, _) | Item::BrOn(value, _) => Some(value),
            Item::If(_) | Item::Br(_) | Item::BrIf(_) | Item::BrTable(_) => ending,
            Item::Return | Item::Rethrow(_) => ending,
            _ => None,
        };
        let write = |item: &Item| match *item {
            Item::Inst(value) | Item::Invoke(value, _) => writes_state(f, value).then_some(value),
            _ => None,
        };
        // For each item: the next anchor, and the earliest of the writes that are still to come.
        let mut ahead = vec![(None, None); items.len() + 1];
        for (i, item) in items.iter().enumerate().rev() {
            let (anchor, first_write) = ahead[i + 1];
            ahead[i] = (own(item).or(anchor), write(item).into_iter().chain(first_write).min());
        }
        // A write that has just been made stands between its own line and the next.
        let (mut previous, mut last_write) = (None, None);
        let anchor = |(item, &(next, first_write)): (&Item, &(Option<Value>, Option<Value>))| {
            let takes_result = matches!(item, Item::Set(_) | Item::Tee(_) | Item::Drop);
            let anchor =
                if takes_result { previous.or(next) } else { next.or(previous) }.or(ending);
            let is_in_step = |value| {
                last_write < Some(value)
                    && first_write.is_none_or(|write| write >= value)
                    && self.placement.moved.binary_search(&value).is_err()
            };
            let anchor = anchor.map(|value| (value, is_in_step(value)));
            (previous, last_write) = (own(item).or(previous), write(item).max(last_write));
            anchor
        };
        items.iter().zip(&ahead).map(anchor).collect()
    }
}
