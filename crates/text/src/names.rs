//! The names of a function's variables, values and blocks. Once given, a name never changes.

use crate::versions::{TEMPORARY, is_versioned, split};
use phial_ir::{Block, EntityRef, Function, Op, SecondaryMap, Table, Value, Var};
use rustc_hash::{FxHashMap, FxHashSet};

/// The names of one function.
#[derive(Clone, Debug, Default)]
pub struct Names {
    /// Empty where there is no name yet, as in `values`.
    variables: SecondaryMap<Var, Box<str>>,
    values: SecondaryMap<Value, Box<str>>,
    /// The stems of the source's numbered names.
    written_stems: FxHashSet<Box<str>>,
    /// The highest number in use after each stem.
    highest: FxHashMap<Box<str>, u64>,
    written_in_ssa: bool,
    /// How many values the function had when they were last named; none before SSA form.
    values_seen: Option<usize>,
    /// How many comparisons then had no name, as they were written inside their branches.
    inner_comparisons: usize,
    /// As `BlockData::label` numbers them; the source's come first.
    labels: Vec<Box<str>>,
    written_labels: usize,
    /// The numbers that the source has after a `B`, and the last that a block was given.
    taken_labels: FxHashSet<u64>,
    last_label: u64,
}

fn given(name: &str) -> Option<&str> {
    Some(name).filter(|name| !name.is_empty())
}

