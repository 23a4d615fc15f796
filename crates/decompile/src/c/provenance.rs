//! Finds the addresses that reach one object by way of a pointer to another.
//!
//! A compiler may keep the distance `q - p` and write `p + distance` for `q`. In C that pointer would
//! still belong to `p`, and the next compiler could assume that it never touches `q`. So such a sum
//! is written with integers.

use super::place::place_of;
use super::ty::Ty;
use phial_ir::Op::*;
use phial_ir::{Function, Table, Value};
use rustc_hash::FxHashMap;

pub(super) struct Provenance {
    /// A union-find forest of the pointers that come from one another.
    families: Table<Value, Value>,
    /// For an integer that holds a distance between families, the pointer that was subtracted.
    origins: Table<Value, Option<Value>>,
}

impl Provenance {
    pub fn new(f: &Function, order: &[phial_ir::Block], types: &Table<Value, Ty>) -> Provenance {
        let families = (0..f.value_count() as u32).map(Value::from_u32).collect();
        let mut this = Provenance { families, origins: f.value_table(None) };
        let all = || order.iter().flat_map(|&block| f.values(block));
        let carries =
            |value: Value| matches!(f[value].op, Phi | Select | I64Add | I64Sub | I64And | I64Or);
        let mut owners = FxHashMap::default();
        for value in all().filter(|&value| types[value].is_pointer()) {
            let owner = place_of(f, value).map(|place| *owners.entry(place.owner).or_insert(value));
            let count = if f[value].op == I64Sub { 1 } else { usize::MAX };
            let sources = f
                .args(value)
                .iter()
                .take(count)
                .filter(|&&arg| carries(value) && types[arg].is_pointer());
            for &source in sources.chain(&owner) {
                let (a, b) = (this.find(value), this.find(source));
                this.families[a.max(b)] = a.min(b);
            }
        }
        for value in all() {
            this.families[value] = this.find(value);
        }
        // The second round takes a distance round a loop.
        for value in all().chain(all()).filter(|&value| carries(value)) {
            let own = match *f.args(value) {
                [to, from] if f[value].op == I64Sub && types[from].is_pointer() => {
                    (this.families[to] != this.families[from]).then_some(from)
                }
                _ => None,
            };
            this.origins[value] =
                own.or_else(|| f.args(value).iter().find_map(|&arg| this.origins[arg]));
        }
        this
    }

    fn find(&mut self, mut value: Value) -> Value {
        while self.families[value] != value {
            self.families[value] = self.families[self.families[value]];
            value = self.families[value];
        }
        value
    }

    /// Whether adding `index` to `base` may lead to another object.
    pub fn strays(&self, base: Value, index: Value) -> bool {
        self.origins[index].is_some_and(|origin| self.families[origin] == self.families[base])
    }

    /// Whether both pointers come from the same one.
    pub fn are_related(&self, a: Value, b: Value) -> bool {
        self.families[a] == self.families[b]
    }
}
