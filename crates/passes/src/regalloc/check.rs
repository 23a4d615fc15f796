//! A checker of allocations that uses neither the allocator's liveness nor any other part of it.
//!
//! The allocated code must be the original's operations in the original's order, with moves between
//! them. Each operand then makes a claim: this location holds that SSA value. A claim is followed
//! backwards along every path, through moves and phis, until the instruction that defines the value
//! writes the location. Any other write on the way, or reaching the entry, refutes it.

use super::{Allocation, Location};
use phial_ir::{Block, Function, Op, Table, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
enum Source {
    At(Location),
    /// A literal, or the comparison of a branch.
    InPlace(Value),
}

enum Step {
    Move { to: Location, from: Source },
    Operation { value: Value, operands: Vec<Source>, to: Option<Location> },
}

type Claim = (Location, Value);

struct Checker<'a> {
    before: &'a Function,
    after: &'a Function,
    allocation: &'a Allocation,
    /// The block of `before` that holds each of its values.
    homes: Table<Value, Block>,
    /// The block of `before` that each block of `after` is, unless it is on a split edge.
    originals: Table<Block, Option<Block>>,
}

/// Proves that `after` computes what the SSA function `before` does, within the rules of `allocation`.
/// `before` must have no copy, and an operation must have the same [`Value`] in both.
pub fn check_allocation(
    before: &Function,
    after: &Function,
    allocation: &Allocation,
) -> Result<(), String> {
    phial_ir::verify(after).map_err(|error| error.to_string())?;
    let homes = before.homes();
    let original = |block| homes.get(after.terminator(block).as_u32() as usize).copied();
    let originals = after.blocks().map(original).collect();
    let checker = Checker { before, after, allocation, homes, originals };
    let steps = after.blocks().map(|block| checker.decode(block));
    let steps: Table<Block, Vec<Step>> = steps.collect::<Result<_, _>>()?;
    after.blocks().try_for_each(|block| checker.compare_shape(block, &steps[block]))?;

    let mut seen = FxHashSet::default();
    let mut unseeded = after.block_table(true);
    let mut waiting: BTreeMap<Block, Vec<Claim>> =
        after.blocks().map(|block| (block, Vec::new())).collect();
    while let Some((block, at_end)) = waiting.pop_last() {
        for (location, value) in
            checker.trace(&steps[block], at_end, std::mem::take(&mut unseeded[block]))?
        {
            if block == Block::ENTRY {
                return Err(format!("on some path, nothing puts {value} in {location:?}"));
            }
            for edge in after.preds(block) {
                let claim = (location, checker.across(block, edge.block, edge.index, value));
                if seen.insert((edge.block, claim)) {
                    waiting.entry(edge.block).or_default().push(claim);
                }
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    /// The steps of a block. It fails if a value is kept anywhere but in a location.
    fn decode(&self, block: Block) -> Result<Vec<Step>, String> {
        let f = self.after;
        if !f[block].phis.is_empty() {
            return Err(format!("{block} still has a phi"));
        }
        let location = |access: Value| match self.allocation.locations[f[access].variable()] {
            Some(Location::Register(number)) if number >= self.allocation.registers => {
                Err(format!("there is no register {number}"))
            }
            location => location.ok_or(format!("{} has no location", f[access].variable())),
        };
        let (mut steps, mut reads) = (Vec::new(), FxHashMap::default());
        for &value in
            f[block].insts.iter().filter(|&&value| !f.is_literal(value) && f[value].op != Op::Param)
        {
            if f[value].op == Op::GetVar {
                reads.insert(value, location(value)?);
                continue;
            }
            let previous = match steps.last_mut() {
                Some(Step::Operation { value, to: to @ None, .. }) => Some((*value, to)),
                _ => None,
            };
            let follows = |arg| previous.as_ref().is_some_and(|(last, _)| *last == arg);
            let source = |&arg: &Value| match reads.get(&arg) {
                Some(&location) => Ok(Source::At(location)),
                None if f.is_literal(arg) => Ok(Source::InPlace(arg)),
                None if f[value].op == Op::Branch && follows(arg) => Ok(Source::InPlace(arg)),
                None => Err(format!("{value} reads {arg} from no location")),
            };
            match (f[value].op, f.args(value)) {
                (Op::SetVar, &[arg]) if f[arg].op == Op::Param => {
                    if location(value)? != Location::Input(f[arg].index()) || block != Block::ENTRY
                    {
                        return Err(format!("parameter {arg} does not arrive in its own memory"));
                    }
                    steps.push(Step::Operation {
                        value: arg,
                        operands: Vec::new(),
                        to: Some(location(value)?),
                    });
                }
                (Op::SetVar, &[arg]) if follows(arg) => {
                    *previous.expect("it follows").1 = Some(location(value)?)
                }
                (Op::SetVar, [arg]) => {
                    let from = source(arg)?;
                    steps.push(Step::Move { to: location(value)?, from });
                }
                (_, args) => {
                    let operands = args.iter().map(source).collect::<Result<_, _>>()?;
                    steps.push(Step::Operation { value, operands, to: None });
                }
            }
            reads.clear();
        }
        Ok(steps)
    }

    /// Checks that a block has its original's operations and successors, and operates on registers.
    fn compare_shape(&self, block: Block, steps: &[Step]) -> Result<(), String> {
        let (before, after) = (self.before, self.after);
        let mut operations = Vec::new();
        for step in steps {
            let Step::Operation { value, ref operands, to } = *step else { continue };
            let in_memory = |location| !matches!(location, Location::Register(_));
            let op = after[value].op;
            let reads =
                operands.iter().any(|&source| matches!(source, Source::At(at) if in_memory(at)));
            let writes = to.is_some_and(in_memory) && op != Op::Param && !op.is_number();
            if writes || (reads && op != Op::Call && op != Op::Exit) {
                return Err(format!("{value} operates on memory"));
            }
            // A number may be written anywhere, as claims compare its bits.
            operations.extend((!op.is_number()).then_some((
                value,
                op,
                after[value].imm,
                operands.len(),
            )));
        }
        let Some(original) = self.originals[block] else {
            let is_on_edge = matches!((&operations[..], after.preds(block)),
                ([(_, Op::Jump, ..)], [edge]) if self.originals[edge.block].is_some());
            return if is_on_edge {
                Ok(())
            } else {
                Err(format!("{block} is new, and not on an edge"))
            };
        };
        let expected = before[original].insts.iter().copied();
        let expected = expected.filter(|&value| !before[value].op.is_number());
        let describe =
            |value: Value| (value, before[value].op, before[value].imm, before.args(value).len());
        let target = |edge: &phial_ir::Edge| {
            self.originals[edge.block]
                .or_else(|| self.originals[after.succs(edge.block).first()?.block])
        };
        let targets = before.succs(original).iter().map(|edge| Some(edge.block));
        let same = expected.map(describe).eq(operations)
            && after.succs(block).iter().map(target).eq(targets)
            && (block == Block::ENTRY) == (original == Block::ENTRY);
        if same { Ok(()) } else { Err(format!("{block} differs from the original")) }
    }

    /// Follows claims from the end of a block to its start. With `seeds`, its operands add theirs.
    fn trace(&self, steps: &[Step], at_end: Vec<Claim>, seeds: bool) -> Result<Vec<Claim>, String> {
        let mut claims: FxHashMap<Location, Vec<Value>> = FxHashMap::default();
        let claim = |claims: &mut FxHashMap<_, Vec<_>>, source, value| match source {
            Source::At(location) => {
                let values = claims.entry(location).or_default();
                values.extend((!values.contains(&value)).then_some(value));
                Ok(())
            }
            Source::InPlace(actual) => self.expect(value, actual),
        };
        at_end.into_iter().try_for_each(|(at, value)| claim(&mut claims, Source::At(at), value))?;
        for step in steps.iter().rev() {
            let (to, from) = match *step {
                Step::Move { to, from } => (Some(to), from),
                Step::Operation { value, to, .. } => (to, Source::InPlace(value)),
            };
            for value in to.and_then(|to| claims.remove(&to)).unwrap_or_default() {
                claim(&mut claims, from, value)?;
            }
            if let Step::Operation { value, ref operands, .. } = *step {
                for (i, &source) in operands.iter().enumerate().filter(|_| seeds) {
                    claim(&mut claims, source, self.before.args(value)[i])?;
                }
            }
        }
        Ok(claims
            .into_iter()
            .flat_map(|(at, values)| values.into_iter().map(move |v| (at, v)))
            .collect())
    }

    /// Checks that the instruction `actual` gives the value that was `claimed`.
    fn expect(&self, claimed: Value, actual: Value) -> Result<(), String> {
        let bits = self.before.number(claimed);
        let holds =
            if bits.is_some() { bits == self.after.number(actual) } else { claimed == actual };
        if holds { Ok(()) } else { Err(format!("{actual} is found where {claimed} is needed")) }
    }

    /// What `value` is called at the far end of an edge into `block`.
    fn across(&self, block: Block, pred: Block, index: u32, value: Value) -> Value {
        if self.before[value].op != Op::Phi || Some(self.homes[value]) != self.originals[block] {
            return value;
        }
        let (source, index) =
            self.originals[pred].map(|source| (source, index)).unwrap_or_else(|| {
                let edge = self.after.preds(pred)[0];
                (self.originals[edge.block].expect("a new block is on an edge"), edge.index)
            });
        self.before.args(value)[self.before.succs(source)[index as usize].index as usize]
    }
}
