//! Follows the input's locals through one trip into SSA and out.
//!
//! Before the passes, it notes for each instruction which SSA value each watched local has there. A
//! value means the same wherever it is computed, so that stays true whatever the passes do, and the
//! IR needs no instruction for it. Lowering then looks for a local that still holds the value.

use super::contents::{Contents, follow};
use crate::code::{Home, Name, View};
use crate::module::Module;
use phial_ir::{Block, Effects, EntityRef, Function, Op, Value};
use smallvec::SmallVec;
use std::ops::Range;

/// With more stores missing at once, the state counts as lost until the next call.
const MAX_MISSING: usize = 16;

/// A run of lifted instructions that have the same view.
#[derive(Clone, PartialEq)]
pub(crate) struct Site {
    pub view: View,
    /// The variable of the body's local 0, and what to add to the depth of its names.
    pub first_local: u32,
    pub depth: u32,
    /// The site of the call, if the body is inlined.
    pub caller: Option<usize>,
}

/// What a watched local has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    Value(Value),
    Constant(u64),
}

/// The watched locals of one function.
#[derive(Default)]
pub(crate) struct Watch {
    /// Each with the first value that it covers.
    sites: Vec<(usize, Site)>,
    /// The lifted values of each block, and its successors, before any pass.
    blocks: Vec<(Range<usize>, SmallVec<[usize; 2]>)>,
    /// For each lifted instruction: its list of contents, and whether the state is the input's there.
    seen: Vec<Option<(u32, bool)>>,
    lists: Vec<Box<[(Name, Content)]>>,
    /// The operator of each value before lowering.
    operators: Vec<Op>,
}

impl Watch {
    /// A watch for a function of `module`, if that has variables to follow.
    pub fn of(module: &Module<'_>) -> Option<Watch> {
        module.has_variables.then(Watch::default)
    }

    /// Starts a site at the next value of `f`.
    pub fn enter(&mut self, f: &Function, site: Site) {
        if self.sites.last().is_none_or(|(_, last)| *last != site) {
            self.sites.push((f.value_count(), site));
        }
    }

    /// The latest site, and its number.
    pub fn site(&self) -> Option<(usize, &Site)> {
        self.sites.iter().map(|(_, site)| site).enumerate().next_back()
    }

    /// Notes the contents at each instruction of a function that has just come into SSA form. The
    /// writes of variables are in no block now, but still lie between the numbers of their neighbours.
    pub fn bind(&mut self, f: &Function) {
        let mut is_watched = vec![false; f.vars.len()];
        for (_, site) in &self.sites {
            for binding in site.view.bindings() {
                if let Home::Local { index, .. } = binding.home {
                    is_watched[(site.first_local + index) as usize] = true;
                }
            }
        }
        let lifted = |block| {
            let end = f.terminator(block).index();
            let before = (0..end).rfind(|&i| f[Value::new(i)].op.is_terminator());
            let succs = f.succs(block).iter().map(|edge| edge.block.index());
            (before.map_or(0, |before| before + 1)..end + 1, succs.collect())
        };
        let blocks: Vec<(Range<usize>, SmallVec<[usize; 2]>)> = f.blocks().map(lifted).collect();
        let written = |i| {
            let inst = &f[Value::new(i)];
            (inst.op == Op::SetVar && is_watched[inst.variable().index()]).then(|| inst.index())
        };
        let writes = blocks.iter().enumerate().flat_map(|(block, (values, _))| {
            values.clone().filter_map(written).map(move |var| (var, block))
        });

        self.seen = vec![None; f.value_count()];
        let succs = |block: usize| blocks[block].1.iter().copied();
        let mut list = Vec::new();
        follow(blocks.len(), succs, writes.collect(), |block, contents| {
            for &phi in &f[Block::new(block)].phis {
                if let Some(var) = f[phi].var.expand().filter(|var| is_watched[var.index()]) {
                    contents.set(var.as_u32(), phi);
                }
            }
            // How many sites have started, and what the last instruction saw if that still holds.
            let mut started = self.sites.partition_point(|it| it.0 < blocks[block].0.start);
            let mut last = None;
            for i in blocks[block].0.clone() {
                while self.sites.get(started).is_some_and(|site| site.0 <= i) {
                    (started, last) = (started + 1, None);
                }
                if let Some(var) = written(i) {
                    contents.set(var, f.args(Value::new(i))[0]);
                    last = None;
                } else if !matches!(f[Value::new(i)].op, Op::SetVar | Op::Alias)
                    && let Some(site) = started.checked_sub(1)
                {
                    self.seen[i] =
                        Some(*last.get_or_insert_with(|| self.list(site, contents, &mut list)));
                }
            }
        });
        self.blocks = blocks;
    }

