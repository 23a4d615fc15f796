//! One run of one script, directive by directive.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use wast::token::Id;
use wast::{QuoteWat, QuoteWatTest, WastDirective, WastExecute, WastInvoke};

use super::machine::Machine;
use super::pattern;
use crate::optimizer::{Failure, Setting};
use crate::value::{Outcome, Value};

/// What became of a directive that did not fail.
#[derive(PartialEq)]
pub enum Verdict {
    /// It held.
    Held,
    /// It says nothing about an optimizer.
    Skipped,
}

/// The error of a directive whose module failed earlier, and was reported then.
#[derive(Debug, thiserror::Error)]
#[error("its module is missing")]
pub struct Orphan;

/// Things that a script refers to by name or, without one, as the latest.
struct Scope<T>(HashMap<Option<String>, Option<T>>);

impl<T: Clone> Scope<T> {
    /// Binds a failure too, so that later directives do not reach an older module.
    fn bind(&mut self, name: Option<Id>, made: Result<T>) -> Result<T> {
        for key in [None, name.map(|id| id.name().to_owned())] {
            self.0.insert(key, made.as_ref().ok().cloned());
        }
        made
    }

    fn find(&self, name: Option<Id>) -> Result<T> {
        let bound = self.0.get(&name.map(|id| id.name().to_owned())).context("no such module")?;
        Ok(bound.clone().ok_or(Orphan)?)
    }
}

/// The state of a running script.
pub struct Session<'a> {
    machine: Box<dyn Machine + 'a>,
    /// `None` runs the modules untouched.
    setting: Option<&'a Setting>,
    definitions: Scope<Vec<u8>>,
    instances: Scope<usize>,
    instance_count: usize,
}

impl<'a> Session<'a> {
    /// A session that optimizes each module with `setting` before `machine` sees it.
    pub fn new(machine: Box<dyn Machine + 'a>, setting: Option<&'a Setting>) -> Self {
        let (definitions, instances) = (Scope(HashMap::new()), Scope(HashMap::new()));
        Self { machine, setting, definitions, instances, instance_count: 0 }
    }

    /// Offers the module `spectest`, which the specification's scripts import from.
    pub fn register_spectest(&mut self) -> Result<()> {
        let id = self.instantiate(&wat::parse_str(include_str!("spectest.wat"))?)?;
        self.machine.register(id, "spectest")
    }

    /// Carries out one directive.
    pub fn step(&mut self, directive: WastDirective) -> Result<Verdict> {
        match directive {
            WastDirective::Module(mut module) => {
                let made = self.define(&mut module).and_then(|bytes| self.instantiate(&bytes));
                self.instances.bind(module.name(), made)?;
            }
            WastDirective::ModuleDefinition(mut module) => drop(self.define(&mut module)?),
            WastDirective::ModuleInstance { instance, module, .. } => {
                let made = self.definitions.find(module).and_then(|bytes| self.instantiate(&bytes));
                self.instances.bind(instance, made)?;
            }
            WastDirective::Register { name, module, .. } => {
                self.machine.register(self.instances.find(module)?, name)?;
            }
            WastDirective::Invoke(call) => {
                let got = self.invoke(&call, &[])?;
                ensure!(matches!(got, Outcome::Returned(_)), "{:?} gave {got:?}", call.name);
            }
            WastDirective::AssertReturn { exec, results, .. } => {
                let like: Vec<_> = results.iter().map(pattern::sample).collect();
                let got = self.execute(exec, &like)?;
                let held = matches!(&got, Outcome::Returned(v) if pattern::all_match(&results, v));
                ensure!(held, "expected {results:?}, got {got:?}");
            }
            WastDirective::AssertTrap { exec, message, .. } => {
                let got = self.execute(exec, &[])?;
                ensure!(got == Outcome::Trapped, "expected a trap ({message}), got {got:?}");
            }
            WastDirective::AssertExhaustion { call, .. } => {
                let got = self.invoke(&call, &[])?;
                ensure!(got == Outcome::Exhausted, "expected the stack to run out, got {got:?}");
            }
            WastDirective::AssertException { exec, .. } => {
                let got = self.execute(exec, &[])?;
                ensure!(matches!(got, Outcome::Threw(_)), "expected an exception, got {got:?}");
            }
            // The threads proposal's scripts predate Wasm 3.0, which allows both.
            WastDirective::AssertInvalid {
                message: "multiple memories" | "multiple tables", ..
            }
            // Unused imports may go.
            | WastDirective::AssertUnlinkable { .. }
            // A faulty custom section leaves its module valid.
            | WastDirective::AssertInvalidCustom { .. }
            | WastDirective::AssertMalformedCustom { .. } => return Ok(Verdict::Skipped),
            WastDirective::AssertInvalid { module, message, .. }
            | WastDirective::AssertMalformed { module, message, .. } => {
                return self.expect_refusal(module, message);
            }
            WastDirective::AssertSuspension { .. }
            | WastDirective::Thread(_)
            | WastDirective::Wait { .. } => bail!("the runner does not know this directive"),
        }
        Ok(Verdict::Held)
    }

    fn expect_refusal(&self, mut module: QuoteWat, reason: &str) -> Result<Verdict> {
        // Text that cannot even be encoded never reaches an optimizer.
        let (Some(setting), Ok(QuoteWatTest::Binary(bytes) | QuoteWatTest::Text(bytes))) =
            (self.setting, module.to_test())
        else {
            return Ok(Verdict::Skipped);
        };
        match setting.optimize(&bytes) {
            Err(Failure::Refused(_)) => Ok(Verdict::Held),
            Err(fault) => Err(fault.into()),
            Ok(_) => Err(anyhow!("phial took a module that it must refuse ({reason})")),
        }
    }

    fn optimize(&self, module: Vec<u8>) -> Result<Vec<u8>> {
        Ok(match self.setting {
            Some(setting) => setting.optimize(&module)?,
            None => module,
        })
    }

    fn define(&mut self, module: &mut QuoteWat) -> Result<Vec<u8>> {
        let made = module.encode().map_err(Into::into).and_then(|bytes| self.optimize(bytes));
        self.definitions.bind(module.name(), made)
    }

    fn try_instantiate(&mut self, module: &[u8]) -> Result<Outcome> {
        self.instance_count += 1;
        self.machine.instantiate(self.instance_count, module)
    }

    fn instantiate(&mut self, module: &[u8]) -> Result<usize> {
        let got = self.try_instantiate(module)?;
        ensure!(matches!(got, Outcome::Returned(_)), "instantiation gave {got:?}");
        Ok(self.instance_count)
    }

    fn invoke(&mut self, call: &WastInvoke, like: &[Value]) -> Result<Outcome> {
        let arguments = call.args.iter().map(pattern::argument).collect::<Result<Vec<_>>>()?;
        self.machine.invoke(self.instances.find(call.module)?, call.name, &arguments, like)
    }

    fn execute(&mut self, action: WastExecute, like: &[Value]) -> Result<Outcome> {
        match action {
            WastExecute::Invoke(call) => self.invoke(&call, like),
            WastExecute::Wat(mut module) => self.try_instantiate(&self.optimize(module.encode()?)?),
            WastExecute::Get { module, global, .. } => {
                self.machine.get(self.instances.find(module)?, global, like)
            }
        }
    }
}
