//! Runs the core's passes on a function that is bound for C.

use phial_ir::Function;
use phial_passes::{Context, Pass, Target};

/// C has every operator that a rewrite may introduce.
pub(crate) fn context() -> Context<'static> {
    Context::new(Target { sign_extension: true, ..Target::default() })
}

/// Runs passes by name.
pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>, names: &[&str]) {
    for name in names {
        Pass::named(name).expect("the core has this pass").run(f, cx);
    }
}
