//! Gives each function, call and return the operands and types of its signature.

use super::shapes::Shapes;
use crate::unit::{Body, Kind};
use crate::x86::emit::{self, Edit, Editor, Emit, operand_of, origin};
use crate::x86::flow::Callee;
use crate::x86::frame::Lifted;
use crate::x86::helpers::HELPERS;
use crate::x86::registers::*;
use crate::x86::site::Site;
use crate::x86::{Refusal, narrow};
use phial_ir::{EntityRef, Function, Inst, Op, Table, Type, Value};

impl Shapes<'_> {
    /// The final form of function `index`.
    pub fn apply(&self, index: usize, mut lifted: Lifted) -> Result<Body, Refusal> {
        let (own, node, program) = (self.of(index), &self.usage.nodes[index], self.usage.program);
        if node.params[CHAIN] != 0
            && !node.is_exported
            && own.params.iter().all(|param| param.0 != CHAIN)
        {
            return Err(Refusal::new(lifted.entry, "it takes a static chain in `r10`"));
        }
        let is_lost =
            |result: usize| node.used[result] && own.results.iter().all(|r| r.0 != result);
        if (0..HIGH_RESULT).any(is_lost) && program.map.entries.main != Some(lifted.entry) {
            return Err(Refusal::new(lifted.entry, "its result may be in any of three registers"));
        }
        let demand = self.usage.demand(index, &lifted);
        let mut calls = Vec::with_capacity(lifted.sites.len());
        for (site, wanted) in lifted.sites.iter().zip(super::results_by_site(&lifted, &demand)) {
            let shape = calls.push_mut(self.of_call(site, wanted));
            let is_needed = |result: usize| {
                wanted[result] != 0 && (site.used[result] || !site.used.contains(&true))
            };
            let is_lost =
                |result: usize| is_needed(result) && shape.results.iter().all(|r| r.0 != result);
            if site.callee == Callee::Unknown && (0..HIGH_RESULT).any(is_lost) {
                return Err(Refusal::new(
                    site.address,
                    "a call's result may be in any of three registers",
                ));
            }
        }
        if reads_saved_register(&lifted.f, &demand) {
            return Err(Refusal::new(
                lifted.entry,
                "it reads a register that the ABI gives no value",
            ));
        }
        narrow::trim(&mut lifted.f, &demand);
        emit::run(&mut lifted.f, &["copy-prop"]);
        crate::x86::waits::add_barriers(program, &mut lifted.f);
        let mut body =
            Body { areas: lifted.areas, sites: Vec::with_capacity(calls.len()), ..Body::default() };
        let (mut slots, mut given) = (Vec::new(), Vec::new());
        let high_param = HIGH_HALVES.start - FLOATS.start;
        emit::rewrite(&mut lifted.f, |e, value| {
            let inst = e.f[value];
            let registers = |e: &Editor<'_>| e.f.args(value).to_vec();
            let found = |e: &mut Editor<'_>, list: &[(usize, Value)]| {
                let found = list.iter().find(|item| item.0 == inst.imm as usize);
                Edit::Replace(found.map_or_else(|| e.constant(Type::I64, 0), |item| item.1))
            };
            match inst.op {
                Op::Param => {
                    if inst.imm == 0 {
                        let param = |(i, p): (usize, &(usize, Kind))| {
                            e.inst(Inst::new(Op::Param, p.1.ty(), i as u64), &[])
                        };
                        let params: Vec<Value> = own.params.iter().enumerate().map(param).collect();
                        slots = unpack(e, &own.params, &params, high_param);
                    }
                    found(e, &slots)
                }
                Op::Pick => found(e, &given),
                Op::Return => {
                    let mut results = pack(e, &own.results, &registers(e), HIGH_RESULT - FLOAT);
                    // The other bytes were not kept, but a caller may know them to be zero.
                    if node.results[INTEGER] == 0xff
                        && own.results[0].0 == INTEGER
                        && self.usage.is_public(index)
                    {
                        results[0] = e.op_int(Op::I32And, results[0], 0xff);
                    }
                    e.f.replace(value, inst, &results);
                    Edit::Keep
                }
                Op::Call => {
                    let position = body.sites.len() as u32;
                    if let Some(helper) =
                        program.helper(inst.index()).filter(|_| Site::of(e.f, value).is_none())
                    {
                        body.sites.push(HELPERS[helper].signature());
                        e.f[value].imm = Inst::pair(inst.index(), position);
                        return Edit::Keep;
                    }
                    let (site, shape) = (
                        &lifted.sites[inst.second_index() as usize],
                        &calls[inst.second_index() as usize],
                    );
                    body.sites.push(shape.signature());
                    let args = registers(e);
                    let mut operands = pack(e, &shape.params, &args, high_param);
                    let types: Vec<Type> =
                        shape.results.iter().map(|result| result.1.ty()).collect();
                    let (op, imm) = match site.callee {
                        Callee::Unknown => (Op::CallIndirect, position.into()),
                        _ => (Op::Call, Inst::pair(site.node as u32, position)),
                    };
                    operands.extend((op == Op::CallIndirect).then_some(args[TARGET]));
                    let call = e.inst(Inst::new(op, Type::of_results(&types), imm), &operands);
                    let pick = |(i, &ty): (usize, &Type)| match types.len() {
                        1 => call,
                        _ => e.inst(Inst::new(Op::Pick, ty, i as u64), &[call]),
                    };
                    let picks: Vec<Value> = types.iter().enumerate().map(pick).collect();
                    given = unpack(e, &shape.results, &picks, HIGH_RESULT - FLOAT);
                    Edit::Remove
                }
                _ => Edit::Keep,
            }
        });
        let types = |list: &[(usize, Kind)]| list.iter().map(|item| item.1.ty()).collect();
        (lifted.f.params, lifted.f.results) = (types(&own.params), types(&own.results));
        narrow::run(&mut lifted.f);
        debug_assert_eq!(
            phial_ir::verify(&lifted.f),
            Ok(()),
            "at {:#x}:\n{}",
            lifted.entry,
            lifted.f
        );
        body.function = lifted.f;
        Ok(body)
    }
}

