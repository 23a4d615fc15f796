//! Makes variables of the bytes of a frame that no pointer can reach, and areas of the rest.
//!
//! Machine code does not say where an array ends, and a pointer may be biased or start in the
//! middle. So a pointer that escapes keeps all the locals in memory, unless its reach can be
//! proved. Saved registers and outgoing arguments are no locals.

use super::reach::{Follower, Span, Spans};
use super::{Escape, FARTHEST, Lifted, Reach, Spot, Survey, allocation, is_store, slot};
use crate::unit::Area;
use crate::x86::Refusal;
use crate::x86::emit::{self, Edit, Editor, Emit};
use crate::x86::lift::{KEPT_AREA, call_helper};
use crate::x86::program::Program;
use crate::x86::registers::{RESULTS, STACK, STACK_POINTER, UNDEFINED};
use crate::x86::site::Site;
use phial_ir::{Block, EntityRef, Inst, Op, Type, Value, Var};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The bytes below the stack pointer that a function may use if it calls none.
const RED_ZONE: i64 = 128;

/// Where a run of bytes that belong together goes.
#[derive(Clone, Copy)]
enum Home {
    Area(u32),
    /// In this variable and those after it, eight bytes to each.
    Variables(Var),
}

struct Cluster {
    bytes: Range<i64>,
    home: Home,
}

/// Gives the calls their arguments from the stack, and leaves no use of the stack pointer.
pub(super) fn promote(
    program: &Program<'_>,
    lifted: &mut Lifted,
    spans: &Spans,
) -> Result<(), Refusal> {
    if lifted.sites.iter().any(|site| site.words > 0) {
        lifted.load_arguments();
    }
    let survey = lifted.survey(program)?;
    let locals = lifted.locals(&survey);
    let reached = lifted.reached(program, spans, &survey, &locals);
    let mut kept: Vec<_> = reached.iter().flatten().cloned().collect();
    kept.extend(lifted.returns_twice.then_some(locals.clone()));
    let clusters = lifted.clusters(&survey, &kept);
    let cluster = |offset| &clusters[clusters.partition_point(|c| c.bytes.start <= offset) - 1];
    let address = |e: &mut Editor<'_>, inside: i64, offset: i64| {
        let Cluster { bytes, home: Home::Area(area) } = cluster(inside) else { unreachable!() };
        e.with(Op::Frame, Inst::pair(*area, (offset - bytes.start) as u32), &[])
    };

    // An address has no operands, so all can be made at the entry.
    let mut e = Editor::new(&mut lifted.f);
    for (escape, bytes) in survey.escapes.iter().zip(reached) {
        let pointer =
            bytes.map_or(slot(UNDEFINED), |bytes| address(&mut e, bytes.start, escape.offset));
        e.f.args_mut(escape.user)[escape.operand] = pointer;
    }
    if lifted.returns_twice {
        for pointer in
            [address(&mut e, locals.start, locals.start), e.with(Op::Frame, KEPT_AREA.into(), &[])]
        {
            call_helper(&mut e, program, "keep_in_memory", &[pointer]);
        }
    }
    let mut incoming = Vec::new();
    for word in 0..lifted.words {
        e.f.params.push(Type::I64);
        let param = e.f.make(Inst::new(Op::Param, Type::I64, (STACK + word) as u64), &[]);
        e.f.prepend(Block::ENTRY, &[param]);
        incoming.push((8 * word as i64, param));
    }
    for Cluster { bytes, home } in &clusters {
        if let Home::Variables(first) = *home {
            let count = ((bytes.end - bytes.start) as usize).div_ceil(8);
            (0..count).for_each(|cell| e.set(Var::new(first.index() + cell), slot(UNDEFINED)));
        }
    }
    for (offset, param) in incoming {
        match cluster(offset).home {
            Home::Area(_) => {
                let pointer = address(&mut e, offset, offset);
                e.with(Op::I64Store, 0, &[pointer, param]);
            }
            Home::Variables(_) => cluster(offset).write(&mut e, offset..offset + 8, param),
        }
    }
    e.prepend(Block::ENTRY);

    let accesses: FxHashMap<Value, Range<i64>> = survey.accesses.iter().cloned().collect();
    let is_fixed = |value: Value| matches!(survey.spots.get(value.index()), Some(&Spot::At(root, _)) if root == slot(STACK_POINTER));
    for block in lifted.f.blocks() {
        // Only a stack pointer that is saved or restored still uses such a value.
        for phi in lifted.f[block].phis.clone() {
            let args = lifted.f.args_mut(phi).iter_mut();
            args.filter(|arg| is_fixed(**arg)).for_each(|arg| *arg = slot(UNDEFINED));
        }
    }
    emit::rewrite(&mut lifted.f, |e, value| {
        if let Some(bytes) = accesses.get(&value).cloned() {
            return match cluster(bytes.start).home {
                Home::Area(_) => {
                    let pointer = address(e, bytes.start, bytes.start);
                    (e.f.args_mut(value)[0], e.f[value].imm) = (pointer, 0);
                    Edit::Keep
                }
                Home::Variables(_) if is_store(e.f, value) => {
                    let stored = e.f.args(value)[1];
                    cluster(bytes.start).write(e, bytes, stored);
                    Edit::Remove
                }
                Home::Variables(_) => {
                    let loaded = cluster(bytes.start).read(e, bytes);
                    if e.f[value].var.is_none() {
                        return Edit::Replace(loaded);
                    }
                    // A load into a register shows that something wants it there.
                    e.f.replace(value, Inst::new(Op::Copy, e.ty(loaded), 0), &[loaded]);
                    Edit::Keep
                }
            };
        }
        let is_root = survey.spots.get(value.index()) == Some(&Spot::At(value, 0));
        if let Some((_, size)) = allocation(e.f, value).filter(|_| is_root) {
            return Edit::Replace(call_helper(e, program, "__builtin_alloca", &[size]));
        }
        if Site::of(e.f, value).is_some() {
            e.f.args_mut(value)[STACK_POINTER] = slot(UNDEFINED);
        } else if e.f[value].op == Op::Return {
            let args = e.f.args_mut(value);
            args[RESULTS.len()] = slot(UNDEFINED);
            args.iter_mut().filter(|arg| is_fixed(**arg)).for_each(|arg| *arg = slot(UNDEFINED));
        }
        Edit::Keep
    });
    if !emit::into_ssa(&mut lifted.f) {
        return lifted.refuse("its control flow is too tangled");
    }
    emit::run(&mut lifted.f, &["dce"]);
    crate::x86::narrow::mask_flags(&mut lifted.f);
    lifted.shrink();
    Ok(())
}

