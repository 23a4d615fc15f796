//! Lifting both forms of exception handling into regions and landing pads.
//!
//! A legacy `try` names its handlers after its body, so the edges from whatever throws are added
//! once the whole function has been read.

use super::Lifter;
use crate::Error;
use crate::code::{BlockType, Catch};
use crate::limits::MAX_HANDLER_EDGES;
use crate::types::heap;
use phial_ir::{Block, Clause, EntityRef, Inst, Op, Region, RegionData, RegionKind, Type, Var};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// A block that receives values from an edge and passes them on as the last of a label's.
pub(super) struct Pad {
    block: Block,
    types: SmallVec<[Type; 2]>,
}

impl Lifter<'_> {
    /// Makes a pad for a frame's label. It is laid out when the frame ends.
    pub(super) fn pad(&mut self, frame: usize, types: SmallVec<[Type; 2]>) -> Block {
        let block = self.b.block();
        self.frames[frame].pads.push(Pad { block, types });
        block
    }

    pub(super) fn place_pads(&mut self, frame: usize) {
        for Pad { block, types } in std::mem::take(&mut self.frames[frame].pads) {
            let (label, first) = self.label(frame);
            let first = first.index() + self.label_types(frame).len() - types.len();
            self.b.start(block);
            self.receive(&types);
            for i in (0..types.len()).rev() {
                let value = self.pop();
                self.b.set(Var::new(first + i), value);
            }
            self.b.jump(label);
        }
    }

    /// Makes a region the current one, inside the innermost frame.
    fn enter_region(&mut self, kind: RegionKind, clauses: Vec<Clause>) {
        let parent = self.top().outer.into();
        self.b.region = Some(self.b.func_mut().regions.push(RegionData { parent, kind, clauses }));
        self.top().inner = self.b.region;
    }

    fn open_try(&mut self, ty: BlockType, kind: RegionKind, clauses: Vec<Clause>) {
        self.open(ty, false);
        self.enter_region(kind, clauses);
        let body = self.b.block();
        self.b.jump(body);
        self.b.start(body);
    }

    pub(super) fn try_table(&mut self, ty: BlockType, catches: &[Catch]) {
        let clause = |&Catch { tag, with_ref, label }: &Catch| {
            let frame = self.frame_at(label);
            let mut types =
                SmallVec::from_slice(tag.map_or(&[], |tag| self.module.tag_params(tag)));
            if with_ref {
                // It is never null, but only typed references can say so.
                let wanted = self.label_types(frame)[types.len()];
                types.push(Type::reference(heap::EXN, !wanted.is_non_null()));
            }
            Clause { tag, with_ref, pad: self.pad(frame, types).into() }
        };
        let clauses = catches.iter().map(clause).collect();
        self.open_try(ty, RegionKind::TryTable, clauses);
    }

    pub(super) fn legacy_try(&mut self, ty: BlockType) {
        self.open_try(ty, RegionKind::Try, Vec::new());
    }

    /// The region just inside the innermost frame, which is a legacy `try`.
    fn arm(&mut self) -> Region {
        self.top().inner.expect("a `try` is open")
    }

    pub(super) fn legacy_catch(&mut self, tag: Option<u32>) {
        self.br(0);
        let (arm, pad) = (self.arm(), self.b.block());
        let regions = &mut self.b.func_mut().regions;
        let body = if let RegionKind::Catch(body) = regions[arm].kind { body } else { arm };
        regions[body].clauses.push(Clause { tag, with_ref: false, pad: pad.into() });
        self.enter_region(RegionKind::Catch(body), Vec::new());
        self.resume(pad, self.frames.len() - 1);
        self.receive(tag.map_or(&[], |tag| self.module.tag_params(tag)));
    }

    pub(super) fn delegate(&mut self, depth: u32) {
        let (body, target) = (self.arm(), self.frames[self.frame_at(depth + 1)].inner);
        self.b.func_mut().regions[body].kind = RegionKind::Delegate(target);
        self.end();
    }

    pub(super) fn rethrow(&mut self, depth: u32) {
        let arm = self.frames[self.frame_at(depth)].inner.expect("the label is a catch's");
        self.leave(Inst::new(Op::Rethrow, Type::VOID, arm.as_u32().into()), self.stack.len());
    }

    /// Gives each block that throws an edge to every handler that its exception could reach.
    pub(super) fn add_handler_edges(&mut self, func: usize) -> Result<(), Error> {
        let f = self.b.func_mut();
        let mut edges = 0;
        let mut count = |more: usize| {
            edges += more;
            (edges <= MAX_HANDLER_EDGES).then_some(()).ok_or_else(|| {
                Error::Unsupported(format!(
                    "function {func} has more than {MAX_HANDLER_EDGES} ways to reach an exception handler"
                ))
            })
        };
        let mut handlers: Vec<Vec<Clause>> = Vec::with_capacity(f.regions.len());
        for region in f.regions.values() {
            let outer = match region.kind {
                RegionKind::Delegate(target) => target,
                _ => region.parent.expand(),
            };
            let outer = outer.map_or(&[][..], |outer| &handlers[outer.index()]);
            // A clause is hidden by an earlier one for its tag, or for every tag.
            let mut caught = FxHashSet::default();
            let visible = |clause: &&Clause| !caught.contains(&None) && caught.insert(clause.tag);
            let list: Vec<Clause> =
                region.clauses.iter().chain(outer).filter(visible).copied().collect();
            count(list.len())?;
            handlers.push(list);
        }
        for &block in &self.throwers {
            let list = f[block].region.expand().map_or(&[][..], |region| &handlers[region.index()]);
            count(list.len())?;
            list.iter().for_each(|clause| f.add_edge(block, clause.pad.unwrap(), &[]));
        }
        Ok(())
    }
}
