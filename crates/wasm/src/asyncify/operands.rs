//! Follows the operand stack through straight code, and empties it where a rewinding must arrive.
//!
//! ```text
//! local.get $a  call $g  i32.const 1  call $f     =>     call $g  local.set $t
//!                                                        <resume>
//!                                                        local.get $a  local.get $t  i32.const 1  call $f
//! ```
//!
//! An operand that is made of locals and constants is just computed later. Any other waits in a local.

use crate::code::Instr;
use crate::labelled::{Labelled, Line};
use crate::limits::MAX_WAITING_OPERANDS;
use crate::module::Module;
use crate::types::{address_type, unpacked, value_type};
use phial_ir::{Inst, Op, Type};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Why a function that keeps a reference cannot be instrumented.
pub(super) const KEEPS_REFERENCE: &str =
    "it keeps a reference across a call that may unwind, and memory cannot hold one";

/// The lines that put an operand back on the stack.
pub(super) type Recipe = SmallVec<[Line; 1]>;

/// Where an operand comes from.
#[derive(Clone, Copy)]
enum Source {
    Opaque,
    /// These lines, which have no effect and read only locals.
    Pure {
        start: usize,
        end: usize,
    },
    /// The `local.tee` on this line.
    Tee(usize),
    /// The read on this line of the local that it has waited in.
    Waited(usize),
}

#[derive(Clone, Copy)]
struct Operand {
    /// `ANY` for a reference whose exact type is not known.
    ty: Type,
    source: Source,
}

/// The stack of the innermost construct, and the code so far.
pub(super) struct Operands<'a> {
    module: &'a Module<'a>,
    pub body: &'a mut Labelled,
    stack: Vec<Operand>,
    /// How many operands of the constructs around it have been set aside.
    pub base: usize,
    /// For each local of the function's own, the line after its last write.
    written: Vec<usize>,
    /// The local in which an operand waits, by its height and its type.
    waiting: FxHashMap<(usize, Type), u32>,
    /// How many lines have been set aside.
    work: usize,
}

