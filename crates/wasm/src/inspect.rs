//! One function of a module as IR, for the tools that show algorithms.

use crate::calls::Plan;
use crate::lift::lift;
use crate::module::Module;
use crate::symbols::{export_names, symbols};
use crate::{Candidate, Error, choose, text};
use phial_ir::{Function, IndexKind};

/// The function of a binary or text module that `name` selects, as [`choose`] reads it.
/// Variable `i` of the result is local `i`; it is not in SSA form yet.
pub fn function(input: &[u8], name: &str) -> Result<Function, Error> {
    text::with_binary(input, |binary| {
        let module = core_module(binary)?;
        lift(&module, &Plan::default(), find(&module, Some(name))?, false)
    })
}

/// The function with a body that `name` selects, or by default `main`, or else the only one that is
/// exported or defined.
pub(crate) fn find(module: &Module<'_>, name: Option<&str>) -> Result<usize, Error> {
    let (symbols, exports) = (symbols(module), export_names(module));
    let candidate =
        |i: usize| Candidate { index: i as u32, symbol: symbols[i], exports: &exports[i] };
    let all: Vec<_> = (0..module.funcs.len()).map(candidate).collect();
    let (imported, defined) = all.split_at(module.imported[IndexKind::Func] as usize);
    let is_called =
        |it: &Candidate, name| it.symbol == Some(name) || it.exports.iter().any(|own| own == name);
    let Some(name) = name else {
        let only = |test: &dyn Fn(&Candidate) -> bool| {
            let mut found = defined.iter().filter(|it| test(it));
            found.next().filter(|_| found.next().is_none())
        };
        let found = defined.iter().find(|it| is_called(it, "main"));
        let found =
            found.or_else(|| only(&|it| !it.exports.is_empty())).or_else(|| only(&|_| true));
        let advice = "choose a function with --function NAME; `phial size` lists them";
        return found
            .map(|it| it.index as usize)
            .ok_or_else(|| Error::NoSuchFunction(advice.into()));
    };
    let is_import = imported.iter().any(|it| is_called(it, name) || name.parse() == Ok(it.index));
    if is_import && !defined.iter().any(|it| is_called(it, name)) {
        return Err(Error::NoSuchFunction(format!("function `{name}` is imported")));
    }
    Ok(imported.len() + choose(name, defined)?)
}

/// Reads a binary that must not be a component.
pub(crate) fn core_module(binary: &[u8]) -> Result<Module<'_>, Error> {
    if wasmparser::Parser::is_component(binary) {
        return Err(Error::Unsupported("this is a component; give one of its core modules".into()));
    }
    Module::read(binary)
}
