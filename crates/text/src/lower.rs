//! From statements to IR with variables: the functions of a program, and the steps for each.

mod boundary;
mod expression;
mod labels;
mod phis;
mod statement;

use crate::error::Error;
use crate::syntax::{Body, Statement, Syntax};
use crate::versions::{is_versioned, split};
use crate::{Exit, Names, Procedure, Program};
use labels::Labels;
use phial_ir::{Builder, PrimaryMap, Type, Value, Var};
use phis::PendingPhi;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// What all the functions of a program share.
struct Globals<'a> {
    /// The number and the count of parameters of each function.
    functions: FxHashMap<&'a str, (usize, usize)>,
    arrays: FxHashMap<&'a str, usize>,
}

struct Variable<'a> {
    name: &'a str,
    /// How many statements assign to it.
    assignments: u32,
}

struct Lowering<'a, 's> {
    syntax: &'s Syntax<'a>,
    globals: &'s mut Globals<'a>,
    b: Builder,
    /// Whether the current block still lacks its terminator.
    is_open: bool,
    /// Whether the current block holds nothing but phis so far.
    takes_phis: bool,
    variables: PrimaryMap<Var, Variable<'a>>,
    by_name: FxHashMap<&'a str, Var>,
    labels: Labels<'a>,
    phis: Vec<PendingPhi<'a, 's>>,
    /// The branches whose successor 0 is the fall-through.
    inverted: Vec<Value>,
    /// The instructions of each `gamma` and `eta`.
    gates: Vec<Range<usize>>,
    exits: Vec<Exit>,
    /// The exits whose values the text leaves unsaid.
    implicit_exits: Vec<Value>,
}

pub(crate) fn lower(syntax: &Syntax<'_>) -> Result<Program, Error> {
    let mut globals = Globals { functions: FxHashMap::default(), arrays: FxHashMap::default() };
    for (number, body) in syntax.bodies.iter().enumerate() {
        if let Some(name) = body.name
            && globals.functions.insert(name.text, (number, body.params.len())).is_some()
        {
            return Err(name.span.error(format!("the function `{}` is defined twice", name.text)));
        }
    }
    let procedures = syntax.bodies.iter().map(|body| lower_body(syntax, &mut globals, body));
    let mut procedures: Vec<Procedure> = procedures.collect::<Result<_, _>>()?;
    // A run names the inputs of all functions at once, so `x` in one must not become the `x1` of another.
    let inputs = procedures.iter().flat_map(|procedure| &procedure.inputs[procedure.declared..]);
    let numbered = inputs.filter(|name| split(name).1 == Some(1));
    let stems: FxHashSet<String> = numbered.map(|name| split(name).0.into()).collect();
    procedures
        .iter_mut()
        .for_each(|procedure| procedure.names.avoid_stems(&procedure.inputs, &stems));
    let mut arrays = vec![String::new(); globals.arrays.len()];
    globals.arrays.iter().for_each(|(&name, &number)| arrays[number] = name.into());
    Ok(Program {
        procedures,
        arrays,
        symbols: Vec::new(),
        calls_its_own: true,
        edge_input: syntax.edge_input,
    })
}

fn lower_body<'a>(
    syntax: &Syntax<'a>,
    globals: &mut Globals<'a>,
    body: &Body<'a>,
) -> Result<Procedure, Error> {
    let is_fragment = body.name.is_none() && !body.returns();
    let mut b = Builder::new(&[], if is_fragment { &[] } else { &[Type::I64] });
    let labels = Labels::new(&mut b, body, is_fragment && globals.functions.is_empty())?;
    let mut lowering = Lowering {
        syntax,
        globals,
        b,
        is_open: true,
        takes_phis: true,
        variables: PrimaryMap::new(),
        by_name: FxHashMap::default(),
        labels,
        phis: Vec::new(),
        inverted: Vec::new(),
        gates: Vec::new(),
        exits: Vec::new(),
        implicit_exits: Vec::new(),
    };
    for param in &body.params {
        if lowering.by_name.contains_key(param.text) {
            return Err(param.span.error(format!("two parameters are called `{}`", param.text)));
        }
        lowering.variable(param.text);
    }
    for (i, (statement, span)) in body.statements.iter().enumerate() {
        lowering.statement(statement, *span, body.statements.get(i + 1).map(|next| &next.0))?;
    }
    lowering.b.origin = 0;
    match (lowering.is_open, is_fragment) {
        (true, true) => lowering.implicit_exit(None),
        (true, false) => lowering.ret(None)?,
        (false, _) => {}
    }

    let Lowering { b, variables, labels, phis, inverted, gates, mut exits, implicit_exits, .. } =
        lowering;
    let mut f = b.finish();
    phis::complete(&mut f, phis, &inverted, &labels.written)?;
    let assigned = || variables.values().filter(|variable| variable.assignments > 0);
    let looks_like_ssa = assigned().map(|variable| variable.assignments).max() == Some(1)
        && (assigned().all(|variable| is_versioned(variable.name))
            || body.has(|s| matches!(s, Statement::Phi(..) | Statement::Gate(..))));
    let gates = if looks_like_ssa { &gates[..] } else { &[] };
    let inputs = boundary::find_inputs(&f, &variables, body.params.len(), gates);
    let is_ssa = looks_like_ssa && inputs.iter().all(|&var| variables[var].assignments == 0);
    boundary::complete_exits(&mut f, &variables, &implicit_exits, &mut exits, is_ssa, body)?;
    boundary::add_params(&mut f, &inputs);

    let mut names = Names::new(variables.values().map(|variable| variable.name), is_ssa);
    names.set_labels(&labels.written, exits.iter().filter_map(|exit| exit.label.as_deref()));
    names.name_blocks(&mut f);
    Ok(Procedure {
        name: body.name.map(|name| name.text.into()),
        body: f,
        names,
        inputs: inputs.iter().map(|&var| variables[var].name.into()).collect(),
        declared: body.params.len(),
        exits,
        ..Procedure::default()
    })
}
