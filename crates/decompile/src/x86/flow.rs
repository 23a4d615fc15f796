//! Follows a function's control flow through its machine code.

use super::entries::Entries;
use super::image::{Form, Image, Role};
use super::jump_tables::{self, JumpTable};
use super::{Refusal, libc, registers};
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, Register};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// A function with more instructions is refused.
const MAX_STEPS: usize = 1 << 20;

/// For each step, the indices of those that lead to it.
pub(super) type Preds = Vec<SmallVec<[usize; 2]>>;

/// What a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Callee {
    /// The function of this file at an address.
    Local(u64),
    /// A region of the image.
    Import(usize),
    Unknown,
}

/// How an instruction passes control on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Transfer {
    /// To its successors: for a conditional jump, first to the one that it names.
    Plain,
    Call(Callee),
    /// By a jump. If that is conditional, it has the one successor that it falls into.
    TailCall(Callee),
    /// Through one of [`Flow::tables`].
    Switch(usize),
    /// To one of the function's labels whose address is taken.
    Computed,
    Return,
    Trap,
}

pub(super) struct Step {
    pub inst: Instruction,
    pub transfer: Transfer,
    /// The addresses of its successors.
    pub next: SmallVec<[u64; 2]>,
    /// If it ends a loop that probes the stack, the register that holds where to stop.
    pub probe: Option<Register>,
}

impl Step {
    fn trap(address: u64) -> Step {
        let mut inst = Instruction::default();
        inst.set_code(iced_x86::Code::Ud2);
        inst.set_ip(address);
        Step { inst, transfer: Transfer::Trap, next: smallvec![], probe: None }
    }
}

/// The instructions of a function.
#[derive(Default)]
pub(super) struct Flow {
    pub entry: u64,
    pub steps: Vec<Step>,
    pub tables: Vec<JumpTable>,
    positions: FxHashMap<u64, usize>,
}

