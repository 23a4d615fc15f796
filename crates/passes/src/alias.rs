//! Which bytes or global an access names, and whether two accesses can meet.

use crate::Target;
use phial_ir::{Function, Op, Value};

/// The state that a plain load, store or access of a global touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// Bytes at an offset from a value, or from zero.
    Memory {
        memory: u8,
        base: Option<Value>,
        offset: u64,
        size: u64,
    },
    Global(u32),
}

/// The bytes that a plain load or store moves.
#[inline]
pub fn access_size(op: Op) -> Option<u64> {
    static SIZES: [u8; Op::ALL.len()] = {
        let (mut sizes, mut i) = ([0; Op::ALL.len()], 0);
        while i < sizes.len() {
            sizes[i] = size_or_zero(Op::ALL[i]);
            i += 1;
        }
        sizes
    };
    Some(SIZES[op as usize].into()).filter(|&size| size != 0)
}

const fn size_or_zero(op: Op) -> u8 {
    use Op::*;
    match op {
        I32Load8S | I32Load8U | I64Load8S | I64Load8U | I32Store8 | I64Store8 => 1,
        I32Load16S | I32Load16U | I64Load16S | I64Load16U | I32Store16 | I64Store16 => 2,
        I32Load | F32Load | I64Load32S | I64Load32U | I32Store | F32Store | I64Store32 => 4,
        I64Load | F64Load | I64Store | F64Store => 8,
        V128Load | V128Store => 16,
        _ => 0,
    }
}

impl Place {
    #[inline]
    pub fn of(f: &Function, access: Value) -> Option<Place> {
        let inst = &f[access];
        if matches!(inst.op, Op::GlobalGet | Op::GlobalSet) {
            return Some(Place::Global(inst.index()));
        }
        let (size, address) = (access_size(inst.op)?, f.args(access)[0]);
        let offset = inst.imm.checked_add(f.number(address).unwrap_or(0))?;
        let base = f.number(address).is_none().then_some(address);
        Some(Place::Memory { memory: inst.mem.memory, base, offset, size })
    }

    /// Whether writing this place overwrites all of `other`.
    pub fn covers(self, other: Place) -> bool {
        match (self, other) {
            (
                Place::Memory { memory, base, offset, size },
                Place::Memory { memory: m, base: b, offset: o, size: s },
            ) => (memory, base) == (m, b) && o >= offset && (o - offset).saturating_add(s) <= size,
            _ => self == other,
        }
    }

    /// Whether the two surely have no byte in common. Two imports may be the same memory or global.
    #[inline]
    pub fn is_apart_from(self, other: Place, target: Target) -> bool {
        match (self, other) {
            (Place::Global(a), Place::Global(b)) => a != b && a.max(b) >= target.imported_globals,
            (
                Place::Memory { base, offset: a, size: a_size, .. },
                Place::Memory { base: other_base, offset: b, size: b_size, .. },
            ) => base == other_base && if a < b { b - a >= a_size } else { a - b >= b_size },
            _ => true,
        }
    }
}
