//! Changes that several passes make.

use super::*;
use crate::code::{Encoder, Instr, Ref, Role};
use crate::parallel::discard;
use rayon::prelude::*;

impl Module<'_> {
    /// Defines a function, to be written last. Its locals have no names.
    pub fn add_func(&mut self, ty: u32, code: Code) -> u32 {
        let index = self.funcs.len() as u32;
        self.funcs.push(Func { ty, body: Some(Body { code, sources: Some(Vec::new()) }) });
        self.order[IndexKind::Func].push(index);
        index
    }

    /// Gives a function a body whose sources are the locals of its present one, and returns that.
    pub fn replace_body(&mut self, func: usize, mut body: Body) -> Option<Body> {
        if let (Some(new), Some(old)) = (&mut body.sources, &self.body(func).sources) {
            new.iter_mut()
                .for_each(|source| *source = source.and_then(|i| *old.get(i as usize)?));
        }
        body.code.frame_like(&self.body(func).code);
        self.funcs[func].body.replace(body)
    }

    /// A body for `func` that calls `target` with its own arguments and then `constants`.
    pub fn thunk(&self, func: u32, target: u32, constants: &[Inst]) -> Body {
        let (old, params) = (self.body(func as usize), self.func_type(func).params.len());
        // A frame of its own in each turn would make a loop of tail calls overflow the stack.
        let is_tail_call = |r: &Ref| matches!(r.role, Role::Of(op) if op.is_tail_call());
        let call = if old.code.refs.iter().any(is_tail_call) { Op::ReturnCall } else { Op::Call };
        let mut out = Encoder::with_capacity(16);
        out.continue_at(&old.code, 0);
        out.locals(&[]);
        (0..params as u32).for_each(|param| out.instr(Instr::LocalGet(param)));
        constants.iter().for_each(|constant| out.op(constant));
        out.op(&Inst::new(call, Type::ANY, target.into()));
        out.instr(Instr::End);
        let sources = match &old.sources {
            Some(sources) => sources.iter().copied().take(params).collect(),
            None => (0..params as u32).map(Some).collect(),
        };
        Body { code: out.finish(), sources: Some(sources) }
    }

    /// Offers each body that is written to `rewrite`, in parallel, and stores the code that it
    /// returns, in which the locals must mean what they did.
    pub fn rewrite_bodies(&mut self, rewrite: impl Fn(&Code) -> Option<Code> + Sync) {
        let funcs: Vec<usize> = self.defined(IndexKind::Func).collect();
        let job = |func| Some((func, rewrite(&self.body(func).code)?));
        self.set_code(funcs.into_par_iter().filter_map(job).collect());
    }

    /// Gives functions new code, in which the locals mean what they did.
    pub fn set_code(&mut self, mut bodies: Vec<(usize, Code)>) {
        for (func, code) in &mut bodies {
            if let Some(body) = &mut self.funcs[*func].body {
                std::mem::swap(&mut body.code, code);
            }
        }
        discard(bodies);
    }

    /// Replaces each index of one kind in the bodies by `target` of it.
    pub fn redirect(&mut self, kind: IndexKind, target: impl Fn(&Ref) -> u32 + Sync) {
        self.rewrite_bodies(|code| {
            let mut splice = code.splice();
            for r in code.refs.iter().filter(|r| r.kind == kind && target(r) != r.index) {
                splice.replace(code.span(r)).index(kind, target(r), r.role);
            }
            splice.finish()
        });
    }
}