/// Whether a function computes with what its caller left in a register that passes nothing. An
/// unset variable is only moved around, and junk may lie above a byte.
fn reads_saved_register(f: &Function, demand: &Table<Value, u64>) -> bool {
    let is_saved = |value: Value| {
        [SAVED, VECTOR_COUNT]
            .contains(&origin(f, operand_of(f, Op::I32WrapI64, value).unwrap_or(value)).index())
    };
    f.blocks().flat_map(|block| &f[block].insts).any(|&user| match (f[user].op, f.args(user)) {
        (Op::Copy | Op::Select | Op::Call | Op::Return | Op::I32WrapI64 | Op::I64ExtendI32U, _) => {
            false
        }
        (Op::I32And | Op::I64And | Op::I32Or | Op::I64Or, _) => false,
        (_, &[address, ..]) if f[user].ty == Type::VOID => is_saved(address),
        (_, args) => demand[user] != 0 && args.iter().any(|&arg| is_saved(arg)),
    })
}

/// The values of `list`, from the registers. A vector's high half is `high` places on.
fn pack(
    e: &mut Editor<'_>,
    list: &[(usize, Kind)],
    registers: &[Value],
    high: usize,
) -> Vec<Value> {
    let value = |&(place, kind): &(usize, Kind)| match (registers.get(place), kind.ty()) {
        (Some(&low), Type::V128) => e.join([low, registers[place + high]]),
        (Some(&register), ty) => e.cast(register, ty),
        (None, ty) => e.constant(ty, 0),
    };
    list.iter().map(value).collect()
}

/// The inverse of [`pack`]: each register with its place.
fn unpack(
    e: &mut Editor<'_>,
    list: &[(usize, Kind)],
    values: &[Value],
    high: usize,
) -> Vec<(usize, Value)> {
    let mut registers = Vec::new();
    for (&(place, kind), &value) in list.iter().zip(values) {
        match kind.ty() {
            Type::V128 => registers.extend([place, place + high].into_iter().zip(e.halves(value))),
            _ => registers.push((place, e.cast(value, Type::I64))),
        }
    }
    registers
}
