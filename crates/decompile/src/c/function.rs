//! Writes the definition of one function.

use super::access::Pointers;
use super::arrange::arrange;
use super::expression::Translator;
use super::graph::Graph;
use super::members::Form;
use super::place::Owner;
use super::print::Printer;
use super::provenance::Provenance;
use super::syntax::Local;
use super::variables::Variables;
use super::{Needs, Procedure, Program, data, declare, fold, polish};
use crate::unit::Object;
use phial_ir::analysis::Analyses;
use std::fmt::Write;

/// Declarations at the top of a function are wrapped at about this column.
const LINE: usize = 96;

/// A definition from its parameters on.
#[derive(Default)]
pub(super) struct Written {
    pub params: Vec<String>,
    pub body: String,
    pub lines: usize,
    pub gotos: usize,
    pub casts: usize,
    pub needs: Needs,
}

/// Fails with the reason if C cannot express the function.
pub(super) fn write(program: &Program<'_>, procedure: &Procedure) -> Result<Written, String> {
    let (f, prototype) = (&procedure.body.function, &program.prototypes[procedure.symbol]);
    let analyses = Analyses::default();
    let order = analyses.dominators(f).preorder();
    let roles = fold::fold(f, &analyses, &procedure.types);
    let pointers = Pointers { program, frame: &procedure.frame };
    let mut translator = Translator {
        pointers,
        procedure,
        f,
        roles: &roles,
        provenance: Provenance::new(f, order, &procedure.types),
        variables: Variables::new(procedure, &roles, &prototype.params),
        needs: Needs::default(),
        failure: None,
    };
    let graph = Graph::new(&mut translator, prototype.result);
    let Translator { variables, mut needs, failure, .. } = translator;
    failure.map_or(Ok(()), Err)?;
    let (mut stmts, is_labelled) = arrange(graph);
    polish::polish(&mut stmts, &is_labelled);
    let locals = declare::declare(&mut stmts, prototype.params.len(), variables.list.len());

    let params = (0..prototype.params.len() as u32).map(Local::from_u32);
    let mut printer = Printer::default();
    printer.names =
        variables.names(params.chain(locals.iter().map(|local| local.0)), &program.names);
    printer.types = variables.list.values().map(|variable| variable.ty).collect();
    frame(&mut printer, pointers);
    declarations(
        &mut printer,
        locals.iter().filter(|local| local.1).map(|local| local.0).collect(),
    );
    printer.stmts(&stmts, 1);
    printer.text.shrink_to_fit();
    needs.structs = printer.structs;
    printer.names.truncate(prototype.params.len());
    Ok(Written {
        params: printer.names.to_vec(),
        lines: printer.text.lines().count(),
        body: printer.text,
        gotos: printer.gotos,
        casts: printer.casts,
        needs,
    })
}

/// Declares the areas of the frame, and the pointers that their arrays are reached through.
fn frame(printer: &mut Printer, pointers: Pointers<'_>) {
    for (area, layout) in
        pointers.frame.iter().enumerate().filter(|(_, layout)| !layout.name.is_empty())
    {
        let pieces = data::pieces(layout, &Object { size: layout.size, ..Object::default() });
        _ = writeln!(printer.text, "    {};", data::declarator(layout, &pieces, None));
        for member in &layout.members {
            match member.form {
                Form::Scalar(ty) => printer.note(ty),
                Form::Array(_) if layout.is_plain => {}
                Form::Array(_) => {
                    let view = pointers.view(Owner::Area(area as u32), member);
                    _ = write!(printer.text, "    {} = ", view.ty.declare(&member.name));
                    printer.expr(&view, 0);
                    printer.text.push_str(";\n");
                }
            }
        }
    }
}

/// Declares variables, those of one type together.
fn declarations(printer: &mut Printer, mut locals: Vec<Local>) {
    let types = printer.types.clone();
    locals.sort_by_cached_key(|&local| types[local].to_string());
    for group in locals.chunk_by(|&a, &b| types[a] == types[b]) {
        let (ty, mut line) = (types[group[0]], String::new());
        printer.note(ty);
        for (i, &local) in group.iter().enumerate() {
            let name = &printer.names[local];
            _ = match line.is_empty() {
                true => write!(line, "{}", ty.declare(name)),
                false => write!(line, ", {}{name}", if ty.is_pointer() { "*" } else { "" }),
            };
            if line.len() > LINE - 12 || i + 1 == group.len() {
                _ = writeln!(printer.text, "    {};", std::mem::take(&mut line));
            }
        }
    }
}
