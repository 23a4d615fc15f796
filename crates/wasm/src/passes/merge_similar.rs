//! Merges functions that differ only in constants and callees into one with more parameters.
//!
//! ```text
//! (func $a .. i32.const 4 ..)        (func $a i32.const 4 call $shared)
//! (func $b .. i32.const 8 ..)        (func $b i32.const 8 call $shared)
//!                                    (func $shared (param i32) .. local.get 0 ..)
//! ```
//!
//! Where the callees differ, the shared body calls a dispatcher with the number of the function that
//! it stands for, which needs neither a table nor references. Where it is shorter, the callers pass
//! the new arguments themselves, and `remove-unused` takes the thunk.

mod cluster;

use super::grouping::{groups, repeated_hashes, repeats};
use crate::Options;
use crate::calls::Levels;
use crate::code::{BlockType, Code, Decoder, Encoder, Instr, Ref, Role};
use crate::limits::{MAX_BODY_SIZE, MAX_DEFINITIONS};
use crate::module::{Exposure, FUNCTION_BYTES, Module};
use crate::parallel::MAX_BODIES;
use cluster::{Cluster, Member, clusters};
use phial_ir::{IndexKind, Inst, Op, Type};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// A callee that differs costs two more frames, a thunk's and a dispatcher's. So it must stand lower
/// than this in the call graph, and not call back: then those frames cannot pile up.
const MAX_HEIGHT: usize = 64;

pub(super) fn run(module: &mut Module<'_>, _: &Options) {
    let (calls, levels) = rayon::join(|| only_calls(module), || Levels::new(module));
    // A thunk's frame at each level of a recursion would halve its depth.
    let recurses = |func: u32| {
        let mut refs = module.body(func as usize).code.refs.iter();
        refs.any(|r| r.is_direct_call() && levels.is_recursion(func, r.index))
    };
    let funcs = module.defined(IndexKind::Func).map(|func| func as u32).collect();
    let outline = |func| outline(module, &levels, func);
    let candidates =
        repeated_hashes(funcs, |func, hasher| outline(func).for_each(|part| part.hash(hasher)));
    let clusters_among = |funcs: Vec<u32>| {
        let scan = |func| {
            let (shape, member) = Member::scan(module, func, calls[func as usize]);
            ((shape, outline(func).collect::<Vec<_>>()), member)
        };
        let members = funcs.into_iter().filter(|&func| !recurses(func)).map(scan);
        repeats(members).into_iter().flat_map(clusters)
    };
    let clusters: Vec<Cluster> =
        candidates.into_par_iter().with_max_len(MAX_BODIES).flat_map_iter(clusters_among).collect();

    let mut bypassed = FxHashMap::default();
    for cluster in &clusters {
        // It adds one function, and at most one more for each column.
        if module.order[IndexKind::Func].len() + cluster.first_sites().count() >= MAX_DEFINITIONS {
            break;
        }
        let shared = add_shared(module, cluster);
        for (number, member) in cluster.members.iter().enumerate() {
            let arguments = cluster.arguments(number);
            let bytes = Code::of(arguments.iter().copied().map(Instr::Op)).bytes.len();
            let thunk = module.thunk(member.func, shared, &arguments);
            let thunk_bytes = thunk.code.bytes.len() + FUNCTION_BYTES;
            module.funcs[member.func as usize].body = Some(thunk);
            if calls[member.func as usize].is_some_and(|calls| calls * bytes <= thunk_bytes) {
                bypassed.insert(member.func, (shared, arguments));
            }
        }
    }
    if !bypassed.is_empty() {
        module.rewrite_bodies(|code| without_thunks(code, &bypassed));
    }
}

/// For each function that has no other use, the number of calls to it.
fn only_calls(module: &Module<'_>) -> Vec<Option<usize>> {
    let start = |exposure| (exposure == Exposure::Called).then_some(0);
    let mut calls: Vec<_> = module.exposures().into_iter().map(start).collect();
    for r in module.code_refs().filter(|r| r.is_direct_call()) {
        calls[r.index as usize].iter_mut().for_each(|calls| *calls += 1);
    }
    calls
}

/// What similar functions have in common without decoding: their types, and their indices with a
/// type in the place of each callee that may differ.
fn outline<'m>(
    module: &'m Module<'_>,
    levels: &'m Levels,
    func: u32,
) -> impl Iterator<Item = (bool, u32)> + 'm {
    let may_differ = |callee: usize| levels.heights[callee] < MAX_HEIGHT;
    let part = move |r: &Ref| match r.is_direct_call() && may_differ(r.index as usize) {
        true => (true, module.funcs[r.index as usize].ty),
        false => (false, r.index),
    };
    let parts = module.body(func as usize).code.refs.iter().map(part);
    parts.chain([(true, module.funcs[func as usize].ty)])
}

