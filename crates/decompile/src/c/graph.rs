//! A function as a graph of C statements, with chains of branches joined into `&&` and `||`.

use super::expression::Translator;
use super::fold::Role;
use super::sum::integer;
use super::syntax::{Binary, Expr, Kind, Notation, Stmt};
use super::ty::{Int, Ty};
use super::variables::Variable;
use phial_ir::Op::*;
use phial_ir::analysis::DomTree;
use phial_ir::{Block, Function, Inst, PrimaryMap, Table, Value};
use phial_passes::out_of_ssa::{Step, sequence};
use rustc_hash::FxHashMap;

/// The operators and leaves of one condition. This also bounds every recursion over one.
const MAX_PARTS: usize = 160;
/// How many statements may go into a condition to save a `goto`.
const MAX_COMMAS: usize = 2;
/// How many tests with the same two targets a test is compared with.
const MAX_TWINS: usize = 8;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Node {
    pub stmts: Vec<Stmt>,
    pub exit: Exit,
}

#[derive(Clone, Default, PartialEq)]
pub(super) enum Exit {
    /// The last statement has left the function.
    #[default]
    Stop,
    Goto(Block),
    If(Expr, Block, Block),
    /// The cases of each target. The first target is the default.
    Switch(Expr, Vec<(Block, Vec<Expr>)>),
}

impl Node {
    /// About how many lines it takes.
    pub fn lines(&self) -> usize {
        self.stmts.len() + usize::from(matches!(self.exit, Exit::If(..) | Exit::Switch(..)))
    }
}

impl Exit {
    /// Changes one target of a jump or a test, and says whether it had that one.
    pub fn redirect(&mut self, old: Block, new: Block) -> bool {
        let target = match self {
            Exit::Goto(target) | Exit::If(_, target, _) if *target == old => target,
            Exit::If(_, _, target) if *target == old => target,
            _ => return false,
        };
        *target = new;
        true
    }

    pub fn targets(&self) -> Vec<Block> {
        match self {
            Exit::Stop => Vec::new(),
            Exit::Goto(target) => vec![*target],
            Exit::If(_, then, otherwise) => vec![*then, *otherwise],
            Exit::Switch(_, targets) => targets.iter().map(|target| target.0).collect(),
        }
    }
}

/// A node for each block, and then one for each edge that holds copies.
#[derive(Clone)]
pub(super) struct Graph {
    pub nodes: PrimaryMap<Block, Node>,
    /// How many of the variables are parameters.
    pub params: usize,
}

