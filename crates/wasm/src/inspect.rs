//! One function of a module as IR, for the tools that show algorithms.

use crate::calls::Plan;
use crate::lift::lift;
use crate::module::{Module, function_names};
use crate::{Error, text};
use phial_ir::{Function, IndexKind};

/// The function of a binary or text module that `name` selects: a debug name, an export name or an
/// index. Variable `i` of the result is local `i`; it is not in SSA form yet.
pub fn function(input: &[u8], name: &str) -> Result<Function, Error> {
    text::with_binary(input, |binary| {
        let module = core_module(binary)?;
        let mut names = function_names(&module)?;
        let exports = module.exports.iter().filter(|export| export.kind == IndexKind::Func);
        names.extend(exports.map(|export| (export.index, export.name)));
        let named = |name| {
            names.iter().find(|&&(_, known)| known == name).map(|&(index, _)| index as usize)
        };
        let index = named(name).or_else(|| named(name.strip_prefix('$')?)).or(name.parse().ok());
        match index.map(|index| (index, module.funcs.get(index))) {
            Some((index, Some(func))) if func.body.is_some() => {
                lift(&module, &Plan::default(), index, false)
            }
            Some((_, Some(_))) => {
                Err(Error::NoSuchFunction(format!("function `{name}` is imported")))
            }
            _ => {
                let nearest =
                    names.iter().min_by_key(|(_, known)| strsim::levenshtein(known, name));
                let hint = match nearest.filter(|_| index.is_none()) {
                    Some((_, known)) => format!("the nearest is `{known}`"),
                    None => format!("the module has {} functions", module.funcs.len()),
                };
                Err(Error::NoSuchFunction(format!("no function `{name}`; {hint}")))
            }
        }
    })
}

/// Reads a binary that must not be a component.
pub(crate) fn core_module(binary: &[u8]) -> Result<Module<'_>, Error> {
    if wasmparser::Parser::is_component(binary) {
        return Err(Error::Unsupported("this is a component; give one of its core modules".into()));
    }
    Module::read(binary)
}
