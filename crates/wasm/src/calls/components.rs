//! The strongly connected components of a graph, by Tarjan's algorithm without recursion.

use phial_ir::analysis::Groups;

/// Gives the nodes in an order that puts a component after those it leads to and, within one, a
/// node after its descendants in the search; and the component of each node.
pub(super) fn strong_components(successors: &Groups<u32>) -> (Vec<u32>, Vec<u32>) {
    const NONE: u32 = u32::MAX;
    let count = successors.key_count();
    let (mut low, mut components) = (vec![NONE; count], vec![NONE; count]);
    let (mut order, mut finished, mut path) = (Vec::with_capacity(count), Vec::new(), Vec::new());
    let mut clock = 0;
    for root in 0..count {
        let mut found = (low[root] == NONE).then_some(root);
        loop {
            if let Some(node) = found.take() {
                low[node] = clock;
                path.push((node, clock, finished.len(), successors.get(node as u32)));
                clock += 1;
            }
            let Some(&mut (node, number, floor, ref mut rest)) = path.last_mut() else { break };
            match rest.first().map(|&to| to as usize) {
                // The edge is looked at again once its target has been searched.
                Some(to) if low[to] == NONE => found = Some(to),
                Some(to) => {
                    *rest = &rest[1..];
                    if components[to] == NONE {
                        low[node] = low[node].min(low[to]);
                    }
                }
                None => {
                    path.pop();
                    finished.push(node as u32);
                    if low[node] == number {
                        let members = &finished[floor..];
                        members.iter().for_each(|&member| components[member as usize] = number);
                        order.extend(finished.drain(floor..));
                    }
                }
            }
        }
    }
    (order, components)
}
