//! A body as a list of instructions whose labels are names, not depths, so that constructs can be
//! added and moved without renumbering the branches that cross them.

mod arms;

pub(crate) use arms::{lift_catch_arms, to_try_tables};

use crate::code::{BlockType, Catch, Code, Decoder, Encoder, Instr, Mark, Origin, View};
use crate::limits::MAX_LOCALS;
use crate::module::Module;
use phial_ir::{Inst, Op, Type};
use rustc_hash::FxHashMap;

/// The name of a construct. Each is opened once.
pub(crate) type Label = u32;

/// The label of the function itself.
pub(crate) const FUNCTION: Label = 0;

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line {
    /// Its depths are [`Label`]s, and its lists are empty.
    pub instr: Instr<'static>,
    /// The construct that it opens, continues or ends; for a `br_table`, the index of its list.
    pub label: Label,
    pub origin: Origin,
    /// For a branch, whether it is likely to be taken.
    pub hint: Option<bool>,
    /// The mark of the old code that says where its variables are, unless the line is new or has moved.
    pub view: Option<u32>,
}

/// A body with its last `end`.
pub(crate) struct Labelled {
    pub lines: Vec<Line>,
    /// The type of each parameter and local.
    pub locals: Vec<Type>,
    /// The labels of each `br_table`, the default last.
    pub tables: Vec<Vec<Label>>,
    /// The clauses of each `try_table`.
    pub clauses: FxHashMap<Label, Vec<Catch>>,
    pub label_count: u32,
    /// The origin that new lines get.
    pub origin: Origin,
    params: usize,
    marks: Vec<Mark>,
}

impl Line {
    /// The type of the construct that this opens, if it opens one.
    #[inline]
    pub fn opens(&self) -> Option<BlockType> {
        use Instr::*;
        match self.instr {
            Block(ty) | Loop(ty) | If(ty) | Try(ty) | TryTable(ty, _) => Some(ty),
            _ => None,
        }
    }

    #[inline]
    pub fn closes(&self) -> bool {
        matches!(self.instr, Instr::End | Instr::Delegate(_))
    }

    /// Whether control never goes on from here to the next line.
    #[inline]
    pub fn leaves(&self) -> bool {
        match self.instr {
            Instr::Op(inst) => inst.op.is_terminator(),
            instr => matches!(instr, Instr::Br(_) | Instr::BrTable(_) | Instr::Rethrow(_)),
        }
    }
}

impl Labelled {
    pub fn new(module: &Module<'_>, func: usize) -> Labelled {
        let code = &module.body(func).code;
        let (bytes, marks) = (&code.bytes, code.marks.clone());
        let (mut decoder, mut locals) =
            (Decoder::new(bytes), module.func_type(func as u32).params.clone());
        let params = locals.len();
        for (count, ty) in decoder.locals() {
            locals.resize(locals.len() + count as usize, ty);
        }
        let (lines, (tables, clauses)) = (Vec::with_capacity(bytes.len() / 2), Default::default());
        let mut body = Labelled {
            lines,
            locals,
            tables,
            clauses,
            label_count: 1,
            origin: Origin::NONE,
            params,
            marks,
        };
        let mut open = vec![FUNCTION];
        while !decoder.is_done() {
            let (offset, line) = (decoder.position(), body.lines.len());
            body.read(decoder.next(), &mut open);
            let view = code.marks.partition_point(|it| it.offset as usize <= offset).checked_sub(1);
            if let (Some(view), Some(line)) = (view, body.lines.get_mut(line)) {
                let mark = &code.marks[view];
                (line.origin, line.view) = (mark.origin, Some(view as u32));
                line.hint = mark.hint.filter(|_| mark.offset as usize == offset);
            }
        }
        body
    }

    #[inline(always)]
    fn read(&mut self, instr: Instr<'_>, open: &mut Vec<Label>) {
        use Instr::*;
        let name = |depth: u32| open[open.len() - 1 - depth as usize];
        let named = match instr {
            Op(inst) => Op(inst),
            Vector(op, bytes) => Vector(op, bytes),
            Nop => return,
            Drop => Drop,
            LocalGet(local) => LocalGet(local),
            LocalSet(local) => LocalSet(local),
            LocalTee(local) => LocalTee(local),
            Br(depth) => Br(name(depth)),
            BrIf(depth) => BrIf(name(depth)),
            BrOn(inst, depth) => BrOn(inst, name(depth)),
            Rethrow(depth) => Rethrow(name(depth)),
            BrTable(depths) => return self.br_table(depths.iter().map(|&d| name(d)).collect()),
            Block(ty) => return open.push(self.open(Block(ty))),
            Loop(ty) => return open.push(self.open(Loop(ty))),
            If(ty) => return open.push(self.open(If(ty))),
            Try(ty) => return open.push(self.open(Try(ty))),
            TryTable(ty, clauses) => {
                let named = |it: &self::Catch| self::Catch { label: name(it.label), ..*it };
                let (clauses, label) = (clauses.iter().map(named).collect(), self.label());
                self.try_table(ty, label, clauses);
                return open.push(label);
            }
            Else => return self.push_for(name(0), Else),
            Catch(tag) => return self.push_for(name(0), Catch(tag)),
            End | Delegate(_) => {
                let end = if let Delegate(depth) = instr { Delegate(name(depth + 1)) } else { End };
                return self.push_for(open.pop().expect("the code was validated"), end);
            }
        };
        self.push(named);
    }

