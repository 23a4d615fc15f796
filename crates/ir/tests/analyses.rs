//! The analyses against their definitions, on seeded random graphs.

use phial_ir::analysis::*;
use phial_ir::{Block, Builder, EntityRef, Function, Op, Type, Var, verify};
use std::collections::BTreeSet;

type Blocks = BTreeSet<Block>;

/// Any graph at all: irreducible, with unreachable blocks, double edges and loops on the entry.
fn random_function(seed: u64) -> Function {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut b = Builder::new(&[Type::I32], &[]);
    let vars: Vec<Var> = (0..rng.usize(1..140)).map(|_| b.variable(Type::I32)).collect();
    let mut blocks = vec![b.current()];
    let size = if seed.is_multiple_of(40) { 150 } else { 14 };
    blocks.extend((0..rng.usize(0..size)).map(|_| b.block()));
    for (i, &block) in blocks.iter().enumerate() {
        if i > 0 {
            b.start(block);
        }
        for _ in 0..rng.usize(0..vars.len()) {
            let value = b.get(vars[rng.usize(..vars.len())]);
            b.set(vars[rng.usize(..vars.len())], value);
        }
        let next = blocks[(i + 1) % blocks.len()];
        let target = |rng: &mut fastrand::Rng| blocks[rng.usize(..blocks.len())];
        match rng.u8(..12) {
            0 => b.ret(&[]),
            1..3 => b.jump(target(&mut rng)),
            3..5 => b.switch(b.param(0), &[(); 3].map(|()| target(&mut rng)), vec![0, 1, 2]),
            _ => b.branch(b.param(0), target(&mut rng), next),
        }
    }
    let f = b.finish();
    verify(&f).unwrap();
    f
}

fn functions() -> impl Iterator<Item = Function> {
    (0..400).map(random_function)
}

/// The blocks that paths from `start` reach without entering one that is `blocked`.
fn reach(f: &Function, start: Block, blocked: impl Fn(Block) -> bool) -> Blocks {
    let (mut seen, mut stack) = (Blocks::new(), vec![start]);
    while let Some(block) = stack.pop() {
        if !blocked(block) && seen.insert(block) {
            stack.extend(f.succs(block).iter().map(|edge| edge.block));
        }
    }
    seen
}

/// For each block, the blocks that become unreachable without it.
fn dominated(f: &Function) -> Vec<Blocks> {
    let all = reach(f, Block::ENTRY, |_| false);
    f.blocks().map(|a| &all - &reach(f, Block::ENTRY, |block| block == a)).collect()
}

#[test]
fn dominators_are_the_blocks_on_every_path() {
    for f in functions() {
        let (doms, dominated) = (DomTree::new(&f), dominated(&f));
        for a in f.blocks() {
            assert_eq!(doms.is_reachable(a), dominated[0].contains(&a));
            for &b in &dominated[0] {
                assert_eq!(doms.dominates(a, b), dominated[a.index()].contains(&b), "{f}");
            }
            assert!(doms.children(a).all(|child| doms.idom(child) == Some(a)));
        }
    }
}

#[test]
fn post_dominators_are_the_blocks_on_every_path_to_an_exit() {
    for f in functions().filter(|f| f.block_count() < 20) {
        let exits = f.blocks().map(|block| f.succs(block).is_empty()).collect();
        let tree = PostDomTree::new(&f, &exits);
        let escapes = |from, avoid| reach(&f, from, |b| Some(b) == avoid).iter().any(|&b| exits[b]);
        for block in f.blocks().filter(|&block| escapes(block, None)) {
            let naive: Blocks = f.blocks().filter(|&a| !escapes(block, Some(a))).collect();
            let found: Blocks = std::iter::successors(Some(block), |&b| tree.ipdom(b)).collect();
            assert_eq!(found, naive, "{f}");
        }
    }
}

#[test]
fn frontiers_are_where_dominance_ends() {
    for f in functions() {
        let frontiers = dominance_frontiers(&f, &DomTree::new(&f));
        for (a, inside) in f.blocks().zip(dominated(&f)) {
            let succs = inside.iter().flat_map(|&b| f.succs(b)).map(|edge| edge.block);
            let naive: Blocks = succs.filter(|&y| y == a || !inside.contains(&y)).collect();
            assert_eq!(frontiers[a], Vec::from_iter(naive), "{f}");
        }
    }
}