/// What following a function needs to know of the file.
#[derive(Clone, Copy)]
pub(super) struct Map<'a> {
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

    fn step(&self, inst: Instruction, entry: u64) -> Result<Step, Refusal> {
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

impl Flow {
    /// Decodes all that `entry` reaches, as if every function of the file returned.
    pub fn follow(map: Map<'_>, entry: u64) -> Result<Flow, Refusal> {
        let mut flow = Flow { entry, ..Flow::default() };
        let (mut pending, mut jumps) = (vec![entry], Vec::new());
        while !pending.is_empty() {
            while let Some(address) = pending.pop() {
                flow.decode_run(map, address, &mut pending, &mut jumps)?;
            }
            if jumps.is_empty() {
                break;
            }
            // A table's base may be set in code that only another table reaches.
            let preds = flow.predecessors();
            jumps.retain(|&jump| {
                let Some(table) = jump_tables::recognize(map, &flow, &preds, jump) else {
                    return true;
                };
                let step = &mut flow.steps[jump];
                step.transfer = Transfer::Switch(flow.tables.len());
                step.next = table.targets.iter().copied().collect();
                step.next.sort_unstable();
                step.next.dedup();
                pending.extend(&step.next);
                flow.tables.push(table);
                false
            });
            if pending.is_empty() {
                let labels = flow.labels(map);
                for jump in jumps.drain(..).filter(|_| !labels.is_empty()) {
                    (flow.steps[jump].transfer, flow.steps[jump].next) =
                        (Transfer::Computed, labels.clone());
                    pending.extend(&labels);
                }
            }
        }
        flow.recheck_tables(map);
        flow.end_at_fatal_errors(map);
        Ok(flow)
    }

    /// A jump that later turned out to have other sources than its table goes by its address.
    fn recheck_tables(&mut self, map: Map<'_>) {
        if self.tables.is_empty() || map.image.form != Form::Fixed {
            return;
        }
        let (preds, labels) = (self.predecessors(), self.labels(map));
        for jump in 0..self.steps.len() {
            if let Transfer::Switch(table) = self.steps[jump].transfer
                && map.image.pointers.contains_key(&self.tables[table].address)
                && labels.is_empty()
                && jump_tables::recognize(map, self, &preds, jump).is_none()
            {
                self.steps[jump].transfer = Transfer::Computed;
            }
        }
    }

    /// `error` does not return if its status is not zero, and compilers know it.
    fn end_at_fatal_errors(&mut self, map: Map<'_>) {
        let mut preds = None;
        for index in 0..self.steps.len() {
            let Transfer::Call(callee) = self.steps[index].transfer else { continue };
            if matches!(map.import_name(callee), "error" | "error_at_line") {
                let preds = preds.get_or_insert_with(|| self.predecessors());
                let is_fatal = |step: Option<usize>| {
                    let inst = step.map(|step| self.steps[step].inst).unwrap_or_default();
                    inst.code() == iced_x86::Code::Mov_r32_imm32 && inst.immediate32() != 0
                };
                if self.definitions(preds, index, Register::RDI).into_iter().all(is_fatal) {
                    self.steps[index].next.clear();
                }
            }
        }
    }

    /// The steps whose write of `register` may reach step `index`, with `None` for the entry.
    pub fn definitions(
        &self,
        preds: &Preds,
        index: usize,
        register: Register,
    ) -> Vec<Option<usize>> {
        let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![index]);
        let mut factory = InstructionInfoFactory::new();
        let bit = registers::bits(register);
        while let Some(index) = pending.pop() {
            found.extend((index == 0).then_some(None));
            for &pred in preds[index].iter().filter(|&&pred| seen.insert(pred)) {
                let step = &self.steps[pred];
                let written = match step.transfer {
                    // A function of this file may be known to leave a register alone.
                    Transfer::Call(Callee::Local(_)) if register != Register::RDI => 1,
                    Transfer::Call(_) => registers::CALLER_SAVED,
                    _ => registers::written(&mut factory, &step.inst),
                };
                if written & bit != 0 { found.push(Some(pred)) } else { pending.push(pred) }
            }
        }
        found
    }

    /// Decodes from `address` up to the first instruction that does not fall through.
    fn decode_run(
        &mut self,
        map: Map<'_>,
        address: u64,
        pending: &mut Vec<u64>,
        jumps: &mut Vec<usize>,
    ) -> Result<(), Refusal> {
        // Compilers let control run off the end where the behaviour is undefined.
        let end = map.image.unwind_entry(self.entry).map(|entry| entry.range.end);
        let end = end.filter(|end| !map.entries.cold.contains(end));
        if map.image.role(address) != Role::Code && Some(address) != end {
            return Err(Refusal::new(address, "control leaves the file's code"));
        }
        let mut decoder = map.image.decoder(address);
        while !self.positions.contains_key(&decoder.ip()) {
            if self.steps.len() == MAX_STEPS {
                return Err(Refusal::new(self.entry, "it has over a million instructions"));
            }
            let mut step = match Some(decoder.ip()) == end {
                true => Step::trap(decoder.ip()),
                false => map.step(decoder.decode(), self.entry)?,
            };
            let inst = step.inst;
            // A loop that probes the stack page by page is lifted as if it ended at once.
            if let (Some(last), &[taken, other]) = (self.steps.last(), &step.next[..])
                && last.probe.is_some()
                && last.inst.next_ip() == inst.ip()
            {
                step.next = smallvec![if inst.mnemonic() == Mnemonic::Je { taken } else { other }];
            }
            if step.transfer == Transfer::TailCall(Callee::Unknown) {
                jumps.push(self.steps.len());
            }
            let after = inst.next_ip();
            let falls_through = step.next.last() == Some(&after);
            pending.extend(step.next.iter().filter(|&&next| next != after));
            self.positions.insert(inst.ip(), self.steps.len());
            self.steps.push(step);
            if !falls_through {
                break;
            }
        }
        Ok(())
    }

    /// The places in this function whose address is taken, other than by a jump table.
    fn labels(&self, map: Map<'_>) -> SmallVec<[u64; 2]> {
        let inside =
            map.entries.taken.range(self.entry + 1..map.extent(self.entry).end.max(self.entry + 1));
        let is_case = |label: &u64| self.tables.iter().any(|table| table.targets.contains(label));
        inside.copied().filter(|label| map.entries.is_boundary(*label) && !is_case(label)).collect()
    }

    /// The index of the step at `address`.
    pub fn position(&self, address: u64) -> usize {
        self.positions[&address]
    }

    /// Whether step `index` only goes on to the next in order.
    pub fn continues(&self, index: usize) -> bool {
        let (step, next) = (&self.steps[index], self.steps.get(index + 1));
        matches!(step.transfer, Transfer::Plain | Transfer::Call(_))
            && next.is_some_and(|next| step.next[..] == [next.inst.ip()])
    }

    /// Whether the function starts by making room on the stack.
    pub fn has_frame(&self) -> bool {
        let mut opening = (0..self.steps.len()).take_while(|&index| self.continues(index));
        opening.any(|index| {
            let inst = &self.steps[index].inst;
            inst.mnemonic() == Mnemonic::Push || inst.op0_register() == Register::RSP
        })
    }

    /// The most bytes by which the function's constant steps may lower the stack pointer.
    pub fn frame_size(&self) -> i64 {
        let lowers = |inst: &Instruction| {
            let step = inst.try_immediate(1).ok().filter(|_| inst.op0_register() == Register::RSP);
            match (inst.mnemonic(), step.map(|step| i64::from(step as i32))) {
                (Mnemonic::Push, _) => 8,
                (Mnemonic::Sub, Some(step)) => step,
                (Mnemonic::Add | Mnemonic::And, Some(step)) => -step,
                _ => 0,
            }
        };
        // A loop of probes runs to a limit that `r11` is given.
        let limit = |inst: &Instruction| match inst.mnemonic() {
            _ if inst.op0_register() != Register::R11 => 0,
            Mnemonic::Lea if inst.memory_base() == Register::RSP => {
                -i64::from(inst.memory_displacement32() as i32)
            }
            Mnemonic::Sub => inst.try_immediate(1).map_or(0, |step| i64::from(step as i32)),
            _ => 0,
        };
        let probes = self.steps.iter().any(|step| step.probe.is_some());
        let each =
            |step: &Step| lowers(&step.inst).max(if probes { limit(&step.inst) } else { 0 }).max(0);
        self.steps.iter().map(each).sum()
    }

    /// Whether the function keeps its frame's address in `rbp`.
    pub fn has_frame_pointer(&self) -> bool {
        let operands = |step: &Step| (step.inst.op0_register(), step.inst.op1_register());
        self.steps.iter().any(|step| {
            step.inst.mnemonic() == Mnemonic::Mov
                && operands(step) == (Register::RBP, Register::RSP)
        })
    }

    pub fn predecessors(&self) -> Preds {
        let mut preds = vec![SmallVec::new(); self.steps.len()];
        for (index, step) in self.steps.iter().enumerate() {
            step.next.iter().for_each(|&next| preds[self.position(next)].push(index));
        }
        preds
    }

    /// Which steps can run, given which functions of the file return.
    pub fn reachable(&self, returns: impl Fn(u64) -> bool) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; self.steps.len()], vec![0]);
        while let Some(index) = pending.pop() {
            let step = &self.steps[index];
            let stops = matches!(step.transfer, Transfer::Call(Callee::Local(f)) if !returns(f));
            if !std::mem::replace(&mut reached[index], true) && !stops {
                pending.extend(step.next.iter().map(|&next| self.position(next)));
            }
        }
        reached
    }

    /// Drops what follows the calls that never return, and sorts the rest: first the function from
    /// its entry on, then its cold parts.
    pub fn prune(&mut self, returns: impl Fn(u64) -> bool) {
        let mut reached = self.reachable(&returns).into_iter();
        self.steps.retain(|_| reached.next() == Some(true));
        for step in &mut self.steps {
            if matches!(step.transfer, Transfer::Call(Callee::Local(f)) if !returns(f)) {
                step.next.clear();
            }
        }
        self.steps.sort_by_key(|step| step.inst.ip().wrapping_sub(self.entry));
        self.steps.shrink_to_fit();
        self.positions = self.steps.iter().enumerate().map(|(i, s)| (s.inst.ip(), i)).collect();
    }
}
