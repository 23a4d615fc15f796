//! The IR as text, for tests and debugging.

use crate::{Function, Imm, Op, Value};
use std::fmt::{self, Display, Formatter};

/// Writes the items with commas between them, and `lead` before the first.
fn list<T: Display>(
    out: &mut Formatter<'_>,
    lead: &str,
    items: impl IntoIterator<Item = T>,
) -> fmt::Result {
    for (i, item) in items.into_iter().enumerate() {
        write!(out, "{}{item}", if i == 0 { lead } else { ", " })?;
    }
    Ok(())
}

impl Function {
    /// An instruction's operator and immediate, without its operands.
    pub fn display_operator(&self, value: Value) -> impl Display + '_ {
        fmt::from_fn(move |out| {
            let inst = &self[value];
            write!(out, "{}", inst.op)?;
            match inst.op.info().imm {
                _ if matches!(inst.op, Op::GetVar | Op::SetVar) => {
                    write!(out, " {}", inst.variable())
                }
                _ if inst.op == Op::Switch => {
                    write!(out, " {:?}", self.case_tables[inst.imm as usize])
                }
                Imm::Bare | Imm::Fence | Imm::Label => Ok(()),
                Imm::One(_) | Imm::Lane | Imm::HeapType => write!(out, " {}", inst.imm),
                Imm::Two(..) | Imm::Cast => {
                    write!(out, " {} {}", inst.index(), inst.second_index())
                }
                Imm::MemArg | Imm::MemArgLane => {
                    if inst.mem.memory != 0 {
                        write!(out, " memory={}", inst.mem.memory)?;
                    }
                    if inst.op.info().imm == Imm::MemArgLane {
                        write!(out, " lane={}", inst.mem.lane)?;
                    }
                    write!(out, " offset={}", inst.imm)
                }
                Imm::I32 => write!(out, " {}", inst.imm as i32),
                Imm::I64 => write!(out, " {}", inst.imm as i64),
                Imm::F32 => write!(out, " {:?}", f32::from_bits(inst.imm as u32)),
                Imm::F64 => write!(out, " {:?}", f64::from_bits(inst.imm)),
                Imm::V128 => write!(out, " {:#x}", self.vectors[inst.imm as usize]),
            }
        })
    }

    /// One instruction as text.
    pub fn display_inst(&self, value: Value) -> impl Display + '_ {
        fmt::from_fn(move |out| {
            if self[value].ty.arity() > 0 {
                write!(out, "{value}: {} = ", self[value].ty)?;
            }
            write!(out, "{}", self.display_operator(value))?;
            list(out, " ", self.args(value))
        })
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str("function (")?;
        list(out, "", &self.params)?;
        out.write_str(")")?;
        list(out, " -> ", &self.results)?;
        for block in self.blocks() {
            write!(out, "\n{block}:")?;
            if let Some(region) = self[block].region.expand() {
                write!(out, " in {region}")?;
            }
            list(out, " <- ", self.preds(block).iter().map(|edge| edge.block))?;
            for value in self.values(block) {
                write!(out, "\n    {}", self.display_inst(value))?;
            }
            list(out, " -> ", self.succs(block).iter().map(|edge| edge.block))?;
        }
        writeln!(out)
    }
}
