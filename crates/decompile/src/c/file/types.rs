//! The definitions that a file starts with: type names, macros and structs.

use crate::c::program::Program;
use crate::c::ty::{Pointee, StructId, Ty};
use crate::unit::Unit;
use phial_ir::Op;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::fmt::Write;

/// The names that all output may use. `long` is 64 bits wide wherever it compiles.
const PRELUDE: &str = r#"/* These types alias each other and need no alignment, as the machine's own accesses do. */
#define LOOSE __attribute__((may_alias, aligned(1)))
typedef signed char i8;
typedef unsigned char u8;
typedef short i16 LOOSE;
typedef unsigned short u16 LOOSE;
typedef int i32 LOOSE;
typedef unsigned u32 LOOSE;
typedef long i64 LOOSE;
typedef unsigned long u64 LOOSE;
typedef float f32 LOOSE;
typedef double f64 LOOSE;
typedef unsigned long v128 __attribute__((vector_size(16))) LOOSE;
typedef void *ptr LOOSE;
typedef char *str LOOSE;
#define RECORD __attribute__((may_alias, packed))
#define NULL ((void *)0)
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#elif defined __FP_FAST_FMA
#pragma GCC optimize "fp-contract=off"
#endif
_Static_assert(sizeof(long) == 8 && (char)-1 < 0, "needs a 64-bit long and -fsigned-char");
"#;

/// The compiler must not see that nothing here reads the list through `va_arg`.
const VA_START: &str = r#"#define va_start(list, last) do { \
    __builtin_va_list *started = (list); \
    __builtin_va_start(*started, last); \
    __asm__ volatile("" : : "r"(started) : "memory"); \
} while (0)
"#;

/// The type names, and the macros that the unit and these operators need.
pub(super) fn prelude(unit: &Unit, operators: &BTreeSet<Op>) -> String {
    let mut text = PRELUDE.to_owned();
    if unit.linear_memory.is_some() {
        for ty in ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64", "v128"] {
            let name = ty.to_uppercase();
            _ = writeln!(text, "#define {name}(address) (*({ty} *)(memory + (address)))");
        }
    }
    text.extend(operators.contains(&Op::VaStart).then_some(VA_START));
    text
}

/// The definitions of the structs in use, and of those that they point to.
pub(super) fn structs(program: &Program<'_>, mut used: FxHashSet<StructId>) -> String {
    let mut pending: Vec<_> = used.iter().copied().collect();
    while let Some(id) = pending.pop() {
        for &(_, ty) in &program.structs[id as usize].fields {
            if let Some(Pointee::Struct(other)) = ty.pointee()
                && used.insert(other)
            {
                pending.push(other);
            }
        }
    }
    let mut text = String::new();
    for id in BTreeSet::from_iter(used.iter().copied()) {
        let (it, mut end) = (&program.structs[id as usize], 0);
        let mut fields = Vec::new();
        let last = it.size.map(|size| (size, Ty::Void));
        for (offset, ty) in it.fields.iter().copied().chain(last) {
            fields.extend((offset > end).then(|| format!("u8 _{end}[{}];", offset - end)));
            fields.extend((ty != Ty::Void).then(|| ty.declare(&format!("at{offset};"))));
            end = offset + ty.size();
        }
        let (name, line) = (format!("struct RECORD s{}", id + 1), fields.join(" "));
        _ = match line.len() < 72 {
            true => writeln!(text, "{name} {{ {line} }};"),
            false => writeln!(text, "{name} {{\n    {}\n}};", fields.join("\n    ")),
        };
    }
    for (index, types) in program.tuples.iter().enumerate() {
        let fields = types.iter().enumerate().map(|(i, &ty)| {
            // An unaligned field would send the struct through memory.
            let ty = match Ty::of(ty) {
                Ty::Float(4) => "float",
                Ty::Float(_) => "double",
                Ty::U64 => "unsigned long",
                Ty::Vector => "v128",
                _ => "unsigned",
            };
            format!("_Alignas(8) {ty} r{}; ", i + 1)
        });
        _ = writeln!(text, "{} {{ {}}};", Ty::Tuple(index as u32), fields.collect::<String>());
    }
    text
}
