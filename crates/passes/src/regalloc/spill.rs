//! Spilling: moving values to memory until no more than K need a register at any point.
//!
//! One sweep finds each point with too many, and spills the cheapest value that is live there and not
//! wanted by the instruction at hand. A spilled value is stored where it is defined and loaded before
//! each use, and its cost counts those moves, ten times over for each loop around them.

use super::{AllocationError, MAX_LIVE_VALUES};
use crate::out_of_ssa::{Point, Webs};
use crate::{Context, Event, Listener, to_variables};
use phial_ir::analysis::{Changed, Loops};
use phial_ir::{Block, Function, Inst, Op, PackedOption, Table, Value};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BTreeSet;

const LOOP_WEIGHT: u64 = 10;

/// A point where registers may run out.
#[derive(Clone, Copy)]
enum Moment {
    /// The phis of a block are written.
    Entry(Block),
    /// An instruction is about to read its operands.
    Before(Value),
    /// An instruction writes its result.
    After(Value),
}

/// Whether an instruction can take its operands straight from memory.
fn reads_memory(op: Op) -> bool {
    matches!(op, Op::Phi | Op::Call | Op::Exit)
}

/// Whether a value can be made in memory without passing through a register.
fn starts_in_memory(op: Op) -> bool {
    op == Op::Phi || op == Op::Param || op.is_number()
}

/// Adds the copies to and from memory, and says which values are there.
pub(super) fn spill(
    f: &mut Function,
    cx: &mut Context<'_>,
    registers: usize,
) -> Result<Table<Value, bool>, AllocationError> {
    let costs = costs(f, cx.analyses.loops(f));
    let spilled = choose(f, &costs, registers, &mut cx.observer)?;
    cx.analyses.invalidate(Changed::Instructions);
    Ok(insert_copies(f, &spilled, &mut cx.observer))
}

fn costs(f: &Function, loops: &Loops) -> Table<Value, u64> {
    let mut costs = f.value_table(0u64);
    let mut add = |value: Value, block| {
        costs[value] = costs[value].saturating_add(LOOP_WEIGHT.saturating_pow(loops.depth(block)));
    };
    for block in f.blocks() {
        for value in f.values(block) {
            let (op, args) = (f[value].op, f.args(value));
            if op == Op::Phi {
                args.iter().zip(f.preds(block)).for_each(|(&arg, edge)| add(arg, edge.block));
            } else if !reads_memory(op) {
                args.iter().for_each(|&arg| add(arg, block));
            }
            if op != Op::Param {
                add(value, block);
            }
        }
    }
    costs
}

fn choose(
    f: &Function,
    costs: &Table<Value, u64>,
    registers: usize,
    observer: &mut Listener,
) -> Result<Table<Value, bool>, AllocationError> {
    let mut moments: Vec<(Point, Moment)> = Vec::new();
    let timeline = to_variables::timeline(f, |value, before, written| {
        moments.push((before, Moment::Before(value)));
        moments.extend(written.map(|point| (point, Moment::After(value))));
    });
    moments.extend(f.blocks().map(|block| (timeline.start(block), Moment::Entry(block))));
    moments.sort_by_key(|&(point, _)| point);
    let webs = Webs::new(f, timeline);
    if live_into_blocks(f, &webs) > MAX_LIVE_VALUES {
        return Err(AllocationError::TooLarge);
    }

    // Where each range starts and ends. Of two values that cost the same, the longer frees more.
    let mut boundaries = Vec::new();
    let mut spilled = f.value_table(false);
    for web in webs.all() {
        let (value, ranges) = (webs.leader(web), webs.ranges(web).as_slice());
        let rank =
            (costs[value], Reverse(ranges.iter().map(|r| r.end - r.start).sum::<u32>()), value);
        boundaries
            .extend(ranges.iter().flat_map(|r| [(r.start, true, rank), (r.end, false, rank)]));
        // A parameter that no register is wanted for stays where it is.
        spilled[value] = costs[value] == 0;
    }
    boundaries.sort_unstable_by_key(|&(point, starts, _)| (point, starts));
    let mut boundaries = boundaries.into_iter().peekable();

    let mut live = BTreeSet::new();
    for (now, moment) in moments {
        while let Some((_, starts, rank)) = boundaries.next_if(|&(point, ..)| point <= now) {
            if starts && !spilled[rank.2] {
                live.insert(rank)
            } else {
                live.remove(&rank)
            };
        }
        let mut wanted: SmallVec<[Value; 3]> = match moment {
            Moment::Before(user) if !reads_memory(f[user].op) => f.args(user).into(),
            Moment::After(value) if !starts_in_memory(f[value].op) => [value][..].into(),
            _ => SmallVec::new(),
        };
        wanted.retain(|value| webs.web(*value).is_some());
        wanted.sort_unstable();
        wanted.dedup();
        let loads = wanted.iter().filter(|&&value| spilled[value]).count();
        while live.len() + loads > registers {
            let at = match moment {
                Moment::Entry(block) => f.values(block).next().expect("a block has a terminator"),
                Moment::Before(value) | Moment::After(value) => value,
            };
            let mut candidates = live.iter().copied().filter(|rank| !wanted.contains(&rank.2));
            let rank @ (cost, _, value) =
                candidates.next().ok_or(AllocationError::TooFew(f[at].op))?;
            let runner_up = candidates.next().map(|(cost, _, value)| (value, cost));
            observer.tell(
                f,
                Event::Spilled { value, cost, at, pressure: live.len() + loads, runner_up },
            );
            spilled[value] = true;
            live.remove(&rank);
        }
    }
    Ok(spilled)
}

