//! The reasons for a step, in words.
//!
//! A [`Recorder`] keeps the events of a pass as they come. They are put into words afterwards, when
//! what the pass made has a name, from listings of the function before and after.

mod construction;
mod decisions;
mod differences;

use crate::Form;
use phial_ir::{Block, Function, Op, Table, Value};
use phial_passes::{Event, Observer, Pass};
use phial_text::{Listing, Procedure, Program};
use std::borrow::Cow;
use std::fmt::{self, Display, Formatter};

/// One transformation of one function. It prints as comments.
#[derive(Clone, Debug)]
pub struct Step {
    /// The number of the function.
    pub function: usize,
    /// What was done.
    pub title: String,
    /// Why, in the order of the decisions.
    pub reasons: Vec<Reason>,
}

/// One decision.
#[derive(Clone, Debug)]
pub struct Reason {
    /// The instruction that it is about, if there is one.
    pub value: Option<Value>,
    /// The decision and its cause, on one line.
    pub text: String,
}

impl Display for Step {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "// {}", self.title)?;
        if self.reasons.is_empty() {
            writeln!(out, "//   nothing to do")?;
        }
        self.reasons.iter().try_for_each(|reason| writeln!(out, "//   {}", reason.text))
    }
}

/// The kinds of step.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    Ssa(Form),
    Pass(&'static Pass),
    Allocation(u32),
}

/// An event, with the terminator of each block that it names. That outlasts the block's number.
pub(crate) struct Record {
    pub event: Event,
    blocks: [Option<Value>; 2],
}

#[derive(Default)]
pub(crate) struct Recorder(pub Vec<Record>);

impl Observer for Recorder {
    fn observe(&mut self, f: &Function, event: Event) {
        use Event::*;
        let blocks = match event {
            EdgeRuns { from, to } | Inserted { from, to, .. } => [Some(from), Some(to)],
            BlockCopied { block, header } => [Some(block), Some(header)],
            PhiPlaced { block, .. } | Entered { block, .. } | Merged { block, .. } => {
                [Some(block), None]
            }
            Rotated { header: block, .. }
            | PhiCopied { from: block, .. }
            | CycleBroken { from: block, .. } => [Some(block), None],
            _ => [None, None],
        };
        self.0.push(Record { event, blocks: blocks.map(|block| Some(f.terminator(block?))) });
    }
}

impl Recorder {
    /// What happened to function `index` of `program`, which was `before`.
    pub fn account<'a>(
        self,
        program: &'a Program,
        before: &'a Procedure,
        index: usize,
        change: Change,
    ) -> Account<'a> {
        let (before, after) =
            (Snapshot::new(program, before), Snapshot::new(program, &program.procedures[index]));
        Account { records: self.0, before, after, index, change }
    }
}

/// A function on one side of a step.
struct Snapshot<'a> {
    procedure: &'a Procedure,
    f: &'a Function,
    listing: Listing<'a>,
    homes: Table<Value, Option<Block>>,
}

impl<'a> Snapshot<'a> {
    fn new(program: &'a Program, procedure: &'a Procedure) -> Snapshot<'a> {
        let f = &procedure.body;
        let mut homes = f.value_table(None);
        f.blocks().for_each(|block| f.values(block).for_each(|value| homes[value] = Some(block)));
        Snapshot { procedure, f, listing: Listing::new(program, procedure), homes }
    }

    fn home(&self, value: Value) -> Option<Block> {
        *self.homes.get(value.as_u32() as usize)?
    }

    /// Whether an instruction is sure to read the same in `other`, which is told without writing it.
    fn is_same_in(&self, other: &Snapshot, value: Value) -> bool {
        let is_same = |value: Value| {
            let [here, there] = [self, other]
                .map(|it| (it.f[value].op, it.f[value].imm, it.listing.holder(value).is_some()));
            here == there
        };
        let is_plain = |&arg: &Value| self.listing.holder(arg).is_some() || self.f.is_literal(arg);
        let (op, args) = (self.f[value].op, self.f.args(value));
        op != Op::Phi
            && !op.is_terminator()
            && other.home(value).is_some()
            && is_same(value)
            && args == other.f.args(value)
            && args.iter().all(|arg| is_plain(arg) && is_same(*arg))
    }

    /// An instruction's operator and the text of its operands.
    fn operation(&self, value: Value) -> (Op, Vec<String>) {
        (
            self.f[value].op,
            self.f.args(value).iter().map(|&arg| self.listing.operand(arg)).collect(),
        )
    }

    fn statement(&self, value: Value) -> Option<String> {
        self.text(value, Listing::statement)
    }

    fn text(
        &self,
        value: Value,
        write: fn(&Listing<'a>, Value, Block) -> String,
    ) -> Option<String> {
        let block = self.home(value)?;
        Some(match self.f[value].op {
            Op::Param => self.listing.operand(value),
            _ => write(&self.listing, value, block),
        })
    }
}

/// A step's events, with the function before and after.
pub(crate) struct Account<'a> {
    records: Vec<Record>,
    before: Snapshot<'a>,
    after: Snapshot<'a>,
    index: usize,
    change: Change,
}

impl<'a> Account<'a> {
    pub fn step(&self) -> Step {
        let (title, reasons) = match self.change {
            Change::Ssa(form) => {
                (construction::title(form).into(), construction::reasons(self, form))
            }
            Change::Pass(pass) => {
                (format!("{}: {}", pass.name, pass.summary), decisions::reasons(self))
            }
            Change::Allocation(count) => {
                (format!("allocate {count} registers"), decisions::reasons(self))
            }
        };
        Step { function: self.index, title, reasons }
    }

    /// The first side of the step that has `value`.
    fn side(&self, value: Value) -> Option<&Snapshot<'a>> {
        [&self.before, &self.after].into_iter().find(|side| side.home(value).is_some())
    }

    /// A value as an operand. One that came and went within the step has no name.
    fn name(&self, value: Value) -> String {
        self.side(value).map_or_else(|| "a new value".into(), |side| side.listing.operand(value))
    }

    fn statement(&self, value: Value) -> String {
        let text = self.side(value).and_then(|side| side.text(value, Listing::quotation));
        text.map_or_else(|| self.name(value), |text| format!("`{text}`"))
    }

    /// The labels of the blocks that an event names.
    fn labels(&self, record: &Record) -> [Cow<'a, str>; 2] {
        record.blocks.map(|terminator| {
            let label = terminator.and_then(|value| {
                self.side(value).and_then(|side| Some(side.listing.label(side.home(value)?)))
            });
            label.unwrap_or_default()
        })
    }
}

fn reason(value: impl Into<Option<Value>>, text: String) -> Reason {
    Reason { value: value.into(), text }
}
