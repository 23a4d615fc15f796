//! A slice of the round trip that needs only the system's `cc`.

use phial_trip::{Tally, Trip, scripts};
use std::path::Path;

fn trip(check: impl FnOnce(&Trip) -> Tally) -> Tally {
    let folder = tempfile::tempdir().unwrap();
    let rebuilds = vec!["cc -O2".into(), "cc -O0".into()];
    check(&Trip { folder: folder.path().into(), rebuilds, only: String::new() })
}

#[test]
fn the_scripts_hold_in_c() {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/instance.wast");
    let tally = trip(|trip| scripts::run(trip, &[script]));
    assert_eq!((tally.same, tally.refused, tally.failed), (5, 0, 0));
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[test]
fn the_programs_come_back_the_same() {
    use phial_trip::programs;

    let (sources, builds) = (programs::all().unwrap(), ["cc -O0".into(), "cc -O2".into()]);
    let tally = trip(|trip| programs::run(trip, &sources, &builds, false));
    assert_eq!((tally.same, tally.refused, tally.failed), (2 * sources.len(), 0, 0));
}

/// Without symbols, nothing says where a string ends and the next begins.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[test]
fn the_strings_of_a_stripped_program_keep_their_neighbours() {
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../decompile/tests/c/pitfalls/literals.c");
    let tally =
        trip(|trip| phial_trip::programs::run(trip, &[source], &["cc -O1 -s".into()], false));
    assert_eq!(tally.same, 1);
}
