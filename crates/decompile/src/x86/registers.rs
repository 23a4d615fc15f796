//! The machine's registers as variables, and the places where the System V ABI passes values.
//!
//! A vector register is two 64-bit halves, since most code uses only the low one or copies both.

use iced_x86::{Instruction, InstructionInfoFactory, OpAccess, Register};
use std::ops::Range;

pub(super) const RAX: usize = 0;
pub(super) const RCX: usize = 1;
pub(super) const RDX: usize = 2;
pub(super) const RBX: usize = 3;
pub(super) const RSP: usize = 4;
pub(super) const RBP: usize = 5;
pub(super) const RSI: usize = 6;
pub(super) const RDI: usize = 7;
/// The low half of `xmm0`; the others follow.
pub(super) const LOW: usize = 16;
/// The high half of `xmm0`.
pub(super) const HIGH: usize = 32;
pub(super) const COUNT: usize = 48;

/// A bit for each register that a call may change.
pub(super) const CALLER_SAVED: u64 = 0xffff_ffff_0fc7;

/// A bit for each half of `xmm8` to `xmm15`, which pass nothing.
pub(super) const UPPER_VECTORS: u64 = 0xff00 << LOW | 0xff00 << HIGH;

/// The registers that may hold arguments. The operands of a call, and the parameters of a function,
/// are these *slots* and those below, until its signature is known.
pub(super) const ARGUMENTS: [usize; 24] = {
    let mut slots = [0; 24];
    let (integers, mut i) = ([RDI, RSI, RDX, RCX, 8, 9, 0, 0], 0);
    while i < 8 {
        (slots[FLOATS.start + i], slots[HIGH_HALVES.start + i]) = (LOW + i, HIGH + i);
        if i < INTEGERS.end {
            slots[i] = integers[i];
        }
        i += 1;
    }
    (slots[CHAIN], slots[VECTOR_COUNT]) = (10, RAX);
    slots
};
pub(super) const INTEGERS: Range<usize> = 0..6;
pub(super) const FLOATS: Range<usize> = 6..14;
pub(super) const HIGH_HALVES: Range<usize> = 14..22;
/// The static chain of a nested function.
pub(super) const CHAIN: usize = 22;
/// How many vector registers a variadic call fills.
pub(super) const VECTOR_COUNT: usize = 23;
pub(super) const STACK_POINTER: usize = 24;
/// For a call, the address that it goes to. For a function, what a register holds that has no value.
pub(super) const TARGET: usize = 25;
pub(super) const UNDEFINED: usize = 25;
/// For a function, what is only there to be put back: a callee-saved register, or the canary.
pub(super) const SAVED: usize = 26;
/// The first word on the stack.
pub(super) const STACK: usize = 27;

/// The registers that may hold results.
pub(super) const RESULTS: [usize; 5] = [RAX, RDX, LOW, LOW + 1, HIGH];

/// Their positions in [`RESULTS`].
pub(super) const INTEGER: usize = 0;
pub(super) const SECOND_INTEGER: usize = 1;
pub(super) const FLOAT: usize = 2;
pub(super) const SECOND_FLOAT: usize = 3;
pub(super) const HIGH_RESULT: usize = 4;

/// The variable of a general register, or of the low half of a vector register.
pub(super) fn index(register: Register) -> Option<usize> {
    let full = register.full_register();
    match () {
        () if register.is_gpr() => Some(full.number()),
        () if register.is_vector_register() && full.number() < 16 => Some(LOW + full.number()),
        () => None,
    }
}

/// A bit for each variable of a register.
pub(super) fn bits(register: Register) -> u64 {
    index(register).map_or(0, |i| if i < LOW { 1 << i } else { 1 << i | 1 << (i + HIGH - LOW) })
}

/// Whether an operand of `inst` is one of the [`UPPER_VECTORS`].
pub(super) fn names_upper_vector(inst: &Instruction) -> bool {
    [inst.op0_register(), inst.op1_register()].iter().any(|it| it.is_xmm() && it.number() >= 8)
}

/// The variables that `inst` may write.
pub(super) fn written(factory: &mut InstructionInfoFactory, inst: &Instruction) -> u64 {
    let used = factory.info_options(inst, iced_x86::InstructionInfoOptions::NO_MEMORY_USAGE);
    let writes = used.used_registers().iter().filter(|used| {
        !matches!(used.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::None)
    });
    writes.fold(0, |set, used| set | bits(used.register()))
}

pub(super) fn name(index: usize) -> String {
    const NAMES: [&str; 8] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"];
    match index {
        0..8 => NAMES[index].into(),
        8..LOW => format!("r{index}"),
        LOW..HIGH => format!("xmm{}", index - LOW),
        _ => format!("xmm{}h", index - HIGH),
    }
}
