//! Placing the copies that coalescing left.
//!
//! A copy belongs on its edge, but splitting an edge costs code, and several edges often bring the
//! same value to the same web. So a copy moves up to the end of a block when its web is free from
//! there to the edges that it serves:
//!
//! ```text
//! if (a) { x = 0; goto L }        x = 0
//! if (b) { x = 0; goto L }   =>   if (a) goto L
//!                                 if (b) goto L
//! ```

use super::{Range, Web, Webs};
use phial_ir::analysis::Analyses;
use phial_ir::{Block, Edge, Function, Op, Table, Value};

/// The search for an earlier place may visit this many blocks for each block of the function.
const VISITS_PER_BLOCK: usize = 64;

/// A copy of `source` into the variable of `phi`, out of `block`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PhiCopy {
    /// The block that the copy ends, or that its edge leaves.
    pub block: Block,
    /// The successor edge that holds the copy. With `None` it runs just before the terminator
    /// leaves the block, after the terminator's operands are read.
    pub edge: Option<u32>,
    /// A phi of the web that is written.
    pub phi: Value,
    /// A value with a variable, or a literal.
    pub source: Value,
}

/// The copies of a function, sorted by block and then by edge. Those with the same block and edge
/// happen all at once.
pub type PhiCopies = Vec<PhiCopy>;

/// Whether successor `index` of a branch goes round the other one's code to a phi, as the missing
/// arm of an `if` does. A copy on such an edge needs no more than an `else`.
pub fn skips_one_arm(f: &Function, block: Block, index: usize) -> bool {
    let join = f.succs(block)[index].block;
    let falls_in = |edge: &Edge| edge.block.next() == join && f.succs(edge.block).len() == 1;
    join > block.next()
        && !f[join].phis.is_empty()
        && f.preds(join).len() == 2
        && f.preds(join).iter().any(falls_in)
}

/// Finds a place for each phi operand that is not in its phi's web, and extends the webs to cover
/// the copies that leave their edge. `starts_at_zero` says that a variable needs no copy of zero
/// until something else has been written to it.
pub fn place_copies(
    f: &Function,
    analyses: &Analyses,
    webs: &mut Webs,
    starts_at_zero: bool,
) -> PhiCopies {
    let mut needed = smallvec::SmallVec::<[_; 16]>::new();
    for block in f.blocks() {
        for &phi in &f[block].phis {
            let web = webs.web(phi).expect("a phi has a variable");
            for (edge, &source) in f.preds(block).iter().zip(f.args(phi)) {
                if webs.web(source) != Some(web) {
                    let copy = PhiCopy { block: edge.block, edge: Some(edge.index), phi, source };
                    // Equal literals are one source. A copy is not its original, which dominates more.
                    let same =
                        if webs.web(source).is_some() { source } else { webs.content(source) };
                    needed.push(((web, same), copy));
                }
            }
        }
    }
    if needed.is_empty() {
        return Vec::new();
    }
    needed.sort_unstable_by_key(|&(key, copy)| (key, copy.block, copy.edge, copy.phi));
    let mut placer = Placer {
        f,
        webs,
        starts_at_zero,
        copies: Vec::with_capacity(needed.len()),
        holds: f.block_table(None),
        seen: f.block_table(0),
        search: 0,
        last_goal: None,
        budget: VISITS_PER_BLOCK * f.block_count(),
        stack: Vec::with_capacity(32),
        claimed: Vec::with_capacity(32),
    };
    for group in needed.chunk_by(|a, b| a.0 == b.0) {
        placer.place(group, analyses);
    }
    placer.copies.sort_by_key(|copy| (copy.block, copy.edge));
    placer.copies
}

/// A web, and the value that it must be given.
type Goal = (Web, Value);

struct Placer<'a> {
    f: &'a Function,
    webs: &'a mut Webs,
    starts_at_zero: bool,
    copies: PhiCopies,
    /// The goal that was last met at the end of each block.
    holds: Table<Block, Option<Goal>>,
    /// The last search that visited each block.
    seen: Table<Block, u32>,
    search: u32,
    /// The goal that was met last.
    last_goal: Option<Goal>,
    budget: usize,
    stack: Vec<Block>,
    claimed: Vec<(Block, Range)>,
}

