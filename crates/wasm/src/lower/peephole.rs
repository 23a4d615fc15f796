//! Lets values wait on the operand stack, beneath statements and whole blocks.
//!
//! ```text
//! call $f  local.set x            local.get y  call $f
//! ...                        =>   ...
//! local.get y  local.get x
//! ```
//!
//! A `local.get` can go if the value's `local.set` is in the same arm and whatever has been pushed
//! since is either popped again, or pure and free to move before the value's own code. The
//! `local.set` becomes a `local.tee`, or goes too if nothing else reads it. No effect changes order.

use super::{Item, Reads, Slots};
use crate::module::Module;
use phial_ir::{Function, Table, Value};

/// At most this many items move for one value, and this many later values go on waiting above it.
const MAX_MOVED: usize = 12;
const MAX_ABOVE: usize = 8;

/// A position that no item has.
const NEVER: u32 = u32::MAX;

/// A value on the operand stack.
#[derive(Clone, Copy)]
struct Operand {
    /// The first item of its code, if values may be pushed beneath it there.
    start: u32,
    /// If its code is pure and has no gaps, the item after it; and the first position at which all
    /// the locals that it reads had their values.
    end: u32,
    ready: u32,
}

impl Operand {
    fn fixed(start: u32) -> Operand {
        Operand { start, end: NEVER, ready: NEVER }
    }
}

/// A value that was set and could have stayed on the stack.
#[derive(Clone, Copy)]
struct Waiting {
    value: Value,
    /// The position of its `local.set`, the start of its code, and the height beneath it.
    item: usize,
    start: u32,
    height: usize,
}

#[derive(Clone, Copy, Default)]
struct Frame {
    /// The start of its code; the height and the number of waiting values there.
    start: u32,
    height: usize,
    waiting: usize,
    results: usize,
}

struct Peephole<'a> {
    items: &'a mut Vec<Item>,
    reads: &'a mut Reads,
    stack: Vec<Operand>,
    waiting: Vec<Waiting>,
    /// The index in `waiting` that each value last had.
    places: Table<Value, u32>,
    frame: Frame,
    /// The items to insert, each with the position that it goes before; the deepest come last.
    moved: Vec<(u32, Item)>,
}

/// Gives the items that it moved, each with the old position that it went before, in order; and how
/// many items are left that name each slot.
pub(super) fn keep_on_stack(
    module: &Module<'_>,
    f: &Function,
    slots: &Slots,
    items: &mut Vec<Item>,
    reads: &mut Reads,
) -> (Vec<(u32, Item)>, Vec<u32>) {
    let (places, frame) = (f.value_table(NEVER), Frame::default());
    let (stack, waiting) = (Vec::with_capacity(32), Vec::with_capacity(32));
    let mut p = Peephole { items, reads, stack, waiting, places, frame, moved: Vec::new() };
    // For each slot: the position after its last write, and how many items name it.
    let (mut written, mut accesses) = (vec![0; slots.types.len()], vec![0; slots.types.len()]);
    let mut frames = Vec::with_capacity(16);
    for i in 0..p.items.len() {
        let (item, here) = (p.items[i], i as u32);
        match item {
            Item::Get(value) if p.take_waiting(value, i) => {
                accesses[slots.of(value) as usize] -= u32::from(p.reads[value] == 0);
            }
            Item::Get(value) | Item::Fetch(value) => {
                let slot = slots.of(value) as usize;
                accesses[slot] += 1;
                p.stack.push(Operand { start: here, end: here + 1, ready: written[slot] });
            }
            Item::Inst(value) => {
                let (pops, pushes) = item.stack_effect(f);
                let is_pure = f[value].effects.is_empty() & (pushes == 1);
                let ready = if is_pure { p.ready(p.stack.len() - pops, here) } else { NEVER };
                let start = p.pop(pops, here);
                if ready == NEVER {
                    p.push(start, pushes);
                } else {
                    p.stack.push(Operand { start, end: here + 1, ready });
                }
            }
            Item::Set(value) | Item::Tee(value) | Item::Assign(value) => {
                let (slot, start) = (slots.of(value) as usize, p.pop(1, here));
                written[slot] = here + 1;
                accesses[slot] += 1;
                if let Item::Set(_) = item {
                    p.places[value] = p.waiting.len() as u32;
                    p.waiting.push(Waiting { value, item: i, start, height: p.stack.len() });
                } else if let Item::Tee(_) = item {
                    p.push(start, 1);
                }
            }
            Item::Block(ty)
            | Item::Loop(ty)
            | Item::If(ty)
            | Item::Try(ty)
            | Item::TryTable(ty, _) => {
                let (start, height) = (p.pop(item.stack_effect(f).0, here), p.stack.len());
                let results = module.signature(&ty).1.len();
                let inner = Frame { start, height, waiting: p.waiting.len(), results };
                frames.push(std::mem::replace(&mut p.frame, inner));
            }
            Item::Else | Item::Catch(_) | Item::End | Item::Delegate(_) => {
                p.waiting.truncate(p.frame.waiting);
                p.stack.truncate(p.frame.height);
                match item {
                    Item::Else | Item::Catch(None) => {}
                    Item::Catch(Some(tag)) => p.push(NEVER, module.tag_params(tag).len()),
                    _ => {
                        let ended =
                            std::mem::replace(&mut p.frame, frames.pop().expect("a scope is open"));
                        p.push(ended.start, ended.results);
                    }
                }
            }
            _ => {
                let (pops, pushes) = item.stack_effect(f);
                let start = p.pop(pops, here);
                p.push(start, pushes);
            }
        }
    }
    p.insert_moved();
    (p.moved, accesses)
}

