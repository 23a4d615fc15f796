//! Stack code, in which locals are still named by their values.

use crate::code::BlockType;
use phial_ir::Value;

/// One instruction of stack code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Item {
    /// The value's operator, with its operands on the stack.
    Inst(Value),
    Get(Value),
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
        match self {
            Item::Get(value) | Item::Set(value) | Item::Tee(value) | Item::Assign(value) => {
                Some(value)
            }
            _ => None,
        }
    }
}
