//! The C at the end of a module's file: its segments, memory and tables, and `wasm_instantiate`.

use super::Module;
use super::names::Names;
use crate::c::quote;
use crate::runtime::c_type;
use crate::unit::{Code, Definition, Linkage, Unit};
use phial_ir::eval::fold;
use phial_ir::{Op, Type};
use phial_wasm::Error;
use phial_wasm::parts::{Expression, Parts};

/// The most pages of a memory with 32-bit addresses, and with 64-bit ones.
const MAX_PAGES: [u64; 2] = [1 << 16, 1 << 18];
/// The most elements of a table, as in engines.
const MAX_ELEMENTS: u64 = 10_000_000;
/// The most operators in a constant expression, which C compilers nest as deeply.
const MAX_TERMS: usize = 200;
/// Where a line of data is broken.
const LINE_WIDTH: usize = 88;

const CHECK_RANGE: &str = "\
static inline void check_range(u64 start, u64 count, u64 size) {
    if (start > size || count > size - start) __builtin_trap();
}

";

/// The value of a constant expression.
#[derive(Clone)]
pub(super) enum Constant {
    Bits(u128),
    /// It depends on an import, and this C computes it.
    Late(String),
}

impl std::fmt::Display for Constant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Constant::Bits(bits @ ..0x8000_0000) => write!(f, "{bits}"),
            Constant::Bits(bits) => write!(f, "{bits}u"),
            Constant::Late(text) => f.write_str(text),
        }
    }
}

/// Refuses a long expression that may have to be written out.
pub(super) fn check_expressions(parts: &Parts) -> Result<(), Error> {
    let places =
        parts.datas.iter().map(|it| &it.place).chain(parts.elems.iter().map(|it| &it.place));
    let offsets = places.flatten().map(|(_, offset)| offset);
    let mut all = offsets.chain(parts.globals.iter().filter_map(|global| global.init.as_ref()));
    let reads_global = |terms: &Expression| terms.iter().any(|&(op, _)| op == Op::GlobalGet);
    let is_arithmetic =
        |terms: &Expression| terms.last().is_some_and(|(op, _)| op.info().result.is_int());
    if all.any(|terms| terms.len() > MAX_TERMS && reads_global(terms) && is_arithmetic(terms)) {
        let message = format!("a constant expression has more than {MAX_TERMS} operators");
        return Err(Error::Unsupported(message));
    }
    Ok(())
}

/// Evaluates an expression on the first values of the globals. An object of GC is some reference,
/// as only refused functions could look into it.
fn evaluate(expression: &Expression, globals: &[Constant], names: &Names) -> Constant {
    let mut stack = Vec::new();
    for &(op, imm) in expression {
        let value = match op {
            Op::GlobalGet => match globals[imm as usize] {
                Constant::Late(_) => Constant::Late(names.globals[imm as usize].0.clone()),
                ref known => known.clone(),
            },
            Op::RefFunc => Constant::Bits(imm + 1),
            Op::RefNull => Constant::Bits(0),
            _ if op.is_constant() => Constant::Bits(imm),
            Op::I32Add | Op::I32Sub | Op::I32Mul | Op::I64Add | Op::I64Sub | Op::I64Mul => {
                let (b, a) = stack.pop().zip(stack.pop()).expect("the expression is valid");
                arithmetic(op, a, b)
            }
            _ => return Constant::Bits(u64::MAX.into()),
        };
        stack.push(value);
    }
    stack.pop().expect("the expression is valid")
}

fn arithmetic(op: Op, a: Constant, b: Constant) -> Constant {
    if let (Constant::Bits(a), Constant::Bits(b)) = (&a, &b) {
        return Constant::Bits(fold(op, &[*a as u64, *b as u64]).expect("it cannot trap").into());
    }
    let sign = match op {
        Op::I32Add | Op::I64Add => '+',
        Op::I32Sub | Op::I64Sub => '-',
        _ => '*',
    };
    Constant::Late(format!("(({}){a} {sign} {b})", c_type(op.info().result)))
}

