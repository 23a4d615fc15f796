//! Makes a [`Unit`] of a register listing. Its named words are imported objects.

use crate::edit::rewrite_in_place;
use crate::unit::{Body, Code, Definition, Kind, Linkage, Object, Signature, SymbolData, Unit};
use crate::{Identifiers, MachineFunction, Variable};
use phial_ir::{Inst, Op, Type};
use phial_text::assembly::{Assembly, Role, Subroutine};

const WORD_SIZE: u32 = 8;

pub(crate) fn unit(assembly: Assembly) -> Unit {
    let (mut unit, mut names) = (Unit::default(), Identifiers::default());
    let mut functions = assembly.functions.into_iter();
    for symbol in assembly.symbols {
        let own = functions.next();
        let linkage = if own.is_some() { Linkage::Exported } else { Linkage::Imported };
        let object =
            |size| Definition::Object(Object { size, align: WORD_SIZE, ..Object::default() });
        let definition = match symbol.role {
            Role::Word => object(WORD_SIZE),
            Role::Array => object(0),
            Role::Function(params, results) => {
                let code = own.map_or(Code::Absent, |own| Code::Body(Box::new(body(own))));
                Definition::Function(signature(params, results), code)
            }
        };
        // C has its own idea of what `main` is.
        let is_main = symbol.name == "main";
        let name = names.claim(if is_main { "listing_main" } else { &symbol.name });
        let link_name = (name != symbol.name && !is_main).then(|| symbol.name.clone());
        unit.symbols.push(SymbolData { name, link_name, address: None, linkage, definition });
    }
    unit
}

/// The functions as they are, for the tools that show algorithms.
pub(crate) fn functions(assembly: Assembly) -> Vec<MachineFunction> {
    let symbols: std::sync::Arc<[String]> = assembly.symbols.into_iter().map(|s| s.name).collect();
    let function = |(own, name): (Subroutine, &String)| MachineFunction {
        name: name.clone(),
        function: own.body,
        variables: own
            .variables
            .into_iter()
            .map(|(name, register)| Variable { name, register })
            .collect(),
        instructions: own.instructions,
        symbols: symbols.clone(),
    };
    assembly.functions.into_iter().zip(symbols.iter()).map(function).collect()
}

fn signature(params: usize, results: usize) -> Signature {
    let words = |count| vec![Kind::Plain(Type::I64); count];
    Signature { params: words(params), results: words(results), ..Signature::default() }
}

/// Gives each call its site, and replaces the operators that only text has.
fn body(Subroutine { body: mut f, variables, .. }: Subroutine) -> Body {
    let mut sites = Vec::new();
    rewrite_in_place(&mut f, |e, value| {
        let (inst, args, site) = (e.f[value], e.f.args(value), sites.len() as u32);
        match (inst.op, args) {
            (Op::Call | Op::CallIndirect, _) => {
                let is_direct = inst.op == Op::Call;
                sites.push(signature(args.len() - usize::from(!is_direct), inst.ty.arity()));
                e.f[value].imm =
                    if is_direct { Inst::pair(inst.index(), site) } else { site.into() };
            }
            (Op::WordDiv, _) => e.f[value].op = Op::I64DivS,
            (op, &[a, b]) if let Some(comparison) = signed_comparison(op) => {
                let truth = e.make(Inst::plain(comparison), &[a, b]);
                e.f.replace(value, Inst::plain(Op::I64ExtendI32U), &[truth]);
            }
            (Op::Branch, &[word]) if e.f[word].op == Op::I64ExtendI32U => {
                e.f.args_mut(value)[0] = e.f.args(word)[0];
            }
            _ => {}
        }
    });
    // A register that cannot be folded away keeps its name. The flags have none worth keeping.
    let name = |(name, register): (String, Option<String>)| register.filter(|it| *it == name);
    let variable_names = variables.into_iter().map(name).collect();
    Body { function: f, sites, variable_names, ..Body::default() }
}

fn signed_comparison(op: Op) -> Option<Op> {
    Some(match op {
        Op::WordEq => Op::I64Eq,
        Op::WordNe => Op::I64Ne,
        Op::WordLt => Op::I64LtS,
        Op::WordGt => Op::I64GtS,
        Op::WordLe => Op::I64LeS,
        Op::WordGe => Op::I64GeS,
        _ => return None,
    })
}
