//! Liveness of bits: which bits of each value anything depends on, and which can be set at all.
//!
//! For a vector, the demand has one bit for each byte.

use super::emit::{in_order, mask, origin};
use super::registers::{SAVED, UNDEFINED};
use crate::query::is_test;
use phial_ir::Op::*;
use phial_ir::{Function, Table, Type, Value};
use phial_passes::{access_size, narrow};

/// A mask for each value.
pub(super) type Bits = Table<Value, u64>;

/// Every bit of a type.
pub(super) fn all(ty: Type) -> u64 {
    match ty {
        Type::I32 | Type::F32 => mask(32),
        Type::V128 => mask(16),
        _ => u64::MAX,
    }
}

/// Every bit up to the highest that is set.
fn up_to(bits: u64) -> u64 {
    mask(64 - bits.leading_zeros())
}

/// The demand of each value. `interface` says what a call or a return wants of an operand.
pub(super) fn demanded(f: &Function, interface: impl Fn(Value, usize) -> u64) -> Bits {
    let (mut demand, mut is_pending) = (f.value_table(0), f.value_table(false));
    let mut pending = Vec::new();
    for block in f.blocks() {
        f[block]
            .insts
            .iter()
            .filter(|&&v| f[v].effects.is_observable())
            .for_each(|&v| pending.push(v));
    }
    while let Some(user) = pending.pop() {
        is_pending[user] = false;
        for (operand, &arg) in f.args(user).iter().enumerate() {
            let wanted = match f[user].op {
                Call | Return => interface(user, operand),
                Pick => 0,
                _ => of_operand(f, user, operand, demand[user]),
            } & all(f[arg].ty);
            if wanted & !demand[arg] != 0 {
                demand[arg] |= wanted;
                if !std::mem::replace(&mut is_pending[arg], true) {
                    pending.push(arg);
                }
            }
        }
    }
    demand
}

/// The bits of an operand that decide the bits `wanted` of `user`.
fn of_operand(f: &Function, user: Value, operand: usize, wanted: u64) -> u64 {
    let (inst, args) = (&f[user], f.args(user));
    let other = || f.number(origin(f, args[1 - operand]));
    let (every, width) = (all(inst.ty), all(inst.ty).count_ones());
    let count = || other().map(|count| count as u32 % width);
    let lane = || mask(lane_size(inst.op)) << (lane_size(inst.op) * inst.index());
    let with_sign = |bits: u32| wanted & mask(bits) | u64::from(wanted >> bits != 0) << (bits - 1);
    match narrow(inst.op) {
        I32Shl | I32ShrU | I32ShrS | I32Rotl | I32Rotr if operand == 1 => u64::from(width) - 1,
        Select if operand == 2 => u64::MAX,
        I32And => wanted & other().unwrap_or(u64::MAX),
        I32Or => wanted & !other().unwrap_or(0),
        I32Xor | Copy | Phi | Select | I32WrapI64 | I64ExtendI32U => wanted,
        I32ReinterpretF32 | F32ReinterpretI32 | I64ReinterpretF64 | F64ReinterpretI64 => wanted,
        I32Add | I32Sub | I32Mul => up_to(wanted),
        I32Shl => count().map_or(up_to(wanted), |count| wanted >> count),
        I32ShrU => count().map_or(every, |count| wanted << count),
        I32ShrS => count().map_or(every, |count| {
            wanted << count | u64::from(wanted & !(every >> count) != 0) << (width - 1)
        }),
        I32Extend8S => with_sign(8),
        I32Extend16S => with_sign(16),
        I64ExtendI32S | I64Extend32S => with_sign(32),
        op if operand == 1 && inst.ty == Type::VOID && f[args[1]].ty != Type::V128 => {
            access_size(op).map_or(u64::MAX, |size| mask(8 * size as u32))
        }
        I64x2ExtractLane => bytes_of(wanted) << (8 * inst.imm),
        I64x2Splat => bits_of(wanted | wanted >> 8),
        I64x2ReplaceLane if operand == 1 => bits_of(wanted >> (8 * inst.imm)),
        // gcc computes on a short in one lane of a register that holds anything.
        I8x16ReplaceLane | I16x8ReplaceLane | I32x4ReplaceLane | I64x2ReplaceLane
            if operand == 0 =>
        {
            wanted & !lane()
        }
        I8x16ExtractLaneU | I16x8ExtractLaneU | I32x4ExtractLane => lane(),
        I8x16Shuffle => {
            let sources = f.vectors[inst.imm as usize].to_le_bytes().into_iter().enumerate();
            let sources = sources.filter(|&(byte, source)| {
                wanted >> byte & 1 != 0 && usize::from(source / 16) == operand
            });
            sources.fold(0, |bytes, (_, source)| bytes | 1 << (source % 16))
        }
        op if inst.ty == Type::V128 && f[args[operand]].ty == Type::V128 => of_lanes(op, wanted),
        _ => u64::MAX,
    }
}

