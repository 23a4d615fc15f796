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

mod routine;

use crate::eval::{EvalError, eval};
use crate::{Function, Op, Value};
use routine::{Action, Routine};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;

/// How many steps a run may take, unless [`Interpreter::step_limit`] is changed.
pub const DEFAULT_STEP_LIMIT: u64 = 50_000_000;
/// How many values and variables the active calls may hold beyond the outermost's.
pub const MAX_STACK_SLOTS: usize = 1 << 24;
/// How many array elements may be other than zero.
pub const MAX_ELEMENTS: usize = 1 << 22;

/// The elements that are not zero, by array and index.
pub type Elements = FxHashMap<(u32, i64), u64>;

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

/// An active call.
#[derive(Clone, Copy)]
struct Frame {
    function: usize,
    /// Where its slots start.
    base: usize,
    /// The step that is running.
    position: usize,
}

/// Runs functions that have passed [`verify`](crate::verify) and that call each other by number.
pub struct Interpreter<'a> {
    routines: Arc<[Routine<'a>]>,
    /// For each function, the values of the parameters that a call to it does not supply.
    pub inputs: Vec<Vec<Option<u64>>>,
    /// How many steps a run may take. Every instruction but a constant, a phi and an access to a
    /// variable is a step.
    pub step_limit: u64,
    /// What the arrays hold.
    pub elements: Elements,
    watcher: Option<Watcher<'a>>,
    slots: Vec<Slot>,
    callers: Vec<Frame>,
}

type Watcher<'a> = &'a mut dyn FnMut(Op, &[u64]);

