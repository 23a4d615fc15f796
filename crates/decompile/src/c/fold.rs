//! Decides which values are written inside the expression that uses them.
//!
//! ```text
//! r1 = var_2; r2 = r1 + 1; var_2 = r2        =>        var_2 = var_2 + 1
//! ```
//!
//! A value moves down to its one use if the IR's oracle lets it cross everything in between. C does
//! not order the operands of an expression, so all the values that are on their way at one time
//! must be free to swap with each other too. A cheap value is repeated at each use, and so is a load
//! that no write can reach in between.

use super::place::{are_apart, place_of};
use super::ty::Ty;
use crate::query::positions;
use crate::query::{integer, is_test};
use phial_ir::Op::*;
use phial_ir::analysis::{Analyses, Groups};
use phial_ir::{Block, Effects, Function, Table, Value};
use phial_passes::{access_size, narrow};
use rustc_hash::FxHashSet;

/// The operators and leaves of one expression. This also bounds every recursion over one.
const MAX_SIZE: u32 = 28;
const MAX_REPEATED_SIZE: u32 = 8;
const MAX_REPEATS: usize = 3;
/// How many values with effects may be on their way at once.
const MAX_PENDING: usize = 32;
/// How many instructions are searched for a write between a load and its uses.
const MAX_SEARCHED: usize = 256;

/// How a value is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// In place, at each use.
    Inline,
    /// As an assignment to a variable.
    Variable,
    /// As a statement, since nothing uses it.
    Statement,
}

struct Folder<'a> {
    f: &'a Function,
    analyses: &'a Analyses,
    types: &'a Table<Value, Ty>,
    users: Groups<Value>,
    homes: Table<Value, Block>,
    /// The index of each instruction in its block.
    positions: Table<Value, u32>,
    /// Whether every use of a value leads straight into the address of an access.
    addresses: Table<Value, bool>,
    roles: Table<Value, Role>,
    /// The effects and the size of a value together with all that is written inside it.
    trees: Table<Value, (Effects, u32)>,
}

pub(super) fn fold(
    f: &Function,
    analyses: &Analyses,
    types: &Table<Value, Ty>,
) -> Table<Value, Role> {
    let order = analyses.dominators(f).preorder();
    let all = || order.iter().flat_map(|&block| f.values(block));
    let uses: Vec<_> =
        all().flat_map(|user| f.args(user).iter().map(move |a| (a.as_u32(), user))).collect();
    let users = Groups::new(f.value_count(), &uses);
    let mut addresses = f.value_table(false);
    for value in all().rev().filter(|&v| {
        matches!(narrow(f[v].op), I32Add | I32Sub | I32Shl | I32Mul | I64ExtendI32S | I64ExtendI32U)
    }) {
        let is_address =
            |user: Value| access_size(f[user].op).is_some() && f.args(user)[1..] != [value];
        addresses[value] = users.get(value.as_u32()).iter().all(|&u| addresses[u] || is_address(u));
    }
    let (roles, trees) = (f.value_table(Role::Variable), f.value_table((Effects::empty(), 1)));
    let mut folder = Folder {
        f,
        analyses,
        types,
        users,
        homes: f.homes(),
        positions: positions(f),
        addresses,
        roles,
        trees,
    };
    order.iter().for_each(|&block| folder.block(block));
    folder.roles
}

