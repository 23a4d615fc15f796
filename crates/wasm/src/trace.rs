//! Following one function through the optimizer, for a tool that shows each step.
//!
//! The whole module is optimized as usual, except that the function is exported and never inlined,
//! so that it is still there at the end.

mod disassembly;

pub use disassembly::{Disassembly, Line};

use crate::debug::{Inlinings, mark_every_instruction};
use crate::functions::{Follower, optimize_functions};
use crate::inspect::{core_module, find};
use crate::module::Export;
use crate::pipeline::Stage;
use crate::symbols::{symbols, title};
use crate::{Error, Level, Options, Pipeline, Report, text};
use disassembly::disassemble;
use phial_ir::{Function, IndexKind, Value};
use phial_passes::Context;

/// A step over a function's IR.
pub type Work<'a> = &'a mut dyn FnMut(&mut Function, &mut Context<'_>);

/// Is told of each step that the function takes.
pub trait Spectator {
    /// Comes first, with the function's index, the name of every function, and its code as it was read.
    fn begin(&mut self, index: usize, names: Vec<String>, code: Disassembly);

    /// A trip through SSA starts with this function, whose variable `i` is local `i`.
    fn lifted(&mut self, f: &mut Function);

    /// Must do `work` to the function once. It may label the blocks, and observe the context.
    fn step(&mut self, name: &'static str, f: &mut Function, cx: &mut Context<'_>, work: Work<'_>);

    /// The trip has ended with this code, where these values are in these locals. There is no
    /// code if the function has kept its old body.
    fn lowered(&mut self, code: Option<(Disassembly, &[(Value, u32)])>);

    /// A pass over the module has run, or a trip has left the function out. There is no code if it
    /// has not changed.
    fn module_pass(&mut self, name: &'static str, code: Option<Disassembly>);
}

/// What the origins of a traced function's instructions stand for.
pub struct Origins(Inlinings);

impl Origins {
    /// The origin of a line of the first [`Disassembly`]: for inlined code, that of the call.
    pub fn outermost(&self, origin: u32) -> Option<u32> {
        self.0.trail(crate::code::Origin(origin)).first().copied()
    }
}

/// Optimizes a module at a level, or with just these passes, and shows `spectator` one function: a
/// name, an index, or by default the only one that is exported or defined.
pub fn trace(
    input: &[u8],
    function: Option<&str>,
    level: Level,
    passes: Option<Pipeline>,
    spectator: &mut dyn Spectator,
) -> Result<Origins, Error> {
    let options = Options { level, passes, keep_names: true, ..Options::default() };
    text::with_binary(input, |binary| {
        let mut module = core_module(binary)?;
        let func = find(&module, function)?;
        mark_every_instruction(&mut module, binary);
        let names = symbols(&module).into_iter().enumerate().map(|(i, symbol)| title(symbol, i));
        spectator.begin(func, names.collect(), disassemble(&module, func)?);
        module.exports.push(Export { name: "", kind: IndexKind::Func, index: func as u32 });
        module.no_inline.insert(func);

        for stage in options.pipeline().stages {
            let old = module.body(func).code.bytes.clone();
            match stage {
                Stage::Module(pass) => {
                    (pass.run)(&mut module, &options);
                    let is_new = module.body(func).code.bytes != old;
                    let code = is_new.then(|| disassemble(&module, func)).transpose()?;
                    spectator.module_pass(pass.name, code);
                }
                Stage::Functions(steps, passes) => {
                    let mut follower = Follower { func, spectator, locals: vec![], is_new: None };
                    let (report, seen) = (&mut Report::default(), Some(&mut follower));
                    optimize_functions(&mut module, steps, &passes, &options, report, seen)?;
                    match follower {
                        Follower { is_new: Some(true), locals, .. } => {
                            spectator.lowered(Some((disassemble(&module, func)?, &locals)));
                        }
                        Follower { is_new: Some(false), .. } => spectator.lowered(None),
                        Follower { is_new: None, .. } => spectator.module_pass("revisit", None),
                    }
                }
            }
        }
        Ok(Origins(module.inlinings.unwrap_or_default()))
    })
}
