//! Converts an expression to a type, with no cast that changes nothing.

use super::{Binary, Expr, Kind, Notation};
use crate::c::ty::{Int, Pointee, Ty};

impl Expr {
    /// Without the casts that keep the low `bytes` of an integer.
    pub fn uncast(mut self, bytes: u32) -> Expr {
        while let Kind::Cast(inner, None) = &self.kind
            && (self.ty.int().is_some() || self.ty.is_pointer())
            && (inner.ty.int().is_some() || inner.ty.is_pointer())
            && self.ty.size() >= bytes
        {
            let Kind::Cast(inner, _) = self.kind else { unreachable!("it was just matched") };
            self = *inner;
        }
        self
    }

    /// Converted to `ty`, with a cast unless it has that type.
    pub fn cast(self, ty: Ty) -> Expr {
        let is_scalar = ty.int().is_some() || ty.is_pointer();
        let mut inner = if is_scalar { self.uncast(ty.size()) } else { self };
        match (&inner.kind, ty) {
            _ if inner.ty == ty => return inner,
            (&Kind::Int(value, notation), Ty::Int(int)) => {
                return Expr {
                    ty: int.promoted().into(),
                    kind: Kind::Int(int.wrap(value), notation),
                };
            }
            // Compilers warn of a pointer that is made from, or into, an integer of another size.
            (Kind::Int(..), _) => {}
            _ if ty.is_pointer() != inner.ty.is_pointer() && ty.size() != inner.ty.size() => {
                inner = Expr { ty: Ty::U64, kind: Kind::Cast(Box::new(inner), None) };
            }
            _ => {}
        }
        Expr { ty, kind: Kind::Cast(Box::new(inner), None) }
    }

    /// Converted to `ty` as an assignment, an argument or a result is, which needs fewer casts.
    pub fn assigned(self, ty: Ty) -> Expr {
        let is_scalar = ty.int().is_some() || ty.is_pointer();
        let inner = if is_scalar { self.uncast(ty.size()) } else { self };
        match (inner.ty, ty, &inner.kind) {
            (_, Ty::Int(int), &Kind::Int(value, _)) => {
                // A small negative number says more than its unsigned form.
                let signed = int.with_sign(true).wrap(value);
                let is_small = int.bytes > 2 && (-4096..0).contains(&signed);
                let value = if is_small { signed } else { int.wrap(value) };
                let ty = if int.bytes == 4 && value > i32::MAX.into() {
                    ty
                } else {
                    Expr::int(value).ty
                };
                Expr {
                    ty,
                    kind: Kind::Int(
                        value,
                        if int.bytes == 1 { Notation::Character } else { Notation::Plain },
                    ),
                }
            }
            (
                _,
                Ty::Int(Int { bytes: 1, .. }),
                Kind::Binary(op @ (Binary::Add | Binary::Sub), a, b),
            ) if a.ty.size() == 1 && b.number().is_some_and(|by| by.abs() < 256) => {
                let byte = Some((**a).clone().uncast(1)).filter(|byte| byte.ty.size() == 1);
                byte.unwrap_or((**a).clone()).binary(*op, (**b).clone(), inner.ty)
            }
            // Only the low byte of a mask matters here.
            (
                _,
                Ty::Int(Int { bytes: 1, .. }),
                Kind::Binary(op @ (Binary::Or | Binary::And), a, b),
            ) if let Some(mask @ ..0) = b.number() => (**a).clone().binary(
                *op,
                Expr::int(mask & 0xff).written_as(Notation::Mask),
                inner.ty,
            ),
            (_, Ty::Pointer(_), Kind::Int(0, _)) => Expr::atom(ty, "NULL"),
            (Ty::Int(_), Ty::Int(_), _)
            | (Ty::Pointer(Pointee::Void), Ty::Pointer(_), _)
            | (Ty::Pointer(_) | Ty::Code, Ty::ADDRESS, _) => inner,
            _ => inner.cast(ty),
        }
    }
}
