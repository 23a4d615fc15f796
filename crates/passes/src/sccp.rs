//! Sparse conditional constant propagation.
//!
//! ```text
//! x1 = 3 + 5                      x1 = 8
//! if (x1 > 4) goto L         =>   goto L
//! ```
//!
//! After Wegman and Zadeck, "Constant Propagation with Conditional Branches" (1991). Values start
//! at top and edges as never running; both only fall. Parameters, loads and calls fall to bottom
//! at once. It deletes the blocks that never run, and leaves dead operands to `dce`.

use crate::{Context, Event, Listener};
use phial_ir::analysis::Changed;
use phial_ir::{Block, Function, Inst, Op, Table, Value, eval};
use smallvec::SmallVec;
use std::hint::select_unpredictable;

/// What is known of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lattice {
    /// It has not been seen to run.
    Top,
    /// It has had these bits every time.
    Constant(u64),
    /// It varies.
    Bottom,
}

impl Lattice {
    fn meet(self, other: Lattice) -> Lattice {
        match (self, other) {
            (Lattice::Top, known) | (known, Lattice::Top) => known,
            _ if self == other => self,
            _ => Lattice::Bottom,
        }
    }
}

/// How many of a block's successor edges run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Unreached,
    Waiting,
    Only(u32),
    All,
}

/// An instruction to visit again if the constant that it read falls to bottom.
struct Watcher {
    user: Value,
    block: Block,
    /// The value's next watcher, counted from 1.
    next: u32,
}

/// An operand always runs before its user, so the only fall that a user can miss is from a
/// constant to bottom. Watching just those reads takes the place of def-use chains.
struct Solver<'a, 'b> {
    f: &'a Function,
    observer: &'a mut Listener<'b>,
    cells: Table<Value, Lattice>,
    flow: Table<Block, Flow>,
    /// Whether anything in a block but a number has been constant.
    may_fold: Table<Block, bool>,
    first_watcher: Table<Value, u32>,
    watchers: Vec<Watcher>,
    blocks: Vec<Block>,
    fallen: Vec<Value>,
}

pub(crate) fn run(f: &mut Function, cx: &mut Context<'_>) -> Changed {
    let mut solver = Solver {
        f,
        observer: &mut cx.observer,
        cells: f.value_table(Lattice::Top),
        flow: f.block_table(Flow::Unreached),
        may_fold: f.block_table(false),
        first_watcher: f.value_table(0),
        watchers: Vec::new(),
        blocks: Vec::with_capacity(f.block_count()),
        fallen: Vec::new(),
    };
    solver.blocks.push(Block::ENTRY);
    solver.solve();
    let Solver { cells, flow, may_fold, .. } = solver;
    let changed = rewrite(f, &cells, &flow, &may_fold);
    changed.max(Changed::Instructions.when(cx.target.text && f.use_literals()))
}

impl Solver<'_, '_> {
    fn solve(&mut self) {
        let f = self.f;
        loop {
            if let Some(value) = self.fallen.pop() {
                let mut link = self.first_watcher[value];
                while let Some(i) = link.checked_sub(1) {
                    let Watcher { user, block, next } = self.watchers[i as usize];
                    link = next;
                    match f[user].op {
                        Op::Phi => self.lower(user, Lattice::Bottom),
                        _ => self.visit(user, block),
                    }
                }
            } else if let Some(block) = self.blocks.pop() {
                let (&terminator, body) = f[block].insts.split_last().expect("it has a terminator");
                body.iter().for_each(|&value| self.visit_first(value, block));
                self.visit_terminator(terminator, block);
            } else {
                return;
            }
        }
    }

    #[inline]
    fn lower(&mut self, value: Value, to: Lattice) {
        let old = self.cells[value];
        let to = old.meet(to);
        if to != old {
            self.cells[value] = to;
            self.observer.tell(self.f, Event::Lowered { value, to });
            if old != Lattice::Top {
                self.fallen.push(value);
            }
        }
    }

    /// Reads an operand of `user`, and watches it if it may still fall.
    #[inline]
    fn read(&mut self, arg: Value, user: Value, block: Block) -> Lattice {
        let cell = self.cells[arg];
        if matches!(cell, Lattice::Constant(_)) && !self.f[arg].op.is_number() {
            self.watchers.push(Watcher { user, block, next: self.first_watcher[arg] });
            self.first_watcher[arg] = self.watchers.len() as u32;
        }
        cell
    }

