//! The statements of a frame, with the SSA value that each name in them holds.
//!
//! Outside SSA form a name holds many values. An instruction keeps its number through construction
//! and destruction, so the nearest frame in SSA form says which one it is in each statement.

use super::model::{Part, Row, ValueId};
use phial_ir::{Block, Op, Value};
use phial_passes::Event;
use phial_text::Listing;
use rustc_hash::FxHashMap;

/// Makes the rows of one frame.
pub(super) struct Rows<'a> {
    pub listing: &'a Listing<'a>,
    /// The nearest frame in SSA form, which may be the same one.
    pub ssa: &'a Listing<'a>,
    /// The [`ValueId`] of value 0.
    pub base: ValueId,
    pub line_of: &'a dyn Fn(u32) -> Option<usize>,
    /// What each copy that the step has made writes and reads.
    pub copies: FxHashMap<Value, (Value, Value)>,
}

/// See [`Rows::copies`].
pub(super) fn copies(events: &[Event]) -> FxHashMap<Value, (Value, Value)> {
    let moved = |event: &Event| match *event {
        Event::Moved { copy, value, .. } => Some((copy, (value, value))),
        _ => None,
    };
    let mut copies: FxHashMap<_, _> = events.iter().filter_map(moved).collect();
    for event in events {
        let (copy, pair) = match *event {
            Event::PhiCopied { copy, phi, source, .. } => (copy, [phi, source]),
            Event::CycleBroken { copy, source, .. } => (copy, [source, source]),
            _ => continue,
        };
        let [written, read] = pair.map(|value| copies.get(&value).map_or(value, |moved| moved.0));
        copies.insert(copy, (written, read));
    }
    copies
}

impl Rows<'_> {
    pub fn id(&self, value: Value) -> ValueId {
        self.base + value.as_u32() as usize
    }

    fn spelling(&self, value: Value) -> Option<&str> {
        Some(self.listing.spelling(self.listing.holder(value)?))
    }

    /// The row that defines the parameters.
    pub fn heading(&self, title: &str) -> Row {
        let mut parts = vec![Part::Text(format!("func {title}("))];
        for (i, param) in self.listing.params().enumerate() {
            parts.extend((i > 0).then(|| Part::Text(", ".into())));
            parts.push(Part::Name(self.listing.operand(param), self.id(param), true));
        }
        parts.push(Part::Text(")".into()));
        Row { parts, ..Row::default() }
    }

    /// A block's label and its statements, each with its instruction.
    pub fn block(&self, block: Block) -> Vec<(Row, Option<Value>)> {
        let label = Row::plain(format!("{}:", self.listing.label(block)), None);
        let lines = self.listing.lines(block).into_iter();
        let statements = lines.map(|line| (self.row(line.value, &line.text), Some(line.value)));
        [(label, None)].into_iter().chain(statements).collect()
    }

    fn row(&self, value: Value, text: &str) -> Row {
        let f = self.listing.function();
        let (mut parts, mut plain, mut rest) = (Vec::new(), String::from("  "), text);
        let copy = self.copies.get(&value).copied();
        let written = copy.map_or(value, |(written, _)| written);
        if let Some(name) = self.spelling(value).filter(|name| text.starts_with(name)) {
            parts.push(Part::Text(std::mem::take(&mut plain)));
            parts.push(Part::Name(name.into(), self.id(written), true));
            rest = &text[name.len()..];
        }
        let mut reads = FxHashMap::default();
        match copy {
            Some((_, read)) => reads.extend(self.spelling(f.args(value)[0]).zip(Some(read))),
            None => self.pair_operands(value, value, &mut reads),
        }
        let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '$' | '\'');
        while let Some(first) = rest.chars().next() {
            let end = rest.find(|c| is_in_name(c) != is_in_name(first)).unwrap_or(rest.len());
            let word;
            (word, rest) = rest.split_at(end);
            match reads.get(word) {
                Some(&read) => {
                    parts.push(Part::Text(std::mem::take(&mut plain)));
                    parts.push(Part::Name(word.into(), self.id(read), false));
                }
                None => plain += word,
            }
        }
        parts.extend((!plain.is_empty()).then_some(Part::Text(plain)));
        // A copy that has no line of its own takes that of its value.
        let line = [value, written].into_iter().find_map(|it| (self.line_of)(f.origins[it]));
        Row { parts, value: Some(self.id(value)), line }
    }

    /// Adds each name that `own` reads, with the operand that `twin` has there in SSA form.
    fn pair_operands<'s>(&'s self, own: Value, twin: Value, reads: &mut FxHashMap<&'s str, Value>) {
        let (f, ssa) = (self.listing.function(), self.ssa.function());
        let twins = if (twin.as_u32() as usize) < ssa.value_count() { ssa.args(twin) } else { &[] };
        let is_alike = twins.len() == f.args(own).len();
        for (i, &arg) in f.args(own).iter().enumerate() {
            let twin = if is_alike { twins[i] } else { arg };
            match self.spelling(arg) {
                Some(name) if is_alike || f[arg].op != Op::GetVar => _ = reads.insert(name, twin),
                Some(_) => {}
                // Only a comparison in a branch is written in place and has operands.
                None => self.pair_operands(arg, twin, reads),
            }
        }
    }
}
