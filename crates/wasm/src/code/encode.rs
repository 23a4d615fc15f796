//! The encoder, driven by the operator table. It notes where it writes each index.

use super::{BlockType, Code, Instr, Mark, Ref, Role, opcode::*};
use crate::types::heap;
use phial_ir::{Imm, IndexKind, Inst, Op, OpInfo, Type};
use std::ops::Range;
use wasm_encoder::Encode;

/// The length of a signed LEB128 integer.
#[inline]
pub(crate) fn signed_size(value: i64) -> u32 {
    (65 - (value ^ (value >> 63)).leading_zeros()).div_ceil(7)
}

/// The length of an unsigned LEB128 integer.
#[inline]
pub(crate) fn unsigned_size(value: u64) -> u32 {
    (64 - (value | 1).leading_zeros()).div_ceil(7)
}

/// The length of the instruction for a constant number or vector.
#[inline]
pub(crate) fn constant_size(inst: &Inst) -> u32 {
    match inst.op {
        Op::I32Const => 1 + signed_size((inst.imm as i32).into()),
        Op::I64Const => 1 + signed_size(inst.imm as i64),
        Op::F32Const => 5,
        Op::F64Const => 9,
        _ => 18,
    }
}

#[inline(always)]
fn unsigned(out: &mut Vec<u8>, value: u64) {
    if value < 0x80 { out.push(value as u8) } else { value.encode(out) }
}

#[inline(always)]
fn signed(out: &mut Vec<u8>, value: i64) {
    if (-64..64).contains(&value) { out.push(value as u8 & 0x7f) } else { value.encode(out) }
}

#[inline]
pub(super) fn index(out: &mut Vec<u8>, index: u32, role: Role) {
    if role == Role::Signed { signed(out, index.into()) } else { unsigned(out, index.into()) }
}

/// Builds [`Code`].
#[derive(Default)]
pub(crate) struct Encoder {
    bytes: Vec<u8>,
    refs: Vec<Ref>,
    pub(super) marks: Vec<Mark>,
}

impl Encoder {
    pub fn with_capacity(bytes: usize) -> Encoder {
        let refs = Vec::with_capacity(bytes / 16);
        Encoder { bytes: Vec::with_capacity(bytes), refs, marks: Vec::new() }
    }

    pub fn finish(self) -> Code {
        let mention = |all, r: &Ref| all | u16::from(r.is_mention()) << r.kind as u16;
        let mentioned = self.refs.iter().fold(0, mention);
        Code { bytes: self.bytes.into(), refs: self.refs.into(), marks: self.marks, mentioned }
    }

    /// The code so far, after which this is empty and keeps its room.
    pub fn take(&mut self) -> Code {
        let (bytes, refs) = (self.bytes.to_vec(), self.refs.to_vec());
        self.bytes.clear();
        self.refs.clear();
        Encoder { bytes, refs, marks: std::mem::take(&mut self.marks) }.finish()
    }

    /// How many bytes have been written.
    #[inline]
    pub fn position(&self) -> usize {
        self.bytes.len()
    }

    /// Appends a part of other code, which splits no index.
    pub fn copy(&mut self, code: &Code, range: Range<usize>) {
        if !code.marks.is_empty() {
            self.copy_marks(code, range.clone());
        }
        let first = code.refs.partition_point(|r| (r.offset as usize) < range.start);
        let shift = (self.bytes.len() as u32).wrapping_sub(range.start as u32);
        let inside = code.refs[first..].iter().take_while(|r| (r.offset as usize) < range.end);
        self.refs.extend(inside.map(|&r| Ref { offset: r.offset.wrapping_add(shift), ..r }));
        self.bytes.extend_from_slice(&code.bytes[range]);
    }

    /// Appends encoded instructions that name no index.
    #[inline]
    pub fn raw(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
    }

    /// Writes the declarations that start a body.
    pub fn locals(&mut self, groups: &[(u32, Type)]) {
        self.u32(groups.len() as u32);
        for &(count, ty) in groups {
            self.u32(count);
            self.value_type(ty);
        }
    }

    #[inline(always)]
    pub fn instr(&mut self, instr: Instr<'_>) {
        match instr {
            Instr::Op(inst) => self.op(&inst),
            Instr::LocalGet(local) => self.with_u32(LOCAL_GET, local),
            Instr::LocalSet(local) => self.with_u32(LOCAL_SET, local),
            Instr::LocalTee(local) => self.with_u32(LOCAL_TEE, local),
            Instr::Br(label) => self.with_u32(BR, label),
            Instr::BrIf(label) => self.with_u32(BR_IF, label),
            Instr::Delegate(label) => self.with_u32(DELEGATE, label),
            Instr::Rethrow(label) => self.with_u32(RETHROW, label),
            Instr::Nop => self.bytes.push(NOP),
            Instr::Drop => self.bytes.push(DROP),
            Instr::Else => self.bytes.push(ELSE),
            Instr::End => self.bytes.push(END),
            Instr::Block(ty) => self.open(BLOCK, ty),
            Instr::Loop(ty) => self.open(LOOP, ty),
            Instr::If(ty) => self.open(IF, ty),
            Instr::Try(ty) => self.open(TRY, ty),
            Instr::Catch(None) => self.bytes.push(CATCH_ALL),
            Instr::Catch(Some(tag)) => {
                self.bytes.push(CATCH);
                self.index(IndexKind::Tag, tag, Role::Handler);
            }
            Instr::BrTable(labels) => {
                self.with_u32(BR_TABLE, labels.len() as u32 - 1);
                labels.iter().for_each(|&label| self.u32(label));
            }
            Instr::TryTable(ty, catches) => {
                self.open(TRY_TABLE, ty);
                self.u32(catches.len() as u32);
                for catch in catches {
                    self.bytes.push(u8::from(catch.tag.is_none()) << 1 | u8::from(catch.with_ref));
                    catch
                        .tag
                        .into_iter()
                        .for_each(|tag| self.index(IndexKind::Tag, tag, Role::Handler));
                    self.u32(catch.label);
                }
            }
            Instr::Vector(op, bytes) => {
                self.opcode(op);
                self.bytes.extend(bytes);
            }
            Instr::BrOn(inst, label) => self.br_on(&inst, label),
        }
    }

