//! Statements that are repeated with other locals and constants, for the outliner to find.

use super::VARIATION;
use super::builder::{Builder, put};
use super::ty::Ty;

impl Builder<'_> {
    /// A few statements, then copies of them with other statements in between.
    pub fn echo(&mut self) {
        let copies = 2 + self.below(4);
        let (start, turns) = (self.code.len(), self.turns);
        self.turns *= 1 + copies;
        self.statement();
        self.statements();
        self.turns = turns;
        let original = self.code[start..].to_owned();
        for _ in 0..copies {
            if self.chance(40) {
                self.assignment();
            }
            self.copy(&original);
        }
    }

    fn copy(&mut self, original: &str) {
        // Two locals may become one, and then the copy must not be taken for the original.
        let mut renamed: Vec<usize> = (0..self.locals.len()).collect();
        for _ in 0..self.below(3) {
            let ty = self.program.any_type();
            let pick = |_| self.some_local(|it| it.ty == ty && it.writable && it.readable);
            match [0, 1].map(pick) {
                [Some(a), Some(b)] if self.chance(80) => renamed.swap(a, b),
                [Some(a), Some(b)] => renamed[a] = b,
                _ => {}
            }
        }
        let mut names_local = false;
        for word in original.split_whitespace() {
            match word.parse::<usize>() {
                Ok(local) if names_local => put!(self, "{}", renamed[local]),
                _ if word == VARIATION => {
                    let constant = Ty::I32.constant(&mut self.program.rng);
                    put!(self, "{constant} i32.xor");
                }
                _ => put!(self, "{word}"),
            }
            names_local = word.starts_with("local.");
        }
    }
}