impl Peephole<'_> {
    /// Pops the operands of the item at `here`, and gives the start of its code.
    #[inline(always)]
    fn pop(&mut self, count: usize, here: u32) -> u32 {
        let height = self.stack.len() - count;
        let start = self.stack.get(height).map_or(here, |first| first.start);
        self.stack.truncate(height);
        // What waits above a popped value would have been in its way.
        while self.waiting.pop_if(|set| set.height > height).is_some() {}
        start
    }

    /// Pushes the results of code that starts at `start`. Nothing can be put between two of them.
    #[inline(always)]
    fn push(&mut self, start: u32, count: usize) {
        let height = self.stack.len() + count;
        self.stack.push(Operand::fixed(start));
        if count > 1 {
            self.stack.resize(height, Operand::fixed(NEVER));
        }
        self.stack.truncate(height);
    }

    /// From where on the operands above `height` could be pushed, if their code ends at `end`.
    #[inline]
    fn ready(&self, height: usize, mut end: u32) -> u32 {
        let mut ready = 0;
        for operand in self.stack[height..].iter().rev() {
            if operand.end != end {
                return NEVER;
            }
            (ready, end) = (ready.max(operand.ready), operand.start);
        }
        ready
    }

    /// Removes the `local.get` at `i` if `value` can wait on the stack for it.
    #[inline]
    fn take_waiting(&mut self, value: Value, i: usize) -> bool {
        let place = self.places[value] as usize;
        let Some(&set) = self.waiting.get(place).filter(|set| set.value == value) else {
            return false;
        };
        if place < self.frame.waiting || self.stack.len() - set.height > MAX_MOVED {
            return false;
        }
        if let Some(first) = self.stack.get(set.height).map(|first| first.start as usize) {
            if set.start == NEVER
                || self.ready(set.height, i as u32) > set.start
                || i - first > MAX_MOVED
            {
                return false;
            }
            for item in self.items[first..i].iter_mut().rev() {
                self.moved.push((set.start, std::mem::replace(item, Item::Gone)));
            }
            self.stack[set.height..].fill(Operand::fixed(NEVER));
            self.stack[set.height].start = set.start;
            self.push(NEVER, 1);
        } else {
            self.push(set.start, 1);
        }
        self.reads[value] -= 1;
        self.items[set.item] = if self.reads[value] == 0 { Item::Gone } else { Item::Tee(value) };
        self.items[i] = Item::Gone;

        // The values that were set later now wait above this one.
        self.waiting.truncate(place + 1 + MAX_ABOVE);
        self.waiting.remove(place);
        for (above, index) in self.waiting[place..].iter_mut().zip(place as u32..) {
            above.height = self.stack.len();
            self.places[above.value] = index;
        }
        true
    }

    fn insert_moved(&mut self) {
        self.moved.sort_by_key(|&(before, _)| before);
        let mut end = self.items.len();
        self.items.resize(end + self.moved.len(), Item::Gone);
        let mut to = self.items.len();
        for group in self.moved.chunk_by(|a, b| a.0 == b.0).rev() {
            let before = group[0].0 as usize;
            to -= end - before;
            self.items.copy_within(before..end, to);
            for &(_, item) in group {
                to -= 1;
                self.items[to] = item;
            }
            end = before;
        }
    }
}
