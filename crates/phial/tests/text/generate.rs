//! Seeded random programs that always end.
//!
//! Jumps go anywhere, also into loops and arms, so the flow is often irreducible. Every cycle burns
//! fuel. Expressions come from a small pool, so that they are often redundant.

use fastrand::Rng;

/// Names that look like versions of one another, like registers and like temporaries.
pub const VARIABLES: [&str; 8] = ["a", "b", "c", "x", "x1", "r", "s0", "t1"];
const OPERATORS: [&str; 20] = [
    "+", "+", "+", "-", "-", "*", "*", "&", "|", "^", "<<", ">>", "<", "<=", "==", "!=", ">", ">=",
    "&&", "||",
];

struct Generator {
    rng: Rng,
    text: String,
    pool: Vec<String>,
    /// How many labels there will be, and how many are placed.
    labels: usize,
    placed: usize,
    is_fragment: bool,
    can_call: bool,
}

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let is_fragment = rng.u8(..3) == 0;
    let mut g = Generator {
        rng,
        text: String::new(),
        pool: Vec::new(),
        labels: 0,
        placed: 0,
        is_fragment,
        can_call: false,
    };
    if !is_fragment && g.rng.u8(..4) == 0 {
        g.line("func helper(a, r) {");
        g.body(4);
        g.line("}");
        g.can_call = true;
    }
    let size = g.rng.usize(2..14);
    g.body(size);
    g.text
}

impl Generator {
    fn line(&mut self, line: &str) {
        self.text += line;
        self.text += "\n";
    }

    fn variable(&mut self) -> &'static str {
        VARIABLES[self.rng.usize(..VARIABLES.len())]
    }

    fn body(&mut self, size: usize) {
        (self.labels, self.placed) = (self.rng.usize(..5), 0);
        self.pool = (0..4).map(|_| self.expression(1)).collect();
        self.line("fuel = 12");
        for _ in 0..self.rng.usize(..4) {
            let line = format!("{} = {}", self.variable(), self.rng.i8(-2..5));
            self.line(&line);
        }
        (0..size).for_each(|_| self.statement(3, false));
        while self.placed < self.labels {
            self.label();
            self.statement(1, false);
        }
        if !self.is_fragment {
            let line =
                format!("return {} + {} * 3 - {}", self.variable(), self.variable(), self.value());
            self.line(&line);
        }
    }

    fn label(&mut self) {
        self.line(&format!("L{}: fuel = fuel - 1", self.placed));
        self.placed += 1;
    }

    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            return if self.rng.u8(..4) == 0 {
                self.rng.i8(-2..9).to_string()
            } else {
                self.variable().into()
            };
        }
        let depths = [self.rng.u32(..depth), self.rng.u32(..depth)];
        let [x, y] = depths.map(|depth| self.expression(depth));
        match self.rng.u8(..40) {
            0 => format!("({x} / {y})"),
            1 => format!("({x} % {y})"),
            2 => format!("({x} / 3)"),
            3 | 4 => format!("m[{x} & 3]"),
            5 => format!("({} ? {x} : {y})", self.variable()),
            6 => format!("{}({x})", ["-", "~", "!"][self.rng.usize(..3)]),
            7 | 8 if self.can_call => format!("helper({x}, {y})"),
            _ => format!("({x} {} {y})", OPERATORS[self.rng.usize(..OPERATORS.len())]),
        }
    }

    fn value(&mut self) -> String {
        match self.rng.usize(..8) {
            pooled @ 0..4 => self.pool[pooled].clone(),
            4 => format!("{} + {}", self.expression(0), self.pool[0]),
            depth => self.expression(depth as u32 - 5),
        }
    }

    fn condition(&mut self) -> String {
        match self.rng.u8(..4) {
            0 => self.value(),
            1 => format!("{} & 1", self.variable()),
            _ => format!("{} < {}", self.variable(), self.expression(0)),
        }
    }

    fn block(&mut self, head: &str, depth: u32, in_loop: bool, tail: &str) {
        self.line(head);
        (0..self.rng.usize(..4)).for_each(|_| self.statement(depth - 1, in_loop));
        self.line(tail);
    }

    fn statement(&mut self, depth: u32, in_loop: bool) {
        let (x, y, z) = (self.variable(), self.variable(), self.variable());
        let (value, condition) = (self.value(), self.condition());
        match self.rng.u8(..26) {
            0 => self.line(&format!("{z} = {x}; {x} = {y}; {y} = {z}")),
            // The old value outlives the new one: the lost copy.
            1 => self.line(&format!("do {{ {y} = {x}; {x} = {x} + 1; fuel-- }} while (fuel > 8)")),
            2 => self.line(&format!("print({value})")),
            3 => self.line(&format!("m[{x} & 3] = {value}")),
            4..7 if self.placed < self.labels => self.label(),
            7..11 if self.labels > 0 => match self.rng.usize(..self.labels) {
                back if back < self.placed && self.rng.bool() => {
                    self.line(&format!("if (fuel > 0) goto L{back}"))
                }
                back if back < self.placed => {
                    self.line(&format!("if (fuel > 0 && {condition}) goto L{back}"))
                }
                ahead if self.rng.u8(..6) == 0 => self.line(&format!("goto L{ahead}")),
                ahead => self.line(&format!("if ({condition}) goto L{ahead}")),
            },
            11 | 12 if depth > 0 => {
                self.block(&format!("if ({condition}) {{"), depth, in_loop, "}")
            }
            13 | 14 if depth > 0 => {
                self.block(&format!("if ({condition}) {{"), depth, in_loop, "}");
                self.block("else {", depth, in_loop, "}");
            }
            15 if depth > 0 => self.block("while (fuel > 4) { fuel--", depth, true, "}"),
            16 if depth > 0 => {
                self.block(&format!("for (; fuel > 0 && {condition}; fuel--) {{"), depth, true, "}")
            }
            17 if in_loop => {
                self.line(&format!("if ({condition}) {}", if x < y { "break" } else { "continue" }))
            }
            18 if depth < 3 && self.is_fragment => {
                self.line(&format!("if ({condition}) goto Out{}", x.len()))
            }
            18 if depth < 3 => self.line(&format!("if ({condition}) return {value}")),
            _ => self.line(&format!("{x} = {value}")),
        }
    }
}
