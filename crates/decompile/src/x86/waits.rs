//! Keeps a loop that waits for another thread or a signal reading memory.
//!
//! A `volatile` or atomic load is a plain `mov`. Where only such a change can end a loop, a barrier
//! stops the next compiler from reading once.

use super::emit::{Editor, origin};
use super::lift::call_helper;
use super::program::Program;
use phial_ir::analysis::{DomTree, Loops};
use phial_ir::{Effects, Function, Op, Value};
use phial_passes::access_size;
use rustc_hash::{FxHashMap, FxHashSet};

/// A condition that is made of more values is no wait.
const MAX_VALUES: usize = 24;

pub(super) fn add_barriers(program: &Program<'_>, f: &mut Function) {
    if f.blocks().all(|block| f.succs(block).iter().all(|edge| edge.block > block)) {
        return;
    }
    let (loops, homes) = (Loops::new(f, &DomTree::new(f)), f.homes());
    // The fixed place that an access names.
    let place = |access: Value| {
        let address = &f[origin(f, *f.args(access).first()?)];
        let is_plain = access_size(f[access].op).is_some();
        (is_plain && matches!(address.op, Op::Address | Op::Frame))
            .then_some((address.op, address.imm))
    };
    let (mut written, mut calling) =
        (FxHashMap::<_, FxHashSet<_>>::default(), FxHashSet::default());
    for write in f.all_values().filter(|&value| f[value].effects.contains(Effects::WRITE_MEMORY)) {
        let around =
            std::iter::successors(loops.innermost(homes[write]), |&header| loops.parent(header));
        if access_size(f[write].op).is_none() {
            calling.extend(around.clone().take(MAX_VALUES));
        }
        around
            .take(MAX_VALUES)
            .for_each(|header| _ = written.entry(header).or_default().insert(place(write)));
    }
    let waits = |block| {
        let header = loops.innermost(block)?;
        let written = written.get(&header);
        let is_changed = |place| written.is_some_and(|written| written.contains(&place));
        let leaves = f.succs(block).iter().any(|edge| !loops.contains(header, edge.block));
        // A store to an unknown place may be the change, but hardly that of a variable with a name.
        (leaves && !calling.contains(&header)).then_some(())?;
        let (mut pending, mut reads) = (vec![f.terminator(block)], false);
        for _ in 0..MAX_VALUES {
            let Some(value) = pending.pop() else { return reads.then_some(header) };
            let is_load = f[value].effects.contains(Effects::READ_MEMORY);
            (f[value].op != Op::Phi && !(is_load && is_changed(place(value)))).then_some(())?;
            reads |= is_load;
            pending.extend(f.args(value).iter().filter(|&&arg| loops.contains(header, homes[arg])));
        }
        None
    };
    let mut headers: Vec<_> = f.blocks().filter_map(waits).collect();
    headers.sort_unstable();
    headers.dedup();
    for header in headers {
        let mut e = Editor::new(f);
        call_helper(&mut e, program, "reread_memory", &[]);
        e.prepend(header);
    }
}
