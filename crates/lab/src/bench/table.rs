//! Markdown tables whose ratio columns end in geometric means.

use std::fmt;

/// One entry of a table.
#[derive(Clone)]
pub enum Cell {
    /// Printed as it is.
    Text(String),
    /// Printed as a factor, and part of its column's mean.
    Ratio(f64),
}

impl Cell {
    /// Anything printable.
    pub fn text(value: impl fmt::Display) -> Self {
        Self::Text(value.to_string())
    }

    /// `part / whole`.
    pub fn ratio(part: usize, whole: usize) -> Self {
        Self::Ratio(part as f64 / whole as f64)
    }
}

/// A table with one named row for each module.
pub struct Table {
    header: Vec<String>,
    rows: Vec<(String, Vec<Cell>)>,
    means: Vec<(String, Vec<Cell>)>,
}

impl Table {
    /// An empty table. `header` holds the titles, the names' first, between ` | `.
    pub fn new(header: &str) -> Self {
        let header = header.split(" | ").map(String::from).collect();
        Self { header, rows: Vec::new(), means: Vec::new() }
    }

    /// Adds a row.
    pub fn push(&mut self, name: &str, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push((name.into(), cells.into_iter().collect()));
    }

    /// Adds the geometric mean of each ratio column, over the rows whose name `counts`.
    pub fn push_mean(&mut self, title: &str, counts: impl Fn(&str) -> bool) {
        let mean = |column: usize| {
            let cells = self.rows.iter().filter(|row| counts(&row.0)).map(|row| &row.1[column]);
            let logs: Vec<_> = cells
                .filter_map(|cell| if let Cell::Ratio(it) = cell { Some(it.ln()) } else { None })
                .collect();
            match logs.len() {
                0 => Cell::text(""),
                count => Cell::Ratio((logs.iter().sum::<f64>() / count as f64).exp()),
            }
        };
        let cells = (0..self.header.len() - 1).map(mean).collect();
        self.means.push((format!("**{title}**"), cells));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let print = |cell: &Cell| match cell {
            Cell::Text(text) => text.clone(),
            Cell::Ratio(ratio) if *ratio < 2.0 => format!("{ratio:.4}x"),
            Cell::Ratio(ratio) => format!("{ratio:.1}x"),
        };
        let mut lines = vec![self.header.clone()];
        for (name, cells) in self.rows.iter().chain(&self.means) {
            lines.push([name.clone()].into_iter().chain(cells.iter().map(print)).collect());
        }
        let width = |column: usize| lines.iter().map(|line| line[column].len()).fold(3, usize::max);
        let widths: Vec<_> = (0..self.header.len()).map(width).collect();
        let mut rule: Vec<_> = widths.iter().map(|width| "-".repeat(width - 1) + ":").collect();
        rule[0] = "-".repeat(widths[0]);
        lines.insert(1, rule);
        for line in lines {
            write!(f, "| {:1$} |", line[0], widths[0])?;
            for (text, width) in line.iter().zip(&widths).skip(1) {
                write!(f, " {text:>width$} |")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

#[test]
fn means_are_geometric_and_cover_the_chosen_rows() {
    let mut table = Table::new("module | bytes | ratio");
    for (name, bytes) in [("a", 2), ("b", 8), ("c", 100)] {
        table.push(name, [Cell::text(bytes), Cell::ratio(bytes, 1)]);
    }
    table.push_mean("mean", |name| name != "c");
    assert_eq!(table.to_string().lines().last(), Some("| **mean** |       |   4.0x |"));
}
