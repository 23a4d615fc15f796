//! Reading and editing the control-flow graph. Every edit keeps both ends of each edge, and the
//! phi operands, in step.

use crate::{Block, BlockData, Edge, EntityRef, Function, Inst, Op, PackedOption, Value};

/// Room for this many more blocks is not worth giving back.
const SPARE_BLOCKS: usize = 1024;

impl Function {
    /// The edges into a block.
    #[inline]
    pub fn preds(&self, block: Block) -> &[Edge] {
        &self[block].preds
    }

    /// The edges out of a block, in the order that its terminator gives them meaning.
    #[inline]
    pub fn succs(&self, block: Block) -> &[Edge] {
        &self[block].succs
    }

    /// Whether successor `index` of `block` is taken by an exception. Such an edge cannot be split.
    #[inline]
    pub fn is_handler_edge(&self, block: Block, index: usize) -> bool {
        self[self.terminator(block)].op.first_pad().is_some_and(|first| index >= first)
    }

    /// Whether exceptions enter this block.
    #[inline]
    pub fn is_pad(&self, block: Block) -> bool {
        !self.regions.is_empty()
            && self
                .preds(block)
                .first()
                .is_some_and(|e| self.is_handler_edge(e.block, e.index as _))
    }

    /// Appends an empty block to the layout.
    #[inline]
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Adds a last successor to `from`, with one operand for each phi of `to`.
    #[inline(always)]
    pub fn add_edge(&mut self, from: Block, to: Block, phi_args: &[Value]) {
        let index = self[from].succs.len();
        let edge = self.attach(from, index, to, phi_args);
        self[from].succs.push(edge);
    }

    /// Points successor `index` of `from` at `to`, with one operand for each phi of `to`.
    pub fn redirect_edge(&mut self, from: Block, index: usize, to: Block, phi_args: &[Value]) {
        self.detach(self[from].succs[index]);
        self[from].succs[index] = self.attach(from, index, to, phi_args);
    }

    /// Removes successor `index` of `from`, moving the last successor into its place.
    pub fn remove_edge(&mut self, from: Block, index: usize) {
        self.detach(self[from].succs[index]);
        self[from].succs.swap_remove(index);
        if let Some(&moved) = self[from].succs.get(index) {
            self[moved.block].preds[moved.index as usize].index = index as u32;
        }
    }

    /// Removes every edge out of `block`.
    pub fn remove_successors(&mut self, block: Block) {
        while let Some(last) = self[block].succs.len().checked_sub(1) {
            self.remove_edge(block, last);
        }
    }

    /// Exchanges the two successors of a branch.
    pub fn swap_successors(&mut self, block: Block) {
        let branch = self.terminator(block);
        self[branch].invert_hint();
        self[block].succs.swap(0, 1);
        self.adopt_successors(block);
    }

    /// Replaces the terminator of `block` with a jump along its successor `index`.
    pub fn make_jump(&mut self, block: Block, index: usize) {
        for other in (0..self[block].succs.len()).rev().filter(|&other| other != index) {
            self.remove_edge(block, other);
        }
        self.replace(self.terminator(block), Inst::plain(Op::Jump), &[]);
    }

    /// Gives `to`, which has no successors, all those of `from`.
    pub fn move_successors(&mut self, from: Block, to: Block) {
        self[to].succs = std::mem::take(&mut self[from].succs);
        self.adopt_successors(to);
    }

    /// Puts a new block, which only jumps, on successor edge `index` of `from`. It goes last in the
    /// layout, and belongs to the region of `from`.
    pub fn split_edge(&mut self, from: Block, index: usize) -> Block {
        let middle = self.add_block();
        let jump = self.make(Inst::plain(Op::Jump), &[]);
        let onward =
            std::mem::replace(&mut self[from].succs[index], Edge { block: middle, index: 0 });
        self[middle].region = self[from].region;
        self[middle].insts.push(jump);
        self[middle].preds.push(Edge { block: from, index: index as u32 });
        self[middle].succs.push(onward);
        self.adopt_successors(middle);
        middle
    }