impl Folder<'_> {
    fn block(&mut self, block: Block) {
        let (f, mut pending) = (self.f, Vec::<Value>::new());
        for &value in f[block].insts.iter().filter(|&&value| f[value].op != Param) {
            let (inst, args) = (&f[value], f.args(value));
            pending.retain(|&other| {
                let (effects, is_operand) = (self.trees[other].0, args.contains(&other));
                // `?:` evaluates only one of its arms.
                let is_skipped = inst.op == Select && args[2] != other && effects.is_observable();
                let stops = if is_operand {
                    is_skipped
                } else {
                    inst.effects.conflicts().intersects(effects) && !self.may_cross(other, value)
                };
                if stops {
                    self.roles[other] = Role::Variable;
                }
                !stops && !is_operand
            });
            let inside = args.iter().filter(|&&arg| self.roles[arg] == Role::Inline);
            let effects =
                inside.clone().fold(Effects::empty(), |all, &arg| all | self.trees[arg].0);
            let size =
                1 + args.len() as u32 + inside.map(|&arg| self.trees[arg].1 - 1).sum::<u32>();
            self.trees[value] = (effects | inst.effects, size);
            self.roles[value] = self.role(value, effects);
            let is_moving = self.roles[value] == Role::Inline && self.is_used_once_in(value, block);
            if is_moving && !self.trees[value].0.is_empty() {
                pending.push(value);
                if pending.len() > MAX_PENDING {
                    self.roles[pending.remove(0)] = Role::Variable;
                }
            }
        }
    }

    fn is_used_once_in(&self, value: Value, block: Block) -> bool {
        matches!(self.users.get(value.as_u32()), &[user] if self.homes[user] == block)
    }

    /// `inside` are the effects of what is written inside the value.
    fn role(&self, value: Value, inside: Effects) -> Role {
        let (f, users, (effects, size)) =
            (self.f, self.users.get(value.as_u32()), self.trees[value]);
        let is_inline = match f[value].op {
            op if op.is_constant() || matches!(op, Address | Frame) => true,
            _ if users.is_empty() => return Role::Statement,
            // The copies on an edge are between variables.
            _ if f[value].ty.is_tuple() || users.iter().any(|&user| f[user].op == Phi) => false,
            Pick => true,
            _ if size > MAX_SIZE => false,
            _ if self.is_used_once_in(value, self.homes[value]) => true,
            _ if effects.is_empty() => self.is_worth_repeating(value, users, size),
            _ => {
                inside.is_empty() && size <= MAX_REPEATED_SIZE && self.may_load_again(value, users)
            }
        };
        if is_inline { Role::Inline } else { Role::Variable }
    }

    fn is_worth_repeating(&self, value: Value, users: &[Value], size: u32) -> bool {
        let (f, loops) = (self.f, self.analyses.loops(self.f));
        let level = loops.innermost(self.homes[value]);
        let stays_in_loop = users.iter().all(|&user| loops.innermost(self.homes[user]) == level);
        let is_on_variable = || self.roles[f.args(value)[0]] == Role::Variable;
        match narrow(f[value].op) {
            I64ExtendI32S | I64ExtendI32U | I32WrapI64 if is_on_variable() => true,
            I32Add
                if self.types[value].is_pointer()
                    && integer(f, f.args(value)[1]).is_some()
                    && is_on_variable() =>
            {
                stays_in_loop || level.is_none()
            }
            _ if !stays_in_loop => self.addresses[value] && size <= 3,
            _ if users.len() == 1 => true,
            op => {
                size <= MAX_REPEATED_SIZE
                    && users.len() <= MAX_REPEATS
                    && (self.addresses[value] || is_test(op))
            }
        }
    }

    /// Whether `load` is better read again at each use, and gives the same there.
    fn may_load_again(&self, load: Value, users: &[Value]) -> bool {
        let f = self.f;
        if f[load].effects != Effects::READ_MEMORY || access_size(f[load].op).is_none() {
            return false;
        }
        let is_tested = |&user: &Value| is_test(f[user].op) || f[user].op == Branch;
        // One variable less at the top of a loop lets its test stand there.
        let is_first =
            self.analyses.loops(f).is_header(self.homes[load]) && self.trees[load].1 <= 4;
        let is_decisive =
            if is_first { users.iter().any(is_tested) } else { users.iter().all(is_tested) };
        let is_named = place_of(f, f.args(load)[0]).is_some();
        if !is_named && (users.len() > MAX_REPEATS || !is_decisive) {
            return false;
        }
        let (mut budget, mut seen) = (0..MAX_SEARCHED, FxHashSet::default());
        let mut pending: Vec<_> =
            users.iter().map(|&user| (self.homes[user], self.positions[user] as usize)).collect();
        'paths: while let Some((block, end)) = pending.pop() {
            for &value in f[block].insts[..end].iter().rev() {
                if value == load {
                    continue 'paths;
                }
                if budget.next().is_none()
                    || f[value].effects.contains(Effects::WRITE_MEMORY)
                        && !are_apart(f, value, load)
                {
                    return false;
                }
            }
            pending.extend(
                f.preds(block)
                    .iter()
                    .filter(|e| seen.insert(e.block))
                    .map(|e| (e.block, f[e.block].insts.len())),
            );
        }
        true
    }

    /// Whether all that a pending value reads is apart from what `store` writes.
    fn may_cross(&self, value: Value, store: Value) -> bool {
        let f = self.f;
        (f[value].effects.is_empty()
            || f[value].effects == Effects::READ_MEMORY && are_apart(f, store, value))
            && f.args(value)
                .iter()
                .all(|&arg| self.roles[arg] != Role::Inline || self.may_cross(arg, store))
    }
}
