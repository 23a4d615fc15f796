//! Removes the definitions that cannot be reached from the exports, the start function or an active
//! segment: functions, globals, tables, tags, segments, types and imports.

use crate::Options;
use crate::module::{ByKind, KINDS, Mode, Module};
use phial_ir::IndexKind;

pub(super) fn run(module: &mut Module<'_>, _: &Options) {
    let mut reached = ByKind::new(|kind| vec![false; module.count(kind)]);
    let mut pending = Vec::new();
    let mut reach = |pending: &mut Vec<_>, kind, index: u32| {
        if !std::mem::replace(&mut reached[kind][index as usize], true) {
            pending.push((kind, index));
        }
    };
    for (kind, index) in roots(module) {
        reach(&mut pending, kind, index);
    }
    while let Some((kind, index)) = pending.pop() {
        module.each_use(kind, index, &mut |kind, index| reach(&mut pending, kind, index));
    }
    for kind in KINDS {
        module.order[kind].retain(|&index| reached[kind][index as usize]);
    }
}

fn roots<'m>(module: &'m Module<'_>) -> impl Iterator<Item = (IndexKind, u32)> + 'm {
    let is_active = |kind, index: u32| {
        let i = index as usize;
        let mode =
            if kind == IndexKind::Elem { &module.elems[i].mode } else { &module.datas[i].mode };
        matches!(mode, Mode::Active { .. })
    };
    let segments = [IndexKind::Elem, IndexKind::Data].into_iter().flat_map(move |kind| {
        module.order[kind]
            .iter()
            .filter(move |&&index| is_active(kind, index))
            .map(move |&index| (kind, index))
    });
    // Accesses to the first memory do not name it.
    let first_memory = module.memories.first().map(|_| (IndexKind::Memory, 0));
    let exports = module.exports.iter().map(|export| (export.kind, export.index));
    exports
        .chain(module.start.map(|func| (IndexKind::Func, func)))
        .chain(segments)
        .chain(first_memory)
}
