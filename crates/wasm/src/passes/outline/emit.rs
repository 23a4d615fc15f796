//! Defines the helpers, and splices calls into the bodies.
//!
//! A helper takes the operand, then locals, then constants. It returns the value for the stack, then
//! locals, then whether to branch out:
//!
//! ```text
//! block                           local.get $in
//!   ...region, with `br 0`        call $helper
//!   local.get $out                br_if $outside
//!   i32.const 0  return           local.set $out
//! end
//! local.get $out  i32.const 1
//! ```

use super::helper::{Call, Helper, Slot, members};
use super::listing::Listing;
use super::marks::Losses;
use super::region::Region;
use super::token::Kind;
use crate::code::{BlockType, Code, Encoder, Instr};
use crate::module::Module;
use phial_ir::{Inst, Op, Type};
use rayon::prelude::*;

pub(super) fn emit(module: &mut Module<'_>, listings: &[Listing], helpers: &[Helper]) {
    let define = |helper: &Helper| {
        let model = Region::new(module, listings, helper.calls[0].site);
        let frame = Frame::new(helper, &model);
        let code = body(module, helper, &model, &frame);
        (frame, code)
    };
    let definitions: Vec<(Frame, Code)> = helpers.par_iter().map(define).collect();
    let mut calls = Vec::new();
    for (helper, (frame, code)) in helpers.iter().zip(definitions) {
        let ty = module.intern_func_type(&frame.types[..frame.params], &frame.results);
        let func = module.add_func(ty, code);
        calls.extend(helper.calls.iter().map(|call| (call, helper, func)));
    }
    calls.par_sort_unstable_by_key(|(call, ..)| call.site);
    let rewrite = |calls: &[(&Call, &Helper, u32)]| {
        let func = listings[calls[0].0.site.body as usize].func as usize;
        Some((func, with_calls(module, listings, func, calls)?))
    };
    let by_body = calls.par_chunk_by(|a, b| a.0.site.body == b.0.site.body);
    module.set_code(by_body.filter_map(rewrite).collect());
}

/// A helper's locals and results.
struct Frame {
    /// The type of each local, the parameters first.
    types: Vec<Type>,
    params: usize,
    first_constant: u32,
    /// The local of each variable.
    locals: Vec<u32>,
    results: Vec<Type>,
}

impl Frame {
    fn new(helper: &Helper, model: &Region<'_>) -> Frame {
        let type_of = |variable: usize| model.local_type(helper.variables[variable]);
        let mut types: Vec<Type> = helper.operand.into_iter().collect();
        let mut locals = vec![0; helper.variables.len()];
        let mut declare = |types: &mut Vec<Type>, variable: usize| {
            locals[variable] = types.len() as u32;
            types.push(type_of(variable));
        };
        members(helper.inputs).for_each(|variable| declare(&mut types, variable));
        let first_constant = types.len() as u32;
        types.extend(helper.constants.iter().filter_map(|&position| model.token(position).top()));
        let params = types.len();
        let mut rest: Vec<usize> =
            (0..helper.variables.len()).filter(|i| helper.inputs >> i & 1 == 0).collect();
        rest.sort_by_key(|&variable| type_of(variable));
        rest.into_iter().for_each(|variable| declare(&mut types, variable));

        let results = helper.result.into_iter().chain(members(helper.outputs).map(type_of));
        let results = results.chain(helper.exit.map(|_| Type::I32)).collect();
        Frame { types, params, first_constant, locals, results }
    }
}

fn body(module: &Module<'_>, helper: &Helper, model: &Region<'_>, frame: &Frame) -> Code {
    let code = &module.body(model.listing.func as usize).code;
    let mut out = Encoder::with_capacity(helper.spent as usize);
    let groups = frame.types[frame.params..].chunk_by(|a, b| a == b);
    out.locals(&groups.map(|group| (group.len() as u32, group[0])).collect::<Vec<_>>());
    if helper.exit.is_some() {
        out.instr(Instr::Block(BlockType::Empty));
    }
    if helper.operand.is_some() {
        out.instr(Instr::LocalGet(0));
    }
    for (position, &slot) in (0..).zip(&helper.slots) {
        let token = model.token(position);
        out.continue_at(code, token.offset());
        match slot {
            Slot::None => out.copy(code, model.span(position, 1)),
            Slot::Constant(index) => {
                out.instr(Instr::LocalGet(frame.first_constant + u32::from(index)))
            }
            Slot::Exit(depth) if token.kind == Kind::Br => out.instr(Instr::Br(depth)),
            Slot::Exit(depth) => out.instr(Instr::BrIf(depth)),
            Slot::Variable(variable) => {
                let local = frame.locals[usize::from(variable)];
                out.instr(match (token.pops, token.pushes) {
                    (0, _) => Instr::LocalGet(local),
                    (_, 0) => Instr::LocalSet(local),
                    _ => Instr::LocalTee(local),
                });
            }
        }
    }
    let outputs = |out: &mut Encoder| {
        members(helper.outputs)
            .for_each(|variable| out.instr(Instr::LocalGet(frame.locals[variable])));
    };
    outputs(&mut out);
    if helper.exit.is_some() {
        out.op(&Inst::number(Type::I32, 0));
        out.op(&Inst::plain(Op::Return));
        out.instr(Instr::End);
        // The caller's branch discards the other results.
        match helper.result {
            Some(Type::V128) => out.instr(Instr::Vector(Op::V128Const, [0; 16])),
            Some(ty) => out.op(&Inst::number(ty, 0)),
            None => {}
        }
        outputs(&mut out);
        out.op(&Inst::number(Type::I32, 1));
    }
    out.instr(Instr::End);
    let mut shared = out.finish();
    shared.forget_origins();
    shared
}

/// The body of `func` with calls, which are in order, in place of their regions.
fn with_calls(
    module: &Module<'_>,
    listings: &[Listing],
    func: usize,
    calls: &[(&Call, &Helper, u32)],
) -> Option<Code> {
    let code = &module.body(func).code;
    let (mut splice, mut losses) = (code.splice(), Losses::default());
    for (i, &(call, helper, callee)) in calls.iter().enumerate() {
        let region = Region::new(module, listings, call.site);
        let local = |variable: usize| region.token(helper.variables[variable]).index;
        // A last `local.set` and a `local.get` after it make a `local.tee`.
        let next = region.token(helper.len);
        let is_followed =
            calls.get(i + 1).is_some_and(|(it, ..)| it.site.start == call.site.start + helper.len);
        let teed = members(helper.outputs).next().filter(|&last| {
            call.outputs >> last & 1 != 0
                && next.kind == Kind::Get
                && next.index == local(last)
                && !is_followed
        });

        let out = splice.replace(region.span(0, helper.len + u32::from(teed.is_some())));
        if !code.marks.is_empty() {
            out.mark(losses.replace(code, &region, helper, call));
        }
        members(helper.inputs)
            .for_each(|variable| out.instr(Instr::LocalGet(local(variable).into())));
        helper.constants.iter().for_each(|&position| out.raw(region.text(position)));
        out.op(&Inst::new(Op::Call, Type::ANY, callee.into()));
        if let Some((position, depth)) = helper.exit {
            out.instr(Instr::BrIf(u32::from(region.token(position).index) - depth));
        }
        for variable in members(helper.outputs).rev() {
            match local(variable).into() {
                _ if call.outputs >> variable & 1 == 0 => out.instr(Instr::Drop),
                local if teed == Some(variable) => out.instr(Instr::LocalTee(local)),
                local => out.instr(Instr::LocalSet(local)),
            }
        }
    }
    splice.finish().map(|code| losses.apply(code))
}
