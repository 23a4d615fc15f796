//! A function on its way to C, with what is known of its values and of its calls.

use super::members::Layout;
use super::ranges::Ranges;
use super::ty::Ty;
use crate::unit::{Body, Kind, Signature, Symbol, Unit};
use phial_ir::analysis::DomTree;
use phial_ir::{Op, Table, Type, Value};
use phial_passes::narrow;

/// A function that has a body, in SSA form.
pub(super) struct Procedure {
    pub symbol: Symbol,
    pub body: Body,
    pub ranges: Ranges,
    /// Whether some user of a value would see a change in the bits above its lowest byte.
    pub needs_sign: Table<Value, bool>,
    /// Whether a bitwise operator uses a value.
    pub joins_bits: Table<Value, bool>,
    /// These are filled in by [`super::Program::new`].
    pub types: Table<Value, Ty>,
    pub frame: Vec<Layout>,
}

impl Procedure {
    pub fn new(symbol: Symbol, body: Body, unit: &Unit) -> Procedure {
        use Op::*;
        let f = &body.function;
        let (mut needs_sign, mut joins_bits) = (f.value_table(false), f.value_table(false));
        for user in f.all_values() {
            let op = narrow(f[user].op);
            for &arg in f.args(user) {
                needs_sign[arg] |= !matches!(
                    op,
                    Branch | Phi | I32Extend8S | I32Store8 | I64Store8 | I32Eq | I32Ne | I32Eqz
                );
                joins_bits[arg] |= matches!(op, I32And | I32Or | I32Xor);
            }
        }
        let ranges = Ranges::new(f, &DomTree::new(f), unit);
        Procedure {
            symbol,
            body,
            ranges,
            needs_sign,
            joins_bits,
            types: Table::default(),
            frame: Vec::new(),
        }
    }

    fn site(&self, call: Value) -> Option<&Signature> {
        let inst = &self.body.function[call];
        self.body
            .sites
            .get(if inst.op == Op::Call { inst.second_index() } else { inst.index() } as usize)
    }

    /// The signature of the function that a call names, or else of its site.
    pub fn signature<'a>(&'a self, unit: &'a Unit, call: Value) -> &'a Signature {
        let inst = &self.body.function[call];
        let declared =
            (inst.op == Op::Call).then(|| unit.symbols[Symbol::from_u32(inst.index())].signature());
        declared.flatten().or(self.site(call)).expect("a call has a signature")
    }

    /// Whether a copy of a string would serve as well as an operand of a call.
    pub fn only_reads(&self, unit: &Unit, call: Value, index: usize) -> bool {
        let (inst, signature) = (&self.body.function[call], self.signature(unit, call));
        // A translation may be the message itself, but no caller measures the distance.
        let translates = inst.op == Op::Call
            && unit.symbols[Symbol::from_u32(inst.index())].name.ends_with("gettext");
        let hands_back = signature.params.contains(&Kind::Texts)
            || signature
                .results
                .iter()
                .any(|kind| matches!(kind, Kind::Chars | Kind::Text | Kind::Plain(Type::I64)));
        self.argument(unit, call, index) == Some(Kind::Text)
            && (translates || !hands_back || signature.variadic.is_some())
    }

    /// What is known of an operand of a call; nothing of an indirect call's target.
    pub fn argument(&self, unit: &Unit, call: Value, index: usize) -> Option<Kind> {
        let (f, signature) = (&self.body.function, self.signature(unit, call));

        let known =
            signature.fixed().get(index).or_else(|| self.site(call)?.params.get(index)).copied();
        known.or((f[call].op == Op::Call).then(|| Kind::Plain(f[f.args(call)[index]].ty)))
    }
}
