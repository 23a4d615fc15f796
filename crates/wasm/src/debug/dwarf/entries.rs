//! The entries that describe code: for each function with a body, its tree of scopes and variables.

use super::expression::{Expression, Term};
use super::lines::{FileRef, Position};
use super::offset_set::OffsetSet;
use super::{Damage, Layout, MAX_DEPTH, Ranges, Result, Slice, offsets};
use gimli::leb128::write::Leb128;
use gimli::{
    Abbreviation, AttributeSpecification, AttributeValue, DebuggingInformationEntry, DwTag,
    UnitRef, constants::*,
};
use std::cmp::Reverse;
use std::ops::Range;

/// A subprogram that has addresses, and all that is inside it.
pub(super) struct Tree<'a> {
    pub unit: usize,
    /// Parents first, from the subprogram on.
    pub entries: Vec<Entry<'a>>,
    /// The local or the global that `DW_OP_fbreg` reads.
    pub frame_base: Option<Term<'a>>,
    /// From which offset on, each entry is the innermost scope.
    scopes: Vec<(u32, u32)>,
}

pub(super) struct Entry<'a> {
    /// Its offset in `.debug_info`, and that of its abstract origin.
    pub offset: usize,
    pub origin: Option<usize>,
    pub tag: DwTag,
    pub kind: Kind,
    /// The root is its own parent.
    pub parent: u32,
    /// Whether it holds what outlasts the code: a static variable, or another function.
    pub is_pinned: bool,
    /// For a scope, its code; for a label, the first byte of it.
    pub ranges: Ranges,
    pub location: Location<'a>,
    /// For an inlined subroutine, its call.
    pub call: Option<Position>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Scope,
    /// A variable, a parameter or a label, directly in a scope.
    Member,
    /// A call site, which is never written: no Wasm debugger can recover a caller's values.
    CallSite,
    Other,
}

pub(super) enum Location<'a> {
    None,
    /// A value, encoded in this form.
    Constant(DwForm, Vec<u8>),
    Static(Expression<'a>),
    /// Each expression with the code in which it holds.
    List(Vec<(Range<u32>, Expression<'a>)>),
}

type Die<'a> = DebuggingInformationEntry<Slice<'a>>;

/// The trees of a unit. The offsets that its entries refer to are added to `referenced`.
pub(super) fn read<'a>(
    unit: UnitRef<'_, Slice<'a>>,
    number: usize,
    layout: &Layout,
    referenced: &OffsetSet,
) -> Result<Vec<Tree<'a>>> {
    let mut reader = Reader { unit, number, layout, trees: Vec::new(), open: Vec::new() };
    let (mut raw, mut die) = (unit.entries_raw(None)?, Die::null());
    while !raw.is_empty() {
        let offset = unit.header.offset().0 + raw.next_offset().0;
        let mut next = || {
            let (depth, mut ahead) = (raw.next_depth(), raw.clone());
            let abbreviation = ahead.read_abbreviation()?;
            let refer = |attr: &gimli::Attribute<_>| {
                let target =
                    target(unit, attr.raw_value()).filter(|_| attr.name() != DW_AT_sibling);
                target.into_iter().for_each(|target| referenced.insert(target));
            };
            if abbreviation.is_some_and(|it| reader.may_take(it, depth)) {
                raw.read_entry(&mut die)?;
                if reader.add(&die, offset)? != Some(Kind::CallSite) {
                    die.attrs.iter().for_each(refer);
                }
                return Ok(());
            }
            // Most entries are types, of which only the references matter.
            let mut rest = abbreviation.map_or(&[][..], |it| it.attributes());
            while let Some(count) = rest.iter().position(|spec| may_refer(spec.form())) {
                ahead.skip_attributes(&rest[..count])?;
                refer(&ahead.read_attribute(rest[count])?);
                rest = &rest[count + 1..];
            }
            ahead.skip_attributes(rest)?;
            raw = ahead;
            Ok(())
        };
        next().map_err(|damage: Damage| damage.within("the entry", offset))?;
    }
    reader.trees.iter_mut().for_each(Tree::index_scopes);
    Ok(reader.trees)
}

fn may_refer(form: DwForm) -> bool {
    (DW_FORM_ref_addr..=DW_FORM_indirect).contains(&form)
}

