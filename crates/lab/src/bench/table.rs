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

    /// A number with `digits` digits after the point.
    pub fn number(value: f64, digits: usize) -> Self {
        Self::Text(format!("{value:.digits$}"))
    }

    /// `part / whole`.
    pub fn ratio(part: usize, whole: usize) -> Self {
        Self::Ratio(part as f64 / whole as f64)
    }
}

/// A table with named rows.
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

    /// The ratios in `column`, with their rows' names. Column 0 is the first after the names.
    pub fn ratios(&self, column: usize) -> impl Iterator<Item = (&str, f64)> {
        self.rows.iter().filter_map(move |(name, cells)| match cells[column] {
            Cell::Ratio(ratio) => Some((name.as_str(), ratio)),
            Cell::Text(_) => None,
        })
    }

    /// The geometric mean of the ratios in `column`, over the rows whose name `counts`.
    pub fn mean(&self, column: usize, counts: impl Fn(&str) -> bool) -> Option<f64> {
        let logs: Vec<_> =
            self.ratios(column).filter(|it| counts(it.0)).map(|it| it.1.ln()).collect();
        (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
    }

    /// Adds the geometric mean of each ratio column, over the rows whose name `counts`.
    pub fn push_mean(&mut self, title: &str, counts: impl Fn(&str) -> bool) {
        let mean = |column| self.mean(column, &counts).map_or(Cell::text(""), Cell::Ratio);
        let cells = (0..self.header.len() - 1).map(mean).collect();
        self.means.push((format!("**{title}**"), cells));
    }

    /// Adds the means over all modules, and over the optimized builds.
    pub fn with_means(mut self) -> Self {
        self.push_mean("geometric mean", |_| true);
        self.push_mean("optimized builds", is_optimized_build);
        self
    }
}

/// Whether the compiler had optimized the module of this name.
pub fn is_optimized_build(name: &str) -> bool {
    !name.split('-').any(|it| it == "O0" || it == "debug")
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
