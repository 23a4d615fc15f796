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
    let uses: Vec<Vec<Use<'_>>> =
        funcs.par_iter().map(|&func| uses(&module.body(func).code)).collect();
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
    let bodies: Vec<_> = funcs.par_iter().zip(&uses).filter_map(rewrite).collect();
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
    let (mut decoder, mut uses) = (Decoder::new(&code.bytes), Vec::<Use<'_>>::new());
    decoder.locals();
    while !decoder.is_done() {
        let offset = decoder.position();
        let op = match decoder.next() {
            Instr::Op(Inst { op, .. }) | Instr::Vector(op, _) => op,
            _ => continue,
        };
        if (op.is_number() || op == Op::V128Const) && decoder.position() - offset > READ {
            uses.push(Use { text: &code.bytes[offset..decoder.position()], offset });
        } else if is_division(op) {
            uses.pop_if(|last| last.offset + last.text.len() == offset);
        }
    }
    uses
}

fn is_division(op: Op) -> bool {
    use Op::*;
    matches!(op, I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU)
}

/// The constants that save most, up to `room` of them.
fn choose<'a>(uses: &[Vec<Use<'a>>], room: usize) -> Vec<&'a [u8]> {
    let mut counts: FxHashMap<&[u8], usize> = FxHashMap::default();
    uses.iter().flatten().for_each(|it| *counts.entry(it.text).or_default() += 1);
    let gain = |(text, count): (&'a [u8], usize)| {
        let gain = (count * (text.len() - READ)).checked_sub(text.len() + DEFINITION)?;
        (gain >= MIN_GAIN).then_some((Reverse(gain), text))
    };
    let mut gains: Vec<_> = counts.into_iter().filter_map(gain).collect();
    gains.sort_unstable();
    gains.into_iter().take(room).map(|(_, text)| text).collect()
}

fn define(text: &[u8]) -> Global {
    let init = Code { bytes: text.into(), ..Code::default() };
    let content_type = match init.single().map(|inst| inst.op) {
        Some(Op::I32Const) => ValType::I32,
        Some(Op::I64Const) => ValType::I64,
        Some(Op::F32Const) => ValType::F32,
        Some(Op::F64Const) => ValType::F64,
        _ => ValType::V128,
    };
    Global { ty: GlobalType { content_type, mutable: false, shared: false }, init: Some(init) }
}
