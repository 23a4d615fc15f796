//! The stack frame, from stack pointer arithmetic to variables and areas.
//!
//! Offsets count from the caller's stack pointer, so that the arguments on the stack start at 0, the
//! return address is at -8, and the function's own bytes are below.

mod allocations;
mod arguments;
mod reach;
mod slots;
mod survey;
mod variadic;

pub(super) use variadic::Named;

use super::Refusal;
use super::emit::{self, Edit, Emit, origin};
use super::flow::Flow;
use super::lift::Draft;
use super::program::Program;
use super::registers::{RSP, SAVED, STACK_POINTER, UNDEFINED, VECTOR_COUNT};
use super::site::Site;
use crate::edit::shrink;
use crate::unit::Area;
use phial_ir::{EntityRef, Function, Op, Value, Var};
use phial_passes::access_size;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use survey::{Escape, Reach, Spot, Survey};

/// No frame is larger.
const FARTHEST: i64 = 1 << 30;

/// A function in SSA form, before its signature is known.
pub(super) struct Lifted {
    pub entry: u64,
    pub f: Function,
    pub sites: Vec<Site>,
    pub areas: Vec<Area>,
    /// If it is variadic, its named parameters.
    pub named: Option<Named>,
    /// How many words of arguments it has on the stack.
    pub words: usize,
    /// The highest offset whose address escapes.
    highest_escape: i64,
    /// Where the saved registers start.
    top: i64,
    /// The stack pointer never goes lower, but by `alloca`.
    floor: i64,
    has_frame_pointer: bool,
    returns_twice: bool,
    /// The values that `rsp` gets, other than by a push or a pop.
    stack_pointers: FxHashSet<Value>,
    constant_allocations: FxHashSet<Value>,
}

/// Leaves no function with a use of its stack pointer.
pub(super) fn promote(program: &Program<'_>, functions: &mut [Result<Lifted, Refusal>]) {
    let wave = |functions: &mut [Result<Lifted, Refusal>], lends: bool, spans: &reach::Spans| {
        functions.par_iter_mut().for_each(|function| {
            if let Ok(lifted) = function
                && (lifted.highest_escape != i64::MIN) == lends
                && let Err(refusal) = slots::promote(program, lifted, spans)
            {
                *function = Err(refusal);
            }
        });
    };
    arguments::count_words(program, functions);
    // Unoptimized code shows what it does with a parameter only once its slots are values.
    let unknown = vec![Default::default(); functions.len()];
    wave(functions, false, &unknown);
    let spans = reach::spans(program, functions);
    wave(functions, true, &spans);
}

/// The value of one of the function's first parameters.
fn slot(index: usize) -> Value {
    Value::new(index)
}

/// Whether `rsp` was the first register to hold `value`.
fn is_in_rsp(f: &Function, value: Value) -> bool {
    f[value].var.expand() == Some(Var::new(RSP))
}

fn is_store(f: &Function, access: Value) -> bool {
    f.args(access).len() == 2
}

/// What a value that moves the stack pointer by no constant allocates: the old pointer and the size.
fn allocation(f: &Function, root: Value) -> Option<(Value, Value)> {
    (f[root].op == Op::I64Sub).then(|| (f.args(root)[0], f.args(root)[1]))
}

impl Lifted {
    /// Removes the saving of registers, recognizes `va_start`, and guesses at outgoing arguments.
    pub fn new(program: &Program<'_>, flow: &Flow, draft: Draft) -> Result<Lifted, Refusal> {
        let Draft { f, mut sites, stack_pointers, counts_vectors, kept_words } = draft;
        super::site::read_formats(program, &f, &mut sites);
        let kept = (kept_words > 0).then_some(Area { size: 8 * kept_words, align: 8 });
        let mut lifted = Lifted {
            entry: flow.entry,
            stack_pointers: stack_pointers.into_iter().map(|value| origin(&f, value)).collect(),
            f,
            sites,
            areas: kept.into_iter().collect(),
            constant_allocations: FxHashSet::default(),
            named: None,
            words: 0,
            highest_escape: i64::MIN,
            top: -8,
            floor: -8 - flow.frame_size().min(FARTHEST / 2),
            has_frame_pointer: flow.has_frame_pointer(),
            returns_twice: kept.is_some(),
        };
        lifted.forget_unused_slots();
        if lifted.has_frame_pointer {
            lifted.find_constant_allocations(&lifted.spots(&emit::in_order(&lifted.f)).0);
            lifted.find_arrays_below_old_pointers();
        }
        let mut survey = lifted.survey(program)?;
        if lifted.has_frame_pointer && lifted.index_from_arrays(&survey) {
            survey = lifted.survey(program)?;
        }
        if variadic::recognize(&mut lifted, &survey, counts_vectors) {
            survey = lifted.survey(program)?;
        }
        lifted.remove_saves(&mut survey);
        let ends = survey.accesses.iter().map(|access| access.1.end);
        lifted.words = (ends.fold(0, i64::max) as usize).div_ceil(8);
        lifted.highest_escape = survey.escapes.iter().map(|e| e.offset).fold(i64::MIN, i64::max);
        arguments::guess_words(program, &mut lifted, &survey);
        lifted.shrink();
        Ok(lifted)
    }

