//! Where the time and the bytes went.

use std::fmt;
use std::time::{Duration, Instant};

/// One step of the work.
#[derive(Clone, Debug)]
pub struct ReportRow {
    /// The pass or phase.
    pub name: &'static str,
    /// The time spent. For work on single functions it is summed over the threads.
    pub time: Duration,
    /// The bytes of all bodies, were they written after this step.
    pub code_bytes: Option<usize>,
}

/// Time and bytes by pass.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The steps in order.
    pub rows: Vec<ReportRow>,
    /// How many functions kept the body that they came with, and the bytes of those bodies.
    pub kept_bodies: (usize, usize),
}

impl Report {
    /// Runs `work` as a new step.
    pub(crate) fn time<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.rows.push(ReportRow { name, time: start.elapsed(), code_bytes: None });
        result
    }

    /// Records the size after the last step.
    pub(crate) fn measure(&mut self, code_bytes: usize) {
        self.rows.last_mut().expect("a step has run").code_bytes = Some(code_bytes);
    }

    /// Adds the figures of the same steps on other code.
    pub(crate) fn add(&mut self, other: Report) {
        if self.rows.is_empty() {
            self.rows = other.rows;
        } else {
            for (total, row) in self.rows.iter_mut().zip(other.rows) {
                total.time += row.time;
                total.code_bytes = total.code_bytes.zip(row.code_bytes).map(|(a, b)| a + b);
            }
        }
        self.kept_bodies.0 += other.kept_bodies.0;
        self.kept_bodies.1 += other.kept_bodies.1;
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<20} {:>9} {:>11} {:>9}", "step", "ms", "code bytes", "change")?;
        let mut before = None;
        for row in &self.rows {
            write!(f, "{:<20} {:>9.2}", row.name, row.time.as_secs_f64() * 1e3)?;
            if let Some(bytes) = row.code_bytes {
                write!(f, " {bytes:>11}")?;
                if let Some(before) = before.replace(bytes) {
                    write!(f, " {:>+9}", bytes as i64 - before as i64)?;
                }
            }
            writeln!(f)?;
        }
        let (count, bytes) = self.kept_bodies;
        writeln!(f, "{count} functions kept their original body ({bytes} bytes)")
    }
}
