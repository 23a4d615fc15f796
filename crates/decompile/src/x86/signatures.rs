//! Infers parameters and results from the liveness of bits across functions.
//!
//! 1. A register is a parameter if its bits are live on entry, and a result if they are live after
//!    some call. That is solved for the whole program at once, with calls to unknown code taking
//!    nothing and unknown callers wanting nothing.
//! 2. What is left over then shows what the unknown must have been given: [`evidence`].
//! 3. Liveness is solved again with that.
//!
//! In an executable, a call through a pointer reaches a function whose address is taken. All of
//! those share one node, so such a call passes no more than one of them reads.

mod apply;
mod evidence;
mod guess;
mod shapes;
mod traits;

pub(super) use shapes::{Shape, Shapes};

use super::Refusal;
use super::demand::{self, Bits};
use super::flow::Callee;
use super::frame::{Lifted, Named};
use super::image::RegionKind;
use super::libc::Rest;
use super::program::Program;
use super::registers::*;
use super::site::Site;
use phial_ir::{Block, EntityRef, Op};
use rayon::prelude::*;

/// A mask for each of [`RESULTS`].
type Results = [u64; RESULTS.len()];

/// What is live at the two ends of a function, of an import, or of whatever a pointer calls.
#[derive(Clone, Default)]
struct Node {
    /// By slot.
    params: Vec<u64>,
    results: Results,
    /// The functions that call it.
    callers: Vec<usize>,
    is_exported: bool,
    is_taken: bool,
    /// The results that a call through a pointer may get from it.
    offered: Results,
    /// The results that a caller in the file uses, and does not just pass on to the unknown.
    used: [bool; RESULTS.len()],
    /// Whether it leaves a value of its own in `rdx` on every path.
    sets_second: bool,
}

/// What is live at the ends of every function.
pub(super) struct Usage<'a> {
    program: &'a Program<'a>,
    /// One for each symbol but the helpers, and last that of the calls through a pointer.
    nodes: Vec<Node>,
    /// Whether pointers may go to, or come from, code that we know nothing of.
    is_open: bool,
    /// Whether a pointer may call a variadic function.
    has_vague_target: bool,
    /// Whether one call through a pointer wants both an integer and a float.
    has_mixed_results: bool,
    /// For each variadic function, how many parameters of each class are named.
    named: Vec<Option<Named>>,
    is_lifted: Vec<bool>,
}

/// Adds the bits of `more` to `masks`, and says whether any was new.
fn include(masks: &mut [u64], more: impl IntoIterator<Item = u64>) -> bool {
    masks.iter_mut().zip(more).fold(false, |grew, (mask, more)| {
        let old = std::mem::replace(mask, *mask | more);
        grew || old != *mask
    })
}

