//! Moves a node that only one branch leads to, and that does not fall through, up to that branch.
//!
//! ```text
//! block  br_if 0  ...  return          if  panic  end
//! end  panic                      =>   ...  return
//! ```
//!
//! An `if` around it is two bytes shorter than a `block` and a `br_if`.

use super::graph::{Graph, NodeId};
use phial_ir::Op;

pub(super) fn pull_up_arms(graph: &mut Graph) {
    let exit = graph.exit();
    if exit < 4 {
        return;
    }
    let mut entries = vec![0u32; exit + 1];
    (0..exit).flat_map(|id| graph.succs(id)).for_each(|&succ| entries[succ] += 1);
    let is_arm = |branch: NodeId, arm: NodeId| {
        // Over a single node the branch is an `if` already.
        arm > branch + 2
            && arm < exit
            && entries[arm] == 1
            && graph.nodes[arm].region == graph.nodes[branch].region
            && match (graph.nodes[arm].op, graph.succs(arm)) {
                (Op::Jump, &[target]) => target == exit || target != arm + 1,
                (op, succs) => succs.is_empty() && op != Op::Rethrow,
            }
    };
    let mut is_moved = vec![false; exit];
    let mut order = Vec::with_capacity(exit);
    for id in 0..exit {
        if !is_moved[id] {
            order.push(id);
        }
        if let (Op::Branch, &[a, b]) = (graph.nodes[id].op, graph.succs(id))
            && a.min(b) == id + 1
            && is_arm(id, a.max(b))
        {
            order.push(a.max(b));
            is_moved[a.max(b)] = true;
        }
    }
    if is_moved.contains(&true) {
        graph.relayout(&order, |id| id);
    }
}
