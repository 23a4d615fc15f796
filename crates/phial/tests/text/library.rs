//! The library on functions that are built by hand, for what text cannot express.

use crate::{opt, parse};
use phial::ir::analysis::Changed;
use phial::ir::interpret::{Interpreter, Outcome};
use phial::ir::{Block, Builder, Function, Inst, Op, Type, Value, verify};
use phial::passes::regalloc::{self, AllocationError, Location, check_allocation};
use phial::passes::{Context, Copies, Pass, Placement};
use phial::{Error, Form, Schedule};

fn values(f: &Function, op: Op) -> Vec<Value> {
    f.blocks().flat_map(|block| f.values(block)).filter(|&value| f[value].op == op).collect()
}

#[test]
fn each_result_of_an_instruction_is_a_definition() {
    let mut b = Builder::new(&[Type::I64], &[Type::I64, Type::I64]);
    let (n, vars) = (b.param(0), [b.variable(Type::I64), b.variable(Type::I64)]);
    let (then, join) = (b.block(), b.block());
    b.branch(n, then, join);
    b.start(then);
    let product = b.inst(Inst::new(Op::I64MulWideU, Type::of_results(&[Type::I64; 2]), 0), &[n, n]);
    let halves = [0, 1].map(|i| b.inst(Inst::new(Op::Pick, Type::I64, i), &[product]));
    vars.iter().zip(halves).for_each(|(&var, half)| b.set(var, half));
    b.jump(join);
    b.start(join);
    let results = vars.map(|var| b.get(var));
    b.ret(&results);
    let mut f = b.finish();

    phial::run_passes(&mut f, &"gvn,pre,adce".parse().unwrap()).unwrap();
    verify(&f).unwrap();
    let returned = f.args(f.terminator(join));
    assert_eq!([0, 1].map(|i| f.args(returned[i])[1]), halves);
    assert_eq!(
        phial::allocate_registers(&mut f, 4).unwrap_err(),
        AllocationError::Unsupported(Op::I64MulWideU).into()
    );
}

#[test]
fn value_numbering_tells_types_apart() {
    let mut b = Builder::new(&[Type::I32], &[Type::I32, Type::F32, Type::I32]);
    let choices = [Type::I32, Type::F32, Type::I32].map(|ty| {
        let args = [b.constant(ty, 5), b.constant(ty, 9), b.param(0)];
        b.op(Op::Select, &args)
    });
    b.ret(&choices);
    let mut f = b.finish();
    phial::run_passes(&mut f, &"gvn".parse().unwrap()).unwrap();
    assert_eq!(f.args(f.terminator(Block::ENTRY)), [choices[0], choices[1], choices[0]]);
}

#[test]
fn construction_leaves_no_stale_liveness() {
    let mut f = parse("x = n + 1; if (c) print(0); return x").procedures.remove(0).body;
    let (mut cx, last) = (Context::default(), f.blocks().next_back().unwrap());
    assert_eq!(cx.analyses.liveness(&f).live_in[last], []);
    phial::passes::into_ssa(&mut f, &mut cx, Placement::Pruned, Copies::Keep);
    assert_eq!(cx.analyses.liveness(&f).live_in[last], values(&f, Op::I64Add));
}

#[test]
fn a_malformed_function_and_a_bad_list_are_typed_errors() {
    let mut unfinished = Builder::new(&[], &[]).finish();
    assert!(matches!(phial::into_ssa(&mut unfinished, Form::Pruned), Err(Error::Malformed(_))));
    assert!(matches!(
        "copyprop".parse::<Schedule>(),
        Err(Error::UnknownPass { nearest: "copy-prop", .. })
    ));
    assert_eq!("out-of-ssa,dce".parse::<Schedule>().unwrap_err(), Error::AfterSsa("dce"));
    let mut f = parse("return 1").procedures.remove(0).body;
    assert_eq!(phial::allocate_registers(&mut f, 1).unwrap_err(), AllocationError::Count(1).into());
}

