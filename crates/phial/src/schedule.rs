//! Lists of passes.

use crate::Error;
use phial_passes::{PASSES, Pass};
use std::str::FromStr;

const OUT_OF_SSA: &str = "out-of-ssa";

/// Passes in order. It parses from names between commas; `none` is no pass.
///
/// ```
/// let error = "sccp,gnv".parse::<phial::Schedule>().unwrap_err();
/// assert_eq!(error.to_string(), "unknown pass `gnv`; did you mean `gvn`?");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Schedule(Vec<&'static Pass>);

impl Schedule {
    /// The passes with these names. Phis are coalesced on the way out of SSA, so `coalesce` runs before
    /// `out-of-ssa` even if it is listed after.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Schedule, Error> {
        let (mut passes, mut exit) = (Vec::new(), None);
        for name in names.into_iter().map(str::trim).filter(|&name| name != "none") {
            let pass = Pass::named(name).ok_or_else(|| Error::UnknownPass {
                name: name.into(),
                nearest: phial_text::nearest(name, PASSES.iter().map(|pass| pass.name))
                    .unwrap_or("none"),
            })?;
            match exit {
                _ if pass.name == OUT_OF_SSA => exit = Some(pass),
                Some(_) if !pass.leaves_ssa => return Err(Error::AfterSsa(pass.name)),
                _ => passes.push(pass),
            }
        }
        passes.extend(exit);
        Ok(Schedule(passes))
    }

    /// The passes of an optimization level, which end out of SSA. Level 0 only coalesces, level 1
    /// adds the quick passes, and every higher level runs them all.
    pub fn level(level: u8) -> Schedule {
        // Constants go first, as they delete code. `pre` is followed by a second round, since the test
        // that it copies in front of a loop can often be decided.
        let passes = match level {
            0 => "none",
            1 => "sccp,copy-prop,dce,simplify-cfg",
            _ => "sccp,copy-prop,gvn,adce,simplify-cfg,pre,sccp,gvn,adce,simplify-cfg",
        };
        Schedule::new(passes.split(',').chain(["coalesce", OUT_OF_SSA]))
            .expect("the levels name known passes")
    }

    /// The passes in the order in which they run.
    pub fn passes(&self) -> &[&'static Pass] {
        &self.0
    }

    /// Whether the result has variables and no phi.
    pub fn leaves_ssa(&self) -> bool {
        self.0.last().is_some_and(|pass| pass.name == OUT_OF_SSA)
    }
}

/// The passes over text for a level of the Wasm optimizer.
#[cfg(feature = "wasm")]
impl From<phial_wasm::Level> for Schedule {
    fn from(level: phial_wasm::Level) -> Schedule {
        Schedule::level(match level {
            phial_wasm::Level::O0 => 0,
            phial_wasm::Level::O1 => 1,
            _ => 2,
        })
    }
}

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(list: &str) -> Result<Schedule, Error> {
        Schedule::new(list.split(',').filter(|name| !name.trim().is_empty()))
    }
}
