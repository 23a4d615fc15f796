//! Turns the bits that are live at the ends of functions and calls into signatures.

use super::{Results, Usage, include, results_by_site};
use crate::unit::{Kind, Signature};
use crate::x86::Refusal;
use crate::x86::flow::Callee;
use crate::x86::frame::Lifted;
use crate::x86::registers::*;
use crate::x86::site::Site;
use phial_ir::Type;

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
    pub(super) usage: Usage<'a>,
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
fn results(mut read: Results, used: [bool; RESULTS.len()], must_match: bool) -> Vec<(usize, Kind)> {
    if must_match
        && (read[SECOND_INTEGER] | read[SECOND_FLOAT] != 0
            || read[INTEGER] != 0 && read[FLOAT] != 0)
    {
        let worth = |pair: &[usize; 2]| {
            pair.map(|r| 4 * u8::from(used[r]) + u8::from(read[r] != 0)).iter().sum::<u8>()
        };
        let pairs = [[FLOAT, SECOND_FLOAT], [INTEGER, FLOAT], [INTEGER, SECOND_INTEGER]];
        let pair = pairs.into_iter().max_by_key(worth).unwrap_or_default();
        read = std::array::from_fn(|result| if pair.contains(&result) { u64::MAX } else { 0 });
    }
    let high = |result: usize| if result == FLOAT { read[HIGH_RESULT] } else { 0 };
    let kind = |r: usize| if r < FLOAT { integer(read[r]) } else { float(read[r], high(r)) };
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
    pub fn new(mut usage: Usage<'a>, functions: &[Result<Lifted, Refusal>]) -> Shapes<'a> {
        // Of a callee whose code we lack, the calls say what it takes.
        let mut passed = vec![Vec::new(); usage.nodes.len()];
        let mut is_variadic = vec![false; usage.nodes.len()];
        for site in functions.iter().flatten().flat_map(|lifted| &lifted.sites) {
            let callee = site.node;
            if usage.is_lifted.get(callee) != Some(&true) && site.prototype.is_none() {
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
                let place = |kind: Kind| (if kind.ty().is_int() { INTEGER } else { FLOAT }, kind);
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
                results: results(usage.nodes[index].results, usage.nodes[index].used, true),
                variadic,
                never_returns,
            }
        };
        let shapes: Vec<Shape> = passed.into_iter().enumerate().map(shape).collect();
        // What a function cannot return, it does not ask of its own calls.
        for (node, shape) in usage.nodes.iter_mut().zip(&shapes).take(functions.len()) {
            let lost =
                (0..HIGH_RESULT).filter(|&result| shape.results.iter().all(|r| r.0 != result));
            lost.for_each(|result| node.results[result] = 0);
        }
        Shapes { shapes, usage }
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
        self.is_called(self.usage.pointer())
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

    /// What a call passes and gets, if these bits of its results are `wanted`.
    pub(super) fn of_call(&self, site: &Site, wanted: Results) -> Shape {
        let passed = || parameters(&self.usage.arguments(site), true);
        if site.callee == Callee::Unknown {
            let params = passed();
            let has_floats = params.iter().any(|param| FLOATS.contains(&param.0));
            let is_whole = params.iter().all(|param| param.1.ty() != Type::F32);
            let variadic = (site.counts_vectors && has_floats && is_whole).then_some(1);
            return Shape {
                params,
                results: results(wanted, site.used, true),
                variadic,
                never_returns: false,
            };
        }
        let mut shape = self.shapes[site.node].clone();
        if shape.variadic.is_some() {
            let more = if site.is_exact { site.typed.clone() } else { passed() };
            let named = shape.params.clone();
            shape
                .params
                .extend(more.into_iter().filter(|more| named.iter().all(|n| n.0 != more.0)));
        }
        shape
    }
}

impl Usage<'_> {
    /// Whether code that is not rewritten with it may call function `index`.
    pub(super) fn is_public(&self, index: usize) -> bool {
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
            results: results(node.results, node.used, self.is_public(index)),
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
