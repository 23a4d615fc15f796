//! The interference graph. It is quadratic, so no pass uses it: it is built only to be shown.

use crate::out_of_ssa::Webs;
use crate::to_variables::timeline;
use phial_ir::{Function, Value};

/// Each value that needs a variable, with the others that are live at some point where it is and hold
/// something else. It gives up once more than `limit` pairs are live together.
pub fn interference(f: &Function, limit: usize) -> Option<Vec<(Value, Vec<Value>)>> {
    let webs = Webs::new(f, timeline(f, |_, _, _| {}));
    let mut ranges: Vec<_> = webs
        .all()
        .flat_map(|web| webs.ranges(web).as_slice().iter().map(move |&range| (range, web)))
        .collect();
    ranges.sort_by_key(|(range, _)| range.start);
    let (mut neighbours, mut pairs) = (vec![Vec::new(); webs.bound()], 0);
    let mut open = ranges[..0].to_vec();
    for &(range, web) in &ranges {
        open.retain(|(other, _)| other.end > range.start);
        pairs += open.len();
        if pairs > limit {
            return None;
        }
        for &(_, other) in open.iter().filter(|(other, _)| other.content != range.content) {
            neighbours[web as usize].push(other);
            neighbours[other as usize].push(web);
        }
        open.push((range, web));
    }
    let rows = webs.all().zip(neighbours).map(|(web, mut others)| {
        others.sort_unstable();
        others.dedup();
        (webs.leader(web), others.into_iter().map(|other| webs.leader(other)).collect())
    });
    Some(rows.collect())
}
