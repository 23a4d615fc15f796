//! The name section: names follow their definitions to their new indices.

use super::Module;
use super::numbering::Numbering;
use phial_ir::IndexKind;
use rustc_hash::FxHashMap;
use wasm_encoder::{self as enc, NameSection};
use wasmparser::{BinaryReader, IndirectNameMap, Name, NameMap, NameSectionReader, Result};

type Names<'a> = Vec<(u32, &'a str)>;

fn subsections(data: &[u8]) -> NameSectionReader<'_> {
    NameSectionReader::new(BinaryReader::new(data, 0))
}

fn read(names: NameMap<'_>) -> Result<Names<'_>> {
    names.map(|naming| naming.map(|naming| (naming.index, naming.name))).collect()
}

fn encode(mut names: Names<'_>) -> enc::NameMap {
    names.sort_unstable();
    let mut map = enc::NameMap::new();
    names.into_iter().for_each(|(index, name)| map.append(index, name));
    map
}

/// The debug name of each function that has one.
pub(crate) fn function_names<'a>(module: &Module<'a>) -> Result<Names<'a>> {
    for subsection in subsections(module.names) {
        if let Name::Function(names) = subsection? {
            return read(names);
        }
    }
    Ok(Vec::new())
}

/// What a flag calls each function. As with wasm-opt, one that has no name goes by its place among
/// those that the module defines.
pub(crate) fn names_for_flags(module: &Module<'_>) -> Vec<String> {
    let imported = module.imported[IndexKind::Func] as usize;
    let unnamed = |func: usize| match func.checked_sub(imported) {
        Some(place) => place.to_string(),
        None => format!("fimport${func}"),
    };
    let mut names: Vec<String> = (0..module.funcs.len()).map(unnamed).collect();
    for (func, name) in function_names(module).unwrap_or_default() {
        names.get_mut(func as usize).into_iter().for_each(|slot| *slot = name.into());
    }
    names
}

/// The debug names of the functions, their locals and the globals.
#[derive(Default)]
pub(crate) struct DebugNames<'a> {
    pub funcs: FxHashMap<u32, &'a str>,
    pub globals: FxHashMap<u32, &'a str>,
    locals: FxHashMap<u32, Names<'a>>,
}

impl<'a> DebugNames<'a> {
    pub fn read(module: &Module<'a>) -> Result<DebugNames<'a>> {
        let mut all = DebugNames::default();
        let sections = module.customs.iter().filter(|custom| custom.name == "name");
        for subsection in sections.flat_map(|custom| subsections(custom.data)) {
            match subsection? {
                Name::Function(names) => all.funcs.extend(read(names)?),
                Name::Global(names) => all.globals.extend(read(names)?),
                Name::Local(owners) => {
                    for owner in owners {
                        let owner = owner?;
                        all.locals.insert(owner.index, read(owner.names)?);
                    }
                }
                _ => {}
            }
        }
        Ok(all)
    }

    /// The names of the locals that a function has now.
    pub fn locals_of(&self, module: &Module<'_>, func: u32) -> Names<'a> {
        local_names(module, func, self.locals.get(&func).cloned().unwrap_or_default())
    }
}

/// The section for the output. Labels do not survive optimization, and a subsection that is not
/// known may hold stale indices, so both are left out.
pub(super) fn renumbered(
    module: &Module<'_>,
    numbers: &Numbering,
    data: &[u8],
) -> Result<NameSection> {
    let map = |kind, names| -> Result<enc::NameMap> {
        let moved = |(index, name)| Some((numbers.find(kind, index)?, name));
        let added = &module.added_names[kind];
        // The input may name an index that it does not have.
        let given = read(names)?.into_iter().filter(|(index, _)| !added.contains_key(index));
        let added = added.iter().map(|(&index, name)| (index, name.as_str()));
        Ok(encode(given.chain(added).filter_map(moved).collect()))
    };
    let mut section = NameSection::new();
    for subsection in subsections(data) {
        match subsection? {
            Name::Module { name, .. } => section.module(name),
            Name::Function(names) => section.functions(&map(IndexKind::Func, names)?),
            Name::Type(names) => section.types(&map(IndexKind::Type, names)?),
            Name::Table(names) => section.tables(&map(IndexKind::Table, names)?),
            Name::Memory(names) => section.memories(&map(IndexKind::Memory, names)?),
            Name::Global(names) => section.globals(&map(IndexKind::Global, names)?),
            Name::Element(names) => section.elements(&map(IndexKind::Elem, names)?),
            Name::Data(names) => section.data(&map(IndexKind::Data, names)?),
            Name::Tag(names) => section.tags(&map(IndexKind::Tag, names)?),
            Name::Field(owners) => {
                section.fields(&nested(numbers, IndexKind::Type, owners, |_, n| n)?)
            }
            Name::Local(owners) => {
                let locals = |func, names| local_names(module, func, names);
                section.locals(&nested(numbers, IndexKind::Func, owners, locals)?);
            }
            _ => {}
        }
    }
    Ok(section)
}

fn nested<'a>(
    numbers: &Numbering,
    kind: IndexKind,
    owners: IndirectNameMap<'a>,
    members: impl Fn(u32, Names<'a>) -> Names<'a>,
) -> Result<enc::IndirectNameMap> {
    let mut maps = Vec::new();
    for owner in owners {
        let owner = owner?;
        if let Some(index) = numbers.find(kind, owner.index) {
            maps.push((index, encode(members(owner.index, read(owner.names)?))));
        }
    }
    maps.sort_by_key(|&(index, _)| index);
    let mut nested = enc::IndirectNameMap::new();
    maps.iter()
        .filter(|(_, map)| !map.is_empty())
        .for_each(|(index, map)| nested.append(*index, map));
    Ok(nested)
}

/// Gives each old local's name to the first new local that stands for it.
fn local_names<'a>(module: &Module<'_>, func: u32, names: Names<'a>) -> Names<'a> {
    let Some(sources) = module.funcs[func as usize].body.as_ref().and_then(|b| b.sources.as_ref())
    else {
        return names;
    };
    let mut names: FxHashMap<u32, &str> = names.into_iter().collect();
    (0..)
        .zip(sources)
        .filter_map(|(local, &source)| Some((local, names.remove(&source?)?)))
        .collect()
}
