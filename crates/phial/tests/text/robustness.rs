//! Damaged, deep and oversized input gets an answer: no panic, no overflow of the stack, no hang.

use crate::{generate, opt, output, parse, regalloc, ssa};
use phial::passes::regalloc::AllocationError;
use phial::show::View;
use phial::text::{Program, RunOptions};
use phial::{Error, Form, Schedule, Session};

const VIEWS: [View; 9] = {
    use View::*;
    [Cfg, Dominators, Frontiers, Names, Liveness, DefUse, Lattice, Values, Interference]
};

const PIECES: &str = "if else while do for goto return yield print break continue func phi mu eta gamma ( ) ( ) { } [ ] , ; : ? \
    = += ++ - ! && || < / % x x1 x2 _t1 L0 L1 B1 b2 helper 0 1 010 0x 9223372036854775808 1.5 /* */ // φ é \u{feff} \r \n \n";

/// A program, in one of its forms, with a few tokens or lines removed, repeated or added.
fn damaged(seed: u64) -> String {
    let (mut rng, source) = (fastrand::Rng::with_seed(seed), generate::program(seed / 8));
    let text = match seed % 8 {
        0 | 1 => ssa(&source, Form::Pruned).to_string(),
        2 => ssa(&source, Form::Gated).to_string(),
        3 => regalloc(&source, 2).to_string(),
        _ => source,
    };
    let separators: &[char] = if rng.bool() { &['\n'] } else { &[' ', '\n', '(', ')'] };
    let mut parts: Vec<String> = text.split_inclusive(separators).map(String::from).collect();
    let pieces: Vec<&str> = PIECES.split(' ').collect();
    for _ in 0..rng.usize(1..4) {
        let (here, there) = (rng.usize(..parts.len()), rng.usize(..parts.len()));
        match rng.u8(..5) {
            0 => parts[here].clear(),
            1 => parts.swap(here, there),
            2 => parts.insert(here, parts[there].clone()),
            3 => parts.truncate(here + 1),
            _ => parts.insert(here, format!("{} ", pieces[rng.usize(..pieces.len())])),
        }
    }
    parts.concat()
}

/// The result of a short run with every input at 2, unless it is cut off.
fn result(program: &Program, inputs: &[String]) -> Option<String> {
    let options = RunOptions {
        step_limit: 5000,
        ..RunOptions::with_inputs(inputs.iter().map(|name| (&**name, 2)))
    };
    let ending = program
        .run(&options, &mut |_| {})
        .map_or_else(|error| error.message, |ending| ending.to_string());
    Some(ending).filter(|ending| !ending.starts_with("still running"))
}

#[test]
fn damaged_text_is_refused_or_works() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..8 * crate::seeds() {
        let text = damaged(seed);
        let program = match Program::parse(&text) {
            Ok(program) => program,
            Err(error) => {
                let shown = error.render("damaged.tac", &text);
                assert!(
                    shown.contains("damaged.tac") && (shown.contains('^') || error.span.is_none()),
                    "{shown}"
                );
                refused += 1;
                continue;
            }
        };
        accepted += 1;
        let inputs: Vec<String> =
            program.procedures.iter().flat_map(|procedure| procedure.inputs.clone()).collect();
        let expected = result(&program, &inputs);
        let mut session = Session::new(program);
        session.explains = seed % 3 == 0;
        session.clone().show(VIEWS[seed as usize % VIEWS.len()]).unwrap();
        match seed % 5 {
            0 => session.build_ssa(Form::Gated),
            1 => session.build_ssa(Form::Minimal),
            2 => session.allocate_registers(2),
            3 => session.run_passes(&"sccp,pre,adce".parse().unwrap()),
            _ => session.run_passes(&Schedule::level(2)),
        }
        .unwrap();
        let actual = result(&parse(&session.to_string()), &inputs);
        assert!(
            actual == expected || actual.is_none() || expected.is_none(),
            "seed {seed}: {actual:?} {expected:?}\n{text}\n{session}"
        );
    }
    assert!(
        accepted * 8 > refused && refused > accepted / 2,
        "{accepted} accepted, {refused} refused"
    );
}

