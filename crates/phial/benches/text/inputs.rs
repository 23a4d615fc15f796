//! Seeded inputs of any size.

use fastrand::Rng;
use phial::wasm;

/// Gives a few statements, one to a line, from their number among those calls.
pub type Shape = fn(&mut Rng, usize) -> String;

pub const SHAPES: [(&str, Shape); 6] = [
    ("mixed", mixed),
    ("straight", |rng, _| assignment(rng)),
    ("diamonds", |rng, _| {
        format!("if ({})\n{}else {}", condition(rng), assignment(rng), assignment(rng))
    }),
    ("loops", |rng, _| {
        format!("i = 0\nwhile (i < n) {{\nv0 = v0 + v1 * v2\n{}i = i + 1 }}\n", assignment(rng))
    }),
    ("jumps", |rng, i| {
        let target = (i + rng.usize(..8)).saturating_sub(rng.usize(..4));
        format!("L{i}: {}if ({}) goto L{target}\n", assignment(rng), condition(rng))
    }),
    ("new names", |rng, i| {
        let (next, test) = (i + 1, condition(rng));
        format!("t{next} = t{i} + v0\nif ({test})\nt{next} = t{next} * 3\nv1 = v1 ^ t{next}\n")
    }),
];

fn variable(rng: &mut Rng) -> String {
    format!("v{}", rng.usize(..32))
}

fn assignment(rng: &mut Rng) -> String {
    let operator = ["+", "-", "*", "^", "+", "|"][rng.usize(..6)];
    let right = if rng.bool() { variable(rng) } else { rng.u8(1..).to_string() };
    // Mostly updates, so that little of the program is dead.
    let target = variable(rng);
    let left = if rng.u8(..4) == 0 { variable(rng) } else { target.clone() };
    format!("{target} = {left} {operator} {right}\n")
}

fn condition(rng: &mut Rng) -> String {
    format!("{} < {}", variable(rng), variable(rng))
}

fn mixed(rng: &mut Rng, i: usize) -> String {
    match rng.usize(..10) {
        0 => format!("a[{}] = {}\n", variable(rng), variable(rng)),
        1 => format!("{} = a[{}]\n", variable(rng), variable(rng)),
        2 | 3 => SHAPES[2].1(rng, i),
        4 => SHAPES[3].1(rng, i),
        _ => assignment(rng),
    }
}

/// One function of about this many statements.
pub fn program(shape: Shape, statements: usize, seed: u64) -> String {
    let (mut rng, mut text) = (Rng::with_seed(seed), String::new());
    let (mut lines, mut calls) = (0, 0);
    while lines < statements {
        let piece = shape(&mut rng, calls);
        (lines, calls) = (lines + piece.lines().count(), calls + 1);
        text += &piece;
    }
    text.extend((calls..calls + 8).map(|label| format!("L{label}:\n")));
    text.extend((0..32).map(|variable| format!("print(v{variable})\n")));
    text + "return v0\n"
}

/// Functions of 300 mixed statements, as some views grow with the square of a function.
pub fn functions(statements: usize) -> Vec<u8> {
    let function = |i| format!("func f{i}(n) {{\n{}}}\n", program(mixed, 300, i));
    (0..statements as u64 / 300).map(function).collect::<String>().into()
}

/// One function, of a tenth as many mixed statements.
pub fn one_function(statements: usize) -> Vec<u8> {
    program(mixed, statements / 10, 1).into()
}

/// A loop that takes a thousand steps for each of the `statements`.
pub fn long_run(statements: usize) -> Vec<u8> {
    // A turn has ten steps: the test, its branch, seven operations and the jump back.
    let turn = "s = (s * 31 + i) % 1009 ^ a[i & 255]\ni++";
    format!("s = 0; i = 0\nwhile (i < {}) {{\n{turn}\n}}\nreturn s", 100 * statements).into()
}

/// A binary module with a named function for each of the `statements`, which calls two others.
pub fn module(statements: usize) -> Vec<u8> {
    let mut rng = Rng::with_seed(1);
    let function = |i| {
        let [a, b] = [(); 2].map(|()| rng.usize(..statements));
        format!(
            "(func $_ZN5crate7f{i:06}E (param i32) (call {a} (local.get 0)) (call {b} (i32.const {i})))"
        )
    };
    let text = format!(
        "(module (export \"f\" (func 0)) {})",
        String::from_iter((0..statements).map(function))
    );
    let mut options = wasm::Options::default();
    (options.level, options.keep_names) = (wasm::Level::O0, true);
    wasm::optimize(text.as_bytes(), &options).expect("the module is valid").bytes
}
