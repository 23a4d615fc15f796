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
    assert_eq!((tally.same, tally.refused, tally.failed), (4, 0, 0));
}
