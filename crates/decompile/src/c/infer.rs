//! Gathers, from how every value of the program is used, the facts that its type is chosen by.
//!
//! Signs are voted on, so that the fewest casts are needed. A value is taken for a pointer only when
//! no other operand of an address could be the pointer, since C ties an access to the object that
//! its pointer came from.

mod gather;

use super::Procedure;
use super::classes::{Class, Classes, Field};
use super::place::{Owner, Place, place_of};
use super::strings::text_at;
use super::sum::gcd;
use super::ty::Ty;
use crate::unit::{Definition, Kind, Symbol, Unit};
use gather::Gatherer;
use phial_ir::{PackedOption, SecondaryMap, Table, Value};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// How often facts are passed along sums and calls. Each round takes them at least one step.
const ROUNDS: usize = 4;

/// How the program uses one address in an object or a frame.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    /// The class of the address.
    pub class: Class,
    /// What is loaded or stored right there.
    pub direct: Option<Field>,
    pub is_loaded: bool,
    pub is_stored: bool,
    /// It is passed on as a value, but not as a C string to a known function.
    pub is_passed: bool,
    /// It is compared, indexed or computed with.
    pub is_computed: bool,
}

impl Usage {
    pub fn is_taken(&self) -> bool {
        self.is_passed || self.is_computed
    }
}

/// The used addresses of one owner, by offset.
pub(super) type Usages = BTreeMap<i32, Usage>;

/// The classes of a function's parameters and results.
#[derive(Clone, Default)]
pub(super) struct Interface {
    pub params: Vec<Class>,
    pub results: Vec<Class>,
}

/// An address, or a value that may be one, as `constant + scale * term + ...`.
struct Offset {
    terms: SmallVec<[(Class, i64); 3]>,
    constant: i64,
    /// The value that it computes, or else what is loaded or stored through it.
    target: Result<Class, Field>,
}

pub(super) struct Inference<'a> {
    pub unit: &'a Unit,
    pub classes: Classes,
    pub interfaces: SecondaryMap<Symbol, Interface>,
    pub objects: SecondaryMap<Symbol, Usages>,
    /// For each procedure, the usages of each area and the class of each integer.
    pub frames: Vec<Vec<Usages>>,
    pub values: Vec<Table<Value, PackedOption<Class>>>,
    offsets: Vec<Offset>,
    /// A caller's value, and the parameter or result of the callee that it is.
    links: Vec<(Class, Class)>,
}