impl Lifted {
    /// Makes operands of the words that each call passes on the stack.
    fn load_arguments(&mut self) {
        let sites = &self.sites;
        emit::rewrite(&mut self.f, |e, call| {
            if let Some(words) =
                Site::of(e.f, call).map(|site| sites[site].words).filter(|&n| n > 0)
            {
                let mut args = e.f.args(call).to_vec();
                let bottom = args[STACK_POINTER];
                args.extend((0..words as u64).map(|word| e.with(Op::I64Load, 8 * word, &[bottom])));
                e.f.replace(call, e.f[call], &args);
            }
            Edit::Keep
        });
    }

    /// The bytes that each escape may reach, or nothing if its pointer is never used.
    fn reached(
        &self,
        program: &Program<'_>,
        spans: &Spans,
        survey: &Survey,
        locals: &Range<i64>,
    ) -> Vec<Option<Range<i64>>> {
        if survey.escapes.is_empty() {
            return Vec::new();
        }
        let follower = Follower::new(program, self, spans);
        let spans: Vec<_> =
            survey.escapes.iter().map(|e| follower.span(&[(e.user, e.operand as u32)])).collect();
        let bytes = |escape: &Escape, span: Option<Span>| {
            let Some(span) = span else { return Some(locals.clone()) };
            let (low, high) = span.bounds?;
            let (start, end) = (escape.offset + low, escape.offset + high.max(low + 1));
            Some(match () {
                () if start >= locals.end => locals.clone(),
                () if high < FARTHEST && end <= locals.end => {
                    start.max(locals.start.min(escape.offset)).min(end - 1)..end
                }
                () => start.max(locals.start)..locals.end,
            })
        };
        let mut reached: Vec<_> =
            survey.escapes.iter().zip(&spans).map(|(escape, &span)| bytes(escape, span)).collect();
        // Pointers that are compared keep their distance and their alignment.
        let is_compared = |index: &usize| spans[*index].is_none_or(|span| span.is_compared);
        let compared: Vec<usize> = (0..spans.len()).filter(is_compared).collect();
        let hull = compared
            .iter()
            .filter_map(|&index| reached[index].clone())
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let hull = hull.map(|hull| hull.start.div_euclid(survey.align) * survey.align..hull.end);
        compared.into_iter().for_each(|index| reached[index] = hull.clone());
        reached
    }

