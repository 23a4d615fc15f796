//! How a name and a version number make one word: `x` and 2 make `x2`, and `t1` and 2 make `t1_2`.

use phial_ir::Block;
use phial_ir::analysis::DomTree;
use rustc_hash::FxHashMap;

/// The stem of the names that hold the parts of a nested expression.
pub(crate) const TEMPORARY: &str = "_t";

/// A name's stem and its number. A number too long to count up to is left in the stem.
pub(crate) fn split(name: &str) -> (&str, Option<u64>) {
    const MAX_DIGITS: usize = 18;
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    match name[stem.len()..].parse() {
        Ok(number) if name.len() - stem.len() <= MAX_DIGITS => (stem, Some(number)),
        _ => (name, None),
    }
}

pub(crate) fn is_versioned(name: &str) -> bool {
    split(name).1.is_some()
}

/// The name that `name` is a version of; itself if it has no number.
pub(crate) fn base(name: &str) -> &str {
    match split(name) {
        (stem, Some(_)) => stem.strip_suffix('_').filter(|base| !base.is_empty()).unwrap_or(stem),
        (_, None) => name,
    }
}

pub(crate) fn is_temporary(name: &str) -> bool {
    matches!(split(name), (TEMPORARY, Some(_)))
}

/// For each base name in order, its last version that is defined on every path to the end of `block`.
/// `defined` gives the definitions of a block in order.
pub(crate) fn reaching_versions<'a, T, I: DoubleEndedIterator<Item = (&'a str, T)>>(
    doms: &DomTree,
    block: Block,
    defined: impl Fn(Block) -> I,
) -> Vec<(&'a str, T)> {
    let mut versions = FxHashMap::default();
    for block in std::iter::successors(Some(block), |&block| doms.idom(block)) {
        for (name, version) in defined(block).rev().filter(|(name, _)| !is_temporary(name)) {
            versions.entry(base(name)).or_insert(version);
        }
    }
    let mut versions: Vec<_> = versions.into_iter().collect();
    versions.sort_unstable_by_key(|&(name, _)| name);
    versions
}

#[test]
fn a_version_leads_back_to_its_name() {
    for (version, name) in [("x12", "x"), ("t1_2", "t1"), ("x_1", "x"), ("x__1", "x_"), ("x", "x")]
    {
        assert_eq!(base(version), name);
    }
}
