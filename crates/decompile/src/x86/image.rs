//! A file as it lies in memory: its sections, and what each address means.
//!
//! What has no address in the file, such as an import or a thread-local variable, gets one past the
//! end of the image, far from any other. Everything later can then speak of addresses alone.

mod elf;
mod linked;
mod regions;
mod relocatable;
mod unwind;

pub(super) use regions::{Import, Region, RegionKind};

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

/// The distance between made-up addresses, which a biased pointer must not cross.
const GAP: u64 = 1 << 14;

/// How far outside its object a number in a fixed executable may lie and still count as a pointer.
const SLACK: u64 = 256;

/// What kind of file it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// An executable at a fixed address, whose pointers look like any other number.
    Fixed,
    /// A position-independent executable.
    Movable,
    Library,
    Relocatable,
}

/// What a section holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Code,
    /// The procedure linkage table, and the C runtime's `.init` and `.fini`.
    Stubs,
    Constant,
    /// Constant once it is relocated.
    Relocated,
    Writable,
    ThreadLocal,
    /// The global offset table.
    Offsets,
    Constructors,
    Destructors,
    Unwind,
    Other,
}

impl Role {
    pub fn is_data(self) -> bool {
        matches!(self, Role::Constant | Role::Relocated | Role::Writable | Role::ThreadLocal)
    }
}

pub(super) struct Section<'a> {
    pub range: Range<u64>,
    pub align: u64,
    /// The first contents. The rest is zero.
    pub bytes: Cow<'a, [u8]>,
    pub role: Role,
}

/// A symbol that this file defines.
pub(super) struct Name {
    pub text: String,
    pub address: u64,
    pub size: u64,
    pub is_exported: bool,
    /// Whether it names the function that the loader asks for the real one.
    pub is_resolver: bool,
}

/// What the unwind tables say of a piece of code.
pub(super) struct Unwind {
    pub range: Range<u64>,
    /// Whether the stack is as a call leaves it.
    pub starts_bare: bool,
    pub has_handlers: bool,
}

pub(super) struct Image<'a> {
    pub form: Form,
    pub entry: u64,
    /// In order of address, and so are the regions, the names and the unwind entries.
    pub sections: Vec<Section<'a>>,
    pub regions: Vec<Region>,
    pub names: Vec<Name>,
    pub unwind: Vec<Unwind>,
    /// The address that each relocated word holds.
    pub pointers: BTreeMap<u64, u64>,
    /// The relocated words that we cannot give a value.
    pub opaque: FxHashSet<u64>,
    /// The words that hold a thread-local address less the thread pointer.
    pub thread_offsets: FxHashMap<u64, u64>,
    /// What `__tls_get_addr` makes of each of its possible arguments.
    pub thread_pairs: FxHashMap<u64, u64>,
    /// The names that an object file defines and lets another override.
    pub weak: FxHashSet<String>,
    /// The address that `%fs` stands for, or 0 if offsets from it are addresses already.
    pub thread_pointer: u64,
    /// The fields of instructions that a relocation fills with an absolute address.
    absolute: BTreeMap<u64, u64>,
    /// Bytes of a section that belong to another region, with the start of that region.
    moved: BTreeMap<u64, (u64, u64)>,
    /// The end of all addresses so far.
    end: u64,
}

