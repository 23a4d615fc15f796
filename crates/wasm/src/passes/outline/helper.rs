//! Compares a candidate's regions exactly, and works out their helper's signature and gain.

use super::Site;
use super::cost;
use super::listing::Listing;
use super::region::Region;
use super::search::{Candidate, PREFETCHED};
use super::token::{Kind, Origin};
use crate::module::Module;
use phial_ir::Type;
use rayon::prelude::*;
use smallvec::SmallVec;

/// A set of a helper's variables.
pub(super) type Variables = u64;

/// A function to define. Positions count tokens from the start of a region.
pub(super) struct Helper {
    /// The first one's region is the model for the body.
    pub calls: Vec<Call>,
    pub len: u32,
    /// The position where each variable, a local's live range or part of it, is first accessed.
    pub variables: Vec<u32>,
    /// For each position, the variable that it accesses or the passed constant that it pushes.
    pub slots: Vec<Slot>,
    /// The variables that are parameters, and those that are results.
    pub inputs: Variables,
    pub outputs: Variables,
    /// The first position of each constant that is a parameter.
    pub constants: Vec<u32>,
    /// The value that it takes from the stack, and the one that it leaves.
    pub operand: Option<Type>,
    pub result: Option<Type>,
    /// The position of a branch that leaves, and how many constructs of the region are around it.
    pub exit: Option<(u32, u32)>,
    /// The bytes that the calls save, and those that the definition takes.
    pub saved: i32,
    pub spent: i32,
}

#[derive(Clone, Copy)]
pub(super) enum Slot {
    None,
    Variable(u8),
    Constant(u8),
    /// A branch that leaves, inside so many constructs.
    Exit(u32),
}

pub(super) struct Call {
    pub site: Site,
    toll: i32,
    /// The results that this caller reads.
    pub outputs: Variables,
}

/// The members of a set, in order.
pub(super) fn members(set: Variables) -> impl DoubleEndedIterator<Item = usize> {
    (0..(Variables::BITS - set.leading_zeros()) as usize).filter(move |i| set >> i & 1 != 0)
}

impl Helper {
    /// The helper for as many of a candidate's regions as can share one.
    pub fn new(
        module: &Module<'_>,
        listings: &[Listing],
        candidate: &Candidate,
        max_results: u32,
    ) -> Option<Helper> {
        let region = |site| Region::new(module, listings, site);
        let (len, model) = (candidate.len, region(candidate.sites.first()?.0));
        let &Candidate { takes_operand, leaves_result, .. } = candidate;
        let stack = |region: &Region<'_>| {
            let operand = region.top_before(0).filter(|_| takes_operand);
            (operand, region.top_before(len).filter(|_| leaves_result))
        };
        let (operand, result) = stack(&model);
        let mut helper = Helper {
            calls: Vec::new(),
            len,
            variables: Vec::new(),
            slots: Vec::with_capacity(len as usize),
            inputs: 0,
            outputs: 0,
            constants: Vec::new(),
            operand,
            result,
            exit: None,
            saved: 0,
            spent: 0,
        };
        let written = helper.find_variables(&model)?;
        let call = |&(site, toll): &(Site, i32)| {
            let region = region(site);
            (stack(&region) == (operand, result) && model.matches(&region, len)).then(|| Call {
                site,
                toll,
                outputs: helper.live_out(&region, written),
            })
        };
        let calls_among = |sites: &[(Site, i32)]| {
            // Reading ahead lets the cache misses overlap.
            let touch = |all, &(site, _): &(Site, i32)| all ^ region(site).touch(len);
            std::hint::black_box(sites.iter().fold(0, touch));
            sites.iter().filter_map(call).collect::<Vec<_>>()
        };
        helper.calls = candidate.sites.par_chunks(PREFETCHED).flat_map_iter(calls_among).collect();

