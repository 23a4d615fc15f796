//! Location expressions: the parts that speak of the code's state, and what they become.

use super::{Result, Slice};
use crate::code::{Home, Name, View};
use crate::module::Module;
use gimli::leb128::write::Leb128;
use gimli::{Operation, UnitRef, constants::*};
use phial_ir::IndexKind;
use smallvec::SmallVec;

/// The kinds of `DW_OP_WASM_location`. LLVM gives a global an index of four bytes.
const LOCAL: u8 = 0;
const FIXED_GLOBAL: u8 = 3;

/// One operation.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Term<'a> {
    Local(u32),
    Global(u32),
    /// A value on Wasm's operand stack.
    Operand(&'a [u8]),
    FrameBase(i64),
    /// A read of memory.
    Load(&'a [u8]),
    /// An address in memory and its size, or a constant from the same table.
    Address(u64, u8),
    Constant(u64),
    /// A conversion to the base type at an offset of the section.
    Convert(usize),
    /// What makes a piece a value, rather than its address.
    Value(&'a [u8]),
    Piece(&'a [u8]),
    /// One that means the same anywhere.
    Plain(&'a [u8]),
    /// One that cannot be carried over, and takes its piece with it.
    Unknown,
}

#[derive(Clone, Default)]
pub(super) struct Expression<'a>(pub SmallVec<[Term<'a>; 2]>);

/// An expression for the output: its bytes, and where among them each conversion goes.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Rendered {
    pub bytes: SmallVec<[u8; 16]>,
    pub conversions: Vec<(usize, usize)>,
}

/// What an expression may read, at one place of the output.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'s> {
    pub view: &'s View,
    /// The depth of the function's names in that view.
    pub depth: u32,
    pub globals: &'s [Option<u32>],
    /// The function's frame base in the input.
    pub frame_base: Option<Term<'s>>,
    /// The frame base of the output's function, which `DW_OP_fbreg` now means.
    pub new_frame_base: Option<&'s Rendered>,
}

/// The new index of each global that still gets every value that it did.
pub(super) fn surviving_globals(module: &Module<'_>) -> Vec<Option<u32>> {
    let mut is_used = module.external(IndexKind::Global);
    let uses = module.mentions(IndexKind::Global);
    uses.for_each(|r| is_used[r.index as usize] = true);
    let mut indices = vec![None; module.globals.len()];
    for (new, &old) in (0..).zip(&module.order[IndexKind::Global]) {
        indices[old as usize] = is_used[old as usize].then_some(new);
    }
    indices
}

impl<'a> Expression<'a> {
    pub fn parse(unit: UnitRef<'_, Slice<'a>>, mut rest: Slice<'a>) -> Result<Expression<'a>> {
        use Operation::*;
        let (mut terms, size) = (SmallVec::new(), unit.encoding().address_size);
        while !rest.is_empty() {
            let whole = rest.slice();
            let operation = match Operation::parse(&mut rest, unit.encoding()) {
                // Nothing says where the next operation would start.
                Err(gimli::Error::InvalidExpression(_)) | Ok(Bra { .. } | Skip { .. }) => {
                    return Ok(Expression([Term::Unknown].into_iter().collect()));
                }
                operation => operation?,
            };
            let bytes = &whole[..whole.len() - rest.len()];
            terms.push(match operation {
                WasmLocal { index } => Term::Local(index),
                WasmGlobal { index } => Term::Global(index),
                WasmStack { .. } => Term::Operand(bytes),
                FrameOffset { offset } => Term::FrameBase(offset),
                Deref { base_type, .. } if base_type.0 == 0 => Term::Load(bytes),
                Address { address } => Term::Address(address, size),
                AddressIndex { index } => Term::Address(unit.address(index)?, size),
                ConstantIndex { index } => Term::Constant(unit.address(index)?),
                Convert { base_type } if base_type.0 != 0 => {
                    Term::Convert(unit.header.offset().0.saturating_add(base_type.0))
                }
                StackValue | ImplicitValue { .. } => Term::Value(bytes),
                Piece { .. } => Term::Piece(bytes),
                Deref { .. } | Register { .. } | RegisterOffset { .. } | Call { .. } => {
                    Term::Unknown
                }
                VariableValue { .. } | CallFrameCFA | ImplicitPointer { .. } => Term::Unknown,
                EntryValue { .. } | ParameterRef { .. } => Term::Unknown,
                TypedLiteral { .. } | Reinterpret { .. } => Term::Unknown,
                _ => Term::Plain(bytes),
            });
        }
        Ok(Expression(terms))
    }

    /// Whether it means the same wherever the program stands.
    pub fn is_static(&self) -> bool {
        !self
            .0
            .iter()
            .any(|term| matches!(term, Term::Local(_) | Term::Operand(_) | Term::FrameBase(_)))
    }

    /// The locals that it reads, in a function with this frame base.
    pub fn locals(&self, frame_base: Option<Term<'_>>) -> impl Iterator<Item = u32> {
        self.0.iter().filter_map(move |term| match (*term, frame_base) {
            (Term::Local(local), _) | (Term::FrameBase(_), Some(Term::Local(local))) => Some(local),
            _ => None,
        })
    }

    /// What a static expression becomes.
    pub fn render_static(&self, globals: &[Option<u32>]) -> Option<Rendered> {
        let view = &View { has_state: true, ..View::default() };
        self.render(Surroundings {
            view,
            depth: 0,
            globals,
            frame_base: None,
            new_frame_base: None,
        })
    }

    /// What it becomes, if any piece of it still holds.
    pub fn render(&self, at: Surroundings<'_>) -> Option<Rendered> {
        let (mut out, mut holds) = (Rendered::default(), false);
        for part in self.0.split_inclusive(|term| matches!(term, Term::Piece(_))) {
            let (terms, size) = match part {
                [terms @ .., Term::Piece(size)] => (terms, *size),
                terms => (terms, &[][..]),
            };
            let (bytes, conversions) = (out.bytes.len(), out.conversions.len());
            if !terms.is_empty() && out.piece(terms, at).is_some() {
                holds = true;
            } else {
                out.bytes.truncate(bytes);
                out.conversions.truncate(conversions);
            }
            out.bytes.extend_from_slice(size);
        }
        holds.then_some(out)
    }
}

impl Rendered {
    /// The expression for a frame base that is a local or a global.
    pub fn frame_base(base: Term<'_>, at: Surroundings<'_>) -> Option<Rendered> {
        let mut out = Rendered::default();
        out.term(base, at)?;
        out.bytes.push(DW_OP_stack_value.0);
        Some(out)
    }

