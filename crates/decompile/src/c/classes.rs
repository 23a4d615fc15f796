//! Classes of values that should have one C type, with what is known of each.
//!
//! This is unification, as in Steensgaard, "Points-to Analysis in Almost Linear Time" (1996), except
//! that two pointers whose fields contradict each other are left apart.

use super::sum::gcd;
use super::ty::Ty;
use cranelift_entity::{PrimaryMap, entity_impl};
use phial_ir::analysis::Forest;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

/// Further offsets are not fields of a struct.
const MAX_OFFSET: i64 = 1 << 20;
/// A class of more values is in wide use.
const MAX_MEMBERS: u32 = 150;
/// How many fields tell a string from a struct.
const MAX_COMPARED: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Class(u32);
entity_impl!(Class, "class");

/// What is known of the values of a class.
#[derive(Default)]
pub(super) struct Facts {
    /// One is an address.
    pub is_pointer: bool,
    /// One is used as no address would be. Being a pointer overrules this.
    pub is_number: bool,
    /// One is a C string.
    pub is_text: bool,
    /// One is indexed from its very start.
    pub is_array: bool,
    /// One is passed to a function that takes it for several rows.
    pub has_rows: bool,
    /// One is part of a frame that the function fills in piece by piece.
    pub is_filled: bool,
    /// How many more casts the unsigned type would need than the signed.
    pub votes: i32,
    /// What divides every step and every scale of an index; 0 if there is none.
    pub stride: u64,
    /// What is accessed through them, by offset.
    pub fields: BTreeMap<i64, Field>,
}

#[derive(Clone, Copy)]
pub(super) struct Field {
    pub cell: Ty,
    pub content: Class,
    /// By how many accesses its cell outnumbers the others at its offset.
    pub lead: u32,
}

impl Field {
    pub fn new(cell: Ty, content: Class) -> Field {
        // A vector usually moves several fields at once, so it gives way.
        Field { cell, content, lead: u32::from(cell != Ty::Vector) }
    }

    /// Counts the accesses of `other` too. Gives its content if that is the same cell's.
    fn meet(&mut self, other: Field) -> Option<Class> {
        if self.cell == other.cell {
            self.lead += other.lead;
            return Some(other.content);
        }
        let lead = self.lead.abs_diff(other.lead);
        *self = Field {
            lead,
            ..if other.lead > self.lead || self.cell == Ty::Vector { other } else { *self }
        };
        None
    }
}

#[derive(Default)]
pub(super) struct Classes {
    forest: Forest,
    /// How many classes are under each root.
    sizes: PrimaryMap<Class, u32>,
    facts: PrimaryMap<Class, Facts>,
}

impl Classes {
    pub fn fresh(&mut self) -> Class {
        self.forest.grow();
        self.sizes.push(1);
        self.facts.push(Facts::default())
    }

    pub fn count(&self) -> usize {
        self.facts.len()
    }

    /// Union by size keeps the way short.
    pub fn root(&self, class: Class) -> Class {
        Class(self.forest.root(class.0))
    }

    /// Records an access through a pointer, and gives the class of what is there.
    pub fn access(&mut self, pointer: Class, offset: i64, cell: Ty) -> Class {
        self[pointer].is_pointer = true;
        let known = self[pointer]
            .fields
            .get(&offset)
            .filter(|field| field.cell == cell)
            .map(|it| it.content);
        let field = Field::new(cell, known.unwrap_or_else(|| self.fresh()));
        if offset.unsigned_abs() < MAX_OFFSET as u64 {
            self[pointer].fields.entry(offset).or_insert(Field { lead: 0, ..field }).meet(field);
        }
        field.content
    }

    pub fn add_stride(&mut self, pointer: Class, stride: u64) {
        self[pointer].stride = gcd(self[pointer].stride, stride);
    }

    /// Makes one class of two, and then of the contents of their fields where those agree.
    pub fn unify(&mut self, a: Class, b: Class) {
        let mut pending = Vec::new();
        self.merge(a, b, &mut pending);
        while let Some((a, b)) = pending.pop() {
            if self.agree(a, b) {
                self.merge(a, b, &mut pending);
            }
        }
    }

    fn merge(&mut self, a: Class, b: Class, pending: &mut Vec<(Class, Class)>) {
        let (a, b) = (self.root(a), self.root(b));
        if a == b {
            return;
        }
        let (small, large) = if self.sizes[a] < self.sizes[b] { (a, b) } else { (b, a) };
        self.sizes[large] += self.sizes[small];
        self.forest.link(small.0, large.0);
        let (mut old, facts) = (std::mem::take(&mut self.facts[small]), &mut self.facts[large]);
        facts.is_pointer |= old.is_pointer;
        facts.is_number |= old.is_number;
        facts.is_text |= old.is_text;
        facts.is_array |= old.is_array;
        facts.has_rows |= old.has_rows;
        facts.is_filled |= old.is_filled;
        facts.votes = facts.votes.saturating_add(old.votes);
        facts.stride = gcd(facts.stride, old.stride);
        if old.fields.len() > facts.fields.len() {
            std::mem::swap(&mut old.fields, &mut facts.fields);
        }
        for (offset, field) in old.fields {
            let kept = facts.fields.entry(offset).or_insert(Field { lead: 0, ..field });
            pending.extend(kept.meet(field).map(|content| (kept.content, content)));
        }
    }

