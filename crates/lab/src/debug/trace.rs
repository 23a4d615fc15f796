//! What a debugger would show at each probe of a run, and whether another run shows only the same.
//!
//! The optimized module runs fewer instructions, in another order. But each time that it stands at some
//! line and column, the original stood there too, in the same order, and showed all that it shows.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, bail, ensure};
use rustc_hash::FxBuildHasher;
use wasmtime::{Caller, Extern, Trap};

use super::expression::{Machine, Operation};
use super::info::{Frame, Info};
use super::probes::{Action, Probe, RETURNED, instrument};
use crate::wasi;

/// The original stops after this many probes. The other run then stops well before that point.
const MAX_STEPS: usize = 1_000_000;
const MARGIN: usize = 10;

/// How many bytes stand for a variable that is in memory.
const SAMPLE: u8 = 8;

/// Something shown: a frame, or a piece of a variable with its value.
#[derive(Clone, Copy, PartialEq)]
struct Fact {
    hash: u64,
    /// The position of its variable in the scene, and its value or else its address.
    variable: Option<(usize, u64)>,
    /// For one in memory, the bytes there; for a frame, the hash of any name.
    bytes: Option<u64>,
}

/// What one probe showed, and the one before the call that it is in.
struct Snapshot {
    facts: Vec<Fact>,
    caller: Option<Arc<Snapshot>>,
}

/// The snapshots of a run, by the place and the action of their probes.
pub(super) struct Trace {
    snapshots: HashMap<(u64, Action), Vec<Arc<Snapshot>>>,
    is_whole: bool,
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

fn place(frame: &Frame) -> u64 {
    hash((&frame.file, frame.line, frame.column))
}

fn key(probe: &Probe) -> Option<(u64, Action)> {
    probe
        .scene
        .frames
        .first()
        .filter(|frame| frame.line != 0)
        .map(|frame| (place(frame), probe.action))
}

impl Trace {
    pub fn record(module: &[u8], info: &Info) -> Result<Trace> {
        let (mut snapshots, mut calls) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        let steps = watch(module, info, MAX_STEPS, |step| {
            let Some((probe, facts)) = step else {
                calls.pop();
                return Ok(());
            };
            let snapshot = Arc::new(Snapshot { facts, caller: calls.last().cloned() });
            calls.extend((probe.action == Action::Call).then(|| snapshot.clone()));
            key(probe)
                .into_iter()
                .for_each(|key| snapshots.entry(key).or_default().push(snapshot.clone()));
            Ok(())
        })?;
        Ok(Trace { snapshots, is_whole: steps < MAX_STEPS })
    }

