//! Walks a function's steps, and makes blocks and edges of its jumps.

use super::flags::{self, Flags};
use super::{CASE, Lifter, Outcome};
use crate::x86::emit::Emit;
use crate::x86::flow::{Callee, Transfer};
use crate::x86::program::Program;
use crate::x86::registers::RSP;
use crate::x86::{Refusal, disassemble};
use iced_x86::FlowControl;
use phial_ir::{Block, Function, Inst, Op, Type, Value};

impl Lifter<'_> {
    pub(super) fn steps(&mut self) -> Result<(), Refusal> {
        let live = flags::live_conditions(self.flow, &self.preds);
        self.start_x87()?;
        self.b.jump(self.block(self.flow.entry));
        for (index, step) in self.flow.steps.iter().enumerate() {
            if let Some(block) = self.blocks[index] {
                self.b.start(block);
                (self.flags, self.undefined) = (Flags::default(), 0);
            }
            (self.inst, self.place) = (step.inst, None);
            self.b.origin = if self.listing.is_some() { index as u32 + 1 } else { 0 };
            self.step(index, live[index]).map_err(|reason| {
                Refusal::new(step.inst.ip(), format!("`{}` {reason}", disassemble(&step.inst)))
            })?;
        }
        Ok(())
    }

    fn block(&self, address: u64) -> Block {
        self.blocks[self.flow.position(address)].expect("a jump's target starts a block")
    }

    /// Translates one step, after which the conditions `live` are needed.
    fn step(&mut self, index: usize, live: u8) -> Outcome {
        let step = &self.flow.steps[index];
        if let Some(&register) = self.case_registers.get(&step.inst.ip()) {
            let case = self.read_register(register)?;
            self.set(CASE, case);
        }
        if let Some(limit) = step.probe {
            let limit = self.read_register(limit)?;
            self.probes.push(limit);
            self.set(RSP, limit);
        }
        let is_conditional = step.inst.flow_control() == FlowControl::ConditionalBranch;
        match step.transfer {
            Transfer::Call(callee) => self.call(callee, false)?,
            Transfer::Plain if step.inst.near_branch_target() == 0 => self.operation()?,
            _ => {}
        }
        self.settle_flags()?;
        if self.flow.continues(index) && self.blocks[index + 1].is_none() {
            return Ok(());
        }
        self.save_conditions(live)?;
        match (step.transfer, &step.next[..]) {
            (Transfer::Plain, &[taken, other]) => {
                let condition = self.jump_condition()?;
                self.b.branch(condition, self.block(taken), self.block(other));
            }
            (Transfer::Plain | Transfer::Call(_), &[next]) => self.b.jump(self.block(next)),
            (Transfer::Plain | Transfer::Call(_) | Transfer::Trap, _) => self.trap(),
            (Transfer::Return, _) => self.leave(),
            (Transfer::TailCall(callee), next) => {
                if is_conditional {
                    let (condition, taken) = (self.jump_condition()?, self.b.block());
                    self.b.branch(condition, taken, self.block(next[0]));
                    self.b.start(taken);
                }
                self.tail_call(callee)?;
            }
            (Transfer::Switch(table), next) => {
                let (target, case) = (self.read(0)?, self.get(CASE));
                self.jumps.push((target, case, index));
                let (selector, default) = (self.cast(case, Type::I32), self.b.block());
                let blocks: Vec<Block> =
                    next.iter().map(|&to| self.block(to)).chain([default]).collect();
                let position = |to: &u64| next.partition_point(|other| other < to) as u32;
                let cases = self.flow.tables[table].targets.iter().map(position);
                self.b.switch(selector, &blocks, cases.chain([next.len() as u32]).collect());
                self.b.start(default);
                self.trap();
            }
            (Transfer::Computed, labels) => {
                let target = self.read(0)?;
                for &label in labels {
                    let (is_this, rest) = (self.op_int(Op::I32Eq, target, label), self.b.block());
                    self.b.branch(is_this, self.block(label), rest);
                    self.b.start(rest);
                }
                match self.flow.has_frame() {
                    true => self.trap(),
                    false => self.tail_call(Callee::Unknown)?,
                }
            }
        }
        Ok(())
    }

    pub(super) fn trap(&mut self) {
        self.b.terminate(Inst::plain(Op::Unreachable), &[], &[]);
    }
}

/// Whether `target` depends on nothing but `index`, constants and the address of `table`.
pub(super) fn reads_table(
    program: &Program<'_>,
    f: &Function,
    target: Value,
    index: Value,
    table: u64,
) -> bool {
    let (mut pending, mut seen) = (vec![target], rustc_hash::FxHashSet::default());
    while let Some(value) = pending.pop() {
        match f[value].op {
            _ if value == index || !seen.insert(value) => {}
            Op::Address if program.address(&f[value]) == Some(table) => {}
            Op::Address | Op::Param | Op::Pick => return false,
            _ => pending.extend(f.args(value)),
        }
    }
    true
}
