//! Which registers each callee takes, overwrites and gives, by liveness across the whole listing.
//!
//! A function takes the registers that are live at its start. It gives the one that its `RET` names,
//! and any other that it writes and a caller goes on to read. An unknown callee may read and write
//! those of `R0` to `R3` that the listing uses, and the flags.

use super::layout::Layout;
use super::syntax::*;
use phial_ir::analysis::spread_to_callers;

const SCRATCH: Registers = 0b1111;
const FLAGS: Registers = 1 << LEFT | 1 << RIGHT;

/// The numbers of the registers in a set, lowest first.
pub(super) fn numbers(set: Registers) -> impl Iterator<Item = u8> {
    (0..=RESULT).filter(move |number| set >> number & 1 == 1)
}

/// A set of each kind for each callee.
pub(super) struct Interfaces {
    pub inputs: Vec<Registers>,
    pub clobbers: Vec<Registers>,
    pub outputs: Vec<Registers>,
    /// Where a function's `RET x` puts `x`: the register that they all name, or else `R0`.
    pub returned: Vec<Option<u8>>,
}

/// What the writes of an instruction read before they write it, and what they write.
fn use_and_def(instruction: &Instruction<'_>) -> (Registers, Registers) {
    instruction.writes.iter().fold((0, 0), |(uses, defs), (to, from)| match to[..] {
        [Term::Register(number, 64)] => (uses | mentions(from) & !defs, defs | 1 << number),
        [Term::Register(number, _)] => {
            (uses | (mentions(from) | 1 << number) & !defs, defs | 1 << number)
        }
        _ => (uses | (mentions(to) | mentions(from)) & !defs, defs),
    })
}

impl Interfaces {
    pub fn new(layout: &Layout<'_>) -> Interfaces {
        let count = layout.callees.len();
        let operands = layout.nodes.iter().flat_map(|node| node.instruction.operands());
        let scratch = operands.fold(0, |all, operand| all | mentions(operand)) & SCRATCH;
        let (mut returned, mut clobbers) = (vec![None; count], vec![0; count]);
        for node in &layout.nodes {
            clobbers[node.function] |= use_and_def(&node.instruction).1;
            if let Control::Return(Some(operand)) = &node.instruction.control {
                let named = if let [Term::Register(number, 64)] = operand[..] { number } else { 0 };
                let all = &mut returned[node.function];
                *all = Some(if all.is_none_or(|all| all == named) { named } else { 0 });
            }
        }
        let mut outputs: Vec<_> = returned.iter().map(|r| r.map_or(0, |r| 1 << r)).collect();
        spread_to_callers(&mut outputs, layout.tail_calls.iter().copied(), |a, b| a | b);
        for (index, callee) in layout.callees.iter().enumerate() {
            clobbers[index] |= match callee.listed {
                _ if index < layout.own => outputs[index],
                Some(_) => 1 << RESULT,
                None => scratch | FLAGS,
            };
        }
        let calls = layout
            .nodes
            .iter()
            .filter(|node| matches!(node.instruction.control, Control::Call(..)));
        let calls = calls.map(|node| (node.function, node.target));
        spread_to_callers(&mut clobbers, calls, |a, b| a | b);

        let mut interfaces = Interfaces { inputs: vec![0; count], clobbers, outputs, returned };
        interfaces.solve(layout, !0);
        // What a callee leaves in R1 to R3 is not meant for an unknown one that follows.
        for (index, callee) in layout.callees.iter().enumerate().skip(layout.own) {
            interfaces.inputs[index] = if callee.listed.is_some() { 0 } else { scratch };
        }
        interfaces.solve(layout, 1);
        interfaces
    }

    /// Grows the inputs and outputs to a fixed point. Only `gainable` outputs are added.
    fn solve(&mut self, layout: &Layout<'_>, gainable: Registers) {
        // Who must be looked at again when a node's live-in set grows, or a function's outputs do.
        let mut readers = vec![Vec::new(); layout.nodes.len()];
        let mut returns = vec![Vec::new(); layout.callees.len()];
        for (at, node) in layout.nodes.iter().enumerate() {
            layout.successors(at).for_each(|next| readers[next].push(at));
            match node.instruction.control {
                Control::Call(..) if node.target < layout.own => {
                    readers[layout.callees[node.target].nodes.start].push(at);
                }
                Control::Return(_) => returns[node.function].push(at),
                _ => {}
            }
        }
        let mut live_in = vec![0; layout.nodes.len()];
        let mut pending: Vec<usize> = (0..layout.nodes.len()).collect();
        while let Some(at) = pending.pop() {
            let (node, callee) = (&layout.nodes[at], layout.nodes[at].target);
            let (uses, defs) = use_and_def(&node.instruction);
            let mut live =
                uses | layout.successors(at).fold(0, |all, next| all | live_in[next]) & !defs;
            match &node.instruction.control {
                Control::Return(operand) => {
                    let set = self.returned[node.function].filter(|_| operand.is_some());
                    live = self.outputs[node.function] & !set.map_or(0, |number| 1 << number);
                }
                Control::Call(..) => {
                    let gained = live & self.clobbers[callee] & gainable & !self.outputs[callee];
                    if gained != 0 {
                        self.outputs[callee] |= gained;
                        pending.extend(&returns[callee]);
                    }
                    live = live & !self.clobbers[callee] | self.inputs[callee];
                }
                _ => {}
            }
            live |= node.instruction.controls().fold(0, |all, operand| all | mentions(operand));
            if live != live_in[at] {
                live_in[at] = live;
                pending.extend(&readers[at]);
                if at == layout.callees[node.function].nodes.start {
                    self.inputs[node.function] = live;
                }
            }
        }
    }
}
