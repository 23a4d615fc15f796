//! Where the bytes of a binary lie, and which of its definitions need which.

use crate::debug::Layout;
use crate::module::{ByKind, Module};
use crate::symbols::{export_names, printable, symbols, title};
use crate::{Error, component, text};
use phial_ir::IndexKind::{self, Elem, Func, Global, Table};
use rayon::prelude::*;
use std::ops::Range;
use wasmparser::{Encoding, Parser, Payload};

/// The standard sections of a module and of a component, by id.
const MODULE_SECTIONS: &str =
    "custom,type,import,function,table,memory,global,export,start,element,code,data,data count,tag";
const COMPONENT_SECTIONS: &str = "custom,module,core instance,core type,component,instance,alias,\
    type,canonical,start,import,export,value";

/// A module or a component, taken apart.
#[derive(Clone, Debug)]
pub struct Anatomy {
    /// The binary, which the ranges are of.
    pub binary: Vec<u8>,
    /// Each section with its header, in order. Together they cover the binary.
    pub sections: Vec<(String, Range<usize>)>,
    /// The host, at [`Anatomy::HOST`], and then whatever can keep a function alive.
    pub nodes: Vec<Node>,
}

/// The host, an export, a function, a table, an element segment or a global.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Its name, demangled.
    pub name: String,
    /// Set if it is a function with a body.
    pub function: Option<Definition>,
    /// The nodes that it needs, in order and once each.
    pub needs: Vec<u32>,
}

/// A function with a body.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The number of its core module in a component, or else 0.
    pub module: usize,
    /// Its index in that module.
    pub index: u32,
    /// Its debug name or export name, as the module spells it.
    pub symbol: Option<String>,
    /// The names that it is exported by.
    pub exports: Vec<String>,
    /// Its body, with the length before it.
    pub bytes: Range<usize>,
}

impl Anatomy {
    /// The node that needs the exports, the start function and the imported tables.
    pub const HOST: u32 = 0;

    /// Validates a module or a component, given as binary or as text, and takes it apart.
    pub fn read(input: &[u8]) -> Result<Anatomy, Error> {
        text::with_binary(input, |binary| {
            let mut nodes = vec![Node::named("the host".into())];
            let cores = match Parser::is_component(binary) {
                true => component::modules(binary)?,
                false => vec![binary],
            };
            for (number, core) in cores.into_iter().enumerate() {
                let start = core.as_ptr().addr() - binary.as_ptr().addr();
                let module = Module::read(core)?;
                let bodies =
                    Layout::of(core).entries().map(|it| start + it.start..start + it.end).collect();
                add_module(&mut nodes, &module, number, bodies);
            }
            Ok(Anatomy { binary: binary.into(), sections: sections(binary)?, nodes })
        })
    }
}

impl Node {
    fn named(name: String) -> Node {
        Node { name, ..Node::default() }
    }
}

fn sections(binary: &[u8]) -> Result<Vec<(String, Range<usize>)>, Error> {
    let (mut sections, mut open, mut start) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(binary) {
        let payload = payload?;
        let (name, end) = match (&payload, payload.as_section()) {
            (Payload::Version { encoding, range, .. }, _) => {
                open.push(*encoding);
                ("header".into(), range.end)
            }
            (Payload::End(_), _) => {
                open.pop();
                continue;
            }
            // What is nested has sections of its own, and its header takes the bytes before it.
            (Payload::ModuleSection { .. } | Payload::ComponentSection { .. }, _) | (_, None) => {
                continue;
            }
            (Payload::CustomSection(custom), Some((_, range))) => {
                (format!("custom \"{}\"", printable(custom.name())), range.end)
            }
            (_, Some((id, range))) => {
                let (prefix, names) = match open.last() {
                    Some(Encoding::Component) => ("component ", COMPONENT_SECTIONS),
                    _ => ("", MODULE_SECTIONS),
                };
                let name = names.split(',').nth(id.into()).unwrap_or("unknown");
                (format!("{prefix}{name}"), range.end)
            }
        };
        sections.push((name, start..end as usize));
        start = end as usize;
    }
    Ok(sections)
}

fn add_module(nodes: &mut Vec<Node>, module: &Module, number: usize, bodies: Vec<Range<usize>>) {
    const KINDS: [(IndexKind, &str); 4] =
        [(Func, "func"), (Table, "table"), (Elem, "elem"), (Global, "global")];
    let (mut first, mut next) = (ByKind::<Option<u32>>::default(), nodes.len() as u32);
    for (kind, _) in KINDS {
        first[kind] = Some(next);
        next += module.count(kind) as u32;
    }
    let node = |kind, index: u32| Some(first[kind]? + index);

    let (symbols, exports) = (symbols(module), export_names(module));
    for (kind, word) in KINDS {
        nodes.par_extend((0..module.count(kind) as u32).into_par_iter().map(|index| {
            let mut own = Node::named(format!("{word}[{index}]"));
            if kind == Func {
                let symbol = symbols[index as usize];
                own.name = title(symbol, index as usize);
                own.function = index.checked_sub(module.imported[Func]).map(|body| Definition {
                    module: number,
                    index,
                    symbol: symbol.map(String::from),
                    exports: exports[index as usize].clone(),
                    bytes: bodies[body as usize].clone(),
                });
            }
            module.each_use(kind, index, &mut |kind, index| own.needs.extend(node(kind, index)));
            own.needs.sort_unstable();
            own.needs.dedup();
            own
        }));
    }
    for (segment, table) in module.active(Elem) {
        let table = node(Table, table).expect("tables are nodes");
        nodes[table as usize].needs.extend(node(Elem, segment));
    }

    let imported = (0..module.imported[Table]).map(|table| node(Table, table));
    let mut roots: Vec<u32> = imported.flatten().collect();
    let start = module.start.map(|func| ("the start section".into(), node(Func, func)));
    let exports = (module.exports.iter())
        .map(|it| (format!("export \"{}\"", printable(it.name)), node(it.kind, it.index)));
    for (name, target) in start.into_iter().chain(exports) {
        roots.push(nodes.len() as u32);
        nodes.push(Node { name, function: None, needs: Vec::from_iter(target) });
    }
    nodes[Anatomy::HOST as usize].needs.extend(roots);
}
