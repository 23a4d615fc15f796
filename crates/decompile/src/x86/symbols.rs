//! Names everything, and makes the unit's symbols: functions, then regions, then helpers.

mod data;

use super::helpers::{HELPERS, X87_PROLOGUE};
use super::image::{Import, Region, RegionKind, Role};
use super::libc;
use super::program::Program;
use super::signatures::Shapes;
use crate::Identifiers;
use crate::unit::{Code, Definition, Linkage, Object, Symbol, SymbolData, Unit};
use data::Joint;
use object::elf;
use phial_ir::EntityRef;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::fmt::Write;

/// The functions whose oldest version, which a new link would not choose, behaves differently.
const CHANGED: [&str; 12] = [
    "glob",
    "glob64",
    "realpath",
    "regexec",
    "posix_spawn",
    "posix_spawnp",
    "pthread_cond_init",
    "pthread_cond_wait",
    "pthread_cond_timedwait",
    "pthread_cond_signal",
    "pthread_cond_broadcast",
    "pthread_cond_destroy",
];
const OLDEST: &str = "GLIBC_2.2.5";

/// C leaves a call with other types undefined, so the compiler must not join it to its callee.
const CALLBACK: &str = "\
/* A pointer may call these with more arguments than they read, or with wider ones. */
#if __has_attribute(noipa)
#define CALLBACK noipa
#else
#define CALLBACK noinline
#endif
";

/// gcc would make the loop of a file's own `memset` a call of `memset`.
const OWN_LOOPS: &str = "\
#ifndef __clang__
#pragma GCC optimize \"no-tree-loop-distribute-patterns\"
#endif
";

struct Namer<'a> {
    program: &'a Program<'a>,
    names: Identifiers,
    exported: FxHashSet<&'a str>,
    joint: Option<&'a Joint<'a>>,
    /// The functions in the arrays of constructors and of destructors, in order.
    constructors: Vec<u64>,
    destructors: Vec<u64>,
    unit: Unit,
}

/// The name that the input gives the function at `address`, or one made of that address.
pub(super) fn function_name(program: &Program<'_>, address: u64) -> String {
    match program.map.image.names_at(address).next() {
        _ if program.map.entries.main == Some(address) => "main".into(),
        Some(name) => name.text.clone(),
        None => format!("sub_{address:x}"),
    }
}

/// Whether the assembler takes `name` between quotes.
fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte) || !byte.is_ascii())
}

pub(super) fn unit(program: &Program<'_>, shapes: &Shapes<'_>, mut codes: Vec<Code>) -> Unit {
    let joint = Joint::apply(program, &mut codes);
    let mut namer = Namer {
        program,
        names: Identifiers::default(),
        exported: FxHashSet::default(),
        joint: joint.as_ref(),
        constructors: listed(program, Role::Constructors),
        destructors: listed(program, Role::Destructors),
        unit: Unit::default(),
    };
    let image = program.map.image;
    let own =
        HELPERS.iter().map(|helper| helper.name).chain(["f80", "F80", "F80_BITS", "CALLBACK"]);
    own.for_each(|name| _ = namer.names.claim(name));
    if codes.par_iter().any(|code| uses_x87(program, code)) {
        namer.unit.prologue.push_str(X87_PROLOGUE);
    }
    if shapes.has_indirect_calls() {
        let taken = (0..codes.len()).filter(|&index| shapes.is_taken(index));
        namer.unit.callbacks = taken.map(Symbol::new).collect();
    }
    if !namer.unit.callbacks.is_empty() {
        namer.unit.prologue.push_str(CALLBACK);
    }
    // What the linker sees has the first choice of names.

    let claim = |region: &Region| (!is_private(region)).then(|| namer.names.claim(&region.name));
    let region_names: Vec<_> = image.regions.iter().map(claim).collect();
    for (index, code) in codes.into_iter().enumerate() {
        let symbol = namer.function(
            program.functions[index],
            Definition::Function(shapes.of(index).signature(), code),
        );
        namer.unit.symbols.push(symbol);
    }
    for (index, (region, name)) in image.regions.iter().zip(region_names).enumerate() {
        let symbol = match &joint {
            Some(joint) if index == 0 => namer.region(&joint.region, name, shapes),
            // Nothing refers to it any more, but the later symbols keep their numbers.
            Some(joint) if index < joint.parts.len() => {
                internal("", Definition::Object(Object::default()))
            }
            _ => namer.region(region, name, shapes),
        };
        namer.unit.symbols.push(symbol);
    }
    for helper in HELPERS {
        let definition = Definition::Helper(helper.signature(), helper.definition().into());
        namer.unit.symbols.push(internal(helper.name, definition));
    }
    namer.weaken();
    namer.list(&namer.constructors.clone(), Linkage::Constructor, "init_array");
    namer.list(&namer.destructors.clone(), Linkage::Destructor, "fini_array");
    namer.unit
}

/// The functions in the arrays of constructors or of destructors, in order.
fn listed(program: &Program<'_>, role: Role) -> Vec<u64> {
    let image = program.map.image;
    let lists = image.sections.iter().filter(|section| section.role == role);
    let pointers = lists.flat_map(|list| image.pointers.range(list.range.clone()));
    pointers
        .map(|pointer| *pointer.1)
        .filter(|f| program.functions.binary_search(f).is_ok())
        .collect()
}

fn is_private(region: &Region) -> bool {
    matches!(region.kind, RegionKind::Data { is_exported: false, .. })
}

fn internal(name: &str, definition: Definition) -> SymbolData {
    let (name, linkage) = (name.into(), Linkage::Internal);
    SymbolData { name, link_name: None, address: None, linkage, definition }
}

