//! Finds the functions that the add, remove and only lists name.

use super::{Asyncify, refusal};
use crate::Error;
use crate::module::{Module, names_for_flags};
use crate::prepare::matcher;
use phial_ir::IndexKind;
use rustc_hash::FxHashMap;

/// What the lists say of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Listed {
    No,
    Removed,
    /// It is in the add list or the only list.
    Added,
}

/// A name as wasm-opt prints it. A list may have either spelling.
fn escaped(name: &str) -> String {
    let mut text = String::with_capacity(name.len());
    for byte in name.bytes() {
        match byte.is_ascii_graphic() && !b"\",;()[]{}".contains(&byte) {
            true => text.push(byte.into()),
            false => text += &format!("\\{byte:02x}"),
        }
    }
    text
}

/// What the lists say of each function. `warn` hears of each entry that names none.
pub(super) fn resolve(
    module: &Module<'_>,
    settings: &Asyncify,
    warn: &mut dyn FnMut(String),
) -> Result<Vec<Listed>, Error> {
    let mut listed = vec![Listed::No; module.funcs.len()];
    if !settings.has_lists() {
        return Ok(listed);
    }
    if !settings.only.is_empty() && settings.add.len() + settings.remove.len() > 0 {
        return Err(refusal("the only list leaves no use for an add list or a remove list"));
    }
    let (plain, imported) = (names_for_flags(module), module.imported[IndexKind::Func] as usize);
    let names: Vec<String> = plain.iter().map(|name| escaped(name)).collect();
    let mut by_name: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    names.iter().enumerate().for_each(|(func, name)| by_name.entry(name).or_default().push(func));
    for (title, entries, verdict) in [
        ("remove", &settings.remove, Listed::Removed),
        ("add", &settings.add, Listed::Added),
        ("only", &settings.only, Listed::Added),
    ] {
        for entry in entries {
            let pattern = escaped(entry);
            let funcs = match pattern.contains('*') {
                true => {
                    let matches = matcher(&[pattern]);
                    (imported..names.len()).filter(|&func| matches(&names[func])).collect()
                }
                false => by_name.get(&*pattern).cloned().unwrap_or_default(),
            };
            match funcs.last() {
                None => warn(format!("{entry:?} in the asyncify {title} list names no function")),
                Some(&last) if last < imported => {
                    let cause = format!("{entry:?} in the {title} list is an import");
                    return Err(refusal(cause + "; those go in asyncify-imports"));
                }
                Some(_) => {}
            }
            for func in funcs.into_iter().filter(|&func| func >= imported) {
                if ![Listed::No, verdict].contains(&std::mem::replace(&mut listed[func], verdict)) {
                    let name = &plain[func];
                    return Err(refusal(format!(
                        "{name:?} is in the add list and the remove list"
                    )));
                }
            }
        }
    }
    Ok(listed)
}
