//! The steps of a Wasm function, as the optimizer takes them.

use super::render::render;
use super::{Error, Exploration, Frame, Homes, Options, Picture, check_size, recording};
use crate::explain::Change;
use crate::{Form, Session};
use phial_decompile::Identifiers;
use phial_ir::{Function, Value};
use phial_passes::{Context, Pass};
use phial_text::{Procedure, Program};
use phial_wasm::Pipeline;
use phial_wasm::trace::{Disassembly, Spectator, Work, trace};
use rustc_hash::FxHashMap;

/// A callee's name is cut after this many characters, as C++ can have thousands.
const MAX_NAME: usize = 48;

impl Exploration {
    /// Follows a function of a module, given as binary or as text, while the module is optimized.
    pub fn of_wasm(input: &[u8], options: &Options) -> Result<Exploration, Error> {
        if options.registers.is_some() {
            return Err(Error::Registers);
        }
        let passes = options.passes.as_deref().map(str::parse).transpose()?;
        let mut tour = Tour::default();
        let origins = trace(input, options.function.as_deref(), options.level, passes, &mut tour)?;
        let Tour { title, source, session, frames, homes, refusal, .. } = tour;
        refusal.map_or(Ok(()), Err)?;
        let numbers: FxHashMap<u32, usize> =
            source.lines.iter().map(|it| it.origin).zip(0..).collect();
        let line_of = |origin| numbers.get(&origins.outermost(origin)?).copied();
        let lines = source.lines.into_iter().map(|line| line.text).collect();
        let program = session.map(|session| session.program).unwrap_or_default();
        render(&title, lines, &line_of, &program, frames, homes)
    }
}

#[derive(Default)]
struct Tour {
    title: String,
    callees: Vec<String>,
    source: Disassembly,
    /// The function's code before the trip at hand.
    latest: Disassembly,
    session: Option<Session>,
    trip: usize,
    frames: Vec<Frame>,
    homes: Homes,
    /// Once it is set, nothing more is recorded.
    refusal: Option<Error>,
}

fn summary(name: &str) -> &'static str {
    Pipeline::known_passes().find(|&(known, _)| known == name).map_or("", |(_, summary)| summary)
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}

impl Tour {
    fn show(&mut self, name: &'static str, summary: &str, code: Disassembly, is_edit: bool) {
        let summary = format!("{summary} ({} → {} bytes)", self.latest.bytes, code.bytes);
        let lines = code.lines.iter().map(|line| (line.text.clone(), line.origin)).collect();
        self.frames.push(Frame::new(name, summary, Picture::Text { lines, is_edit }));
        self.latest = code;
    }
}

impl Spectator for Tour {
    fn begin(&mut self, index: usize, names: Vec<String>, code: Disassembly) {
        self.callees = names.iter().map(|name| shortened(name)).collect();
        self.title = names[index].clone();
        (self.source, self.latest) = (code.clone(), code);
    }

    fn lifted(&mut self, f: &mut Function) {
        if let Err(error) = check_size(f) {
            self.refusal = Some(error);
            return;
        }
        let mut taken = Identifiers::default();
        let given: FxHashMap<u32, &str> =
            self.latest.locals.iter().map(|(i, it)| (*i, &**it)).collect();
        let name = |i| taken.claim(given.get(&i).copied().unwrap_or(&format!("local{i}")));
        let names: Vec<String> = (0..f.vars.len() as u32).map(name).collect();
        let title = shortened(&self.title);
        let procedure = Procedure::new(&title, f.clone(), names.iter().map(String::as_str));
        f.clone_from(&procedure.body);
        self.trip += 1;
        let summary = "read the stack code into basic blocks, with the callees that are inlined";
        self.frames.push(Frame::of_ir("lift", summary, &procedure, self.trip));
        let mut program = Program::from(procedure);
        program.symbols = self.callees.clone();
        self.session = Some(recording(program, 0));
    }

    fn step(&mut self, name: &'static str, f: &mut Function, cx: &mut Context<'_>, work: Work<'_>) {
        let (Some(session), None) = (&mut self.session, &self.refusal) else { return work(f, cx) };
        let change = Pass::named(name).map(Change::Pass);
        match change.or((name == "into-ssa").then_some(Change::Ssa(Form::Pruned))) {
            Some(change) => {
                let stepped = session.step(0, change, cx, |procedure, cx| {
                    work(&mut procedure.body, cx);
                    Ok(())
                });
                self.refusal = stepped.err().map(Error::Core);
                self.frames.extend(Frame::take(session, [name], self.trip));
            }
            None => {
                let procedure = &mut session.program.procedures[0];
                work(&mut procedure.body, cx);
                procedure.name_new_entities();
                self.frames.push(Frame::of_ir(name, summary(name), procedure, self.trip));
            }
        }
        f.clone_from(&session.program.procedures[0].body);
    }

    fn lowered(&mut self, code: Option<(Disassembly, &[(Value, u32)])>) {
        let Some((code, locals)) = code else {
            let lines = self.latest.lines.iter().map(|it| (it.text.clone(), it.origin)).collect();
            let summary =
                "the function keeps its old body, as the new one is larger or past a limit";
            self.frames.push(Frame::new("lower", summary, Picture::Text { lines, is_edit: false }));
            return;
        };
        let homes = locals.iter().map(|&(value, i)| ((self.trip, value), format!("local {i}")));
        self.homes.extend(homes);
        self.show("lower", "leave SSA form, choose locals and write stack code", code, false);
    }

    fn module_pass(&mut self, name: &'static str, code: Option<Disassembly>) {
        match code {
            Some(code) => self.show(name, summary(name), code, true),
            None => self.frames.push(Frame::new(name, summary(name), Picture::Same)),
        }
    }
}
