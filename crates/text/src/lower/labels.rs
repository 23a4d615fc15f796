//! The block that each label stands for, and what a missing label means.

use crate::error::{Error, Span, distance, nearest};
use crate::syntax::{Body, Label, Statement};
use phial_ir::{Block, Builder};
use rustc_hash::FxHashMap;

/// A fragment may jump out at this many places.
const MAX_EXITS: usize = 1000;

pub(super) struct Labels<'a> {
    /// Each label's block, and whether that block starts at the label.
    blocks: FxHashMap<Label<'a>, (Block, bool)>,
    /// The written labels in text order, as `BlockData::label` numbers them.
    pub written: Vec<&'a str>,
    /// Whether a missing label is an exit.
    allows_exits: bool,
    exits: usize,
}

impl<'a> Labels<'a> {
    pub fn new(b: &mut Builder, body: &Body<'a>, allows_exits: bool) -> Result<Labels<'a>, Error> {
        let mut labels =
            Labels { blocks: FxHashMap::default(), written: Vec::new(), allows_exits, exits: 0 };
        for (position, (statement, span)) in body.statements.iter().enumerate() {
            let &Statement::Label(label @ Label::Written(name)) = statement else { continue };
            let is_entry = position == 0 && !body.jumps_to(label);
            let block = if is_entry { Block::ENTRY } else { b.block() };
            if labels.blocks.insert(label, (block, true)).is_some() {
                return Err(span.error(format!("the label `{name}` is defined twice")));
            }
            b.func_mut()[block].label = Some(labels.written.len() as u32);
            labels.written.push(name);
        }
        // Statements that end together share one join, so that a phi there sees all their arms.
        let mut next = None;
        for (statement, _) in body.statements.iter().rev() {
            if let &Statement::Label(label @ (Label::After(_) | Label::Head(_))) = statement {
                let shared = match (label, next) {
                    (Label::Head(_), _) | (_, Some(&Statement::Label(Label::Head(_)))) => None,
                    (_, Some(Statement::Label(to) | Statement::Goto(to @ Label::After(_)))) => {
                        Some((labels.blocks[to].0, false))
                    }
                    _ => None,
                };
                labels.blocks.insert(label, shared.unwrap_or_else(|| (b.block(), true)));
            }
            next = Some(statement);
        }
        Ok(labels)
    }

    /// The block that starts at `label`, unless it shares a later one.
    pub fn started_by(&self, label: Label<'a>) -> Option<Block> {
        self.blocks.get(&label).and_then(|&(block, starts)| starts.then_some(block))
    }

    /// Where a jump to `label` goes: to a block, or out by the exit of that name.
    pub fn block(&mut self, label: Label<'a>, span: Span) -> Result<Result<Block, &'a str>, Error> {
        if let Some(&(block, _)) = self.blocks.get(&label) {
            return Ok(Ok(block));
        }
        let Label::Written(name) = label else { unreachable!("the parser places its own labels") };
        let mut written = self.written.iter().copied();
        let missing = || span.error(format!("there is no label `{name}`"));
        if !self.allows_exits {
            return Err(missing().suggest(nearest(name, written)));
        }
        if let Some(meant) = written.find(|label| is_slip(name, label)) {
            return Err(missing().suggest(Some(meant)));
        }
        self.exits += 1;
        if self.exits > MAX_EXITS {
            return Err(
                span.error(format!("a fragment may jump out at no more than {MAX_EXITS} places"))
            );
        }
        Ok(Err(name))
    }
}

/// Whether one label is probably the other, mistyped. `L1` and `L2` are different labels.
fn is_slip(a: &str, b: &str) -> bool {
    let split = |name: &'_ str| name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let ((a, a_number), (b, b_number)) = (a.split_at(split(a)), b.split_at(split(b)));
    let allowed = match a.chars().count().max(b.chars().count()) {
        0..3 => 0,
        3..7 => 1,
        _ => 2,
    };
    a_number == b_number && distance(a, b) <= allowed
}
