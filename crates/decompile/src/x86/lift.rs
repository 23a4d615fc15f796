//! Translates a function's instructions to IR over variables that stand for the registers.
//!
//! Until signatures are known, every function takes every slot of [`registers`] and returns every
//! result register and its stack pointer, and so does every call.

mod bits;
mod calls;
mod flags;
mod integer;
mod operands;
mod packed;
mod scalar;
mod strings;
mod x87;

use super::Refusal;
use super::emit::{self, Emit};
use super::flow::{Callee, Flow, Preds, Step, Transfer};
use super::program::Program;
use super::registers::{self, ARGUMENTS, RSP};
use super::site::Site;
use crate::input::Variable;
pub(super) use calls::{KEPT_AREA, call_helper};
use flags::Flags;
use iced_x86::{FlowControl, Instruction};
use phial_ir::{Block, Builder, Function, Inst, Op, Type, Value, Var};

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
        if !reads_table(program, &f, target, index, table.address) {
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
        let al = iced_x86::Register::AL;
        step.inst.mnemonic() == iced_x86::Mnemonic::Test && step.inst.op0_register() == al
    };
    emit::run(&mut f, &["dce"]);
    let is_read = |value: Value| f[value].op == Op::I32WrapI64 && f.args(value) == [count];
    let counts_vectors =
        flow.steps.iter().any(tests) && f.blocks().any(|b| f.values(b).any(is_read));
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

/// Whether `target` depends on nothing but `index`, constants and the address of `table`.
fn reads_table(
    program: &Program<'_>,
    f: &Function,
    target: Value,
    index: Value,
    table: u64,
) -> bool {
    let (mut pending, mut seen) = (vec![target], rustc_hash::FxHashSet::default());
    while let Some(value) = pending.pop() {
        match f[value].op {
            _ if value == index || !seen.insert(value) => {}
            Op::Address if program.address(&f[value]) == Some(table) => {}
            Op::Address | Op::Param | Op::Pick => return false,
            _ => pending.extend(f.args(value)),
        }
    }
    true
}

impl<'a> Lifter<'a> {
    fn new(
        program: &'a Program<'a>,
        flow: &'a Flow,
        listing: Option<Signatures<'a>>,
    ) -> Lifter<'a> {
        let params = if listing.is_some() { 0 } else { registers::STACK };
        let mut b = Builder::new(&vec![Type::I64; params], &[]);
        (0..=CASE).for_each(|_| _ = b.variable(Type::I64));
        flags::NAMES.iter().for_each(|_| _ = b.variable(Type::I32));
        let mut is_leader = vec![false; flow.steps.len()];
        is_leader[0] = true;
        for index in 0..flow.steps.len() {
            if !flow.continues(index) {
                flow.steps[index].next.iter().for_each(|&to| is_leader[flow.position(to)] = true);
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
            pushed: None,
            x87: None,
            sites: Vec::new(),
            stack_pointers: Vec::new(),
            probes: Vec::new(),
            kept_words: 0,
            jumps: Vec::new(),
            listing,
        }
    }

    fn steps(&mut self) -> Result<(), Refusal> {
        let live = flags::live_conditions(self.flow, &self.preds);
        self.start_x87()?;
        self.b.jump(self.block(self.flow.entry));
        for (index, step) in self.flow.steps.iter().enumerate() {
            if let Some(block) = self.blocks[index] {
                self.b.start(block);
                self.flags = Flags::default();
            }
            (self.inst, self.place) = (step.inst, None);
            self.b.origin = if self.listing.is_some() { index as u32 + 1 } else { 0 };
            self.step(index, live[index]).map_err(|reason| {
                Refusal::new(
                    step.inst.ip(),
                    format!("`{}` {reason}", super::disassemble(&step.inst)),
                )
            })?;
        }
        Ok(())
    }

    fn block(&self, address: u64) -> Block {
        self.blocks[self.flow.position(address)].expect("a jump's target starts a block")
    }

    /// Translates one step, after which the conditions `live` are needed.
    fn step(&mut self, index: usize, live: u8) -> Outcome {
        let step = &self.flow.steps[index];
        for table in self.flow.tables.iter().filter(|table| table.index.0 == step.inst.ip()) {
            let case = self.read_register(table.index.1)?;
            self.set(CASE, case);
        }
        if let Some(limit) = step.probe {
            let limit = self.read_register(limit)?;
            self.probes.push(limit);
            self.set(RSP, limit);
        }
        let is_conditional = step.inst.flow_control() == FlowControl::ConditionalBranch;
        match step.transfer {
            Transfer::Call(callee) => self.call(callee, false)?,
            Transfer::Plain if step.inst.near_branch_target() == 0 => self.operation()?,
            _ => {}
        }
        self.settle_flags()?;
        if self.flow.continues(index) && self.blocks[index + 1].is_none() {
            return Ok(());
        }
        self.save_conditions(live)?;
        match (step.transfer, &step.next[..]) {
            (Transfer::Plain, &[taken, other]) => {
                let condition = self.jump_condition()?;
                self.b.branch(condition, self.block(taken), self.block(other));
            }
            (Transfer::Plain | Transfer::Call(_), &[next]) => self.b.jump(self.block(next)),
            (Transfer::Plain | Transfer::Call(_) | Transfer::Trap, _) => self.trap(),
            (Transfer::Return, _) => self.leave(),
            (Transfer::TailCall(callee), next) => {
                if is_conditional {
                    let (condition, taken) = (self.jump_condition()?, self.b.block());
                    self.b.branch(condition, taken, self.block(next[0]));
                    self.b.start(taken);
                }
                self.tail_call(callee)?;
            }
            (Transfer::Switch(table), next) => {
                let (target, case) = (self.read(0)?, self.get(CASE));
                self.jumps.push((target, case, index));
                let (selector, default) = (self.cast(case, Type::I32), self.b.block());
                let blocks: Vec<Block> =
                    next.iter().map(|&to| self.block(to)).chain([default]).collect();
                let position = |to: &u64| next.partition_point(|other| other < to) as u32;
                let cases = self.flow.tables[table].targets.iter().map(position);
                self.b.switch(selector, &blocks, cases.chain([next.len() as u32]).collect());
                self.b.start(default);
                self.trap();
            }
            (Transfer::Computed, labels) => {
                let target = self.read(0)?;
                for &label in labels {
                    let (is_this, rest) = (self.op_int(Op::I32Eq, target, label), self.b.block());
                    self.b.branch(is_this, self.block(label), rest);
                    self.b.start(rest);
                }
                match self.flow.has_frame() {
                    true => self.trap(),
                    false => self.tail_call(Callee::Unknown)?,
                }
            }
        }
        Ok(())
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

    fn trap(&mut self) {
        self.b.terminate(Inst::plain(Op::Unreachable), &[], &[]);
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
        self.b.set(Var::from_u32(register as u32), value);
    }

    /// The value of a slot that only marks what a register holds.
    fn marker(&mut self, slot: usize) -> Value {
        if self.listing.is_some() { self.constant(Type::I64, 0) } else { self.b.param(slot) }
    }
}