#[test]
fn coalescing_also_works_on_variables() {
    let mut f = opt("if (c) x = a + 1 else x = a + 2; return x", "out-of-ssa")
        .program
        .procedures
        .remove(0)
        .body;
    let writes = values(&f, Op::SetVar).len();
    Pass::named("coalesce").unwrap().run(&mut f, &mut Context::default());
    assert_eq!(values(&f, Op::SetVar).len(), writes - 2);
    assert_eq!(Interpreter::new([&f]).call(0, &[0, 5]), Ok(Outcome::Returned(vec![7])));
}

#[test]
fn pre_puts_nothing_on_a_handler_edge() {
    let mut b = Builder::new(&[Type::I32, Type::I32], &[Type::I32]);
    let args = [b.param(0), b.param(1)];
    let [second, end, pad] = [(); 3].map(|()| b.block());
    b.terminate(Inst::plain(Op::Invoke), &[], &[second, pad]);
    b.start(second);
    let early = b.op(Op::I32Mul, &args);
    b.terminate(Inst::plain(Op::Invoke), &[early], &[end, pad]);
    b.start(end);
    b.ret(&[early]);
    b.start(pad);
    let late = b.op(Op::I32Mul, &args);
    b.ret(&[late]);
    let mut f = b.finish();
    assert_eq!(Pass::named("pre").unwrap().run(&mut f, &mut Context::default()), Changed::Nothing);
    assert_eq!(
        phial::run_passes(&mut f, &Schedule::level(0)),
        Err(Error::Unsplittable(Op::Invoke))
    );
}

/// Any change of one location that alters a result must be refuted.
#[test]
fn the_checker_refutes_broken_allocations() {
    let source =
        "s = 1; while (n > 0) { t = a; a = b; b = t; s = s * 3 + a - n; n-- }; return s * 7 + b";
    let before = opt(source, "copy-prop").program.procedures.remove(0).body;
    let mut after = before.clone();
    let allocation = regalloc::allocate_registers(&mut after, &mut Context::default(), 3).unwrap();
    assert_eq!(check_allocation(&before, &after, &allocation), Ok(()));
    let result = |f: &Function| {
        let mut interpreter = Interpreter::new([f]);
        interpreter.step_limit = 1000;
        interpreter.call(0, &[3, 5, 11])
    };
    let (mut harmful, mut on_memory) = (0, 0);
    for access in [values(&after, Op::GetVar), values(&after, Op::SetVar)].concat() {
        for (var, location) in
            allocation.locations.iter().filter_map(|(var, at)| Some((var, (*at)?)))
        {
            let mut broken = after.clone();
            broken[access].imm = var.as_u32().into();
            let verdict = check_allocation(&before, &broken, &allocation);
            if result(&broken) != result(&before) {
                assert!(verdict.is_err(), "{access} to {location:?} in {after}");
                harmful += 1;
            }
            on_memory += usize::from(verdict.is_err_and(|why| why.contains("operates on memory")));
        }
    }
    assert!(harmful > 100 && on_memory > 10, "{harmful} {on_memory}");

    let fewer = regalloc::Allocation { registers: 2, ..allocation.clone() };
    assert!(allocation.locations.values().any(|&at| at == Some(Location::Register(2))));
    assert_eq!(check_allocation(&before, &after, &fewer), Err("there is no register 2".into()));
}

#[test]
fn a_comparison_keeps_the_name_that_it_gets_on_leaving_its_branch() {
    let source =
        "if (a < b) y = 1; if (a < b) y = 2; if (c < d) print(1); if (c < d) x++; return x";
    let named = |passes| {
        let text = crate::opt(source, passes).to_string();
        text.lines().find(|line| line.ends_with("= c1 < d1")).expect("it is shared").to_owned()
    };
    assert_eq!(named("gvn"), named("gvn,adce"));
}
