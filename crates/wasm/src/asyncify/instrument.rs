//! Makes one function able to unwind and rewind.
//!
//! ```text
//! block $unwind (result i64)
//!   block .. block  global.get $state  if  <restore>  global.get $site  br_table ..  end
//!   ..
//!   end  call $f  i64.const <site, mask>  global.get $state  br_if $unwind  drop
//!   ..
//!   return
//! end  <save>  <zeros>
//! ```

use super::Context;
use super::flow::{Flow, Region, Target, reshape};
use super::frame::Frame;
use super::helpers::{NARROW_MASK, Pair};
use super::shapes::shapes;
use crate::code::{BlockType, Code, Instr, Origin};
use crate::labelled::{FUNCTION, Label, Labelled, Line, lift_catch_arms};
use phial_ir::{Inst, Op, Type};

/// About the bytes of a comparison and its branch, where an entry of a `br_table` takes one.
const TEST_BYTES: u32 = 8;

pub(super) fn instrument(cx: &Context<'_>, func: usize) -> Result<Code, String> {
    let mut body = Labelled::new(cx.module, func);
    let params = cx.module.func_type(func as u32).params.len();
    body.remove_dead_code();
    let mut known = shapes(cx, func, &body);
    if known.iter().any(|shape| shape.has_site_in_catch) {
        lift_catch_arms(cx.module, &mut body, |label| known[label as usize].has_site_in_catch);
        body.remove_dead_code();
        known = shapes(cx, func, &body);
    }
    if known.iter().any(|shape| shape.has_site_in_catch) {
        return Err(
            "it may unwind in a `catch` that rethrows, and memory cannot hold an exception".into(),
        );
    }
    if !known[FUNCTION as usize].holds_site {
        return body.encode();
    }
    relax_locals(&mut body, params);
    let last = body.lines[body.lines.len() - 1].origin;
    let flow = reshape(cx, func, &mut body, &known)?;
    let mut frame = Frame::new(&body, &flow.sites)?;
    Writer { cx, body: &mut body, flow: &flow, frame: &frame }.write(func, last)?;
    // A debugger may look at a dead local, which only holds what it did if every site saves it.
    let mut code = body.encode()?;
    frame.always.sort_unstable();
    code.unbind(|local, _| frame.always.binary_search(&local).is_err());
    Ok(code)
}

/// Makes the locals nullable, as the ends of new blocks would make validation forget their writes.
fn relax_locals(body: &mut Labelled, params: usize) {
    let is_strict = |(local, ty): (usize, &Type)| local >= params && ty.is_non_null();
    let is_strict: Vec<bool> = body.locals.iter().enumerate().map(is_strict).collect();
    if !is_strict.contains(&true) {
        return;
    }
    for line in body.take_lines() {
        body.lines.push(line);
        if matches!(line.instr, Instr::LocalGet(it) | Instr::LocalTee(it) if is_strict[it as usize])
        {
            body.origin = line.origin;
            body.op(Op::RefAsNonNull, 0);
        }
    }
    body.locals[params..]
        .iter_mut()
        .filter(|ty| ty.is_non_null())
        .for_each(|ty| *ty = ty.with_null(true));
}

struct Writer<'a> {
    cx: &'a Context<'a>,
    body: &'a mut Labelled,
    flow: &'a Flow,
    frame: &'a Frame,
}

