//! Proves how far from a pointer the code that is lent it can go.
//!
//! The pointer is followed through arithmetic and into the functions of the file. Once it is stored,
//! given to unknown code, or moved by an amount that may be negative, it may go anywhere.

use super::{FARTHEST, Lifted, Reach};
use crate::x86::Refusal;
use crate::x86::emit::origin;
use crate::x86::program::Program;
use crate::x86::registers::{INTEGERS, SAVED, UNDEFINED};
use crate::x86::site::Site;
use phial_ir::Op::*;
use phial_ir::analysis::Groups;
use phial_ir::{EntityRef, Function, Value};
use phial_passes::{access_size, narrow};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;

/// How many calls deep a pointer is followed.
const MAX_DEPTH: usize = 4;

/// How many uses are followed before giving up.
const MAX_STEPS: usize = 1024;

/// The least and the greatest distance from the pointer. [`FARTHEST`] stands for any greater one.
type Bounds = (i64, i64);

/// What is done with a pointer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::x86) struct Span {
    /// The bytes that are touched, and the places that are compared or returned.
    pub(super) bounds: Option<Bounds>,
    /// Whether its place among other pointers matters, or its low bits.
    pub(super) is_compared: bool,
    /// A bit for each result that may hold it.
    returned: u8,
}

/// What each function does with each integer parameter, where that is proved.
pub(in crate::x86) type Spans = Vec<[Option<Span>; INTEGERS.end]>;

fn shifted((low, high): Bounds, (down, up): Bounds) -> Bounds {
    let is_open = high == FARTHEST || up == FARTHEST;
    ((low + down).max(-FARTHEST), if is_open { FARTHEST } else { (high + up).min(FARTHEST) })
}

impl Span {
    fn cover(&mut self, (low, high): Bounds) {
        self.bounds =
            Some(self.bounds.map_or((low, high), |old| (old.0.min(low), old.1.max(high))));
    }
}

/// Whether `value` is a count that starts at zero or above and only grows.
fn is_natural(f: &Function, value: Value) -> bool {
    let (mut pending, mut seen) = (vec![value], Vec::new());
    while let Some(value) = pending.pop() {
        match f[value].op {
            _ if seen.contains(&value) => continue,
            I64ExtendI32U => {}
            I64Const if f[value].imm < FARTHEST as u64 => {}
            I64Add | Phi | Copy if seen.len() < 16 => pending.extend(f.args(value)),
            I64Mul | I64Shl if f.number(f.args(value)[1]).is_some_and(|by| by <= 16) => {
                pending.push(f.args(value)[0])
            }
            _ => return false,
        }
        seen.push(value);
    }
    true
}

/// Follows pointers through one function.
pub(super) struct Follower<'a> {
    program: &'a Program<'a>,
    lifted: &'a Lifted,
    spans: &'a Spans,
    uses: Groups<(Value, u32)>,
    /// Each function and parameter whose unknown span has ended a search.
    awaited: RefCell<Vec<(usize, usize)>>,
}

