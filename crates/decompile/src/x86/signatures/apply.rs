//! Gives each function, call and return the operands and types of its signature.

use super::{Results, Usage, include, results_by_site};
use crate::unit::{Body, Kind, Signature};
use crate::x86::Refusal;
use crate::x86::emit::{self, Edit, Editor, Emit, operand_of, origin};
use crate::x86::flow::Callee;
use crate::x86::frame::Lifted;
use crate::x86::helpers::HELPERS;
use crate::x86::narrow;
use crate::x86::registers::*;
use crate::x86::site::Site;
use phial_ir::{EntityRef, Function, Inst, Op, Table, Type, Value};

/// The position in [`RESULTS`] of the first vector register, and of its high half.
const FIRST_FLOAT: usize = 2;
const HIGH_RESULT: usize = 4;

/// A signature, with the slot of each parameter and the position of each result.
#[derive(Clone, Default)]
pub(in crate::x86) struct Shape {
    pub params: Vec<(usize, Kind)>,
    pub results: Vec<(usize, Kind)>,
    variadic: Option<usize>,
    never_returns: bool,
}

/// The shape of every function and import.
pub(in crate::x86) struct Shapes<'a> {
    usage: Usage<'a>,
    shapes: Vec<Shape>,
}

fn integer(bits: u64) -> Kind {
    Kind::Plain(if bits >> 32 == 0 { Type::I32 } else { Type::I64 })
}

fn float(low: u64, high: u64) -> Kind {
    Kind::Plain(if high != 0 {
        Type::V128
    } else if low != 0 && low >> 32 == 0 {
        Type::F32
    } else {
        Type::F64
    })
}

/// The parameters that cover the bits `read` of each slot. Those that other code `must_match` keep
/// their places on the stack by filling the integer registers.
fn parameters(read: &[u64], must_match: bool) -> Vec<(usize, Kind)> {
    let used = |class: std::ops::Range<usize>| {
        class.start..class.clone().rfind(|&slot| read[slot] != 0).map_or(0, |slot| slot + 1)
    };
    let stack = used(STACK..read.len());
    let integers = if must_match && !stack.is_empty() { INTEGERS } else { used(INTEGERS) };
    let high = |slot: usize| slot + HIGH_HALVES.start - FLOATS.start;
    let floats = FLOATS.start
        ..FLOATS.rev().find(|&slot| read[slot] | read[high(slot)] != 0).map_or(0, |slot| slot + 1);
    let chain = used(CHAIN..CHAIN + 1).filter(|_| !must_match);
    let integers = integers.chain(stack).chain(chain).map(|slot| (slot, integer(read[slot])));
    let (mut params, later): (Vec<_>, Vec<_>) = integers.partition(|param| param.0 < INTEGERS.end);
    params.extend(floats.map(|slot| (slot, float(read[slot], read[high(slot)]))));
    params.extend(later);
    params
}

/// The results that cover the bits `read`. Two that other code `must_match` each fill a register.
fn results(mut read: Results, must_match: bool) -> Vec<(usize, Kind)> {
    if must_match && (read[1] | read[3] != 0 || read[0] != 0 && read[FIRST_FLOAT] != 0) {
        let pair = if read[1] != 0 {
            [0, 1]
        } else if read[3] != 0 {
            [2, 3]
        } else {
            [0, 2]
        };
        read = std::array::from_fn(|result| if pair.contains(&result) { u64::MAX } else { 0 });
    }
    let high = |result: usize| if result == FIRST_FLOAT { read[HIGH_RESULT] } else { 0 };
    let kind = |r: usize| if r < FIRST_FLOAT { integer(read[r]) } else { float(read[r], high(r)) };
    (0..HIGH_RESULT).filter(|&r| read[r] | high(r) != 0).map(|r| (r, kind(r))).collect()
}

impl Shape {
    pub fn signature(&self) -> Signature {
        let kinds = |list: &[(usize, Kind)]| list.iter().map(|item| item.1).collect();
        Signature {
            params: kinds(&self.params),
            results: kinds(&self.results),
            variadic: self.variadic,
            never_returns: self.never_returns,
        }
    }
}

