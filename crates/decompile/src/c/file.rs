//! Puts the C file together: type names, declarations, data, helpers and functions.

use super::access::Pointers;
use super::data::{self, Initializer};
use super::function::Written;
use super::members::Form;
use super::place::Owner;
use super::print::Printer;
use super::program::{Program, is_imported};
use super::strings::quote;
use super::syntax::Expr;
use super::ty::{Pointee, Ty};
use super::{FunctionReport, Needs, Output};
use crate::runtime;
use crate::unit::{Definition, Kind, Linkage, Object, Symbol};
use std::collections::BTreeSet;
use std::fmt::Write;

/// The names that all output may use. `long` is 64 bits wide wherever it compiles.
pub(crate) const PRELUDE: &str = r#"/* These types alias each other and need no alignment, as the machine's own accesses do. */
#define LOOSE __attribute__((may_alias, aligned(1)))
typedef signed char i8;
typedef unsigned char u8;
typedef short i16 LOOSE;
typedef unsigned short u16 LOOSE;
typedef int i32 LOOSE;
typedef unsigned u32 LOOSE;
typedef long i64 LOOSE;
typedef unsigned long u64 LOOSE;
typedef float f32 LOOSE;
typedef double f64 LOOSE;
typedef unsigned long v128 __attribute__((vector_size(16))) LOOSE;
typedef void *ptr LOOSE;
typedef char *str LOOSE;
#define RECORD __attribute__((may_alias, packed))
#define NULL ((void *)0)
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#elif defined __FP_FAST_FMA
#pragma GCC optimize "fp-contract=off"
#endif
_Static_assert(sizeof(long) == 8 && (char)-1 < 0, "needs a 64-bit long and -fsigned-char");
"#;

/// The compiler must not see that nothing here reads the list through `va_arg`.
const VA_START: &str = r#"#define va_start(list, last) do { \
    __builtin_va_list *started = (list); \
    __builtin_va_start(*started, last); \
    __asm__ volatile("" : : "r"(started) : "memory"); \
} while (0)
"#;

pub(super) struct File<'a> {
    program: &'a Program<'a>,
    needs: Needs,
    /// The parts that are written before their needs are known.
    data: String,
    functions: String,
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
        self.functions.push('\n');
        let written = written.unwrap_or_else(|reason| {
            let at = data.address.map_or(String::new(), |address| format!(" at {address:#x}"));
            let reason = quote(reason.as_bytes());
            _ = writeln!(
                self.functions,
                "/* Not decompiled: {}{at}: {} */",
                data.name,
                &reason[1..reason.len() - 1]
            );
            let params = (1..=parameters).map(|i| format!("unused{i}")).collect();
            Written { params, body: "    __builtin_trap();\n".into(), ..Written::default() }
        });
        self.defined.insert(symbol);
        _ = writeln!(
            self.functions,
            "{} {{\n{}}}",
            self.head(symbol, &written.params),
            written.body
        );
        let Written { gotos, casts, needs, .. } = written;
        let (name, address, lines) =
            (data.name.clone(), data.address, written.body.lines().count() + 2);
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
                Kind::Text | Kind::ConstPointer if is_imported(data.linkage) => {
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
        if is_imported(declared.linkage) {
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
        let mut initializer = Initializer { pointers, object, targets: Vec::new() };
        let value =
            initializer.whole(layout, &pieces).map_or(String::new(), |value| format!(" = {value}"));
        pending.extend(initializer.targets);
        _ = writeln!(self.data, "{storage}{declaration}{value};");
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

    /// The definitions of the structs in use, and of those that they point to.
    fn structs(&mut self) -> String {
        let mut pending: Vec<_> = self.needs.structs.iter().copied().collect();
        while let Some(id) = pending.pop() {
            for &(_, ty) in &self.program.structs[id as usize].fields {
                if let Some(Pointee::Struct(other)) = ty.pointee()
                    && self.needs.structs.insert(other)
                {
                    pending.push(other);
                }
            }
        }
        let mut text = String::new();
        for id in BTreeSet::from_iter(self.needs.structs.iter().copied()) {
            let (it, mut end) = (&self.program.structs[id as usize], 0);
            let mut fields = Vec::new();
            let last = it.size.map(|size| (size, Ty::Void));
            for (offset, ty) in it.fields.iter().copied().chain(last) {
                fields.extend((offset > end).then(|| format!("u8 _{end}[{}];", offset - end)));
                fields.extend((ty != Ty::Void).then(|| ty.declare(&format!("at{offset};"))));
                end = offset + ty.size();
            }
            let (name, line) = (format!("struct RECORD s{}", id + 1), fields.join(" "));
            _ = match line.len() < 72 {
                true => writeln!(text, "{name} {{ {line} }};"),
                false => writeln!(text, "{name} {{\n    {}\n}};", fields.join("\n    ")),
            };
        }
        for (index, types) in self.program.tuples.iter().enumerate() {
            let fields = types.iter().enumerate().map(|(i, &ty)| {
                // An unaligned field would send the struct through memory.
                let ty = match Ty::of(ty) {
                    Ty::Float(4) => "float",
                    Ty::Float(_) => "double",
                    Ty::U64 => "unsigned long",
                    Ty::Vector => "v128",
                    _ => "unsigned",
                };
                format!("_Alignas(8) {ty} r{}; ", i + 1)
            });
            _ = writeln!(text, "{} {{ {}}};", Ty::Tuple(index as u32), fields.collect::<String>());
        }
        text
    }

    pub fn finish(mut self) -> Output {
        let unit = self.program.unit;
        // The text that a front end supplies may name any import or variable.
        let is_root = |data: &crate::unit::SymbolData| match data.definition {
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
        let (mut parts, mut helpers) = (std::collections::BTreeMap::new(), String::new());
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
                    let value = match Ty::of(ty) {
                        Ty::Vector => format!("{{ {:#x}, {:#x} }}", bits as u64, bits >> 64),
                        ty => Printer::expression(&Expr::of_bits(ty, bits as u64)),
                    };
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
            (!is_imported(unit.symbols[symbol].linkage), unit.symbols[symbol].signature().is_some())
        });
        let mut types = PRELUDE.to_owned();
        if unit.linear_memory.is_some() {
            for ty in ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64", "v128"] {
                _ = writeln!(
                    types,
                    "#define {}(address) (*({ty} *)(memory + (address)))",
                    ty.to_uppercase()
                );
            }
        }
        let operators = BTreeSet::from_iter(self.needs.operators.iter().copied());
        types.extend(operators.contains(&phial_ir::Op::VaStart).then_some(VA_START));
        let routines: String =
            operators.into_iter().filter_map(runtime::definition).map(|it| it.source).collect();
        let (structs, declarations): (_, String) =
            (self.structs(), parts.into_iter().map(|part| part.1).collect());
        let head =
            [&types, &routines, &structs, &unit.prologue, &declarations, &helpers, &self.data];
        let head: Vec<_> = head
            .iter()
            .map(|part| part.trim_matches('\n'))
            .filter(|part| !part.is_empty())
            .collect();
        let mut text = head.join("\n\n") + "\n" + &self.functions;
        if self.is_whole() && !unit.epilogue.is_empty() {
            _ = write!(text, "\n{}", unit.epilogue);
        }
        Output { text, functions: self.reports }
    }
}
