//! What is known of each call.

use super::emit::origin;
use super::flow::Callee;
use super::image::Role;
use super::libc::{self, Prototype, Rest};
use super::program::Program;
use super::registers::{FLOATS, INTEGERS, RESULTS, STACK};
use crate::unit::Kind;
use phial_ir::{Function, Op, Value};

pub(super) struct Site {
    pub address: u64,
    pub callee: Callee,
    /// The index of the callee's symbol, or one past the last import for a call through a pointer.
    pub node: usize,
    pub prototype: Option<&'static Prototype>,
    pub is_tail: bool,
    /// The slots that a prototype or a format fills, in its order.
    pub typed: Vec<(usize, Kind)>,
    /// Whether there are no other arguments.
    pub is_exact: bool,
    /// The slot of the register that holds an indirect call's target.
    pub target_slot: Option<usize>,
    /// How many words of the stack seem to be arguments; how many surely are; and how many may be.
    pub words: usize,
    pub sure_words: usize,
    pub most_words: usize,
    /// How many words there are below the caller's own return address.
    pub room: usize,
    /// A bit for each register slot that may hold an argument, where nothing says which do.
    pub guessed: u32,
    /// How many of the words on the stack may.
    pub guessed_words: usize,
    /// Whether it says how many vector registers it fills.
    pub counts_vectors: bool,
    /// The results that are used, and not just passed on to the unknown.
    pub used: [bool; RESULTS.len()],
}

impl Site {
    /// The site of a call to a helper.
    pub const NONE: u32 = u32::MAX;

    pub fn new(program: &Program<'_>, address: u64, callee: Callee, is_tail: bool) -> Site {
        let prototype = program.map.prototype(callee);
        Site {
            address,
            callee,
            node: program.symbol(callee).map_or(program.callee_count(), |symbol| symbol as usize),
            prototype,
            is_tail,
            typed: prototype.map(|it| Site::assign(&it.params)).unwrap_or_default(),
            is_exact: prototype.is_some_and(|it| it.rest == Rest::Nothing),
            target_slot: None,
            words: 0,
            sure_words: 0,
            most_words: 0,
            room: 0,
            guessed: 0,
            guessed_words: 0,
            counts_vectors: false,
            used: [false; RESULTS.len()],
        }
    }

    /// The index of the site that `value` is, if it is a call and not to a helper.
    pub fn of(f: &Function, value: Value) -> Option<usize> {
        let index = f[value].second_index();
        (f[value].op == Op::Call && index != Site::NONE).then_some(index as usize)
    }

    /// The index of the function of this file that it calls.
    pub fn function(&self) -> Option<usize> {
        matches!(self.callee, Callee::Local(_)).then_some(self.node)
    }

    /// Each call with the index of its site.
    pub fn all(f: &Function) -> impl Iterator<Item = (Value, usize)> {
        let insts = f.blocks().flat_map(|block| &f[block].insts);
        insts.filter_map(|&value| Some((value, Site::of(f, value)?)))
    }

    /// The slot where the ABI passes each argument.
    pub fn assign(kinds: &[Kind]) -> Vec<(usize, Kind)> {
        let (mut integers, mut floats, mut stack) = (INTEGERS, FLOATS, STACK..);
        let slot = |&kind: &Kind| {
            let register = if kind.ty().is_int() { integers.next() } else { floats.next() };
            Some((register.or_else(|| stack.next())?, kind))
        };
        kinds.iter().filter_map(slot).collect()
    }

    pub fn is_guessed(&self, slot: usize) -> bool {
        slot.checked_sub(STACK)
            .map_or_else(|| self.guessed >> slot & 1 != 0, |word| word < self.guessed_words)
    }

    pub fn kind(&self, slot: usize) -> Option<Kind> {
        self.typed.iter().find(|typed| typed.0 == slot).map(|typed| typed.1)
    }

    /// How many of the typed arguments are on the stack.
    pub fn typed_words(&self) -> usize {
        self.typed.iter().filter(|typed| typed.0 >= STACK).count()
    }
}

/// Types the arguments of the calls whose format is a constant.
pub(super) fn read_formats(program: &Program<'_>, f: &Function, sites: &mut [Site]) {
    for (call, index) in Site::all(f) {
        let Some(prototype) = sites[index].prototype else { continue };
        if let (Rest::Print | Rest::Scan, Some(&(slot, _))) =
            (prototype.rest, sites[index].typed.last())
            && let Some(rest) = format(program, f, sites, f.args(call)[slot], prototype.rest)
        {
            sites[index].typed = Site::assign(&[&prototype.params[..], &rest].concat());
            sites[index].is_exact = true;
        }
    }
}

/// The arguments that the format at the address `value` consumes. A translation has the same ones.
pub(super) fn format(
    program: &Program<'_>,
    f: &Function,
    sites: &[Site],
    value: Value,
    rest: Rest,
) -> Option<Vec<Kind>> {
    const MAX_CHOICES: usize = 32;
    let (mut longest, mut pending, mut seen) = (Vec::new(), vec![value], Vec::new());
    while let Some(value) = pending.pop().map(|value| origin(f, value)) {
        if seen.contains(&value) {
            continue;
        }
        seen.push(value);
        match f[value].op {
            _ if seen.len() > MAX_CHOICES => return None,
            Op::Phi => pending.extend(f.args(value)),
            Op::Select => pending.extend(&f.args(value)[..2]),
            Op::Pick if f[value].imm == 0 => {
                let call = f.args(value)[0];
                let originals = match program.map.import_name(sites[Site::of(f, call)?].callee) {
                    "gettext" => 0..1,
                    "ngettext" => 0..2,
                    "dgettext" | "dcgettext" => 1..2,
                    "dcngettext" => 1..3,
                    _ => return None,
                };
                pending.extend(&f.args(call)[originals]);
            }
            _ => {
                let image = program.map.image;
                let address =
                    program.address(&f[value]).filter(|&a| image.role(a) == Role::Constant)?;
                let text = std::ffi::CStr::from_bytes_until_nul(image.bytes(address)).ok()?;
                let mut kinds = libc::format_arguments(text.to_bytes(), rest)?;
                if kinds.len() > longest.len() {
                    std::mem::swap(&mut kinds, &mut longest);
                }
                longest.starts_with(&kinds).then_some(())?;
            }
        }
    }
    Some(longest)
}
