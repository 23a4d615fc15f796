//! Finds where functions start, from symbols, unwind tables, calls and pointers.
//!
//! Compilers keep data out of x86-64 code, so one linear sweep sees every instruction.

use super::image::{Form, Image, Role};
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// The C runtime's own functions, which the linker adds again.
const START_UP: [&str; 8] = [
    "_start",
    "_dl_relocate_static_pie",
    "deregister_tm_clones",
    "register_tm_clones",
    "__do_global_dtors_aux",
    "frame_dummy",
    "__libc_csu_init",
    "__libc_csu_fini",
];

#[derive(Default)]
pub(super) struct Entries {
    /// Where functions start.
    pub starts: BTreeSet<u64>,
    /// Those of the C runtime.
    pub start_up: FxHashSet<u64>,
    pub main: Option<u64>,
    /// Every address that an instruction computes or that data holds, other than by a call.
    pub taken: BTreeSet<u64>,
    /// Every address of data that anything mentions, each of which ends a jump table.
    pub mentioned: BTreeSet<u64>,
    /// The addresses that are called, or jumped to from another function.
    pub called: FxHashSet<u64>,
    /// The parts that the compiler split off as unlikely to run.
    pub cold: BTreeSet<u64>,
    /// For each 64 bytes of code, a bit for each at which an instruction starts.
    boundaries: FxHashMap<u64, u64>,
}

/// A jump from one unwind entry into another.
struct Crossing {
    from: u64,
    to: u64,
    is_conditional: bool,
}

impl Entries {
    pub fn find(image: &Image<'_>) -> Entries {
        let mut entries = Entries::default();
        let is_code = |address: &u64| image.role(*address) == Role::Code;
        let named: BTreeSet<u64> = image.names.iter().map(|n| n.address).filter(is_code).collect();
        let mut known = named.clone();
        known.extend(image.unwind.iter().map(|entry| entry.range.start));
        let code = image.sections.iter().filter(|section| section.role == Role::Code);
        known.extend(code.map(|section| section.range.start));

        let mut crossings = Vec::new();
        for &start in &known {
            let end = known.range(start + 1..).next().copied().unwrap_or(u64::MAX);
            for inst in image.decoder(start).into_iter().take_while(|inst| inst.ip() < end) {
                *entries.boundaries.entry(inst.ip() / 64).or_default() |= 1 << (inst.ip() % 64);
                entries.note(image, &inst);
                let to = inst.near_branch_target();
                if to != 0 && !inst.is_call_near() && !(start..end).contains(&to) {
                    let is_conditional = inst.flow_control() == FlowControl::ConditionalBranch;
                    crossings.push(Crossing { from: start, to, is_conditional });
                }
            }
        }
        let is_held = |at: &u64| image.role(*at).is_data();
        entries.taken.extend(image.pointers.iter().filter(|p| is_held(p.0)).map(|p| *p.1));
        entries.mentioned.extend(&entries.taken);
        entries.mentioned.extend(image.names.iter().map(|name| name.address));
        entries.find_start_up(image);
        entries.find_cold_parts(image, &crossings);

        let lists = [Role::Constructors, Role::Destructors];
        let listed = image.pointers.iter().filter(|p| lists.contains(&image.role(*p.0)));
        let is_inside = |address: u64| {
            let name = image.names[..image.names.partition_point(|n| n.address < address)].last();
            image.unwind_entry(address).is_some_and(|entry| entry.range.start != address)
                || name.is_some_and(|name| address < name.address + name.size)
        };
        let mut starts: BTreeSet<u64> = entries.called.iter().copied().collect();
        starts.extend(listed.map(|p| *p.1).chain(entries.main));
        starts.extend(image.names.iter().filter(|name| name.is_exported).map(|name| name.address));
        starts.extend(image.unwind.iter().map(|entry| entry.range.start));
        // Without unwind tables, a pointer into code may be a case of a jump table.
        let tables = image.pointers.iter().filter(|p| image.role(*p.0) == Role::Constant);
        let cases: FxHashSet<u64> =
            tables.map(|p| *p.1).filter(|&to| !to.is_multiple_of(16)).collect();
        let is_case = |address: u64| image.form == Form::Fixed && cases.contains(&address);
        let taken = entries.taken.iter().filter(|&&to| entries.is_boundary(to) && !is_case(to));
        starts.extend(named.iter().chain(taken).filter(|&&address| !is_inside(address)));
        starts.retain(|address| is_code(address) && !entries.cold.contains(address));
        entries.called.extend(crossings.iter().map(|crossing| crossing.to));
        entries.starts = starts;
        entries
    }

    pub fn is_boundary(&self, address: u64) -> bool {
        self.boundaries.get(&(address / 64)).is_some_and(|bits| bits >> (address % 64) & 1 != 0)
    }

    fn note(&mut self, image: &Image<'_>, inst: &Instruction) {
        if inst.is_call_near() {
            self.called.insert(image.destination(inst.near_branch_target()));
        } else if inst.is_call_near_indirect() || inst.is_jmp_near_indirect() {
            self.called.extend(image.slot(inst));
        } else {
            self.taken.extend(taken_by(image, inst));
        }
        if inst.is_ip_rel_memory_operand() || !matches!(image.form, Form::Movable | Form::Library) {
            let address = inst.memory_displacement64();
            self.mentioned.extend(image.role(address).is_data().then_some(address));
        }
    }

