//! Changes the instructions of a finished function.

use phial_ir::{Block, Function, Inst, Table, Value};

/// Collects new instructions, to go into a block.
pub(crate) struct Editor<'a> {
    pub f: &'a mut Function,
    pub made: Vec<Value>,
}

/// What becomes of an instruction.
#[cfg_attr(not(feature = "x86"), expect(dead_code))]
pub(crate) enum Edit {
    Keep,
    Remove,
    /// Its uses get this value.
    Replace(Value),
}

impl Editor<'_> {
    pub fn new(f: &mut Function) -> Editor<'_> {
        Editor { f, made: Vec::new() }
    }

    pub fn make(&mut self, inst: Inst, args: &[Value]) -> Value {
        *self.made.push_mut(self.f.make(inst, args))
    }

    /// Puts what was made at the start of `block`.
    pub fn prepend(&mut self, block: Block) {
        self.f.prepend(block, &std::mem::take(&mut self.made));
    }

    /// Puts what was made in place of a phi, which becomes an alias of `by`.
    pub fn replace_phi(&mut self, block: Block, phi: Value, by: Value) {
        self.prepend(block);
        self.f[block].phis.retain(|other| *other != phi);
        self.f.alias(phi, by);
    }

    /// Shows `edit` each instruction of a block. What it makes goes before that instruction, and
    /// one that it replaces becomes an alias.
    pub fn edit(&mut self, block: Block, mut edit: impl FnMut(&mut Editor<'_>, Value) -> Edit) {
        let mut insts = std::mem::take(&mut self.f[block].insts);
        for &value in &insts {
            self.f.resolve_args(value);
            match edit(self, value) {
                Edit::Keep => self.made.push(value),
                Edit::Remove => {}
                Edit::Replace(by) => self.f.alias(value, by),
            }
        }
        insts.clear();
        insts.extend_from_slice(&self.made);
        self.made.clear();
        self.f[block].insts = insts;
    }
}

/// Offers each instruction to `rule`, in layout order, to change in place.
pub(crate) fn rewrite_in_place<T>(
    f: &mut Function,
    mut rule: impl FnMut(&mut Editor<'_>, Value) -> T,
) {
    let mut editor = Editor::new(f);
    for block in editor.f.blocks() {
        editor.edit(block, |editor, value| {
            rule(editor, value);
            Edit::Keep
        });
    }
}

/// Frees all but the values that are in blocks, for a function that must wait in memory for the
/// others. Gives the old number of each value.
pub(crate) fn shrink(f: &mut Function) -> Table<Value, Value> {
    let old = f.compact_values();
    // A copy is no larger than its contents.
    *f = f.clone();
    old
}
