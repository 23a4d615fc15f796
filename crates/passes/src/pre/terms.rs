//! Expressions by number, and the instructions that hold them.
//!
//! Two instructions get one number if they apply one operator to operands with the same numbers. So
//! a number is a term over constants and *leaves*: phis, and whatever cannot move.

use phial_ir::analysis::{DomTree, Groups};
use phial_ir::{Block, Effects, Function, Inst, Op, Table, Type, Value};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::num::NonZeroU32;
use std::ops::Index;

/// A term's number is higher than those of its operands.
pub(super) type Number = u32;

type Operands = SmallVec<[Number; 3]>;

type Key = (Op, Type, u64, Operands);

/// So many expressions hang from their highest operand, and only the rest are hashed. Most terms have
/// few users, made at about the same time, so a search stays in the cache however large the function.
const MAX_USERS: usize = 6;

/// The same for both ways of writing an operator whose operands can be exchanged.
fn key(inst: &Inst, mut operands: Operands) -> Key {
    let swapped = inst.op.info().swapped.filter(|_| operands[0] > operands[1]);
    if swapped.is_some() {
        operands.reverse();
    }
    (swapped.unwrap_or(inst.op), inst.ty, inst.imm, operands)
}

pub(super) enum Term {
    Leaf(Value),
    Constant(Value),
    /// The operator of `example`, applied to other operands.
    Expression {
        example: Value,
        operands: Operands,
    },
}

struct Entry {
    term: Term,
    /// Twice the dominator-tree position of the latest leaf, plus one if that leaf is not a phi.
    depth: u32,
    /// Through how many joins it was first translated; none if the function computes it as it is.
    joins: u32,
    /// The latest expression that hangs from this term.
    last_user: Option<NonZeroU32>,
    /// The one before this that hangs from the same operand.
    previous: Option<NonZeroU32>,
}

/// Where a term that has no number yet belongs.
enum Vacancy {
    Under(Number),
    Hashed(Key),
}

pub(super) struct Terms<'a> {
    doms: &'a DomTree,
    entries: Vec<Entry>,
    by_key: FxHashMap<Key, Number>,
    by_value: Table<Value, Number>,
}

/// For each expression, the instructions that compute it and that no other such dominates, with the
/// dominator-tree positions of their blocks, in order.
pub(super) struct Leaders<'a> {
    doms: &'a DomTree,
    lists: Vec<SmallVec<[(u32, Value); 1]>>,
}

/// The instructions that can move.
pub(super) struct Computations {
    pub all: Vec<(Value, Block, Number)>,
    /// By position in the dominator tree.
    first: Groups<Number>,
}

impl Computations {
    /// The expressions that a block computes and no dominator does.
    pub fn first(&self, doms: &DomTree, block: Block) -> &[Number] {
        self.first.get(doms.position(block))
    }
}

/// The effects that keep an instruction of `f` in its place.
pub(super) fn anchoring_effects(f: &Function) -> Effects {
    let all = f.blocks().flat_map(|block| &f[block].insts).map(|&value| f[value].effects);
    !Effects::READS | all.fold(Effects::empty(), Effects::union).clobbers()
}

pub(super) fn can_move(f: &Function, value: Value, anchoring: Effects) -> bool {
    let inst = &f[value];
    let is_operation = !inst.op.is_constant() && !matches!(inst.op, Op::Phi | Op::Pick | Op::Copy);
    is_operation
        && inst.ty.arity() == 1
        && !inst.ty.is_reference()
        && !inst.effects.intersects(anchoring)
}

