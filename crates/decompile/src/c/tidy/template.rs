//! Finds one expression over a loop's phis that gives, on each edge into the header, a value that
//! the edge's source has computed for itself.

use crate::c::sum::Sum;
use crate::edit::Editor;
use crate::query::integer;
use phial_ir::Op::*;
use phial_ir::analysis::{Analyses, DomTree};
use phial_ir::{Block, Effects, Function, Inst, Table, Value, eval};
use phial_passes::{access_size, narrow, sized};

/// A header with more phis or latches is left alone.
const MAX_WIDTH: usize = 32;
const MAX_DEPTH: u32 = 4;
/// How many blocks may lie between a load and the edge that it is taken across.
const MAX_BLOCKS: usize = 3;

#[derive(Clone)]
pub(super) enum Template {
    /// A constant, or a value from before the loop.
    Invariant(Value),
    /// A phi of the header plus a constant.
    Phi(Value, i64),
    Op(Inst, Vec<Template>),
}

/// A loop header with one edge from outside. Edges are indices into its predecessors.
pub(super) struct Header<'a> {
    pub f: &'a Function,
    pub doms: &'a DomTree,
    pub homes: &'a Table<Value, Block>,
    pub block: Block,
    pub entry: usize,
    pub latches: Vec<usize>,
}

/// The headers of a function, inner ones first.
pub(super) fn headers<'a>(
    f: &'a Function,
    analyses: &'a Analyses,
    homes: &'a Table<Value, Block>,
) -> impl Iterator<Item = Header<'a>> {
    let doms = analyses.dominators(f);
    doms.preorder().iter().rev().filter_map(move |&block| {
        let is_latch = |&i: &usize| doms.dominates(block, f.preds(block)[i].block);
        (0..f.preds(block).len()).find(is_latch)?;
        let (latches, entries): (Vec<_>, Vec<_>) = (0..f.preds(block).len()).partition(is_latch);
        let is_narrow = latches.len() <= MAX_WIDTH && f[block].phis.len() <= MAX_WIDTH;
        (is_narrow && entries.len() == 1).then(|| Header {
            f,
            doms,
            homes,
            block,
            entry: entries[0],
            latches,
        })
    })
}

