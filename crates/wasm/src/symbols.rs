//! What people call a module's functions.

use crate::module::{Module, function_names};
use phial_ir::IndexKind;

/// A Rust or C++ symbol as the source spells it, without Rust's hash. Any other name stays as it is.
///
/// ```
/// assert_eq!(phial_wasm::demangle("_ZN5shape4areaEi"), "shape::area(int)");
/// ```
pub fn demangle(name: &str) -> String {
    match rustc_demangle::try_demangle(name) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => Some(name)
            .filter(|name| name.starts_with("_Z"))
            .and_then(|name| cpp_demangle::Symbol::new(name).ok()?.demangle().ok())
            .unwrap_or(name.into()),
    }
}

/// For each function: its debug name, or else the name of its first export, or of its import.
pub(crate) fn symbols<'a>(module: &Module<'a>) -> Vec<Option<&'a str>> {
    let imports = module.imports.iter().map(|it| (it.kind, it.index, it.name));
    let exports = module.exports.iter().rev().map(|it| (it.kind, it.index, it.name));
    let links = imports.chain(exports).filter(|link| link.0 == IndexKind::Func);
    // A damaged name section leaves the module valid; it just names nothing.
    let debug = function_names(module).into_iter().flatten();
    let mut symbols = vec![None; module.funcs.len()];
    for (index, name) in links.map(|(_, index, name)| (index, name)).chain(debug) {
        symbols.get_mut(index as usize).into_iter().for_each(|symbol| *symbol = Some(name));
    }
    symbols
}

/// For each function, the names that it is exported by.
pub(crate) fn export_names(module: &Module<'_>) -> Vec<Vec<String>> {
    let mut names = vec![Vec::new(); module.funcs.len()];
    for export in module.exports.iter().filter(|export| export.kind == IndexKind::Func) {
        names[export.index as usize].push(export.name.into());
    }
    names
}

/// What reports call function `index`, on one line.
pub(crate) fn title(symbol: Option<&str>, index: usize) -> String {
    let Some(symbol) = symbol else { return format!("func[{index}]") };
    // Emscripten's wrappers put a word before the symbol, as in `orig$_ZN1a1bEy`.
    let (wrapper, own) = symbol.split_at(symbol.find("$_Z").map_or(0, |dollar| dollar + 1));
    printable(&format!("{wrapper}{}", demangle(own)))
}

/// A name without the characters that a terminal would act on.
pub(crate) fn printable(name: &str) -> String {
    name.replace(char::is_control, "\u{fffd}")
}
