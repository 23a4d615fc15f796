//! Turns a body into tokens.

use super::cursor::MAX_LEN;
use super::token::{Kind, Number, Token};
use crate::calls::Levels;
use crate::code::{BlockType, Decoder, Instr};
use crate::module::Module;
use crate::types::value_type;
use phial_ir::{Inst, Op, Type};
use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash};

#[inline]
fn wide_hash(value: impl Hash) -> u32 {
    FxBuildHasher.hash_one(value) as u32
}

#[inline]
fn hash(value: impl Hash) -> u16 {
    (wide_hash(value) >> 10) as u16
}

/// An open construct.
struct Frame {
    opener: u32,
    ty: BlockType,
    /// How many values a branch to it carries.
    arity: usize,
    /// The height of the stack beneath its parameters.
    height: usize,
    /// The sum of the hashes before it.
    sum: u32,
    /// Whether it opens in unreachable code.
    is_dead: bool,
}

/// Reads one body after another, into the same buffers.
pub(super) struct Reader<'m> {
    module: &'m Module<'m>,
    levels: &'m Levels,
    func: usize,
    /// The type of each local.
    pub locals: Vec<Type>,
    /// The last access of each local.
    accesses: Vec<u32>,
    /// The first token stands for the opening of the body, and the last for its `end`.
    pub tokens: Vec<Token>,
    /// The tokens that call, branch, or start or end an arm.
    pub turns: Vec<u32>,
    frames: Vec<Frame>,
    stack: Vec<Number>,
    /// Each `br_table` and `try_table` with each of its labels, as a depth outside it.
    pub targets: Vec<(u32, u32)>,
    /// The token that opens the first loop.
    pub first_loop: Option<u32>,
    /// Unreachable code has no definite stack, so it is pinned.
    is_dead: bool,
    /// The sum of the hashes so far.
    sum: u32,
    last_pinned: u32,
}

impl<'m> Reader<'m> {
    pub fn new(module: &'m Module<'m>, levels: &'m Levels) -> Self {
        let (locals, accesses, tokens, turns, frames, stack, targets) = Default::default();
        let (func, first_loop, is_dead, sum, last_pinned) = Default::default();
        Reader {
            module,
            levels,
            func,
            locals,
            accesses,
            tokens,
            turns,
            frames,
            stack,
            targets,
            first_loop,
            is_dead,
            sum,
            last_pinned,
        }
    }

    /// Replaces the tokens by those of another function.
    pub fn read_body(&mut self, func: usize) {
        let mut decoder = Decoder::new(&self.module.body(func).code.bytes);
        self.locals.clone_from(&self.module.func_type(func as u32).params);
        for (count, ty) in decoder.locals() {
            self.locals.resize(self.locals.len() + count as usize, ty);
        }
        self.accesses.clear();
        self.accesses.resize(self.locals.len(), 0);
        self.tokens.clear();
        self.turns.clear();
        self.targets.clear();
        (self.func, self.first_loop, self.is_dead) = (func, None, false);
        (self.sum, self.last_pinned) = (0, 0);

        let mut first = Token::BLANK;
        self.open(&mut first, Kind::Block, BlockType::Func(self.module.funcs[func].ty));
        (first.pops, first.pushes) = (Token::PINNED, 0);
        self.tokens.push(first);
        self.stack.clear();
        while !decoder.is_done() {
            let offset = decoder.position();
            self.read(offset, decoder.next());
        }
    }

