//! Makes the graph of a function: its statements, and the copies that stand for its phis.

use super::{Exit, Graph, Node};
use crate::c::expression::Translator;
use crate::c::fold::Role;
use crate::c::syntax::{Binary, Expr, Kind, Notation, Stmt};
use crate::c::ty::{Int, Ty};
use crate::c::variables::Variable;
use crate::query::integer;
use phial_ir::Op::*;
use phial_ir::{Block, Value};
use phial_passes::out_of_ssa::{Step, sequence};
use rustc_hash::FxHashMap;

impl Graph {
    pub fn new(translator: &mut Translator<'_>, result: Ty) -> Graph {
        let f = translator.f;
        let mut graph = Graph {
            nodes: f.blocks().map(|_| Default::default()).collect(),
            params: f.params.len(),
        };
        for block in f.blocks() {
            graph[block] = graph.node(translator, block, result);
        }
        graph
    }

    fn node(&mut self, translator: &mut Translator<'_>, block: Block, result: Ty) -> Node {
        let (f, last) = (translator.f, translator.f.terminator(block));
        let mut stmts = Vec::new();
        for &value in f[block].insts.iter().filter(|&&value| f[value].op != Param && value != last)
        {
            match translator.roles[value] {
                Role::Inline => {}
                Role::Variable => {
                    let to = translator.operand(value);
                    stmts.push(Stmt::Expr(to.assign(translator.definition(value))));
                }
                Role::Statement => {
                    let expr = translator.definition(value);
                    let is_call = matches!(f[value].op, Call | CallIndirect);
                    if is_call
                        && translator
                            .procedure
                            .signature(translator.pointers.program.unit, value)
                            .never_returns
                    {
                        stmts.push(Stmt::Halt(expr));
                        return Node { stmts, exit: Exit::Stop };
                    }
                    let is_idle =
                        !matches!(expr.kind, Kind::Call(..) | Kind::Binary(Binary::Assign, ..));
                    stmts.push(Stmt::Expr(if is_idle { expr.cast(Ty::Void) } else { expr }));
                }
            }
        }
        let mut targets = Vec::new();
        for (index, edge) in f.succs(block).iter().enumerate() {
            let copies = copies(translator, block, index);
            targets.push(if copies.is_empty() || f[last].op == Jump {
                stmts.extend(copies);
                edge.block
            } else {
                self.nodes.push(Node { stmts: copies, exit: Exit::Goto(edge.block) }.into())
            });
        }
        let exit = match (f[last].op, f.args(last)) {
            (Jump, _) => Exit::Goto(targets[0]),
            (Branch, &[test]) => Exit::If(translator.condition(test), targets[0], targets[1]),
            (Switch, _) => switch(translator, last, &targets),
            (Return, results) => {
                let mut results: Vec<_> =
                    results.iter().map(|&value| (translator.operand(value), f[value].ty)).collect();
                stmts.push(Stmt::Return(match results.len() {
                    0 | 1 => results.pop().map(|(only, _)| only.assigned(result)),
                    _ => {
                        let parts = results.into_iter().map(|(part, ty)| part.assigned(Ty::of(ty)));
                        Some(Expr { ty: result, kind: Kind::Compound(parts.collect()) })
                    }
                }));
                Exit::Stop
            }
            (op, _) => {
                if op != Unreachable {
                    translator
                        .failure
                        .get_or_insert_with(|| format!("C has no counterpart of `{op}`"));
                }
                stmts.push(Stmt::Halt(
                    Expr::atom(Ty::Code, "__builtin_trap").call(Vec::new(), Ty::Void),
                ));
                Exit::Stop
            }
        };
        Node { stmts, exit }
    }
}

/// The assignments that stand for the phis on an edge.
fn copies(translator: &mut Translator<'_>, from: Block, index: usize) -> Vec<Stmt> {
    let (f, edge) = (translator.f, translator.f.succs(from)[index]);
    let (phis, homes) = (&f[edge.block].phis, &translator.variables.homes);
    let source = |i: usize| f.args(phis[i])[edge.index as usize];
    let home = |value: Value| homes[value].expand().map(|local| local.as_u32());
    let pairs: Vec<_> =
        (0..phis.len()).map(|i| (homes[phis[i]].unwrap().as_u32(), home(source(i)))).collect();
    let (mut stmts, mut saved) = (Vec::new(), None);
    sequence(&pairs, |step| {
        let (to, value) = match step {
            Step::Copy(i) => (translator.operand(phis[i]), translator.operand(source(i))),
            Step::Save(i) => {
                let value = translator.operand(source(i));
                let spare =
                    translator.variables.list.push(Variable { ty: value.ty, stem: "old".into() });
                (saved.insert(translator.local(spare)).clone(), value)
            }
            Step::Restore(i) => {
                (translator.operand(phis[i]), saved.take().expect("a save comes first"))
            }
        };
        stmts.push(Stmt::Expr(to.assign(value)));
    });
    stmts
}

fn switch(translator: &mut Translator<'_>, switch: Value, targets: &[Block]) -> Exit {
    let f = translator.f;
    let is_inline = |value: Value| translator.roles[value] == Role::Inline;
    let (mut selector, mut first) = (f.args(switch)[0], 0);
    let is_byte = f[selector].op == I32And
        && is_inline(selector)
        && integer(f, f.args(selector)[1]) == Some(0xff);
    selector = if is_byte { f.args(selector)[0] } else { selector };
    // The table starts at zero, and the source's cases need not.
    if let (op @ (I32Add | I32Sub), &[x, by]) = (f[selector].op, f.args(selector))
        && let Some(by) = integer(f, by).filter(|_| is_inline(selector))
    {
        (selector, first) = (x, if op == I32Add { -by } else { by });
    }
    let (number, byte) = (translator.number(selector), Int::CHAR.with_sign(false));
    let is_text = (is_byte || number.is_byte()) && first & 0xff > 8;
    let notation = if is_text { Notation::Character } else { Notation::Plain };
    let expr = if is_byte { number.truncated(byte) } else { number.expr };
    let int = if is_byte { byte } else { expr.ty.int().map_or(Int::I32, Int::promoted) };
    let (&default, cases) =
        f.case_tables[f[switch].imm as usize].split_last().expect("it has a default");
    let mut groups = vec![(targets[default as usize], Vec::new())];
    let mut positions = FxHashMap::from_iter([(groups[0].0, 0)]);
    for (i, &case) in cases.iter().enumerate().take(if is_byte { 256 } else { usize::MAX }) {
        let target = targets[case as usize];
        let position = *positions.entry(target).or_insert_with(|| {
            groups.push((target, Vec::new()));
            groups.len() - 1
        });
        if position != 0 {
            let value = Expr::int(i128::from(first) + i as i128).cast(int.into());
            groups[position]
                .1
                .push(Expr::int(value.number().expect("it is a literal")).written_as(notation));
        }
    }
    Exit::Switch(expr, groups)
}
