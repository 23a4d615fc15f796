//! Reading the tokens and the bytes of one region.

use super::Site;
use super::flow::bit;
use super::listing::Listing;
use super::token::{Kind, Origin, Token};
use crate::module::Module;
use phial_ir::Type;

/// A region, to read.
#[derive(Clone, Copy)]
pub(super) struct Region<'a> {
    pub listing: &'a Listing,
    pub bytes: &'a [u8],
    pub site: Site,
}

impl<'a> Region<'a> {
    pub fn new(module: &'a Module<'_>, listings: &'a [Listing], site: Site) -> Region<'a> {
        let listing = &listings[site.body as usize];
        Region { listing, bytes: &module.body(listing.func as usize).code.bytes, site }
    }

    #[inline]
    pub fn token(&self, position: u32) -> &'a Token {
        &self.listing.tokens[(self.site.start + position) as usize]
    }

    #[inline]
    pub fn span(&self, position: u32, len: u32) -> std::ops::Range<usize> {
        let start = self.site.start + position;
        self.listing.span(start..start + len)
    }

    /// The bytes of one instruction.
    #[inline]
    pub fn text(&self, position: u32) -> &'a [u8] {
        &self.bytes[self.span(position, 1)]
    }

    #[inline]
    pub fn local_type(&self, position: u32) -> Type {
        self.listing.locals[usize::from(self.token(position).index)]
    }

    #[inline]
    pub fn origin(&self, position: u32) -> Origin {
        self.token(position).origin(self.site.start, self.site.start + position)
    }

    /// Whether the local that is accessed at `position` is live before the token at `point`.
    pub fn is_live(&self, position: u32, point: u32) -> bool {
        self.listing.live.before(self.site.start + point) & bit(self.token(position).index) != 0
    }

    /// The top of the stack before the token at `position`.
    pub fn top_before(&self, position: u32) -> Option<Type> {
        self.listing.tokens[(self.site.start + position) as usize - 1].top()
    }

    /// Reads a little of each array that holds the region.
    pub fn touch(&self, len: u32) -> u64 {
        let span = self.span(0, len);
        let text = self.bytes[span.start] ^ self.bytes[span.end];
        let middle =
            self.token(len / 2).link ^ self.listing.locals.first().map_or(0, |ty| ty.to_bits());
        self.listing.live.before(self.site.start + len) ^ u64::from(text) ^ u64::from(middle)
    }

    /// Whether two regions differ only in their locals, their constants and the label outside.
    pub fn matches(&self, other: &Region<'_>, len: u32) -> bool {
        (0..len).all(|i| {
            let (a, b) = (self.token(i), other.token(i));
            (a.kind, a.pops, a.pushes) == (b.kind, b.pops, b.pushes)
                && match a.kind {
                    Kind::Number => a.top() == b.top(),
                    Kind::Get | Kind::Set => {
                        self.origin(i) == other.origin(i)
                            && self.local_type(i) == other.local_type(i)
                    }
                    Kind::Br | Kind::BrIf => self.origin(i) == other.origin(i),
                    _ => self.text(i).iter().eq(other.text(i)),
                }
        })
    }
}
