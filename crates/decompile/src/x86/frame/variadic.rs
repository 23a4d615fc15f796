//! Recognizes a variadic function, which saves the argument registers and fills a `va_list`.
//!
//! Where the four stores of `va_start` stand plainly together, they become that again. Otherwise the
//! function starts a list of its own, and fetches the registers and the stack from there.

use super::{Escape, Lifted, Spot, Survey, is_store, slot};
use crate::unit::Area;
use crate::x86::Refusal;
use crate::x86::emit::{self, Edit, Editor, Emit, origin};
use crate::x86::lift::WAS_READ;
use crate::x86::program::Program;
use crate::x86::registers::*;
use crate::x86::site::Site;
use phial_ir::{Block, EntityRef, Inst, Op, Type, Value};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// The bytes that the integer registers take in the save area. The vector registers follow.
const INTEGER_BYTES: i64 = 48;

/// How many registers of each class hold named parameters.
#[derive(Clone, Copy)]
pub(in crate::x86) struct Named {
    pub integers: usize,
    pub floats: usize,
    /// Whether it has no `va_list` but ours, and so takes only the registers that it reads.
    pub is_imitated: bool,
}

impl Named {
    pub fn holds(self, slot: usize) -> bool {
        slot < self.integers
            || [FLOATS.start, HIGH_HALVES.start]
                .iter()
                .any(|&first| (first..first + self.floats).contains(&slot))
    }
}

/// Where a register slot is in the save area.
fn saved_at(slot: usize) -> i64 {
    let vector = |first: usize| INTEGER_BYTES + 16 * (slot - first) as i64;
    match slot {
        _ if INTEGERS.contains(&slot) => 8 * slot as i64,
        _ if FLOATS.contains(&slot) => vector(FLOATS.start),
        _ => vector(HIGH_HALVES.start) + 8,
    }
}

/// Rewrites the function if it is variadic, and says whether it is.
pub(super) fn recognize(lifted: &mut Lifted, survey: &Survey, counts_vectors: bool) -> bool {
    let f = &lifted.f;
    let is_stored = |e: &&Escape| f[e.user].op == Op::I64Store;
    if !survey.escapes.iter().any(|escape| escape.offset >= 0) {
        return false;
    }
    let saves_at = |base: i64| -> Vec<(Value, usize)> {
        let stores = survey.accesses.iter().filter(|access| f[access.0].op == Op::I64Store);
        let stored = stores
            .map(|(store, bytes)| (*store, origin(f, f.args(*store)[1]).index(), bytes.start));
        stored
            .filter(|&(_, slot, at)| slot < CHAIN && at == base + saved_at(slot))
            .map(|s| (s.0, s.1))
            .collect()
    };
    let bases = survey.escapes.iter().filter(is_stored).filter(|e| e.offset < 0).map(|e| e.offset);
    let (base, saves) =
        bases.map(|b| (b, saves_at(b))).max_by_key(|s| s.1.len()).unwrap_or_default();
    let first = |class: Range<usize>| saves.iter().map(|s| s.1).filter(|s| class.contains(s)).min();
    let has_list = survey.escapes.iter().filter(is_stored).any(|escape| escape.offset >= 0);
    if !(counts_vectors || has_list && !saves.is_empty()) {
        return false;
    }
    let integers = first(INTEGERS).or_else(|| declared_integers(lifted, survey, base)).unwrap_or(1);
    let named = Named {
        integers: integers.max(1),
        floats: first(FLOATS).map_or(0, |s| s - FLOATS.start),
        is_imitated: false,
    };
    lifted.named = Some(named);
    let saves: FxHashSet<Value> = saves.into_iter().map(|save| save.0).collect();
    match plain_starts(lifted, survey, base, &saves).filter(|_| integers > 0) {
        Some(starts) => restore(lifted, &starts, &saves),
        None => imitate(
            lifted,
            survey,
            named,
            Some((base, &saves)).filter(|_| is_only_indexed(lifted, survey, base, &saves)),
        ),
    }
    let mut e = Editor::new(&mut lifted.f);
    let all = e.constant(Type::I64, FLOATS.len() as u64);
    e.prepend(Block::ENTRY);
    substitute(lifted, |slot| (slot == VECTOR_COUNT).then_some(all));
    emit::run(&mut lifted.f, &["dce"]);
    true
}

/// Lets a function reach its arguments on the stack where they are, when no call shows their size.
pub(super) fn reach_arguments(program: &Program<'_>, lifted: &mut Lifted) -> Result<(), Refusal> {
    let named = Named { integers: INTEGERS.len(), floats: FLOATS.len(), is_imitated: true };
    imitate(lifted, &lifted.survey(program)?, named, None);
    (lifted.named, lifted.words) = (Some(named), 0);
    Ok(())
}

