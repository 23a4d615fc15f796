//! Finds the integers that only carry the bits of floats, and makes them floats.
//!
//! Phis, choices and changes of sign join values into webs. A web is of floats if no more of its
//! members meet integer operators than meet float ones.

use super::retype_phis;
use crate::x86::emit::{self, Edit, Editor, Emit, in_order};
use phial_ir::Op::{self, *};
use phial_ir::analysis::Forest;
use phial_ir::{EntityRef, Function, Type, Value};
use phial_passes::narrow;

fn is_reinterpretation(op: Op) -> bool {
    matches!(op, F32ReinterpretI32 | F64ReinterpretI64 | I32ReinterpretF32 | I64ReinterpretF64)
}

/// The operators that give the same bits as `value` does, if its first operand is a float's.
fn sign_change(f: &Function, value: Value) -> Option<&'static [[Op; 2]]> {
    let sign = if f[value].ty == Type::I32 { 1 << 31 } else { 1 << 63 };
    match (narrow(f[value].op), f.number(*f.args(value).get(1)?)?) {
        (I32Xor, mask) if mask == sign => Some(&[[F32Neg, F64Neg]]),
        (I32And, mask) if mask == sign - 1 => Some(&[[F32Abs, F64Abs]]),
        (I32Or, mask) if mask == sign => Some(&[[F32Abs, F64Abs], [F32Neg, F64Neg]]),
        _ => None,
    }
}

/// SSE chooses between floats with a mask of all ones or none.
fn choose_by_mask(e: &mut Editor<'_>, value: Value) -> Option<Value> {
    let (op, every) = (narrow(e.f[value].op), crate::x86::demand::all(e.f[value].ty));
    let (I32And | I32Or | I32Xor, &[a, b]) = (op, e.f.args(value)) else { return None };
    let choice = |x: Value| {
        (e.f[x].op == Select).then(|| <[Value; 3]>::try_from(e.f.args(x)).ok()).flatten()
    };
    if e.number(a).is_some() && e.number(b).is_none() {
        e.f.args_mut(value).swap(0, 1);
        return choose_by_mask(e, value);
    }
    if let (I32Or, Some([w, x, c]), Some([y, z, d])) = (op, choice(a), choice(b)) {
        let one = |p: Value, q: Value| {
            [(p, q), (q, p)].into_iter().find(|pair| e.number(pair.0) == Some(0))
        };
        let ((_, then), (_, otherwise)) = one(w, y).zip(one(x, z)).filter(|_| c == d)?;
        return Some(e.select(c, then, otherwise));
    }
    let is_mask = |&([then, otherwise, _], _): &([Value; 3], Value)| {
        [then, otherwise]
            .iter()
            .all(|&arm| e.number(arm).is_some_and(|bits| bits == 0 || bits == every))
    };
    let ([then, otherwise, condition], other) =
        [(a, b), (b, a)].into_iter().filter_map(|(m, x)| Some((choice(m)?, x))).find(is_mask)?;
    if op != I32And && e.number(other).is_none() {
        return None;
    }
    let [then, otherwise] = [then, otherwise].map(|arm| match e.number(arm) {
        Some(0) if op == I32And => arm,
        _ if op == I32And => other,
        _ => e.op(op, &[arm, other]),
    });
    Some(e.select(condition, then, otherwise))
}

/// Says whether the function has floats at all.
pub(super) fn run(f: &mut Function) -> bool {
    let is_float = |value: Value| matches!(f[value].ty, Type::F32 | Type::F64);
    if !f.all_values().any(is_float) {
        return false;
    }
    emit::rewrite(f, |e, value| choose_by_mask(e, value).map_or(Edit::Keep, Edit::Replace));
    emit::run(f, &["dce"]);
    let (mut webs, mut votes) = (Forest::new(f.value_count()), vec![(0, 0); f.value_count()]);
    for user in in_order(f) {
        let (op, args) = (f[user].op, f.args(user));
        let joined = match op {
            Phi => args,
            Select => &args[..2],
            _ if sign_change(f, user).is_some() => &args[..1],
            I32Load | I64Load | I32Store | I64Store => {
                votes[args[0].index()].1 += 1;
                continue;
            }
            _ => {
                for member in args.iter().chain([&user]).filter(|&&member| f[member].ty.is_int()) {
                    let (floats, integers) = &mut votes[member.index()];
                    *if is_reinterpretation(op) { floats } else { integers } += 1;
                }
                continue;
            }
        };
        for arg in joined.iter().filter(|&&arg| f.number(arg).is_none()) {
            webs.union(user.as_u32(), arg.as_u32());
        }
    }
    let webs = webs.into_roots();
    for member in 0..votes.len() {
        let (web, (floats, integers)) = (webs[member] as usize, std::mem::take(&mut votes[member]));
        votes[web] = (votes[web].0 + floats, votes[web].1 + integers);
    }
    let chosen = |member: usize| {
        let (floats, integers) = votes[webs[member] as usize];
        let ty = f[Value::new(member)].ty;
        (floats > 0 && floats >= integers && ty.is_int()).then_some(if ty == Type::I32 {
            Type::F32
        } else {
            Type::F64
        })
    };
    let types: Vec<Option<Type>> = (0..f.value_count()).map(chosen).collect();
    let ty = |value: Value| types.get(value.index()).copied().flatten();
    retype_phis(f, ty);
    emit::rewrite(f, |e, value| {
        let (inst, args) = (e.f[value], e.f.args(value).to_vec());
        if let (I32Store | I64Store, &[address, bits]) = (inst.op, &args[..])
            && is_reinterpretation(e.f[bits].op)
        {
            e.with(
                if inst.op == I32Store { F32Store } else { F64Store },
                inst.imm,
                &[address, e.f.args(bits)[0]],
            );
            return Edit::Remove;
        }
        let Some(ty) = ty(value) else { return Edit::Keep };
        let float = match (inst.op, sign_change(e.f, value)) {
            (I32Load | I64Load, _) => {
                e.with(if ty == Type::F32 { F32Load } else { F64Load }, inst.imm, &args)
            }
            (Select, _) => {
                let (then, otherwise) = (e.cast(args[0], ty), e.cast(args[1], ty));
                e.select(args[2], then, otherwise)
            }
            (_, Some(ops)) => {
                let x = e.cast(args[0], ty);
                ops.iter().fold(x, |x, op| e.op(op[usize::from(ty == Type::F64)], &[x]))
            }
            _ => return Edit::Keep,
        };
        Edit::Replace(e.cast(float, inst.ty))
    });
    true
}
