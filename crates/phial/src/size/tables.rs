//! The size reports as text. In each table, the rows add up to the last.

use super::{Change, Difference, Function, Sizes, Why};
use crate::show::{Cell, Table};
use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

/// How many users or retained functions [`Why`] prints.
const SHOWN: usize = 10;

/// Which functions come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Order {
    /// The largest.
    #[default]
    Bytes,
    /// Those that alone keep the most bytes alive.
    Retained,
}

/// Figures flush right, and a name last. A column whose cells are all empty is left out.
fn table<const N: usize>(columns: [&str; N], rows: Vec<[String; N]>) -> String {
    let shown: Vec<usize> = (0..N).filter(|&i| rows.iter().any(|row| !row[i].is_empty())).collect();
    let rows: Vec<_> = [columns.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|i| rows.iter().map(|row| row[i].len()).max().unwrap_or(0));
    let cell = |row: &[String; N], i: usize| match i == N - 1 {
        true => row[i].clone(),
        false => format!("{:>1$}  ", row[i], widths[i]),
    };
    rows.iter().map(|row| shown.iter().map(|&i| cell(row, i)).collect::<String>() + "\n").collect()
}

fn figure(number: Option<impl ToString>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

fn others(count: usize) -> String {
    format!("({count} more)")
}

impl Sizes {
    /// The sections, and the first `top` functions in this order with one row for the rest.
    pub fn to_text(&self, top: usize, order: Order) -> String {
        let share = |bytes: usize| format!("{:.1}%", 100.0 * bytes as f64 / self.bytes as f64);
        let row = |name: &str, bytes: usize, compressed: Option<usize>, retained: Option<usize>| {
            [bytes.to_string(), share(bytes), figure(compressed), figure(retained), name.into()]
        };
        let columns = |last| ["Bytes", "Share", "Brotli", "Retained", last];
        let sections = self.sections.iter().map(|it| row(&it.name, it.bytes, it.compressed, None));
        let total = row("total", self.bytes, self.compressed, None);
        let mut text = table(columns("Section"), sections.chain([total]).collect());

        let Some(code) = self.sections.iter().find(|it| it.name == "code") else { return text };
        let mut functions: Vec<&Function> = self.functions.iter().collect();
        if order == Order::Retained {
            functions.sort_by_key(|function| Reverse(function.retained));
        }
        let (first, rest) = functions.split_at(top.min(functions.len()));
        let bytes = |functions: &[&Function]| functions.iter().map(|it| it.bytes).sum::<usize>();
        let own = |it: &&Function| {
            let note = if it.kept_by.is_none() { " (dead)" } else { "" };
            row(&format!("{}{note}", it.name), it.bytes, it.compressed, Some(it.retained))
        };
        let mut rows: Vec<_> = first.iter().map(own).collect();
        rows.extend((!rest.is_empty()).then(|| row(&others(rest.len()), bytes(rest), None, None)));
        rows.push(row("(section header)", code.bytes - bytes(&functions), None, None));
        rows.push(row("code", code.bytes, code.compressed, None));
        text += "\n";
        text + &table(columns("Function"), rows)
    }
}

impl Difference {
    /// The sections, and the `top` functions that changed most with one row for the rest.
    pub fn to_text(&self, top: usize) -> String {
        let row = |it: &Change| {
            let [before, after] = [it.before, it.after].map(|bytes| bytes.to_string());
            let compressed = figure(it.compressed_growth.map(|growth| format!("{growth:+}")));
            [before, after, format!("{:+}", it.growth()), compressed, it.name.clone()]
        };
        let sum = |name: String, changes: &[Change]| Change {
            name,
            before: changes.iter().map(|it| it.before).sum(),
            after: changes.iter().map(|it| it.after).sum(),
            compressed_growth: None,
        };
        let columns = |last| ["Before", "After", "Change", "Brotli", last];
        let sections = self.sections.iter().chain([&self.total]).map(row);
        let text = table(columns("Section"), sections.collect());
        if self.functions.is_empty() {
            return text;
        }
        let (first, rest) = self.functions.split_at(top.min(self.functions.len()));
        let mut rows: Vec<_> = first.iter().map(row).collect();
        rows.extend((!rest.is_empty()).then(|| row(&sum(others(rest.len()), rest))));
        rows.push(row(&sum("all that changed".into(), &self.functions)));
        text + "\n" + &table(columns("Function"), rows)
    }
}

impl Display for Why<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Function { name, index, bytes, compressed, retained, kept_by, .. } = self.function;
        let lines = |mut lines: Vec<String>| {
            if lines.len() > SHOWN {
                let rest = lines.drain(SHOWN..).count();
                lines.push(others(rest));
            }
            if lines.is_empty() { Cell::None } else { Cell::Lines(lines) }
        };
        let compressed = figure(compressed.map(|bytes| format!(", {bytes} after Brotli")));
        let step = |(i, name): (usize, &&str)| format!("{}{name}", if i > 0 { "-> " } else { "" });
        let retains = self.retains.iter().map(|(name, bytes)| format!("{bytes} in {name}"));
        let rows = [
            ("index", Cell::Number(*index as usize)),
            ("bytes", Cell::Text(format!("{bytes}{compressed}"))),
            ("retained", Cell::Number(*retained)),
            ("kept by", Cell::Text(kept_by.clone().unwrap_or("nothing: it is dead".into()))),
            ("a path", Cell::Lines(self.chain.iter().enumerate().map(step).collect())),
            ("used by", lines(self.users.iter().map(|&name| name.into()).collect())),
            ("retains", lines(retains.collect())),
        ];
        let shown = rows.into_iter().filter(|(_, cell)| *cell != Cell::Lines(Vec::new()));
        let rows = shown.map(|(what, cell)| vec![Cell::Text(what.into()), cell]).collect();
        let table = Table { name: "facts", columns: &["", ""], rows }.to_string();
        write!(out, "{name}{table}")
    }
}
