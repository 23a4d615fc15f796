//! Makes a call direct when it goes through a constant slot of a table that never changes.
//!
//! ```text
//! (elem (i32.const 1) $f)  i32.const 1  call_indirect (type $t)        call $f
//! ```

use crate::Options;
use crate::code::{Code, Decoder, Instr};
use crate::module::{Items, Module};
use crate::parallel::MIN_BATCH;
use phial_ir::{IndexKind, Inst, Op, Type};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// By table and index, the function in each known slot and the types that it may be called by.
type Slots = FxHashMap<(u32, u64), (u32, SmallVec<[u32; 2]>)>;

pub(super) fn run(module: &mut Module<'_>, _: &Options) {
    let is_candidate = |&func: &u32| {
        let body = module.funcs[func as usize].body.as_ref();
        body.is_some_and(|body| may_call_constant_slot(&body.code))
    };
    if module.order[IndexKind::Func].par_iter().with_min_len(MIN_BATCH).any(is_candidate)
        && let Some(slots) = constant_slots(module)
    {
        module.rewrite_bodies(|code| {
            may_call_constant_slot(code).then(|| with_direct_calls(&slots, code))?
        });
    }
}

/// Whether the bytes before some indirect call look like a constant, which only decoding can confirm.
fn may_call_constant_slot(code: &Code) -> bool {
    let is_constant = |byte: &u8| {
        [Op::I32Const, Op::I64Const].iter().any(|op| op.info().opcode == u32::from(*byte))
    };
    code.refs.windows(2).filter(|pair| pair[1].kind == IndexKind::Table && pair[1].is_call()).any(
        |pair| {
            let before = code.bytes[..code.instruction(&pair[0]).start].iter().rev();
            before.skip(1).find(|&&byte| byte < 0x80).is_some_and(is_constant)
        },
    )
}

/// Gives nothing if a segment may trap, as functions can then run with a table half filled.
fn constant_slots(module: &Module<'_>) -> Option<Slots> {
    let changes = |op| matches!(op, Op::TableSet | Op::TableFill | Op::TableCopy | Op::TableInit);
    let (changing, mut slots) = (module.tables_open_to(changes), Slots::default());
    let callee = |&func: &u32| (func, module.supertypes(module.funcs[func as usize].ty).collect());
    for (segment, table) in module.active(IndexKind::Elem) {
        let keys =
            (module.safe_address(IndexKind::Elem, segment)?..=u64::MAX).map(|index| (table, index));
        match &module.elems[segment as usize].items {
            _ if changing[table as usize] => {}
            Items::Funcs(funcs) => slots.extend(keys.zip(funcs.iter().map(callee))),
            Items::Exprs(_, exprs) => keys.take(exprs.len()).for_each(|key| _ = slots.remove(&key)),
        }
    }
    Some(slots)
}

fn with_direct_calls(slots: &Slots, code: &Code) -> Option<Code> {
    let (mut decoder, mut splice, mut constant) =
        (Decoder::after_locals(&code.bytes), code.splice(), None);
    while !decoder.is_done() {
        let (start, before) = (decoder.position(), constant.take());
        let Instr::Op(inst) = decoder.next() else { continue };
        let direct = match inst.op {
            Op::CallIndirect => Op::Call,
            Op::ReturnCallIndirect => Op::ReturnCall,
            op => {
                constant = op.is_number().then_some((start, inst.imm));
                continue;
            }
        };
        if let Some((start, index)) = before
            && let Some((func, types)) = slots.get(&(inst.second_index(), index))
            && types.contains(&inst.index())
        {
            splice.replace(start..decoder.position()).op(&Inst::new(
                direct,
                Type::ANY,
                (*func).into(),
            ));
        }
    }
    splice.finish()
}
