//! What may be true of the value in a register, on some path. Each trait is a bit.

use crate::x86::emit::{is_discard, operand_of};
use crate::x86::registers::{STACK, VECTOR_COUNT};
use phial_ir::Op::*;
use phial_ir::{Function, Table, Type, Value};

/// It has no value.
pub(super) const JUNK: u8 = 1;
/// It is whatever an unknown function left there.
pub(super) const UNSURE: u8 = 2;
/// Its upper half is not known to be zero.
pub(super) const WIDE: u8 = 4;
/// Only its low byte was set, to a truth value.
pub(super) const BYTE: u8 = 8;
/// It is a parameter that nothing reads.
pub(super) const IDLE: u8 = 16;
/// A function computed it only to return it.
pub(super) const GIVEN: u8 = 32;
/// Nothing uses it here.
pub(super) const SPARE: u8 = 64;
/// An instruction wrote it.
pub(super) const WRITTEN: u8 = 128;

/// How the traits of a function's values follow from those of its parameters and of the results of
/// its calls. They are solved again whenever one of those changes, without a look at the function.
pub(super) struct Equations {
    /// The traits that each value has in any case.
    own: Table<Value, u8>,
    /// Each parameter with its slot.
    params: Vec<(Value, u32)>,
    /// Each result of a call, with the call's site and its position.
    results: Vec<(Value, u32, u32)>,
    /// A value has those of the traits in a mask that both of two others have, which mostly come
    /// earlier.
    rules: Vec<(Value, [Value; 2], u8)>,
}

impl Equations {
    /// In `order`, only a phi comes before its operands.
    pub fn new(f: &Function, order: &[Value], is_used: &Table<Value, bool>) -> Equations {
        let (mut own, mut is_fixed) = (f.value_table(0), f.value_table(true));
        let (mut params, mut results, mut heirs) = (Vec::new(), Vec::new(), Vec::new());
        for &value in order.iter().filter(|&&value| f[value].ty == Type::I64) {
            let (fixed, index) = (fixed_traits(f, value), f[value].index());
            (own[value], is_fixed[value]) = (fixed.unwrap_or(0), fixed.is_some());
            if is_deliberate(f, value) {
                own[value] |= if is_used[value] { WRITTEN } else { WRITTEN | SPARE };
            }
            match f[value].op {
                _ if fixed.is_some() => {}
                Param => params.push((value, index)),
                Pick => results.push((value, f[f.args(value)[0]].second_index(), index)),
                _ => heirs.push(value),
            }
        }
        let mut rules = Vec::new();
        for value in heirs {
            let mut add = |from @ [a, b]: [Value; 2], mask: u8| {
                if is_fixed[a] && is_fixed[b] {
                    own[value] |= own[a] & own[b] & mask;
                } else if rules.last() != Some(&(value, from, mask)) {
                    rules.push((value, from, mask));
                }
            };
            match (f[value].op, f.args(value)) {
                (Phi, args) => args.iter().for_each(|&arg| add([arg; 2], u8::MAX)),
                (Copy, args) => add([args[0]; 2], WIDE | BYTE),
                (I64And, args) => add([args[0], args[1]], WIDE),
                (_, args) => args[..2].iter().for_each(|&arg| add([arg; 2], WIDE)),
            }
        }
        rules.shrink_to_fit();
        Equations { own, params, results, rules }
    }

    /// The traits of each value, given those of each slot and of each site's results.
    pub fn solve(
        &self,
        param: impl Fn(usize) -> u8,
        result: impl Fn(usize, usize) -> u8,
    ) -> Table<Value, u8> {
        let (mut traits, mut changed) = (self.own.clone(), true);
        for &(value, slot) in &self.params {
            traits[value] = WIDE | param(slot as usize);
        }
        for &(value, site, position) in &self.results {
            traits[value] = result(site as usize, position as usize);
        }
        while std::mem::take(&mut changed) {
            for &(value, [a, b], mask) in &self.rules {
                let found = traits[a] & traits[b] & mask;
                changed |= found & !traits[value] != 0;
                traits[value] |= found;
            }
        }
        traits
    }
}

/// Whether an instruction was there to compute this value, and not mainly for something else.
pub(super) fn is_deliberate(f: &Function, value: Value) -> bool {
    let narrow = operand_of(f, I64ExtendI32U, value).unwrap_or(value);
    let is_by_product = matches!(f[narrow].op, I32RemS | I32RemU) || is_discard(f, value);
    !is_by_product && !matches!(f[value].op, Param | Pick | Phi)
}

/// The traits of a value that depend on no other's.
fn fixed_traits(f: &Function, value: Value) -> Option<u8> {
    let imm = f[value].imm;
    Some(match f[value].op {
        Param if (VECTOR_COUNT..STACK).contains(&(imm as usize)) => JUNK,
        I64Or if is_discard(f, value) => JUNK | WIDE,
        I64Or if sets_only_a_flag(f, value) => BYTE,
        I64Const => WIDE * u8::from(imm >> 32 != 0),
        I64ExtendI32U => 0,
        Param | Pick | Phi | Copy | I64And | I64Or | I64Xor | Select => return None,
        _ => WIDE,
    })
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
