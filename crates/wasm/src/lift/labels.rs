//! Lifting structured control flow: a block for each label, and variables for the values it carries.

use super::{Frame, Lifter};
use crate::code::BlockType;
use phial_ir::{Block, EntityRef, Inst, Op, Type, Var};
use smallvec::SmallVec;

impl Lifter<'_> {
    pub(super) fn top(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the function's frame is open")
    }

    /// The index in `frames` of a label.
    pub(super) fn frame_at(&self, depth: u32) -> usize {
        self.frames.len() - 1 - depth as usize
    }

    pub(super) fn open(&mut self, ty: BlockType, is_loop: bool) {
        let height = self.stack.len() - self.module.signature(&ty).0.len();
        self.frames.push(Frame::new(ty, is_loop, height, self.b.region));
    }

    /// The types that a branch to a frame carries.
    #[inline]
    pub(super) fn label_types(&self, frame: usize) -> &[Type] {
        let (params, results) = self.module.signature(&self.frames[frame].ty);
        if self.frames[frame].is_loop { params } else { results }
    }

    #[inline]
    pub(super) fn label(&mut self, frame: usize) -> (Block, Var) {
        self.frames[frame].label.unwrap_or_else(|| {
            let label = (self.b.block(), self.b.func().vars.next_key());
            for i in 0..self.label_types(frame).len() {
                self.b.variable(self.label_types(frame)[i]);
            }
            *self.frames[frame].label.insert(label)
        })
    }

    /// Writes the top of the stack to the first `count` variables of a label.
    #[inline]
    fn carry(&mut self, frame: usize, count: usize) -> Block {
        let (block, first) = self.label(frame);
        for (i, &value) in self.stack[self.stack.len() - count..].iter().enumerate() {
            self.b.set(Var::new(first.index() + i), value);
        }
        block
    }

    /// Prepares a branch, and returns its target.
    #[inline]
    pub(super) fn pass_to(&mut self, depth: u32) -> Block {
        let frame = self.frame_at(depth);
        self.carry(frame, self.label_types(frame).len())
    }

    /// Continues at a frame's label, with its values on the stack.
    pub(super) fn arrive(&mut self, frame: usize) {
        let (block, first) = self.label(frame);
        self.resume(block, frame);
        for i in 0..self.label_types(frame).len() {
            let value = self.b.get(Var::new(first.index() + i));
            self.stack.push(value);
        }
    }

    /// Continues at `block`, with the stack as it was beneath a frame.
    pub(super) fn resume(&mut self, block: Block, frame: usize) {
        self.b.start(block);
        self.stack.truncate(self.frames[frame].height);
        self.reachable = true;
    }

    /// Jumps to a label, if control gets here.
    pub(super) fn br(&mut self, depth: u32) {
        if std::mem::take(&mut self.reachable) {
            let target = self.pass_to(depth);
            self.b.jump(target);
        }
    }

    pub(super) fn br_table(&mut self, depths: &[u32]) {
        let selector = self.pop();
        let mut distinct = depths.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let successors: Vec<Block> = distinct.iter().map(|&depth| self.pass_to(depth)).collect();
        let case = |depth| distinct.partition_point(|other| other < depth) as u32;
        self.b.switch(selector, &successors, depths.iter().map(case).collect());
        self.reachable = false;
    }

    pub(super) fn br_on(&mut self, inst: Inst, depth: u32) {
        let (reference, frame, next) = (self.pop(), self.frame_at(depth), self.b.block());
        let non_null = self.b.func()[reference].ty.with_null(false);
        let (from, to) = (Type::from_bits(inst.index()), Type::from_bits(inst.second_index()));
        let rest = || from.with_null(to.is_non_null() && !from.is_non_null());
        let (taken, kept) = match inst.op {
            Op::BrOnNull => (None, Some(non_null)),
            Op::BrOnNonNull => (Some(non_null), None),
            Op::BrOnCast => (Some(to), Some(rest())),
            _ => (Some(rest()), Some(to)),
        };
        let mut target =
            self.carry(frame, self.label_types(frame).len() - usize::from(taken.is_some()));
        if let Some(ty) = taken {
            target = self.pad(frame, SmallVec::from_slice(&[ty]));
        }
        self.b.terminate(inst, &[reference], &[target, next]);
        self.b.start(next);
        self.receive(kept.as_slice());
    }

    /// Pushes the values that the edge into the current block delivers.
    pub(super) fn receive(&mut self, types: &[Type]) {
        for (i, &ty) in (0..).zip(types) {
            let value = self.b.inst(Inst::new(Op::Incoming, ty, i), &[]);
            self.stack.push(value);
        }
    }

    pub(super) fn otherwise(&mut self) {
        self.br(0);
        let (block, params) = self.top().otherwise.take().expect("an `if` is open");
        self.resume(block, self.frames.len() - 1);
        self.stack.extend(params);
    }

    pub(super) fn end(&mut self) {
        let index = self.frames.len() - 1;
        let frame = &self.frames[index];
        self.open_loops -= u32::from(frame.is_loop);
        self.activation.loops -= u32::from(frame.is_loop);
        match frame.otherwise {
            // With nothing to pass on, the missing arm's block can be the label itself.
            Some((block, _)) if frame.label.is_none() && frame.ty == BlockType::Empty => {
                self.top().label = Some((block, Var::new(0)));
            }
            Some((block, _)) if frame.ty == BlockType::Empty => {
                let (label, func) = (self.label(index).0, self.b.func_mut());
                let edge = func.preds(block)[0];
                func.redirect_edge(edge.block, edge.index as usize, label, &[]);
            }
            Some(_) => self.otherwise(),
            None => {}
        }
        let frame = &self.frames[index];
        let is_plain = frame.pads.is_empty() && frame.inner == frame.outer;
        if frame.is_loop && !is_plain {
            // The loop's pads lie in the way, so the code jumps over them to an exit of its own.
            self.frames.push(Frame::new(frame.ty, false, frame.height, frame.outer));
            self.br(0);
            self.place_pads(index);
            self.end();
        } else if !frame.is_loop && (frame.label.is_some() || !is_plain) {
            self.br(0);
            self.b.region = self.frames[index].outer;
            self.place_pads(index);
            if self.frames[index].label.is_some() {
                self.arrive(index);
            }
        }
        self.frames.pop();
    }
}
