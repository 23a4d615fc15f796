//! Transforming a program so that it still prints as text, with the reasons for each step.

use crate::explain::{Change, Recorder, Step};
use crate::transform::{check_exit, construct};
use crate::{Error, Form, Schedule};
use phial_passes::regalloc::{Allocation, Location, allocate_registers};
use phial_passes::{Context, Event, Target};
use phial_text::{Listing, Procedure, Program};
use std::fmt::{self, Display, Formatter};

/// The target of every pass over text.
pub(crate) fn text_context<'a>() -> Context<'a> {
    Context::new(Target { text: true, ..Target::default() })
}

/// A program on its way through the algorithms. It prints as text, after any reasons as comments.
///
/// ```
/// use phial::Session;
/// use phial::text::Program;
///
/// let mut session = Session::new(Program::parse("x = 3; y = x + 5; return y")?);
/// session.run_passes(&"sccp,dce".parse()?)?;
/// assert_eq!(session.to_string(), "return 8\n");
/// # Ok::<(), phial::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Session {
    /// The program as it is now.
    pub program: Program,
    /// Whether to record the reasons for each step.
    pub explains: bool,
    /// The only function to transform and print, if not all.
    pub only: Option<usize>,
    /// The steps that were taken while [`Session::explains`] was set.
    pub steps: Vec<Step>,
    /// If it is set, the function after each of those steps, and what the step reported.
    pub(crate) history: Option<Vec<(Procedure, Vec<Event>)>>,
    is_in_ssa: bool,
}

impl Session {
    /// A session that does not explain.
    pub fn new(program: Program) -> Session {
        Session {
            program,
            explains: false,
            only: None,
            steps: Vec::new(),
            history: None,
            is_in_ssa: false,
        }
    }

    /// The numbers of the functions that the session works on.
    pub fn functions(&self) -> std::ops::Range<usize> {
        self.only.map_or(0..self.program.procedures.len(), |only| only..only + 1)
    }

    /// Builds SSA form. Text that was written in it gets no needless phi.
    pub fn build_ssa(&mut self, form: Form) -> Result<(), Error> {
        for index in self.functions() {
            let is_done =
                self.program.procedures[index].names.written_in_ssa() && form != Form::Gated;
            let form = if is_done { Form::Pruned } else { form };
            self.step(index, Change::Ssa(form), &mut text_context(), |procedure, cx| {
                procedure.gates = construct(&mut procedure.body, cx, form)?;
                Ok(())
            })?;
        }
        self.is_in_ssa = true;
        Ok(())
    }

    /// Builds pruned SSA form if need be, and runs the passes.
    pub fn run_passes(&mut self, schedule: &Schedule) -> Result<(), Error> {
        // Construction leaves a gap for each read and write of a variable, which would slow every
        // pass. Closing them renumbers values, so it is done only to those that no caller has seen.
        let compacts = !self.is_in_ssa && !schedule.passes().is_empty();
        self.ensure_ssa()?;
        for index in self.functions() {
            if compacts {
                self.program.procedures[index].compact();
            }
            check_exit(&self.program.procedures[index].body, schedule)?;
            let mut cx = text_context();
            for &pass in schedule.passes() {
                self.step(index, Change::Pass(pass), &mut cx, |procedure, cx| {
                    pass.run(&mut procedure.body, cx);
                    Ok(())
                })?;
            }
        }
        self.is_in_ssa = !schedule.leaves_ssa();
        Ok(())
    }

    /// Builds pruned SSA form if need be, and allocates the registers `r0` and up. Spill slots are
    /// `s0` and up, and each line notes what it does in terms of SSA form.
    pub fn allocate_registers(&mut self, registers: u32) -> Result<(), Error> {
        self.ensure_ssa()?;
        for index in self.functions() {
            self.step(
                index,
                Change::Allocation(registers),
                &mut text_context(),
                |procedure, cx| {
                    let allocation = allocate_registers(&mut procedure.body, cx, registers)?;
                    name_locations(procedure, &allocation);
                    Ok(())
                },
            )?;
        }
        self.is_in_ssa = false;
        Ok(())
    }

    pub(crate) fn ensure_ssa(&mut self) -> Result<(), Error> {
        if self.is_in_ssa { Ok(()) } else { self.build_ssa(Form::Pruned) }
    }

    /// Applies one transformation to one function, and names what it made.
    pub(crate) fn step(
        &mut self,
        index: usize,
        change: Change,
        cx: &mut Context<'_>,
        transform: impl FnOnce(&mut Procedure, &mut Context<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let procedure = &mut self.program.procedures[index];
        (procedure.gates, procedure.notes) = Default::default();
        let annotates = matches!(change, Change::Allocation(_));
        if !self.explains && !annotates {
            transform(procedure, cx)?;
            procedure.name_new_entities();
            return Ok(());
        }
        let (before, mut recorder) = (procedure.clone(), Recorder::default());
        cx.observing(&mut recorder, |cx| transform(procedure, cx))?;
        procedure.name_new_entities();
        if let Some(history) = &mut self.history {
            history.push((procedure.clone(), recorder.0.iter().map(|it| it.event).collect()));
        }
        let account = recorder.account(&self.program, &before, index, change);
        self.steps.extend(self.explains.then(|| account.step()));
        if annotates {
            let notes = account.allocation_notes();
            drop(account);
            self.program.procedures[index].notes.extend(notes);
        }
        Ok(())
    }
}

fn name_locations(procedure: &mut Procedure, allocation: &Allocation) {
    for (var, location) in allocation.locations.iter() {
        if let Some(location) = *location {
            let name = location_name(procedure, location);
            procedure.names.set_variable(var, &name);
        }
    }
}

/// An input keeps the name that it has in the source, unless that is a register's or a slot's.
pub(crate) fn location_name(procedure: &Procedure, location: Location) -> String {
    let index = match location {
        Location::Register(number) => return format!("r{number}"),
        Location::Slot(number) => return format!("s{number}"),
        Location::Input(index) => index as usize,
    };
    let mut name = procedure.inputs[index].clone();
    if name.strip_prefix(['r', 's']).is_some_and(|number| number.parse::<u32>().is_ok()) {
        while procedure.inputs.contains(&name) {
            name += "_1";
        }
    }
    name
}

impl Display for Session {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut steps: Vec<&Step> = self.steps.iter().collect();
        steps.sort_by_key(|step| step.function);
        for index in self.functions() {
            if index != self.functions().start {
                writeln!(out)?;
            }
            let first = steps.partition_point(|step| step.function < index);
            let mut own = steps[first..].iter().take_while(|step| step.function == index);
            own.try_for_each(|step| writeln!(out, "{step}"))?;
            let listing = Listing::new(&self.program, &self.program.procedures[index]);
            // The reasons speak of every block.
            if self.steps.is_empty() {
                write!(out, "{listing}")?
            } else {
                write!(out, "{listing:#}")?
            }
        }
        Ok(())
    }
}
