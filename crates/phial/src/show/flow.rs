//! The views of control flow.

use super::{Cell, Findings, Graph, Table, check_size};
use crate::Error;
use phial_ir::analysis::{DomTree, dominance_frontiers};
use phial_ir::{Block, Op};
use phial_text::{Listing, Names};

pub(super) fn label(listing: &Listing, block: Block) -> Cell {
    Cell::Text(listing.label(block).into())
}

/// The blocks in text order.
fn set(listing: &Listing, blocks: impl IntoIterator<Item = Block>) -> Cell {
    let mut blocks: Vec<Block> = blocks.into_iter().collect();
    blocks.sort_unstable();
    Cell::Set(blocks.into_iter().map(|block| listing.label(block).into()).collect())
}

/// A node for each block, and an edge to each of its `targets`.
fn graph<I: Iterator<Item = Block>>(listing: &Listing, targets: impl Fn(Block) -> I) -> Graph {
    let name = |block| String::from(listing.label(block));
    let blocks = || listing.function().blocks();
    Graph {
        nodes: blocks().map(|block| (name(block), Vec::new())).collect(),
        edges: blocks()
            .flat_map(|from| targets(from).map(move |to| (name(from), name(to), "")))
            .collect(),
        ..Graph::default()
    }
}

pub(super) fn cfg(listing: &Listing) -> Findings {
    let f = listing.function();
    let (mut rows, mut graph) = (Vec::new(), Graph::default());
    for block in f.blocks() {
        let lines: Vec<String> = listing.lines(block).into_iter().map(|line| line.text).collect();
        let [preds, succs] = [f.preds(block), f.succs(block)]
            .map(|edges| set(listing, edges.iter().map(|edge| edge.block)));
        rows.push(vec![label(listing, block), preds, succs, Cell::Lines(lines.clone())]);
        graph.nodes.push((listing.label(block).into(), lines));
        for (index, edge) in f.succs(block).iter().enumerate() {
            let label = match f[f.terminator(block)].op {
                Op::Branch if index == listing.taken_successor(block) => "true",
                Op::Branch => "false",
                _ => "",
            };
            graph.edges.push((
                listing.label(block).into(),
                listing.label(edge.block).into(),
                label,
            ));
        }
    }
    let columns = &["Block", "Predecessors", "Successors", "Statements"];
    (vec![Table { name: "blocks", columns, rows }], Some(graph))
}

/// How many blocks dominate each.
fn depths(listing: &Listing, doms: &DomTree) -> phial_ir::Table<Block, usize> {
    let mut depths = listing.function().block_table(0);
    doms.preorder()
        .iter()
        .for_each(|&block| depths[block] = doms.idom(block).map_or(0, |above| depths[above]) + 1);
    depths
}

pub(super) fn dominators(listing: &Listing) -> Result<Findings, Error> {
    let doms = DomTree::new(listing.function());
    check_size(depths(listing, &doms).iter().sum())?;
    let row = |block| {
        let all = std::iter::successors(doms.is_reachable(block).then_some(block), |&block| {
            doms.idom(block)
        });
        let idom = doms.idom(block).map_or(Cell::None, |idom| label(listing, idom));
        vec![label(listing, block), idom, set(listing, doms.children(block)), set(listing, all)]
    };
    let columns = &["Block", "Immediate dominator", "Children", "Dominators"];
    let table =
        Table { name: "blocks", columns, rows: listing.function().blocks().map(row).collect() };
    Ok((vec![table], Some(graph(listing, |block| doms.children(block)))))
}

/// The dominance frontier of each block, unless they would be too large.
pub(crate) fn checked_frontiers(
    listing: &Listing,
    doms: &DomTree,
) -> Result<phial_ir::Table<Block, Vec<Block>>, Error> {
    let f = listing.function();
    // A join is in the frontier of no more blocks than lie between its predecessors and its dominator.
    let depths = &depths(listing, doms);
    let between = |join: Block| {
        f.preds(join).iter().map(move |edge| (depths[edge.block] + 1).saturating_sub(depths[join]))
    };
    check_size(f.blocks().map(|join| between(join).sum::<usize>().min(f.block_count())).sum())?;
    Ok(dominance_frontiers(f, doms))
}

pub(super) fn frontiers(listing: &Listing) -> Result<Findings, Error> {
    let f = listing.function();
    let frontiers = checked_frontiers(listing, &DomTree::new(f))?;
    let rows = f
        .blocks()
        .map(|block| vec![label(listing, block), set(listing, frontiers[block].clone())])
        .collect();
    let table = Table { name: "blocks", columns: &["Block", "Frontier"], rows };
    Ok((vec![table], Some(graph(listing, |block| frontiers[block].iter().copied()))))
}

pub(super) fn names(listing: &Listing, names: &Names) -> Findings {
    let row =
        |(var, blocks)| Some(vec![Cell::Text(names.variable(var)?.into()), set(listing, blocks)]);
    let rows =
        phial_passes::non_local_names(listing.function()).into_iter().filter_map(row).collect();
    (vec![Table { name: "names", columns: &["Name", "Defined in"], rows }], None)
}
