//! Writes the storage of objects and frame areas: their declarations and first contents.

use super::access::Pointers;
use super::members::{Form, Layout, Member};
use super::place::{Owner, Place};
use super::print::Printer;
use super::strings::{is_text, quote};
use super::syntax::Expr;
use super::ty::{Int, Ty};
use crate::unit::{Object, Pointer, Symbol};
use std::fmt::Write;
use std::ops::Range;

/// Initializers are wrapped at about this column.
const LINE: usize = 96;
const BYTE: Ty = Ty::Int(Int { bytes: 1, is_signed: false });

/// A field of the struct that stores an object.
pub(super) struct Piece {
    name: String,
    bytes: Range<u32>,
    element: Ty,
    is_array: bool,
}

/// The fields that store every byte. A pointer in the contents needs a field of pointer type.
pub(super) fn pieces(layout: &Layout, object: &Object) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut at = 0;
    for member in &layout.members {
        if member.offset < at {
            continue;
        }
        // A member may start or end in the middle of a pointer.
        let past = |offset: u32| {
            object.pointers_in(offset..offset).first().map_or(offset, |p| p.offset + 8)
        };
        let (start, end) = (past(member.offset), past(member.offset + member.size));
        store(&mut pieces, object, at..start, None);
        match member.form {
            Form::Scalar(element) => {
                let (name, bytes) = (member.name.clone(), start..end);
                pieces.push(Piece { name, bytes, element, is_array: false });
            }
            Form::Array(_) => store(&mut pieces, object, start..end, Some(member)),
        }
        at = end;
    }
    store(&mut pieces, object, at..layout.size, None);
    pieces
}

fn store(pieces: &mut Vec<Piece>, object: &Object, bytes: Range<u32>, member: Option<&Member>) {
    let wanted = member.and_then(|member| match member.form {
        Form::Array(pointee) => pointee.element(),
        Form::Scalar(ty) => Some(ty),
    });
    let mut pointers = object.pointers_in(bytes.clone());
    let mut at = bytes.start;
    while at < bytes.end {
        let is_in_step = |pointer: &&Pointer| (pointer.offset - at).is_multiple_of(8);
        let run = pointers.iter().take_while(is_in_step).count();
        let limit = pointers.get(run).map_or(bytes.end, |pointer| pointer.offset);
        let starts_soon = run > 0 && (member.is_some() || pointers[0].offset == at);
        let (element, end) = if starts_soon {
            let last = pointers[run - 1].offset + 8;
            pointers = &pointers[run..];
            let end = if member.is_some() { limit - (limit - at) % 8 } else { last };
            (wanted.filter(|ty| ty.is_pointer()).unwrap_or(Ty::ADDRESS), end)
        } else {
            let end = pointers.first().map_or(bytes.end, |pointer| pointer.offset);
            let fits = |ty: &Ty| {
                (end - at).is_multiple_of(ty.size()) && is_spellable(object, at..end, *ty)
            };
            (wanted.filter(fits).unwrap_or(BYTE), end)
        };
        let name =
            member.filter(|_| at == bytes.start).map_or(format!("_{at}"), |m| m.name.clone());
        pieces.push(Piece { name, bytes: at..end, element, is_array: true });
        at = end;
    }
}

/// Whether constants of the type can give these bytes. None gives a NaN's payload.
fn is_spellable(object: &Object, bytes: Range<u32>, ty: Ty) -> bool {
    let written = bytes.start..bytes.end.min(object.bytes.len() as u32);
    !matches!(ty, Ty::Float(_))
        || written
            .step_by(ty.size() as usize)
            .all(|at| Expr::float(ty, object.bits(at, ty.size()) as u64).is_some())
}

/// Whether one variable of the sole member's type can store it all.
pub(super) fn is_plain(layout: &Layout, object: &Object) -> bool {
    match (&layout.members[..], &pieces(layout, object)[..]) {
        ([member], [piece]) => match member.form {
            Form::Scalar(_) => true,
            Form::Array(pointee) => pointee.element() == Some(piece.element),
        },
        _ => false,
    }
}

impl Piece {
    fn declare(&self, name: &str) -> String {
        let count = self.bytes.len() as u32 / self.element.size();
        match self.element.pointer().pointee().filter(|_| self.is_array) {
            Some(element) => format!("{element} {name}[{count}]"),
            None => self.element.declare(name),
        }
    }
}

