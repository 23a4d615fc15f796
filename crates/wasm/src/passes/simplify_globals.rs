//! Makes constants of the globals that nothing writes, and drops the writes that nothing reads.
//!
//! ```text
//! (global $size (mut i32) (i32.const 8))        (global $size i32 (i32.const 8))
//! global.get $size  global.set $unread          i32.const 8  drop
//! ```

use crate::Options;
use crate::code::{Code, Instr, Role};
use crate::limits::MAX_BODY_SIZE;
use crate::module::Module;
use phial_ir::{IndexKind, Op};

/// The bytes of a read, and those of a definition besides its value.
const READ_BYTES: usize = 2;
const DEFINITION_BYTES: usize = 3;

pub(super) fn run(module: &mut Module<'_>, options: &Options) {
    let mut reads = vec![0; module.globals.len()];
    let mut written = vec![false; module.globals.len()];
    for r in module.mentions(IndexKind::Global) {
        match r.role {
            Role::Of(Op::GlobalSet) => written[r.index as usize] = true,
            _ => reads[r.index as usize] += 1,
        }
    }
    let external = module.external(IndexKind::Global);
    let favours_size = options.level.favours_size();
    // What takes the place of every instruction that names each global.
    let mut substitutes: Vec<Option<Instr<'_>>> = vec![None; module.globals.len()];
    for (i, global) in module.globals.iter_mut().enumerate() {
        global.ty.mutable &= written[i] || external[i];
        if written[i] && reads[i] == 0 && !external[i] {
            substitutes[i] = Some(Instr::Drop);
        } else if let Some(init) = global
            .init
            .as_ref()
            .filter(|it| !global.ty.mutable && reads[i] > 0 && it.refs.is_empty())
        {
            let definition = if external[i] { 0 } else { DEFINITION_BYTES + init.bytes.len() };
            if !favours_size || reads[i] * init.bytes.len() <= reads[i] * READ_BYTES + definition {
                substitutes[i] = init.number().map(Instr::Op);
            }
        }
    }
    if substitutes.iter().any(Option::is_some) {
        module.rewrite_bodies(|code| substituted(code, &substitutes));
    }
}

fn substituted(code: &Code, substitutes: &[Option<Instr<'_>>]) -> Option<Code> {
    let mut splice = code.splice();
    for r in code.mentions(IndexKind::Global) {
        if let Some(instr) = substitutes[r.index as usize] {
            splice.replace(code.instruction(r)).instr(instr);
        }
    }
    splice.finish().filter(|code| code.bytes.len() <= MAX_BODY_SIZE)
}
