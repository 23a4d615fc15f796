//! Instruction sequences with holes: the vocabulary of generated programs.
//!
//! | in a template | stands for |
//! |---|---|
//! | `T.add`, `$g_T` | the word with the name of the template's type in it |
//! | `{a,b}` | one of the choices |
//! | `<T>`, `<i32>`, ... | any expression of that type |
//! | `<x>`, `<y>`, `<k>` | two locals and a constant, each the same throughout the template |
//! | `<c>` | a constant |
//! | `<if>`, `<rare>` | a condition that holds about half of the time, or seldom |
//! | `<at>`, `<off>` | an address and a static offset, from a range so small that accesses overlap |
//! | `<do>` | statements |
//! | `<nan>` | code that makes a NaN canonical, as its bits are the engine's choice |
//!
//! A template that names a type which the program lacks is not used.

use super::ty::Ty;

/// The families of templates that give one value of `ty`, each as often as it is chosen.
pub fn expressions(ty: Ty) -> &'static [&'static [&'static str]] {
    match ty {
        Ty::I32 => &[INTEGER, ALGEBRA, ALGEBRA, I32, COMPARISONS, COMPARISONS, ANY_TYPE],
        Ty::I64 => &[INTEGER, ALGEBRA, ALGEBRA, I64, ANY_TYPE],
        Ty::F32 => &[FLOAT, F32, ANY_TYPE],
        Ty::F64 => &[FLOAT, F64, ANY_TYPE],
        Ty::V128 => &[VECTOR, ANY_TYPE],
        Ty::Any => &[ANY, ANY_TYPE],
        Ty::Node => &[NODE, ANY_TYPE],
        Ty::Solid => &[SOLID, ANY_TYPE],
    }
}

/// The templates that use up one value of `ty`. The first logs it.
pub fn sinks(ty: Ty) -> &'static [&'static str] {
    match ty {
        Ty::I32 => {
            &["call $log_i32", "global.get $g_T T.add global.set $g_T", "global.set $alias{0,1}"]
        }
        Ty::I64 => &["call $log_i64", "global.get $g_T T.xor global.set $g_T"],
        Ty::F32 => &["i32.reinterpret_f32 call $log_i32"],
        Ty::F64 => &["i64.reinterpret_f64 call $log_i64"],
        Ty::V128 => &["i64x2.extract_lane {0,1} call $log_i64"],
        Ty::Any => &["ref.test (ref {i31,$node,$leaf,$row}) call $log_i32", "global.set $g_T"],
        Ty::Node => &["ref.is_null call $log_i32", "global.set $g_{T,any}"],
        Ty::Solid => &["struct.get $node 0 call $log_i32", "global.set $g_{T,node,any}"],
    }
}

const ANY_TYPE: &[&str] =
    &["<T> <T> <if> select <result>", "<x> <y> <if> select <result>", "<T> <do>"];

const INTEGER: &[&str] = &[
    "<T> <T> T.{add,sub,mul,and,or,xor}",
    "<T> <T> T.{add,sub,xor,shl,shr_s,shr_u,rotl,rotr}",
    "<T> <c> T.{add,sub,mul,and,or,xor,shl,shr_s,shr_u,rotl,rotr}",
    "<c> <T> T.{add,sub,mul,and,or,xor,shl,shr_s,shr_u,rotl,rotr}",
    "<T> T.{clz,ctz,popcnt,extend8_s,extend16_s}",
    "<T> <T> T.const 1 T.or T.{div_u,rem_u,rem_s}",
    "<T> T.const {1,2,3,4,8,-2,-8,10,256,0x80000000} T.{div,rem}_{s,u}",
    "<T> T.const {0,0,-1} T.const {1,7} <rare> select T.{div,rem}_{s,u}",
    "<at> T.{load,load,load8_s,load8_u,load16_s,load16_u} <off>",
    "<at> T.load <off>",
    "<at> i32.const -8 i32.and <T> T.atomic.rmw.{add,xor,xchg}",
    "<f32> T.trunc_sat_f32_{s,u}",
    "<f64> T.trunc_sat_f64_{s,u}",
    "<f64> f64.const {-0.9,7.5,2147483647.5} <rare> select T.trunc_f64_{s,u}",
];

