//! The signs that a register was filled on purpose, and the signs that it holds junk.

use super::Usage;
use crate::x86::emit::{in_order, operand_of, origin};
use crate::x86::frame::Lifted;
use crate::x86::lift::WAS_READ;
use crate::x86::registers::{LOW, RESULTS, STACK, VECTOR_COUNT};
use crate::x86::site::Site;
use phial_ir::Op::*;
use phial_ir::{Function, Table, Type, Value};

/// What may be true of a register's value, on some path.
pub(super) mod trait_ {
    /// It has no value.
    pub const JUNK: u8 = 1;
    /// It is whatever an unknown function left there.
    pub const UNSURE: u8 = 2;
    /// Its upper half is not known to be zero.
    pub const WIDE: u8 = 4;
    /// Only its low byte was set, to a truth value.
    pub const BYTE: u8 = 8;
    /// It is a parameter that nothing reads.
    pub const IDLE: u8 = 16;
    /// A function computed it only to return it.
    pub const GIVEN: u8 = 32;
    /// Nothing uses it here.
    pub const SPARE: u8 = 64;
    /// An instruction wrote it.
    pub const WRITTEN: u8 = 128;
}
use trait_::*;

/// What a function's code shows by itself.
pub(super) struct Evidence {
    /// Whether anything but unknown code, or a return, uses each value.
    pub is_used: Table<Value, bool>,
    /// Whether something is computed for nothing, unless it is each result.
    pub gives: [bool; RESULTS.len()],
    /// Whether the first vector register ends up as a whole vector that was used.
    pub ends_with_vector: bool,
    /// Whether it ends up as a `float`, which leaves the bits above as they were.
    pub ends_with_single: bool,
    order: Vec<Value>,
}

/// Marks all that `roots` are made of, going through the values that `enters` allows.
fn mark(
    f: &Function,
    marks: &mut Table<Value, u8>,
    bit: u8,
    roots: Vec<Value>,
    enters: impl Fn(Value) -> bool,
) {
    let mut pending = roots;
    while let Some(value) = pending.pop() {
        if marks[value] & bit == 0 {
            marks[value] |= bit;
            pending.extend(if enters(value) { f.args(value) } else { &[] });
        }
    }
}

fn is_discard(f: &Function, value: Value) -> bool {
    f[value].op == I64Or && f.args(value)[0] == f.args(value)[1]
}

/// Whether an instruction was there to compute this value, and not mainly for something else.
fn is_deliberate(f: &Function, value: Value) -> bool {
    let narrow = operand_of(f, I64ExtendI32U, value).unwrap_or(value);
    let is_by_product = matches!(f[narrow].op, I32RemS | I32RemU) || is_discard(f, value);
    !is_by_product && !matches!(f[value].op, Param | Pick | Phi)
}

/// Whether a function leaves a value of its own in `rdx` on every path.
pub(super) fn sets_second(f: &Function) -> bool {
    let returns = f.blocks().map(|block| f.terminator(block)).filter(|&end| f[end].op == Return);
    let mut marks = f.value_table(0);
    mark(f, &mut marks, 1, returns.map(|end| f.args(end)[1]).collect(), |value| f[value].op == Phi);
    let mut ends = f.blocks().flat_map(|block| &f[block].insts).filter(|&&value| marks[value] != 0);
    ends.all(|&value| is_deliberate(f, value))
}

