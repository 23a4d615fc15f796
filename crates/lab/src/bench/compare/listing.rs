//! Two versions of a function, side by side.

use std::fmt::Write;
use std::ops::Range;

use anyhow::Result;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The most characters in the left column.
const WIDTH: usize = 72;

/// The lines of text for the function whose body lies at `body` in `module`.
pub fn lines(module: &[u8], body: &Range<u64>) -> Result<Vec<String>> {
    let (mut config, mut storage) = (wasmprinter::Config::new(), String::new());
    let lines = config.indent_text(" ").offsets_and_lines(module, &mut storage)?;
    let inside = lines.filter(|(offset, _)| offset.is_some_and(|it| body.contains(&it)));
    Ok(inside.map(|(_, line)| line.trim_end().into()).collect())
}

/// Lines up the two by opcode alone, as their locals and labels are numbered differently. Between
/// the columns, `<` and `>` mark a line that one side lacks, and `|` a pair of different opcodes.
pub fn side_by_side(left: &[String], right: &[String]) -> String {
    let [left_opcodes, right_opcodes] = [left, right]
        .map(|lines| lines.iter().map(|line| line.split_whitespace().next()).collect::<Vec<_>>());
    let width = left.iter().map(String::len).max().unwrap_or(0).min(WIDTH);
    let mut text = String::new();
    for change in capture_diff_slices(Algorithm::Myers, &left_opcodes, &right_opcodes) {
        let (tag, in_left, in_right) = change.as_tag_tuple();
        let (left, right) = (&left[in_left], &right[in_right]);
        for row in 0..left.len().max(right.len()) {
            let (left, mark, right) = match (left.get(row), right.get(row)) {
                (Some(left), Some(right)) => {
                    (&left[..], if tag == DiffTag::Equal { ' ' } else { '|' }, &right[..])
                }
                (Some(left), None) => (&left[..], '<', ""),
                (None, right) => ("", '>', right.map_or("", String::as_str)),
            };
            writeln!(text, "{left:width$.width$} {mark}{right:.WIDTH$}")
                .expect("a string takes any text");
        }
    }
    text
}

#[test]
fn lines_pair_up_by_opcode() {
    let listing = |body: &str| {
        let module =
            wat::parse_str(format!("(module (func nop) (func $f {body}) (func))")).unwrap();
        lines(&module, &super::Census::of(&module).unwrap().named["f"]).unwrap().split_off(1)
    };
    let text = side_by_side(&listing("nop i32.const 1 drop"), &listing("i32.const 2 return"));
    let rows: Vec<_> =
        text.lines().map(|it| it.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows, ["nop <", "i32.const 1 i32.const 2", "drop | return", ") )"]);
}
