//! Finds the values that point into the frame, and what each is used for.

use super::{FARTHEST, Lifted, allocation, is_in_rsp, slot};
use crate::x86::Refusal;
use crate::x86::emit::{self, origin};
use crate::x86::helpers::HELPERS;
use crate::x86::program::Program;
use crate::x86::registers::{RESULTS, STACK_POINTER};
use crate::x86::site::Site;
use phial_ir::{EntityRef, Op, Table, Type, Value};
use phial_passes::access_size;
use std::ops::Range;

/// What a value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spot {
    Unseen,
    /// A constant distance from the entry's stack pointer, or from one that is not constant.
    At(Value, i64),
    Elsewhere,
}

/// How far a pointer that escapes may reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Anywhere,
    /// A library function goes only up from where it is told.
    Upward,
    /// So many bytes, and whether they are written.
    Bytes(i64, bool),
}

pub(super) struct Escape {
    pub user: Value,
    pub operand: usize,
    pub offset: i64,
    pub reach: Reach,
}

/// Everything that a function does with its frame.
pub(super) struct Survey {
    pub spots: Table<Value, Spot>,
    /// The loads and stores, each with its bytes.
    pub accesses: Vec<(Value, Range<i64>)>,
    pub escapes: Vec<Escape>,
    /// The stack pointer at each site that can run.
    pub call_offsets: Vec<Option<i64>>,
    pub align: i64,
}

impl Lifted {
    fn spot(&self, spots: &Table<Value, Spot>, value: Value, align: &mut i64) -> Spot {
        let (f, args) = (&self.f, self.f.args(value));
        let is_pointer = self.stack_pointers.contains(&value);
        let step = args.get(1).and_then(|&arg| f.number(origin(f, arg))).map(|step| step as i64);
        let step = step.filter(|step| step.unsigned_abs() < FARTHEST as u64);
        match (f[value].op, args.first().map(|&arg| spots[arg]), step) {
            _ if value == slot(STACK_POINTER) => Spot::At(value, -8),
            _ if self.constant_allocations.contains(&value) => Spot::At(value, 0),
            (Op::Copy, Some(spot), _) => spot,
            // A pointer near what `alloca` gave, and not a push.
            (Op::I64Add | Op::I64Sub, Some(Spot::At(root, 0)), Some(_))
                if allocation(f, root).is_some() && !is_pointer && !is_in_rsp(f, value) =>
            {
                Spot::Elsewhere
            }
            (Op::I64Add, Some(Spot::At(root, at)), Some(step)) => Spot::At(root, at + step),
            (Op::I64Sub, Some(Spot::At(root, at)), Some(step)) => Spot::At(root, at - step),
            // No code counts on the distance that aligning skips, so any will do.
            (Op::I64And, Some(Spot::At(root, at)), Some(mask @ -4096..-1))
                if is_pointer
                    && root == slot(STACK_POINTER)
                    && mask.unsigned_abs().is_power_of_two() =>
            {
                *align = (*align).max(-mask);
                Spot::At(root, at & mask)
            }
            (Op::Phi, ..) => {
                let mut seen = args.iter().map(|&arg| spots[arg]).filter(|&s| s != Spot::Unseen);
                let first = seen.next().unwrap_or(Spot::Unseen);
                let is_steady = spots[value] == Spot::Unseen || spots[value] == first;
                match () {
                    () if first != Spot::Elsewhere && is_steady && seen.all(|s| s == first) => {
                        first
                    }
                    () if is_pointer || is_in_rsp(f, value) => Spot::At(value, 0),
                    () => Spot::Elsewhere,
                }
            }
            _ if is_pointer => Spot::At(value, 0),
            _ => Spot::Elsewhere,
        }
    }

    /// What each value is, and the alignment that the frame is given.
    pub(super) fn spots(&self, order: &[Value]) -> (Table<Value, Spot>, i64) {
        let f = &self.f;
        let (mut spots, mut align) = (f.value_table(Spot::Unseen), 16);
        let is_open = |spots: &Table<Value, Spot>, value: Value| {
            let is_settled = || [Spot::Elsewhere, Spot::At(value, 0)].contains(&spots[value]);
            f[value].ty == Type::I64 && !(f[value].op == Op::Phi && is_settled())
        };
        loop {
            for &value in order {
                if is_open(&spots, value) {
                    spots[value] = self.spot(&spots, value, &mut align);
                }
            }
            // Only a phi can come before its operands.
            let mut phis = f.blocks().flat_map(|block| &f[block].phis);
            if phis.all(|&phi| {
                !is_open(&spots, phi) || self.spot(&spots, phi, &mut align) == spots[phi]
            }) {
                return (spots, align);
            }
        }
    }