    #[inline]
    pub fn op(&mut self, inst: &Inst) {
        if inst.op == Op::Select && inst.ty.is_reference() {
            self.with_u32(TYPED_SELECT, 1);
            return self.value_type(inst.ty);
        }
        self.opcode(inst.op);
        match inst.op.info().imm {
            Imm::Bare => {}
            Imm::I32 => signed(&mut self.bytes, i64::from(inst.imm as i32)),
            Imm::I64 => signed(&mut self.bytes, inst.imm as i64),
            Imm::F32 => self.bytes.extend((inst.imm as u32).to_le_bytes()),
            Imm::F64 => self.bytes.extend(inst.imm.to_le_bytes()),
            Imm::One(kind) => self.index(kind, inst.index(), Role::Of(inst.op)),
            Imm::Two(first, second) => {
                self.index(first, inst.index(), Role::Of(inst.op));
                self.index(second, inst.second_index(), Role::Of(inst.op));
            }
            Imm::Lane | Imm::Fence => self.bytes.push(inst.imm as u8),
            Imm::HeapType => self.heap_type(inst.index()),
            kind @ (Imm::MemArg | Imm::MemArgLane) => {
                // Memory 0 has no index to renumber, so it is never removed or moved.
                if inst.mem.memory == 0 {
                    self.bytes.push(inst.mem.align);
                } else {
                    self.u32(u32::from(inst.mem.align) | EXPLICIT_MEMORY);
                    self.index(IndexKind::Memory, inst.mem.memory.into(), Role::Of(inst.op));
                }
                unsigned(&mut self.bytes, inst.imm);
                if kind == Imm::MemArgLane {
                    self.bytes.push(inst.mem.lane);
                }
            }
            Imm::V128 | Imm::Label | Imm::Cast => {
                unreachable!("{} has its own instruction", inst.op)
            }
        }
    }

    fn br_on(&mut self, inst: &Inst, label: u32) {
        self.opcode(inst.op);
        if inst.op.info().imm == Imm::Label {
            return self.u32(label);
        }
        let (from, to) = (Type::from_bits(inst.index()), Type::from_bits(inst.second_index()));
        self.with_u32(u8::from(!from.is_non_null()) | u8::from(!to.is_non_null()) << 1, label);
        self.heap_type(from.heap());
        self.heap_type(to.heap());
    }

    #[inline(always)]
    fn opcode(&mut self, op: Op) {
        match op.info().opcode {
            opcode @ ..=0xff => self.bytes.push(opcode as u8),
            OpInfo::NO_OPCODE => unreachable!("Wasm has no {op}"),
            opcode => self.with_u32((opcode >> 16) as u8, opcode & 0xffff),
        }
    }

    #[inline(always)]
    fn u32(&mut self, value: u32) {
        unsigned(&mut self.bytes, value.into());
    }

    #[inline(always)]
    fn with_u32(&mut self, byte: u8, value: u32) {
        self.bytes.push(byte);
        self.u32(value);
    }

    #[inline]
    pub fn index(&mut self, kind: IndexKind, value: u32, role: Role) {
        if kind != IndexKind::Number {
            self.refs.push(Ref { offset: self.bytes.len() as u32, index: value, kind, role });
        }
        index(&mut self.bytes, value, role);
    }

    #[inline]
    fn open(&mut self, opcode: u8, ty: BlockType) {
        self.bytes.push(opcode);
        match ty {
            BlockType::Empty => self.bytes.push(EMPTY_TYPE),
            BlockType::Value(ty) => self.value_type(ty),
            BlockType::Func(ty) => self.index(IndexKind::Type, ty, Role::Signed),
        }
    }

    pub fn value_type(&mut self, ty: Type) {
        if let Some(&(_, code)) = NUMBER_TYPES.iter().find(|number| number.0 == ty) {
            return self.bytes.push(code);
        }
        if ty.is_non_null() {
            self.bytes.push(REF_TYPE);
        } else if heap::index(ty.heap()).is_some() {
            self.bytes.push(REF_NULL_TYPE);
        }
        self.heap_type(ty.heap());
    }

    fn heap_type(&mut self, heap: u32) {
        match heap::index(heap) {
            Some(ty) => self.index(IndexKind::Type, ty, Role::Signed),
            None => self.bytes.push(heap as u8),
        }
    }
}
