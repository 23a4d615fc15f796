//! What a second thread gains.

use anyhow::{Result, ensure};

use super::Tool;
use super::table::{Cell, Table};
use crate::corpus::Program;

/// Prints phial's time on one thread and on two, which must write the same bytes.
pub fn run(programs: &[Program], phial: &Tool, runs: u32) -> Result<()> {
    let mut table = Table::new("module | input KB | one thread, ms | two | faster | more CPU");
    let mut large = Vec::new();
    for Program { name, path } in programs {
        let on = |threads| phial.clone().with(["--threads", threads]).measure(path, runs);
        let ((output, one), (same, two)) = (on("1")?, on("2")?);
        ensure!(output == same, "{name}: one thread and two give different bytes");
        let kilobytes = path.metadata()?.len().div_ceil(1000);
        large.extend((kilobytes > 1000).then_some(name.as_str()));
        let [on_one, on_two] = [one, two].map(|it| Cell::number(it.wall * 1e3, 1));
        let [faster, cpu] = [one.wall / two.wall, two.cpu / one.cpu].map(Cell::Ratio);
        table.push(name, [Cell::text(kilobytes), on_one, on_two, faster, cpu]);
    }
    table.push_mean("geometric mean", |_| true);
    table.push_mean("over 1 MB", |name| large.contains(&name));
    println!("{table}");
    Ok(())
}
