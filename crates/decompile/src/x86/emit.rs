//! Makes instructions, folding the conversions that cancel, for the lifter and for the rewrites.

pub(super) use crate::edit::{Edit, Editor};
use phial_ir::analysis::DomTree;
use phial_ir::{Block, Builder, Effects, Function, Inst, Op, Type, Value};
use phial_passes::sized;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::LazyLock;

/// The low `bits` bits.
pub(super) fn mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits).unwrap_or(0)
}

/// The operator with this mnemonic.
pub(super) fn operator(name: &str) -> Op {
    static OPS: LazyLock<FxHashMap<&str, Op>> =
        LazyLock::new(|| Op::ALL.iter().map(|&op| (op.info().name, op)).collect());
    OPS[name]
}

/// The operator that does to both halves of a vector what `op` does to one.
pub(super) fn on_vectors(op: Op) -> Option<Op> {
    use Op::*;
    let pairs = [
        (I64And, V128And),
        (I64Or, V128Or),
        (I64Xor, V128Xor),
        (I64Add, I64x2Add),
        (I64Sub, I64x2Sub),
        (I64Mul, I64x2Mul),
    ];
    pairs.into_iter().find(|pair| pair.0 == op).map(|pair| pair.1)
}

/// The value that `value` is a copy of.
pub(super) fn origin(f: &Function, mut value: Value) -> Value {
    while f[value].op == Op::Copy {
        value = f.args(value)[0];
    }
    value
}

/// The operand of `value`, if its operator is `op`.
pub(super) fn operand_of(f: &Function, op: Op, value: Value) -> Option<Value> {
    (f[value].op == op).then(|| f.args(value)[0])
}

/// Whether `value` is the `x | x` that marks what was popped only to free a word.
pub(super) fn is_discard(f: &Function, value: Value) -> bool {
    f[value].op == Op::I64Or && f.args(value)[0] == f.args(value)[1]
}

/// The `return` instructions.
pub(super) fn returns(f: &Function) -> impl Iterator<Item = Value> {
    f.blocks().map(|block| f.terminator(block)).filter(|&end| f[end].op == Op::Return)
}

/// A place where instructions go.
pub(super) trait Emit {
    fn function(&self) -> &Function;
    fn function_mut(&mut self) -> &mut Function;
    fn inst(&mut self, inst: Inst, args: &[Value]) -> Value;

    fn ty(&self, value: Value) -> Type {
        self.function()[value].ty
    }

    fn number(&self, value: Value) -> Option<u64> {
        self.function().number(origin(self.function(), value))
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.inst(Inst::number(ty, bits), &[])
    }

    /// An operator with an immediate. A native access or division is taken not to fault.
    fn with(&mut self, op: Op, imm: u64, args: &[Value]) -> Value {
        let mut inst = Inst::new(op, op.info().result, imm);
        inst.effects.remove(Effects::TRAP);
        if inst.ty == Type::ANY {
            inst.ty = self.ty(args[0]);
        }
        self.inst(inst, args)
    }

    /// An operator whose immediate is a vector.
    fn with_vector(&mut self, op: Op, vector: u128, args: &[Value]) -> Value {
        self.function_mut().vectors.push(vector);
        self.with(op, self.function().vectors.len() as u64 - 1, args)
    }

