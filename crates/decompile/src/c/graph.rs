//! A function as a graph of C statements, with chains of branches joined into `&&` and `||`.

mod build;

use super::syntax::{Binary, Expr, Kind, Stmt};
use super::ty::Ty;
use phial_ir::Op::*;
use phial_ir::analysis::{DomTree, Forest};
use phial_ir::{Block, Function, Inst, PrimaryMap, Table};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::ops::{Index, IndexMut};
use std::rc::Rc;

/// The operators and leaves of one condition. This also bounds every recursion over one.
const MAX_PARTS: usize = 160;
/// How many statements may go into a condition to save a `goto`.
const MAX_COMMAS: usize = 2;
/// How many tests with the same two targets a test is compared with.
const MAX_TWINS: usize = 8;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Node {
    pub stmts: Vec<Stmt>,
    pub exit: Exit,
}

#[derive(Clone, Default, PartialEq)]
pub(super) enum Exit {
    /// The last statement has left the function.
    #[default]
    Stop,
    Goto(Block),
    If(Expr, Block, Block),
    /// The cases of each target. The first target is the default.
    Switch(Expr, Vec<(Block, Vec<Expr>)>),
}

impl Node {
    /// About how many lines it takes.
    pub fn lines(&self) -> usize {
        self.stmts.len() + usize::from(matches!(self.exit, Exit::If(..) | Exit::Switch(..)))
    }
}

impl Exit {
    pub fn targets(&self) -> SmallVec<[Block; 2]> {
        match self {
            Exit::Stop => smallvec![],
            Exit::Goto(target) => smallvec![*target],
            Exit::If(_, then, otherwise) => smallvec![*then, *otherwise],
            Exit::Switch(_, targets) => targets.iter().map(|target| target.0).collect(),
        }
    }
}

/// A node for each block, and then one for each edge that holds copies.
#[derive(Clone)]
pub(super) struct Graph {
    /// Copies of a graph share the nodes that neither has changed.
    pub nodes: PrimaryMap<Block, Rc<Node>>,
    /// How many of the variables are parameters.
    pub params: usize,
}

impl Index<Block> for Graph {
    type Output = Node;

    fn index(&self, block: Block) -> &Node {
        &self.nodes[block]
    }
}

impl IndexMut<Block> for Graph {
    fn index_mut(&mut self, block: Block) -> &mut Node {
        Rc::make_mut(&mut self.nodes[block])
    }
}

impl Graph {
    /// Changes one target of a jump or a test, and says whether it had that one.
    pub fn redirect(&mut self, from: Block, old: Block, new: Block) -> bool {
        match &mut self[from].exit {
            Exit::Goto(target) | Exit::If(_, target, _) if *target == old => *target = new,
            Exit::If(_, _, target) if *target == old => *target = new,
            _ => return false,
        }
        // Constants that are assigned again at once need not be assigned here.
        let is_constant =
            |stmt: &&Stmt| stmt.assignment().is_some_and(|it| it.1.number().is_some());
        while let Node { stmts, exit: Exit::Goto(_) } = &self[from]
            && self[new].stmts.iter().take_while(is_constant).any(|it| Some(it) == stmts.last())
        {
            self[from].stmts.pop();
        }
        true
    }

    /// How many edges lead to each node.
    fn entries(&self) -> Table<Block, u32> {
        let mut entries = Table::new(self.nodes.len(), 0);
        self.nodes.values().flat_map(|node| node.exit.targets()).for_each(|to| entries[to] += 1);
        entries
    }

    /// Joins each test with a following one that shares a target and does nothing else. Where that
    /// target `is_costly`, a few assignments may go into the condition too. Says whether any did.
    pub fn join_tests(&mut self, is_costly: impl Fn(Block) -> bool) -> bool {
        let mut entries = self.entries();
        let (mut pending, mut has_commas) =
            (DomTree::new(&self.skeleton()).preorder().to_vec(), false);
        while let Some(first) = pending.pop() {
            let Exit::If(ref x, then, otherwise) = self[first].exit else { continue };
            for (second, shared) in [(then, otherwise), (otherwise, then)] {
                let Node { stmts, exit: Exit::If(y, a, b) } = &self[second] else { continue };
                let is_same = |&other: &Block| {
                    other == shared || (entries[other] == 1 && self[other] == self[shared])
                };
                let Some(twin) = [*a, *b].into_iter().find(is_same) else { continue };
                let most = if is_costly(shared) { MAX_COMMAS } else { 0 };
                let parts = x.size() + y.size();
                if entries[second] != 1
                    || second == first
                    || stmts.len() > most
                    || parts > MAX_PARTS
                {
                    continue;
                }
                has_commas |= !stmts.is_empty();
                let (Exit::If(x, ..), Node { stmts, exit: Exit::If(y, a, b) }) =
                    (std::mem::take(&mut self[first].exit), std::mem::take(&mut self[second]))
                else {
                    unreachable!("both were just matched")
                };
                let y = stmts.into_iter().rev().fold(y, |y, stmt| match stmt {
                    Stmt::Expr(first) => first.binary(Binary::Comma, y, Ty::INT),
                    _ => unreachable!("only expressions come before a test"),
                });
                let x = if second == then { x } else { x.negated() };
                let (y, onward) = if twin == b { (y, a) } else { (y.negated(), b) };
                self[first].exit = Exit::If(both(x, y), onward, shared);
                entries[twin] -= 1;
                if entries[twin] == 0 {
                    std::mem::take(&mut self[twin])
                        .exit
                        .targets()
                        .into_iter()
                        .for_each(|to| entries[to] -= 1);
                }
                pending.push(first);
                break;
            }
        }
        has_commas
    }

