//! The reasons for SSA construction: where the phis go, and how the stacks of versions move.

use super::{Account, Reason, Record, reason};
use crate::Form;
use phial_ir::analysis::{DomTree, Gate};
use phial_ir::{Block, Op, SecondaryMap, Value, Var};
use phial_passes::{Context, Copies, Event, Placement, into_ssa};
use phial_text::Listing;
use rustc_hash::{FxHashMap, FxHashSet};

/// How much of the top of a stack is shown.
const SHOWN_VERSIONS: usize = 8;

pub(super) fn title(form: Form) -> &'static str {
    match form {
        Form::Minimal => "build minimal SSA",
        Form::SemiPruned => "build semi-pruned SSA",
        Form::Pruned => "build pruned SSA",
        Form::Gated => "build gated SSA",
    }
}

pub(super) fn reasons(account: &Account, form: Form) -> Vec<Reason> {
    let mut reasons = reshaping(account);
    reasons.extend(placements(account, form));
    if account.before.procedure.names.written_in_ssa() && reasons.is_empty() {
        return vec![reason(None, "the text is in SSA form already".into())];
    }
    if matches!(form, Form::SemiPruned | Form::Pruned) {
        reasons.extend(omissions(account, form));
    }
    reasons.extend(renaming(account));
    reasons
}

fn variable<'a>(account: &Account<'a>, var: Var) -> Option<&'a str> {
    account.after.procedure.names.variable(var)
}

/// The blocks that went or were copied, and the variables that need a first version.
fn reshaping(account: &Account) -> Vec<Reason> {
    let (before, after) = (&account.before, &account.after);
    let gone = before.f.blocks().filter(|&block| after.home(before.f.terminator(block)).is_none());
    let mut reasons: Vec<Reason> = gone
        .map(|block| {
            reason(None, format!("{} goes, as nothing reaches it", before.listing.label(block)))
        })
        .collect();
    for record in
        account.records.iter().filter(|record| matches!(record.event, Event::BlockCopied { .. }))
    {
        let [block, header] = account.labels(record);
        reasons.push(reason(
            None,
            format!("{block} is copied, so that its cycle is entered only at {header}"),
        ));
    }
    for zero in after.f.values(Block::ENTRY).filter(|&value| before.home(value).is_none()) {
        if let Some(name) = after.f[zero].var.expand().and_then(|var| variable(account, var)) {
            let statement = account.statement(zero);
            reasons.push(reason(
                zero,
                format!("{statement} goes in the entry, as some path leaves {name} unset"),
            ));
        }
    }
    reasons
}

/// For each phi, a block that has the phi's own in its dominance frontier, and the version that is
/// defined there. It is one of the phi's operands, and no phi if that can be.
fn causes(account: &Account) -> FxHashMap<Value, (Block, Value)> {
    let (f, doms) = (account.after.f, DomTree::new(account.after.f));
    let mut stacks: SecondaryMap<Var, Vec<(Block, Value)>> = SecondaryMap::new();
    let mut best = FxHashMap::default();
    let is_entry = |record: &Record| matches!(record.event, Event::Entered { .. });
    for records in account.records.chunk_by(|_, next| !is_entry(next)) {
        let Event::Entered { block, .. } = records[0].event else { continue };
        for record in records {
            if let Event::Renamed { var, value } = record.event {
                stacks[var].push((block, value));
            }
        }
        for edge in f.succs(block) {
            for &phi in &f[edge.block].phis {
                let Some(stack) = f[phi].var.expand().map(|var| &mut stacks[var]) else { continue };
                while stack.pop_if(|(home, _)| !doms.dominates(*home, block)).is_some() {}
                let Some(&(home, value)) = stack.last() else { continue };
                if value != phi && (home == edge.block || !doms.dominates(home, edge.block)) {
                    let cause = (f[value].op == Op::Phi, edge.index, home, value);
                    best.entry(phi).and_modify(|old| *old = cause.min(*old)).or_insert(cause);
                }
            }
        }
    }
    best.into_iter().map(|(phi, (_, _, home, value))| (phi, (home, value))).collect()
}

