//! Checks that the manual's command lines parse. `trip` uses this file too.

use clap::error::ErrorKind::*;
use std::fs;

/// Gives each `cargo TOOL ...` of the manual to the tool's parser. Prose may leave out arguments.
pub fn check<Arguments: clap::Parser>(tool: &str) {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let pages = fs::read_dir(format!("{root}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let pages = pages.chain([format!("{root}/README.md").into()]);
    let text: String = pages.map(|path| fs::read_to_string(path).unwrap()).collect();
    let lines = text.split('`').flat_map(|code| match code.strip_prefix("sh\n") {
        Some(block) => block.lines().collect(),
        None => vec![code],
    });
    let lines: Vec<_> = lines.filter(|line| line.starts_with(&format!("cargo {tool}"))).collect();
    assert!(!lines.is_empty());
    for line in lines {
        let words = shlex::split(&line.replace("LEVEL", "Oz")).unwrap();
        let Err(error) = Arguments::try_parse_from(&words[1..]) else { continue };
        let is_short = matches!(
            error.kind(),
            MissingRequiredArgument | DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand
        );
        assert!(is_short, "{line}\n{error}");
    }
}
