//! Liveness: one backward data-flow solver for variables, SSA values and registers.
//!
//! Full bit sets cost names × blocks, and following each name alone costs the same when many are
//! live together. The solver takes 64 names at a time and visits only the blocks where one of them
//! is live, which is fast in both cases.

use super::Groups;
use crate::{Block, EntityRef, Function, Op, PackedOption, Table, Value, Var};

/// How many names the solver takes at once. Each is one bit of a mask.
pub const LANES: usize = 64;

/// The positions of the bits that are set in a mask, lowest first.
#[inline]
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[derive(Clone, Copy, Default)]
struct Masks {
    defs: u64,
    live_in: u64,
    live_out: u64,
    /// The first and last predecessor, once they are known to be the only ones. They outlast the
    /// batch, so that a sweep over a large function reads this table and not the far larger blocks.
    preds: [PackedOption<Block>; 2],
}

/// Solves liveness for one batch of names after another.
pub struct LiveSolver {
    masks: Table<Block, Masks>,
    /// A bit for each block that this batch has changed.
    touched: Vec<u64>,
    /// A bit for each block whose predecessors have not seen its live-in mask.
    pending: Vec<u64>,
    /// The words of both sets outside `first..end` are zero, so a local batch costs little.
    first: usize,
    end: usize,
}

impl LiveSolver {
    /// A solver for the blocks of `f`, with an empty batch. No edge may change while it is in use.
    pub fn new(f: &Function) -> LiveSolver {
        let words = vec![0; f.block_count().div_ceil(64)];
        LiveSolver {
            masks: f.block_table(Masks::default()),
            touched: words.clone(),
            first: words.len(),
            end: 0,
            pending: words,
        }
    }

    #[inline]
    fn touch(&mut self, block: Block) {
        self.touched[block.index() / 64] |= 1 << (block.index() % 64);
        self.first = self.first.min(block.index() / 64);
        self.end = self.end.max(block.index() / 64 + 1);
    }

    /// Records that `block` defines these names.
    #[inline]
    pub fn define(&mut self, block: Block, names: u64) {
        self.masks[block].defs |= names;
        self.touch(block);
    }

    /// Records that `block` reads these names, unless they are among its definitions so far.
    #[inline]
    pub fn read(&mut self, block: Block, names: u64) {
        let masks = &mut self.masks[block];
        let exposed = names & !masks.defs & !masks.live_in;
        masks.live_in |= exposed;
        self.pending[block.index() / 64] |= u64::from(exposed != 0) << (block.index() % 64);
        self.touch(block);
    }

    /// Records that these names are needed on an edge out of `block`, as phi operands are. All the
    /// block's definitions of them must be recorded first.
    #[inline]
    pub fn read_at_end(&mut self, block: Block, names: u64) {
        self.masks[block].live_out |= names;
        self.read(block, names);
    }

    /// Propagates the reads backwards until nothing changes.
    pub fn solve(&mut self, f: &Function) {
        // Sweeping from the last block to the first settles forward edges in one round.
        let mut resume = self.end;
        while resume > 0 {
            let mut word = std::mem::take(&mut resume);
            while word > self.first {
                word -= 1;
                while let Some(bit) = self.pending[word].checked_ilog2() {
                    self.pending[word] ^= 1 << bit;
                    let block = Block::new(word * 64 + bit as usize);
                    let names = self.masks[block].live_in;
                    let preds = self.masks[block].preds.map(PackedOption::expand);
                    let mut reach = |pred: Block| {
                        if names & !self.masks[pred].live_out != 0 {
                            self.read_at_end(pred, names);
                            if pred.index() / 64 > word {
                                resume = resume.max(pred.index() / 64 + 1);
                            }
                        }
                    };
                    if let [Some(first), Some(last)] = preds {
                        reach(first);
                        reach(last);
                    } else {
                        f.preds(block).iter().for_each(|edge| reach(edge.block));
                        if let &([first @ last] | [first, last]) = f.preds(block) {
                            self.masks[block].preds = [first.block.into(), last.block.into()];
                        }
                    }
                }
            }
        }
    }

    /// The names that `block` defines.
    #[inline]
    pub fn defs(&self, block: Block) -> u64 {
        self.masks[block].defs
    }

    /// The names that are live when `block` starts, not counting those that its phis define.
    #[inline]
    pub fn live_in(&self, block: Block) -> u64 {
        self.masks[block].live_in
    }

    /// The names that are live when `block` ends.
    #[inline]
    pub fn live_out(&self, block: Block) -> u64 {
        self.masks[block].live_out
    }

