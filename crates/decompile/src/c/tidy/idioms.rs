//! Rewrites single instructions from the forms that compilers prefer to those that people write.

use crate::c::division::{Division, Matcher};
use crate::c::place::{Owner, place_of};
use crate::c::ranges::Ranges;
use crate::c::sum::{Sum, integer};
use crate::unit::{Definition, Unit};
use phial_ir::Op::{self, *};
use phial_ir::{Effects, Function, Inst, Type, Value};
use phial_passes::{access_size, narrow, sized};

/// Rewrites one instruction in place, and collects the new operands that go before it.
pub(super) struct Rewriter<'a> {
    f: &'a mut Function,
    output: Vec<Value>,
}

/// Offers each instruction to `rule`, in layout order.
pub(super) fn rewrite(
    f: &mut Function,
    mut rule: impl FnMut(&mut Rewriter<'_>, Value) -> Option<()>,
) {
    for block in f.blocks() {
        let insts = f[block].insts.clone();
        let mut rewriter = Rewriter { f, output: Vec::with_capacity(insts.len()) };
        for value in insts {
            rule(&mut rewriter, value);
            rewriter.output.push(value);
        }
        f[block].insts = rewriter.output.into();
    }
}

impl Rewriter<'_> {
    fn make(&mut self, inst: Inst, args: &[Value]) -> Value {
        self.output.push(self.f.make(inst, args));
        self.output[self.output.len() - 1]
    }

    /// Moves a constant into the `address` or `frame` that it is added to.
    pub fn address(&mut self, value: Value) -> Option<()> {
        let (f, op) = (&*self.f, self.f[value].op);
        let by = match (op, f.args(value)) {
            (I64Add, &[_, c]) => integer(f, c)?,
            (I64Sub, &[_, c]) => integer(f, c)?.checked_neg()?,
            _ => access_size(op).and(Some(f[value].imm as i64)).filter(|&by| by != 0)?,
        };
        let base = f.args(value)[0];
        let offset = place_of(f, base)?.offset.checked_add(by.try_into().ok()?)?;
        let moved = Inst::new(f[base].op, Type::I64, Inst::pair(f[base].index(), offset as u32));
        if matches!(op, I64Add | I64Sub) {
            self.f.replace(value, moved, &[]);
        } else {
            self.f.args_mut(value)[0] = self.make(moved, &[]);
            self.f[value].imm = 0;
        }
        Some(())
    }

    /// Makes `p[0]` of `(p + 1)[-1]`, where `p + 1` is the next value of a loop's pointer.
    pub fn before_update(&mut self, access: Value) -> Option<()> {
        let f = &*self.f;
        access_size(f[access].op)?;
        let is_update = |next: Value| matches!(f.args(next), &[phi, by] if f[phi].op == Phi && f.args(phi).contains(&next) && f[by].op.is_number());
        let near = Sum::address(f, access, |part| !is_update(part));
        let far = Sum::address(f, access, |_| true);
        let (&[(next, 1)], &[(phi, 1)]) = (&near.terms[..], &far.terms[..]) else { return None };
        (is_update(next) && near.constant != 0 && f[phi].ty == Type::I64).then_some(())?;
        let by = self.make(Inst::number(Type::I64, far.constant as u64), &[]);
        let address =
            if far.constant == 0 { phi } else { self.make(Inst::plain(I64Add), &[phi, by]) };
        (self.f.args_mut(access)[0], self.f[access].imm) = (address, 0);
        Some(())
    }

    /// Makes a literal of a load from the compiler's pool of constants.
    pub fn constant(&mut self, load: Value, unit: &Unit) -> Option<()> {
        let inst = self.f[load];
        let size = access_size(inst.op).filter(|_| inst.ty != Type::VOID && inst.imm == 0)? as u32;
        let place = place_of(self.f, self.f.args(load)[0])?;
        let Owner::Symbol(symbol) = place.owner else { return None };
        let Definition::Object(object) = &unit.symbols[symbol].definition else { return None };
        let start = u32::try_from(place.offset).ok()?;
        if start + size > object.size
            || !object.is_constant
            || object.label_at(start).is_some()
            || !object.pointers_in(start..start + size).is_empty()
        {
            return None;
        }
        let bits = object.bits(start, size);
        let literal = match inst.op {
            V128Load => {
                self.f.vectors.push(bits);
                Inst::new(V128Const, inst.ty, self.f.vectors.len() as u64 - 1)
            }
            I32Load8S | I32Load16S | I64Load8S | I64Load16S | I64Load32S => {
                let spare = 64 - 8 * size;
                Inst::number(inst.ty, ((bits as i64) << spare >> spare) as u64)
            }
            _ => Inst::number(inst.ty, bits as u64),
        };
        self.f.replace(load, literal, &[]);
        Some(())
    }

    pub fn divide(&mut self, value: Value, Division { op, x, divisor }: Division) -> Option<()> {
        let ty = self.f[x].ty;
        let mut inst = Inst::plain(sized(op, ty));
        inst.effects = Effects::empty();
        let args = [x, self.make(Inst::number(ty, divisor as u64), &[])];
        if ty == self.f[value].ty {
            self.f.replace(value, inst, &args);
        } else {
            let extension = match op {
                _ if ty == Type::I64 => I32WrapI64,
                I32DivU => I64ExtendI32U,
                _ => I64ExtendI32S,
            };
            let narrow = self.make(inst, &args);
            self.f.replace(value, Inst::plain(extension), &[narrow]);
        }
        Some(())
    }

    fn test_remainder(&mut self, test: Value, found: Division, is_zero: bool) -> Option<()> {
        let ty = self.f[found.x].ty;
        let [rest, zero] = [(); 2].map(|()| self.f.make(Inst::number(ty, 0), &[]));
        self.divide(rest, found);
        self.output.extend([rest, zero]);
        self.f.replace(
            test,
            Inst::plain(sized(if is_zero { I32Eq } else { I32Ne }, ty)),
            &[rest, zero],
        );
        Some(())
    }

    /// Restores `x % d == 0`, and a test of a bit in its place.
    pub fn test(&mut self, value: Value, ranges: &Ranges) -> Option<()> {
        let (f, op) = (&*self.f, narrow(self.f[value].op));
        let with = |value: Value, op: Op| {
            (narrow(f[value].op) == op)
                .then(|| Some((f.args(value)[0], integer(f, f.args(value)[1])?)))?
        };
        if let Some((found, is_zero)) = (Matcher { f, ranges }).divisibility(value) {
            return self.test_remainder(value, found, is_zero);
        }
        if let (I32Eq | I32Ne, &[a, b]) = (op, f.args(value)) {
            let is_zero = op == I32Eq;
            let (x, op, divisor) = [(a, b), (b, a)].into_iter().find_map(|(x, product)| {
                let (quotient, by) = with(product, I32Mul)?;
                let divides = |&(op, _): &(Op, Op)| with(quotient, op) == Some((x, by));
                Some((x, [(I32DivS, I32RemS), (I32DivU, I32RemU)].into_iter().find(divides)?.1, by))
            })?;
            return self.test_remainder(value, Division { op, x, divisor }, is_zero);
        }
        let (shifted, mask) =
            with(*f.args(value).first().filter(|_| matches!(op, Branch | I32Eqz))?, I32And)?;
        let (x, by) = with(shifted, I32ShrU)
            .filter(|&(_, by)| (0..24).contains(&by) && (0..256).contains(&mask))?;
        let ty = f[x].ty;
        let mask = self.make(Inst::number(ty, (mask << by) as u64), &[]);
        self.f.args_mut(value)[0] = self.make(Inst::plain(sized(I32And, ty)), &[x, mask]);
        Some(())
    }

    /// Makes a remainder or one multiplication of the additions that spell them.
    pub fn multiple(
        &mut self,
        value: Value,
        ranges: &Ranges,
        uses: &phial_ir::Table<Value, u32>,
    ) -> Option<()> {
        let (f, ty) = (&*self.f, self.f[value].ty);
        let op: Op = narrow(f[value].op);
        matches!(op, I32Add | I32Sub | I32Shl | I32Mul).then_some(())?;
        let is_scaling = |part: Value| !matches!(narrow(f[part].op), I32Add | I32Sub);
        // The dividend may be a sum itself, so it is not opened.
        let dividends = f.args(value).iter().map(|&x| Sum::of(f, value, |part| part != x));
        if op != I32Shl
            && let Some(found) =
                dividends.filter_map(|sum| Matcher { f, ranges }.remainder(&sum)).next()
        {
            return self.divide(value, found);
        }
        let is_private = |part: Value| uses.get(part.as_u32() as usize).is_none_or(|&n| n == 1);
        let sum = Sum::of(f, value, |part| part == value || is_private(part) || is_scaling(part));
        let (&[(x, by)], 0) = (&sum.terms[..], sum.constant) else { return None };
        if by < 2 || (is_scaling(value) && f.args(value)[0] == x) {
            return None;
        }
        let by = self.make(Inst::number(ty, by as u64), &[]);
        self.f.replace(value, Inst::plain(sized(I32Mul, ty)), &[x, by]);
        Some(())
    }
}
