//! Translates a function's instructions to IR over variables that stand for the registers.
//!
//! Until signatures are known, every function takes every slot of [`registers`] and returns every
//! result register and its stack pointer, and so does every call.

mod bits;
mod calls;
mod control;
mod flags;
mod integer;
mod multiply;
mod operands;
mod packed;
mod scalar;
mod strings;
mod x87;

use super::Refusal;
use super::emit::{self, Emit};
use super::flow::{Flow, Preds, Step, Transfer};
use super::program::Program;
use super::registers::{self, ARGUMENTS, RSP};
use super::site::Site;
use crate::input::Variable;
pub(super) use calls::{KEPT_AREA, call_helper};
use flags::Flags;
use iced_x86::{Instruction, Mnemonic, Register};
use phial_ir::{Block, Builder, Function, Inst, Op, Type, Value, Var};
use rustc_hash::FxHashMap;

/// Why an instruction cannot be translated.
type Outcome<T = ()> = Result<T, &'static str>;

const UNSUPPORTED: &str = "is not supported";

/// The variable that holds the index of a jump table. Those of the flags follow.
const CASE: usize = registers::COUNT;

/// The origin of a value that its own block read from a register, even if that use was folded away.
pub(super) const WAS_READ: u32 = 1;

/// The registers that the call at an address uses and defines; or that a return uses.
type Signatures<'a> = &'a dyn Fn(Option<u64>) -> (u64, u64);

/// A function in SSA form, with what its stack frame will need.
pub(super) struct Draft {
    pub f: Function,
    pub sites: Vec<Site>,
    /// The values that `rsp` gets other than by a constant step.
    pub stack_pointers: Vec<Value>,
    /// Whether it tests how many vector registers hold arguments.
    pub counts_vectors: bool,
    /// How many words hold registers across a call that returns twice.
    pub kept_words: u32,
}

pub(super) struct Lifter<'a> {
    program: &'a Program<'a>,
    flow: &'a Flow,
    preds: Preds,
    b: Builder,
    /// The block that each step starts, if it starts one.
    blocks: Vec<Option<Block>>,
    /// The instruction in hand, and the address of its memory operand once that is computed.
    inst: Instruction,
    place: Option<(Value, u64)>,
    flags: Flags,
    /// Whether the function computes with the lanes of vectors.
    has_lanes: bool,
    /// A bit for each register that a call need not write: as nothing reads it, or as this block
    /// has left it undefined already.
    unread: u64,
    undefined: u64,
    /// What the next instruction will pop.
    pushed: Option<Value>,
    x87: Option<x87::Stack>,
    sites: Vec<Site>,
    stack_pointers: Vec<Value>,
    /// The limits of the loops that probe the stack.
    probes: Vec<Value>,
    kept_words: u32,
    /// The address that each jump through a table computes, with its index and its step.
    jumps: Vec<(Value, Value, usize)>,
    /// The instructions that read the index of a jump table, each with the register that holds it.
    case_registers: FxHashMap<u64, Register>,
    /// Set for a listing.
    listing: Option<Signatures<'a>>,
}

impl Emit for Lifter<'_> {
    fn function(&self) -> &Function {
        self.b.func()
    }

    fn function_mut(&mut self) -> &mut Function {
        self.b.func_mut()
    }

    fn inst(&mut self, inst: Inst, args: &[Value]) -> Value {
        self.b.inst(inst, args)
    }
}

/// The function in SSA form.
pub(super) fn lift(program: &Program<'_>, flow: &Flow) -> Result<Draft, Refusal> {
    if program.map.image.unwind_entry(flow.entry).is_some_and(|entry| entry.has_handlers) {
        return Err(Refusal::new(flow.entry, "it has exception handlers"));
    }
    if program.map.image.names_at(flow.entry).any(|name| name.is_resolver) {
        return Err(Refusal::new(flow.entry, "it chooses a function at load time"));
    }
    let mut lifter = Lifter::new(program, flow, None);
    lifter.b.forward_variables = true;
    for register in 0..registers::COUNT {
        let slot = match ARGUMENTS.iter().position(|&argument| argument == register) {
            Some(slot) => slot,
            None if register == RSP => registers::STACK_POINTER,
            None if registers::CALLER_SAVED >> register & 1 == 0 => registers::SAVED,
            None => registers::UNDEFINED,
        };
        lifter.b.set(Var::from_u32(register as u32), lifter.b.param(slot));
    }
    lifter.steps()?;
    let Lifter { b, sites, mut stack_pointers, kept_words, jumps, probes, .. } = lifter;
    let mut f = b.finish();
    if !emit::into_ssa(&mut f) {
        return Err(Refusal::new(flow.entry, "its control flow is too tangled"));
    }
    for (target, index, step) in jumps {
        let Step { inst, transfer, .. } = &flow.steps[step];
        let (target, index) = (f.resolve(target), f.resolve(index));
        let table =
            if let Transfer::Switch(table) = transfer { &flow.tables[*table] } else { continue };
        if !control::reads_table(program, &f, target, index, table.address) {
            return Err(Refusal::new(inst.ip(), "its jump table cannot be told for certain"));
        }
    }
    stack_pointers.iter_mut().for_each(|value| *value = f.resolve(*value));
    for limit in probes {
        // A variable size is allocated in whole pages and a rest, which belong together.
        let limit = f.resolve(limit);
        let limit = emit::origin(&f, limit);
        if f[limit].op == Op::I64Sub && f.number(f.args(limit)[1]).is_none() {
            join_allocations(&mut f, limit, &stack_pointers);
        }
    }
    let count = Value::from_u32(registers::VECTOR_COUNT as u32);
    let tests = |step: &Step| {
        let al = Register::AL;
        step.inst.mnemonic() == Mnemonic::Test && step.inst.op0_register() == al
    };
    emit::run(&mut f, &["dce"]);
    let is_read = |value: Value| f[value].op == Op::I32WrapI64 && f.args(value) == [count];
    let counts_vectors = flow.steps.iter().any(tests) && f.all_values().any(is_read);
    Ok(Draft { f, sites, stack_pointers, counts_vectors, kept_words })
}

