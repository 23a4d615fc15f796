//! Global value numbering, with the algebraic rules and forwarding of stored values.
//!
//! ```text
//! a1 = x1 + y1                    a1 = x1 + y1
//! b1 = y1 + x1
//! return b1 * 1              =>   return a1
//! ```
//!
//! One walk of the dominator tree, after Briggs, Cooper and Simpson, "Value Numbering" (1997). An
//! expression is keyed by its operator, type, immediates, operands and the version of the state that
//! it reads, and is reused only where its block dominates. Constants stay where they are, since
//! writing one again is cheaper than keeping it. It leaves dead operands to `dce`, and changes no
//! edge.

use crate::alias::Place;
use crate::copy_prop::remove_trivial_phis;
use crate::rules::{Facts, Outcome, Rewriter};
use crate::{Context, Event, Target};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use phial_ir::analysis::{Changed, DomTree};
use phial_ir::{Block, Effects, Function, Inst, Op, Table, Value};
use std::hint::select_unpredictable;
use std::num::NonZeroU32;

/// For each kind of state that can be read, a number that changes whenever it may have.
type Versions = [u32; Effects::READS.bits().count_ones() as usize];

/// A read is reused across at most this many writes to other places.
const MAX_WRITES_SKIPPED: usize = 32;

/// An expression that has been computed.
#[derive(Clone, Copy)]
struct Known {
    /// The instruction, or a stand-in for the load that would read back a store.
    expression: Value,
    result: Value,
    block: Block,
    version: u32,
    hash: u32,
    /// In `hidden`: what this replaced, which holds again once the walk leaves its block's subtree.
    outer: Option<NonZeroU32>,
}

struct Numbering<'a> {
    doms: &'a DomTree,
    table: HashTable<Known>,
    /// The entries that a later state has replaced, counted from 1.
    hidden: Vec<Known>,
    target: Target,
    versions: Versions,
    /// For each version that a plain write made: what it wrote, and the version before.
    history: Vec<Option<(Place, u32)>>,
}

pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let doms = cx.analyses.dominators(f);
    let table = HashTable::with_capacity(f.value_count() / 3);
    let mut numbering = Numbering {
        doms,
        table,
        hidden: Vec::new(),
        target: cx.target,
        versions: Versions::default(),
        history: Vec::with_capacity(f.value_count() / 4 + f.block_count()),
    };
    numbering.tick(None);
    let mut at_end: Table<Block, Option<Versions>> = f.block_table(None);
    let mut facts = Facts::new(f);
    let mut changed = false;
    let mut path = Vec::<(Block, usize)>::with_capacity(f.block_count());
    let mut output = Vec::with_capacity(64);
    for &block in doms.preorder() {
        while let Some((_, mark)) = path.pop_if(|(above, _)| Some(*above) != doms.idom(block)) {
            facts.guards.forget(mark);
        }
        path.push((block, facts.guards.mark()));
        facts.guards.enter(f, block);
        numbering.enter(f, block, &at_end);
        changed |= remove_trivial_phis(f, block, &mut cx.observer);
        for i in 0..f[block].phis.len() {
            facts.learn(f, f[block].phis[i]);
        }
        let mut is_edited = false;
        for i in 0..f[block].insts.len() {
            let value = f[block].insts[i];
            if let Some(bits) = f.number(value) {
                facts.learn_number(value, bits);
                output.push(value);
                continue;
            }
            f.resolve_args(value);
            let first_new = output.len();
            let mut rewriter = Rewriter::new(f, &mut facts, cx.target, block, &mut output);
            let outcome = rewriter.simplify(value);
            is_edited |= outcome != Outcome::Unchanged;
            match outcome {
                Outcome::Equals(by) => {
                    cx.observer.tell(f, Event::Replaced { value, by });
                    facts.replace(f, value, by);
                }
                _ => output.push(value),
            }
            // The rules may have put new instructions before this one.
            let mut kept = first_new;
            for j in first_new..output.len() {
                let value = output[j];
                if j > first_new {
                    f.resolve_args(value);
                }
                if let Some(by) = numbering.number(f, value, block) {
                    cx.observer.tell(f, Event::Replaced { value, by });
                    facts.replace(f, value, by);
                    is_edited = true;
                } else {
                    facts.learn(f, value);
                    output[kept] = value;
                    kept += 1;
                }
            }
            output.truncate(kept);
        }
        // A rule may make an operand, and then find that the target lacks its operator.
        if is_edited || output.len() != f[block].insts.len() {
            f[block].insts.clear();
            f[block].insts.extend_from_slice(&output);
            changed = true;
        }
        output.clear();
        at_end[block] = Some(numbering.versions);
    }
    if changed {
        // Any other user comes after the value that it uses, and so has seen what became of that.
        for block in f.blocks() {
            if !doms.is_reachable(block) {
                (0..f[block].insts.len()).for_each(|i| f.resolve_args(f[block].insts[i]));
            }
            (0..f[block].phis.len()).for_each(|i| f.resolve_args(f[block].phis[i]));
        }
    }
    Changed::Instructions.when(changed)
}

