//! Measures how much of a generated module runs.
//!
//! Each straight run of instructions gets a probe, an imported global that it sets just before its
//! last instruction. So a run that traps halfway counts as not run.

use anyhow::Result;
use wasm_encoder::CodeSection;
use wasm_encoder::reencode::{Error, Reencode};
use wasmparser::{FunctionBody, Operator};

use super::host::lacks_value;
use super::trace::Engines;
use crate::rewrite;

/// Instructions that ran, and all instructions.
#[derive(Clone, Copy, Default)]
pub struct Coverage {
    /// Those that ran at least once.
    pub executed: usize,
    /// All of them.
    pub total: usize,
}

impl Coverage {
    /// The share that ran.
    pub fn percent(self) -> f64 {
        100.0 * self.executed as f64 / self.total as f64
    }
}

/// Runs `module` as the fuzzer does, and counts its instructions.
pub fn measure(module: &[u8], engines: &mut Engines) -> Result<Coverage> {
    let bodies = rewrite::operators(module)?;
    let runs = bodies.iter().flat_map(|body| body.split_inclusive(ends_run));
    let lengths: Vec<usize> = runs.map(<[_]>::len).collect();
    let names: Vec<_> = (0..lengths.len()).map(|index| format!("probe{index}")).collect();
    let probed = rewrite::reencode(&mut Probes(0), &rewrite::prepend_globals(module, &names)?)?;
    let trace = match engines.trace(&probed, &probed) {
        Err(error) if lacks_value(&error) => Vec::new(),
        trace => trace?,
    };
    let last_state = trace.iter().rfind(|line| line.contains("probe0=")).map_or("", |line| line);
    let ran = |(name, _): &(&String, _)| last_state.contains(&format!(" {name}=I32({MARK})"));
    let executed = names.iter().zip(&lengths).filter(ran).map(|(_, length)| length).sum();
    Ok(Coverage { executed, total: lengths.iter().sum() })
}

/// What a probe is set to.
const MARK: i32 = 0x5eed;

fn ends_run(operator: &Operator) -> bool {
    use Operator::*;
    matches!(
        operator,
        Unreachable
            | If { .. }
            | Else
            | End
            | Return
            | Br { .. }
            | BrIf { .. }
            | BrTable { .. }
            | BrOnNull { .. }
            | BrOnNonNull { .. }
            | BrOnCast { .. }
            | BrOnCastFail { .. }
            | Call { .. }
            | CallIndirect { .. }
            | CallRef { .. }
            | ReturnCall { .. }
            | ReturnCallIndirect { .. }
            | ReturnCallRef { .. }
            | Throw { .. }
            | ThrowRef
            | Rethrow { .. }
            | Catch { .. }
            | CatchAll
            | Delegate { .. }
    )
}

/// Inserts the probes; holds the next one's number.
struct Probes(u32);

impl Reencode for Probes {
    type Error = std::convert::Infallible;

    fn parse_function_body(
        &mut self,
        code: &mut CodeSection,
        body: FunctionBody,
    ) -> Result<(), Error> {
        let mut function = self.new_function_with_parsed_locals(&body)?;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            if ends_run(&operator) {
                function.instructions().i32_const(MARK).global_set(self.0);
                self.0 += 1;
            }
            function.instruction(&self.instruction(operator)?);
        }
        code.function(&function);
        Ok(())
    }
}
