//! A deterministic WASI preview 1 host: no files, a clock that counts calls, a fixed random seed.
//!
//! An asyncified command unwinds and rewinds at every `fd_write`.

use std::fmt;
use std::ops::Range;

use anyhow::{Context, Result};
use wasmtime::{Caller, Extern, ExternType, Linker, Module, Store, Val};

use crate::driver::Driver;
use crate::engine::{GENERAL, refuel};
use crate::value::Outcome;

/// Instructions allowed to a real program: some minutes' worth.
pub const AMPLE_FUEL: u64 = 200_000_000_000;

const PROGRAM_NAME: &[u8] = b"main\0";
const SUCCESS: i32 = 0;
const BAD_DESCRIPTOR: i32 = 8;
const NOT_IMPLEMENTED: i32 = 52;
const NOT_SEEKABLE: i32 = 70;

/// Everything that a finished command did.
#[derive(Debug, PartialEq)]
pub struct Run {
    /// How it ended.
    pub end: End,
    /// What it wrote to standard output.
    pub stdout: Vec<u8>,
    /// What it wrote to standard error.
    pub stderr: Vec<u8>,
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [stdout, stderr] = [&self.stdout, &self.stderr]
            .map(|text| String::from_utf8_lossy(&text[..text.len().min(600)]));
        write!(f, "{:?} with stdout {stdout:?} and stderr {stderr:?}", self.end)
    }
}

/// How a command ended.
#[derive(Debug, PartialEq)]
pub enum End {
    /// With this exit status.
    Exit(i32),
    /// By a trap, an exception or a limit.
    Abort(Outcome),
}

#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
struct Exit(i32);

pub(crate) struct Host {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    nanoseconds: u64,
    random: fastrand::Rng,
}

/// Runs the command `module` for at most about `fuel` instructions.
pub fn run(module: &[u8], fuel: u64) -> Result<Run> {
    run_driven(module, fuel, &Driver::default())
}

/// The same, with a driver that can be asked afterwards what it saw.
pub fn run_driven(module: &[u8], fuel: u64, driver: &Driver) -> Result<Run> {
    let module = Module::new(&GENERAL, module)?;
    execute(&module, Some(fuel), driver, link(&module, driver)?)
}

/// Runs the command `module` with the further imports that `define` adds.
pub(crate) fn run_linked(
    module: &[u8],
    define: impl FnOnce(&mut Linker<Host>) -> Result<()>,
) -> Result<Run> {
    let (module, driver) = (Module::new(&GENERAL, module)?, Driver::default());
    let mut linker = link(&module, &driver)?;
    define(&mut linker)?;
    execute(&module, Some(AMPLE_FUEL), &driver, linker)
}

/// Runs a compiled command, with `fuel` exactly if its engine counts that.
pub(crate) fn run_compiled(module: &Module, fuel: Option<u64>) -> Result<Run> {
    let driver = &Driver::default();
    execute(module, fuel, driver, link(module, driver)?)
}

fn execute(
    module: &Module,
    fuel: Option<u64>,
    driver: &Driver,
    linker: Linker<Host>,
) -> Result<Run> {
    let random = fastrand::Rng::with_seed(0);
    let host = Host { stdout: Vec::new(), stderr: Vec::new(), nanoseconds: 1 << 60, random };
    let mut store = Store::new(module.engine(), host);
    if let Some(fuel) = fuel {
        refuel(&mut store, fuel);
    }
    let ended = linker.instantiate(&mut store, module).and_then(|instance| {
        driver.attach(&mut store, &instance);
        let start = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
        start.call(&mut store, ())?;
        while driver.start_rewind(&mut store)? {
            start.call(&mut store, ())?;
        }
        Ok(())
    });
    let end = match ended {
        Ok(()) => End::Exit(0),
        Err(error) => match error.downcast_ref() {
            Some(&Exit(status)) => End::Exit(status),
            None => End::Abort(Outcome::of_error(&mut store, error)?),
        },
    };
    let Host { stdout, stderr, .. } = store.into_data();
    Ok(Run { end, stdout, stderr })
}