#[test]
fn iterated_frontiers_match_the_textbook_worklist() {
    let mut rng = fastrand::Rng::with_seed(1);
    for f in functions() {
        let doms = DomTree::new(&f);
        let frontiers = dominance_frontiers(&f, &doms);
        let defs: Vec<u64> = f.blocks().map(|_| rng.u64(..) & rng.u64(..) & rng.u64(..)).collect();
        let mut solver = IteratedFrontiers::default();
        let found = solver.solve(&f, &doms, |block| defs[block.index()], |_| u64::MAX);
        for set in 0..LANES {
            let mut work: Vec<_> = f.blocks().filter(|b| defs[b.index()] >> set & 1 == 1).collect();
            let mut joins = Blocks::new();
            while let Some(block) = work.pop() {
                work.extend(frontiers[block].iter().filter(|&&join| joins.insert(join)));
            }
            assert_eq!(joins, f.blocks().filter(|&b| found[b] >> set & 1 == 1).collect(), "{f}");
        }
    }
}

#[test]
fn iterated_frontiers_need_only_the_live_blocks() {
    let mut rng = fastrand::Rng::with_seed(2);
    for f in functions() {
        let (doms, mut live) = (DomTree::new(&f), LiveSolver::new(&f));
        let (mut dense, mut sparse) = (IteratedFrontiers::default(), IteratedFrontiers::default());
        for _ in 0..8 {
            for &block in doms.preorder() {
                match rng.u8(..5) {
                    0 => live.read(block, 1),
                    1 | 2 => live.define(block, 1),
                    _ => {}
                }
            }
            live.solve(&f);
            let (defs, allowed) = (|block| live.defs(block), |block| live.live_in(block));
            let found = sparse.solve_within(&f, &doms, live.blocks().collect(), defs, allowed);
            assert_eq!(found, dense.solve(&f, &doms, defs, allowed), "{f}");
            live.clear();
        }
    }
}

#[test]
fn loops_hold_the_blocks_that_reach_a_latch() {
    let mut irreducible = 0;
    for f in functions().filter(|f| f.block_count() < 20) {
        let (loops, dominated) = (Loops::new(&f, &DomTree::new(&f)), dominated(&f));
        let succs = |block| f.succs(block).iter().map(|edge| edge.block);
        let inside = |block: Block, header: Block| {
            let own = &dominated[header.index()];
            let reached = reach(&f, block, |b| !own.contains(&b));
            reached.iter().any(|&b| succs(b).any(|succ| succ == header))
        };
        for &block in &dominated[0] {
            let naive: Blocks = f.blocks().filter(|&header| inside(block, header)).collect();
            let found: Blocks =
                std::iter::successors(loops.innermost(block), |&h| loops.parent(h)).collect();
            assert_eq!((loops.depth(block) as usize, &found), (naive.len(), &naive), "{f}");
        }
        // A graph is reducible if it has no cycle once the edges to dominators are gone.
        let mut left = dominated[0].clone();
        let forward = |from: Block, to: Block| !dominated[to.index()].contains(&from);
        while let Some(&sink) =
            left.iter().find(|&&b| !succs(b).any(|to| left.contains(&to) && forward(b, to)))
        {
            left.remove(&sink);
        }
        assert_eq!(loops.is_reducible(), left.is_empty(), "{f}");
        irreducible += usize::from(!left.is_empty());
    }
    assert!(irreducible > 50, "the generator must make irreducible graphs");
}

#[test]
fn liveness_matches_the_round_robin_equations() {
    for f in functions() {
        let mut live_in = f.block_table(BTreeSet::<Var>::new());
        let mut live_out = live_in.clone();
        loop {
            let before = live_in.clone();
            for block in f.blocks().rev() {
                let succs = f.succs(block).iter();
                live_out[block] = succs.flat_map(|edge| live_in[edge.block].clone()).collect();
                live_in[block] = live_out[block].clone();
                for inst in f[block].insts.iter().rev().map(|&value| &f[value]) {
                    match inst.op {
                        Op::SetVar => live_in[block].remove(&inst.variable()),
                        Op::GetVar => live_in[block].insert(inst.variable()),
                        _ => false,
                    };
                }
            }
            if before == live_in {
                break;
            }
        }
        let found = Liveness::of_variables(&f);
        for block in f.blocks() {
            assert!(found.live_in[block].iter().eq(&live_in[block]), "{f}");
            assert!(found.live_out[block].iter().eq(&live_out[block]), "{f}");
        }
    }
}