    /// Takes the lines out, to be put back with changes.
    pub fn take_lines(&mut self) -> Vec<Line> {
        let room = Vec::with_capacity(self.lines.len() + self.lines.len() / 2);
        std::mem::replace(&mut self.lines, room)
    }

    /// Whether control may run on past the last line so far.
    pub fn falls_through(&self) -> bool {
        !self.lines.last().is_some_and(Line::leaves)
    }

    /// Removes what follows a line that leaves, up to the end of its arm.
    pub fn remove_dead_code(&mut self) {
        // In dead code, how many of its own constructs are open.
        let mut dead: Option<u32> = None;
        self.lines.retain(|line| {
            let ends_arm = line.closes() || matches!(line.instr, Instr::Else | Instr::Catch(_));
            match dead {
                Some(depth) if depth > 0 || !ends_arm => {
                    dead =
                        Some(depth + u32::from(line.opens().is_some()) - u32::from(line.closes()));
                    false
                }
                _ => {
                    dead = line.leaves().then_some(0);
                    true
                }
            }
        });
    }

    /// A name for a new construct.
    pub fn label(&mut self) -> Label {
        self.label_count += 1;
        self.label_count - 1
    }

    /// Declares a local.
    pub fn local(&mut self, ty: Type) -> u32 {
        self.locals.push(ty);
        self.locals.len() as u32 - 1
    }

    #[inline]
    pub fn push(&mut self, instr: Instr<'static>) {
        self.push_for(FUNCTION, instr);
    }

    /// Appends an instruction that opens, continues or ends the construct `label`.
    #[inline]
    pub fn push_for(&mut self, label: Label, instr: Instr<'static>) {
        self.lines.push(Line { instr, label, origin: self.origin, hint: None, view: None });
    }

    /// Appends an operator with one index, or with 0 for none.
    pub fn op(&mut self, op: Op, index: u32) {
        self.push(Instr::Op(Inst::new(op, op.info().result, index.into())));
    }

    /// Opens a new construct.
    pub fn open(&mut self, instr: Instr<'static>) -> Label {
        let label = self.label();
        self.push_for(label, instr);
        label
    }

    pub fn end(&mut self, label: Label) {
        self.push_for(label, Instr::End);
    }

    pub fn br_table(&mut self, labels: Vec<Label>) {
        self.push_for(self.tables.len() as u32, Instr::BrTable(&[]));
        self.tables.push(labels);
    }

    pub fn try_table(&mut self, ty: BlockType, label: Label, clauses: Vec<Catch>) {
        self.clauses.insert(label, clauses);
        self.push_for(label, Instr::TryTable(ty, &[]));
    }

    /// The code, unless it has more locals than engines take.
    pub fn encode(&self) -> Result<Code, String> {
        let mut out = Encoder::with_capacity(self.lines.len() * 2);
        let groups = self.locals[self.params..].chunk_by(|a, b| a == b);
        out.locals(&groups.map(|group| (group.len() as u32, group[0])).collect::<Vec<_>>());
        let (mut levels, mut level) = (vec![0; self.label_count as usize], 0u32);
        let mut serial = 0;
        for line in &self.lines {
            use Instr::*;
            if !self.marks.is_empty() {
                let mut mark = Mark { hint: line.hint, serial, ..Mark::at(line.origin) };
                if let Some(old) = line.view.map(|view| &self.marks[view as usize]) {
                    (serial, mark.serial) = (old.serial, old.serial);
                    mark.view = View { has_stack: false, ..old.view.clone() };
                }
                out.mark(mark);
            }
            let depth = |label: Label| level - levels[label as usize];
            match line.instr {
                Br(label) => out.instr(Br(depth(label))),
                BrIf(label) => out.instr(BrIf(depth(label))),
                BrOn(inst, label) => out.instr(BrOn(inst, depth(label))),
                Rethrow(label) => out.instr(Rethrow(depth(label))),
                Delegate(label) => out.instr(Delegate(depth(label) - 1)),
                BrTable(_) => {
                    let labels = self.tables[line.label as usize].iter();
                    out.instr(BrTable(&labels.map(|&label| depth(label)).collect::<Vec<_>>()));
                }
                TryTable(ty, _) => {
                    let by_depth = |it: &self::Catch| self::Catch { label: depth(it.label), ..*it };
                    let clauses: Vec<_> = self.clauses[&line.label].iter().map(by_depth).collect();
                    out.instr(TryTable(ty, &clauses));
                }
                instr => out.instr(instr),
            }
            if line.opens().is_some() {
                level += 1;
                levels[line.label as usize] = level;
            } else if line.closes() {
                level = level.saturating_sub(1);
            }
        }
        if self.locals.len() > MAX_LOCALS {
            return Err(format!("it would have more than {MAX_LOCALS} locals"));
        }
        Ok(out.finish())
    }
}
