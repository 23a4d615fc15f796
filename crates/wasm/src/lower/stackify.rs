//! Orders each block's instructions so that values reach their users on the operand stack.
//!
//! A block is scheduled from its end. When an instruction needs an operand, the operand's definition
//! moves there if this is its first use and nothing in between forbids it, with a `tee` if it has
//! other uses. Otherwise the operand comes from a local. Constants are written again at each use.

use super::{Item, Reads};
use crate::code::constant_size;
use phial_ir::{Block, Effects, Function, Inst, Op, Table, Value};
use std::hint::select_unpredictable;
use std::ops::Range;

/// A definition moves past at most this many instructions with effects.
const MAX_CROSSINGS: usize = 64;

/// The stack code of every block, without its terminator but with that terminator's operands.
pub(super) struct Schedule {
    items: Vec<Item>,
    spans: Table<Block, Span>,
}

#[derive(Clone)]
struct Span {
    items: Range<u32>,
    /// How many of the last items compute the terminator's operands.
    tail: u32,
}

impl Schedule {
    pub fn block(&self, block: Block) -> &[Item] {
        let items = &self.spans[block].items;
        &self.items[items.start as usize..items.end as usize]
    }

    /// A block's statements, and then the operands of its terminator.
    pub fn split(&self, block: Block) -> (&[Item], &[Item]) {
        let items = self.block(block);
        items.split_at(items.len() - self.spans[block].tail as usize)
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }
}

/// Where a value stands while its block is scheduled.
#[derive(Clone, Copy, Default)]
struct State {
    /// Its position in the current block, counted from 1; or 0 if it cannot move, or has.
    position: u32,
    /// Its uses in the current block that are not scheduled yet.
    waiting: u32,
    is_literal: bool,
}

struct Scheduler<'a> {
    f: &'a mut Function,
    states: Table<Value, State>,
    reads: Reads,
    /// The current block's code, backwards.
    items: Vec<Item>,
    /// The operands still to be pushed; the last comes next.
    operands: Vec<Value>,
    /// The current block's instructions that have effects, in order, until they are scheduled.
    effectful: Vec<Value>,
}

pub(super) fn stackify(f: &mut Function, reads: Reads) -> (Schedule, Reads) {
    let states = f.value_table(State::default());
    let (items, spans) =
        (Vec::with_capacity(f.value_count() * 3 / 2), Vec::with_capacity(f.block_count()));
    let mut scheduler = Scheduler {
        f,
        states,
        reads,
        items,
        operands: Vec::with_capacity(32),
        effectful: Vec::with_capacity(32),
    };
    let mut spans: Table<Block, Span> = spans.into();
    for block in scheduler.f.blocks() {
        spans.push(scheduler.block(block));
    }
    (Schedule { items: scheduler.items, spans }, scheduler.reads)
}

/// Whether a value is a constant that is cheaper to repeat than to keep in a local.
#[inline]
fn is_literal(inst: &Inst, uses: u32) -> bool {
    // Each use after the first saves all but the two bytes of a `local.get`; the local costs a
    // `local.set`, one more `local.get` and perhaps a declaration.
    let is_constant = inst.op.is_constant();
    if is_constant & (uses > 1) && !matches!(inst.op, Op::RefNull | Op::RefFunc) {
        return (uses - 1).saturating_mul(constant_size(inst) - 2) <= 4;
    }
    is_constant
}

