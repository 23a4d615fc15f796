//! The functions of a file, with what machine code alone says of each: whether it returns, and
//! which registers it changes.

use super::flow::{Callee, Flow, Map, Transfer};
use super::helpers::HELPERS;
use super::image::Role;
use super::{Refusal, registers};
use crate::unit::Symbol;
use iced_x86::InstructionInfoFactory;
use phial_ir::analysis::spread_to_callers;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Program<'a> {
    pub map: Map<'a>,
    /// The address of each function, in order.
    pub functions: Vec<u64>,
    pub returns: Vec<bool>,
    /// The registers that each may change. gcc's callers keep values in the others.
    pub clobbers: Vec<u64>,
}

/// What an address is.
pub(super) enum Place {
    Near(Symbol, i32),
    /// Part of a function, which stays a plain number.
    Label,
}

/// The functions of this file that `flow` calls.
fn callees(flow: &Result<Flow, Refusal>) -> impl Iterator<Item = u64> {
    flow.iter().flat_map(|flow| &flow.steps).filter_map(|step| match step.transfer {
        Transfer::Call(Callee::Local(f)) | Transfer::TailCall(Callee::Local(f)) => Some(f),
        _ => None,
    })
}

impl<'a> Program<'a> {
    /// The program, and the code of each of its functions.
    pub fn new(map: Map<'a>) -> (Program<'a>, Vec<Result<Flow, Refusal>>) {
        let follow = |&entry: &u64| (entry, Flow::follow(map, entry));
        let mut flows: Vec<_> = map.entries.starts.par_iter().map(follow).collect();
        let unwanted = start_up(map, &flows);
        flows.retain(|(entry, _)| !unwanted.contains(entry));
        let (functions, mut flows): (Vec<_>, Vec<_>) = flows.into_iter().unzip();

        let mut program = Program { map, functions, returns: Vec::new(), clobbers: Vec::new() };
        let mut callers = vec![Vec::new(); flows.len()];
        for (caller, flow) in flows.iter().enumerate() {
            callees(flow).for_each(|callee| callers[program.index(callee)].push(caller));
        }
        callers.iter_mut().for_each(Vec::dedup);
        program.find_returns(&flows, &callers);
        let returns = |callee| program.returns[program.index(callee)];
        flows.par_iter_mut().flatten().for_each(|flow| flow.prune(returns));
        program.find_clobbers(&flows, &callers);
        (program, flows)
    }

    /// The index of the function at `address`.
    pub fn index(&self, address: u64) -> usize {
        self.functions.partition_point(|&start| start < address)
    }

    /// Symbols are the functions, then the image's regions, then the helpers.
    pub fn region_symbol(&self, region: usize) -> Symbol {
        Symbol::from_u32((self.functions.len() + region) as u32)
    }

    /// How many symbols are functions or regions.
    pub fn callee_count(&self) -> usize {
        self.functions.len() + self.map.image.regions.len()
    }

    /// The index of a callee's symbol.
    pub fn symbol(&self, callee: Callee) -> Option<u32> {
        match callee {
            Callee::Local(address) => Some(self.index(address) as u32),
            Callee::Import(region) => Some(self.region_symbol(region).as_u32()),
            Callee::Unknown => None,
        }
    }

    pub fn helper_symbol(&self, helper: usize) -> Symbol {
        Symbol::from_u32((self.callee_count() + helper) as u32)
    }

    /// The index of the helper that a symbol is.
    pub fn helper(&self, symbol: u32) -> Option<usize> {
        let index = symbol.checked_sub(self.helper_symbol(0).as_u32())? as usize;
        (index < HELPERS.len()).then_some(index)
    }

    pub fn place(&self, address: u64) -> Option<Place> {
        let image = self.map.image;
        if let Ok(index) = self.functions.binary_search(&address) {
            return Some(Place::Near(Symbol::from_u32(index as u32), 0));
        }
        if image.role(address) == Role::Code && self.map.entries.is_boundary(address) {
            return Some(Place::Label);
        }
        let (region, offset) = image.region(address)?;
        Some(Place::Near(self.region_symbol(region), offset))
    }

