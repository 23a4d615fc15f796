//! The C functions that stand for instructions which the IR has no operator for.

use super::libc::kind;
use crate::runtime::Routine;
use crate::unit::Signature;

/// How an x87 number, which the IR carries as a vector, becomes a `long double`.
pub(super) const X87_PROLOGUE: &str = "\
typedef union { v128 bits; long double number; } f80;
#define F80(x) ((f80){x}.number)
#define F80_BITS(x) ((f80){.number = (x)}.bits)
";

pub(super) struct Helper {
    pub name: &'static str,
    /// The letters of its result and then of its parameters, as in the table of prototypes.
    letters: &'static str,
    /// Whether it only computes a result.
    pub is_pure: bool,
    /// Its parameters and body, or nothing if it is built in.
    source: &'static str,
}

const fn pure(name: &'static str, letters: &'static str, source: &'static str) -> Helper {
    Helper { name, letters, is_pure: true, source }
}

const fn impure(name: &'static str, letters: &'static str, source: &'static str) -> Helper {
    Helper { name, letters, is_pure: false, source }
}

#[rustfmt::skip]
pub(super) static HELPERS: &[Helper] = &[
    pure("__builtin_bswap32", "uu", ""),
    pure("__builtin_bswap64", "zz", ""),
    impure("__builtin_alloca", "pz", ""),
    impure("__builtin_memset", "ppiz", ""),
    impure("copy_bytes", "vpcz", "(void *to, const void *from, u64 size)\n\
        if ((u64)to - (u64)from >= size) __builtin_memmove(to, from, size);\n\
        else for (u64 i = 0; i < size; i++) ((u8 *)to)[i] = ((const u8 *)from)[i];"),
    impure("fill_words", "vpzzz", "(void *to, u64 word, u64 size, u64 count)\n\
        for (u64 i = 0; i < count; i++) __builtin_memcpy((u8 *)to + i * size, &word, size);"),
    impure("scan_bytes", "zciz", "(const void *from, i32 byte, u64 limit)\n\
        u64 count = 0;\nwhile (count < limit && ((const u8 *)from)[count++] != (u8)byte) {}\nreturn count;"),
    impure("match_bytes", "zccz", "(const void *a, const void *b, u64 limit)\n\
        u64 count = 0;\nwhile (count < limit && (count++, ((const u8 *)a)[count - 1] == ((const u8 *)b)[count - 1])) {}\nreturn count;"),
    impure("keep_in_memory", "vp", "(void *frame)\n__asm__ volatile(\"\" : : \"r\"(frame) : \"memory\");"),
    impure("reread_memory", "v", "(void)\n__asm__ volatile(\"\" : : : \"memory\");"),
    pure("div_u128", "zzzz", "(u64 high, u64 low, u64 y)\nreturn ((unsigned __int128)high << 64 | low) / y;"),
    pure("div_i128", "lzzl", "(u64 high, u64 low, i64 y)\nreturn (__int128)((unsigned __int128)high << 64 | low) / y;"),
    pure("int_of_float", "if", "(f32 x)\nreturn x >= -0x1p31f && x < 0x1p31f ? (i32)x : -__INT32_MAX__ - 1;"),
    pure("long_of_float", "lf", "(f32 x)\nreturn x >= -0x1p63f && x < 0x1p63f ? (i64)x : -__INT64_MAX__ - 1;"),
    pure("int_of_double", "id", "(f64 x)\nreturn x >= -0x1p31 && x < 0x1p31 ? (i32)x : -__INT32_MAX__ - 1;"),
    pure("long_of_double", "ld", "(f64 x)\nreturn x >= -0x1p63 && x < 0x1p63 ? (i64)x : -__INT64_MAX__ - 1;"),
    pure("cpuid", "uuuu", "(u32 leaf, u32 subleaf, u32 which)\nu32 r[4];\n\
        __asm__(\"cpuid\" : \"=a\"(r[0]), \"=c\"(r[1]), \"=d\"(r[2]), \"=b\"(r[3]) : \"a\"(leaf), \"c\"(subleaf));\nreturn r[which];"),
    impure("__builtin_ia32_rdtsc", "z", ""),
    impure("__builtin_ia32_stmxcsr", "u", ""),
    impure("__builtin_ia32_ldmxcsr", "vu", ""),
    pure("f80_of_double", "xd", "(f64 x)\nreturn F80_BITS(x);"),
    pure("f80_of_long", "xl", "(i64 x)\nreturn F80_BITS(x);"),
    pure("f80_to_float", "fx", "(v128 x)\nreturn F80(x);"),
    pure("f80_to_double", "dx", "(v128 x)\nreturn F80(x);"),
    pure("f80_to_long", "lxu", "(v128 x, u32 control)\ni64 whole;\nu16 wanted = control, usual;\n\
        __asm__(\"fnstcw %1; fldcw %3; fistpll %0; fldcw %1\" : \"=m\"(whole), \"=m\"(usual) : \"t\"(F80(x)), \"m\"(wanted) : \"st\");\nreturn whole;"),
    pure("f80_add", "xxx", "(v128 x, v128 y)\nreturn F80_BITS(F80(x) + F80(y));"),
    pure("f80_sub", "xxx", "(v128 x, v128 y)\nreturn F80_BITS(F80(x) - F80(y));"),
    pure("f80_mul", "xxx", "(v128 x, v128 y)\nreturn F80_BITS(F80(x) * F80(y));"),
    pure("f80_div", "xxx", "(v128 x, v128 y)\nreturn F80_BITS(F80(x) / F80(y));"),
    pure("f80_neg", "xx", "(v128 x)\nreturn F80_BITS(-F80(x));"),
    pure("f80_abs", "xx", "(v128 x)\nreturn F80_BITS(__builtin_fabsl(F80(x)));"),
    pure("f80_compare", "dxx", "(v128 x, v128 y)\n\
        return F80(x) < F80(y) ? -1 : F80(x) > F80(y) ? 1 : F80(x) == F80(y) ? 0 : __builtin_nan(\"\");"),
];

/// The index of the helper called `name`.
pub(super) fn named(name: &str) -> usize {
    HELPERS.iter().position(|helper| helper.name == name).expect("the helper is in the table")
}

impl Helper {
    pub fn signature(&self) -> Signature {
        let (result, params) = self.letters.split_at(1);
        let kinds = |letters: &str| letters.bytes().filter_map(kind).collect();
        Signature { params: kinds(params), results: kinds(result), ..Signature::default() }
    }

    /// Its definition in C.
    pub fn definition(&self) -> String {
        let Some((params, body)) = self.source.split_once('\n') else { return String::new() };
        let result = match self.letters.as_bytes()[0] {
            b'v' => "void",
            b'i' => "i32",
            b'u' => "u32",
            b'l' => "i64",
            b'f' => "f32",
            b'd' => "f64",
            b'x' => "v128",
            _ => "u64",
        };
        Routine::new(result, self.name, params.trim_matches(['(', ')']), body).source
    }
}
