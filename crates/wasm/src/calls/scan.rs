//! One quick pass over a body's bytes, for what its callers and callees need to know.

use crate::code::{Decoder, Instr};
use crate::module::Module;
use phial_ir::{Effects, Inst, Op, Type};
use smallvec::SmallVec;

/// What is known of a value on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Known {
    Number(Type, u64),
    /// The value of this local.
    Local(u32),
    /// The one result of the call site with this index.
    Result(u32),
    Anything,
}

impl Known {
    /// What is known of a value that is either this one or `other`.
    pub fn or(this: Option<Known>, other: Known) -> Option<Known> {
        Some(if this.is_none_or(|this| this == other) { other } else { Known::Anything })
    }

    pub fn constant(self) -> Option<Inst> {
        let Known::Number(ty, bits) = self else { return None };
        Some(Inst::number(ty, bits))
    }
}

/// A direct call.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub caller: u32,
    pub callee: u32,
    /// The place of its first argument among all those of the caller's calls.
    first_arg: u32,
    pub is_tail: bool,
    pub in_loop: bool,
    pub drops_result: bool,
}

/// How a body treats a parameter's local.
#[derive(Clone, Copy, Default)]
pub(super) struct ParamUse {
    pub reads: u32,
    pub is_written: bool,
}

#[derive(Clone, Default)]
pub(super) struct Scan {
    /// The effects of everything but its direct calls.
    pub effects: Effects,
    pub sites: Vec<Site>,
    /// The arguments that are numbers, with their places in order.
    pub numbers: Vec<(u32, Type, u64)>,
    pub params: SmallVec<[ParamUse; 4]>,
    /// Its parameters and locals.
    pub local_count: usize,
    /// The most operands that are seen to wait beneath a call, where an engine must spill them.
    pub waiting: usize,
    /// The bytes of its instructions.
    pub size: usize,
    pub calls_indirectly: bool,
    pub has_tail_call: bool,
    pub has_loop: bool,
    /// Whether it returns from anywhere but its end.
    pub leaves_early: bool,
    /// What it returns, if it can return at all.
    pub result: Option<Known>,
}

impl Scan {
    /// What is known of one argument of one of its calls.
    pub fn argument(&self, site: &Site, index: usize) -> Known {
        let place = site.first_arg + index as u32;
        match self.numbers.binary_search_by_key(&place, |number| number.0) {
            Ok(i) => Known::Number(self.numbers[i].1, self.numbers[i].2),
            Err(_) => Known::Anything,
        }
    }
}

/// Scans one body after another, in the same buffers.
pub(super) struct Scanner<'a> {
    module: &'a Module<'a>,
    func: u32,
    scan: Scan,
    params: Vec<ParamUse>,
    /// How many arguments the calls so far have had.
    args: u32,
    /// The top of the operand stack, as far down as the last control instruction.
    stack: Vec<Known>,
    /// For each open structured instruction, whether it is a loop or lies in one.
    in_loop: Vec<bool>,
}

