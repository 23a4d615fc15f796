//! From a Wasm body to the IR, with a variable for each local and each value that a label carries.
//!
//! Operands on Wasm's stack are SSA values already. Blocks are laid out in the order of the code,
//! and unreachable code is skipped.

mod calls;
mod exceptions;
mod labels;
mod marks;
mod operators;

use crate::Error;
use crate::calls::{Fate, Plan};
use crate::code::{BlockType, Instr};
use crate::debug::Watch;
use crate::module::Module;
use exceptions::Pad;
use phial_ir::{Block, Builder, Function, Inst, Region, Type, Value, Var};
use smallvec::SmallVec;

/// An open structured instruction.
struct Frame {
    ty: BlockType,
    is_loop: bool,
    /// The height of the stack beneath its parameters.
    height: usize,
    /// Where a branch to it goes, and the first of the variables that carry its values. It is made
    /// when first needed.
    label: Option<(Block, Var)>,
    /// For an `if` before its `else`: the block of the second arm, and the parameters.
    otherwise: Option<(Block, Vec<Value>)>,
    /// The regions just outside it and just inside it.
    outer: Option<Region>,
    inner: Option<Region>,
    /// Blocks that receive values from an edge and pass them to the label.
    pads: Vec<Pad>,
}

impl Frame {
    #[inline]
    fn new(ty: BlockType, is_loop: bool, height: usize, outer: Option<Region>) -> Frame {
        let (label, otherwise, pads) = Default::default();
        Frame { ty, is_loop, height, label, otherwise, outer, inner: outer, pads }
    }
}

/// The body being read: the function's own, or that of a call that is inlined.
#[derive(Clone, Copy, Default)]
struct Activation {
    /// The variable of its local 0, and the index of its outermost frame.
    first_local: u32,
    frame: usize,
    /// How many of its own loops are open.
    loops: u32,
}

struct Lifter<'m> {
    module: &'m Module<'m>,
    plan: &'m Plan,
    activation: Activation,
    open_loops: u32,
    b: Builder,
    stack: Vec<Value>,
    frames: Vec<Frame>,
    reachable: bool,
    /// How many structured instructions have opened in unreachable code.
    skipped: u32,
    /// The blocks that end by throwing inside a region, and need edges to its handlers.
    throwers: Vec<Block>,
    /// The hint for the instruction at hand.
    hint: Option<bool>,
    watch: Option<&'m mut Watch>,
}

/// Lifts a function that the module defines. Variable `i` is local `i`. With `fold_copies`, a block
/// reads each local at most once and moves between locals leave no trace.
pub(crate) fn lift(
    module: &Module<'_>,
    plan: &Plan,
    func: usize,
    fold_copies: bool,
) -> Result<Function, Error> {
    lift_watched(module, plan, func, fold_copies, None)
}

/// As [`lift`], and tells `watch` where the input's locals are.
pub(crate) fn lift_watched(
    module: &Module<'_>,
    plan: &Plan,
    func: usize,
    fold_copies: bool,
    watch: Option<&mut Watch>,
) -> Result<Function, Error> {
    let (signature, own) = (module.func_type(func as u32), plan.callee(func));
    let (params, results) =
        (own.kept_params(&signature.params), own.kept_results(&signature.results));
    // A small function often takes in as much again by inlining.
    let size = module.body(func).code.bytes.len();
    let room = size + size.min(256) + 16;
    let mut b = Builder::with_room(&params, results, room / 2, room / 14, 32);
    b.forward_variables = fold_copies;
    let mut kept = 0..;
    let arg = |i| match own.param(i) {
        Fate::Kept => kept.next().map(|index| b.param(index)),
        Fate::Constant(constant) => Some(b.inst(constant, &[])),
        _ => None,
    };
    let args: SmallVec<[_; 8]> = (0..signature.params.len()).map(arg).collect();
    let mut lifter = Lifter {
        module,
        plan,
        activation: Activation::default(),
        open_loops: 0,
        b,
        stack: Vec::with_capacity(32),
        frames: Vec::with_capacity(16),
        reachable: true,
        skipped: 0,
        throwers: Vec::new(),
        hint: None,
        watch,
    };
    lifter.body(func, args);
    if lifter.reachable {
        lifter.ret();
    }
    lifter.add_handler_edges(func)?;
    Ok(lifter.b.finish())
}

impl Lifter<'_> {
    #[inline(always)]
    fn instr(&mut self, instr: Instr<'_>) {
        match instr {
            Instr::Op(inst) => self.operator(inst),
            Instr::LocalGet(local) => {
                let value = self.b.get(self.local(local));
                self.stack.push(value);
            }
            Instr::LocalSet(local) => {
                let value = self.pop();
                self.b.set(self.local(local), value);
            }
            Instr::LocalTee(local) => {
                self.b.set(self.local(local), self.stack[self.stack.len() - 1])
            }
            Instr::Vector(op, bytes) => {
                let vectors = &mut self.b.func_mut().vectors;
                vectors.push(u128::from_le_bytes(bytes));
                let index = vectors.len() as u64 - 1;
                self.operator(Inst::new(op, Type::V128, index));
            }
            Instr::Nop => {}
            Instr::Drop => _ = self.pop(),
            Instr::Block(ty) => self.open(ty, false),
            Instr::Loop(ty) => {
                self.open(ty, true);
                self.open_loops += 1;
                self.activation.loops += 1;
                let header = self.pass_to(0);
                self.b.jump(header);
                self.arrive(self.frames.len() - 1);
            }
            Instr::If(ty) => {
                let (condition, then, otherwise) = (self.pop(), self.b.block(), self.b.block());
                self.open(ty, false);
                let height = self.top().height;
                self.top().otherwise = Some((otherwise, self.stack[height..].to_vec()));
                self.branch(condition, then, otherwise);
                self.b.start(then);
            }
            Instr::Br(depth) => self.br(depth),
            Instr::BrIf(depth) => {
                let (condition, target, next) = (self.pop(), self.pass_to(depth), self.b.block());
                self.branch(condition, target, next);
                self.b.start(next);
            }
            Instr::BrTable(depths) => self.br_table(depths),
            Instr::BrOn(inst, depth) => self.br_on(inst, depth),
            Instr::TryTable(ty, catches) => self.try_table(ty, catches),
            Instr::Try(ty) => self.legacy_try(ty),
            Instr::Rethrow(depth) => self.rethrow(depth),
            Instr::End => self.end(),
            Instr::Else | Instr::Catch(_) | Instr::Delegate(_) => self.end_arm(instr),
        }
    }

    fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.b.terminate(Inst::branch(self.hint.take()), &[condition], &[then, otherwise]);
    }

    #[inline(always)]
    fn skip(&mut self, instr: Instr<'_>) {
        use Instr::*;
        match instr {
            Block(_) | Loop(_) | If(_) | Try(_) | TryTable(..) => self.skipped += 1,
            Else | End | Catch(_) | Delegate(_) if self.skipped == 0 => self.end_arm(instr),
            End | Delegate(_) => self.skipped -= 1,
            _ => {}
        }
    }

    #[inline(always)]
    fn end_arm(&mut self, instr: Instr<'_>) {
        match instr {
            Instr::Else => self.otherwise(),
            Instr::Catch(tag) => self.legacy_catch(tag),
            Instr::Delegate(depth) => self.delegate(depth),
            _ => self.end(),
        }
    }

    #[inline]
    fn local(&self, index: u32) -> Var {
        Var::from_u32(self.activation.first_local + index)
    }

    #[inline]
    fn pop(&mut self) -> Value {
        self.stack.pop().expect("the code was validated")
    }
}
