//! A program, and what the text says of each function beyond its IR.

use crate::error::{Error, nearest};
use crate::{Names, lower, parser};
use phial_ir::analysis::Gates;
use phial_ir::{Block, Function, Value};
use rustc_hash::FxHashMap;

/// The longest text that is read.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// The functions of a text. It prints as text again; with `{:#}`, every block shows its label.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The functions, as calls number them. The statements outside every function come last.
    pub procedures: Vec<Procedure>,
    /// The names of the arrays, which all functions share.
    pub arrays: Vec<String>,
    /// For machine code, the names of the symbols that calls and addresses number.
    pub symbols: Vec<String>,
    /// Whether calls number `procedures`, and not the functions of another front end's module.
    pub(crate) calls_its_own: bool,
    /// The input that was added to choose the operands of a fragment's opening phis.
    pub(crate) edge_input: Option<&'static str>,
}

/// A function with its names.
#[derive(Clone, Debug, Default)]
pub struct Procedure {
    /// `None` for the statements outside every function.
    pub name: Option<String>,
    /// The code. Its origins are byte offsets in the source, counted from 1.
    pub body: Function,
    /// The names of its variables, values and blocks.
    pub names: Names,
    /// The source's name for each parameter of `body`.
    pub inputs: Vec<String>,
    /// How many of those a call supplies. The rest are read before any assignment.
    pub declared: usize,
    /// The ways out of a fragment, as its exit instructions number them.
    pub exits: Vec<Exit>,
    /// What to print in place of the phis, for gated form.
    pub gates: Option<Gates>,
    /// A comment for the line of an instruction.
    pub notes: FxHashMap<Value, String>,
}

/// A way out of a fragment.
#[derive(Clone, Debug)]
pub struct Exit {
    /// The missing label that is jumped to; `None` for the end of the text.
    pub label: Option<String>,
    /// The name of each value that is yielded.
    pub yields: Vec<String>,
    /// Whether the source has a `yield` for it.
    pub(crate) is_explicit: bool,
}

/// A program of one function from another front end.
impl From<Procedure> for Program {
    fn from(procedure: Procedure) -> Program {
        Program { procedures: vec![procedure], ..Program::default() }
    }
}

impl Program {
    /// Reads a text. Each function comes as IR with variables.
    pub fn parse(source: &str) -> Result<Program, Error> {
        let syntax = parser::parse(source)?;
        if syntax.bodies.is_empty() {
            let help = source
                .contains("//")
                .then(|| "all that follows `//` on a line is a comment".into());
            return Err(Error { help, ..Error::new("the text has no statements") });
        }
        lower::lower(&syntax)
    }

    /// The number of the function called `name`. The statements outside every function answer to
    /// `main`, unless a function does.
    pub fn find(&self, name: &str) -> Result<usize, Error> {
        let titles = || self.procedures.iter().map(Procedure::title);
        titles().position(|title| title == name).ok_or_else(|| {
            Error::new(format!("there is no function `{name}`")).suggest(nearest(name, titles()))
        })
    }

    /// The number of the function that a run starts in: the statements outside every function, or
    /// else `main`, or else the only function.
    pub fn main(&self) -> Result<usize, Error> {
        match self.procedures.iter().position(|procedure| procedure.name.is_none()) {
            Some(bare) => Ok(bare),
            None if self.procedures.len() == 1 => Ok(0),
            None => self.find("main").map_err(|error| error.help("name the function to start in")),
        }
    }
}

impl Procedure {
    /// A function from another front end, with a name for each of its variables.
    pub fn new<'a>(
        name: &str,
        mut body: Function,
        variables: impl IntoIterator<Item = &'a str>,
    ) -> Procedure {
        let mut names = Names::new(variables, false);
        body.blocks().for_each(|block| body[block].label = None);
        names.name_blocks(&mut body);
        let name_of = |(index, param): (usize, Value)| {
            let given = body[param].var.expand().and_then(|var| names.variable(var));
            given.map_or_else(|| format!("p{index}"), String::from)
        };
        let declared = body.params.len();
        let inputs = body.values(Block::ENTRY).take(declared).enumerate().map(name_of).collect();
        Procedure { name: Some(name.into()), body, names, inputs, declared, ..Procedure::default() }
    }

    /// Its name, or `main` for the statements outside every function.
    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or("main")
    }

    /// Renumbers the values without gaps, keeping their names, which must be up to date. Gates and
    /// notes are dropped.
    pub fn compact(&mut self) {
        (self.gates, self.notes) = Default::default();
        self.names.renumber_values(&self.body.compact_values());
    }

    /// Names whatever a pass has made. Call it after each, so that a name outlasts later passes.
    pub fn name_new_entities(&mut self) {
        self.names.name_blocks(&mut self.body);
        self.names.name_definitions(&self.body);
    }
}
