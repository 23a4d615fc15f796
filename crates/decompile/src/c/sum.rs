//! An integer seen as a sum of scaled terms, however the compiler spelt it in shifts and additions.

use crate::query::{integer, width};
use phial_ir::Op::*;
use phial_ir::{Function, Value};
use phial_passes::narrow;
use smallvec::{SmallVec, smallvec};

/// At most this many operators are opened.
const MAX_STEPS: usize = 12;

/// `constant + scale * term + ...`, wrapping at the width of the value.
#[derive(Clone, Debug, Default)]
pub(super) struct Sum {
    pub terms: SmallVec<[(Value, i64); 4]>,
    pub constant: i64,
}

impl Sum {
    /// Takes `value` apart, but only through the values that `opens` allows.
    pub fn of(f: &Function, value: Value, opens: impl Fn(Value) -> bool) -> Sum {
        let (mut sum, bits, mut steps) = (Sum::default(), width(f[value].ty), 0..MAX_STEPS);
        let mut pending: SmallVec<[(Value, i64); 8]> = smallvec![(value, 1)];
        while let Some((value, scale)) = pending.pop() {
            if let Some(c) = integer(f, value) {
                sum.constant = sum.constant.wrapping_add(c.wrapping_mul(scale));
                continue;
            }
            let parts: SmallVec<[(Value, i64); 2]> = match (narrow(f[value].op), f.args(value)) {
                (I32Add, &[a, b]) => smallvec![(b, 1), (a, 1)],
                (I32Sub, &[a, b]) => smallvec![(b, -1), (a, 1)],
                (I32Mul, &[a, b]) if let Some(c) = integer(f, b) => smallvec![(a, c)],
                (I32Shl, &[a, b]) if let Some(c) = integer(f, b) => {
                    smallvec![(a, 1 << (c as u32 % bits))]
                }
                _ => smallvec![],
            };
            if !parts.is_empty() && opens(value) && steps.next().is_some() {
                pending.extend(parts.into_iter().map(|(part, by)| (part, scale.wrapping_mul(by))));
            } else if let Some(term) = sum.terms.iter_mut().find(|term| term.0 == value) {
                term.1 = term.1.wrapping_add(scale);
            } else {
                sum.terms.push((value, scale));
            }
        }
        let extend = |n: i64| n << (64 - bits) >> (64 - bits);
        sum.constant = extend(sum.constant);
        sum.terms.iter_mut().for_each(|term| term.1 = extend(term.1));
        sum
    }

    pub fn plus(mut self, by: i64) -> Sum {
        self.constant = self.constant.wrapping_add(by);
        self
    }

    /// `self - other`, if that is a constant.
    pub fn distance_from(&self, other: &Sum) -> Option<i64> {
        let is_alike = self.terms.len() == other.terms.len()
            && self.terms.iter().all(|term| other.terms.contains(term));
        is_alike.then(|| self.constant.wrapping_sub(other.constant))
    }

    /// The address of a load or a store, with its static offset.
    pub fn address(f: &Function, access: Value, opens: impl Fn(Value) -> bool) -> Sum {
        let mut sum = Sum::of(f, f.args(access)[0], opens);
        sum.constant = sum.constant.wrapping_add(f[access].imm as i64);
        sum
    }
}

pub(super) fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
