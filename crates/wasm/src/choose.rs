//! Which function a user means by `--function`, the same for every tool.

use crate::Error;
use crate::symbols::title;

/// How many of the functions that fit are listed.
const LISTED: usize = 10;

/// What a function can be asked for by.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    /// Its index in its module.
    pub index: u32,
    /// Its debug name, or else its first export name, as the module spells it.
    pub symbol: Option<&'a str>,
    /// All its export names.
    pub exports: &'a [String],
}

/// The position of the function that has `wanted` as its symbol, export name, index or demangled
/// name, or else of the only one whose demangled name contains it.
pub fn choose(wanted: &str, functions: &[Candidate<'_>]) -> Result<usize, Error> {
    let index = wanted.strip_prefix("func[").and_then(|rest| rest.strip_suffix(']'));
    let index: Option<u32> = index.unwrap_or(wanted).parse().ok();
    // What a message lists does not depend on the caller's order.
    let mut order = Vec::from_iter(0..functions.len());
    order.sort_by_key(|&i| functions[i].index);
    // Demangling is slow, and most often not needed.
    let names = std::cell::LazyCell::new(|| {
        Vec::from_iter(functions.iter().map(|it| title(it.symbol, it.index as usize)))
    });
    let tests: [&dyn Fn(usize) -> bool; 6] = [
        &|i| functions[i].symbol == Some(wanted),
        &|i| functions[i].exports.iter().any(|name| name == wanted),
        &|i| wanted.strip_prefix('$').is_some_and(|name| functions[i].symbol == Some(name)),
        &|i| Some(functions[i].index) == index,
        &|i| names[i] == wanted,
        &|i| index.is_none() && names[i].contains(wanted),
    ];
    let mut fitting =
        tests.iter().map(|test| Vec::from_iter(order.iter().copied().filter(|&i| test(i))));
    let message = match fitting.find(|found| !found.is_empty()).as_deref() {
        Some(&[only]) => return Ok(only),
        Some(several) => {
            let line = |&i: &usize| format!("\n  {}: {}", functions[i].index, names[i]);
            let list: String = several.iter().take(LISTED).map(line).collect();
            format!("`{wanted}` fits {} functions; give the index of one:{list}", several.len())
        }
        None => match order
            .iter()
            .map(|&i| &names[i])
            .min_by_key(|name| strsim::osa_distance(name, wanted))
        {
            Some(name) if index.is_none() => {
                format!("no function `{wanted}`; the nearest is `{name}`")
            }
            _ => format!("no function `{wanted}` is among the {} with a body", functions.len()),
        },
    };
    Err(Error::NoSuchFunction(message))
}
