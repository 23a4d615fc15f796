//! The C names of a module's functions and globals.
//!
//! The export `run` is `wasm_run`, and the import `env.log` is `env_log`. The rest take their debug
//! names, demangled and without parameters or generic arguments.

use super::helpers;
use crate::Identifiers;
use crate::unit::Linkage;
use phial_ir::IndexKind;
use phial_wasm::parts::Parts;

/// What the instance's C defines or links to, and what compilers call unasked. A static function of
/// one of those names would capture the calls.
const RESERVED: &str = "main wasm_instantiate wasm_index memory_bytes memory_limit memory_create \
    check_range datas elems tables functions host_mmap host_mprotect host_realloc \
    mmap mprotect realloc memcpy memmove memset memcmp bcmp memchr strlen wcslen sqrt sqrtf \
    __stack_chk_fail __popcountsi2 __popcountdi2 __multi3 __clzdi2 __ctzdi2";

/// The name and the linkage of each function and global.
pub(super) struct Names {
    pub funcs: Vec<(String, Linkage)>,
    pub globals: Vec<(String, Linkage)>,
    /// The further names of what is exported twice, or imported too.
    pub aliases: Vec<(String, IndexKind, u32)>,
}

impl Names {
    pub fn new(parts: &Parts, mut taken: Identifiers) -> Names {
        let helpers = helpers::ALL.iter().map(|helper| helper.name);
        RESERVED.split_whitespace().chain(helpers).for_each(|name| _ = taken.claim(name));
        let unnamed = |count| vec![(String::new(), Linkage::Internal); count];
        let (funcs, globals) = (unnamed(parts.funcs.len()), unnamed(parts.globals.len()));
        let mut names = Names { funcs, globals, aliases: Vec::new() };
        let imports = parts.imports.iter().map(|link| (link, &*link.module, Linkage::Imported));
        let exports = parts.exports.iter().map(|link| (link, "wasm", Linkage::Exported));
        for (link, prefix, linkage) in imports.chain(exports) {
            let slot = match link.kind {
                IndexKind::Func => &mut names.funcs[link.index as usize],
                IndexKind::Global => &mut names.globals[link.index as usize],
                _ => continue,
            };
            let name = taken.claim(&format!("{prefix}_{}", link.name));
            match slot.1 {
                Linkage::Internal => *slot = (name, linkage),
                _ => names.aliases.push((name, link.kind, link.index)),
            }
        }
        let mut fill = |(index, (slot, name)): (usize, (&mut (String, _), &Option<String>)),
                        stem| {
            if slot.1 == Linkage::Internal {
                slot.0 = taken.claim(&name.as_deref().map_or(format!("{stem}{index}"), readable));
            }
        };
        let funcs = names.funcs.iter_mut().zip(parts.funcs.iter().map(|func| &func.name));
        funcs.enumerate().for_each(|func| fill(func, "func_"));
        let globals = names.globals.iter_mut().zip(parts.globals.iter().map(|it| &it.name));
        globals.enumerate().for_each(|global| fill(global, "global_"));
        names
    }
}

/// The part of a debug name that a reader would call it by.
pub(crate) fn readable(name: &str) -> String {
    let plain = phial_wasm::demangle(name);
    let plain = plain.replace("(anonymous namespace)::", "").replace("::__2::", "::");
    let (mut path, mut depth) = (String::new(), 0u32);
    let mut rest = plain.as_str();
    while let Some(c) = rest.chars().next() {
        let follows_word = path.ends_with(|c: char| c.is_alphanumeric() || c == '_');
        if depth == 0
            && (path.ends_with("operator") && !c.is_alphanumeric() || c == '(' && follows_word)
        {
            break;
        }
        match c {
            '-' if rest.starts_with("->") => rest = &rest[1..],
            '<' | '[' if depth > 0 || follows_word => depth += 1,
            '>' | ']' => depth = depth.saturating_sub(1),
            // Rust's `<Type as Trait>::method` is the type's.
            ' ' if depth == 0 && rest.starts_with(" as ") => depth = 1,
            // What went before was a C++ function's result.
            ' ' if depth == 0 && !plain.starts_with('<') => path.clear(),
            '~' if depth == 0 && path.ends_with(':') => path += "destroy_",
            _ if depth == 0 => path.push(c),
            _ => {}
        }
        rest = &rest[c.len_utf8()..];
    }
    let path = crate::identifiers::sanitize(&path);
    // Compilers keep names of these shapes for their keywords, macros and builtins.
    let kinds =
        ["__builtin", "__atomic", "__sync", "__int", "__float", "__has_", "__asm", "__attr"];
    let is_theirs = path.ends_with("__") || kinds.iter().any(|kind| path.starts_with(kind));
    if is_theirs { format!("own{path}") } else { path }
}

#[test]
fn names_lose_what_a_reader_skips() {
    for (name, expected) in [
        ("deflate_fast", "deflate_fast"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core_fmt_write"),
        ("<alloc::vec::Vec<T, A> as core::ops::Drop>::drop", "alloc_vec_Vec_drop"),
        ("_ZN5shape4areaEi", "shape_area"),
        ("void std::__2::vector<int, a<int>>::push[abi:v1]<int>(int&&) const", "std_vector_push"),
        ("a::b::~b()", "a_b_destroy_b"),
        ("a::operator<<(int)", "a_operator"),
        ("__builtin_trap", "own__builtin_trap"),
    ] {
        assert_eq!(readable(name), expected);
    }
}
