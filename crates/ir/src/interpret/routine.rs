//! A function in the form that the interpreter runs: one list of steps over numbered slots.
//!
//! `x = a + 1` is a read, a literal, a sum and a write in the IR, and one step here. The literal is in
//! its slot from the start, the sum reads the slot of `a`, and it writes that of `x`.

use crate::{Block, EntityRef, Function, Op, Table, Value};
use std::ops::Range;

/// What a step does. Slots are numbered within a frame, and edges within a routine.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// An access to a variable, which does not count towards the limit of steps.
    Access(u32),
    Copy(u32),
    Binary(Op, [u32; 2]),
    /// Any other operator.
    Operate(Op),
    Call,
    /// A return or an exit.
    Leave,
    Jump(u32),
    /// The slot that is tested, and the first of the edges.
    Branch(u32, u32),
    Switch(u32, u32),
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub action: Action,
    /// The slot of the result.
    pub to: u32,
    pub value: Value,
}

/// An edge: the step that it leads to, and its phis among the routine's moves.
pub(super) struct Way {
    pub target: usize,
    pub moves: Range<usize>,
}

/// The slots of a frame are the function's values, then its variables, then its parameters.
pub(super) struct Routine<'a> {
    pub f: &'a Function,
    pub steps: Vec<Step>,
    pub edges: Vec<Way>,
    /// The slot of a phi, and that of its operand.
    pub moves: Vec<[u32; 2]>,
    /// The slot from which each value is read.
    pub slots: Table<Value, u32>,
    /// What the values and variables hold when a call starts.
    pub initial: Vec<super::Slot>,
}

impl<'a> Routine<'a> {
    pub fn new(f: &'a Function) -> Routine<'a> {
        let mut routine = Routine {
            f,
            steps: Vec::new(),
            edges: Vec::new(),
            moves: Vec::new(),
            slots: (0..f.value_count() as u32).collect(),
            initial: vec![Ok(0); f.value_count() + f.vars.len()],
        };
        let (uses, stale) = (f.use_counts(), f.stale_reads());
        for value in f.blocks().flat_map(|block| f.values(block)) {
            if f[value].op == Op::GetVar && !stale[value] {
                routine.slots[value] = routine.variable(value);
            }
            routine.initial[value.index()] = Ok(f.number(value).unwrap_or(0));
        }
        let starts: Table<Block, usize> =
            f.blocks().map(|block| routine.add_block(block, &uses)).collect();
        let edges = f.blocks().flat_map(|block| f.succs(block));
        routine.edges.iter_mut().zip(edges).for_each(|(way, edge)| way.target = starts[edge.block]);
        routine
    }

    /// The slot of the variable that an instruction reads or writes.
    fn variable(&self, access: Value) -> u32 {
        self.f.value_count() as u32 + self.f[access].variable().as_u32()
    }

    /// Gives the position of the block's first step.
    fn add_block(&mut self, block: Block, uses: &Table<Value, u32>) -> usize {
        let (f, start, first_edge) = (self.f, self.steps.len(), self.edges.len() as u32);
        for &value in &f[block].insts {
            let (inst, args) = (&f[value], f.args(value));
            let arg = |i: usize| self.slots[args[i]];
            let to = if inst.op == Op::SetVar { self.variable(value) } else { self.slots[value] };
            let action = match inst.op {
                op if op.is_number() => continue,
                Op::GetVar if to == self.variable(value) => continue,
                Op::GetVar => Action::Access(self.variable(value)),
                Op::SetVar => match self.steps[start..].last_mut() {
                    Some(last) if last.value == args[0] && uses[args[0]] == 1 => {
                        last.to = to;
                        continue;
                    }
                    _ => Action::Access(self.slots[args[0]]),
                },
                Op::Param => Action::Copy(self.initial.len() as u32 + inst.index()),
                Op::Copy => Action::Copy(arg(0)),
                Op::Jump => Action::Jump(first_edge),
                Op::Branch => Action::Branch(arg(0), first_edge),
                Op::Switch => Action::Switch(arg(0), first_edge),
                Op::Call if inst.ty.arity() <= 1 => Action::Call,
                Op::Return | Op::Exit => Action::Leave,
                op if args.len() == 2 && op != Op::WordStore => {
                    Action::Binary(op, [arg(0), arg(1)])
                }
                op => Action::Operate(op),
            };
            self.steps.push(Step { action, to, value });
        }
        for edge in f.succs(block) {
            let first = self.moves.len();
            let slots =
                |&phi: &Value| [phi, f.args(phi)[edge.index as usize]].map(|v| self.slots[v]);
            self.moves.extend(f[edge.block].phis.iter().map(slots));
            self.edges.push(Way { target: 0, moves: first..self.moves.len() });
        }
        start
    }
}