    /// Every step of this is inlined, so that the token is put together in registers.
    #[inline(always)]
    fn read(&mut self, offset: usize, instr: Instr<'_>) {
        let (mut token, index) = (Token::BLANK, self.tokens.len() as u32);
        let t = &mut token;
        let mut is_pinned = self.is_dead;
        match instr {
            Instr::Op(inst) => is_pinned |= self.operator(t, &inst),
            Instr::Vector(op, bytes) => {
                self.operator(t, &Inst::plain(op));
                t.hash = hash((op, bytes));
            }
            Instr::LocalGet(local) => _ = self.access(t, Kind::Get, local, 0, 1),
            // Validation wants to see a non-nullable local set where it is read.
            Instr::LocalSet(local) => {
                is_pinned |= self.access(t, Kind::Set, local, 1, 0).is_non_null();
            }
            Instr::LocalTee(local) => {
                is_pinned |= self.access(t, Kind::Set, local, 1, 1).is_non_null();
            }
            Instr::Nop => {}
            Instr::Drop => self.apply(t, 1, &[]),
            Instr::Block(ty) => self.open(t, Kind::Block, ty),
            Instr::Loop(ty) => self.open(t, Kind::Loop, ty),
            Instr::If(ty) => self.open(t, Kind::If, ty),
            Instr::Try(ty) | Instr::TryTable(ty, _) => {
                if let Instr::TryTable(_, catches) = instr {
                    self.targets.extend(catches.iter().map(|catch| (index, catch.label)));
                }
                self.open(t, Kind::Try, ty);
                is_pinned = true;
            }
            Instr::End => {
                self.end_arm(t, Instr::End);
                is_pinned = self.is_dead;
            }
            Instr::Else | Instr::Catch(_) | Instr::Delegate(_) => {
                self.end_arm(t, instr);
                is_pinned = self.is_dead;
            }
            Instr::Br(depth) => self.branch(t, Kind::Br, depth),
            Instr::BrIf(depth) => self.branch(t, Kind::BrIf, depth),
            Instr::BrTable(depths) => {
                let mut distinct = depths.to_vec();
                distinct.sort_unstable();
                distinct.dedup();
                self.targets.extend(distinct.iter().map(|&depth| (index, depth)));
                self.branch(t, Kind::BrTable, distinct.last().copied().unwrap_or(0));
                t.hash = hash(depths);
            }
            Instr::BrOn(inst, depth) => {
                // What stays on the stack is a reference, as what was there.
                self.branch(t, Kind::BrIf, depth);
                self.apply(t, 0, &[Type::ANY][..usize::from(inst.op != Op::BrOnNonNull)]);
                is_pinned = true;
            }
            Instr::Rethrow(_) => {
                self.turn(t, Kind::Abort);
                is_pinned = true;
            }
        }
        t.place(offset, self.stack.last().copied().unwrap_or(Number::NONE));
        if is_pinned {
            (t.pops, self.last_pinned) = (Token::PINNED, index);
        }
        self.sum = self.sum.wrapping_add(t.hash.into());
        self.tokens.push(token);
    }

    /// Gives the token a kind that is among the `turns`.
    #[inline(always)]
    fn turn(&mut self, t: &mut Token, kind: Kind) {
        t.kind = kind;
        self.turns.push(self.tokens.len() as u32);
        self.is_dead |= matches!(kind, Kind::Br | Kind::BrTable | Kind::Abort);
    }

    /// As [`Reader::apply`], for a few operands and a result that may be void.
    #[inline(always)]
    fn apply_plain(&mut self, t: &mut Token, pops: u8, result: Type) {
        (t.pops, t.pushes) = (pops, u8::from(result != Type::VOID));
        if !self.is_dead {
            let base = self.stack.len().saturating_sub(pops.into());
            self.stack.truncate(base);
            self.stack.push(Number::of(result));
            self.stack.truncate(base + usize::from(t.pushes));
        }
    }

    /// Takes operands off the stack and leaves results.
    #[inline(always)]
    fn apply(&mut self, t: &mut Token, pops: usize, results: &[Type]) {
        if !self.is_dead {
            self.stack.truncate(self.stack.len().saturating_sub(pops));
            results.iter().for_each(|&ty| self.stack.push(Number::of(ty)));
        }
        let fits = pops.max(results.len()) < usize::from(Token::PINNED);
        (t.pops, t.pushes) = (if fits { pops as u8 } else { Token::PINNED }, results.len() as u8);
    }

    #[inline(always)]
    fn access(&mut self, t: &mut Token, kind: Kind, local: u32, pops: u8, pushes: u8) -> Type {
        let ty = self.locals[local as usize];
        self.apply_plain(t, pops, if pushes == 0 { Type::VOID } else { ty });
        t.link = std::mem::replace(&mut self.accesses[local as usize], self.tokens.len() as u32);
        (t.kind, t.index, t.hash) = (kind, local as u16, hash((pops << 1 | pushes, ty)));
        ty
    }

