//! The analyses of a function as tables and graphs.
//!
//! ```
//! use phial::show::{Cell, View};
//! use phial::{Session, text::Program};
//!
//! let mut session = Session::new(Program::parse("if (c) x = 1 else x = 2; return x")?);
//! let report = &session.show(View::Frontiers)?[0];
//! assert_eq!(report.tables[0].rows[1], [Cell::Text("B2".into()), Cell::Set(vec!["B4".into()])]);
//! # Ok::<(), phial::Error>(())
//! ```

mod flow;
mod liveness;
#[cfg(feature = "decompile")]
mod machine;
#[cfg(feature = "decompile")]
mod registers;
mod report;
mod values;

use crate::{Error, Session};
use phial_text::Listing;
pub use report::{Cell, Graph, Report, Table, to_dot, to_json, to_text};
pub(crate) use values::lattice_name;
#[cfg(feature = "explore")]
pub(crate) use {flow::checked_frontiers, liveness::block_liveness, liveness::reads};
#[cfg(feature = "decompile")]
pub use {machine::program_of, registers::register_liveness};

/// How many names the sets of one report may hold in all. Some grow with the square of the function.
pub const MAX_ENTRIES: usize = 5_000_000;

/// What to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum View {
    /// The basic blocks and their edges.
    Cfg,
    /// The dominators of each block, and their tree.
    Dominators,
    /// The dominance frontier of each block.
    Frontiers,
    /// The non-local names, and the blocks that define them.
    Names,
    /// Use, Def, LiveIn and LiveOut, by block and by instruction.
    Liveness,
    /// The definition and the uses of each SSA value.
    DefUse,
    /// Where constant propagation leaves each SSA value, and which edges can run.
    Lattice,
    /// The value number of each SSA value.
    Values,
    /// The SSA values that are live together.
    Interference,
}

impl View {
    /// Whether the view is of SSA form, whichever form the function is in.
    pub fn needs_ssa(self) -> bool {
        matches!(self, View::DefUse | View::Lattice | View::Values | View::Interference)
    }
}

impl Session {
    /// A report for each function, as it is now. SSA form is built first if the view needs it.
    pub fn show(&mut self, view: View) -> Result<Vec<Report>, Error> {
        if view.needs_ssa() {
            self.ensure_ssa()?;
        }
        let report = |index: usize| {
            let procedure = &self.program.procedures[index];
            let listing = Listing::new(&self.program, procedure);
            let (tables, graph) = match view {
                View::Cfg => flow::cfg(&listing),
                View::Dominators => flow::dominators(&listing)?,
                View::Frontiers => flow::frontiers(&listing)?,
                View::Names => flow::names(&listing, &procedure.names),
                View::Liveness => liveness::liveness(&listing)?,
                View::DefUse => values::def_use(&listing),
                View::Lattice => values::lattice(&listing),
                View::Values => values::numbers(&listing),
                View::Interference => values::interference(&listing)?,
            };
            let graph = graph.map(|graph| Graph { name: procedure.title().into(), ..graph });
            Ok(Report { function: procedure.title().into(), tables, graph })
        };
        self.functions().map(report).collect()
    }
}

/// What a view finds.
type Findings = (Vec<Table>, Option<Graph>);

fn check_size(entries: usize) -> Result<(), Error> {
    if entries > MAX_ENTRIES { Err(Error::TableTooLarge) } else { Ok(()) }
}
