//! Reads the headers, sections and symbols that every kind of ELF file has.

use super::{Form, Image, Import, Name, RegionKind, Role, Section, unwind};
use crate::x86::Error;
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};

type Header = elf::FileHeader64<LE>;

/// No section or symbol may be larger, so that every offset fits in an `i32`.
pub(super) const MAX_SIZE: u64 = 1 << 30;

/// No section may lie higher, so that no sum of addresses overflows.
const MAX_ADDRESS: u64 = 1 << 47;

/// The tables of a file.
pub(super) struct Elf<'a> {
    pub bytes: &'a [u8],
    pub sections: SectionTable<'a, Header>,
    pub symbols: SymbolTable<'a, Header>,
    pub dynamic_symbols: SymbolTable<'a, Header>,
}

/// A row of a symbol table.
pub(super) struct ElfSymbol {
    pub name: String,
    pub value: u64,
    pub size: u64,
    pub kind: u8,
    pub is_global: bool,
    pub is_weak: bool,
    pub is_undefined: bool,
    pub is_common: bool,
    pub section: Option<SectionIndex>,
}

impl ElfSymbol {
    pub fn import(&self, version: Option<String>) -> RegionKind {
        RegionKind::Import(Import { kind: self.kind, is_weak: self.is_weak, version })
    }

    /// Its name at `address`, unless it names no code or data.
    pub fn name(&self, address: u64, is_exported: bool) -> Option<Name> {
        let is_named = !self.name.is_empty() && !self.name.starts_with(".L");
        let is_thing = !matches!(self.kind, elf::STT_SECTION | elf::STT_FILE);
        (is_named && is_thing && self.section.is_some()).then(|| Name {
            text: self.name.clone(),
            address,
            size: self.size,
            is_exported,
            is_resolver: self.kind == elf::STT_GNU_IFUNC,
        })
    }
}

impl<'a> Image<'a> {
    pub(in crate::x86) fn read(bytes: &'a [u8]) -> Result<Image<'a>, Error> {
        if !bytes.starts_with(&elf::ELFMAG) {
            return Err(Error::NotElf);
        }
        let machine = bytes.get(18..20).map(|word| u16::from_le_bytes([word[0], word[1]]));
        match (bytes.get(4..6), machine) {
            (_, None) => return Err(Error::damaged("it ends inside its header")),
            (Some([elf::ELFCLASS64, elf::ELFDATA2LSB]), Some(elf::EM_X86_64)) => {}
            (Some([elf::ELFCLASS32, _]), _) => return Err(Error::Foreign("32-bit code".into())),
            (Some([_, elf::ELFDATA2MSB]), _) => {
                return Err(Error::Foreign("big-endian code".into()));
            }
            (_, Some(elf::EM_AARCH64)) => return Err(Error::Foreign("AArch64 code".into())),
            (_, Some(elf::EM_RISCV)) => return Err(Error::Foreign("RISC-V code".into())),
            (_, Some(other)) => return Err(Error::Foreign(format!("code for machine {other}"))),
        }
        let header = Header::parse(bytes)?;
        let table = header.e_shoff(LE).saturating_add(64 * u64::from(header.e_shnum(LE)));
        if table > bytes.len() as u64 {
            let length = bytes.len();
            let cause = format!("it has {length} bytes, but its section table ends at {table}");
            return Err(Error::Damaged(cause));
        }
        let sections = header.sections(LE, bytes)?;
        if sections.is_empty() {
            return Err(Error::Unsupported("it has no section table".into()));
        }
        let symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB)?;
        let dynamic_symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM)?;
        let file = Elf { bytes, sections, symbols, dynamic_symbols };
        let has_interpreter = sections.section_by_name(LE, b".interp").is_some();
        let entry = header.e_entry(LE);
        let mut image = match header.e_type(LE) {
            elf::ET_REL => file.relocatable()?,
            elf::ET_EXEC => file.linked(Form::Fixed, entry)?,
            elf::ET_DYN if has_interpreter && entry != 0 => file.linked(Form::Movable, entry)?,
            elf::ET_DYN => file.linked(Form::Library, 0)?,
            _ => return Err(Error::Unsupported("it is no program, library or object".into())),
        };
        let overlaps = |pair: &[Section]| pair[0].range.end > pair[1].range.start;
        if image.sections.windows(2).any(overlaps) {
            return Err(Error::damaged("two of its sections overlap"));
        }
        if image.regions.iter().any(|region| region.range.end - region.range.start > MAX_SIZE) {
            return Err(Error::Unsupported("it has over 1 GiB of data".into()));
        }
        image.names.sort_by_key(|name| (name.address, !name.is_exported, name.size == 0));
        if image.form == Form::Relocatable {
            let weak =
                Elf::rows(&file.symbols)?.into_iter().filter(|it| it.is_weak && !it.is_undefined);
            image.weak = weak.map(|symbol| symbol.name).collect();
        }
        image.unwind = unwind::entries(&image)?;
        Ok(image)
    }
}

