//! The views of SSA values. The lattice and the value numbers are read off the passes themselves, as
//! they run on a copy.

use super::flow::label;
use super::{Cell, Findings, Graph, MAX_ENTRIES, Table};
use crate::Error;
use crate::explain::Recorder;
use crate::session::text_context;
use phial_ir::{Block, Function, Op, SecondaryMap, Type, Value};
use phial_passes::{Event, Lattice, Pass};
use phial_text::{Listing, Name};
use rustc_hash::{FxHashMap, FxHashSet};

/// A value that has a name.
struct Named {
    value: Value,
    name: Name,
    spelling: String,
    block: Block,
    definition: String,
}

fn named(listing: &Listing) -> Vec<Named> {
    let f = listing.function();
    let describe = |block, value| {
        let name = listing.holder(value)?;
        let definition =
            if f[value].op == Op::Param { "input".into() } else { listing.statement(value, block) };
        Some(Named { value, name, spelling: listing.spelling(name).into(), block, definition })
    };
    f.blocks()
        .flat_map(|block| f.values(block).filter_map(move |value| describe(block, value)))
        .collect()
}

/// What a pass would make of the function, and its decisions on the way.
fn rehearse(f: &Function, pass: &str) -> (Function, Vec<Event>) {
    let (mut copy, mut recorder) = (f.clone(), Recorder::default());
    let pass = Pass::named(pass).expect("the pass is in the table");
    text_context().observing(&mut recorder, |cx| pass.run(&mut copy, cx));
    (copy, recorder.0.into_iter().map(|record| record.event).collect())
}

pub(super) fn def_use(listing: &Listing) -> Findings {
    let (f, values) = (listing.function(), named(listing));
    let mut graph = Graph::default();
    let mut users: SecondaryMap<Name, Vec<String>> = SecondaryMap::new();
    for (block, user) in
        f.blocks().flat_map(|block| listing.statements(block).map(move |user| (block, user)))
    {
        let (mut used, text) = (listing.uses(user), listing.quotation(user, block));
        used.sort_unstable();
        used.dedup();
        let place = format!("{}: {text}", listing.label(block));
        let node = listing.holder(user).map_or(place.clone(), |name| listing.spelling(name).into());
        if listing.holder(user).is_none() && !used.is_empty() {
            graph.nodes.push((node.clone(), Vec::new()));
        }
        for name in used {
            users[name].push(place.clone());
            graph.edges.push((listing.spelling(name).into(), node.clone(), ""));
        }
    }
    graph.nodes.extend(
        values.iter().map(|value| (value.spelling.clone(), vec![value.definition.clone()])),
    );
    let row = |value: Named| {
        let uses = Cell::Lines(std::mem::take(&mut users[value.name]));
        vec![
            Cell::Text(value.spelling),
            label(listing, value.block),
            Cell::Text(value.definition),
            uses,
        ]
    };
    let rows = values.into_iter().map(row).collect();
    (
        vec![Table { name: "values", columns: &["Value", "Block", "Definition", "Uses"], rows }],
        Some(graph),
    )
}

/// `top`, a number or `bottom`.
pub(crate) fn lattice_name(ty: Type, cell: Lattice) -> String {
    match cell {
        Lattice::Top => "top".into(),
        Lattice::Constant(bits) => phial_text::number(ty, bits),
        Lattice::Bottom => "bottom".into(),
    }
}

pub(super) fn lattice(listing: &Listing) -> Findings {
    let f = listing.function();
    let (mut cells, mut running) = (f.value_table(Lattice::Top), FxHashSet::default());
    for event in rehearse(f, "sccp").1 {
        match event {
            Event::Lowered { value, to } => cells[value] = to,
            Event::EdgeRuns { from, to } => drop(running.insert((from, to))),
            _ => {}
        }
    }
    let row = |Named { value, spelling, definition, .. }| {
        [spelling, lattice_name(f[value].ty, cells[value]), definition].map(Cell::Text).into()
    };
    let rows = named(listing).into_iter().map(row).collect();
    let values = Table { name: "values", columns: &["Value", "Lattice", "Definition"], rows };
    let edges =
        f.blocks().flat_map(|from| f.succs(from).iter().map(move |edge| (from, edge.block)));
    let row = |(from, to)| {
        vec![label(listing, from), label(listing, to), Cell::Flag(running.contains(&(from, to)))]
    };
    (
        vec![
            values,
            Table {
                name: "edges",
                columns: &["From", "To", "Executable"],
                rows: edges.map(row).collect(),
            },
        ],
        None,
    )
}

pub(super) fn numbers(listing: &Listing) -> Findings {
    let (mut numbered, _) = rehearse(listing.function(), "gvn");
    // The number and the first member of each class.
    let mut classes: FxHashMap<Result<(Type, u64), Value>, (usize, String)> = FxHashMap::default();
    let row = |Named { value, spelling, definition, .. }| {
        let leader = numbered.resolve(value);
        let class = numbered.number(leader).map(|bits| (numbered[leader].ty, bits)).ok_or(leader);
        let next = classes.len() + 1;
        let (number, first) = classes.entry(class).or_insert_with(|| (next, spelling.clone()));
        let same_as = if *first == spelling { Cell::None } else { Cell::Text(first.clone()) };
        vec![Cell::Text(spelling), Cell::Number(*number), same_as, Cell::Text(definition)]
    };
    let rows = named(listing).into_iter().map(row).collect();
    (
        vec![Table {
            name: "values",
            columns: &["Value", "Number", "Same as", "Definition"],
            rows,
        }],
        None,
    )
}

pub(super) fn interference(listing: &Listing) -> Result<Findings, Error> {
    let found = phial_passes::interference(listing.function(), MAX_ENTRIES / 2)
        .ok_or(Error::TableTooLarge)?;
    let (mut rows, mut graph) = (Vec::new(), Graph { is_undirected: true, ..Graph::default() });
    for (value, others) in found {
        let name = listing.operand(value);
        let later = others.iter().filter(|&&other| other > value);
        graph.edges.extend(later.map(|&other| (name.clone(), listing.operand(other), "")));
        graph.nodes.push((name.clone(), Vec::new()));
        rows.push(vec![
            Cell::Text(name),
            Cell::Set(others.into_iter().map(|other| listing.operand(other)).collect()),
        ]);
    }
    Ok((vec![Table { name: "values", columns: &["Value", "Interferes with"], rows }], Some(graph)))
}
