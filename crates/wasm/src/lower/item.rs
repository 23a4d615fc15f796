//! Stack code, in which locals are still named by their values.

use crate::code::{BlockType, constant_size};
use phial_ir::{Function, Imm, Op, Value};

/// One instruction of stack code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Item {
    /// The value's operator, with its operands on the stack.
    Inst(Value),
    Get(Value),
    /// A read of the value's local, which may hold another value instead. It always stays.
    Fetch(Value),
    /// The one write of a value to its local. It may go once nothing reads the local.
    Set(Value),
    Tee(Value),
    /// A copy into the local of a phi. It always stays.
    Assign(Value),
    Drop,
    Eqz,
    /// An item that a later step has removed.
    Gone,

    Block(BlockType),
    Loop(BlockType),
    If(BlockType),
    Try(BlockType),
    /// With an index into the lists of clauses.
    TryTable(BlockType, u32),
    Else,
    Catch(Option<u32>),
    End,
    Delegate(u32),
    Br(u32),
    BrIf(u32),
    /// With an index into the lists of labels.
    BrTable(u32),
    BrOn(Value, u32),
    /// A call that has handlers, and the number of its results.
    Invoke(Value, u32),
    Rethrow(u32),
    Return,
    Unreachable,
}

impl Item {
    /// The value whose local the item reads or writes.
    #[inline]
    pub fn local(self) -> Option<Value> {
        use Item::*;
        match self {
            Get(value) | Fetch(value) | Set(value) | Tee(value) | Assign(value) => Some(value),
            _ => None,
        }
    }

    /// How many operands it pops and pushes, not counting what a label or a scope's end takes.
    #[inline(always)]
    pub fn stack_effect(self, f: &Function) -> (usize, usize) {
        use Item::*;
        match self {
            Inst(value) => (f.args(value).len(), f[value].ty.arity()),
            Invoke(call, results) => (f.args(call).len(), results as usize),
            BrOn(test, _) => (1, usize::from(f[test].op != Op::BrOnNonNull)),
            Get(_) | Fetch(_) => (0, 1),
            Tee(_) | Eqz => (1, 1),
            Set(_) | Assign(_) | Drop | If(_) | BrIf(_) | BrTable(_) => (1, 0),
            _ => (0, 0),
        }
    }

    /// About how many bytes an item of straight code takes.
    pub fn size(self, f: &Function) -> i32 {
        match self {
            Item::Inst(value) => match f[value].op.info().imm {
                _ if f[value].op.is_number() => constant_size(&f[value]) as i32,
                Imm::Bare => 1,
                _ if matches!(f[value].op, Op::GlobalGet | Op::GlobalSet) => 2,
                _ => 3,
            },
            _ => 1 + i32::from(self.local().is_some()),
        }
    }
}