impl Writer<'_> {
    /// Adds all that the reshaped lines lack. `last` is the origin of the function's `end`.
    fn write(mut self, func: usize, last: Origin) -> Result<(), String> {
        let (mut lines, sites) = (self.body.take_lines(), &self.flow.sites);
        let results = &self.cx.module.func_type(func as u32).results;
        let has_word = self.word().is_some();
        let is_empty = !has_word && self.frame.always.is_empty();
        let is_gone = |line: &Line| matches!(line.instr, Instr::Nop);
        // With nothing to save, a function whose site comes last unwinds by itself.
        let returns = |line: &Line| is_gone(line) || matches!(line.instr, Instr::End);
        let checks = !is_empty || !lines[sites[0].call + 1..].iter().all(returns);
        self.body.origin = lines[0].origin;
        let ty = if has_word { BlockType::Value(Type::I64) } else { BlockType::Empty };
        let needs_block = checks && !(is_empty && results.is_empty());
        let unwind = if needs_block { self.body.open(Instr::Block(ty)) } else { FUNCTION };

        let mut regions = self.flow.regions.iter().enumerate().peekable();
        let mut calls = (0..).zip(sites).filter(|_| checks).peekable();
        for i in 0..lines.len() {
            if let Some((number, region)) = regions.next_if(|(_, region)| region.start == i) {
                let is_idle = matches!(&region.targets[..], [only] if lines[i..only.line].iter().all(is_gone));
                if is_idle {
                    lines[region.targets[0].line].instr = Instr::Nop;
                }
                self.start_region(region, is_idle, number == 0 && !is_empty);
            }
            self.body.origin = lines[i].origin;
            self.body.lines.extend(Some(lines[i]).filter(|line| !is_gone(line)));
            if let Some((number, _)) = calls.next_if(|(_, site)| site.call == i) {
                self.check(number, unwind);
            }
        }
        self.body.origin = last;
        if needs_block {
            if self.body.falls_through() {
                self.body.op(Op::Return, 0);
            }
            self.body.end(unwind);
            self.save();
            results.iter().try_for_each(|&ty| self.zero(ty))?;
        }
        self.body.end(FUNCTION);
        Ok(())
    }

    /// The helpers for the word that holds the site and its mask. A single site needs none.
    fn word(&self) -> Option<Pair> {
        let (helpers, sites) = (self.cx.helpers, self.flow.sites.len());
        let is_narrow = self.frame.masked.len() <= NARROW_MASK && sites <= 1 << (32 - NARROW_MASK);
        (sites > 1).then_some(if is_narrow { helpers.narrow } else { helpers.wide })
    }

    /// The saved locals in the order of the buffer, with their helpers.
    fn saved(&self) -> Vec<(u32, Pair)> {
        let pair = |local: u32, is_masked| {
            (local, self.cx.helpers.for_value(self.body.locals[local as usize], is_masked))
        };
        let always = self.frame.always.iter().map(|&local| pair(local, false));
        always.chain(self.frame.masked.iter().map(|&local| pair(local, true))).collect()
    }

    fn number(&mut self, ty: Type, bits: u64) {
        self.body.push(Instr::Op(Inst::number(ty, bits)));
    }

    /// Leaves for `unwind` if the call that has just returned is unwinding.
    fn check(&mut self, site: usize, unwind: Label) {
        let has_word = self.word().is_some();
        if has_word {
            self.number(
                Type::I64,
                (site as u64) << self.frame.masked.len() | self.frame.masks[site],
            );
        }
        self.body.op(Op::GlobalGet, self.cx.state);
        self.body.push(Instr::BrIf(unwind));
        if has_word {
            self.body.push(Instr::Drop);
        }
    }

    fn save(&mut self) {
        for (local, helpers) in self.saved() {
            self.body.push(Instr::LocalGet(local));
            self.body.op(Op::Call, helpers.save);
        }
        self.word().into_iter().for_each(|word| self.body.op(Op::Call, word.save));
    }

    fn restore(&mut self) {
        self.word().into_iter().for_each(|word| self.body.op(Op::Call, word.restore));
        for (local, helpers) in self.saved().into_iter().rev() {
            self.body.op(Op::Call, helpers.restore);
            self.body.push(Instr::LocalSet(local));
        }
    }

    fn zero(&mut self, ty: Type) -> Result<(), String> {
        match ty {
            _ if ty.is_non_null() => {
                return Err(
                    "it has no reference to return while it unwinds, and may not return null"
                        .into(),
                );
            }
            _ if ty.is_reference() => self.body.op(Op::RefNull, ty.heap()),
            Type::V128 => self.body.push(Instr::Vector(Op::V128Const, [0; 16])),
            _ => self.number(ty, 0),
        }
        Ok(())
    }

    /// Opens a region's blocks and sends a rewinding on, unless its one target comes first anyway.
    fn start_region(&mut self, region: &Region, is_idle: bool, restores: bool) {
        for &(label, ty) in region.blocks[is_idle.into()..].iter().rev() {
            self.body.push_for(label, Instr::Block(ty));
        }
        if is_idle && !restores {
            return;
        }
        self.body.op(Op::GlobalGet, self.cx.state);
        if let ([only], false) = (&region.targets[..], restores) {
            return self.body.push(Instr::BrIf(only.label));
        }
        let rewinding = self.body.open(Instr::If(BlockType::Empty));
        if restores {
            self.restore();
        }
        if !is_idle {
            self.dispatch(&region.targets);
        }
        self.body.end(rewinding);
    }

    fn dispatch(&mut self, targets: &[Target]) {
        let (first, last) = (&targets[0], &targets[targets.len() - 1]);
        // A table repeats a nested region's label for each of its sites.
        if last.first_site - first.first_site >= TEST_BYTES * (targets.len() as u32 - 1) {
            for pair in targets.windows(2) {
                self.body.op(Op::GlobalGet, self.cx.helpers.site);
                self.number(Type::I32, pair[1].first_site.into());
                self.body.op(Op::I32LtU, 0);
                self.body.push(Instr::BrIf(pair[0].label));
            }
            return self.body.push(Instr::Br(last.label));
        }
        self.body.op(Op::GlobalGet, self.cx.helpers.site);
        // A few entries that are never taken are shorter than a subtraction.
        let base = if first.first_site > 3 { first.first_site } else { 0 };
        if base > 0 {
            self.number(Type::I32, base.into());
            self.body.op(Op::I32Sub, 0);
        }
        let mut labels = Vec::new();
        for pair in targets.windows(2) {
            labels.resize((pair[1].first_site - base) as usize, pair[0].label);
        }
        labels.push(last.label);
        self.body.br_table(labels);
    }
}