    /// Makes one node of the equal tests that a compiler copied, with the statements that end each.
    pub fn share_tests(&mut self) -> bool {
        let mut groups = FxHashMap::<_, Vec<Block>>::default();
        let mut changed = false;
        for block in self.nodes.keys() {
            let Exit::If(_, then, otherwise) = self[block].exit else { continue };
            let twins = groups.entry((then.min(otherwise), then.max(otherwise))).or_default();
            let exit = &self[block].exit;
            let is_same = |&twin: &Block| match (&self[twin].exit, exit) {
                (Exit::If(x, a, _), Exit::If(y, b, _)) => {
                    if a == b {
                        x == y
                    } else {
                        x.clone().negated() == *y
                    }
                }
                _ => false,
            };
            let Some(position) = twins.iter().take(MAX_TWINS).position(is_same) else {
                twins.push(block);
                continue;
            };
            let (twin, mut stmts) = (twins[position], Vec::new());
            while !self[twin].stmts.is_empty()
                && self[twin].stmts.last() == self[block].stmts.last()
            {
                stmts.extend(self[twin].stmts.pop().and(self[block].stmts.pop()));
            }
            stmts.reverse();
            let exit = std::mem::take(&mut self[twin].exit);
            twins[position] = self.nodes.push(Node { stmts, exit }.into());
            [twin, block].into_iter().for_each(|old| self[old].exit = Exit::Goto(twins[position]));
            changed = true;
        }
        self.skip_empty_nodes();
        changed
    }

    /// Sends each edge past the nodes that only jump.
    pub fn skip_empty_nodes(&mut self) {
        let mut chains = Forest::new(self.nodes.len());
        // Of an endless loop of them, the last one stays.
        for (block, node) in &self.nodes {
            if let (&Exit::Goto(next), []) = (&node.exit, &node.stmts[..]) {
                let end = chains.find(next.as_u32());
                chains.link(block.as_u32(), end);
            }
        }
        let onward: Table<Block, Block> =
            chains.into_roots().into_iter().map(Block::from_u32).collect();
        for block in self.nodes.keys() {
            if self[block].exit.targets().iter().all(|&to| onward[to] == to)
                && onward[block] == block
            {
                continue;
            }
            let node = &mut self[block];
            match &mut node.exit {
                _ if onward[block] != block && block != Block::ENTRY => node.exit = Exit::Stop,
                Exit::Stop => {}
                Exit::Goto(next) => *next = onward[*next],
                Exit::If(_, then, otherwise) => {
                    (*then, *otherwise) = (onward[*then], onward[*otherwise])
                }
                Exit::Switch(_, targets) => {
                    let mut positions = FxHashMap::default();
                    for (target, cases) in std::mem::take(targets) {
                        let position = *positions.entry(onward[target]).or_insert(targets.len());
                        match targets.get_mut(position) {
                            Some(_) if position == 0 => {}
                            Some(same) => same.1.extend(cases),
                            None => targets.push((onward[target], cases)),
                        }
                    }
                }
            }
        }
    }

    /// A function with the same edges and no instructions, for the core's analyses.
    pub fn skeleton(&self) -> Function {
        let mut f = Function::default();
        f.reserve(1, self.nodes.len());
        let jump = f.make(Inst::plain(Jump), &[]);
        for _ in self.nodes.keys() {
            let block = f.add_block();
            f[block].insts.push(jump);
        }
        for (block, node) in &self.nodes {
            node.exit.targets().into_iter().for_each(|target| f.add_edge(block, target, &[]));
        }
        f
    }
}

/// `x && y`, kept leaning left so that it needs no parentheses.
pub(super) fn both(x: Expr, y: Expr) -> Expr {
    match y.kind {
        Kind::Binary(Binary::AndAlso, a, b) => both(x, *a).binary(Binary::AndAlso, *b, Ty::INT),
        _ => x.binary(Binary::AndAlso, y, Ty::INT),
    }
}
