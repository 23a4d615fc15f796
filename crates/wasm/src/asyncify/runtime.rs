//! What `--asyncify` adds to a module: the state, and the five functions that control it.

use super::{Asyncify, refusal};
use crate::Error;
use crate::code::{Code, Instr};
use crate::module::{Export, Exposure, Global, Import, Module};
use crate::types::address_type;
use phial_ir::{IndexKind, Inst, Type};
use wasmparser::{GlobalType, MemoryType, ValType};

/// The names under which the globals for the state and the buffer are imported or exported.
const GLOBALS: [&str; 2] = ["__asyncify_state", "__asyncify_data"];

/// The most pages of a 32-bit memory.
const MAX_PAGES: u32 = 1 << 16;

/// One of the functions that control the state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Control {
    StartUnwind,
    StopUnwind,
    StartRewind,
    StopRewind,
    GetState,
}

/// Each with its export, and the state that it sets.
const CONTROLS: [(Control, &str, Option<u32>); 5] = [
    (Control::StartUnwind, "asyncify_start_unwind", Some(1)),
    (Control::StopUnwind, "asyncify_stop_unwind", Some(0)),
    (Control::StartRewind, "asyncify_start_rewind", Some(2)),
    (Control::StopRewind, "asyncify_stop_rewind", Some(0)),
    (Control::GetState, "asyncify_get_state", None),
];

impl Control {
    /// The function that an import such as `asyncify.stop_unwind` stands for.
    pub fn of(import: &Import<'_>) -> Option<Control> {
        let is_named = |row: &&(_, &str, _)| row.1.strip_prefix("asyncify_") == Some(import.name);
        let is_ours = import.module == "asyncify" && import.kind == IndexKind::Func;
        CONTROLS.iter().filter(|_| is_ours).find(is_named).map(|row| row.0)
    }
}

/// The indices of what every asyncified module has.
pub(super) struct Runtime {
    /// The global that is 0 in normal running, 1 while unwinding and 2 while rewinding.
    pub state: u32,
    /// The global that points at the buffer's position and end.
    pub data: u32,
    pub memory: u32,
    pub pointer: Type,
    /// The function for each [`Control`].
    controls: Vec<u32>,
}

impl Runtime {
    pub fn add(module: &mut Module<'_>, settings: &Asyncify) -> Result<Runtime, Error> {
        if settings.import_globals && settings.export_globals {
            return Err(refusal("its globals cannot be both imported and exported"));
        }
        let memory = choose_memory(module, settings)?;
        let pointer = address_type(module.memories[memory as usize].memory64);
        let (state, data) =
            (add_global(module, GLOBALS[0], Type::I32), add_global(module, GLOBALS[1], pointer));
        let mut runtime = Runtime { state, data, memory, pointer, controls: Vec::new() };
        for (_, name, sets) in CONTROLS {
            let func = runtime.add_control(module, name, sets);
            runtime.controls.push(func);
            export(module, name, IndexKind::Func, func)?;
        }
        for (name, global) in GLOBALS.into_iter().zip([state, data]) {
            if settings.export_globals {
                export(module, name, IndexKind::Global, global)?;
            }
        }
        runtime.check_imports(module)?;
        module.exports.extend(runtime.holds());
        Ok(runtime)
    }

    /// Exports for the time of the passes, which must leave alone what code that is not there yet uses.
    fn holds(&self) -> [Export<'static>; 3] {
        use IndexKind::{Global, Memory};
        [(Global, self.state), (Global, self.data), (Memory, self.memory)]
            .map(|(kind, index)| Export { name: "", kind, index })
    }

    /// Takes those exports back. They are still the last, as no pass adds or sorts any.
    pub fn release(&self, module: &mut Module<'_>) {
        module.exports.truncate(module.exports.len() - self.holds().len());
    }

    /// The text that reads the buffer's position, and that which reads its end.
    pub fn bounds(&self) -> [String; 2] {
        let Runtime { data, memory, pointer, .. } = self;
        [0, if *pointer == Type::I64 { 8 } else { 4 }]
            .map(|offset| format!("({pointer}.load {memory} offset={offset} (global.get {data}))"))
    }

