//! Results, and messages on standard error.

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use phial::files;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

/// Prints a line on standard error. If that is closed, there is nobody left to tell.
pub fn tell(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints an error.
pub fn error(message: impl Display) {
    labelled("error:", AnsiColor::Red, message);
}

/// Prints a warning.
pub fn warn(message: impl Display) {
    labelled("warning:", AnsiColor::Yellow, message);
}

/// The label has its colour only on a terminal, and not under `NO_COLOR`.
fn labelled(label: &str, colour: AnsiColor, message: impl Display) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let _ = write!(anstream::stderr(), "{style}{label}{style:#} ");
    tell(message);
}

/// Writes `bytes` to `path` in one step, where `-` is standard output.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    Ok(files::write([(path, bytes)])?)
}

/// Refuses to let a report replace the file that it is about.
pub fn spare(input: &Path, output: &Path) -> Result<()> {
    let is_same = input.is_file() && files::replaces(output, input);
    anyhow::ensure!(!is_same, "{}: the output would replace the input", output.display());
    Ok(())
}

/// Refuses to print a page of HTML on a terminal.
pub fn expect_page(output: &Path) -> Result<()> {
    let is_terminal = output.as_os_str() == "-" && io::stdout().is_terminal();
    anyhow::ensure!(!is_terminal, "say where the page goes, as in `-o page.html`");
    Ok(())
}
