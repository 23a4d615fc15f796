//! An instruction in a form that can be compared without decoding.
//!
//! A token's hash leaves out which local or label it names. That is told by its link to an earlier
//! token, so `get 3; get 5; set 3` and `get 1; get 0; set 1` read the same.

use phial_ir::Type;
use std::hint::select_unpredictable;

/// What matters of an instruction. Like kinds stand together, so that a test is one comparison.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    Plain,
    Number,
    Call,
    Get,
    /// `local.set` or `local.tee`.
    Set,
    /// `br`, or `return` or a tail call as a branch to the function's label.
    Br,
    BrIf,
    BrTable,
    Block,
    Loop,
    If,
    Try,
    Else,
    Catch,
    End,
    /// `unreachable`, or an instruction that always throws.
    Abort,
}

impl Kind {
    #[inline]
    pub fn opens(self) -> bool {
        matches!(self, Kind::Block | Kind::Loop | Kind::If | Kind::Try)
    }

    /// Whether nothing runs after it in its arm.
    #[inline]
    pub fn ends_arm(self) -> bool {
        (self >= Kind::Else) | matches!(self, Kind::Br | Kind::BrTable)
    }
}

/// One instruction.
#[derive(Clone, Copy)]
pub(super) struct Token {
    /// For a token that opens a construct, it covers the whole construct.
    pub hash: u16,
    /// Where it starts in the body, above a byte for the top of the stack after it.
    place: u32,
    /// The previous access of its local, or the token that opens its outermost label or the construct
    /// that it ends. For a token that opens a construct: the first token after its label. For a call:
    /// the callee. For a number: a hash of its value.
    pub link: u32,
    /// Its local, or the depth of its outermost label as far as it fits.
    pub index: u16,
    /// For a write: how far back the nearest construct opens that can carry the local's value past it.
    pub tie: u8,
    pub kind: Kind,
    /// Its operands, or [`Token::PINNED`].
    pub pops: u8,
    /// Its results; for a branch, how many values it carries.
    pub pushes: u8,
}

/// What a token's local or label is to a region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// It comes from outside.
    Outside,
    /// A write that no earlier value of the local outlives, and so starts a new variable.
    Fresh,
    /// That of the token so many places back.
    Back(u32),
}

impl Token {
    /// In place of `pops`: no region may hold this token.
    pub const PINNED: u8 = u8::MAX;

    /// In place of a callee.
    pub const INDIRECT: u32 = u32::MAX;

    /// A plain token that takes and leaves nothing.
    pub const BLANK: Token = Token {
        hash: 0,
        place: 0,
        link: 0,
        index: 0,
        tie: 0,
        kind: Kind::Plain,
        pops: 0,
        pushes: 0,
    };

    /// Says where it starts in the body, and what is on top of the stack after it.
    #[inline]
    pub fn place(&mut self, offset: usize, top: Number) {
        self.place = (offset as u32) << 8 | u32::from(top.0);
    }

    /// Where it starts in the body.
    #[inline]
    pub fn offset(&self) -> usize {
        (self.place >> 8) as usize
    }

    /// The top of the stack after it, if that is a number.
    #[inline]
    pub fn top(&self) -> Option<Type> {
        Number(self.place as u8).ty()
    }

    /// The origin of this token, at `index`, in a region that begins at `start`.
    #[inline]
    pub fn origin(&self, start: u32, index: u32) -> Origin {
        if index - start < u32::from(self.tie) {
            Origin::Fresh
        } else if self.link < start {
            Origin::Outside
        } else {
            Origin::Back(index - self.link)
        }
    }

    /// The hash of this token as a part of a region, with its origin.
    #[inline]
    pub fn key(&self, start: u32, index: u32) -> u32 {
        use Kind::*;
        let is_linked = matches!(self.kind, Get | Set | Br | BrIf | BrTable);
        let distance = select_unpredictable(self.link >= start, index.wrapping_sub(self.link), 0);
        let other = select_unpredictable(self.kind == Call, self.link, 0);
        let link = select_unpredictable(is_linked, distance, other);
        let is_fresh = index - start < u32::from(self.tie);
        u32::from(self.hash) << 16 ^ select_unpredictable(is_fresh, u32::MAX, link)
    }
}

/// A number type in one byte, or none. References cross a region's boundary only in locals, whose
/// types are declared.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Number(u8);

impl Number {
    pub const NONE: Number = Number(0);

    #[inline]
    pub fn of(ty: Type) -> Number {
        select_unpredictable(ty < Type::ANY, Number(ty.to_bits() as u8), Number::NONE)
    }

    #[inline]
    pub fn ty(self) -> Option<Type> {
        (self != Number::NONE).then(|| Type::from_bits(self.0.into()))
    }
}

#[test]
fn four_tokens_fill_a_cache_line() {
    assert_eq!(size_of::<Token>(), 16);
    // Redirected indices can at most double a body.
    const { assert!(2 * crate::limits::MAX_BODY_SIZE < 1 << 24) };
}
