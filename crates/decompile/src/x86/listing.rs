//! One function over the machine's registers, for those who want to see its liveness or SSA form.

use super::flow::Transfer;
use super::registers::{ARGUMENTS, CALLER_SAVED, CHAIN, FLOATS, HIGH, LOW, RESULTS};
use super::signatures::Shape;
use super::{Error, analyse, disassemble, lift, symbols};
use crate::unit::Kind;
use phial_ir::{Function, Type};
use rustc_hash::FxHashMap;

/// A function before SSA construction.
#[derive(Clone, Debug)]
pub struct MachineFunction {
    /// Its name in the file, or one made of its address.
    pub name: String,
    /// Its IR, which has no parameters. A call reads and writes the registers of its inferred
    /// signature, and the origin of an instruction is the low half of its address.
    pub function: Function,
    /// The register or flag that each variable is. A vector register is two halves.
    pub variable_names: Vec<String>,
    /// The address and the text of each machine instruction, in the order of the blocks.
    pub instructions: Vec<(u64, String)>,
    /// The name of each symbol that a `call` or an `address` may mention.
    pub symbol_names: Vec<String>,
}

/// A bit for each register that holds one of `list`, whose places index `registers`.
fn bits(list: &[(usize, Kind)], registers: &[usize]) -> u64 {
    let held = list.iter().filter_map(|&(place, kind)| Some((*registers.get(place)?, kind.ty())));
    held.fold(0, |all, (register, ty)| {
        all | 1 << register | u64::from(ty == Type::V128) << (register + HIGH - LOW)
    })
}

/// Lifts the function that has the name or hexadecimal address `wanted`.
///
/// # Errors
/// If the file cannot be read, has no such function, or that function cannot be translated.
pub fn machine_function(bytes: &[u8], wanted: &str) -> Result<MachineFunction, Error> {
    analyse(bytes, |program, functions, shapes| {
        let mut names: Vec<String> =
            program.functions.iter().map(|&f| symbols::function_name(program, f)).collect();
        let address = u64::from_str_radix(wanted.trim_start_matches("0x"), 16).ok();
        let index = names.iter().position(|name| name == wanted);
        let index = index.or_else(|| program.functions.binary_search(&address?).ok());
        let index = index.ok_or_else(|| Error::NoSuchFunction(wanted.into()))?;
        let refused =
            |refusal: &super::Refusal| Error::Refused(names[index].clone(), refusal.to_string());
        let flow = super::flow::Flow::follow(program.map, program.functions[index]);
        let mut flow = flow.map_err(|refusal| refused(&refusal))?;
        flow.prune(|callee| program.returns[program.index(callee)]);

        let calls: FxHashMap<u64, Shape> = match &functions[index] {
            Ok(lifted) => lifted
                .sites
                .iter()
                .map(|site| site.address)
                .zip(shapes.of_calls(index, lifted))
                .collect(),
            Err(_) => FxHashMap::default(),
        };
        let by_the_abi =
            ARGUMENTS[..FLOATS.end].iter().fold(0, |all, register| all | 1 << register);
        let signatures = |call: Option<u64>| match call.map(|address| calls.get(&address)) {
            Some(Some(shape)) => {
                (bits(&shape.params, &ARGUMENTS[..=CHAIN]), bits(&shape.results, &RESULTS))
            }
            Some(None) => (by_the_abi, CALLER_SAVED & (1 | 1 << LOW)),
            None => (bits(&shapes.of(index).results, &RESULTS), 0),
        };
        let (function, variable_names) =
            lift::lift_listing(program, &flow, &signatures).map_err(|r| refused(&r))?;
        names.extend(program.map.image.regions.iter().map(|region| region.name.clone()));
        names.extend(super::helpers::HELPERS.iter().map(|helper| helper.name.into()));
        let text = |step: &super::flow::Step| {
            let text = disassemble(&step.inst);
            let (Transfer::Call(callee) | Transfer::TailCall(callee)) = step.transfer else {
                return text;
            };
            match (program.symbol(callee), text.split_once(' ')) {
                (Some(symbol), Some((mnemonic, _))) => {
                    format!("{mnemonic} {}", names[symbol as usize])
                }
                _ => text,
            }
        };
        let instructions = flow.steps.iter().map(|step| (step.inst.ip(), text(step))).collect();
        Ok(MachineFunction {
            name: names[index].clone(),
            function,
            variable_names,
            instructions,
            symbol_names: names,
        })
    })?
}
