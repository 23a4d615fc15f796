//! Runs a module against a scripted host and writes down all that the host can see.
//!
//! The host calls each exported function once per entry of [`GATES`], with arguments that depend
//! only on the function's name. It logs each call of an import, and the state of every imported or
//! exported global, table and memory after each call, also one that trapped. An asyncified module
//! unwinds and rewinds at every call of an import, which must not show.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::BuildHasher;

use anyhow::{Context, Result};
use fastrand::Rng;
use rustc_hash::FxBuildHasher;
use serde_json::json;
use wasmparser::Operator;
use wasmtime::{Extern, Func, Instance, Module, SharedMemory, Store, Val};

use super::host::{digest, make_import, make_value};
use crate::driver::Driver;
use crate::engine::{FUZZING, refuel};
use crate::node::{self, Node};
use crate::rewrite;
use crate::value::{Outcome, Value};

/// What the imported global `gates` holds in each round of calls: no bit, few, half, and all.
#[rustfmt::skip]
const GATES: [u32; 20] = [
    0x0000_0000, 0x0101_0101, 0x0808_0808, 0x1111_1111, 0x2222_2222, 0x4444_4444, 0x8888_8888,
    0x3ceb_3ffd, 0xc314_c002, 0x97b7_5092, 0x6848_af6d, 0x8b52_9b4a, 0x74ad_64b5, 0x2163_6369,
    0xde9c_9c96, 0x5eb5_61a4, 0xa14a_9e5b, 0xea7b_5bf5, 0x1584_a40a, 0xffff_ffff,
];
/// What the imported global `fuel` holds at each call.
const COUNTDOWN: i32 = 60;
/// Instructions allowed to one call, far more than a generated program needs.
const FUEL: u64 = 2_000_000;

/// The last line of a trace that a limit cut short.
pub const CUT_SHORT: &str = "cut short";

/// What the host saw, an event a line.
pub type Trace = Vec<String>;

/// The engines of one thread. Node starts when a module first needs it.
#[derive(Default)]
pub struct Engines {
    node: Option<Node>,
    /// The last original and its compiled form.
    original: Option<(Vec<u8>, Module)>,
}

impl Engines {
    /// Runs `module`, which is `original` or made from it, in the host that `original` asks for.
    pub fn trace(&mut self, original: &[u8], module: &[u8]) -> Result<Trace> {
        if uses_legacy_exceptions(original)? {
            let node = match &mut self.node {
                Some(node) => node,
                none => none.insert(Node::start()?),
            };
            let request = json!([node::hex(original), node::hex(module), GATES, CUT_SHORT]);
            return Ok(serde_json::from_value(node.ask("trace", request)?)?);
        }
        let interface = match &self.original {
            Some((bytes, compiled)) if bytes == original => compiled,
            _ => &self.original.insert((original.to_vec(), Module::new(&FUZZING, original)?)).1,
        };
        let compiled =
            if module == original { interface.clone() } else { Module::new(&FUZZING, module)? };
        Run::start(interface)?.finish(interface, &compiled)
    }
}

fn uses_legacy_exceptions(module: &[u8]) -> Result<bool> {
    let is_try = |operator: &Operator<'_>| matches!(operator, Operator::Try { .. });
    Ok(rewrite::operators(module)?.iter().flatten().any(is_try))
}

/// One run under wasmtime.
struct Run {
    store: Store<Trace>,
    /// Imports and exports by name.
    visible: BTreeMap<String, Extern>,
    driver: Driver,
}

impl Run {
    /// Makes all imports of `interface`, so that one which the optimizer removed is still watched.
    fn start(interface: &Module) -> Result<Self> {
        let mut store = Store::new(&FUZZING, Trace::new());
        let (mut visible, driver) = (BTreeMap::new(), Driver::default());
        for import in interface.imports() {
            let made = make_import(&mut store, &driver, import.name(), import.ty())?;
            visible.insert(import.name().into(), made);
        }
        Ok(Self { store, visible, driver })
    }

