//! The state of one function while it is generated.

use super::ty::Ty;
use super::{Program, templates};

/// How deep expressions and statements nest.
const DEPTH_LIMIT: usize = 7;
/// A call or a repeated region may run this many expressions and statements, over all its turns.
const COST_LIMIT: usize = 1500;

/// Appends formatted text to a builder's code.
macro_rules! put {
    ($builder:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $builder.code.push_str(&text);
        $builder.code.push(' ');
    }};
}
pub(super) use put;

/// A parameter or a local.
#[derive(Clone, Copy)]
pub struct Local {
    pub ty: Ty,
    /// False for the counters that end loops.
    pub writable: bool,
    /// False while a local without a default is unset.
    pub readable: bool,
}

/// A block that code inside it may branch to.
#[derive(Clone)]
pub struct Label {
    pub name: String,
    pub types: Vec<Ty>,
    /// For a loop, code that counts a turn and says whether another is allowed.
    pub guard: Option<String>,
}

/// Code that depends on nothing around it, and so may appear again.
struct Region {
    result: Option<Ty>,
    code: String,
    cost: usize,
}

/// Writes one function's body as flat text.
pub struct Builder<'a> {
    pub program: &'a mut Program,
    pub code: String,
    pub results: Vec<Ty>,
    pub locals: Vec<Local>,
    pub labels: Vec<Label>,
    /// The labels of the legacy `catch` clauses around this point.
    pub catches: Vec<String>,
    /// How many `try` bodies are around this point.
    pub tries: usize,
    /// Counts references to enclosing labels and to locals that must be set first.
    pub ties: usize,
    /// How often the loops around this point may run it.
    pub turns: usize,
    regions: Vec<Region>,
    /// Expressions and statements still to write before only leaves are.
    size: usize,
    depth: usize,
    cost: usize,
    names: usize,
}

impl<'a> Builder<'a> {
    /// The locals and code of a function of about `size` parts, and a bound on the parts it runs.
    /// The `main` function calls each function that no other does.
    pub fn function(
        program: &'a mut Program,
        params: &[Ty],
        results: &[Ty],
        size: usize,
        main: bool,
    ) -> (String, usize) {
        let extra = program.any_types(2 + size / 8);
        let local = |ty, readable| Local { ty, writable: true, readable };
        let locals = (params.iter().map(|&ty| local(ty, true)))
            .chain(extra.iter().map(|&ty| local(ty, ty != Ty::Solid)))
            .collect();
        let mut this = Self {
            program,
            code: String::new(),
            results: results.to_vec(),
            locals,
            labels: Vec::new(),
            catches: Vec::new(),
            tries: 0,
            ties: 0,
            turns: 1,
            regions: Vec::new(),
            size,
            depth: 0,
            cost: 1,
            names: 0,
        };
        this.whole_body(params.len(), main);

        let mut declared: String =
            this.locals[params.len()..].iter().map(|it| format!("(local {})", it.ty)).collect();
        for ty in [Ty::F32, Ty::F64, Ty::Any] {
            if this.program.has(ty) {
                declared += &format!("(local $t_{} {ty})", ty.name());
            }
        }
        (format!("{declared}\n{}", this.code), this.cost)
    }

    fn whole_body(&mut self, first_local: usize, main: bool) {
        // Unset locals are worth reading, but too many zeros would hide mixed-up values.
        for index in first_local..self.locals.len() {
            if self.chance(60) {
                let ty = self.locals[index].ty;
                match ty {
                    Ty::I32 | Ty::I64 if self.chance(60) => put!(self, "call $next_{ty}"),
                    _ => self.leaf(ty),
                }
                self.set(index);
            }
        }
        if main && self.chance(60) {
            self.drill();
        }
        // Each statement gets a share, or the first would take all the room.
        let mut left = self.size;
        while left > 0 {
            let share = left.min(4 + self.below(40));
            self.size = share;
            self.statement();
            left -= share - self.size;
        }
        for index in (0..self.program.callees.len()).rev() {
            if main && !self.program.callees[index].called {
                self.call_statement(index);
            }
        }
        for index in 0..self.locals.len() {
            if self.locals[index].readable && self.chance(if main { 60 } else { 15 }) {
                self.get(index);
                self.reveal(self.locals[index].ty);
            }
        }
        self.size = 2 * self.results.len();
        self.values(&self.results.clone());
    }

