//! `memory.copy` and `memory.fill` as functions that check their bounds before they write, and then
//! move eight bytes at a time.

use crate::module::{Mode, Module};
use crate::types::address_type;
use phial_ir::{IndexKind, Inst, Op, Type};

/// Whether an operator belongs to bulk memory, or needs its passive segments.
pub(super) fn is_bulk(op: Op) -> bool {
    use Op::*;
    matches!(op, MemoryCopy | MemoryFill | MemoryInit | DataDrop)
        || matches!(op, TableCopy | TableInit | ElemDrop)
        || matches!(op, ArrayNewData | ArrayNewElem | ArrayInitData | ArrayInitElem)
}

/// Defines the function that stands for an instruction.
pub(super) fn add(module: &mut Module<'_>, inst: Inst) -> Result<u32, String> {
    let range = |start, memory: u32| Range {
        start,
        memory,
        ty: address_type(module.memories[memory as usize].memory64),
    };
    let (params, text) = match inst.op {
        Op::MemoryFill => fill(range("$to", inst.index())),
        Op::MemoryCopy => copy(range("$to", inst.index()), range("$from", inst.second_index())),
        op => return Err(format!("it uses `{op}`, which needs bulk memory too")),
    };
    Ok(module.add_snippet(&inst.op.to_string(), &params, &[], &text))
}

/// Leaves out the passive segments, once no instruction names one.
pub(super) fn drop_passive_segments(module: &mut Module<'_>) {
    let Module { order, datas, elems, .. } = module;
    order[IndexKind::Data].retain(|&data| !matches!(datas[data as usize].mode, Mode::Passive));
    order[IndexKind::Elem].retain(|&elem| !matches!(elems[elem as usize].mode, Mode::Passive));
}

/// The `$n` bytes of a memory from the address in a parameter.
#[derive(Clone, Copy)]
struct Range {
    start: &'static str,
    memory: u32,
    ty: Type,
}

/// The text that reads a local of type `from` as a `to`.
fn get(local: &str, from: Type, to: Type) -> String {
    match from == to {
        true => format!("(local.get {local})"),
        false => format!("(i64.extend_i32_u (local.get {local}))"),
    }
}

impl Range {
    /// Traps unless the whole range is in bounds. No sum is formed, as one could wrap.
    fn check(self, count: Type) -> String {
        let Range { start, memory, ty } = self;
        let (start, n) = (get(start, ty, Type::I64), get("$n", count, Type::I64));
        let widen = if ty == Type::I32 { "i64.extend_i32_u" } else { "" };
        format!(
            "memory.size {memory} {widen} i64.const 16 i64.shl local.set $size
             (if (i32.or (i64.gt_u {n} (local.get $size))
                         (i64.gt_u {start} (i64.sub (local.get $size) {n})))
               (then unreachable))"
        )
    }

    /// The address at the offset in a local.
    fn at(self, offset: &str, count: Type) -> String {
        format!("({}.add (local.get {}) {})", self.ty, self.start, get(offset, count, self.ty))
    }
}

/// Counts `$n` down to zero, with `access` of each width at offset `$n`.
fn backwards(count: Type, access: impl Fn(u32, &str) -> String) -> String {
    let each = |width| {
        format!(
            "(loop (if ({count}.ge_u (local.get $n) ({count}.const {width})) (then
               (local.set $n ({count}.sub (local.get $n) ({count}.const {width})))
               {} (br 1))))",
            access(width, "$n")
        )
    };
    each(8) + &each(1)
}

/// Counts `$i` up to `$n`, with `access` of each width at offset `$i`.
fn forwards(count: Type, access: impl Fn(u32, &str) -> String) -> String {
    let each = |width| {
        format!(
            "(loop (if ({count}.ge_u ({count}.sub (local.get $n) (local.get $i)) ({count}.const {width}))
               (then {}
                 (local.set $i ({count}.add (local.get $i) ({count}.const {width}))) (br 1))))",
            access(width, "$i")
        )
    };
    each(8) + &each(1)
}

/// The load and the store of a width.
fn accesses(width: u32) -> (Op, Op) {
    if width == 8 { (Op::I64Load, Op::I64Store) } else { (Op::I64Load8U, Op::I64Store8) }
}

fn fill(to: Range) -> ([(&'static str, Type); 3], String) {
    let store = |width, offset: &str| {
        let (op, address) = (accesses(width).1, to.at(offset, to.ty));
        format!("({op} {} align=1 {address} (local.get $bytes))", to.memory)
    };
    let text = format!(
        "(local $size i64) (local $bytes i64) {}
         (local.set $bytes (i64.mul (i64.extend_i32_u (i32.and (local.get $byte) (i32.const 255)))
                                    (i64.const 0x0101_0101_0101_0101)))
         {}",
        to.check(to.ty),
        backwards(to.ty, store)
    );
    ([("$to", to.ty), ("$byte", Type::I32), ("$n", to.ty)], text)
}

fn copy(to: Range, from: Range) -> ([(&'static str, Type); 3], String) {
    let (count, wider) = (to.ty.min(from.ty), to.ty.max(from.ty));
    let transfer = |width, offset: &str| {
        let (load, store) = accesses(width);
        let value = format!("({load} {} align=1 {})", from.memory, from.at(offset, count));
        format!("({store} {} align=1 {} {value})", to.memory, to.at(offset, count))
    };
    // Two imported memories may be one, so the ranges may overlap whatever their indices.
    let text = format!(
        "(local $size i64) (local $i {count}) {} {}
         (if ({wider}.gt_u {} {}) (then {}) (else {}))",
        to.check(count),
        from.check(count),
        get("$to", to.ty, wider),
        get("$from", from.ty, wider),
        backwards(count, transfer),
        forwards(count, transfer)
    );
    ([("$to", to.ty), ("$from", from.ty), ("$n", count)], text)
}
