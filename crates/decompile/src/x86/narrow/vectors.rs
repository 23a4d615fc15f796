//! Makes whole vectors again of the halves that vector operators are given and give.
//!
//! Halves that never meet such an operator stay apart, so that copying or clearing two words at once
//! reads as two assignments.

use super::lanes::{self, joined, zero_extended};
use crate::x86::emit::{self, Edit, Editor, Emit, in_order, on_vectors};
use phial_ir::Op::*;
use phial_ir::{Block, Function, Table, Type, Value};
use rustc_hash::FxHashMap;

/// How deep the search for the vector behind two halves goes before it builds one from them.
const MAX_DEPTH: u32 = 48;

struct Joiner<'a> {
    f: &'a mut Function,
    /// The block of each old value, and its rank in an order where operands come first.
    places: Table<Value, (Block, usize)>,
    /// How many writes of memory come before each old value in that order.
    writes: Table<Value, usize>,
    known: FxHashMap<[Value; 2], Value>,
    /// What goes directly after an old value.
    after: FxHashMap<Value, Vec<Value>>,
}

/// The vector that two values are the halves of.
fn split(f: &Function, halves: [Value; 2]) -> Option<Value> {
    let [low, high] = [0, 1].map(|lane| {
        let half = halves[lane];
        (f[half].op == I64x2ExtractLane && f[half].imm == lane as u64).then(|| f.args(half)[0])
    });
    low.filter(|_| low == high)
}

/// Whether the second of two accesses is of the eight bytes after the first.
fn is_adjacent(f: &Function, [low, high]: [Value; 2]) -> bool {
    let (a, b) = (f.args(low)[0], f.args(high)[0]);
    let offset = |access: Value, address: Value| {
        f[access].imm.wrapping_add(f[address].second_index() as i32 as u64)
    };
    let is_near = f[a].op == Frame && f[b].op == Frame && f[a].index() == f[b].index();
    a == b && f[high].imm == f[low].imm + 8
        || is_near && offset(high, b) == offset(low, a).wrapping_add(8)
}

impl Joiner<'_> {
    fn vector(&mut self, halves @ [low, high]: [Value; 2], depth: u32) -> Value {
        if let Some(vector) = split(self.f, halves).or(self.known.get(&halves).copied()) {
            return vector;
        }
        let (op, block) = (self.f[low].op, self.places[low].0);
        let is_pair = op == self.f[high].op
            && block == self.places[high].0
            && depth < MAX_DEPTH
            && low != high;
        let operands = |f: &Function, operand: usize| halves.map(|half| f.args(half)[operand]);
        if is_pair && op == Phi {
            let phi = self.f.add_phi(block, Type::V128);
            self.known.insert(halves, phi);
            for operand in 0..self.f.args(phi).len() {
                self.f.args_mut(phi)[operand] = self.vector(operands(self.f, operand), depth + 1);
            }
            return phi;
        }
        let lanewise = on_vectors(op).filter(|_| is_pair);
        let lanewise =
            lanewise.map(|op| (op, [0, 1].map(|i| self.vector(operands(self.f, i), depth + 1))));
        let is_load = is_pair
            && op == I64Load
            && is_adjacent(self.f, halves)
            && self.writes[low] == self.writes[high];
        let mut e = Editor::new(self.f);
        let vector = match (lanewise, e.number(low).zip(e.number(high))) {
            (Some((op, args)), _) => e.with(op, 0, &args),
            (_, Some((low, high))) => {
                e.with_vector(V128Const, u128::from(high) << 64 | u128::from(low), &[])
            }
            _ if is_load => e.with(V128Load, e.f[low].imm, &[e.f.args(low)[0]]),
            _ if e.number(high) == Some(0) => zero_extended(&mut e, low),
            _ if low == high => e.with(I64x2Splat, 0, &[low]),
            _ => e.join(halves),
        };
        // What reads memory in place of one load goes where that load is.
        let is_alone = e.number(high) == Some(0) && e.number(low).is_none();
        let later = if is_alone {
            low
        } else {
            std::cmp::max_by_key(low, high, |&half| self.places[half].1)
        };
        self.after.entry(later).or_default().extend(e.made);
        self.known.insert(halves, vector);
        vector
    }

    /// Whether two halves come from a vector operator, as far as a short search shows.
    fn is_packed(&self, mut halves: [Value; 2]) -> bool {
        let mut pending = Vec::new();
        for _ in 0..MAX_DEPTH {
            let (op, f) = (self.f[halves[0]].op, &*self.f);
            if split(f, halves).is_some() {
                return true;
            }
            let [low, high] = halves.map(|half| f.args(half));
            if op == f[halves[1]].op && (op == Phi || on_vectors(op).is_some()) {
                pending.extend(low.iter().zip(high).map(|(&low, &high)| [low, high]));
            }
            let Some(next) = pending.pop() else { break };
            halves = next;
        }
        false
    }
}

