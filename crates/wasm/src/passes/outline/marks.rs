//! What outlining does to debug information, in the function that a region leaves.

use super::helper::{Call, Helper, Slot};
use super::region::Region;
use super::token::Kind;
use crate::code::{Code, Decoder, Instr, Mark, Origin};
use phial_ir::Effects;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

/// For each local, the regions that wrote it and whose helpers do not hand the value back, as runs
/// of serial numbers in order.
#[derive(Default)]
pub(super) struct Losses(FxHashMap<u32, Vec<RangeInclusive<u32>>>);

impl Losses {
    /// Notes the writes that a region takes with it, and gives the mark for the call in its place. That
    /// has a line only if just one instruction of the region can show in a stack trace.
    pub fn replace(
        &mut self,
        code: &Code,
        region: &Region<'_>,
        helper: &Helper,
        call: &Call,
    ) -> Mark {
        let span = region.span(0, helper.len);
        let next = code.marks.get(code.marks.partition_point(|m| (m.offset as usize) < span.end));
        let serial = code.mark_at(span.start).map_or(0, |mark| mark.serial);
        let serials = serial..=next.map_or(u32::MAX, |mark| mark.serial);
        let mut exits = Vec::new();
        for (position, &slot) in (0..).zip(&helper.slots) {
            let token = region.token(position);
            if let (Slot::Variable(variable), Kind::Set) = (slot, token.kind)
                && (call.outputs >> variable & 1 == 0 || helper.exit.is_some())
            {
                self.0.entry(token.index.into()).or_default().push(serials.clone());
            }
            if let Instr::Op(inst) = Decoder::new(region.text(position)).next()
                && inst.effects.intersects(Effects::EXITS)
            {
                exits.push(code.mark_at(token.offset()).map_or(Origin::NONE, |m| m.origin));
            }
        }
        Mark { serial, ..Mark::at(if let [only] = exits[..] { only } else { Origin::NONE }) }
    }

    /// Drops the bindings to the values that are no longer written.
    pub fn apply(self, mut code: Code) -> Code {
        code.unbind(|local, since| {
            self.0.get(&local).is_some_and(|runs| {
                since.is_none_or(|since| {
                    let next = runs.get(runs.partition_point(|run| *run.end() < since));
                    next.is_some_and(|run| run.contains(&since))
                })
            })
        });
        code
    }
}
