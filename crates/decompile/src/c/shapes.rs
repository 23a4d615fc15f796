//! Chooses the C type of each class: signed or not, an array's element or a struct.

use super::classes::{Class, Classes, Facts, Field};
use super::ty::{Int, Pointee, StructId, Ty};
use phial_ir::{Table, Type};
use std::collections::BTreeMap;

/// A struct as far as it is used.
#[derive(Default)]
pub(super) struct Struct {
    /// The offset and the type of each field, in order and disjoint.
    pub fields: Vec<(u32, Ty)>,
    /// Its size, if it is the element of an array.
    pub size: Option<u32>,
}

impl Struct {
    pub fn field(&self, offset: i64) -> Option<Ty> {
        let found = self.fields.binary_search_by_key(&offset, |field| field.0.into());
        found.ok().map(|i| self.fields[i].1)
    }
}

/// The largest element of an array that becomes a struct.
const MAX_STRIDE: u64 = 1 << 16;

pub(super) struct Shapes<'a> {
    classes: &'a Classes,
    pointees: Table<Class, Option<Pointee>>,
    structs: Vec<Struct>,
    /// The structs whose fields have no types yet, which may refer to each other.
    unfinished: Vec<(StructId, Vec<(u32, Field)>)>,
}

impl<'a> Shapes<'a> {
    pub fn new(classes: &'a Classes) -> Shapes<'a> {
        let pointees = Table::new(classes.count(), None);
        Shapes { classes, pointees, structs: Vec::new(), unfinished: Vec::new() }
    }

    /// The type of a value of the IR.
    pub fn of_value(&mut self, class: Option<Class>, ty: Type) -> Ty {
        class.map_or(Ty::of(ty), |content| self.of_field(Field::new(Ty::of(ty), content)))
    }

    /// The type of what a field holds.
    pub fn of_field(&mut self, Field { cell, content, .. }: Field) -> Ty {
        match cell {
            Ty::U64 if self.classes[content].is_pointer => Ty::Pointer(self.pointee(content)),
            Ty::Int(int) => int.with_sign(self.classes[content].votes >= 0).into(),
            other => other,
        }
    }

    /// What the values of a class point to.
    pub fn pointee(&mut self, class: Class) -> Pointee {
        let root = self.classes.root(class);
        let pointee = self.pointees[root].unwrap_or_else(|| self.choose(&self.classes[root]));
        *self.pointees[root].insert(pointee)
    }

    fn choose(&mut self, facts: &Facts) -> Pointee {
        let is_record = |field: &Field| {
            matches!(field.cell, Ty::Float(_)) || self.classes[field.content].is_pointer
        };
        let is_text = facts.is_string() && !facts.fields.values().any(is_record);
        let Some((_, cell)) = facts.scalars().next().filter(|_| !is_text) else {
            return match facts.element_size() {
                _ if is_text => Pointee::Int(Int::CHAR),
                _ if !facts.fields.is_empty() && facts.element_size().is_multiple_of(16) => {
                    Pointee::Vector
                }
                0 => Pointee::Void,
                _ => Pointee::Int(Int::CHAR),
            };
        };
        let (size, stride) = (u64::from(cell.size()), facts.element_size());
        let is_uniform = facts.scalars().all(|(at, other)| other == cell && at % size as i64 == 0);
        let is_array = match stride {
            0 => {
                size == 1
                    || facts.is_filled && facts.fields.len() > 4
                    || facts.scalars().all(|(at, _)| at <= 0)
            }
            _ => stride <= size || size == 1 || stride > MAX_STRIDE,
        };
        let fields = self.fields(facts);
        let is_lone = stride != 0 && fields.len() == 1 && stride % size == 0 && stride <= 4 * size;
        let is_bare = matches!(fields[..], [] | [(0, _)]) && stride <= 16 * size;
        if (is_uniform && (is_array || is_lone))
            || is_bare
            || fields.is_empty()
            || (1..=2).contains(&stride)
        {
            return self.element(facts, cell);
        }
        let id = self.structs.len() as StructId;
        let size = (1..=MAX_STRIDE).contains(&stride).then_some(stride as u32);
        self.structs.push(Struct { fields: Vec::new(), size });
        self.unfinished.push((id, fields));
        Pointee::Struct(id)
    }

    /// The fields that fit side by side in one element.
    fn fields(&self, facts: &Facts) -> Vec<(u32, Field)> {
        let stride = facts.element_size();
        let size = if (1..=MAX_STRIDE).contains(&stride) { stride as i64 } else { 1 << 31 };
        let mut by_offset = BTreeMap::new();
        for (&offset, &field) in facts.fields.iter().filter(|(_, field)| field.cell != Ty::Vector) {
            if offset >= 0 || stride as i64 == size {
                by_offset.entry(offset.rem_euclid(size)).or_insert(field);
            }
        }
        let mut fields = Vec::<(u32, Field)>::new();
        for (offset, field) in
            by_offset.into_iter().filter(|(at, it)| at + i64::from(it.cell.size()) <= size)
        {
            let overlaps = |(start, last): &(u32, Field)| start + last.cell.size() > offset as u32;
            fields.pop_if(|last| overlaps(last) && last.1.lead < field.lead);
            if !fields.last().is_some_and(overlaps) {
                fields.push((offset as u32, field));
            }
        }
        fields
    }

    /// One type for all the fields with this cell. It never looks further than one pointer deep.
    fn element(&self, facts: &Facts, cell: Ty) -> Pointee {
        let fields = facts.fields.values().filter(|field| field.cell == cell);
        let mut contents = fields.map(|field| &self.classes[field.content]);
        let is_string = |content: &Facts| {
            content.is_text
                || content.scalars().next().is_some_and(|(_, cell)| cell.size() == 1)
                    && content.stride == 1
        };
        let ty = match cell {
            Ty::U64 if contents.clone().any(is_string) => Ty::TEXT,
            Ty::U64 if contents.clone().any(|content| content.is_pointer) => Ty::ADDRESS,
            Ty::Int(int) => int
                .with_sign(contents.by_ref().map(|c| i64::from(c.votes)).sum::<i64>() >= 0)
                .into(),
            other => other,
        };
        ty.pointer().pointee().expect("it is a pointer")
    }

    /// Every struct that a type so far refers to.
    pub fn finish(mut self) -> Vec<Struct> {
        while let Some((id, fields)) = self.unfinished.pop() {
            let typed = fields.into_iter().map(|(offset, field)| (offset, self.of_field(field)));
            self.structs[id as usize].fields = typed.collect();
        }
        self.structs
    }
}
