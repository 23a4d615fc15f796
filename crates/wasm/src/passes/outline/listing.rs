//! A body as an array of tokens, one for each instruction, that can be compared without decoding.
//!
//! A token's hash leaves out which local or label it names. That is told by its link to an earlier
//! token, so `get 3; get 5; set 3` and `get 1; get 0; set 1` read the same.

use super::cursor::MAX_LEN;
use super::flow::{self, Heat, Locals};
use super::frequency::Frequencies;
use crate::calls::Levels;
use crate::code::{BlockType, Decoder, Instr};
use crate::module::Module;
use crate::types::value_type;
use phial_ir::{Inst, Op, Type};
use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Plain,
    Number,
    Call,
    Get,
    /// `local.set` or `local.tee`.
    Set,
    /// `br`, or `return` or a tail call as a branch to the function's label.
    Br,
    BrIf,
    BrTable,
    Block,
    Loop,
    If,
    Try,
    Else,
    Catch,
    End,
    /// `unreachable`, or an instruction that always throws.
    Abort,
}

impl Kind {
    #[inline]
    pub fn opens(self) -> bool {
        matches!(self, Kind::Block | Kind::Loop | Kind::If | Kind::Try)
    }

    /// Whether nothing runs after it in its arm.
    #[inline]
    pub fn ends_arm(self) -> bool {
        use Kind::*;
        matches!(self, Br | BrTable | Abort | Else | Catch | End)
    }
}

/// One instruction.
#[derive(Clone, Copy)]
pub(super) struct Token {
    /// For a token that opens a construct, it covers the whole construct.
    pub hash: u32,
    /// Where it starts in the body.
    pub offset: u32,
    /// The previous access of its local, or the token that opens its outermost label or the construct
    /// that it ends. For a token that opens a construct: the first token after its label. For a call:
    /// the callee. For a number: a hash of its value.
    pub link: u32,
    /// Its local, or the depth of its outermost label as far as it fits.
    pub index: u16,
    /// For a write: how far back the nearest construct opens that can carry the local's value past it.
    pub tie: u8,
    pub kind: Kind,
    /// Its operands, or [`Token::PINNED`].
    pub pops: u8,
    /// Its results; for a branch, how many values it carries.
    pub pushes: u8,
    /// The top of the stack after it.
    pub top: Number,
    pub heat: Heat,
}

/// What a token's local or label is to a region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// It comes from outside.
    Outside,
    /// A write that no earlier value of the local outlives, and so starts a new variable.
    Fresh,
    /// That of the token so many places back.
    Back(u32),
}

impl Token {
    /// In place of `pops`: no region may hold this token.
    pub const PINNED: u8 = u8::MAX;

    /// In place of a callee.
    pub const INDIRECT: u32 = u32::MAX;

    /// The origin of this token, at `index`, in a region that begins at `start`.
    #[inline]
    pub fn origin(&self, start: u32, index: u32) -> Origin {
        if index - start < u32::from(self.tie) {
            Origin::Fresh
        } else if self.link < start {
            Origin::Outside
        } else {
            Origin::Back(index - self.link)
        }
    }

    /// The hash of this token as a part of a region, with its origin.
    #[inline]
    pub fn key(&self, start: u32, index: u32) -> u32 {
        use Kind::*;
        let is_linked = matches!(self.kind, Get | Set | Br | BrIf | BrTable);
        let distance = if is_linked & (self.link >= start) { index - self.link } else { 0 };
        self.hash ^ if index - start < u32::from(self.tie) { u32::MAX } else { distance }
    }
}

/// A number type in one byte, or none. References cross a region's boundary only in locals, whose
/// types are declared.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Number(u8);

impl Number {
    const NONE: Number = Number(0);

    #[inline]
    fn of(ty: Type) -> Number {
        if ty < Type::ANY { Number(ty.to_bits() as u8) } else { Number::NONE }
    }

    #[inline]
    pub fn ty(self) -> Option<Type> {
        (self != Number::NONE).then(|| Type::from_bits(self.0.into()))
    }
}

pub(super) struct Listing {
    pub func: usize,
    /// The type of each local.
    pub locals: Vec<Type>,
    /// The first token stands for the opening of the body, and the last for its `end`.
    pub tokens: Vec<Token>,
    /// The locals that are live before each token.
    pub live: Vec<Locals>,
    pub frequencies: Frequencies,
}

impl Listing {
    pub fn new(module: &Module<'_>, levels: &Levels, func: usize) -> Listing {
        let bytes = &module.body(func).code.bytes;
        let mut decoder = Decoder::new(bytes);
        let mut locals = module.func_type(func as u32).params.clone();
        for (count, ty) in decoder.locals() {
            locals.resize(locals.len() + count as usize, ty);
        }
        let mut reader = Reader {
            module,
            levels,
            func,
            accesses: vec![0; locals.len()],
            locals,
            tokens: Vec::with_capacity(bytes.len() / 2 + 2),
            frames: Vec::new(),
            stack: Vec::new(),
            targets: Vec::new(),
            is_dead: false,
            has_loops: false,
            sum: 0,
            last_pinned: 0,
        };
        let mut first = Token::new(0);
        reader.open(&mut first, Kind::Block, BlockType::Func(module.funcs[func].ty));
        reader.tokens.push(Token { pops: Token::PINNED, pushes: 0, ..first });
        reader.stack.clear();
        while !decoder.is_done() {
            let offset = decoder.position();
            reader.read(offset as u32, decoder.next());
        }
        let Reader { locals, mut tokens, targets, has_loops, .. } = reader;
        let live = flow::analyze(&mut tokens, &targets, has_loops);
        let frequencies = Frequencies::new(&tokens, &targets);
        Listing { func, locals, tokens, live, frequencies }
    }