impl Scheduler<'_> {
    fn block(&mut self, block: Block) -> Span {
        let insts = std::mem::take(&mut self.f[block].insts);
        // A definition comes before its uses in the layout, so each value's state is set in time.
        for (position, &value) in (1..).zip(&insts) {
            self.f.each_slot(value, |arg, is_operand| {
                self.states[arg].waiting += u32::from(is_operand)
            });
            let inst = &self.f[value];
            let is_literal = is_literal(inst, self.reads[value]);
            let stays = is_literal | matches!(inst.op, Op::Param | Op::Pick | Op::Nop | Op::Alias);
            let position = select_unpredictable(stays, 0, position);
            self.states[value] = State { position, waiting: 0, is_literal };
            self.effectful.push(value);
            self.effectful
                .truncate(self.effectful.len() - usize::from(stays | inst.effects.is_empty()));
        }
        let start = self.items.len();
        let (&terminator, body) = insts.split_last().expect("a block has a terminator");
        self.take(terminator);
        self.push_operands();
        let tail = (self.items.len() - start) as u32;
        let incoming = body.iter().take_while(|&&value| self.f[value].op == Op::Incoming).count();
        for (i, &value) in body.iter().enumerate().skip(incoming).rev() {
            if self.states[value].position != 0 {
                self.statement(value, &body[i + 1..]);
            }
        }
        for &value in &body[..incoming] {
            self.states[value].position = 0;
            self.items.push(self.store(value));
        }
        self.items[start..].reverse();
        self.effectful.clear();
        self.f[block].insts = insts;
        Span { items: start as u32..self.items.len() as u32, tail }
    }

    /// Takes a value off the stack, into its local if it is used.
    fn store(&self, value: Value) -> Item {
        if self.reads[value] == 0 { Item::Drop } else { Item::Set(value) }
    }

    /// Schedules an instruction that no user has taken. `after` is the rest of its block.
    fn statement(&mut self, value: Value, after: &[Value]) {
        let inst = self.f[value];
        if inst.ty.is_tuple() {
            let first = self.items.len();
            self.items.resize(first + inst.ty.arity(), Item::Drop);
            for &pick in after.iter().take_while(|&&next| self.f[next].op == Op::Pick) {
                self.items[first + self.f[pick].imm as usize] = self.store(pick);
            }
        } else if inst.ty.arity() == 1 {
            self.items.push(self.store(value));
        }
        if inst.op != Op::Copy {
            self.items.push(Item::Inst(value));
        }
        self.take(value);
        self.push_operands();
    }

    /// Marks an instruction as scheduled, and queues its operands.
    #[inline(always)]
    fn take(&mut self, value: Value) {
        self.states[value].position = 0;
        if let Some(swapped) = self.f[value].op.info().swapped
            && let &[a, b] = self.f.args(value)
            && self.should_swap(a, b)
        {
            self.f[value].op = swapped;
            self.f.args_mut(value).swap(0, 1);
        }
        self.f.each_slot(value, |arg, is_operand| {
            self.operands.push(arg);
            self.operands.truncate(self.operands.len() - usize::from(!is_operand));
        });
    }

    /// Whether `b` had better be pushed first, because it must run before `a`.
    #[inline(always)]
    fn should_swap(&mut self, a: Value, b: Value) -> bool {
        let (first, second) = (self.states[a], self.states[b]);
        (second.position != 0) & (second.waiting == 1) & (first.position > second.position)
            && !self.can_move(b)
    }

    fn push_operands(&mut self) {
        while let Some(value) = self.operands.pop() {
            let state = &mut self.states[value];
            state.waiting = state.waiting.wrapping_sub(1);
            let State { position, waiting, is_literal } = *state;
            if (position != 0) & (waiting == 0) && self.can_move(value) {
                self.reads[value] -= 1;
                self.items.push(Item::Tee(value));
                self.items.truncate(self.items.len() - usize::from(self.reads[value] == 0));
                self.items.push(Item::Inst(value));
                self.take(value);
            } else {
                self.items.push(if is_literal { Item::Inst(value) } else { Item::Get(value) });
            }
        }
    }

    /// Whether `value` may run after all the instructions that follow it and are not scheduled yet.
    #[inline(always)]
    fn can_move(&mut self, value: Value) -> bool {
        let inst = &self.f[value];
        if inst.effects.is_empty() {
            // A copy is there to start a new live range.
            return inst.op != Op::Copy;
        }
        while self.effectful.pop_if(|last| self.states[*last].position == 0).is_some() {}
        for &later in self.effectful.iter().rev().take(MAX_CROSSINGS) {
            if later == value {
                return !inst.effects.contains(Effects::PINNED);
            }
            if self.states[later].position != 0 && !self.f.may_swap(value, later) {
                break;
            }
        }
        false
    }
}
