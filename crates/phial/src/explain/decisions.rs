//! The reasons for the passes over SSA form, and for register allocation.

use super::{Account, Change, Reason, Record, reason};
use crate::session::location_name;
use crate::show::lattice_name;
use phial_ir::{Effects, Op, SecondaryMap, Value};
use phial_passes::regalloc::Location;
use phial_passes::{Event, Lattice};
use rustc_hash::FxHashMap;

pub(super) fn reasons(account: &Account) -> Vec<Reason> {
    let mut cells = SecondaryMap::with_default(Lattice::Top);
    let moved = account.moved_values();
    let mut reasons: Vec<Reason> = account
        .records
        .iter()
        .filter_map(|record| account.decision(record, &mut cells, &moved))
        .collect();
    if matches!(account.change, Change::Pass(_)) && !account.after.f.uses_variables() {
        reasons.extend(account.differences());
    }
    if account.runs("coalesce") {
        reasons.push(reason(None, "phis are merged with their operands by out-of-ssa".into()));
    }
    reasons
}

impl Account<'_> {
    /// For each copy that spilling made, the value that it moves.
    fn moved_values(&self) -> FxHashMap<Value, Value> {
        let moved = |record: &Record| match record.event {
            Event::Moved { copy, value, .. } => Some((copy, value)),
            _ => None,
        };
        self.records.iter().filter_map(moved).collect()
    }

    fn decision(
        &self,
        record: &Record,
        cells: &mut SecondaryMap<Value, Lattice>,
        moved: &FxHashMap<Value, Value>,
    ) -> Option<Reason> {
        let (f, [from, to]) = (self.before.f, self.labels(record));
        let name = |value| self.name(*moved.get(&value).unwrap_or(&value));
        let is_shown = |value| self.side(value).is_some_and(|side| !side.f.is_literal(value));
        Some(match record.event {
            Event::Lowered { value, to } if is_shown(value) && f[value].ty.arity() == 1 => {
                let [old, new] = [std::mem::replace(&mut cells[value], to), to]
                    .map(|cell| lattice_name(f[value].ty, cell));
                let cause = match (f[value].op, to) {
                    (Op::Param, _) => "an input can be anything".into(),
                    (Op::Phi, Lattice::Bottom) => format!(
                        "the edges that run do not all bring {} one constant",
                        self.statement(value)
                    ),
                    (Op::Phi, _) => {
                        format!("the edges that run bring {} nothing else", self.statement(value))
                    }
                    (_, Lattice::Bottom) => format!("{} is not a constant", self.statement(value)),
                    _ => format!("that is the value of {}", self.statement(value)),
                };
                reason(value, format!("{} falls from {old} to {new}: {cause}", name(value)))
            }
            Event::EdgeRuns { .. } => reason(None, format!("the edge {from} -> {to} can run")),
            Event::Replaced { value, by } if self.before.home(value).is_some() => {
                let cause = match f[value].op {
                    Op::Copy => "it is a copy",
                    Op::Phi => "it merges nothing else",
                    _ => "that has the same value",
                };
                reason(
                    value,
                    format!("{} is replaced by {}, as {cause}", self.statement(value), name(by)),
                )
            }
            Event::Live { value, because }
                if is_shown(value) && f[value].op != Op::Jump && self.enclosing(value) == value =>
            {
                reason(
                    value,
                    format!("{} is live: {}", self.statement(value), self.why_live(value, because)),
                )
            }
            Event::Rotated { invariant, .. } => reason(
                invariant,
                format!(
                    "the test in {from} is copied in front of its loop, so that {} can be hoisted to where the loop is sure to run",
                    self.statement(invariant)
                ),
            ),
            Event::Inserted { value, .. } => reason(
                value,
                format!(
                    "{} goes on the edge {from} -> {to}: every path from {to} computes it, and another edge into {to} has it already",
                    self.statement(value)
                ),
            ),
            Event::Merged { phi, .. } => reason(
                phi,
                format!(
                    "{} goes in {from}, as every edge there now has the value",
                    self.statement(phi)
                ),
            ),
            Event::Coalescing { phi, source, merged } if phi != source => reason(
                phi,
                match merged {
                    true => format!(
                        "{} and {} share a name, as they do not interfere",
                        name(phi),
                        name(source)
                    ),
                    false => format!(
                        "{} and {} stay apart, as their names would hold two values at once",
                        name(phi),
                        name(source)
                    ),
                },
            ),
            Event::PhiCopied { copy, phi, .. } => {
                let copy = self.after.statement(copy)?;
                let place = self.before.listing.label(self.before.home(phi)?);
                reason(
                    phi,
                    format!(
                        "`{copy}` stands for {} on the edge {from} -> {place}",
                        self.statement(phi)
                    ),
                )
            }
            Event::CycleBroken { copy, source, .. } => reason(
                source,
                format!(
                    "`{}` saves {}, as the copies out of {from} need each other's old values",
                    self.after.statement(copy)?,
                    name(source)
                ),
            ),
            Event::Spilled { value, cost, at, pressure, runner_up } => {
                let next = runner_up.map_or(String::new(), |(other, cost)| {
                    format!(" ({} costs {cost})", name(other))
                });
                let place =
                    if f[at].op == Op::Param { "the entry".into() } else { self.statement(at) };
                reason(
                    value,
                    format!(
                        "{} spills: {pressure} values need a register at {place}, and it costs least, {cost}{next}",
                        name(value)
                    ),
                )
            }
            Event::Located { value, location } if !matches!(location, Location::Input(_)) => {
                let verb = match location {
                    _ if !moved.contains_key(&value) => "gets",
                    Location::Register(_) => "is loaded into",
                    _ => "is stored in",
                };
                reason(
                    value,
                    format!(
                        "{} {verb} {}",
                        name(value),
                        location_name(self.after.procedure, location)
                    ),
                )
            }
            _ => return None,
        })
    }

    /// The branch that a comparison is written in, or else the instruction itself.
    fn enclosing(&self, value: Value) -> Value {
        let (f, listing) = (self.before.f, &self.before.listing);
        let is_fused = f[value].op.info().negated.is_some() && listing.holder(value).is_none();
        self.before.home(value).filter(|_| is_fused).map_or(value, |block| f.terminator(block))
    }

    fn why_live(&self, value: Value, because: Option<Value>) -> String {
        let (f, inst) = (self.before.f, &self.before.f[value]);
        match because {
            Some(user) if f[user].op == Op::Exit && !inst.op.is_terminator() => {
                "the fragment yields it".into()
            }
            Some(user) if inst.ty.arity() > 0 => {
                format!("{} uses it", self.statement(self.enclosing(user)))
            }
            Some(user) if let (Op::Jump, Some(block)) = (f[user].op, self.before.home(user)) => {
                format!(
                    "it decides whether {} runs, whose edge a phi needs",
                    self.before.listing.label(block)
                )
            }
            Some(user) if f[user].op == Op::Phi => {
                format!("it decides the edge into {}", self.statement(user))
            }
            Some(user) => {
                format!("it decides whether {} runs", self.statement(self.enclosing(user)))
            }
            None => match inst.op {
                Op::Param => "it is an input",
                Op::Return | Op::Exit => "it gives the result",
                Op::Print => "it prints",
                Op::Call => "a call may have effects",
                Op::Branch if self.runs("adce") => "it closes a loop, which may never end",
                Op::Branch => "dce keeps every branch",
                _ if inst.effects.intersects(Effects::WRITES) => "it stores",
                _ => "it may fail",
            }
            .into(),
        }
    }

    fn runs(&self, name: &str) -> bool {
        matches!(self.change, Change::Pass(pass) if pass.name == name)
    }

    /// For each line of allocated code, what it does in terms of SSA form.
    pub fn allocation_notes(&self) -> Vec<(Value, String)> {
        let (before, moved) = (&self.before, self.moved_values());
        let name = |value| self.name(*moved.get(&value).unwrap_or(&value));
        let statements = before.f.blocks().flat_map(|block| before.listing.statements(block));
        let operations = statements.filter(|&value| !before.f[value].op.is_terminator());
        let moves = self.records.iter().filter_map(|record| match record.event {
            Event::Moved { copy, value, to_memory: true } => {
                Some((copy, format!("spill {}", name(value))))
            }
            Event::Moved { copy, value, .. } => Some((copy, format!("load {}", name(value)))),
            Event::PhiCopied { copy, phi, source, .. } => {
                Some((copy, format!("{} = {}", name(phi), name(source))))
            }
            Event::CycleBroken { copy, source, .. } => {
                Some((copy, format!("save {}", name(source))))
            }
            _ => None,
        });
        operations
            .filter_map(|value| Some((value, before.statement(value)?)))
            .chain(moves)
            .collect()
    }
}