    /// The address in the image that an `address` instruction gives.
    pub fn address(&self, inst: &phial_ir::Inst) -> Option<u64> {
        let region = (inst.index() as usize).checked_sub(self.functions.len());
        let region =
            self.map.image.regions.get(region.filter(|_| inst.op == phial_ir::Op::Address)?)?;
        Some(region.range.start.wrapping_add_signed((inst.second_index() as i32).into()))
    }

    /// No function returns until a path to a return is found.
    fn find_returns(&mut self, flows: &[Result<Flow, Refusal>], callers: &[Vec<usize>]) {
        self.returns = vec![false; flows.len()];
        let mut dirty: Vec<usize> = (0..flows.len()).collect();
        while !dirty.is_empty() {
            let returns = |callee| self.returns[self.index(callee)];
            let leaves = |flow: &Flow| {
                flow.reachable(returns).any(|index| match flow.steps[index].transfer {
                    Transfer::TailCall(callee) => self.may_return(callee),
                    other => matches!(other, Transfer::Return | Transfer::Computed),
                })
            };
            let found: Vec<usize> =
                dirty.into_par_iter().filter(|&i| flows[i].as_ref().map_or(true, leaves)).collect();
            found.iter().for_each(|&index| self.returns[index] = true);
            dirty = found.iter().flat_map(|&index| &callers[index]).copied().collect();
            dirty.retain(|&index| !self.returns[index]);
            dirty.sort_unstable();
            dirty.dedup();
        }
    }

    pub fn may_return(&self, callee: Callee) -> bool {
        match callee {
            Callee::Local(address) => self.returns[self.index(address)],
            _ => self.map.prototype(callee).is_none_or(|prototype| !prototype.never_returns),
        }
    }

    fn find_clobbers(&mut self, flows: &[Result<Flow, Refusal>], callers: &[Vec<usize>]) {
        let own = |flow: &Flow| {
            let mut factory = InstructionInfoFactory::new();
            let written = flow.steps.iter().map(|step| match step.transfer {
                Transfer::Call(Callee::Local(_)) | Transfer::TailCall(Callee::Local(_)) => 0,
                Transfer::Call(_) | Transfer::TailCall(_) => u64::MAX,
                // It may be a tail call. If it is not, these come back as results, unchanged.
                Transfer::Computed if !flow.has_frame() => {
                    registers::RESULTS.iter().map(|r| 1 << r).sum()
                }
                _ => registers::written(&mut factory, &step.inst),
            });
            written.fold(0, |all, written| all | written)
        };
        let own =
            |flow: &Result<_, _>| flow.as_ref().map_or(u64::MAX, own) & registers::CALLER_SAVED;
        self.clobbers = flows.par_iter().map(own).collect();
        let callers = callers.iter().enumerate();
        let calls =
            callers.flat_map(|(callee, all)| all.iter().map(move |&caller| (caller, callee)));
        spread_to_callers(&mut self.clobbers, calls, |a, b| a | b);
    }
}

/// The C runtime's functions, and those that only they call, unless the program calls them too.
fn start_up(map: Map<'_>, flows: &[(u64, Result<Flow, Refusal>)]) -> FxHashSet<u64> {
    let calls: FxHashMap<u64, _> = flows.iter().map(|(entry, flow)| (*entry, flow)).collect();
    let mut unwanted = map.entries.start_up.clone();
    let called =
        unwanted.iter().filter_map(|entry| calls.get(entry)).flat_map(|flow| callees(flow));
    let called: Vec<u64> = called.filter(|&f| map.image.unwind_entry(f).is_none()).collect();
    unwanted.extend(called);
    let mut pending: Vec<u64> = calls.keys().copied().filter(|f| !unwanted.contains(f)).collect();
    while let Some(entry) = pending.pop() {
        pending.extend(callees(calls[&entry]).filter(|callee| unwanted.remove(callee)));
    }
    unwanted
}