    /// An operator with no immediate. One on integers takes the width of its first operand.
    fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let op = sized(op, self.ty(args[0]));
        self.fold(op, args).unwrap_or_else(|| self.with(op, 0, args))
    }

    /// What `op` gives, if that needs no new instruction but a constant.
    fn fold(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        use Op::*;
        let (f, result) = (self.function(), op.info().result);
        let inverse = match op {
            I32WrapI64 if f[args[0]].op == I64ExtendI32S => I64ExtendI32S,
            I32WrapI64 => I64ExtendI32U,
            F32ReinterpretI32 => I32ReinterpretF32,
            F64ReinterpretI64 => I64ReinterpretF64,
            I32ReinterpretF32 => F32ReinterpretI32,
            I64ReinterpretF64 => F64ReinterpretI64,
            _ => Nop,
        };
        if let Some(source) = operand_of(f, inverse, args[0]) {
            return Some(source);
        }
        let numbers = match *args {
            [a] => [self.number(a)?, 0],
            [a, b] => [self.number(a)?, self.number(b)?],
            _ => return None,
        };
        let is_exact = inverse != Nop || result.is_int() && self.ty(args[0]).is_int();
        let bits = phial_ir::eval::eval(op, &numbers[..args.len()]).ok().filter(|_| is_exact)?;
        Some(self.constant(result, bits))
    }

    /// An operator whose second operand is a constant.
    fn op_int(&mut self, op: Op, x: Value, bits: u64) -> Value {
        use Op::*;
        if bits == 0 && matches!(op, I32Add | I32Shl | I32ShrU | I32ShrS)
            || (op, bits) == (I32Mul, 1)
        {
            return x;
        }
        let constant = self.constant(self.ty(x), bits);
        self.op(op, &[x, constant])
    }

    /// The bits of `x` as type `to`: the low ones, or with zeros above.
    fn cast(&mut self, x: Value, to: Type) -> Value {
        let op = match (self.ty(x), to) {
            (from, _) if from == to => return x,
            (Type::F32, _) => Op::I32ReinterpretF32,
            (Type::F64, _) => Op::I64ReinterpretF64,
            (Type::I32, Type::F32) => Op::F32ReinterpretI32,
            (Type::I64, Type::F64) => Op::F64ReinterpretI64,
            (Type::I32, _) => Op::I64ExtendI32U,
            _ => Op::I32WrapI64,
        };
        let step = self.op(op, &[x]);
        self.cast(step, to)
    }

    /// The low `bits` of `x`, extended to the whole of its type.
    fn extend(&mut self, x: Value, bits: u32, signed: bool) -> Value {
        match (bits, signed, self.function()[x].op) {
            (32.., ..) | (8, false, Op::I32Load8U) | (16, false, Op::I32Load16U) => x,
            (8, true, _) => self.op(Op::I32Extend8S, &[x]),
            (_, true, _) => self.op(Op::I32Extend16S, &[x]),
            _ => self.op_int(Op::I32And, x, mask(bits)),
        }
    }

    /// The `i64` `whole` with `bits` bits from `shift` on replaced by the low ones of `part`.
    fn merge(&mut self, whole: Value, part: Value, shift: u32, bits: u32) -> Value {
        if bits == 64 {
            return self.cast(part, Type::I64);
        }
        let part = match self.ty(part) {
            Type::I32 => self.extend(part, bits, false),
            Type::F32 => part,
            _ => self.op_int(Op::I32And, part, mask(bits)),
        };
        let part = self.cast(part, Type::I64);
        let part = self.op_int(Op::I32Shl, part, shift.into());
        let rest = self.op_int(Op::I32And, whole, !(mask(bits) << shift));
        if self.number(rest) == Some(0) { part } else { self.op(Op::I32Or, &[rest, part]) }
    }

    /// The opposite of a truth value.
    fn not(&mut self, x: Value) -> Value {
        let f = self.function();
        match (f[x].op.info().negated, f.args(x)) {
            (Some(negated), &[a, b]) => self.op(negated, &[a, b]),
            (_, &[inner]) if f[x].op == Op::I32Eqz => inner,
            _ => self.op(Op::I32Eqz, &[x]),
        }
    }

    fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.with(Op::Select, 0, &[then, otherwise, condition])
    }

    /// The vector with these halves.
    fn join(&mut self, [low, high]: [Value; 2]) -> Value {
        let both = self.with(Op::I64x2Splat, 0, &[low]);
        self.with(Op::I64x2ReplaceLane, 1, &[both, high])
    }

    fn halves(&mut self, vector: Value) -> [Value; 2] {
        [0, 1].map(|lane| self.with(Op::I64x2ExtractLane, lane, &[vector]))
    }
}

impl Emit for Builder {
    fn function(&self) -> &Function {
        self.func()
    }

    fn function_mut(&mut self) -> &mut Function {
        self.func_mut()
    }

    fn inst(&mut self, inst: Inst, args: &[Value]) -> Value {
        Builder::inst(self, inst, args)
    }
}

impl Emit for Editor<'_> {
    fn function(&self) -> &Function {
        self.f
    }

    fn function_mut(&mut self) -> &mut Function {
        self.f
    }

    fn inst(&mut self, inst: Inst, args: &[Value]) -> Value {
        self.make(inst, args)
    }
}

impl Editor<'_> {
    pub fn get(&mut self, var: phial_ir::Var) -> Value {
        self.made.push(self.f.make_get(var));
        self.made[self.made.len() - 1]
    }

    pub fn set(&mut self, var: phial_ir::Var, value: Value) {
        self.made.push(self.f.make_set(var, value));
    }

    /// Puts what was made at the end of `block`.
    pub fn append(&mut self, block: Block) {
        self.f.append(block, &std::mem::take(&mut self.made));
    }
}

/// Shows `edit` every instruction but the phis, each after its operands. What it makes goes before
/// that instruction.
pub(super) fn rewrite(f: &mut Function, mut edit: impl FnMut(&mut Editor<'_>, Value) -> Edit) {
    let (doms, mut editor) = (DomTree::new(f), Editor::new(f));
    doms.preorder().iter().for_each(|&block| editor.edit(block, &mut edit));
    f.resolve_aliases();
}

/// Removes instructions that nothing uses.
pub(super) fn remove(f: &mut Function, unwanted: &FxHashSet<Value>) {
    for block in f.blocks() {
        f.retain_insts(block, |_, value| !unwanted.contains(&value));
    }
}

/// Runs passes of the core, by name.
pub(super) fn run(f: &mut Function, passes: &[&str]) {
    crate::passes::run(f, &mut crate::passes::context(), passes);
}

/// Turns the variables into values. It fails if there would be too many phis.
pub(super) fn into_ssa(f: &mut Function) -> bool {
    use phial_passes::{Context, Copies, Placement, into_ssa_within};
    let budget = (1 << 16) + 64 * f.value_count();
    let done = into_ssa_within(f, &mut Context::default(), Placement::Pruned, Copies::Keep, budget);
    f.resolve_aliases();
    done
}

/// Every phi and instruction, each block after its dominators.
pub(super) fn in_order(f: &Function) -> Vec<Value> {
    let doms = DomTree::new(f);
    let mut order = Vec::with_capacity(f.value_count());
    for &block in doms.preorder() {
        order.extend_from_slice(&f[block].phis);
        order.extend_from_slice(&f[block].insts);
    }
    order
}