/// The declarator of the variable that stores it all. A struct's `tag` must be defined already.
pub(super) fn declarator(layout: &Layout, pieces: &[Piece], tag: Option<&str>) -> String {
    let (name, natural) = (&layout.name, pieces.first().map_or(1, |piece| piece.element.size()));
    let declarator = match (pieces, tag) {
        ([piece], _) if layout.is_plain => piece.declare(name),
        (_, Some(tag)) => format!("struct {tag} {name}"),
        _ if pieces.iter().all(|piece| piece.is_array) => format!("char {name}[{}]", layout.size),
        _ => {
            // A frame's arrays have no first contents, and so need no fields of their own.
            let field = |run: &[Piece]| match run {
                [scalar] if !scalar.is_array => scalar.declare(&scalar.name) + "; ",
                _ => format!(
                    "u8 _{}[{}]; ",
                    run[0].bytes.start,
                    run[run.len() - 1].bytes.end - run[0].bytes.start
                ),
            };
            let fields: String =
                pieces.chunk_by(|a, b| a.is_array && b.is_array).map(field).collect();
            format!("struct RECORD {{ {fields}}} {name}")
        }
    };
    match layout.align.max(if layout.is_plain { natural.min(8) } else { 1 }) {
        0 | 1 => declarator,
        align => format!("_Alignas({align}) {declarator}"),
    }
}

pub(super) fn fields(pieces: &[Piece]) -> impl Iterator<Item = String> + '_ {
    pieces.iter().map(|piece| piece.declare(&piece.name) + ";")
}

/// The constant of a type that has these bits, as an initializer may hold it.
pub(super) fn constant(ty: Ty, bits: u128) -> String {
    match ty {
        Ty::Vector => format!("{{ {:#x}, {:#x} }}", bits as u64, bits >> 64),
        _ => Printer::expression(&Expr::of_bits(ty, bits as u64)),
    }
}

/// Writes first contents, and notes the symbols that they refer to.
pub(super) struct Initializer<'a> {
    pub pointers: Pointers<'a>,
    pub object: &'a Object,
    pub targets: &'a mut Vec<Symbol>,
    pub text: &'a mut String,
}

impl<'a> Initializer<'a> {
    /// Writes the `=` and what follows it, unless all is zero.
    pub fn whole(&mut self, layout: &Layout, pieces: &[Piece]) {
        let used: Vec<&Piece> =
            pieces.iter().filter(|piece| self.end_of(piece) > piece.bytes.start).collect();
        match used[..] {
            [] => {}
            [piece] if layout.is_plain => {
                self.text.push_str(" = ");
                self.piece(piece, "");
            }
            _ => {
                self.text.push_str(" = {\n");
                for piece in used {
                    _ = write!(self.text, "    .{} = ", piece.name);
                    self.piece(piece, "    ");
                    self.text.push_str(",\n");
                }
                self.text.push('}');
            }
        }
    }

    /// The bytes of a piece, up to the last that is not zero.
    fn bytes(&self, Piece { bytes: range, .. }: &Piece) -> &'a [u8] {
        let all = &self.object.bytes;
        let bytes = all.get(range.start as usize..all.len().min(range.end as usize));
        let bytes = bytes.unwrap_or_default();
        &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
    }

    /// The offset from which a piece is all zero.
    fn end_of(&self, piece: &Piece) -> u32 {
        let last = self.object.pointers_in(piece.bytes.clone()).last();
        (piece.bytes.start + self.bytes(piece).len() as u32).max(last.map_or(0, |it| it.offset + 8))
    }

    fn piece(&mut self, piece: &Piece, indent: &str) {
        let (bytes, start) = (self.bytes(piece), piece.bytes.start);
        if !piece.is_array {
            let element = self.element(piece.element, start);
            return self.text.push_str(&element);
        }
        let legible = bytes.iter().filter(|&&byte| byte.is_ascii() && is_text(byte)).count();
        if piece.element.size() == 1 && 2 * legible >= bytes.len() {
            for (i, line) in bytes.chunks(LINE - 24).enumerate() {
                self.text.extend(["\n", indent, "    "].into_iter().filter(|_| i > 0));
                self.text.push_str(&quote(line));
            }
            return;
        }
        let mut column = LINE / 3;
        self.text.push('{');
        for at in (start..self.end_of(piece)).step_by(piece.element.size() as usize) {
            let element = self.element(piece.element, at);
            if column + element.len() > LINE {
                self.text.extend(["\n", indent, "   "]);
                column = 8;
            }
            column += element.len() + 2;
            self.text.extend([" ", &element, ","]);
        }
        self.text.pop();
        self.text.push_str(" }");
    }

    fn element(&mut self, ty: Ty, offset: u32) -> String {
        let pointer = (ty.size() == 8).then(|| self.object.pointer_at(offset)).flatten();
        let Some(pointer) = pointer else {
            return constant(ty, self.object.bits(offset, ty.size()));
        };
        let place = Place { owner: Owner::Symbol(pointer.target), offset: pointer.addend };
        let address = self.pointers.literal(place).unwrap_or_else(|| {
            self.targets.push(pointer.target);
            self.pointers.constant_address(place)
        });
        Printer::expression(&address.assigned(ty))
    }
}
