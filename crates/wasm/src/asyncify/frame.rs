//! Which locals each site saves: those that are live where it resumes.
//!
//! A function has one list of all such locals, so that one piece of code saves them. A mask beside
//! the site's number then skips those that are dead at that site.

use super::flow::Site;
use super::helpers::WIDE_MASK;
use super::operands::KEEPS_REFERENCE;
use crate::code::Instr;
use crate::labelled::{Label, Labelled, Line};
use phial_ir::analysis::{Access, LANES, lanes, solve_batches};
use phial_ir::{Block, Effects, Function, Var};

#[derive(Default)]
pub(super) struct Frame {
    /// The locals that are saved at every site.
    pub always: Vec<u32>,
    /// The local for each bit of a mask, from the lowest.
    pub masked: Vec<u32>,
    /// By site.
    pub masks: Vec<u64>,
}

impl Frame {
    pub fn new(body: &Labelled, sites: &[Site]) -> Result<Frame, String> {
        let (graph, resumes) = Graph::new(body, sites);
        let mut site_at = graph.f.block_table(None);
        resumes.iter().enumerate().for_each(|(site, &block)| site_at[block] = Some(site));
        let mut frame = Frame { masks: vec![0; sites.len()], ..Frame::default() };
        solve_batches(&graph.f, body.locals.len(), &graph.accesses, |solver, first| {
            let live =
                solver.blocks().filter_map(|block| Some((site_at[block]?, solver.live_in(block))));
            frame.add(first as u32, &live.collect::<Vec<_>>());
        });
        let mut saved = frame.always.iter().chain(&frame.masked);
        match saved.any(|&local| body.locals[local as usize].is_reference()) {
            true => Err(KEEPS_REFERENCE.into()),
            false => Ok(frame),
        }
    }

    /// Takes in the locals from `first` on, given a bit for each that is live at each site.
    fn add(&mut self, first: u32, live: &[(usize, u64)]) {
        let mut counts = [0; LANES];
        live.iter().flat_map(|&(_, locals)| lanes(locals)).for_each(|lane| counts[lane] += 1);
        let mut order: Vec<usize> = (0..LANES).filter(|&lane| counts[lane] > 0).collect();
        // If the bits run out, they have gone to the locals that are dead most often.
        order.sort_by_key(|&lane| counts[lane]);
        for lane in order {
            let (local, bit) = (first + lane as u32, self.masked.len());
            if counts[lane] == self.masks.len() || bit == WIDE_MASK {
                self.always.push(local);
                continue;
            }
            self.masked.push(local);
            live.iter().for_each(|&(site, locals)| self.masks[site] |= (locals >> lane & 1) << bit);
        }
    }
}

/// The flow of a body in normal running, with nothing in its blocks but the accesses of locals.
struct Graph<'a> {
    body: &'a Labelled,
    f: Function,
    accesses: Vec<(Var, Block, Access)>,
    /// `None` after a line that leaves.
    current: Option<Block>,
    joins: Vec<Join>,
    /// For each open body of a try, the blocks that may throw.
    throwers: Vec<(Label, Vec<Block>)>,
}

/// The edges that a construct is waiting for.
#[derive(Clone, Default)]
struct Join {
    /// The blocks that branch to its end.
    sources: Vec<Block>,
    header: Option<Block>,
    /// The block that chooses among its arms.
    chooser: Option<Block>,
}

impl<'a> Graph<'a> {
    /// Also gives the block that each site resumes at.
    fn new(body: &'a Labelled, sites: &[Site]) -> (Graph<'a>, Vec<Block>) {
        let (f, accesses, throwers) = Default::default();
        let joins = vec![Join::default(); body.label_count as usize];
        let mut graph = Graph { body, f, accesses, current: None, joins, throwers };
        graph.start(None);
        let (mut done, mut resumes) = (0, Vec::with_capacity(sites.len()));
        for Site { resume, ignored, call } in sites {
            // What is ignored counts as read before the site, which is all the same to other sites.
            graph.lines(&body.lines[done..*resume]);
            graph.lines(&body.lines[ignored.clone()]);
            resumes.push(graph.start(graph.current));
            graph.lines(&body.lines[resume + 1..ignored.start]);
            done = *call;
        }
        graph.lines(&body.lines[done..]);
        (graph, resumes)
    }

    /// Continues in a new block, which `sources` lead to.
    fn start(&mut self, sources: impl IntoIterator<Item = Block>) -> Block {
        let block = self.f.add_block();
        sources.into_iter().for_each(|source| self.f.add_edge(source, block, &[]));
        *self.current.insert(block)
    }

    fn branch(&mut self, label: Label) {
        match (self.current, &mut self.joins[label as usize]) {
            (Some(block), Join { header: Some(header), .. }) => {
                self.f.add_edge(block, *header, &[])
            }
            (block, join) => join.sources.extend(block),
        }
    }

    /// Notes that the current block may throw, and says whether a handler could see that.
    fn throw(&mut self) -> bool {
        self.throwers.last_mut().map(|(_, blocks)| blocks.extend(self.current)).is_some()
    }

    /// Ends an arm. After the body of a try, a block follows that leads to all of its handlers.
    fn end_arm(&mut self, label: Label) {
        self.joins[label as usize].sources.extend(self.current.take());
        if let Some((_, throwers)) = self.throwers.pop_if(|top| top.0 == label) {
            let chooser = self.start(throwers);
            self.throw();
            match self.body.clauses.get(&label) {
                Some(clauses) => clauses.iter().for_each(|clause| self.branch(clause.label)),
                None => self.joins[label as usize].chooser = Some(chooser),
            }
        }
    }

    fn lines(&mut self, lines: &[Line]) {
        lines.iter().for_each(|line| self.line(line));
    }

    #[inline]
    fn line(&mut self, line: &Line) {
        let (body, own) = (self.body, line.label as usize);
        let mut access = |local, access| {
            self.accesses.extend(self.current.map(|block| (Var::from_u32(local), block, access)));
        };
        match line.instr {
            Instr::LocalGet(local) => access(local, Access::Read),
            Instr::LocalSet(local) | Instr::LocalTee(local) => access(local, Access::Define),
            Instr::Op(inst) if inst.effects.contains(Effects::THROW) && self.throw() => {
                self.start(self.current);
            }
            Instr::Rethrow(_) => _ = self.throw(),
            Instr::Br(label) => self.branch(label),
            Instr::BrTable(_) => body.tables[own].iter().for_each(|&label| self.branch(label)),
            Instr::BrIf(label) | Instr::BrOn(_, label) => {
                self.branch(label);
                self.start(self.current);
            }
            Instr::Loop(_) => self.joins[own].header = Some(self.start(self.current)),
            Instr::If(_) => {
                self.joins[own].chooser = self.current;
                self.start(self.current);
            }
            Instr::Try(_) | Instr::TryTable(..) => self.throwers.push((line.label, Vec::new())),
            Instr::Else => {
                self.end_arm(line.label);
                let chooser = self.joins[own].chooser.take();
                self.start(chooser);
            }
            Instr::Catch(_) => {
                self.end_arm(line.label);
                self.start(self.joins[own].chooser);
            }
            Instr::End | Instr::Delegate(_) => {
                self.end_arm(line.label);
                // An `if` with one arm may skip it. For a legacy `try` this edge is just harmless.
                let Join { sources, chooser, .. } = std::mem::take(&mut self.joins[own]);
                self.start(sources.into_iter().chain(chooser));
            }
            _ => {}
        }
        if line.leaves() {
            self.current = None;
        }
    }
}
