//! Reshapes a body so that a branch can reach each call that may unwind, here called a site.
//!
//! ```text
//! A                              block  block  <dispatch>
//! if  B  call $f  end      =>      A  i32.eqz  br_if 1  B
//! C                              end  call $f  end  C
//! ```
//!
//! A `block` or `if` around a site becomes a block that opens where its region starts. A region is the
//! function, a loop or the body of a try, which can only be entered at the top. So loops stay
//! reducible, and normal running pays for one test at the top of each region.

use super::Context;
use super::operands::{Operands, Recipe};
use super::shapes::Shape;
use crate::code::{BlockType, Instr};
use crate::labelled::{FUNCTION, Label, Labelled, Line};
use phial_ir::{Inst, Op, Type};
use std::ops::Range;

/// A call that may unwind, by its lines.
pub(super) struct Site {
    /// The `end` that a rewinding arrives at.
    pub resume: usize,
    /// The arguments that may be anything in a rewinding, as the callee restores its own locals.
    pub ignored: Range<usize>,
    pub call: usize,
}

/// Where a region's dispatch sends the sites from `first_site` on.
pub(super) struct Target {
    pub first_site: u32,
    pub label: Label,
    /// The line of the label's `end`.
    pub line: usize,
}

#[derive(Default)]
pub(super) struct Region {
    /// The line before which its blocks open.
    pub start: usize,
    /// Those blocks, in the order of their ends.
    pub blocks: Vec<(Label, BlockType)>,
    pub targets: Vec<Target>,
}

/// The reshaped lines lack the starts of their regions' blocks, and a `nop` is a line that has gone.
#[derive(Default)]
pub(super) struct Flow {
    pub sites: Vec<Site>,
    /// In the order of their starts.
    pub regions: Vec<Region>,
}

/// An open construct that holds a site.
struct Frame {
    ty: BlockType,
    is_region: bool,
    /// The operands beneath it.
    beneath: Vec<Recipe>,
    /// For an `if`: the block that ends at its `else`, and its parameters.
    otherwise: Option<(Label, Vec<Recipe>)>,
}

struct Reshaper<'a> {
    cx: &'a Context<'a>,
    func: usize,
    shapes: &'a [Shape],
    stack: Operands<'a>,
    frames: Vec<Frame>,
    flow: Flow,
    /// The indices of the open regions.
    regions: Vec<usize>,
}

/// The body must have no dead code, and no site in a `catch`.
pub(super) fn reshape(
    cx: &Context<'_>,
    func: usize,
    body: &mut Labelled,
    shapes: &[Shape],
) -> Result<Flow, String> {
    let old = body.take_lines();
    let (stack, (frames, flow, regions)) = (Operands::new(cx.module, body), Default::default());
    let mut reshaper = Reshaper { cx, func, shapes, stack, frames, flow, regions };
    reshaper.start_region();
    // The last `end` is put back after the code that saves the frame.
    let mut lines = old[..old.len() - 1].iter().copied();
    while let Some(line) = lines.next() {
        reshaper.line(line, &mut lines)?;
    }
    Ok(reshaper.flow)
}

