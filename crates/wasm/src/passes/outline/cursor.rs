//! A region that grows from a fixed start, with a running hash and what it takes and leaves.

use super::Site;
use super::cost;
use super::flow::{Locals, bit};
use super::listing::Listing;
use super::token::{Kind, Origin, Token};
use std::num::NonZeroU32;

/// The fewest tokens in a region.
pub(super) const MIN_LEN: u32 = 7;

/// The most tokens in a region.
pub(super) const MAX_LEN: u32 = 1024;

/// The most locals that a region may take.
const MAX_LOCALS: u8 = 12;

/// The most bytes of a constant that is likely a size or a flag, and not an address.
const SHORT_CONSTANT: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub site: Site,
    /// The token after the region.
    pub end: u32,
    /// The same for regions that differ only in locals and in constants.
    shape: u32,
    /// A hash of the short constants, and one of the long.
    pub constants: [u16; 2],
    /// A byte for each constant, modulo eight: five bits of its hash above three of its size.
    pub sketch: u64,
    written: Locals,
    /// The token after the opener of the label outside that it branches to.
    exit: Option<NonZeroU32>,
    /// Its bytes.
    pub size: u32,
    /// How many values it leaves on the stack.
    pub height: u8,
    /// How many locals it takes.
    pub params: u8,
    pub takes_operand: bool,
    pub has_call: bool,
    pub is_before_call: bool,
    /// The toll for a call at its start.
    toll: f32,
}

#[inline]
pub(super) fn mix(hash: u32, value: u32) -> u32 {
    (hash.rotate_left(5) ^ value).wrapping_mul(0x9e37_79b9)
}

impl Cursor {
    #[inline]
    pub fn new(site: Site, toll: f32) -> Cursor {
        Cursor {
            site,
            end: site.start,
            shape: 0,
            constants: [0; 2],
            sketch: 0,
            written: 0,
            exit: None,
            height: 0,
            params: 0,
            takes_operand: false,
            has_call: false,
            is_before_call: false,
            size: 0,
            toll,
        }
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.end - self.site.start
    }

    /// What regions must share to match.
    #[inline]
    pub fn shape_and_len(&self) -> u64 {
        u64::from(self.shape) << 32 | u64::from(self.len())
    }

    /// Grows to the next place where a region may end, and tells whether there is one.
    #[inline]
    pub fn advance(&mut self, listing: &Listing) -> bool {
        let (start, tokens) = (self.site.start, &listing.tokens[..]);
        let (mut depth, mut exits) = (0u32, false);
        let limit = tokens.len().min((start + MAX_LEN) as usize + 1);
        let rest = &tokens[self.end as usize..limit];
        for (index, [token, next]) in (self.end..).zip(rest.array_windows()) {
            // The caller keeps a last jump, so that need not match.
            if token.pops == Token::PINNED
                || depth == 0 && (token.kind.ends_arm() || !self.pop(token, tokens))
            {
                return false;
            }
            let key = || token.key(start, index);
            match token.kind {
                Kind::Plain | Kind::Else | Kind::Catch | Kind::Abort => self.add(key()),
                Kind::Call => {
                    self.add(key());
                    self.has_call = true;
                }
                Kind::Number => {
                    self.add(key());
                    self.note_constant(token.link, next.offset() - token.offset());
                }
                Kind::Get | Kind::Set => {
                    self.add(key());
                    self.params += u8::from(token.origin(start, index) == Origin::Outside);
                    self.written |= if token.kind == Kind::Set { bit(token.index) } else { 0 };
                    if self.params > MAX_LOCALS {
                        return false;
                    }
                }
                Kind::Block | Kind::Loop | Kind::If | Kind::Try => {
                    self.add(key());
                    depth += 1;
                }
                Kind::End => {
                    self.add(key());
                    depth -= 1;
                }
                Kind::Br | Kind::BrIf | Kind::BrTable => {
                    self.add(key());
                    let label = NonZeroU32::MIN.saturating_add(token.link);
                    match token.origin(start, index) {
                        Origin::Back(_) => {}
                        _ if token.kind == Kind::BrTable || token.pushes > 0 => return false,
                        _ if *self.exit.get_or_insert(label) != label => return false,
                        _ => exits = true,
                    }
                }
            }
            if depth > 0 {
                continue;
            }
            // A branch that gets here leaves the region, and so carries nothing.
            let Some(height) = self.height.checked_add(token.pushes) else { return false };
            (self.height, self.end) = (height, index + 1);
            // The way out delivers no values.
            if std::mem::take(&mut exits)
                && self
                    .exit
                    .is_some_and(|it| listing.live_at_label(it.get() - 1) & self.written != 0)
            {
                return false;
            }
            if self.may_end(token, next) {
                self.size += (next.offset() - rest[0].offset()) as u32;
                self.is_before_call = next.kind == Kind::Call;
                return true;
            }
        }
        false
    }

    /// Takes in a token's key. Called where the kind is known, the key takes few steps.
    #[inline(always)]
    fn add(&mut self, key: u32) {
        self.shape = mix(self.shape, key);
    }

    /// Takes a token's operands. One of them may come from before the region.
    #[inline]
    fn pop(&mut self, token: &Token, tokens: &[Token]) -> bool {
        if token.pops > self.height {
            let operand = tokens[self.site.start as usize - 1].top();
            let Some(ty) = operand.filter(|_| !self.takes_operand && token.pops == self.height + 1)
            else {
                return false;
            };
            self.add(ty.to_bits());
            self.takes_operand = true;
            self.height += 1;
        }
        self.height -= token.pops;
        true
    }

    #[inline]
    fn note_constant(&mut self, hash: u32, size: usize) {
        let constants = &mut self.constants[usize::from(size > SHORT_CONSTANT)];
        *constants = (mix((*constants).into(), hash) >> 16) as u16;
        let sketch = self.sketch.rotate_left(8);
        self.sketch = (sketch ^ u64::from(hash & 0xf8)) & !7 | size.min(7) as u64;
    }

    /// Whether a region may end between two tokens: after a statement or a value, but after a lone
    /// local or constant only if a call takes it.
    #[inline]
    fn may_end(&self, last: &Token, next: &Token) -> bool {
        let is_leaf = (last.kind == Kind::Get) | (last.kind == Kind::Number);
        let is_taken = (next.kind == Kind::Call) | !is_leaf;
        let leaves_value = (self.height == 1) & is_taken & last.top().is_some();
        (self.len() >= MIN_LEN) & ((self.height == 0) | leaves_value)
    }

    /// The toll for a call in its place, if there are so many copies.
    #[inline]
    pub fn toll(&self, copies: usize) -> i32 {
        (self.toll * cost::share(self, copies)) as i32
    }

    /// The bytes that a call saves if it has no results, and is passed no constant.
    #[inline]
    pub fn gain_at_most(&self, copies: usize) -> i32 {
        self.size as i32 - cost::CALL - 2 * i32::from(self.params) - self.toll(copies)
    }

    /// How many results the helper would have, and the bytes that the caller spends on them, if
    /// these locals are live after it.
    #[inline]
    pub fn results(&self, live: Locals) -> (u32, i32) {
        let live = self.written & live;
        let taken = live.count_ones() + u32::from(self.exit.is_some());
        (taken + u32::from(self.height), 2 * taken as i32)
    }

    /// The bytes that a helper would need besides the region's own.
    pub fn overhead(&self) -> i32 {
        cost::DEFINITION + 2 * i32::from(self.takes_operand) + self.exit.map_or(0, |_| cost::EXIT)
    }
}
