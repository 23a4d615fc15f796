//! Rewrites single instructions from the forms that compilers prefer to those that people write.

use super::division::{Division, Matcher};
use crate::c::place::{Owner, place_of};
use crate::c::ranges::Ranges;
use crate::c::sum::Sum;
use crate::edit::Editor;
use crate::query::integer;
use crate::unit::{Definition, Unit};
use phial_ir::Op::{self, *};
use phial_ir::{Effects, Inst, Table, Type, Value};
use phial_passes::{access_size, narrow, sized};

/// Moves a constant into the `address` or `frame` that it is added to.
pub(super) fn address(e: &mut Editor<'_>, value: Value) -> Option<()> {
    let (f, op) = (&*e.f, e.f[value].op);
    let by = match (op, f.args(value)) {
        (I64Add, &[_, c]) => integer(f, c)?,
        (I64Sub, &[_, c]) => integer(f, c)?.checked_neg()?,
        _ => access_size(op).and(Some(f[value].imm as i64)).filter(|&by| by != 0)?,
    };
    let base = f.args(value)[0];
    let offset = place_of(f, base)?.offset.checked_add(by.try_into().ok()?)?;
    let moved = Inst::new(f[base].op, Type::I64, Inst::pair(f[base].index(), offset as u32));
    if matches!(op, I64Add | I64Sub) {
        e.f.replace(value, moved, &[]);
    } else {
        e.f.args_mut(value)[0] = e.make(moved, &[]);
        e.f[value].imm = 0;
    }
    Some(())
}

/// Makes `p[0]` of `(p + 1)[-1]`, where `p + 1` is the next value of a loop's pointer.
pub(super) fn before_update(e: &mut Editor<'_>, access: Value) -> Option<()> {
    let f = &*e.f;
    access_size(f[access].op)?;
    let is_update = |next: Value| matches!(f.args(next), &[phi, by] if f[phi].op == Phi && f.args(phi).contains(&next) && f[by].op.is_number());
    let near = Sum::address(f, access, |part| !is_update(part));
    let far = Sum::address(f, access, |_| true);
    let (&[(next, 1)], &[(phi, 1)]) = (&near.terms[..], &far.terms[..]) else { return None };
    (is_update(next) && near.constant != 0 && f[phi].ty == Type::I64).then_some(())?;
    let by = e.make(Inst::number(Type::I64, far.constant as u64), &[]);
    let address = if far.constant == 0 { phi } else { e.make(Inst::plain(I64Add), &[phi, by]) };
    (e.f.args_mut(access)[0], e.f[access].imm) = (address, 0);
    Some(())
}

/// Makes a literal of a load from the compiler's pool of constants.
pub(super) fn constant(e: &mut Editor<'_>, load: Value, unit: &Unit) -> Option<()> {
    let inst = e.f[load];
    let size = access_size(inst.op).filter(|_| inst.ty != Type::VOID && inst.imm == 0)? as u32;
    let place = place_of(e.f, e.f.args(load)[0])?;
    let Owner::Symbol(symbol) = place.owner else { return None };
    let Definition::Object(object) = &unit.symbols[symbol].definition else { return None };
    let start = u32::try_from(place.offset).ok()?;
    if start + size > object.size
        || !object.is_constant
        || object.label_at(start).is_some()
        || !object.pointers_in(start..start + size).is_empty()
    {
        return None;
    }
    let bits = object.bits(start, size);
    let literal = match inst.op {
        V128Load => {
            e.f.vectors.push(bits);
            Inst::new(V128Const, inst.ty, e.f.vectors.len() as u64 - 1)
        }
        I32Load8S | I32Load16S | I64Load8S | I64Load16S | I64Load32S => {
            let spare = 64 - 8 * size;
            Inst::number(inst.ty, ((bits as i64) << spare >> spare) as u64)
        }
        _ => Inst::number(inst.ty, bits as u64),
    };
    e.f.replace(load, literal, &[]);
    Some(())
}

