//! Turning copies that happen all at once into copies that happen in turn.

use rustc_hash::FxHashMap;

/// One step of a sequence. The number is an index into the list of copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Do the copy.
    Copy(usize),
    /// Put the copy's source in the one temporary, to break a cycle.
    Save(usize),
    /// Write the temporary to the copy's target.
    Restore(usize),
}

/// Orders `(target, source)` copies between variables so that none overwrites a source that is still
/// needed. A source of `None` is a literal. The targets must differ; a copy to itself is dropped.
pub fn sequence(copies: &[(u32, Option<u32>)], mut emit: impl FnMut(Step)) {
    let idle = |i: usize| Some(copies[i].0) == copies[i].1;
    if copies.len() == 1 {
        return if !idle(0) {
            emit(Step::Copy(0))
        };
    }
    let active = || (0..copies.len()).filter(|&i| !idle(i));
    let writer: FxHashMap<u32, usize> = active().map(|i| (copies[i].0, i)).collect();
    // The copy that would overwrite the source of copy `i`.
    let blocked = |i: usize| copies[i].1.and_then(|source| writer.get(&source).copied());
    // How many copies must come before each; `DONE` once it is emitted.
    const DONE: u32 = u32::MAX;
    let mut readers = vec![0; copies.len()];
    active().filter_map(blocked).for_each(|i| readers[i] += 1);

    for start in active() {
        let mut next = Some(start);
        while let Some(i) = next.filter(|&i| readers[i] == 0) {
            emit(Step::Copy(i));
            readers[i] = DONE;
            next = blocked(i).inspect(|&after| readers[after] -= 1);
        }
    }
    // Only disjoint cycles are left.
    for start in active() {
        if readers[start] != DONE {
            emit(Step::Save(start));
            let mut next = blocked(start);
            while let Some(i) = next.filter(|&i| i != start) {
                emit(Step::Copy(i));
                readers[i] = DONE;
                next = blocked(i);
            }
            emit(Step::Restore(start));
        }
    }
}

#[test]
fn a_sequence_does_what_the_parallel_copy_does() {
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..5000 {
        let mut targets: Vec<u32> = (0..6).collect();
        rng.shuffle(&mut targets);
        targets.truncate(rng.usize(..=6));
        let source = |rng: &mut fastrand::Rng| Some(rng.u32(..7)).filter(|&source| source < 6);
        let copies: Vec<_> = targets.iter().map(|&target| (target, source(&mut rng))).collect();
        let (mut expected, mut actual, mut saved) = ([0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5], None);
        copies.iter().for_each(|&(target, source)| expected[target as usize] = source.unwrap_or(9));
        sequence(&copies, |step| {
            let read = |i: usize| copies[i].1.map_or(9, |source| actual[source as usize]);
            match step {
                Step::Copy(i) => actual[copies[i].0 as usize] = read(i),
                Step::Save(i) => assert_eq!(saved.replace(read(i)), None),
                Step::Restore(i) => actual[copies[i].0 as usize] = saved.take().unwrap(),
            }
        });
        assert_eq!(actual, expected, "{copies:?}");
    }
}