    /// Lays the blocks out in `order` and renumbers them. The blocks left out are deleted; no block
    /// that stays may lead to one.
    pub fn reorder_blocks(&mut self, order: &[Block]) {
        let mut renamed = self.block_table(PackedOption::<Block>::default());
        for (position, &block) in order.iter().enumerate() {
            renamed[block] = Block::from_u32(position as u32).into();
        }
        for block in self.blocks().filter(|&block| renamed[block].is_none()) {
            self.remove_successors(block);
        }
        for &block in order {
            let data = &mut self[block];
            data.preds.iter_mut().for_each(|edge| edge.block = renamed[edge.block].unwrap());
            data.succs.iter_mut().for_each(|edge| edge.block = renamed[edge.block].unwrap());
        }
        // The blocks are swapped into place, since a second array of them costs more in page faults.
        let mut blocks = Vec::from(std::mem::take(&mut self.blocks));
        let mut targets = renamed.clone();
        for position in (0..blocks.len()).map(Block::new) {
            while let Some(target) = targets[position].expand().filter(|&it| it != position) {
                blocks.swap(position.index(), target.index());
                targets.swap(position.index(), target.index());
            }
        }
        blocks.truncate(order.len());
        if blocks.capacity() > 2 * order.len() + SPARE_BLOCKS {
            blocks.shrink_to(2 * order.len());
        }
        self.blocks = blocks.into();
        for clause in self.regions.values_mut().flat_map(|region| &mut region.clauses) {
            clause.pad = clause.pad.expand().and_then(|pad| renamed[pad].expand()).into();
        }
    }

    /// Which blocks the entry can reach.
    pub fn reachable_blocks(&self) -> crate::Table<Block, bool> {
        let (mut reached, mut behind) = (self.block_table(false), Vec::new());
        reached[Block::ENTRY] = true;
        // One sweep finds all that forward edges lead to, which is usually everything.
        for position in self.blocks() {
            let mut next = reached[position].then_some(position);
            while let Some(block) = next {
                for edge in self.succs(block) {
                    let was_reached = std::mem::replace(&mut reached[edge.block], true);
                    if !was_reached & (edge.block < position) {
                        behind.push(edge.block);
                    }
                }
                next = behind.pop();
            }
        }
        reached
    }

    /// Deletes the blocks that the entry cannot reach, and says whether there were any.
    pub fn remove_unreachable_blocks(&mut self) -> bool {
        let reached = self.reachable_blocks();
        let any = reached.contains(&false);
        if any {
            let order: Vec<Block> = self.blocks().filter(|&block| reached[block]).collect();
            self.reorder_blocks(&order);
        }
        any
    }

    /// Records an edge at its target, and returns the source's view of it.
    #[inline(always)]
    fn attach(&mut self, from: Block, index: usize, to: Block, phi_args: &[Value]) -> Edge {
        debug_assert_eq!(phi_args.len(), self[to].phis.len());
        for (i, &arg) in phi_args.iter().enumerate() {
            self.push_phi_arg(self[to].phis[i], arg);
        }
        let preds = &mut self[to].preds;
        let edge = Edge { block: to, index: preds.len() as u32 };
        preds.push(Edge { block: from, index: index as u32 });
        edge
    }

    /// Forgets a successor edge at its target.
    fn detach(&mut self, Edge { block: to, index }: Edge) {
        self[to].preds.swap_remove(index as usize);
        if let Some(&moved) = self[to].preds.get(index as usize) {
            self[moved.block].succs[moved.index as usize].index = index;
        }
        for i in 0..self[to].phis.len() {
            self.swap_remove_phi_arg(self[to].phis[i], index as usize);
        }
    }

    /// Makes the targets of a block's successor edges point back at it.
    fn adopt_successors(&mut self, block: Block) {
        for index in 0..self[block].succs.len() {
            let edge = self[block].succs[index];
            self[edge.block].preds[edge.index as usize] = Edge { block, index: index as u32 };
        }
    }
}
