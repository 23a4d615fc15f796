//! Where the bytes of a module go, and what keeps each function alive.
//!
//! ```
//! use phial::size::{Options, Sizes};
//!
//! let text = br#"(module (func $leaf) (func $run (export "run") call $leaf))"#;
//! let sizes = Sizes::of(text, &Options::default())?;
//! assert_eq!(sizes.sections.iter().map(|section| section.bytes).sum::<usize>(), sizes.bytes);
//! let run = sizes.find("run")?;
//! assert_eq!((run.bytes, run.retained), (5, 8));
//! assert_eq!(sizes.why(sizes.find("leaf")?).chain, ["export \"run\"", "run", "leaf"]);
//! # Ok::<(), phial::wasm::Error>(())
//! ```

mod difference;
mod retention;
mod tables;
mod treemap;

pub use difference::{Change, Difference};
pub use retention::Why;
pub use tables::Order;

use brotli::enc::BrotliEncoderParams;
use phial_wasm::anatomy::Anatomy;
use phial_wasm::{Candidate, Error, choose};
use rayon::prelude::*;
use retention::Retention;
use serde::Serialize;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

/// Brotli's quality for a file or a section, and for a function. The higher one takes milliseconds
/// to start, and gains little on a few kilobytes.
const QUALITY: i32 = 9;
const FUNCTION_QUALITY: i32 = 4;

/// What to measure.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Also compress the file, and each section and function alone, with Brotli.
    pub compressed: bool,
}

/// The sizes of a module or a component. It serializes as the JSON of `phial size`.
#[derive(Debug, Serialize)]
pub struct Sizes {
    /// The size of the binary.
    pub bytes: usize,
    /// That after Brotli, if it was asked for.
    pub compressed: Option<usize>,
    /// The sections, largest first. Their bytes add up to the binary's.
    pub sections: Vec<Section>,
    /// The functions that have a body, largest first.
    pub functions: Vec<Function>,
    #[serde(skip)]
    retention: Retention,
}

/// All the sections of one name.
#[derive(Clone, Debug, Serialize)]
pub struct Section {
    /// Such as `code` or `custom "name"`.
    pub name: String,
    /// Their size, with their headers.
    pub bytes: usize,
    /// Their size when they are compressed alone.
    pub compressed: Option<usize>,
}

/// A function that has a body.
#[derive(Clone, Debug, Serialize)]
pub struct Function {
    /// Its name, demangled; `func[INDEX]` if it has none.
    pub name: String,
    /// Its name as the module spells it.
    pub symbol: Option<String>,
    /// The number of its core module in a component, or else 0.
    pub module: usize,
    /// Its index in that module.
    pub index: u32,
    /// The size of its body, with the length before it.
    pub bytes: usize,
    /// That when it is compressed alone.
    pub compressed: Option<usize>,
    /// Its bytes, and those of every function that is reached only through it.
    pub retained: usize,
    /// The nearest thing that every path from the host to it passes; `None` if there is no path.
    pub kept_by: Option<String>,
    #[serde(skip)]
    node: u32,
}

impl Sizes {
    /// Measures a module or a component, given as binary or as text.
    pub fn of(input: &[u8], options: &Options) -> Result<Sizes, Error> {
        let Anatomy { binary, sections, nodes } = Anatomy::read(input)?;
        let retention = Retention::new(nodes);
        let compress = |bytes: &[u8], quality| options.compressed.then(|| brotli(bytes, quality));

        let mut by_name = BTreeMap::<String, Vec<Range<usize>>>::new();
        sections.into_iter().for_each(|(name, range)| by_name.entry(name).or_default().push(range));
        let section = |(name, ranges): (String, Vec<Range<usize>>)| {
            let bytes: Cow<[u8]> = match &ranges[..] {
                [only] => binary[only.clone()].into(),
                _ => ranges.into_iter().flat_map(|range| &binary[range]).copied().collect(),
            };
            Section { name, bytes: bytes.len(), compressed: compress(&bytes, QUALITY) }
        };
        let function = |node: u32| {
            let own = retention.node(node).function.as_ref()?;
            Some(Function {
                name: retention.node(node).name.clone(),
                symbol: own.symbol.clone(),
                module: own.module,
                index: own.index,
                bytes: own.bytes.len(),
                compressed: compress(&binary[own.bytes.clone()], FUNCTION_QUALITY),
                retained: retention.retained(node),
                kept_by: retention.keeper(node).map(String::from),
                node,
            })
        };
        let (compressed, (mut sections, mut functions)): (_, (Vec<_>, Vec<_>)) = rayon::join(
            || compress(&binary, QUALITY),
            || {
                let sections = by_name.into_par_iter().map(section).collect();
                (sections, retention.ids().into_par_iter().filter_map(function).collect())
            },
        );
        sections.sort_by_key(|section| Reverse(section.bytes));
        functions.sort_by_key(|function| Reverse(function.bytes));
        Ok(Sizes { bytes: binary.len(), compressed, sections, functions, retention })
    }

    /// The function that `wanted` selects, as [`choose`] reads it.
    pub fn find(&self, wanted: &str) -> Result<&Function, Error> {
        let definitions =
            self.functions.iter().flat_map(|it| &self.retention.node(it.node).function);
        let candidates: Vec<_> = definitions
            .map(|it| Candidate {
                index: it.index,
                symbol: it.symbol.as_deref(),
                exports: &it.exports,
            })
            .collect();
        Ok(&self.functions[choose(wanted, &candidates)?])
    }
}

/// The size of `bytes` after Brotli, unless they would be better left as they are.
fn brotli(mut bytes: &[u8], quality: i32) -> usize {
    let size_hint = bytes.len();
    // A window no larger than the input keeps the encoder's tables small.
    let lgwin = (size_hint + 16).next_power_of_two().ilog2().clamp(10, 22) as i32;
    let parameters = BrotliEncoderParams { quality, lgwin, size_hint, ..Default::default() };
    let written = brotli::BrotliCompress(&mut bytes, &mut std::io::sink(), &parameters);
    written.expect("a slice and a sink do not fail").min(size_hint)
}