    fn piece(&mut self, terms: &[Term<'_>], at: Surroundings<'_>) -> Option<()> {
        let is_value = matches!(terms.last(), Some(Term::Value(_)));
        (is_value || at.view.has_state).then_some(())?;
        // DWARF's own stack is only as wide as an address.
        if let [Term::Local(local), Term::Value(_)] = *terms
            && let Some(Home::Constant(bits @ 0x1_0000_0000..)) = at.home(local)
        {
            self.bytes.extend([DW_OP_implicit_value.0, 8].into_iter().chain(bits.to_le_bytes()));
            return Some(());
        }
        terms.iter().try_for_each(|&term| self.term(term, at))
    }

    fn term(&mut self, term: Term<'_>, at: Surroundings<'_>) -> Option<()> {
        match term {
            Term::Local(local) => match at.home(local)? {
                Home::Local { index, .. } => {
                    self.with(&[DW_OP_WASM_location.0, LOCAL], Leb128::unsigned(index.into()))
                }
                Home::Constant(0x1_0000_0000..) => return None,
                Home::Constant(bits) => self.with(&[DW_OP_constu.0], Leb128::unsigned(bits)),
            },
            Term::Global(global) => {
                let index = at.globals.get(global as usize)?.filter(|_| at.view.has_state)?;
                self.bytes.extend([DW_OP_WASM_location.0, FIXED_GLOBAL]);
                self.bytes.extend(index.to_le_bytes());
            }
            Term::FrameBase(offset) => {
                if Some(&Rendered::frame_base(at.frame_base?, at)?) == at.new_frame_base {
                    self.with(&[DW_OP_fbreg.0], Leb128::signed(offset));
                } else if let Ok(offset) = u64::try_from(offset) {
                    self.term(at.frame_base?, at)?;
                    self.with(&[DW_OP_plus_uconst.0], Leb128::unsigned(offset));
                } else {
                    self.term(at.frame_base?, at)?;
                    self.with(&[DW_OP_consts.0], Leb128::signed(offset));
                    self.bytes.push(DW_OP_plus.0);
                }
            }
            Term::Address(address, size) => {
                self.bytes.push(DW_OP_addr.0);
                self.bytes.extend(address.to_le_bytes().into_iter().take(size.into()));
            }
            Term::Constant(constant) => self.with(&[DW_OP_constu.0], Leb128::unsigned(constant)),
            Term::Convert(ty) => self.conversions.push((self.bytes.len(), ty)),
            Term::Operand(_) if !at.view.has_stack => return None,
            Term::Load(_) if !at.view.has_state => return None,
            Term::Unknown => return None,
            Term::Operand(bytes) | Term::Load(bytes) | Term::Value(bytes) => self.with_bytes(bytes),
            Term::Piece(bytes) | Term::Plain(bytes) => self.with_bytes(bytes),
        }
        Some(())
    }

    fn with_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Appends an opcode and its operand.
    fn with(&mut self, opcode: &[u8], operand: Leb128) {
        self.with_bytes(opcode);
        self.with_bytes(operand.bytes());
    }
}

impl Surroundings<'_> {
    /// Where one of the function's locals is now.
    #[inline]
    pub fn home(&self, local: u32) -> Option<Home> {
        let (name, bindings) = (Name { depth: self.depth, local }, self.view.bindings());
        Some(bindings[bindings.binary_search_by_key(&name, |binding| binding.name).ok()?].home)
    }
}
