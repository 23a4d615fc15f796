//! Puts the C file together: type names, declarations, data, helpers and functions.

mod types;

use super::access::Pointers;
use super::data::{self, Initializer};
use super::function::Written;
use super::members::Form;
use super::place::Owner;
use super::print::Printer;
use super::program::Program;
use super::strings::quote;
use super::ty::{Pointee, Ty};
use super::{FunctionReport, Needs, Output};
use crate::runtime;
use crate::unit::{Definition, Kind, Linkage, Object, Symbol, SymbolData};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

pub(super) struct File<'a> {
    program: &'a Program<'a>,
    needs: Needs,
    /// The parts that are written before their needs are known.
    data: String,
    functions: Vec<String>,
    reports: Vec<FunctionReport>,
    defined: BTreeSet<Symbol>,
}

impl<'a> File<'a> {
    pub fn new(program: &'a Program<'a>) -> File<'a> {
        let (needs, data, functions, reports, defined) = Default::default();
        File { program, needs, data, functions, reports, defined }
    }

    /// Adds a definition, or for a refused function one that traps.
    pub fn function(&mut self, symbol: Symbol, written: Result<Written, String>) {
        let data = &self.program.unit.symbols[symbol];
        let (parameters, refused) =
            (self.program.prototypes[symbol].params.len(), written.as_ref().err().cloned());
        let mut opening = String::from('\n');
        let written = written.unwrap_or_else(|reason| {
            let at = data.address.map_or(String::new(), |address| format!(" at {address:#x}"));
            let reason = quote(reason.as_bytes());
            _ = writeln!(
                opening,
                "/* Not decompiled: {}{at}: {} */",
                data.name,
                &reason[1..reason.len() - 1]
            );
            let params = (1..=parameters).map(|i| format!("unused{i}")).collect();
            Written {
                params,
                body: "    __builtin_trap();\n".into(),
                lines: 1,
                ..Written::default()
            }
        });
        self.defined.insert(symbol);
        _ = writeln!(opening, "{} {{", self.head(symbol, &written.params));
        let Written { body, lines, gotos, casts, needs, .. } = written;
        let (name, address, lines) = (data.name.clone(), data.address, lines + 2);
        self.functions.extend([opening, body, "}\n".into()]);
        self.reports.push(FunctionReport {
            name,
            address,
            refused,
            parameters,
            lines,
            gotos,
            casts,
        });
        self.needs.symbols.extend(needs.symbols);
        self.needs.operators.extend(needs.operators);
        self.needs.structs.extend(needs.structs);
        self.needs.symbols.insert(symbol);
    }

    fn head(&self, symbol: Symbol, names: &[String]) -> String {
        let data = &self.program.unit.symbols[symbol];
        let kinds = &data.signature().expect("it is a function").params;
        let param = |i: usize, ty: Ty| {
            let name = names.get(i).map_or("", String::as_str);
            match kinds[i] {
                Kind::Texts => format!("char **{name}"),
                Kind::Text | Kind::ConstPointer if data.linkage.is_imported() => {
                    format!("const {}", ty.declare(name))
                }
                _ => ty.declare(name).trim_end().into(),
            }
        };
        let is_static = self.defined.contains(&symbol) && data.linkage != Linkage::Exported;
        let storage = if is_static && self.is_whole() { "static " } else { "" };
        format!("{storage}{}", self.program.prototypes[symbol].declare(&data.name, param))
    }

    fn is_whole(&self) -> bool {
        self.program.only.is_none()
    }

    /// What follows a declarator: its name for the linker and its attributes.
    fn attributes(&self, symbol: Symbol) -> String {
        let data = &self.program.unit.symbols[symbol];
        let mut text = data
            .link_name
            .as_ref()
            .map_or(String::new(), |name| format!(" __asm__({})", quote(name.as_bytes())));
        let attributes = [
            (data.linkage == Linkage::Weak, "weak"),
            (self.program.unit.callbacks.contains(&symbol), "CALLBACK"),
            (data.linkage == Linkage::Constructor, "constructor"),
            (data.linkage == Linkage::Destructor, "destructor"),
            (data.signature().is_some_and(|signature| signature.never_returns), "noreturn"),
        ];
        for (_, attribute) in attributes.iter().filter(|attribute| attribute.0) {
            _ = write!(text, " __attribute__(({attribute}))");
        }
        text
    }

    fn note(&mut self, ty: Ty) {
        if let Some(Pointee::Struct(id)) = ty.pointee() {
            self.needs.structs.insert(id);
        }
    }

    /// Defines an object in `self.data`, and gives what must come before any initializer.
    fn object(&mut self, symbol: Symbol, object: &Object, pending: &mut Vec<Symbol>) -> String {
        let (declared, layout) =
            (&self.program.unit.symbols[symbol], &self.program.layouts[symbol]);
        for member in &layout.members {
            self.note(match member.form {
                Form::Scalar(ty) => ty,
                Form::Array(pointee) => Ty::Pointer(pointee),
            });
        }
        let (name, attributes) = (&layout.name, self.attributes(symbol));
        let duration = if object.is_thread_local { "_Thread_local " } else { "" };
        if declared.linkage.is_imported() {
            let declarator = match layout.members[0].form {
                Form::Scalar(ty) => ty.declare(name),
                Form::Array(pointee) => format!("{pointee} {name}[]"),
            };
            return format!("extern {duration}{declarator}{attributes};\n");
        }
        let (pieces, mut early) = (data::pieces(layout, object), String::new());
        if !layout.is_plain {
            let fields: String =
                data::fields(&pieces).map(|field| format!("    {field}\n")).collect();
            early = format!("struct RECORD {name}_layout {{\n{fields}}};\n");
        }
        let constant = if object.is_constant && !layout.is_plain { "const " } else { "" };
        let declarator = data::declarator(layout, &pieces, Some(&format!("{name}_layout")));
        let (before, storage) = if declared.linkage == Linkage::Internal {
            ("static ", "static ")
        } else {
            ("extern ", "")
        };
        let declaration = format!("{duration}{constant}{declarator}{attributes}");
        if self.program.pointed_to.contains(&symbol) {
            _ = writeln!(early, "{before}{declaration};");
        }
        let pointers = Pointers { program: self.program, frame: &[] };

        let mut initializer =
            Initializer { pointers, object, targets: pending, text: &mut self.data };
        _ = write!(initializer.text, "{storage}{declaration}");
        initializer.whole(layout, &pieces);
        self.data += ";\n";
        let has_views = !layout.is_plain && !object.is_thread_local;
        for member in layout
            .members
            .iter()
            .filter(|member| has_views && matches!(member.form, Form::Array(_)))
        {
            let view = pointers.view(Owner::Symbol(symbol), member);
            _ = writeln!(
                self.data,
                "static {}const {} = {};",
                view.ty,
                member.name,
                Printer::expression(&view)
            );
        }
        early
    }

    pub fn finish(mut self) -> Output {
        let unit = self.program.unit;
        // The text that a front end supplies may name any import or variable.
        let is_root = |data: &SymbolData| match data.definition {
            Definition::Variable(..) => unit.linear_memory.is_some(),
            Definition::Function(..) => unit.linear_memory.is_some() && self.is_whole(),
            _ => data.linkage == Linkage::Exported && self.is_whole(),
        };
        let roots = unit.symbols.iter().filter(|(_, data)| is_root(data)).map(|(symbol, _)| symbol);
        let mut pending: Vec<Symbol> =
            BTreeSet::from_iter(roots.chain(self.needs.symbols.iter().copied()))
                .into_iter()
                .rev()
                .collect();
        let (mut parts, mut helpers) = (BTreeMap::new(), String::new());
        while let Some(symbol) = pending.pop() {
            if parts.contains_key(&symbol) {
                continue;
            }
            let data = &unit.symbols[symbol];
            let text = match &data.definition {
                Definition::Object(object) => self.object(symbol, object, &mut pending),
                Definition::Function(..) => {
                    let prototype = &self.program.prototypes[symbol];
                    prototype
                        .params
                        .iter()
                        .chain([&prototype.result])
                        .for_each(|&ty| self.note(ty));
                    format!("{}{};\n", self.head(symbol, &[]), self.attributes(symbol))
                }
                &Definition::Variable(ty, bits) => {
                    let declarator = Ty::of(ty).declare(&data.name) + &self.attributes(symbol);
                    let value = data::constant(Ty::of(ty), bits);
                    match data.linkage {
                        Linkage::Imported | Linkage::Weak => format!("extern {declarator};\n"),
                        Linkage::Exported => format!("{declarator} = {value};\n"),
                        _ => format!("static {declarator} = {value};\n"),
                    }
                }
                Definition::Helper(_, source) => {
                    _ = writeln!(helpers, "{}", source.trim_end());
                    String::new()
                }
            };
            parts.insert(symbol, text);
        }

        let mut parts = Vec::from_iter(parts);
        parts.sort_by_key(|&(symbol, _)| {
            (
                !unit.symbols[symbol].linkage.is_imported(),
                unit.symbols[symbol].signature().is_some(),
            )
        });
        let operators = BTreeSet::from_iter(self.needs.operators);
        let prelude = types::prelude(unit, &operators);
        let routines: String =
            operators.into_iter().filter_map(runtime::definition).map(|it| &*it.source).collect();
        let structs = types::structs(self.program, self.needs.structs);
        let declarations: String = parts.into_iter().map(|part| part.1).collect();
        let head =
            [&prelude, &routines, &structs, &unit.prologue, &declarations, &helpers, &self.data];
        let head = head.iter().map(|part| part.trim_matches('\n')).filter(|part| !part.is_empty());
        // The parts can be large, so each is copied just once.
        let mut all: Vec<&str> = head.flat_map(|part| ["\n", part, "\n"]).skip(1).collect();
        all.extend(self.functions.iter().map(String::as_str));
        if self.program.only.is_none() && !unit.epilogue.is_empty() {
            all.extend(["\n", &unit.epilogue]);
        }
        Output { text: all.concat(), functions: self.reports }
    }
}
