//! Many seeds on all cores, for a count or for a time.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Which seeds to try, and where failing inputs go.
pub struct Campaign {
    /// The first seed; the others follow it.
    pub first_seed: u64,
    /// Stop after this many seeds.
    pub count: u64,
    /// Start no seed after this time.
    pub duration: Option<Duration>,
    /// Start no seed after this many failures.
    pub most_failures: usize,
    /// The folder for failing inputs.
    pub folder: PathBuf,
}

/// What became of one seed.
pub enum Attempt {
    /// No difference.
    Passed,
    /// Its input could not be run to the end.
    Unproven,
    /// A fault, described.
    Failed(String),
}

/// What became of a campaign.
#[derive(Debug, Default)]
pub struct Tally {
    /// Seeds that showed no difference.
    pub passed: u64,
    /// Seeds whose input could not be run to the end.
    pub unproven: u64,
    /// A description of each fault.
    pub failures: Vec<String>,
    started: u64,
}

impl Campaign {
    /// Tries the seeds. Each thread has its own `State`. An error counts as a failure.
    pub fn run<State: Default>(
        &self,
        attempt: impl Fn(&mut State, u64) -> Result<Attempt> + Sync,
    ) -> Tally {
        let (start, tally) = (Instant::now(), Mutex::new(Tally::default()));
        let lock = || tally.lock().expect("no thread panics while it counts");
        let next_seed = || {
            let mut tally = lock();
            let over = tally.started >= self.count
                || tally.failures.len() >= self.most_failures
                || self.duration.is_some_and(|limit| start.elapsed() >= limit);
            tally.started += 1;
            (!over).then(|| self.first_seed.wrapping_add(tally.started - 1))
        };
        let work = || {
            let mut state = State::default();
            while let Some(seed) = next_seed() {
                let broken = |error| Attempt::Failed(format!("the check itself failed: {error:#}"));
                match attempt(&mut state, seed).unwrap_or_else(broken) {
                    Attempt::Passed => lock().passed += 1,
                    Attempt::Unproven => lock().unproven += 1,
                    Attempt::Failed(description) => {
                        println!("FAIL  seed {seed}: {description}");
                        lock().failures.push(format!("seed {seed}: {description}"));
                    }
                }
            }
        };
        // Plain threads: phial has a pool of its own, and a pool's thread that waits on another
        // pool takes up other work meanwhile.
        std::thread::scope(|scope| {
            for _ in 0..rayon::current_num_threads() {
                scope.spawn(work);
            }
        });
        std::mem::take(&mut lock())
    }

    /// Writes a failing input to the campaign's folder, and returns its path.
    pub fn keep(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        let written =
            std::fs::create_dir_all(&self.folder).and_then(|()| std::fs::write(&path, contents));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}
