//! The operator table against `wasmparser`'s decoder and validator.

use super::*;
use crate::features::ACCEPTED;
use phial_ir::{Imm, OpInfo};
use wasmparser::{BinaryReader, OperatorsReader};

fn encoded(op: Op) -> Code {
    let mut inst = Inst::plain(op);
    let mut encoder = Encoder::with_capacity(0);
    encoder.instr(match op.info().imm {
        Imm::V128 => Instr::Vector(op, [0; 16]),
        Imm::Label | Imm::Cast => {
            let any = Type::reference(crate::types::heap::ANY, true).to_bits();
            inst.imm = Inst::pair(any, any);
            Instr::BrOn(inst, 0)
        }
        Imm::HeapType => Instr::Op(Inst::new(op, Type::ANY, crate::types::heap::ANY.into())),
        _ => Instr::Op(inst),
    });
    encoder.finish()
}

fn wasm_operators() -> impl Iterator<Item = Op> {
    let is_own = |op: &Op| op.info().opcode != OpInfo::NO_OPCODE && op.first_pad() != Some(1);
    Op::ALL.iter().copied().filter(is_own)
}

#[test]
fn every_opcode_is_the_standard_one_and_decodes_again() {
    for op in wasm_operators() {
        let code = encoded(op);
        let mut reader = OperatorsReader::new(BinaryReader::new(&code.bytes, 0));
        let parsed = format!("{:?}", reader.read().unwrap());
        assert_eq!(parsed.split(' ').next().unwrap(), format!("{op:?}"));
        assert!(reader.eof(), "{op}");
        assert_eq!(Code::recode(&code.bytes, false), code);
    }
}

#[test]
fn every_accepted_operator_has_a_row() {
    macro_rules! names {
        ($(@$proposal:ident $op:ident $({ $($field:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
            [$((stringify!($proposal), stringify!($op))),*]
        };
    }
    let structured = "Nop Block Loop If Else End Br BrIf BrTable Drop LocalGet LocalSet LocalTee \
        TypedSelect TypedSelectMulti TryTable Try Catch CatchAll Delegate Rethrow";
    let mut known: Vec<String> = wasm_operators().map(|op| format!("{op:?}")).collect();
    known.extend(structured.split(' ').map(String::from));
    for (proposal, name) in wasmparser::for_each_operator!(names) {
        let feature = wasmparser::WasmFeatures::from_name(&proposal.to_uppercase());
        let is_accepted = feature.is_none_or(|feature| ACCEPTED.contains(feature));
        assert_eq!(known.iter().any(|known| known == name), is_accepted, "{name}");
    }
}
