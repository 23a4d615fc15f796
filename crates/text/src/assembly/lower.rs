//! From a listing's instructions to the IR, with a variable for each register.

use super::layout::{Layout, Node};
use super::registers::{Interfaces, numbers};
use super::syntax::*;
use super::{Assembly, Role, Subroutine, Symbol};
use phial_ir::{Block, Builder, Effects, Inst, Op, Type, Value, Var};
use rustc_hash::FxHashMap;

const WORD: Type = Type::I64;

pub(super) fn lower(layout: &Layout<'_>, interfaces: &Interfaces, source: &str) -> Assembly {
    let (mut symbols, mut callees) = (Vec::new(), Vec::new());
    for (index, callee) in layout.callees.iter().enumerate() {
        let count = |set: Registers| set.count_ones() as usize;
        let params = callee.listed.unwrap_or(count(interfaces.inputs[index]));
        let role = Role::Function(params, count(interfaces.outputs[index]));
        callees.push(symbols.len() as u32);
        symbols.extend(callee.name.map(|name| Symbol { name: name.into(), role }));
    }
    let mut names = Names { symbols, callees, memory: FxHashMap::default() };
    let function = |function| {
        let words = |set: Registers| vec![WORD; set.count_ones() as usize];
        let b =
            Builder::new(&words(interfaces.inputs[function]), &words(interfaces.outputs[function]));
        let registers = FxHashMap::default();
        Lowerer { layout, interfaces, names: &mut names, b, registers, variables: Vec::new() }
            .function(function, source)
    };
    let functions = (0..layout.own).map(function).collect();
    Assembly { symbols: names.symbols, functions }
}

/// The symbols so far, and the one for each callee that has a name and for each name of memory.
struct Names<'a> {
    symbols: Vec<Symbol>,
    callees: Vec<u32>,
    memory: FxHashMap<&'a str, u32>,
}

struct Lowerer<'a, 'l> {
    layout: &'l Layout<'a>,
    interfaces: &'l Interfaces,
    names: &'l mut Names<'a>,
    b: Builder,
    registers: FxHashMap<u8, Var>,
    variables: Vec<(String, Option<String>)>,
}

