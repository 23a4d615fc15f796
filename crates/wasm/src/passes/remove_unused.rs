//! Removes the definitions that cannot be reached from the exports, the start function or a segment
//! that the host could notice.
//!
//! A table that is only called through reaches just the functions whose type some reachable
//! `call_indirect` asks for. Calling any other traps, so one function that traps takes their slots:
//!
//! ```text
//! (elem $int_to_int $float_to_int)          (elem $int_to_int $trap)
//! call_indirect (param i32) (result i32)    call_indirect (param i32) (result i32)
//! ```

use crate::Options;
use crate::code::{Code, Decoder, Encoder, Instr, Role};
use crate::limits::MAX_DEFINITIONS;
use crate::module::{ByKind, Items, KINDS, Module, reads_table};
use phial_ir::{Imm, IndexKind, Inst, Op};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn run(module: &mut Module<'_>, _: &Options) {
    let mut search = Search::new(module);
    search.reach_roots();
    search.finish();
    // Loads and stores do not name the first memory.
    if search.reached[IndexKind::Memory].first() == Some(&false) && search.accesses_first_memory() {
        search.reach(IndexKind::Memory, 0);
        search.finish();
    }
    let Search { reached, demands, .. } = search;
    for kind in KINDS {
        module.order[kind].retain(|&index| reached[kind][index as usize]);
    }
    // At the limit, no function has gone, so every slot is still valid.
    if module.order[IndexKind::Func].len() < MAX_DEFINITIONS {
        vacate_slots(module, &demands);
    }
}

/// A table, and a type that is called through it; no type if its elements can be read.
type Demand = (u32, Option<u32>);

/// The demands of which any one needs a function in a table.
fn demands_for<'m>(
    module: &'m Module<'_>,
    table: u32,
    func: u32,
) -> impl Iterator<Item = Demand> + 'm {
    let types = module.supertypes(module.funcs[func as usize].ty);
    types.map(Some).chain([None]).map(move |ty| (table, ty))
}

struct Search<'m, 'a> {
    module: &'m Module<'a>,
    reached: ByKind<Vec<bool>>,
    pending: Vec<(IndexKind, u32)>,
    /// What a table or a memory reaches: the segments that matter only if it does.
    contents: FxHashMap<(IndexKind, u32), Vec<(IndexKind, u32)>>,
    demands: FxHashSet<Demand>,
    /// The functions that each demand would reach.
    waiting: FxHashMap<Demand, Vec<u32>>,
}

impl<'m, 'a> Search<'m, 'a> {
    fn new(module: &'m Module<'a>) -> Self {
        let reached = ByKind::new(|kind| vec![false; module.count(kind)]);
        let (pending, contents, demands, waiting) = Default::default();
        Search { module, reached, pending, contents, demands, waiting }
    }

    fn reach_roots(&mut self) {
        use IndexKind::*;
        let module = self.module;
        module.exports.iter().for_each(|export| self.reach(export.kind, export.index));
        module.start.into_iter().for_each(|func| self.reach(Func, func));
        for (kind, owner) in [(Elem, Table), (Data, Memory)] {
            let external = module.external(owner);
            for (segment, target) in module.active(kind) {
                if external[target as usize] || module.safe_address(kind, segment).is_none() {
                    self.reach(kind, segment);
                } else {
                    self.contents.entry((owner, target)).or_default().push((kind, segment));
                }
            }
        }
        let external = (0..).zip(module.external(Table)).filter(|&(_, external)| external);
        external.for_each(|(table, _)| self.demand((table, None)));
    }

    fn reach(&mut self, kind: IndexKind, index: u32) {
        if !std::mem::replace(&mut self.reached[kind][index as usize], true) {
            self.pending.push((kind, index));
        }
    }

    fn finish(&mut self) {
        let module = self.module;
        while let Some((kind, index)) = self.pending.pop() {
            let mut table = None;
            match kind {
                IndexKind::Func => {
                    let body = module.funcs[index as usize].body.iter();
                    body.for_each(|body| self.note_demands(&body.code));
                }
                IndexKind::Elem => table = module.elems[index as usize].filled(),
                IndexKind::Table | IndexKind::Memory => {
                    let segments = self.contents.remove(&(kind, index)).into_iter().flatten();
                    segments.for_each(|(kind, segment)| self.reach(kind, segment));
                }
                _ => {}
            }
            module.each_use(kind, index, &mut |kind, index| match table {
                Some(table) if kind == IndexKind::Func => self.offer(table, index),
                _ => self.reach(kind, index),
            });
        }
    }

    fn note_demands(&mut self, code: &Code) {
        for (i, r) in code.refs.iter().enumerate().filter(|(_, r)| r.kind == IndexKind::Table) {
            if r.is_call() {
                let ty = self.module.types[code.refs[i - 1].index as usize].canonical;
                self.demand((r.index, Some(ty)));
            } else if matches!(r.role, Role::Of(op) if reads_table(op)) {
                self.demand((r.index, None));
            }
        }
    }

    fn demand(&mut self, demand: Demand) {
        if self.demands.insert(demand) {
            let funcs = self.waiting.remove(&demand).into_iter().flatten();
            funcs.for_each(|func| self.reach(IndexKind::Func, func));
        }
    }

    /// Notes that a table holds a function.
    fn offer(&mut self, table: u32, func: u32) {
        for demand in demands_for(self.module, table, func) {
            if self.demands.contains(&demand) {
                return self.reach(IndexKind::Func, func);
            }
            self.waiting.entry(demand).or_default().push(func);
        }
    }

    fn accesses_first_memory(&self) -> bool {
        let is_reached = |&func: &usize| self.reached[IndexKind::Func][func];
        self.module.defined(IndexKind::Func).filter(is_reached).any(|func| {
            let mut decoder = Decoder::new(&self.module.body(func).code.bytes);
            decoder.locals();
            while !decoder.is_done() {
                if let Instr::Op(inst) = decoder.next()
                    && matches!(inst.op.info().imm, Imm::MemArg | Imm::MemArgLane)
                    && inst.mem.memory == 0
                {
                    return true;
                }
            }
            false
        })
    }
}

/// Puts a function that traps in each slot that nothing demands. That keeps a segment in one piece,
/// and still covers whatever an earlier one put there.
fn vacate_slots(module: &mut Module<'_>, demands: &FxHashSet<Demand>) {
    let mut trap = None;
    for segment in module.order[IndexKind::Elem].clone() {
        let elem = &module.elems[segment as usize];
        let (Some(table), Items::Funcs(funcs)) = (elem.filled(), &elem.items) else { continue };
        let mut funcs = funcs.clone();
        for func in &mut funcs {
            if !demands_for(module, table, *func).any(|demand| demands.contains(&demand)) {
                *func = *trap.get_or_insert_with(|| add_trap(module));
            }
        }
        module.elems[segment as usize].items = Items::Funcs(funcs);
    }
}

fn add_trap(module: &mut Module<'_>) -> u32 {
    let mut out = Encoder::with_capacity(3);
    out.locals(&[]);
    out.op(&Inst::plain(Op::Unreachable));
    out.instr(Instr::End);
    let ty = module.intern_func_type(&[], &[]);
    module.add_func(ty, out.finish())
}
