//! Choosing a register for each value, in dominance order.
//!
//! When a value's turn comes, every coloured value that interferes with it is live at its definition,
//! so some register is free. Coalescing only guides the choice: the first value of a web books a
//! register for the others, which the rest then avoid if they can.

use crate::out_of_ssa::{Occupancy, Range, Ranges, Webs};
use phial_ir::analysis::{DomTree, Groups, LANES};
use phial_ir::{Block, Function, Table, Value};

/// [`LANES`] registers.
struct Bank {
    registers: u64,
    taken: Occupancy,
    booked: Occupancy,
}

pub(super) struct RegisterFile {
    count: usize,
    points: usize,
    /// The banks that have been needed so far.
    banks: Vec<Bank>,
    /// The live ranges of each value alone.
    ranges: Table<Value, Ranges>,
}

impl RegisterFile {
    /// `webs` must not be coalesced yet.
    pub fn new(f: &Function, webs: &Webs, count: u32) -> RegisterFile {
        let mut ranges = f.value_table(Ranges::default());
        webs.all().for_each(|web| ranges[webs.leader(web)] = webs.ranges(web).clone());
        RegisterFile {
            count: count as usize,
            points: webs.timeline().point_count(),
            banks: Vec::new(),
            ranges,
        }
    }

    /// The register of each value that is not `in_memory`.
    pub fn assign(
        &mut self,
        f: &Function,
        doms: &DomTree,
        webs: &Webs,
        in_memory: &Table<Value, bool>,
    ) -> Table<Value, Option<u32>> {
        let mut meets_phi = f.value_table(false);
        for &phi in f.blocks().flat_map(|block| &f[block].phis).filter(|&&phi| !in_memory[phi]) {
            f.args(phi).iter().chain([&phi]).for_each(|&value| meets_phi[value] = true);
        }
        let values = || {
            let all = doms.preorder().iter().flat_map(|&block| f.values(block));
            all.filter(|&value| !in_memory[value])
                .filter_map(|value| Some((webs.web(value)?, value)))
        };
        let related: Vec<_> = values().filter(|&(_, value)| meets_phi[value]).collect();
        let members = Groups::new(webs.bound(), &related);

        let mut bookings = vec![None; webs.bound()];
        let mut chosen = f.value_table(None);
        for (web, value) in values() {
            let own = std::mem::take(&mut self.ranges[value]);
            let (own, booking) = (own.as_slice(), &mut bookings[web as usize]);
            if meets_phi[value] && booking.is_none() {
                let others =
                    members.get(web).iter().flat_map(|&member| self.ranges[member].as_slice());
                let all: Vec<Range> = others.chain(own).copied().collect();
                let register = self.first_free(&all, true).unwrap_or_else(|| self.any_free(own));
                self.banks[register / LANES].booked.mark(&all, 1 << (register % LANES));
                *booking = Some(register);
            }
            let is_free = |&r: &usize| self.banks[r / LANES].taken.free(own, 1 << (r % LANES)) != 0;
            let booked = booking.filter(|_| meets_phi[value]).filter(is_free);
            let register = booked.unwrap_or_else(|| self.any_free(own));
            self.banks[register / LANES].taken.mark(own, 1 << (register % LANES));
            chosen[value] = Some(register as u32);
        }
        chosen
    }

    /// A register that holds nothing when `block` starts.
    pub fn free_on_entry(&mut self, webs: &Webs, block: Block) -> Option<u32> {
        let start = webs.timeline().start(block);
        let range = Range { start, end: start + 1, content: Value::from_u32(0) };
        self.first_free(&[range], false).map(|register| register as u32)
    }

    fn any_free(&mut self, ranges: &[Range]) -> usize {
        let free = self.first_free(ranges, true).or_else(|| self.first_free(ranges, false));
        free.expect("spilling left a register for every value")
    }

    fn first_free(&mut self, ranges: &[Range], avoids_bookings: bool) -> Option<usize> {
        (0..self.count.div_ceil(LANES)).find_map(|i| {
            if i == self.banks.len() {
                let registers = u64::MAX >> LANES.saturating_sub(self.count - i * LANES);
                let (taken, booked) = (Occupancy::new(self.points), Occupancy::new(self.points));
                self.banks.push(Bank { registers, taken, booked });
            }
            let bank = &self.banks[i];
            let allowed = if avoids_bookings {
                bank.booked.free(ranges, bank.registers)
            } else {
                bank.registers
            };
            let free = bank.taken.free(ranges, allowed);
            (free != 0).then(|| i * LANES + free.trailing_zeros() as usize)
        })
    }
}
