//! Transforming one function. Each entry point verifies its input first.

use crate::{Error, Schedule};
use phial_ir::analysis::Gates;
use phial_ir::{Function, verify};
use phial_passes::regalloc::{self, Allocation};
use phial_passes::{Context, Copies, Placement, unsplittable_terminator};

/// A kind of SSA form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Form {
    /// A phi wherever two definitions of a variable meet.
    Minimal,
    /// Only for the variables that some block reads before it assigns them.
    SemiPruned,
    /// Only where the variable is live.
    #[default]
    Pruned,
    /// Pruned and reducible, with each phi as a gamma, mu or eta.
    Gated,
}

/// Replaces the variables of `f` with values and phis. For gated form, it gives the gate of each phi.
pub fn into_ssa(f: &mut Function, form: Form) -> Result<Option<Gates>, Error> {
    verify(f)?;
    construct(f, &mut Context::default(), form)
}

pub(crate) fn construct(
    f: &mut Function,
    cx: &mut Context<'_>,
    form: Form,
) -> Result<Option<Gates>, Error> {
    let placement = match form {
        Form::Minimal => Placement::Minimal,
        Form::SemiPruned => Placement::SemiPruned,
        Form::Pruned => Placement::Pruned,
        Form::Gated => return Ok(Some(phial_passes::into_gated_ssa(f, cx)?)),
    };
    phial_passes::into_ssa(f, cx, placement, Copies::Keep);
    Ok(None)
}

/// Puts `f` in pruned SSA form if it is not in SSA form yet, and runs the passes. It stays in SSA form
/// unless they include `out-of-ssa`.
pub fn run_passes(f: &mut Function, schedule: &Schedule) -> Result<(), Error> {
    into_ssa(f, Form::Pruned)?;
    check_exit(f, schedule)?;
    let mut cx = Context::default();
    for pass in schedule.passes() {
        pass.run(f, &mut cx);
    }
    Ok(())
}

/// Refuses a schedule that ends out of SSA, if `f` cannot leave it.
pub(crate) fn check_exit(f: &Function, schedule: &Schedule) -> Result<(), Error> {
    let obstacle = schedule.leaves_ssa().then(|| unsplittable_terminator(f)).flatten();
    obstacle.map_or(Ok(()), |op| Err(Error::Unsplittable(op)))
}

/// Puts `f` in SSA form if it is not, and leaves it with variables that stand for `registers` registers
/// and for memory. The allocation is checked before it is returned.
///
/// ```
/// use phial::passes::regalloc::Location;
///
/// let mut program = phial::text::Program::parse("return (a + b) * (c + d)")?;
/// let allocation = phial::allocate_registers(&mut program.procedures[0].body, 2)?;
/// assert!(allocation.locations.values().any(|&at| at == Some(Location::Slot(0))));
/// # Ok::<(), phial::Error>(())
/// ```
pub fn allocate_registers(f: &mut Function, registers: u32) -> Result<Allocation, Error> {
    into_ssa(f, Form::Pruned)?;
    Ok(regalloc::allocate_registers(f, &mut Context::default(), registers)?)
}
