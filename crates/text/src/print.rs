//! Printing a program as text that reads back with the same meaning.

use crate::versions::{is_versioned, reaching_versions};
use crate::{Line, Listing, Program};
use phial_ir::analysis::DomTree;
use phial_ir::{Block, Op, Value};
use std::fmt::{self, Display, Formatter};

/// Comments start in this column, where the statement leaves room.
const COMMENT_COLUMN: usize = 27;

impl Display for Program {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (i, procedure) in self.procedures.iter().enumerate() {
            if i > 0 {
                writeln!(out)?;
            }
            Listing::new(self, procedure).fmt(out)?;
        }
        Ok(())
    }
}

/// With `{:#}`, every block shows its label.
impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let printer = Printer::new(self, out.alternate());
        let Some(name) = &self.procedure.name else { return printer.body(out) };
        let params = self.params().take(self.procedure.declared).map(|param| self.operand(param));
        writeln!(out, "func {name}({}) {{", params.collect::<Vec<_>>().join(", "))?;
        printer.body(out)?;
        writeln!(out, "}}")
    }
}

struct Printer<'a> {
    listing: &'a Listing<'a>,
    labels_all: bool,
    /// The dominators, if this is a fragment that will read back as SSA text.
    ssa: Option<DomTree>,
}

impl<'a> Printer<'a> {
    fn new(listing: &'a Listing<'a>, labels_all: bool) -> Printer<'a> {
        let f = listing.f;
        let statements = || f.blocks().flat_map(|block| listing.statements(block));
        let is_phi = |value: Value| f[value].op == Op::Phi && f.args(value).len() > 1;
        let gated = listing.procedure.gates.is_some();
        let reads_as_ssa = !listing.procedure.exits.is_empty()
            && !f.uses_variables()
            && (statements()
                .filter_map(|v| listing.holder(v))
                .all(|name| is_versioned(listing.spelling(name)))
                || (!gated && statements().any(is_phi)));
        Printer { listing, labels_all, ssa: reads_as_ssa.then(|| DomTree::new(f)) }
    }

    fn body(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (listing, f) = (self.listing, self.listing.f);
        let blocks = || f.blocks().filter(|&block| !self.is_inlined(block));
        let is_indented =
            listing.procedure.name.is_some() || blocks().any(|block| self.shows_label(block));
        let indent = if is_indented { "    " } else { "" };
        let mut is_empty = true;
        for block in blocks() {
            if self.shows_label(block) {
                writeln!(out, "{}:", listing.label(block))?;
            }
            for Line { value, text } in self.lines(block) {
                match listing.procedure.notes.get(&value) {
                    Some(note) => writeln!(out, "{indent}{text:COMMENT_COLUMN$} // {note}")?,
                    None => writeln!(out, "{indent}{text}")?,
                }
                is_empty = false;
            }
        }
        if is_empty { writeln!(out, "{indent}yield") } else { Ok(()) }
    }

    fn lines(&self, block: Block) -> Vec<Line> {
        let (listing, f, next) = (self.listing, self.listing.f, block.next());
        let value = f.terminator(block);
        let ending = if self.is_inlined(next) {
            let leaving = f.preds(next)[0].index as usize;
            let exit = self.lines(next).remove(0).text;
            let onward = f.succs(block)[1 - leaving].block;
            let goto = (onward != next.next()).then(|| listing.goto(block, 1 - leaving));
            [Some(format!("if ({}) {exit}", listing.condition(block, leaving))), goto]
        } else if f[value].op == Op::Exit && self.goes_without_saying(block) {
            let label = listing.procedure.exits[f[value].imm as usize].label.as_ref();
            [label.map(|label| format!("goto {label}")), None]
        } else {
            return listing.lines(block);
        };
        let mut lines = listing.body_lines(block);
        lines.extend(ending.into_iter().flatten().map(|text| Line { value, text }));
        lines
    }

    /// Whether `block` is only a jump out of the fragment, written as part of the branch before it.
    fn is_inlined(&self, block: Block) -> bool {
        let (listing, f) = (self.listing, self.listing.f);
        if self.labels_all || block.as_u32() as usize >= f.block_count() {
            return false;
        }
        let (&[edge], exit) = (f.preds(block), f.terminator(block)) else { return false };
        f[exit].op == Op::Exit
            && listing.procedure.exits[f[exit].imm as usize].label.is_some()
            && edge.block.next() == block
            && f[f.terminator(edge.block)].op == Op::Branch
            && listing.statements(block).eq([exit])
            && !listing.procedure.names.has_written_label(f, block)
    }

    fn shows_label(&self, block: Block) -> bool {
        let f = self.listing.f;
        let is_fallen_into = match *f.preds(block) {
            [] => block == Block::ENTRY,
            [edge] => {
                let next = edge.block.next();
                matches!(f[f.terminator(edge.block)].op, Op::Jump | Op::Branch)
                    && block == if self.is_inlined(next) { next.next() } else { next }
            }
            _ => false,
        };
        self.labels_all
            || !is_fallen_into
            || self.listing.procedure.names.has_written_label(f, block)
    }

    /// Whether a reader would find the values that the exit of `block` yields, with no `yield`.
    fn goes_without_saying(&self, block: Block) -> bool {
        let (listing, f) = (self.listing, self.listing.f);
        let terminator = f.terminator(block);
        let exit = &listing.procedure.exits[f[terminator].imm as usize];
        let is_last = block.next().as_u32() as usize == f.block_count();
        let Some(doms) =
            self.ssa.as_ref().filter(|_| !exit.is_explicit && (exit.label.is_some() || is_last))
        else {
            return false;
        };
        let named = |value| Some((listing.spelling(listing.holder(value)?), value));
        let found =
            reaching_versions(doms, block, |block| listing.statements(block).filter_map(named));
        found.into_iter().eq(exit
            .yields
            .iter()
            .map(String::as_str)
            .zip(f.args(terminator).iter().copied()))
    }
}
