//! Writes addresses as C does: `p[i]`, `p->field`, a member of an object, or a literal.

use super::Program;
use super::integers::{self, Number};
use super::members::{Form, Layout, Member};
use super::place::{Owner, Place};
use super::strings::{Literal, quote, text_at};
use super::syntax::{Binary, Expr, Kind, Unary};
use super::ty::{Int, Pointee, Ty};
use crate::unit::Definition;

/// An `int` index may be this far from its variable without being widened first.
pub(super) const NEAR: u64 = 4096;

/// Bytes from a pointer: `constant + scale * term + ...`.
#[derive(Clone, Default)]
pub(super) struct Distance {
    pub terms: Vec<(Number, i64)>,
    pub constant: i64,
}

impl Distance {
    pub fn of(constant: i64) -> Distance {
        Distance { terms: Vec::new(), constant }
    }

    fn is_zero(&self) -> bool {
        self.terms.is_empty() && self.constant == 0
    }

    fn is_multiple_of(&self, size: u32) -> bool {
        self.terms
            .iter()
            .map(|term| term.1)
            .chain([self.constant])
            .all(|n| n % i64::from(size) == 0)
    }

    /// The distance in elements of `size` bytes, unless it is zero.
    fn index(mut self, size: u32) -> Option<Expr> {
        self.terms.sort_by_key(|term| term.1 < 0);
        let (size, whole) = (i64::from(size), Int::I64.with_sign(false));
        let constant = self.constant / size;
        if let [(term, scale)] = &self.terms[..]
            && (*scale, term.expr.ty) == (size, Ty::INT)
            && (1..NEAR).contains(&constant.unsigned_abs())
        {
            let op = if constant < 0 { Binary::Sub } else { Binary::Add };
            return Some(term.expr.clone().binary(op, Expr::int(constant.abs().into()), Ty::INT));
        }
        let terms = self.terms.into_iter().map(|(term, scale)| (term, scale / size));
        let constant = (constant != 0).then(|| (Number::constant(constant, whole), 1));
        // No distance within an object overflows.
        integers::total(terms.chain(constant), true).map(|total| total.read(true))
    }

    /// A pointer moved by the distance, which is a multiple of the `size` that it points to.
    fn added_to(mut self, pointer: Expr, size: u32) -> Expr {
        let ty = pointer.ty;
        let goes_back = match &mut self.terms[..] {
            [] => &mut self.constant,
            [(_, scale)] if self.constant == 0 => scale,
            _ => {
                let index = Box::new(self.index(size).expect("there are terms"));
                let element = Expr { ty: Ty::Void, kind: Kind::Index(Box::new(pointer), index) };
                return element.unary(Unary::AddressOf, ty);
            }
        };
        let op = if *goes_back < 0 { Binary::Sub } else { Binary::Add };
        *goes_back = goes_back.wrapping_abs();
        self.index(size).into_iter().fold(pointer, |pointer, index| pointer.binary(op, index, ty))
    }
}

/// Makes the addresses of one function, or of initializers.
#[derive(Clone, Copy)]
pub(super) struct Pointers<'a> {
    pub program: &'a Program<'a>,
    pub frame: &'a [Layout],
}