    /// Returns whether the operator is pinned.
    #[inline(always)]
    fn operator(&mut self, t: &mut Token, inst: &Inst) -> bool {
        let module = self.module;
        t.hash = hash((inst.op, inst.imm));
        match inst.op.info().params {
            _ if inst.op.is_number() => {
                self.apply_plain(t, 0, inst.ty);
                (t.kind, t.hash) = (Kind::Number, hash(inst.op));
                t.link = wide_hash((inst.op, inst.imm));
                return false;
            }
            Some(params) if inst.ty < Type::ANY => {
                self.apply_plain(t, params.len() as u8, inst.ty);
            }
            _ if inst.op == Op::Return => {
                self.branch(t, Kind::Br, self.frames.len() as u32 - 1);
                return false;
            }
            _ => {
                let (pops, callee) = module.operands(inst);
                let first = self.stack.len().checked_sub(pops).and_then(|i| self.stack.get(i));
                let first = first.and_then(|first| first.ty()).unwrap_or(Type::ANY);
                let result = match inst.op {
                    Op::Select => first,
                    Op::GlobalGet => {
                        value_type(module.globals[inst.index() as usize].ty.content_type)
                    }
                    _ => Type::ANY,
                };
                match (callee, inst.op) {
                    (Some(callee), _) => {
                        self.apply(t, pops, &callee.results);
                        if inst.op.is_terminator() {
                            // A tail call must stay one. Like `return`, it is a branch to the
                            // function's label.
                            self.branch(t, Kind::Br, self.frames.len() as u32 - 1);
                            return true;
                        }
                        self.turn(t, Kind::Call);
                        t.link = if inst.op == Op::Call { inst.index() } else { Token::INDIRECT };
                        // A helper's frame at each level of a recursion would halve its depth.
                        return inst.op == Op::Call
                            && self.levels.is_recursion(self.func as u32, inst.index());
                    }
                    (_, Op::I64Add128 | Op::I64Sub128 | Op::I64MulWideS | Op::I64MulWideU) => {
                        self.apply(t, pops, &[Type::I64; 2]);
                    }
                    _ => self.apply(t, pops, &[result][..usize::from(inst.ty != Type::VOID)]),
                }
            }
        }
        if inst.op.is_terminator() {
            self.turn(t, Kind::Abort);
        }
        false
    }

    fn frame(&self, depth: u32) -> &Frame {
        &self.frames[self.frames.len() - 1 - depth as usize]
    }

    #[inline(always)]
    fn branch(&mut self, t: &mut Token, kind: Kind, depth: u32) {
        self.apply(t, usize::from(kind != Kind::Br), &[]);
        let &Frame { opener, arity, .. } = self.frame(depth);
        self.turn(t, kind);
        (t.link, t.hash) = (opener, hash(kind));
        t.index = depth.try_into().unwrap_or(u16::MAX);
        if t.index == u16::MAX || arity > u8::MAX.into() {
            t.pops = Token::PINNED;
        }
        t.pushes = arity as u8;
    }

    #[inline(always)]
    fn open(&mut self, t: &mut Token, kind: Kind, ty: BlockType) {
        let (params, results) = self.module.signature(&ty);
        self.apply(t, params.len() + usize::from(kind == Kind::If), params);
        let opener = self.tokens.len() as u32;
        self.first_loop = self.first_loop.or((kind == Kind::Loop).then_some(opener));
        let arity = if kind == Kind::Loop { params.len() } else { results.len() };
        let height = if opener == 0 { 0 } else { self.stack.len().saturating_sub(params.len()) };
        self.frames.push(Frame { opener, ty, arity, height, sum: self.sum, is_dead: self.is_dead });
        self.turn(t, kind);
        (t.link, t.hash) = (opener + 1, hash((kind, params, results)));
    }

    #[inline(always)]
    fn end_arm(&mut self, t: &mut Token, instr: Instr<'_>) {
        let (module, &Frame { opener, ty, height, sum, is_dead, .. }) =
            (self.module, self.frame(0));
        let (params, results) = module.signature(&ty);
        let (kind, values) = match instr {
            Instr::Else => (Kind::Else, params),
            Instr::Catch(tag) => (Kind::Catch, tag.map_or(&[][..], |tag| module.tag_params(tag))),
            _ => (Kind::End, results),
        };
        self.is_dead = is_dead;
        if !is_dead {
            self.stack.truncate(height);
        }
        self.apply(t, 0, values);
        self.turn(t, kind);
        (t.link, t.hash) = (opener, hash(kind));
        if kind == Kind::End {
            self.frames.pop();
            // The function's label is its last token, before which nothing is live.
            let after = self.tokens.len() as u32 + u32::from(opener != 0);
            let is_pinned = self.last_pinned >= opener || after - opener > MAX_LEN;
            // A region holds all of a construct or none, so its first token can speak for the rest.
            let opener = &mut self.tokens[opener as usize];
            opener.hash = hash(self.sum.wrapping_sub(sum));
            if is_pinned {
                opener.pops = Token::PINNED;
            }
            if opener.kind != Kind::Loop {
                opener.link = after;
            }
        }
    }
}