impl Reshaper<'_> {
    #[inline]
    fn line(&mut self, line: Line, rest: &mut impl Iterator<Item = Line>) -> Result<(), String> {
        self.stack.body.origin = line.origin;
        let (module, shapes) = (self.cx.module, self.shapes);
        match (line.instr, line.opens()) {
            (Instr::Op(inst), _) if self.cx.reach.unwinds(self.func, &inst) => {
                self.site(line, &inst)?
            }
            (_, Some(ty)) if shapes[line.label as usize].holds_site => self.open(line, ty)?,
            (instr, Some(ty)) => {
                let (params, results) = module.signature(&ty);
                self.stack.pop(params.len() + usize::from(matches!(instr, Instr::If(_))));
                let end = self.copy_to_end(line, rest);
                self.stack.copy(end);
                self.stack.push(results);
            }
            (Instr::Catch(_), _) => {
                let end = self.copy_to_end(line, rest);
                self.close(end)?;
            }
            (Instr::End | Instr::Delegate(_), _) => self.close(line)?,
            (Instr::Else, _) => self.otherwise(line.label),
            (Instr::BrIf(label) | Instr::BrOn(_, label), _) => {
                self.stack.pop(1);
                self.stack.carry(shapes[label as usize].arity);
                self.stack.copy(line);
                if matches!(line.instr, Instr::BrOn(inst, _) if inst.op != Op::BrOnNonNull) {
                    self.stack.push(&[Type::ANY]);
                }
            }
            _ if line.leaves() => self.stack.copy(line),
            _ => self.stack.append(line),
        }
        Ok(())
    }

    /// Copies from `first` up to the end of its construct, and gives that.
    fn copy_to_end(&mut self, first: Line, rest: &mut impl Iterator<Item = Line>) -> Line {
        let mut line = first;
        while !(line.closes() && line.label == first.label) {
            self.stack.copy(line);
            line = rest.next().expect("every construct ends");
        }
        line
    }

    fn here(&self) -> usize {
        self.stack.body.lines.len()
    }

    fn start_region(&mut self) {
        self.regions.push(self.flow.regions.len());
        self.flow.regions.push(Region { start: self.here(), ..Region::default() });
    }

    fn region(&mut self) -> &mut Region {
        &mut self.flow.regions[self.regions[self.regions.len() - 1]]
    }

    /// Ends a block that opens at the start of the region.
    fn end_block(&mut self, label: Label, ty: BlockType) {
        self.region().blocks.push((label, ty));
        self.stack.body.end(label);
    }

    /// Makes the dispatch send the next site here, and any that follow until the next target.
    fn add_target(&mut self) {
        let (first_site, label) = (self.flow.sites.len() as u32, self.stack.body.label());
        let target = Target { first_site, label, line: self.here() };
        self.region().targets.push(target);
        self.end_block(label, BlockType::Empty);
    }

    fn site(&mut self, line: Line, inst: &Inst) -> Result<(), String> {
        if inst.op.is_terminator() {
            return Err(format!("its `{}` may unwind, and leaves no frame to rewind", inst.op));
        }
        let (count, callee) = self.cx.module.operands(inst);
        let params = &callee.expect("a site is a call").params;
        self.stack.declare(params, count - params.len());
        let recipes = self.stack.set_aside(false)?;
        let resume = self.here();
        self.add_target();
        let ignores = inst.op == Op::Call && self.cx.reach.has_sites(inst.index() as usize);
        let (needed, ignored) = recipes.split_at(recipes.len() - if ignores { count } else { 0 });
        self.stack.restore(needed);
        let start = self.here();
        self.stack.restore(ignored);
        self.flow.sites.push(Site { resume, ignored: start..self.here(), call: self.here() });
        self.stack.append(line);
        Ok(())
    }

    fn open(&mut self, line: Line, ty: BlockType) -> Result<(), String> {
        let types = self.cx.module.signature(&ty).0;
        let is_if = matches!(line.instr, Instr::If(_));
        self.stack.declare(types, is_if.into());
        let (mut beneath, mut condition) = (Vec::new(), None);
        if self.stack.len() > usize::from(is_if) {
            beneath = self.stack.set_aside(true)?;
            condition = beneath.pop_if(|_| is_if);
        }
        let params = beneath.split_off(beneath.len() - types.len());
        self.stack.base += beneath.len();
        let is_region = !is_if && !matches!(line.instr, Instr::Block(_));
        let mut frame = Frame { ty, is_region, beneath, otherwise: None };
        if is_region {
            self.add_target();
            self.stack.restore(&params);
            self.stack.copy(line);
            // The locals that the parameters waited in may hold restored values by now.
            let carriers: Vec<u32> = types.iter().map(|&ty| self.stack.body.local(ty)).collect();
            carriers.iter().rev().for_each(|&local| self.stack.body.push(Instr::LocalSet(local)));
            self.start_region();
            carriers.iter().for_each(|&local| self.stack.body.push(Instr::LocalGet(local)));
            self.stack.carry(types.len());
        } else if !is_if {
            self.stack.restore(&params);
        } else if self.shapes[line.label as usize].has_else {
            let otherwise = self.stack.body.label();
            self.branch_unless(condition, otherwise, line.hint);
            self.stack.restore(&params);
            frame.otherwise = Some((otherwise, params));
        } else {
            self.stack.restore(&params);
            self.branch_unless(condition, line.label, line.hint);
            self.stack.carry(types.len());
        }
        self.frames.push(frame);
        Ok(())
    }

    /// Branches if the condition is zero. It is on the stack unless it has been set aside.
    fn branch_unless(&mut self, condition: Option<Recipe>, label: Label, hint: Option<bool>) {
        self.stack.restore(condition.as_slice());
        self.stack.pop(1);
        let body = &mut *self.stack.body;
        match body.lines.last_mut().map(|line| &mut line.instr) {
            Some(last @ Instr::Op(Inst { op: Op::I32Eqz, .. })) => *last = Instr::Nop,
            Some(Instr::Op(test)) if let Some(negated) = test.op.info().negated => {
                test.op = negated
            }
            _ => body.op(Op::I32Eqz, 0),
        }
        let (instr, hint) = (Instr::BrIf(label), hint.map(|is_likely| !is_likely));
        body.lines.push(Line { instr, label: FUNCTION, origin: body.origin, hint, view: None });
    }

    fn otherwise(&mut self, label: Label) {
        let frame = self.frames.last_mut().and_then(|frame| frame.otherwise.take());
        let (block, params) = frame.expect("an `if` is open");
        if self.stack.body.falls_through() {
            self.stack.body.push(Instr::Br(label));
        }
        self.stack.pop(self.stack.len());
        self.end_block(block, BlockType::Empty);
        self.stack.restore(&params);
    }

    fn close(&mut self, line: Line) -> Result<(), String> {
        let Frame { ty, is_region, beneath, .. } = self.frames.pop().expect("a construct is open");
        if is_region {
            self.regions.pop();
            self.stack.copy(line);
        } else {
            self.end_block(line.label, self.cx.without_params(ty));
        }
        self.stack.pop(self.stack.len());
        self.stack.push(self.cx.module.signature(&ty).1);
        if !beneath.is_empty() {
            let results = self.stack.set_aside(false)?;
            self.stack.base -= beneath.len();
            self.stack.restore(&beneath);
            self.stack.restore(&results);
        }
        Ok(())
    }
}