impl Graph {
    pub fn new(translator: &mut Translator<'_>, result: Ty) -> Graph {
        let f = translator.f;
        let mut graph =
            Graph { nodes: f.blocks().map(|_| Node::default()).collect(), params: f.params.len() };
        for block in f.blocks() {
            graph.nodes[block] = graph.node(translator, block, result);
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
                self.nodes.push(Node { stmts: copies, exit: Exit::Goto(edge.block) })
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

    /// How many edges lead to each node.
    fn entries(&self) -> Table<Block, u32> {
        let mut entries = Table::new(self.nodes.len(), 0);
        self.nodes.values().flat_map(|node| node.exit.targets()).for_each(|to| entries[to] += 1);
        entries
    }

    /// Joins each test with a following one that shares a target and does nothing else. Where that
    /// target `is_costly`, a few assignments may go into the condition too. Says whether any did.
    pub fn join_tests(&mut self, is_costly: impl Fn(Block) -> bool) -> bool {
        let mut entries = self.entries();
        let (mut pending, mut has_commas) =
            (DomTree::new(&self.skeleton()).preorder().to_vec(), false);
        while let Some(first) = pending.pop() {
            let Exit::If(ref x, then, otherwise) = self.nodes[first].exit else { continue };
            for (second, shared) in [(then, otherwise), (otherwise, then)] {
                let Node { stmts, exit: Exit::If(y, a, b) } = &self.nodes[second] else { continue };
                let is_same = |&other: &Block| {
                    other == shared
                        || (entries[other] == 1 && self.nodes[other] == self.nodes[shared])
                };
                let Some(twin) = [*a, *b].into_iter().find(is_same) else { continue };
                let most = if is_costly(shared) { MAX_COMMAS } else { 0 };
                let parts = x.count(|_| true) + y.count(|_| true);
                if entries[second] != 1
                    || second == first
                    || stmts.len() > most
                    || parts > MAX_PARTS
                {
                    continue;
                }
                has_commas |= !stmts.is_empty();
                let (Exit::If(x, ..), Node { stmts, exit: Exit::If(y, a, b) }) = (
                    std::mem::take(&mut self.nodes[first].exit),
                    std::mem::take(&mut self.nodes[second]),
                ) else {
                    unreachable!("both were just matched")
                };
                let y = stmts.into_iter().rev().fold(y, |y, stmt| match stmt {
                    Stmt::Expr(first) => first.binary(Binary::Comma, y, Ty::INT),
                    _ => unreachable!("only expressions come before a test"),
                });
                let x = if second == then { x } else { x.negated() };
                let (y, onward) = if twin == b { (y, a) } else { (y.negated(), b) };
                self.nodes[first].exit = Exit::If(both(x, y), onward, shared);
                entries[twin] -= 1;
                if entries[twin] == 0 {
                    std::mem::take(&mut self.nodes[twin])
                        .exit
                        .targets()
                        .into_iter()
                        .for_each(|to| entries[to] -= 1);
                }
                pending.push(first);
                break;
            }
        }
        has_commas
    }

    /// Makes one node of the equal tests that a compiler copied, with the statements that end each.
    pub fn share_tests(&mut self) -> bool {
        let mut groups = FxHashMap::<_, Vec<Block>>::default();
        let mut changed = false;
        for block in self.nodes.keys() {
            let Exit::If(_, then, otherwise) = self.nodes[block].exit else { continue };
            let twins = groups.entry((then.min(otherwise), then.max(otherwise))).or_default();
            let exit = &self.nodes[block].exit;
            let is_same = |&twin: &Block| match (&self.nodes[twin].exit, exit) {
                (Exit::If(x, a, _), Exit::If(y, b, _)) => {
                    if a == b {
                        x == y
                    } else {
                        x.clone().negated() == *y
                    }
                }
                _ => false,
            };
            let Some(position) = twins.iter().take(MAX_TWINS).position(is_same) else {
                twins.push(block);
                continue;
            };
            let (twin, mut stmts) = (twins[position], Vec::new());
            while !self.nodes[twin].stmts.is_empty()
                && self.nodes[twin].stmts.last() == self.nodes[block].stmts.last()
            {
                stmts.extend(self.nodes[twin].stmts.pop().and(self.nodes[block].stmts.pop()));
            }
            stmts.reverse();
            let exit = std::mem::take(&mut self.nodes[twin].exit);
            twins[position] = self.nodes.push(Node { stmts, exit });
            [twin, block]
                .into_iter()
                .for_each(|old| self.nodes[old].exit = Exit::Goto(twins[position]));
            changed = true;
        }
        self.skip_empty_nodes();
        changed
    }

    /// Sends each edge past the nodes that only jump.
    pub fn skip_empty_nodes(&mut self) {
        let mut onward: Table<Block, Block> = self.nodes.keys().collect();
        let find = |onward: &mut Table<Block, Block>, mut block: Block| {
            while onward[block] != block {
                onward[block] = onward[onward[block]];
                block = onward[block];
            }
            block
        };
        // Of an endless loop of them, the last one stays.
        for (block, node) in &self.nodes {
            if let (&Exit::Goto(next), []) = (&node.exit, &node.stmts[..]) {
                onward[block] = find(&mut onward, next);
            }
        }
        self.nodes.keys().for_each(|block| onward[block] = find(&mut onward, block));
        for (block, node) in &mut self.nodes {
            match &mut node.exit {
                _ if onward[block] != block && block != Block::ENTRY => node.exit = Exit::Stop,
                Exit::Stop => {}
                Exit::Goto(next) => *next = onward[*next],
                Exit::If(_, then, otherwise) => {
                    (*then, *otherwise) = (onward[*then], onward[*otherwise])
                }
                Exit::Switch(_, targets) => {
                    let mut positions = FxHashMap::default();
                    for (target, cases) in std::mem::take(targets) {
                        let position = *positions.entry(onward[target]).or_insert(targets.len());
                        match targets.get_mut(position) {
                            Some(_) if position == 0 => {}
                            Some(same) => same.1.extend(cases),
                            None => targets.push((onward[target], cases)),
                        }
                    }
                }
            }
        }
    }

    /// A function with the same edges and no instructions, for the core's analyses.
    pub fn skeleton(&self) -> Function {
        let mut f = Function::default();
        let jump = f.make(Inst::plain(Jump), &[]);
        for _ in self.nodes.keys() {
            let block = f.add_block();
            f[block].insts.push(jump);
        }
        for (block, node) in &self.nodes {
            node.exit.targets().into_iter().for_each(|target| f.add_edge(block, target, &[]));
        }
        f
    }
}

/// `x && y`, kept leaning left so that it needs no parentheses.
pub(super) fn both(x: Expr, y: Expr) -> Expr {
    match y.kind {
        Kind::Binary(Binary::AndAlso, a, b) => both(x, *a).binary(Binary::AndAlso, *b, Ty::INT),
        _ => x.binary(Binary::AndAlso, y, Ty::INT),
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
