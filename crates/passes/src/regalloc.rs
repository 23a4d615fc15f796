//! Register allocation on SSA form.
//!
//! ```text
//! x1 = a1 + b1                    r0 = a; r1 = b; r0 = r0 + r1
//! return x1 * c1             =>   r1 = c; r0 = r0 * r1; return r0
//! ```
//!
//! After Hack, Grund and Goos, "Register Allocation for Programs in SSA-Form" (2006). The interference
//! graph of SSA form is chordal, so K registers are enough wherever no more than K values are live.
//! That lets the steps come one after another, with no iteration: spill until that holds, colour in
//! dominance order, and turn the phis into copies. A checker that shares none of this logic then
//! proves the result against the input.
//!
//! Operations read and write registers and may read literals. Parameters arrive in memory, and calls
//! and exits may read their operands from there. Each call has registers of its own.

mod assign;
mod check;
mod spill;

use crate::layout::unsplittable_terminator;
use crate::out_of_ssa::Webs;
use crate::to_variables::{self, Homes};
use crate::{Context, Event, copy_prop};
pub use check::check_allocation;
use phial_ir::analysis::Changed;
use phial_ir::{Block, Function, Inst, Op, SecondaryMap, Type, Value, Var};
use rustc_hash::FxHashMap;

/// The fewest registers that hold the operands of an operation.
pub const MIN_REGISTERS: u32 = 2;
/// The most registers that can be asked for.
pub const MAX_REGISTERS: u32 = 4096;

/// The most values that may be live into the blocks of a function, summed over them. The checker
/// follows each.
pub const MAX_LIVE_VALUES: usize = 20_000_000;

/// Where a value is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    /// A register.
    Register(u32),
    /// A spill slot.
    Slot(u32),
    /// The memory in which this parameter arrives.
    Input(u32),
}

/// What the variables of an allocated function stand for.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// How many registers there are.
    pub registers: u32,
    /// The location of each variable that the function now uses.
    pub locations: SecondaryMap<Var, Option<Location>>,
}

/// Why registers were not allocated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AllocationError {
    /// The number of registers is out of range.
    #[error("the number of registers must be from {MIN_REGISTERS} to {MAX_REGISTERS}, not {0}")]
    Count(u32),
    /// An operation has more operands than there are registers.
    #[error("`{0}` needs more registers than there are")]
    TooFew(Op),
    /// An operator has several results, or edges that cannot hold a copy.
    #[error("registers cannot be allocated around `{0}`")]
    Unsupported(Op),
    /// The function passes [`MAX_LIVE_VALUES`].
    #[error("more than {MAX_LIVE_VALUES} values are live into the blocks of this function in all")]
    TooLarge,
    /// The checker found a fault.
    #[error("the allocation is wrong, which is a bug in phial: {0}")]
    Wrong(String),
}

/// Takes a function out of SSA form and into `registers` registers and any number of slots.
pub fn allocate_registers(
    f: &mut Function,
    cx: &mut Context<'_>,
    registers: u32,
) -> Result<Allocation, AllocationError> {
    if !(MIN_REGISTERS..=MAX_REGISTERS).contains(&registers) {
        return Err(AllocationError::Count(registers));
    }
    let is_odd = |inst: &Inst| inst.ty.is_tuple() || matches!(inst.op, Op::GetVar | Op::SetVar);
    let odd = f.blocks().flat_map(|block| f.values(block)).map(|value| f[value]).find(is_odd);
    if let Some(op) = odd.map(|inst| inst.op).or(unsplittable_terminator(f)) {
        return Err(AllocationError::Unsupported(op));
    }
    cx.analyses.invalidate(Changed::Cfg.when(f.remove_unreachable_blocks()));
    // A copy never interferes with its source, so coalescing starts by merging them all.
    copy_prop::run(f, cx);
    let original = f.clone();
    fold_initial_values(f);
    let in_memory = spill::spill(f, cx, registers as usize)?;

    let mut webs = Webs::new(f, to_variables::timeline(f, |_, _, _| {}));
    let mut file = assign::RegisterFile::new(f, &webs, registers);
    webs.coalesce(f);
    let chosen = file.assign(f, cx.analyses.dominators(f), &webs, &in_memory);

    let mut variables = Variables::default();
    let mut homes: Homes = f.value_table(None.into());
    let mut slots = FxHashMap::default();
    for value in f.blocks().flat_map(|block| f.values(block)).collect::<Vec<_>>() {
        let Some(web) = webs.web(value) else { continue };
        let location = match chosen[value] {
            Some(register) => Location::Register(register),
            None => *slots.entry(web).or_insert_with(|| variables.memory_for(f, value)),
        };
        homes[value] = variables.at(f, location, f[value].ty).into();
        cx.observer.tell(f, Event::Located { value, location });
    }
    let mut scratch = None;
    let changed = to_variables::rewrite(f, &homes, &mut cx.observer, |f, block: Block, ty| {
        let free = file.free_on_entry(&webs, block).map(Location::Register);
        let location = free.unwrap_or_else(|| *scratch.get_or_insert_with(|| variables.new_slot()));
        variables.at(f, location, ty)
    });
    cx.analyses.invalidate(changed);

    let allocation = Allocation { registers, locations: variables.locations };
    check_allocation(&original, f, &allocation).map_err(AllocationError::Wrong)?;
    Ok(allocation)
}

/// Makes a literal of each number that only a phi after its block uses, as in `i1 = 0` before a loop.
/// It is then written straight to the phi's location, and needs none of its own.
fn fold_initial_values(f: &mut Function) {
    let (uses, homes) = (f.use_counts(), f.homes());
    for block in f.blocks() {
        let &[edge] = f.succs(block) else { continue };
        for phi in f[edge.block].phis.clone() {
            let arg = f.args(phi)[edge.index as usize];
            if f[arg].op.is_number() && uses[arg] == 1 && homes[arg] == block {
                f[arg].var = None.into();
            }
        }
    }
}

/// A variable for each location, and for each type that it holds.
#[derive(Default)]
struct Variables {
    by_location: FxHashMap<(Location, Type), Var>,
    locations: SecondaryMap<Var, Option<Location>>,
    slots: u32,
}

impl Variables {
    fn at(&mut self, f: &mut Function, location: Location, ty: Type) -> Var {
        let var = *self.by_location.entry((location, ty)).or_insert_with(|| f.vars.push(ty));
        self.locations[var] = Some(location);
        var
    }

    /// The memory for a web whose first value there is `value`.
    fn memory_for(&mut self, f: &Function, value: Value) -> Location {
        if f[value].op == Op::Param { Location::Input(f[value].index()) } else { self.new_slot() }
    }

    fn new_slot(&mut self) -> Location {
        self.slots += 1;
        Location::Slot(self.slots - 1)
    }
}