    /// Frees the values that are gone, most of which only wrote a register.
    fn shrink(&mut self) {
        let old = shrink(&mut self.f);
        for set in [&mut self.stack_pointers, &mut self.constant_allocations] {
            *set = set
                .iter()
                .filter_map(|value| old.binary_search(value).ok())
                .map(Value::new)
                .collect();
        }
        self.sites.shrink_to_fit();
    }

    fn refuse<T>(&self, reason: &str) -> Result<T, Refusal> {
        Err(Refusal::new(self.entry, reason))
    }

    /// Takes the operands that are no arguments from the calls, lest they seem to escape.
    fn forget_unused_slots(&mut self) {
        for (call, index) in Site::all(&self.f).collect::<Vec<_>>() {
            let (site, mut count) = (&self.sites[index], self.f.args(call)[VECTOR_COUNT]);
            // `mov al, 1` leaves the rest of the register.
            if let (Op::I64Or, &[_, byte]) = (self.f[count].op, self.f.args(count)) {
                count = byte;
            }
            self.f.args_mut(call)[VECTOR_COUNT] = count;
            let is_number = |&value: &Value| self.f.number(origin(&self.f, value)).is_some();
            let is_count = is_number(&count)
                || self.f[count].op == Op::Phi && self.f.args(count).iter().all(is_number);
            for (position, arg) in self.f.args_mut(call)[..STACK_POINTER].iter_mut().enumerate() {
                if site.is_exact && site.kind(position).is_none()
                    || position == VECTOR_COUNT && !is_count
                {
                    *arg = slot(UNDEFINED);
                }
            }
        }
        emit::run(&mut self.f, &["dce"]);
    }

    /// Turns `rbp + index - 64` into `(rbp - 64) + index`, which says what array is meant.
    fn index_from_arrays(&mut self, survey: &Survey) -> bool {
        let f = &self.f;
        let is_sum = |e: &&Escape| e.offset == -16 && f[e.user].op == Op::I64Add;
        let sums: FxHashMap<_, _> =
            survey.escapes.iter().filter(is_sum).map(|e| (e.user, e.operand)).collect();
        if sums.is_empty() {
            return false;
        }
        emit::rewrite(&mut self.f, |e, user| {
            let (inst, args) = (e.f[user], e.f.args(user));
            let sum = args.first().map(|&first| origin(e.f, first));
            let Some((sum, &side)) = sum.and_then(|sum| Some((sum, sums.get(&sum)?))) else {
                return Edit::Keep;
            };
            let step = match (inst.op, args.get(1).and_then(|&step| e.number(step))) {
                (Op::I64Add, Some(step)) => step,
                (Op::I64Sub, Some(step)) => step.wrapping_neg(),
                _ if access_size(inst.op).is_some() && inst.imm != 0 => inst.imm,
                _ => return Edit::Keep,
            };
            let array = e.op_int(Op::I32Add, e.f.args(sum)[side], step);
            let element = e.op(Op::I32Add, &[array, e.f.args(sum)[1 - side]]);
            if access_size(inst.op).is_none() {
                return Edit::Replace(element);
            }
            (e.f.args_mut(user)[0], e.f[user].imm) = (element, 0);
            Edit::Keep
        });
        emit::run(&mut self.f, &["dce"]);
        true
    }

    /// Removes the stores of what is only restored later, or of nothing at all.
    fn remove_saves(&mut self, survey: &mut Survey) {
        let (f, mut saves, mut idle) = (&self.f, Vec::new(), FxHashSet::default());
        survey.accesses.retain(|(access, bytes)| {
            let stored = f.args(*access).get(1).map(|&value| origin(f, value).index());
            saves.extend((stored == Some(SAVED)).then_some(bytes.start));
            !(matches!(stored, Some(SAVED | UNDEFINED | VECTOR_COUNT)) && idle.insert(*access))
        });
        let stores = survey.accesses.iter().filter(|access| is_store(f, access.0));
        let used =
            stores.map(|access| access.1.end - 1).chain(survey.escapes.iter().map(|e| e.offset));
        let highest = used.filter(|&offset| offset < -8).fold(i64::MIN, i64::max);
        self.top =
            saves.into_iter().filter(|&save| save > highest.max(-FARTHEST)).fold(-8, i64::min);
        emit::remove(&mut self.f, &idle);
    }
}
