//! One function of a module as IR, for the tools that show algorithms.

use crate::calls::Plan;
use crate::lift::lift;
use crate::module::{Module, function_names};
use crate::{Error, demangle, text};
use phial_ir::{Function, IndexKind};

/// The function of a binary or text module that `name` selects: a debug name, an export name or an
/// index. Variable `i` of the result is local `i`; it is not in SSA form yet.
pub fn function(input: &[u8], name: &str) -> Result<Function, Error> {
    text::with_binary(input, |binary| {
        let module = core_module(binary)?;
        lift(&module, &Plan::default(), find(&module, Some(name))?, false)
    })
}

/// The function with a body that `name` selects, or by default `main`, or else the only one that is
/// exported or defined.
pub(crate) fn find(module: &Module<'_>, name: Option<&str>) -> Result<usize, Error> {
    let exports = module.exports.iter().filter(|export| export.kind == IndexKind::Func);
    let mut names: Vec<_> = function_names(module).into_iter().flatten().collect();
    names.extend(exports.clone().map(|export| (export.index, export.name)));
    let named = |name: &str| names.iter().find(|it| it.1 == name).map(|it| it.0 as usize);
    let has_body = |&func: &usize| module.funcs.get(func).is_some_and(|func| func.body.is_some());
    let Some(name) = name else {
        let only = |all: Vec<usize>| all.first().copied().filter(|_| all.len() == 1);
        let found = named("main")
            .filter(has_body)
            .or_else(|| only(exports.map(|it| it.index as usize).filter(has_body).collect()))
            .or_else(|| only(module.defined(IndexKind::Func).collect()));
        let advice = "choose a function with --function NAME; `phial size` lists them";
        return found.ok_or_else(|| Error::NoSuchFunction(advice.into()));
    };
    let index = named(name)
        .or_else(|| named(name.strip_prefix('$')?))
        .or(name.trim_start_matches("func[").trim_end_matches(']').parse().ok())
        .or_else(|| names.iter().find(|it| demangle(it.1) == name).map(|it| it.0 as usize));
    let message = match index {
        Some(index) if has_body(&index) => return Ok(index),
        Some(index) if index < module.funcs.len() => format!("function `{name}` is imported"),
        _ => {
            let nearest = names.iter().min_by_key(|(_, known)| strsim::levenshtein(known, name));
            let hint = match nearest.filter(|_| index.is_none()) {
                Some((_, known)) => format!("the nearest is `{known}`"),
                None => format!("the module has {} functions", module.funcs.len()),
            };
            format!("no function `{name}`; {hint}")
        }
    };
    Err(Error::NoSuchFunction(message))
}

/// Reads a binary that must not be a component.
pub(crate) fn core_module(binary: &[u8]) -> Result<Module<'_>, Error> {
    if wasmparser::Parser::is_component(binary) {
        return Err(Error::Unsupported("this is a component; give one of its core modules".into()));
    }
    Module::read(binary)
}
