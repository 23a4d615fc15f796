//! What an instruction does besides computing a value, and the oracle for reordering.

use crate::{Function, Op, Value};

bitflags::bitflags! {
    /// The state that an instruction reads and writes, and the ways it can fail to continue.
    ///
    /// Each instruction carries its own set. It starts as the operator's and may be narrowed by a
    /// fact that holds wherever the instruction is moved, such as a constant divisor.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Effects: u16 {
        /// Reads a memory's contents or size.
        const READ_MEMORY = 1;
        /// Reads a mutable global.
        const READ_GLOBAL = 1 << 1;
        /// Reads a table or a segment.
        const READ_TABLE = 1 << 2;
        /// Reads a mutable field of a struct or array.
        const READ_HEAP = 1 << 3;
        /// Reads a variable.
        const READ_VAR = 1 << 4;
        /// Writes or grows a memory.
        const WRITE_MEMORY = 1 << 5;
        /// Writes a global.
        const WRITE_GLOBAL = 1 << 6;
        /// Writes or grows a table, or drops a segment.
        const WRITE_TABLE = 1 << 7;
        /// Writes a field of a struct or array.
        const WRITE_HEAP = 1 << 8;
        /// Writes a variable.
        const WRITE_VAR = 1 << 9;
        /// May trap.
        const TRAP = 1 << 10;
        /// May throw an exception.
        const THROW = 1 << 11;
        /// May never return.
        const DIVERGE = 1 << 12;
        /// Makes a new identity: it can be dropped, but never merged or repeated.
        const FRESH = 1 << 13;
        /// Its place is part of its meaning: it is never moved or dropped.
        const PINNED = 1 << 14;
        /// Ends a block.
        const TERMINATOR = 1 << 15 | Self::PINNED.bits();

        /// Any read.
        const READS = 0x1f;
        /// Any write.
        const WRITES = 0x1f << WRITE_SHIFT;
        /// Any way of not reaching the next instruction.
        const EXITS = Self::TRAP.bits() | Self::THROW.bits() | Self::DIVERGE.bits();
        /// An atomic access: a barrier to every other access of memory.
        const ATOMIC = Self::READ_MEMORY.bits() | Self::WRITE_MEMORY.bits() | Self::TRAP.bits();
        /// A call to unknown code, which sees everything but this function's variables.
        const CALL = 0xf | 0xf << WRITE_SHIFT | Self::EXITS.bits() | Self::FRESH.bits();
    }
}

/// The distance from each read flag to the write flag of the same state.
const WRITE_SHIFT: u32 = 5;

impl Effects {
    /// Whether an instruction with these effects must stay even if its value is unused.
    #[inline]
    pub fn is_observable(self) -> bool {
        self.intersects(Effects::WRITES | Effects::EXITS | Effects::PINNED)
    }

    /// The read flags of the state that these effects write.
    #[inline]
    pub fn clobbers(self) -> Effects {
        Effects::from_bits_retain((self & Effects::WRITES).bits() >> WRITE_SHIFT)
    }

    /// The effects that cannot be reordered with these.
    ///
    /// Two traps may swap, since nothing tells them apart. No other two exits may, and no exit may
    /// cross a write.
    #[inline]
    pub fn conflicts(self) -> Effects {
        let touched = (self & Effects::READS) | self.clobbers();
        let mut set = self.clobbers() | Effects::from_bits_retain(touched.bits() << WRITE_SHIFT);
        if self.intersects(Effects::WRITES | Effects::THROW | Effects::DIVERGE) {
            set |= Effects::EXITS;
        }
        if self.intersects(Effects::EXITS) {
            set |= Effects::WRITES | Effects::THROW | Effects::DIVERGE;
        }
        set
    }
}

impl Function {
    /// Whether two neighbouring instructions, neither an operand of the other, may change places.
    #[inline]
    pub fn may_swap(&self, a: Value, b: Value) -> bool {
        let (a, b) = (&self[a], &self[b]);
        if (a.effects | b.effects).contains(Effects::PINNED) {
            return false;
        }
        let names_var = |op| matches!(op, Op::GetVar | Op::SetVar);
        !a.effects.conflicts().intersects(b.effects)
            || (names_var(a.op) && names_var(b.op) && a.imm != b.imm)
    }
}

#[cfg(test)]
mod tests {
    use crate::Op::{self, *};

    fn conflict(a: Op, b: Op) -> bool {
        let (a, b) = (a.info().effects, b.info().effects);
        assert_eq!(a.conflicts().intersects(b), b.conflicts().intersects(a), "{a:?} and {b:?}");
        a.conflicts().intersects(b)
    }

    #[test]
    fn traps_swap_with_each_other_but_not_with_writes() {
        assert!(!conflict(I32Load, I32DivU));
        assert!(!conflict(I32Load, GlobalGet));
        assert!(!conflict(I32Store, GlobalGet));
        assert!(!conflict(Call, I32Add));
        assert!(conflict(I32DivU, GlobalSet));
        assert!(conflict(I32Load, I32Store));
        assert!(conflict(I32Store, GlobalSet));
        assert!(conflict(MemorySize, MemoryGrow));
        assert!(conflict(I32AtomicLoad, I32Load));
        assert!(conflict(Call, I32DivU));
    }

    #[test]
    fn conflict_is_symmetric() {
        for &a in Op::ALL {
            for &b in Op::ALL {
                conflict(a, b);
            }
        }
    }
}
