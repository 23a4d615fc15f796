//! Recognizes the jumps through a table that `switch` compiles to.
//!
//! ```text
//! lea rdx, [table]; movsxd rax, [rdx + rdi*4]; add rax, rdx; jmp rax
//! jmp [table + rdi*8]
//! ```
//!
//! A table ends at the next thing that the program mentions, or where its entries stop being
//! instructions of the function. One case too many is harmless, so no bound has to be proved.

use super::flow::{Flow, Map, Preds};
use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register};

/// The most cases that a table may have.
const MAX_CASES: u64 = 1 << 16;

pub(super) struct JumpTable {
    pub address: u64,
    /// The instruction that reads the index, and the register that holds it then.
    pub index: (u64, Register),
    pub targets: Vec<u64>,
}

struct Search<'a> {
    flow: &'a Flow,
    preds: &'a Preds,
}

impl Search<'_> {
    fn inst(&self, step: usize) -> &Instruction {
        &self.flow.steps[step].inst
    }

    /// The one step that gives `register` its value at `step`.
    fn source(&self, step: usize, register: Register) -> Option<usize> {
        match self.flow.definitions(self.preds, step, register.full_register())[..] {
            [only] => only,
            _ => None,
        }
    }

    /// The addresses that `register` may hold at `step`, with `None` for any other value.
    fn addresses(&self, step: usize, register: Register) -> Vec<Option<u64>> {
        let (mut found, mut pending) = (Vec::new(), vec![(step, register, 0)]);
        while let Some((step, register, depth)) = pending.pop() {
            for source in self.flow.definitions(self.preds, step, register) {
                match source.map(|source| (source, self.inst(source))) {
                    Some((_, i)) if i.code() == Code::Lea_r64_m && i.is_ip_rel_memory_operand() => {
                        found.push(Some(i.ip_rel_memory_address()));
                    }
                    Some((source, i))
                        if i.mnemonic() == Mnemonic::Mov
                            && i.op1_register().is_gpr64()
                            && depth < 2 =>
                    {
                        pending.push((source, i.op1_register(), depth + 1));
                    }
                    _ => found.push(None),
                }
            }
        }
        found
    }

    /// The table that the jump at `step` goes through, the size of its entries, the step that
    /// reads its index and the register of that. Lifting checks the address that is guessed here.
    fn table(&self, jump: usize) -> Option<(u64, usize, usize, Register)> {
        let step = match self.inst(jump).op0_kind() {
            OpKind::Register => self.source(jump, self.inst(jump).op0_register())?,
            _ => jump,
        };
        let inst = self.inst(step);
        if inst.memory_index_scale() == 8 && inst.memory_base() == Register::None {
            let is_load = step == jump || inst.code() == Code::Mov_r64_rm64;
            return is_load.then(|| (inst.memory_displacement64(), 8, step, inst.memory_index()));
        }
        let (a, b) = match inst.mnemonic() {
            Mnemonic::Add => (inst.op0_register(), inst.op1_register()),
            Mnemonic::Lea => (inst.memory_base(), inst.memory_index()),
            _ => return None,
        };
        [(a, b), (b, a)].into_iter().find_map(|(distance, base)| {
            let mut load = self.source(step, distance).filter(|_| base.is_gpr64())?;
            if self.inst(load).mnemonic() == Mnemonic::Cdqe {
                load = self.source(load, Register::RAX)?;
            }
            let inst = self.inst(load);
            let (reader, index) = match inst.memory_index_scale() {
                _ if inst.op1_kind() != OpKind::Memory || inst.memory_displacement64() != 0 => None,
                4 => Some((load, inst.memory_index())),
                // Unoptimized code scales the index first.
                _ => [inst.memory_base(), inst.memory_index()].into_iter().find_map(|part| {
                    let lea = self.source(load, part)?;
                    let inst = self.inst(lea);
                    (inst.mnemonic() == Mnemonic::Lea && inst.memory_index_scale() == 4)
                        .then(|| (lea, inst.memory_index()))
                }),
            }?;
            let address = self.addresses(step, base).into_iter().flatten().next()?;
            Some((address, 4, reader, index))
        })
    }

    /// How many cases the comparison that guards `step` lets through.
    fn bound(&self, mut step: usize) -> Option<u64> {
        let mut is_guarded = false;
        for _ in 0..12 {
            let &[pred] = &self.preds[step][..] else { return None };
            let inst = self.inst(pred);
            is_guarded |= matches!(inst.mnemonic(), Mnemonic::Ja | Mnemonic::Jbe);
            if is_guarded && matches!(inst.mnemonic(), Mnemonic::Cmp | Mnemonic::Sub) {
                return inst.try_immediate(1).ok()?.checked_add(1);
            }
            step = pred;
        }
        None
    }
}

/// The table of the indirect jump that is step `jump`.
pub(super) fn recognize(
    map: Map<'_>,
    flow: &Flow,
    preds: &Preds,
    jump: usize,
) -> Option<JumpTable> {
    let search = Search { flow, preds };
    let (address, size, reader, register) = search.table(jump)?;
    let (own, here) = (map.extent(flow.entry), map.extent(search.inst(jump).ip()));
    let target = |case: u64| {
        let entry = map.image.number(address + case * size as u64, size)?;
        let to = if size == 4 { address.wrapping_add_signed((entry as i32).into()) } else { entry };
        // A case that cannot happen may point just past the function.
        let is_inside = [&own, &here].iter().any(|part| part.start < to && to <= part.end);
        // A cold part with no frame looks like a function, until this table names it.
        let is_cold = || {
            map.entries.cold.contains(&map.extent(to).start)
                || size == 4 && !map.entries.called.contains(&to)
        };
        (is_inside || map.entries.is_boundary(to) && is_cold()).then_some(to)
    };
    if map.image.role(address) != super::image::Role::Constant {
        return None;
    }
    let next = map.entries.mentioned.range(address + 1..).next();
    let room = next.map_or(MAX_CASES, |next| (next - address) / size as u64);
    let count = room.max(search.bound(reader).unwrap_or(0)).min(MAX_CASES);
    let targets: Vec<u64> = (0..count).map_while(target).collect();
    let index = (search.inst(reader).ip(), register);
    (!targets.is_empty() && register.is_gpr64()).then_some(JumpTable { address, index, targets })
}
