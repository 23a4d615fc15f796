//! Tables and graphs, and their forms as text, JSON and DOT.

use heck::ToSnakeCase;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter, Write};
use unicode_width::UnicodeWidthStr;

/// One view of one function.
#[derive(Clone, Debug)]
pub struct Report {
    /// The function's name.
    pub function: String,
    /// The findings.
    pub tables: Vec<Table>,
    /// The same as a graph, if the view is one.
    pub graph: Option<Graph>,
}

/// Rows of cells. It prints in aligned columns.
#[derive(Clone, Debug)]
pub struct Table {
    /// What the rows are, and their key in JSON.
    pub name: &'static str,
    /// The heading of each column. Its key in JSON is the same words in snake case.
    pub columns: &'static [&'static str],
    /// A cell for each column.
    pub rows: Vec<Vec<Cell>>,
}

/// The content of a cell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cell {
    /// Nothing.
    None,
    /// Yes or no.
    Flag(bool),
    /// A count.
    Number(usize),
    /// A name or a statement.
    Text(String),
    /// Names, shown in braces.
    Set(Vec<String>),
    /// Statements, shown one under another.
    Lines(Vec<String>),
}

/// Nodes and edges. It prints as DOT.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The function's name.
    pub name: String,
    /// Whether the edges have no direction.
    pub is_undirected: bool,
    /// The name of each node, and the lines under it.
    pub nodes: Vec<(String, Vec<String>)>,
    /// The names of the two ends of each edge, and its label or nothing.
    pub edges: Vec<(String, String, &'static str)>,
}

impl Cell {
    fn height(&self) -> usize {
        if let Cell::Lines(lines) = self { lines.len() } else { 1 }
    }

    /// Adds one of its lines to `out`, and gives the width of that.
    fn write_line(&self, line: usize, out: &mut String) -> usize {
        let start = out.len();
        match self {
            Cell::Lines(lines) => *out += lines.get(line).map_or("", String::as_str),
            _ if line > 0 => {}
            Cell::None => out.push('-'),
            Cell::Flag(flag) => *out += if *flag { "yes" } else { "no" },
            Cell::Number(number) => *out += &number.to_string(),
            Cell::Text(text) => *out += text,
            Cell::Set(names) => {
                out.push('{');
                names.iter().for_each(|name| out.extend([name, ", "]));
                out.truncate(out.len() - if names.is_empty() { 0 } else { ", ".len() });
                out.push('}');
            }
        }
        let text = &out[start..];
        if text.is_ascii() { text.len() } else { text.width() }
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        /// A wider cell pushes its neighbours aside, rather than widening every row.
        const MAX_WIDTH: usize = 60;
        let headings = self.columns.iter().map(|&heading| Cell::Text(heading.into())).collect();
        let rows = || [&headings].into_iter().chain(&self.rows);
        let (mut text, mut widths) = (String::new(), vec![0; self.columns.len()]);
        for row in rows() {
            for (cell, width) in row.iter().zip(&mut widths).filter(|it| *it.1 < MAX_WIDTH) {
                for line in 0..cell.height() {
                    text.clear();
                    *width = cell.write_line(line, &mut text).clamp(*width, MAX_WIDTH);
                }
            }
        }
        for row in rows() {
            for line in 0..row.iter().map(Cell::height).max().unwrap_or(0) {
                text.clear();
                for (cell, width) in row.iter().zip(&widths) {
                    let gap = width.saturating_sub(cell.write_line(line, &mut text)) + 2;
                    text.extend(std::iter::repeat_n(' ', gap));
                }
                out.write_str(text.trim_end())?;
                out.write_char('\n')?;
            }
        }
        Ok(())
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Cell::None => out.serialize_none(),
            Cell::Flag(flag) => flag.serialize(out),
            Cell::Number(number) => number.serialize(out),
            Cell::Text(text) => text.serialize(out),
            Cell::Set(items) | Cell::Lines(items) => items.serialize(out),
        }
    }
}

/// An object for each row.
impl Serialize for Table {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let keys: Vec<_> = self.columns.iter().map(|heading| heading.to_snake_case()).collect();
        out.collect_seq(self.rows.iter().map(|row| BTreeMap::from_iter(keys.iter().zip(row))))
    }
}

/// The function's name, and each table under its own.
impl Serialize for Report {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut object = out.serialize_map(None)?;
        object.serialize_entry("function", &self.function)?;
        self.tables.iter().try_for_each(|table| object.serialize_entry(table.name, table))?;
        object.end()
    }
}

/// The tables of the reports, under the names of their functions if there are several.
pub fn to_text(reports: &[Report]) -> String {
    let mut text = String::new();
    for report in reports {
        let title = (reports.len() > 1).then(|| format!("function {}\n", report.function));
        for part in title.into_iter().chain(report.tables.iter().map(Table::to_string)) {
            text.extend([if text.is_empty() { "" } else { "\n" }, &part]);
        }
    }
    text
}

/// The graphs of the reports for Graphviz, if their view has graphs.
pub fn to_dot(reports: &[Report]) -> Option<String> {
    reports.iter().map(|report| Some(report.graph.as_ref()?.to_string())).collect()
}

/// The reports as a JSON array: for each function, its name and the rows of each table.
pub fn to_json(reports: &[Report]) -> String {
    serde_json::to_string_pretty(reports).expect("the keys are strings") + "\n"
}

/// Text for the inside of a quoted DOT string. Graphviz would read `&lt;` there as an entity.
fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(['\\', '"', '\n', '&']) {
        return text.into();
    }
    let text = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    text.replace('&', "&amp;").into()
}

impl Display for Graph {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (kind, arrow) = if self.is_undirected { ("graph", "--") } else { ("digraph", "->") };
        writeln!(out, "{kind} \"{}\" {{", escape(&self.name))?;
        writeln!(out, "  node [shape=box, fontname=monospace];")?;
        for (name, lines) in &self.nodes {
            write!(out, "  \"{}\"", escape(name))?;
            if !lines.is_empty() {
                let lines: String = lines.iter().map(|line| escape(line) + "\\l").collect();
                write!(out, " [label=\"{}\\n{lines}\"]", escape(name))?;
            }
            writeln!(out, ";")?;
        }
        for (from, to, label) in &self.edges {
            let label =
                if label.is_empty() { String::new() } else { format!(" [label=\"{label}\"]") };
            writeln!(out, "  \"{}\" {arrow} \"{}\"{label};", escape(from), escape(to))?;
        }
        writeln!(out, "}}")
    }
}
