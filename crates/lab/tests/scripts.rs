//! Every script in `cases/` holds at every setting, and the runner notices one that does not.

use std::path::Path;

use phial_lab::optimizer::Setting;
use phial_lab::wast::{self, Report};

#[test]
fn every_case_holds_at_every_setting() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut settings = Setting::all();
    // No level runs this pass without a flag.
    settings.push(Setting::Passes("promote-frames".into()));
    let report = wast::run(&[cases], &settings).unwrap();
    let faults = [report.failures, report.engine_failures].concat();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(report.held > 0);
}

/// At -Oz, earlier passes would take away some of what these cases are about.
#[test]
fn the_cases_of_outlining_hold_with_no_other_pass() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/outline.wast");
    let report = wast::run(&[cases], &[Setting::Passes("outline".into())]).unwrap();
    assert!(report.failures.is_empty(), "{}", report.failures.join("\n"));
    assert!(report.held > 0);
}

fn run(script: &str) -> Report {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    wast::run(&[file.path().into()], &[Setting::round_trip()]).unwrap()
}

#[test]
fn false_assertions_are_listed_by_line() {
    let report = run(r#"(module (func (export "f") (result f32) (f32.const -0)))
        (assert_return (invoke "f") (f32.const 0))
        (assert_return (invoke "f") (f32.const nan:arithmetic))
        (assert_return (invoke "f"))
        (assert_trap (invoke "f") "unreachable")
        (assert_exception (invoke "f"))
        (assert_return (invoke "f") (f32.const -0))"#);
    assert_eq!((report.held, report.engine_failures.len()), (2, 5));
    assert!(report.engine_failures[0].contains(":2: expected"), "{report:?}");
}

#[test]
fn taking_a_module_that_must_be_refused_is_a_failure() {
    let report = run(r#"(assert_invalid (module (func (result i32))) "type mismatch")
        (assert_invalid (module (func)) "valid after all")"#);
    assert_eq!((report.held, report.failures.len()), (1, 1));
    assert!(report.failures[0].contains(":2: --passes none: phial took"), "{report:?}");
}
