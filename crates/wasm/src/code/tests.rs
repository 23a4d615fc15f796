//! The operator table and the recoder against `wasmparser`'s decoder and validator.

use super::*;
use crate::features::ACCEPTED;
use crate::validate::validate;
use phial_ir::{Imm, OpInfo, Type};
use wasmparser::{BinaryReader, OperatorsReader};

fn encoded(op: Op) -> Code {
    let mut inst = Inst::plain(op);
    let mut encoder = Encoder::default();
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

#[test]
fn reading_shortens_padded_integers_and_finds_every_index() {
    let pairs: [(&[u8], &[u8]); 9] = [
        (b"\x41\x80\x00\x1a", b"\x41\x00\x1a"),
        (b"\x41\xff\xff\x7f\x1a", b"\x41\x7f\x1a"),
        (b"\x42\xc0\x00\x1a\x42\xbf\x7f\x1a", b"\x42\xc0\x00\x1a\x42\xbf\x7f\x1a"),
        (b"\x43\x00\x00\x80\x7f\x1a", b"\x43\x00\x00\x80\x7f\x1a"),
        (b"\x02\x80\x00\x0c\x80\x00\x0b", b"\x02\x00\x0c\x00\x0b"),
        (b"\x41\x00\x28\x82\x00\x01\x1a", b"\x41\x00\x28\x02\x01\x1a"),
        (b"\x41\x00\x28\x02\x81\x00\x1a", b"\x41\x00\x28\x02\x01\x1a"),
        // The first memory needs no index, and the last that a module can have fits `MemArg`.
        (b"\x41\x00\x28\x42\x00\x01\x1a", b"\x41\x00\x28\x02\x01\x1a"),
        (b"\x41\x00\x28\x42\x63\x01\x1a", b"\x41\x00\x28\x42\x63\x01\x1a"),
    ];
    let body = |instrs: &[u8]| [&[0], instrs, &[opcode::END]].concat();
    let module = |instrs: &[u8], memory_count: usize| {
        use wasm_encoder::*;
        let (mut types, mut memories) = (TypeSection::new(), MemorySection::new());
        types.ty().function([], []);
        let (memory64, shared, maximum, page_size_log2) = Default::default();
        let memory = MemoryType { minimum: 1, maximum, memory64, shared, page_size_log2 };
        (0..memory_count).for_each(|_| _ = memories.memory(memory));
        let mut module = Module::new();
        module.section(&types).section(FunctionSection::new().function(0));
        module.section(&memories).section(CodeSection::new().raw(&body(instrs)));
        module.finish()
    };
    for (padded, shortest) in pairs {
        let (code, _) = validate::<Recoder>(&module(padded, 100), |_| Ok(())).unwrap().remove(0);
        assert_eq!(*code.bytes, body(shortest));
        assert_eq!(code, Code::recode(&body(padded), true));
    }
    assert!(crate::validate::check(&module(&[], 101)).is_err());
}
