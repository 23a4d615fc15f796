//! `asyncify-asserts`: a function that is assumed not to unwind traps if a call changes the state.

use super::Context;
use crate::code::{BlockType, Code, Instr};
use crate::labelled::{Labelled, Line};
use phial_ir::{Effects, Op, Type};

/// The function with its tests, if it needs any. A callee that is checked in the same way needs none.
pub(super) fn assert_steady(cx: &Context<'_>, func: usize) -> Option<Result<Code, String>> {
    let is_checked = |callee: usize| {
        cx.module.funcs[callee].body.is_some()
            && !cx.reach.is_instrumented(callee)
            && !cx.reach.is_runtime(callee)
    };
    let needs_test = |line: &Line| match line.instr {
        Instr::Op(inst) if inst.op == Op::Call => !is_checked(inst.index() as usize),
        Instr::Op(inst) => inst.effects.contains(Effects::CALL) && !line.leaves(),
        _ => false,
    };
    let mut body = Labelled::new(cx.module, func);
    if !body.lines.iter().any(needs_test) {
        return None;
    }
    let (lines, on_entry) = (body.take_lines(), body.local(Type::I32));
    body.origin = lines[0].origin;
    body.op(Op::GlobalGet, cx.state);
    body.push(Instr::LocalSet(on_entry));
    for line in lines {
        body.lines.push(line);
        if needs_test(&line) {
            body.origin = line.origin;
            body.op(Op::GlobalGet, cx.state);
            body.push(Instr::LocalGet(on_entry));
            body.op(Op::I32Ne, 0);
            let changed = body.open(Instr::If(BlockType::Empty));
            body.op(Op::Unreachable, 0);
            body.end(changed);
        }
    }
    Some(body.encode())
}
