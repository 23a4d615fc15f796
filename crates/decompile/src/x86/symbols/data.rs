//! Makes objects of the regions of data.

use super::Namer;
use crate::unit::{Code, Label, Object, Pointer, Symbol};
use crate::x86::image::{Region, Role};
use crate::x86::program::{Place, Program};
use phial_ir::{EntityRef, Inst, Op};
use rayon::prelude::*;

/// The C runtime's data, which is not worth a name.
const RUNTIME_DATA: [&str; 3] = ["_IO_stdin_used", "completed.0", "__dso_handle"];

/// One object in place of all the stretches of data. A biased address that lies between them could
/// belong to any, so they must then keep their distances. No string in it is a literal.
pub(super) struct Joint<'a> {
    pub region: Region,
    /// The first regions of the image. The symbol of the very first becomes that of the whole.
    pub parts: &'a [Region],
    symbol: Symbol,
}

impl<'a> Joint<'a> {
    /// Moves the addresses in `codes` to one object, if any lies outside its own stretch.
    pub fn apply(program: &Program<'a>, codes: &mut [Code]) -> Option<Joint<'a>> {
        let (count, region) = program.map.image.joined_stretches()?;
        let parts = &program.map.image.regions[..count];
        let joint = Joint { region, parts, symbol: program.region_symbol(0) };
        let strays = |inst: &Inst| {
            let part = (inst.op == Op::Address).then(|| joint.part(Symbol::from_u32(inst.index())));
            part.flatten()
                .is_some_and(|it| u64::from(inst.second_index()) > it.range.end - it.range.start)
        };
        let has_stray = |code: &Code| match code {
            Code::Body(body) => {
                body.function.all_values().any(|value| strays(&body.function[value]))
            }
            _ => false,
        };
        codes.par_iter().any(has_stray).then_some(())?;
        codes.par_iter_mut().for_each(|code| {
            let Code::Body(body) = code else { return };
            let f = &mut body.function;
            for value in
                f.all_values().filter(|&value| f[value].op == Op::Address).collect::<Vec<_>>()
            {
                let (symbol, offset) =
                    joint.moved(Symbol::from_u32(f[value].index()), f[value].second_index() as i32);
                f[value].imm = symbol.address(offset).imm;
            }
        });
        Some(joint)
    }

    fn part(&self, symbol: Symbol) -> Option<&Region> {
        self.parts.get(symbol.index().checked_sub(self.symbol.index())?)
    }

    /// Where a place near a symbol is now.
    fn moved(&self, symbol: Symbol, offset: i32) -> (Symbol, i32) {
        let Some(part) = self.part(symbol) else { return (symbol, offset) };
        (self.symbol, offset.wrapping_add((part.range.start - self.region.range.start) as i32))
    }
}

impl Namer<'_> {
    /// The contents of a region, which are at `source`.
    pub(super) fn object(&self, region: &Region, role: Role, source: u64, align: u64) -> Object {
        let (image, size) = (self.program.map.image, region.range.end - region.range.start);
        let mut bytes = Vec::new();
        let is_local = |role: Role| role == Role::ThreadLocal;
        let first = image.sections.partition_point(|it| it.range.end <= source);
        let sections =
            image.sections[first..].iter().take_while(|it| it.range.start < source + size);
        for section in
            sections.filter(|it| it.role.is_data() && is_local(it.role) == is_local(role))
        {
            let start = section.range.start.max(source);
            let part =
                image.bytes(start).iter().take((source + size).saturating_sub(start) as usize);
            if section.range.contains(&start) && part.len() > 0 {
                bytes.resize((start - source) as usize, 0);
                bytes.extend(part);
            }
        }
        let mut pointers: Vec<Pointer> = Vec::new();
        for (&at, &target) in
            image.pointers.range(source..(source + size).saturating_sub(7).max(source))
        {
            let offset = (at - source) as usize;
            bytes.resize(bytes.len().max(offset + 8), 0);
            let is_apart = pointers.last().is_none_or(|last| last.offset as usize + 8 <= offset);
            let number = match self.program.place(target) {
                Some(Place::Near(target, addend)) if is_apart => {
                    let (target, addend) =
                        self.joint.map_or((target, addend), |it| it.moved(target, addend));
                    pointers.push(Pointer { offset: offset as u32, target, addend });
                    0
                }
                _ => target,
            };
            bytes[offset..offset + 8].copy_from_slice(&number.to_le_bytes());
        }
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Object {
            size: size.max(1) as u32,
            align: align as u32,
            bytes,
            pointers,
            labels: Vec::new(),
            is_constant: matches!(role, Role::Constant | Role::Relocated),
            is_thread_local: role == Role::ThreadLocal,
        }
    }

    /// Labels the parts of an object, and says whether any of them is exported.
    pub(super) fn label(&mut self, region: &Region, symbol: &str, object: &mut Object) -> bool {
        let (mut end, mut is_shared) = (region.range.start, false);
        for name in self.program.map.image.names.iter().filter(|name| name.size > 0) {
            if !region.range.contains(&name.address) || name.address + name.size > region.range.end
            {
                continue;
            }
            let offset = name.address - region.range.start;
            is_shared |= name.is_exported
                && !RUNTIME_DATA.contains(&&*name.text)
                && self.alias(&name.text, symbol, offset);
            if name.address >= end && !RUNTIME_DATA.contains(&&*name.text) {
                // The writer may define a label as a symbol, which must not be the exported one.
                let text = format!("{}{}", name.text, if name.is_exported { "_" } else { "" });
                let (size, name) = (name.size as u32, self.names.claim(&text));
                object.labels.push(Label { name, offset: offset as u32, size });
                end = region.range.start + offset + u64::from(size);
            }
        }
        is_shared
    }
}
