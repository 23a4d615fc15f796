//! What a function's code shows of the registers that it fills on purpose.

use super::Usage;
use super::traits::{Equations, is_deliberate};
use crate::x86::emit::{in_order, operand_of, origin, returns};
use crate::x86::frame::Lifted;
use crate::x86::lift::WAS_READ;
use crate::x86::registers::*;
use crate::x86::site::Site;
use phial_ir::Op::*;
use phial_ir::{Function, Table, Value};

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
    /// Each call with the index of its site, and each return.
    pub calls: Vec<(Value, usize)>,
    pub returns: Vec<Value>,
    pub traits: Equations,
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

/// Whether a function leaves a value of its own in `rdx` on every path.
pub(super) fn sets_second(f: &Function) -> bool {
    let mut marks = f.value_table(0);
    mark(f, &mut marks, 1, returns(f).map(|end| f.args(end)[SECOND_INTEGER]).collect(), |value| {
        f[value].op == Phi
    });
    let mut ends = f.blocks().flat_map(|block| &f[block].insts).filter(|&&value| marks[value] != 0);
    ends.all(|&value| is_deliberate(f, value))
}

impl Evidence {
    pub fn gather(usage: &Usage<'_>, lifted: &Lifted) -> Evidence {
        const USED: u8 = 1 << 5;
        const NEEDED: u8 = 1 << 6;
        const ENDS: u8 = 1 << 7;
        let (f, order) = (&lifted.f, in_order(&lifted.f));
        let (mut used, mut needed, returns) = (Vec::new(), Vec::new(), Vec::from_iter(returns(f)));
        for &user in &order {
            let site = Site::of(f, user).map(|site| &lifted.sites[site]);
            let args = f.args(user).iter().enumerate();
            let args =
                args.filter(|&(slot, _)| site.is_none_or(|site| usage.argument(site, slot) != 0));
            match f[user].op {
                Return | Phi | Pick => {}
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
            ends_with_single |= result == FLOAT && ends.clone().any(|&value| is_single(f, value));
            if result == HIGH_RESULT {
                let is_lane = |value: Value| {
                    matches!(f[value].op, I64x2ExtractLane | I64Load | I64Add | I64Sub)
                };
                ends_with_vector =
                    ends.clone().any(|&value| marks[value] & NEEDED != 0 || was_read(value));
                *gives = ends.any(|&value| is_lane(value)) && !ends_with_vector;
            } else {
                *gives = ends.any(|&value| {
                    marks[value] & !(USED | ENDS | 1 << HIGH_RESULT) == 1 << result
                        && !was_read(value)
                });
            }
        }
        // The second float, and the high half of the first, come only with the first.
        gives[SECOND_FLOAT] &= !ends_with_vector;
        gives[HIGH_RESULT] &= gives[FLOAT];
        let is_used: Table<Value, bool> = marks.iter().map(|marks| marks & USED != 0).collect();

        let (calls, traits) = (Site::all(f).collect(), Equations::new(f, &order, &is_used));
        Evidence { is_used, gives, ends_with_vector, ends_with_single, calls, returns, traits }
    }
}

/// Whether `value` is a vector register's low half just after arithmetic on a `float`.
fn is_single(f: &Function, value: Value) -> bool {
    let value = origin(f, value);
    let part = if f[value].op == I64Or { f.args(value)[1] } else { value };
    operand_of(f, I64ExtendI32U, part).is_some_and(|bits| f[bits].op == I32ReinterpretF32)
}
