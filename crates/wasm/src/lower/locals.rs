//! Numbers and declares the locals that are still used, and encodes the body.

use super::flatten::Flat;
use super::marks::Placement;
use super::{Item, Slots, constants};
use crate::code::{Encoder, Instr};
use crate::limits::{MAX_BODY_SIZE, MAX_LOCALS};
use crate::module::Body;
use phial_ir::{Block, Function, Imm, Inst, Op, Type};
use smallvec::SmallVec;
use std::cmp::Reverse;

/// The locals whose index takes one byte.
const SHORT_INDICES: usize = 128;

/// `accesses` counts the items that name each slot.
pub(super) fn encode(
    f: &Function,
    flat: &Flat,
    slots: &Slots,
    accesses: &[u32],
    for_size: bool,
    track_locals: bool,
    placement: &mut Option<Placement>,
) -> Option<Body> {
    let mut types = slots.types.clone();
    relax_uninitialized(f, &flat.items, slots, &mut types);
    let order = order(f, accesses, &types);
    let mut indices = vec![0; types.len()];
    (0..).zip(&order).for_each(|(index, &slot)| indices[slot] = index);

    let mut out = Encoder::with_capacity(flat.items.len() * 5 / 2 + 16);
    let groups = order[f.params.len()..].chunk_by(|&a, &b| types[a] == types[b]);
    out.locals(
        &groups.map(|group| (group.len() as u32, types[group[0]])).collect::<SmallVec<[_; 4]>>(),
    );
    let index = |value| indices[slots.of(value) as usize];
    if let Some(placement) = placement {
        placement.locals = vec![None; types.len()];
        (0..).zip(&order).for_each(|(index, &slot)| placement.locals[slot] = Some(index));
    }
    for &item in &flat.items {
        if let Some(placement) = placement {
            placement.offsets.push(out.position() as u32);
        }
        match item {
            Item::Inst(value) | Item::Invoke(value, _) => match f[value] {
                Inst { op, imm, .. } if op.info().imm == Imm::V128 => {
                    out.instr(Instr::Vector(op, f.vectors[imm as usize].to_le_bytes()));
                }
                Inst { op: Op::F32Const | Op::F64Const | Op::I64Const, .. } if for_size => {
                    constants::spell_constant(f[value], |inst| out.op(&inst));
                }
                _ => out.op(&f[value]),
            },
            Item::Get(value) | Item::Fetch(value) | Item::Tee(value) => {
                let slot = slots.of(value) as usize;
                match item {
                    Item::Tee(_) => out.instr(Instr::LocalTee(indices[slot])),
                    _ => out.instr(Instr::LocalGet(indices[slot])),
                }
                if types[slot] != slots.types[slot] {
                    out.op(&Inst::plain(Op::RefAsNonNull));
                }
            }
            Item::Set(value) | Item::Assign(value) => out.instr(Instr::LocalSet(index(value))),
            Item::Gone => {}
            _ => out.instr(control(f, flat, item)),
        }
    }
    out.instr(Instr::End);
    let code = out.finish();
    let sources = track_locals.then(|| sources(f, &flat.items, index, order.len()));
    (order.len() <= MAX_LOCALS && code.bytes.len() <= MAX_BODY_SIZE)
        .then_some(Body { code, sources })
}

