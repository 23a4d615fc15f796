//! What keeps a function alive: paths and dominators in the graph of what needs what.

use super::{Function, Sizes};
use phial_ir::analysis::{Groups, immediate_dominators};
use phial_wasm::anatomy::{Anatomy, Node};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;

#[derive(Debug)]
pub(super) struct Retention {
    nodes: Vec<Node>,
    /// The nodes that need each one.
    users: Groups<u32>,
    dominators: Vec<Option<u32>>,
    retained: Vec<usize>,
}

/// Why one function is in the module. It prints as the text of `phial size --function`.
#[derive(Clone, Debug, Serialize)]
pub struct Why<'a> {
    /// The function.
    pub function: &'a Function,
    /// A shortest path to it from an export, the start section or an imported table; empty if it
    /// is dead.
    pub chain: Vec<&'a str>,
    /// Everything that names it.
    pub users: Vec<&'a str>,
    /// Its children in the dominator tree, each with the bytes that it retains, most first.
    pub retains: Vec<(&'a str, usize)>,
}

impl Retention {
    pub fn new(nodes: Vec<Node>) -> Retention {
        let edges = (0..).zip(&nodes).flat_map(|(id, it)| it.needs.iter().map(move |&to| (to, id)));
        let users = Groups::new(nodes.len(), &edges.collect::<Vec<_>>());
        let tree = immediate_dominators(
            nodes.len(),
            Anatomy::HOST,
            |node, i| nodes[node as usize].needs.get(i).copied(),
            |node| users.get(node).iter().copied(),
        );
        let own = |node: &Node| node.function.as_ref().map_or(0, |it| it.bytes.len());
        let mut retained: Vec<usize> = nodes.iter().map(own).collect();
        let mut dominators = vec![None; nodes.len()];
        for (node, dominator) in tree {
            dominators[node as usize] = Some(dominator);
            retained[dominator as usize] += retained[node as usize];
        }
        Retention { nodes, users, dominators, retained }
    }

    pub fn ids(&self) -> Range<u32> {
        0..self.nodes.len() as u32
    }

    pub fn node(&self, id: u32) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn retained(&self, id: u32) -> usize {
        self.retained[id as usize]
    }

    /// The name of the immediate dominator.
    pub fn keeper(&self, id: u32) -> Option<&str> {
        self.dominators[id as usize].map(|dominator| self.name(dominator))
    }

    fn name(&self, id: u32) -> &str {
        &self.node(id).name
    }

    /// Searches backwards from `target`, breadth first.
    fn shortest_chain(&self, target: u32) -> Vec<&str> {
        let (mut onward, mut queue) = (vec![None; self.nodes.len()], VecDeque::from([target]));
        while let Some(node) = queue.pop_front() {
            for &user in self.users.get(node) {
                if user != target && onward[user as usize].is_none() {
                    onward[user as usize] = Some(node);
                    queue.push_back(user);
                }
            }
        }
        let chain = std::iter::successors(onward[Anatomy::HOST as usize], |&n| onward[n as usize]);
        chain.map(|node| self.name(node)).collect()
    }
}

impl Sizes {
    /// What keeps one of these functions alive, and what it keeps alive.
    pub fn why<'a>(&'a self, function: &'a Function) -> Why<'a> {
        let (graph, node) = (&self.retention, function.node);
        let children = graph.ids().filter(|&id| graph.dominators[id as usize] == Some(node));
        let mut retains: Vec<_> = children.map(|id| (graph.name(id), graph.retained(id))).collect();
        retains.retain(|&(_, bytes)| bytes > 0);
        retains.sort_by_key(|&(_, bytes)| Reverse(bytes));
        let users = graph.users.get(node).iter().map(|&user| graph.name(user)).collect();
        Why { function, chain: graph.shortest_chain(node), users, retains }
    }
}
