//! The reasons for SSA construction: where the phis go, and how the stacks of versions move.

use super::{Account, Reason, reason};
use crate::Form;
use phial_ir::analysis::{DomTree, Gate};
use phial_ir::{Block, Op, SecondaryMap, Value, Var};
use phial_passes::{Context, Copies, Event, Placement, into_ssa};
use std::collections::{HashMap, HashSet};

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

fn placements(account: &Account, form: Form) -> Vec<Reason> {
    let (f, listing) = (account.after.f, &account.after.listing);
    let doms = DomTree::new(f);
    let mut last_definitions: HashMap<(Block, Var), Value> = HashMap::new();
    let mut block = Block::ENTRY;
    for record in &account.records {
        match record.event {
            Event::Entered { block: entered, .. } => block = entered,
            Event::Renamed { var, value } => drop(last_definitions.insert((block, var), value)),
            _ => {}
        }
    }
    let placed: HashSet<Value> = (account.records.iter())
        .filter_map(
            |record| if let Event::PhiPlaced { phi, .. } = record.event { Some(phi) } else { None },
        )
        .collect();
    let mut reasons = Vec::new();
    for (join, phi) in f.blocks().flat_map(|join| f[join].phis.iter().map(move |&phi| (join, phi)))
    {
        let (name, label) = (listing.operand(phi), listing.label(join));
        // The blocks with `join` in their frontier lie between its predecessors and its dominator.
        let climb = |from| {
            std::iter::successors(Some(from), |&b| doms.idom(b))
                .take_while(|&b| Some(b) != doms.idom(join))
        };
        let definition =
            |block| Some((block, *last_definitions.get(&(block, f[phi].var.expand()?))?));
        let definitions =
            f.preds(join).iter().flat_map(|edge| climb(edge.block)).filter_map(definition);
        let cause = definitions
            .filter(|&(_, value)| value != phi)
            .min_by_key(|&(_, value)| f[value].op == Op::Phi);
        if let Some((block, value)) = cause.filter(|_| placed.contains(&phi)) {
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
        reasons.extend(gate.map(|gate| {
            reason(
                phi,
                match gate {
                    Gate::Mu(..) => format!("{name} is a mu, as {label} heads a loop"),
                    Gate::Eta(_) => format!(
                        "{name} is an eta, as the edge into {label} leaves a loop that changes it"
                    ),
                    Gate::Same(_) => {
                        format!("{name} needs no gate, as every path brings the same value")
                    }
                    Gate::Gamma(gammas) => {
                        let blocks: Vec<_> =
                            gammas.iter().rev().map(|gamma| listing.label(gamma.block)).collect();
                        format!(
                            "{name} is a gamma, as its operand is chosen in {}",
                            blocks.join(" and ")
                        )
                    }
                },
            )
        }));
    }
    reasons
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
        let placed: HashSet<_> = f[block].phis.iter().map(|&phi| f[phi].var).collect();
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