    /// The bytes that a pointer to any local may reach.
    fn locals(&self, survey: &Survey) -> Range<i64> {
        let calls = survey.call_offsets.iter().flatten().filter(|&&offset| offset > -FARTHEST);
        let lowest = calls.copied().min().unwrap_or(self.floor);
        let calls = survey.call_offsets.iter().zip(&self.sites).filter(|(_, site)| !site.is_tail);
        let outgoing =
            calls.filter_map(|(offset, site)| Some((*offset)? + 8 * site.sure_words as i64));
        let bottom = match outgoing.max() {
            None => self.floor - RED_ZONE,
            Some(bottom) if bottom < -FARTHEST => self.floor,
            Some(bottom) => {
                // A constant `alloca` lies below the calls that come before it.
                let is_lower = |e: &Escape| {
                    (self.floor..bottom).contains(&e.offset) && e.reach == Reach::Anywhere
                };
                let lower = survey.escapes.iter().filter(|e| is_lower(e)).map(|e| e.offset).min();
                lower.map_or(bottom, |lower| if lower < lowest { self.floor } else { lowest })
            }
        };
        let end =
            if self.is_open_ended() && self.words > 0 { 8 * self.words as i64 } else { self.top };
        bottom.min(end - 1).div_euclid(survey.align) * survey.align..end
    }

    /// Divides the bytes in use where nothing straddles, and finds each part a home.
    fn clusters(&mut self, survey: &Survey, kept: &[Range<i64>]) -> Vec<Cluster> {
        let accessed = survey.accesses.iter().map(|access| access.1.clone());
        let incoming = (0..self.words as i64).map(|word| 8 * word..8 * word + 8);
        let mut parts: Vec<_> = accessed.chain(incoming).map(|bytes| (bytes, false)).collect();
        parts.extend(kept.iter().map(|bytes| (bytes.clone(), true)));
        parts.sort_unstable_by_key(|(bytes, _)| bytes.start);
        parts.dedup_by(|(next, next_is_kept), (bytes, is_kept)| {
            let overlaps = next.start < bytes.end;
            if overlaps {
                (bytes.end, *is_kept) = (bytes.end.max(next.end), *is_kept || *next_is_kept);
            }
            overlaps
        });
        let settle = |(bytes, is_kept): (Range<i64>, bool)| {
            let size = (bytes.end - bytes.start) as u32;
            let home = if is_kept {
                let align = 1 << (bytes.start | survey.align).trailing_zeros();
                self.areas.push(Area { size, align });
                Home::Area(self.areas.len() as u32 - 1)
            } else {
                let first = self.f.vars.next_key();
                (0..size.div_ceil(8)).for_each(|_| _ = self.f.vars.push(Type::I64));
                Home::Variables(first)
            };
            Cluster { bytes, home }
        };
        parts.into_iter().map(settle).collect()
    }
}

impl Cluster {
    /// For each variable that holds some of `bytes`: where they start in it, how many they are, and
    /// where they start in `bytes`; all in bits.
    fn pieces(&self, bytes: Range<i64>) -> impl Iterator<Item = (Var, u32, u32, u32)> {
        let Home::Variables(first) = self.home else { unreachable!() };
        let (start, end) = (bytes.start - self.bytes.start, bytes.end - self.bytes.start);
        (start / 8..(end + 7) / 8).map(move |cell| {
            let (from, to) = (start.max(8 * cell), end.min(8 * cell + 8));
            let [inside, count, done] = [from % 8, to - from, from - start].map(|n| 8 * n as u32);
            (Var::new(first.index() + cell as usize), inside, count, done)
        })
    }

    fn read(&self, e: &mut Editor<'_>, bytes: Range<i64>) -> Value {
        let (bits, mut whole) = (8 * (bytes.end - bytes.start) as u32, slot(UNDEFINED));
        for (var, inside, count, done) in self.pieces(bytes) {
            let cell = e.get(var);
            let piece = e.op_int(Op::I32ShrU, cell, inside.into());
            whole = if done == 0 { piece } else { e.merge(whole, piece, done, count) };
        }
        let value = e.cast(whole, if bits == 64 { Type::I64 } else { Type::I32 });
        e.extend(value, bits, false)
    }

    fn write(&self, e: &mut Editor<'_>, bytes: Range<i64>, value: Value) {
        let is_all = bytes == self.bytes && bytes.end - bytes.start <= 8;
        for (var, inside, count, done) in self.pieces(bytes) {
            let piece = e.op_int(Op::I32ShrU, value, done.into());
            let cell = if is_all || count == 64 {
                e.cast(piece, Type::I64)
            } else {
                let (old, wide) = (e.get(var), e.cast(piece, Type::I64));
                e.merge(old, if count.is_power_of_two() { piece } else { wide }, inside, count)
            };
            e.set(var, cell);
        }
    }
}