/// The bytes of each lane that a vector operator names, as 2 in `i16x8.add`; or else 1.
fn lane_size(op: phial_ir::Op) -> u32 {
    let (shape, _) = op.info().name.split_once('.').unwrap_or_default();
    16 / shape.split_once('x').and_then(|(_, lanes)| lanes.parse().ok()).unwrap_or(16)
}

/// The bytes of a vector operand that decide the bytes `wanted` of the result of `op`.
fn of_lanes(op: phial_ir::Op, wanted: u64) -> u64 {
    let (_, verb) = op.info().name.split_once('.').unwrap_or_default();
    if verb.contains("_low") {
        return 0xff;
    }
    // An operator that names a second shape moves data between lanes.
    if verb.ends_with("swizzle")
        || verb.contains(|c: char| c.is_ascii_digit()) && op != F32x4ConvertI32x4S
    {
        return u64::MAX;
    }
    let size = lane_size(op);
    (0..16 / size).map(|lane| mask(size) << (lane * size)).filter(|lane| lane & wanted != 0).sum()
}

fn bytes_of(bits: u64) -> u64 {
    (0..8).filter(|byte| bits >> (8 * byte) & 0xff != 0).map(|byte| 1 << byte).sum()
}

fn bits_of(bytes: u64) -> u64 {
    (0..8).filter(|byte| bytes >> byte & 1 != 0).map(|byte| 0xff << (8 * byte)).sum()
}

/// The bits of each integer that may be set. With `markers`, what has no value counts as zero.
pub(super) fn possible(f: &Function, markers: bool) -> Bits {
    let (mut order, mut ones, mut changed) = (in_order(f), f.value_table(0), true);
    order.retain(|&value| f[value].ty.is_int());
    while std::mem::take(&mut changed) {
        for &value in &order {
            let (inst, args) = (&f[value], f.args(value));
            let (every, of) = (all(inst.ty), |operand: usize| ones[args[operand]]);
            let count = || f.number(args[1]).map(|count| count as u32 % every.count_ones());
            let bits = every
                & match narrow(inst.op) {
                    Param if markers && [UNDEFINED, SAVED].contains(&(inst.imm as usize)) => 0,
                    I32Const | I64Const => inst.imm,
                    I32Load8U => 0xff,
                    I32Load16U => 0xffff,
                    I32And => of(0) & of(1),
                    I32Or | I32Xor | Select => of(0) | of(1),
                    Copy | I32WrapI64 | I64ExtendI32U => of(0),
                    I32Shl => count().map_or(every, |count| of(0) << count),
                    I32ShrU => count().map_or(up_to(of(0)), |count| of(0) >> count),
                    Phi => args.iter().fold(0, |bits, &arg| bits | ones[arg]),
                    op if is_test(op) => 1,
                    _ => every,
                };
            changed |= bits & !ones[value] != 0;
            ones[value] |= bits;
        }
        // What may have every bit, or has no operands, is settled.
        order.retain(|&value| ones[value] != all(f[value].ty) && !f.args(value).is_empty());
    }
    ones
}
