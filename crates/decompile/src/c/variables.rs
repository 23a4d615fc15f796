//! Leaves SSA form: gives each web of values a C variable, with a type and a name.

use super::Procedure;
use super::fold::Role;
use super::ranges::Range;
use super::syntax::Local;
use super::ty::{Int, Ty};
use crate::Identifiers;
use crate::identifiers::sanitize;
use crate::query::integer;
use phial_ir::Op::*;
use phial_ir::analysis::Groups;
use phial_ir::{Function, PackedOption, PrimaryMap, Table, Value};
use phial_passes::narrow;
use phial_passes::out_of_ssa::{Timeline, Webs};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Variable {
    pub ty: Ty,
    /// The name that it would like, which a number is added to if it is taken.
    pub stem: String,
}

/// The parameters come first.
pub(super) struct Variables {
    pub list: PrimaryMap<Local, Variable>,
    pub homes: Table<Value, PackedOption<Local>>,
}

impl Variables {
    pub fn new(procedure: &Procedure, roles: &Table<Value, Role>, params: &[Ty]) -> Variables {
        let f = &procedure.body.function;
        let mut webs = Webs::new(f, timeline(f, roles));
        webs.coalesce(f);
        let values = f.all_values();
        let pairs: Vec<_> = values.filter_map(|value| Some((webs.web(value)?, value))).collect();
        let members = Groups::new(webs.bound(), &pairs);
        let mut variables =
            Variables { list: PrimaryMap::new(), homes: f.value_table(None.into()) };
        for (index, &ty) in params.iter().enumerate() {
            variables.list.push(Variable { ty, stem: format!("a{}", index + 1) });
        }
        for values in webs.all().map(|web| members.get(web)) {
            let param = values.iter().find(|&&value| f[value].op == Param);
            let local =
                param.map(|&param| Local::from_u32(f[param].index())).unwrap_or_else(|| {
                    let ty =
                        narrowest(procedure, values).map_or(procedure.types[values[0]], Ty::Int);
                    variables.list.push(Variable { ty, stem: stem(f, values, ty).into() })
                });
            let name = |&value: &Value| {
                procedure
                    .body
                    .variable_names
                    .get(f[value].var.expand()?.as_u32() as usize)?
                    .as_ref()
            };
            if let Some(name) = param.into_iter().chain(values).find_map(name) {
                variables.list[local].stem = sanitize(name);
            }
            values.iter().for_each(|&value| variables.homes[value] = local.into());
        }
        variables
    }

    /// Names the variables in the given order, avoiding the names of the file.
    pub fn names(
        &self,
        order: impl Iterator<Item = Local>,
        file: &Identifiers,
    ) -> Table<Local, String> {
        let mut names = Table::new(self.list.len(), String::new());
        let (mut taken, mut counts) = (FxHashSet::default(), FxHashMap::<&str, usize>::default());
        for local in order {
            let stem = self.list[local].stem.as_str();
            let letters: &[&str] = match stem {
                "i" => &["i", "j", "k"],
                "p" => &["p", "q", "r"],
                "x" => &["x", "y", "z"],
                "v" => &[],
                _ => &[stem],
            };
            let count = counts.entry(stem).or_default();
            while names[local].is_empty() {
                *count += 1;
                let joint = if stem.ends_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
                let name =
                    letters.get(*count - 1).map_or(format!("{stem}{joint}{count}"), |&l| l.into());
                if !file.contains(&name) && taken.insert(name.clone()) {
                    names[local] = name;
                }
            }
        }
        names
    }
}

fn timeline(f: &Function, roles: &Table<Value, Role>) -> Timeline {
    let (mut timeline, mut operands) = (Timeline::new(f), Vec::new());
    for block in f.blocks() {
        timeline.block(f, |timeline| {
            let roots =
                f[block].insts.iter().filter(|&&v| roles[v] != Role::Inline && f[v].op != Param);
            for &root in roots {
                operands.extend_from_slice(f.args(root));
                while let Some(operand) = operands.pop() {
                    match roles[operand] {
                        Role::Inline => operands.extend_from_slice(f.args(operand)),
                        _ => timeline.read(operand),
                    }
                }
                if roles[root] == Role::Variable {
                    timeline.write(root);
                }
            }
        });
    }
    timeline
}

/// A type narrower than the IR's, if every value was made from one of that size and fits it.
fn narrowest(procedure: &Procedure, values: &[Value]) -> Option<Int> {
    let f = &procedure.body.function;
    let source = |value: Value| match (narrow(f[value].op), f.args(value)) {
        (I64ExtendI32S | I64ExtendI32U | I64Extend32S, &[x]) => {
            Some(Ty::accessed(f[x].op).map_or(4, Ty::size))
        }
        (I32Extend8S, _) => Some(1),
        (I32Extend16S, _) => Some(2),
        (I32And, &[_, mask]) if integer(f, mask) == Some(0xff) => Some(1),
        (op, _) => Ty::accessed(op).map(Ty::size),
    };
    let mut sources =
        values.iter().filter(|&&value| f[value].op != Phi).map(|&value| source(value));
    let bytes = sources.try_fold(0, |most, bytes| Some(bytes?.max(most)))?;
    if bytes == 0 || bytes >= procedure.types[values[0]].int()?.bytes.into() {
        return None;
    }
    let range = values.iter().map(|&value| procedure.ranges.of[value]).reduce(Range::union)?;
    let is_signed = !range.within(Range::unsigned(8 * bytes));
    (!is_signed || range.within(Range::signed(8 * bytes)))
        .then_some(Int { bytes: bytes as u8, is_signed })
}

/// The letter that C programs use for such a variable.
fn stem(f: &Function, values: &[Value], ty: Ty) -> &'static str {
    let counts = |&value: &Value| match (narrow(f[value].op), f.args(value)) {
        (I32Add | I32Sub, &[x, by]) => {
            f[x].op == Phi && f.args(x).contains(&value) && integer(f, by).is_some()
        }
        _ => false,
    };
    match ty {
        Ty::TEXT => "s",
        Ty::Pointer(_) => "p",
        Ty::Float(_) => "x",
        Ty::Int(Int { bytes: 1, .. }) => "c",
        Ty::Int(_) if values.iter().any(counts) => "i",
        _ => "v",
    }
}