impl Evidence {
    pub fn gather(usage: &Usage<'_>, lifted: &Lifted) -> Evidence {
        const USED: u8 = 1 << 5;
        const NEEDED: u8 = 1 << 6;
        const ENDS: u8 = 1 << 7;
        let (f, order) = (&lifted.f, in_order(&lifted.f));
        let (mut used, mut needed, mut returns) = (Vec::new(), Vec::new(), Vec::new());
        for &user in &order {
            let site = Site::of(f, user).map(|site| &lifted.sites[site]);
            let args = f.args(user).iter().enumerate();
            let args =
                args.filter(|&(slot, _)| site.is_none_or(|site| usage.argument(site, slot) != 0));
            match f[user].op {
                Return => returns.push(user),
                Phi | Pick => {}
                _ if f[user].effects.is_observable() => needed.extend(args.map(|arg| *arg.1)),
                _ => used.extend(f.args(user)),
            }
        }
        used.extend(&needed);
        let was_read = |value: Value| f.origins[value] == WAS_READ;
        used.extend(order.iter().filter(|&&value| was_read(value)));
        let (mut marks, is_phi) = (f.value_table(0), |value: Value| f[value].op == Phi);
        let is_inner = |value: Value| f[value].op != Pick;
        mark(f, &mut marks, USED, used, is_phi);
        mark(f, &mut marks, NEEDED, needed, is_inner);
        let returned =
            |result: usize| returns.iter().map(|&ret| f.args(ret)[result]).collect::<Vec<_>>();
        (0..RESULTS.len())
            .for_each(|result| mark(f, &mut marks, 1 << result, returned(result), is_inner));

        let (mut gives, mut ends_with_vector, mut ends_with_single) =
            ([false; RESULTS.len()], false, false);
        for (result, gives) in gives.iter_mut().enumerate() {
            marks.iter_mut().for_each(|marks| *marks &= !ENDS);
            mark(f, &mut marks, ENDS, returned(result), is_phi);
            let mut ends =
                order.iter().filter(|&&value| marks[value] & ENDS != 0 && is_deliberate(f, value));
            ends_with_single |=
                RESULTS[result] == LOW && ends.clone().any(|&value| is_single(f, value));
            if result == RESULTS.len() - 1 {
                let is_lane = |value: Value| {
                    matches!(f[value].op, I64x2ExtractLane | I64Load | I64Add | I64Sub)
                };
                ends_with_vector =
                    ends.clone().any(|&value| marks[value] & NEEDED != 0 || was_read(value));
                *gives = ends.any(|&value| is_lane(value)) && !ends_with_vector;
            } else {
                *gives = ends.any(|&value| {
                    marks[value] & !(USED | ENDS | 1 << 4) == 1 << result && !was_read(value)
                });
            }
        }
        // The second float, and the high half of the first, come only with the first.
        (gives[3], gives[4]) = (gives[3] && !ends_with_vector, gives[4] && gives[2]);
        let is_used = marks.iter().map(|marks| marks & USED != 0).collect();
        Evidence { is_used, gives, ends_with_vector, ends_with_single, order }
    }

    /// The traits of each value, given those of the parameters and of each call's results.
    pub fn traits(
        &self,
        f: &Function,
        param: impl Fn(usize) -> u8,
        result: impl Fn(usize, usize) -> u8,
    ) -> Table<Value, u8> {
        let (mut traits, mut changed) = (f.value_table(0), true);
        while std::mem::take(&mut changed) {
            for &value in self.order.iter().filter(|&&value| f[value].ty == Type::I64) {
                let (imm, args) = (f[value].imm, f.args(value));
                let of = |operand: usize| traits[args[operand]];
                let found =
                    match f[value].op {
                        Param if (VECTOR_COUNT..STACK).contains(&(imm as usize)) => JUNK,
                        Param => WIDE | param(imm as usize),
                        Pick => result(f[args[0]].second_index() as usize, imm as usize),
                        Phi => args.iter().fold(0, |all, &arg| all | traits[arg]),
                        Copy => of(0) & (WIDE | BYTE),
                        I64Or if is_discard(f, value) => JUNK | WIDE,
                        I64Or if sets_only_a_flag(f, value) => BYTE,
                        I64Const => WIDE * u8::from(imm >> 32 != 0),
                        I64ExtendI32U => 0,
                        I64And => of(0) & of(1) & WIDE,
                        I64Or | I64Xor | Select => (of(0) | of(1)) & WIDE,
                        _ => WIDE,
                    } | if !self.is_used[value] && is_deliberate(f, value) { SPARE } else { 0 };
                let found = found | if is_deliberate(f, value) { WRITTEN } else { 0 };
                changed |= found & !traits[value] != 0;
                traits[value] |= found;
            }
        }
        traits
    }
}

/// Whether `value` is a `setcc` into a register whose other bytes are left from something else.
fn sets_only_a_flag(f: &Function, value: Value) -> bool {
    let (rest, part) = (f.args(value)[0], f.args(value)[1]);
    let old = operand_of(f, I64And, rest).filter(|_| f.number(f.args(rest)[1]) == Some(!0xff));
    let old = old.map(|old| operand_of(f, I64ExtendI32U, old).unwrap_or(old));
    let flag = operand_of(f, I64ExtendI32U, part).and_then(|part| operand_of(f, I32And, part));
    old.is_some_and(|old| {
        matches!(f[old].op, Pick | I32Load | I64Load | I32Add | I64Add | I32Sub | I64Sub)
    }) && flag.is_some_and(|flag| f[flag].op.info().negated.is_some() || f[flag].op == I32Eqz)
}

/// Whether `value` is a vector register's low half just after arithmetic on a `float`.
fn is_single(f: &Function, value: Value) -> bool {
    let value = origin(f, value);
    let part = if f[value].op == I64Or { f.args(value)[1] } else { value };
    operand_of(f, I64ExtendI32U, part).is_some_and(|bits| f[bits].op == I32ReinterpretF32)
}