impl<'a> Inference<'a> {
    /// Starts with the interfaces of the functions that have a body, and the pointers in data.
    pub fn new(unit: &'a Unit, functions: impl Iterator<Item = Symbol>) -> Inference<'a> {
        let (classes, interfaces, objects) = Default::default();
        let (frames, values, offsets, links) = Default::default();
        let mut this =
            Inference { unit, classes, interfaces, objects, frames, values, offsets, links };
        for function in functions {
            let signature = unit.symbols[function].signature().expect("it is a function");
            let [params, results] = [&signature.params, &signature.results].map(|kinds| {
                let class = |&kind: &Kind| {
                    let class = this.classes.fresh();
                    this.hint(class, kind);
                    class
                };
                kinds.iter().map(class).collect()
            });
            this.interfaces[function] = Interface { params, results };
        }
        for (_, symbol) in &unit.symbols {
            if let Definition::Object(object) = &symbol.definition {
                for pointer in &object.pointers {
                    let place =
                        Place { owner: Owner::Symbol(pointer.target), offset: pointer.addend };
                    this.usage(place).0.is_passed = true;
                }
            }
        }
        this
    }

    /// Passes the facts along, once every procedure has been gathered.
    pub fn finish(&mut self) {
        (0..ROUNDS).for_each(|_| self.propagate());
    }

    fn hint(&mut self, class: Class, kind: Kind) {
        let facts = &mut self.classes[class];
        match kind {
            Kind::Plain(_) => {}
            Kind::Signed(_) | Kind::Unsigned(_) => {
                facts.is_number = true;
                facts.votes += if matches!(kind, Kind::Signed(_)) { 1 } else { -1 };
            }
            Kind::Pointer | Kind::ConstPointer => facts.is_pointer = true,
            Kind::Chars | Kind::Text => (facts.is_pointer, facts.is_text) = (true, true),
            Kind::Texts => {
                let element = self.classes.access(class, 0, Ty::U64);
                self.hint(element, Kind::Text);
                self.classes.add_stride(class, 8);
            }
        }
    }

    /// The usage of the label that holds a place, or else of the place, and the distance from it.
    fn usage(&mut self, Place { owner, offset }: Place) -> (&mut Usage, i64) {
        let (usages, start) = match owner {
            Owner::Area(area) => {
                (&mut self.frames.last_mut().expect("a frame is open")[area as usize], offset)
            }
            Owner::Symbol(symbol) => {
                let label = match &self.unit.symbols[symbol].definition {
                    Definition::Object(object) => object.label_at(offset as u32),
                    _ => None,
                };
                (&mut self.objects[symbol], label.map_or(offset, |label| label.offset as i32))
            }
        };
        let usage = usages.entry(start).or_insert_with(|| {
            let class = self.classes.fresh();
            self.classes[class].is_pointer = true;
            let [is_loaded, is_stored, is_passed, is_computed] = [false; 4];
            Usage { class, direct: None, is_loaded, is_stored, is_passed, is_computed }
        });
        (usage, i64::from(offset - start))
    }

    /// Notes what the next procedure shows.
    pub fn gather(&mut self, procedure: &Procedure) {
        let f = &procedure.body.function;
        self.frames.push(vec![Usages::new(); procedure.body.areas.len()]);
        let mut classes = f.value_table(PackedOption::default());
        let all = || f.all_values();
        for value in all().filter(|&v| f[v].ty.is_int() && !f[v].op.is_number()) {
            let class = self.classes.fresh();
            classes[value] = class.into();
            if let Some(place) = place_of(f, value) {
                let (&mut Usage { class: start, .. }, constant) = self.usage(place);
                self.classes[start].is_text |=
                    text_at(self.unit, place).is_some_and(|text| text.len() > 1);
                let terms = smallvec::smallvec![(start, 1)];
                match constant {
                    0 => classes[value] = start.into(),
                    _ => self.offsets.push(Offset { terms, constant, target: Ok(class) }),
                }
            }
        }
        let mut gatherer = Gatherer { all: self, procedure, f, classes };
        all().for_each(|value| gatherer.visit(value));
        let classes = gatherer.classes;
        self.values.push(classes);
    }

    fn propagate(&mut self) {
        let mut offsets = std::mem::take(&mut self.offsets);
        offsets.retain(|offset| self.settle(offset).is_none());
        self.offsets = offsets;
        for &(outer, inner) in &self.links {
            let classes = &mut self.classes;
            let is_table = classes[inner].is_table();
            classes[outer].has_rows |= is_table;
            if classes[inner].is_string() {
                // All strings have one type, so nothing is gained by joining them.
                let is_bytes =
                    classes[outer].fields.values().take(16).all(|field| field.cell.size() == 1);
                classes[outer].is_text |= is_bytes;
            } else if classes[inner].has_shape() && classes.agree(outer, inner) {
                classes.unify(outer, inner);
            }
            for (from, to) in [(inner, outer), (outer, inner)] {
                if !classes[to].is_number && !classes[to].is_pointer {
                    classes[to].is_pointer = classes[from].is_pointer;
                    classes[to].is_number = classes[from].is_number;
                }
                if classes[to].votes == 0 {
                    classes[to].votes = classes[from].votes.signum();
                }
            }
        }
    }

    /// Finds the pointer among the terms and draws the consequences, or fails for now.
    fn settle(&mut self, offset: &Offset) -> Option<()> {
        let classes = &mut self.classes;
        let is_address = offset.target.map_or(true, |class| classes[class].is_pointer);
        let pointers = offset.terms.iter().filter(|term| classes[term.0].is_pointer);
        let unknown = offset.terms.iter().filter(|term| term.1 == 1 && !classes[term.0].is_number);
        let (pointers, unknown): (SmallVec<[_; 3]>, SmallVec<[_; 3]>) =
            (pointers.collect(), unknown.collect());
        let base = match (&pointers[..], &unknown[..], offset.target) {
            // What is subtracted may be a pointer too, and the result a length.
            (&[&(base, 1)], ..)
                if is_address
                    || offset.terms.iter().all(|term| term.1 > 0 || classes[term.0].is_number) =>
            {
                base
            }
            ([], &[&(base, _)], _) if is_address => base,
            ([], [], Ok(class)) | ([_, _, ..], _, Ok(class)) => {
                classes[class].is_number = true;
                return None;
            }
            _ => return None,
        };
        classes[base].is_pointer = true;
        let mut stride = 0;
        for &(index, scale) in offset.terms.iter().filter(|term| term.0 != base) {
            stride = gcd(stride, scale.unsigned_abs());
            classes[index].is_number = true;
            classes[index].votes += 1;
        }
        let class = match offset.target {
            Ok(class) => class,
            Err(Field { cell, content, .. }) => {
                let field = classes.access(base, offset.constant, cell);
                if classes.agree(field, content) {
                    classes.unify(field, content);
                }
                classes.add_stride(base, stride);
                classes[base].is_array |= stride != 0 && offset.constant == 0;
                return Some(());
            }
        };
        classes[class].is_pointer = true;
        let step = gcd(stride, offset.constant.unsigned_abs());
        let is_element = |array: Class| {
            let known = if classes[array].is_string() { 1 } else { classes[array].element_size() };
            known != 0 && step.is_multiple_of(known)
        };
        let is_bare = !classes[class].has_shape() && offset.constant == 0;
        let is_record = classes[base].fields.len() > 5 && classes[base].element_size() == 0;
        let is_same = !is_record && (is_element(base) || is_element(class) || is_bare);
        if classes.root(class) != classes.root(base) {
            (is_same && classes.agree(class, base)).then_some(())?;
            classes.unify(class, base);
        }
        classes.add_stride(base, step);
        Some(())
    }
}
