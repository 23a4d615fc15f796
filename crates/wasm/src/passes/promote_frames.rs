//! Promotes the slots of LLVM's shadow-stack frames to values, and drops the frames that empties.
//!
//! ```text
//! frame = $sp - 16;  $sp = frame
//! store [frame + 12], x                 =>        call $f (x)
//! call $f (load [frame + 12])
//! $sp = frame + 16
//! ```
//!
//! It assumes that nothing touches a frame but through an address that its function made, which a
//! garbage collector that scans the stack does not honour. So it runs only when asked for.
//!
//! Callees go first. Each tells its callers which bytes it touches through each parameter, so that
//! lending it an address pins only those.

use crate::Options;
use crate::calls::{Levels, Plan, Steps};
use crate::debug::Watch;
use crate::functions::context;
use crate::lift::lift_watched;
use crate::limits::MAX_PHI_SIZE;
use crate::lower::lower_watched;
use crate::module::{Body, Module};
use phial_ir::{Block, Effects, Function, IndexKind, Inst, Op, Value};
use phial_passes::{
    AddressUses, Context, Copies, Pass, Placement, Reach, address_uses, into_ssa_within,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// LLVM keeps the stack pointer a multiple of this.
const ALIGNMENT: i64 = 16;
/// What tidies a function whose slots have become values.
const CLEAN_UP: [&str; 4] = ["sccp", "gvn", "adce", "simplify-cfg"];

/// For each parameter, the bytes that a function may touch through it, unless it lets it escape.
type Extents = Vec<Option<Range<i64>>>;

pub(crate) fn run(module: &mut Module<'_>, options: &Options) {
    let is_wanted = options.private_stack_frames || options.passes.is_some();
    let Some(pointer) = stack_pointer(module).filter(|_| is_wanted) else { return };
    let mut extents = vec![Extents::new(); module.funcs.len()];
    let heights = Levels::new(module).heights;
    let mut funcs: Vec<usize> = module.defined(IndexKind::Func).collect();
    funcs.sort_by_key(|&func| heights[func]);
    for wave in funcs.chunk_by(|&a, &b| heights[a] == heights[b]) {
        let reach = |inst: &Inst, operand: usize| match inst.op {
            Op::Call | Op::Invoke | Op::ReturnCall => {
                extents[inst.index() as usize].get(operand)?.clone()
            }
            _ => None,
        };
        let job = |&func: &usize| Some((func, promote(module, func, pointer, &reach, options)?));
        for (func, (own, body)) in wave.par_iter().filter_map(job).collect::<Vec<_>>() {
            extents[func] = own;
            body.into_iter().for_each(|body| _ = module.replace_body(func, body));
        }
    }
}

/// The global that LLVM's linker makes the stack pointer: an import of that name, or else the first
/// mutable one, which starts at the top of the stack.
pub(crate) fn stack_pointer(module: &Module<'_>) -> Option<u32> {
    let mut imports = module.imports.iter().filter(|import| import.kind == IndexKind::Global);
    imports.find(|import| import.name == "__stack_pointer").map(|import| import.index).or_else(
        || {
            let first =
                module.defined(IndexKind::Global).find(|&i| module.globals[i].ty.mutable)?;
            let top = module.globals[first].init.as_ref()?.number()?;
            (top.ty.is_int() && top.imm != 0 && top.imm % ALIGNMENT as u64 == 0)
                .then_some(first as u32)
        },
    )
}

/// A function's extents, and its new body if it has one. Gives nothing for a function past the
/// limits of SSA, which the next trip deals with.
fn promote(
    module: &Module<'_>,
    func: usize,
    pointer: u32,
    reach: Reach<'_>,
    options: &Options,
) -> Option<(Extents, Option<Body>)> {
    let (mut watch, mut cx) = (Watch::of(module), context(module));
    let mut f = lift_watched(module, &Plan::default(), func, true, watch.as_mut()).ok()?;
    into_ssa_within(&mut f, &mut cx, Placement::Pruned, Copies::Fold, MAX_PHI_SIZE).then_some(())?;
    watch.iter_mut().for_each(|watch| watch.bind(&f));
    let mut changed = false;
    if let Some(frame) = find_frame(&f, &cx, pointer)
        && let Some(is_needed) = frame.promote(&mut f, &mut cx, reach)
    {
        // A handler's write also undoes those of the callees that threw.
        if !is_needed && f.regions.is_empty() {
            f.blocks().for_each(|b| {
                f.retain_insts(b, |f, value| !names(&f[value], Op::GlobalSet, pointer))
            });
        }
        CLEAN_UP.into_iter().filter_map(Pass::named).for_each(|pass| _ = pass.run(&mut f, &mut cx));
        watch.iter_mut().for_each(Watch::lose_state);
        changed = true;
    }
    let params = &f[Block::ENTRY].insts[..f.params.len()];
    let extents = address_uses(&f, &cx, params).iter().map(|uses| uses.extent(&f, reach)).collect();
    let body = changed
        .then(|| lower_watched(module, f, &cx.analyses, Steps::empty(), options, watch, None))
        .flatten();
    Some((extents, body.map(|(body, _)| body)))
}

fn names(inst: &Inst, op: Op, global: u32) -> bool {
    inst.op == op && inst.index() == global
}

/// The uses of a function's frame, but for the writes of the pointer, if it follows LLVM's pattern.
/// The function reads the stack pointer once, on entry, and touches only bytes below it. If it calls
/// anything, it first moves the pointer below those bytes; and it puts it back before it returns.
fn find_frame(f: &Function, cx: &Context<'_>, pointer: u32) -> Option<AddressUses> {
    let named = |op| f.all_values().filter(move |&v| names(&f[v], op, pointer));
    let [top] = named(Op::GlobalGet).collect::<Vec<_>>()[..] else { return None };
    let mut uses = address_uses(f, cx, &[top]).pop()?;
    let writes =
        uses.escapes.extract_if(.., |escape| names(&f[escape.user], Op::GlobalSet, pointer));
    let writes: FxHashMap<Value, i64> = writes.map(|write| (write.user, write.offset)).collect();
    let bottom = writes.values().copied().min().unwrap_or(0);
    let lowest = if writes.is_empty() { i64::MIN } else { bottom };
    let follows_pattern = f[Block::ENTRY].insts.contains(&top)
        && writes.len() == named(Op::GlobalSet).count()
        && bottom % ALIGNMENT == 0
        && writes.values().all(|&offset| offset == bottom.min(0) || offset == 0)
        && uses.accesses.iter().all(|(_, bytes)| lowest <= bytes.start && bytes.end <= 0)
        && is_balanced(f, &writes);
    follows_pattern.then_some(uses)
}

/// Whether the stack pointer is lowered at every call and back at every return, on every path.
fn is_balanced(f: &Function, writes: &FxHashMap<Value, i64>) -> bool {
    let (mut seen, mut pending) = (f.block_table([false; 2]), vec![(Block::ENTRY, false)]);
    while let Some((block, mut is_lowered)) = pending.pop() {
        if std::mem::replace(&mut seen[block][usize::from(is_lowered)], true) {
            continue;
        }
        for &value in &f[block].insts {
            let is_in_place = match f[value].op {
                Op::GlobalSet => {
                    is_lowered = writes.get(&value).map_or(is_lowered, |&offset| offset < 0);
                    true
                }
                op if op == Op::Return || op.is_tail_call() => !is_lowered,
                op => is_lowered || !op.info().effects.contains(Effects::CALL),
            };
            if !is_in_place {
                return false;
            }
        }
        pending.extend(f.succs(block).iter().map(|edge| (edge.block, is_lowered)));
    }
    true
}
