//! The decoder, driven by the operator table. It only ever sees code that has been validated.

use super::{BlockType, Catch, Instr, opcode::*};
use crate::types::heap;
use phial_ir::{Imm, IndexKind, Inst, Op, OpInfo, Type};
use smallvec::SmallVec;

/// The operator of each opcode: one row without a prefix, then one for each prefix.
static OPERATORS: [[Op; 0x120]; 5] = {
    let mut table = [[Op::Nop; 0x120]; 5];
    let mut i = 0;
    // A later row wins, so a call's opcode gives the plain call and not the invoke.
    while i < Op::ALL.len() {
        let opcode = Op::ALL[i].info().opcode;
        if opcode != OpInfo::NO_OPCODE {
            let row = (opcode >> 16).saturating_sub(FIRST_PREFIX as u32 - 1);
            table[row as usize][opcode as u16 as usize] = Op::ALL[i];
        }
        i += 1;
    }
    table
};

/// Reads instructions from valid code.
pub(crate) struct Decoder<'a> {
    bytes: &'a [u8],
    position: usize,
    /// The lists of the last instructions that had them.
    labels: Option<Vec<u32>>,
    catches: Option<Vec<Catch>>,
}

impl<'a> Decoder<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Decoder<'a> {
        Decoder { bytes, position: 0, labels: None, catches: None }
    }

    /// A decoder at the first instruction of a body, past the declarations.
    #[inline(always)]
    pub fn after_locals(body: &'a [u8]) -> Decoder<'a> {
        let mut decoder = Decoder::new(body);
        decoder.locals();
        decoder
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.position == self.bytes.len()
    }

    /// How many bytes have been read.
    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    /// Goes on at a later instruction, and gives the bytes before it.
    #[inline]
    pub fn skip_to(&mut self, position: usize) -> &'a [u8] {
        &self.bytes[std::mem::replace(&mut self.position, position)..position]
    }

    /// Reads the declarations that start a body, as counts and types.
    #[inline]
    pub fn locals(&mut self) -> SmallVec<[(u32, Type); 4]> {
        self.aside(|it| (0..it.u32()).map(|_| (it.u32(), it.value_type())).collect())
    }

    /// Reads the declarations that start a body, and counts the locals.
    #[inline]
    pub fn local_count(&mut self) -> usize {
        self.locals().iter().map(|&(count, _)| count as usize).sum()
    }

    #[inline(always)]
    pub fn next(&mut self) -> Instr<'_> {
        let plain = |byte: u8| OPERATORS[0][usize::from(byte)];
        let op = match self.byte() {
            LOCAL_GET => return Instr::LocalGet(self.u32()),
            LOCAL_SET => return Instr::LocalSet(self.u32()),
            LOCAL_TEE => return Instr::LocalTee(self.u32()),
            // The usual operators know their immediate here, which saves an indirect jump.
            byte @ FIRST_ACCESS..=LAST_ACCESS => return self.operator(plain(byte), Imm::MemArg),
            byte @ FIRST_NUMERIC..=LAST_NUMERIC => return self.operator(plain(byte), Imm::Bare),
            CALL => return self.operator(Op::Call, Imm::One(IndexKind::Func)),
            I32_CONST => return self.operator(Op::I32Const, Imm::I32),
            NOP => return Instr::Nop,
            DROP => return Instr::Drop,
            BLOCK => return Instr::Block(self.block_type()),
            LOOP => return Instr::Loop(self.block_type()),
            IF => return Instr::If(self.block_type()),
            ELSE => return Instr::Else,
            END => return Instr::End,
            BR => return Instr::Br(self.u32()),
            BR_IF => return Instr::BrIf(self.u32()),
            BR_TABLE => return Instr::BrTable(self.br_table()),
            TRY_TABLE => return Instr::TryTable(self.block_type(), self.catches()),
            TRY => return Instr::Try(self.block_type()),
            CATCH => return Instr::Catch(Some(self.u32())),
            CATCH_ALL => return Instr::Catch(None),
            DELEGATE => return Instr::Delegate(self.u32()),
            RETHROW => return Instr::Rethrow(self.u32()),
            TYPED_SELECT => {
                self.u32();
                return Instr::Op(Inst::new(Op::Select, self.aside(Self::value_type), 0));
            }
            prefix @ FIRST_PREFIX.. => {
                OPERATORS[usize::from(prefix - FIRST_PREFIX) + 1][self.u32() as usize]
            }
            byte => plain(byte),
        };
        self.operator(op, op.info().imm)
    }

    #[inline(always)]
    fn operator(&mut self, op: Op, imm: Imm) -> Instr<'static> {
        let mut inst = Inst::plain(op);
        match imm {
            Imm::Bare => {}
            Imm::I32 => inst.imm = u64::from(self.signed() as u32),
            Imm::I64 => inst.imm = self.signed() as u64,
            Imm::F32 => inst.imm = u64::from(u32::from_le_bytes(self.array())),
            Imm::F64 => inst.imm = u64::from_le_bytes(self.array()),
            Imm::One(_) => inst.imm = u64::from(self.u32()),
            Imm::Two(..) => inst.imm = Inst::pair(self.u32(), self.u32()),
            Imm::Lane | Imm::Fence => inst.imm = u64::from(self.byte()),
            Imm::HeapType => inst.imm = u64::from(self.heap_type()),
            kind @ (Imm::MemArg | Imm::MemArgLane) => {
                let flags = self.u32();
                inst.mem.align = (flags & !EXPLICIT_MEMORY) as u8;
                if flags & EXPLICIT_MEMORY != 0 {
                    inst.mem.memory = self.u32() as u8;
                }
                inst.imm = self.leb128().0;
                if kind == Imm::MemArgLane {
                    inst.mem.lane = self.byte();
                }
            }
            Imm::V128 => return Instr::Vector(op, self.array()),
            Imm::Label => return Instr::BrOn(inst, self.u32()),
            Imm::Cast => {
                let (nullable, label) = (self.byte(), self.u32());
                let from = Type::reference(self.heap_type(), nullable & 1 != 0);
                let to = Type::reference(self.heap_type(), nullable & 2 != 0);
                inst.imm = Inst::pair(from.to_bits(), to.to_bits());
                return Instr::BrOn(inst, label);
            }
        }
        Instr::Op(inst)
    }

    /// Reads something rare with a second decoder. As no call ever gets this one's address, its
    /// position can stay in a register.
    #[inline(always)]
    fn aside<T>(&mut self, read: impl FnOnce(&mut Decoder<'a>) -> T) -> T {
        #[inline(never)]
        fn at<'a, T>(
            bytes: &'a [u8],
            position: usize,
            read: impl FnOnce(&mut Decoder<'a>) -> T,
        ) -> (T, usize) {
            let mut decoder = Decoder { position, ..Decoder::new(bytes) };
            (read(&mut decoder), decoder.position)
        }
        let result;
        (result, self.position) = at(self.bytes, self.position, read);
        result
    }

    #[inline(always)]
    fn byte(&mut self) -> u8 {
        self.position += 1;
        self.bytes[self.position - 1]
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> [u8; N] {
        *self.skip_to(self.position + N).first_chunk().expect("that many were skipped")
    }

    /// The bits of an integer, and how many were written. Unlike a general reader it checks nothing.
    #[inline(always)]
    fn leb128(&mut self) -> (u64, u32) {
        let mut byte = self.byte();
        let (mut bits, mut count) = (u64::from(byte & 0x7f), 7);
        while byte >= 0x80 {
            byte = self.byte();
            bits |= u64::from(byte & 0x7f) << count;
            count += 7;
        }
        (bits, count)
    }

    #[inline(always)]
    fn u32(&mut self) -> u32 {
        self.leb128().0 as u32
    }

    #[inline(always)]
    fn signed(&mut self) -> i64 {
        let (bits, count) = self.leb128();
        let unused = u64::BITS.saturating_sub(count);
        (bits << unused) as i64 >> unused
    }

    #[inline(always)]
    fn br_table(&mut self) -> &[u32] {
        let labels = self.aside(|it| (0..=it.u32()).map(|_| it.u32()).collect());
        self.labels.insert(labels)
    }

    #[inline(always)]
    fn catches(&mut self) -> &[Catch] {
        let catch = |it: &mut Decoder<'_>| {
            let kind = it.byte();
            let (tag, label) = ((kind & 2 == 0).then(|| it.u32()), it.u32());
            Catch { tag, with_ref: kind & 1 != 0, label }
        };
        let catches = self.aside(|it| (0..it.u32()).map(|_| catch(it)).collect());
        self.catches.insert(catches)
    }

    #[inline(always)]
    fn heap_type(&mut self) -> u32 {
        match self.signed() {
            code @ ..0 => code as u32 & 0x7f,
            index => heap::defined(index as u32),
        }
    }

    fn value_type(&mut self) -> Type {
        let code = self.byte();
        match NUMBER_TYPES.iter().find(|number| number.1 == code) {
            Some(&(ty, _)) => ty,
            None if code == REF_TYPE || code == REF_NULL_TYPE => {
                Type::reference(self.heap_type(), code == REF_NULL_TYPE)
            }
            None => Type::reference(code.into(), true),
        }
    }

    #[inline(always)]
    fn block_type(&mut self) -> BlockType {
        if self.bytes[self.position] == EMPTY_TYPE {
            self.position += 1;
            return BlockType::Empty;
        }
        self.aside(|it| match it.bytes[it.position] {
            EMPTY_TYPE..0x80 => BlockType::Value(it.value_type()),
            _ => BlockType::Func(it.signed() as u32),
        })
    }
}
