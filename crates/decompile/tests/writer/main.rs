//! The C writer against the IR's interpreter, on random functions. The C is built so that undefined
//! behaviour traps. `PHIAL_SEEDS=A..B` tries other batches, and `CC` another compiler.

mod generate;

use generate::{EDGES, Generator, MEMORY, PARAMS};
use phial_decompile::unit::{
    Body, Code, Definition, Kind, Linkage, Object, Signature, Symbol, SymbolData, Unit,
};
use phial_decompile::write_c;
use phial_ir::interpret::{Interpreter, Outcome};
use phial_ir::{Function, Type};
use std::fmt::Write;
use std::process::Command;

const FUNCTIONS: u32 = 120;
const CALLS: usize = 6;

fn unit(functions: Vec<Function>) -> Unit {
    let (params, results) = (PARAMS.map(Kind::Plain).into(), vec![Kind::Plain(Type::I64)]);
    let signature = Signature { params, results, ..Signature::default() };
    let function = |function| {
        let body = Body { function, sites: vec![signature.clone()], ..Body::default() };
        Definition::Function(signature.clone(), Code::Body(Box::new(body)))
    };
    let object = Definition::Object(Object { size: MEMORY, align: 16, ..Object::default() });
    let symbol = |(i, definition)| {
        let (name, linkage) = (format!("g{i}"), Linkage::Internal);
        SymbolData { name, link_name: None, address: None, linkage, definition }
    };
    let symbols =
        functions.into_iter().map(function).chain([object]).enumerate().map(symbol).collect();
    Unit { symbols, ..Unit::default() }
}

fn check(batch: u64) {
    let functions = |object| -> Vec<Function> {
        (0..FUNCTIONS)
            .map(|i| Generator::function(batch << 32 | u64::from(i), object, i > 0))
            .collect()
    };
    let (reference, mut rng) = (functions(None), fastrand::Rng::with_seed(batch));
    let mut interpreter = Interpreter::new(&reference);
    let mut calls = String::new();
    for (line, function) in (0..reference.len()).flat_map(|i| [i; CALLS]).enumerate() {
        let args = PARAMS.map(|ty| {
            let bits = if rng.bool() {
                EDGES[rng.usize(..EDGES.len())] as u64
            } else {
                rng.u64(..) >> rng.u32(..64)
            };
            if ty == Type::I32 { bits & 0xffff_ffff } else { bits }
        });
        let Ok(Outcome::Returned(result)) = interpreter.call(function, &args) else {
            panic!("g{function} fails")
        };
        let args = args.map(|bits| format!("{bits:#x}ul")).join(", ");
        _ = writeln!(
            calls,
            "    if ((u64)g{function}({args}) != {:#x}ul) return printf(\"g{function}, call {line}\");",
            result[0]
        );
    }
    let mut unit = unit(functions(Some(Symbol::from_u32(FUNCTIONS))));
    unit.epilogue = format!("int printf(const char *, ...);\nint main(void) {{\n{calls}}}\n");
    let output = write_c(unit, None);
    assert!(output.functions.iter().all(|function| function.refused.is_none()));

    let folder = tempfile::tempdir().unwrap().keep();
    let (source, program) = (folder.join("random.c"), folder.join("random"));
    std::fs::write(&source, output.text).unwrap();
    let mut compiler = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
    compiler.args(["-g", "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]);
    compiler.args(["-Werror=int-conversion", "-Werror=incompatible-pointer-types"]);
    let built = compiler.arg(&source).arg("-o").arg(&program).output().expect("a C compiler runs");
    let errors: Vec<_> = str::from_utf8(&built.stderr)
        .unwrap()
        .lines()
        .filter(|line| line.contains("error"))
        .collect();
    assert!(built.status.success(), "{}", errors.join("\n"));
    let ran = Command::new(&program).output().unwrap();
    assert!(ran.status.success(), "batch {batch}, {}: {ran:?}", source.display());
    std::fs::remove_dir_all(folder).unwrap();
}

#[test]
fn random_functions_behave_the_same_in_c() {
    let seeds = std::env::var("PHIAL_SEEDS").unwrap_or("0..3".into());
    let (first, end) = seeds.split_once("..").expect("PHIAL_SEEDS is A..B");
    (first.parse().unwrap()..end.parse().unwrap()).for_each(check);
}