/// Gives the uses of some of the first parameters other values.
fn substitute(lifted: &mut Lifted, by: impl Fn(usize) -> Option<Value>) {
    for block in lifted.f.blocks() {
        for value in lifted.f.values(block).collect::<Vec<_>>() {
            for arg in lifted.f.args_mut(value).iter_mut().filter(|arg| arg.index() < STACK_POINTER)
            {
                *arg = by(arg.index()).unwrap_or(*arg);
            }
        }
    }
}

/// The lists of the frame whose last field is given the save area at `base`, with those stores.
fn lists(survey: &Survey, base: i64) -> impl Iterator<Item = Option<(Value, i64)>> {
    let bytes = |store: Value| survey.accesses.iter().find(|access| access.0 == store);
    let uses = survey.escapes.iter().filter(move |escape| escape.offset == base);
    uses.map(move |escape| bytes(escape.user).map(|(store, bytes)| (*store, bytes.start - 16)))
}

/// How many integer registers a list says are named.
fn declared_integers(lifted: &Lifted, survey: &Survey, base: i64) -> Option<usize> {
    let (f, (_, list)) = (&lifted.f, lists(survey, base).flatten().next()?);
    let stores =
        survey.accesses.iter().filter(|(store, bytes)| bytes.start == list && is_store(f, *store));
    let offset = stores.filter_map(|(store, _)| f.number(origin(f, f.args(*store)[1]))).next()?;
    Some((offset as u32 as usize / 8).min(INTEGERS.end))
}

/// The stores of each `va_start`, last first, and the first one's offset in its list; if nothing
/// else touches the saved registers or the stack's arguments.
fn plain_starts(
    lifted: &Lifted,
    survey: &Survey,
    base: i64,
    saves: &FxHashSet<Value>,
) -> Option<Vec<(Vec<Value>, i64)>> {
    let (f, named, homes) = (&lifted.f, lifted.named?, lifted.f.homes());
    let saved: Vec<_> =
        survey.accesses.iter().filter(|a| saves.contains(&a.0)).map(|a| a.1.clone()).collect();
    let touches = |bytes: &Range<i64>| {
        bytes.end > 0 || saved.iter().any(|s| s.start < bytes.end && bytes.start < s.end)
    };
    if survey.accesses.iter().any(|(access, bytes)| !saves.contains(access) && touches(bytes)) {
        return None;
    }
    let offsets =
        (8 * named.integers as u64) | (INTEGER_BYTES as u64 + 16 * named.floats as u64) << 32;
    let mut starts = Vec::new();
    for list in lists(survey, base).collect::<Vec<_>>() {
        // The registers may also hold the two addresses at a call that does not take them.
        let Some((last, list)) = list else { continue };
        let is_near = |access: &&(Value, Range<i64>)| {
            homes[access.0] == homes[last] && access.1.start < list + 24 && list < access.1.end
        };
        let fills = |(access, bytes): &&(Value, Range<i64>)| {
            let value = f.args(*access).get(1).map(|&value| origin(f, value));
            let spot = value.map(|value| survey.spots[value]);
            match (bytes.start - list, bytes.end - list) {
                (8, 16) => spot == Some(Spot::At(slot(STACK_POINTER), 0)),
                (16, 24) => *access == last,
                (from @ (0 | 4), to @ (4 | 8)) => {
                    value.and_then(|v| f.number(v))
                        == Some(offsets >> (8 * from) & emit::mask(8 * (to - from) as u32))
                }
                _ => false,
            }
        };
        let near: Vec<_> = survey.accesses.iter().filter(is_near).collect();
        let mut runs = near.chunk_by(|a, b| fills(a) && fills(b));
        let run = runs.find(|run| run.iter().any(|access| access.0 == last))?;
        let has = |offset| run.iter().any(|access| access.1.start == list + offset);
        (has(8) && (has(0) || has(4))).then_some(())?;
        starts.push((
            run.iter().rev().map(|access| access.0).collect::<Vec<_>>(),
            run[run.len() - 1].1.start - list,
        ));
    }
    let is_spent = |escape: &Escape| {
        starts.iter().any(|start| start.0.contains(&escape.user)) || lifted.is_leftover(escape)
    };
    let is_ours =
        |e: &&Escape| e.offset >= 0 || e.offset == base || touches(&(e.offset..e.offset + 1));
    // A register that is saved and also used is an argument that the compiler fetched early.
    let mut users =
        f.blocks().flat_map(|block| &f[block].insts).filter(|&user| !saves.contains(user));
    let is_unnamed = |arg: &Value| arg.index() < CHAIN && !named.holds(arg.index());
    let fetches = users.any(|&user| {
        !matches!(f[user].op, Op::Call | Op::Return) && f.args(user).iter().any(is_unnamed)
    });
    let is_passed = |start: &(Vec<Value>, i64)| {
        let list =
            survey.accesses.iter().find(|a| a.0 == start.0[0]).map_or(0, |a| a.1.start - start.1);
        survey.escapes.iter().any(|escape| escape.offset == list)
            || survey
                .accesses
                .iter()
                .any(|(load, bytes)| !is_store(f, *load) && bytes.start == list + 16)
    };
    let is_plain = !fetches && !starts.is_empty() && starts.iter().all(is_passed);
    (is_plain && survey.escapes.iter().filter(is_ours).all(is_spent)).then_some(starts)
}

