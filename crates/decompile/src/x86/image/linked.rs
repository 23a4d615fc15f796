//! Loads an executable or a shared object, as the dynamic linker would.

use super::elf::{Elf, ElfSymbol, MAX_SIZE};
use super::{Form, Image, Role};
use crate::x86::Error;
use object::read::elf::SectionHeader;
use object::{LittleEndian as LE, SymbolIndex, elf};
use rustc_hash::FxHashMap;

impl<'a> Elf<'a> {
    pub(super) fn linked(&self, form: Form, entry: u64) -> Result<Image<'a>, Error> {
        let mut sections: Vec<_> = self.loaded()?.into_iter().map(|(_, section)| section).collect();
        sections.retain(|section| !section.range.is_empty());
        let end = sections.iter().map(|section| section.range.end).max().unwrap_or(0);
        let mut image = Image::new(form, entry, end + MAX_SIZE);

        // The file's addresses for thread-local data overlap others.
        let threads = || sections.iter().filter(|section| section.role == Role::ThreadLocal);
        let first = threads().map(|section| section.range.start).min().unwrap_or(0);
        let size = threads().map(|section| section.range.end - first).max().unwrap_or(0);
        let filled = first..first + threads().map(|s| s.bytes.len() as u64).sum::<u64>();
        let align = threads().map(|section| section.align).max().unwrap_or(1);
        let thread_base = image.allocate(size);
        if image.is_program() && size > 0 {
            image.thread_pointer = thread_base + size.next_multiple_of(align);
        }
        for section in sections.iter_mut().filter(|section| section.role == Role::ThreadLocal) {
            let range = &section.range;
            section.range = range.start - first + thread_base..range.end - first + thread_base;
        }
        image.sections = sections;
        image.add_stretches();
        let place = |at: u64| if filled.contains(&at) { at - first + thread_base } else { at };
        let home = |s: &ElfSymbol| s.value + if s.kind == elf::STT_TLS { thread_base } else { 0 };

        let mut relocations = Vec::new();
        for header in self.sections.iter() {
            if header.sh_flags(LE) & u64::from(elf::SHF_ALLOC) == 0 {
                continue;
            }
            for rela in header.rela(LE, self.bytes)?.into_iter().flat_map(|(list, _)| list) {
                let (at, addend) = (place(rela.r_offset.get(LE)), rela.r_addend.get(LE));
                relocations.push((at, rela.r_type(LE, false), rela.r_sym(LE, false), addend));
            }
            for at in header.relr(LE, self.bytes)?.into_iter().flatten().map(place) {
                let addend = image.number(at, 8).unwrap_or(0) as i64;
                relocations.push((at, elf::R_X86_64_RELATIVE, 0, addend));
            }
        }

        let symbols = Elf::rows(&self.dynamic_symbols)?;
        let versions = self.sections.versions(LE, self.bytes)?;
        let version = |index: usize| {
            let table = versions.as_ref()?;
            let version = table.version(table.version_index(LE, SymbolIndex(index))).ok()??;
            Some(String::from_utf8_lossy(version.name()).into_owned())
        };
        let symbol = |index: u32| {
            symbols.get(index as usize).ok_or(Error::damaged("a relocation names no symbol"))
        };
        // The executable's copy of a library's variable stands for that variable.
        for &(at, _, index, _) in relocations.iter().filter(|r| r.1 == elf::R_X86_64_COPY) {
            let copied = symbol(index)?;
            let to = image.add_region(&copied.name, 0, copied.import(version(index as usize)));
            image.allocate(copied.size);
            image.moved.insert(at, (copied.size, to));
        }
        let mut addresses = Vec::with_capacity(symbols.len());
        for (index, symbol) in symbols.iter().enumerate() {
            let section = image.section(home(symbol)).filter(|section| section.role.is_data());
            addresses.push(match section.map(|section| (section.role, section.align)) {
                _ if index == 0 => thread_base,
                _ if symbol.is_undefined => {
                    image.add_region(&symbol.name, 0, symbol.import(version(index)))
                }
                Some((role, align)) if form == Form::Library && symbol.size > 0 => {
                    image.export(symbol, home(symbol), role, align)
                }
                _ => {
                    let address = image.follow(home(symbol), false);
                    image
                        .names
                        .extend(symbol.name(address, true).filter(|_| address == home(symbol)));
                    address
                }
            });
        }
        for symbol in Elf::rows(&self.symbols)? {
            let is_here = image.follow(home(&symbol), false) == home(&symbol);
            image.names.extend(symbol.name(home(&symbol), false).filter(|_| is_here));
        }

        let mut modules = FxHashMap::default();
        for (at, kind, index, addend) in relocations {
            if image.section(at).is_none_or(|section| section.range.end - at < 8)
                && !matches!(kind, elf::R_X86_64_NONE | elf::R_X86_64_COPY)
            {
                return Err(Error::Damaged(format!("the relocation at {at:#x} is in no section")));
            }
            let is_indirect = index != 0 && symbol(index)?.kind == elf::STT_GNU_IFUNC;
            let base = addresses.get(index as usize).unwrap_or(&thread_base);
            let target = base.wrapping_add_signed(addend);
            match kind {
                elf::R_X86_64_NONE | elf::R_X86_64_COPY | elf::R_X86_64_DTPOFF64 => None,
                elf::R_X86_64_RELATIVE => {
                    image.pointers.insert(at, image.follow(addend as u64, true))
                }
                elf::R_X86_64_64 | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT
                    if !is_indirect =>
                {
                    image.pointers.insert(at, target)
                }
                elf::R_X86_64_TPOFF64 => image.thread_offsets.insert(at, target),
                elf::R_X86_64_DTPMOD64 => modules.insert(at, target),
                _ if image.role(at) == Role::Offsets => image.opaque.replace(at),
                _ => {
                    let cause = format!("the relocation at {at:#x} has type {kind}");
                    return Err(Error::Unsupported(cause));
                }
            };
        }
        for (at, base) in modules {
            let offset = image.number(at + 8, 8).unwrap_or(0);
            image.thread_pairs.insert(at, base.wrapping_add(offset));
        }
        if form == Form::Fixed {
            image.guess_pointers();
        }
        Ok(image)
    }
}

impl Image<'_> {
    /// Takes each aligned word of data for a pointer if it has the value of one.
    fn guess_pointers(&mut self) {
        let mut found = Vec::new();
        for section in &self.sections {
            if matches!(section.role, Role::Code | Role::Stubs | Role::Unwind | Role::Other) {
                continue;
            }
            let end = section.range.start + section.bytes.len() as u64;
            for at in (section.range.start.next_multiple_of(8)..end).step_by(8) {
                let value = self.number(at, 8).filter(|&value| self.looks_like_address(value));
                found.extend(value.map(|value| (at, value)));
            }
        }
        for (at, value) in found {
            if !self.opaque.contains(&at) {
                let target = self.follow(self.destination(value), true);
                self.pointers.entry(at).or_insert(target);
            }
        }
    }
}
