//! The data in the pages of `phial explore`. `scripts/pages.mjs` drives them in a browser.
#![cfg(feature = "cli")]

use phial::decompile::Format;
use phial::explore::{Error, Exploration, MAX_BLOCKS, Options};
use phial::show::{Cell, View};
use phial::{Form, Session, text::Program};
use serde_json::Value;
use std::process::Command;

const SUM: &str = include_str!("../../../examples/sum.tac");
const GCD: &str = include_str!("../../../examples/gcd.wat");
const HOSTILE: &str = "</script><img src=x>";

/// The data of a page.
struct Page(Value);

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

impl Page {
    fn of(html: &str) -> Page {
        let data = html.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
        Page(serde_json::from_str(data).unwrap())
    }

    fn step(&self, name: &str) -> &Value {
        list(&self.0["steps"]).iter().find(|step| step["name"] == name).unwrap()
    }

    fn codes(&self) -> impl Iterator<Item = &Value> {
        list(&self.0["steps"]).iter().map(|step| &step["code"]).filter(|code| !code.is_null())
    }

    fn lines(&self, rows: &Value) -> Vec<String> {
        let part = |part: &Value| part.as_str().or(part[0].as_str()).unwrap().to_owned();
        let row = |row| list(&self.0["rows"][number(row)]["parts"]).iter().map(part).collect();
        list(rows).iter().map(row).collect()
    }
}

fn page(explored: Result<Exploration, Error>) -> Page {
    Page::of(&explored.unwrap().to_html())
}

fn of(function: &str) -> Options {
    let mut options = Options::default();
    options.function = Some(function.into());
    options
}

#[test]
fn the_hunks_turn_each_step_into_the_next() {
    let options = Options::default();
    let listing = include_bytes!("../../../examples/range.asm");
    for page in [
        page(Exploration::of_text(SUM, &options)),
        page(Exploration::of_wasm(GCD.as_bytes(), &options)),
        page(Exploration::of_code(listing, Format::Listing, &options)),
    ] {
        let (mut lines, mut edits) = (page.lines(&page.0["source"]), 0);
        for code in page.codes() {
            let after = page.lines(&code["rows"]);
            if let Some(hunks) = code["hunks"].as_array() {
                for hunk in hunks.iter().rev() {
                    let [a, b, c, d] = [0, 1, 2, 3].map(|i| number(&hunk[i]));
                    lines.splice(a..b, after[c..d].iter().cloned());
                }
                assert_eq!(lines, after);
                edits += 1;
            }
            lines = after;
        }
        assert!(edits >= 2);
    }
}

#[test]
fn the_live_ranges_agree_with_the_liveness_table() {
    let page = page(Exploration::of_text(SUM, &Options::default()));
    let mut session = Session::new(Program::parse(SUM).unwrap());
    for step in ["parse", "into-ssa"] {
        let (code, table) = (&page.step(step)["code"], session.show(View::Liveness).unwrap());
        let live = |point: usize| {
            let covers = |span: &Value| (number(&span[0])..number(&span[1])).contains(&point);
            let live =
                list(&code["ranges"]).iter().filter(|it| list(&it["spans"]).iter().any(covers));
            let mut names: Vec<String> =
                live.map(|it| it["name"].as_str().unwrap().into()).collect();
            names.sort();
            Cell::Set(names)
        };
        let mut starts: Vec<_> =
            list(&code["blocks"]).iter().map(|it| number(&it["start"])).collect();
        starts.push(list(&code["rows"]).len());
        assert_eq!(starts.len(), table[0].tables[0].rows.len() + 1);
        for (row, ends) in table[0].tables[0].rows.iter().zip(starts.windows(2)) {
            assert_eq!(row[3..], [live(2 * ends[0]), live(2 * ends[1] - 1)], "{step} {:?}", row[0]);
        }
        session.build_ssa(Form::Pruned).unwrap();
    }
}

