//! Moves the arms of a legacy `try` out of it, each to the end of a block that its handler leaves.
//!
//! ```text
//! try                      block $out  block $arm (result i32 exnref)
//!   BODY                     try_table (catch_ref $tag $arm)  BODY  end  br $out
//! catch $tag        =>     end  local.set $e
//!   ARM  rethrow 0           ARM  local.get $e  throw_ref
//! end                      end
//! ```
//!
//! A `delegate` becomes a handler that leaves for a `throw_ref` at the end of its target's body.

use super::{FUNCTION, Label, Labelled, Line};
use crate::code::{BlockType, Catch, Instr};
use crate::module::Module;
use crate::types::heap;
use phial_ir::{Op, Type};
use rustc_hash::FxHashMap;

const EXNREF: Type = Type::reference(heap::EXN, true);

/// Replaces every `try`, `delegate` and `rethrow`.
pub(crate) fn to_try_tables(module: &Module<'_>, body: &mut Labelled) {
    let constructs = survey(&body.lines, body.label_count);
    Mover::new(module, body, constructs, true).run(|_| true);
}

/// Moves the arms of each chosen `try` in which nothing rethrows, and keeps the legacy form.
pub(crate) fn lift_catch_arms(
    module: &Module<'_>,
    body: &mut Labelled,
    is_chosen: impl Fn(Label) -> bool,
) {
    let constructs = survey(&body.lines, body.label_count);
    let rethrows = |it: &Construct| it.arms.iter().any(|arm| arm.is_rethrown);
    let moves: Vec<bool> =
        (0..).zip(&constructs).map(|(label, it)| is_chosen(label) && !rethrows(it)).collect();
    Mover::new(module, body, constructs, false).run(|label| moves[label as usize]);
}

#[derive(Clone, Default)]
struct Construct {
    arms: Vec<Arm>,
    /// The try or function that its `delegate` leads to, if that skips any other.
    delegates_to: Option<Label>,
    is_delegated_to: bool,
    /// The label of the `try` that keeps its handlers, while that is open.
    inner: Option<Label>,
    /// The block that delegated exceptions leave, while that is open.
    relay: Option<Label>,
    /// The blocks of the arms that are still to come, the next one last.
    pending: Vec<(Label, Arm)>,
    /// The local with the exception that the present arm has caught.
    exception: u32,
}

#[derive(Clone, Copy)]
struct Arm {
    tag: Option<u32>,
    is_rethrown: bool,
}

fn survey(lines: &[Line], label_count: u32) -> Vec<Construct> {
    let mut constructs = vec![Construct::default(); label_count as usize];
    // For each open construct, the innermost try whose body holds its present arm.
    let mut handlers = vec![FUNCTION; label_count as usize];
    let mut open = vec![FUNCTION];
    for line in lines {
        let own = line.label as usize;
        let around = |outwards: usize| handlers[open[open.len() - 1 - outwards] as usize];
        match line.instr {
            Instr::Try(_) | Instr::TryTable(..) => handlers[own] = line.label,
            Instr::Block(_) | Instr::Loop(_) | Instr::If(_) => handlers[own] = around(0),
            Instr::Catch(tag) => {
                handlers[own] = around(1);
                constructs[own].arms.push(Arm { tag, is_rethrown: false });
            }
            Instr::Rethrow(label) => {
                let arm = constructs[label as usize].arms.last_mut();
                arm.expect("the label is a catch's").is_rethrown = true;
            }
            Instr::Delegate(label) if handlers[label as usize] != around(1) => {
                let target = handlers[label as usize];
                constructs[own].delegates_to = Some(target);
                constructs[target as usize].is_delegated_to = true;
            }
            _ => {}
        }
        open.pop_if(|_| line.closes());
        open.extend(line.opens().map(|_| line.label));
    }
    constructs
}

struct Mover<'a> {
    module: &'a Module<'a>,
    body: &'a mut Labelled,
    constructs: Vec<Construct>,
    to_tables: bool,
    /// The locals that carry parameters into new blocks, by position and type.
    carriers: FxHashMap<(usize, Type), u32>,
    /// The locals for caught exceptions that are free, and those in use with their `try`.
    spare: Vec<u32>,
    caught: Vec<(Label, u32)>,
}

impl<'a> Mover<'a> {
    fn new(
        module: &'a Module<'a>,
        body: &'a mut Labelled,
        constructs: Vec<Construct>,
        to_tables: bool,
    ) -> Self {
        let (carriers, spare, caught) = Default::default();
        Mover { module, body, constructs, to_tables, carriers, spare, caught }
    }

    fn run(mut self, moves: impl Fn(Label) -> bool) {
        let lines = self.body.take_lines();
        self.body.origin = lines[0].origin;
        self.open_relay(FUNCTION, BlockType::Empty);
        for line in lines {
            self.body.origin = line.origin;
            match line.instr {
                Instr::Try(ty) if moves(line.label) => self.open_try(line.label, ty),
                Instr::Catch(_) if moves(line.label) => self.next_arm(line.label),
                Instr::TryTable(ty, _) => {
                    self.body.lines.push(line);
                    self.open_relay(line.label, ty);
                }
                Instr::Delegate(target) if !self.to_tables => {
                    let target = self.constructs[target as usize].inner.unwrap_or(target);
                    self.body.push_for(line.label, Instr::Delegate(target));
                }
                Instr::End | Instr::Delegate(_) => {
                    self.end_arm(line.label);
                    self.body.end(line.label);
                }
                Instr::Rethrow(label) if self.to_tables => {
                    self.body.push(Instr::LocalGet(self.constructs[label as usize].exception));
                    self.body.op(Op::ThrowRef, 0);
                }
                _ => self.body.lines.push(line),
            }
        }
    }

