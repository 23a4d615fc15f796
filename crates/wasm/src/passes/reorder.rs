//! Gives the shortest indices to the functions, globals and types that are named most often.
//!
//! ```text
//! call 200  call 200  call 3        call 3  call 3  call 200
//! ```
//!
//! Only the length of an index matters to the size. Among those of one length, functions are sorted
//! by their bytes: that puts those with the same locals and prologue together, for the compressor.
//! Those that tables and globals name keep their order, as such lists compress best when they ascend.

use crate::Options;
use crate::module::{ByKind, Exposure, KINDS, Module};
use phial_ir::IndexKind;
use rayon::prelude::*;
use std::cmp::Reverse;

/// The indices at which an unsigned integer gets another byte.
const UNSIGNED_STEPS: &[usize] = &[1 << 7, 1 << 14];
/// The same for types, which blocks and references name by signed integers.
const TYPE_STEPS: &[usize] = &[1 << 6, 1 << 7, 1 << 13, 1 << 14];

pub(super) fn run(module: &mut Module<'_>, _: &Options) {
    let (types, mut uses) = rayon::join(|| module.written_types(), || uses_outside_types(module));
    for &ty in &types {
        module.each_use(IndexKind::Type, ty, &mut |kind, index| uses[kind][index as usize] += 1);
    }
    module.order[IndexKind::Type] = types;
    for kind in [IndexKind::Type, IndexKind::Global, IndexKind::Func] {
        let tiers = tiers(module, kind, &uses[kind]);
        let mut order = module.order[kind].clone();
        let imports = order.partition_point(|&index| index < module.imported[kind]);
        if kind == IndexKind::Func {
            let exposures = module.exposures();
            let is_free = |func| exposures[func as usize] == Exposure::Called;
            let key = |&func: &u32| is_free(func).then(|| &module.body(func as usize).code.bytes);
            order[imports..].par_sort_by_cached_key(key);
        }
        order[imports..].sort_by_key(|&index| tiers[index as usize]);
        // What must come first makes the ranking an estimate, which the old order may beat.
        let bytes = |order: &[u32]| -> u64 {
            let bytes =
                |(position, &index)| uses[kind][index as usize] * tier(kind, position) as u64;
            order.iter().enumerate().map(bytes).sum()
        };
        if bytes(&order) <= bytes(&module.order[kind]) {
            module.order[kind] = order;
        }
    }
}

/// How often each definition is named, by anything but a type.
fn uses_outside_types(module: &Module<'_>) -> ByKind<Vec<u64>> {
    let mut uses = ByKind::new(|kind| vec![0; module.count(kind)]);
    let mut count = |kind, index: u32| uses[kind][index as usize] += 1;
    module.exports.iter().for_each(|export| count(export.kind, export.index));
    for kind in KINDS.into_iter().filter(|kind| !matches!(kind, IndexKind::Type | IndexKind::Data))
    {
        module.order[kind].iter().for_each(|&index| module.each_use(kind, index, &mut count));
    }
    uses
}

/// How many steps in length an index lies beyond the shortest.
fn tier(kind: IndexKind, index: usize) -> usize {
    let steps = if kind == IndexKind::Type { TYPE_STEPS } else { UNSIGNED_STEPS };
    steps.partition_point(|&step| step <= index)
}

/// The tier for each definition, which is no lower than that of one that it must follow.
fn tiers(module: &Module<'_>, kind: IndexKind, uses: &[u64]) -> Vec<usize> {
    let mut ranked: Vec<u32> = module.defined(kind).map(|index| index as u32).collect();
    let imports = module.order[kind].len() - ranked.len();
    let mut tiers = vec![0; uses.len()];
    if tier(kind, module.order[kind].len()) == 0 {
        return tiers;
    }
    let priorities = match kind {
        IndexKind::Func => uses.to_vec(),
        _ => priorities(module, kind, &ranked, uses),
    };
    let unit = |index: u32| unit(module, kind, index);
    ranked.sort_by_key(|&index| Reverse(priorities[unit(index)]));
    for (position, &index) in (imports..).zip(&ranked) {
        tiers[index as usize] = match unit(index) {
            first if first < index as usize => tiers[first],
            _ => tier(kind, position),
        };
    }
    tiers
}

/// The first of the definitions that move as one with this: for a type, its recursion group.
fn unit(module: &Module<'_>, kind: IndexKind, index: u32) -> usize {
    if kind != IndexKind::Type {
        return index as usize;
    }
    module.types[module.types[index as usize].canonical as usize].group.start as usize
}

/// For each unit of types or globals, its uses for each index that it takes up, with those of the
/// units that must precede it. Each of those gets at least the same priority.
fn priorities(module: &Module<'_>, kind: IndexKind, order: &[u32], uses: &[u64]) -> Vec<u64> {
    let (mut priorities, mut sizes) = (vec![0; uses.len()], vec![0u64; uses.len()]);
    let mut needs = Vec::new();
    for &index in order {
        let user = unit(module, kind, index);
        priorities[user] += uses[index as usize] << 16;
        sizes[user] = sizes[user].saturating_add(1);
        module.each_use(kind, index, &mut |used_kind, used| {
            if used_kind == kind && unit(module, kind, used) != user {
                needs.push((user, unit(module, kind, used)));
            }
        });
    }
    needs.iter().for_each(|&(user, used)| sizes[user] = sizes[user].saturating_add(sizes[used]));
    priorities.iter_mut().zip(sizes).for_each(|(priority, size)| *priority /= size.max(1));
    for &(user, used) in needs.iter().rev() {
        priorities[used] = priorities[used].max(priorities[user]);
    }
    priorities
}