    /// The blocks where a name of this batch is defined, read or live, in layout order.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + '_ {
        let words = (self.first..self.end).map(|word| (word, self.touched[word]));
        words.flat_map(|(word, bits)| lanes(bits).map(move |bit| Block::new(word * 64 + bit)))
    }

    /// Forgets this batch.
    pub fn clear(&mut self) {
        for word in self.first..self.end {
            for bit in lanes(std::mem::take(&mut self.touched[word])) {
                let masks = &mut self.masks[Block::new(word * 64 + bit)];
                *masks = Masks { preds: masks.preds, ..Masks::default() };
            }
            self.pending[word] = 0;
        }
        (self.first, self.end) = (self.touched.len(), 0);
    }
}

/// How a block touches a name.
#[derive(Clone, Copy)]
pub enum Access {
    /// It writes the name.
    Define,
    /// It reads the name.
    Read,
    /// An edge out of it reads the name, for a phi.
    ReadAtEnd,
}

/// The names that are live into and out of each block, as sorted lists.
///
/// The lists can be quadratic in size; the passes that must scale use [`LiveSolver`] directly.
#[derive(Clone, Debug)]
pub struct Liveness<N> {
    /// What is live when each block starts, before its phis.
    pub live_in: Table<Block, Vec<N>>,
    /// What is live when each block ends, phi operands included.
    pub live_out: Table<Block, Vec<N>>,
}

/// Solves each batch of names, and shows `solved` the solver and the batch's first name.
pub fn solve_batches<N: EntityRef>(
    f: &Function,
    names: usize,
    accesses: &[(N, Block, Access)],
    mut solved: impl FnMut(&LiveSolver, usize),
) {
    let batch_of = |&access: &(N, _, _)| ((access.0.index() / LANES) as u32, access);
    let batches = Groups::sorting(names.div_ceil(LANES), accesses.iter().map(batch_of));
    let mut solver = LiveSolver::new(f);
    for batch in 0..names.div_ceil(LANES) {
        for &(name, block, access) in batches.get(batch as u32) {
            let mask = 1 << (name.index() % LANES);
            match access {
                Access::Define => solver.define(block, mask),
                Access::Read => solver.read(block, mask),
                Access::ReadAtEnd => solver.read_at_end(block, mask),
            }
        }
        solver.solve(f);
        solved(&solver, batch * LANES);
        solver.clear();
    }
}

/// The names that are live into the entry. The arguments are those of [`Liveness::new`].
pub fn live_on_entry<N: EntityRef>(
    f: &Function,
    names: usize,
    accesses: &[(N, Block, Access)],
) -> Vec<N> {
    let mut live = Vec::new();
    solve_batches(f, names, accesses, |solver, first| {
        live.extend(lanes(solver.live_in(Block::ENTRY)).map(|lane| N::new(first + lane)));
    });
    live
}

impl<N: EntityRef> Liveness<N> {
    /// The liveness of any `names` names, from each block's accesses in the order of their running.
    pub fn new(f: &Function, names: usize, accesses: &[(N, Block, Access)]) -> Liveness<N> {
        let (mut live_in, mut live_out) = (f.block_table(Vec::new()), f.block_table(Vec::new()));
        solve_batches(f, names, accesses, |solver, first| {
            let names = |mask| lanes(mask).map(|lane| N::new(first + lane));
            for block in solver.blocks() {
                live_in[block].extend(names(solver.live_in(block)));
                live_out[block].extend(names(solver.live_out(block)));
            }
        });
        Liveness { live_in, live_out }
    }
}

impl Liveness<Value> {
    /// The liveness of SSA values.
    pub fn of_values(f: &Function) -> Liveness<Value> {
        let mut accesses = Vec::new();
        for block in f.blocks() {
            accesses.extend(f.values(block).map(|value| (value, block, Access::Define)));
            for &value in &f[block].insts {
                accesses.extend(f.args(value).iter().map(|&arg| (arg, block, Access::Read)));
            }
            for edge in f.succs(block) {
                let args = f[edge.block].phis.iter().map(|&phi| f.args(phi)[edge.index as usize]);
                accesses.extend(args.map(|arg| (arg, block, Access::ReadAtEnd)));
            }
        }
        Liveness::new(f, f.value_count(), &accesses)
    }
}

impl Liveness<Var> {
    /// The liveness of variables.
    pub fn of_variables(f: &Function) -> Liveness<Var> {
        let mut accesses = Vec::new();
        for block in f.blocks() {
            for inst in f[block].insts.iter().map(|&value| &f[value]) {
                match inst.op {
                    Op::GetVar => accesses.push((inst.variable(), block, Access::Read)),
                    Op::SetVar => accesses.push((inst.variable(), block, Access::Define)),
                    _ => {}
                }
            }
        }
        Liveness::new(f, f.vars.len(), &accesses)
    }
}
