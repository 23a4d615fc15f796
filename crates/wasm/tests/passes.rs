//! Each `passes/NAME.wat` goes through the passes that its first line names, as in
//! `;; passes: gvn,dce`, and must print as `passes/NAME.expected`. `PHIAL_BLESS=1` rewrites those.

use phial_wasm::{Options, optimize, to_text};
use std::fs;
use std::path::Path;

fn optimized(source: &str) -> String {
    let list = source.lines().next().and_then(|line| line.strip_prefix(";; passes: "));
    let mut options = Options::default();
    options.passes = Some(list.expect("the first line names the passes").parse().unwrap());
    (options.keep_names, options.verify) = (true, true);
    to_text(&optimize(source.as_bytes(), &options).unwrap().bytes).unwrap()
}

#[test]
fn each_input_gives_its_expected_text() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes");
    let mut differing = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|extension| extension == "wat") {
            let actual = optimized(&fs::read_to_string(&path).unwrap());
            let expected = path.with_extension("expected");
            if std::env::var_os("PHIAL_BLESS").is_some() {
                fs::write(&expected, &actual).unwrap();
            }
            if !fs::read_to_string(&expected).is_ok_and(|text| text.lines().eq(actual.lines())) {
                println!("{} now gives:\n{actual}", path.display());
                differing.push(path);
            }
        }
    }
    assert!(differing.is_empty(), "{differing:#?}");
}