impl Header<'_> {
    pub fn is_invariant(&self, value: Value) -> bool {
        let home = self.homes[value];
        self.f[value].op.is_constant()
            || (home != self.block && self.doms.dominates(home, self.block))
    }

    /// The template for a value of each latch. It does not use the phi `except`.
    pub fn derive(&self, values: &[Value], except: Option<Value>) -> Option<Template> {
        self.derive_within(values, except, MAX_DEPTH)
    }

    fn derive_within(
        &self,
        values: &[Value],
        except: Option<Value>,
        depth: u32,
    ) -> Option<Template> {
        let (f, mut inst) = (self.f, self.f[values[0]]);
        if values.iter().all(|&value| f.same_value(value, values[0]))
            && self.is_invariant(values[0])
        {
            return Some(Template::Invariant(values[0]));
        }
        if let Some(phi) = self.phi(values.iter().map(|&value| (value, 0)), except) {
            return Some(phi);
        }
        let is_alike = |(&value, &edge): (&Value, &usize)| {
            f[value].op == inst.op && self.may_repeat(value, edge)
        };
        values.iter().zip(&self.latches).all(is_alike).then_some(())?;
        let addresses = values.iter().map(|&load| (f.args(load)[0], f[load].imm as i64));
        if let Some(pointer) = access_size(inst.op).and_then(|_| self.phi(addresses, except)) {
            inst.imm = 0;
            return Some(Template::Op(inst, vec![pointer]));
        }
        values.iter().all(|&value| f[value].imm == inst.imm).then_some(())?;
        let operand = |i: usize| {
            let values: Vec<Value> = values.iter().map(|&value| f.args(value)[i]).collect();
            self.derive_within(&values, except, depth.checked_sub(1)?)
        };
        Some(Template::Op(inst, (0..f.args(values[0]).len()).map(operand).collect::<Option<_>>()?))
    }

    /// The phi that is nearest to each latch's value plus its offset, at one constant distance.
    fn phi(
        &self,
        values: impl Iterator<Item = (Value, i64)> + Clone,
        except: Option<Value>,
    ) -> Option<Template> {
        let f = self.f;
        let distance = |&phi: &Value| {
            let mut distances =
                values.clone().zip(&self.latches).map(|((value, offset), &edge)| {
                    match f.args(phi)[edge] {
                        arg if arg == value => Some(offset),
                        arg if f[arg].ty != f[value].ty || !f[arg].ty.is_int() => None,
                        arg => Some(
                            self.sum(value).distance_from(&self.sum(arg))?.wrapping_add(offset),
                        ),
                    }
                });
            let first = distances.next()??;
            (Some(phi) != except && distances.all(|other| other == Some(first)))
                .then_some((phi, first))
        };
        let (phi, by) = f[self.block]
            .phis
            .iter()
            .filter_map(distance)
            .min_by_key(|found| found.1.unsigned_abs())?;
        Some(Template::Phi(phi, by))
    }

    fn sum(&self, value: Value) -> Sum {
        Sum::of(self.f, value, |_| true)
    }

    /// Whether a value's operator gives the same if it runs again after the edge.
    fn may_repeat(&self, value: Value, edge: usize) -> bool {
        let (f, inst) = (self.f, &self.f[value]);
        if inst.effects - Effects::TRAP != Effects::READ_MEMORY || access_size(inst.op).is_none() {
            return inst.effects.is_empty() && inst.op.info().params.is_some() && inst.op != Pick;
        }
        let before =
            |&block: &Block| if let [only] = f.preds(block) { Some(only.block) } else { None };
        let blocks = std::iter::successors(Some(f.preds(self.block)[edge].block), before);
        let mut since = blocks.take(MAX_BLOCKS).flat_map(|block| f[block].insts.iter().rev());
        since.find(|&&other| other == value || f[other].effects.intersects(Effects::WRITES))
            == Some(&value)
    }

    /// The template on the way in, if it is linear.
    pub fn first(&self, template: &Template) -> Option<Sum> {
        Some(match template {
            &Template::Invariant(value) if self.f[value].ty.is_int() => self.sum(value),
            &Template::Phi(phi, by) if self.f[phi].ty.is_int() => {
                self.sum(self.f.args(phi)[self.entry]).plus(by)
            }
            Template::Op(inst, _) if inst.op.is_number() && inst.imm == 0 => Sum::default(),
            Template::Op(inst, operands) => {
                let sums: Vec<Sum> =
                    operands.iter().map(|it| self.first(it)).collect::<Option<_>>()?;
                let bits = |(sum, &ty): (&Sum, _)| {
                    sum.terms.is_empty().then(|| Inst::number(ty, sum.constant as u64).imm)
                };
                let types =
                    inst.op.info().params.filter(|types| types.iter().all(|ty| ty.is_int()))?;
                match (sums.iter().zip(types).map(bits).collect::<Option<Vec<_>>>(), &sums[..]) {
                    (Some(bits), _) if inst.ty.is_int() => {
                        let bits = eval::fold(inst.op, &bits)?;
                        Sum::default().plus(if inst.ty == phial_ir::Type::I32 {
                            (bits as i32).into()
                        } else {
                            bits as i64
                        })
                    }
                    (_, [a, b] | [b, a]) if narrow(inst.op) == I32Add && b.terms.is_empty() => {
                        a.clone().plus(b.constant)
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// Whether the template gives `value` on the way in.
    pub fn starts_as(&self, template: &Template, value: Value) -> bool {
        let f = self.f;
        let is_linear = |template: &Template, value: Value, by: i64| {
            let first = self.first(template).filter(|_| f[value].ty == template.ty(f));
            first.is_some_and(|first| first.distance_from(&self.sum(value)) == Some(by))
        };
        is_linear(template, value, 0)
            || match template {
                &Template::Invariant(other) => f.same_value(other, value),
                &Template::Phi(phi, by) => by == 0 && f.same_value(f.args(phi)[self.entry], value),
                Template::Op(inst, _)
                    if inst.op != f[value].op || !self.may_repeat(value, self.entry) =>
                {
                    false
                }
                Template::Op(inst, operands) => {
                    let (args, by) = (f.args(value), f[value].imm.wrapping_sub(inst.imm) as i64);
                    (by == 0 && operands.iter().zip(args).all(|(it, &arg)| self.starts_as(it, arg)))
                        || (access_size(inst.op).is_some() && is_linear(&operands[0], args[0], by))
                }
            }
    }

    /// What a phi gains on every latch, if that is one constant.
    pub fn step(&self, phi: Value) -> Option<i64> {
        let mut steps = self
            .latches
            .iter()
            .map(|&edge| self.sum(self.f.args(phi)[edge]).distance_from(&self.sum(phi)));
        let first = steps.next()??;
        steps.all(|step| step == Some(first)).then_some(first)
    }

    /// The constant that a phi starts as.
    pub fn start(&self, phi: Value) -> Option<i64> {
        integer(self.f, self.f.args(phi)[self.entry])
    }
}

impl Template {
    pub fn ty(&self, f: &Function) -> phial_ir::Type {
        match self {
            &Template::Invariant(value) | &Template::Phi(value, _) => f[value].ty,
            Template::Op(inst, _) => inst.ty,
        }
    }

    /// Makes the instructions that compute it in the header.
    pub fn build(&self, e: &mut Editor<'_>) -> Value {
        let (inst, args) = match *self {
            Template::Invariant(value) if e.f[value].op.is_constant() => (e.f[value], Vec::new()),
            Template::Invariant(value) | Template::Phi(value, 0) => return value,
            Template::Phi(phi, by) => {
                let ty = e.f[phi].ty;
                (
                    Inst::plain(sized(I32Add, ty)),
                    vec![phi, e.make(Inst::number(ty, by as u64), &[])],
                )
            }
            Template::Op(inst, ref operands) => {
                (inst, operands.iter().map(|it| it.build(e)).collect())
            }
        };
        e.make(inst, &args)
    }
}
