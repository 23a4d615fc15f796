//! From SSA back to a Wasm body, counting bytes at every step.
//!
//! 1. [`stackify`] orders each block so that as many values as possible stay on the operand stack.
//! 2. The shared steps of SSA destruction give the rest their locals, and place the phi copies.
//! 3. [`graph`] adds those copies, carries values as block results, and skips what is then empty.
//! 4. [`structure`] nests blocks, loops, ifs and tries around the layout, and [`flatten`] turns
//!    edges into branches.
//! 5. [`peephole`] lets values wait on the stack, and [`locals`] numbers what is left.
//!
//! The layout must be structured, as lifting leaves it and every pass keeps it: forward edges never
//! enter a loop's or a region's run of blocks except at the first.

mod flatten;
mod graph;
mod item;
mod locals;
mod peephole;
mod stackify;
mod structure;

use crate::Options;
use crate::module::{Body, Module};
use item::Item;
use phial_ir::analysis::Analyses;
use phial_ir::{Block, Function, Table, Value};
use phial_passes::out_of_ssa::{self, Colouring, Timeline, Webs};

/// The local that holds each value, before the locals get their final numbers.
struct Slots {
    webs: Webs,
    colouring: Colouring,
}

impl Slots {
    /// The slot of a value, unless it is a literal or never leaves the stack.
    #[inline]
    fn find(&self, value: Value) -> Option<u32> {
        self.webs.web(value).map(|web| self.colouring.colours[web as usize])
    }

    #[inline]
    fn of(&self, value: Value) -> u32 {
        self.find(value).expect("the value has a local")
    }
}

/// For each value, how many reads of its local are left, counting those that phis imply.
type Reads = Table<Value, u32>;

/// Encodes a function in SSA form, and gives a bit for each of its first parameters that it ignores.
/// Gives `None` if the body would be past the engines' limits.
pub(crate) fn lower(
    module: &Module<'_>,
    mut f: Function,
    analyses: &Analyses,
    options: &Options,
) -> Option<(Body, u64)> {
    f.dissolve_idle_regions();
    out_of_ssa::isolate_pad_phis(&mut f);
    let (schedule, mut reads) = stackify::stackify(&mut f);

    let params = f[Block::ENTRY].insts[..f.params.len().min(64)].iter().enumerate();
    let ignored = params.filter(|&(_, &param)| reads[param] == 0 && !f[param].ty.is_non_null());
    let dead_params = ignored.map(|(i, _)| 1 << i).sum();

    let mut timeline = Timeline::new(&f);
    for block in f.blocks() {
        timeline.block(&f, |timeline| {
            for item in schedule.block(block) {
                match *item {
                    Item::Get(value) => timeline.read(value),
                    Item::Set(value) | Item::Tee(value) => timeline.write(value),
                    _ => {}
                }
            }
        });
    }
    let mut webs = Webs::new(&f, timeline);
    webs.coalesce(&f);
    let copies = out_of_ssa::place_copies(&f, analyses, &mut webs, true);
    let slots = Slots { colouring: out_of_ssa::colour(&f, &webs), webs };

    let graph = graph::Graph::new(&f, &schedule, &copies, &slots, &mut reads);
    let scopes = structure::structure(&f, &graph);
    let mut flat = flatten::flatten(module, &mut f, &graph, &scopes);
    peephole::keep_on_stack(module, &f, &mut flat.items, &mut reads);
    Some((locals::encode(&f, &flat, &slots, options.keep_names)?, dead_params))
}