impl<'a> Usage<'a> {
    pub fn infer(program: &'a Program<'a>, functions: &mut [Result<Lifted, Refusal>]) -> Usage<'a> {
        let mut usage = Usage::new(program, functions);
        usage.solve(functions);
        usage.nodes.iter_mut().for_each(|node| node.used = node.results.map(|bits| bits != 0));
        functions.par_iter_mut().enumerate().for_each(|(index, function)| {
            let Ok(lifted) = function else { return };
            if lifted.sites.iter().any(|site| site.callee == Callee::Unknown) {
                let read = results_by_site(lifted, &usage.demand(index, lifted));
                lifted
                    .sites
                    .iter_mut()
                    .zip(read)
                    .for_each(|(site, read)| site.used = read.map(|bits| bits != 0));
            }
        });
        guess::guess(&mut usage, functions);
        usage.solve(functions);
        usage
    }

    fn new(program: &'a Program<'a>, functions: &[Result<Lifted, Refusal>]) -> Usage<'a> {
        let (image, entries) = (program.map.image, program.map.entries);
        let mut usage = Usage {
            program,
            nodes: vec![Node::default(); program.callee_count() + 1],
            is_open: !image.is_program(),
            has_vague_target: false,
            has_mixed_results: false,
            named: functions.iter().map(|f| f.as_ref().ok().and_then(|f| f.named)).collect(),
            is_lifted: functions.iter().map(Result::is_ok).collect(),
        };
        for name in image.names.iter().filter(|name| name.is_exported) {
            if let Ok(index) = program.functions.binary_search(&name.address) {
                usage.nodes[index].is_exported = true;
            }
        }
        let mut most = STACK;
        for (index, function) in functions.iter().enumerate() {
            let (address, node) = (program.functions[index], &mut usage.nodes[index]);
            node.is_taken = entries.taken.contains(&address) && entries.main != Some(address);
            node.params = vec![0; STACK + function.as_ref().map_or(0, |lifted| lifted.words)];
            node.sets_second =
                function.as_ref().is_ok_and(|lifted| evidence::sets_second(&lifted.f));
            most = most.max(node.params.len());
            usage.is_open |= node.is_taken && function.is_err();
            usage.has_vague_target |= node.is_taken && usage.named[index].is_some();
            for site in function.iter().flat_map(|lifted| &lifted.sites) {
                let callee = site.node;
                if usage.nodes[callee].callers.last() != Some(&index) {
                    usage.nodes[callee].callers.push(index);
                }
            }
        }
        let mut params = vec![0; most];
        for (index, region) in image.regions.iter().enumerate() {
            let RegionKind::Import(import) = &region.kind else { continue };
            let is_taken = entries.taken.contains(&region.range.start);
            match program.map.prototype(Callee::Import(index)) {
                Some(prototype) if is_taken => {
                    usage.has_vague_target |= prototype.rest != Rest::Nothing;
                    for (slot, kind) in
                        Site::assign(&prototype.params).into_iter().filter(|s| s.0 < most)
                    {
                        params[slot] |= demand::all(kind.ty());
                    }
                }
                Some(_) => {}
                // A function that we do not know may give out a pointer to any other.
                None => {
                    let is_called = !usage.nodes[functions.len() + index].callers.is_empty();
                    usage.is_open |= is_called || is_taken && import.kind == object::elf::STT_FUNC;
                }
            }
        }
        let pointer = usage.pointer();
        usage.nodes[pointer].params = params;

        usage
    }

    /// The node of the calls through a pointer.
    fn pointer(&self) -> usize {
        self.nodes.len() - 1
    }

    /// Whether the code of a callee says what it reads of a slot.
    fn speaks_for(&self, callee: usize, slot: usize) -> bool {
        self.is_lifted.get(callee) == Some(&true)
            && self.named[callee].is_none_or(|n| n.holds(slot))
    }

    /// The bits that a call reads of a slot.
    #[inline]
    fn argument(&self, site: &Site, slot: usize) -> u64 {
        let callee = site.node;
        let read = || self.nodes[callee].params.get(slot).copied().unwrap_or(0);
        match site.kind(slot) {
            Some(kind) => demand::all(kind.ty()),
            None if slot == TARGET && site.callee == Callee::Unknown => u64::MAX,
            None if self.speaks_for(callee, slot) => read(),
            None if site.is_exact || !site.is_guessed(slot) => 0,
            // A variadic function gets floats only from a call that counts them.
            None if site.callee == Callee::Unknown
                && !self.is_open
                && !(self.has_vague_target
                    && (site.counts_vectors || !(FLOATS.start..CHAIN).contains(&slot))) =>
            {
                read()
            }
            None => u64::MAX,
        }
    }

    /// The demand of each value of function `index`.
    pub fn demand(&self, index: usize, lifted: &Lifted) -> Bits {
        demand::demanded(&lifted.f, |user, operand| match Site::of(&lifted.f, user) {
            // Most operands of most calls.
            Some(_) if lifted.f.args(user)[operand].index() == UNDEFINED => 0,
            Some(site) => self.argument(&lifted.sites[site], operand),
            None if lifted.f[user].op == Op::Call => u64::MAX,
            None => self.nodes[index].results.get(operand).copied().unwrap_or(0),
        })
    }

    /// What a function reads of its parameters, and of the results of each of its calls.
    fn reads(&self, index: usize, lifted: &Lifted) -> (Vec<u64>, Vec<Results>) {
        let (f, demand) = (&lifted.f, self.demand(index, lifted));
        let mut params = vec![0; f.params.len()];
        for &param in f[Block::ENTRY].insts.iter().take_while(|&&value| f[value].op == Op::Param) {
            params[f[param].imm as usize] = demand[param];
        }
        params[VECTOR_COUNT..STACK].fill(0);
        // Less than a whole pointer is a variable that was never set, or junk above a byte.
        if params[CHAIN] != u64::MAX {
            params[CHAIN] = 0;
        }
        (params, results_by_site(lifted, &demand))
    }

    fn solve(&mut self, functions: &[Result<Lifted, Refusal>]) {
        let (pointer, mut dirty) = (self.pointer(), Vec::from_iter(0..functions.len()));
        let mut offered_for = None;
        loop {
            let wanted = self.nodes[pointer].results;
            if offered_for.replace(wanted) != Some(wanted) {
                for (index, node) in
                    self.nodes.iter_mut().enumerate().filter(|(_, node)| node.is_taken)
                {
                    let offered = wanted.iter().zip(node.offered).map(|(a, b)| a & b);
                    dirty.extend(include(&mut node.results, offered).then_some(index));
                }
            }
            dirty.sort_unstable();
            dirty.dedup();
            let lifted = |index: usize| Some((index, functions.get(index)?.as_ref().ok()?));
            let work: Vec<_> = dirty.drain(..).filter_map(lifted).collect();
            if work.is_empty() {
                return;
            }
            let found: Vec<_> = work.par_iter().map(|&(index, f)| self.reads(index, f)).collect();
            for ((index, lifted), (params, results)) in work.into_iter().zip(found) {
                let shared = self.nodes[index].is_taken.then_some(pointer);
                for node in shared.into_iter().chain([index]) {
                    if include(&mut self.nodes[node].params, params.iter().copied()) {
                        dirty.extend(&self.nodes[node].callers);
                    }
                }
                for (site, mut results) in lifted.sites.iter().zip(results) {
                    let callee = site.node;
                    // `setcc dl; and eax, edx` reads junk, which must not pass for a result.
                    if results[SECOND_INTEGER] as u32 == !0xff && !self.nodes[callee].sets_second {
                        results[SECOND_INTEGER] = 0;
                    }
                    dirty.extend(
                        include(&mut self.nodes[callee].results, results).then_some(callee),
                    );
                    self.has_mixed_results |=
                        callee == pointer && results[INTEGER] != 0 && results[FLOAT] != 0;
                }
            }
        }
    }
}

/// What a function reads of the results of each of its calls.
fn results_by_site(lifted: &Lifted, demand: &Bits) -> Vec<Results> {
    let (f, mut results) = (&lifted.f, vec![Results::default(); lifted.sites.len()]);
    for &pick in f.blocks().flat_map(|block| &f[block].insts).filter(|&&v| f[v].op == Op::Pick) {
        results[f[f.args(pick)[0]].second_index() as usize][f[pick].imm as usize] = demand[pick];
    }
    results
}
