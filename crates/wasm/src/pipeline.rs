//! Optimization levels, and lists of passes.

use crate::calls::Steps;
use crate::passes::{MODULE_PASSES, ModulePass};
use phial_passes::{PASSES, Pass};
use std::fmt;
use std::str::FromStr;

/// The passes that work on the way into SSA or out of it, wherever they stand among the passes of one trip.
const STEP_PASSES: &[(&str, Steps, &str)] = &[
    ("summarize", Steps::SUMMARIZE, "give each call only the effects that its callee has"),
    ("trim-signatures", Steps::SIGNATURES, "remove unused and constant parameters and results"),
    ("inline", Steps::INLINE, "replace calls by the callee's body where that pays"),
    ("thread-jumps", Steps::THREAD_JUMPS, "let an edge skip a test whose outcome it has decided"),
    ("merge-tails", Steps::MERGE_TAILS, "let blocks share the statements that they end with"),
    ("revisit", Steps::REVISIT, "start a trip for only the functions whose calls can be improved"),
];

/// The passes in order, each with the levels that run it.
const SCHEDULE: &[(&str, &str)] = &[
    // Whatever is unreachable need not be optimized.
    ("remove-unused", "123sz"),
    ("simplify-globals", "123sz"),
    // Twins are optimized once, and not inlined as if each had one caller.
    ("merge-identical", "123sz"),
    // Before inlining, which puts several frames in a function.
    ("promote-frames", "123sz"),
    ("summarize,trim-signatures,inline", "23sz"),
    ("thread-jumps", "123sz"),
    // Constants go first, as they delete code. Dead stores leave dead operands, and the last clean-up
    // takes the branches that `gvn` and `adce` folded.
    ("sccp", "23sz"),
    ("gvn", "123sz"),
    ("pre", "3"),
    ("dce", "1"),
    ("dead-stores,quick-adce", "23sz"),
    ("simplify-cfg", "123sz"),
    ("merge-tails", "2sz"),
    // Optimizing shows new small callees and constant arguments, most of all in a debug build.
    ("remove-unused,merge-identical", "23sz"),
    ("revisit,summarize,trim-signatures,inline,thread-jumps", "23sz"),
    ("sccp,gvn,dead-stores,quick-adce,simplify-cfg", "23sz"),
    ("merge-tails", "2sz"),
    // The module as a whole, once the bodies are final.
    ("direct-calls", "23sz"),
    ("simplify-globals", "23sz"),
    ("remove-unused", "123sz"),
    ("merge-identical", "123sz"),
    // Before inlining it would save 5% more of a debug build, which would then run 15% slower.
    ("merge-similar", "sz"),
    ("remove-unused", "sz"),
    ("outline", "z"),
    ("share-constants", "z"),
    ("pack-data", "123sz"),
    ("reorder", "123sz"),
];

/// How hard to optimize, and for what.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// Only encode the module again.
    O0,
    /// The quick optimizations.
    O1,
    /// Most optimizations.
    O2,
    /// Favour run time.
    O3,
    /// The same as [`Level::O3`].
    O4,
    /// Favour size.
    #[default]
    Os,
    /// The smallest output.
    Oz,
}

impl Level {
    /// Every level.
    pub const ALL: [Level; 7] =
        [Level::O0, Level::O1, Level::O2, Level::O3, Level::O4, Level::Os, Level::Oz];

    /// The passes that this level runs.
    pub fn pipeline(self) -> Pipeline {
        self.pipeline_with(&[])
    }

    /// The passes of this level, and those of `extras` that it lacks: one over the module wherever
    /// any level runs it, another at its first place, and last those that no level runs.
    pub(crate) fn pipeline_with(self, extras: &[PassName]) -> Pipeline {
        let rank = match self {
            Level::O0 => '0',
            Level::O1 => '1',
            Level::O2 => '2',
            Level::O3 | Level::O4 => '3',
            Level::Os => 's',
            Level::Oz => 'z',
        };
        let schedule = SCHEDULE.iter().flat_map(|&(names, levels)| {
            names.split(',').map(move |name| (PassName(name), levels.contains(rank)))
        });
        let lacks = |&name: &PassName| !schedule.clone().any(|row| row == (name, true));
        let missing: Vec<PassName> = extras.iter().copied().filter(lacks).collect();
        let (mut pipeline, mut pending) = (Pipeline { stages: Vec::new() }, missing.clone());
        for (name, is_due) in schedule {
            let wanted = if name.over_module().is_some() { &missing } else { &pending };
            if is_due || wanted.contains(&name) {
                pipeline.push(name);
                pending.retain(|&other| other != name);
            }
        }
        pipeline.followed_by(&pending)
    }

