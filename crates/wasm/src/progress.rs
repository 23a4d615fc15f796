//! How far the work has come, for another thread to show.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A gauge that the optimizer moves. Its clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<State>);

#[derive(Debug, Default)]
struct State {
    /// The name of the step, and the bytes of code that it works through.
    step: Mutex<(&'static str, u64)>,
    done: AtomicU64,
}

impl Progress {
    /// The step that is running, the bytes of code that it has done, and those that it has in all.
    /// A step that cannot tell has none.
    pub fn read(&self) -> (&'static str, u64, u64) {
        let (name, total) = *self.0.step.lock().expect("nothing panics under the lock");
        (name, self.0.done.load(Relaxed).min(total), total)
    }

    pub(crate) fn begin(&self, name: &'static str, total: usize) {
        self.0.done.store(0, Relaxed);
        *self.0.step.lock().expect("nothing panics under the lock") = (name, total as u64);
    }

    pub(crate) fn advance(&self, bytes: usize) {
        self.0.done.fetch_add(bytes as u64, Relaxed);
    }
}