/// The first value of each global.
pub(super) fn first_values(parts: &Parts, names: &Names) -> Vec<Constant> {
    let mut values = Vec::new();
    for (global, (name, _)) in parts.globals.iter().zip(&names.globals) {
        let value = global.init.as_ref().map(|init| evaluate(init, &values, names));
        values.push(value.unwrap_or_else(|| Constant::Late(name.clone())));
    }
    values
}

/// Writes the unit's epilogue.
pub(super) fn write(unit: &mut Unit, module: &Module<'_>, names: &Names, values: &[Constant]) {
    let parts = module.parts;
    let mut instance = Instance { parts, names, values, steps: Vec::new() };
    let mut text =
        format!("/* The instance. */\n\ntypedef {} wasm_index;\n\n", c_type(module.address));
    instance.set_globals();
    let (has_memory, has_tables) = (!parts.memories.is_empty(), !parts.tables.is_empty());
    if has_memory || !parts.datas.is_empty() {
        text += &instance.datas();
        text += &dropper("data");
    }
    if has_tables || !parts.elems.is_empty() {
        text += &instance.elems();
        text += &dropper("elem");
    }
    if has_tables || calls(unit, module, &[Op::RefAsNonNull, Op::CallRef]) {
        let entry = |&func: &u32| {
            let (name, ty) = (&names.funcs[func as usize].0, parts.funcs[func as usize].ty);
            format!("[{}] = {{{ty}, {name}}}", func + 1)
        };
        let entries = parts.referenced.iter().map(entry);
        text += &array("const struct { u32 type; void *code; } functions", entries);
        text += concat!(include_str!("references.c"), "\n");
    }
    if has_memory || has_tables {
        text += CHECK_RANGE;
    }
    if let Some(memory) = parts.memories.first() {
        let most = MAX_PAGES[usize::from(memory.address == Type::I64)];
        let limit = memory.maximum.map_or(most, |maximum| maximum.min(most));
        instance.steps.push(format!("memory_create({}, {limit});", memory.initial));
        text += concat!(include_str!("memory.c"), "\n");
    }
    if has_tables {
        text += &instance.tables();
        text += concat!(include_str!("tables.c"), "\n");
    }
    instance.place_segments();
    instance.steps.extend(parts.start.map(|func| format!("{}();", names.funcs[func as usize].0)));
    let steps: String = instance.steps.iter().map(|step| format!("    {step}\n")).collect();
    text += &format!(
        "/* Call this once, before any export. */\nvoid wasm_instantiate(void) {{\n{steps}}}\n"
    );

    for (alias, kind, index) in &names.aliases {
        let data = &unit.symbols[module.symbol(*kind, *index)];
        // An import that is exported again is the host's own to call.
        if data.linkage != Linkage::Imported {
            let name = &data.name;
            text +=
                &format!("extern __typeof__({name}) {alias} __attribute__((alias(\"{name}\")));\n");
        }
    }
    unit.epilogue = text;
}

/// Whether any function calls the helper of one of these operators.
fn calls(unit: &Unit, module: &Module<'_>, ops: &[Op]) -> bool {
    let symbols: Vec<u32> = ops.iter().map(|&op| module.helper(op).0.as_u32()).collect();
    unit.symbols.values().any(|data| {
        let Definition::Function(_, Code::Body(body)) = &data.definition else { return false };
        let f = &body.function;
        let mut insts = f.all_values().map(|value| &f[value]);
        insts.any(|inst| inst.op == Op::Call && symbols.contains(&inst.index()))
    })
}

/// The helper that drops a segment of this kind.
fn dropper(kind: &str) -> String {
    format!("static inline void {kind}_drop(u32 {kind}) {{\n    {kind}s[{kind}].size = 0;\n}}\n\n")
}

/// A static array, an item to a line. It has one even if there is none, as C requires.
fn array(declaration: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("    {item},\n")).collect();
    match items.is_empty() {
        true => format!("static {declaration}[1];\n\n"),
        false => format!("static {declaration}[] = {{\n{items}}};\n\n"),
    }
}

struct Instance<'a> {
    parts: &'a Parts,
    names: &'a Names,
    values: &'a [Constant],
    /// The statements of `wasm_instantiate`.
    steps: Vec<String>,
}