impl<'a> Pointers<'a> {
    fn layout(&self, owner: Owner) -> &'a Layout {
        match owner {
            Owner::Symbol(symbol) => &self.program.layouts[symbol],
            Owner::Area(area) => &self.frame[area as usize],
        }
    }

    /// The text at a place, for a parameter that is a C string.
    pub fn text(&self, place: Place) -> Option<Expr> {
        Some(Expr::atom(Ty::TEXT, quote(text_at(self.program.unit, place)?)))
    }

    /// The text at a place that is a literal in every use.
    pub fn literal(&self, place: Place) -> Option<Expr> {
        let Literal { start, zeros } = *self.layout(place.owner).literals.get(&place.offset)?;
        let text = text_at(self.program.unit, Place { offset: start, ..place })?;
        let whole = Expr::atom(Ty::TEXT, quote(&[text, &vec![0; zeros]].concat()));
        Some(Distance::of((place.offset - start).into()).added_to(whole, 1))
    }

    /// The variable that a place is the start of.
    pub fn scalar(&self, place: Place) -> Option<Expr> {
        let layout = self.layout(place.owner);
        let member = layout.member_at(place.offset).filter(|m| m.offset as i32 == place.offset)?;
        let Form::Scalar(ty) = member.form else { return None };
        let whole = Expr::atom(if layout.is_plain { ty } else { Ty::Void }, &layout.name);
        Some(if layout.is_plain { whole } else { whole.member(member.name.clone(), ty) })
    }

    /// The best pointer to reach `distance` past a place from, and the distance from that pointer.
    pub fn base(&self, place: Place, mut distance: Distance) -> (Expr, Distance) {
        let layout = self.layout(place.owner);
        if let Some(scalar) = self.scalar(place).filter(|_| distance.is_zero()) {
            let (ty, is_exact) = (
                scalar.ty.pointer(),
                scalar.ty.pointer().pointee().and_then(Pointee::element) == Some(scalar.ty),
            );
            // A pointer to a constant member needs a cast as well.
            let is_exact = is_exact
                && (layout.is_plain
                    || matches!(place.owner, Owner::Area(_))
                    || !self.is_constant(place));
            return (
                scalar.unary(Unary::AddressOf, if is_exact { ty } else { Ty::Code }).cast(ty),
                distance,
            );
        }
        let (base, start) = match layout.member_at(place.offset) {
            Some(member @ &Member { form: Form::Array(pointee), offset, .. }) => {
                let view = match layout.is_thread_local && !layout.is_plain {
                    true => self.view(place.owner, member),
                    false => Expr::atom(
                        Ty::Pointer(pointee),
                        if layout.is_plain { &layout.name } else { &member.name },
                    ),
                };
                (view, offset as i32)
            }
            _ if (0..=layout.size as i32).contains(&place.offset) => (self.whole(place.owner), 0),
            // Pointer arithmetic may not leave its object.
            _ => {
                let number = self.whole(place.owner).cast(Ty::U64);
                (Distance::of(place.offset.into()).added_to(number, 1).cast(Ty::TEXT), place.offset)
            }
        };
        distance.constant = distance.constant.wrapping_add(i64::from(place.offset - start));
        (base, distance)
    }

    fn is_constant(&self, place: Place) -> bool {
        matches!(place.owner, Owner::Symbol(symbol)
            if matches!(&self.program.unit.symbols[symbol].definition, Definition::Object(o) if o.is_constant))
    }

    /// The address of an object, an area or a function, which any use must cast.
    fn whole(&self, owner: Owner) -> Expr {
        let name = Expr::atom(Ty::Code, &self.layout(owner).name);
        match owner {
            Owner::Symbol(symbol) if self.program.unit.symbols[symbol].signature().is_some() => {
                name
            }
            _ => name.unary(Unary::AddressOf, Ty::Code).cast(Ty::TEXT),
        }
    }

    /// The pointer that an array is reached through.
    pub fn view(&self, owner: Owner, member: &Member) -> Expr {
        let pointee = if let Form::Array(pointee) = member.form { pointee } else { Pointee::Void };
        self.pointer(self.whole(owner), Distance::of(member.offset.into()), Ty::Pointer(pointee))
            .cast(Ty::Pointer(pointee))
    }

    /// The address of a place, as an initializer may hold it.
    pub fn constant_address(&self, place: Place) -> Expr {
        let layout = self.layout(place.owner);
        if layout.is_plain && layout.member_at(place.offset).is_some() {
            let (base, distance) = self.base(place, Distance::default());
            return self.pointer(base, distance, Ty::ADDRESS);
        }
        self.pointer(self.whole(place.owner), Distance::of(place.offset.into()), Ty::ADDRESS)
    }

    fn size(&self, pointee: Pointee) -> Option<u32> {
        match pointee {
            Pointee::Struct(id) => self.program.structs[id as usize].size,
            _ => pointee.element().map(Ty::size),
        }
    }

    /// `base + distance`, in the type of `base` or else in `wanted` if the distance allows.
    pub fn pointer(&self, base: Expr, distance: Distance, wanted: Ty) -> Expr {
        if distance.is_zero() {
            return base;
        }
        let is_cast = matches!(base.kind, Kind::Cast(..));
        let types = if is_cast { [wanted, base.ty] } else { [base.ty, wanted] };
        let fits =
            |ty: Ty| Some((ty, self.size(ty.pointee()?).filter(|&n| distance.is_multiple_of(n))?));
        if fits(base.ty).is_none()
            && self.field(&base, &distance).is_some_and(|ty| !ty.is_pointer())
        {
            let field = self.member(base, distance);
            let ty = field.ty.pointer();
            return field.unary(Unary::AddressOf, ty);
        }
        let (ty, size) = types.into_iter().find_map(fits).unwrap_or((Ty::TEXT, 1));
        distance.added_to(base.cast(ty), size)
    }

    /// The type of the field of a struct that starts there.
    fn field(&self, base: &Expr, distance: &Distance) -> Option<Ty> {
        let Some(Pointee::Struct(id)) = base.ty.pointee() else { return None };
        let it = &self.program.structs[id as usize];
        let is_whole = |size: u32| distance.terms.iter().all(|term| term.1 % i64::from(size) == 0);
        match it.size {
            Some(size) => {
                it.field(distance.constant.rem_euclid(size.into())).filter(|_| is_whole(size))
            }
            None => it.field(distance.constant).filter(|_| distance.terms.is_empty()),
        }
    }

    fn member(&self, base: Expr, mut distance: Distance) -> Expr {
        let ty = self.field(&base, &distance).expect("the caller found the field");
        let size = base.ty.pointee().and_then(|pointee| self.size(pointee));
        let offset =
            size.map_or(distance.constant, |size| distance.constant.rem_euclid(size.into()));
        distance.constant -= offset;
        let it = match distance.index(size.unwrap_or(1)) {
            Some(index) => {
                Expr { ty: Ty::Void, kind: Kind::Index(Box::new(base), Box::new(index)) }
            }
            None => base,
        };
        it.member(format!("at{offset}"), ty)
    }

    /// The bytes at `base + distance`, in any type with the cell of `ty`.
    pub fn lvalue(&self, base: Expr, distance: Distance, ty: Ty) -> Expr {
        if self.field(&base, &distance).is_some_and(|field| field.cell() == ty.cell()) {
            return self.member(base, distance);
        }
        // An array inside a struct.
        let start = Distance::of(distance.constant);
        if let Some(first) = self
            .field(&base, &start)
            .filter(|first| first.cell() == ty.cell() && !first.is_pointer())
            && distance.terms.iter().all(|term| term.1 % i64::from(first.size()) == 0)
        {
            let array = self.member(base, start).unary(Unary::AddressOf, first.pointer());
            return self.lvalue(array, Distance { constant: 0, ..distance }, ty);
        }
        let own = base.ty.pointee().and_then(Pointee::element);
        let own = own.filter(|own| own.cell() == ty.cell() && !matches!(base.kind, Kind::Cast(..)));
        let pointer = own.unwrap_or(ty).pointer();
        let ty = pointer.pointee().and_then(Pointee::element).expect("it points to a scalar");
        let is_array = own.is_some() && matches!(base.kind, Kind::Atom(_));
        let is_element =
            own.is_some() || !distance.terms.is_empty() && self.field(&base, &distance).is_none();
        if is_element && distance.is_multiple_of(ty.size()) && (is_array || !distance.is_zero()) {
            let index = distance.index(ty.size()).unwrap_or(Expr::int(0));
            return Expr { ty, kind: Kind::Index(Box::new(base.cast(pointer)), Box::new(index)) };
        }
        self.pointer(base, distance, Ty::TEXT).cast(pointer).unary(Unary::Deref, ty)
    }
}