/// Defines the function that stands for all members, and its dispatchers.
fn add_shared(module: &mut Module<'_>, cluster: &Cluster) -> u32 {
    let first = &cluster.members[0];
    let ty = module.func_type(first.func);
    let (mut params, results) = (ty.params.clone(), ty.results.clone());
    let own = params.len() as u32;
    params.extend(cluster.arguments(0).iter().map(|argument| argument.ty));
    let (added, selector) = (params.len() as u32 - own, params.len() as u32 - 1);

    // For each column: the parameter to read, and the call to make with it.
    let (mut substitutes, mut constants) = (Vec::new(), 0);
    for site in cluster.first_sites() {
        let inst = first.sites[site].inst;
        substitutes.push(if inst.op.is_number() {
            constants += 1;
            (own + constants - 1, None)
        } else {
            let callees = cluster.members.iter().map(|member| member.sites[site].inst);
            let dispatcher = add_dispatcher(module, &callees.collect::<Vec<_>>());
            (selector, Some(Inst::new(inst.op, Type::ANY, dispatcher.into())))
        });
    }

    let code = &module.body(first.func as usize).code;
    let (mut decoder, mut out) =
        (Decoder::new(&code.bytes), Encoder::with_capacity(code.bytes.len()));
    out.locals(&decoder.locals());
    let shifted = |local| if local < own { local } else { local + added };
    let mut sites = first.sites.iter().zip(&cluster.columns).peekable();
    while !decoder.is_done() {
        out.continue_at(code, decoder.position());
        let site = sites.next_if(|(site, _)| site.range.start == decoder.position());
        match (decoder.next(), site) {
            (_, Some((_, &Some(column)))) => {
                let (param, call) = substitutes[column as usize];
                out.instr(Instr::LocalGet(param));
                call.iter().for_each(|call| out.op(call));
            }
            (Instr::LocalGet(local), _) => out.instr(Instr::LocalGet(shifted(local))),
            (Instr::LocalSet(local), _) => out.instr(Instr::LocalSet(shifted(local))),
            (Instr::LocalTee(local), _) => out.instr(Instr::LocalTee(shifted(local))),
            (instr, _) => out.instr(instr),
        }
    }
    let mut shared = out.finish();
    shared.forget_origins();
    let ty = module.intern_func_type(&params, &results);
    module.add_func(ty, shared)
}

/// Defines a function that makes the one of `calls` that its last argument numbers, with the others.
fn add_dispatcher(module: &mut Module<'_>, calls: &[Inst]) -> u32 {
    let ty = module.func_type(calls[0].index());
    let (mut params, results) = (ty.params.clone(), ty.results.clone());
    let selector = params.len() as u32;
    let arms = groups(calls.iter().enumerate().map(|(number, call)| (call.imm, number)));
    let mut out = Encoder::default();
    out.locals(&[]);
    let mut order: Vec<usize> = arms.iter().map(|numbers| numbers[0]).collect();
    if calls.len() == 2 {
        order.reverse();
        out.instr(Instr::LocalGet(selector));
        out.instr(Instr::If(BlockType::Empty));
    } else {
        let mut labels = vec![0; calls.len()];
        for (label, numbers) in (0..).zip(&arms) {
            numbers.iter().for_each(|&number| labels[number] = label);
            out.instr(Instr::Block(BlockType::Empty));
        }
        out.instr(Instr::LocalGet(selector));
        out.instr(Instr::BrTable(&labels));
        out.instr(Instr::End);
    }
    for (position, &number) in order.iter().enumerate() {
        (0..selector).for_each(|param| out.instr(Instr::LocalGet(param)));
        out.op(&calls[number]);
        if position + 1 < order.len() && calls[number].op == Op::Call {
            out.op(&Inst::plain(Op::Return));
        }
        out.instr(Instr::End);
    }
    params.push(Type::I32);
    let ty = module.intern_func_type(&params, &results);
    module.add_func(ty, out.finish())
}

/// Makes each call to one of `thunks` pass the arguments to the shared function itself.
fn without_thunks(code: &Code, thunks: &FxHashMap<u32, (u32, Vec<Inst>)>) -> Option<Code> {
    let mut splice = code.splice();
    for r in code.refs.iter().filter(|r| r.is_direct_call()) {
        if let (Some((shared, arguments)), Role::Of(call)) = (thunks.get(&r.index), r.role) {
            let out = splice.replace(code.instruction(r));
            arguments.iter().for_each(|argument| out.op(argument));
            out.op(&Inst::new(call, Type::ANY, (*shared).into()));
        }
    }
    splice.finish().filter(|code| code.bytes.len() <= MAX_BODY_SIZE)
}