    fn find_start_up(&mut self, image: &Image<'_>) {
        if image.form == Form::Relocatable {
            self.main = image.names.iter().find(|name| name.text == "main").map(|n| n.address);
            return;
        }

        // `_start` hands `main` to the C library, and in old programs two functions of its own.
        let mut handed = FxHashMap::default();
        for inst in image.decoder(image.entry).into_iter().take(24).filter(|_| image.is_program()) {
            if inst.is_call_near() || inst.is_call_near_indirect() {
                let callee =
                    image.slot(&inst).unwrap_or(image.destination(inst.near_branch_target()));
                if image.import(callee).is_some_and(|(_, name)| name == "__libc_start_main") {
                    self.main = handed.remove(&Register::RDI);
                    self.start_up.extend(handed.into_values().chain([image.entry]));
                }
                break;
            }
            let register = inst.op0_register().full_register();
            handed.extend(taken_by(image, &inst).map(|address| (register, address)));
        }

        let listed = |role| image.pointers.iter().filter(move |p| image.role(*p.0) == role);
        // The runtime's destructor tests a flag, and its constructor follows and only jumps back.
        for (_, &destructor) in listed(Role::Destructors) {
            let opening = image.opening(destructor);
            let follows = |&(_, &constructor): &(&u64, &u64)| {
                (destructor..destructor + 0x60).contains(&constructor)
                    && image.opening(constructor).is_some_and(|inst| {
                        inst.is_jmp_short_or_near() && inst.near_branch_target() < destructor
                    })
            };
            if opening.is_some_and(|inst| inst.code() == iced_x86::Code::Cmp_rm8_imm8)
                && let Some((_, &constructor)) = listed(Role::Constructors).find(follows)
            {
                self.start_up.extend([destructor, constructor]);
            }
        }
        // This one does nothing, and follows `_start`.
        let after = image.unwind.iter().find(|entry| entry.range.start > image.entry);
        let is_idle = |start| image.opening(start).is_some_and(|i| i.mnemonic() == Mnemonic::Ret);
        let idle = after.map(|entry| entry.range.start).filter(|&start| {
            image.form == Form::Fixed && start < image.entry + 0x40 && is_idle(start)
        });
        self.start_up.extend(idle);
        if self.main.is_some() || !image.is_program() {
            let named = image.names.iter().filter(|name| START_UP.contains(&&*name.text));
            self.start_up.extend(named.map(|name| name.address));
        }
    }

    /// A cold part has an unwind entry of its own, but belongs to the one function that jumps to it.
    fn find_cold_parts(&mut self, image: &Image<'_>, crossings: &[Crossing]) {
        let (mut sources, mut returning) =
            (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
        for crossing in crossings {
            match image.unwind_entry(crossing.to) {
                Some(entry) if entry.range.start == crossing.to => {
                    sources.entry(crossing.to).or_default().push(crossing);
                }
                Some(_) => _ = returning.insert(crossing.from),
                None => {}
            }
        }
        for entry in &image.unwind {
            let start = entry.range.start;
            if self.called.contains(&start)
                || image.names_at(start).next().is_some()
                || self.main == Some(start)
            {
                continue;
            }
            let jumps = sources.get(&start).map_or(&[][..], Vec::as_slice);
            let has_one_parent = !jumps.is_empty() && jumps.iter().all(|j| j.from == jumps[0].from);
            let is_odd = jumps.iter().any(|jump| jump.is_conditional && jump.from > start)
                || returning.contains(&start) && jumps.iter().all(|jump| jump.from > start);
            if !entry.starts_bare || has_one_parent && is_odd && !self.taken.contains(&start) {
                self.cold.insert(start);
            }
        }
        let is_cold = |text: &str| text.split('.').skip(1).any(|part| part == "cold");
        let names = image.names.iter().filter(|name| is_cold(&name.text));
        self.cold.extend(names.map(|name| name.address));
    }
}

/// The address that `inst` puts in a register or in memory.
pub(super) fn taken_by(image: &Image<'_>, inst: &Instruction) -> Option<u64> {
    if inst.mnemonic() == Mnemonic::Lea && inst.is_ip_rel_memory_operand() {
        return Some(image.destination(inst.ip_rel_memory_address()));
    }
    let immediate = || (0..inst.op_count()).find_map(|i| immediate_address(image, inst, i));
    image.slot(inst).or_else(immediate)
}

/// The address that operand `index` is, if it is an immediate one.
pub(super) fn immediate_address(image: &Image<'_>, inst: &Instruction, index: u32) -> Option<u64> {
    let is_wide = match inst.op_kind(index) {
        OpKind::Immediate32to64 | OpKind::Immediate64 => true,
        OpKind::Immediate32 => {
            inst.mnemonic() == Mnemonic::Mov && inst.op0_kind() == OpKind::Register
        }
        _ => return None,
    };
    use Mnemonic::{Add, Cmp, Mov, Push, Sub};
    let may_be = is_wide && matches!(inst.mnemonic(), Mov | Push | Cmp | Add | Sub);
    let value = inst.immediate(index);
    ((may_be || image.form != Form::Fixed)
        && image.is_address(inst.ip()..inst.next_ip(), value, false))
    .then(|| image.destination(value))
}
