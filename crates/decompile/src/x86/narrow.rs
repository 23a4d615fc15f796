//! Gives values their true widths and types, where the machine had only whole registers.
//!
//! ```text
//! a = extend(x); b = phi(a, c); c = b + 1; store32(wrap(c))   =>   b = phi(x, c); c = b + 1; store32(c)
//! ```

mod conditions;
mod floats;
mod lanes;
mod vectors;

use super::demand::{self, Bits};
use super::emit::{self, Edit, Editor, Emit, operand_of, origin};
use phial_ir::Op::*;
use phial_ir::{Block, EntityRef, Function, Imm, Type, Value};
use phial_passes::narrow;

type Operands = smallvec::SmallVec<[Value; 3]>;

/// Removes what only decides bits that nothing reads, such as the rest of a register around a byte.
pub(super) fn trim(f: &mut Function, demand: &Bits) {
    let (ones, is_packed) = (demand::possible(f, true), vectors::packed_halves(f, demand));
    let (mut e, mut unread) = (Editor::new(f), Vec::<Value>::new());
    for block in e.f.blocks() {
        unread.extend(e.f[block].phis.iter().filter(|&&phi| demand[phi] == 0 && !is_packed[phi]));
        e.f[block].phis.retain(|phi| demand[*phi] != 0 || is_packed[*phi]);
    }
    for phi in unread {
        let zero = e.f.make_zero(e.f[phi].ty);
        e.made.push(zero);
        e.f.alias(phi, zero);
    }
    e.prepend(Block::ENTRY);
    let count = demand.len();
    emit::rewrite(f, |e, value| {
        let inst = e.f[value];
        if value.index() >= count
            || inst.effects.is_observable()
            || inst.op.is_constant()
            || inst.op == Pick
            || is_packed[value]
        {
            return Edit::Keep;
        }
        let (wanted, args) = (demand[value], e.f.args(value));
        let adds_nothing = |x: Value| e.number(x).is_some_and(|bits| bits & wanted == 0);
        Edit::Replace(match (narrow(inst.op), args) {
            _ if wanted == 0 || inst.ty.is_int() && ones[value] & wanted == 0 => {
                e.made.push(e.f.make_zero(inst.ty));
                e.made[e.made.len() - 1]
            }
            (I32And, &[x, mask]) if e.number(mask).is_some_and(|mask| wanted & !mask == 0) => x,
            (I32Or | I32Xor, &[x, y] | &[y, x]) if adds_nothing(y) => x,
            (I32Or, &[x, y]) if x == y => x,
            (I32Extend8S, &[x]) if wanted >> 8 == 0 => x,
            (I32Extend16S, &[x]) if wanted >> 16 == 0 => x,
            _ => return Edit::Keep,
        })
    });
}

/// Shows that an `and` with a byte reads only the low byte of its other operand, which may be a
/// truth value with junk above it.
pub(super) fn mask_flags(f: &mut Function) {
    let is_variable = |&x: &Value| f.number(origin(f, x)).is_none();
    if !f.all_values().any(|v| narrow(f[v].op) == I32And && f.args(v).iter().all(is_variable)) {
        return;
    }
    let ones = demand::possible(f, false);
    emit::rewrite(f, |e, value| {
        if let (I32And, &[a, b]) = (narrow(e.f[value].op), e.f.args(value))
            && (ones[a] >> 8 == 0) != (ones[b] >> 8 == 0)
            && e.number(a).or(e.number(b)).is_none()
        {
            let wide = usize::from(ones[a] >> 8 == 0);
            e.f.args_mut(value)[wide] = e.op_int(I32And, [a, b][wide], 0xff);
        }
        Edit::Keep
    });
}

/// Finishes a function whose calls and returns have their types.
pub(super) fn run(f: &mut Function) {
    tidy(f);
    vectors::run(f);
    narrow_integers(f);
    tidy(f);
    if floats::run(f) {
        tidy(f);
        conditions::run(f);
    }
    emit::run(f, &["dce"]);
    f.origins.clear();
    crate::edit::shrink(f);
}

/// Removes copies, conversions that cancel, and dead code.
fn tidy(f: &mut Function) {
    emit::run(f, &["copy-prop"]);
    emit::rewrite(f, |e, value| {
        let (inst, args) = (&e.f[value], e.f.args(value));
        if !inst.effects.is_empty()
            || !matches!(args.len(), 1 | 2)
            || inst.op.info().imm != Imm::Bare
        {
            return Edit::Keep;
        }
        e.fold(inst.op, &Operands::from_slice(args)).map_or(Edit::Keep, Edit::Replace)
    });
    emit::run(f, &["copy-prop", "dce"]);
}

/// Gives each phi the type that `choose` names, with conversions on both sides.
fn retype_phis(f: &mut Function, choose: impl Fn(Value) -> Option<Type>) {
    let (mut e, mut replaced) = (Editor::new(f), Vec::new());
    for block in e.f.blocks() {
        for old in std::mem::take(&mut e.f[block].phis) {
            let Some(ty) = choose(old) else {
                e.f[block].phis.push(old);
                continue;
            };
            let new = e.f.add_phi(block, ty);
            e.f[new].var = e.f[old].var;
            for operand in 0..e.f.preds(block).len() {
                e.f.args_mut(new)[operand] = e.cast(e.f.args(old)[operand], ty);
                e.append(e.f.preds(block)[operand].block);
            }
            replaced.push((old, e.cast(new, e.f[old].ty)));
            e.prepend(block);
        }
    }
    replaced.into_iter().for_each(|(old, new)| f.alias(old, new));
    f.resolve_aliases();
}

/// Computes in 32 bits what has no upper half, or one that nothing reads.
fn narrow_integers(f: &mut Function) {
    let (demand, ones) = (demand::demanded(f, |_, _| u64::MAX), demand::possible(f, false));
    let is_wide: Vec<bool> =
        (0..f.value_count()).map(|value| f[Value::new(value)].ty == Type::I64).collect();
    let is_old = |value: Value| is_wide.get(value.index()) == Some(&true);
    let is_small = |value: Value| is_old(value) && (demand[value] & ones[value]) >> 32 == 0;
    retype_phis(f, |phi| is_small(phi).then_some(Type::I32));
    emit::rewrite(f, |e, value| {
        if !is_small(value) {
            return Edit::Keep;
        }
        let (inst, is_low) = (e.f[value], demand[value] >> 32 == 0);
        let args = Operands::from_slice(e.f.args(value));
        let is_extended =
            |&x: &Value| operand_of(e.f, I64ExtendI32U, x).is_some() || e.number(x).is_some();
        let is_short = || e.number(args[1]).is_some_and(|count| count < 32);
        let fits = match inst.op {
            I64Load if is_low => {
                let low = e.with(I32Load, inst.imm, &args);
                return Edit::Replace(e.cast(low, Type::I64));
            }
            I64Add | I64Sub | I64Mul => is_low,
            I64And | I64Or | I64Xor => is_low || args.iter().all(is_extended),
            I64Shl => is_low && is_short(),
            I64ShrU => is_short() && is_extended(&args[0]),
            op => op == Select,
        };
        if !fits {
            return Edit::Keep;
        }
        let args: Operands = args.into_iter().map(|arg| e.cast(arg, Type::I32)).collect();
        let low = e.op(inst.op, &args);
        e.f[low].var = e.f[low].var.expand().or(inst.var.expand()).into();
        Edit::Replace(e.cast(low, Type::I64))
    });
}
