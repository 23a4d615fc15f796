//! What the rules know of each value: which bits may be set, and how often it is used.

use super::guards::Guards;
use super::widths::narrow;
use phial_ir::Op::*;
use phial_ir::{EntityRef, Function, Table, Type, Value};

/// Every bit of an integer type.
pub(super) fn all_bits(ty: Type) -> u64 {
    if ty == Type::I32 { u32::MAX.into() } else { u64::MAX }
}

/// Every bit up to the highest that is set.
fn up_to(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

/// Makes a table hold `value`, and some that may be made after it.
pub(super) fn grow<T: Clone>(table: &mut Table<Value, T>, value: Value, blank: T) {
    if table.len() <= value.index() {
        table.resize(value.index() + value.index() / 8 + 16, blank);
    }
}

/// Facts gathered in dominator order.
pub(crate) struct Facts {
    /// The bits that are not known to be zero. It is all ones until the value is visited.
    ones: Table<Value, u64>,
    /// An estimate, which only decides whether a rule pays.
    uses: Table<Value, u32>,
    pub guards: Guards,
}

impl Facts {
    pub fn new(f: &Function) -> Facts {
        Facts { ones: f.value_table(u64::MAX), uses: f.use_counts(), guards: Guards::new(f) }
    }

    /// The bits of an integer that may be set.
    #[inline]
    pub(super) fn ones(&self, f: &Function, value: Value) -> u64 {
        self.ones[value] & all_bits(f[value].ty)
    }

    /// Whether rewriting the one user of `value` would leave it dead.
    #[inline]
    pub(super) fn used_once(&self, value: Value) -> bool {
        self.uses[value] <= 1
    }

    /// Takes in an instruction that a rule has made.
    pub(super) fn add(&mut self, f: &Function, value: Value) {
        grow(&mut self.ones, value, u64::MAX);
        grow(&mut self.uses, value, 0);
        f.args(value).iter().for_each(|&arg| self.uses[arg] += 1);
        self.learn(f, value);
    }

    /// Notes that `user` is about to get `args` in place of its operands.
    pub(super) fn move_uses(&mut self, f: &Function, user: Value, args: &[Value]) {
        args.iter().for_each(|&arg| self.uses[arg] += 1);
        for &old in f.args(user) {
            self.uses[old] = self.uses[old].saturating_sub(1);
            if self.uses[old] == 0 && f[old].op != Phi && !f[old].effects.is_observable() {
                f.args(old)
                    .iter()
                    .for_each(|&arg| self.uses[arg] = self.uses[arg].saturating_sub(1));
            }
        }
    }

    /// Gives the uses of `value` to `by`.
    pub fn replace(&mut self, f: &mut Function, value: Value, by: Value) {
        self.uses[by] += self.uses[value];
        self.move_uses(f, value, &[]);
        f.alias(value, by);
    }

    /// As [`Facts::learn`], for a number.
    #[inline]
    pub fn learn_number(&mut self, value: Value, bits: u64) {
        self.ones[value] = bits;
    }

    /// Works out the facts of `value` from those of its operands.
    #[inline]
    pub fn learn(&mut self, f: &Function, value: Value) {
        if f[value].ty.is_int() {
            self.ones[value] = self.possible_ones(f, value);
        }
        self.guards.survive(f, value);
    }

    #[inline]
    pub(super) fn possible_ones(&self, f: &Function, value: Value) -> u64 {
        let (inst, args) = (&f[value], f.args(value));
        let all = all_bits(inst.ty);
        let ones = |i: usize| self.ones(f, args[i]);
        let count = || f.number(args[1]).map(|count| count as u32 % all.count_ones());
        let signed = |i| ones(i) > all >> 1;
        all & match narrow(inst.op) {
            I32Const | I64Const => inst.imm,
            I32Load8U | I64Load8U => 0xff,
            I32Load16U | I64Load16U => 0xffff,
            I64Load32U => 0xffff_ffff,
            I32Clz | I32Ctz | I32Popcnt => 0x7f,
            I32And => ones(0) & ones(1),
            I32Or | I32Xor | Select => ones(0) | ones(1),
            I32Add => {
                let low = (ones(0) | ones(1)).trailing_zeros().min(63);
                up_to(ones(0).saturating_add(ones(1))) >> low << low
            }
            I32Mul => {
                let low = (ones(0).trailing_zeros() + ones(1).trailing_zeros()).min(63);
                up_to(ones(0).saturating_mul(ones(1))) >> low << low
            }
            I32Shl => count().map_or(all, |count| ones(0) << count),
            I32ShrS if signed(0) => all,
            I32ShrU | I32ShrS => count().map_or(up_to(ones(0)), |count| ones(0) >> count),
            I32DivU => up_to(ones(0) / f.number(args[1]).unwrap_or(1).max(1)),
            I32RemU => up_to(ones(0).min(ones(1))),
            I64ExtendI32S if ones(0) > 0x7fff_ffff => all,
            I32WrapI64 | I64ExtendI32U | I64ExtendI32S => ones(0),
            // A constant's block may not have been visited yet.
            Phi => args.iter().fold(0, |bits, &arg| bits | f.number(arg).unwrap_or(self.ones[arg])),
            I32Eqz | RefIsNull | RefEq | RefTestNonNull | RefTestNullable | V128AnyTrue => 1,
            F32Lt | F32Gt | F32Le | F32Ge | F64Lt | F64Gt | F64Le | F64Ge => 1,
            op if op.info().negated.is_some() => 1,
            _ => all,
        }
    }
}
