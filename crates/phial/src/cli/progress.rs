//! The progress bar.

use indicatif::{ProgressBar, ProgressStyle};
use phial::wasm::Progress;
use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError::Timeout};
use std::time::Duration;

/// Work that ends sooner shows no bar.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// Does `work`. If standard error is a terminal, it gets a gauge to move, which shows as a bar.
pub fn showing<T>(work: impl FnOnce(Option<Progress>) -> T) -> T {
    if !stderr().is_terminal() {
        return work(None);
    }
    let gauge = Progress::default();
    std::thread::scope(|scope| {
        // Dropping the sender ends the drawing.
        let (_working, finished) = mpsc::channel();
        scope.spawn(|| draw(&gauge, finished));
        work(Some(gauge.clone()))
    })
}

fn draw(gauge: &Progress, finished: Receiver<()>) {
    let lasts = |time| finished.recv_timeout(time) == Err(Timeout);
    if !lasts(DELAY) {
        return;
    }
    let style = |template| ProgressStyle::with_template(template).expect("the template is valid");
    let counted = style("{spinner} {elapsed:>3} {msg:<16} {wide_bar} {percent:>3}%");
    let uncounted = style("{spinner} {elapsed:>3} {msg}");
    let bar = ProgressBar::no_length().with_elapsed(DELAY).with_message(gauge.read().0);
    loop {
        let (step, done, total) = gauge.read();
        bar.set_style(if total > 0 { counted.clone() } else { uncounted.clone() });
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
        bar.set_message(step);
        if !lasts(TICK) {
            return bar.finish_and_clear();
        }
    }
}
