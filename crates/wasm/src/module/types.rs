//! The type definitions: equal ones are one, under the first index that the input gave it.

use super::*;
use crate::code::Encoder;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{Encode, TypeSection};
use wasmparser::{BinaryReader, CompositeType, FuncType, ValType};

/// Numbers types so that equal groups have equal bytes: members by position, others canonically.
struct Relative<'m> {
    earlier: &'m [TypeDef],
    members: u32,
}

impl Reencode for Relative<'_> {
    type Error = Infallible;

    fn type_index(&mut self, ty: u32) -> Result<u32, reencode::Error> {
        Ok(match self.earlier.get(ty as usize) {
            Some(def) => self.members + def.canonical,
            None => ty - self.earlier.len() as u32,
        })
    }
}

impl Module<'_> {
    /// Defines a recursion group.
    pub(super) fn add_group(&mut self, members: Vec<SubType>) {
        let first = self.types.len() as u32;
        let group = first..first + members.len() as u32;
        let key = self.group_key(&members);
        let canonical = *self.groups.entry(key).or_insert(first);
        let define = |(sub, canonical)| TypeDef::new(sub, group.clone(), canonical);
        self.types.extend(members.into_iter().zip(canonical..).map(define));
    }

    fn group_key(&self, members: &[SubType]) -> Vec<u8> {
        let mut relative = Relative { earlier: &self.types, members: members.len() as u32 };
        let convert = |sub: &SubType| {
            relative.sub_type(sub.clone()).expect("the parser gives module indices")
        };
        let (mut section, mut key) = (TypeSection::new(), Vec::new());
        section.ty().rec(members.iter().map(convert));
        section.encode(&mut key);
        key
    }

    /// The final function type with this signature, defined now if need be. It is written if a
    /// function or a body uses it.
    pub fn intern_func_type(&mut self, params: &[Type], results: &[Type]) -> u32 {
        let parsed = |&ty: &Type| {
            let mut encoder = Encoder::with_capacity(8);
            encoder.value_type(ty);
            let bytes = encoder.finish().bytes;
            BinaryReader::new(&bytes, 0).read::<ValType>().expect("a value type was written")
        };
        let ty = FuncType::new(params.iter().map(parsed), results.iter().map(parsed));
        let inner = CompositeInnerType::Func(ty);
        let composite_type =
            CompositeType { inner, shared: false, descriptor_idx: None, describes_idx: None };
        let group = vec![SubType { is_final: true, supertype_idxs: Vec::new(), composite_type }];
        self.groups.get(&self.group_key(&group)).copied().unwrap_or_else(|| {
            self.add_group(group);
            self.types.len() as u32 - 1
        })
    }

    /// Makes the functions and their bodies name each type by its canonical index, and leaves the
    /// others out. The writer does the same for every other mention.
    pub(super) fn merge_types(&mut self) {
        let canonical: Vec<u32> = self.types.iter().map(|def| def.canonical).collect();
        self.order[IndexKind::Type].retain(|&ty| canonical[ty as usize] == ty);
        if self.order[IndexKind::Type].len() < canonical.len() {
            self.funcs.iter_mut().for_each(|func| func.ty = canonical[func.ty as usize]);
            self.redirect(IndexKind::Type, |r| canonical[r.index as usize]);
        }
    }

    /// A type and those that it is declared below, by their canonical indices.
    pub fn supertypes(&self, ty: u32) -> impl Iterator<Item = u32> + '_ {
        let parent =
            |&ty: &u32| self.types[ty as usize].sub.supertype_idxs.first()?.as_module_index();
        std::iter::successors(Some(ty), parent).map(|ty| self.types[ty as usize].canonical)
    }

    /// The types to write: those in the order, then those that functions have since come to use.
    pub fn written_types(&self) -> Vec<u32> {
        let mut order = self.order[IndexKind::Type].clone();
        let mut written = self.written(IndexKind::Type);
        let of_funcs = self.order[IndexKind::Func].iter().map(|&func| self.funcs[func as usize].ty);
        let in_code = self.mentions(IndexKind::Type).map(|r| r.index);
        let used = of_funcs.chain(in_code).map(|ty| self.types[ty as usize].canonical);
        order.extend(used.filter(|&ty| !std::mem::replace(&mut written[ty as usize], true)));
        order
    }
}
