//! Lowering expressions, with a list of tasks in place of recursion.
//!
//! A condition becomes jumps, so `if (a && b)` computes no truth value. Where `&&`, `||` or `?:`
//! must give a value, a phi joins the arms.

use super::Lowering;
use super::phis::Operands;
use crate::error::Error;
use crate::syntax::{Expr, Node};
use phial_ir::{Block, Effects, Inst, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

/// Where control goes after a condition: to `taken` if its truth is `when`, else on to `onward`.
#[derive(Clone, Copy)]
struct Fork {
    when: bool,
    taken: Block,
    onward: Block,
}

#[derive(Clone, Copy)]
enum Task {
    /// Push the value of an expression.
    Evaluate(Expr),
    /// Replace the operands of an expression with its value.
    Apply(Expr),
    Push(u64),
    /// Go where a condition says.
    Test(Expr, Fork),
    /// Pop a value and go where it says.
    Branch(Fork),
    Start(Block),
    Jump(Block),
    /// Replace the values of two arms with their phi.
    Join,
}

type Tasks = SmallVec<[Task; 16]>;
type Values = SmallVec<[Value; 8]>;

/// Schedules `steps` to run next, in order.
fn then(tasks: &mut Tasks, steps: &[Task]) {
    tasks.extend(steps.iter().rev().copied());
}

impl Lowering<'_, '_> {
    /// The value of `expr`. `index` is that of the element which the statement stores to.
    pub(super) fn value(&mut self, expr: Expr, index: Option<Value>) -> Result<Value, Error> {
        Ok(self.perform(Task::Evaluate(expr), index)?[0])
    }

    /// Ends the block, going to `taken` if the truth of `condition` is `when`.
    pub(super) fn test(
        &mut self,
        condition: Expr,
        when: bool,
        taken: Block,
        onward: Block,
    ) -> Result<(), Error> {
        self.perform(Task::Test(condition, Fork { when, taken, onward }), None).map(drop)
    }

    fn perform(&mut self, first: Task, index: Option<Value>) -> Result<Values, Error> {
        let (mut tasks, mut values): (Tasks, Values) = (smallvec![first], Values::new());
        while let Some(task) = tasks.pop() {
            match task {
                Task::Evaluate(expr) => self.evaluate(expr, &mut tasks),
                Task::Apply(expr) => {
                    let value = self.apply(expr, &mut values, index)?;
                    values.push(value);
                }
                Task::Push(bits) => values.push(self.b.constant(Type::I64, bits)),
                Task::Test(expr, fork) => self.split_test(expr, fork, &mut tasks),
                Task::Branch(Fork { when, taken, onward }) => {
                    let condition = values.pop().expect("the condition was evaluated");
                    let successors = if when { [taken, onward] } else { [onward, taken] };
                    self.b.terminate(Inst::plain(Op::Branch), &[condition], &successors);
                    self.inverted
                        .extend((!when).then(|| self.b.func().terminator(self.b.current())));
                    self.is_open = false;
                }
                Task::Start(block) => self.start(block),
                Task::Jump(block) => self.jump(block),
                Task::Join => {
                    let arms = values.drain(values.len() - 2..).collect();
                    values.push(self.pending_phi(Operands::Arms(arms)));
                }
            }
        }
        Ok(values)
    }

    fn evaluate(&mut self, expr: Expr, tasks: &mut Tasks) {
        use Task::*;
        let (condition, arms) = match self.syntax.nodes[expr].0 {
            Node::Number(bits) => return tasks.push(Push(bits)),
            Node::Variable(_) | Node::Stored(_) => return tasks.push(Apply(expr)),
            Node::Not(x) => return then(tasks, &[Evaluate(x), Push(0), Apply(expr)]),
            Node::Element(_, x) => return then(tasks, &[Evaluate(x), Apply(expr)]),
            Node::Binary(_, x, y) => return then(tasks, &[Evaluate(x), Evaluate(y), Apply(expr)]),
            Node::Call(_, ref args) => {
                tasks.push(Apply(expr));
                return tasks.extend(args.iter().rev().map(|&arg| Evaluate(arg)));
            }
            Node::And(..) | Node::Or(..) => (expr, [Push(1), Push(0)]),
            Node::Choice([condition, a, b]) => (condition, [Evaluate(a), Evaluate(b)]),
        };
        let [first, second, join] = std::array::from_fn(|_| self.b.block());
        then(tasks, &[Start(second), arms[1], Jump(join), Start(join), Join]);
        let fork = Fork { when: false, taken: second, onward: first };
        then(tasks, &[Test(condition, fork), Start(first), arms[0], Jump(join)]);
    }

    fn split_test(&mut self, expr: Expr, fork: Fork, tasks: &mut Tasks) {
        use Task::*;
        let (x, y, decisive) = match self.syntax.nodes[expr].0 {
            Node::Not(x) => return tasks.push(Test(x, Fork { when: !fork.when, ..fork })),
            Node::And(x, y) => (x, y, false),
            Node::Or(x, y) => (x, y, true),
            _ => return then(tasks, &[Evaluate(expr), Branch(fork)]),
        };
        let taken = if decisive == fork.when { fork.taken } else { fork.onward };
        let onward = self.b.block();
        then(
            tasks,
            &[Test(x, Fork { when: decisive, taken, onward }), Start(onward), Test(y, fork)],
        );
    }

    fn apply(
        &mut self,
        expr: Expr,
        values: &mut Values,
        index: Option<Value>,
    ) -> Result<Value, Error> {
        let (node, span) = &self.syntax.nodes[expr];
        self.locate(*span);
        let (mut inst, count) = match *node {
            Node::Variable(name) => {
                let var = self.variable(name);
                return Ok(self.b.get(var));
            }
            Node::Not(_) => (Inst::plain(Op::WordEq), 2),
            Node::Binary(op, ..) => (Inst::plain(op), 2),
            Node::Element(array, _) | Node::Stored(array) => {
                values.extend(index.filter(|_| matches!(node, Node::Stored(_))));
                (Inst::new(Op::WordLoad, Type::I64, self.array(array)), 1)
            }
            Node::Call(name, ref args) => {
                (Inst::new(Op::Call, Type::I64, self.callee(name, args.len(), *span)?), args.len())
            }
            _ => unreachable!("the other nodes have tasks of their own"),
        };
        let args: Values = values.drain(values.len() - count..).collect();
        if matches!(inst.op, Op::WordDiv | Op::I64RemS)
            && self.b.func().number(args[1]).is_some_and(|divisor| divisor != 0)
        {
            inst.effects.remove(Effects::TRAP);
        }
        Ok(self.b.inst(inst, &args))
    }
}