    pub(super) fn survey(&self, program: &Program<'_>) -> Result<Survey, Refusal> {
        let (f, order) = (&self.f, emit::in_order(&self.f));
        let (spots, align) = self.spots(&order);
        let call_offsets = vec![None; self.sites.len()];
        let mut survey =
            Survey { spots, accesses: Vec::new(), escapes: Vec::new(), call_offsets, align };
        let is_root = |value: Value| survey.spots[value] == Spot::At(value, 0);
        let allocates = order.iter().any(|&value| is_root(value) && allocation(f, value).is_some());
        for &user in &order {
            if let Spot::At(root, at) = survey.spots[user] {
                let is_sound = match f[root].op {
                    _ if root == slot(STACK_POINTER) => true,
                    _ if at < 0 && self.stack_pointers.contains(&user) && !is_in_rsp(f, user) => {
                        false
                    }
                    Op::I64Sub => matches!(survey.spots[f.args(root)[0]], Spot::At(..)),
                    Op::Phi => self.has_frame_pointer,
                    op => op == Op::I64Load && allocates,
                };
                if !is_sound || at.abs() >= FARTHEST {
                    return self.refuse("its stack pointer cannot be followed");
                }
                if f[user].op != Op::I64Load {
                    continue;
                }
            }
            for operand in 0..f.args(user).len() {
                self.note(program, &mut survey, user, operand)?;
            }
        }
        Ok(survey)
    }

    /// Records what one operand does with the frame.
    fn note(
        &self,
        program: &Program<'_>,
        survey: &mut Survey,
        user: Value,
        operand: usize,
    ) -> Result<(), Refusal> {
        let (f, site) = (&self.f, Site::of(&self.f, user));
        let spot = survey.spots[f.args(user)[operand]];
        let is_leaving =
            site.is_some_and(|site| self.sites[site].is_tail && operand == STACK_POINTER);
        if f[user].op == Op::Return && operand == RESULTS.len() || is_leaving {
            let expected = Spot::At(slot(STACK_POINTER), if is_leaving { 0 } else { -8 });
            if spot != expected {
                let jump = site.map(|site| self.sites[site].address).unwrap_or(self.entry);
                return Err(Refusal::new(jump, "it leaves with its frame still on the stack"));
            }
        }
        let Spot::At(root, at) = spot else { return Ok(()) };
        // What is pushed below a moving stack pointer gets offsets of its own, far below.
        let is_fixed = root == slot(STACK_POINTER);
        let base = if is_fixed { 0 } else { -4 * FARTHEST * root.index() as i64 };
        match (access_size(f[user].op), site) {
            (Some(size), _) if operand == 0 => {
                let start = at + f[user].imm as i64;
                if is_fixed && start < 0 && start + size as i64 > -8 {
                    return self.refuse("it uses its own return address");
                }
                let bytes = base + start..base + start + size as i64;
                survey.accesses.extend((is_fixed || start < 0).then_some((user, bytes)));
            }
            (_, Some(site)) if operand == STACK_POINTER => {
                survey.call_offsets[site] = Some(base + at)
            }
            _ if f[user].op == Op::Return => {}
            _ if is_fixed => {
                let reach = self.reach(program, user, operand);
                survey.escapes.push(Escape { user, operand, offset: at, reach });
            }
            _ if at < 0 && f[user].op == Op::Phi => {}
            _ if at < 0 => {
                return self.refuse("it points below a stack pointer that has moved");
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn reach(&self, program: &Program<'_>, user: Value, operand: usize) -> Reach {
        let f = &self.f;
        let site = Site::of(f, user).map(|site| &self.sites[site]);
        let name = match site {
            Some(site) => program.map.import_name(site.callee),
            None if f[user].op == Op::VaStart => return Reach::Bytes(24, false),
            None if f[user].op != Op::Call => return Reach::Anywhere,
            None => program.helper(f[user].index()).map_or("", |helper| HELPERS[helper].name),
        };
        let moves =
            ["memcpy", "memmove", "memset", "__builtin_memset", "copy_bytes"].contains(&name);
        let size = f.args(user).get(2).and_then(|&size| f.number(origin(f, size)));
        let prototype = site.and_then(|site| site.prototype);
        match size.filter(|&size| moves && size < FARTHEST as u64) {
            Some(size) => Reach::Bytes(size as i64, operand == 0),
            None if site.is_none() && f[user].effects.is_observable()
                || prototype.is_some_and(|p| !p.hands_back) =>
            {
                Reach::Upward
            }
            None => Reach::Anywhere,
        }
    }
}

impl Survey {
    /// The stack pointer between calls, when no arguments are on the stack.
    pub(super) fn resting(&self, sites: &[Site]) -> Option<i64> {
        let calls = self.call_offsets.iter().zip(sites).filter(|(_, site)| !site.is_tail);
        calls.filter_map(|(&offset, _)| offset).filter(|&offset| offset > -FARTHEST).max()
    }
}