/// The instruction for an item that names neither an operator nor a local.
#[inline(always)]
fn control<'a>(f: &Function, flat: &'a Flat, item: Item) -> Instr<'a> {
    match item {
        Item::Drop => Instr::Drop,
        Item::Eqz => Instr::Op(Inst::plain(Op::I32Eqz)),
        Item::Return => Instr::Op(Inst::plain(Op::Return)),
        Item::Unreachable => Instr::Op(Inst::plain(Op::Unreachable)),
        Item::Block(ty) => Instr::Block(ty),
        Item::Loop(ty) => Instr::Loop(ty),
        Item::If(ty) => Instr::If(ty),
        Item::Try(ty) => Instr::Try(ty),
        Item::TryTable(ty, list) => Instr::TryTable(ty, &flat.catch_lists[list as usize]),
        Item::Else => Instr::Else,
        Item::Catch(tag) => Instr::Catch(tag),
        Item::End => Instr::End,
        Item::Delegate(label) => Instr::Delegate(label),
        Item::Br(label) => Instr::Br(label),
        Item::BrIf(label) => Instr::BrIf(label),
        Item::BrTable(list) => Instr::BrTable(&flat.label_lists[list as usize]),
        Item::BrOn(test, label) => Instr::BrOn(f[test], label),
        Item::Rethrow(label) => Instr::Rethrow(label),
        _ => unreachable!("{item:?} is encoded by the caller"),
    }
}

/// The slots in their final order: the parameters, then the busiest, each lot grouped by type.
fn order(f: &Function, counts: &[u32], types: &[Type]) -> Vec<usize> {
    let params = f.params.len();
    let mut order = Vec::with_capacity(types.len());
    order.extend((0..types.len()).filter(|&slot| slot < params || counts[slot] > 0));
    let locals = &mut order[params..];
    let short = SHORT_INDICES.saturating_sub(params).min(locals.len());
    if short < locals.len() {
        locals.sort_by_key(|&slot| Reverse(counts[slot]));
    }
    let (busy, rest) = locals.split_at_mut(short);
    busy.sort_unstable_by_key(|&slot| (types[slot], slot));
    rest.sort_unstable_by_key(|&slot| (Reverse(types[slot]), slot));
    order
}

/// Makes nullable each local that validation would not see as set where it is read: a write counts
/// only until its enclosing arm ends, however much it dominates.
fn relax_uninitialized(f: &Function, items: &[Item], slots: &Slots, types: &mut [Type]) {
    if !types[f.params.len()..].iter().any(|ty| ty.is_non_null()) {
        return;
    }
    let mut is_set: Vec<bool> = (0..types.len()).map(|slot| slot < f.params.len()).collect();
    let (mut log, mut marks) = (Vec::new(), Vec::new());
    for &item in items {
        match (item, item.local().map(|value| slots.of(value) as usize)) {
            (Item::Get(_) | Item::Fetch(_), Some(slot))
                if !is_set[slot] && types[slot].is_non_null() =>
            {
                types[slot] = types[slot].with_null(true);
            }
            (Item::Get(_) | Item::Fetch(_), _) => {}
            (_, Some(slot)) if !std::mem::replace(&mut is_set[slot], true) => log.push(slot),
            (
                Item::Block(_) | Item::Loop(_) | Item::If(_) | Item::Try(_) | Item::TryTable(..),
                _,
            ) => {
                marks.push(log.len());
            }
            (Item::Else | Item::Catch(_) | Item::End | Item::Delegate(_), _) => {
                log.drain(marks[marks.len() - 1]..).for_each(|slot| is_set[slot] = false);
                marks.pop_if(|_| matches!(item, Item::End | Item::Delegate(_)));
            }
            _ => {}
        }
    }
}

/// For each local, the one variable whose values it holds; `None` if it holds several, or none.
fn sources(
    f: &Function,
    items: &[Item],
    index: impl Fn(phial_ir::Value) -> u32,
    count: usize,
) -> Vec<Option<u32>> {
    let (mut sources, mut mixed) = (vec![None; count], vec![false; count]);
    for value in items.iter().filter_map(|item| item.local()) {
        if let Some(var) = f[value].var.expand() {
            let local = index(value) as usize;
            mixed[local] |= *sources[local].get_or_insert(var.as_u32()) != var.as_u32();
        }
    }
    let source = |local: usize| match local < f.params.len() {
        true => f[f[Block::ENTRY].insts[local]].var.expand().map(|var| var.as_u32()),
        false => sources[local].filter(|_| !mixed[local]),
    };
    (0..count).map(source).collect()
}
