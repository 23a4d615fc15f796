//! Coalescing: values that a phi or a copy joins share a variable unless they interfere.
//!
//! Two values interfere where both are live with different contents, so a copy never interferes with
//! its source. The versions of one source variable go first, since they rarely interfere.

use super::merger::Merger;
use super::timeline::UNNAMED;
use super::{Range, Ranges, Timeline};
use phial_ir::analysis::{Forest, Groups};
use phial_ir::{Function, Op, Table, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// A set of values that share a variable, named by one of them.
pub type Web = u32;

/// The values that need a variable, partitioned into webs.
pub struct Webs {
    pub(super) timeline: Timeline,
    /// The web of each name in the timeline.
    web_of: Vec<Web>,
    /// The ranges of each web; empty for a name that is not one.
    pub(super) ranges: Vec<Ranges>,
    /// For copies and literals, the value that stands for their content.
    contents: Table<Value, Value>,
}

/// A pair of names that a copy joins unless they are coalesced.
#[derive(Clone, Copy)]
struct Affinity {
    target: u32,
    source: u32,
    same_variable: bool,
}

impl Webs {
    /// Makes each written value a web of its own.
    pub fn new(f: &Function, timeline: Timeline) -> Webs {
        let mut contents = f.identity_table();
        let mut literals = FxHashMap::default();
        for name in &timeline.names {
            let (op, args) = (f[name.value].op, f.args(name.value));
            if op == Op::Phi || op == Op::Copy {
                for &arg in args.iter().filter(|&&arg| timeline.name_of[arg] == UNNAMED) {
                    if f[arg].op.is_constant() {
                        contents[arg] = *literals.entry((f[arg].op, f[arg].imm)).or_insert(arg);
                    }
                }
            }
            if op == Op::Copy {
                contents[name.value] = contents[args[0]];
            }
        }
        let ranges = timeline.live_ranges(f, |value| contents[value]);
        let mut webs =
            Webs { web_of: (0..ranges.len() as u32).collect(), timeline, ranges, contents };
        webs.reserve_handler_edges(f);
        webs
    }

    /// An exception's edge cannot hold a copy, so a pad's phi claims its variable at the end of each
    /// block that throws to it.
    fn reserve_handler_edges(&mut self, f: &Function) {
        for pad in f.blocks().filter(|&block| !f[block].phis.is_empty() && f.is_pad(block)) {
            for &phi in &f[pad].phis {
                let claim = |(edge, &arg): (&phial_ir::Edge, &Value)| {
                    let end = self.timeline.end(edge.block);
                    Range { start: end - 1, end, content: self.contents[arg] }
                };
                let mut claims: Vec<Range> =
                    f.preds(pad).iter().zip(f.args(phi)).map(claim).collect();
                claims.sort_unstable_by_key(|range| range.start);
                self.ranges[self.timeline.name_of[phi] as usize].add(&claims);
            }
        }
    }

    /// The web of a value, if it has a variable.
    #[inline]
    pub fn web(&self, value: Value) -> Option<Web> {
        self.web_of.get(self.timeline.name_of[value] as usize).copied()
    }

    /// Every value that has a variable, with its web.
    pub fn members(&self) -> impl Iterator<Item = (Value, Web)> + '_ {
        self.timeline.names.iter().zip(&self.web_of).map(|(name, &web)| (name.value, web))
    }

    /// Every web, in the order of their first values.
    pub fn all(&self) -> impl Iterator<Item = Web> + '_ {
        (0..self.web_of.len() as u32).filter(|&name| self.web_of[name as usize] == name)
    }

    /// The timeline that the ranges are on.
    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// A number above every web's.
    pub fn bound(&self) -> usize {
        self.web_of.len()
    }

    /// The value that names a web.
    pub fn leader(&self, web: Web) -> Value {
        self.timeline.names[web as usize].value
    }

    /// The type of a web's values.
    pub fn ty(&self, f: &Function, web: Web) -> Type {
        f[self.leader(web)].ty
    }

    /// Where a web is live.
    pub fn ranges(&self, web: Web) -> &Ranges {
        &self.ranges[web as usize]
    }

    /// The value that stands for everything known to equal `value`.
    pub(super) fn content(&self, value: Value) -> Value {
        self.contents[value]
    }

    /// Merges the webs that phis and copies join, wherever they do not interfere.
    pub fn coalesce(&mut self, f: &Function) {
        let mut affinities = self.affinities(f);
        if affinities.is_empty() {
            return;
        }
        self.coalesce_variables(&affinities);
        affinities.retain(|a| self.web_of[a.target as usize] != self.web_of[a.source as usize]);

        // A source that feeds many edges would need a copy on each, so it chooses first.
        let mut edges = vec![0u32; self.web_of.len()];
        affinities.iter().for_each(|a| edges[a.source as usize] += 1);
        affinities.sort_by_key(|a| (!a.same_variable, std::cmp::Reverse(edges[a.source as usize])));
        let (mut interfering, mut merger) = (FxHashSet::default(), Merger::new(&mut self.ranges));
        let mut webs = Forest::from(std::mem::take(&mut self.web_of));
        for Affinity { target, source, .. } in affinities {
            let (a, b) = (webs.find(target), webs.find(source));
            let (first, second) = (a.min(b) as usize, a.max(b) as usize);
            if a == b || interfering.contains(&(first, second)) {
                continue;
            }
            if merger.merge(first, second) {
                webs.link(second as u32, first as u32);
            } else {
                interfering.insert((first, second));
            }
        }
        merger.finish();
        self.web_of = webs.into_roots();
    }

    fn affinities(&self, f: &Function) -> Vec<Affinity> {
        let mut affinities = Vec::with_capacity(self.web_of.len());
        for (target, name) in self.timeline.names.iter().enumerate() {
            let inst = &f[name.value];
            if inst.op == Op::Phi || inst.op == Op::Copy {
                for &arg in f.args(name.value) {
                    let source = self.timeline.name_of[arg];
                    if source != UNNAMED && f[arg].ty == inst.ty {
                        // A copy within one variable is there to split it.
                        let same_variable = f[arg].var == inst.var && inst.op == Op::Phi;
                        affinities.push(Affinity { target: target as u32, source, same_variable });
                    }
                }
            }
        }
        affinities
    }

    /// Merges each connected set of one variable's versions in a single step, if it is free of
    /// interference. Merging a large set pair by pair would be quadratic.
    fn coalesce_variables(&mut self, affinities: &[Affinity]) {
        let mut sets = Forest::from(self.web_of.clone());
        for affinity in affinities.iter().filter(|affinity| affinity.same_variable) {
            sets.union(affinity.target, affinity.source);
        }
        let sets = sets.into_roots();
        let joined = sets.iter().copied().zip(0..).filter(|&(set, name)| set as usize != name);
        let members = Groups::sorting(sets.len(), joined);
        let mut all = Vec::with_capacity(32);
        for set in (0..sets.len()).filter(|&set| !members.get(set as u32).is_empty()) {
            all.clear();
            for &name in [set].iter().chain(members.get(set as u32)) {
                all.extend_from_slice(self.ranges[name].as_slice());
            }
            all.sort_by_key(|range| range.start);
            let mut merged = Ranges::default();
            if all.iter().all(|&range| merged.push(range)) {
                self.ranges[set] = merged;
                for &name in members.get(set as u32) {
                    self.ranges[name] = Ranges::default();
                    self.web_of[name] = set as u32;
                }
            }
        }
    }
}
