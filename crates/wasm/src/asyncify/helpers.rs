//! The functions that move one value to or from the buffer. A call to one is half the size of the
//! load or store that it stands for.

use super::runtime::{Runtime, add_global};
use crate::module::Module;
use phial_ir::{IndexKind, Type};

/// The types that the buffer can hold, with their sizes.
const SAVED_TYPES: [(Type, u32); 5] =
    [(Type::I32, 4), (Type::I64, 8), (Type::F32, 4), (Type::F64, 8), (Type::V128, 16)];

/// The most bits of a frame's word that say which locals it holds, in four bytes and in eight. The
/// rest numbers the call.
pub(super) const NARROW_MASK: usize = 16;
pub(super) const WIDE_MASK: usize = 44;

/// A function that saves something, and the one that gives it back.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub save: u32,
    pub restore: u32,
}

/// The functions and globals that instrumented code uses.
///
/// A frame's word starts with its mask in the low bits. Saving a value under the mask rotates one bit
/// to the top, and restoring one shifts it out there.
pub(super) struct Helpers {
    /// The global with the number of the call that the present frame resumes.
    pub site: u32,
    /// For each of [`SAVED_TYPES`]: always, and under the mask.
    values: Vec<[Pair; 2]>,
    /// For the word, in four bytes and in eight.
    pub narrow: Pair,
    pub wide: Pair,
    first_func: u32,
}

impl Helpers {
    pub fn add(module: &mut Module<'_>, runtime: &Runtime) -> Helpers {
        let site = add_global(module, "__asyncify_site", Type::I32);
        let mask = add_global(module, "__asyncify_mask", Type::I64);
        let first_func = module.funcs.len() as u32;
        let mut add = |name: &str, params: &[_], results: &[_], text: String| {
            let text = format!("(local $at {}) {text}", runtime.pointer);
            module.add_snippet(&format!("__asyncify_{name}"), params, results, &text)
        };
        let (word, mut values) = (("$word", Type::I64), Vec::new());
        for (ty, size) in SAVED_TYPES {
            let (push, pop) = (runtime.push(ty, size, "(local.get $value)"), runtime.pop(ty, size));
            let zero = if ty == Type::V128 { "i64x2 0 0" } else { "0" };
            let push_if = format!(
                "(if (i32.and (i32.wrap_i64 (local.get $word)) (i32.const 1)) (then {push}))
                 (i64.rotr (local.get $word) (i64.const 1))"
            );
            let pop_if = format!(
                "(i64.lt_s (global.get {mask}) (i64.const 0))
                 (global.set {mask} (i64.shl (global.get {mask}) (i64.const 1)))
                 if (result {ty}) {pop} else {ty}.const {zero} end"
            );
            let value = ("$value", ty);
            values.push([
                Pair {
                    save: add(&format!("save_{ty}"), &[value], &[], push),
                    restore: add(&format!("restore_{ty}"), &[], &[ty], pop),
                },
                Pair {
                    save: add(&format!("save_live_{ty}"), &[word, value], &[word.1], push_if),
                    restore: add(&format!("restore_live_{ty}"), &[], &[ty], pop_if),
                },
            ]);
        }
        let packed =
            format!("(i32.wrap_i64 (i64.rotl (local.get $word) (i64.const {NARROW_MASK})))");
        let unpack = |word: String, site_bits: u32| {
            format!(
                "(global.set {mask} {word})
                 (global.set {site} (i32.and (i32.wrap_i64 (global.get {mask})) (i32.const {})))",
                (1 << site_bits) - 1
            )
        };
        let unpacked = format!(
            "(i64.rotr (i64.extend_i32_u {}) (i64.const {NARROW_MASK}))",
            runtime.pop(Type::I32, 4)
        );
        let narrow = Pair {
            save: add("save_site", &[word], &[], runtime.push(Type::I32, 4, &packed)),
            restore: add("restore_site", &[], &[], unpack(unpacked, 32 - NARROW_MASK as u32)),
        };
        let restore = add(
            "restore_wide_site",
            &[],
            &[],
            unpack(runtime.pop(Type::I64, 8), 64 - WIDE_MASK as u32),
        );
        let wide = Pair { save: values[1][0].save, restore };
        Helpers { site, values, narrow, wide, first_func }
    }

    /// The helpers for a type other than a reference.
    pub fn for_value(&self, ty: Type, is_masked: bool) -> Pair {
        let row = SAVED_TYPES.iter().position(|row| row.0 == ty).expect("it is no reference");
        self.values[row][usize::from(is_masked)]
    }

    /// Leaves out what no function has come to use.
    pub fn remove_unused(&self, module: &mut Module<'_>) {
        for (kind, first) in [(IndexKind::Func, self.first_func), (IndexKind::Global, self.site)] {
            let mut is_used = vec![false; module.count(kind)];
            module
                .code_refs()
                .filter(|r| r.kind == kind)
                .for_each(|r| is_used[r.index as usize] = true);
            module.order[kind].retain(|&index| index < first || is_used[index as usize]);
        }
    }
}

impl Runtime {
    /// The text that appends `value` to the buffer. Past its end only the position
    /// moves, so nothing is overwritten before the next change of state traps.
    fn push(&self, ty: Type, size: u32, value: &str) -> String {
        let (Runtime { data, memory, pointer, .. }, [position, end]) = (self, self.bounds());
        format!(
            "({pointer}.store {memory} (global.get {data})
               ({pointer}.add (local.tee $at {position}) ({pointer}.const {size})))
             (if ({pointer}.le_u {position} {end})
               (then ({ty}.store {memory} align=4 (local.get $at) {value})))"
        )
    }

    /// The text that takes the last value out of the buffer.
    fn pop(&self, ty: Type, size: u32) -> String {
        let (Runtime { data, memory, pointer, .. }, [position, _]) = (self, self.bounds());
        format!(
            "({pointer}.store {memory} (global.get {data})
               (local.tee $at ({pointer}.sub {position} ({pointer}.const {size}))))
             ({ty}.load {memory} align=4 (local.get $at))"
        )
    }
}