impl<'a> Follower<'a> {
    pub fn new(program: &'a Program<'a>, lifted: &'a Lifted, spans: &'a Spans) -> Follower<'a> {
        let (f, mut uses) = (&lifted.f, Vec::with_capacity(2 * lifted.f.value_count()));
        f.all_values().for_each(|user| {
            for (arg, operand) in f.args(user).iter().zip(0..) {
                if !matches!(arg.index(), UNDEFINED | SAVED) {
                    uses.push((arg.as_u32(), (user, operand)));
                }
            }
        });
        Follower {
            program,
            lifted,
            spans,
            uses: Groups::new(f.value_count(), &uses),
            awaited: RefCell::default(),
        }
    }

    /// What comes of `uses` of a pointer, unless it may go anywhere.
    pub fn span(&self, uses: &[(Value, u32)]) -> Option<Span> {
        let (f, mut span) = (&self.lifted.f, Span::default());
        let (mut derived, mut differences) = (FxHashMap::<Value, Bounds>::default(), Vec::new());
        let mut pending: Vec<_> =
            uses.iter().map(|&(user, operand)| (user, operand as usize, (0, 0))).collect();
        for _ in 0..MAX_STEPS {
            let Some((user, operand, at)) = pending.pop() else {
                let is_ours = |arg: &Value| {
                    derived.contains_key(arg) || *arg == f.args(uses[0].0)[uses[0].1 as usize]
                };
                return differences
                    .iter()
                    .all(|&value| f.args(value).iter().all(is_ours))
                    .then_some(span);
            };
            let other = || f.args(user)[1 - operand];
            let step = || {
                f.number(origin(f, other()))
                    .map(|step| step as i64)
                    .filter(|step| step.unsigned_abs() < 1 << 24)
            };
            let mut next = SmallVec::<[_; 2]>::new();
            match narrow(f[user].op) {
                Copy | Phi | Select => next.push((user, at)),
                I32Or if f.args(user)[0] == f.args(user)[1] => next.push((user, at)),
                I32Add => match step() {
                    Some(step) => next.push((user, shifted(at, (step, step)))),
                    None => next
                        .push((user, is_natural(f, other()).then(|| shifted(at, (0, FARTHEST)))?)),
                },
                I32Sub if operand == 0 && step().is_some() => {
                    next.push((user, shifted(at, (-step()?, -step()?))))
                }
                I32Eq | I32Ne if step() == Some(0) => span.cover(at),
                op if matches!(op, I32Sub | I32WrapI64)
                    || op.info().negated.is_some()
                    || op == I32And && step().is_some_and(|mask| mask >= 0) =>
                {
                    differences.extend((op == I32Sub).then_some(user));
                    span.cover(at);
                    span.is_compared = true;
                }
                Return => {
                    span.cover(at);
                    span.returned |= 1 << operand;
                }
                Call => {
                    let lent = self.lent(user, operand)?;
                    span.is_compared |= lent.is_compared;
                    let Some(reached) = lent.bounds.map(|bounds| shifted(at, bounds)) else {
                        continue;
                    };
                    span.cover(reached);
                    let picks = self.uses.get(user.as_u32()).iter().map(|&(pick, _)| pick);
                    next.extend(
                        picks
                            .filter(|&pick| {
                                lent.returned != 0 && lent.returned >> f[pick].imm & 1 != 0
                            })
                            .map(|pick| (pick, reached)),
                    );
                }
                op => {
                    let (size, offset) =
                        (access_size(op).filter(|_| operand == 0)?, f[user].imm as i64);
                    span.cover(shifted(at, (offset, offset + size as i64)));
                }
            }
            for (value, mut bounds) in next {
                match derived.get(&value) {
                    Some(old) if old.0 <= bounds.0 && bounds.1 <= old.1 => continue,
                    Some(old) if bounds.0 < old.0 && f[value].op == Phi && bounds.0 < 0 => {
                        return None;
                    }
                    Some(old) => {
                        bounds =
                            (old.0.min(bounds.0), if bounds.1 > old.1 { FARTHEST } else { old.1 })
                    }
                    None => {}
                }
                derived.insert(value, bounds);
                let uses = self.uses.get(value.as_u32()).iter();
                pending.extend(uses.map(|&(user, operand)| (user, operand as usize, bounds)));
            }
        }
        None
    }

    /// What a callee does with one of its operands.
    fn lent(&self, call: Value, operand: usize) -> Option<Span> {
        let site = Site::of(&self.lifted.f, call).map(|site| &self.lifted.sites[site]);
        if let Some(callee) = site.and_then(Site::function) {
            let span = *self.spans[callee].get(operand)?;
            self.awaited.borrow_mut().extend(span.is_none().then_some((callee, operand)));
            return span;
        }
        let bounds = match self.lifted.reach(self.program, call, operand) {
            Reach::Anywhere => return None,
            Reach::Upward => (0, FARTHEST),
            Reach::Bytes(size, _) => (0, size),
        };
        Some(Span { bounds: Some(bounds), ..Span::default() })
    }
}

/// Starts from knowing nothing, and goes one call deeper in each round.
pub(super) fn spans(program: &Program<'_>, functions: &[Result<Lifted, Refusal>]) -> Spans {
    let mut spans: Spans = vec![[None; INTEGERS.end]; functions.len()];
    let mut awaited = vec![Vec::new(); functions.len()];
    for round in 0..MAX_DEPTH {
        let learn = |(index, awaited): (usize, &mut Vec<(usize, usize)>)| {
            let is_due =
                round == 0 || awaited.iter().any(|&(callee, slot)| spans[callee][slot].is_some());
            match &functions[index] {
                Ok(lifted) if is_due && lifted.named.is_none() => {
                    let follower = Follower::new(program, lifted, &spans);
                    let found =
                        std::array::from_fn(|slot| follower.span(follower.uses.get(slot as u32)));
                    *awaited = follower.awaited.take();
                    found
                }
                _ => spans[index],
            }
        };
        spans = awaited.par_iter_mut().enumerate().map(learn).collect();
    }
    spans
}