    pub(crate) fn favours_speed(self) -> bool {
        matches!(self, Level::O3 | Level::O4)
    }

    pub(crate) fn favours_size(self) -> bool {
        matches!(self, Level::Os | Level::Oz)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "-{self:?}")
    }
}

/// One step of a pipeline.
#[derive(Clone, Debug)]
pub(crate) enum Stage {
    /// Every function goes into SSA, through these passes, and back.
    Functions(Steps, Vec<&'static Pass>),
    Module(&'static ModulePass),
}

/// Passes in order. It parses from names between commas; `none` is only the trip into SSA and out.
#[derive(Clone, Debug)]
pub struct Pipeline {
    pub(crate) stages: Vec<Stage>,
}

impl Pipeline {
    /// The name and the summary of each pass that applies to Wasm.
    pub fn known_passes() -> impl Iterator<Item = (&'static str, &'static str)> {
        let over_modules = MODULE_PASSES.iter().map(|pass| (pass.name, pass.summary));
        let in_ssa = PASSES.iter().filter(|pass| !pass.leaves_ssa);
        let steps = STEP_PASSES.iter().map(|&(name, _, summary)| (name, summary));
        steps.chain(in_ssa.map(|pass| (pass.name, pass.summary))).chain(over_modules)
    }

    fn push(&mut self, name: PassName) {
        if let Some(pass) = name.over_module() {
            return self.stages.push(Stage::Module(pass));
        }
        let (steps, pass) = (name.steps(), Pass::named(name.0));
        match self.stages.last_mut() {
            Some(Stage::Functions(flags, passes)) if steps != Steps::REVISIT => {
                *flags |= steps;
                passes.extend(pass);
            }
            _ => self.stages.push(Stage::Functions(steps, pass.into_iter().collect())),
        }
    }

    pub(crate) fn followed_by(mut self, names: &[PassName]) -> Pipeline {
        names.iter().for_each(|&name| self.push(name));
        self
    }

    pub(crate) fn without(mut self, names: &[PassName]) -> Pipeline {
        let skipped_steps: Steps = names.iter().map(|name| name.steps()).collect();
        self.stages.retain_mut(|stage| match stage {
            Stage::Module(pass) => !names.contains(&PassName(pass.name)),
            // A second trip is skipped as a whole.
            Stage::Functions(steps, _) if (*steps & skipped_steps).contains(Steps::REVISIT) => {
                false
            }
            Stage::Functions(steps, passes) => {
                *steps -= skipped_steps;
                passes.retain(|pass| !names.contains(&PassName(pass.name)));
                true
            }
        });
        self
    }
}

/// A list of passes names one that does not exist.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown pass `{name}`; the nearest is `{nearest}`")]
pub struct UnknownPass {
    /// The name as given.
    pub name: String,
    /// The most similar name that exists.
    pub nearest: &'static str,
}

/// The name of a pass that applies to Wasm. It parses from text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PassName(&'static str);

impl PassName {
    fn over_module(self) -> Option<&'static ModulePass> {
        MODULE_PASSES.iter().find(|pass| pass.name == self.0)
    }

    fn steps(self) -> Steps {
        STEP_PASSES.iter().find(|row| row.0 == self.0).map_or(Steps::empty(), |row| row.1)
    }
}

impl FromStr for PassName {
    type Err = UnknownPass;

    fn from_str(name: &str) -> Result<PassName, UnknownPass> {
        let names = || Pipeline::known_passes().map(|(name, _)| name).chain(["none"]);
        names().find(|&known| known == name).map(PassName).ok_or_else(|| {
            let nearest = names().min_by_key(|known| strsim::levenshtein(known, name));
            UnknownPass { name: name.into(), nearest: nearest.unwrap_or("none") }
        })
    }
}

impl FromStr for Pipeline {
    type Err = UnknownPass;

    fn from_str(list: &str) -> Result<Pipeline, UnknownPass> {
        let names: Result<Vec<_>, _> = list.split(',').map(|name| name.trim().parse()).collect();
        Ok(Pipeline { stages: Vec::new() }.followed_by(&names?))
    }
}
