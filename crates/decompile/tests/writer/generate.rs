//! Random functions with any control flow, integers of both widths, pointers and calls.
//!
//! A seed gives the same function twice: once over real memory for the C writer, and once over an
//! array of bytes for the IR's interpreter.

use fastrand::Rng;
use phial_decompile::unit::Symbol;
use phial_ir::Op::{self, *};
use phial_ir::{Block, Builder, Effects, Function, Inst, Type, Value, Var};
use phial_passes::{access_size, sized};

/// The parameters of every function. It returns an `i64`.
pub const PARAMS: [Type; 4] = [Type::I32, Type::I64, Type::I32, Type::I64];
/// The bytes of the one object. No pointer can leave it before the fuel runs out.
pub const MEMORY: u32 = 8192;
/// How many backward edges one call may take.
const FUEL: u64 = 12;

pub const EDGES: [i64; 20] = [
    0,
    1,
    -1,
    2,
    3,
    7,
    10,
    31,
    48,
    99,
    127,
    128,
    255,
    -128,
    0xffff,
    0x7fff_ffff,
    -0x8000_0000,
    0xffff_ffff,
    i64::MAX,
    i64::MIN,
];

pub struct Generator {
    b: Builder,
    rng: Rng,
    /// The object, or `None` for the interpreter.
    object: Option<Symbol>,
    numbers: Vec<Var>,
    pointers: Vec<Var>,
    /// Function 0 is the one that the others call.
    may_call: bool,
}

