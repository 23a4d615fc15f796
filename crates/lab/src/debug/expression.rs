//! Location expressions, as far as compilers to Wasm use them, and their evaluation.

use std::sync::Arc;

use anyhow::Result;
use gimli::{EndianSlice, LittleEndian, UnitRef};

pub(super) type Slice<'a> = EndianSlice<'a, LittleEndian>;
pub(super) type Expression = Arc<[Operation]>;

/// A local or a global.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cell {
    Local(u32),
    Global(u32),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Read(Cell),
    FrameBase,
    Number(u64),
    Load(u8),
    Plus,
    Minus,
    And,
    /// The result is the value, and not its address.
    Value,
    Piece,
    /// Its piece is not evaluated.
    Other,
}

pub(super) fn parse<'a>(
    unit: UnitRef<'_, Slice<'a>>,
    bytes: gimli::Expression<Slice<'a>>,
) -> Result<Expression> {
    use gimli::Operation as Read;
    let (mut operations, mut owned) = (bytes.operations(unit.encoding()), Vec::new());
    while let Some(operation) = operations.next()? {
        owned.extend(match operation {
            Read::WasmLocal { index } => vec![Operation::Read(Cell::Local(index))],
            Read::WasmGlobal { index } => vec![Operation::Read(Cell::Global(index))],
            Read::FrameOffset { offset } => {
                vec![Operation::FrameBase, Operation::Number(offset as u64), Operation::Plus]
            }
            Read::Address { address } => vec![Operation::Number(address)],
            Read::AddressIndex { index } => vec![Operation::Number(unit.address(index)?)],
            Read::UnsignedConstant { value } => vec![Operation::Number(value)],
            Read::SignedConstant { value } => vec![Operation::Number(value as u64)],
            Read::ImplicitValue { data } => {
                vec![Operation::Number(little_endian(data.slice())), Operation::Value]
            }
            Read::PlusConstant { value } => vec![Operation::Number(value), Operation::Plus],
            Read::Deref { size, .. } => vec![Operation::Load(size)],
            Read::Plus => vec![Operation::Plus],
            Read::Minus => vec![Operation::Minus],
            Read::And => vec![Operation::And],
            Read::StackValue => vec![Operation::Value],
            Read::Piece { .. } => vec![Operation::Piece],
            Read::Convert { .. } => vec![],
            _ => vec![Operation::Other],
        });
    }
    Ok(owned.into())
}

/// The state of a stopped program.
pub(super) struct Machine<'m> {
    pub cells: &'m [Cell],
    pub values: &'m [u64],
    pub frame_base: Option<&'m [Operation]>,
    pub memory: &'m [u8],
}

impl Machine<'_> {
    pub fn load(&self, address: u64, size: u8) -> Option<u64> {
        Some(little_endian(self.memory.get(address as usize..)?.get(..size.into())?))
    }

    /// The value or the address that one piece computes.
    pub fn evaluate(&self, piece: &[Operation]) -> Option<u64> {
        let mut stack = Vec::<u64>::new();
        for &operation in piece {
            let value = match operation {
                Operation::Read(cell) => {
                    self.values[self.cells.iter().position(|&it| it == cell)?]
                }
                Operation::FrameBase => self.evaluate(self.frame_base?)?,
                Operation::Number(value) => value,
                Operation::Load(size) => self.load(stack.pop()?, size)?,
                Operation::Plus => stack.pop()?.wrapping_add(stack.pop()?),
                Operation::Minus => stack.pop()?.wrapping_neg().wrapping_add(stack.pop()?),
                Operation::And => stack.pop()? & stack.pop()?,
                Operation::Value | Operation::Piece => continue,
                Operation::Other => return None,
            };
            stack.push(value);
        }
        stack.pop()
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}