    /// Checks a run of `module` against this one, and counts the values that were compared.
    pub fn compare(&self, module: &[u8], info: &Info) -> Result<usize> {
        let (mut cursors, mut values) = (HashMap::new(), 0);
        watch(module, info, if self.is_whole { usize::MAX } else { MAX_STEPS / MARGIN }, |step| {
            let Some((key, (probe, facts))) = step.as_ref().and_then(|it| key(it.0)).zip(step)
            else {
                return Ok(());
            };
            let all = match self.snapshots.get(&key) {
                Some(all) => &all[..],
                // The call of an outlined region has the line of the one thing in it that can trap.
                None if probe.action == Action::Call && probe.scene.variables.is_empty() => {
                    return Ok(());
                }
                None => &[],
            };
            let cursor = cursors.entry(key).or_insert(0);
            let Some(skipped) =
                all[*cursor..].iter().position(|old| facts.iter().all(|it| old.shows(it)))
            else {
                let next = all[*cursor..]
                    .iter()
                    .take(2)
                    .max_by_key(|old| facts.iter().filter(|it| old.shows(it)).count());
                let wrong = facts.iter().filter(|fact| next.is_none_or(|old| !old.shows(fact)));
                let wrong = wrong.filter_map(|fact| {
                    fact.variable.map(|(i, value)| (&probe.scene.variables[i].0, value))
                });
                let (wrong, Probe { offset, action, scene, .. }) =
                    (wrong.collect::<Vec<_>>(), probe);
                bail!(
                    "at {offset:#x}, a {action:?} in {:?}, the original never shows {wrong:?}",
                    scene.frames
                );
            };
            *cursor += skipped;
            values += facts.iter().filter(|fact| fact.variable.is_some()).count();
            Ok(())
        })?;
        Ok(values)
    }
}

impl Snapshot {
    /// Memory may have changed since a caller's snapshot, so there only the address must agree.
    fn shows(&self, fact: &Fact) -> bool {
        let mut callers = std::iter::successors(self.caller.as_ref(), |it| it.caller.as_ref());
        // An address that has become a constant looks like that of a static variable.
        let is_unsampled = fact.variable.is_some() && fact.bytes.is_none();
        let agrees = |own: &Fact| is_unsampled || own.bytes.is_none() || own.bytes == fact.bytes;
        self.facts.iter().any(|own| own.hash == fact.hash && agrees(own))
            || callers.any(|caller| caller.facts.iter().any(|own| own.hash == fact.hash))
    }
}

/// Runs a command for at most `limit` probes. Gives `step` each with what it shows, and `None` when a
/// call returns. Counts the probes.
fn watch(
    module: &[u8],
    info: &Info,
    limit: usize,
    mut step: impl FnMut(Option<(&Probe, Vec<Fact>)>) -> Result<()>,
) -> Result<usize> {
    let (module, probes) = instrument(module, info)?;
    let (probes, steps) = (Arc::new(probes), Arc::new(Mutex::new(Steps::default())));
    let run = wasi::run_linked(&module, |linker| {
        let state = steps.clone();
        linker.func_wrap("lab", "value", move |value: u64| lock(&state).values.push(value))?;
        let (state, probes) = (steps.clone(), probes.clone());
        linker.func_wrap("lab", "probe", move |mut caller: Caller<'_, _>, number: i32| {
            let Steps { values, all, count } = &mut *lock(&state);
            let memory = caller.get_export("memory").and_then(Extern::into_memory);
            let memory = memory.map_or(&[][..], |memory| memory.data(&caller));
            let number = (number != RETURNED).then_some(number as usize);
            all.push(number.map(|number| (number, facts(&probes[number], values, memory))));
            values.clear();
            *count += usize::from(number.is_some());
            if *count < limit { Ok(()) } else { Err(wasmtime::Error::from(Trap::OutOfFuel)) }
        })?;
        Ok(())
    })?;
    let Steps { all, count, .. } = std::mem::take(&mut *lock(&steps));
    ensure!(count > 0, "no probe was reached: {run}");
    all.into_iter().try_for_each(|it| step(it.map(|(number, facts)| (&probes[number], facts))))?;
    Ok(count)
}

/// A run so far: the values for the next probe, and each probe's number and facts.
#[derive(Default)]
struct Steps {
    values: Vec<u64>,
    all: Vec<Option<(usize, Vec<Fact>)>>,
    count: usize,
}

fn lock(steps: &Mutex<Steps>) -> MutexGuard<'_, Steps> {
    steps.lock().expect("no probe has panicked")
}

/// What a probe shows, given the `values` of its cells.
fn facts(probe: &Probe, values: &[u64], memory: &[u8]) -> Vec<Fact> {
    let frames = probe.scene.frames.iter().filter(|frame| frame.line != 0);
    let mut facts: Vec<_> = frames
        .map(|it| Fact {
            hash: place(it),
            variable: None,
            bytes: (!it.function.is_empty()).then(|| hash(&it.function)),
        })
        .collect();
    let machine = Machine {
        cells: &probe.cells,
        values,
        frame_base: probe.scene.frame_base.as_deref(),
        memory,
    };
    for (i, (identity, expression)) in probe.scene.variables.iter().enumerate() {
        let pieces = expression.split_inclusive(|it| *it == Operation::Piece);
        for (number, piece) in pieces.enumerate() {
            let Some(value) = machine.evaluate(piece) else { continue };
            // A static variable has no list, so it cannot say when a dead store to it is missing.
            let is_sampled =
                !piece.contains(&Operation::Value) && !matches!(piece[0], Operation::Number(_));
            let bytes = machine.load(value, SAMPLE).filter(|_| is_sampled);
            facts.push(Fact {
                hash: hash((identity, number, value)),
                variable: Some((i, value)),
                bytes,
            });
        }
    }
    facts
}
