//! The interpreter. It runs a function with variables, in SSA form, or with both.
//!
//! Calls use a stack of frames on the heap, so their depth is bounded by [`MAX_STACK_SLOTS`] alone.
//! An input that was not given is an error only once something computes with it: copies and phis
//! pass it along, so that every form of a program needs the same inputs.
//!
//! ```
//! use phial_ir::interpret::{Interpreter, Outcome};
//! use phial_ir::{Builder, Op, Type};
//!
//! let mut b = Builder::new(&[Type::I64], &[Type::I64]);
//! let square = b.op(Op::I64Mul, &[b.param(0), b.param(0)]);
//! b.ret(&[square]);
//! let function = b.finish();
//! assert_eq!(Interpreter::new([&function]).call(0, &[7]), Ok(Outcome::Returned(vec![49])));
//! ```

use crate::eval::{EvalError, eval};
use crate::{Block, EntityRef, Function, Op, Value};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// How many steps a run may take, unless [`Interpreter::step_limit`] is changed.
pub const DEFAULT_STEP_LIMIT: u64 = 50_000_000;
/// How many values and variables the active calls may hold beyond the outermost's.
pub const MAX_STACK_SLOTS: usize = 1 << 24;
/// How many array elements may be other than zero.
pub const MAX_ELEMENTS: usize = 1 << 22;

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The function returned these bits.
    Returned(Vec<u64>),
    /// A fragment took the exit with this number, and yielded these bits.
    Exited(u32, Vec<u64>),
}

/// Why a run stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// An operator had no result.
    #[error(transparent)]
    Eval(#[from] EvalError),
    /// A parameter that was given no value was needed.
    #[error("parameter {index} of function {function} has no value")]
    MissingInput {
        /// The function's number.
        function: u32,
        /// The parameter's position.
        index: u32,
    },
    /// A call named a function that the interpreter was not given.
    #[error("there is no function {0}")]
    UnknownFunction(usize),
    /// An `unreachable` instruction ran.
    #[error("unreachable code was reached")]
    Unreachable,
    /// The run took more steps than this.
    #[error("still running after {0} steps")]
    StepLimit(u64),
    /// The calls outgrew [`MAX_STACK_SLOTS`].
    #[error("calls are nested too deeply")]
    StackLimit,
    /// The arrays outgrew [`MAX_ELEMENTS`].
    #[error("the arrays hold more than {MAX_ELEMENTS} elements")]
    MemoryLimit,
}

/// A fault and its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{fault}")]
pub struct RunError {
    /// What went wrong.
    pub fault: Fault,
    /// The number of the function that was running.
    pub function: usize,
    /// The instruction that was running, if one was.
    pub at: Option<Value>,
}

/// What a value or a variable holds: bits, or the function and position of a missing input.
type Slot = Result<u64, (u32, u32)>;

fn known(slot: Slot) -> Result<u64, Fault> {
    slot.map_err(|(function, index)| Fault::MissingInput { function, index })
}

/// An active call. Its slots are its values, then its variables, then its parameters.
#[derive(Clone, Copy)]
struct Frame<'a> {
    f: &'a Function,
    function: usize,
    base: usize,
    block: Block,
    /// The position in the block of the instruction that is running.
    position: usize,
}

impl Frame<'_> {
    fn running(&self) -> Value {
        self.f[self.block].insts[self.position]
    }
}

/// Runs functions that have passed [`verify`](crate::verify) and that call each other by number.
pub struct Interpreter<'a> {
    functions: Vec<&'a Function>,
    /// For each function, the values of the parameters that a call to it does not supply.
    pub inputs: Vec<Vec<Option<u64>>>,
    /// How many steps a run may take. Every instruction but a constant, a phi and an access to a
    /// variable is a step.
    pub step_limit: u64,
    /// The elements that are not zero, by array and index.
    pub elements: BTreeMap<(u32, i64), u64>,
    watcher: Option<Watcher<'a>>,
    slots: Vec<Slot>,
    callers: Vec<Frame<'a>>,
}

type Watcher<'a> = &'a mut dyn FnMut(Op, &[u64]);

