//! What a script needs of an engine, and the two engines that give it.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use serde_json::json;
use wasmtime::{AnyRef, ExternRef, Instance, Linker, Module, Store, Val, ValType};

use crate::engine::{GENERAL, refuel};
use crate::node::{self, Node};
use crate::value::{Outcome, Value};

/// Instructions allowed to one directive. A bulk operation pays for its whole length before it
/// traps, and scripts try lengths near 2^32.
const FUEL: u64 = 1 << 34;

/// An engine and the instances that one run of a script has made. The caller numbers them.
pub trait Machine {
    /// Compiles `module` and makes it instance `id`.
    fn instantiate(&mut self, id: usize, module: &[u8]) -> Result<Outcome>;
    /// Offers the exports of instance `id` to later modules under `name`.
    fn register(&mut self, id: usize, name: &str) -> Result<()>;
    /// Calls an export whose results have the types of `like`.
    fn invoke(&mut self, id: usize, name: &str, with: &[Value], like: &[Value]) -> Result<Outcome>;
    /// Reads an exported global that has the type of `like`.
    fn get(&mut self, id: usize, name: &str, like: &[Value]) -> Result<Outcome>;
}

/// Compiled modules by their bytes, as settings often agree on a small module.
pub type Compiled = HashMap<Vec<u8>, Module>;

/// Wasmtime as a [`Machine`].
pub struct Wasmtime<'a> {
    store: Store<()>,
    linker: Linker<()>,
    instances: HashMap<usize, Instance>,
    compiled: &'a mut Compiled,
}

impl<'a> Wasmtime<'a> {
    /// A machine with no instances.
    pub fn new(compiled: &'a mut Compiled) -> Self {
        let mut linker = Linker::new(&GENERAL);
        linker.allow_shadowing(true);
        Self { store: Store::new(&GENERAL, ()), linker, instances: HashMap::new(), compiled }
    }

    fn lower(&mut self, value: &Value, ty: &ValType) -> Result<Val> {
        Ok(match *value {
            Value::I32(value) => Val::I32(value),
            Value::I64(value) => Val::I64(value),
            Value::F32(bits) => Val::F32(bits),
            Value::F64(bits) => Val::F64(bits),
            Value::V128(bits) => Val::V128(bits.into()),
            Value::Null => Val::null_ref(ty.as_ref().context("null for a number")?.heap_type()),
            Value::Host(number) => {
                let object = ExternRef::new(&mut self.store, number)?;
                AnyRef::convert_extern(&mut self.store, object)?.into()
            }
            Value::Extern(ref inner) if let Value::Host(number) = **inner => {
                ExternRef::new(&mut self.store, number)?.into()
            }
            _ => bail!("cannot pass {value:?}"),
        })
    }
}

impl Machine for Wasmtime<'_> {
    fn instantiate(&mut self, id: usize, module: &[u8]) -> Result<Outcome> {
        if !self.compiled.contains_key(module) {
            self.compiled.insert(module.to_vec(), Module::new(&GENERAL, module)?);
        }
        refuel(&mut self.store, FUEL);
        match self.linker.instantiate(&mut self.store, &self.compiled[module]) {
            Ok(instance) => self.instances.insert(id, instance),
            Err(error) => return Outcome::of_error(&mut self.store, error),
        };
        Ok(Outcome::Returned(Vec::new()))
    }

    fn register(&mut self, id: usize, name: &str) -> Result<()> {
        self.linker.instance(&mut self.store, name, self.instances[&id])?;
        Ok(())
    }

    fn invoke(&mut self, id: usize, name: &str, with: &[Value], _: &[Value]) -> Result<Outcome> {
        let function = self.instances[&id].get_func(&mut self.store, name);
        let function = function.with_context(|| format!("no function {name:?} is exported"))?;
        let ty = function.ty(&self.store);
        let arguments = with.iter().zip(ty.params()).map(|(value, ty)| self.lower(value, &ty));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        refuel(&mut self.store, FUEL);
        Outcome::of_call(&mut self.store, function, &arguments)
    }

    fn get(&mut self, id: usize, name: &str, _: &[Value]) -> Result<Outcome> {
        let global = self.instances[&id].get_global(&mut self.store, name);
        let global = global.with_context(|| format!("no global {name:?} is exported"))?;
        let value = global.get(&mut self.store);
        Ok(Outcome::Returned(vec![Value::read(&mut self.store, &value)?]))
    }
}

impl Machine for Node {
    fn instantiate(&mut self, id: usize, module: &[u8]) -> Result<Outcome> {
        node::decode(&self.ask("instantiate", json!([id, node::hex(module)]))?, &[])
    }

    fn register(&mut self, id: usize, name: &str) -> Result<()> {
        self.ask("register", json!([id, name])).map(drop)
    }

    fn invoke(&mut self, id: usize, name: &str, with: &[Value], like: &[Value]) -> Result<Outcome> {
        let arguments = with.iter().map(node::encode).collect::<Result<Vec<_>>>()?;
        node::decode(&self.ask("invoke", json!([id, name, arguments]))?, like)
    }

    fn get(&mut self, id: usize, name: &str, like: &[Value]) -> Result<Outcome> {
        node::decode(&self.ask("get", json!([id, name]))?, like)
    }
}