    fn add_control(&self, module: &mut Module<'_>, name: &str, sets: Option<u32>) -> u32 {
        let (Runtime { state, data, pointer, .. }, [position, end]) = (self, self.bounds());
        let Some(new) = sets else {
            return module.add_snippet(name, &[], &[Type::I32], &format!("global.get {state}"));
        };
        let text = format!(
            "(global.set {state} (i32.const {new}))
             (if ({pointer}.gt_u {position} {end}) (then unreachable))"
        );
        if new == 0 {
            return module.add_snippet(name, &[], &[], &text);
        }
        let text = format!("(global.set {data} (local.get $data)) {text}");
        module.add_snippet(name, &[("$data", *pointer)], &[], &text)
    }

    fn check_imports(&self, module: &Module<'_>) -> Result<(), Error> {
        let exposures = std::cell::LazyCell::new(|| module.exposures());
        for import in module.imports.iter().filter(|import| import.module == "asyncify") {
            let signature =
                |func| (&module.func_type(func).params, &module.func_type(func).results);
            let fault = match Control::of(import).map(|control| self.controls[control as usize]) {
                None => "is not one of its functions",
                Some(own) if signature(own) != signature(import.index) => "has the wrong type",
                _ if exposures[import.index as usize] != Exposure::Called => "can only be called",
                _ => continue,
            };
            return Err(refusal(format!("the import {:?} from \"asyncify\" {fault}", import.name)));
        }
        Ok(())
    }

    /// Puts the functions that control the state in the place of their imports. Until then the
    /// optimizer takes those for unknown code, which they are: all the rest may run in between.
    pub fn bind_imports(&self, module: &mut Module<'_>) {
        let mut targets: Vec<u32> = (0..module.funcs.len() as u32).collect();
        for import in &module.imports {
            if let Some(control) = Control::of(import) {
                targets[import.index as usize] = self.controls[control as usize];
            }
        }
        module.redirect(IndexKind::Func, |r| targets[r.index as usize]);
        module.order[IndexKind::Func].retain(|&func| targets[func as usize] == func);
    }

    /// Turns the two globals into imports. Only the writer can cope with their indices after this.
    pub fn import_globals(&self, module: &mut Module<'_>) {
        for (name, index) in GLOBALS.into_iter().zip([self.state, self.data]) {
            module.globals[index as usize].init = None;
            module.imports.push(Import { module: "env", name, kind: IndexKind::Global, index });
        }
        let Module { order, globals, .. } = module;
        let place = |&it: &u32| if globals[it as usize].init.is_none() { it } else { u32::MAX };
        order[IndexKind::Global].sort_by_key(place);
    }
}

fn choose_memory(module: &mut Module<'_>, settings: &Asyncify) -> Result<u32, Error> {
    let pages = match (settings.in_secondary_memory, module.memories.len()) {
        (true, _) => settings.secondary_memory_pages.unwrap_or(1),
        (_, 0) => 1,
        (_, 1) => return Ok(0),
        _ => {
            let name = settings.memory.as_deref().unwrap_or("memory");
            let mut exports = module.exports.iter();
            let export = exports.find(|it| it.kind == IndexKind::Memory && it.name == name);
            return export.map(|export| export.index).ok_or_else(|| {
                refusal(format!(
                    "of several memories none is exported as {name:?}; name one with asyncify-memory"
                ))
            });
        }
    };
    if pages > MAX_PAGES {
        return Err(refusal(format!("a memory has at most {MAX_PAGES} pages")));
    }
    let (initial, maximum) = (pages.into(), Some(pages.into()));
    module.order[IndexKind::Memory].push(module.memories.len() as u32);
    let ty = MemoryType { memory64: false, shared: false, initial, maximum, page_size_log2: None };
    module.memories.push(ty);
    Ok(module.memories.len() as u32 - 1)
}

/// Defines a mutable global of an integer type.
pub(super) fn add_global(module: &mut Module<'_>, name: &str, ty: Type) -> u32 {
    let content_type = if ty == Type::I32 { ValType::I32 } else { ValType::I64 };
    let init = Some(Code::of([Instr::Op(Inst::number(ty, 0))]));
    let index = module.globals.len() as u32;
    module.order[IndexKind::Global].push(index);
    module.added_names[IndexKind::Global].insert(index, name.into());
    module
        .globals
        .push(Global { ty: GlobalType { content_type, mutable: true, shared: false }, init });
    index
}

fn export(
    module: &mut Module<'_>,
    name: &'static str,
    kind: IndexKind,
    index: u32,
) -> Result<(), Error> {
    if module.exports.iter().any(|export| export.name == name) {
        return Err(refusal(format!("the module already exports {name:?}")));
    }
    module.exports.push(Export { name, kind, index });
    Ok(())
}
