//! Everything that is decided for the whole unit before any function is written: types,
//! prototypes, and the members and names of the data.

use super::Procedure;
use super::infer::{Inference, Usages};
use super::members::{self, Form, Layout};
use super::shapes::{Shapes, Struct};
use super::ty::{Int, Pointee, Ty};
use super::{data, strings};
use crate::Identifiers;
use crate::identifiers::sanitize;
use crate::unit::{Definition, Kind, Label, Linkage, Object, Signature, Symbol, Unit};
use phial_ir::{Op, SecondaryMap, Type, Value};
use rustc_hash::FxHashSet;

/// A string's name shows this much of it.
const MAX_SHOWN: usize = 24;

/// The C type of a function.
#[derive(Clone, Default)]
pub(super) struct Prototype {
    pub params: Vec<Ty>,
    pub result: Ty,
    pub is_variadic: bool,
}

impl Prototype {
    /// Declares `name`, with each parameter as `param` spells it.
    pub fn declare(&self, name: &str, param: impl Fn(usize, Ty) -> String) -> String {
        let params = self.params.iter().enumerate().map(|(i, &ty)| param(i, ty));
        let params: Vec<_> = params.chain(self.is_variadic.then(|| "...".into())).collect();
        let params = if params.is_empty() { "void".into() } else { params.join(", ") };
        self.result.declare(&format!("{name}({params})"))
    }
}

pub(super) struct Program<'a> {
    pub unit: &'a Unit,
    pub prototypes: SecondaryMap<Symbol, Prototype>,
    /// A function has one too, with only its name.
    pub layouts: SecondaryMap<Symbol, Layout>,
    pub structs: Vec<Struct>,
    /// Each list of several results.
    pub tuples: Vec<Vec<Type>>,
    /// Every name of the file.
    pub names: Identifiers,
    /// The symbols that some object holds the address of.
    pub pointed_to: FxHashSet<Symbol>,
    /// The one function that is written, if not all are.
    pub only: Option<Symbol>,
}