impl Names {
    pub(crate) fn new<'a>(
        variables: impl IntoIterator<Item = &'a str>,
        written_in_ssa: bool,
    ) -> Names {
        let mut names = Names { written_in_ssa, ..Names::default() };
        for (index, name) in variables.into_iter().enumerate() {
            names.variables[Var::from_u32(index as u32)] = name.into();
            if let (stem, Some(number)) = split(name) {
                let highest = names.counter(stem);
                *highest = number.max(*highest);
            }
        }
        names.written_stems = names.highest.keys().cloned().collect();
        names
    }

    /// Takes in the labels that the source defines, and the missing ones that it jumps to.
    pub(crate) fn set_labels<'a>(
        &mut self,
        written: &[&'a str],
        exits: impl Iterator<Item = &'a str>,
    ) {
        self.labels = written.iter().map(|&label| label.into()).collect();
        self.written_labels = written.len();
        let all = written.iter().copied().chain(exits).map(split);
        self.taken_labels =
            all.filter(|(stem, _)| matches!(*stem, "B" | "b")).filter_map(|l| l.1).collect();
    }

    /// Keeps the versions of those `inputs` that are among `stems` from taking a bare number.
    pub(crate) fn avoid_stems(&mut self, inputs: &[String], stems: &FxHashSet<String>) {
        self.written_stems.extend(
            inputs.iter().filter(|&name| stems.contains(name)).map(|name| name.as_str().into()),
        );
    }

    /// Whether the source was in SSA form already.
    pub fn written_in_ssa(&self) -> bool {
        self.written_in_ssa
    }

    /// The name of a variable.
    pub fn variable(&self, var: Var) -> Option<&str> {
        given(&self.variables[var])
    }

    /// The name of an SSA value, also after a pass has removed it.
    pub fn value(&self, value: Value) -> Option<&str> {
        given(&self.values[value])
    }

    /// The text of a block's [`label`](phial_ir::BlockData::label).
    pub fn label(&self, label: u32) -> &str {
        &self.labels[label as usize]
    }

    /// Names a variable that a pass has made. No other that is in use may have the name.
    pub fn set_variable(&mut self, var: Var, name: &str) {
        self.variables[var] = name.into();
    }

    pub(crate) fn has_written_label(&self, f: &Function, block: Block) -> bool {
        f[block].label.is_some_and(|label| (label as usize) < self.written_labels)
    }

    pub(crate) fn last_temporary(&self) -> u64 {
        self.highest.get(TEMPORARY).copied().unwrap_or(0)
    }

    /// Calls each block that has no label `B1`, `B2` and so on.
    pub(crate) fn name_blocks(&mut self, f: &mut Function) {
        for block in f.blocks() {
            if f[block].label.is_none() {
                self.last_label += 1;
                while self.taken_labels.contains(&self.last_label) {
                    self.last_label += 1;
                }
                f[block].label = Some(self.labels.len() as u32);
                self.labels.push(format!("B{}", self.last_label).into());
            }
        }
    }

    /// Names the new values, or the new variables if the function is not in SSA form.
    pub(crate) fn name_definitions(&mut self, f: &Function) {
        // Most passes make nothing but literals, and move no comparison out of its branch.
        let uses = f.use_counts();
        let is_idle = |seen| (seen..f.value_count()).all(|index| f.is_literal(Value::new(index)));
        if !self.values_seen.is_some_and(is_idle)
            || self.count_inner(f, &uses) != self.inner_comparisons
        {
            if f.uses_variables() {
                return self.name_variables(f);
            }
            self.name_values(f, &uses);
            self.inner_comparisons = self.count_inner(f, &uses);
        }
        self.values_seen = Some(f.value_count());
    }

    fn count_inner(&self, f: &Function, uses: &Table<Value, u32>) -> usize {
        let fused = f.blocks().filter_map(|block| f.fused_comparison(block, uses));
        fused.filter(|&value| self.value(value).is_none()).count()
    }

    /// Follows [`Function::compact_values`], which gave these `old` numbers.
    pub(crate) fn renumber_values(&mut self, old: &Table<Value, Value>) {
        for (new, &old) in old.iter().enumerate() {
            self.values[Value::new(new)] = std::mem::take(&mut self.values[old]);
        }
        // The names of the values that went are past the end now.
        self.values.resize(old.len());
        self.values_seen = self.values_seen.map(|_| old.len());
    }

    fn name_variables(&mut self, f: &Function) {
        for var in f.vars.keys() {
            if self.variable(var).is_none() {
                let inherited = f.namesakes[var].expand().and_then(|value| self.value(value));
                self.variables[var] =
                    inherited.map(Box::from).unwrap_or_else(|| self.next(TEMPORARY));
            }
        }
    }

    /// Numbers the versions of each variable in text order.
    fn name_values(&mut self, f: &Function, uses: &Table<Value, u32>) {
        let is_first_time = self.values_seen.is_none();
        let mut versions = Table::<Var, u32>::new(f.vars.len(), 0);
        if is_first_time {
            let values = f.blocks().flat_map(|block| f.values(block));
            values.filter_map(|value| f[value].var.expand()).for_each(|var| versions[var] += 1);
        }
        for block in f.blocks() {
            let fused = f.fused_comparison(block, uses);
            for value in f.values(block) {
                let is_unread = f.is_discarded(value, uses);
                let is_nameless = f[value].ty.arity() == 0 || f.is_literal(value) || is_unread;
                if is_nameless || fused == Some(value) || self.value(value).is_some() {
                    continue;
                }
                let var = f[value].var.expand().filter(|&var| self.variable(var).is_some());
                self.values[value] = match var {
                    Some(var) if is_first_time && self.keeps_name(f, value, var, versions[var]) => {
                        versions[var] = 0;
                        self.variables[var].clone()
                    }
                    Some(var) => self.next(&self.stem(var)),
                    None => self.next(TEMPORARY),
                };
            }
        }
    }

    /// Whether `value` goes by the name of `var`, which has this many `versions`, or none once one
    /// has taken the name.
    fn keeps_name(&self, f: &Function, value: Value, var: Var, versions: u32) -> bool {
        let is_input = f[value].op == Op::Param;
        if self.written_in_ssa {
            return versions > 0 && (is_input || f.origins[value] != 0);
        }
        // Only version 1 is set by the input's own name.
        let lacks_first = || self.highest.contains_key(self.stem(var).as_str());
        (versions == 1 && is_versioned(&self.variables[var])) || (is_input && lacks_first())
    }

    /// What goes before the number in a new version of `var`.
    fn stem(&self, var: Var) -> String {
        let name = &*self.variables[var];
        let would_run_on = name.ends_with(|c: char| c.is_ascii_digit() || c == '_');
        match split(name) {
            (stem, Some(_)) if self.written_in_ssa || stem == TEMPORARY => stem.into(),
            _ if would_run_on || name == TEMPORARY || self.written_stems.contains(name) => {
                format!("{name}_")
            }
            _ => name.into(),
        }
    }

    fn next(&mut self, stem: &str) -> Box<str> {
        let counter = self.counter(stem);
        *counter += 1;
        format!("{stem}{counter}").into()
    }

    fn counter(&mut self, stem: &str) -> &mut u64 {
        if !self.highest.contains_key(stem) {
            self.highest.insert(stem.into(), 0);
        }
        self.highest.get_mut(stem).expect("it was just inserted")
    }
}