fn uses_x87(program: &Program<'_>, code: &Code) -> bool {
    let Code::Body(body) = code else { return false };
    let f = &body.function;
    let calls = f
        .blocks()
        .flat_map(|block| &f[block].insts)
        .filter(|&&value| f[value].op == phial_ir::Op::Call);
    calls
        .filter_map(|&call| program.helper(f[call].index()))
        .any(|helper| HELPERS[helper].name.starts_with("f80"))
}

impl Namer<'_> {
    fn function(&mut self, address: u64, definition: Definition) -> SymbolData {
        let image = self.program.map.image;
        let wanted = function_name(self.program, address);
        let exports =
            image.names_at(address).filter(|name| name.is_exported).map(|name| &*name.text);
        // Of several versions with one name, the first is kept.
        let exports: Vec<&str> = exports.filter(|&name| self.exported.insert(name)).collect();
        let is_exported = !exports.is_empty() || wanted == "main";
        let linkage = match () {
            () if !is_exported && self.constructors == [address] => Linkage::Constructor,
            () if !is_exported && self.destructors == [address] => Linkage::Destructor,
            () if is_exported => Linkage::Exported,
            () => Linkage::Internal,
        };
        // Compilers take a function with a library's name for that library's.
        let is_known = !is_exported && libc::prototype(&wanted).is_some();
        if is_exported
            && wanted != "main"
            && libc::prototype(&wanted).is_some()
            && !self.unit.prologue.contains(OWN_LOOPS)
        {
            self.unit.prologue.push_str(OWN_LOOPS);
        }
        let name = self.names.claim(&if is_known { format!("{wanted}_") } else { wanted.clone() });
        let link_name = (is_exported && name != wanted).then(|| wanted.clone());
        for alias in exports.into_iter().filter(|&alias| alias != wanted) {
            self.alias(alias, &wanted, 0);
        }
        SymbolData { name, link_name, address: Some(address), linkage, definition }
    }

    /// The symbol of a region. One that the linker sees has claimed its `name` already.
    fn region(&mut self, region: &Region, name: Option<String>, shapes: &Shapes<'_>) -> SymbolData {
        let name = name.unwrap_or_else(|| self.names.claim(&region.name));
        let link_name = (name != region.name && !is_private(region)).then(|| region.name.clone());
        let (linkage, definition, address) = match &region.kind {
            RegionKind::Import(import) => {
                let linkage = if import.is_weak { Linkage::Weak } else { Linkage::Imported };
                (linkage, self.import(region, import, shapes), None)
            }
            &RegionKind::Data { role, source, align, is_exported } => {
                let mut object = self.object(region, role, source, align);
                let is_exported = is_exported || self.label(region, &name, &mut object);
                let linkage = if is_exported { Linkage::Exported } else { Linkage::Internal };
                (linkage, Definition::Object(object), Some(source))
            }
        };
        SymbolData { name, link_name, address, linkage, definition }
    }

    /// Keeps the definitions weak that another file may override.
    fn weaken(&mut self) {
        let weak = &self.program.map.image.weak;
        let exports = self.unit.symbols.values().filter(|data| data.linkage == Linkage::Exported);
        for data in
            exports.filter(|data| weak.contains(data.link_name.as_ref().unwrap_or(&data.name)))
        {
            _ = writeln!(self.unit.prologue, "#pragma weak {}", data.name);
        }
    }

    /// Writes an array of constructors or of destructors, unless an attribute on its one function
    /// says it all.
    fn list(&mut self, listed: &[u64], linkage: Linkage, section: &str) {
        let symbol = |address| &self.unit.symbols[Symbol::new(self.program.index(address))];
        let functions: Vec<_> = listed.iter().copied().map(symbol).collect();
        if functions.iter().any(|function| function.linkage != linkage) {
            let names: Vec<_> =
                functions.iter().map(|f| format!("(void (*)(void)){}", f.name)).collect();
            let (array, names) = (self.names.claim(section), names.join(", "));
            let attributes = format!("__attribute__((section(\".{section}\"), used, aligned(8)))");
            _ = writeln!(
                self.unit.epilogue,
                "{attributes}\nstatic void (*{array}[])(void) = {{{names}}};"
            );
        }
    }

    /// Exports a second name for a place in `symbol`.
    fn alias(&mut self, alias: &str, symbol: &str, offset: u64) -> bool {
        let is_possible = is_plain(alias) && is_plain(symbol);
        let binding = if self.program.map.image.weak.contains(alias) { ".weak" } else { ".globl" };
        if is_possible {
            _ = writeln!(
                self.unit.epilogue,
                r#"__asm__("{binding} \"{alias}\"; .set \"{alias}\", \"{symbol}\" + {offset}");"#
            );
        }
        is_possible
    }

    fn import(&mut self, region: &Region, import: &Import, shapes: &Shapes<'_>) -> Definition {
        let (name, index) = (&region.name, self.unit.symbols.len());
        if import.version.as_deref() == Some(OLDEST) && CHANGED.contains(&&**name) {
            _ = writeln!(self.unit.prologue, "__asm__(\".symver {name}, {name}@{OLDEST}\");");
        }
        let is_code = matches!(import.kind, elf::STT_FUNC | elf::STT_GNU_IFUNC);
        if is_code
            || shapes.is_called(index)
            || import.kind == elf::STT_NOTYPE && libc::prototype(name).is_some()
        {
            return Definition::Function(shapes.of(index).signature(), Code::Absent);
        }
        Definition::Object(Object {
            align: 1,
            is_thread_local: import.kind == elf::STT_TLS,
            ..Object::default()
        })
    }
}