impl<'a> Operands<'a> {
    pub fn new(module: &'a Module<'a>, body: &'a mut Labelled) -> Operands<'a> {
        let (written, waiting) = (vec![0; body.locals.len()], FxHashMap::default());
        Operands { module, body, stack: Vec::new(), base: 0, written, waiting, work: 0 }
    }

    pub fn len(&self) -> usize {
        self.stack.len()
    }

    pub fn pop(&mut self, count: usize) {
        self.stack.truncate(self.stack.len() - count);
    }

    /// Notes values that are on the stack, however they came there.
    pub fn push(&mut self, types: &[Type]) {
        self.stack.extend(types.iter().map(|&ty| Operand { ty, source: Source::Opaque }));
    }

    /// Gives the operands beneath the top `above` the types that they are passed as.
    pub fn declare(&mut self, types: &[Type], above: usize) {
        let operands = self.stack.iter_mut().rev().skip(above);
        operands.zip(types.iter().rev()).for_each(|(operand, &ty)| operand.ty = ty);
    }

    /// Keeps the top operands where they are, since a branch carries them.
    pub fn carry(&mut self, count: usize) {
        for operand in self.stack.iter_mut().rev().take(count) {
            let ty = if operand.ty.is_reference() { Type::ANY } else { operand.ty };
            *operand = Operand { ty, source: Source::Opaque };
        }
    }

    /// Appends a line whose effect on the stack is the caller's concern.
    #[inline]
    pub fn copy(&mut self, line: Line) {
        self.body.lines.push(line);
        if let Instr::LocalSet(local) | Instr::LocalTee(local) = line.instr {
            self.written[local as usize] = self.body.lines.len();
        }
    }

    /// Appends a line of straight code that does not end it.
    #[inline]
    pub fn append(&mut self, line: Line) {
        let here = self.body.lines.len();
        self.copy(line);
        let local = |local: u32, source| Operand { ty: self.body.locals[local as usize], source };
        match line.instr {
            Instr::LocalGet(index) if index as usize >= self.written.len() => {
                self.stack.push(local(index, Source::Waited(here)));
            }
            Instr::LocalGet(index) => {
                self.stack.push(local(index, Source::Pure { start: here, end: here + 1 }));
            }
            Instr::LocalTee(index) => {
                self.stack.pop();
                self.stack.push(local(index, Source::Tee(here)));
            }
            Instr::Op(inst) => self.operator(&inst, here),
            Instr::Vector(op, _) => self.operator(&Inst::plain(op), here),
            _ => self.pop(1),
        }
    }

    #[inline]
    fn operator(&mut self, inst: &Inst, here: usize) {
        let (count, callee) = self.module.operands(inst);
        let first = self.stack.len() - count;
        // Computing it later would make a reference that it reads live across the call.
        let adjoin = |next: usize, operand: &Operand| match operand.source {
            Source::Pure { start, end } if end == next && !operand.ty.is_reference() => Some(start),
            _ => None,
        };
        let start = self.stack[first..].iter().rev().try_fold(here, adjoin);
        let source = match start.filter(|_| inst.effects.is_empty()) {
            Some(start) => Source::Pure { start, end: here + 1 },
            None => Source::Opaque,
        };
        let ty = self.result_type(inst, first);
        self.stack.truncate(first);
        match (callee, inst.op) {
            (Some(callee), _) => self.push(&callee.results),
            (_, Op::I64Add128 | Op::I64Sub128 | Op::I64MulWideS | Op::I64MulWideU) => {
                self.push(&[Type::I64; 2]);
            }
            _ => self.stack.extend((ty != Type::VOID).then_some(Operand { ty, source })),
        }
    }

    /// The type of an operator's one result. Its operands start at `first`.
    #[inline]
    fn result_type(&self, inst: &Inst, first: usize) -> Type {
        use Op::*;
        let (module, index) = (self.module, inst.index() as usize);
        match inst.op {
            _ if inst.ty != Type::ANY => inst.ty,
            Select => self.stack[first].ty,
            GlobalGet => value_type(module.globals[index].ty.content_type),
            MemorySize | MemoryGrow => address_type(module.memories[index].memory64),
            TableSize | TableGrow => address_type(module.tables[index].ty.table64),
            StructGet | StructGetS | StructGetU | ArrayGet | ArrayGetS | ArrayGetU => {
                unpacked(module.types[index].fields()[inst.second_index() as usize].element_type)
            }
            _ => Type::ANY,
        }
    }

    /// Empties the stack, and gives a recipe for each operand from the bottom up. With `for_long`,
    /// the recipes hold whatever locals are written before they are used.
    pub fn set_aside(&mut self, for_long: bool) -> Result<Vec<Recipe>, String> {
        let mut recipes = Vec::with_capacity(self.stack.len());
        while let Some(Operand { ty, source }) = self.stack.pop() {
            let holds = |local: u32, line| !for_long && self.written[local as usize] <= line;
            let lines = &mut self.body.lines;
            let recipe: Recipe = match source {
                Source::Waited(line) => {
                    let instr = std::mem::replace(&mut lines[line].instr, Instr::Nop);
                    smallvec![Line { instr, ..lines[line] }]
                }
                Source::Pure { start, end } => {
                    let lines = &mut self.body.lines[start..end];
                    let is_stale = |line: &Line| matches!(line.instr, Instr::LocalGet(it) if !holds(it, start));
                    if lines.iter().any(is_stale) {
                        self.store(ty)?
                    } else {
                        let recipe = Recipe::from_slice(lines);
                        lines.iter_mut().for_each(|line| line.instr = Instr::Nop);
                        recipe
                    }
                }
                Source::Tee(line)
                    if let Instr::LocalTee(local) = lines[line].instr
                        && holds(local, line + 1) =>
                {
                    lines[line].instr = Instr::LocalSet(local);
                    smallvec![Line { instr: Instr::LocalGet(local), ..lines[line] }]
                }
                _ => self.store(ty)?,
            };
            self.work += recipe.len();
            recipes.push(recipe);
        }
        if self.work > MAX_WAITING_OPERANDS {
            return Err(format!(
                "operands wait across its calls more than {MAX_WAITING_OPERANDS} times"
            ));
        }
        recipes.reverse();
        Ok(recipes)
    }

    /// Moves the operand that was on top to its local.
    fn store(&mut self, ty: Type) -> Result<Recipe, String> {
        if ty == Type::ANY || ty.is_non_null() {
            return Err(KEEPS_REFERENCE.into());
        }
        let slot = self.waiting.entry((self.base + self.stack.len(), ty));
        let local = *slot.or_insert_with(|| self.body.local(ty));
        self.body.push(Instr::LocalSet(local));
        let set = self.body.lines[self.body.lines.len() - 1];
        Ok(smallvec![Line { instr: Instr::LocalGet(local), ..set }])
    }

    /// Puts operands back, at the heights that they had.
    pub fn restore(&mut self, recipes: &[Recipe]) {
        recipes.iter().flatten().for_each(|&line| self.append(Line { view: None, ..line }));
    }
}
