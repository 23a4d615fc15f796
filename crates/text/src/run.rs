//! Running a program, with its inputs and results by name.

use crate::Program;
use crate::error::Error;
use crate::versions::{base, split};
use phial_ir::Op;
use phial_ir::interpret::{DEFAULT_STEP_LIMIT, Fault, Interpreter, Outcome, RunError};
use std::fmt::{self, Display, Formatter};

/// What a run starts from.
#[derive(Clone, Debug)]
pub struct RunOptions {
    /// The value of each input. `n` also sets `n1`, unless that is given too.
    pub inputs: Vec<(String, i64)>,
    /// The function to start in, if not [`Program::main`].
    pub function: Option<String>,
    /// How many statements may run.
    pub step_limit: u64,
}

impl RunOptions {
    /// A run of the main function on these inputs.
    pub fn with_inputs<'a>(inputs: impl IntoIterator<Item = (&'a str, i64)>) -> RunOptions {
        let inputs = inputs.into_iter().map(|(name, value)| (name.into(), value)).collect();
        RunOptions { inputs, function: None, step_limit: DEFAULT_STEP_LIMIT }
    }

    /// The position of the given input that sets `name`.
    fn setter(&self, name: &str) -> Option<usize> {
        let original = |&name: &_| (split(name).1 == Some(1)).then(|| base(name));
        std::iter::successors(Some(name), original)
            .find_map(|name| self.inputs.iter().rposition(|(given, _)| given == name))
    }
}

/// How a run ended. It prints as the `run` command shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The function returned this.
    Returned(i64),
    /// A fragment ended.
    Yielded {
        /// The missing label that it jumped to, unless it reached the end of the text.
        exit: Option<String>,
        /// The array, index and value of each element that is not zero.
        elements: Vec<(String, i64, i64)>,
        /// The final value of each variable.
        variables: Vec<(String, i64)>,
    },
}

impl Display for Ending {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Returned(value) => writeln!(out, "{value}"),
            Ending::Yielded { exit, elements, variables } => {
                exit.iter().try_for_each(|label| writeln!(out, "exit {label}"))?;
                elements
                    .iter()
                    .try_for_each(|(array, i, value)| writeln!(out, "{array}[{i}] = {value}"))?;
                variables.iter().try_for_each(|(name, value)| writeln!(out, "{name} = {value}"))
            }
        }
    }
}

impl Program {
    /// Interprets the program in whichever form it is. `print` gets what it prints.
    pub fn run(&self, options: &RunOptions, print: &mut dyn FnMut(i64)) -> Result<Ending, Error> {
        self.watch(options, &mut |op, operands| {
            if op == Op::Print {
                print(operands[0] as i64);
            }
        })
    }

    /// As [`Program::run`], telling `watcher` of every operation and the bits of its operands.
    pub fn watch(
        &self,
        options: &RunOptions,
        watcher: &mut dyn FnMut(Op, &[u64]),
    ) -> Result<Ending, Error> {
        let start =
            options.function.as_ref().map_or_else(|| self.main(), |name| self.find(name))?;
        let bodies = self.procedures.iter().map(|procedure| &procedure.body);
        let mut interpreter = Interpreter::new(bodies).watched_by(watcher);
        interpreter.step_limit = options.step_limit;
        let value = |name: &String| options.setter(name).map(|i| options.inputs[i].1 as u64);
        interpreter.inputs =
            self.procedures.iter().map(|p| p.inputs.iter().map(value).collect()).collect();
        match interpreter.call(start, &[]).map_err(|error| self.describe(error, options))? {
            Outcome::Returned(values) => {
                Ok(Ending::Returned(values.first().map_or(0, |&bits| bits as i64)))
            }
            Outcome::Exited(exit, values) => {
                let exit = &self.procedures[start].exits[exit as usize];
                let element = |(&(array, index), &bits): (&(u32, i64), &u64)| {
                    (self.arrays[array as usize].clone(), index, bits as i64)
                };
                let mut elements: Vec<_> = interpreter.elements.iter().map(element).collect();
                elements.sort_unstable();
                let variables =
                    exit.yields.iter().cloned().zip(values.iter().map(|&bits| bits as i64));
                Ok(Ending::Yielded {
                    exit: exit.label.clone(),
                    elements,
                    variables: variables.collect(),
                })
            }
        }
    }

    /// The given inputs that set nothing.
    pub fn unused_inputs<'a>(&self, options: &'a RunOptions) -> Vec<&'a str> {
        let mut unused: Vec<_> = options.inputs.iter().map(|(name, _)| name.as_str()).collect();
        let inputs = self.procedures.iter().flat_map(|procedure| &procedure.inputs);
        for used in inputs.filter_map(|name| options.setter(name)) {
            unused.retain(|name| *name != options.inputs[used].0);
        }
        unused
    }

    fn describe(&self, RunError { fault, function, at }: RunError, options: &RunOptions) -> Error {
        let error = match fault {
            Fault::MissingInput { function, index } => {
                /// The help names no more inputs than this.
                const SHOWN: usize = 8;
                let inputs = &self.procedures[function as usize].inputs;
                let missing = inputs.iter().filter(|name| options.setter(name).is_none());
                let is_edge = |name: &str| self.edge_input == Some(name);
                let setting = |name: &String| format!("{name}={}", u8::from(is_edge(name)));
                let example: Vec<_> = missing.take(SHOWN).map(setting).collect();
                let name = &inputs[index as usize];
                let reason = if is_edge(name) {
                    "the text starts with a phi, so this input chooses the operand, counting from 1"
                } else {
                    "a variable that is read before any assignment is an input"
                };
                Error::new(format!("the input `{name}` has no value"))
                    .help(format!("{reason}; add `{}`", example.join(" ")))
            }
            Fault::StepLimit(_) => Error::new(fault.to_string())
                .help("the loop may be endless; if not, raise the step limit"),
            _ => Error::new(fault.to_string()),
        };
        let origin = at.map_or(0, |value| self.procedures[function].body.origins[value]) as usize;
        Error { span: origin.checked_sub(1).map(|start| start..start), ..error }
    }
}