fn placements(account: &Account, form: Form) -> Vec<Reason> {
    let (f, listing, causes) = (account.after.f, &account.after.listing, causes(account));
    let placed: FxHashSet<Value> = (account.records.iter())
        .filter_map(
            |record| if let Event::PhiPlaced { phi, .. } = record.event { Some(phi) } else { None },
        )
        .collect();
    let mut reasons = Vec::new();
    for (join, phi) in f.blocks().flat_map(|join| f[join].phis.iter().map(move |&phi| (join, phi)))
    {
        let (name, label) = (listing.operand(phi), listing.label(join));
        if let Some(&(block, value)) = causes.get(&phi).filter(|_| placed.contains(&phi)) {
            let also = match form {
                Form::Minimal => "",
                Form::SemiPruned => ", and the name is non-local",
                Form::Pruned | Form::Gated => ", and the name is live there",
            };
            let (source, version) = (listing.label(block), listing.operand(value));
            reasons.push(reason(phi, format!(
                "{name} is a phi in {label}, which is in the dominance frontier of {source}, where {version} is defined{also}"
            )));
        }
        let gate = account.after.procedure.gates.as_ref().map(|gates| &gates[&phi]);
        reasons.extend(
            gate.map(|gate| reason(phi, format!("{name} {}", gating(listing, gate, &label)))),
        );
    }
    reasons
}

/// Why a phi in the block `label` has this gate.
fn gating(listing: &Listing, gate: &Gate, label: &str) -> String {
    match gate {
        Gate::Mu(..) => format!("is a mu, as {label} heads a loop"),
        Gate::Eta(_) => {
            format!("is an eta, as the edge into {label} leaves a loop that changes it")
        }
        Gate::Same(_) => "needs no gate, as every path brings the same value".into(),
        Gate::Gamma(gammas) => {
            let blocks: Vec<_> = gammas.iter().rev().map(|it| listing.label(it.block)).collect();
            format!("is a gamma, as its operand is chosen in {}", blocks.join(" and "))
        }
    }
}

/// The phis that minimal form would have and this one does not.
fn omissions(account: &Account, form: Form) -> Vec<Reason> {
    let (f, mut minimal) = (account.after.f, account.before.f.clone());
    into_ssa(&mut minimal, &mut Context::default(), Placement::Minimal, Copies::Keep);
    let why = if form == Form::Pruned {
        "it is not live there"
    } else {
        "no block reads it before assigning it"
    };
    let mut reasons = Vec::new();
    for block in f.blocks() {
        let placed: FxHashSet<_> = f[block].phis.iter().map(|&phi| f[phi].var).collect();
        let omitted = minimal[block]
            .phis
            .iter()
            .map(|&phi| minimal[phi].var)
            .filter(|var| !placed.contains(var));
        for name in omitted.filter_map(|var| variable(account, var.expand()?)) {
            let label = account.after.listing.label(block);
            reasons.push(reason(None, format!("{name} gets no phi in {label}, as {why}")));
        }
    }
    reasons
}

fn renaming(account: &Account) -> Vec<Reason> {
    let listing = &account.after.listing;
    let mut stacks: SecondaryMap<Var, Vec<String>> = SecondaryMap::new();
    // The blocks from the entry to the current one, each with the variables that it pushed.
    let mut path: Vec<(Block, Vec<Var>)> = Vec::new();
    let mut reasons = Vec::new();
    for record in &account.records {
        match record.event {
            Event::Entered { block, depth } => {
                for (left, pushed) in
                    path.drain(depth..).rev().filter(|(_, pushed)| !pushed.is_empty())
                {
                    let popped: Vec<String> =
                        pushed.iter().rev().filter_map(|&var| stacks[var].pop()).collect();
                    reasons.push(reason(
                        None,
                        format!("leave {}: pop {}", listing.label(left), popped.join(", ")),
                    ));
                }
                let under = path.last().map_or(String::new(), |&(above, _)| {
                    format!(", a child of {}", listing.label(above))
                });
                reasons.push(reason(None, format!("rename in {}{under}", listing.label(block))));
                path.push((block, Vec::new()));
            }
            Event::Renamed { var, value } => {
                let (Some(name), Some((_, pushed))) = (variable(account, var), path.last_mut())
                else {
                    continue;
                };
                pushed.push(var);
                stacks[var].push(listing.operand(value));
                let hidden = stacks[var].len().saturating_sub(SHOWN_VERSIONS);
                let (more, shown) =
                    (if hidden > 0 { "... " } else { "" }, stacks[var][hidden..].join(" "));
                reasons.push(reason(
                    value,
                    format!(
                        "  push {}: the stack of {name} is [{more}{shown}]",
                        listing.operand(value)
                    ),
                ));
            }
            _ => {}
        }
    }
    reasons
}
