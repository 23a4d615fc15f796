//! One function's way from its source through every pass, as a page to look at.
//!
//! ```
//! use phial::explore::{Exploration, Options};
//!
//! let tour = Exploration::of_text("x = 3; y = x + 5; return y", &Options::default())?;
//! let steps: Vec<_> = tour.steps().filter(|&(_, changed)| changed).collect();
//! assert_eq!(steps[..3], [("parse", true), ("into-ssa", true), ("sccp", true)]);
//! assert!(tour.to_html().starts_with("<!doctype html>"));
//! # Ok::<(), phial::explore::Error>(())
//! ```
//!
//! `text` and `wasm` run the passes and keep a `Frame` of each step. `render` makes the page's
//! `model` of those, with `rows` for the statements and `flow` for the blocks and live ranges.

mod flow;
mod model;
mod render;
mod rows;
mod text;
mod wasm;

use crate::Reason;
use crate::page::{self, Parts};
use phial_ir::{Function, Value};
use phial_passes::Event;
use phial_text::Procedure;
use phial_wasm::Level;
use rustc_hash::FxHashMap;

/// The most blocks that a function may have.
pub const MAX_BLOCKS: usize = 20_000;
/// The most instructions that it may have, counting reads and writes of variables.
pub const MAX_INSTRUCTIONS: usize = 400_000;

const PARTS: Parts = Parts {
    body: include_str!("page/explore.html"),
    style: include_str!("page/explore.css"),
    library: include_str!("page/vendor/dagre.min.js"),
    licence: include_str!("page/vendor/dagre.LICENSE"),
    scripts: &[
        include_str!("page/explore/model.js"),
        include_str!("page/explore/listing.js"),
        include_str!("page/explore/graph.js"),
        include_str!("page/explore/panels.js"),
        include_str!("page/explore/main.js"),
    ],
};

/// Which function to follow, and through what.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// A name, a Wasm index or an ELF address. By default it is `main`, or else the first function
    /// of a text, or the only export of a module.
    pub function: Option<String>,
    /// Which passes run, unless `passes` is set.
    pub level: Level,
    /// Exactly these passes, between commas.
    pub passes: Option<String>,
    /// For three-address text, end by allocating this many registers.
    pub registers: Option<u32>,
}

/// Why there is no page.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A text has a mistake, or a step failed.
    #[error(transparent)]
    Core(#[from] crate::Error),
    /// A module is invalid, or lacks the function.
    #[error(transparent)]
    Wasm(#[from] phial_wasm::Error),
    /// Machine code cannot be read, or lacks the function.
    #[error(transparent)]
    Code(#[from] phial_decompile::Error),
    /// A list of passes for a module names one that does not exist.
    #[error(transparent)]
    UnknownPass(#[from] phial_wasm::UnknownPass),
    /// [`Options::registers`] is set for another input than three-address text.
    #[error("registers are allocated only for three-address text")]
    Registers,
    /// The function is past [`MAX_BLOCKS`] or [`MAX_INSTRUCTIONS`].
    #[error(
        "the function has {0} blocks and {1} instructions, and a page holds at most {MAX_BLOCKS} \
         and {MAX_INSTRUCTIONS}"
    )]
    TooLarge(usize, usize),
    /// Some analyses grow with the square of the function.
    #[error("the function's dominance frontiers or live sets are too large for a page")]
    TooDense,
}

/// A function at every step, with its analyses and the reasons for each change.
#[derive(Debug)]
pub struct Exploration(model::Page);

impl Exploration {
    /// The name of each step in order, and whether it changed the function.
    pub fn steps(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.steps.iter().map(|step| (&*step.name, step.code.is_some()))
    }

    /// A page that needs no other file.
    pub fn to_html(&self) -> String {
        page::html(&PARTS, &self.0)
    }
}

/// The function after one step.
struct Frame {
    name: &'static str,
    summary: String,
    reasons: Vec<Reason>,
    picture: Picture,
}

enum Picture {
    /// As it was.
    Same,
    /// Text that is not IR, with the origin of each line or 0.
    Text {
        lines: Vec<(String, u32)>,
        /// Whether it is an edit of the text before it.
        is_edit: bool,
    },
    Ir(Box<Ir>),
}

struct Ir {
    procedure: Procedure,
    /// What the step reported.
    events: Vec<Event>,
    /// The number of its trip through SSA. Within one, a value keeps its number.
    trip: usize,
}

/// The register or local that each value of each trip ends up in.
type Homes = FxHashMap<(usize, Value), String>;

impl Frame {
    fn new(name: &'static str, summary: impl Into<String>, picture: Picture) -> Frame {
        Frame { name, summary: summary.into(), reasons: Vec::new(), picture }
    }

    /// A step that has no reasons to give.
    fn of_ir(name: &'static str, summary: &str, procedure: &Procedure, trip: usize) -> Frame {
        let ir = Ir { procedure: procedure.clone(), events: Vec::new(), trip };
        Frame::new(name, summary, Picture::Ir(Box::new(ir)))
    }

    /// Takes the steps that `session` has recorded, which have these names.
    fn take(
        session: &mut crate::Session,
        names: impl IntoIterator<Item = &'static str>,
        trip: usize,
    ) -> Vec<Frame> {
        let history = session.history.replace(Vec::new()).unwrap_or_default();
        let frame = |((step, (procedure, events)), name): ((crate::Step, _), &'static str)| {
            let summary = step.title.trim_start_matches(&format!("{name}: ")).into();
            let picture = Picture::Ir(Box::new(Ir { procedure, events, trip }));
            Frame { name, summary, reasons: step.reasons, picture }
        };
        session.steps.drain(..).zip(history).zip(names).map(frame).collect()
    }
}

/// A session on one function of `program` that records every step.
fn recording(program: phial_text::Program, index: usize) -> crate::Session {
    let mut session = crate::Session::new(program);
    (session.only, session.explains, session.history) = (Some(index), true, Some(Vec::new()));
    session
}

fn check_size(f: &Function) -> Result<(), Error> {
    let (blocks, instructions) = (f.block_count(), f.blocks().map(|b| f.values(b).count()).sum());
    let fits = blocks <= MAX_BLOCKS && instructions <= MAX_INSTRUCTIONS;
    if fits { Ok(()) } else { Err(Error::TooLarge(blocks, instructions)) }
}
