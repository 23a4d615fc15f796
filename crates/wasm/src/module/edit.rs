//! Changes that several passes make.

use super::*;
use crate::code::Ref;
use rayon::prelude::*;

impl Module<'_> {
    /// Defines a function, to be written last. Its locals have no names.
    pub fn add_func(&mut self, ty: u32, code: Code) -> u32 {
        let index = self.funcs.len() as u32;
        self.funcs.push(Func { ty, body: Some(Body { code, sources: Some(Vec::new()) }) });
        self.order[IndexKind::Func].push(index);
        index
    }

    /// Offers each body that is written to `rewrite`, in parallel, and stores the code that it
    /// returns, in which the locals must mean what they did.
    pub fn rewrite_bodies(&mut self, rewrite: impl Fn(&Code) -> Option<Code> + Sync) {
        let funcs: Vec<usize> = self.defined(IndexKind::Func).collect();
        let job = |func| Some((func, rewrite(&self.body(func).code)?));
        for (func, code) in funcs.into_par_iter().filter_map(job).collect::<Vec<_>>() {
            if let Some(body) = &mut self.funcs[func].body {
                body.code = code;
            }
        }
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
