//! `--asyncify`: lets a program leave all its calls, and later continue where it was.
//!
//! 1. Before the passes, [`lists`] matches the input's names and [`runtime`] adds the exports. The
//!    functions whose boundaries matter are pinned, so that no inlining or merging crosses them.
//! 2. Once inlining is done and the locals are coloured from SSA, [`reach`] finds the calls that may
//!    unwind. [`flow`] and [`operands`] make each the target of a branch, [`frame`] finds the locals
//!    that are live there, and [`instrument`] writes the result, which uses the [`helpers`].
//!    The other functions may get [`asserts`].
//! 3. The remaining passes see ordinary code, and outline it with the rest.

mod asserts;
mod flow;
mod frame;
mod helpers;
mod instrument;
mod lists;
mod operands;
mod reach;
mod runtime;
mod settings;
mod shapes;

pub use settings::{Asyncify, BadAsyncifyArgument};

use crate::code::{BlockType, Role};
use crate::module::Module;
use crate::pipeline::Stage;
use crate::rewrite::rewrite;
use crate::{Error, Features, Report};
use helpers::Helpers;
use lists::Listed;
use phial_ir::IndexKind;
use reach::Reach;
use runtime::Runtime;
use rustc_hash::FxHashMap;

/// The passes that need final bodies. The first two also move code between functions.
const LATER_PASSES: [&str; 4] = ["merge-similar", "outline", "share-constants", "reorder"];

/// One module's way through `--asyncify`.
pub(crate) struct Job<'a> {
    settings: &'a Asyncify,
    listed: Vec<Listed>,
    runtime: Runtime,
    is_instrumented: bool,
}

/// What instrumenting any function needs.
struct Context<'a> {
    module: &'a Module<'a>,
    reach: Reach<'a>,
    helpers: &'a Helpers,
    state: u32,
    /// For each block type with parameters and several results, the one with only the results.
    bare_types: &'a FxHashMap<u32, u32>,
}

impl<'a> Job<'a> {
    /// Prepares a module that no pass has seen.
    pub fn start(
        module: &mut Module<'_>,
        settings: &'a Asyncify,
        warn: &mut dyn FnMut(String),
        log: &mut Vec<String>,
    ) -> Result<Job<'a>, Error> {
        let listed = lists::resolve(module, settings, warn)?;
        let reach = Reach::new(module, settings, &listed);
        if settings.verbose {
            *log = reach.explain();
        }
        module.pinned = module.defined(IndexKind::Func).filter(|&f| reach.is_boundary(f)).collect();
        let runtime = Runtime::add(module, settings)?;
        Ok(Job { settings, listed, runtime, is_instrumented: false })
    }

    /// Whether the module must be instrumented before this stage.
    pub fn is_due(&self, next: &Stage) -> bool {
        !self.is_instrumented
            && matches!(next, Stage::Module(pass) if LATER_PASSES.contains(&pass.name))
    }

    /// Instruments the module, as a step of the report.
    pub fn run(&mut self, module: &mut Module<'_>, report: &mut Report) -> Result<(), Error> {
        report.time("asyncify", || self.instrument(module))?;
        report.measure(module.code_size());
        Ok(())
    }

    fn instrument(&mut self, module: &mut Module<'_>) -> Result<(), Error> {
        let (helpers, bare_types) = (&Helpers::add(module, &self.runtime), &bare_types(module));
        let reach = Reach::new(module, self.settings, &self.listed);
        let cx = Context { module, reach, helpers, state: self.runtime.state, bare_types };
        let bodies = rewrite(module, "--asyncify", |func| {
            if cx.reach.has_sites(func) {
                return Some(instrument::instrument(&cx, func));
            }
            let is_steady = !cx.reach.is_instrumented(func) && !cx.reach.is_runtime(func);
            (self.settings.asserts && is_steady).then(|| asserts::assert_steady(&cx, func))?
        })?;
        module.set_code(bodies);
        helpers.remove_unused(module);
        self.runtime.bind_imports(module);
        module.pinned.clear();
        self.is_instrumented = true;
        Ok(())
    }

    /// Completes a module that no further pass will see.
    pub fn finish(mut self, module: &mut Module<'_>, report: &mut Report) -> Result<(), Error> {
        if !self.is_instrumented {
            self.run(module, report)?;
        }
        self.runtime.release(module);
        if self.settings.import_globals {
            self.runtime.import_globals(module);
        }
        Ok(())
    }
}

impl Asyncify {
    /// The features that these settings make a module need.
    pub(crate) fn features(&self) -> Features {
        let mut features = Features::empty();
        features.set(Features::MUTABLE_GLOBALS, self.import_globals || self.export_globals);
        features.set(Features::MULTI_MEMORY, self.in_secondary_memory);
        features
    }

    fn has_lists(&self) -> bool {
        !(self.add.is_empty() && self.remove.is_empty() && self.only.is_empty())
    }
}

impl Context<'_> {
    fn without_params(&self, ty: BlockType) -> BlockType {
        match (ty, self.module.signature(&ty)) {
            (_, (_, [])) => BlockType::Empty,
            (_, (_, &[result])) => BlockType::Value(result),
            (BlockType::Func(index), ([_, ..], _)) => BlockType::Func(self.bare_types[&index]),
            _ => ty,
        }
    }
}

/// Defines the types for [`Context::without_params`], so that the threads need not.
fn bare_types(module: &mut Module<'_>) -> FxHashMap<u32, u32> {
    let mut types: Vec<u32> = module
        .mentions(IndexKind::Type)
        .filter(|r| r.role == Role::Signed)
        .map(|r| r.index)
        .collect();
    types.sort_unstable();
    types.dedup();
    let bare = |ty: u32| {
        let results = module.types[ty as usize].results.clone();
        (results.len() > 1).then(|| (ty, module.intern_func_type(&[], &results)))
    };
    types.into_iter().filter_map(bare).collect()
}

/// The error for a module or for settings that `--asyncify` cannot take.
pub(crate) fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("--asyncify: {cause}"))
}