impl<'a> Elf<'a> {
    /// The sections that take memory, at the addresses that the file gives them.
    pub(super) fn loaded(&self) -> Result<Vec<(SectionIndex, Section<'a>)>, Error> {
        let mut loaded = Vec::new();
        for (index, header) in self.sections.enumerate() {
            let has = |flag: u32| header.sh_flags(LE) & u64::from(flag) != 0;
            if !has(elf::SHF_ALLOC) {
                continue;
            }
            let name = self.sections.section_name(LE, header)?;
            let role = match (header.sh_type(LE), name) {
                (_, b".eh_frame") => Role::Unwind,
                (elf::SHT_INIT_ARRAY | elf::SHT_PREINIT_ARRAY, _) => Role::Constructors,
                (elf::SHT_FINI_ARRAY, _) => Role::Destructors,
                (_, b".got" | b".got.plt") => Role::Offsets,
                (_, b".interp" | b".eh_frame_hdr" | b".tm_clone_table" | b".relro_padding") => {
                    Role::Other
                }
                (_, b".init" | b".fini" | b".plt" | b".plt.got" | b".plt.sec") => Role::Stubs,
                _ if name.starts_with(b".gcc_except_table") => Role::Other,
                (elf::SHT_PROGBITS | elf::SHT_NOBITS, _) => match () {
                    () if has(elf::SHF_EXECINSTR) => Role::Code,
                    () if has(elf::SHF_TLS) => Role::ThreadLocal,
                    () if name.starts_with(b".data.rel.ro") => Role::Relocated,
                    () if has(elf::SHF_WRITE) => Role::Writable,
                    () => Role::Constant,
                },
                _ => Role::Other,
            };
            let name = String::from_utf8_lossy(name);
            let (start, size) = (header.sh_addr(LE), header.sh_size(LE));
            let align = header.sh_addralign(LE).max(1);
            if start > MAX_ADDRESS || size > MAX_SIZE || align > 1 << 21 || !align.is_power_of_two()
            {
                let cause = format!("section {name} has an absurd address, size or alignment");
                return Err(Error::Damaged(cause));
            }
            let outside = |_| Error::Damaged(format!("section {name} lies outside the file"));
            let bytes = header.data(LE, self.bytes).map_err(outside)?.into();
            loaded.push((index, Section { range: start..start + size, align, bytes, role }));
        }
        Ok(loaded)
    }

    pub(super) fn rows(table: &SymbolTable<'a, Header>) -> Result<Vec<ElfSymbol>, Error> {
        let row = |(index, symbol): (SymbolIndex, &elf::Sym64<LE>)| {
            let name = String::from_utf8_lossy(table.symbol_name(LE, symbol)?).into_owned();
            if symbol.st_size(LE) > MAX_SIZE {
                return Err(Error::Damaged(format!("symbol {name} has an absurd size")));
            }
            Ok(ElfSymbol {
                name,
                value: symbol.st_value(LE) % MAX_ADDRESS,
                size: symbol.st_size(LE),
                kind: symbol.st_type(),
                is_global: symbol.st_bind() != elf::STB_LOCAL,
                is_weak: symbol.st_bind() == elf::STB_WEAK,
                is_undefined: symbol.is_undefined(LE),
                is_common: symbol.is_common(LE),
                section: table.symbol_section(LE, symbol, index)?,
            })
        };
        table.enumerate().map(row).collect()
    }
}

impl Image<'_> {
    /// Gives exported data a region of its own, and returns the address of that.
    pub(super) fn export(
        &mut self,
        symbol: &ElfSymbol,
        source: u64,
        role: Role,
        align: u64,
    ) -> u64 {
        if let Some(&(_, to)) = self.moved.get(&source) {
            return to;
        }
        let align = align.min(1 << source.trailing_zeros().min(21));
        let kind = RegionKind::Data { role, source, align, is_exported: true };
        let to = self.add_region(&symbol.name, symbol.size, kind);
        self.moved.insert(source, (symbol.size, to));
        to
    }
}