const ALGEBRA: &[&str] = &[
    "<x> <x> T.{add,sub,mul,and,or,xor,shl,shr_u}",
    "<c> <c> T.{add,sub,mul,and,or,xor,shl,shr_s,shr_u,rotl,rotr}",
    "<T> T.const {0,1,-1} T.{add,sub,mul,and,or,xor,shl,shr_s,shr_u,rotl}",
    "T.const {0,1,-1} <T> T.{sub,mul,and,shl,shr_s,shr_u,rotr}",
    "<T> <c> T.{add,sub,mul} <c> T.{add,sub,mul}",
    "<T> <c> T.{and,or,xor} <c> T.{and,or,xor}",
    "<T> <c> T.{shl,shr_s,shr_u,rotl} <c> T.{shl,shr_s,shr_u,rotl,rotr,and,mul}",
    "<T> <k> T.{shl,shr_u,add,xor,and} <k> T.{shr_s,shr_u,shl,sub,xor,or}",
    "<T> T.const {8,16,24,48,56} T.shl T.const {16,24,48,56} T.shr_{s,u}",
    "<T> <T> T.const {15,31,32,63,255} T.and T.{shl,shr_s,shr_u,rotl}",
    "<x> <y> T.{add,sub,xor,and,or} {<x>,<y>} T.{add,sub,xor,and,or}",
    "<x> <y> T.{add,sub,mul,shl} <y> <x> T.{add,sub,mul,shl} T.{sub,xor}",
    "<T> T.const 0 <T> T.sub T.{add,sub,mul}",
    "<x> <k> T.{shl,mul,and} <y> <k> T.{shl,mul,and} T.{add,or,xor}",
    "<at> T.load{8,16}_{s,u} <off> T.const {0x7f,0xff,0xffff} T.and",
    "<at> T.load{8,16}_{s,u} <off> T.extend{8,16}_s",
    "T.const {0,1,-1} T.const {0,1} <if> select",
    "<x> <y> <x> <y> T.{eq,ne,lt_s,gt_u} select",
];

const COMPARISONS: &[&str] = &[
    "<i32> <i32> i32.{eq,ne,lt_s,lt_u,gt_s,gt_u,le_s,le_u,ge_s,ge_u}",
    "<i32> <c> i32.{eq,ne,lt_s,lt_u,gt_s,gt_u,le_s,le_u,ge_s,ge_u}",
    "<c> <i32> i32.{eq,ne,lt_s,lt_u,gt_s,gt_u,le_s,le_u,ge_s,ge_u}",
    "<x> {<x>,<y>} i32.{eq,ne,lt_s,gt_u,le_s,ge_u} {i32.eqz,nop}",
    "<x> <c> i32.{add,sub,xor,and} {<c>,<x>} i32.{eq,ne,lt_s,lt_u,ge_s}",
    "<x> <c> i32.{lt_s,ge_u,eq} <x> <c> i32.{gt_s,lt_u,ne} i32.{and,or,xor}",
    "<if> i32.const {0,1,2} i32.{eq,ne,and,xor,lt_u}",
    "<i32> i32.eqz {i32.eqz,nop}",
    "<i64> <i64> i64.{eq,ne,lt_s,lt_u,gt_s,gt_u,le_s,le_u,ge_s,ge_u} {i32.eqz,nop}",
    "<i64> i64.const {0,1,-1,0x7fffffffffffffff} i64.{eq,ne,lt_s,lt_u,gt_s,gt_u,le_s,ge_u}",
    "<i64> i64.eqz",
    "<f32> <f32> f32.{eq,ne,lt,gt,le,ge} {i32.eqz,nop}",
    "<f64> <f64> f64.{eq,ne,lt,gt,le,ge} {i32.eqz,nop}",
];

const I32: &[&str] = &[
    "<i64> i32.wrap_i64",
    "<f32> i32.reinterpret_f32",
    "call $next_i32",
    "global.get ${alias0,alias1,fixed,given}",
    "memory.size",
    "<v128> {i8x16.extract_lane_s,i16x8.extract_lane_u,i32x4.extract_lane} {0,1,3}",
    "<v128> {v128.any_true,i8x16.bitmask,i32x4.all_true}",
    "<solid> struct.get $node 0",
    "<solid> struct.get_{s,u} $node 1",
    "<node> <node> ref.eq",
    "<any> ref.is_null",
    "<any> ref.test (ref {null,} {i31,eq,struct,none,$node,$leaf,$row})",
    "<node> <solid> <rare> select (result (ref null $node)) struct.get $node 0",
    "block $t (result (ref i31)) <any> br_on_cast $t anyref (ref i31) drop <i32> ref.i31 end i31.get_{s,u}",
    "global.get $row <i32> i32.const 3 i32.and array.get_{s,u} $row",
];

const I64: &[&str] = &[
    "<i32> i64.extend_i32_{s,u}",
    "<i64> i32.wrap_i64 i64.extend_i32_{s,u}",
    "<i64> i64.extend32_s",
    "<at> i64.load32_{s,u} <off>",
    "<at> i32.{load,load8_s,load16_u} <off> i64.extend_i32_{s,u}",
    "<f64> i64.reinterpret_f64",
];