/// Makes `value` the division that it was found to be.
pub(super) fn divide(
    e: &mut Editor<'_>,
    value: Value,
    Division { op, x, divisor }: Division,
) -> Option<()> {
    let ty = e.f[x].ty;
    let mut inst = Inst::plain(sized(op, ty));
    inst.effects = Effects::empty();
    let args = [x, e.make(Inst::number(ty, divisor as u64), &[])];
    if ty == e.f[value].ty {
        e.f.replace(value, inst, &args);
    } else {
        let extension = match op {
            _ if ty == Type::I64 => I32WrapI64,
            I32DivU => I64ExtendI32U,
            _ => I64ExtendI32S,
        };
        let narrow = e.make(inst, &args);
        e.f.replace(value, Inst::plain(extension), &[narrow]);
    }
    Some(())
}

fn test_remainder(e: &mut Editor<'_>, test: Value, found: Division, is_zero: bool) -> Option<()> {
    let ty = e.f[found.x].ty;
    let [rest, zero] = [(); 2].map(|()| e.f.make(Inst::number(ty, 0), &[]));
    divide(e, rest, found);
    e.made.extend([rest, zero]);
    e.f.replace(test, Inst::plain(sized(if is_zero { I32Eq } else { I32Ne }, ty)), &[rest, zero]);
    Some(())
}

/// Restores `x % d == 0`, and a test of a bit in its place.
pub(super) fn test(e: &mut Editor<'_>, value: Value, ranges: &Ranges) -> Option<()> {
    let (f, op) = (&*e.f, narrow(e.f[value].op));
    let with = |value: Value, op: Op| {
        (narrow(f[value].op) == op)
            .then(|| Some((f.args(value)[0], integer(f, f.args(value)[1])?)))?
    };
    if let Some((found, is_zero)) = (Matcher { f, ranges }).divisibility(value) {
        return test_remainder(e, value, found, is_zero);
    }
    if let (I32Eq | I32Ne, &[a, b]) = (op, f.args(value)) {
        let is_zero = op == I32Eq;
        let (x, op, divisor) = [(a, b), (b, a)].into_iter().find_map(|(x, product)| {
            let (quotient, by) = with(product, I32Mul)?;
            let divides = |&(op, _): &(Op, Op)| with(quotient, op) == Some((x, by));
            Some((x, [(I32DivS, I32RemS), (I32DivU, I32RemU)].into_iter().find(divides)?.1, by))
        })?;
        return test_remainder(e, value, Division { op, x, divisor }, is_zero);
    }
    let (shifted, mask) =
        with(*f.args(value).first().filter(|_| matches!(op, Branch | I32Eqz))?, I32And)?;
    let (x, by) = with(shifted, I32ShrU)
        .filter(|&(_, by)| (0..24).contains(&by) && (0..256).contains(&mask))?;
    let ty = f[x].ty;
    let mask = e.make(Inst::number(ty, (mask << by) as u64), &[]);
    e.f.args_mut(value)[0] = e.make(Inst::plain(sized(I32And, ty)), &[x, mask]);
    Some(())
}

/// Makes a remainder or one multiplication of the additions that spell them.
pub(super) fn multiple(
    e: &mut Editor<'_>,
    value: Value,
    ranges: &Ranges,
    uses: &Table<Value, u32>,
) -> Option<()> {
    let (f, ty) = (&*e.f, e.f[value].ty);
    let op: Op = narrow(f[value].op);
    matches!(op, I32Add | I32Sub | I32Shl | I32Mul).then_some(())?;
    let is_scaling = |part: Value| !matches!(narrow(f[part].op), I32Add | I32Sub);
    // The dividend may be a sum itself, so it is not opened.
    let dividends = f.args(value).iter().map(|&x| Sum::of(f, value, |part| part != x));
    if op != I32Shl
        && let Some(found) =
            dividends.filter_map(|sum| Matcher { f, ranges }.remainder(&sum)).next()
    {
        return divide(e, value, found);
    }
    let is_private = |part: Value| uses.get(part.as_u32() as usize).is_none_or(|&n| n == 1);
    let sum = Sum::of(f, value, |part| part == value || is_private(part) || is_scaling(part));
    let (&[(x, by)], 0) = (&sum.terms[..], sum.constant) else { return None };
    if by < 2 || (is_scaling(value) && f.args(value)[0] == x) {
        return None;
    }
    let by = e.make(Inst::number(ty, by as u64), &[]);
    e.f.replace(value, Inst::plain(sized(I32Mul, ty)), &[x, by]);
    Some(())
}
