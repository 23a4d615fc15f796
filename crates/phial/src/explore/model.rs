//! The data in the page. `page/explore/model.js` reads it.

use serde::Serialize;

/// A value, numbered apart from those of other trips.
pub(super) type ValueId = usize;

#[derive(Debug, Serialize)]
pub(super) struct Page {
    pub title: String,
    /// Each distinct row once, since most outlast most steps.
    pub rows: Vec<Row>,
    pub source: Vec<usize>,
    pub steps: Vec<Step>,
    /// The register or local of each value that has one, in order.
    pub homes: Vec<(ValueId, String)>,
}

/// A line of code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub(super) struct Row {
    pub parts: Vec<Part>,
    /// The instruction that it shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<ValueId>,
    /// Its line in the source, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub(super) enum Part {
    Text(String),
    /// A name, the SSA value that it holds here, and whether it is written.
    Name(String, ValueId, bool),
}

#[derive(Debug, Serialize)]
pub(super) struct Step {
    pub name: String,
    pub summary: String,
    pub reasons: Vec<(Option<ValueId>, String)>,
    /// How many more reasons there are.
    pub omitted: usize,
    /// `None` if nothing changed.
    pub code: Option<Code>,
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Code {
    pub rows: Vec<usize>,
    /// What differs from the code before: the start and end of the rows that went there, and of
    /// those that came here. `None` for a new notation.
    pub hunks: Option<Vec<[u32; 4]>>,
    /// `None` unless it is IR.
    pub trip: Option<usize>,
    pub blocks: Vec<Block>,
    pub ranges: Vec<LiveRange>,
}

#[derive(Debug, Serialize)]
pub(super) struct Block {
    /// The position of its label among the rows. It lasts until the next block's.
    pub start: usize,
    pub succs: Vec<u32>,
    /// For a branch, the successor that its condition leads to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken: Option<usize>,
    pub idom: Option<u32>,
    pub frontier: Vec<u32>,
}

/// Where a name is live. Point `2 * i` is just before row `i`, and the next is just after it.
#[derive(Debug, Serialize)]
pub(super) struct LiveRange {
    pub name: String,
    /// `None` for a variable, which holds many.
    pub value: Option<ValueId>,
    /// The first point of each stretch, and the one after its last.
    pub spans: Vec<[usize; 2]>,
}

impl Row {
    pub fn plain(text: String, line: Option<usize>) -> Row {
        Row { parts: vec![Part::Text(text)], value: None, line }
    }

    pub fn text(&self) -> String {
        self.parts.iter().map(|(Part::Text(text) | Part::Name(text, ..))| &**text).collect()
    }
}