const FLOAT: &[&str] = &[
    "<T> <T> T.{add,sub,mul,div,min,max} <nan>",
    "<T> <c> T.{add,sub,mul,div,min,max} <nan>",
    "<x> <x> T.{add,sub,div,min} <nan>",
    "<T> <c> T.{add,mul} <c> T.{add,mul} <nan>",
    "<T> T.{sqrt,ceil,floor,trunc,nearest} <nan>",
    "<T> T.{neg,abs} {T.neg,T.abs,nop}",
    "<T> <T> T.copysign",
    "<x> <y> <x> <y> T.{lt,gt,eq,ne} select",
    "<i32> T.convert_i32_{s,u}",
    "<i64> T.convert_i64_{s,u}",
    "<at> T.load <off>",
];

const F32: &[&str] = &["<f64> f32.demote_f64 <nan>", "<i32> f32.reinterpret_i32"];

const F64: &[&str] = &["<f32> f64.promote_f32 <nan>", "<i64> f64.reinterpret_i64"];

const VECTOR: &[&str] = &[
    "<T> <T> {i8x16,i16x8,i32x4,i64x2}.{add,sub,eq,lt_s}",
    "<T> <T> v128.{and,or,xor,andnot}",
    "<T> <T> <T> v128.bitselect",
    "<T> <i32> {i8x16,i32x4,i64x2}.{shl,shr_s,shr_u}",
    "<T> <T> i8x16.shuffle 0 17 2 19 4 21 6 23 {8,31} 25 10 27 12 29 14 {0,31}",
    "<i32> {i8x16,i16x8,i32x4}.splat",
    "<T> <i32> {i8x16,i32x4}.replace_lane {0,1,3}",
    "<at> v128.{load,load8_splat,load16x4_s,load32_zero} <off>",
    "<at> <T> v128.load{8,32}_lane <off> {0,3}",
];

const ANY: &[&str] = &[
    "<node>",
    "<solid>",
    "<i32> ref.i31",
    "global.get $row",
    "<i32> <i32> array.new_fixed $row 2",
    "<any> extern.convert_any any.convert_extern",
    "block $t (result anyref) <any> br_on_cast_fail $t anyref (ref $leaf) struct.get $leaf 2 end",
];

const NODE: &[&str] = &[
    "<solid>",
    "<any> <solid> <rare> select (result anyref) ref.cast (ref null $node)",
    "block $t <result> <any> br_on_cast $t anyref (ref null {$node,$leaf}) drop <do> <node> end",
];

const SOLID: &[&str] = &[
    "<i32> <i32> struct.new $node",
    "<i32> <i32> <any> struct.new $leaf",
    "<node> <solid> <rare> select (result (ref null $node)) ref.as_non_null",
    "block $t <result> <node> br_on_non_null $t <do> <solid> end",
    "block $t <result> block $u <node> br_on_null $u br $t end <solid> end",
    "block $t <result> <any> br_on_cast $t anyref (ref {$node,$leaf}) drop <solid> end",
];

/// The templates that write state and leave nothing.
pub const EFFECTS: &[&str] = &[
    "<at> <i32> i32.{store,store,store8,store16} <off>",
    "<at> <i32> i32.store <off>",
    "<x> i32.const 15 i32.and <i32> i32.store <off> <x> i32.const 15 i32.and i32.load <off> call $log_i32",
    "<at> <i32> i32.const {0x7f,0xff,0xffff} i32.and i32.store{8,16} <off>",
    "<at> <i64> i64.{store,store8,store16,store32} <off>",
    "<at> <i64> i32.wrap_i64 i32.{store,store8} <off>",
    "<at> <f32> f32.store <off>",
    "<at> <f64> f64.store <off>",
    "<at> <v128> v128.store <off>",
    "<at> <v128> v128.store{8,32}_lane <off> {0,3}",
    "<at> <at> i32.const {0,1,2,4,8,11,16} memory.copy",
    "<at> <i32> i32.const {0,1,2,4,8,11,16} memory.fill",
    "<i32> global.set ${g_i32,alias0,alias1,hidden}",
    "global.get $hidden call $log_i32",
    "<rare> memory.grow drop",
    "<rare> if unreachable end",
    "<solid> <i32> struct.set $node {0,1}",
    "<solid> struct.get $node 0 <solid> <i32> struct.set $node 0 call $log_i32",
    "block $t <any> local.tee $t_any ref.test (ref $leaf) i32.eqz br_if $t \
     local.get $t_any ref.cast (ref $leaf) global.get $g_any struct.set $leaf 2 end",
    "global.get $row <i32> i32.const 3 i32.and <i32> array.set $row",
];
