//! A region that grows from a fixed start, with a running hash and what it takes and leaves.

use super::Site;
use super::cost;
use super::flow::{Locals, bit};
use super::listing::{Kind, Listing, Origin, Token};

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
    pub shape: u32,
    /// A hash of the short constants, and one of the long.
    pub constants: [u16; 2],
    /// A byte for each constant, modulo eight: five bits of its hash above three of its size.
    pub sketch: u64,
    written: Locals,
    /// The opener of the label outside that it branches to.
    exit: Option<u32>,
    /// How many values it leaves on the stack.
    pub height: u8,
    /// How many locals it takes.
    pub params: u8,
    pub takes_operand: bool,
    pub has_call: bool,
    /// The toll for a call at its start.
    pub toll: f32,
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
            toll,
        }
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.end - self.site.start
    }

    /// Grows to the next place where a region may end, and tells whether there is one.
    #[inline]
    pub fn advance(&mut self, listing: &Listing) -> bool {
        let (start, tokens) = (self.site.start, &listing.tokens[..]);
        let (mut depth, mut exits) = (0u32, false);
        while self.len() < MAX_LEN {
            let token = &tokens[self.end as usize];
            // The caller keeps a last jump, so that need not match.
            if token.pops == Token::PINNED
                || depth == 0 && (token.kind.ends_arm() || !self.pop(token, tokens))
            {
                return false;
            }
            match token.kind {
                Kind::Plain => {}
                Kind::Call => self.has_call = true,
                Kind::Number => {
                    self.note_constant(token.link, listing.span(self.end..self.end + 1).len());
                }
                Kind::Get | Kind::Set => {
                    self.params += u8::from(token.origin(start, self.end) == Origin::Outside);
                    self.written |= if token.kind == Kind::Set { bit(token.index) } else { 0 };
                    if self.params > MAX_LOCALS {
                        return false;
                    }
                }
                Kind::Block | Kind::Loop | Kind::If | Kind::Try => depth += 1,
                Kind::Else | Kind::Catch | Kind::Abort => {}
                Kind::End => depth -= 1,
                Kind::Br | Kind::BrIf | Kind::BrTable => match token.origin(start, self.end) {
                    Origin::Back(_) => {}
                    _ if token.kind == Kind::BrTable || token.pushes > 0 => return false,
                    _ if *self.exit.get_or_insert(token.link) != token.link => return false,
                    _ => exits = true,
                },
            }
            self.shape = mix(self.shape, token.key(start, self.end));
            self.end += 1;
            if depth > 0 {
                continue;
            }
            // A branch that gets here leaves the region, and so carries nothing.
            let Some(height) = self.height.checked_add(token.pushes) else { return false };
            self.height = height;
            // The way out delivers no values.
            if std::mem::take(&mut exits)
                && self.exit.is_some_and(|exit| listing.live_at_label(exit) & self.written != 0)
            {
                return false;
            }
            if self.may_end(token, &tokens[self.end as usize]) {
                return true;
            }
        }
        false
    }

    /// Takes a token's operands. One of them may come from before the region.
    #[inline]
    fn pop(&mut self, token: &Token, tokens: &[Token]) -> bool {
        if token.pops > self.height {
            let operand = tokens[self.site.start as usize - 1].top.ty();
            let Some(ty) = operand.filter(|_| !self.takes_operand && token.pops == self.height + 1)
            else {
                return false;
            };
            self.shape = mix(self.shape, ty.to_bits());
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
        let leaves_value = (self.height == 1) & is_taken & last.top.ty().is_some();
        (self.len() >= MIN_LEN) & ((self.height == 0) | leaves_value)
    }

    /// How many results the helper would have, and the bytes that the caller spends on them.
    #[inline]
    pub fn results(&self, listing: &Listing) -> (u32, i32) {
        let live =
            if self.written == 0 { 0 } else { self.written & listing.live[self.end as usize] };
        let taken = live.count_ones() + u32::from(self.exit.is_some());
        (taken + u32::from(self.height), 2 * taken as i32)
    }

    /// The bytes that a helper would need besides the region's own.
    pub fn overhead(&self) -> i32 {
        cost::DEFINITION + 2 * i32::from(self.takes_operand) + self.exit.map_or(0, |_| cost::EXIT)
    }
}
