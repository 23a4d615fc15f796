//! A fragment that starts with a phi, and so leaves out the blocks that lead to it.
//!
//! It gets an input, `edge`, that says which operand arrives: 1 for the first, and so on.

use super::Parser;
use crate::syntax::{Edges, Label, Node, Statement};
use phial_ir::Op;

/// The first of these that the text does not use names the input.
const NAMES: [&str; 2] = ["edge", "_edge"];

impl Parser<'_> {
    /// Puts a branch in front of the current body for each edge that its first phi lacks.
    pub(super) fn add_missing_entries(&mut self) {
        let (label, phi, span) = match &self.body.statements[..] {
            [(Statement::Label(label), _), (phi, span), ..] => (Some(*label), phi, *span),
            [(phi, span), ..] => (None, phi, *span),
            [] => return,
        };
        let count = match phi {
            Statement::Phi(_, operands, edges) if matches!(**edges, Edges::InTextOrder) => {
                operands.len()
            }
            _ => return,
        };
        let is_used = |name: &&str| self.tokens.iter().any(|&token| self.text(token) == *name);
        let is_whole = self.body.returns() || label.is_some_and(|label| self.body.jumps_to(label));
        let Some(name) = NAMES.into_iter().find(|name| !is_whole && !is_used(name)) else { return };

        self.syntax.edge_input = Some(name);
        let target = label.unwrap_or(Label::After(u32::MAX));
        let fragment = std::mem::take(&mut self.body.statements);
        for number in 1..count as u64 {
            let (edge, number) =
                (self.node(Node::Variable(name), span), self.node(Node::Number(number), span));
            let condition = self.node(Node::Binary(Op::WordEq, edge, number), span);
            self.emit(Statement::Branch { condition, when: true, target }, span);
        }
        self.emit(Statement::Goto(target), span);
        if label.is_none() {
            self.emit(Statement::Label(target), span);
        }
        self.body.statements.extend(fragment);
    }
}