impl Placer<'_> {
    /// Places the copies that have one goal, which come in layout order.
    fn place(&mut self, mut group: &[(Goal, PhiCopy)], analyses: &Analyses) {
        let f = self.f;
        while let [(goal, copy), rest @ ..] = group {
            let (goal, copy, blocks) = (*goal, *copy, group.iter().map(|(_, copy)| copy.block));
            group = rest;
            // With no copy placed yet, only a zero can be there already.
            let may_hold =
                self.last_goal == Some(goal) || self.starts_at_zero && f.is_zero(copy.source);
            if may_hold && self.reach(goal, copy.source, [copy.block], None) {
                continue;
            }
            // One copy in a common dominator may serve all the rest, or else this edge and the next.
            for count in [rest.len() + 1, 2]
                .into_iter()
                .filter(|&count| 1 < count && count <= rest.len() + 1)
            {
                if self.budget > count && self.holds[copy.block] != Some(goal) {
                    self.budget -= count;
                    let doms = analyses.dominators(f);
                    let top = blocks.clone().take(count).reduce(|a, b| doms.common_dominator(a, b));
                    self.hoist(
                        goal,
                        copy,
                        blocks.clone().take(count),
                        top.expect("there are edges"),
                    );
                }
            }
            if self.holds[copy.block] == Some(goal) {
                continue;
            }
            let edge = copy.edge.expect("it starts on its edge") as usize;
            // A jump's edge is the end of its block, and an edge to the next block splits for free.
            let is_free = f.succs(copy.block).len() == 1
                || f.succs(copy.block)[edge].block == copy.block.next()
                || (f[f.terminator(copy.block)].op == Op::Branch
                    && skips_one_arm(f, copy.block, edge));
            if f.is_handler_edge(copy.block, edge) {
                let placed = self.hoist(goal, copy, [copy.block], copy.block);
                assert!(placed, "the pad's phi has reserved the end of this block");
            } else if is_free || !self.hoist(goal, copy, [copy.block], copy.block) {
                self.copies.push(copy);
            }
        }
    }

    /// Puts one copy at the end of `top` for the edges out of `blocks`, if the web is free between.
    fn hoist(
        &mut self,
        goal: Goal,
        copy: PhiCopy,
        blocks: impl IntoIterator<Item = Block>,
        top: Block,
    ) -> bool {
        let was_held = self.holds[top] == Some(goal);
        let reached = self.reach(goal, copy.source, blocks, Some(top));
        if reached && !was_held && self.holds[top] == Some(goal) {
            self.copies.push(PhiCopy { block: top, edge: None, ..copy });
        }
        reached
    }

    /// Extends the web backwards from the ends of `blocks` until every path has met the goal or the
    /// end of `top`. It changes nothing and fails if the web is in use on the way.
    fn reach(
        &mut self,
        goal: Goal,
        source: Value,
        blocks: impl IntoIterator<Item = Block>,
        top: Option<Block>,
    ) -> bool {
        let (f, web, content) = (self.f, goal.0, self.webs.content(source));
        let timeline = &self.webs.timeline;
        let home = timeline.names.get(timeline.name_of[source] as usize).map(|name| name.block);
        self.search += 1;
        self.claimed.clear();
        self.stack.clear();
        self.stack.extend(blocks);
        while let Some(block) = self.stack.pop() {
            if self.holds[block] == Some(goal)
                || std::mem::replace(&mut self.seen[block], self.search) == self.search
            {
                continue;
            }
            let mut range =
                Range { start: timeline.end(block) - 1, end: timeline.end(block), content };
            if Some(block) != top {
                let unset = block == Block::ENTRY && !(self.starts_at_zero && f.is_zero(source));
                if unset || Some(block) == home || self.budget <= f.preds(block).len() {
                    return false;
                }
                self.budget -= f.preds(block).len();
                range.start = timeline.start(block);
                f.preds(block).iter().for_each(|edge| self.stack.push(edge.block));
            }
            if !self.webs.ranges(web).admits(range) {
                return false;
            }
            self.claimed.push((block, range));
        }
        self.last_goal = Some(goal);
        self.claimed.sort_unstable_by_key(|&(block, _)| block);
        self.claimed.iter().for_each(|&(block, _)| self.holds[block] = Some(goal));
        let ranges: smallvec::SmallVec<[Range; 8]> =
            self.claimed.iter().map(|&(_, range)| range).collect();
        self.webs.ranges[web as usize].add(&ranges);
        true
    }
}
