//! Tables and graphs, and their forms as text, JSON and DOT.

use heck::ToSnakeCase;
use serde_json::{Map, Value, json};
use std::fmt::{self, Display, Formatter};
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
    fn lines(&self) -> Vec<String> {
        match self {
            Cell::None => vec!["-".into()],
            Cell::Flag(flag) => vec![if *flag { "yes" } else { "no" }.into()],
            Cell::Number(number) => vec![number.to_string()],
            Cell::Text(text) => vec![text.clone()],
            Cell::Set(names) => vec![format!("{{{}}}", names.join(", "))],
            Cell::Lines(lines) => lines.clone(),
        }
    }

    fn to_json(&self) -> Value {
        match self {
            Cell::None => Value::Null,
            Cell::Flag(flag) => json!(flag),
            Cell::Number(number) => json!(number),
            Cell::Text(text) => json!(text),
            Cell::Set(items) | Cell::Lines(items) => json!(items),
        }
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        /// A wider cell pushes its neighbours aside, rather than widening every row.
        const MAX_WIDTH: usize = 60;
        let headings = self.columns.iter().map(|&heading| vec![heading.to_string()]).collect();
        let cells = self.rows.iter().map(|row| row.iter().map(Cell::lines).collect());
        let rows: Vec<Vec<Vec<String>>> = [headings].into_iter().chain(cells).collect();
        let widest = |i: usize| rows.iter().flat_map(|row| &row[i]).map(|line| line.width()).max();
        let widths: Vec<usize> =
            (0..self.columns.len()).map(|i| widest(i).unwrap_or(0).min(MAX_WIDTH)).collect();
        for row in &rows {
            for line in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
                let padded = row.iter().zip(&widths).map(|(cell, width)| {
                    let text = cell.get(line).map_or("", String::as_str);
                    format!("{text}{}  ", " ".repeat(width.saturating_sub(text.width())))
                });
                writeln!(out, "{}", padded.collect::<String>().trim_end())?;
            }
        }
        Ok(())
    }
}

/// The reports as a JSON array: for each function, its name and the rows of each table.
pub fn to_json(reports: &[Report]) -> String {
    let function = |report: &Report| {
        let mut object = Map::from_iter([("function".into(), json!(report.function))]);
        for table in &report.tables {
            let keys: Vec<String> =
                table.columns.iter().map(|heading| heading.to_snake_case()).collect();
            let row = |row: &Vec<Cell>| {
                Value::Object(keys.iter().cloned().zip(row.iter().map(Cell::to_json)).collect())
            };
            object.insert(table.name.into(), table.rows.iter().map(row).collect());
        }
        Value::Object(object)
    };
    format!("{:#}\n", reports.iter().map(function).collect::<Value>())
}

/// Text for the inside of a quoted DOT string. Graphviz would read `&lt;` there as an entity.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('&', "&amp;")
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
