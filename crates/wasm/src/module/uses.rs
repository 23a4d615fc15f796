//! Which definitions each definition names.

use super::*;
use crate::code::Ref;
use crate::types::{definition, reference_type, unpacked};

impl Module<'_> {
    /// The indices in the bodies that are written.
    pub fn code_refs(&self) -> impl Iterator<Item = &Ref> {
        self.defined(IndexKind::Func).flat_map(|func| &self.body(func).code.refs)
    }

    /// The [`Code::mentions`] of the bodies that are written.
    pub fn mentions(&self, kind: IndexKind) -> impl Iterator<Item = &Ref> {
        self.defined(IndexKind::Func).flat_map(move |func| self.body(func).code.mentions(kind))
    }

    /// Calls `visit` with what the exports, tables, globals and element segments name, which includes
    /// every function that is declared for `ref.func`.
    pub fn each_declared_function(&self, visit: &mut impl FnMut(IndexKind, u32)) {
        self.exports.iter().for_each(|export| visit(export.kind, export.index));
        for kind in [IndexKind::Table, IndexKind::Global, IndexKind::Elem] {
            self.order[kind].iter().for_each(|&index| self.each_use(kind, index, visit));
        }
    }

    /// Calls `visit` with every definition that the given one names.
    pub fn each_use(&self, kind: IndexKind, index: u32, visit: &mut impl FnMut(IndexKind, u32)) {
        let i = index as usize;
        let (mut ty, mut code, mut mode) = (None, None, None);
        match kind {
            IndexKind::Type => {
                let def = &self.types[i];
                let fields = def.fields().iter().map(|field| unpacked(field.element_type));
                let members = def.params.iter().chain(&def.results).copied().chain(fields);
                let supers = def.sub.supertype_idxs.iter().filter_map(|ty| ty.as_module_index());
                // The members of a group name each other in a ring, which keeps the group whole.
                let neighbour =
                    if index + 1 == def.group.end { def.group.start } else { index + 1 };
                for ty in
                    members.filter_map(definition).chain(supers).chain([neighbour, def.canonical])
                {
                    visit(IndexKind::Type, ty);
                }
            }
            IndexKind::Func => {
                visit(IndexKind::Type, self.funcs[i].ty);
                code = self.funcs[i].body.as_ref().map(|body| &body.code);
            }
            IndexKind::Table => {
                ty = Some(reference_type(self.tables[i].ty.element_type));
                code = self.tables[i].init.as_ref();
            }
            IndexKind::Global => {
                ty = Some(value_type(self.globals[i].ty.content_type));
                code = self.globals[i].init.as_ref();
            }
            IndexKind::Tag => visit(IndexKind::Type, self.tags[i]),
            IndexKind::Elem => {
                mode = Some((&self.elems[i].mode, IndexKind::Table));
                match &self.elems[i].items {
                    Items::Funcs(funcs) => {
                        funcs.iter().for_each(|&func| visit(IndexKind::Func, func))
                    }
                    Items::Exprs(element, exprs) => {
                        ty = Some(reference_type(*element));
                        exprs
                            .iter()
                            .flat_map(|expr| &expr.refs)
                            .for_each(|r| visit(r.kind, r.index));
                    }
                }
            }
            IndexKind::Data => mode = Some((&self.datas[i].mode, IndexKind::Memory)),
            IndexKind::Memory | IndexKind::Number => {}
        }
        if let Some((Mode::Active { target, offset }, kind)) = mode {
            visit(kind, *target);
            code = Some(offset);
        }
        if let Some(ty) = ty.and_then(definition) {
            visit(IndexKind::Type, ty);
        }
        code.iter().flat_map(|code| &code.refs).for_each(|r| visit(r.kind, r.index));
    }
}