    /// Shallow expressions over values from the host, each shown to it at once. Deep in a program,
    /// a wrong rule's result is too often masked or overwritten.
    fn drill(&mut self) {
        for ty in [Ty::I32, Ty::I32, Ty::I64, Ty::I64] {
            self.locals.push(Local { ty, writable: true, readable: true });
            put!(self, "call $next_{ty} local.set {}", self.locals.len() - 1);
        }
        let size = self.size;
        for _ in 0..20 {
            self.size = self.below(2);
            let ty = if self.chance(25) { Ty::I64 } else { self.program.any_type() };
            self.operation(ty);
            self.template(templates::sinks(ty)[0], ty);
        }
        self.size = size;
    }

    /// True `percent` times in a hundred.
    pub fn chance(&mut self, percent: u8) -> bool {
        self.program.rng.u8(..100) < percent
    }

    /// A number below `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        self.program.rng.usize(..limit)
    }

    /// One of `choices`, if there is any.
    pub fn pick<T>(&mut self, choices: Vec<T>) -> Option<T> {
        self.program.rng.choice(choices)
    }

    /// A label's name that the function has not used.
    pub fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("$l{}", self.names)
    }

    /// The index of a new local that only the caller writes.
    pub fn fresh_counter(&mut self) -> usize {
        self.locals.push(Local { ty: Ty::I32, writable: false, readable: true });
        self.locals.len() - 1
    }

    /// The index of some local that `fits`.
    pub fn some_local(&mut self, fits: impl Fn(Local) -> bool) -> Option<usize> {
        self.pick((0..self.locals.len()).filter(|&index| fits(self.locals[index])).collect())
    }

    /// Reads a local.
    pub fn get(&mut self, index: usize) {
        self.ties += usize::from(self.locals[index].ty == Ty::Solid);
        put!(self, "local.get {index}");
    }

    /// Writes a local, which stays readable to the end of the enclosing [`Self::scope`].
    pub fn set(&mut self, index: usize) {
        self.locals[index].readable = true;
        put!(self, "local.set {index}");
    }

    /// Runs `write`, then forgets which locals it set, as validation does at the end of a block.
    pub fn scope(&mut self, write: impl FnOnce(&mut Self)) {
        let before: Vec<_> = self.locals.iter().map(|local| local.readable).collect();
        write(self);
        self.locals.iter_mut().zip(before).for_each(|(local, was)| local.readable = was);
    }

    /// Whether there is room for more than a leaf.
    pub fn has_room(&self) -> bool {
        self.size > 0 && self.depth < DEPTH_LIMIT
    }

    /// Whether code that runs `cost` parts may stand here.
    pub fn affords(&self, cost: usize) -> bool {
        cost * self.turns <= COST_LIMIT
    }

    /// Accounts for code that runs `cost` parts.
    pub fn spend(&mut self, cost: usize) {
        self.cost += cost * self.turns;
    }

    /// Writes one expression or statement: through `write`, or now and then as an earlier one.
    pub fn part(&mut self, result: Option<Ty>, write: impl FnOnce(&mut Self)) {
        self.size = self.size.saturating_sub(1);
        if self.chance(8) {
            let fits = |it: &Region| it.result == result && self.affords(it.cost);
            let fitting = (0..self.regions.len()).filter(|&index| fits(&self.regions[index]));
            if let Some(index) = self.pick(fitting.collect()) {
                self.code += &self.regions[index].code;
                return self.spend(self.regions[index].cost);
            }
        }
        let (start, ties, cost) = (self.code.len(), self.ties, self.cost);
        self.spend(1);
        self.depth += 1;
        write(self);
        self.depth -= 1;
        if self.ties == ties && (20..400).contains(&(self.code.len() - start)) {
            let (code, cost) = (self.code[start..].into(), (self.cost - cost) / self.turns);
            self.regions.push(Region { result, code, cost });
        }
    }
}