#[test]
fn a_module_ends_as_the_optimizer_leaves_it() {
    let page = page(Exploration::of_wasm(GCD.as_bytes(), &Options::default()));
    let mut options = phial::wasm::Options::default();
    options.keep_names = true;
    let optimized = phial::wasm::optimize(GCD.as_bytes(), &options).unwrap();
    let text = phial::wasm::to_text(&optimized.bytes).unwrap();
    let last = page.lines(&page.codes().last().unwrap()["rows"]);
    let body: String = last[1..].iter().map(|line| format!("  {line}\n")).collect();
    assert!(last.len() > 10 && text.contains(&body), "{body}\n{text}");
    assert!(list(&page.0["homes"]).iter().any(|home| home[1] == "local 1"));
}

#[test]
fn a_function_that_would_be_inlined_or_removed_stays() {
    for name in ["trace", "unused", "func[1]"] {
        let explored = Exploration::of_wasm(GCD.as_bytes(), &of(name)).unwrap();
        assert!(explored.steps().any(|step| step == ("lower", true)));
    }
}

#[test]
fn inlined_code_has_the_line_of_its_call() {
    let text =
        br#"(module (func $square (param i32) (result i32) (i32.mul (local.get 0) (local.get 0)))
        (func (export "f") (param i32) (result i32) (call $square (local.get 0))))"#;
    let page = page(Exploration::of_wasm(text, &Options::default()));
    let rows = &page.step("lift")["code"]["rows"];
    let product = page.lines(rows).iter().position(|line| line.contains("i32.mul")).unwrap();
    let line = number(&page.0["rows"][number(&rows[product])]["line"]);
    assert_eq!(page.lines(&page.0["source"])[line].trim(), "call $square");
}

#[test]
fn other_line_endings_give_the_same_page() {
    let html = |text: &str| Exploration::of_text(text, &Options::default()).unwrap().to_html();
    assert!(
        html(SUM) == html(&format!("\u{feff}{}", SUM.replace('\n', "\r\n").replace("    ", "\t")))
    );
}

#[test]
fn a_function_past_the_limit_is_refused() {
    let text = "if (a) x = 1\n".repeat(MAX_BLOCKS / 2 + 1);
    assert!(matches!(Exploration::of_text(&text, &Options::default()), Err(Error::TooLarge(..))));
}

#[test]
fn a_wide_phi_is_not_quoted_whole_for_each_operand() {
    let arms: String =
        (0..300).map(|i| format!("x = a * {i}; if (a == {i}) goto done\n")).collect();
    let page = page(Exploration::of_text(&format!("{arms}done: return x"), &Options::default()));
    let reasons: Vec<_> =
        list(&page.step("adce")["reasons"]).iter().map(|it| it[1].to_string()).collect();
    assert!(reasons.iter().any(|reason| reason.contains("= phi(...)` uses it")));
    assert!(reasons.iter().all(|reason| reason.len() < 200));
}

#[test]
fn a_name_stays_text_in_html_dot_and_json() {
    let folder = tempfile::tempdir().unwrap();
    let text = format!(r#"(module (func (@name "{HOSTILE}") (export "f") (call 0)))"#);
    std::fs::write(folder.path().join("in.wat"), text).unwrap();
    let phial = |args: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_phial"));
        command.args(args).args(["in.wat", "--function", HOSTILE]).current_dir(&folder);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let html = phial(&["explore"]);
    assert!(!html.contains("<img") && html.matches("</script>").count() == 3);
    assert_eq!(Page::of(&html).0["title"], HOSTILE);
    // Graphviz reads markup only in a label between `<` and `>`, never in a quoted one.
    let dot = phial(&["show", "cfg", "--dot"]);
    assert!(dot.starts_with(&format!("digraph \"{HOSTILE}\" {{")) && !dot.contains("=<"), "{dot}");
    let json = |args| serde_json::from_str::<Value>(&phial(args)).unwrap();
    assert_eq!(json(&["show", "cfg", "--json"])[0]["function"], HOSTILE);
    assert_eq!(json(&["size", "--json"])["function"]["name"], HOSTILE);
}