    /// The bytes of some tokens, which exclude the last.
    #[inline]
    pub fn span(&self, tokens: Range<u32>) -> Range<usize> {
        let offset = |index: u32| self.tokens[index as usize].offset as usize;
        offset(tokens.start)..offset(tokens.end)
    }

    /// The locals that are live at the label of the construct that `opener` opens.
    #[inline]
    pub fn live_at_label(&self, opener: u32) -> Locals {
        self.live[self.tokens[opener as usize].link as usize]
    }
}

impl Token {
    #[inline]
    fn new(offset: u32) -> Token {
        let (kind, top, heat) = (Kind::Plain, Number::NONE, Heat::Cold);
        Token { hash: 0, offset, link: 0, index: 0, tie: 0, kind, pops: 0, pushes: 0, top, heat }
    }
}

#[inline]
fn hash(value: impl Hash) -> u32 {
    FxBuildHasher.hash_one(value) as u32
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

struct Reader<'m> {
    module: &'m Module<'m>,
    levels: &'m Levels,
    func: usize,
    locals: Vec<Type>,
    /// The last access of each local.
    accesses: Vec<u32>,
    tokens: Vec<Token>,
    frames: Vec<Frame>,
    stack: Vec<Number>,
    /// Each `br_table` and `try_table` with each of its labels, as a depth outside it.
    targets: Vec<(u32, u32)>,
    /// Unreachable code has no definite stack, so it is pinned.
    is_dead: bool,
    has_loops: bool,
    /// The sum of the hashes so far.
    sum: u32,
    last_pinned: u32,
}

impl Reader<'_> {
    #[inline(always)]
    fn read(&mut self, offset: u32, instr: Instr<'_>) {
        let (mut token, index) = (Token::new(offset), self.tokens.len() as u32);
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
            Instr::Else | Instr::Catch(_) | Instr::End | Instr::Delegate(_) => {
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
            Instr::Rethrow(_) => (t.kind, is_pinned) = (Kind::Abort, true),
        }
        self.is_dead |= matches!(t.kind, Kind::Br | Kind::BrTable | Kind::Abort);
        t.top = self.stack.last().copied().unwrap_or(Number::NONE);
        if is_pinned {
            (t.pops, self.last_pinned) = (Token::PINNED, index);
        }
        self.sum = self.sum.wrapping_add(t.hash);
        self.tokens.push(token);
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
        self.apply(t, pops.into(), &[ty][..pushes.into()]);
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
            Some(params) if inst.ty < Type::ANY => {
                self.apply(t, params.len(), &[inst.ty][..usize::from(inst.ty != Type::VOID)]);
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
                        t.kind = Kind::Call;
                        t.link = if inst.op == Op::Call { inst.index() } else { Token::INDIRECT };
                        self.apply(t, pops, &callee.results);
                    }
                    (_, Op::I64Add128 | Op::I64Sub128 | Op::I64MulWideS | Op::I64MulWideU) => {
                        self.apply(t, pops, &[Type::I64; 2]);
                    }
                    _ => self.apply(t, pops, &[result][..usize::from(inst.ty != Type::VOID)]),
                }
            }
        }
        if inst.op.is_number() {
            (t.kind, t.link, t.hash) = (Kind::Number, t.hash, hash(inst.op));
        } else if inst.op.is_terminator() {
            // A tail call must stay one. Like `return`, it is a branch to the function's label.
            let is_tail_call = t.kind == Kind::Call;
            t.kind = Kind::Abort;
            if is_tail_call {
                self.branch(t, Kind::Br, self.frames.len() as u32 - 1);
            }
            return is_tail_call;
        }
        // A helper's frame at each level of a recursion would halve its depth.
        inst.op == Op::Call && self.levels.is_recursion(self.func as u32, inst.index())
    }

    fn frame(&self, depth: u32) -> &Frame {
        &self.frames[self.frames.len() - 1 - depth as usize]
    }

    #[inline]
    fn branch(&mut self, t: &mut Token, kind: Kind, depth: u32) {
        self.apply(t, usize::from(kind != Kind::Br), &[]);
        let &Frame { opener, arity, .. } = self.frame(depth);
        (t.kind, t.link, t.hash) = (kind, opener, hash(kind));
        t.index = depth.try_into().unwrap_or(u16::MAX);
        if t.index == u16::MAX || arity > u8::MAX.into() {
            t.pops = Token::PINNED;
        }
        t.pushes = arity as u8;
    }

    fn open(&mut self, t: &mut Token, kind: Kind, ty: BlockType) {
        let (params, results) = self.module.signature(&ty);
        self.apply(t, params.len() + usize::from(kind == Kind::If), params);
        self.has_loops |= kind == Kind::Loop;
        let opener = self.tokens.len() as u32;
        let arity = if kind == Kind::Loop { params.len() } else { results.len() };
        let height = if opener == 0 { 0 } else { self.stack.len().saturating_sub(params.len()) };
        self.frames.push(Frame { opener, ty, arity, height, sum: self.sum, is_dead: self.is_dead });
        (t.kind, t.link, t.hash) = (kind, opener + 1, hash((kind, params, results)));
    }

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
        (t.kind, t.link, t.hash) = (kind, opener, hash(kind));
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
