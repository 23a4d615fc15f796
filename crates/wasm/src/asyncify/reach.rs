//! Which functions and calls may unwind: those from which the call graph leads to such an import.
//!
//! An indirect call through a table that never changes leads only to the functions of its type. A
//! function that itself calls `asyncify.*` belongs to the program's runtime, and is left as it is.

use super::Asyncify;
use super::lists::Listed;
use super::runtime::Control;
use crate::code::Code;
use crate::module::{Items, Module, names_for_flags};
use crate::prepare::matcher;
use phial_ir::analysis::Groups;
use phial_ir::{IndexKind, Inst, Op};
use rustc_hash::FxHashMap;

/// What a call names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Func(u32),
    /// The functions of a type in a table.
    Slots {
        table: u32,
        ty: u32,
    },
    Reference,
}

fn targets(code: &Code) -> impl Iterator<Item = Target> + '_ {
    let mut refs = code.refs.iter().filter(|r| r.is_call()).peekable();
    std::iter::from_fn(move || {
        let first = refs.next()?;
        Some(match refs.next_if(|next| next.kind == IndexKind::Table) {
            Some(table) => Target::Slots { table: table.index, ty: first.index },
            None if first.kind == IndexKind::Func => Target::Func(first.index),
            None => Target::Reference,
        })
    })
}

/// Why a function, or a group of slots, may unwind.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Import,
    List,
    IndirectCall,
    Calls(u32),
}

/// A function's part in the program's own runtime.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    None,
    /// It starts an unwinding or stops a rewinding.
    Top,
    /// It stops an unwinding or starts a rewinding.
    Bottom,
}

pub(super) struct Reach<'a> {
    module: &'a Module<'a>,
    settings: &'a Asyncify,
    listed: &'a [Listed],
    parts: Vec<Part>,
    /// By node: the functions, then the groups of `slots`.
    causes: Vec<Option<Cause>>,
    /// Whether all that each table can hold is known.
    is_closed: Vec<bool>,
    slots: FxHashMap<Target, u32>,
    /// Whether each function is instrumented and has a call that may unwind.
    has_sites: Vec<bool>,
}

