//! Code that leaves nothing on the stack.

use super::builder::{Builder, put};
use super::templates;
use super::ty::Ty;

impl Builder<'_> {
    /// A few statements, or one at most once the function is full.
    pub fn statements(&mut self) {
        for _ in 0..self.below(if self.has_room() { 4 } else { 2 }) {
            self.statement();
        }
    }

    /// One statement.
    pub fn statement(&mut self) {
        let choices = if self.has_room() { 32 } else { 14 };
        self.part(None, |this| match this.below(choices) {
            0..6 => this.assignment(),
            6..9 => this.shuffle_locals(),
            9..11 => this.some_template(templates::EFFECTS, Ty::I32),
            11 | 12 if this.tries > 0 => this.throw_between_assignments(),
            11..14 => {
                let ty = this.program.any_type();
                this.expression(ty);
                this.reveal(ty);
            }
            14..16 => this.some_template(templates::EFFECTS, Ty::I32),
            16..18 => {
                // The values wait on the stack beneath whatever the statements do.
                let types = this.program.any_types(3);
                this.values(&types);
                this.statements();
                this.consume(&types);
            }
            18..20 if let Some(callee) = this.some_callee(|_| true) => this.call_statement(callee),
            20..24 if !this.labels.is_empty() => this.branch(),
            24 => this.early_exit(),
            25 | 26 if this.turns <= 4 => this.echo(),
            _ => this.construct(&[]),
        });
        self.code.push('\n');
    }

    /// Calls a function and uses up its results.
    pub fn call_statement(&mut self, callee: usize) {
        self.call("call", callee);
        self.consume(&self.program.callees[callee].results.clone());
    }

    /// Gives some local a new value, often one made from its old value.
    pub fn assignment(&mut self) {
        let Some(local) = self.some_local(|it| it.writable) else { return };
        let ty = self.locals[local].ty;
        if self.chance(40) && matches!(ty, Ty::I32 | Ty::I64) {
            self.get(local);
            self.alter(ty);
        } else {
            self.expression(ty);
        }
        self.set(local);
    }

    /// Copies, swaps or rotates locals through the stack, which become parallel copies in SSA.
    fn shuffle_locals(&mut self) {
        let ty = self.program.any_type();
        let pick = |_| self.some_local(|it| it.ty == ty && it.writable && it.readable);
        let mut locals: Vec<_> = (0..4).filter_map(pick).collect();
        locals.truncate(1 + self.below(4));
        locals.iter().for_each(|&local| self.get(local));
        self.program.rng.shuffle(&mut locals);
        for local in locals {
            if self.chance(30) { self.consume(&[ty]) } else { self.set(local) }
        }
    }

    /// Changes the value on top of the stack, if it is an integer.
    pub fn alter(&mut self, ty: Ty) {
        if matches!(ty, Ty::I32 | Ty::I64) {
            self.template("{<c>,<x>,<T>} T.{add,add,sub,xor}", ty);
        }
    }

    /// Takes values of `types` off the stack.
    pub fn consume(&mut self, types: &[Ty]) {
        for &ty in types.iter().rev() {
            match self.below(10) {
                0..6 if let Some(local) = self.some_local(|it| it.ty == ty && it.writable) => {
                    self.set(local);
                }
                6 => put!(self, "drop"),
                7 => put!(self, "global.set $g_{}", ty.name()),
                _ => self.reveal(ty),
            }
        }
    }

    /// Takes a value off the stack and lets the host see something of it.
    pub fn reveal(&mut self, ty: Ty) {
        self.some_template(templates::sinks(ty), ty);
    }
}
