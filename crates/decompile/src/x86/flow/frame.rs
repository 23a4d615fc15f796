//! What a function's instructions show of its stack frame, before they are lifted.

use super::{Flow, Step};
use iced_x86::{Instruction, Mnemonic, Register};

impl Flow {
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
}
