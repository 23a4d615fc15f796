//! The bytes of the binary format that the operator table lacks, or that the decoder knows by heart.

use phial_ir::Type;

pub const NOP: u8 = 0x01;
pub const BLOCK: u8 = 0x02;
pub const LOOP: u8 = 0x03;
pub const IF: u8 = 0x04;
pub const ELSE: u8 = 0x05;
pub const TRY: u8 = 0x06;
pub const CATCH: u8 = 0x07;
pub const RETHROW: u8 = 0x09;
pub const END: u8 = 0x0b;
pub const BR: u8 = 0x0c;
pub const BR_IF: u8 = 0x0d;
pub const BR_TABLE: u8 = 0x0e;
pub const CALL: u8 = 0x10;
pub const DELEGATE: u8 = 0x18;
pub const CATCH_ALL: u8 = 0x19;
pub const DROP: u8 = 0x1a;
pub const TYPED_SELECT: u8 = 0x1c;
pub const TRY_TABLE: u8 = 0x1f;
pub const LOCAL_GET: u8 = 0x20;
pub const LOCAL_SET: u8 = 0x21;
pub const LOCAL_TEE: u8 = 0x22;
pub const FIRST_ACCESS: u8 = 0x28;
pub const LAST_ACCESS: u8 = 0x3e;
pub const I32_CONST: u8 = 0x41;
pub const FIRST_NUMERIC: u8 = 0x45;
pub const FIRST_SIGN_EXTENSION: u8 = 0xc0;
pub const LAST_NUMERIC: u8 = 0xc4;
pub const FIRST_PREFIX: u8 = 0xfb;

pub const EMPTY_TYPE: u8 = 0x40;
pub const REF_NULL_TYPE: u8 = 0x63;
pub const REF_TYPE: u8 = 0x64;
/// In a memory access's alignment: a memory index follows.
pub const EXPLICIT_MEMORY: u32 = 1 << 6;

/// The number types with their codes.
pub const NUMBER_TYPES: [(Type, u8); 5] = [
    (Type::I32, 0x7f),
    (Type::I64, 0x7e),
    (Type::F32, 0x7d),
    (Type::F64, 0x7c),
    (Type::V128, 0x7b),
];
