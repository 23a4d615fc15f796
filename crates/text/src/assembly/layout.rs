//! Divides a listing into functions, and finds what each name and each jump means.
//!
//! A function starts at the top, at each label that is called, and at a label that nothing jumps to,
//! falls into or jumps across. A jump out of a function calls its target and returns.

use super::syntax::{Control, Instruction, Term};
use crate::error::Error;
use crate::syntax::Word;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;
use std::ops::Range;

/// What the first function is called if no label names it.
const UNNAMED: &str = "listing";

/// An instruction in its place.
pub(super) struct Node<'a> {
    pub instruction: Instruction<'a>,
    pub function: usize,
    /// The node that a jump goes to, or the callee of a call.
    pub target: usize,
}

/// What a call reaches.
pub(super) struct Callee<'a> {
    /// `None` for an address that is computed.
    pub name: Option<&'a str>,
    /// The nodes of a function of the listing; empty for any other.
    pub nodes: Range<usize>,
    /// How many arguments its calls list, if they do.
    pub listed: Option<usize>,
}

pub(super) struct Layout<'a> {
    pub nodes: Vec<Node<'a>>,
    /// The listing's own functions come first.
    pub callees: Vec<Callee<'a>>,
    pub own: usize,
    /// The calls that stand for jumps, as the function and its callee.
    pub tail_calls: Vec<(usize, usize)>,
}

/// The position of each label. Case does not matter.
struct Labels(FxHashMap<String, usize>);

impl Labels {
    fn new(instructions: &[Instruction<'_>]) -> Result<Labels, Error> {
        let mut labels = FxHashMap::default();
        for (position, instruction) in instructions.iter().enumerate() {
            for label in &instruction.labels {
                if labels.insert(label.text.to_lowercase(), position).is_some() {
                    return Err(label.span.error(format!("`{}` is defined twice", label.text)));
                }
            }
        }
        Ok(Labels(labels))
    }

    fn find(&self, label: &Word<'_>) -> Option<usize> {
        self.0.get(&label.text.to_lowercase()).copied()
    }
}

/// The position of the first instruction of each function, and its name.
fn entries<'a>(instructions: &[Instruction<'a>], labels: &Labels) -> Vec<(usize, &'a str)> {
    let (mut called, mut jumped_to) = (FxHashSet::default(), FxHashSet::default());
    for instruction in instructions {
        match &instruction.control {
            Control::Call(Ok(name), _) => called.extend(labels.find(name)),
            Control::Jump(label, _) => jumped_to.extend(labels.find(label)),
            _ => {}
        }
    }
    // How many more jumps cross the gap before each instruction than the gap before the last.
    let mut crossings = vec![0i64; instructions.len() + 1];
    for (from, instruction) in instructions.iter().enumerate() {
        if let Control::Jump(label, _) = &instruction.control
            && let Some(to) = labels.find(label).filter(|to| !called.contains(to))
        {
            crossings[from.min(to) + 1] += 1;
            crossings[from.max(to) + 1] -= 1;
        }
    }
    let (mut entries, mut crossing) = (Vec::new(), 0);
    for (at, instruction) in instructions.iter().enumerate() {
        crossing += crossings[at];
        let is_named = called.contains(&at) || !jumped_to.contains(&at);
        let name = instruction.labels.first().filter(|_| is_named).map(|label| label.text);
        let is_apart = || name.is_some() && crossing == 0 && !instructions[at - 1].continues();
        let is_code = instruction.span.start < instruction.span.end;
        if at == 0 || called.contains(&at) || (is_code && is_apart()) {
            entries.push((at, name.unwrap_or(UNNAMED)));
        }
    }
    entries
}

