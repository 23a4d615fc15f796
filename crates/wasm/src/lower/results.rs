//! Carries a phi on the operand stack, as a block's result, where that saves bytes.
//!
//! ```text
//! if  A  local.set x              if (result i32)  A
//! else  B  local.set x       =>   else  B
//! end                             end  local.set x
//! ```
//!
//! The peephole pass then usually removes the remaining `local.set` as well.

use super::graph::{Graph, NodeId};
use super::{Item, Reads, Slots};
use phial_ir::{Block, Function, Op, Value};
use smallvec::SmallVec;

/// The bytes of a `local.get` or `local.set`.
const ACCESS_SIZE: i32 = 2;

pub(super) fn carry_results(f: &Function, graph: &mut Graph, slots: &Slots, reads: &mut Reads) {
    for block in f.blocks().filter(|&block| !f[block].phis.is_empty()) {
        carry(f, graph, block, slots, reads);
    }
}

/// The slot that a node's last item writes, if the value could stay on the stack.
fn last_write(graph: &Graph, node: NodeId, slots: &Slots) -> Option<u32> {
    let only_input = || Some(&graph.nodes[node].entry).filter(|entry| entry.len() == 1)?.first();
    match graph.code(node).last().or_else(only_input) {
        Some(&(Item::Set(value) | Item::Assign(value))) => Some(slots.of(value)),
        _ => None,
    }
}

/// Carries the best phi of one join, if every way into it is a forward jump.
fn carry(f: &Function, graph: &mut Graph, block: Block, slots: &Slots, reads: &mut Reads) {
    let join = graph.node_of[block];
    let mut sources = SmallVec::<[NodeId; 4]>::new();
    for edge in f.preds(block) {
        let node = graph.node_of[edge.block];
        let succ = graph.succs(node)[edge.index as usize];
        let source = if succ == join { node } else { succ };
        if source >= join || graph.nodes[source].op != Op::Jump {
            return;
        }
        sources.push(source);
    }
    // What a source that does not end by writing the phi must push.
    let push = |phi: Value, arg: Value| match slots.webs.web(arg) {
        None if Item::Inst(arg).size(f) <= ACCESS_SIZE => Item::Inst(arg),
        web if web == slots.webs.web(phi) => Item::Get(arg),
        _ => Item::Fetch(phi),
    };
    let first_read = match graph.code(join).first() {
        Some(&Item::Get(value)) if f[block].phis.contains(&value) => Some(value),
        _ => None,
    };
    let gain = |phi: Value| {
        let at_source =
            |&source: &NodeId| match last_write(graph, source, slots) == Some(slots.of(phi)) {
                true => ACCESS_SIZE,
                // An empty node would have gone; now it needs an `else` or a branch.
                false => -ACCESS_SIZE - i32::from(graph.code(source).is_empty()),
            };
        let passes_on = graph.code(join).is_empty() && graph.nodes[join].op == Op::Jump;
        let at_join = match first_read == Some(phi) {
            true => i32::from(reads[phi] == 1),
            false => i32::from(passes_on) - 1,
        };
        sources.iter().map(at_source).sum::<i32>() + ACCESS_SIZE * at_join
    };
    let written = sources.iter().filter_map(|&source| last_write(graph, source, slots)).take(2);
    let phi_in = |slot| f[block].phis.iter().copied().find(|&phi| slots.of(phi) == slot);
    let best = written.filter_map(phi_in).chain(first_read).map(|phi| (gain(phi), phi)).max();
    let Some((_, phi)) = best.filter(|&(gain, _)| gain > 0) else { return };

    for (&source, &arg) in sources.iter().zip(f.args(phi)) {
        if last_write(graph, source, slots) != Some(slots.of(phi)) {
            graph.append(source, push(phi, arg));
        } else if graph.nodes[source].code.is_empty() {
            graph.nodes[source].entry.clear();
        } else {
            graph.nodes[source].code.end -= 1;
            // A value that arrives with a subtype of the phi's had a local of its own on the way.
            if let (&[Item::Set(a)], &[Item::Get(b)]) =
                (&graph.nodes[source].entry[..], graph.code(source))
                && (a, reads[a]) == (b, 1)
            {
                graph.nodes[source].entry.clear();
                graph.nodes[source].code.end -= 1;
            }
        }
    }
    graph.nodes[join].carried = phi.into();
    graph.nodes[join].inputs.push(f[phi].ty);
    graph.nodes[join].entry.push(Item::Set(phi));
}