    /// Makes the list for a site and the calls that it is inlined into, in a buffer that is used again.
    fn list(
        &mut self,
        site: usize,
        contents: &Contents<Value>,
        list: &mut Vec<(Name, Content)>,
    ) -> (u32, bool) {
        let mut has_state = true;
        list.clear();
        for site in std::iter::successors(Some(site), |&site| self.sites[site].1.caller) {
            let Site { view, first_local, depth, .. } = &self.sites[site].1;
            has_state &= view.has_state;
            list.extend(view.bindings().iter().filter_map(|binding| {
                let content = match binding.home {
                    Home::Local { index, .. } => Content::Value(contents.get(first_local + index)?),
                    Home::Constant(bits) => Content::Constant(bits),
                };
                Some((Name { depth: depth + binding.name.depth, ..binding.name }, content))
            }));
        }
        list.sort_unstable_by_key(|&(name, _)| name);
        if self.lists.last().is_none_or(|last| **last != **list) {
            self.lists.push(list[..].into());
        }
        (self.lists.len() as u32 - 1, has_state)
    }

    /// Catches up with the passes: with the values that they replaced, and the stores that they removed.
    pub fn settle(&mut self, f: &mut Function) {
        f.resolve_aliases();
        for (_, content) in self.lists.iter_mut().flatten() {
            if let Content::Value(value) = *content {
                let value = f.resolve(value);
                *content = f.number(value).map_or(Content::Value(value), Content::Constant);
            }
        }
        self.operators = (0..f.value_count()).map(|i| f[Value::new(i)].op).collect();
        self.miss_dead_stores(f);
    }

    /// Says that memory differs from the input's throughout the function.
    pub fn lose_state(&mut self) {
        self.seen.iter_mut().flatten().for_each(|(_, has_state)| *has_state = false);
    }

    /// Marks the state as lost from each store that the passes removed, up to the one that overwrites
    /// it. At a call, and around a loop, none is missing.
    fn miss_dead_stores(&mut self, f: &Function) {
        let mut is_kept = f.value_table(false);
        f.blocks().flat_map(|block| &f[block].insts).for_each(|&value| is_kept[value] = true);
        let address = |store: Value| f.args(store).split_last().and_then(|(_, rest)| rest.first());
        let overwrites = |later: Value, earlier: Value| {
            (f[later].op, f[later].imm, f[later].mem)
                == (f[earlier].op, f[earlier].imm, f[earlier].mem)
                && address(later).zip(address(earlier)).is_none_or(|(&a, &b)| f.same_value(a, b))
        };
        let mut at_start = vec![SmallVec::<[Value; 2]>::new(); self.blocks.len()];
        for (block, (values, succs)) in self.blocks.iter().enumerate() {
            let mut missing = std::mem::take(&mut at_start[block]);
            for value in values.clone().map(Value::new) {
                let is_call = f[value].op.info().effects.contains(Effects::CALL);
                if is_call && is_kept[value] && !f[value].effects.is_empty() {
                    missing.clear();
                }
                if let Some((_, has_state)) = &mut self.seen[value.index()] {
                    *has_state &= missing.is_empty();
                }
                if !is_call && writes_state(f, value) && missing.len() < MAX_MISSING {
                    missing.retain(|&mut earlier| !overwrites(value, earlier));
                    missing.extend((!is_kept[value]).then_some(value));
                }
            }
            for &succ in succs.iter().filter(|&&succ| succ > block) {
                for &store in &missing {
                    if at_start[succ].len() < MAX_MISSING && !at_start[succ].contains(&store) {
                        at_start[succ].push(store);
                    }
                }
            }
        }
    }

    /// The number of an instruction's list, and whether the state was the input's there.
    pub fn seen_from(&self, value: Value) -> Option<(u32, bool)> {
        *self.seen.get(value.index())?
    }

    /// The contents in a list, by name, as far as `f` still has them.
    pub fn contents(&self, f: &Function, list: u32) -> impl Iterator<Item = (Name, Content)> {
        // Lowering may make a load do the work of its user too.
        let is_fused =
            |load: Value| f[load].op != self.operators[load.index()] && !f[load].effects.is_empty();
        let list = self.lists[list as usize].iter().copied();
        list.filter(
            move |&(_, content)| !matches!(content, Content::Value(value) if is_fused(value)),
        )
    }
}

/// Whether an instruction may change what a variable in a memory or a global holds.
pub(crate) fn writes_state(f: &Function, value: Value) -> bool {
    f[value].effects.intersects(Effects::WRITE_MEMORY | Effects::WRITE_GLOBAL)
}
