//! Throwing and catching, in both dialects.

use super::Dialect;
use super::builder::{Builder, put};
use super::ty::Ty;

/// The tags of `exceptions.wat` and their payloads.
const TAGS: [(&str, &[Ty]); 3] = [("$e0", &[]), ("$e1", &[Ty::I32]), ("$e2", &[Ty::I64, Ty::I32])];

impl Builder<'_> {
    /// A `try` of `dialect` whose body may throw.
    pub fn try_construct(&mut self, dialect: Dialect, params: &[Ty], results: &[Ty]) {
        match dialect {
            Dialect::Standard => self.try_table(params, results),
            Dialect::Legacy => self.legacy_try(params, results),
        }
    }

    /// Throws with some tag.
    pub fn throw(&mut self) {
        let (tag, payload) = TAGS[self.below(TAGS.len())];
        self.values(payload);
        put!(self, "throw {tag}");
    }

    /// A call that gives an `i32` or throws.
    pub fn risky_call(&mut self) {
        put!(self, "global.get $gates i32.const {} i32.rotr", self.below(32));
        self.template("{<x>,<c>} i32.const {0,0,7} i32.and i32.xor call $risk", Ty::I32);
    }

    /// A handler must see each local as it was at the throw, not before or after.
    pub fn throw_between_assignments(&mut self) {
        self.assignment();
        if self.chance(25) {
            self.condition();
            self.leave(Self::throw);
        } else {
            self.risky_call();
            self.consume(&[Ty::I32]);
        }
        self.assignment();
    }

    fn try_body(&mut self, name: &str, params: &[Ty], results: &[Ty]) {
        self.tries += 1;
        self.within(name, results, |this| {
            this.statements();
            this.throw_between_assignments();
            this.body(params, results);
        });
        self.tries -= 1;
    }

    /// The tags that a `try` catches, in order; `None` catches all.
    fn clauses(&mut self) -> Vec<Option<(&'static str, &'static [Ty])>> {
        let mut clauses: Vec<_> = TAGS.into_iter().filter(|_| self.chance(25)).map(Some).collect();
        if self.chance(if self.tries > 0 { 60 } else { 95 }) {
            clauses.push(None);
        }
        clauses
    }

    fn handler(&mut self, payload: &[Ty], results: &[Ty]) {
        if let Some(local) = self.some_local(|it| it.readable) {
            self.get(local);
            self.reveal(self.locals[local].ty);
        }
        if !self.catches.is_empty() && self.chance(40) {
            self.rethrow_condition();
            let catch = self.pick(self.catches.clone()).expect("checked above");
            self.ties += 1;
            self.leave(|this| put!(this, "rethrow {catch}"));
        }
        self.body(payload, results);
    }

    /// Holds often where an outer `try` is likely to catch, and seldom elsewhere.
    fn rethrow_condition(&mut self) {
        if self.tries > 0 { self.condition() } else { self.rare_condition() }
    }

    fn try_table(&mut self, params: &[Ty], results: &[Ty]) {
        let exit = self.open("block", params, results);
        let list = |types: &[Ty]| types.iter().map(|ty| format!("{ty} ")).collect::<String>();
        let (mut catches, mut handlers) = (String::new(), Vec::new());
        for clause in self.clauses() {
            let (keyword, (tag, payload)) =
                clause.map_or(("catch_all", ("", &[][..])), |tag| ("catch", tag));
            if self.chance(15)
                && let Some(outer) = self.some_label(|it| it.types == payload && it.guard.is_none())
            {
                catches += &format!("({keyword} {tag} {})", outer.name);
                continue;
            }
            let (name, by_reference) = (self.fresh_name(), self.chance(30));
            let (suffix, exnref) = if by_reference { ("_ref", "exnref") } else { ("", "") };
            put!(self, "block {name} (param {}) (result {}{exnref})", list(params), list(payload));
            catches += &format!("({keyword}{suffix} {tag} {name})");
            handlers.push((payload, by_reference));
        }
        let name = self.open("try_table", params, results);
        put!(self, "{catches}");
        self.try_body(&name, params, results);
        put!(self, "end");
        for (payload, by_reference) in handlers.into_iter().rev() {
            put!(self, "br {exit} end");
            self.within(&exit, results, |this| {
                if by_reference {
                    this.statements();
                    this.rethrow_condition();
                    put!(this, "if (param exnref) throw_ref else drop end");
                }
                this.handler(payload, results);
            });
        }
        put!(self, "end");
    }

    fn legacy_try(&mut self, params: &[Ty], results: &[Ty]) {
        let name = self.open("try", params, results);
        self.try_body(&name, params, results);
        if self.chance(if self.tries > 0 { 35 } else { 3 }) {
            let target = self.some_label(|_| true).map_or("0".into(), |label| label.name);
            return put!(self, "delegate {target}");
        }
        self.catches.push(name.clone());
        for clause in self.clauses() {
            match clause {
                Some((tag, _)) => put!(self, "catch {tag}"),
                None => put!(self, "catch_all"),
            }
            let payload = clause.map_or(&[][..], |(_, payload)| payload);
            self.within(&name, results, |this| this.handler(payload, results));
        }
        self.catches.pop();
        put!(self, "end");
    }
}
