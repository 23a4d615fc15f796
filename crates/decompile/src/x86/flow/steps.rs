//! Says where one instruction passes control to.

use super::{Callee, Step, Transfer};
use crate::x86::entries::Entries;
use crate::x86::image::Image;
use crate::x86::{Refusal, libc};
use iced_x86::{FlowControl, Instruction, Mnemonic, Register};
use smallvec::smallvec;
use std::ops::Range;

/// What following a function needs to know of the file.
#[derive(Clone, Copy)]
pub(in crate::x86) struct Map<'a> {
    pub image: &'a Image<'a>,
    pub entries: &'a Entries,
}

impl Map<'_> {
    /// The addresses from the start of the function or cold part at `address` to the next.
    pub fn extent(&self, address: u64) -> Range<u64> {
        if let Some(entry) = self.image.unwind_entry(address) {
            return entry.range.clone();
        }
        let section = self.image.section(address).map_or(0..0, |section| section.range.clone());
        let sets = [&self.entries.starts, &self.entries.cold];
        let before = sets.iter().filter_map(|set| set.range(..=address).next_back());
        let after = sets.iter().filter_map(|set| set.range(address.saturating_add(1)..).next());
        before.fold(section.start, |a, &b| a.max(b))..after.fold(section.end, |a, &b| a.min(b))
    }

    /// The function that a transfer to `address` enters.
    fn callee(&self, address: u64) -> Option<Callee> {
        let address = self.image.destination(address);
        match self.entries.starts.contains(&address) {
            true => Some(Callee::Local(address)),
            false => self.image.import(address).map(|(region, _)| Callee::Import(region)),
        }
    }

    pub fn prototype(&self, callee: Callee) -> Option<&'static libc::Prototype> {
        libc::prototype(self.import_name(callee))
    }

    pub fn import_name(&self, callee: Callee) -> &str {
        if let Callee::Import(region) = callee { &self.image.regions[region].name } else { "" }
    }

    /// Whether the code at `address` only reports a smashed stack.
    fn fails_canary(&self, address: u64) -> bool {
        let inst = self.image.decoder(address).decode();
        let target = self.image.slot(&inst).unwrap_or(inst.near_branch_target());
        (inst.is_call_near() || inst.is_call_near_indirect())
            && self.callee(target).is_some_and(|c| self.import_name(c) == "__stack_chk_fail")
    }

    /// Whether the jump at `address` leads, one way or the other, to a step of one page down.
    fn probes_near(&self, address: u64) -> bool {
        let jump = self.image.decoder(address).decode();
        [jump.near_branch_target(), jump.next_ip()].into_iter().any(|next| {
            let inst = self.image.decoder(next).decode();
            inst.op0_register() == Register::RSP
                && inst.try_immediate(1).is_ok_and(|step| step == 0x1000)
        })
    }

    pub(super) fn step(&self, inst: Instruction, entry: u64) -> Result<Step, Refusal> {
        let refuse = |reason: &str| Err(Refusal::new(inst.ip(), reason));
        let (target, after) = (inst.near_branch_target(), inst.next_ip());
        let through_slot = || match self.image.slot(&inst).and_then(|to| self.callee(to)) {
            Some(callee) => callee,
            None => Callee::Unknown,
        };
        let tail_callee = || self.callee(target).filter(|_| target != entry);
        let (transfer, next) = match inst.flow_control() {
            _ if inst.is_invalid() => return refuse("these bytes are no instruction"),
            _ if matches!(inst.mnemonic(), Mnemonic::Hlt | Mnemonic::Int3) => {
                (Transfer::Trap, smallvec![])
            }
            FlowControl::Exception => (Transfer::Trap, smallvec![]),
            FlowControl::Return if inst.code() == iced_x86::Code::Retnq => {
                (Transfer::Return, smallvec![])
            }
            // The linker leaves this for a weak function that it did not find.
            FlowControl::Call if inst.is_call_near() && target == 0 => {
                (Transfer::Trap, smallvec![])
            }
            FlowControl::Call if inst.is_call_near() => match self.callee(target) {
                Some(callee) => (Transfer::Call(callee), smallvec![after]),
                None => return refuse("it calls an address that is chosen at load time"),
            },
            FlowControl::IndirectCall => (Transfer::Call(through_slot()), smallvec![after]),
            FlowControl::IndirectBranch => (Transfer::TailCall(through_slot()), smallvec![]),
            FlowControl::UnconditionalBranch => match tail_callee() {
                Some(callee) => (Transfer::TailCall(callee), smallvec![]),
                None => (Transfer::Plain, smallvec![target]),
            },
            FlowControl::ConditionalBranch => match tail_callee() {
                Some(callee) => (Transfer::TailCall(callee), smallvec![after]),
                None if self.fails_canary(target) => (Transfer::Plain, smallvec![after]),
                None if self.fails_canary(after) => (Transfer::Plain, smallvec![target]),
                None => (Transfer::Plain, smallvec![target, after]),
            },
            _ => (Transfer::Plain, smallvec![after]),
        };
        let is_probe = inst.mnemonic() == Mnemonic::Cmp
            && inst.op0_register() == Register::RSP
            && matches!(
                self.image.decoder(after).decode().mnemonic(),
                Mnemonic::Je | Mnemonic::Jne
            )
            && self.probes_near(after);
        let probe = Some(inst.op1_register()).filter(|limit| is_probe && limit.is_gpr64());
        let mut step = Step { inst, transfer, next, probe };
        if let Transfer::Call(callee) = transfer {
            // Nothing follows a call that the compiler knew not to return.
            let is_padding = |inst: &Instruction| inst.mnemonic() == Mnemonic::Nop;
            let resumes = self.image.decoder(after).into_iter().find(|i| !is_padding(i));
            let is_last = resumes.is_none_or(|next| next.ip() >= self.extent(inst.ip()).end);
            if is_last || self.prototype(callee).is_some_and(|p| p.never_returns) {
                step.next.clear();
            }
        }
        Ok(step)
    }
}
