//! The host's side of `--asyncify`: it unwinds at a call of an import, and rewinds at once.
//!
//! It uses only the documented exports, so it drives wasm-opt's output too. The buffer borrows the
//! start of the memory and gives it back, so the program cannot tell. While it is borrowed, any code
//! that ran by mistake would find none of its data.

use std::sync::{Arc, Mutex, MutexGuard};

use wasmtime::{AsContextMut, Func, Instance, Memory, Result, Val, ensure};

/// The bytes that are borrowed: the position and the end, then the buffer from `START`.
const WINDOW: usize = 1 << 16;
const START: usize = 16;

const UNWINDING: i32 = 1;
const REWINDING: i32 = 2;

/// Drives one instance. Clones share their state. Without an asyncified instance it does nothing.
#[derive(Clone, Default)]
pub struct Driver(Arc<Mutex<State>>);

/// What a driver has seen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// How often the program unwound.
    pub unwinds: usize,
    /// The most bytes that it saved.
    pub most_saved: usize,
}

#[derive(Default)]
struct State {
    exports: Option<Exports>,
    /// What the window held.
    borrowed: Vec<u8>,
    tally: Tally,
}

#[derive(Clone, Copy)]
struct Exports {
    memory: Memory,
    /// Starting and stopping an unwinding, the same for a rewinding, and getting the state.
    controls: [Func; 5],
    /// The bytes of a pointer.
    width: usize,
}

impl Exports {
    fn state(&self, store: impl AsContextMut) -> Result<i32> {
        let mut state = [Val::I32(0)];
        self.controls[4].call(store, &[], &mut state)?;
        Ok(state[0].unwrap_i32())
    }

    fn start(&self, store: impl AsContextMut, state: i32) -> Result<()> {
        let data = if self.width == 8 { Val::I64(0) } else { Val::I32(0) };
        self.controls[if state == UNWINDING { 0 } else { 2 }].call(store, &[data], &mut [])
    }

    /// Stops, and gives the bytes that the buffer holds.
    fn stop(&self, mut store: impl AsContextMut, state: i32) -> Result<usize> {
        self.controls[if state == UNWINDING { 1 } else { 3 }].call(&mut store, &[], &mut [])?;
        let mut position = [0; 4];
        self.memory.read(store, 0, &mut position)?;
        Ok((u32::from_le_bytes(position) as usize).wrapping_sub(START))
    }
}

impl Driver {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no call panics")
    }

    /// Takes charge of an instance, if it is asyncified and exports a `memory` of a page or more.
    pub fn attach(&self, mut store: impl AsContextMut, instance: &Instance) {
        let names = ["start_unwind", "stop_unwind", "start_rewind", "stop_rewind", "get_state"];
        let find = |name| instance.get_func(&mut store, &format!("asyncify_{name}"));
        let controls = names.into_iter().filter_map(find).collect::<Vec<_>>().try_into().ok();
        let memory = instance.get_memory(&mut store, "memory");
        let memory = memory.filter(|memory| memory.data_size(&store) >= WINDOW);
        self.state().exports = memory.zip(controls).map(|(memory, controls)| Exports {
            memory,
            controls,
            width: if memory.ty(&store).is_64() { 8 } else { 4 },
        });
    }

    /// For the start of an import: says whether it must return at once, with any result. If it need
    /// not, a rewinding has ended.
    pub fn start_unwind(&self, mut store: impl AsContextMut) -> Result<bool> {
        let mut state = self.state();
        let Some(exports) = state.exports else { return Ok(false) };
        if exports.state(&mut store)? == REWINDING {
            ensure!(exports.stop(&mut store, REWINDING)? == 0, "the rewinding left some frames");
            exports.memory.write(store, 0, &state.borrowed)?;
            return Ok(false);
        }
        let window = &mut exports.memory.data_mut(store.as_context_mut())[..WINDOW];
        state.borrowed = window.to_vec();
        window.fill(0xa5);
        for (field, value) in window.chunks_mut(exports.width).zip([START, WINDOW]) {
            field.copy_from_slice(&(value as u64).to_le_bytes()[..exports.width]);
        }
        exports.start(store, UNWINDING)?;
        Ok(true)
    }

    /// For the return of an export: says whether it has only unwound, and must be called again.
    pub fn start_rewind(&self, mut store: impl AsContextMut) -> Result<bool> {
        let mut state = self.state();
        let Some(exports) = state.exports else { return Ok(false) };
        if exports.state(&mut store)? != UNWINDING {
            return Ok(false);
        }
        let saved = exports.stop(&mut store, UNWINDING)?;
        state.tally.unwinds += 1;
        state.tally.most_saved = state.tally.most_saved.max(saved);
        exports.start(store, REWINDING)?;
        Ok(true)
    }

    /// What it has seen so far.
    pub fn tally(&self) -> Tally {
        self.state().tally
    }
}
