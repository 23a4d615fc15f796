//! Prints statements.

use super::{CONDITIONAL, Printer};
use crate::c::syntax::{Binary, Expr, Kind, Loop, Stmt};
use phial_ir::Block;
use std::fmt::Write;

impl Printer {
    pub fn indent(&mut self, depth: usize) {
        self.text.extend(std::iter::repeat_n("    ", depth));
    }

    fn label(&mut self, block: Block) -> usize {
        let next = self.labels.len() + 1;
        *self.labels.entry(block).or_insert(next)
    }

    pub fn stmts(&mut self, stmts: &[Stmt], depth: usize) {
        for (i, stmt) in stmts.iter().enumerate() {
            if let Stmt::Label(block) = *stmt {
                // Before C23, a label must have a statement after it.
                let is_bare = matches!(stmts.get(i + 1), None | Some(Stmt::Declare(..)));
                let label = self.label(block);
                self.indent(depth - 1);
                _ = writeln!(self.text, "label{label}:{}", if is_bare { ";" } else { "" });
                continue;
            }
            self.indent(depth);
            self.stmt(stmt, depth);
            self.text.push('\n');
        }
    }

    /// A statement that needs no braces around it, without its semicolon.
    fn simple(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Expr(expr) | Stmt::Halt(expr) => self.expr(expr, 0),
            &Stmt::Declare(local, ref value) => {
                self.note(self.types[local]);
                _ = write!(self.text, "{} = ", self.types[local].declare(&self.names[local]));
                self.expr(value, CONDITIONAL);
            }
            Stmt::Return(value) => {
                self.text.push_str(if value.is_some() { "return " } else { "return" });
                value.iter().for_each(|value| self.expr(value, 0));
            }
            &Stmt::Goto(block) => {
                let label = self.label(block);
                self.gotos += 1;
                _ = write!(self.text, "goto label{label}");
            }
            Stmt::Break => self.text.push_str("break"),
            Stmt::Continue => self.text.push_str("continue"),
            _ => unreachable!("the statement is not simple"),
        }
    }

    fn head(&mut self, keyword: &str, test: &Expr) {
        _ = write!(self.text, "{keyword} (");
        self.expr(
            test,
            if matches!(test.kind, Kind::Binary(Binary::Assign, ..)) { CONDITIONAL } else { 0 },
        );
        self.text.push(')');
    }

    fn braced(&mut self, body: &[Stmt], depth: usize) {
        self.text.push_str(" {\n");
        self.stmts(body, depth + 1);
        self.indent(depth);
        self.text.push('}');
    }

    /// The body of a statement that nothing continues.
    fn body(&mut self, body: &[Stmt], depth: usize) {
        match body {
            [] => self.text.push_str(" {}"),
            [only] if is_simple(only) => {
                self.text.push('\n');
                self.indent(depth + 1);
                self.stmt(only, depth + 1);
            }
            _ => self.braced(body, depth),
        }
    }

    fn stmt(&mut self, stmt: &Stmt, depth: usize) {
        match stmt {
            Stmt::If(test, then, otherwise) if otherwise.is_empty() => {
                self.head("if", test);
                self.body(then, depth);
            }
            Stmt::If(test, then, otherwise)
                if [then, otherwise]
                    .iter()
                    .all(|arm| matches!(&arm[..], [only] if is_simple(only))) =>
            {
                self.head("if", test);
                self.body(then, depth);
                self.text.push('\n');
                self.indent(depth);
                self.text.push_str("else");
                self.body(otherwise, depth);
            }
            Stmt::If(..) => {
                let mut rest = std::slice::from_ref(stmt);
                while let [Stmt::If(test, then, otherwise)] = rest {
                    self.head("if", test);
                    self.braced(then, depth);
                    rest = otherwise;
                    self.text.push_str(match rest {
                        [] => "",
                        [Stmt::If(..)] => " else ",
                        _ => " else",
                    });
                }
                if !rest.is_empty() {
                    self.braced(rest, depth);
                }
            }
            Stmt::Loop(it) => self.repeat(it, depth),
            Stmt::Switch(selector, sections) => {
                self.head("switch", selector);
                self.text.push_str(" {");
                for section in sections {
                    let labels = section
                        .cases
                        .iter()
                        .map(|case| format!("case {}:", Printer::expression(case)));
                    let labels: Vec<_> =
                        labels.chain(section.is_default.then(|| "default:".into())).collect();
                    for line in labels.chunks(8) {
                        self.text.push('\n');
                        self.indent(depth);
                        self.text.push_str(&line.join(" "));
                    }
                    if section.body.iter().any(|stmt| matches!(stmt, Stmt::Declare(..))) {
                        self.braced(&section.body, depth);
                    } else {
                        self.text.push_str(if section.body.is_empty() { ";\n" } else { "\n" });
                        self.stmts(&section.body, depth + 1);
                        self.text.pop();
                    }
                }
                self.text.push('\n');
                self.indent(depth);
                self.text.push('}');
            }
            _ => {
                self.simple(stmt);
                self.text.push(';');
            }
        }
    }

    fn repeat(&mut self, it: &Loop, depth: usize) {
        match (&it.test, &it.step) {
            (Some(test), _) if it.tests_last => {
                self.text.push_str("do");
                self.braced(&it.body, depth);
                self.head(" while", test);
                return self.text.push(';');
            }
            (Some(test), Some(step)) => {
                self.text.push_str("for (");
                it.start.iter().for_each(|start| self.simple(start));
                for part in [test, step] {
                    self.text.push_str("; ");
                    self.expr(part, 0);
                }
                self.text.push(')');
            }
            (Some(test), None) => self.head("while", test),
            (None, _) => self.text.push_str("for (;;)"),
        }
        self.body(&it.body, depth);
    }
}

/// Whether a statement needs no braces around it, even before an `else`.
fn is_simple(stmt: &Stmt) -> bool {
    use Stmt::*;
    matches!(stmt, Expr(_) | Halt(_) | Return(_) | Goto(_) | Break | Continue)
}