impl<'a> Scanner<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        let (scan, params, stack, in_loop) = Default::default();
        Scanner { module, func: 0, scan, params, args: 0, stack, in_loop }
    }

    pub fn scan(&mut self, func: usize) -> Scan {
        let bytes = &self.module.body(func).code.bytes;
        let mut decoder = Decoder::new(bytes);
        let arity = self.module.func_type(func as u32).params.len();
        let local_count = arity + decoder.local_count();
        self.params.clear();
        self.params.resize(arity + 1, ParamUse::default());
        let size = bytes.len() - decoder.position() - 1;
        let Scan { mut sites, mut numbers, .. } = std::mem::take(&mut self.scan);
        sites.clear();
        numbers.clear();
        self.stack.clear();
        self.scan = Scan { sites, numbers, local_count, size, ..Scan::default() };
        (self.func, self.args) = (func as u32, 0);
        let mut runs_on = true;
        while decoder.position() + 1 < bytes.len() {
            runs_on = self.instr(decoder.next());
        }
        if runs_on {
            self.scan.result = Known::or(self.scan.result, self.pop());
        }
        Scan { params: self.params[..arity].into(), ..self.scan.clone() }
    }

    /// How a parameter is used. All other locals share one more entry, which takes no branch.
    #[inline]
    fn usage(&mut self, local: u32) -> &mut ParamUse {
        let last = self.params.len() - 1;
        &mut self.params[last.min(local as usize)]
    }

    #[inline]
    fn pop(&mut self) -> Known {
        self.stack.pop().unwrap_or(Known::Anything)
    }

    /// Takes in an instruction, and says whether control can go on to the next.
    #[inline(always)]
    fn instr(&mut self, instr: Instr<'_>) -> bool {
        match instr {
            Instr::Op(inst) => return self.operator(&inst),
            Instr::LocalGet(local) => {
                self.usage(local).reads += 1;
                self.stack.push(Known::Local(local));
            }
            Instr::LocalSet(local) => {
                self.usage(local).is_written = true;
                self.stack.pop();
            }
            Instr::LocalTee(local) => {
                self.usage(local).is_written = true;
                self.stack.pop();
                self.stack.push(Known::Anything);
            }
            Instr::Drop => {
                if let Known::Result(site) = self.pop() {
                    self.scan.sites[site as usize].drops_result = true;
                }
            }
            _ => return self.control(instr),
        }
        true
    }

    #[inline(always)]
    fn control(&mut self, instr: Instr<'_>) -> bool {
        use Instr::*;
        self.stack.clear();
        let depth = self.in_loop.len() as u32;
        let leaves = match instr {
            Br(label) | BrIf(label) | BrOn(_, label) => label == depth,
            BrTable(labels) => labels.contains(&depth),
            TryTable(_, catches) => catches.iter().any(|catch| catch.label == depth),
            _ => false,
        };
        if leaves {
            self.leave(Known::Anything);
        }
        match instr {
            Loop(_) => {
                self.in_loop.push(true);
                self.scan.has_loop = true;
                self.scan.effects |= Effects::DIVERGE;
            }
            Block(_) | If(_) | Try(_) | TryTable(..) => {
                self.in_loop.push(self.in_loop.last() == Some(&true))
            }
            End | Delegate(_) => _ = self.in_loop.pop(),
            Rethrow(_) => self.scan.effects |= Effects::THROW,
            _ => {}
        }
        !matches!(instr, Br(_) | BrTable(_) | Rethrow(_))
    }

    fn leave(&mut self, result: Known) {
        self.scan.leaves_early = true;
        self.scan.result = Known::or(self.scan.result, result);
    }

    #[inline(always)]
    fn operator(&mut self, inst: &Inst) -> bool {
        let goes_on = !inst.effects.contains(Effects::PINNED);
        match inst.op.info().params {
            _ if inst.op.is_number() => self.stack.push(Known::Number(inst.ty, inst.imm)),
            Some(params) if goes_on && params.len() < 4 && inst.ty != Type::ANY => {
                self.scan.effects |= inst.effects;
                let base = self.stack.len().saturating_sub(params.len());
                self.stack.truncate(base);
                self.stack.push(Known::Anything);
                self.stack.truncate(base + usize::from(inst.ty != Type::VOID));
            }
            _ => self.irregular(inst.op, inst.index()),
        }
        goes_on
    }

    /// It takes the parts of an instruction, so that the caller can keep the whole in registers.
    fn irregular(&mut self, op: Op, index: u32) {
        let inst = &Inst::new(op, Type::ANY, index.into());
        if inst.op.is_tail_call() {
            self.scan.has_tail_call = true;
            self.leave(Known::Anything);
        }
        match inst.op {
            Op::Call | Op::ReturnCall => return self.call(inst),
            Op::GlobalGet => {
                self.scan.effects |= inst.effects;
                return self.stack.push(Known::Anything);
            }
            Op::MemorySize => self.scan.effects |= self.module.size_effects(inst),
            Op::Return => {
                let result = self.pop();
                self.leave(result);
            }
            _ => {
                self.scan.calls_indirectly |= inst.effects.contains(Effects::CALL);
                self.scan.effects |= inst.effects - Effects::TERMINATOR;
            }
        }
        self.stack.clear();
    }

    fn call(&mut self, inst: &Inst) {
        let ty = self.module.func_type(inst.index());
        let base = self.stack.len().saturating_sub(ty.params.len());
        let first_arg = self.args;
        self.args += ty.params.len() as u32;
        let first_known = self.args - (self.stack.len() - base) as u32;
        for (place, &arg) in (first_known..).zip(&self.stack[base..]) {
            if let Known::Number(ty, bits) = arg {
                self.scan.numbers.push((place, ty, bits));
            }
        }
        self.stack.truncate(base);
        self.scan.waiting = self.scan.waiting.max(self.stack.len());
        match ty.results.len() {
            0 => {}
            1 => self.stack.push(Known::Result(self.scan.sites.len() as u32)),
            count => self.stack.resize(self.stack.len() + count, Known::Anything),
        }
        self.scan.sites.push(Site {
            caller: self.func,
            callee: inst.index(),
            first_arg,
            is_tail: inst.op == Op::ReturnCall,
            in_loop: self.in_loop.last() == Some(&true),
            drops_result: false,
        });
    }
}
