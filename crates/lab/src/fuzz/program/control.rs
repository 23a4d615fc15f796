//! Blocks, loops and branches.

use super::builder::{Builder, Label, put};
use super::ty::{Ty, signature};

/// Loops nest only while the code inside runs at most this often.
const TURNS_LIMIT: usize = 16;

impl Builder<'_> {
    /// Some control structure that leaves `results`.
    pub fn construct(&mut self, results: &[Ty]) {
        let may_loop = self.turns <= TURNS_LIMIT;
        let params = match self.below(10) {
            _ if !self.has_room() => Vec::new(),
            0 => results.to_vec(),
            1 => self.program.any_types(3),
            _ => Vec::new(),
        };
        params.iter().for_each(|&ty| self.expression(ty));
        self.scope(|this| match this.below(20) {
            0..6 if let Some(dialect) = this.program.exceptions => {
                this.try_construct(dialect, &params, results);
            }
            6..9 if may_loop => this.do_while(&params, results),
            9 | 10 if may_loop => this.beneath(Self::while_do, &params, results),
            11 if may_loop => this.beneath(Self::dispatcher, &params, results),
            12 | 13 => this.switch(&params, results),
            0 | 1 | 14 | 15 => {
                let name = this.open("block", &params, results);
                this.within(&name, results, |this| {
                    this.statements();
                    this.branch();
                    this.body(&params, results);
                });
                put!(this, "end");
            }
            _ => this.if_else(&params, results),
        });
    }

    /// Writes the head of a block and returns its label.
    pub fn open(&mut self, keyword: &str, params: &[Ty], results: &[Ty]) -> String {
        let name = self.fresh_name();
        put!(self, "{keyword} {name} {}", signature(params, results));
        name
    }

    /// Lets the code that `write` adds branch to `name` with `types`.
    pub fn within(&mut self, name: &str, types: &[Ty], write: impl FnOnce(&mut Self)) {
        self.labels.push(Label { name: name.into(), types: types.to_vec(), guard: None });
        self.scope(write);
        self.labels.pop();
    }

    /// Statements, and code that turns `from` on the stack into `to`.
    pub fn body(&mut self, from: &[Ty], to: &[Ty]) {
        if from.is_empty() && to.is_empty() {
            self.statement();
        }
        self.statements();
        self.convert(from, to);
    }

    fn convert(&mut self, from: &[Ty], to: &[Ty]) {
        if from == to && self.chance(50) {
            to.last().into_iter().for_each(|&ty| self.alter(ty));
        } else {
            self.consume(from);
            self.values(to);
        }
    }

    fn beneath(&mut self, statement: fn(&mut Self), params: &[Ty], results: &[Ty]) {
        self.scope(statement);
        self.convert(params, results);
    }

    fn if_else(&mut self, params: &[Ty], results: &[Ty]) {
        self.condition();
        let name = self.open("if", params, results);
        self.within(&name, results, |this| this.body(params, results));
        if params != results || self.chance(50) {
            put!(self, "else");
            self.within(&name, results, |this| this.body(params, results));
        }
        put!(self, "end");
    }

    /// Writes `loop` with a counter, has `write` fill it given its label and guard, and ends it.
    fn counted_loop(
        &mut self,
        params: &[Ty],
        results: &[Ty],
        write: impl FnOnce(&mut Self, &str, &str),
    ) {
        let (counter, turns) = (self.fresh_counter(), 2 + self.below(3));
        let guard = if self.chance(50) {
            put!(self, "i32.const {turns} local.set {counter}");
            format!(
                "local.get {counter} i32.const 1 i32.sub local.tee {counter} i32.const 0 i32.gt_s"
            )
        } else {
            // Without the reset, the counter keeps its value from an outer loop's last turn.
            if self.chance(70) {
                put!(self, "i32.const 0 local.set {counter}");
            }
            format!(
                "local.get {counter} i32.const 1 i32.add local.tee {counter} i32.const {turns} i32.lt_u"
            )
        };
        let name = self.open("loop", params, results);
        let label =
            Label { name: name.clone(), types: params.to_vec(), guard: Some(guard.clone()) };
        self.labels.push(label);
        self.turns *= turns;
        self.scope(|this| write(this, &name, &guard));
        self.turns /= turns;
        self.labels.pop();
        put!(self, "end");
    }

    fn do_while(&mut self, params: &[Ty], results: &[Ty]) {
        self.counted_loop(params, results, |this, name, guard| {
            this.body(params, params);
            put!(this, "{guard} br_if {name}");
            this.convert(params, results);
        });
    }

    fn while_do(&mut self) {
        let exit = self.open("block", &[], &[]);
        self.within(&exit, &[], |this| {
            this.counted_loop(&[], &[], |this, name, guard| {
                this.statements();
                put!(this, "{guard} i32.eqz br_if {exit}");
                this.body(&[], &[]);
                put!(this, "br {name}");
            });
        });
        put!(self, "end");
    }

    /// A loop around a `br_table` on a state variable, as Go's compiler writes every function.
    fn dispatcher(&mut self) {
        let state = self.fresh_counter();
        put!(self, "i32.const 0 local.set {state}");
        self.counted_loop(&[], &[], |this, name, guard| {
            let cases = this.open_cases(&[], &[]);
            put!(this, "local.get {state} br_table {}", cases.join(" "));
            for case in 0..cases.len() {
                put!(this, "end");
                this.scope(|this| {
                    this.statements();
                    this.condition();
                });
                let next = this.below(cases.len());
                let jump = if next > case { "br".into() } else { format!("{guard} br_if") };
                put!(this, "if i32.const {next} local.set {state} {jump} {name} end");
            }
        });
    }

    /// Opens nested blocks and returns their labels, innermost first.
    fn open_cases(&mut self, params: &[Ty], results: &[Ty]) -> Vec<String> {
        let count = 2 + self.below(3);
        let mut cases: Vec<_> = (0..count).map(|_| self.open("block", params, results)).collect();
        cases.reverse();
        cases
    }

    /// A `br_table` that carries `params` to cases, which leave or fall through.
    fn switch(&mut self, params: &[Ty], results: &[Ty]) {
        let exit = self.open("block", params, results);
        self.within(&exit, results, |this| {
            let cases = this.open_cases(params, params);
            let mut targets = cases.clone();
            for _ in 0..this.below(4) {
                let outer = this.some_label(|it| it.types == params && it.guard.is_none());
                let case = cases[this.below(cases.len())].clone();
                targets.push(outer.filter(|_| this.chance(40)).map_or(case, |label| label.name));
            }
            this.program.rng.shuffle(&mut targets);
            this.template("global.get $gates i32.const {2,9,20} i32.rotr <i32> i32.add i32.const {3,7} i32.and", Ty::I32);
            put!(this, "br_table {}", targets.join(" "));
            for _ in 1..cases.len() {
                put!(this, "end");
                let leaves = this.chance(60);
                this.scope(|this| this.body(params, if leaves { results } else { params }));
                if leaves {
                    put!(this, "br {exit}");
                }
            }
            put!(this, "end");
            this.body(params, results);
        });
        put!(self, "end");
    }

    /// An enclosing label that `fits`.
    pub fn some_label(&mut self, fits: impl Fn(&Label) -> bool) -> Option<Label> {
        self.ties += 1;
        self.pick(self.labels.iter().filter(|label| fits(label)).cloned().collect())
    }

    /// A conditional branch to an enclosing label.
    pub fn branch(&mut self) {
        let Some(Label { name, types, guard }) = self.some_label(|_| true) else { return };
        if guard.is_none() && self.chance(40) {
            self.condition();
            return self.leave(|this| {
                this.values(&types);
                put!(this, "br {name}");
            });
        }
        self.values(&types);
        self.condition();
        if let Some(guard) = guard {
            put!(self, "i32.eqz {guard} i32.and");
        }
        put!(self, "br_if {name}");
        self.consume(&types);
    }

    /// Seldom returns, calls in tail position or throws.
    pub fn early_exit(&mut self) {
        self.rare_condition();
        let results = self.results.clone();
        self.leave(|this| match this.below(3) {
            0 if let Some(callee) = this.some_callee(|it| it.results == results) => {
                this.call("return_call", callee);
            }
            1 if this.program.exceptions.is_some() => this.throw(),
            _ => {
                this.values(&results);
                put!(this, "return");
            }
        });
    }

    /// An `if`, on the condition that is on the stack, whose arm ends with the jump of `write`.
    pub fn leave(&mut self, write: impl FnOnce(&mut Self)) {
        put!(self, "if");
        self.scope(|this| {
            if this.chance(40) {
                this.assignment();
            }
            write(this);
            // A reader must get through code that nothing reaches, too.
            if this.chance(5) {
                this.template("i32.add <c> select drop <do>", Ty::I32);
            }
        });
        put!(self, "end");
    }
}
