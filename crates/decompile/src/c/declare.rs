//! Declares each variable where it is first assigned, if C's scopes allow.
//!
//! That is so if the first mention assigns it, the rest of that block holds all the others, and no
//! `goto` can enter the block in between, which would find the variable without its value.

use super::syntax::{Binary, Expr, Kind, Local, Stmt};
use phial_ir::Table;

#[derive(Clone, Copy, Default)]
struct Mentions {
    /// The numbers of the statements with the first and the last mention, counted from 1.
    first: u32,
    last: u32,
    /// The end of the last statement that needs a declaration at the first mention, among those in
    /// its block; 0 if none can stand there.
    scope_end: u32,
}

struct Scopes {
    mentions: Table<Local, Mentions>,
    order: Vec<Local>,
    now: u32,
    /// The earliest and the latest `goto` to each label, and the label's own number.
    labels: rustc_hash::FxHashMap<phial_ir::Block, [u32; 3]>,
}

/// Turns assignments into declarations. Gives the variables in the order of their first mention,
/// each with whether it must still be declared at the top.
pub(super) fn declare(stmts: &mut [Stmt], params: usize, count: usize) -> Vec<(Local, bool)> {
    let mut scopes = Scopes {
        mentions: Table::new(count, Mentions::default()),
        order: Vec::new(),
        now: 0,
        labels: Default::default(),
    };
    scopes.scan(stmts);
    let mut labels: Vec<[u32; 3]> = scopes.labels.values().copied().collect();
    labels.sort_by_key(|label| label[2]);
    let is_local = |local: Local| {
        let Mentions { first, last, scope_end } = scopes.mentions[local];
        let until = |now: u32| labels.partition_point(|label| label[2] <= now);
        let is_closed = |&[earliest, latest, _]: &[u32; 3]| first < earliest && latest <= scope_end;
        local.as_u32() as usize >= params
            && last <= scope_end
            && labels[until(first)..until(scope_end)].iter().all(is_closed)
    };
    let firsts: Table<Local, u32> = (0..count as u32)
        .map(Local::from_u32)
        .map(|l| if is_local(l) { scopes.mentions[l].first } else { 0 })
        .collect();
    rewrite(stmts, &firsts, &mut 0);
    let own = scopes.order.into_iter().filter(|local| local.as_u32() as usize >= params);
    own.map(|local| (local, firsts[local] == 0)).collect()
}

impl Scopes {
    fn mention(&mut self, expr: &Expr) {
        expr.walk(&mut |part| {
            if let Kind::Local(local) = part.kind {
                if self.mentions[local].first == 0 {
                    self.mentions[local].first = self.now;
                    self.order.push(local);
                }
                self.mentions[local].last = self.now;
            }
        });
    }

    /// The variable that a statement could declare.
    fn starts(&self, stmt: &Stmt) -> Option<Local> {
        let (local, value) = stmt.assignment()?;
        (self.mentions[local].first == 0 && !value.mentions(local)).then_some(local)
    }

    fn scan(&mut self, stmts: &[Stmt]) {
        let (mut started, mut ends) = (Vec::new(), Vec::new());
        for stmt in stmts {
            ends.push(self.now);
            self.now += 1;
            started.extend(self.starts(stmt));
            match stmt {
                Stmt::Expr(e)
                | Stmt::Halt(e)
                | Stmt::Return(Some(e))
                | Stmt::If(e, ..)
                | Stmt::Switch(e, _) => self.mention(e),
                Stmt::Goto(block) | Stmt::Label(block) => {
                    let [earliest, latest, own] =
                        self.labels.entry(*block).or_insert([u32::MAX, 0, 0]);
                    match stmt {
                        Stmt::Goto(_) => (*earliest, *latest) = (self.now.min(*earliest), self.now),
                        _ => *own = self.now,
                    }
                }
                Stmt::Loop(it) => {
                    let counter = it.start.as_ref().and_then(|start| self.starts(start));
                    if let Some(Stmt::Expr(start)) = &it.start {
                        self.mention(start);
                    }
                    it.test
                        .iter()
                        .filter(|_| !it.tests_last)
                        .chain(&it.step)
                        .for_each(|e| self.mention(e));
                    self.scan(&it.body);
                    self.now += 1;
                    it.test.iter().for_each(|e| self.mention(e));
                    counter.into_iter().for_each(|local| self.mentions[local].scope_end = self.now);
                    continue;
                }
                _ => {}
            }
            stmt.bodies().into_iter().for_each(|body| self.scan(body));
        }
        ends.push(self.now);
        for local in started {
            let mentions = &mut self.mentions[local];
            mentions.scope_end = ends[ends.partition_point(|&end| end < mentions.last)];
        }
    }
}

/// Visits the statements in the order that [`Scopes::scan`] numbers them.
fn rewrite(stmts: &mut [Stmt], firsts: &Table<Local, u32>, now: &mut u32) {
    for stmt in stmts {
        *now += 1;
        let is_loop = matches!(stmt, Stmt::Loop(_));
        let start = if let Stmt::Loop(it) = stmt { it.start.as_mut() } else { Some(&mut *stmt) };
        if let Some(start) = start
            && let Some((local, _)) = start.assignment().filter(|(local, _)| firsts[*local] == *now)
            && let Stmt::Expr(Expr { kind: Kind::Binary(Binary::Assign, _, value), .. }) =
                std::mem::replace(start, Stmt::Break)
        {
            *start = Stmt::Declare(local, *value);
        }
        stmt.bodies_mut().into_iter().for_each(|body| rewrite(body, firsts, now));
        *now += u32::from(is_loop);
    }
}
