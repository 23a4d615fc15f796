//! Where the bodies lie in a binary, and the marks of the input and of the output at their offsets.

use crate::code::{Code, Decoder, Instr, Mark, Origin, View};
use crate::module::Module;
use phial_ir::{Effects, IndexKind};
use rayon::prelude::*;
use std::ops::Range;
use wasmparser::{Parser, Payload};

/// The code section of a valid module. All offsets are from the start of that module.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    /// Where the section's header starts, and where its contents do: DWARF counts from there.
    pub header: u32,
    pub base: u32,
    /// Where the length of the first body starts.
    first: u32,
    /// Each body, from its declarations on.
    pub bodies: Vec<Range<u32>>,
}

impl Layout {
    pub fn of(binary: &[u8]) -> Layout {
        let mut layout = Layout::default();
        let mut last_end = 0;
        for payload in Parser::new(0).parse_all(binary).map_while(Result::ok) {
            match &payload {
                Payload::CodeSectionStart { unchecked_range: range, size, .. } => {
                    layout.first = range.end as u32 - size;
                    (layout.header, layout.base) = (last_end, range.start as u32);
                }
                Payload::CodeSectionEntry(body) => {
                    layout.bodies.push(body.range().start as u32..body.range().end as u32);
                }
                _ => last_end = payload.as_section().map_or(last_end, |(_, all)| all.end as u32),
            }
        }
        layout
    }

    /// Each body with the length before it.
    pub fn entries(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = [self.first].into_iter().chain(self.bodies.iter().map(|body| body.end));
        starts.zip(&self.bodies).map(|(start, body)| start as usize..body.end as usize)
    }

    /// The position of the first body that ends after `offset`.
    pub fn body_at(&self, offset: u32) -> usize {
        self.bodies.partition_point(|body| body.end <= offset)
    }
}

/// Marks `code` with its offsets in `binary`, where the same instructions lie at `body`.
///
/// Instructions of which the debug information says the same share a mark, which has the offset of the
/// first. So one starts wherever `changes`, a flag for each byte of the body, has been set since the
/// instruction before. Each call has its own, which tells inlined copies apart, and if the module
/// `has_hints`, so does each branch.
pub(super) fn first_marks(
    code: &Code,
    binary: &[u8],
    body: &Range<u32>,
    changes: &[bool],
    has_hints: bool,
) -> Vec<Mark> {
    let mut input = Decoder::new(&binary[body.start as usize..body.end as usize]);
    let mut own = Decoder::new(&code.bytes);
    let mark = |offset: usize, origin: usize| Mark {
        offset: offset as u32,
        view: View { bindings: None, has_state: true, has_stack: true },
        ..Mark::at(Origin(body.start + origin as u32))
    };
    let (mut marks, mut last, mut after_branch) = (vec![mark(0, 0)], 0, false);
    _ = (input.locals(), own.locals());
    while !own.is_done() {
        let (offset, origin) = (own.position(), input.position());
        let (is_call, is_branch) = match own.next() {
            Instr::Op(inst) => (inst.effects.contains(Effects::CALL), false),
            instr => (false, has_hints && matches!(instr, Instr::If(_) | Instr::BrIf(_))),
        };
        input.next();
        if is_call || is_branch || after_branch || changes[last + 1..=origin].contains(&true) {
            marks.push(mark(offset, origin));
        }
        (last, after_branch) = (origin, is_branch);
    }
    marks
}

/// A function of the output.
pub(super) struct Written<'m> {
    /// Its index among the module's definitions.
    pub func: usize,
    pub body: Range<u32>,
    /// The bytes that each of its marks covers.
    pub spans: Vec<(Range<u32>, &'m Mark)>,
}

/// The functions of `module` in order, as they lie in its `binary`.
pub(super) fn written<'m>(
    module: &'m Module<'_>,
    binary: &[u8],
    layout: &Layout,
) -> Vec<Written<'m>> {
    let funcs: Vec<usize> = module.defined(IndexKind::Func).collect();
    let place = |(func, body): (usize, &Range<u32>)| {
        let code = &module.body(func).code;
        // Renumbering has changed the length of some indices, and nothing else.
        let (mut refs, mut shift) = (code.refs.iter().peekable(), body.start);
        let mut moved = |mark: &Mark| {
            while let Some(r) = refs.next_if(|r| r.offset < mark.offset) {
                let index = &binary[r.offset.wrapping_add(shift) as usize..];
                let len = index.iter().take_while(|&&byte| byte >= 0x80).count() + 1;
                shift = shift.wrapping_add(len as u32).wrapping_sub(code.span(r).len() as u32);
            }
            mark.offset.wrapping_add(shift)
        };
        let starts: Vec<u32> = code.marks.iter().map(&mut moved).chain([body.end]).collect();
        let spans = starts.windows(2).map(|pair| pair[0]..pair[1]).zip(&code.marks);
        Written { func, body: body.clone(), spans: spans.filter(|it| !it.0.is_empty()).collect() }
    };
    funcs.into_par_iter().zip(&layout.bodies).map(place).collect()
}
