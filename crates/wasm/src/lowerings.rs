//! Replaces the instructions of a feature by others that do exactly the same.
//!
//! This comes before every pass, so the replacements are optimized too. No pass makes any of these
//! instructions anew but the sign extensions, and those only while the module has their feature.

mod bulk_memory;
mod saturation;

use crate::Error;
use crate::code::{Code, Decoder, Instr};
use crate::features::Features;
use crate::labelled::{Labelled, to_try_tables};
use crate::module::Module;
use crate::rewrite::{refusal, rewrite};
use phial_ir::{IndexKind, Inst, Op, Type};
use rayon::prelude::*;
use std::collections::btree_map::{BTreeMap, Entry};

/// The features to take out of a module. Results and traps stay the same on all inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lowerings {
    /// Write the sign-extension operators as shifts, as `--signext-lowering` does.
    pub sign_extension: bool,
    /// Write `memory.copy` and `memory.fill` as loops, and refuse the rest of bulk memory, as
    /// `--llvm-memory-copy-fill-lowering` does.
    pub memory_copy_fill: bool,
    /// Write the saturating conversions of floats as guarded ones, as
    /// `--llvm-nontrapping-fptoint-lowering` does.
    pub nontrapping_fptoint: bool,
    /// Write `try`, `catch`, `delegate` and `rethrow` with `try_table`, as `--emit-exnref` does.
    pub legacy_exceptions: bool,
}

impl Lowerings {
    /// The features that the output no longer has.
    pub(crate) fn removed(self) -> Features {
        let mut removed = Features::empty();
        removed.set(Features::SIGN_EXTENSION, self.sign_extension);
        removed.set(Features::BULK_MEMORY | Features::MEMORY_COPY_FILL, self.memory_copy_fill);
        removed.set(Features::SATURATING_CONVERSIONS, self.nontrapping_fptoint);
        removed
    }

    /// The features that a module may come to need, beside those that it `has`.
    pub(crate) fn added(self, has: Features) -> Features {
        match self.legacy_exceptions && has.contains(Features::EXCEPTIONS) {
            true => Features::REFERENCE_TYPES | Features::MULTI_VALUE,
            false => Features::empty(),
        }
    }
}

pub(crate) fn run(module: &mut Module<'_>, lowerings: Lowerings) -> Result<(), Error> {
    if lowerings.sign_extension {
        let is_wanted = |op| Features::of(op) == Features::SIGN_EXTENSION;
        substitute(module, "--signext-lowering", is_wanted, |_, inst| Ok(as_shifts(inst.op)))?;
    }
    if lowerings.nontrapping_fptoint {
        let is_wanted = |op| saturation::trapping(op).is_some();
        let replace =
            |module: &mut Module<'_>, inst: Inst| Ok(call(saturation::add(module, inst.op)));
        substitute(module, "--llvm-nontrapping-fptoint-lowering", is_wanted, replace)?;
    }
    if lowerings.memory_copy_fill {
        let replace = |module: &mut Module<'_>, inst| bulk_memory::add(module, inst).map(call);
        substitute(module, "--llvm-memory-copy-fill-lowering", bulk_memory::is_bulk, replace)?;
        bulk_memory::drop_passive_segments(module);
    }
    if lowerings.legacy_exceptions {
        let bodies = rewrite(module, "--emit-exnref", |func| {
            let mut has_try = false;
            each_instr(&module.body(func).code, |instr, _| {
                has_try |= matches!(instr, Instr::Try(_))
            });
            has_try.then(|| {
                let mut body = Labelled::new(module, func);
                to_try_tables(module, &mut body);
                body.encode()
            })
        })?;
        module.set_code(bodies);
    }
    Ok(())
}

fn as_shifts(op: Op) -> Vec<Inst> {
    let (ty, bits) = match op {
        Op::I32Extend8S => (Type::I32, 24),
        Op::I32Extend16S => (Type::I32, 16),
        Op::I64Extend8S => (Type::I64, 56),
        Op::I64Extend16S => (Type::I64, 48),
        _ => return [Op::I32WrapI64, Op::I64ExtendI32S].map(Inst::plain).into(),
    };
    let shifts =
        if ty == Type::I32 { [Op::I32Shl, Op::I32ShrS] } else { [Op::I64Shl, Op::I64ShrS] };
    shifts.into_iter().flat_map(|op| [Inst::number(ty, bits), Inst::plain(op)]).collect()
}

fn call(func: u32) -> Vec<Inst> {
    vec![Inst::new(Op::Call, Type::ANY, func.into())]
}

/// Shows `visit` each instruction of a body, and where it starts.
fn each_instr(code: &Code, mut visit: impl FnMut(Instr<'_>, usize)) {
    let mut decoder = Decoder::after_locals(&code.bytes);
    while !decoder.is_done() {
        let start = decoder.position();
        visit(decoder.next(), start);
    }
}

/// Replaces the wanted operators. `replacement` is asked once for each with each immediate.
fn substitute(
    module: &mut Module<'_>,
    flag: &str,
    is_wanted: impl Fn(Op) -> bool + Sync,
    replacement: impl Fn(&mut Module<'_>, Inst) -> Result<Vec<Inst>, String>,
) -> Result<(), Error> {
    let find = |func| {
        let mut starts = Vec::new();
        each_instr(&module.body(func).code, |instr, start| match instr {
            Instr::Op(inst) if is_wanted(inst.op) => starts.push((start, inst)),
            _ => {}
        });
        (!starts.is_empty()).then_some((func, starts))
    };
    let funcs: Vec<usize> = module.defined(IndexKind::Func).collect();
    let found: BTreeMap<_, _> = funcs.into_par_iter().filter_map(find).collect();
    let mut replacements = BTreeMap::new();
    for (&func, starts) in &found {
        for &(_, inst) in starts {
            if let Entry::Vacant(entry) = replacements.entry((inst.op, inst.imm)) {
                let made = replacement(module, inst);
                entry.insert(made.map_err(|cause| refusal(module, flag, func, &cause))?);
            }
        }
    }
    let bodies = rewrite(module, flag, |func| {
        let code = &module.body(func).code;
        let mut splice = code.splice();
        for &(start, inst) in found.get(&func)? {
            let mut rest = Decoder::new(&code.bytes[start..]);
            rest.next();
            let out = splice.replace(start..start + rest.position());
            replacements[&(inst.op, inst.imm)].iter().for_each(|inst| out.op(inst));
        }
        splice.finish().map(Ok)
    })?;
    module.set_code(bodies);
    Ok(())
}