impl<'a> Interpreter<'a> {
    /// An interpreter with no inputs and every array at zero.
    pub fn new(functions: impl IntoIterator<Item = &'a Function>) -> Interpreter<'a> {
        let functions: Vec<_> = functions.into_iter().collect();
        Interpreter {
            inputs: functions.iter().map(|f| vec![None; f.params.len()]).collect(),
            functions,
            step_limit: DEFAULT_STEP_LIMIT,
            elements: BTreeMap::new(),
            watcher: None,
            slots: Vec::new(),
            callers: Vec::new(),
        }
    }

    /// The same interpreter, telling `watcher` of each operation and the bits of its operands. This
    /// is where the output of [`Op::Print`] goes.
    pub fn watched_by(self, watcher: &'a mut dyn FnMut(Op, &[u64])) -> Interpreter<'a> {
        Interpreter { watcher: Some(watcher), ..self }
    }

    /// Runs the function numbered `function` to its end.
    pub fn call(&mut self, function: usize, args: &[u64]) -> Result<Outcome, RunError> {
        self.slots.clear();
        self.callers.clear();
        let args: Vec<Slot> = args.iter().map(|&bits| Ok(bits)).collect();
        let mut frame =
            self.enter(function, &args).map_err(|fault| RunError { fault, function, at: None })?;
        self.run(&mut frame).map_err(|fault| RunError {
            fault,
            function: frame.function,
            at: Some(frame.running()),
        })
    }

    fn enter(&mut self, function: usize, args: &[Slot]) -> Result<Frame<'a>, Fault> {
        let f = *self.functions.get(function).ok_or(Fault::UnknownFunction(function))?;
        let base = self.slots.len();
        if self.callers.get(1).is_some_and(|second| base - second.base > MAX_STACK_SLOTS) {
            return Err(Fault::StackLimit);
        }
        self.slots.resize(base + f.value_count() + f.vars.len(), Ok(0));
        let inputs = self.inputs.get(function);
        self.slots.extend((0..f.params.len()).map(|i| {
            let input = inputs.and_then(|inputs| *inputs.get(i)?);
            args.get(i).copied().unwrap_or(input.ok_or((function as u32, i as u32)))
        }));
        Ok(Frame { f, function, base, block: Block::ENTRY, position: 0 })
    }

    fn run(&mut self, frame: &mut Frame<'a>) -> Result<Outcome, Fault> {
        let mut steps = 0;
        loop {
            let (f, base, value) = (frame.f, frame.base, frame.running());
            let (inst, vars) = (&f[value], base + f.value_count());
            let slot = |i: usize| self.slots[base + f.args(value)[i].index()];
            let slots = || (0..f.args(value).len()).map(slot);
            if !inst.op.is_number() && !matches!(inst.op, Op::GetVar | Op::SetVar) {
                steps += 1;
                if steps > self.step_limit {
                    return Err(Fault::StepLimit(self.step_limit));
                }
            }
            let result = match inst.op {
                op if op.is_number() => Ok(inst.imm),
                Op::Param => self.slots[vars + f.vars.len() + inst.imm as usize],
                Op::Copy => slot(0),
                Op::GetVar => self.slots[vars + inst.variable().index()],
                Op::SetVar => {
                    self.slots[vars + inst.variable().index()] = slot(0);
                    Ok(0)
                }
                Op::Jump => {
                    self.follow(frame, 0);
                    continue;
                }
                Op::Branch | Op::Switch => {
                    let taken = f.taken_successor(value, known(slot(0))?);
                    self.follow(frame, taken.expect("a branch or switch takes a successor"));
                    continue;
                }
                Op::Call if inst.ty.arity() <= 1 => {
                    let args: SmallVec<[Slot; 4]> = slots().collect();
                    self.callers.push(*frame);
                    *frame = self.enter(inst.imm as usize, &args)?;
                    continue;
                }
                Op::Return | Op::Exit => {
                    let Some(caller) = self.callers.pop_if(|_| inst.op == Op::Return) else {
                        let values = slots().map(known).collect::<Result<_, _>>()?;
                        return Ok(match inst.op {
                            Op::Return => Outcome::Returned(values),
                            _ => Outcome::Exited(inst.index(), values),
                        });
                    };
                    let result = slots().next().unwrap_or(Ok(0));
                    self.slots.truncate(base);
                    *frame = caller;
                    result
                }
                op => {
                    let mut bits = SmallVec::<[u64; 3]>::new();
                    for slot in slots() {
                        bits.push(known(slot)?);
                    }
                    Ok(self.operate(op, inst.index(), &bits)?)
                }
            };
            self.slots[frame.base + frame.running().index()] = result;
            frame.position += 1;
        }
    }

    fn operate(&mut self, op: Op, array: u32, bits: &[u64]) -> Result<u64, Fault> {
        if let Some(watcher) = &mut self.watcher {
            watcher(op, bits);
        }
        let element = || (array, bits[0] as i64);
        match op {
            Op::Print => {}
            Op::Unreachable => return Err(Fault::Unreachable),
            Op::WordLoad => return Ok(self.elements.get(&element()).copied().unwrap_or(0)),
            Op::WordStore if bits[1] == 0 => drop(self.elements.remove(&element())),
            Op::WordStore => drop(self.elements.insert(element(), bits[1])),
            _ => return Ok(eval(op, bits)?),
        }
        if self.elements.len() > MAX_ELEMENTS { Err(Fault::MemoryLimit) } else { Ok(0) }
    }

    /// Takes a successor edge. The phis all read before any is written.
    fn follow(&mut self, frame: &mut Frame<'a>, successor: usize) {
        let (f, slots) = (frame.f, &mut self.slots[frame.base..]);
        let edge = f.succs(frame.block)[successor];
        let phis = &f[edge.block].phis;
        let arriving: SmallVec<[Slot; 8]> =
            phis.iter().map(|&phi| slots[f.args(phi)[edge.index as usize].index()]).collect();
        phis.iter().zip(arriving).for_each(|(phi, slot)| slots[phi.index()] = slot);
        (frame.block, frame.position) = (edge.block, 0);
    }
}
