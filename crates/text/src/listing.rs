//! Which instructions are statements of the text, and which name each one reads and writes.
//!
//! One statement can be several instructions: `x = a + 1` is a read, a literal, a sum and a write.

use crate::versions::TEMPORARY;
use crate::{Procedure, Program};
use cranelift_entity::entity_impl;
use phial_ir::{Block, Function, Op, PackedOption, PrimaryMap, Table, Value, Var};
use std::borrow::Cow;
use std::cell::Cell;

/// A name in a listing: a variable, an SSA value or a temporary.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(u32);
entity_impl!(Name, "name");

/// A function as lines of text, in whichever form it is.
pub struct Listing<'a> {
    pub(crate) program: &'a Program,
    pub(crate) procedure: &'a Procedure,
    pub(crate) f: &'a Function,
    names: PrimaryMap<Name, Cow<'a, str>>,
    variables: Table<Var, PackedOption<Name>>,
    /// The name that holds each value, or that a write goes to.
    holders: Table<Value, PackedOption<Name>>,
    /// The instructions that are part of another's statement, or that have none.
    hidden: Table<Value, bool>,
    last_temporary: Cell<u64>,
}

impl<'a> Listing<'a> {
    /// Lists `procedure`, whose calls and arrays are those of `program`.
    pub fn new(program: &'a Program, procedure: &'a Procedure) -> Listing<'a> {
        let f = &procedure.body;
        let mut listing = Listing {
            program,
            procedure,
            f,
            names: PrimaryMap::new(),
            variables: Table::new(f.vars.len(), None.into()),
            holders: f.value_table(None.into()),
            hidden: f.value_table(false),
            last_temporary: Cell::new(procedure.names.last_temporary()),
        };
        let (uses, homes, stale) = (f.use_counts(), f.homes(), f.stale_reads());
        for block in f.blocks() {
            listing.group(block, &uses, &homes, &stale);
            for value in f.values(block) {
                listing.hold(value, &uses);
            }
        }
        listing
    }

    /// Hides the instructions of `block` that are written as part of another.
    fn group(
        &mut self,
        block: Block,
        uses: &Table<Value, u32>,
        homes: &Table<Value, Block>,
        stale: &Table<Value, bool>,
    ) {
        let f = self.f;
        // The statement that a write can join; while there is none, it can join a phi or parameter.
        let (mut last, mut is_start) = (None, true);
        for &value in &f[block].insts {
            let op = f[value].op;
            self.hidden[value] =
                op == Op::Param || f.is_literal(value) || (op == Op::GetVar && !stale[value]);
            if op == Op::SetVar {
                let source = f.args(value)[0];
                let arrives = matches!(f[source].op, Op::Param | Op::Phi) && homes[source] == block;
                if uses[source] == 1 && (last == Some(source) || (is_start && arrives)) {
                    self.holders[source] = self.variable(f[value].variable()).into();
                    self.hidden[value] = true;
                }
            }
            if !self.hidden[value] {
                last = Some(value);
            }
            is_start &= last.is_none() && op != Op::GetVar;
        }
        if let Some(comparison) = f.fused_comparison(block, uses) {
            self.hidden[comparison] = true;
        }
    }

    /// Finds the name that holds `value`, unless it has joined a write.
    fn hold(&mut self, value: Value, uses: &Table<Value, u32>) {
        let (inst, hidden) = (&self.f[value], self.hidden[value]);
        let given = self.procedure.names.value(value);
        let name = match inst.op {
            _ if self.holders[value].is_some() => return,
            Op::GetVar | Op::SetVar => {
                let variable = self.variable(inst.variable());
                if hidden || inst.op == Op::SetVar {
                    variable
                } else {
                    self.names.push(self.temporary().into())
                }
            }
            _ if inst.ty.arity() == 0 || (hidden && inst.op != Op::Param) => return,
            _ if self.f.is_discarded(value, uses) => return,
            _ => self.names.push(given.map_or_else(|| self.temporary().into(), Cow::from)),
        };
        self.holders[value] = name.into();
    }

    fn variable(&mut self, var: Var) -> Name {
        if self.variables[var].is_none() {
            let given = self.procedure.names.variable(var);
            self.variables[var] =
                self.names.push(given.map_or_else(|| self.temporary().into(), Cow::from)).into();
        }
        self.variables[var].unwrap()
    }

    /// A name that nothing else has.
    pub(crate) fn temporary(&self) -> String {
        self.last_temporary.set(self.last_temporary.get() + 1);
        format!("{TEMPORARY}{}", self.last_temporary.get())
    }

    /// The function that is listed.
    pub fn function(&self) -> &'a Function {
        self.f
    }

    /// The number of names.
    pub fn name_count(&self) -> usize {
        self.names.len()
    }

    /// How a name is spelled.
    pub fn spelling(&self, name: Name) -> &str {
        &self.names[name]
    }

    /// The name that holds a value. A literal has none, nor has a comparison inside a branch.
    pub fn holder(&self, value: Value) -> Option<Name> {
        self.holders.get(value.as_u32() as usize)?.expand()
    }

    /// The name of a variable that some instruction reads or writes.
    pub(crate) fn name_of(&self, var: Var) -> Name {
        self.variables[var].unwrap()
    }

    /// The name of a block.
    pub fn label(&self, block: Block) -> Cow<'a, str> {
        let given = self.f[block].label.map(|label| self.procedure.names.label(label));
        given.map_or_else(|| format!("_{block}").into(), Cow::from)
    }

    /// The phis and instructions of a block that are statements.
    pub fn statements(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> + '_ {
        self.f.values(block).filter(|&value| !self.hidden[value])
    }

    /// The parameters, in order.
    pub fn params(&self) -> impl Iterator<Item = Value> + '_ {
        self.f.values(Block::ENTRY).take_while(|&value| self.f[value].op == Op::Param)
    }
}