    fn finish(mut self, interface: &Module, module: &Module) -> Result<Trace> {
        let find = |name: &str| self.visible.get(name).cloned().context("an import is new");
        let imports = module.imports().map(|it| find(it.name())).collect::<Result<Vec<_>>>()?;
        self.prepare(0)?;
        let instance = match Instance::new(&mut self.store, module, &imports) {
            Ok(instance) => instance,
            Err(error) => {
                let outcome = Outcome::of_error(&mut self.store, error)?;
                self.record("instantiation", &outcome)?;
                return Ok(self.store.into_data());
            }
        };
        self.driver.attach(&mut self.store, &instance);
        let (mut functions, mut tables) = (Vec::new(), Vec::new());
        for name in interface.exports().map(|export| export.name()) {
            let export = instance.get_export(&mut self.store, name);
            match export.with_context(|| format!("the export {name:?} is gone"))? {
                Extern::Func(function) => functions.push((name.to_owned(), function)),
                other => {
                    tables.extend(other.clone().into_table());
                    self.visible.insert(name.into(), other);
                }
            }
        }
        let mut going = self.record("instantiation", &Outcome::Returned(Vec::new()))?;
        for gates in GATES {
            for (name, function) in &functions {
                going = going && self.call(name, *function, gates)?;
            }
        }
        // Indices change, so a function in a table is known only by what it does.
        for (table, slot) in tables.iter().flat_map(|table| (0..3).map(move |slot| (table, slot))) {
            if let Some(wasmtime::Ref::Func(Some(function))) = table.get(&mut self.store, slot) {
                going = going && self.call(&format!("slot {slot}"), function, 0)?;
            }
        }
        Ok(self.store.into_data())
    }

    fn prepare(&mut self, gates: u32) -> Result<()> {
        refuel(&mut self.store, FUEL);
        for (name, value) in [("gates", gates as i32), ("fuel", COUNTDOWN)] {
            if let Some(Extern::Global(global)) = self.visible.get(name) {
                global.set(&mut self.store, Val::I32(value))?;
            }
        }
        Ok(())
    }

    /// Returns whether the run can go on.
    fn call(&mut self, name: &str, function: Func, gates: u32) -> Result<bool> {
        let mut rng = Rng::with_seed(FxBuildHasher.hash_one((name, gates)));
        let ty = function.ty(&self.store);
        let arguments = ty.params().map(|ty| make_value(&mut self.store, &ty, &mut rng));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        self.prepare(gates)?;
        let mut outcome = Outcome::of_call(&mut self.store, function, &arguments)?;
        while matches!(outcome, Outcome::Returned(_))
            && self.driver.start_rewind(&mut self.store)?
        {
            outcome = Outcome::of_call(&mut self.store, function, &arguments)?;
        }
        let arguments = Value::read_all(&mut self.store, &arguments)?;
        self.record(&format!("{name}{arguments:?} with gates {gates:#x}"), &outcome)
    }

    /// Logs an outcome and the state after it. Returns whether the run can go on.
    fn record(&mut self, event: &str, outcome: &Outcome) -> Result<bool> {
        self.store.data_mut().push(format!("{event}: {outcome:?}"));
        if matches!(outcome, Outcome::Exhausted | Outcome::Endless) {
            self.store.data_mut().push(CUT_SHORT.into());
            return Ok(false);
        }
        let mut state = format!("after {event}:");
        for (name, item) in &self.visible {
            let store = &mut self.store;
            match item {
                Extern::Global(global) => {
                    let value = global.get(&mut *store);
                    write!(state, " {name}={:?}", Value::read(store, &value)?)?;
                }
                Extern::Table(table) => {
                    let slots =
                        (0..table.size(&*store)).filter_map(|it| table.get(&mut *store, it));
                    let slots: Vec<_> = slots.map(Val::from).collect();
                    write!(state, " {name}={:?}", Value::read_all(store, &slots)?)?;
                }
                Extern::Memory(memory) => {
                    write!(state, " {name}={}", digest(memory.data(&*store)))?
                }
                Extern::SharedMemory(memory) => write!(state, " {name}={}", digest_shared(memory))?,
                Extern::Func(_) | Extern::Tag(_) => {}
            }
        }
        self.store.data_mut().push(state);
        Ok(true)
    }
}

#[expect(unsafe_code, reason = "wasmtime gives shared memory only as cells")]
fn digest_shared(memory: &SharedMemory) -> String {
    let cells = memory.data();
    // SAFETY: `UnsafeCell<u8>` has the layout of `u8`. The memory belongs to a run on this thread,
    // whose Wasm code is not running, so nothing writes while the slice lives.
    digest(unsafe { std::slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) })
}