        let free =
            max_results.checked_sub(u32::from(leaves_result) + u32::from(helper.exit.is_some()))?;
        helper.outputs = choose_outputs(&helper.calls, free);
        helper.calls.retain(|call| call.outputs & !helper.outputs == 0);
        let regions: Vec<_> = helper.calls.iter().map(|call| region(call.site)).collect();
        if regions.len() < 2 {
            return None;
        }
        helper.find_inputs(&regions);
        helper.find_constants(&regions)?;
        helper.measure(&regions);
        Some(helper)
    }

    /// Fills in the slots of locals and exits. Gives the variables that are written, unless there
    /// are too many.
    fn find_variables(&mut self, model: &Region<'_>) -> Option<Variables> {
        let (mut written, mut depth) = (0, 0);
        for position in 0..self.len {
            let kind = model.token(position).kind;
            let slot = match kind {
                Kind::Get | Kind::Set => match model.origin(position) {
                    Origin::Back(distance) => self.slots[(position - distance) as usize],
                    _ if self.variables.len() == Variables::BITS as usize => return None,
                    _ => {
                        self.variables.push(position);
                        Slot::Variable(self.variables.len() as u8 - 1)
                    }
                },
                Kind::Br | Kind::BrIf if model.origin(position) == Origin::Outside => {
                    self.exit = Some((position, depth));
                    Slot::Exit(depth)
                }
                _ => Slot::None,
            };
            match (kind, slot) {
                (Kind::Set, Slot::Variable(variable)) => written |= 1 << variable,
                (Kind::Block | Kind::Loop | Kind::If, _) => depth += 1,
                (Kind::End, _) => depth -= 1,
                _ => {}
            }
            self.slots.push(slot);
        }
        Some(written)
    }

    /// The variables that hold the last value of a local that is read after a region.
    fn live_out(&self, region: &Region<'_>, written: Variables) -> Variables {
        let (mut outputs, mut seen) = (0, SmallVec::<[u16; 8]>::new());
        for variable in members(written).rev() {
            let position = self.variables[variable];
            let local = region.token(position).index;
            if region.is_live(position, self.len) && !seen.contains(&local) {
                outputs |= 1 << variable;
                seen.push(local);
            }
        }
        outputs
    }

    fn find_inputs(&mut self, regions: &[Region<'_>]) {
        for (variable, &position) in self.variables.iter().enumerate() {
            // Every path may write it before reading it, as the two arms of an `if` do.
            let is_read = regions[0].token(position).kind == Kind::Get
                || regions.iter().any(|region| region.is_live(position, 0));
            if regions[0].origin(position) == Origin::Outside && is_read {
                self.inputs |= 1 << variable;
            }
        }
    }

    /// Makes a parameter of each constant that differs, and one of those that differ alike.
    fn find_constants(&mut self, regions: &[Region<'_>]) -> Option<()> {
        let model = &regions[0];
        for position in (0..self.len).filter(|&i| model.token(i).kind == Kind::Number) {
            if regions.iter().all(|it| it.text(position).iter().eq(model.text(position))) {
                continue;
            }
            let alike = |&other: &u32| regions.iter().all(|it| it.text(position) == it.text(other));
            let index = self.constants.iter().position(alike).unwrap_or_else(|| {
                self.constants.push(position);
                self.constants.len() - 1
            });
            if index >= cost::MAX_CONSTANTS as usize {
                return None;
            }
            self.slots[position as usize] = Slot::Constant(index as u8);
        }
        Some(())
    }

    fn measure(&mut self, regions: &[Region<'_>]) {
        let (inputs, outputs) = (self.inputs.count_ones() as i32, self.outputs.count_ones() as i32);
        let exits = i32::from(self.exit.is_some());
        for (region, call) in regions.iter().zip(&self.calls) {
            let constants: usize = self.constants.iter().map(|&i| region.text(i).len()).sum();
            let receiving = outputs + call.outputs.count_ones() as i32 + 2 * exits;
            let size = 2 * inputs + constants as i32 + cost::CALL + receiving + call.toll;
            self.saved = self.saved.saturating_add(region.span(0, self.len).len() as i32 - size);
        }
        let size = |(position, slot): (u32, &Slot)| match slot {
            Slot::None => regions[0].text(position).len() as i32,
            _ => 2,
        };
        self.spent = (0..).zip(&self.slots).map(size).sum::<i32>()
            + cost::DEFINITION
            + 2 * (i32::from(self.operand.is_some()) + outputs)
            + exits * (cost::EXIT + 2 * outputs);
    }
}

/// At most `limit` variables that serve many calls: the commonest sets, as far as they fit.
fn choose_outputs(calls: &[Call], limit: u32) -> Variables {
    let mut sorted: Vec<Variables> = calls.iter().map(|call| call.outputs).collect();
    sorted.sort_unstable();
    let mut distinct: Vec<&[Variables]> = sorted.chunk_by(|a, b| a == b).collect();
    distinct.sort_by_key(|run| std::cmp::Reverse(run.len()));
    let mut chosen: Variables = 0;
    for (i, run) in distinct.into_iter().enumerate() {
        // Each further result costs every other caller a `drop`.
        let is_worth_it = i == 0 || run.len() * 8 >= calls.len();
        if (chosen | run[0]).count_ones() <= limit && is_worth_it {
            chosen |= run[0];
        }
    }
    chosen
}