/// Deep enough to overflow a test thread's stack, if anything recursed.
const DEPTH: usize = 20_000;

#[test]
fn nothing_recurses_on_depth() {
    let nest = |open: &str, middle: &str, close: &str| {
        format!("{}{middle}{}", open.repeat(DEPTH), close.repeat(DEPTH))
    };
    let cases = [
        (format!("return {}", nest("(1 + ", "n", ")")), DEPTH + 1),
        (format!("return {}", nest("- ~", "n", "")), DEPTH + 1),
        (format!("return {}", nest("n && (", "n", ")")), 1),
        (format!("return {}", nest("!n ? 0 : ", "5", "")), 5),
        (format!("return {}", nest("a[", "n", "]")), 0),
        (format!("x = 0; {} return x", nest("if (n) { x++; ", "", "}")), DEPTH),
        (format!("{} return n", nest("if (n == 0) n = 7 else ", "n = 3;", "")), 3),
        (format!("{} return n", nest("while (n) {", "n = 0", "}")), 0),
        (format!("f(k) {{ if (k) return f(k - 1) + 1; return 0 }} return f(n * {DEPTH})"), DEPTH),
    ];
    for (source, expected) in cases {
        let optimized =
            opt(&source, "sccp,gvn,pre,adce,simplify-cfg,coalesce,out-of-ssa").to_string();
        for text in [&source, &optimized] {
            assert_eq!(output(&parse(text), &[("n", 1)]), format!("{expected}\n"), "{source:.60}");
        }
    }
}

#[test]
fn a_run_stops_at_its_limits() {
    let options = RunOptions { step_limit: 100, ..RunOptions::with_inputs([]) };
    assert_eq!(
        parse("L: goto L").run(&options, &mut |_| {}).unwrap_err().message,
        "still running after 100 steps"
    );
    assert_eq!(
        output(&parse("f(n) { return f(n + 1) } return f(0)"), &[]),
        "calls are nested too deeply"
    );
}

#[test]
fn what_would_be_huge_is_refused() {
    // Every label jumps to every other, and splitting such a graph doubles it for each.
    let jumps: String = (0..24).map(|i| format!("if (x == {i}) goto L{i}\n")).collect();
    let tangle: String = (0..24).map(|i| format!("L{i}: x = x + 1\n{jumps}")).collect();
    let error = Session::new(parse(&format!("{jumps}{tangle} return x")))
        .build_ssa(Form::Gated)
        .unwrap_err();
    assert_eq!(error.to_string(), "the gated form of this function would be too large");

    let chain = "if (c) x++\n".repeat(4000) + "return x";
    assert_eq!(
        Session::new(parse(&chain)).show(View::Dominators).unwrap_err(),
        Error::TableTooLarge
    );
    assert!(
        Program::parse(&"if (c) goto Out\n".repeat(1001))
            .unwrap_err()
            .message
            .contains("1000 places")
    );
    let crowd: String = (0..4000).map(|i| format!("if (c) x{i}y = 1\n")).collect();
    assert_eq!(
        Session::new(parse(&crowd)).allocate_registers(2),
        Err(AllocationError::TooLarge.into())
    );
    let long = " ".repeat(phial::text::MAX_SOURCE_BYTES + 1);
    assert_eq!(Program::parse(&long).unwrap_err().message, "a text may not exceed 64 MiB");
}

#[test]
fn a_wide_join_is_not_quoted_for_each_of_its_edges() {
    let lengths = [200, 2000].map(|count| {
        let source = "x += y; if (x > n) goto out\n".repeat(count) + "out: return x";
        let mut session = Session::new(parse(&source));
        let uses = session.clone().show(View::DefUse).unwrap()[0].tables[0].to_string();
        assert!(uses.contains("= phi(...)"));
        session.explains = true;
        session.run_passes(&Schedule::level(2)).unwrap();
        uses.len() + session.to_string().len()
    });
    assert!(lengths[1] < 12 * lengths[0], "{lengths:?}");
}
