//! The indices that the definitions get in the output.

use super::{ByKind, Module};
use crate::code::Code;
use phial_ir::IndexKind;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{self as enc, ConstExpr};

/// The index in the output of each definition that is written.
pub(super) struct Numbering {
    numbers: ByKind<Vec<Option<u32>>>,
    canonical_types: Vec<u32>,
}

impl Numbering {
    pub fn new(order: &ByKind<Vec<u32>>, module: &Module<'_>) -> Numbering {
        let numbers = ByKind::new(|kind| {
            let mut numbers = vec![None; module.count(kind)];
            (0..).zip(&order[kind]).for_each(|(new, &old)| numbers[old as usize] = Some(new));
            numbers
        });
        Numbering { numbers, canonical_types: module.types.iter().map(|ty| ty.canonical).collect() }
    }

    /// The new index of a definition, unless it is left out or never existed.
    pub fn find(&self, kind: IndexKind, old: u32) -> Option<u32> {
        *self.numbers[kind].get(old as usize)?
    }

    pub fn get(&self, kind: IndexKind, old: u32) -> u32 {
        let old = if kind == IndexKind::Type { self.canonical_types[old as usize] } else { old };
        self.find(kind, old).expect("whatever is used is written")
    }

    pub fn expression(&self, code: &Code) -> ConstExpr {
        ConstExpr::raw(code.renumbered(|r| self.get(r.kind, r.index)))
    }

    pub fn tag(&self, ty: u32) -> enc::TagType {
        enc::TagType { kind: enc::TagKind::Exception, func_type_idx: self.get(IndexKind::Type, ty) }
    }
}

impl Reencode for &Numbering {
    type Error = Infallible;

    fn type_index(&mut self, ty: u32) -> Result<u32, reencode::Error> {
        Ok(self.get(IndexKind::Type, ty))
    }
}