impl Lifted {
    /// Whether an address is only what a register still holds at a call.
    fn is_leftover(&self, escape: &Escape) -> bool {
        Site::of(&self.f, escape.user)
            .is_some_and(|site| self.sites[site].kind(escape.operand).is_none())
    }
}

fn restore(lifted: &mut Lifted, starts: &[(Vec<Value>, i64)], saves: &FxHashSet<Value>) {
    let stores: Vec<Value> = starts.iter().flat_map(|start| start.0.clone()).collect();
    let f = &lifted.f;
    let is_address = |&store: &Value| {
        f[store].op == Op::I64Store && f.number(origin(f, f.args(store)[1])).is_none()
    };
    let addresses: Vec<Value> =
        stores.iter().copied().filter(is_address).map(|s| origin(f, f.args(s)[1])).collect();
    emit::rewrite(&mut lifted.f, |e, value| {
        if let Some((_, field)) = starts.iter().find(|start| start.0[0] == value) {
            let list = e.op_int(
                Op::I32Add,
                e.f.args(value)[0],
                e.f[value].imm.wrapping_sub(*field as u64),
            );
            e.with(Op::VaStart, 0, &[list]);
        }
        match () {
            () if saves.contains(&value) || stores.contains(&value) => Edit::Remove,
            () if addresses.contains(&value) && !super::is_in_rsp(e.f, value) => {
                Edit::Replace(slot(UNDEFINED))
            }
            () => Edit::Keep,
        }
    });
    let named = lifted.named;
    substitute(lifted, |index| (index < CHAIN && !named?.holds(index)).then_some(slot(UNDEFINED)));
}

/// Whether only `va_arg` can reach the save area at `base`, by a list or by an index from its start.
fn is_only_indexed(lifted: &Lifted, survey: &Survey, base: i64, saves: &FxHashSet<Value>) -> bool {
    let saved = survey.accesses.iter().filter(|access| saves.contains(&access.0));
    let Some(end) = saved.map(|access| access.1.end).max() else { return false };
    let is_apart = |(access, bytes): &(Value, Range<i64>)| {
        saves.contains(access) || bytes.end <= base || bytes.start >= end
    };
    let has_stack = |list: i64| {
        let stored = survey.accesses.iter().filter(|access| access.1.start == list + 8);
        stored
            .into_iter()
            .any(|access| survey.escapes.iter().any(|e| e.user == access.0 && e.offset >= 0))
    };
    let inside = survey.escapes.iter().filter(|escape| (base..end).contains(&escape.offset));
    let others = inside.clone().zip(lists(survey, base)).all(|(escape, list)| match list {
        Some((_, list)) => has_stack(list),
        None => lifted.f[escape.user].op == Op::I64Add,
    });
    others
        && inside.into_iter().all(|escape| escape.offset == base)
        && survey.accesses.iter().all(is_apart)
}

/// Starts a list of our own. Its save area takes the place of the function's, if that is `replaced`.
fn imitate(
    lifted: &mut Lifted,
    survey: &Survey,
    named: Named,
    replaced: Option<(i64, &FxHashSet<Value>)>,
) {
    let area = lifted.areas.len() as u32;
    lifted.areas.push(Area { size: 24, align: 8 });
    let mut e = Editor::new(&mut lifted.f);
    let list = e.with(Op::Frame, Inst::pair(area, 0), &[]);
    e.with(Op::VaStart, 0, &[list]);
    let (stack, registers) = (e.with(Op::I64Load, 8, &[list]), e.with(Op::I64Load, 16, &[list]));
    let fetch = |slot| {
        (!named.holds(slot)).then(|| e.with(Op::I64Load, saved_at(slot) as u64, &[registers]))
    };
    let fetched: Vec<Option<Value>> = (0..CHAIN).map(fetch).collect();
    for escape in survey.escapes.iter().filter(|escape| escape.offset >= 0) {
        e.f.args_mut(escape.user)[escape.operand] =
            e.op_int(Op::I32Add, stack, escape.offset as u64);
    }
    for (access, bytes) in survey.accesses.iter().filter(|access| access.1.start >= 0) {
        (e.f.args_mut(*access)[0], e.f[*access].imm) = (stack, bytes.start as u64);
    }
    e.prepend(Block::ENTRY);
    substitute(lifted, |slot| *fetched.get(slot)?);
    if let Some((base, saves)) = replaced {
        for escape in survey.escapes.iter().filter(|escape| escape.offset == base) {
            lifted.f.args_mut(escape.user)[escape.operand] = registers;
        }
        emit::remove(&mut lifted.f, saves);
    }
    // No instruction fetched these, so they are no sign of a result.
    fetched.into_iter().flatten().for_each(|value| lifted.f.origins[value] = WAS_READ);
}
