//! From the frames to the data of the page: what each step changed, and its analyses.

use super::model::{Code, Page, Part, Row, Step, ValueId};
use super::rows::{Rows, copies};
use super::{Error, Exploration, Frame, Homes, Ir, Picture, flow};
use crate::Reason;
use crate::session::location_name;
use imara_diff::{Algorithm, Diff, InternedInput};
use phial_passes::Event;
use phial_text::{Listing, Program};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// How many reasons a step keeps. Those about the lines that it changed go first.
const MAX_REASONS: usize = 20_000;

/// `line_of` gives the line of `source` for an origin.
pub(super) fn render(
    title: &str,
    source: Vec<String>,
    line_of: &dyn Fn(u32) -> Option<usize>,
    program: &Program,
    frames: Vec<Frame>,
    homes: Homes,
) -> Result<Exploration, Error> {
    let irs: Vec<&Ir> = frames.iter().filter_map(Frame::ir).collect();
    let stride = irs.iter().map(|ir| ir.procedure.body.value_count()).max().unwrap_or(0);
    let homes = homes.into_iter().map(|((trip, v), at)| (trip * stride + v.as_u32() as usize, at));
    let mut renderer = Renderer {
        program,
        line_of,
        stride,
        takes_homes: homes.len() == 0,
        homes: homes.collect(),
        numbers: FxHashMap::default(),
        latest: source.into_iter().zip(0..).map(|(text, i)| Row::plain(text, Some(i))).collect(),
        trip: None,
    };
    let source = renderer.intern();
    let mut steps = Vec::new();
    for (position, frame) in frames.iter().enumerate() {
        let (code, touched) = renderer.code(&frames, position)?.unzip();
        let base = frame.ir().map_or(0, |ir| ir.trip * stride);
        let reasons = select(&frame.reasons, base, &touched.unwrap_or_default());
        let (name, summary) = (frame.name.into(), frame.summary.clone());
        steps.push(Step {
            name,
            summary,
            omitted: frame.reasons.len() - reasons.len(),
            reasons,
            code,
        });
    }
    let mut rows = vec![Row::default(); renderer.numbers.len()];
    renderer.numbers.into_iter().for_each(|(row, number)| rows[number] = row);
    let homes = renderer.homes.into_iter().collect();
    Ok(Exploration(Page { title: title.into(), rows, source, steps, homes }))
}

impl Frame {
    fn ir(&self) -> Option<&Ir> {
        if let Picture::Ir(ir) = &self.picture { Some(ir) } else { None }
    }
}

struct Renderer<'a> {
    program: &'a Program,
    line_of: &'a dyn Fn(u32) -> Option<usize>,
    /// How far apart the values of two trips are numbered.
    stride: usize,
    /// Whether the homes are the names that the values get when they leave SSA form.
    takes_homes: bool,
    homes: BTreeMap<ValueId, String>,
    numbers: FxHashMap<Row, usize>,
    /// The code before the frame at hand, and its trip.
    latest: Vec<Row>,
    trip: Option<usize>,
}