fn link(module: &Module, driver: &Driver) -> Result<Linker<Host>> {
    let mut linker = Linker::new(module.engine());
    linker.allow_shadowing(true);
    for import in module.imports().filter(|import| import.module() == "wasi_snapshot_preview1") {
        let ExternType::Func(ty) = import.ty() else { continue };
        let (name, driver) = (import.name().to_owned(), driver.clone());
        let call = move |mut caller: Caller<'_, Host>, arguments: &[Val], results: &mut [Val]| {
            if name == "proc_exit" {
                return Err(Exit(arguments[0].unwrap_i32()).into());
            }
            if name == "fd_write" && driver.start_unwind(&mut caller)? {
                results[0] = Val::I32(NOT_IMPLEMENTED);
                return Ok(());
            }
            let memory = caller.get_export("memory").and_then(Extern::into_memory);
            let memory = memory.ok_or_else(|| wasmtime::format_err!("no memory is exported"))?;
            let (memory, host) = memory.data_and_store_mut(&mut caller);
            let word = |index: usize| arguments[index].unwrap_i32() as u32 as usize;
            let errno = host.call(&name, word, Memory(memory));
            results[0] = Val::I32(errno.map_err(wasmtime::Error::from_anyhow)?);
            Ok(())
        };
        linker.func_new(import.module(), import.name(), ty, call)?;
    }
    Ok(linker)
}

struct Memory<'a>(&'a mut [u8]);

impl Memory<'_> {
    fn bytes(&mut self, range: Range<usize>) -> Result<&mut [u8]> {
        self.0.get_mut(range).context("a WASI call points outside memory")
    }

    fn word(&mut self, at: usize) -> Result<usize> {
        Ok(u32::from_le_bytes(self.bytes(at..at + 4)?.try_into()?) as usize)
    }

    fn put(&mut self, at: usize, bytes: &[u8]) -> Result<()> {
        self.bytes(at..at + bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    fn put_word(&mut self, at: usize, word: usize) -> Result<()> {
        self.put(at, &u32::try_from(word)?.to_le_bytes())
    }
}

impl Host {
    /// Serves the call `name`, whose 32-bit arguments `word` gives, and returns its error number.
    fn call(
        &mut self,
        name: &str,
        word: impl Fn(usize) -> usize,
        mut memory: Memory,
    ) -> Result<i32> {
        match name {
            "args_sizes_get" => {
                memory.put_word(word(0), 1)?;
                memory.put_word(word(1), PROGRAM_NAME.len())?;
            }
            "args_get" => {
                memory.put_word(word(0), word(1))?;
                memory.put(word(1), PROGRAM_NAME)?;
            }
            "environ_sizes_get" => {
                memory.put_word(word(0), 0)?;
                memory.put_word(word(1), 0)?;
            }
            "clock_res_get" => memory.put(word(1), &1u64.to_le_bytes())?,
            "clock_time_get" => {
                self.nanoseconds += 1000;
                memory.put(word(2), &self.nanoseconds.to_le_bytes())?;
            }
            "random_get" => self.random.fill(memory.bytes(word(0)..word(0) + word(1))?),
            _ if name.starts_with("fd_") && word(0) > 2 => return Ok(BAD_DESCRIPTOR),
            "fd_write" => {
                let stream = if word(0) == 1 { &mut self.stdout } else { &mut self.stderr };
                let before = stream.len();
                for vector in (word(1)..).step_by(8).take(word(2)) {
                    let (start, length) = (memory.word(vector)?, memory.word(vector + 4)?);
                    stream.extend_from_slice(memory.bytes(start..start + length)?);
                }
                memory.put_word(word(3), stream.len() - before)?;
            }
            "fd_read" => memory.put_word(word(3), 0)?,
            // A stream of unknown type, with no flags and no rights.
            "fd_fdstat_get" => memory.put(word(1), &[0; 24])?,
            "fd_seek" => return Ok(NOT_SEEKABLE),
            "environ_get" | "fd_close" | "fd_fdstat_set_flags" | "sched_yield" => {}
            _ => return Ok(NOT_IMPLEMENTED),
        }
        Ok(SUCCESS)
    }
}
