//! The immediate dominators of any graph, by Lengauer and Tarjan, "A Fast Algorithm for Finding
//! Dominators in a Flowgraph" (1979), with path compression and no recursion.

use super::NONE;

/// The immediate dominators of any graph over `0..len`.
pub(super) struct Solution {
    /// By node; `NONE` for the root and for nodes that it does not reach.
    pub idom: Vec<u32>,
    /// The reached nodes, in depth-first postorder.
    pub postorder: Vec<u32>,
}

/// A node, indexed by its depth-first number like every field here but `id`.
#[derive(Clone, Copy)]
struct Node {
    id: u32,
    parent: u32,
    /// The parent in the path-compressed forest.
    ancestor: u32,
    /// The node of least semidominator on the compressed path.
    best: u32,
    semi: u32,
    idom: u32,
    /// The head of the list of nodes whose semidominator this is, and the link in such a list.
    bucket: u32,
    next: u32,
}

/// `succ(n, i)` gives successor `i` of node `n`, and `preds(n)` its predecessors.
pub(super) fn solve<P: Iterator<Item = u32>>(
    len: usize,
    root: u32,
    succ: impl Fn(u32, usize) -> Option<u32>,
    preds: impl Fn(u32) -> P,
) -> Solution {
    let mut number = vec![NONE; len];
    let mut nodes: Vec<Node> = Vec::with_capacity(len);
    let mut postorder = Vec::with_capacity(len);
    let mut stack = Vec::with_capacity(len.min(64));
    let mut found = Some((root, 0));
    loop {
        if let Some((id, parent)) = found.take() {
            let n = nodes.len() as u32;
            number[id as usize] = n;
            let (ancestor, idom) = (parent, parent);
            nodes.push(Node {
                id,
                parent,
                ancestor,
                best: n,
                semi: n,
                idom,
                bucket: NONE,
                next: NONE,
            });
            stack.push((id, 0));
        }
        let Some((id, next)) = stack.last_mut() else { break };
        match succ(*id, *next) {
            Some(to) => {
                *next += 1;
                found = (number[to as usize] == NONE).then(|| (to, number[*id as usize]));
            }
            None => {
                postorder.push(*id);
                stack.pop();
            }
        }
    }

    let mut path = Vec::new();
    for w in (1..nodes.len()).rev() {
        let parent = nodes[w].parent as usize;
        let mut semi = parent as u32;
        for v in preds(nodes[w].id).map(|id| number[id as usize]).filter(|&v| v != NONE) {
            let best = least_semi(&mut nodes, &mut path, v, w as u32 + 1);
            semi = semi.min(nodes[best as usize].semi);
        }
        nodes[w].semi = semi;
        if semi != parent as u32 {
            nodes[w].next = std::mem::replace(&mut nodes[semi as usize].bucket, w as u32);
        }
        let mut v = std::mem::replace(&mut nodes[parent].bucket, NONE);
        while v != NONE {
            let best = least_semi(&mut nodes, &mut path, v, w as u32);
            let deferred = nodes[best as usize].semi < nodes[v as usize].semi;
            nodes[v as usize].idom = if deferred { best } else { parent as u32 };
            v = nodes[v as usize].next;
        }
    }
    let mut idom = number;
    idom[root as usize] = NONE;
    for w in 1..nodes.len() {
        if nodes[w].idom != nodes[w].semi {
            nodes[w].idom = nodes[nodes[w].idom as usize].idom;
        }
        idom[nodes[w].id as usize] = nodes[nodes[w].idom as usize].id;
    }
    Solution { idom, postorder }
}

/// Each node of any graph over `0..len` that `root` reaches, but the root, with its immediate
/// dominator. A node comes before its dominator. `succ(n, i)` gives successor `i` of node `n`.
pub fn immediate_dominators<P: Iterator<Item = u32>>(
    len: usize,
    root: u32,
    succ: impl Fn(u32, usize) -> Option<u32>,
    preds: impl Fn(u32) -> P,
) -> Vec<(u32, u32)> {
    let Solution { idom, postorder } = solve(len, root, succ, preds);
    postorder.into_iter().filter(|&n| n != root).map(|n| (n, idom[n as usize])).collect()
}

/// The paper's EVAL, where the nodes numbered `linked` and above are in the forest.
#[inline]
fn least_semi(nodes: &mut [Node], path: &mut Vec<u32>, v: u32, linked: u32) -> u32 {
    if v < linked {
        return v;
    }
    let mut top = v;
    while nodes[top as usize].ancestor >= linked {
        path.push(top);
        top = nodes[top as usize].ancestor;
    }
    while let Some(below) = path.pop() {
        let Node { best, ancestor, .. } = nodes[top as usize];
        if nodes[best as usize].semi < nodes[nodes[below as usize].best as usize].semi {
            nodes[below as usize].best = best;
        }
        nodes[below as usize].ancestor = ancestor;
        top = below;
    }
    nodes[v as usize].best
}