impl Renderer<'_> {
    /// The numbers of the latest rows.
    fn intern(&mut self) -> Vec<usize> {
        let number = |row: &Row| {
            let next = self.numbers.len();
            self.numbers
                .get(row)
                .copied()
                .unwrap_or_else(|| *self.numbers.entry(row.clone()).or_insert(next))
        };
        self.latest.iter().map(number).collect()
    }

    /// The code of a frame and the instructions of the rows that differ, unless none does.
    fn code(
        &mut self,
        frames: &[Frame],
        position: usize,
    ) -> Result<Option<(Code, FxHashSet<ValueId>)>, Error> {
        let (rows, mut code, is_edit) = match &frames[position].picture {
            Picture::Same => return Ok(None),
            Picture::Text { lines, is_edit } => {
                let row =
                    |(text, at): &(String, u32)| Row::plain(text.clone(), (self.line_of)(*at));
                (lines.iter().map(row).collect(), Code::default(), *is_edit)
            }
            Picture::Ir(ir) => {
                let Some((rows, code)) = self.ir(ir, frames, position)? else { return Ok(None) };
                (rows, code, self.trip == Some(ir.trip))
            }
        };
        let mut touched = FxHashSet::default();
        if is_edit {
            let hunks = hunks(&self.latest, &rows);
            if hunks.is_empty() {
                return Ok(None);
            }
            for [a, b, c, d] in hunks.iter().map(|hunk| hunk.map(|i| i as usize)) {
                touched.extend(self.latest[a..b].iter().chain(&rows[c..d]).filter_map(|r| r.value));
            }
            code.hunks = Some(hunks);
        }
        (self.latest, self.trip) = (rows, code.trip);
        code.rows = self.intern();
        Ok(Some((code, touched)))
    }

    /// The rows of a frame and their analyses, unless they are the latest rows again.
    fn ir(
        &mut self,
        ir: &Ir,
        frames: &[Frame],
        position: usize,
    ) -> Result<Option<(Vec<Row>, Code)>, Error> {
        let f = &ir.procedure.body;
        let is_ssa = |other: &&Ir| other.trip == ir.trip && !other.procedure.body.uses_variables();
        let (before, after) = frames.split_at(position + 1);
        let earlier = before.iter().rev().filter_map(Frame::ir).find(is_ssa);
        let ssa = earlier.or_else(|| after.iter().filter_map(Frame::ir).find(is_ssa)).unwrap_or(ir);
        let [listing, ssa] = [ir, ssa].map(|ir| Listing::new(self.program, &ir.procedure));
        let (base, line_of, copies) = (ir.trip * self.stride, self.line_of, copies(&ir.events));
        let maker = Rows { listing: &listing, ssa: &ssa, base, line_of, copies };

        let (mut rows, mut values) = (vec![maker.heading(ir.procedure.title())], vec![None]);
        let mut starts = Vec::new();
        for block in f.blocks() {
            starts.push(rows.len());
            for (row, value) in maker.block(block) {
                rows.push(row);
                values.push(value);
            }
        }
        if self.takes_homes && earlier.is_some() && f.uses_variables() {
            self.take_homes(ir, &maker, &rows);
        }
        if self.trip == Some(ir.trip) && rows == self.latest {
            return Ok(None);
        }
        let (blocks, ranges) =
            (flow::blocks(&listing, &starts)?, flow::ranges(&maker, &starts, &values)?);
        Ok(Some((rows, Code { trip: Some(ir.trip), blocks, ranges, ..Code::default() })))
    }

    /// A value's home is where it is first written, unless it is then spilled. A coalesced phi is
    /// never written, and has the home of what it was merged with.
    fn take_homes(&mut self, ir: &Ir, maker: &Rows, rows: &[Row]) {
        let mut previous = None;
        for part in rows.iter().flat_map(|row| &row.parts) {
            if let Part::Name(name, value, true) = part
                && (previous.replace(value) == Some(value) || !self.homes.contains_key(value))
            {
                self.homes.insert(*value, name.clone());
            }
        }
        let mut partners = FxHashMap::<ValueId, Vec<ValueId>>::default();
        for event in &ir.events {
            match *event {
                Event::Located { value, location } => {
                    let name = || location_name(&ir.procedure, location);
                    self.homes.entry(maker.id(value)).or_insert_with(name);
                }
                Event::Coalescing { phi, source, merged: true } => {
                    partners.entry(maker.id(phi)).or_default().push(maker.id(source));
                    partners.entry(maker.id(source)).or_default().push(maker.id(phi));
                }
                _ => {}
            }
        }
        let mut pending: Vec<ValueId> = self.homes.keys().copied().collect();
        while let Some(value) = pending.pop() {
            let home = self.homes[&value].clone();
            for partner in partners.remove(&value).into_iter().flatten() {
                self.homes.entry(partner).or_insert_with(|| home.clone());
                pending.push(partner);
            }
        }
    }
}

fn hunks(before: &[Row], after: &[Row]) -> Vec<[u32; 4]> {
    let mut input = InternedInput::default();
    input.update_before(before.iter().map(Row::text));
    input.update_after(after.iter().map(Row::text));
    // Nearly every line is unique, which makes the histogram algorithm slow and no better.
    let diff = Diff::compute(Algorithm::Myers, &input);
    diff.hunks().map(|it| [it.before.start, it.before.end, it.after.start, it.after.end]).collect()
}

/// At most [`MAX_REASONS`] of the reasons, in their order.
fn select(
    reasons: &[Reason],
    base: ValueId,
    touched: &FxHashSet<ValueId>,
) -> Vec<(Option<ValueId>, String)> {
    let id = |i: usize| reasons[i].value.map(|value| base + value.as_u32() as usize);
    let mut kept: Vec<usize> = (0..reasons.len()).collect();
    kept.sort_by_key(|&i| !id(i).is_some_and(|id| touched.contains(&id)));
    kept.truncate(MAX_REASONS);
    kept.sort_unstable();
    kept.into_iter().map(|i| (id(i), reasons[i].text.clone())).collect()
}