impl<'a> Image<'a> {
    fn new(form: Form, entry: u64, end: u64) -> Image<'a> {
        Image {
            form,
            entry,
            sections: Vec::new(),
            regions: Vec::new(),
            names: Vec::new(),
            unwind: Vec::new(),
            pointers: BTreeMap::new(),
            opaque: FxHashSet::default(),
            thread_offsets: FxHashMap::default(),
            thread_pairs: FxHashMap::default(),
            weak: FxHashSet::default(),
            thread_pointer: 0,
            absolute: BTreeMap::new(),
            moved: BTreeMap::new(),
            end,
        }
    }

    /// Whether no other file calls this one's functions but through what it hands out.
    pub fn is_program(&self) -> bool {
        matches!(self.form, Form::Fixed | Form::Movable)
    }

    pub fn section(&self, address: u64) -> Option<&Section<'a>> {
        let after = self.sections.partition_point(|section| section.range.start <= address);
        self.sections[..after].last().filter(|section| section.range.contains(&address))
    }

    pub fn role(&self, address: u64) -> Role {
        self.section(address).map_or(Role::Other, |section| section.role)
    }

    /// The file's bytes from `address` to the end of its section.
    pub fn bytes(&self, address: u64) -> &[u8] {
        let rest = |s: &Section| (address - s.range.start) as usize;
        self.section(address).and_then(|s| s.bytes.get(rest(s)..)).unwrap_or_default()
    }

    /// The little-endian number of `size` bytes at `address`.
    pub fn number(&self, address: u64, size: usize) -> Option<u64> {
        let bytes = self.bytes(address).get(..size)?;
        Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// The same, if it can never change and is no part of a pointer.
    pub fn constant(&self, address: u64, size: usize) -> Option<u64> {
        let is_constant = self.role(address) == Role::Constant
            && self.pointers.range(address.saturating_sub(7)..address + size as u64).count() == 0;
        self.number(address, size).filter(|_| is_constant)
    }

    /// Whether the number `value`, in the instruction at `place`, is an address. An `indexed` one
    /// may be far outside its array.
    pub fn is_address(&self, place: Range<u64>, value: u64, indexed: bool) -> bool {
        match self.form {
            Form::Fixed if indexed => {
                let first = self.sections.first().map_or(u64::MAX, |s| s.range.start);
                let last = self.sections.iter().rfind(|s| s.role == Role::Writable);
                value >= first && last.is_some_and(|last| value < last.range.end + GAP / 4)
            }
            Form::Fixed => self.looks_like_address(value),
            _ => self.absolute.range(place).any(|(_, &address)| address == value),
        }
    }

    fn looks_like_address(&self, value: u64) -> bool {
        let near = |section: &Section| match section.role {
            Role::Code | Role::Stubs => section.range.contains(&value),
            Role::Constant | Role::Relocated | Role::Writable => {
                (section.range.start.saturating_sub(SLACK)..section.range.end + SLACK)
                    .contains(&value)
            }
            _ => false,
        };
        self.sections.iter().any(near)
    }

    /// Where the bytes at `address` have moved to, if they have. A pointer that is only `computed`
    /// may instead be the end of what lies before.
    pub fn follow(&self, address: u64, computed: bool) -> u64 {
        let is_moved = |address| {
            let (&start, &(size, to)) = self.moved.range(..=address).next_back()?;
            (address - start < size).then_some((address - start, to))
        };
        let ends_data = || {
            let before = address.wrapping_sub(1);
            self.role(before).is_data() && is_moved(before).is_none()
        };
        match is_moved(address) {
            Some((0, _)) if computed && ends_data() => address,
            Some((offset, to)) => to + offset,
            None => address,
        }
    }

    /// Where a call to `address` arrives, after any stub of the linkage table.
    pub fn destination(&self, address: u64) -> u64 {
        if self.role(address) != Role::Stubs {
            return address;
        }
        let slot = self
            .opening(address)
            .filter(|jump| jump.is_jmp_near_indirect())
            .and_then(|j| self.slot(&j));
        slot.unwrap_or(address)
    }

    /// The address in the entry of the global offset table that `inst` reads.
    pub fn slot(&self, inst: &Instruction) -> Option<u64> {
        let address = inst.is_ip_rel_memory_operand().then(|| inst.ip_rel_memory_address())?;
        self.pointers.get(&address).copied().filter(|_| self.role(address) == Role::Offsets)
    }

    pub fn decoder(&self, address: u64) -> Decoder<'_> {
        Decoder::with_ip(64, self.bytes(address), address, DecoderOptions::NONE)
    }

    /// The first instruction at `address`, past any that only marks where a pointer may lead.
    pub fn opening(&self, address: u64) -> Option<Instruction> {
        self.decoder(address).into_iter().take(2).find(|inst| inst.mnemonic() != Mnemonic::Endbr64)
    }

    /// The names of `address`, best first.
    pub fn names_at(&self, address: u64) -> impl Iterator<Item = &Name> {
        let first = self.names.partition_point(|name| name.address < address);
        self.names[first..].iter().take_while(move |name| name.address == address)
    }

    /// The unwind entry that covers `address`.
    pub fn unwind_entry(&self, address: u64) -> Option<&Unwind> {
        let after = self.unwind.partition_point(|entry| entry.range.start <= address);
        self.unwind[..after].last().filter(|entry| entry.range.contains(&address))
    }
}
