//! Colouring: webs of one type that are never live together share a variable.
//!
//! Each web takes the lowest free colour, shortest web first. That gives the short-lived
//! temporaries of similar code the same colours, which compresses well. No interference graph is
//! built: each point of the timeline has a mask of the colours in use there, 64 colours at a time.

use super::occupancy::{Occupancy, RUN};
use super::{Web, Webs};
use phial_ir::analysis::LANES;
use phial_ir::{Block, Function, Op, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A variable for each web. The first colours are the parameters, in order.
pub struct Colouring {
    /// The colour of each web.
    pub colours: Vec<u32>,
    /// The type of each colour.
    pub types: Vec<Type>,
}

/// Thousands of long webs would take quadratic time. Past this much work, a linear scan colours
/// what is left.
const STEPS_PER_POINT: usize = 32;

/// Gives each web a colour. A parameter's colour is reused wherever the parameter is dead.
pub fn colour(f: &Function, webs: &Webs) -> Colouring {
    const UNCOLOURED: u32 = u32::MAX;
    let mut colours = vec![UNCOLOURED; webs.bound()];
    let mut params: Vec<Option<Web>> = vec![None; f.params.len()];
    for &param in f[Block::ENTRY].insts.iter().take_while(|&&value| f[value].op == Op::Param) {
        let web = webs.web(param).expect("a parameter has a variable");
        params[f[param].imm as usize] = Some(web);
        colours[web as usize] = f[param].index();
    }
    let length = |web| webs.ranges(web).as_slice().iter().map(|r| r.end - r.start).sum::<u32>();
    let uncoloured = webs.all().filter(|&web| colours[web as usize] == UNCOLOURED);
    let mut waiting = Vec::with_capacity(webs.bound());
    waiting.extend(uncoloured.map(|web| u64::from(length(web)) << 32 | u64::from(web)));
    waiting.sort_unstable();

    let mut types = Vec::with_capacity(f.params.len() + 16);
    types.extend_from_slice(&f.params);
    let mut used = Occupancy::new(0);
    let (mut base, points) = (0, webs.timeline.point_count());
    let mut budget = STEPS_PER_POINT * points;
    while !waiting.is_empty() && budget > points {
        budget -= points;
        used.clear(points);
        let mut palettes = SmallVec::<[(Type, u64); 4]>::new();
        let add = |palettes: &mut SmallVec<_>, ty, colour| match palettes
            .iter_mut()
            .find(|palette: &&mut (Type, u64)| palette.0 == ty)
        {
            Some(palette) => palette.1 |= colour,
            None => palettes.push((ty, colour)),
        };
        for (lane, &web) in params.iter().skip(base).take(LANES).enumerate() {
            add(&mut palettes, types[base + lane], 1 << lane);
            used.mark(web.map_or(&[], |web| webs.ranges(web).as_slice()), 1 << lane);
        }
        waiting.retain(|&key| {
            let web = key as Web;
            budget = budget.saturating_sub(1 + (key >> 32) as usize / RUN);
            if budget == 0 {
                return true;
            }
            let (ty, ranges) = (webs.ty(f, web), webs.ranges(web).as_slice());
            let palette = palettes.iter().find(|palette| palette.0 == ty).map_or(0, |p| p.1);
            let lane = match used.free(ranges, palette) {
                0 if types.len() >= base + LANES => return true,
                0 => {
                    types.push(ty);
                    add(&mut palettes, ty, 1 << (types.len() - 1 - base));
                    types.len() - 1 - base
                }
                free => free.trailing_zeros() as usize,
            };
            used.mark(ranges, 1 << lane);
            colours[web as usize] = (base + lane) as u32;
            false
        });
        base += LANES;
    }
    let mut colouring = Colouring { colours, types };
    scan_linearly(f, webs, waiting.iter().map(|&key| key as Web), &mut colouring);
    colouring
}

/// Gives new colours to `rest`, treating each web as live from its first point to its last.
fn scan_linearly(f: &Function, webs: &Webs, rest: impl Iterator<Item = Web>, out: &mut Colouring) {
    let hull = |web| {
        let ranges = webs.ranges(web).as_slice();
        (ranges[0].start, ranges[ranges.len() - 1].end, web)
    };
    let mut hulls: Vec<_> = rest.map(hull).collect();
    hulls.sort_unstable();
    let mut freed_at = FxHashMap::<Type, BinaryHeap<_>>::default();
    for (start, end, web) in hulls {
        let ty = webs.ty(f, web);
        let heap = freed_at.entry(ty).or_default();
        let colour = match heap.peek() {
            Some(&Reverse((free, colour))) if free <= start => {
                heap.pop();
                colour
            }
            _ => {
                out.types.push(ty);
                out.types.len() as u32 - 1
            }
        };
        heap.push(Reverse((end, colour)));
        out.colours[web as usize] = colour;
    }
}
