//! Commands and what they print.
//!
//! Each file in `cases` is a text whose comments give commands, with their transcript beside it. Run
//! the tests with `PHIAL_BLESS=1` to write the transcripts anew, and review the difference.

use std::fs;
use std::path::Path;
use std::process::Command;

/// The command line, what the command prints, and its exit status unless that is success.
fn transcript(line: &str, folder: &Path) -> String {
    let output = match line.split(' ').collect::<Vec<_>>()[..] {
        ["$", "cat", file] => {
            return format!("{line}\n{}", fs::read_to_string(folder.join(file)).unwrap());
        }
        ["$", "phial", ref args @ ..] => Command::new(env!("CARGO_BIN_EXE_phial"))
            .args(args)
            .current_dir(folder)
            .output()
            .unwrap(),
        _ => panic!("`{line}` is not a command"),
    };
    let status = if output.status.success() {
        String::new()
    } else {
        format!("[exit {}]\n", output.status.code().unwrap())
    };
    format!(
        "{line}\n{}{status}",
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    )
}

fn expect(path: &Path, actual: &str) {
    if std::env::var_os("PHIAL_BLESS").is_some() {
        fs::write(path, actual).unwrap();
    }
    let expected = fs::read_to_string(path).unwrap_or_default();
    let first =
        expected.lines().zip(actual.lines()).position(|(old, new)| old != new).map(|i| i + 1);
    assert!(
        expected == actual,
        "{} differs, first at line {first:?}; it would be:\n{actual}",
        path.display()
    );
}

#[test]
fn each_case_prints_its_transcript() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/text/cases");
    let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "tac")) {
        let source = fs::read_to_string(&path).unwrap();
        let commands = source
            .lines()
            .filter_map(|line| line.strip_prefix("// "))
            .filter(|line| line.starts_with('$'));
        let transcripts: Vec<String> = commands.map(|line| transcript(line, &folder)).collect();
        assert!(!transcripts.is_empty(), "{} has no command", path.display());
        expect(&path.with_extension("out"), &transcripts.join("\n"));
    }
}
