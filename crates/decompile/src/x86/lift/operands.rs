//! Reads and writes an instruction's operands.
//!
//! A value of 8 or 16 bits is an `i32` whose other bits mean nothing.

use super::{Lifter, Outcome, UNSUPPORTED};
use crate::x86::emit::Emit;
use crate::x86::entries::immediate_address;
use crate::x86::image::{Form, Role};
use crate::x86::program::Place;
use crate::x86::registers::{self, HIGH, LOW, RSP};
use iced_x86::{Mnemonic, OpKind, Register};
use phial_ir::{Op, Type, Value};

/// Where the stack protector's canary is, from the thread pointer.
const CANARY: u64 = 0x28;

/// The type that holds an integer of `bits` bits.
pub(super) fn integer_type(bits: u32) -> Type {
    if bits == 64 { Type::I64 } else { Type::I32 }
}

fn is_high_byte(register: Register) -> bool {
    matches!(register, Register::AH | Register::CH | Register::DH | Register::BH)
}

impl Lifter<'_> {
    /// The width of an operand; an immediate has that of the first.
    pub(super) fn bits(&self, operand: u32) -> u32 {
        8 * match self.inst.op_kind(operand) {
            OpKind::Register => self.inst.op_register(operand).size(),
            OpKind::Memory => self.inst.memory_size().size(),
            _ if operand > 0 => return self.bits(0),
            _ => 8,
        } as u32
    }

    pub(super) fn is_memory(&self, operand: u32) -> bool {
        self.inst.op_kind(operand) == OpKind::Memory
    }

    /// Whether the first two operands are one register.
    pub(super) fn is_same_register(&self) -> bool {
        let register = self.inst.op0_register();
        register != Register::None && register == self.inst.op1_register()
    }

    pub(super) fn read_register(&mut self, register: Register) -> Outcome<Value> {
        let whole = self.get(registers::index(register).ok_or(UNSUPPORTED)?);
        let value = self.cast(whole, if register.size() < 8 { Type::I32 } else { Type::I64 });
        Ok(self.op_int(Op::I32ShrU, value, if is_high_byte(register) { 8 } else { 0 }))
    }

    pub(super) fn write_register(&mut self, register: Register, value: Value) -> Outcome {
        let index = registers::index(register).filter(|_| register.is_gpr()).ok_or(UNSUPPORTED)?;
        let whole = if register.size() < 4 {
            let (old, shift) = (self.get(index), if is_high_byte(register) { 8 } else { 0 });
            self.merge(old, value, shift, 8 * register.size() as u32)
        } else {
            self.cast(value, Type::I64)
        };
        if index == RSP {
            self.stack_pointers.push(whole);
        }
        self.set(index, whole);
        Ok(())
    }

    pub(super) fn read(&mut self, operand: u32) -> Outcome<Value> {
        let bits = self.bits(operand);
        match self.inst.op_kind(operand) {
            OpKind::Register => self.read_register(self.inst.op_register(operand)),
            OpKind::Memory => self.read_memory(0, bits),
            _ => match immediate_address(self.program.map.image, &self.inst, operand) {
                // In a fixed executable the whole address fits in half a register.
                Some(address) if bits == 64 || self.inst.mnemonic() == Mnemonic::Mov => {
                    self.address_of(address, true)
                }
                Some(_) => Err("computes with half an address"),
                None => {
                    let value = self.inst.try_immediate(operand).map_err(|_| UNSUPPORTED)?;
                    Ok(self.constant(integer_type(bits), value))
                }
            },
        }
    }

    pub(super) fn write(&mut self, operand: u32, value: Value) -> Outcome {
        match self.inst.op_kind(operand) {
            OpKind::Memory => self.write_memory(0, self.bits(operand), value),
            _ => self.write_register(self.inst.op_register(operand), value),
        }
    }

    /// The value of a pointer to `address`. One that is only `computed` may be past an array.
    fn address_of(&mut self, address: u64, computed: bool) -> Outcome<Value> {
        let image = self.program.map.image;
        let moved = || image.follow(image.destination(address), computed);
        let address = image.thread_pairs.get(&address).copied().unwrap_or_else(moved);
        match self.program.place(address) {
            _ if address == 0 => Ok(self.constant(Type::I64, 0)),
            Some(Place::Near(symbol, offset)) => Ok(self.inst(symbol.address(offset), &[])),
            Some(Place::Label) => Ok(self.constant(Type::I64, address)),
            None => Err("names an address outside the file's data"),
        }
    }

    fn thread_pointer(&mut self) -> Outcome<Value> {
        self.address_of(self.program.map.image.thread_pointer, false)
    }

    /// The address of the memory operand, if no register has a part in it.
    fn fixed_address(&self) -> Option<u64> {
        let inst = &self.inst;
        let has_registers = (inst.memory_base(), inst.memory_index()) != Default::default();
        let is_fixed = inst.is_ip_rel_memory_operand() || !has_registers;
        (is_fixed && inst.memory_segment() != Register::FS).then(|| inst.memory_displacement64())
    }

    /// The address of the memory operand, as a value and an offset.
    pub(super) fn place(&mut self) -> Outcome<(Value, u64)> {
        if self.place.is_none() {
            self.place = Some(self.compute_place()?);
        }
        self.place.ok_or(UNSUPPORTED)
    }

    /// The address of the memory operand.
    pub(super) fn address(&mut self) -> Outcome<Value> {
        let (base, offset) = self.place()?;
        Ok(self.op_int(Op::I32Add, base, offset))
    }

    fn compute_place(&mut self) -> Outcome<(Value, u64)> {
        let (inst, image) = (self.inst, self.program.map.image);
        let (base, index) = (inst.memory_base(), inst.memory_index());
        let (mut offset, is_lea) = (inst.memory_displacement64(), inst.mnemonic() == Mnemonic::Lea);
        let is_threaded = inst.memory_segment() == Register::FS && !is_lea;
        if inst.memory_segment() == Register::GS || index.is_vector_register() {
            return Err(UNSUPPORTED);
        }
        let has_registers = (base, index) != Default::default();
        if inst.is_ip_rel_memory_operand() {
            let is_table = matches!(image.role(offset), Role::Code | Role::Offsets | Role::Unwind);
            return match is_table && !is_lea {
                true => Err("reads or writes what is not the file's data"),
                false => Ok((self.address_of(offset, is_lea)?, 0)),
            };
        }
        let is_narrow = is_lea && self.bits(0) < 64 && image.form == Form::Fixed;
        let mut sum = None;
        if !is_narrow && image.is_address(inst.ip()..inst.next_ip(), offset, has_registers) {
            sum = Some(self.address_of(std::mem::take(&mut offset), is_lea || has_registers)?);
        } else if is_threaded && !has_registers && offset as i64 >= 0 {
            return Err("uses the thread's control block");
        } else if is_threaded && !has_registers {
            return Ok((self.address_of(image.thread_pointer.wrapping_add(offset), false)?, 0));
        }
        if is_threaded && image.thread_pointer != 0 {
            sum = Some(self.thread_pointer()?);
        }
        let mut scale = u64::from(inst.memory_index_scale());
        if base == index {
            scale += 1;
        } else if base != Register::None {
            let mut value = self.get(registers::index(base).ok_or(UNSUPPORTED)?);
            // The displacement says which array of the frame is meant.
            if matches!(base, Register::RSP | Register::RBP) && index != Register::None {
                value = self.op_int(Op::I32Add, value, std::mem::take(&mut offset));
            }
            sum = Some(sum.map_or(value, |sum| self.op(Op::I32Add, &[sum, value])));
        }
        if index != Register::None {
            let value = self.get(registers::index(index).ok_or(UNSUPPORTED)?);
            let value = self.op_int(Op::I32Mul, value, scale);
            sum = Some(sum.map_or(value, |sum| self.op(Op::I32Add, &[sum, value])));
        }
        let sum = sum.unwrap_or_else(|| self.constant(Type::I64, 0));
        if base.is_gpr32() || index.is_gpr32() {
            let whole = self.op_int(Op::I32Add, sum, offset);
            return Ok((self.op_int(Op::I32And, whole, u32::MAX.into()), 0));
        }
        Ok(if offset >> 31 == 0 {
            (sum, offset)
        } else {
            (self.op_int(Op::I32Add, sum, offset), 0)
        })
    }

    pub(super) fn load(&mut self, address: Value, offset: u64, bits: u32) -> Outcome<Value> {
        let op = match bits {
            8 => Op::I32Load8U,
            16 => Op::I32Load16U,
            32 => Op::I32Load,
            64 => Op::I64Load,
            _ => return Err(UNSUPPORTED),
        };
        Ok(self.with(op, offset, &[address]))
    }

    pub(super) fn store(
        &mut self,
        address: Value,
        offset: u64,
        bits: u32,
        value: Value,
    ) -> Outcome {
        let op = match bits {
            8 => Op::I32Store8,
            16 => Op::I32Store16,
            32 => Op::I32Store,
            64 => Op::I64Store,
            _ => return Err(UNSUPPORTED),
        };
        if bits < 64 && self.function()[value].op == Op::Address {
            return Err("stores half an address");
        }
        let value = self.cast(value, integer_type(bits));
        self.with(op, offset, &[address, value]);
        Ok(())
    }

    /// Reads `bits` bits at `extra` bytes into the memory operand.
    pub(super) fn read_memory(&mut self, extra: u64, bits: u32) -> Outcome<Value> {
        let (inst, image) = (self.inst, self.program.map.image);
        let fixed = self.fixed_address().map(|address| address.wrapping_add(extra));
        if let Some(slot) = fixed.filter(|&slot| image.role(slot) == Role::Offsets && bits == 64) {
            if let Some(&variable) = image.thread_offsets.get(&slot) {
                let address = self.address_of(variable, false)?;
                let pointer = self.thread_pointer()?;
                return Ok(self.op(Op::I32Sub, &[address, pointer]));
            }
            let target = image.pointers.get(&slot).ok_or("needs an address chosen at load time")?;
            return self.address_of(*target, false);
        }
        if inst.memory_segment() == Register::FS
            && (inst.memory_base(), inst.memory_index(), bits)
                == (Register::None, Register::None, 64)
        {
            match inst.memory_displacement64() {
                0 => return self.thread_pointer(),
                CANARY => return Ok(self.marker(registers::SAVED)),
                _ => {}
            }
        }
        let (address, offset) = self.place()?;
        self.load(address, offset + extra, bits)
    }

    /// The same, but a constant that the compiler put in memory is a constant again.
    pub(super) fn read_literal(&mut self, extra: u64, bits: u32) -> Outcome<Value> {
        let (image, address) = (self.program.map.image, self.fixed_address());
        let address = address.map(|address| image.follow(address, false).wrapping_add(extra));
        match address.and_then(|address| image.constant(address, bits as usize / 8)) {
            Some(number) => Ok(self.constant(integer_type(bits), number)),
            None => self.read_memory(extra, bits),
        }
    }

    pub(super) fn write_memory(&mut self, extra: u64, bits: u32, value: Value) -> Outcome {
        let (address, offset) = self.place()?;
        self.store(address, offset + extra, bits, value)
    }

    /// The variable of the low half of a vector operand.
    fn vector_register(&self, operand: u32) -> Outcome<usize> {
        let register = self.inst.op_register(operand);
        registers::index(register).filter(|_| register.is_xmm()).ok_or(UNSUPPORTED)
    }

    /// The low `ty` of a vector, general or memory operand.
    pub(super) fn read_low(&mut self, operand: u32, ty: Type) -> Outcome<Value> {
        let value = match self.is_memory(operand) {
            true => {
                self.read_literal(0, if matches!(ty, Type::I32 | Type::F32) { 32 } else { 64 })?
            }
            false => self.read(operand)?,
        };
        Ok(self.cast(value, ty))
    }

    /// Writes the low bits of the first operand, a vector register, and leaves the rest.
    pub(super) fn write_low(&mut self, value: Value) -> Outcome {
        let register = self.vector_register(0)?;
        let value = match self.ty(value) {
            Type::I32 | Type::F32 => {
                let old = self.get(register);
                self.merge(old, value, 0, 32)
            }
            _ => self.cast(value, Type::I64),
        };
        self.set(register, value);
        Ok(())
    }

    pub(super) fn read_high(&mut self, operand: u32) -> Outcome<Value> {
        Ok(self.get(self.vector_register(operand)? + HIGH - LOW))
    }

    pub(super) fn write_high(&mut self, value: Value) -> Outcome {
        self.set(self.vector_register(0)? + HIGH - LOW, value);
        Ok(())
    }

    /// Both halves of a vector operand. Past the end of a short one in memory are zeros.
    pub(super) fn read_halves(&mut self, operand: u32) -> Outcome<[Value; 2]> {
        if !self.is_memory(operand) {
            return Ok([self.get(self.vector_register(operand)?), self.read_high(operand)?]);
        }
        let bits = self.bits(operand);
        let low = self.read_literal(0, bits.min(64))?;
        let high = if bits > 64 { self.read_literal(8, 64)? } else { self.constant(Type::I64, 0) };
        Ok([self.cast(low, Type::I64), high])
    }

    pub(super) fn write_halves(&mut self, [low, high]: [Value; 2]) -> Outcome {
        if self.is_memory(0) {
            self.write_memory(0, 64, low)?;
            return self.write_memory(8, 64, high);
        }
        self.write_low(low)?;
        self.write_high(high)
    }
}
