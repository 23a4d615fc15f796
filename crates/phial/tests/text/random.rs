//! Random programs mean the same in every form, in memory and when printed and read back.

use crate::generate::{VARIABLES, program};
use crate::{opt, output, parse, regalloc, ssa};
use phial::ir::analysis::Analyses;
use phial::ir::{Op, verify};
use phial::passes::PASSES;
use phial::text::{Program, RunOptions};
use phial::{Form, Schedule, Session};
use std::collections::HashMap;

type Inputs = Vec<(&'static str, i64)>;

struct Case {
    seed: u64,
    source: String,
    runs: Vec<(Inputs, String)>,
}

fn cases() -> impl Iterator<Item = Case> {
    (0..crate::seeds()).map(|seed| {
        let (source, mut rng) = (program(seed), fastrand::Rng::with_seed(seed));
        let program = parse(&source);
        let run = |_| {
            let is_input = |name: &&str| {
                program
                    .procedures
                    .iter()
                    .any(|p| p.inputs[p.declared..].contains(&name.to_string()))
            };
            let inputs: Inputs =
                VARIABLES.into_iter().filter(is_input).map(|name| (name, rng.i64(-3..9))).collect();
            let expected = output(&program, &inputs);
            assert!(
                !expected.contains("still running") && !expected.contains("input"),
                "{source}{expected}"
            );
            (inputs, expected)
        };
        Case { seed, runs: (0..4).map(run).collect(), source }
    })
}

impl Case {
    /// Checks a transformed program, and returns its text.
    fn check(&self, session: &Session, what: &str) -> String {
        let text = session.to_string();
        let context = || format!("seed {}, {what}:\n{}\n{text}", self.seed, self.source);
        for procedure in &session.program.procedures {
            verify(&procedure.body).unwrap_or_else(|error| panic!("{error}, {}", context()));
        }
        let reread = Program::parse(&text).unwrap_or_else(|error| panic!("{error}, {}", context()));
        for (inputs, expected) in &self.runs {
            assert_eq!(&output(&session.program, inputs), expected, "{inputs:?}, {}", context());
            assert_eq!(&output(&reread, inputs), expected, "read back, {inputs:?}, {}", context());
        }
        text
    }
}

#[test]
fn every_form_keeps_the_result() {
    let mut irreducible = 0;
    for case in cases() {
        for form in [Form::Minimal, Form::SemiPruned, Form::Pruned, Form::Gated] {
            let session = ssa(&case.source, form);
            let text = case.check(&session, &format!("{form:?}"));
            let f = &session.program.procedures[0].body;
            let is_reducible = Analyses::default().loops(f).is_reducible();
            assert!(form != Form::Gated || (is_reducible && !text.contains("phi(")), "{text}");
            irreducible += usize::from(form == Form::Pruned && !is_reducible);
            case.check(&ssa(&text, Form::Gated), &format!("{form:?}, then gated"));
            case.check(&opt(&text, "copy-prop,out-of-ssa"), &format!("{form:?}, then out again"));
        }
    }
    assert!(irreducible > 10, "only {irreducible} programs were irreducible");
}

#[test]
fn every_pass_keeps_the_result() {
    for case in cases() {
        for pass in PASSES {
            case.check(&opt(&case.source, pass.name), pass.name);
        }
        for level in 0..3 {
            let mut session = Session::new(parse(&case.source));
            session.run_passes(&Schedule::level(level)).unwrap();
            let text = case.check(&session, &format!("level {level}"));
            assert!(!text.contains("phi("), "{text}");
        }
    }
}

#[test]
fn any_order_of_passes_keeps_the_result_and_can_be_explained() {
    let in_ssa: Vec<&str> =
        PASSES.iter().map(|pass| pass.name).filter(|&name| name != "out-of-ssa").collect();
    for case in cases() {
        let mut rng = fastrand::Rng::with_seed(case.seed);
        let mut passes: Vec<&str> =
            (0..rng.usize(2..7)).map(|_| in_ssa[rng.usize(..in_ssa.len())]).collect();
        passes.extend(rng.bool().then_some("out-of-ssa"));
        let mut session = Session::new(parse(&case.source));
        session.explains = true;
        session.build_ssa([Form::Minimal, Form::Pruned, Form::Gated][rng.usize(..3)]).unwrap();
        session.run_passes(&Schedule::new(passes.iter().copied()).unwrap()).unwrap();
        case.check(&session, &passes.join(","));
        session.allocate_registers(rng.u32(2..5)).unwrap();
        case.check(&session, &format!("{}, then registers", passes.join(",")));
    }
}

#[test]
fn every_number_of_registers_keeps_the_result() {
    for case in cases() {
        for registers in 2.. {
            let text =
                case.check(&regalloc(&case.source, registers), &format!("{registers} registers"));
            text.lines().for_each(|line| check_operands(line, registers));
            if !text.contains("// spill") && registers > 12 {
                break;
            }
        }
        case.check(&regalloc(&case.source, 100), "100 registers");
    }
}

/// Checks from the text alone that only copies, calls and yields touch anything but a register.
fn check_operands(line: &str, registers: u32) {
    let code = line.split("//").next().unwrap();
    let code = code.split("goto").next().unwrap().split("yield").next().unwrap().trim();
    let code = code.split_once("helper(").map_or(code, |(result, _)| result);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_copy = code.split_once(" = ").is_some_and(|(to, from)| {
        to.chars().all(is_word)
            && (from.chars().all(is_word) && !from.is_empty() || from.parse::<i64>().is_ok())
    });
    if is_copy || code.ends_with(':') {
        return;
    }
    for word in code
        .split(|c| !is_word(c))
        .filter(|word| word.starts_with(char::is_alphabetic) || word.starts_with('_'))
    {
        let is_register = word
            .strip_prefix('r')
            .and_then(|n| n.parse::<u32>().ok())
            .is_some_and(|n| n < registers);
        assert!(is_register || ["if", "m", "print", "return", "func"].contains(&word), "{line}");
    }
}

#[test]
fn pre_never_lengthens_a_path_or_moves_a_trap() {
    // How often each operator ran, and the operations that can be observed, in order.
    let trace = |program: &Program, inputs: &Inputs| {
        let (mut counts, mut observable) = (HashMap::<Op, u32>::new(), Vec::new());
        let ending =
            program.watch(&RunOptions::with_inputs(inputs.iter().copied()), &mut |op, bits| {
                *counts.entry(op.info().swapped.map_or(op, |other| other.min(op))).or_default() +=
                    1;
                let fails = matches!(op, Op::WordDiv | Op::I64RemS) && bits[1] == 0;
                observable.extend(
                    (fails || matches!(op, Op::Print | Op::WordStore)).then(|| (op, bits.to_vec())),
                );
            });
        (ending.is_ok(), counts, observable)
    };
    let (mut runs, mut shortened) = (0, 0);
    for case in cases() {
        let (before, after) = (opt(&case.source, "gvn"), opt(&case.source, "gvn,pre"));
        for (inputs, _) in &case.runs {
            let (ends, old, expected) = trace(&before.program, inputs);
            let (_, new, actual) = trace(&after.program, inputs);
            assert_eq!(actual, expected, "seed {}", case.seed);
            for (op, count) in new.iter().filter(|_| ends) {
                assert!(
                    count <= old.get(op).unwrap_or(&0),
                    "seed {}: {op}, {inputs:?}\n{before}\n{after}",
                    case.seed
                );
            }
            runs += 1;
            shortened += usize::from(new.values().sum::<u32>() < old.values().sum());
        }
    }
    assert!(shortened * 10 > runs, "only {shortened} of {runs} runs got shorter");
}
