//! Gathers, from how every value of the program is used, the facts that its type is chosen by.
//!
//! Signs are voted on, so that the fewest casts are needed. A value is taken for a pointer only when
//! no other operand of an address could be the pointer, since C ties an access to the object that
//! its pointer came from.

use super::Procedure;
use super::classes::{Class, Classes, Field};
use super::place::{Owner, Place, place_of};
use super::strings::text_at;
use super::sum::{Sum, gcd, integer};
use super::ty::Ty;
use crate::unit::{Definition, Kind, Symbol, Unit};
use phial_ir::Op::*;
use phial_ir::{Function, Op, PackedOption, SecondaryMap, Table, Type, Value};
use phial_passes::narrow;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// How often facts are passed along sums and calls. Each round takes them at least one step.
const ROUNDS: usize = 4;
/// No address is this small.
const LOWEST_ADDRESS: i64 = 4096;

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
    /// The first and the last function that passes it on. Data counts as function 0.
    pub passers: [usize; 2],
}

impl Usage {
    fn pass(&mut self, function: usize) {
        self.is_passed = true;
        self.passers = [self.passers[0].min(function), function];
    }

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
    unit: &'a Unit,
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
    pub fn new(unit: &'a Unit, procedures: &[Procedure]) -> Inference<'a> {
        let (classes, interfaces, objects) = Default::default();
        let (frames, values, offsets, links) = Default::default();
        let mut this =
            Inference { unit, classes, interfaces, objects, frames, values, offsets, links };
        for procedure in procedures {
            let signature = unit.symbols[procedure.symbol].signature().expect("it is a function");
            let [params, results] = [&signature.params, &signature.results].map(|kinds| {
                let class = |&kind: &Kind| {
                    let class = this.classes.fresh();
                    this.hint(class, kind);
                    class
                };
                kinds.iter().map(class).collect()
            });
            this.interfaces[procedure.symbol] = Interface { params, results };
        }
        for (_, symbol) in &unit.symbols {
            if let Definition::Object(object) = &symbol.definition {
                for pointer in &object.pointers {
                    let place =
                        Place { owner: Owner::Symbol(pointer.target), offset: pointer.addend };
                    this.usage(place).0.pass(0);
                }
            }
        }
        procedures.iter().for_each(|procedure| this.gather(procedure));
        (0..ROUNDS).for_each(|_| this.propagate());
        this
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
            Usage {
                class,
                direct: None,
                is_loaded,
                is_stored,
                is_passed,
                is_computed,
                passers: [usize::MAX, 0],
            }
        });
        (usage, i64::from(offset - start))
    }

    fn gather(&mut self, procedure: &Procedure) {
        let f = &procedure.body.function;
        self.frames.push(vec![Usages::new(); procedure.body.areas.len()]);
        let mut classes = f.value_table(PackedOption::default());
        let all = || f.blocks().flat_map(|block| f.values(block));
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
            if classes[inner].has_shape() && classes.agree(outer, inner) {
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
                return Some(());
            }
        };
        classes[class].is_pointer = true;
        let step = gcd(stride, offset.constant.unsigned_abs());
        let is_element = |array: Class| {
            let known = if classes[array].is_text { 1 } else { classes[array].element_size() };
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

/// Visits the instructions of one function.
struct Gatherer<'a, 'b> {
    all: &'a mut Inference<'b>,
    procedure: &'a Procedure,
    f: &'a Function,
    classes: Table<Value, PackedOption<Class>>,
}

impl Gatherer<'_, '_> {
    fn visit(&mut self, value: Value) {
        let (f, args) = (self.f, self.f.args(value));
        let op = narrow(f[value].op);
        self.note_places(value);
        match op {
            Param => {
                let param =
                    self.all.interfaces[self.procedure.symbol].params[f[value].imm as usize];
                self.join_class(value, param);
            }
            Return => {
                for (i, &arg) in args.iter().enumerate() {
                    self.join_class(arg, self.all.interfaces[self.procedure.symbol].results[i]);
                }
            }
            Phi => args.iter().for_each(|&arg| self.join(value, arg)),
            Select => args[..2].iter().for_each(|&arg| self.join(value, arg)),
            Call | CallIndirect => self.call(value),
            Pick => self.result(args[0], f[value].imm as usize, value),
            I32Add | I32Sub | I32Mul | I32Shl => self.arithmetic(value, op),
            I32Eq | I32Ne | I32LtU | I32LeU | I32GtU | I32GeU | I32LtS | I32LeS | I32GtS
            | I32GeS => self.comparison(value, op),
            _ if let Some(cell) = Ty::accessed(op) => self.access(value, cell),
            I32DivS | I32RemS => args.iter().chain([&value]).for_each(|&v| self.number(v, 3)),
            I32DivU | I32RemU => args.iter().chain([&value]).for_each(|&v| self.number(v, -3)),
            I32ShrS | I64ExtendI32S => [args[0], value].into_iter().for_each(|v| self.number(v, 3)),
            I32ShrU => [args[0], value].into_iter().for_each(|v| self.number(v, -3)),
            I64ExtendI32U => {
                self.number(args[0], -1);
                self.number(value, 0);
            }
            F32ConvertI32S | F32ConvertI64S | F64ConvertI32S | F64ConvertI64S => {
                self.number(args[0], 2)
            }
            // Masking aligns a pointer.
            I32And if integer(f, args[1]).is_some_and(|mask| mask < 0) => {}
            I32And | I32Or | I32Xor | I32Rotl | I32Rotr => self.number(value, -1),
            Address | Frame | GlobalGet => {}
            _ => self.number(value, 0),
        }
    }

    /// Records how an instruction uses the known addresses among its operands.
    fn note_places(&mut self, user: Value) {
        let (f, op) = (self.f, self.f[user].op);
        for (i, place) in
            f.args(user).iter().enumerate().filter_map(|(i, &a)| Some((i, place_of(f, a)?)))
        {
            let is_text = matches!(op, Call | CallIndirect)
                && self.procedure.argument(self.all.unit, user, i) == Some(Kind::Text);
            let is_constant = text_at(self.all.unit, place).is_some();
            let (function, usage) = (self.all.frames.len(), self.all.usage(place).0);
            match op {
                _ if is_text && is_constant => {}
                Call | CallIndirect | Return | Phi | Select => usage.pass(function),
                _ if Ty::accessed(op).is_some() && i == 0 => {}
                _ if Ty::accessed(op).is_some() => usage.pass(function),
                _ => usage.is_computed = true,
            }
        }
    }

    fn join(&mut self, value: Value, other: Value) {
        if let Some(class) = self.classes[value].expand() {
            self.join_class(other, class);
        }
    }

    fn join_class(&mut self, value: Value, class: Class) {
        let classes = &mut self.all.classes;
        match (self.classes[value].expand(), integer(self.f, value)) {
            (Some(own), _) => classes.unify(own, class),
            (_, Some(1..LOWEST_ADDRESS)) => classes[class].is_number = true,
            (_, Some(-128..=-1)) => classes[class].votes += 1,
            _ => {}
        }
    }

    /// Notes that `value` is no pointer, and votes for its sign unless that makes no difference.
    fn number(&mut self, value: Value, votes: i32) {
        let Some(class) = self.classes[value].expand() else { return };
        let is_narrow = Ty::accessed(self.f[value].op).is_some_and(|cell| cell.size() < 4);
        let facts = &mut self.all.classes[class];
        facts.is_number = true;
        if !self.procedure.ranges.of[value].is_natural() && !is_narrow {
            facts.votes = facts.votes.saturating_add(votes);
        }
    }

    fn vote(&mut self, value: Value, votes: i32) {
        if let Some(class) = self.classes[value].expand() {
            let was_number = self.all.classes[class].is_number;
            self.number(value, votes);
            self.all.classes[class].is_number = was_number;
        }
    }

    /// Whether `value` is as wide as where it came from, so that the two can share a sign.
    fn is_whole(&self, value: Value) -> bool {
        let cell = Ty::accessed(self.f[value].op);
        cell.is_none_or(|cell| cell.size() == Ty::of(self.f[value].ty).size())
    }

    fn comparison(&mut self, value: Value, op: Op) {
        let &[a, b] = self.f.args(value) else { return };
        self.number(value, 0);
        if self.is_whole(a)
            && self.is_whole(b)
            && [a, b].iter().all(|&x| place_of(self.f, x).is_none())
        {
            self.join(a, b);
        }
        for side in [a, b] {
            match op {
                I32Eq | I32Ne => {}
                I32LtU | I32LeU | I32GtU | I32GeU => self.vote(side, -3),
                _ => self.number(side, 3),
            }
        }
    }

    fn arithmetic(&mut self, value: Value, op: Op) {
        let (f, &[a, b]) = (self.f, self.f.args(value)) else { return };
        if !self.procedure.ranges.is_exact[value] {
            [a, b].into_iter().for_each(|operand| self.vote(operand, -1));
        }
        if matches!(op, I32Mul | I32Shl) {
            [a, b, value].into_iter().for_each(|v| self.number(v, 0));
        } else if let Some(class) =
            self.classes[value].expand().filter(|_| self.holds_addresses(value))
        {
            self.offset(&Sum::of(f, value, |_| true), Ok(class));
        }
    }

    fn holds_addresses(&self, value: Value) -> bool {
        self.f[value].ty == Type::I64 && self.all.unit.linear_memory.is_none()
    }

    fn offset(&mut self, sum: &Sum, target: Result<Class, Field>) {
        let term = |&(value, scale): &(Value, i64)| Some((self.classes[value].expand()?, scale));
        let terms = sum.terms.iter().filter_map(term).collect();
        let offset = Offset { terms, constant: sum.constant, target };
        // A counter starts at a number and is only added to, so it is never the pointer.
        for &(value, _) in &sum.terms {
            let range = self.procedure.ranges.of[value];
            if range.lo > i64::MIN
                && range.lo < LOWEST_ADDRESS
                && !matches!(self.f[value].op, I64And | Select)
            {
                self.number(value, 0);
            }
        }
        self.all.offsets.push(offset);
    }

    fn access(&mut self, access: Value, accessed: Ty) {
        let (f, cell) = (self.f, accessed.cell());
        let content = match place_of(f, f.args(access)[0]) {
            Some(place) => {
                let (&mut Usage { class, .. }, offset) = self.all.usage(place);
                let content = self.all.classes.access(class, offset, cell);
                let usage = self.all.usage(place).0;
                *if f[access].ty == Type::VOID {
                    &mut usage.is_stored
                } else {
                    &mut usage.is_loaded
                } = true;
                if offset == 0 && usage.direct.is_none_or(|field| field.cell == Ty::Vector) {
                    usage.direct = Some(Field::new(cell, content));
                }
                content
            }
            None if self.holds_addresses(f.args(access)[0]) => {
                let content = self.all.classes.fresh();
                self.offset(&Sum::address(f, access, |_| true), Err(Field::new(cell, content)));
                content
            }
            None => return self.vote(f.args(access)[0], -2),
        };
        let moved = f.args(access).get(1).copied().unwrap_or(access);
        if cell.size() == Ty::of(f[moved].ty).size() {
            // One string is no reason to give every pointer in the same field its type.
            match place_of(f, moved) {
                Some(_) => self.all.classes[content].is_pointer = true,
                None => self.join_class(moved, content),
            }
        } else if moved == access {
            self.number(access, 0);
            let is_signed = accessed != cell;
            let matters = is_signed || self.procedure.needs_sign[access];
            self.all.classes[content].votes += i32::from(matters) * if is_signed { 2 } else { -1 };
        }
    }

    fn call(&mut self, call: Value) {
        for (i, &arg) in self.f.args(call).iter().enumerate() {
            let Some(class) = self.classes[arg].expand() else { continue };
            let kind = self.procedure.argument(self.all.unit, call, i);
            self.all.hint(class, kind.unwrap_or(Kind::Pointer));
            if let Some(&param) = self.interface(call).and_then(|callee| callee.params.get(i)) {
                self.all.links.push((class, param));
            }
        }
        self.result(call, 0, call);
    }

    fn result(&mut self, call: Value, index: usize, value: Value) {
        let Some(class) = self.classes[value].expand() else { return };
        if !matches!(self.f[call].op, Call | CallIndirect) {
            return;
        }
        if let Some(&kind) = self.procedure.signature(self.all.unit, call).results.get(index) {
            self.all.hint(class, kind);
        }
        if let Some(&result) = self.interface(call).and_then(|callee| callee.results.get(index)) {
            self.all.links.push((class, result));
        }
    }

    fn interface(&self, call: Value) -> Option<&Interface> {
        let inst = &self.f[call];
        (inst.op == Call).then(|| &self.all.interfaces[Symbol::from_u32(inst.index())])
    }
}