impl<'a> Layout<'a> {
    pub fn new(instructions: Vec<Instruction<'a>>) -> Result<Layout<'a>, Error> {
        if instructions.is_empty() {
            return Err(Error::new("the listing has no instructions"));
        }
        let labels = Labels::new(&instructions)?;
        let entries = entries(&instructions, &labels);
        let own = entries.len();
        let callees =
            entries.iter().map(|&(_, name)| Callee { name: Some(name), nodes: 0..0, listed: None });
        let mut layout =
            Layout { nodes: Vec::new(), callees: callees.collect(), own, tail_calls: Vec::new() };
        let mut linker = Linker { labels, entries, externals: FxHashMap::default() };
        let mut rest = instructions.into_iter();
        for function in 0..own {
            let start = linker.entries[function].0;
            let count = linker.entries.get(function + 1).map_or(rest.len(), |next| next.0 - start);
            linker.add_function(&mut layout, function, rest.by_ref().take(count).collect())?;
        }
        let operands = layout.nodes.iter().flat_map(|node| node.instruction.operands());
        for term in operands.flatten() {
            if let Term::Address(name) = term
                && (linker.labels.find(name).is_some() || linker.externals.contains_key(name.text))
            {
                return Err(name
                    .span
                    .error(format!("`{}` is code, and cannot be an operand", name.text)));
            }
        }
        Ok(layout)
    }

    /// The nodes that can follow one.
    pub fn successors(&self, at: usize) -> impl Iterator<Item = usize> {
        let Node { instruction, target, .. } = &self.nodes[at];
        let jump = matches!(instruction.control, Control::Jump(..)).then_some(*target);
        jump.into_iter().chain(instruction.continues().then_some(at + 1))
    }
}

struct Linker<'a> {
    labels: Labels,
    entries: Vec<(usize, &'a str)>,
    externals: FxHashMap<&'a str, usize>,
}

impl<'a> Linker<'a> {
    fn add_function(
        &mut self,
        layout: &mut Layout<'a>,
        function: usize,
        mut body: Vec<Instruction<'a>>,
    ) -> Result<(), Error> {
        let (first, start, written) = (layout.nodes.len(), self.entries[function].0, body.len());
        let end = body[written - 1].span;
        let leave = |body: &mut Vec<_>, name: Option<Word<'a>>| {
            let call = name.map(|name| Control::Call(Ok(name), None));
            let controls = call.into_iter().chain([Control::Return(None)]);
            body.extend(controls.map(|control| Instruction::implied(control, end)));
        };
        if body[written - 1].continues() {
            leave(
                &mut body,
                self.entries.get(function + 1).map(|&(_, text)| Word { text, span: end }),
            );
        }
        let mut targets = Vec::new();
        while let Some(instruction) = body.get(targets.len()) {
            let target = match &instruction.control {
                &Control::Jump(label, _) => match self.labels.find(&label) {
                    Some(to) if (start..start + written).contains(&to) => first + to - start,
                    _ => {
                        leave(&mut body, Some(label));
                        first + body.len() - 2
                    }
                },
                Control::Call(name, arguments) => {
                    let callee =
                        self.callee(layout, name.as_ref().ok(), arguments.as_ref().map(Vec::len))?;
                    layout
                        .tail_calls
                        .extend((targets.len() >= written).then_some((function, callee)));
                    callee
                }
                _ => 0,
            };
            targets.push(target);
        }
        let node = |(instruction, target)| Node { instruction, function, target };
        layout.nodes.extend(body.into_iter().zip(targets).map(node));
        layout.callees[function].nodes = first..layout.nodes.len();
        Ok(())
    }

    fn callee(
        &mut self,
        layout: &mut Layout<'a>,
        name: Option<&Word<'a>>,
        listed: Option<usize>,
    ) -> Result<usize, Error> {
        if let Some(name) = name {
            let error = |what: &str| name.span.error(format!("`{}` {what}", name.text));
            if let Some(position) = self.labels.find(name) {
                return match self.entries.binary_search_by_key(&position, |entry| entry.0) {
                    Ok(_) if listed.is_some() => Err(error("takes its arguments in registers")
                        .help(format!("write `CALL {}`", name.text))),
                    Ok(function) => Ok(function),
                    Err(_) => Err(error("is inside another function")),
                };
            }
            match self.externals.entry(name.text) {
                Entry::Occupied(known) if layout.callees[*known.get()].listed != listed => {
                    return Err(error("is called with other arguments elsewhere"));
                }
                Entry::Occupied(known) => return Ok(*known.get()),
                Entry::Vacant(new) => _ = new.insert(layout.callees.len()),
            }
        }
        layout.callees.push(Callee { name: name.map(|name| name.text), nodes: 0..0, listed });
        Ok(layout.callees.len() - 1)
    }
}
