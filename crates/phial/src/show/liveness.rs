//! The liveness of the names in a listing, be they variables, SSA values or temporaries.
//!
//! A phi's operand is used on its edge: it is live out of the predecessor, and not into the phi.

use super::flow::label;
use super::{Cell, Findings, MAX_ENTRIES, Table, check_size};
use crate::Error;
use phial_ir::analysis::{Access, Liveness};
use phial_ir::{Block, Op, Value};
use phial_text::{Listing, Name};
use std::collections::BTreeSet;

/// Few names are live in every block, so the bound on the sets may pass their limit by this factor.
const SLACK: usize = 20;

type Set = BTreeSet<Name>;
/// The Use and the Def of each block.
type Local = Vec<(Set, Set)>;

/// What a statement reads as it runs.
pub(crate) fn reads(listing: &Listing, value: Value) -> Vec<Name> {
    if listing.function()[value].op == Op::Phi { Vec::new() } else { listing.uses(value) }
}

/// What each block reads and writes, and what is live into and out of it.
pub(crate) fn block_liveness(listing: &Listing) -> Result<(Local, Liveness<Name>), Error> {
    let f = listing.function();
    let (mut accesses, mut local, mut exposed) = (Vec::new(), Vec::new(), Set::new());
    for block in f.blocks() {
        let (mut uses, mut defs) = (Set::new(), Set::new());
        for value in listing.statements(block) {
            uses.extend(reads(listing, value).into_iter().filter(|name| !defs.contains(name)));
            defs.extend(listing.holder(value));
        }
        accesses.extend(uses.iter().map(|&name| (name, block, Access::Read)));
        accesses.extend(defs.iter().map(|&name| (name, block, Access::Define)));
        for edge in f.succs(block) {
            let operands = f[edge.block]
                .phis
                .iter()
                .filter_map(|&phi| listing.holder(f.args(phi)[edge.index as usize]));
            accesses.extend(operands.map(|name| (name, block, Access::ReadAtEnd)));
        }
        exposed.extend(&uses);
        local.push((uses, defs));
    }
    check_size(exposed.len() * f.block_count() / SLACK)?;
    Ok((local, Liveness::new(f, listing.name_count(), &accesses)))
}

pub(super) fn liveness(listing: &Listing) -> Result<Findings, Error> {
    let (f, (local, live)) = (listing.function(), block_liveness(listing)?);
    let mut entries = 0;
    let (mut blocks, mut instructions) = (Vec::new(), Vec::new());
    for (block, (uses, defs)) in f.blocks().zip(local) {
        let (live_in, live_out) = (&live.live_in[block], &live.live_out[block]);
        let sets = [
            set(listing, &uses),
            set(listing, &defs),
            set(listing, live_in),
            set(listing, live_out),
        ];
        blocks.push([label(listing, block)].into_iter().chain(sets).collect());
        entries += live_in.len() + live_out.len();
        instructions
            .extend(statement_rows(listing, block, live_out, &mut entries).into_iter().rev());
        check_size(entries)?;
    }
    Ok((tables(blocks, instructions), None))
}

/// The two tables of liveness, with these rows.
pub(super) fn tables(blocks: Vec<Vec<Cell>>, instructions: Vec<Vec<Cell>>) -> Vec<Table> {
    let columns = &["Block", "Use", "Def", "LiveIn", "LiveOut"];
    let by_block = Table { name: "blocks", columns, rows: blocks };
    let columns = &["Block", "Instruction", "Use", "Def", "LiveIn", "LiveOut"];
    vec![by_block, Table { name: "instructions", columns, rows: instructions }]
}

/// The rows of a block's statements, last first. It stops once `entries` passes the limit.
fn statement_rows(
    listing: &Listing,
    block: Block,
    live_out: &[Name],
    entries: &mut usize,
) -> Vec<Vec<Cell>> {
    let f = listing.function();
    let mut live: Set = live_out.iter().copied().collect();
    let mut rows = Vec::new();
    let falls_through =
        |value: Value| f[value].op == Op::Jump && f.succs(block)[0].block == block.next();
    for value in listing.statements(block).rev().filter(|&value| !falls_through(value)) {
        let (def, after) = (listing.holder(value), set(listing, &live));
        if let Some(name) = def {
            live.remove(&name);
        }
        live.extend(reads(listing, value));
        let (text, uses) =
            (Cell::Text(listing.statement(value, block)), Set::from_iter(listing.uses(value)));
        rows.push(vec![
            label(listing, block),
            text,
            set(listing, &uses),
            set(listing, &def),
            set(listing, &live),
            after,
        ]);
        *entries += 2 * live.len();
        if *entries > MAX_ENTRIES {
            break;
        }
    }
    rows
}

fn set<'a>(listing: &Listing, names: impl IntoIterator<Item = &'a Name>) -> Cell {
    let mut spellings: Vec<&str> = names.into_iter().map(|&name| listing.spelling(name)).collect();
    spellings.sort_unstable();
    Cell::Set(spellings.into_iter().map(String::from).collect())
}
