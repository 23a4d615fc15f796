//! One function over the machine's registers, for those who want to see its liveness or SSA form.

use super::flow::{Flow, Step, Transfer};
use super::helpers::HELPERS;
use super::program::Program;
use super::registers::{ARGUMENTS, CHAIN, FLOATS, HIGH, LOW, RAX, RESULTS};
use super::signatures::Shape;
use super::{Refusal, analyse, disassemble, lift, symbols};
use crate::input::{self, MachineFunction};
use crate::unit::Kind;
use phial_ir::Type;
use rustc_hash::FxHashMap;

/// A bit for each register that holds one of `list`, whose places index `registers`.
fn bits(list: &[(usize, Kind)], registers: &[usize]) -> u64 {
    let held = list.iter().filter_map(|&(place, kind)| Some((*registers.get(place)?, kind.ty())));
    held.fold(0, |all, (register, ty)| {
        all | 1 << register | u64::from(ty == Type::V128) << (register + HIGH - LOW)
    })
}

/// The function that has the name or the address `wanted`. It has no parameters, and a call reads
/// and writes the registers of its inferred signature.
pub(crate) fn machine_function(
    bytes: &[u8],
    wanted: &str,
) -> Result<MachineFunction, crate::Error> {
    analyse(&super::image::Image::read(bytes)?, |program, functions, shapes| {
        let name = |&address: &u64| symbols::function_name(program, address);
        let mut names: Vec<String> = program.functions.iter().map(name).collect();
        let index = names.iter().position(|name| name == wanted);
        let index =
            index.or_else(|| program.functions.binary_search(&input::address(wanted)?).ok());
        let index =
            index.ok_or_else(|| input::missing(wanted, names.iter().map(String::as_str)))?;
        names.extend(program.map.image.regions.iter().map(|region| region.name.clone()));
        names.extend(HELPERS.iter().map(|helper| helper.name.into()));
        let calls = functions[index].iter().flat_map(|lifted| {
            lifted.sites.iter().map(|site| site.address).zip(shapes.of_calls(index, lifted))
        });
        list(program, index, names, shapes.of(index), &calls.collect()).map_err(|refusal| {
            crate::Error::NoSuchFunction(format!("`{wanted}` cannot be translated: {refusal}"))
        })
    })
}

fn list(
    program: &Program<'_>,
    index: usize,
    names: Vec<String>,
    own: &Shape,
    calls: &FxHashMap<u64, Shape>,
) -> Result<MachineFunction, Refusal> {
    let mut flow = Flow::follow(program.map, program.functions[index])?;
    flow.prune(|callee| program.returns[program.index(callee)]);
    let by_the_abi = ARGUMENTS[..FLOATS.end].iter().fold(0, |all, register| all | 1 << register);
    let signatures = |call: Option<u64>| match call.map(|address| calls.get(&address)) {
        Some(Some(shape)) => {
            (bits(&shape.params, &ARGUMENTS[..=CHAIN]), bits(&shape.results, &RESULTS))
        }
        Some(None) => (by_the_abi, 1 << RAX | 1 << LOW),
        None => (bits(&own.results, &RESULTS), 0),
    };
    let (function, variables) = lift::lift_listing(program, &flow, &signatures)?;
    let text = |step: &Step| {
        let (address, text) = (step.inst.ip(), disassemble(&step.inst));
        let callee = match step.transfer {
            Transfer::Call(callee) | Transfer::TailCall(callee) => program.symbol(callee),
            _ => None,
        };
        match callee.zip(text.split_once(' ')) {
            Some((symbol, (mnemonic, _))) => {
                format!("{address:x}  {mnemonic} {}", names[symbol as usize])
            }
            None => format!("{address:x}  {text}"),
        }
    };
    let instructions = flow.steps.iter().map(text).collect();
    let name = names[index].clone();
    Ok(MachineFunction { name, function, variables, instructions, symbols: names.into() })
}
