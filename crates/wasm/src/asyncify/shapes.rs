//! What must be known of each construct before a body is reshaped: whether it holds a site, which is
//! a call that may unwind, and what a branch to it carries.

use super::Context;
use crate::code::Instr;
use crate::labelled::{FUNCTION, Labelled};

#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    pub holds_site: bool,
    pub has_site_in_catch: bool,
    pub has_else: bool,
    /// How many values a branch to it carries.
    pub arity: usize,
}

/// The shape of each construct, by its label.
pub(super) fn shapes(cx: &Context<'_>, func: usize, body: &Labelled) -> Vec<Shape> {
    let mut shapes = vec![Shape::default(); body.label_count as usize];
    shapes[FUNCTION as usize].arity = cx.module.func_type(func as u32).results.len();
    // For each open construct: the sites before it, and those before its first `catch`.
    let (mut open, mut sites) = (vec![(0, usize::MAX)], 0);
    for line in &body.lines {
        let label = line.label as usize;
        match (line.instr, line.opens()) {
            (Instr::Op(inst), _) => sites += usize::from(cx.reach.unwinds(func, &inst)),
            (_, Some(ty)) => {
                let (params, results) = cx.module.signature(&ty);
                let is_loop = matches!(line.instr, Instr::Loop(_));
                shapes[label].arity = if is_loop { params.len() } else { results.len() };
                open.push((sites, usize::MAX));
            }
            (Instr::Else, _) => shapes[label].has_else = true,
            (Instr::Catch(_), _) if let Some(top) = open.last_mut() => top.1 = top.1.min(sites),
            _ if let Some((before, before_catch)) = open.pop_if(|_| line.closes()) => {
                shapes[label].holds_site = sites > before;
                shapes[label].has_site_in_catch = sites > before_catch;
            }
            _ => {}
        }
    }
    shapes
}
