//! Checks that a function is well formed.

use crate::analysis::DomTree;
use crate::{Block, Edge, Function, Op, Table, Type, Value};

/// The first rule that a function breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in {block}: {message}")]
pub struct VerifyError {
    /// Where the fault is.
    pub block: Block,
    /// What is wrong there.
    pub message: String,
}

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

/// Checks the shape of each block, both ends of each edge, the operand types, and that every
/// definition dominates its uses. Subtyping of references is left to the Wasm validator.
pub fn verify(f: &Function) -> Result<(), VerifyError> {
    let at = |block| move |message| VerifyError { block, message };
    let mut places = f.value_table(None);
    for block in f.blocks() {
        check_shape(f, block, &mut places).map_err(at(block))?;
    }
    let doms = DomTree::new(f);
    for block in f.blocks() {
        for value in f.values(block) {
            check_types(f, value)
                .and_then(|()| check_dominance(f, &doms, &places, value))
                .map_err(|cause| at(block)(format!("`{}`: {cause}", f.display_inst(value))))?;
        }
    }
    Ok(())
}

/// The block and position of each value that is in a block.
type Places = Table<Value, Option<(Block, usize)>>;

fn check_shape(f: &Function, block: Block, places: &mut Places) -> Result<(), String> {
    let data = &f[block];
    require!(!data.insts.is_empty(), "the block has no terminator");
    require!(block != Block::ENTRY || f.preds(block).is_empty(), "the entry has a predecessor");
    let last = data.phis.len() + data.insts.len() - 1;
    for (position, value) in f.values(block).enumerate() {
        let op = f[value].op;
        require!(places[value].replace((block, position)).is_none(), "{value} is placed twice");
        require!(!matches!(op, Op::Nop | Op::Alias), "{value} was removed but is still placed");
        require!(
            (op == Op::Phi) == (position < data.phis.len()),
            "{value} is among the wrong kind"
        );
        require!(op.is_terminator() || position != last, "the block has no terminator");
        require!(!op.is_terminator() || position == last, "{value} ends the block too early");
        require!(op != Op::Param || block == Block::ENTRY, "parameter {value} is not in the entry");
        require!(
            op != Op::Incoming || position == data.phis.len() + f[value].imm as usize,
            "{value} is not at the start of its block"
        );
        require!(
            op != Op::Phi || f.args(value).len() == f.preds(block).len(),
            "phi {value} needs one operand for each predecessor"
        );
    }
    for (here, there) in
        [(Function::succs as Ends, Function::preds as Ends), (Function::preds, Function::succs)]
    {
        for (index, edge) in here(f, block).iter().enumerate() {
            let mirror = there(f, edge.block).get(edge.index as usize);
            let expected = Edge { block, index: index as u32 };
            require!(mirror == Some(&expected), "the edge with {} has no other end", edge.block);
        }
    }
    let (terminator, count) = (&f[f.terminator(block)], f.succs(block).len());
    let fits = match terminator.op {
        Op::Jump => count == 1,
        Op::Branch | Op::BrOnNull | Op::BrOnNonNull | Op::BrOnCast | Op::BrOnCastFail => count == 2,
        Op::Switch => f.case_tables.get(terminator.imm as usize).is_some_and(|cases| {
            !cases.is_empty() && cases.iter().all(|&case| (case as usize) < count)
        }),
        op => op.first_pad().map_or(count == 0, |first| count >= first),
    };
    require!(fits, "{} cannot have {count} successors", terminator.op);
    Ok(())
}

/// The edges on one side of a block.
type Ends = for<'a> fn(&'a Function, Block) -> &'a [Edge];

fn check_types(f: &Function, value: Value) -> Result<(), String> {
    let (inst, args) = (&f[value], f.args(value));
    let info = inst.op.info();
    let fits = |actual: Type, expected: Type| {
        expected == Type::ANY
            || actual == expected
            || (actual.is_reference() && expected.is_reference())
    };
    require!(inst.ty != Type::ANY && fits(inst.ty, info.result), "the result type is wrong");
    let declared = if inst.op == Op::Return { Some(&f.results[..]) } else { info.params };
    require!(declared.is_none_or(|d| d.len() == args.len()), "the number of operands is wrong");
    if matches!(inst.op, Op::GetVar | Op::SetVar) {
        require!(f.vars.is_valid(inst.variable()), "the variable is not declared");
    }
    for (i, &arg) in args.iter().enumerate() {
        require!(arg.as_u32() < f.value_count() as u32, "{arg} belongs to another function");
        let expected = match inst.op {
            Op::Phi | Op::Copy => inst.ty,
            Op::Select if i < 2 => inst.ty,
            Op::SetVar => f.vars[inst.variable()],
            _ => declared.map_or(Type::ANY, |types| types[i]),
        };
        let ty = f[arg].ty;
        require!(ty.is_tuple() == (inst.op == Op::Pick) && ty != Type::VOID, "{arg} is {ty}");
        require!(fits(ty, expected), "{arg} is {ty}, not {expected}");
        require!(inst.op != Op::Branch || ty.is_int(), "{arg} is {ty}, not an integer");
    }
    Ok(())
}

fn check_dominance(
    f: &Function,
    doms: &DomTree,
    places: &Places,
    value: Value,
) -> Result<(), String> {
    let (block, position) = places[value].expect("the value was found in a block");
    for (i, &arg) in f.args(value).iter().enumerate() {
        let Some((home, defined)) = places[arg] else {
            return Err(format!("{arg} is in no block"));
        };
        let (user, used) = match f[value].op {
            Op::Phi => (f.preds(block)[i].block, usize::MAX),
            _ => (block, position),
        };
        let reaches = if home == user { defined < used } else { doms.dominates(home, user) };
        require!(reaches || !doms.is_reachable(user), "{arg} does not dominate this use");
    }
    Ok(())
}