/// The offset in the section of the entry that an attribute refers to.
#[inline]
pub(super) fn target(
    unit: UnitRef<'_, Slice<'_>>,
    value: AttributeValue<Slice<'_>>,
) -> Option<usize> {
    match value {
        AttributeValue::UnitRef(offset) => Some(unit.header.offset().0.saturating_add(offset.0)),
        AttributeValue::DebugInfoRef(offset) => Some(offset.0),
        _ => None,
    }
}

struct Reader<'r, 'a> {
    unit: UnitRef<'r, Slice<'a>>,
    number: usize,
    layout: &'r Layout,
    trees: Vec<Tree<'a>>,
    /// The entries of trees that enclose the next one: the depth, the tree and the entry.
    open: Vec<(isize, usize, u32)>,
}

impl<'a> Reader<'_, 'a> {
    /// Goes on to an entry at `depth`, and says whether that could be in a tree.
    fn may_take(&mut self, abbreviation: &Abbreviation, depth: isize) -> bool {
        while self.open.pop_if(|&mut (level, ..)| level >= depth).is_some() {}
        let is_code =
            |spec: &AttributeSpecification| matches!(spec.name(), DW_AT_low_pc | DW_AT_ranges);
        !self.open.is_empty() || abbreviation.attributes().iter().any(is_code)
    }

    /// Adds an entry to its tree, if it is in one, and says as what.
    fn add(&mut self, die: &Die<'a>, offset: usize) -> Result<Option<Kind>> {
        if die.depth > MAX_DEPTH as isize {
            return Err(Damage(format!("entries are nested more than {MAX_DEPTH} deep")));
        }
        let has_code = || die.has_attr(DW_AT_low_pc) || die.has_attr(DW_AT_ranges);
        let mut parent = self.open.last().map(|&(_, tree, entry)| (tree, entry));
        if die.tag == DW_TAG_subprogram && has_code() {
            if let Some((tree, entry)) = parent.take() {
                self.trees[tree].entries[entry as usize].is_pinned = true;
            }
            let (unit, frame_base) = (self.number, self.frame_base(die)?);
            self.trees.push(Tree { unit, entries: Vec::new(), frame_base, scopes: Vec::new() });
        } else if parent.is_none() {
            return Ok(None);
        }
        let (tree, parent) = parent.unwrap_or((self.trees.len() - 1, 0));
        let above = self.trees[tree].entries.get(parent as usize);
        let kind = match (above.map(|above| above.kind), die.tag) {
            (None, _) => Kind::Scope,
            (Some(Kind::CallSite), _) | (_, DW_TAG_call_site | DW_TAG_GNU_call_site) => {
                Kind::CallSite
            }
            (Some(Kind::Member | Kind::Other), _) => Kind::Other,
            (_, DW_TAG_variable | DW_TAG_formal_parameter | DW_TAG_label) => Kind::Member,
            (_, DW_TAG_lexical_block | DW_TAG_inlined_subroutine) => Kind::Scope,
            _ if has_code() => Kind::Scope,
            _ => Kind::Other,
        };
        // The addresses in a function that the linker has discarded mean nothing.
        let code = above.map(|above| &above.ranges[..]);
        let is_live = code.is_none_or(|code| !code.is_empty());
        let ranges = match kind {
            Kind::Scope | Kind::Member if is_live => self.ranges(die)?,
            _ => Ranges::new(),
        };
        let location = match kind {
            Kind::Member => self.location(die, code.unwrap_or_default())?,
            _ => Location::None,
        };
        let is_address = |term: &Term<'_>| matches!(term, Term::Address(..) | Term::Global(_));
        let entry = Entry {
            offset,
            origin: die
                .attr_value(DW_AT_abstract_origin)
                .and_then(|value| target(self.unit, value)),
            tag: die.tag,
            kind,
            parent,
            is_pinned: matches!(&location, Location::Static(it) if it.0.iter().any(is_address)),
            ranges,
            location,
            call: self.call(die),
        };
        self.open.push((die.depth, tree, self.trees[tree].entries.len() as u32));
        self.trees[tree].entries.push(entry);
        Ok(Some(kind))
    }

    fn ranges(&self, die: &Die<'a>) -> Result<Ranges> {
        let mut ranges = Ranges::new();
        let address = |name| die.attr_value(name).map_or(Ok(None), |it| self.unit.attr_address(it));
        if let Some(list) = die.attr_value(DW_AT_ranges) {
            let mut list = self.unit.attr_ranges(list)?;
            while let Some(range) = list.as_mut().map_or(Ok(None), |list| list.next())? {
                ranges.extend(offsets(range, self.layout));
            }
        } else if let Some(begin) = address(DW_AT_low_pc)? {
            let size = die.attr(DW_AT_high_pc).and_then(|size| size.udata_value()).unwrap_or(1);
            let end = address(DW_AT_high_pc)?.unwrap_or(begin.saturating_add(size));
            ranges.extend(offsets(gimli::Range { begin, end }, self.layout));
        }
        Ok(ranges)
    }

    /// Where a variable is, in a scope that has this `code`.
    fn location(&self, die: &Die<'a>, code: &[Range<u32>]) -> Result<Location<'a>> {
        let Some(value) = die.attr_value(DW_AT_location) else {
            let (form, number, rest) = match die.attr_value(DW_AT_const_value) {
                Some(AttributeValue::Sdata(it)) => (DW_FORM_sdata, Leb128::signed(it), &[][..]),
                Some(AttributeValue::Udata(it)) => (DW_FORM_udata, Leb128::unsigned(it), &[][..]),
                Some(AttributeValue::Block(bytes)) => {
                    (DW_FORM_block, Leb128::unsigned(bytes.len() as u64), bytes.slice())
                }
                _ => return Ok(Location::None),
            };
            return Ok(Location::Constant(form, [number.bytes(), rest].concat()));
        };
        let mut list = Vec::new();
        if let AttributeValue::Exprloc(bytes) = value {
            let expression = Expression::parse(self.unit, bytes.0)?;
            if expression.is_static() {
                return Ok(Location::Static(expression));
            }
            list.extend(code.iter().map(|range| (range.clone(), expression.clone())));
        } else if !code.is_empty()
            && let Some(mut entries) = self.unit.attr_locations(value)?
        {
            while let Some(entry) = entries.next()? {
                let expression = Expression::parse(self.unit, entry.data.0)?;
                list.extend(offsets(entry.range, self.layout).map(|range| (range, expression)));
            }
        }
        Ok(Location::List(list))
    }

    fn frame_base(&self, die: &Die<'a>) -> Result<Option<Term<'a>>> {
        let Some(AttributeValue::Exprloc(bytes)) = die.attr_value(DW_AT_frame_base) else {
            return Ok(None);
        };
        Ok(match Expression::parse(self.unit, bytes.0)?.0[..] {
            [base @ (Term::Local(_) | Term::Global(_)), Term::Value(_)] => Some(base),
            _ => None,
        })
    }

    fn call(&self, die: &Die<'a>) -> Option<Position> {
        let AttributeValue::FileIndex(index) = die.attr_value(DW_AT_call_file)? else {
            return None;
        };
        let number = |name| die.attr(name).and_then(|attr| attr.udata_value()).unwrap_or(0) as u32;
        let file = FileRef { unit: self.number as u32, index: index.try_into().ok()? };
        Some(Position { file, line: number(DW_AT_call_line), column: number(DW_AT_call_column) })
    }
}

impl Tree<'_> {
    /// The innermost scope around an offset in the function.
    pub fn scope_at(&self, offset: u32) -> u32 {
        let before = &self.scopes[..self.scopes.partition_point(|&(start, _)| start <= offset)];
        before.last().map_or(0, |&(_, scope)| scope)
    }

    fn index_scopes(&mut self) {
        let scopes = (0..).zip(&self.entries).filter(|(_, entry)| entry.kind == Kind::Scope);
        let ranges = scopes
            .flat_map(|(i, entry)| entry.ranges.iter().map(move |r| (r.start, Reverse(r.end), i)));
        let mut ranges: Vec<_> = ranges.collect();
        ranges.sort_unstable();
        let mut open: Vec<(u32, u32)> = Vec::new();
        for (start, Reverse(end), scope) in ranges.into_iter().chain([(u32::MAX, Reverse(0), 0)]) {
            while let Some((closed, _)) = open.pop_if(|&mut (end, _)| end <= start) {
                self.scopes.push((closed, open.last().map_or(0, |&(_, outer)| outer)));
            }
            self.scopes.push((start, scope));
            open.push((open.last().map_or(end, |&(outer, _)| end.min(outer)), scope));
        }
    }
}