/// The function over variables, with each flag written where the machine writes it, and what
/// those variables are.
pub(super) fn lift_listing(
    program: &Program<'_>,
    flow: &Flow,
    signatures: Signatures<'_>,
) -> Result<(Function, Vec<Variable>), Refusal> {
    let mut lifter = Lifter::new(program, flow, Some(signatures));
    lifter.steps()?;
    let variable = |name: &str, register: Option<&str>| Variable {
        name: name.into(),
        register: register.map(String::from),
    };
    let names = (0..registers::COUNT).map(registers::name);
    let mut names: Vec<_> =
        names.map(|name| variable(&name, Some(name.trim_end_matches('h')))).collect();
    names.push(variable("case", None));
    names.extend(flags::NAMES.map(|name| variable(name, Some("flags"))));
    names.extend(lifter.x87.iter().flat_map(|_| x87::NAMES).map(|name| variable(name, Some(name))));
    Ok((lifter.b.finish(), names))
}

/// Makes one allocation of `pages` and the one that follows it.
fn join_allocations(f: &mut Function, pages: Value, stack_pointers: &[Value]) {
    let (old, first) = (f.args(pages)[0], f.args(pages)[1]);
    emit::rewrite(f, |e, value| {
        if let (Op::I64Sub, &[from, rest]) = (e.f[value].op, e.f.args(value))
            && emit::origin(e.f, from) == pages
            && stack_pointers.contains(&value)
        {
            let size = e.op(Op::I64Add, &[first, rest]);
            e.f.args_mut(value).copy_from_slice(&[old, size]);
        }
        emit::Edit::Keep
    });
}

impl<'a> Lifter<'a> {
    fn new(
        program: &'a Program<'a>,
        flow: &'a Flow,
        listing: Option<Signatures<'a>>,
    ) -> Lifter<'a> {
        let params = if listing.is_some() { 0 } else { registers::STACK };
        let mut b = Builder::new(&vec![Type::I64; params], &[]);
        b.func_mut().reserve(8 * flow.steps.len() + 128, flow.steps.len() / 4);
        (0..=CASE).for_each(|_| _ = b.variable(Type::I64));
        flags::NAMES.iter().for_each(|_| _ = b.variable(Type::I32));
        let mut is_leader = vec![false; flow.steps.len()];
        is_leader[0] = true;
        for index in 0..flow.steps.len() {
            if !flow.continues(index) {
                flow.successors(index).for_each(|next| is_leader[next] = true);
            }
        }
        Lifter {
            blocks: is_leader.into_iter().map(|is_leader| is_leader.then(|| b.block())).collect(),
            program,
            flow,
            b,
            inst: Instruction::default(),
            place: None,
            flags: Flags::default(),
            has_lanes: flow.steps.iter().any(|step| packed::computes_lanes(&step.inst)),
            preds: flow.predecessors(),
            unread: if flow.steps.iter().any(|step| registers::names_upper_vector(&step.inst)) {
                0
            } else {
                registers::UPPER_VECTORS
            },
            undefined: 0,
            pushed: None,
            x87: None,
            sites: Vec::new(),
            stack_pointers: Vec::new(),
            probes: Vec::new(),
            kept_words: 0,
            jumps: Vec::new(),
            case_registers: flow.tables.iter().map(|table| table.index).collect(),
            listing,
        }
    }

    /// Translates an instruction that goes on to the next.
    fn operation(&mut self) -> Outcome {
        let inst = self.inst;
        let is_vector = |i| inst.op_register(i).is_vector_register();
        if x87::is_x87(&inst) {
            self.x87_operation()
        } else if inst.is_string_instruction() {
            self.string_operation()
        } else if (0..inst.op_count().min(2)).any(is_vector) || scalar::is_conversion(&inst) {
            match inst.encoding() {
                iced_x86::EncodingKind::Legacy => self.scalar_operation(),
                _ => Err("needs AVX, which is not supported"),
            }
        } else {
            self.integer_operation()
        }
    }

    /// What a register holds, for an instruction that surely reads it.
    fn get(&mut self, register: usize) -> Value {
        let value = self.peek(register);
        if self.listing.is_none() {
            self.b.func_mut().origins[value] = WAS_READ;
        }
        value
    }

    fn peek(&mut self, register: usize) -> Value {
        self.b.get(Var::from_u32(register as u32))
    }

    fn set(&mut self, register: usize, value: Value) {
        self.undefined &= !(1 << register);
        self.b.set(Var::from_u32(register as u32), value);
    }

    /// The value of a slot that only marks what a register holds.
    fn marker(&mut self, slot: usize) -> Value {
        if self.listing.is_some() { self.constant(Type::I64, 0) } else { self.b.param(slot) }
    }
}
