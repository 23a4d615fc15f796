//! Where phial's code differs from the peer's: by opcode, by function, and line by line.

mod census;
mod listing;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::Pairs;
use super::table::{Cell, Table};
use census::{Census, Share};

/// The most characters of a function's name in a table.
const NAME_WIDTH: usize = 90;

/// Shares by name: phial's, then the peer's.
type Shares = BTreeMap<String, [Share; 2]>;

/// Prints the `rows` worst opcodes over all modules, and the worst functions of each.
pub fn print_tables(pairs: &Pairs, rows: usize) -> Result<()> {
    let (mut opcodes, other) = (Shares::new(), pairs.title);
    for (program, [ours, theirs]) in &pairs.modules {
        let mut functions = Shares::new();
        let sides = [Census::of(ours)?, Census::of(theirs)?];
        for (side, census) in sides.iter().enumerate() {
            for (&name, &share) in &census.opcodes {
                opcodes.entry(name.into()).or_default()[side] += share;
            }
            for (name, body) in &census.named {
                let share = Share { count: 1, bytes: body.clone().count() };
                functions.entry(name.clone()).or_default()[side] = share;
            }
        }
        println!("## {}\n", program.name);
        if sides.iter().any(|census| census.named.is_empty()) {
            println!("An output has no names to match its functions by.\n");
            continue;
        }
        let (both, mut lone): (Shares, Shares) =
            functions.into_iter().partition(|(_, [ours, theirs])| ours.count == theirs.count);
        lone.insert("(unnamed)".into(), sides.map(|census| census.unnamed));
        println!("{}", table("function in both", other, both, rows));
        println!("{}", table("function in one", other, lone, rows));
    }
    println!("## By opcode\n\n{}", table("opcode", other, opcodes, rows));
    Ok(())
}

/// The `rows` shares where phial loses the most bytes, then the rest together, then all.
fn table(title: &str, other: &str, shares: Shares, rows: usize) -> Table {
    let excess = |[ours, theirs]: [Share; 2]| ours.bytes as i64 - theirs.bytes as i64;
    let mut shares: Vec<_> = shares.into_iter().collect();
    shares.sort_by_key(|it| Reverse(excess(it.1)));
    let sum = |shares: &[(String, [Share; 2])]| {
        let mut sum = [Share::default(); 2];
        for (_, [ours, theirs]) in shares {
            sum[0] += *ours;
            sum[1] += *theirs;
        }
        sum
    };
    let (worst, rest) = shares.split_at(rows.min(shares.len()));
    let sums = [("**the rest**".into(), sum(rest)), ("**all**".into(), sum(&shares))];
    let mut table = Table::new(&format!("{title} | bytes | {other} | excess | count | {other}"));
    for (name, both @ [ours, theirs]) in worst.iter().chain(&sums) {
        let bytes = [Cell::text(ours.bytes), Cell::text(theirs.bytes)];
        let rest =
            [format!("{:+}", excess(*both)), ours.count.to_string(), theirs.count.to_string()];
        table.push(&format!("{name:.NAME_WIDTH$}"), bytes.into_iter().chain(rest.map(Cell::Text)));
    }
    table
}

/// Prints, from both sides of the only pair, the function named `wanted`, or else the only one
/// whose name contains that.
pub fn print_function(pairs: &Pairs, wanted: &str) -> Result<()> {
    let [(_, [ours, theirs])] = &pairs.modules[..] else { bail!("pick one module with --only") };
    let (our_bodies, their_bodies) = (Census::of(ours)?.named, Census::of(theirs)?.named);
    let mut names: Vec<_> = our_bodies.keys().filter(|name| name.contains(wanted)).collect();
    if our_bodies.contains_key(wanted) {
        names.retain(|name| *name == wanted);
    }
    ensure!(
        names.len() == 1,
        "{} functions in phial's output fit {wanted}: {:#?}",
        names.len(),
        &names[..names.len().min(10)]
    );
    let (name, other) = (names[0], pairs.title);
    let left = &our_bodies[name];
    let right = their_bodies.get(name).with_context(|| format!("{other}'s output lacks {name}"))?;
    let [our_bytes, their_bytes] = [left, right].map(|body| body.end - body.start);
    println!("{name}: phial {our_bytes} bytes, {other} {their_bytes}\n");
    print!(
        "{}",
        listing::side_by_side(&listing::lines(ours, left)?, &listing::lines(theirs, right)?)
    );
    Ok(())
}

#[test]
fn the_worst_rows_come_first_and_the_rest_are_summed() {
    let share = |bytes| Share { count: 1, bytes };
    let shares = [("a", 9, 9), ("b", 8, 3), ("c", 1, 3)]
        .map(|(name, ours, theirs)| (name.into(), [share(ours), share(theirs)]));
    let text = table("function", "peer", shares.into(), 1).to_string().replace(' ', "");
    let rows: Vec<_> = text.lines().skip(2).collect();
    assert_eq!(rows, ["|b|8|3|+5|1|1|", "|**therest**|10|12|-2|2|2|", "|**all**|18|15|+3|3|3|"]);
}