pub(super) fn number<'a>(
    f: &Function,
    doms: &'a DomTree,
) -> (Terms<'a>, Leaders<'a>, Computations) {
    let mut terms = Terms {
        doms,
        entries: Vec::with_capacity(f.value_count() / 2),
        by_key: FxHashMap::with_capacity_and_hasher(f.value_count() / 16, FxBuildHasher),
        by_value: f.value_table(0),
    };
    let mut leaders = Leaders { doms, lists: Vec::with_capacity(terms.entries.capacity()) };
    let all = Vec::with_capacity(f.value_count() / 4);
    let (mut computations, mut first) =
        (Computations { all, first: Groups::default() }, Vec::new());
    let mut small_numbers = [None; 64];
    let anchoring = anchoring_effects(f);
    for &block in doms.preorder() {
        for value in f.values(block) {
            let operands = || f.args(value).iter().map(|&arg| terms.by_value[arg]).collect();
            terms.by_value[value] = match f[value].op {
                Op::Copy => terms.by_value[f.args(value)[0]],
                // Most constants are among these, and need no hashing.
                Op::I32Const
                    if let Some(known) = small_numbers.get_mut(f[value].index() as usize) =>
                {
                    *known.get_or_insert_with(|| terms.intern(f, value, Operands::new(), 0))
                }
                op if op.is_constant() => terms.intern(f, value, Operands::new(), 0),
                _ if can_move(f, value, anchoring) => {
                    let number = terms.intern(f, value, operands(), 0);
                    computations.all.push((value, block, number));
                    if leaders.at_end(block, number).is_none() {
                        leaders.add(block, number, value);
                        first.push(number);
                    }
                    number
                }
                _ if f[value].ty == Type::VOID => continue,
                op => {
                    let depth = 2 * doms.position(block) + u32::from(op != Op::Phi);
                    terms.push(Term::Leaf(value), depth, 0)
                }
            };
        }
        computations.first.push(first.drain(..));
    }
    (terms, leaders, computations)
}

impl Index<Number> for Terms<'_> {
    type Output = Term;

    fn index(&self, number: Number) -> &Term {
        &self.entries[number as usize].term
    }
}