/// The halves that go from one vector operator to another, which must stay alike to be joined.
pub(super) fn packed_halves(f: &Function, demand: &Table<Value, u64>) -> Table<Value, bool> {
    let insts = f.blocks().flat_map(|block| &f[block].insts).filter(|&&value| demand[value] != 0);
    let mut pending: Vec<[Value; 2]> = insts.filter_map(|&value| joined(f, value)).collect();
    let mut is_packed = f.value_table(false);
    while let Some([low, high]) = pending.pop() {
        let (op, is_new) = (f[low].op, !is_packed[low] || !is_packed[high]);
        if op == Copy {
            is_packed[low] = true;
            pending.push([f.args(low)[0], high]);
        } else if op == f[high].op
            && is_new
            && (matches!(op, Phi | I64x2ExtractLane) || on_vectors(op).is_some())
        {
            (is_packed[low], is_packed[high]) = (true, true);
            let operands = f.args(low).iter().zip(f.args(high)).map(|(&low, &high)| [low, high]);
            pending.extend(operands.filter(|_| op == Phi || on_vectors(op).is_some()));
        }
    }
    is_packed
}

pub(super) fn run(f: &mut Function) {
    if !f.blocks().any(|block| f.values(block).any(|value| f[value].ty == Type::V128)) {
        return;
    }
    let uses = f.use_counts();
    emit::rewrite(f, |e, value| {
        lanes::scalar_half(e, &uses, value).map_or(Edit::Keep, Edit::Replace)
    });
    super::tidy(f);
    let (order, homes) = (in_order(f), f.homes());
    let (mut places, mut writes, mut count) =
        (f.value_table((Block::ENTRY, 0)), f.value_table(0), 0);
    for (rank, &value) in order.iter().enumerate() {
        count += usize::from(f[value].effects.intersects(phial_ir::Effects::WRITES));
        (places[value], writes[value]) = ((homes[value], rank), count);
    }
    let mut joiner =
        Joiner { f, places, writes, known: FxHashMap::default(), after: FxHashMap::default() };
    let (mut edits, mut last_store) = (FxHashMap::default(), None);
    for &value in &order {
        let f = &*joiner.f;
        if let Some(halves) = joined(f, value) {
            edits.insert(value, Some(joiner.vector(halves, 0)));
        } else if f[value].op == I64Store {
            let first = last_store
                .replace(value)
                .filter(|&first| homes[first] == homes[value] && is_adjacent(f, [first, value]));
            let is_next = |&first: &Value| {
                let between = &order[joiner.places[first].1 + 1..joiner.places[value].1];
                between.iter().all(|&other| f[other].effects.is_empty())
            };
            let Some(first) = first.filter(is_next) else { continue };
            let halves = [first, value].map(|store| f.args(store)[1]);
            if joiner.is_packed(halves) {
                let args = [f.args(first)[0], joiner.vector(halves, 0)];
                let mut store = joiner.f[first];
                store.op = V128Store;
                joiner.f.replace(value, store, &args);
                edits.insert(first, None);
                last_store = None;
            }
        }
    }
    let Joiner { known, mut after, .. } = joiner;
    let mut lanes = FxHashMap::default();
    for (halves, &vector) in known.iter().filter(|(_, vector)| f[**vector].op == Phi) {
        for (&half, lane) in halves.iter().zip(0..) {
            let first = lanes.entry(half).or_insert((vector, lane));
            *first = (vector, lane).min(*first);
        }
    }
    for block in f.blocks() {
        let (mut insts, mut early) = (Vec::new(), Vec::new());
        f[block].phis.iter().for_each(|phi| early.extend(after.remove(phi).unwrap_or_default()));
        for value in std::mem::take(&mut f[block].insts) {
            insts.extend((!edits.contains_key(&value)).then_some(value));
            let next = after.remove(&value).unwrap_or_default();
            if f[value].op == Param { early.extend(next) } else { insts.extend(next) }
        }
        // The halves of a vector phi are read from it, so that no second pair of phis goes round.
        let mut e = Editor::new(f);
        for phi in e.f[block].phis.clone() {
            if let Some(&(vector, lane)) = lanes.get(&phi) {
                edits.insert(phi, Some(e.with(I64x2ExtractLane, lane, &[vector])));
            }
        }
        early.splice(0..0, e.made);
        f[block].phis.retain(|phi| !edits.contains_key(phi));
        f[block].insts = insts.into();
        f.prepend(block, &early);
    }
    edits.into_iter().for_each(|(old, new)| new.into_iter().for_each(|new| f.alias(old, new)));
    f.resolve_aliases();
    emit::rewrite(f, |e, value| lanes::simplify(e, value).map_or(Edit::Keep, Edit::Replace));
    emit::run(f, &["dce"]);
}
