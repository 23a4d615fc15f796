//! Keeps long constants that occur often in immutable globals.
//!
//! ```text
//! i32.const 1048576   (5 bytes)   =>   global.get 3   (2 bytes)
//! ```
//!
//! It needs final bodies, as no pass sees a constant in a global's place.

use crate::Options;
use crate::code::{Code, Decoder, Instr};
use crate::module::{Global, Module};
use crate::parallel::MAX_BODIES;
use phial_ir::{IndexKind, Inst, Op};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use wasmparser::{GlobalType, ValType};

/// The globals whose index takes one byte.
const SHORT_INDICES: usize = 128;

/// The size of a `global.get`.
const READ: usize = 2;

/// The bytes of a global's definition besides its constant.
const DEFINITION: usize = 3;

/// The fewest bytes that a global must save.
const MIN_GAIN: usize = 8;

/// A constant instruction in a body.
struct Use<'a> {
    text: &'a [u8],
    offset: usize,
}

pub(super) fn run(module: &mut Module<'_>, _: &Options) {
    let funcs: Vec<usize> = module.defined(IndexKind::Func).collect();
    let uses: Vec<Vec<Use<'_>>> = funcs
        .par_iter()
        .with_max_len(MAX_BODIES)
        .map(|&func| uses(&module.body(func).code))
        .collect();
    let room = SHORT_INDICES.saturating_sub(module.order[IndexKind::Global].len());
    let chosen = choose(&uses, room);
    let first = module.globals.len() as u64;
    let indices: FxHashMap<&[u8], u64> = chosen.iter().copied().zip(first..).collect();

    let rewrite = |(&func, uses): (&usize, &Vec<Use<'_>>)| {
        let mut splice = module.body(func).code.splice();
        for &Use { text, offset } in uses {
            if let Some(&global) = indices.get(text) {
                let read = Inst::new(Op::GlobalGet, phial_ir::Type::ANY, global);
                splice.replace(offset..offset + text.len()).op(&read);
            }
        }
        Some((func, splice.finish()?))
    };
    let bodies: Vec<_> =
        funcs.par_iter().zip(&uses).with_max_len(MAX_BODIES).filter_map(rewrite).collect();
    let globals: Vec<Global> = chosen.into_iter().map(define).collect();
    module.set_code(bodies);
    for global in globals {
        module.order[IndexKind::Global].push(module.globals.len() as u32);
        module.globals.push(global);
    }
}

/// The constants of a body that are longer than a read, but for those that an engine must see to
/// avoid a division.
fn uses(code: &Code) -> Vec<Use<'_>> {
    let (mut decoder, mut uses) = (Decoder::after_locals(&code.bytes), Vec::<Use<'_>>::new());
    while !decoder.is_done() {
        let offset = decoder.position();
        let op = match decoder.next() {
            Instr::Op(Inst { op, .. }) | Instr::Vector(op, _) => op,
            _ => continue,
        };
        if (op.is_number() || op == Op::V128Const) && decoder.position() - offset > READ {
            uses.push(Use { text: &code.bytes[offset..decoder.position()], offset });
        } else if op.is_integer_division() {
            uses.pop_if(|last| last.offset + last.text.len() == offset);
        }
    }
    uses
}

/// The constants that save most, up to `room` of them.
fn choose<'a>(uses: &[Vec<Use<'a>>], room: usize) -> Vec<&'a [u8]> {
    let add = |mut counts: FxHashMap<&'a [u8], usize>, (text, count)| {
        *counts.entry(text).or_default() += count;
        counts
    };
    let count = |uses: &[Vec<Use<'a>>]| {
        uses.iter().flatten().map(|it| (it.text, 1)).fold(FxHashMap::default(), add)
    };
    let shares = uses.par_chunks(uses.len().div_ceil(rayon::current_num_threads()).max(1));
    let counts =
        shares.map(count).reduce_with(|a, b| b.into_iter().fold(a, add)).unwrap_or_default();
    let gain = |(text, count): (&'a [u8], usize)| {
        let gain = (count * (text.len() - READ)).checked_sub(text.len() + DEFINITION)?;
        (gain >= MIN_GAIN).then_some((Reverse(gain), text))
    };
    let mut gains: Vec<_> = counts.into_iter().filter_map(gain).collect();
    gains.sort_unstable();
    gains.into_iter().take(room).map(|(_, text)| text).collect()
}

fn define(text: &[u8]) -> Global {
    let init = Code::of([Decoder::new(text).next()]);
    let content_type = match init.single().map(|inst| inst.op) {
        Some(Op::I32Const) => ValType::I32,
        Some(Op::I64Const) => ValType::I64,
        Some(Op::F32Const) => ValType::F32,
        Some(Op::F64Const) => ValType::F64,
        _ => ValType::V128,
    };
    Global { ty: GlobalType { content_type, mutable: false, shared: false }, init: Some(init) }
}
