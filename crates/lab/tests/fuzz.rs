//! A seeded slice of the differential tests, and proof that they can find a fault.

use phial_lab::campaign::Campaign;
use phial_lab::fuzz::{self, Engines, Generator, Verdict};
use phial_lab::optimizer::Setting;
use wasm_encoder::Instruction;
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasmparser::{Operator, Parser};

/// The generators that need no Node.
const GENERATORS: [Generator; 3] = [Generator::Program, Generator::Program, Generator::Smith];

#[test]
fn generated_modules_behave_the_same() {
    let count = 1200;
    let folder = env!("CARGO_TARGET_TMPDIR").into();
    let campaign = Campaign { first_seed: 0, count, duration: None, most_failures: 1, folder };
    let tally = fuzz::run(&campaign, &GENERATORS, &Setting::extremes());
    assert!(tally.failures.is_empty(), "{}", tally.failures.join("\n"));
    assert!(tally.passed * 10 > count * 9, "{tally:?}");
}

#[test]
fn most_generated_code_runs() {
    for generator in [Generator::Program, Generator::Smith] {
        let coverage = generator.coverage(0..40).unwrap();
        assert!(coverage.percent() > 65.0, "{generator:?}: {:.0}%", coverage.percent());
    }
}

#[test]
fn many_generated_programs_are_outlined() {
    let size = |passes: &str, module: &[u8]| {
        Setting::Passes(passes.into()).optimize(module).unwrap().len()
    };
    let shrinks = |&seed: &u64| {
        let module = Generator::Program.generate(seed).unwrap();
        size("remove-unused,outline", &module) < size("remove-unused", &module)
    };
    let count = (0..100).filter(shrinks).count();
    assert!(count >= 30, "{count} of 100");
}

/// Miscompiles `i32.shr_u`.
struct SignedShifts;

impl Reencode for SignedShifts {
    type Error = std::convert::Infallible;

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, Error> {
        match operator {
            Operator::I32ShrU => Ok(Instruction::I32ShrS),
            _ => utils::instruction(self, operator),
        }
    }
}

#[test]
fn a_planted_fault_is_found_and_shrunk() {
    let miscompile = |module: &[u8]| {
        let mut output = wasm_encoder::Module::new();
        SignedShifts.parse_core_module(&mut output, Parser::new(0), module).unwrap();
        Ok(output.finish())
    };
    let mut engines = Engines::default();
    let find = |seed| {
        let module = Generator::Program.generate(seed).unwrap();
        match fuzz::check(&module, &miscompile, &mut engines).unwrap() {
            Verdict::Fault(fault) => Some((module, fault)),
            _ => None,
        }
    };
    let (module, fault) = (0..200).find_map(find).expect("the fault shows in 200 programs");
    let (text, _) = fuzz::shrink(&module, fault, &miscompile, &mut engines).unwrap();
    assert!(text.contains("i32.shr_u") && text.lines().count() < 50, "{text}");
}