impl<'a> Shapes<'a> {
    pub fn new(usage: Usage<'a>, functions: &[Result<Lifted, Refusal>]) -> Shapes<'a> {
        // Of a callee whose code we lack, the calls say what it takes.
        let mut passed = vec![Vec::new(); usage.nodes.len()];
        let mut is_variadic = vec![false; usage.nodes.len()];
        for site in functions.iter().flatten().flat_map(|lifted| &lifted.sites) {
            let callee = usage.node(site.callee);
            if usage.is_lifted.get(callee) != Some(&true)
                && usage.program.map.prototype(site.callee).is_none()
            {
                let read = usage.arguments(site);
                is_variadic[callee] |=
                    site.counts_vectors || !passed[callee].is_empty() && passed[callee] != read;
                if passed[callee].is_empty() {
                    passed[callee] = read;
                } else {
                    passed[callee]
                        .iter_mut()
                        .zip(read.into_iter().chain(std::iter::repeat(0)))
                        .for_each(|(all, one)| *all &= one);
                }
            }
        }
        let shape = |(index, mut read): (usize, Vec<u64>)| {
            if usage.is_lifted.get(index) == Some(&true) {
                return usage.shape_of_function(index);
            }
            let region =
                index.checked_sub(functions.len()).filter(|_| index + 1 < usage.nodes.len());
            if let Some(prototype) =
                region.and_then(|region| usage.program.map.prototype(Callee::Import(region)))
            {
                let Signature { params, results, variadic, never_returns } = prototype.signature();
                let place = |kind: Kind| (if kind.ty().is_int() { 0 } else { FIRST_FLOAT }, kind);
                return Shape {
                    params: Site::assign(&params),
                    results: results.into_iter().map(place).collect(),
                    variadic,
                    never_returns,
                };
            }
            read.resize(if is_variadic[index] { STACK } else { read.len().max(STACK) }, 0);
            read[0] |= if is_variadic[index] { u64::MAX } else { 0 };
            let params = parameters(&read, true);
            let variadic = is_variadic[index].then_some(params.len());
            let never_returns = usage.program.returns.get(index) == Some(&false);
            Shape {
                params,
                results: results(usage.nodes[index].results, true),
                variadic,
                never_returns,
            }
        };
        Shapes { shapes: passed.into_iter().enumerate().map(shape).collect(), usage }
    }

    /// The shape of the function or import that is symbol `index`.
    pub fn of(&self, index: usize) -> &Shape {
        &self.shapes[index]
    }

    /// Whether anything calls the function or import that is symbol `index`.
    pub fn is_called(&self, index: usize) -> bool {
        !self.usage.nodes[index].callers.is_empty()
    }

    pub fn has_indirect_calls(&self) -> bool {
        self.is_called(self.usage.node(Callee::Unknown))
    }

    /// Whether the address of function `index` is taken.
    pub fn is_taken(&self, index: usize) -> bool {
        self.usage.nodes[index].is_taken
    }

    /// What each call of function `index` passes and gets.
    pub fn of_calls(&self, index: usize, lifted: &Lifted) -> Vec<Shape> {
        let wanted = results_by_site(lifted, &self.usage.demand(index, lifted));
        lifted.sites.iter().zip(wanted).map(|(site, wanted)| self.of_call(site, wanted)).collect()
    }

    fn of_call(&self, site: &Site, wanted: Results) -> Shape {
        let passed = || parameters(&self.usage.arguments(site), true);
        if site.callee == Callee::Unknown {
            let params = passed();
            let has_floats = params.iter().any(|param| FLOATS.contains(&param.0));
            let is_whole = params.iter().all(|param| param.1.ty() != Type::F32);
            let variadic = (site.counts_vectors && has_floats && is_whole).then_some(1);
            return Shape {
                params,
                results: results(wanted, true),
                variadic,
                never_returns: false,
            };
        }
        let mut shape = self.shapes[self.usage.node(site.callee)].clone();
        if shape.variadic.is_some() {
            let more = if site.is_exact { site.typed.clone() } else { passed() };
            let named = shape.params.clone();
            shape
                .params
                .extend(more.into_iter().filter(|more| named.iter().all(|n| n.0 != more.0)));
        }
        shape
    }

    /// The final form of function `index`.
    pub fn apply(&self, index: usize, mut lifted: Lifted) -> Result<Body, Refusal> {
        let (own, node, program) =
            (&self.shapes[index], &self.usage.nodes[index], self.usage.program);
        if node.params[CHAIN] != 0 && own.params.iter().all(|param| param.0 != CHAIN) {
            return Err(Refusal::new(lifted.entry, "it takes a static chain in `r10`"));
        }
        let is_lost =
            |result: usize| node.results[result] != 0 && own.results.iter().all(|r| r.0 != result);
        if node.gives_float
            && is_lost(FIRST_FLOAT)
            && program.map.entries.main != Some(lifted.entry)
        {
            return Err(Refusal::new(lifted.entry, "its result may be in any of three registers"));
        }
        let (calls, demand) = (self.of_calls(index, &lifted), self.usage.demand(index, &lifted));
        if reads_saved_register(&lifted.f, &demand) {
            return Err(Refusal::new(
                lifted.entry,
                "it reads a register that the ABI gives no value",
            ));
        }
        narrow::trim(&mut lifted.f, &demand);
        emit::run(&mut lifted.f, &["copy-prop"]);
        crate::x86::waits::add_barriers(program, &mut lifted.f);
        let mut body = Body { areas: lifted.areas, ..Body::default() };
        let (mut slots, mut given) = (Vec::new(), Vec::new());
        let high_param = HIGH_HALVES.start - FLOATS.start;
        emit::rewrite(&mut lifted.f, |e, value| {
            let (inst, args) = (e.f[value], e.f.args(value).to_vec());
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
                    let mut results = pack(e, &own.results, &args, HIGH_RESULT - FIRST_FLOAT);
                    // The other bytes were not kept, but a caller may know them to be zero.
                    if node.results[0] == 0xff && self.usage.is_public(index) {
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
                    let mut operands = pack(e, &shape.params, &args, high_param);
                    let types: Vec<Type> =
                        shape.results.iter().map(|result| result.1.ty()).collect();
                    let (op, imm) = match site.callee {
                        Callee::Unknown => (Op::CallIndirect, position.into()),
                        callee => (Op::Call, Inst::pair(self.usage.node(callee) as u32, position)),
                    };
                    operands.extend((op == Op::CallIndirect).then_some(args[TARGET]));
                    let call = e.inst(Inst::new(op, Type::of_results(&types), imm), &operands);
                    let pick = |(i, &ty): (usize, &Type)| match types.len() {
                        1 => call,
                        _ => e.inst(Inst::new(Op::Pick, ty, i as u64), &[call]),
                    };
                    let picks: Vec<Value> = types.iter().enumerate().map(pick).collect();
                    given = unpack(e, &shape.results, &picks, HIGH_RESULT - FIRST_FLOAT);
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

impl Usage<'_> {
    /// Whether code that is not rewritten with it may call function `index`.
    fn is_public(&self, index: usize) -> bool {
        self.nodes[index].is_exported || self.nodes[index].is_taken
    }

    /// The bits that a call reads of each slot.
    fn arguments(&self, site: &Site) -> Vec<u64> {
        let read =
            |slot| if (CHAIN..STACK).contains(&slot) { 0 } else { self.argument(site, slot) };
        (0..STACK + site.words).map(read).collect()
    }

    fn shape_of_function(&self, index: usize) -> Shape {
        let (node, named) = (&self.nodes[index], self.named[index]);
        let mut read = node.params.clone();
        if named.is_some_and(|named| named.is_imitated) {
            read[0] |= 1;
        } else if let Some(named) = named {
            include(&mut read, (0..FLOATS.end).map(|slot| u64::from(named.holds(slot))));
            read[named.integers - 1] = u64::MAX;
        }
        let mut shape = Shape {
            params: parameters(&read, self.is_public(index) || named.is_some()),
            results: results(node.results, self.is_public(index)),
            variadic: None,
            never_returns: !self.program.returns[index],
        };
        shape.variadic = named.map(|_| shape.params.len());
        if self.program.map.entries.main == Some(self.program.functions[index]) {
            let kinds = [Kind::Signed(Type::I32), Kind::Texts, Kind::Texts];
            let count =
                (0..kinds.len()).rfind(|&slot| read[slot] != 0).map_or(0, |slot| slot.max(1) + 1);
            shape.params = Site::assign(&kinds[..count]);
            (shape.results, shape.never_returns) = (vec![(0, kinds[0])], false);
        }
        shape
    }
}
