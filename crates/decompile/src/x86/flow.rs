//! Follows a function's control flow through its machine code.

mod frame;
mod steps;

pub(super) use steps::Map;

use super::image::Role;
use super::jump_tables::{self, JumpTable};
use super::{Refusal, registers};
use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, Register};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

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
        if self.tables.is_empty() {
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
        let preds = std::cell::OnceCell::new();
        let is_fatal = |step: &Step| {
            let Transfer::Call(callee) = step.transfer else { return false };
            matches!(map.import_name(callee), "error" | "error_at_line")
                && self.is_never_zero(
                    preds.get_or_init(|| self.predecessors()),
                    step.inst.ip(),
                    Register::RDI,
                )
        };
        let fatal: Vec<usize> =
            (0..self.steps.len()).filter(|&index| is_fatal(&self.steps[index])).collect();
        fatal.into_iter().for_each(|index| self.steps[index].next.clear());
    }

    /// Whether `register` holds a constant other than zero on every path to `address`.
    pub fn is_never_zero(&self, preds: &Preds, address: u64, register: Register) -> bool {
        let is_constant = |step: Option<usize>| {
            let inst = step.map(|step| self.steps[step].inst).unwrap_or_default();
            inst.code() == iced_x86::Code::Mov_r32_imm32 && inst.immediate32() != 0
        };
        self.definitions(preds, self.position(address), register).into_iter().all(is_constant)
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
        let cases: FxHashSet<&u64> = self.tables.iter().flat_map(|table| &table.targets).collect();
        inside
            .copied()
            .filter(|label| map.entries.is_boundary(*label) && !cases.contains(label))
            .collect()
    }

    /// The index of the step at `address`.
    pub fn position(&self, address: u64) -> usize {
        self.positions[&address]
    }

    /// The indices of the steps that can follow step `index`.
    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> {
        let following = self.steps.get(index + 1).map(|step| step.inst.ip());
        let position =
            move |&to: &u64| if Some(to) == following { index + 1 } else { self.position(to) };
        self.steps[index].next.iter().map(position)
    }

    /// Whether step `index` only goes on to the next in order.
    pub fn continues(&self, index: usize) -> bool {
        let (step, next) = (&self.steps[index], self.steps.get(index + 1));
        matches!(step.transfer, Transfer::Plain | Transfer::Call(_))
            && next.is_some_and(|next| step.next[..] == [next.inst.ip()])
    }

    pub fn predecessors(&self) -> Preds {
        let mut preds = vec![SmallVec::new(); self.steps.len()];
        for index in 0..self.steps.len() {
            self.successors(index).for_each(|next| preds[next].push(index));
        }
        preds
    }

    /// The indices of the steps that can run, given which functions of the file return.
    pub fn reachable(&self, returns: impl Fn(u64) -> bool) -> impl Iterator<Item = usize> {
        let (mut is_reached, mut pending) = (vec![false; self.steps.len()], vec![0]);
        is_reached[0] = true;
        std::iter::from_fn(move || {
            let index = pending.pop()?;
            if !matches!(self.steps[index].transfer, Transfer::Call(Callee::Local(f)) if !returns(f))
            {
                let is_new = |&next: &usize| !std::mem::replace(&mut is_reached[next], true);
                pending.extend(self.successors(index).filter(is_new));
            }
            Some(index)
        })
    }

    /// Drops what follows the calls that never return, and sorts the rest: first the function from
    /// its entry on, then its cold parts.
    pub fn prune(&mut self, returns: impl Fn(u64) -> bool) {
        let mut reached = vec![false; self.steps.len()];
        self.reachable(&returns).for_each(|index| reached[index] = true);
        let mut reached = reached.into_iter();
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