impl<'a> Reach<'a> {
    pub fn new(module: &'a Module<'a>, settings: &'a Asyncify, listed: &'a [Listed]) -> Reach<'a> {
        let count = module.funcs.len();
        let mut reach = Reach {
            module,
            settings,
            listed,
            parts: vec![Part::None; count],
            causes: vec![None; count],
            is_closed: closed_tables(module, settings),
            slots: FxHashMap::default(),
            has_sites: vec![false; count],
        };
        reach.mark_imports();
        let edges = reach.edges();
        let is_added = |&func: &usize| listed[func] == Listed::Added;
        let added: Vec<usize> = (0..listed.len()).filter(is_added).collect();
        if !settings.only.is_empty() {
            reach.causes[module.imported[IndexKind::Func] as usize..].fill(None);
        } else {
            if settings.propagate_add {
                added.iter().for_each(|&func| reach.causes[func] = Some(Cause::List));
            }
            reach.propagate(&edges);
        }
        added.iter().for_each(|&func| reach.causes[func] = Some(Cause::List));
        for func in module.defined(IndexKind::Func) {
            reach.has_sites[func] = reach.is_instrumented(func)
                && targets(&module.body(func).code).any(|target| reach.leads_on(func, target));
        }
        reach
    }

    fn mark_imports(&mut self) {
        let is_listed = self.settings.imports.as_deref().map(matcher);
        for import in self.module.imports.iter().filter(|import| import.kind == IndexKind::Func) {
            let part = match Control::of(import) {
                Some(Control::StartUnwind | Control::StopRewind) => Part::Top,
                Some(Control::StopUnwind | Control::StartRewind) => Part::Bottom,
                _ => Part::None,
            };
            let unwinds = match (Control::of(import), &is_listed) {
                (Some(_), _) => part == Part::Top,
                (_, None) => true,
                (_, Some(is_listed)) => is_listed(&format!("{}.{}", import.module, import.name)),
            };
            self.parts[import.index as usize] = part;
            self.causes[import.index as usize] = unwinds.then_some(Cause::Import);
        }
    }

    /// Pairs each node with those that call it, and marks what one body shows.
    fn edges(&mut self) -> Vec<(u32, u32)> {
        let (module, mut edges) = (self.module, Vec::new());
        for func in module.defined(IndexKind::Func) {
            let (mut callees, mut calls_unknown) = (Vec::new(), false);
            for target in targets(&module.body(func).code) {
                match target {
                    Target::Func(callee) => {
                        if callee < module.imported[IndexKind::Func] {
                            self.parts[func] = self.parts[func].max(self.parts[callee as usize]);
                        }
                        callees.push(callee);
                    }
                    _ if self.settings.ignore_indirect => {}
                    Target::Slots { table, .. } if self.is_closed[table as usize] => {
                        let next = (module.funcs.len() + self.slots.len()) as u32;
                        callees.push(*self.slots.entry(target).or_insert(next));
                    }
                    _ => calls_unknown = true,
                }
            }
            if self.parts[func] != Part::Bottom && self.listed(func) != Listed::Removed {
                self.causes[func] = calls_unknown.then_some(Cause::IndirectCall);
                edges.extend(callees.into_iter().map(|callee| (callee, func as u32)));
            }
        }
        self.causes.resize(module.funcs.len() + self.slots.len(), None);
        for (segment, table) in module.active(IndexKind::Elem) {
            let Items::Funcs(funcs) = &module.elems[segment as usize].items else { continue };
            for &func in funcs {
                let types = module.supertypes(module.funcs[func as usize].ty);
                let groups = types.filter_map(|ty| self.slots.get(&Target::Slots { table, ty }));
                edges.extend(groups.map(|&group| (func, group)));
            }
        }
        edges
    }

    /// Breadth first, so that the causes trace a shortest way to an import.
    fn propagate(&mut self, edges: &[(u32, u32)]) {
        let callers = Groups::new(self.causes.len(), edges);
        let nodes = 0..self.causes.len() as u32;
        let mut queue: std::collections::VecDeque<u32> =
            nodes.filter(|&node| self.causes[node as usize].is_some()).collect();
        while let Some(node) = queue.pop_front() {
            for &caller in callers.get(node) {
                if self.causes[caller as usize].is_none() {
                    self.causes[caller as usize] = Some(Cause::Calls(node));
                    queue.push_back(caller);
                }
            }
        }
    }

    fn listed(&self, func: usize) -> Listed {
        self.listed.get(func).copied().unwrap_or(Listed::No)
    }

    fn leads_on(&self, caller: usize, target: Target) -> bool {
        match target {
            Target::Func(callee) => self.causes[callee as usize].is_some(),
            _ if self.settings.ignore_indirect => self.listed(caller) == Listed::Added,
            _ => self.slots.get(&target).is_none_or(|&group| self.causes[group as usize].is_some()),
        }
    }

    /// Whether an instruction of `caller` is a call that may unwind.
    #[inline]
    pub fn unwinds(&self, caller: usize, inst: &Inst) -> bool {
        let target = match inst.op {
            Op::Call | Op::ReturnCall => Target::Func(inst.index()),
            Op::CallIndirect | Op::ReturnCallIndirect => {
                Target::Slots { table: inst.second_index(), ty: inst.index() }
            }
            Op::CallRef | Op::ReturnCallRef => Target::Reference,
            _ => return false,
        };
        self.leads_on(caller, target)
    }

    /// Whether a function that the module defines must be able to unwind and rewind.
    pub fn is_instrumented(&self, func: usize) -> bool {
        self.causes[func].is_some() && self.parts[func] != Part::Top
    }

    /// Whether a function saves its own state, and so ignores its arguments when it is rewound.
    pub fn has_sites(&self, func: usize) -> bool {
        self.has_sites[func]
    }

    /// Whether a function is meant to change the state.
    pub fn is_runtime(&self, func: usize) -> bool {
        self.parts[func] != Part::None
    }

    /// Whether a function's boundary matters, so that no code may move into it or out of it.
    pub fn is_boundary(&self, func: usize) -> bool {
        let calls_on = |target| matches!(target, Target::Func(_)) && self.leads_on(func, target);
        self.is_runtime(func)
            || self.listed(func) != Listed::No
            || (self.causes[func].is_none() && targets(&self.module.body(func).code).any(calls_on))
    }

    /// A line for each function that may unwind, which says why.
    pub fn explain(&self) -> Vec<String> {
        let names = names_for_flags(self.module);
        let line = |(name, cause): (&String, &Option<Cause>)| {
            let why = match (*cause)? {
                Cause::Import => "is an import that can change the state".into(),
                Cause::List => "can change the state due to a list".into(),
                Cause::Calls(node) if let Some(callee) = names.get(node as usize) => {
                    format!("can change the state due to {}", callee.escape_debug())
                }
                _ => "can change the state due to an indirect call".into(),
            };
            Some(format!("[asyncify] {} {why}", name.escape_debug()))
        };
        names.iter().zip(&self.causes).filter_map(line).collect()
    }
}

fn closed_tables(module: &Module<'_>, settings: &Asyncify) -> Vec<bool> {
    use Op::*;
    let changes = |op| matches!(op, TableSet | TableFill | TableCopy | TableInit | TableGrow);
    let tables = module.tables_open_to(changes).into_iter().zip(&module.tables);
    // Lists are written against wasm-opt, for which any indirect call may unwind.
    let mut is_closed: Vec<bool> = tables
        .map(|(is_open, table)| !is_open && table.init.is_none() && !settings.has_lists())
        .collect();
    for (segment, table) in module.active(IndexKind::Elem) {
        is_closed[table as usize] &= module.elems[segment as usize].filled().is_some();
    }
    is_closed
}