impl<'a> Program<'a> {
    pub fn new(inference: Inference<'a>, procedures: &mut [Procedure]) -> Program<'a> {
        let Inference { unit, mut classes, interfaces, objects, frames, values, .. } = inference;
        let mut program = Program::named(unit, procedures);

        let mut data = Vec::new();
        for (symbol, declared) in &unit.symbols {
            let Definition::Object(object) = &declared.definition else { continue };
            let imported =
                declared.linkage.is_imported().then(|| stand_in(object, &objects[symbol]));
            let literals = strings::literals(object, &objects[symbol], &classes);
            let drafts = members::divide(
                imported.as_ref().unwrap_or(object),
                &objects[symbol],
                &literals,
                false,
                &mut classes,
            );
            data.push((symbol, object, imported, drafts, literals));
        }
        let mut areas = Vec::new();
        for (procedure, usages) in procedures.iter().zip(&frames) {
            for (area, usages) in procedure.body.areas.iter().zip(usages) {
                let object =
                    Object { size: area.size.max(1), align: area.align, ..Object::default() };
                let drafts =
                    members::divide(&object, usages, &Default::default(), true, &mut classes);
                areas.push((object, drafts, usages.is_empty()));
            }
        }

        let mut shapes = Shapes::new(&classes);
        for (symbol, object, imported, drafts, literals) in data {
            let layout = Layout {
                literals,
                ..Layout::new(imported.as_ref().unwrap_or(object), drafts, &mut shapes)
            };
            program.layouts[symbol] = program.name_object(symbol, layout, object);
        }
        for (symbol, signature) in
            unit.symbols.iter().filter_map(|(s, data)| Some((s, data.signature()?)))
        {
            let mut inferred = |classes: &[_], kinds: &[Kind]| -> Vec<Ty> {
                let of =
                    |(i, kind): (usize, &Kind)| shapes.of_value(classes.get(i).copied(), kind.ty());
                kinds.iter().enumerate().map(of).collect()
            };
            let params = inferred(&interfaces[symbol].params, &signature.params);
            let result = inferred(&interfaces[symbol].results, &signature.results).pop();
            program.prototypes[symbol] =
                program.prototype(signature, params, result.unwrap_or_default());
        }
        let mut areas = areas.into_iter();
        for (procedure, classes) in procedures.iter_mut().zip(values) {
            let f = &procedure.body.function;
            let ty = |value: Value| match f[value].op {
                Op::Call | Op::CallIndirect if f[value].ty.is_tuple() => {
                    program.result(procedure.signature(unit, value), Ty::Void)
                }
                _ => shapes.of_value(classes[value].expand(), f[value].ty),
            };
            procedure.types = (0..f.value_count() as u32).map(Value::from_u32).map(ty).collect();
            for (object, drafts, is_unused) in areas.by_ref().take(procedure.body.areas.len()) {
                let mut layout = Layout::new(&object, drafts, &mut shapes);
                if !is_unused {
                    program.name_area(&mut layout, &object, &procedure.frame);
                }
                procedure.frame.push(layout);
            }
        }
        program.structs = shapes.finish();
        program
    }

    /// A program with the names that the unit has, and its lists of results.
    fn named(unit: &'a Unit, procedures: &[Procedure]) -> Program<'a> {
        let (mut names, mut layouts) = (Identifiers::default(), SecondaryMap::<_, Layout>::new());
        let mut pointed_to = FxHashSet::default();
        for (symbol, data) in &unit.symbols {
            layouts[symbol].name = data.name.clone();
            names.claim(&data.name);
            if let Definition::Object(object) = &data.definition {
                object.labels.iter().for_each(|label| _ = names.claim(&label.name));
                pointed_to.extend(object.pointers.iter().map(|pointer| pointer.target));
            }
        }
        let sites = procedures.iter().flat_map(|procedure| &procedure.body.sites);
        let signatures = unit.symbols.values().filter_map(|data| data.signature()).chain(sites);
        let several = signatures.filter(|signature| signature.results.len() > 1);
        let mut tuples: Vec<Vec<Type>> =
            several.map(|s| s.results.iter().map(|kind| kind.ty()).collect()).collect();
        tuples.sort();
        tuples.dedup();
        let (prototypes, structs, only) = Default::default();
        Program { unit, prototypes, layouts, structs, tuples, names, pointed_to, only }
    }

    /// The prototype for a signature, with the inferred types where it says nothing.
    pub fn prototype(
        &self,
        signature: &Signature,
        params: impl IntoIterator<Item = Ty>,
        result: Ty,
    ) -> Prototype {
        let params = signature
            .fixed()
            .iter()
            .zip(params)
            .map(|(&kind, inferred)| declared(kind, inferred))
            .collect();
        Prototype {
            params,
            result: self.result(signature, result),
            is_variadic: signature.variadic.is_some(),
        }
    }

    fn result(&self, signature: &Signature, inferred: Ty) -> Ty {
        match signature.results[..] {
            [] => Ty::Void,
            [only] => declared(only, inferred),
            ref several => {
                let types: Vec<Type> = several.iter().map(|kind| kind.ty()).collect();
                Ty::Tuple(self.tuples.binary_search(&types).expect("every list was gathered") as u32)
            }
        }
    }

    fn name_object(&mut self, symbol: Symbol, mut layout: Layout, object: &Object) -> Layout {
        let data = &self.unit.symbols[symbol];
        layout.name = data.name.clone();
        if data.linkage.is_imported() {
            if let Some(member) = layout.members.first_mut()
                && matches!(member.form, Form::Array(pointee) if pointee.element().is_none())
            {
                member.form = Form::Array(Pointee::Int(Int::CHAR));
            }
            layout.is_plain = true;
            return layout;
        }
        layout.is_plain = data::is_plain(&layout, object);
        if layout.is_plain
            && data.linkage == Linkage::Internal
            && !layout.members[0].name.is_empty()
        {
            layout.name = layout.members[0].name.clone();
        }
        for member in layout.members.iter_mut().filter(|member| member.name.is_empty()) {
            let (name, offset) = (&layout.name, member.offset);
            let text = strings::text_in(object, offset as i32).filter(|text| text.len() > 1);
            member.name = match (member.form, text) {
                (Form::Scalar(_), _) => format!("at{offset}"),
                (_, Some(text)) => {
                    let shown = String::from_utf8_lossy(&text[..text.len().min(MAX_SHOWN)]);
                    self.names.claim(&format!("text_{}", sanitize(&shown).trim_start_matches('_')))
                }
                (_, None) => self.names.claim(&format!("{name}_{offset}")),
            };
        }
        layout
    }

    /// Names an area and its members, unlike anything in the file or in the `earlier` areas.
    fn name_area(&self, layout: &mut Layout, object: &Object, earlier: &[Layout]) {
        let unique = |mut name: String| {
            while self.names.contains(&name) && name != "frame" {
                name.push('_');
            }
            name
        };
        let number =
            if earlier.is_empty() { String::new() } else { (earlier.len() + 1).to_string() };
        for member in &mut layout.members {
            member.name = match member.form {
                Form::Scalar(_) => format!("at{}", member.offset),
                Form::Array(_) => unique(format!("local{number}_{}", member.offset)),
            };
        }
        layout.is_plain = data::is_plain(layout, object);
        layout.name =
            unique(format!("{}{number}", if layout.is_plain { "local" } else { "frame" }));
    }
}

fn declared(kind: Kind, inferred: Ty) -> Ty {
    if matches!(kind, Kind::Plain(_)) { inferred } else { Ty::of_kind(kind) }
}

/// An object that is defined elsewhere is one member: a scalar if it is only used as one.
fn stand_in(object: &Object, usages: &Usages) -> Object {
    let scalar = usages
        .get(&0)
        .filter(|usage| usages.len() == 1 && !usage.is_computed)
        .and_then(|u| u.direct);
    let size = match (object.size, scalar) {
        (0, Some(field)) => field.cell.size(),
        (0, None) => i32::MAX as u32,
        (size, _) => size,
    };
    let labels = vec![Label { name: "whole".into(), offset: 0, size }];
    Object { size, labels, is_thread_local: object.is_thread_local, ..Object::default() }
}