/// How many values are live at the start of each block, summed over the blocks.
fn live_into_blocks(f: &Function, webs: &Webs) -> usize {
    let starts: Vec<Point> = f.blocks().map(|block| webs.timeline().start(block)).collect();
    let before = |point| starts.partition_point(|&start| start < point);
    let ranges = webs.all().flat_map(|web| webs.ranges(web).as_slice());
    ranges.map(|range| before(range.end) - before(range.start)).sum()
}

fn insert_copies(
    f: &mut Function,
    spilled: &Table<Value, bool>,
    observer: &mut Listener,
) -> Table<Value, bool> {
    let mut copy = |f: &mut Function, from: Value, value: Value, to_memory: bool| {
        let copy = f.make(Inst::new(Op::Copy, f[value].ty, 0), &[from]);
        (f[copy].var, f.origins[copy]) = (f[value].var, f.origins[value]);
        observer.tell(f, Event::Moved { copy, value, to_memory });
        copy
    };
    // The copy that takes over a value's uses: its store, or the load of a parameter.
    let mut heirs = f.value_table(PackedOption::<Value>::default());
    let mut memory = Vec::new();
    for value in f.blocks().flat_map(|block| f.values(block)).collect::<Vec<_>>() {
        let op = f[value].op;
        if if spilled[value] { !starts_in_memory(op) } else { op == Op::Param } {
            heirs[value] = copy(f, value, value, spilled[value]).into();
        }
        if spilled[value] || op == Op::Param {
            memory.push(heirs[value].expand().filter(|_| spilled[value]).unwrap_or(value));
        }
    }
    for block in f.blocks() {
        let (mut insts, mut inherited) = (Vec::new(), Vec::new());
        for user in f.values(block).collect::<Vec<_>>() {
            if f[user].op != Op::Param {
                insts.append(&mut inherited);
            }
            let args = f.args(user).to_vec();
            for (i, &arg) in args.iter().enumerate() {
                let held = heirs[arg].expand().unwrap_or(arg);
                f.args_mut(user)[i] = if !spilled[arg] || reads_memory(f[user].op) {
                    held
                } else if let Some(earlier) = args[..i].iter().position(|&other| other == arg) {
                    f.args(user)[earlier]
                } else {
                    insts.push(copy(f, held, arg, false));
                    insts[insts.len() - 1]
                };
            }
            insts.extend((f[user].op != Op::Phi).then_some(user));
            inherited.extend(heirs[user].expand());
        }
        f[block].insts = insts.into();
    }
    let mut in_memory = f.value_table(false);
    memory.into_iter().for_each(|value| in_memory[value] = true);
    in_memory
}
