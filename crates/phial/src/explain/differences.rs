//! What a pass changed without reporting it, found by comparing the function before and after.

use super::{Account, Reason, reason};
use phial_ir::{Op, Value};
use phial_passes::Event;
use rustc_hash::FxHashSet;

impl Account<'_> {
    /// The blocks and statements that went or changed, where no event has said so.
    pub(super) fn differences(&self) -> Vec<Reason> {
        let (before, after) = (&self.before, &self.after);
        let replaced: FxHashSet<Value> = (self.records.iter())
            .filter_map(|record| {
                if let Event::Replaced { value, .. } = record.event { Some(value) } else { None }
            })
            .collect();
        let labels: FxHashSet<_> = after.f.blocks().map(|block| after.f[block].label).collect();
        let marks = self.records.iter().any(|record| matches!(record.event, Event::Live { .. }));
        let mut reasons = Vec::new();
        for block in before.f.blocks() {
            if !labels.contains(&before.f[block].label) {
                let is_merged = before.f.values(block).any(|value| after.home(value).is_some());
                let how = if is_merged {
                    "joins its only predecessor"
                } else {
                    "goes, as no edge leads there now"
                };
                reasons.push(reason(None, format!("{} {how}", before.listing.label(block))));
            }
            for value in before.listing.statements(block).filter(|value| !replaced.contains(value))
            {
                if before.is_same_in(after, value) {
                    continue;
                }
                let old = before.statement(value).unwrap_or_default();
                // A jump reads differently when only the blocks around it have changed.
                let is_same_jump = || {
                    before.f[value].op.is_terminator()
                        && after.operation(value) == before.operation(value)
                };
                match after.statement(value) {
                    Some(new) if new != old && !is_same_jump() => {
                        reasons.push(reason(value, format!("`{old}` becomes `{new}`")))
                    }
                    None if marks && before.f[value].op != Op::Jump => {
                        reasons
                            .push(reason(value, format!("`{old}` is dead: nothing live needs it")));
                    }
                    _ => {}
                }
            }
        }
        reasons
    }
}