impl Generator {
    pub fn function(seed: u64, object: Option<Symbol>, may_call: bool) -> Function {
        let mut b = Builder::new(&PARAMS, &[Type::I64]);
        let numbers: Vec<Var> =
            PARAMS.iter().chain(&PARAMS[..2]).map(|&ty| b.variable(ty)).collect();
        let pointers = vec![b.variable(Type::I64), b.variable(Type::I64)];
        (0..PARAMS.len()).for_each(|i| b.set(numbers[i], b.param(i)));
        let mut it =
            Generator { b, rng: Rng::with_seed(seed), object, numbers, pointers, may_call };
        for pointer in it.pointers.clone() {
            let start = it.place();
            it.b.set(pointer, start);
        }
        let fuel = it.b.variable(Type::I32);
        let count = if may_call { it.rng.usize(1..16) } else { 1 };
        let blocks: Vec<Block> = (0..=count).map(|_| it.b.block()).collect();
        it.b.jump(blocks[0]);
        for position in 0..count {
            it.b.start(blocks[position]);
            (0..it.rng.usize(..5).saturating_sub(1) + 2 * usize::from(!may_call))
                .for_each(|_| it.statement());
            if may_call && it.rng.u32(..4) == 0 {
                it.rotated_loop(fuel, 2);
            }
            it.leave(&blocks, position, fuel);
        }
        it.b.start(blocks[count]);
        let mut digest = it.constant(Type::I64, 0);
        for var in it.numbers.clone() {
            let (value, by) = (it.b.get(var), it.constant(Type::I64, 31));
            let value = it.resize(value, Type::I64);
            let scaled = it.b.op(I64Mul, &[digest, by]);
            digest = it.b.op(I64Xor, &[scaled, value]);
        }
        it.b.ret(&[digest]);
        it.b.finish()
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn constant(&mut self, ty: Type, value: i64) -> Value {
        self.b.constant(ty, value as u64)
    }

    fn with(&mut self, op: Op, x: Value, c: i64) -> Value {
        let ty = self.b.func()[x].ty;
        let c = self.constant(ty, c);
        self.b.op(sized(op, ty), &[x, c])
    }

    fn any_type(&mut self) -> Type {
        self.pick(&[Type::I32, Type::I64])
    }

    fn leave(&mut self, blocks: &[Block], position: usize, fuel: Var) {
        let mut tolls = Vec::new();
        let mut target = |it: &mut Self| match it.rng.usize(..6) {
            0 => {
                tolls.push((it.b.block(), it.pick(&blocks[..=position])));
                tolls[tolls.len() - 1].0
            }
            1 => it.pick(&blocks[position + 1..]),
            _ => it.pick(&blocks[position + 1..blocks.len().min(position + 4)]),
        };
        match self.rng.usize(..12) {
            0 => {
                let result = self.expression(Type::I64, 1);
                self.b.ret(&[result]);
            }
            1 | 2 => {
                let target = target(self);
                self.b.jump(target);
            }
            3 => {
                let targets = [(); 4].map(|()| target(self));
                let (x, bias) = (self.expression(Type::I32, 1), self.rng.i64(-2..3));
                let x = self.with(I32And, x, 7);
                let x = self.with(I32Add, x, bias);
                let cases = (0..4).chain((0..3).map(|_| self.rng.u32(..4))).collect();
                self.b.switch(x, &targets, cases);
            }
            _ => {
                let (test, then, otherwise) = (self.test(1), target(self), target(self));
                self.b.branch(test, then, otherwise);
            }
        }
        for (toll, target) in tolls {
            self.b.start(toll);
            self.pay(fuel, target, blocks[blocks.len() - 1]);
        }
    }

    fn pay(&mut self, fuel: Var, then: Block, otherwise: Block) {
        let used = self.b.get(fuel);
        let used = self.with(I32Add, used, 1);
        self.b.set(fuel, used);
        let has_fuel = self.with(I32LtS, used, FUEL as i64);
        self.b.branch(has_fuel, then, otherwise);
    }

    /// A loop as compilers write it, with a copy of its test before it and at each latch.
    fn rotated_loop(&mut self, fuel: Var, depth: u32) {
        let [top, body, other, exit] = [(); 4].map(|()| self.b.block());
        let (seed, ty, start) = (self.rng.u64(..), self.any_type(), self.rng.i64(0..2));
        let (counter, bound) = (self.b.variable(ty), self.expression(Type::I32, 1));
        let (bound, first) = (self.with(I32ShrS, bound, 29), self.constant(ty, start));
        let (limit, counts) = (self.resize(bound, ty), self.rng.bool());
        self.b.set(counter, first);
        let again = |it: &mut Self, is_first: bool| {
            let resume = std::mem::replace(&mut it.rng, Rng::with_seed(seed));
            let test = match (counts, is_first) {
                (false, _) => it.test(1),
                (_, true) => {
                    let op = it.pick(&[I32GtS, I32GtS, I32GeS, I32Ne, I32GtU]);
                    it.with(op, bound, start)
                }
                _ => {
                    let count = it.b.get(counter);
                    let count = it.with(I32Add, count, 1);
                    it.b.set(counter, count);
                    it.b.op(sized(I32Ne, ty), &[count, limit])
                }
            };
            it.rng = resume;
            it.b.branch(test, top, exit);
        };
        again(self, true);
        self.b.start(top);
        self.pay(fuel, body, exit);
        self.b.start(body);
        if self.rng.bool() {
            let (test, rest) = (self.test(0), self.b.block());
            self.b.branch(test, other, rest);
            self.b.start(other);
            self.statement();
            again(self, false);
            self.b.start(rest);
        }
        (0..self.rng.usize(..4)).for_each(|_| self.statement());
        if depth > 0 && self.rng.u32(..3) == 0 {
            self.rotated_loop(fuel, depth - 1);
        }
        again(self, false);
        self.b.start(exit);
        let (count, var) = (self.b.get(counter), self.pick(&self.numbers.clone()));
        let count = self.resize(count, self.b.func().vars[var]);
        if self.rng.bool() {
            self.b.set(var, count);
        }
    }

    fn statement(&mut self) {
        match self.rng.usize(..8) {
            0 | 1 => {
                let op =
                    self.pick(&[I32Store, I32Store8, I32Store16, I64Store, I64Store8, I64Store32]);
                let address = self.address();
                let value = self.expression(op.info().params.expect("a store has operands")[1], 2);
                self.access(op, address, Some(value));
            }
            2 => {
                let (to, from) =
                    (self.pick(&self.pointers.clone()), self.pick(&self.pointers.clone()));
                let (pointer, step) = (self.b.get(from), self.pick(&[-4, 0, 1, 4, 8]));
                let moved = self.with(I32Add, pointer, step);
                self.b.set(to, moved);
            }
            3 => {
                let (var, step) = (self.pick(&self.numbers.clone()), self.pick(&[1, -1, 4]));
                let value = self.b.get(var);
                let value = self.with(I32Add, value, step);
                self.b.set(var, value);
            }
            _ => {
                let (var, depth) = (self.pick(&self.numbers.clone()), self.rng.u32(..4));
                let value = self.expression(self.b.func().vars[var], depth);
                self.b.set(var, value);
            }
        }
    }

    fn place(&mut self) -> Value {
        let offset = MEMORY as i32 / 2 + 4 * self.rng.i32(0..16);
        match self.object {
            Some(object) => self.b.inst(object.address(offset), &[]),
            None => self.constant(Type::I64, offset.into()),
        }
    }

    fn address(&mut self) -> Value {
        let pointer = self.pick(&self.pointers.clone());
        let mut address = if self.rng.bool() { self.place() } else { self.b.get(pointer) };
        for _ in 0..self.pick(&[0, 0, 1, 1, 2]) {
            let (ty, bias, scale) =
                (self.any_type(), self.pick(&[0, 0, -3]), self.pick(&[1, 4, 8, -4, 12]));
            let index = self.expression(ty, 0);
            let index = self.with(I32And, index, 7);
            let index = self.with(I32Add, index, bias);
            let index = if ty == Type::I32 { self.b.op(I64ExtendI32S, &[index]) } else { index };
            let distance = self.with(I32Mul, index, scale);
            address = self.b.op(I64Add, &[address, distance]);
        }
        let offset = self.pick(&[0, 0, 1, 4, 8, -8]);
        self.with(I32Add, address, offset)
    }

    fn access(&mut self, op: Op, address: Value, stored: Option<Value>) -> Value {
        if self.object.is_some() {
            let mut inst = Inst::plain(op);
            inst.effects.remove(Effects::TRAP);
            return self.b.inst(inst, &[address].into_iter().chain(stored).collect::<Vec<_>>());
        }
        let size = access_size(op).expect("it is a plain access") as i64;
        let widen = |it: &mut Self, x: Value| {
            if it.b.func()[x].ty == Type::I32 { it.b.op(I64ExtendI32U, &[x]) } else { x }
        };
        let (stored, mut bits) =
            (stored.map(|value| widen(self, value)), self.constant(Type::I64, 0));
        for i in 0..size {
            let at = self.with(I32Add, address, i);
            if let Some(stored) = stored {
                let byte = self.with(I32ShrU, stored, 8 * i);
                let byte = self.with(I32And, byte, 0xff);
                self.b.op(WordStore, &[at, byte]);
            } else {
                let byte = self.b.op(WordLoad, &[at]);
                let byte = self.with(I32Shl, byte, 8 * i);
                bits = self.b.op(I64Or, &[bits, byte]);
            }
        }
        if op.info().name.ends_with("_s") {
            let high = self.with(I32Shl, bits, 64 - 8 * size);
            bits = self.with(I32ShrS, high, 64 - 8 * size);
        }
        if op.info().result == Type::I32 { self.b.op(I32WrapI64, &[bits]) } else { bits }
    }

    fn resize(&mut self, value: Value, ty: Type) -> Value {
        let op = match (self.b.func()[value].ty, ty) {
            (Type::I32, Type::I64) => self.pick(&[I64ExtendI32S, I64ExtendI32U]),
            (Type::I64, Type::I32) => I32WrapI64,
            _ => return value,
        };
        self.b.op(op, &[value])
    }

    fn test(&mut self, depth: u32) -> Value {
        let ty = self.any_type();
        let op = self.pick(&[
            I32Eqz, I32Eq, I32Ne, I32LtS, I32LtU, I32GtS, I32GtU, I32LeS, I32LeU, I32GeS, I32GeU,
        ]);
        let args = [self.expression(ty, depth), self.expression(ty, depth.saturating_sub(1))];
        self.b.op(sized(op, ty), &args[..if op == I32Eqz { 1 } else { 2 }])
    }

    fn expression(&mut self, ty: Type, depth: u32) -> Value {
        let inner = depth.saturating_sub(1);
        let value = match self.rng.usize(..if depth == 0 { 3 } else { 16 }) {
            0 => {
                let c = self.pick(&EDGES);
                self.constant(ty, c)
            }
            1 | 2 => {
                let var = self.pick(&self.numbers.clone());
                self.b.get(var)
            }
            3 | 4 => {
                let op = self.pick(&[
                    I32Load, I32Load8S, I32Load8U, I32Load16S, I32Load16U, I64Load, I64Load8U,
                    I64Load32S, I64Load32U,
                ]);
                let address = self.address();
                self.access(op, address, None)
            }
            5 => self.test(inner),
            6 => {
                let args = [self.expression(ty, inner), self.expression(ty, inner), self.test(0)];
                self.b.op(Select, &args)
            }
            7 => {
                let (x, op) = (
                    self.expression(ty, inner),
                    self.pick(&[I32Extend8S, I32Extend16S, I32Popcnt]),
                );
                self.b.op(sized(op, ty), &[x])
            }
            8 => {
                let (x, y) = (self.expression(ty, inner), self.expression(ty, inner));
                let (y, is_negative) = (self.with(I32And, y, 0x7ffd), self.rng.bool());
                let y =
                    if is_negative { self.with(I32Xor, y, -3) } else { self.with(I32Add, y, 1) };
                let mut inst =
                    Inst::plain(sized(self.pick(&[I32DivS, I32DivU, I32RemS, I32RemU]), ty));
                inst.effects = Effects::empty();
                self.b.inst(inst, &[x, y])
            }
            9 if self.may_call => {
                let args = PARAMS.map(|ty| self.expression(ty, inner.min(1)));
                self.b.inst(Inst::new(Call, Type::I64, 0), &args)
            }
            10 => {
                let other = self.any_type();
                self.expression(other, depth)
            }
            _ => {
                let op = self.pick(&[
                    I32Add, I32Add, I32Sub, I32Mul, I32And, I32Or, I32Xor, I32Shl, I32ShrS,
                    I32ShrU, I32Rotl,
                ]);
                let args = [self.expression(ty, inner), self.expression(ty, inner)];
                self.b.op(sized(op, ty), &args)
            }
        };
        self.resize(value, ty)
    }
}
