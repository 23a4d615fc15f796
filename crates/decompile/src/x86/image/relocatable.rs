//! Loads an object file, as a linker would: lays its sections out and applies its relocations.

use super::elf::{Elf, MAX_SIZE};
use super::{Form, Image, RegionKind, Role, Section};
use crate::x86::Error;
use object::read::elf::SectionHeader;
use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

/// Where the first section goes.
const BASE: u64 = 1 << 24;

impl<'a> Elf<'a> {
    pub(super) fn relocatable(&self) -> Result<Image<'a>, Error> {
        let mut image = Image::new(Form::Relocatable, 0, BASE);
        let mut loaded = self.loaded()?;
        // `.init_array.00101` has priority 101, and plain `.init_array` comes last.
        let priority = |index| {
            let name = self.sections.section_name(LE, self.sections.section(index).ok()?).ok()?;
            str::from_utf8(name).ok()?.split_once("_array.")?.1.parse::<u32>().ok()
        };
        loaded.sort_by_key(|(index, section)| {
            (section.role, section.bytes.is_empty(), priority(*index).unwrap_or(u32::MAX))
        });
        for (index, _) in loaded.iter().filter(|(_, section)| section.role.is_data()) {
            // The linker gathers such a section from every file, between symbols that it defines.
            let name = self.sections.section_name(LE, self.sections.section(*index)?)?;
            if !name.starts_with(b".") {
                let name = String::from_utf8_lossy(name);
                return Err(Error::Unsupported(format!(
                    "its data in section {name} would leave that section"
                )));
            }
        }
        let mut positions = FxHashMap::default();
        for (index, mut section) in loaded {
            if image.sections.last().is_none_or(|last| last.role != section.role) {
                image.allocate(0);
            }
            let start = image.end.next_multiple_of(section.align);
            section.range = start..start + (section.range.end - section.range.start);
            image.end = section.range.end;
            positions.insert(index.0, image.sections.len());
            image.sections.push(section);
        }

        let symbols = Elf::rows(&self.symbols)?;
        let table = image.allocate(16 * symbols.len() as u64 + 8);
        let (range, bytes) = (table..image.end, Vec::new().into());
        image.sections.push(Section { range, align: 8, bytes, role: Role::Offsets });
        let mut addresses = Vec::with_capacity(symbols.len());
        for symbol in &symbols {
            let position = symbol.section.and_then(|index| positions.get(&index.0));
            let section = position.map(|&position| &image.sections[position]);
            addresses.push(
                match section.map(|s| (s.range.start + symbol.value, s.role, s.align)) {
                    Some((address, role, align)) if symbol.is_global && role.is_data() => {
                        image.export(symbol, address, role, align)
                    }
                    Some((address, ..)) => {
                        image.names.extend(symbol.name(address, symbol.is_global));
                        address
                    }
                    None if symbol.is_common => {
                        let (role, source) = (Role::Writable, image.allocate(symbol.size));
                        let align = symbol.value.clamp(1, 4096).next_power_of_two();
                        let kind = RegionKind::Data { role, source, align, is_exported: true };
                        image.add_region(&symbol.name, symbol.size, kind)
                    }
                    None if symbol.is_undefined && symbol.is_global => {
                        image.add_region(&symbol.name, 0, symbol.import(None))
                    }
                    None => symbol.value,
                },
            );
        }
        // Relocations say exactly which symbol is meant.
        image.moved.clear();
        if image.end > 2 * MAX_SIZE {
            return Err(Error::Unsupported("it has too much data or too many symbols".into()));
        }

        for header in self.sections.iter() {
            let Some((relocations, _)) = header.rela(LE, self.bytes)? else { continue };
            let Some(&position) = positions.get(&(header.sh_info(LE) as usize)) else { continue };
            let (start, role) =
                (image.sections[position].range.start, image.sections[position].role);
            for rela in relocations.iter().filter(|_| role != Role::Other) {
                let (index, offset) = (rela.r_sym(LE, false) as usize, rela.r_offset.get(LE));
                let (kind, addend) = (rela.r_type(LE, false), rela.r_addend.get(LE));
                let missing = || Error::damaged("a relocation names no symbol");
                let symbol = *addresses.get(index).ok_or_else(missing)?;
                let (at, target) = (start.wrapping_add(offset), symbol.wrapping_add_signed(addend));
                let relative = |to: u64| (to.wrapping_add_signed(addend).wrapping_sub(at), 4);
                let slot = table + 16 * index as u64;
                let is_code = role == Role::Code;
                let (value, size) = match kind {
                    elf::R_X86_64_NONE => continue,
                    elf::R_X86_64_64 if !is_code => {
                        image.pointers.insert(at, target);
                        (target, 8)
                    }
                    // A distance in data keeps its meaning in one object, or in a jump table.
                    elf::R_X86_64_PC32 | elf::R_X86_64_PLT32
                        if !role.is_data() || [role, Role::Code].contains(&image.role(symbol)) =>
                    {
                        relative(symbol)
                    }
                    elf::R_X86_64_64
                    | elf::R_X86_64_32
                    | elf::R_X86_64_32S
                    | elf::R_X86_64_TPOFF32
                    | elf::R_X86_64_DTPOFF32
                        if !role.is_data() =>
                    {
                        image.absolute.insert(at, target);
                        (target, if kind == elf::R_X86_64_64 { 8 } else { 4 })
                    }
                    elf::R_X86_64_GOTPCREL
                    | elf::R_X86_64_GOTPCRELX
                    | elf::R_X86_64_REX_GOTPCRELX
                    | elf::R_X86_64_GOTTPOFF
                        if is_code =>
                    {
                        image.pointers.insert(slot, symbol);
                        relative(slot)
                    }
                    elf::R_X86_64_TLSGD if is_code => {
                        image.thread_pairs.insert(slot + 8, symbol);
                        relative(slot + 8)
                    }
                    elf::R_X86_64_TLSLD if is_code => {
                        let module = table + 16 * symbols.len() as u64;
                        image.thread_pairs.insert(module, 0);
                        relative(module)
                    }
                    _ => {
                        let name = &symbols[index].name;
                        let cause = format!("a relocation against `{name}` has type {kind}");
                        return Err(Error::Unsupported(cause));
                    }
                };
                let bytes = image.sections[position].bytes.to_mut().get_mut(offset as usize..);
                let field = bytes.and_then(|bytes| bytes.get_mut(..size));
                let field = field.ok_or(Error::damaged("a relocation lies outside its section"))?;
                field.copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        image.sections.retain(|section| !section.range.is_empty());
        image.add_stretches();
        Ok(image)
    }
}
