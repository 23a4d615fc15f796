//! Every body as an array of tokens, with the places where a region may start.
//!
//! A body is analyzed while its tokens are in the cache, and only what the search needs is kept:
//! for a large module, this is most of the optimizer's memory.

use super::flow::{Flow, LiveSets, Locals};
use super::frequency::{self, Call, Frequencies};
use super::reader::Reader;
use super::seeds::{self, Seed};
use super::token::Token;
use crate::calls::Levels;
use crate::module::Module;
use crate::parallel::MAX_BODIES;
use phial_ir::analysis::Groups;
use phial_ir::{IndexKind, Type};
use rayon::prelude::*;
use std::ops::Range;

/// One body.
pub(super) struct Listing {
    pub func: u32,
    /// The type of each local.
    pub locals: Box<[Type]>,
    /// The first token stands for the opening of the body, and the last for its `end`.
    pub tokens: Box<[Token]>,
    /// The locals that are live before each token.
    pub live: LiveSets,
}

impl Listing {
    /// The bytes of some tokens, which exclude the last.
    #[inline]
    pub fn span(&self, tokens: Range<u32>) -> Range<usize> {
        let offset = |index: u32| self.tokens[index as usize].offset();
        offset(tokens.start)..offset(tokens.end)
    }

    /// The locals that are live at the label of the construct that `opener` opens.
    #[inline]
    pub fn live_at_label(&self, opener: u32) -> Locals {
        self.live.before(self.tokens[opener as usize].link)
    }
}

/// All the bodies of a module.
pub(super) struct Survey {
    pub listings: Vec<Listing>,
    /// In buckets by their hash, each in the order of the code.
    pub seeds: Groups<Seed>,
    /// How often each listing's function runs.
    pub runs: Vec<f32>,
}

/// What one thread has found in a run of bodies.
#[derive(Default)]
struct Batch {
    listings: Vec<Listing>,
    seeds: Vec<Seed>,
    calls: Vec<Call>,
}

impl Survey {
    pub fn new(module: &Module<'_>) -> Survey {
        let levels = Levels::new(module);
        let funcs: Vec<usize> = module.defined(IndexKind::Func).collect();
        let tools = || (Reader::new(module, &levels), Flow::default(), Frequencies::default());
        let batches = funcs.par_iter().enumerate().with_max_len(MAX_BODIES).fold(
            || (Batch::default(), tools()),
            |(mut batch, (mut reader, mut flow, mut frequencies)), (body, &func)| {
                reader.read_body(func);
                flow.analyze(&mut reader);
                frequencies.guess(func as u32, &reader, &flow.heat, &mut batch.calls);
                seeds::find(
                    body as u32,
                    &reader.tokens,
                    &flow.heat,
                    &frequencies,
                    &mut batch.seeds,
                );
                batch.listings.push(Listing {
                    func: func as u32,
                    locals: reader.locals[..].into(),
                    tokens: reader.tokens[..].into(),
                    live: flow.live_sets(reader.locals.len()),
                });
                (batch, (reader, flow, frequencies))
            },
        );
        let batches: Vec<Batch> = batches.map(|(batch, _)| batch).collect();
        let calls = batches.iter().flat_map(|batch| &batch.calls);
        let (seeds, runs) = rayon::join(
            || seeds::in_buckets(batches.iter().flat_map(|batch| &batch.seeds)),
            || frequency::of_functions(module.funcs.len(), calls),
        );
        let listings = batches.into_iter().flat_map(|batch| batch.listings).collect();
        Survey { listings, seeds, runs: funcs.iter().map(|&func| runs[func]).collect() }
    }
}