impl Instance<'_> {
    fn value(&self, expression: &Expression) -> Constant {
        evaluate(expression, self.values, self.names)
    }

    fn set_globals(&mut self) {
        for ((name, linkage), value) in self.names.globals.iter().zip(self.values) {
            if matches!(value, Constant::Late(_)) && *linkage != Linkage::Imported {
                self.steps.push(format!("{name} = {value};"));
            }
        }
    }

    fn datas(&self) -> String {
        let data = |bytes: &[u8]| format!("{{{},\n     {}}}", bytes.len(), literal(bytes));
        let datas = self.parts.datas.iter().map(|segment| data(&segment.items));
        array("struct { u32 size; const char *bytes; } datas", datas)
    }

    fn elems(&mut self) -> String {
        let mut rows = Vec::new();
        for (elem, segment) in self.parts.elems.iter().enumerate() {
            let mut items = String::new();
            for (i, item) in segment.items.iter().enumerate() {
                let mut value = self.value(item);
                if matches!(value, Constant::Late(_)) {
                    self.steps.push(format!("elems[{elem}].items[{i}] = {value};"));
                    value = Constant::Bits(0);
                }
                items += &format!("{}{value},", if i % 12 == 0 { "\n        " } else { " " });
            }
            let size = segment.items.len();
            rows.push(if size == 0 {
                "{0}".into()
            } else {
                format!("{{{size}, (u64[]){{{items}\n    }}}}")
            });
        }
        array("struct { u32 size; u64 *items; } elems", rows.into_iter())
    }

    fn tables(&mut self) -> String {
        let mut rows = Vec::new();
        for (index, table) in self.parts.tables.iter().enumerate() {
            let item = table.init.as_ref().map_or(Constant::Bits(0), |init| self.value(init));
            let size = Constant::Bits(table.initial.into());
            self.steps.push(format!("if (table_grow({index}, {item}, {size})) __builtin_trap();"));
            rows.push(format!("{{{}}}", table.maximum.unwrap_or(u64::MAX).min(MAX_ELEMENTS)));
        }
        array("struct { u64 limit, size, *items; } tables", rows.into_iter())
    }

    fn place_segments(&mut self) {
        let address = |instance: &Self, target: Type, offset| match instance.value(offset) {
            Constant::Late(text) => format!("({}){text}", c_type(target)),
            known => known.to_string(),
        };
        for (i, elem) in self.parts.elems.iter().enumerate() {
            if let Some((table, offset)) = &elem.place {
                let to = address(self, self.parts.tables[*table as usize].address, offset);
                let size = elem.items.len();
                self.steps
                    .push(format!("table_init({i}, {table}, {to}, 0, {size}), elem_drop({i});"));
            }
        }
        for (i, data) in self.parts.datas.iter().enumerate() {
            match &data.place {
                Some((0, offset)) => {
                    let (to, size) =
                        (address(self, self.parts.memories[0].address, offset), data.items.len());
                    self.steps.push(format!("memory_init({i}, {to}, 0, {size}), data_drop({i});"));
                }
                // Only refused functions use another memory.
                Some(_) => self.steps.push(format!("data_drop({i});")),
                None => {}
            }
        }
    }
}

/// String literals with these bytes, broken after each string among them and where lines get long.
fn literal(bytes: &[u8]) -> String {
    const SHORTEST_STRING: usize = 8;
    let (mut lines, mut start, mut width, mut run) = (Vec::new(), 0, 0, 0);
    for (i, &byte) in bytes.iter().enumerate() {
        let is_text = matches!(byte, b' '..=b'~' | b'\n' | b'\t');
        width += if is_text {
            1
        } else if byte < 8 {
            2
        } else {
            4
        };
        if width > LINE_WIDTH || (byte == 0 && run >= SHORTEST_STRING) {
            lines.push(quote(&bytes[start..=i]));
            (start, width) = (i + 1, 0);
        }
        run = if is_text { run + 1 } else { 0 };
    }
    if start < bytes.len() || lines.is_empty() {
        lines.push(quote(&bytes[start..]));
    }
    lines.join("\n     ")
}
