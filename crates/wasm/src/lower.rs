//! From SSA back to a Wasm body, counting bytes at every step.
//!
//! 1. [`loop_values`] prepares loops for coalescing, and [`select`] picks the shortest instructions.
//! 2. [`stackify`] orders each block so that as many values as possible stay on the operand stack.
//! 3. The shared steps of SSA destruction give the rest their locals, and place the phi copies.
//! 4. [`graph`] adds those copies. [`results`] carries values as block results, [`tails`] shares
//!    equal endings, and [`layout`] moves arms up to their branches.
//! 5. [`structure`] nests blocks, loops, ifs and tries around the layout, and [`flatten`] turns
//!    edges into branches.
//! 6. [`peephole`] lets values wait on the stack, and [`locals`] numbers what is left and
//!    encodes it, with the shortest [`constants`].
//! 7. With debug information, [`marks`] says where each instruction came from.
//!
//! The layout must be structured, as lifting leaves it and every pass keeps it: forward edges never
//! enter a loop's or a region's run of blocks except at the first, and so a definition comes before
//! its uses.

mod constants;
mod flatten;
mod graph;
mod item;
mod layout;
mod locals;
mod loop_values;
mod marks;
mod peephole;
mod results;
mod select;
mod stackify;
mod structure;
mod tails;

use crate::Options;
use crate::calls::Steps;
use crate::debug::Watch;
use crate::module::{Body, Module};
use item::Item;
use phial_ir::analysis::Analyses;
use phial_ir::{Block, Function, Table, Type, Value};
use phial_passes::out_of_ssa::{self, Colouring, Timeline, Webs};

/// The local that holds each value, before the locals get their final numbers.
struct Slots {
    webs: Webs,
    /// The type of each slot.
    types: Vec<Type>,
    of_values: Table<Value, u32>,
}

impl Slots {
    const NONE: u32 = u32::MAX;

    fn new(f: &Function, webs: Webs) -> Slots {
        let Colouring { colours, types } = out_of_ssa::colour(f, &webs);
        let mut of_values = f.value_table(Slots::NONE);
        webs.members().for_each(|(value, web)| of_values[value] = colours[web as usize]);
        Slots { webs, types, of_values }
    }

    /// The slot of a value, unless it is a literal or never leaves the stack.
    #[inline]
    fn find(&self, value: Value) -> Option<u32> {
        Some(self.of_values[value]).filter(|&slot| slot != Slots::NONE)
    }

    /// The slot of a value that has one.
    #[inline]
    fn of(&self, value: Value) -> u32 {
        debug_assert_ne!(self.of_values[value], Slots::NONE);
        self.of_values[value]
    }
}

/// For each value, how many reads of its local are left, counting those that phis imply.
type Reads = Table<Value, u32>;

/// Encodes a function in SSA form, and gives a bit for each of its first parameters that it ignores.
/// Gives `None` if the body would be past the engines' limits.
pub(crate) fn lower(
    module: &Module<'_>,
    f: Function,
    analyses: &Analyses,
    steps: Steps,
    options: &Options,
) -> Option<(Body, u64)> {
    lower_watched(module, f, analyses, steps, options, None, None)
}

/// As [`lower`], and marks the body with the places of the locals that `watch` has followed.
/// If the module has marks, `homes` gets the local of each value.
pub(crate) fn lower_watched(
    module: &Module<'_>,
    mut f: Function,
    analyses: &Analyses,
    steps: Steps,
    options: &Options,
    mut watch: Option<Watch>,
    homes: Option<&mut Vec<(Value, u32)>>,
) -> Option<(Body, u64)> {
    watch.iter_mut().for_each(|watch| watch.settle(&mut f));
    f.dissolve_idle_regions();
    out_of_ssa::isolate_pad_phis(&mut f);
    loop_values::separate_loop_values(&mut f);
    let mut uses = f.use_counts();
    select::select_instructions(&mut f, &mut uses);
    let (schedule, mut reads) = stackify::stackify(&mut f, uses);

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
    let slots = Slots::new(&f, webs);

    let mut graph = graph::Graph::new(&f, &schedule, &copies, &slots);
    results::carry_results(&f, &mut graph, &slots, &mut reads);
    graph.skip_empty_nodes(&f);
    if steps.contains(Steps::MERGE_TAILS) {
        tails::merge_tails(&f, &mut graph, &slots, &mut reads);
    }
    // The last two savings put cold code in the hot path, and leave constants for the engine to fold.
    let for_size = !options.level.favours_speed();
    if for_size {
        layout::pull_up_arms(&mut graph);
    }
    let scopes = structure::structure(&f, &graph);
    let mut flat = flatten::flatten(module, &mut f, &graph, &scopes);
    let (moved, accesses) =
        peephole::keep_on_stack(module, &f, &slots, &mut flat.items, &mut reads);
    let mut placement = module.inlinings.is_some().then(marks::Placement::default);
    let mut body =
        locals::encode(&f, &flat, &slots, &accesses, for_size, options.keep_names, &mut placement)?;
    if let Some(mut placement) = placement {
        if let Some(homes) = homes {
            homes.extend(placement.homes(&f, &flat, &slots));
        }
        placement.note_moved(&moved, &mut flat);
        let (f, graph, flat, slots, watch) = (&f, &graph, &flat, &slots, watch.as_ref());
        body.code.marks = marks::Marker { f, graph, flat, slots, placement, watch }.marks();
    }
    Some((body, dead_params))
}