    /// Whether one type could describe both without a cast. One wrong yes spreads to every user of
    /// both, so two classes that are in wide use must have most of their fields in common.
    pub fn agree(&self, a: Class, b: Class) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        if a == b {
            return true;
        }
        let is_wide = self.sizes[a].min(self.sizes[b]) > MAX_MEMBERS;
        let (a, b) = (&self[a], &self[b]);
        let (few, many) = if a.fields.len() < b.fields.len() { (a, b) } else { (b, a) };
        let (mut shared, mut clashes) = (0, 0);
        for (&offset, field) in few.fields.iter().filter(|(_, field)| field.cell != Ty::Vector) {
            let near = many.fields.range(offset - 7..offset + i64::from(field.cell.size()));
            let overlaps = |(start, other): &(&i64, &Field)| {
                other.cell != Ty::Vector && *start + i64::from(other.cell.size()) > offset
            };
            for (&start, other) in near.filter(overlaps) {
                let is_same = (start, other.cell) == (offset, field.cell)
                    && self[field.content].resembles(&self[other.content]);
                *if is_same { &mut shared } else { &mut clashes } += 1;
            }
        }
        let steps_over = |array: &Facts, other: &Facts| {
            let stride = if array.is_string() { 1 } else { array.element_size() };
            let crosses = |(offset, cell): (i64, Ty)| {
                offset.rem_euclid(stride as i64) as u64 + u64::from(cell.size()) > stride
            };
            stride != 0 && !other.is_string() && other.scalars().any(crosses)
        };
        // Compilers merge neighbouring stores and test single bytes, so a few clashes mean nothing.
        (clashes == 0 || shared > 3 * clashes)
            && (!is_wide
                || !few.has_shape() && !many.has_shape()
                || 2 * shared > many.fields.len()
                || a.is_string() && b.is_string())
            && few.resembles(many)
            && !steps_over(a, b)
            && !steps_over(b, a)
    }
}

impl Facts {
    /// The offset and the cell of each field that is not a vector.
    pub fn scalars(&self) -> impl Iterator<Item = (i64, Ty)> + Clone + '_ {
        let cells = self.fields.iter().map(|(&offset, field)| (offset, field.cell));
        cells.filter(|&(_, cell)| cell != Ty::Vector)
    }

    /// Whether it is text and nothing more. A struct may start with a string.
    pub fn is_string(&self) -> bool {
        self.is_text
            && self.fields.values().take(MAX_COMPARED).filter(|field| field.cell.size() > 1).count()
                < 4
    }

    /// Whether it is stepped through by more than a character at a time, here or in a callee.
    pub fn is_table(&self) -> bool {
        self.has_rows || self.element_size() > 1
    }

    /// Whether both can be the same kind of thing: a number, a string or another pointer.
    fn resembles(&self, other: &Facts) -> bool {
        let differs = |a: &Facts, b: &Facts| {
            (a.is_pointer && b.is_number && !b.is_pointer)
                || (a.is_string()
                    && !b.is_string()
                    && b.fields.values().take(MAX_COMPARED).any(|field| field.cell.size() > 1))
        };
        !differs(self, other) && !differs(other, self)
    }

    /// The size of its elements, or 0. A large struct is indexed only for the arrays inside it.
    pub fn element_size(&self) -> u64 {
        let (mut cells, far) = (
            self.fields
                .values()
                .take(4 * MAX_COMPARED)
                .map(|field| field.cell)
                .filter(|&cell| cell != Ty::Vector),
            self.stride.saturating_mul(4).max(32),
        );
        let is_long = self.fields.len() > 5
            && self.fields.keys().next_back().is_some_and(|&last| last.max(0) as u64 >= far);
        let is_record =
            is_long && cells.next().is_some_and(|first| cells.any(|cell| cell != first));
        if is_record && !self.is_array { 0 } else { self.stride }
    }

    /// Whether anything is known of what it points to.
    pub fn has_shape(&self) -> bool {
        self.is_text || !self.fields.is_empty()
    }
}

impl Index<Class> for Classes {
    type Output = Facts;

    fn index(&self, class: Class) -> &Facts {
        &self.facts[self.root(class)]
    }
}

impl IndexMut<Class> for Classes {
    fn index_mut(&mut self, class: Class) -> &mut Facts {
        let root = self.root(class);
        &mut self.facts[root]
    }
}
