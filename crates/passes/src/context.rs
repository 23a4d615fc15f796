//! What a pass gets besides the function: cached analyses, the target, and someone to tell.

use crate::Event;
use phial_ir::analysis::Analyses;
use phial_ir::{Effects, Function};

/// The operators that rewrites may introduce, beyond Wasm 1.0's, and what they may assume.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    /// `extend8_s` and its kin.
    pub sign_extension: bool,
    /// How many globals are imports, any two of which may be the same one.
    pub imported_globals: u32,
    /// The output is three-address text, for people to read. Rewrites keep to its operators and
    /// reduce no strength, a constant has a name or is a literal, and loops may change shape.
    pub text: bool,
    /// The program never traps. An instruction that may trap can then go, but it still cannot move
    /// to where it would.
    pub traps_never_happen: bool,
    /// The program never touches the first 1024 bytes of its first memory.
    pub low_memory_unused: bool,
}

impl Target {
    /// Those of an instruction's effects that can happen where it stands.
    #[inline]
    pub fn possible(self, effects: Effects) -> Effects {
        if self.traps_never_happen { effects - Effects::TRAP } else { effects }
    }
}

/// Receives the decisions of the passes.
pub trait Observer {
    /// Called as `event` happens, with the function as it is at that moment.
    fn observe(&mut self, f: &Function, event: Event);
}

/// The state that lasts across the passes over one function.
#[derive(Default)]
pub struct Context<'a> {
    /// The analyses that still hold.
    pub analyses: Analyses,
    /// What the output can express.
    pub target: Target,
    /// Who is told of each decision.
    pub observer: Listener<'a>,
    /// Whether `coalesce` has run, so that `out-of-ssa` merges phis with their operands.
    pub(crate) coalesces: bool,
}

/// An observer, or none: then an event costs one untaken branch.
#[derive(Default)]
pub struct Listener<'a>(Option<&'a mut dyn Observer>);

impl Listener<'_> {
    /// Reports a decision.
    #[inline]
    pub fn tell(&mut self, f: &Function, event: Event) {
        self.tell_if(true, f, event);
    }

    /// Reports a decision if it `happened`, which is not looked at unless someone listens.
    #[inline]
    pub(crate) fn tell_if(&mut self, happened: bool, f: &Function, event: Event) {
        if let Some(observer) = &mut self.0 {
            std::hint::cold_path();
            if happened {
                observer.observe(f, event);
            }
        }
    }
}

impl<'a> Context<'a> {
    /// A context with no observer.
    pub fn new(target: Target) -> Context<'a> {
        Context { target, ..Context::default() }
    }

    /// Does `work` in this context, reporting to `observer` for that time alone.
    pub fn observing<T>(
        &mut self,
        observer: &mut dyn Observer,
        work: impl FnOnce(&mut Context<'_>) -> T,
    ) -> T {
        let (analyses, observer) = (std::mem::take(&mut self.analyses), Listener(Some(observer)));
        let mut inner =
            Context { analyses, observer, target: self.target, coalesces: self.coalesces };
        let result = work(&mut inner);
        (self.analyses, self.coalesces) = (inner.analyses, inner.coalesces);
        result
    }
}
