//! Picks the shortest Wasm instructions for what the IR computes, where exact use counts are needed.

use super::Reads;
use crate::code::signed_size;
use phial_ir::Op::{self, *};
use phial_ir::{Function, Imm, Inst, Type, Value};

/// Whether [`select`] may apply to each operator. A constant, a load or a call is passed by at once.
static MAY_CHANGE: [bool; Op::ALL.len()] = {
    let (mut table, mut i) = ([false; Op::ALL.len()], 0);
    while i < table.len() {
        let (op, info) = (Op::ALL[i], Op::ALL[i].info());
        let is_narrow_store =
            matches!(op, I32Store8 | I32Store16 | I64Store8 | I64Store16 | I64Store32);
        table[i] = is_narrow_store
            || matches!(info.imm, Imm::Bare) && !matches!(op, I32Eq | I32Ne | I32Eqz);
        i += 1;
    }
    table
};

pub(super) fn select_instructions(f: &mut Function, uses: &mut Reads) {
    let mut fused = false;
    for block in f.blocks() {
        for i in 0..f[block].insts.len() - 1 {
            let value = f[block].insts[i];
            if MAY_CHANGE[f[value].op as usize] {
                if fused {
                    f.resolve_args(value);
                }
                select(f, uses, value);
                fused |= f[value].op == Alias;
            }
        }
        // Whether a branch needs an `eqz` depends on the structure.
        let branch = f.terminator(block);
        while let (Branch, &[condition]) = (f[branch].op, f.args(branch))
            && f[condition].op == I32Eqz
            && uses[condition] == 1
        {
            f.args_mut(branch)[0] = f.args(condition)[0];
            remove(f, uses, condition);
            f.swap_successors(block);
        }
    }
    if fused {
        f.resolve_aliases();
    }
}

#[inline]
fn select(f: &mut Function, uses: &mut Reads, value: Value) {
    match (f[value].op, f.args(value)) {
        // No constant is shorter than one below 64, and no mask is among those.
        (op, &[x, c]) if matches!(f[c].op, I32Const | I64Const) & (f[c].imm >= 64) => {
            let mask = matches!(op, I32And | I64And).then(|| f[c].imm);
            match mask.and_then(|mask| masked_load(f[x].op, mask)) {
                Some(load) if uses[x] == 1 => fuse(f, uses, value, x, load),
                _ if uses[c] == 1 => shorten_constant(f, value, c),
                _ => {}
            }
        }
        (op, &[x])
            if uses[x] == 1
                && let Some(load) = converted_load(f[x].op, op) =>
        {
            fuse(f, uses, value, x, load);
        }
        _ => {}
    }
}

fn remove(f: &mut Function, uses: &mut Reads, value: Value) {
    f.replace(value, Inst::plain(Nop), &[]);
    uses[value] = 0;
}

/// Makes `load` do the work of its one user too, as `op`.
fn fuse(f: &mut Function, uses: &mut Reads, user: Value, load: Value, op: Op) {
    (f[load].op, f[load].ty, f[load].var) = (op, f[user].ty, f[user].var);
    f.args(user)[1..].iter().for_each(|&mask| uses[mask] -= 1);
    uses[load] = std::mem::take(&mut uses[user]);
    f.alias(user, load);
}

/// The load of the same bytes that gives what `conversion` makes of `load`.
fn converted_load(load: Op, conversion: Op) -> Option<Op> {
    Some(match (conversion, load) {
        (I32Extend8S, I32Load8U) | (I32WrapI64, I64Load8S) => I32Load8S,
        (I32Extend16S, I32Load16U) | (I32WrapI64, I64Load16S) => I32Load16S,
        (I32WrapI64, I64Load8U) => I32Load8U,
        (I32WrapI64, I64Load16U) => I32Load16U,
        (I32WrapI64, I64Load32U | I64Load32S) | (I32ReinterpretF32, F32Load) => I32Load,
        (I64Extend8S, I64Load8U) | (I64ExtendI32S, I32Load8S) => I64Load8S,
        (I64Extend16S, I64Load16U) | (I64ExtendI32S, I32Load16S) => I64Load16S,
        (I64Extend32S, I64Load32U) | (I64ExtendI32S, I32Load) => I64Load32S,
        (I64ExtendI32U, I32Load8U) => I64Load8U,
        (I64ExtendI32U, I32Load16U) => I64Load16U,
        (I64ExtendI32U, I32Load) => I64Load32U,
        (I64ReinterpretF64, F64Load) => I64Load,
        (F32ReinterpretI32, I32Load) => F32Load,
        (F64ReinterpretI64, I64Load) => F64Load,
        _ => return None,
    })
}

/// The load of the same bytes that gives `load & mask`.
fn masked_load(load: Op, mask: u64) -> Option<Op> {
    match (load, mask) {
        (I32Load8S, 0xff) => Some(I32Load8U),
        (I32Load16S, 0xffff) => Some(I32Load16U),
        (I64Load8S, 0xff) => Some(I64Load8U),
        (I64Load16S, 0xffff) => Some(I64Load16U),
        (I64Load32S, 0xffff_ffff) => Some(I64Load32U),
        _ => None,
    }
}

/// Uses another operator for `user` if that makes its second operand shorter, or at least as short
/// and not negative, which compresses better.
fn shorten_constant(f: &mut Function, user: Value, constant: Value) {
    let ty = f[constant].ty;
    let extend = |c: i64| if ty == Type::I32 { i64::from(c as i32) } else { c };
    let c = extend(f[constant].imm as i64);
    let (op, other) = match f[user].op {
        I32Add => (I32Sub, c.wrapping_neg()),
        I32Sub => (I32Add, c.wrapping_neg()),
        I64Add => (I64Sub, c.wrapping_neg()),
        I64Sub => (I64Add, c.wrapping_neg()),
        op @ (I32Store8 | I64Store8) => (op, i64::from(c as i8)),
        op @ (I32Store16 | I64Store16) => (op, i64::from(c as i16)),
        op @ I64Store32 => (op, i64::from(c as i32)),
        // A bound moves by one towards zero, which cannot overflow.
        op => match BOUNDS.iter().find(|pair| op == if c > 0 { pair.0 } else { pair.1 }) {
            Some(&(above, below)) if c != 0 && (c != -1 || is_signed(op)) => {
                (if c > 0 { below } else { above }, c - c.signum())
            }
            _ => return,
        },
    };
    let other = extend(other);
    if (signed_size(other), other < 0) < (signed_size(c), c < 0) {
        f[user].op = op;
        f.replace(constant, Inst::number(ty, other as u64), &[]);
    }
}

/// Pairs in which `x first c` is `x second c - 1`.
#[rustfmt::skip]
const BOUNDS: [(Op, Op); 8] = [
    (I32LtS, I32LeS), (I32GeS, I32GtS), (I64LtS, I64LeS), (I64GeS, I64GtS),
    (I32LtU, I32LeU), (I32GeU, I32GtU), (I64LtU, I64LeU), (I64GeU, I64GtU),
];

fn is_signed(op: Op) -> bool {
    BOUNDS[..4].iter().any(|pair| op == pair.0 || op == pair.1)
}
