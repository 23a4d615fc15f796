//! Parses generated TOML with toml_edit, edits it and prints it again.

use toml_edit::{DocumentMut, value};

fn edit(n: i64) -> String {
    let source = format!(
        r#"title = "run \u00e9 {n}" # kept
        when = 1979-05-27T07:32:00.5-08:00
        [limits]
        ratio = {n}.25e-2
        sizes = [0x{n:x}, 1_000, [true, 'raw']]
        owner = {{ name = """Ann""", id.major = {n} }}
        [[step]]
        name = "one"
        [[step]]
        name = "two""#
    );
    let mut document: DocumentMut = source.parse().unwrap();
    document["limits"]["added"] = value(n as f64 / 7.0);
    document["limits"].as_table_mut().unwrap().sort_values();
    let refusal = source.replace("ratio", "sizes").parse::<DocumentMut>().unwrap_err();
    format!("{document}{refusal}")
}

/// The command's entry.
#[unsafe(no_mangle)]
pub extern "C" fn _start() {
    heldout::report((0..18000).map(edit));
}