    fn open_try(&mut self, label: Label, ty: BlockType) {
        let construct = &self.constructs[label as usize];
        if let Some(target) = construct.delegates_to {
            let relay = self.constructs[target as usize].relay.expect("the target's body is open");
            let clause = Catch { tag: None, with_ref: true, label: relay };
            self.body.try_table(ty, label, vec![clause]);
            return self.open_relay(label, ty);
        }
        self.body.push_for(label, Instr::Block(ty));
        if !construct.arms.is_empty() {
            let arms = construct.arms.clone();
            let types: Vec<_> = arms.iter().rev().map(|&arm| self.arm_type(arm)).collect();
            let blocks = self.open_blocks(ty, &types);
            let pending: Vec<_> = blocks.into_iter().zip(arms.into_iter().rev()).collect();
            let inner = self.body.label();
            if self.to_tables {
                let clause = |&(label, arm): &(Label, Arm)| Catch {
                    tag: arm.tag,
                    with_ref: arm.is_rethrown,
                    label,
                };
                self.body.try_table(ty, inner, pending.iter().rev().map(clause).collect());
            } else {
                self.body.push_for(inner, Instr::Try(ty));
            }
            let construct = &mut self.constructs[label as usize];
            (construct.inner, construct.pending) = (Some(inner), pending);
        }
        self.open_relay(label, ty);
    }

    fn arm_type(&self, arm: Arm) -> BlockType {
        let mut types = arm.tag.map_or(&[][..], |tag| self.module.tag_params(tag)).to_vec();
        types.extend(arm.is_rethrown.then_some(EXNREF));
        match types[..] {
            [] => BlockType::Empty,
            [ty] => BlockType::Value(ty),
            _ if !self.to_tables => BlockType::Empty,
            _ => BlockType::Func(self.module.pad_types[&types]),
        }
    }

    /// Locals that take values across the start or the end of a block.
    fn carriers(&mut self, types: &[Type]) -> Vec<u32> {
        let carrier = |key: (usize, Type)| {
            *self.carriers.entry(key).or_insert_with(|| self.body.local(key.1))
        };
        types.iter().copied().enumerate().map(carrier).collect()
    }

    /// The carriers of an arm's payload. A block with several results would be a new feature for a
    /// module that keeps its legacy exceptions.
    fn payload(&mut self, arm: Arm) -> Vec<u32> {
        let types = arm.tag.map_or(&[][..], |tag| self.module.tag_params(tag));
        if types.len() > 1 && !self.to_tables { self.carriers(types) } else { Vec::new() }
    }

    /// Opens blocks of these types at the start of a construct of type `outer`, whose parameters
    /// stay on top of the stack.
    fn open_blocks(&mut self, outer: BlockType, types: &[BlockType]) -> Vec<Label> {
        let carriers = self.carriers(self.module.signature(&outer).0);
        carriers.iter().rev().for_each(|&local| self.body.push(Instr::LocalSet(local)));
        let labels = types.iter().map(|&ty| self.body.open(Instr::Block(ty))).collect();
        carriers.iter().for_each(|&local| self.body.push(Instr::LocalGet(local)));
        labels
    }

    fn open_relay(&mut self, label: Label, ty: BlockType) {
        if self.to_tables && self.constructs[label as usize].is_delegated_to {
            let relay = self.open_blocks(ty, &[BlockType::Value(EXNREF)]).pop();
            self.constructs[label as usize].relay = relay;
        }
    }

    /// Ends what the present arm of any construct has open.
    fn end_arm(&mut self, label: Label) {
        if let Some(relay) = self.constructs[label as usize].relay.take() {
            self.body.push(Instr::Br(label));
            self.body.end(relay);
            self.body.op(Op::ThrowRef, 0);
        }
        self.spare.extend(self.caught.pop_if(|caught| caught.0 == label).map(|caught| caught.1));
    }

    fn next_arm(&mut self, label: Label) {
        self.end_arm(label);
        if let Some(inner) = self.constructs[label as usize].inner.take() {
            let mut handlers = self.constructs[label as usize].pending.clone();
            while let Some((block, arm)) = handlers.pop_if(|_| !self.to_tables) {
                self.body.push_for(inner, Instr::Catch(arm.tag));
                self.payload(arm)
                    .into_iter()
                    .rev()
                    .for_each(|it| self.body.push(Instr::LocalSet(it)));
                self.body.push(Instr::Br(block));
            }
            self.body.end(inner);
        }
        let (block, arm) =
            self.constructs[label as usize].pending.pop().expect("each arm has a block");
        self.body.push(Instr::Br(label));
        self.body.end(block);
        self.payload(arm).into_iter().for_each(|it| self.body.push(Instr::LocalGet(it)));
        let construct = &mut self.constructs[label as usize];
        if arm.is_rethrown {
            construct.exception = self.spare.pop().unwrap_or_else(|| self.body.local(EXNREF));
            self.caught.push((label, construct.exception));
            self.body.push(Instr::LocalSet(construct.exception));
        }
    }
}
