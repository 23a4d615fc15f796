//! Finds the addresses that reach one object by way of a pointer to another.
//!
//! A compiler may keep the distance `q - p` and write `p + distance` for `q`. In C that pointer would
//! still belong to `p`, and the next compiler could assume that it never touches `q`. So such a sum
//! is written with integers.

use super::place::place_of;
use super::ty::Ty;
use phial_ir::Op::*;
use phial_ir::analysis::Forest;
use phial_ir::{Function, Table, Value};
use rustc_hash::FxHashMap;

pub(super) struct Provenance {
    /// A number that the pointers which come from one another share.
    families: Table<Value, u32>,
    /// For an integer that holds a distance between families, the pointer that was subtracted.
    origins: Table<Value, Option<Value>>,
}

impl Provenance {
    pub fn new(f: &Function, order: &[phial_ir::Block], types: &Table<Value, Ty>) -> Provenance {
        let mut families = Forest::new(f.value_count());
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
                families.union(value.as_u32(), source.as_u32());
            }
        }
        let mut this =
            Provenance { families: families.into_roots().into(), origins: f.value_table(None) };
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

    /// Whether adding `index` to `base` may lead to another object.
    pub fn strays(&self, base: Value, index: Value) -> bool {
        self.origins[index].is_some_and(|origin| self.families[origin] == self.families[base])
    }

    /// Whether both pointers come from the same one.
    pub fn are_related(&self, a: Value, b: Value) -> bool {
        self.families[a] == self.families[b]
    }
}