impl<'a> Interpreter<'a> {
    /// An interpreter with no inputs and every array at zero.
    pub fn new(functions: impl IntoIterator<Item = &'a Function>) -> Interpreter<'a> {
        let routines: Arc<[_]> = functions.into_iter().map(Routine::new).collect();
        Interpreter {
            inputs: routines.iter().map(|routine| vec![None; routine.f.params.len()]).collect(),
            routines,
            step_limit: DEFAULT_STEP_LIMIT,
            elements: Elements::default(),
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
        let frame =
            self.enter(function, &args).map_err(|fault| RunError { fault, function, at: None })?;
        self.run(frame)
    }

    fn enter(&mut self, function: usize, args: &[Slot]) -> Result<Frame, Fault> {
        let routine = self.routines.get(function).ok_or(Fault::UnknownFunction(function))?;
        let base = self.slots.len();
        if self.callers.get(1).is_some_and(|second| base - second.base > MAX_STACK_SLOTS) {
            return Err(Fault::StackLimit);
        }
        self.slots.extend_from_slice(&routine.initial);
        let inputs = self.inputs.get(function);
        self.slots.extend((0..routine.f.params.len()).map(|i| {
            let input = || inputs.and_then(|inputs| *inputs.get(i)?);
            args.get(i).copied().unwrap_or_else(|| input().ok_or((function as u32, i as u32)))
        }));
        Ok(Frame { function, base, position: 0 })
    }

    /// Makes the calls and the returns, and leaves all between them to [`Interpreter::advance`].
    fn run(&mut self, mut frame: Frame) -> Result<Outcome, RunError> {
        let (routines, mut fuel) = (self.routines.clone(), self.step_limit);
        loop {
            let routine = &routines[frame.function];
            let advanced = self.advance(routine, &mut frame, &mut fuel);
            let (value, function) = (routine.steps[frame.position].value, frame.function);
            let place = |fault| RunError { fault, function, at: Some(value) };
            advanced.map_err(place)?;
            let inst = &routine.f[value];
            let slot = |&arg: &Value| self.slots[frame.base + routine.slots[arg] as usize];
            let mut args = routine.f.args(value).iter().map(slot);
            if inst.op == Op::Call {
                let args: SmallVec<[Slot; 4]> = args.collect();
                self.callers.push(frame);
                frame = self.enter(inst.imm as usize, &args).map_err(place)?;
            } else if let Some(caller) = self.callers.pop_if(|_| inst.op == Op::Return) {
                let result = args.next().unwrap_or(Ok(0));
                self.slots.truncate(frame.base);
                let to = routines[caller.function].steps[caller.position].to;
                self.slots[caller.base + to as usize] = result;
                frame = Frame { position: caller.position + 1, ..caller };
            } else {
                let values = args.map(known).collect::<Result<_, _>>().map_err(place)?;
                return Ok(match inst.op {
                    Op::Return => Outcome::Returned(values),
                    _ => Outcome::Exited(inst.index(), values),
                });
            }
        }
    }

    /// Runs up to a call, a return, an exit or a fault, and leaves the frame at that step.
    fn advance(
        &mut self,
        routine: &Routine,
        frame: &mut Frame,
        fuel: &mut u64,
    ) -> Result<(), Fault> {
        let (f, slots) = (routine.f, &mut self.slots[frame.base..]);
        loop {
            let step = &routine.steps[frame.position];
            if !matches!(step.action, Action::Access(_)) {
                *fuel = fuel.checked_sub(1).ok_or(Fault::StepLimit(self.step_limit))?;
            }
            let read = |slot: u32| known(slots[slot as usize]);
            let mut watch = |op, bits: &[u64]| self.watcher.iter_mut().for_each(|it| it(op, bits));
            let result = match step.action {
                Action::Access(from) | Action::Copy(from) => slots[from as usize],
                Action::Binary(op, [a, b]) => {
                    let bits = [read(a)?, read(b)?];
                    watch(op, &bits);
                    Ok(eval(op, &bits)?)
                }
                Action::Operate(op) => {
                    let mut bits = SmallVec::<[u64; 3]>::new();
                    for &arg in f.args(step.value) {
                        bits.push(read(routine.slots[arg])?);
                    }
                    watch(op, &bits);
                    Ok(operate(&mut self.elements, op, f[step.value].index(), &bits)?)
                }
                Action::Call | Action::Leave => return Ok(()),
                Action::Jump(edge) => {
                    frame.position = follow(routine, slots, edge);
                    continue;
                }
                Action::Branch(tested, first) => {
                    let edge = first + u32::from(read(tested)? == 0);
                    frame.position = follow(routine, slots, edge);
                    continue;
                }
                Action::Switch(tested, first) => {
                    let taken = f.taken_successor(step.value, read(tested)?);
                    let edge = first + taken.expect("a switch takes a successor") as u32;
                    frame.position = follow(routine, slots, edge);
                    continue;
                }
            };
            slots[step.to as usize] = result;
            frame.position += 1;
        }
    }
}

fn operate(elements: &mut Elements, op: Op, array: u32, bits: &[u64]) -> Result<u64, Fault> {
    let element = || (array, bits[0] as i64);
    match op {
        Op::Print => {}
        Op::Unreachable => return Err(Fault::Unreachable),
        Op::WordLoad => return Ok(elements.get(&element()).copied().unwrap_or(0)),
        Op::WordStore if bits[1] == 0 => drop(elements.remove(&element())),
        Op::WordStore => drop(elements.insert(element(), bits[1])),
        _ => return Ok(eval(op, bits)?),
    }
    if elements.len() > MAX_ELEMENTS { Err(Fault::MemoryLimit) } else { Ok(0) }
}

/// Takes an edge, and gives the step that it leads to. The phis all read before any is written.
#[inline]
fn follow(routine: &Routine, slots: &mut [Slot], edge: u32) -> usize {
    let way = &routine.edges[edge as usize];
    if !way.moves.is_empty() {
        let moves = &routine.moves[way.moves.clone()];
        let arriving: SmallVec<[Slot; 8]> = moves.iter().map(|it| slots[it[1] as usize]).collect();
        moves.iter().zip(arriving).for_each(|(it, slot)| slots[it[0] as usize] = slot);
    }
    way.target
}
