//! Decides whether an optimizer got one module wrong.

use std::fmt;

use anyhow::Result;

use super::host::lacks_value;
use super::trace::{CUT_SHORT, Engines, Trace};
use crate::optimizer::Failure;

/// Turns a module into another that must behave the same.
pub type Optimizer<'a> = &'a dyn Fn(&[u8]) -> Result<Vec<u8>, Failure>;

/// What a check showed.
pub enum Verdict {
    /// No difference.
    Same,
    /// The output is valid, but the original could not be run to its end; or it is unfit for a flag.
    Unproven,
    /// A fault.
    Fault(Fault),
}

/// How an optimizer went wrong.
pub enum Fault {
    /// It gave no module.
    NoOutput(Failure),
    /// The engine or the host rejected its module.
    Unusable(anyhow::Error),
    /// The first lines that differ between the traces.
    Differs {
        /// In the original's.
        before: String,
        /// In the output's.
        after: String,
    },
}

impl Fault {
    /// What a smaller module must keep to count as the same fault: the words, not the numbers.
    pub fn symptom(&self) -> String {
        match self {
            Self::NoOutput(failure) => {
                failure.to_string().chars().filter(|it| it.is_alphabetic()).take(40).collect()
            }
            Self::Unusable(_) => "unusable".into(),
            Self::Differs { .. } => "differs".into(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoOutput(failure) => write!(f, "{failure}"),
            Self::Unusable(error) => write!(f, "the output does not run: {error:#}"),
            Self::Differs { before, after } => {
                write!(f, "behaviour differs\n  before: {before}\n  after:  {after}")
            }
        }
    }
}

/// Runs `module` before and after `optimize`. An error means that the original does not run.
pub fn check(module: &[u8], optimize: Optimizer, engines: &mut Engines) -> Result<Verdict> {
    let output = match optimize(module) {
        Ok(output) => output,
        Err(failure) if failure.is_unfit() => return Ok(Verdict::Unproven),
        Err(failure) => return Ok(Verdict::Fault(Fault::NoOutput(failure))),
    };
    let before = match engines.trace(module, module) {
        Ok(trace) if trace.last().is_none_or(|line| line != CUT_SHORT) => trace,
        Err(error) if !lacks_value(&error) => return Err(error),
        _ => return Ok(Verdict::Unproven),
    };
    if output == module {
        return Ok(Verdict::Same);
    }
    Ok(match engines.trace(module, &output) {
        Ok(after) if after == before => Verdict::Same,
        Ok(after) => Verdict::Fault(first_difference(&before, &after)),
        Err(error) => Verdict::Fault(Fault::Unusable(error)),
    })
}

fn first_difference(before: &Trace, after: &Trace) -> Fault {
    let index = before.iter().zip(after).take_while(|(a, b)| a == b).count();
    let line = |trace: &Trace| trace.get(index).cloned().unwrap_or_else(|| "nothing more".into());
    Fault::Differs { before: line(before), after: line(after) }
}