impl Terms<'_> {
    fn push(&mut self, term: Term, depth: u32, joins: u32) -> Number {
        self.entries.push(Entry { term, depth, joins, last_user: None, previous: None });
        self.entries.len() as Number - 1
    }

    /// The number of the operator of `example` applied to `operands`.
    fn find(&self, f: &Function, example: Value, operands: &[Number]) -> Result<Number, Vacancy> {
        let wanted = || key(&f[example], Operands::from_slice(operands));
        if let Some(&highest) = operands.iter().max() {
            let (mut next, mut users) = (self.entries[highest as usize].last_user, 0);
            while let Some(user) = next.map(NonZeroU32::get) {
                let theirs = self.operands(user);
                if operands.iter().all(|operand| theirs.contains(operand))
                    && key(&f[self.example(user)], Operands::from_slice(theirs)) == wanted()
                {
                    return Ok(user);
                }
                (next, users) = (self.entries[user as usize].previous, users + 1);
            }
            if users < MAX_USERS {
                return Err(Vacancy::Under(highest));
            }
        }
        let key = wanted();
        self.by_key.get(&key).copied().ok_or(Vacancy::Hashed(key))
    }

    fn intern(&mut self, f: &Function, example: Value, operands: Operands, joins: u32) -> Number {
        let vacancy = match self.find(f, example, &operands) {
            Ok(number) => return number,
            Err(vacancy) => vacancy,
        };
        let depths = operands.iter().map(|&operand| self.entries[operand as usize].depth);
        let depth = depths.max().unwrap_or(0);
        let term = if f[example].op.is_constant() {
            Term::Constant(example)
        } else {
            Term::Expression { example, operands }
        };
        let number = self.push(term, depth, joins);
        match vacancy {
            Vacancy::Under(operand) => {
                let last_user = &mut self.entries[operand as usize].last_user;
                let previous = std::mem::replace(last_user, NonZeroU32::new(number));
                self.entries[number as usize].previous = previous;
            }
            Vacancy::Hashed(key) => drop(self.by_key.insert(key, number)),
        }
        number
    }

    /// An instruction with the term's operator and type.
    pub fn example(&self, number: Number) -> Value {
        let (Term::Leaf(value) | Term::Constant(value) | Term::Expression { example: value, .. }) =
            self[number];
        value
    }

    pub fn operands(&self, number: Number) -> &[Number] {
        match &self[number] {
            Term::Expression { operands, .. } => operands,
            _ => &[],
        }
    }

    /// The operands that must be computed first.
    pub fn inner_expressions(&self, number: Number) -> impl Iterator<Item = Number> + '_ {
        self.operands(number)
            .iter()
            .copied()
            .filter(|&operand| matches!(self[operand], Term::Expression { .. }))
    }

    /// Through how many joins a term was translated before it was first seen.
    pub fn joins(&self, number: Number) -> u32 {
        self.entries[number as usize].joins
    }

    /// Whether a term that can be computed at the end of `block` has its leaves by the start.
    pub fn is_ready_on_entry(&self, number: Number, block: Block) -> bool {
        self.entries[number as usize].depth <= 2 * self.doms.position(block)
    }

    /// How many terms there are.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// What the expressions are called on edge `index` into `block`, before its phis. `numbers` must
    /// be in order, and hold each of their operands that is an expression over those phis. A term that
    /// has no number yet gets one only if `invents` is set.
    pub fn translate(
        &mut self,
        f: &Function,
        block: Block,
        index: usize,
        numbers: &[Number],
        invents: bool,
    ) -> SmallVec<[Option<Number>; 8]> {
        let phi_depth = 2 * self.doms.position(block);
        let mut translated = SmallVec::<[Option<Number>; 8]>::with_capacity(numbers.len());
        for &number in numbers {
            if self.entries[number as usize].depth != phi_depth {
                translated.push(Some(number));
                continue;
            }
            let operand = |&operand: &Number| match self[operand] {
                _ if self.entries[operand as usize].depth != phi_depth => Some(operand),
                Term::Leaf(phi) => Some(self.by_value[f.args(phi)[index]]),
                _ => translated[numbers.binary_search(&operand).expect("operands come first")],
            };
            let mut operands = Operands::new();
            self.operands(number).iter().map_while(operand).for_each(|n| operands.push(n));
            let example = self.example(number);
            translated.push(match invents {
                _ if operands.len() < self.operands(number).len() => None,
                true => Some(self.intern(f, example, operands, self.joins(number) + 1)),
                false => self.find(f, example, &operands).ok(),
            });
        }
        translated
    }
}

impl Leaders<'_> {
    fn find(&self, block: Block, number: Number) -> Option<(Block, Value)> {
        let list = self.lists.get(number as usize)?;
        let after = list.partition_point(|&(position, _)| position <= self.doms.position(block));
        let (position, value) = list[after.checked_sub(1)?];
        let home = self.doms.preorder()[position as usize];
        self.doms.dominates(home, block).then_some((home, value))
    }

    /// What holds an expression at the end of `block`, on every path.
    pub fn at_end(&self, block: Block, number: Number) -> Option<Value> {
        self.find(block, number).map(|(_, value)| value)
    }

    /// Whether something holds an expression once the phis of `block` have run.
    pub fn on_entry(&self, f: &Function, block: Block, number: Number) -> bool {
        self.find(block, number)
            .is_some_and(|(home, value)| home != block || f[value].op == Op::Phi)
    }

    /// Makes `value` the leader wherever `block` dominates.
    pub fn add(&mut self, block: Block, number: Number, value: Value) {
        if self.lists.len() <= number as usize {
            self.lists.resize_with(self.lists.capacity().max(number as usize + 1), SmallVec::new);
        }
        let (doms, list) = (self.doms, &mut self.lists[number as usize]);
        let start = list.partition_point(|&(position, _)| position < doms.position(block));
        let count = list[start..]
            .partition_point(|&(at, _)| doms.dominates(block, doms.preorder()[at as usize]));
        // Overwriting one of those that go spares the usual case from moving the rest.
        if count == 0 {
            list.insert(start, (doms.position(block), value));
        } else {
            list[start] = (doms.position(block), value);
            list.drain(start + 1..start + count);
        }
    }
}
