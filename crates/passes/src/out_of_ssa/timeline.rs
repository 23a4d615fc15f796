//! The order in which a writer reads and writes values, and the live ranges that follow from it.

use super::{Range, Ranges};
use phial_ir::analysis::{Groups, LANES, LiveSolver, lanes};
use phial_ir::{Block, EntityRef, Function, Op, Table, Value};

/// A moment in the timeline.
pub type Point = u32;

/// Marks a value that is never written.
pub(super) const UNNAMED: u32 = u32::MAX;

/// A value that needs a variable.
#[derive(Clone, Copy)]
pub(super) struct Name {
    pub value: Value,
    pub block: Block,
    pub written: Point,
}

#[derive(Clone, Copy)]
struct Read {
    value: Value,
    block: Block,
    point: Point,
}

/// The reads and writes of values, block by block in layout order.
///
/// Each block has a first point, where its phis (or the parameters) are written, then a point for
/// each read and write, then a last point that is kept for copies.
pub struct Timeline {
    /// Where each block starts, and then where the last one ends.
    starts: Vec<Point>,
    now: Point,
    pub(super) names: Vec<Name>,
    pub(super) name_of: Table<Value, u32>,
    reads: Vec<Read>,
}

impl Timeline {
    /// An empty timeline for `f`.
    pub fn new(f: &Function) -> Timeline {
        let mut starts = Vec::with_capacity(f.block_count() + 1);
        starts.push(0);
        let (names, reads) = (f.value_count() / 4 + 4, f.value_count() / 2 + 4);
        let (names, reads) = (Vec::with_capacity(names), Vec::with_capacity(reads));
        Timeline { starts, now: 0, names, name_of: f.value_table(UNNAMED), reads }
    }

    /// Records the next block: its phis, what `body` reads and writes, and its phi operands.
    #[inline]
    pub fn block(&mut self, f: &Function, body: impl FnOnce(&mut Timeline)) {
        let block = self.current();
        let params = f[block].insts.iter().take_while(|&&value| f[value].op == Op::Param);
        params.chain(&f[block].phis).for_each(|&value| self.name(value));
        self.now += 1;
        body(self);
        self.now += 1;
        for edge in f.succs(block) {
            for &phi in &f[edge.block].phis {
                let value = f.args(phi)[edge.index as usize];
                self.reads.push(Read { value, block, point: self.now });
            }
        }
        self.starts.push(self.now);
    }

    /// The current block reads `value` from its variable.
    #[inline]
    pub fn read(&mut self, value: Value) {
        self.reads.push(Read { value, block: self.current(), point: self.now });
        self.now += 1;
    }

    /// The current block writes `value` to its variable.
    #[inline]
    pub fn write(&mut self, value: Value) {
        self.name(value);
        self.now += 1;
    }

    /// A point at which the current block neither reads nor writes.
    pub fn pause(&mut self) -> Point {
        self.now += 1;
        self.now - 1
    }

    /// The first point of a block.
    #[inline]
    pub fn start(&self, block: Block) -> Point {
        self.starts[block.index()]
    }

    /// The point after the last of a block.
    #[inline]
    pub fn end(&self, block: Block) -> Point {
        self.starts[block.index() + 1]
    }

    /// The number of points.
    pub fn point_count(&self) -> usize {
        self.now as usize
    }

    fn current(&self) -> Block {
        Block::new(self.starts.len() - 1)
    }

    fn name(&mut self, value: Value) {
        self.name_of[value] = self.names.len() as u32;
        self.names.push(Name { value, block: self.current(), written: self.now });
    }

    /// The live ranges of each name. `content` gives the value that they hold.
    pub(super) fn live_ranges(
        &self,
        f: &Function,
        content: impl Fn(Value) -> Value,
    ) -> Vec<Ranges> {
        // Most values never leave their block, and need no data flow.
        let mut home_ends: Vec<Point> = self.names.iter().map(|name| name.written + 1).collect();
        let mut rank = vec![UNNAMED; self.names.len()];
        let mut far_reads = Vec::with_capacity(self.reads.len());
        for read in &self.reads {
            let name = self.name_of[read.value];
            match self.names.get(name as usize) {
                Some(home) if home.block == read.block => home_ends[name as usize] = read.point,
                Some(_) => {
                    rank[name as usize] = 0;
                    far_reads.push((name, (name, read.block, read.point)));
                }
                None => {}
            }
        }
        let mut travellers = Vec::with_capacity(self.names.len().min(far_reads.len()));
        let mut ranges = Vec::with_capacity(self.names.len());
        for (i, name) in self.names.iter().enumerate() {
            ranges.push(Ranges::default());
            if rank[i] == UNNAMED {
                let content = content(name.value);
                ranges[i].push(Range { start: name.written, end: home_ends[i], content });
            } else {
                rank[i] = travellers.len() as u32;
                travellers.push(i);
            }
        }
        if travellers.is_empty() {
            return ranges;
        }
        for (batch, (name, ..)) in &mut far_reads {
            (*batch, *name) =
                (rank[*name as usize] / LANES as u32, rank[*name as usize] % LANES as u32);
        }
        let batches = Groups::new(travellers.len().div_ceil(LANES), &far_reads);

        let mut solver = LiveSolver::new(f);
        for (batch, names) in travellers.chunks(LANES).enumerate() {
            let mut reads = batches.get(batch as u32);
            for (lane, &name) in names.iter().enumerate() {
                solver.define(self.names[name].block, 1 << lane);
            }
            for &(lane, block, _) in reads {
                solver.read(block, 1 << lane);
            }
            solver.solve(f);

            // Sweep the blocks in order, with a range open for each name that is live.
            let (mut starts, mut ends) = ([0; LANES], [0; LANES]);
            let (mut open, mut reached) = (0u64, 0);
            let mut close = |lane: usize, start, end| {
                let content = content(self.names[names[lane]].value);
                ranges[names[lane]].push(Range { start, end, content });
            };
            for block in solver.blocks() {
                let (live_in, defs) = (solver.live_in(block), solver.defs(block));
                let carried = if reached == self.start(block) { open & live_in } else { 0 };
                lanes(open & !carried).for_each(|lane| close(lane, starts[lane], reached));
                lanes(live_in & !carried).for_each(|lane| starts[lane] = self.start(block));
                for lane in lanes(defs) {
                    starts[lane] = self.names[names[lane]].written;
                    ends[lane] = home_ends[names[lane]];
                }
                while let [(lane, _, point), rest @ ..] = reads
                    && reads[0].1 == block
                {
                    ends[*lane as usize] = *point;
                    reads = rest;
                }
                (open, reached) = (solver.live_out(block), self.end(block));
                lanes((live_in | defs) & !open)
                    .for_each(|lane| close(lane, starts[lane], ends[lane]));
            }
            lanes(open).for_each(|lane| close(lane, starts[lane], reached));
            solver.clear();
        }
        ranges
    }
}
