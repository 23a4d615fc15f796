//! The rules against the evaluator, on seeded random expressions over edge values.

use crate::{Context, Pass, Target};
use phial_ir::eval::{EvalError, eval};
use phial_ir::{Block, Builder, Function, Op, OpInfo, Type, Value, verify};

const EDGES: [i64; 26] = [
    0,
    0,
    1,
    1,
    -1,
    2,
    4,
    7,
    8,
    16,
    24,
    31,
    32,
    33,
    48,
    56,
    63,
    0x80,
    0xff,
    0xffff,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_ffff,
    -0x8000_0000,
    i64::MIN,
    i64::MAX,
];
const PARAMS: [Type; 4] = [Type::I32, Type::I32, Type::I64, Type::I64];

fn edge(rng: &mut fastrand::Rng, ty: Type) -> u64 {
    EDGES[rng.usize(..EDGES.len())] as u64 & super::facts::all_bits(ty)
}

/// A short chain in which each operator tends to use the one before, so that patterns form.
fn expression(rng: &mut fastrand::Rng, ops: &[Op]) -> Function {
    let mut b = Builder::new(&PARAMS, &[]);
    let mut values: Vec<Value> = (0..PARAMS.len()).map(|i| b.param(i)).collect();
    let mut constant = edge(rng, Type::I64);
    for _ in 0..rng.usize(1..5) {
        let op = ops[rng.usize(..ops.len())];
        let any = [Type::I32, Type::I64][rng.usize(..2)];
        let mut args = Vec::new();
        for &ty in op.info().params.unwrap() {
            let ty = if ty == Type::ANY { any } else { ty };
            let fitting: Vec<_> = values.iter().filter(|&&v| b.func()[v].ty == ty).collect();
            args.push(match rng.u8(..if args.is_empty() { 12 } else { 5 }) {
                0 => b.constant(ty, constant),
                1 | 2 => {
                    constant = edge(rng, ty);
                    b.constant(ty, constant)
                }
                3 => *fitting[rng.usize(..fitting.len())],
                _ => *fitting[fitting.len() - 1],
            });
        }
        values.push(b.op(op, &args));
    }
    let result = values[values.len() - 1];
    b.func_mut().results = vec![b.func()[result].ty];
    b.ret(&[result]);
    b.finish()
}

/// The result, or `None` at a trap.
fn run(f: &Function, params: &[u64]) -> Option<u64> {
    let mut bits = f.value_table(0);
    for &value in &f[Block::ENTRY].insts {
        let args: Vec<u64> = f.args(value).iter().map(|&arg| bits[arg]).collect();
        bits[value] = match f[value].op {
            Op::Param => params[f[value].imm as usize],
            Op::Return => return Some(args[0]),
            op if op.is_number() => f[value].imm,
            op => eval(op, &args).inspect_err(|&e| assert_ne!(e, EvalError::Unsupported)).ok()?,
        };
    }
    unreachable!("the block returns")
}

#[test]
fn rewriting_keeps_results_and_traps() {
    let integers = |op: &&Op| {
        let types = op.info().params.unwrap_or(&[]);
        let scalar = !types.is_empty() && types.iter().all(|ty| ty.is_int());
        let in_wasm = op.info().opcode != OpInfo::NO_OPCODE;
        in_wasm && scalar && op.info().result.is_int() && eval(**op, &vec![1; types.len()]).is_ok()
    };
    let mut ops: Vec<Op> = Op::ALL.iter().filter(integers).copied().collect();
    ops.extend([Op::Select, Op::I32Eqz, Op::I32WrapI64, Op::I64ExtendI32U, Op::I32And].repeat(3));
    check(&ops, Target { sign_extension: true, ..Target::default() }, 200_000);
}

#[test]
fn rewriting_text_keeps_results_and_traps() {
    use Op::*;
    let ops = [
        WordEq, WordNe, WordLt, WordGt, WordLe, WordGe, WordDiv, I64RemS, I64Add, I64Sub, I64Mul,
        I64And, I64Or, I64Xor, I64Shl, I64ShrS,
    ];
    check(&ops, Target { text: true, ..Target::default() }, 30_000);
}

fn check(ops: &[Op], target: Target, count: usize) {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut shrunk = 0;
    for _ in 0..count {
        let before = expression(&mut rng, ops);
        let mut after = before.clone();
        let mut cx = Context::new(target);
        for name in ["gvn", "dce"] {
            Pass::named(name).unwrap().run(&mut after, &mut cx);
        }
        verify(&after).unwrap();
        shrunk +=
            usize::from(after.values(Block::ENTRY).count() < before.values(Block::ENTRY).count());
        for _ in 0..12 {
            let params = PARAMS.map(|ty| edge(&mut rng, ty));
            assert_eq!(run(&before, &params), run(&after, &params), "{params:x?}\n{before}{after}");
        }
    }
    assert!(shrunk > count / 2);
}