impl<'a> Lowerer<'a, '_> {
    fn function(mut self, function: usize, source: &str) -> Subroutine {
        let layout = self.layout;
        for (index, number) in numbers(self.interfaces.inputs[function]).enumerate() {
            self.set(number, self.b.param(index));
        }
        let range = layout.callees[function].nodes.clone();
        let mut blocks = FxHashMap::<usize, Block>::default();
        for at in range.clone() {
            let node = &layout.nodes[at];
            let is_jump = matches!(node.instruction.control, Control::Jump(..));
            let next = (is_jump || !node.instruction.continues()).then_some(at + 1);
            for leader in next.into_iter().chain(is_jump.then_some(node.target)) {
                blocks.entry(leader).or_insert_with(|| self.b.block());
            }
        }
        let (mut instructions, mut is_open) = (Vec::new(), true);
        for at in range {
            let node = &layout.nodes[at];
            self.b.origin = 0;
            if let Some(&block) = blocks.get(&at) {
                if is_open {
                    self.b.jump(block);
                }
                self.b.start(block);
            }
            instructions.push(self.text(node, source));
            self.b.origin = instructions.len() as u32;
            is_open = self.instruction(node, |target| blocks[&target.unwrap_or(at + 1)]);
        }
        let mut body = self.b.finish();
        body.remove_unreachable_blocks();
        Subroutine { body, variables: self.variables, instructions }
    }

    /// An instruction as written, or in parentheses if it is only implied.
    fn text(&self, node: &Node<'_>, source: &str) -> String {
        let Instruction { labels, span, control, .. } = &node.instruction;
        let labels: String = labels.iter().map(|label| format!("{}: ", label.text)).collect();
        let words = source.get(span.range()).unwrap_or_default().split_whitespace();
        let text = match (words.collect::<Vec<_>>().join(" "), control) {
            (text, Control::Call(Ok(name), _)) if text.is_empty() => {
                format!("(CALL {})", name.text)
            }
            (text, Control::Return(_)) if text.is_empty() => "(RET)".into(),
            (text, _) => text,
        };
        (labels + &text).trim_end().into()
    }

    /// Gives whether the block goes on. `block` finds that of a node, or of the next one.
    fn instruction(&mut self, node: &Node<'a>, block: impl Fn(Option<usize>) -> Block) -> bool {
        match &node.instruction.control {
            Control::Jump(_, None) => self.b.jump(block(Some(node.target))),
            Control::Jump(_, Some(condition)) => {
                let condition = self.read(condition);
                self.b.branch(condition, block(Some(node.target)), block(None));
            }
            Control::Return(operand) => {
                let given = operand.as_ref().map(|operand| self.read(operand));
                let given = self.interfaces.returned[node.function].zip(given);
                let outputs = numbers(self.interfaces.outputs[node.function]);
                let result = |number| match given {
                    Some((register, value)) if register == number => value,
                    _ => self.get(number),
                };
                let results: Vec<_> = outputs.map(result).collect();
                self.b.ret(&results);
            }
            control => {
                match control {
                    Control::Call(target, listed) => {
                        self.call(node.target, target.as_ref().err(), listed.as_deref())
                    }
                    // It leaves a trace, so that it has a row in a table of instructions.
                    _ if node.instruction.writes.is_empty() => _ = self.b.constant(WORD, 0),
                    _ => {}
                }
                for (to, from) in &node.instruction.writes {
                    let value = self.read(from);
                    self.write(to, value);
                }
                return true;
            }
        }
        false
    }

    fn call(
        &mut self,
        callee: usize,
        address: Option<&Operand<'a>>,
        listed: Option<&[Operand<'a>]>,
    ) {
        let Interfaces { inputs, clobbers, outputs, .. } = self.interfaces;
        let mut args: Vec<_> = numbers(inputs[callee]).map(|number| self.get(number)).collect();
        args.extend(listed.into_iter().flatten().chain(address).map(|operand| self.read(operand)));
        let ty = Type::of_results(&vec![WORD; outputs[callee].count_ones() as usize]);
        let inst = match address {
            Some(_) => Inst::new(Op::CallIndirect, ty, 0),
            None => Inst::new(Op::Call, ty, self.names.callees[callee].into()),
        };
        let call = self.b.inst(inst, &args);
        let pick = |i| {
            if ty.is_tuple() {
                self.b.inst(Inst::new(Op::Pick, WORD, i as u64), &[call])
            } else {
                call
            }
        };
        let results: Vec<_> = (0..ty.arity()).map(pick).collect();
        numbers(outputs[callee]).zip(results).for_each(|(number, result)| self.set(number, result));
        for number in numbers(clobbers[callee] & !outputs[callee]) {
            let nothing = self.b.constant(WORD, 0);
            self.set(number, nothing);
        }
    }

    fn variable(&mut self, number: u8) -> Var {
        *self.registers.entry(number).or_insert_with(|| {
            self.variables.push(match number {
                LEFT => ("left".into(), Some("flags".into())),
                RIGHT => ("right".into(), Some("flags".into())),
                RESULT => ("result".into(), None),
                _ => (format!("R{number}"), Some(format!("R{number}"))),
            });
            self.b.variable(WORD)
        })
    }

    fn get(&mut self, number: u8) -> Value {
        let variable = self.variable(number);
        self.b.get(variable)
    }

    fn set(&mut self, number: u8, value: Value) {
        let variable = self.variable(number);
        self.b.set(variable, value);
    }

    fn masked(&mut self, value: Value, mask: u64) -> Value {
        let mask = self.b.constant(WORD, mask);
        self.b.op(Op::I64And, &[value, mask])
    }

    /// A load or a store. A named word is always there, so that cannot trap.
    fn access(&mut self, op: Op, args: &[Value]) -> Value {
        let mut inst = Inst::plain(op);
        inst.effects.set(Effects::TRAP, self.b.func()[args[0]].op != Op::Address);
        self.b.inst(inst, args)
    }

    fn read(&mut self, operand: &[Term<'a>]) -> Value {
        self.evaluate(operand, false)
    }

    /// The value of an operand, or the address that it `is_target` of a store to.
    fn evaluate(&mut self, operand: &[Term<'a>], is_target: bool) -> Value {
        let mut stack = Vec::new();
        for (i, &term) in operand.iter().enumerate().take(operand.len() - usize::from(is_target)) {
            let mut pop = || stack.pop().expect("the operand is a tree");
            let value = match term {
                Term::Register(number, 64) => self.get(number),
                Term::Register(number, bits) => {
                    let whole = self.get(number);
                    self.masked(whole, (1 << bits) - 1)
                }
                Term::Number(bits) => self.b.constant(WORD, bits),
                Term::Address(name) => {
                    let Names { symbols, memory, .. } = &mut *self.names;
                    let index = *memory.entry(name.text).or_insert_with(|| {
                        symbols.push(Symbol { name: name.text.into(), role: Role::Word });
                        symbols.len() as u32 - 1
                    });
                    if !matches!(operand.get(i + 1), Some(Term::Load)) {
                        symbols[index as usize].role = Role::Array;
                    }
                    self.b.inst(Inst::new(Op::Address, WORD, index.into()), &[])
                }
                Term::Load => self.access(Op::I64Load, &[pop()]),
                Term::Binary(op) => {
                    let (right, left) = (pop(), pop());
                    self.b.op(op, &[left, right])
                }
            };
            stack.push(value);
        }
        stack[0]
    }

    fn write(&mut self, to: &[Term<'a>], value: Value) {
        match *to {
            [Term::Register(number, 64)] => self.set(number, value),
            [Term::Register(number, bits)] => {
                let (old, mask) = (self.get(number), (1 << bits) - 1);
                let parts = [self.masked(old, !mask), self.masked(value, mask)];
                let merged = self.b.op(Op::I64Or, &parts);
                self.set(number, merged);
            }
            _ => {
                let address = self.evaluate(to, true);
                self.access(Op::I64Store, &[address, value]);
            }
        }
    }
}