impl Numbering<'_> {
    /// Makes a new version.
    fn tick(&mut self, write: Option<(Place, u32)>) -> u32 {
        self.history.push(write);
        self.history.len() as u32 - 1
    }

    /// The version of the state that `effects` read. Versions only grow along a path, so the newest
    /// stands for them all.
    #[inline]
    fn version(&self, effects: Effects) -> u32 {
        let read = |i: usize| self.versions[i] & u32::from(effects.bits() >> i & 1).wrapping_neg();
        (0..self.versions.len()).map(read).fold(0, u32::max)
    }

    /// Keeps each version on which all the predecessors agree.
    fn enter(&mut self, f: &Function, block: Block, at_end: &Table<Block, Option<Versions>>) {
        let new = self.tick(None);
        let fresh = Versions::default().map(|_| new);
        let incoming = f.preds(block).iter().map(|edge| at_end[edge.block].unwrap_or(fresh));
        let merge = |a: Versions, b: Versions| {
            std::array::from_fn(|i| if a[i] == b[i] { a[i] } else { new })
        };
        self.versions = incoming.reduce(merge).unwrap_or(fresh);
    }

    /// The earlier value that `value` repeats, if any; otherwise records it.
    #[inline]
    fn number(&mut self, f: &mut Function, value: Value, block: Block) -> Option<Value> {
        let inst = f[value];
        if inst.effects.intersects(Effects::WRITES) {
            let clobbers = inst.effects.clobbers();
            let new = self.tick(Place::of(f, value).map(|place| (place, self.version(clobbers))));
            for (i, version) in self.versions.iter_mut().enumerate() {
                *version = select_unpredictable(clobbers.bits() >> i & 1 == 1, new, *version);
            }
            if let Some((load, stored)) = reading_back(f, value) {
                self.lookup(f, load, stored, block);
            }
            return None;
        }
        let unique = inst.effects.intersects(Effects::PINNED | Effects::FRESH);
        if unique || inst.op.is_constant() || inst.ty.arity() != 1 || inst.op == Op::Pick {
            return None;
        }
        // Reading a global again is no longer than reading a local.
        let pays = |&by: &Value| inst.op != Op::GlobalGet || f[by].op.is_constant();
        self.lookup(f, value, value, block).filter(pays)
    }

    fn lookup(
        &mut self,
        f: &Function,
        expression: Value,
        result: Value,
        block: Block,
    ) -> Option<Value> {
        let version = self.version(f[expression].effects);
        let hash = hash(f, expression);
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let new = Known { expression, result, block, version, hash, outer: None };
        let matches = |old: &Known| old.hash == hash && congruent(f, old.expression, expression);
        let survives = |since: u32| {
            let place = if since == version { return true } else { Place::of(f, expression) };
            let earlier = |&version: &u32| {
                let (written, before) = self.history[version as usize]?;
                place?.is_apart_from(written, self.target).then_some(before)
            };
            std::iter::successors(Some(version), earlier)
                .take(MAX_WRITES_SKIPPED)
                .any(|version| version == since)
        };
        let entry = match self.table.entry(widen(hash), matches, |known| widen(known.hash)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(new);
                return None;
            }
        };
        // The walk has left for good the subtree of a block that does not dominate this one.
        while !self.doms.dominates(entry.block, block) {
            let Some(outer) = entry.outer else {
                *entry = new;
                return None;
            };
            *entry = self.hidden[outer.get() as usize - 1];
        }
        if survives(entry.version) {
            return Some(entry.result);
        }
        let mut outer = entry.outer;
        if entry.block != block {
            self.hidden.push(*entry);
            outer = NonZeroU32::new(self.hidden.len() as u32);
        }
        *entry = Known { outer, ..new };
        None
    }
}

/// For a write that keeps every bit of its value: the read that gets it back, and the value.
fn reading_back(f: &mut Function, write: Value) -> Option<(Value, Value)> {
    let op = match f[write].op {
        Op::I32Store => Op::I32Load,
        Op::I64Store => Op::I64Load,
        Op::F32Store => Op::F32Load,
        Op::F64Store => Op::F64Load,
        Op::V128Store => Op::V128Load,
        Op::GlobalSet => Op::GlobalGet,
        Op::WordStore => Op::WordLoad,
        _ => return None,
    };
    let (&stored, address) = f.args(write).split_last()?;
    let address = address.first().copied();
    let mut read = Inst::new(op, f[stored].ty, f[write].imm);
    read.mem = f[write].mem;
    Some((f.make(read, address.as_slice()), stored))
}

/// The same for congruent instructions, even if one has its operands exchanged.
#[inline]
fn hash(f: &Function, value: Value) -> u32 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |bits: u64| (bits ^ bits >> 29).wrapping_mul(ODD).rotate_left(26);
    let inst = &f[value];
    let op = inst.op.min(inst.op.info().swapped.unwrap_or(inst.op));
    let mut sum = mix(inst.imm.wrapping_add((op as u64) << 48));
    let (mut factor, step) = (1u64, if inst.op.info().swapped.is_some() { 0 } else { 2 });
    f.each_slot(value, |arg, is_operand| {
        let key = select_unpredictable(f[arg].op.is_constant(), !f[arg].imm, arg.as_u32().into());
        let part = mix(key.wrapping_add(ODD)).wrapping_mul(factor);
        sum = sum.wrapping_add(select_unpredictable(is_operand, part, 0));
        factor += step;
    });
    (sum.wrapping_mul(ODD) >> 32) as u32
}

/// Whether two instructions compute the same function of the same operands.
fn congruent(f: &Function, a: Value, b: Value) -> bool {
    let (x, y, xs, ys) = (&f[a], &f[b], f.args(a), f.args(b));
    let same = |(&x, &y): (&Value, &Value)| f.same_value(x, y);
    let alike = (x.ty, x.imm, x.mem.memory, x.mem.lane, xs.len())
        == (y.ty, y.imm, y.mem.memory, y.mem.lane, ys.len());
    alike
        && (x.op == y.op && xs.iter().zip(ys).all(same)
            || x.op.info().swapped == Some(y.op) && xs.iter().zip(ys.iter().rev()).all(same))
}
