//! Writes the initial contents of each memory again: in order, with long runs of zeros left out and
//! short gaps filled in.
//!
//! ```text
//! (data (i32.const 20) "c\00\00")                 (data (i32.const 0) "a")
//! (data (i32.const 0) "a\00\00 .. \00b")          (data (i32.const 18) "b\00c")
//! ```
//!
//! An imported memory may hold anything, so its segments stay unless it is assumed to start as zeros.
//! If any segment may trap, all stay, as the host can see how far they got.

use crate::Options;
use crate::code::{Code, Instr, signed_size};
use crate::limits::MAX_DATA_SEGMENTS;
use crate::module::{Data, Mode, Module};
use crate::types::address_type;
use phial_ir::{IndexKind, Inst};
use std::borrow::Cow;
use std::ops::Range;

/// The bytes of a segment besides its address and its contents.
const HEADER_BYTES: u64 = 4;
/// How many bytes a cut must save. Zeros compress to almost nothing, and a header does not.
const LEAST_GAIN: u64 = 8;
/// No run of zeros that is shorter than this is worth a cut.
const SHORTEST_CUT: usize = (HEADER_BYTES + LEAST_GAIN) as usize;

/// Bytes at an address of a memory.
struct Piece<'a> {
    memory: u32,
    address: u64,
    bytes: Cow<'a, [u8]>,
    /// The segment that holds just this, if there is one.
    segment: Option<u32>,
}

impl Piece<'_> {
    fn end(&self) -> u64 {
        self.address + self.bytes.len() as u64
    }

    /// The zeros between this piece and a later one; the most possible if it is in another memory.
    fn gap(&self, next: &Piece<'_>) -> u64 {
        if self.memory == next.memory { next.address - self.end() } else { u64::MAX }
    }

    fn join(&mut self, next: &Piece<'_>) {
        self.segment = None;
        let bytes = self.bytes.to_mut();
        bytes.resize((next.address - self.address) as usize, 0);
        bytes.extend_from_slice(&next.bytes);
    }
}

pub(super) fn run(module: &mut Module<'_>, options: &Options) {
    let Some(mut pieces) = own_segments(module, options) else { return };
    let mut leaves = vec![false; module.datas.len()];
    pieces
        .iter()
        .flat_map(|piece| piece.segment)
        .for_each(|segment| leaves[segment as usize] = true);
    let mut named: Vec<u32> = module.mentions(IndexKind::Data).map(|r| r.index).collect();
    named.retain(|&segment| std::mem::take(&mut leaves[segment as usize]));
    let mut order = module.order[IndexKind::Data].clone();
    order.retain(|&segment| !leaves[segment as usize]);

    pieces.sort_by_key(|piece| (piece.memory, piece.address));
    let (image, room) = (without_overlaps(pieces), MAX_DATA_SEGMENTS - order.len());
    if image.len() > room {
        return;
    }
    let mut added = Vec::new();
    for Piece { memory, address, bytes, segment } in at_most(room, pack(&image)) {
        order.push(segment.filter(|&segment| leaves[segment as usize]).unwrap_or_else(|| {
            let ty = address_type(module.memories[memory as usize].memory64);
            let offset = Code::of([Instr::Op(Inst::number(ty, address))]);
            let bytes = bytes.into_owned().into();
            added.push(Data { mode: Mode::Active { target: memory, offset }, bytes });
            (module.datas.len() + added.len() - 1) as u32
        }));
    }
    module.order[IndexKind::Data] = order;
    module.datas.append(&mut added);
    // To an instruction, an active segment is a passive one that has been dropped.
    for segment in named {
        module.datas[segment as usize] = Data { mode: Mode::Passive, bytes: Cow::default() };
    }
}

/// The active segments of the memories that start as zeros, unless some segment may trap.
fn own_segments<'m>(module: &'m Module<'_>, options: &Options) -> Option<Vec<Piece<'m>>> {
    let imported = module.imported[IndexKind::Memory];
    // Two imports may be one memory, where the zeros of one segment cover another.
    let first_zeroed = if options.zero_filled_memory && imported == 1 { 0 } else { imported };
    let mut pieces = Vec::new();
    for (segment, memory) in module.active(IndexKind::Data) {
        let address = module.safe_address(IndexKind::Data, segment)?;
        if memory >= first_zeroed {
            let bytes = Cow::Borrowed(&*module.datas[segment as usize].bytes);
            pieces.push(Piece { memory, address, bytes, segment: Some(segment) });
        }
    }
    Some(pieces)
}

/// Makes one piece of each set of sorted segments that overlap. The last in the module wins.
fn without_overlaps(segments: Vec<Piece<'_>>) -> Vec<Piece<'_>> {
    let (mut pieces, mut layers) = (Vec::with_capacity(segments.len()), Vec::new());
    let mut segments = segments.into_iter().peekable();
    while let Some(first) = segments.next() {
        let (memory, address, mut end) = (first.memory, first.address, first.end());
        while let Some(next) = segments.next_if(|p| p.memory == memory && p.address < end) {
            end = end.max(next.end());
            layers.push(next);
        }
        if layers.is_empty() {
            pieces.push(first);
            continue;
        }
        layers.push(first);
        layers.sort_by_key(|layer| layer.segment);
        let mut bytes = vec![0; (end - address) as usize];
        for layer in layers.drain(..) {
            let place = (layer.address - address) as usize..(layer.end() - address) as usize;
            bytes[place].copy_from_slice(&layer.bytes);
        }
        pieces.push(Piece { memory, address, bytes: bytes.into(), segment: None });
    }
    pieces
}

/// The bytes that are not zero, joined across every gap that is not worth a new segment.
fn pack<'p>(image: &'p [Piece<'_>]) -> Vec<Piece<'p>> {
    let mut packed: Vec<Piece<'p>> = Vec::with_capacity(image.len());
    for whole in image {
        let mut end = 0;
        while let Some(run) = next_run(&whole.bytes, end) {
            end = run.end;
            let address = whole.address + run.start as u64;
            let segment = whole.segment.filter(|_| run.len() == whole.bytes.len());
            let next =
                Piece { memory: whole.memory, address, bytes: whole.bytes[run].into(), segment };
            let header = HEADER_BYTES + u64::from(signed_size(address as i64));
            match packed.last_mut() {
                Some(last) if last.gap(&next) <= header + LEAST_GAIN => last.join(&next),
                _ => packed.push(next),
            }
        }
    }
    packed
}

/// The next bytes that start and end with no zero, up to a run of zeros that may be worth a cut.
fn next_run(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let start = from + bytes[from..].iter().position(|&byte| byte != 0)?;
    let mut end = start + 1;
    while let Some(last) =
        bytes[end..bytes.len().min(end + SHORTEST_CUT)].iter().rposition(|&byte| byte != 0)
    {
        end += last + 1;
    }
    Some(start..end)
}

/// Joins pieces across the shortest gaps until only `limit` are left.
fn at_most(limit: usize, mut pieces: Vec<Piece<'_>>) -> Vec<Piece<'_>> {
    if pieces.len() > limit {
        let mut gaps: Vec<_> = pieces
            .windows(2)
            .map(|pair| (pair[0].gap(&pair[1]), pair[1].memory, pair[1].address))
            .collect();
        let longest = *gaps.select_nth_unstable(pieces.len() - limit - 1).1;
        pieces.dedup_by(|next, last| {
            let joins = (last.gap(next), next.memory, next.address) <= longest;
            if joins {
                last.join(next);
            }
            joins
        });
    }
    pieces
}