    /// Most values are numbers, or vary because an operand does. Telling that takes no branch.
    #[inline(always)]
    fn visit_first(&mut self, value: Value, block: Block) {
        let (inst, mut varies) = (&self.f[value], false);
        self.f.each_slot(value, |arg, is_operand| {
            varies |= is_operand & matches!(self.cells[arg], Lattice::Bottom);
        });
        let is_number = inst.op.is_number();
        if !(is_number | varies & (inst.op != Op::Select)) {
            return self.visit(value, block);
        }
        let to = select_unpredictable(is_number, Lattice::Constant(inst.imm), Lattice::Bottom);
        self.cells[value] = to;
        self.observer.tell(self.f, Event::Lowered { value, to });
    }

    fn visit(&mut self, value: Value, block: Block) {
        let (inst, args) = (&self.f[value], self.f.args(value));
        let cell = match (inst.op, args) {
            (op, _) if op.is_terminator() => return self.visit_terminator(value, block),
            (Op::Select, &[a, b, condition]) => match self.read(condition, value, block) {
                Lattice::Constant(bits) => self.read(if bits != 0 { a } else { b }, value, block),
                _ => self.read(a, value, block).meet(self.read(b, value, block)),
            },
            _ if args.iter().any(|&arg| self.cells[arg] == Lattice::Bottom) => Lattice::Bottom,
            (op, _) => {
                let mut bits = SmallVec::<[u64; 2]>::new();
                for &arg in args {
                    if let Lattice::Constant(known) = self.read(arg, value, block) {
                        bits.push(known);
                    }
                }
                eval::fold(op, &bits).map_or(Lattice::Bottom, Lattice::Constant)
            }
        };
        self.may_fold[block] |= cell != Lattice::Bottom;
        self.lower(value, cell);
    }

    fn visit_terminator(&mut self, terminator: Value, block: Block) {
        let f = self.f;
        let mut flow = Flow::All;
        if matches!(f[terminator].op, Op::Branch | Op::Switch)
            && let Lattice::Constant(bits) = self.read(f.args(terminator)[0], terminator, block)
            && let Some(taken) = f.taken_successor(terminator, bits)
        {
            flow = Flow::Only(taken as u32);
        }
        let old = std::mem::replace(&mut self.flow[block], flow);
        let runs = |flow, i| flow == Flow::All || flow == Flow::Only(i as u32);
        for (i, edge) in f.succs(block).iter().enumerate().rev() {
            if runs(flow, i) && !runs(old, i) {
                self.observer.tell(f, Event::EdgeRuns { from: block, to: edge.block });
                for &phi in &f[edge.block].phis {
                    if self.cells[phi] != Lattice::Bottom {
                        let cell = self.read(f.args(phi)[edge.index as usize], phi, edge.block);
                        self.may_fold[edge.block] |= cell != Lattice::Bottom;
                        self.lower(phi, cell);
                    }
                }
                if self.flow[edge.block] == Flow::Unreached {
                    self.flow[edge.block] = Flow::Waiting;
                    self.blocks.push(edge.block);
                }
            }
        }
    }
}

fn rewrite(
    f: &mut Function,
    cells: &Table<Value, Lattice>,
    flow: &Table<Block, Flow>,
    may_fold: &Table<Block, bool>,
) -> Changed {
    let mut changed = Changed::Nothing;
    let mut folded_phis = Vec::new();
    for block in f.blocks().filter(|&block| may_fold[block] | matches!(flow[block], Flow::Only(_)))
    {
        let constant = |value| match cells[value] {
            Lattice::Constant(bits) if !f[value].op.is_number() => Some((value, bits)),
            _ => None,
        };
        for (value, bits) in f.values(block).filter_map(constant).collect::<Vec<_>>() {
            if f[value].op == Op::Phi {
                folded_phis.push(value);
            }
            f.replace(value, Inst::number(f[value].ty, bits), &[]);
            changed = changed.max(Changed::Instructions);
        }
        if !folded_phis.is_empty() {
            f[block].phis.retain(|phi| cells[*phi] == Lattice::Bottom);
            f.prepend(block, &std::mem::take(&mut folded_phis));
        }
        if let Flow::Only(taken) = flow[block] {
            f.make_jump(block, taken as usize);
            changed = Changed::Cfg;
        }
    }
    if changed == Changed::Cfg {
        f.remove_unreachable_blocks();
    }
    changed
}
