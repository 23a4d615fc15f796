//! The origins of inlined code.
//!
//! Each inlined call takes a fresh run of origins, one for each mark of the callee, much as a
//! compiler numbers the places in a macro's expansion. So an origin is one number, which passes copy
//! without knowing what it means. The numbers depend on the threads, and only their meaning is used.

use crate::code::{Code, Origin};
use crate::limits::MAX_INPUT_SIZE;
use smallvec::{SmallVec, smallvec};
use std::sync::{Arc, PoisonError, RwLock};

const FIRST_INLINED: u32 = MAX_INPUT_SIZE as u32;

/// Offsets in the input: those of the inlined calls, outermost first, and last an instruction's own.
pub(crate) type Trail = SmallVec<[u32; 4]>;

/// Every call that has been inlined. It only grows, so clones can share it.
#[derive(Clone, Default)]
pub(crate) struct Inlinings(Arc<RwLock<Vec<Inlining>>>);

struct Inlining {
    first: u32,
    call: Origin,
    /// The origin of each mark of the callee.
    callee: Box<[Origin]>,
}

impl Inlinings {
    /// Notes that `callee` replaces a call, and gives the origin for its first mark. Gives none for
    /// a call that has none, or once the numbers have run out.
    pub fn add(&self, call: Origin, callee: &Code) -> Option<Origin> {
        if call == Origin::NONE {
            return None;
        }
        let callee: Box<[Origin]> = callee.marks.iter().map(|mark| mark.origin).collect();
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let first = all.last().map_or(FIRST_INLINED, |last| last.first + last.callee.len() as u32);
        first.checked_add(callee.len() as u32)?;
        all.push(Inlining { first, call, callee });
        Some(Origin(first))
    }

    /// What an origin stands for; nothing for [`Origin::NONE`].
    #[inline]
    pub fn trail(&self, origin: Origin) -> Trail {
        match origin.0 {
            0 => Trail::new(),
            1..FIRST_INLINED => smallvec![origin.0],
            _ => self.inlined_trail(origin),
        }
    }

    fn inlined_trail(&self, origin: Origin) -> Trail {
        let all = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let (mut trail, mut pending): (Trail, Trail) = (Trail::new(), smallvec![origin.0]);
        while let Some(origin) = pending.pop() {
            if origin < FIRST_INLINED {
                trail.push(origin);
            } else {
                let own = &all[all.partition_point(|inlining| inlining.first <= origin) - 1];
                pending.extend([own.callee[(origin - own.first) as usize].0, own.call.0]);
            }
        }
        trail
    }
}
