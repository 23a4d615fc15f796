//! Removes what Emscripten's linker leaves in a module only for `emcc` to read: the source of
//! `EM_ASM` and `EM_JS` blocks, the lists of library dependencies, and the exports that locate them.
//!
//! ```text
//! (export "__start_em_js" (global (i32.const 16)))
//! (export "__stop_em_js" (global (i32.const 19)))
//! (data (i32.const 16) "f();hi")                     =>   (data (i32.const 16) "\00\00\00;hi")
//! ```
//!
//! Code uses the addresses of those strings as keys, and never reads them. A side module keeps its
//! JavaScript, which the loader takes from memory.

use crate::module::Module;
use phial_ir::IndexKind;
use std::ops::Range;

/// Which kind of module `emcc` is linking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emscripten {
    /// A program, with or without dynamic linking.
    MainModule,
    /// A shared library.
    SideModule,
}

pub(crate) fn strip_metadata(module: &mut Module<'_>, kind: Emscripten) {
    let is_main = kind == Emscripten::MainModule;
    // Each section, whether its bytes go, and whether the exports of its bounds go.
    let sections =
        [("em_asm", is_main, is_main), ("em_js", is_main, true), ("em_lib_deps", true, true)];
    for (section, clears, hides) in sections {
        let bounds = ["__start_", "__stop_"].map(|prefix| format!("{prefix}{section}"));
        if clears && let [Some(start), Some(stop)] = bounds.each_ref().map(|b| address(module, b)) {
            clear(module, start..stop);
        }
        module.exports.retain(|export| !(hides && bounds.iter().any(|name| name == export.name)));
    }
    module.exports.retain(|export| {
        !(export.name.starts_with("__em_lib_deps_")
            || is_main && export.name.starts_with("__em_js__"))
    });
}

/// The value of the constant global that is exported as `name`.
fn address(module: &Module<'_>, name: &str) -> Option<u64> {
    let export = module.exports.iter().find(|e| e.name == name && e.kind == IndexKind::Global)?;
    Some(module.globals[export.index as usize].init.as_ref()?.number()?.imm)
}

/// Zeroes a range of the first memory's initial contents, for `pack-data` to leave out. A segment
/// whose address is only known at run time stays.
fn clear(module: &mut Module<'_>, range: Range<u64>) {
    let placed: Vec<(u32, u64)> = module
        .active(IndexKind::Data)
        .filter(|&(_, memory)| memory == 0)
        .filter_map(|(segment, _)| Some((segment, module.safe_address(IndexKind::Data, segment)?)))
        .collect();
    for (segment, base) in placed {
        let bytes = &mut module.datas[segment as usize].bytes;
        let within = |address: u64| address.saturating_sub(base).min(bytes.len() as u64) as usize;
        let part = within(range.start)..within(range.end);
        if !part.is_empty() {
            bytes.to_mut()[part].fill(0);
        }
    }
}
