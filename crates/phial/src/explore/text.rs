//! The steps of three-address text and of machine code, which both go through a [`Session`].

use super::render::render;
use super::{Error, Exploration, Frame, Homes, Options, Picture, check_size, recording};
use crate::{Form, Schedule, Session};
use phial_decompile::Format;
use phial_ir::EntityRef;
use phial_passes::unsplittable_terminator;
use phial_text::Program;

impl Exploration {
    /// Follows a function of three-address text.
    pub fn of_text(source: &str, options: &Options) -> Result<Exploration, Error> {
        let program = Program::parse(source).map_err(crate::Error::Text)?;
        let index = match &options.function {
            Some(name) => program.find(name).map_err(crate::Error::Text)?,
            None => program.main().unwrap_or(0),
        };
        let mut session = recording(program, index);
        let mut frames = run(&mut session, ("parse", "read the text into basic blocks"), options)?;
        if let Some(registers) = options.registers {
            session.allocate_registers(registers)?;
            frames.extend(Frame::take(&mut session, ["regalloc"], 0));
        }

        let source = phial_text::with_line_feeds(source);
        let ends: Vec<usize> = source.match_indices('\n').map(|(offset, _)| offset).collect();
        let line_of = |origin: u32| {
            let offset = origin.checked_sub(1)? as usize;
            Some(ends.partition_point(|&end| end < offset))
        };
        let lines = source.trim_start_matches('\u{feff}').lines();
        let lines = lines.map(|line| line.trim_end().replace('\t', "    ")).collect();
        let title = session.program.procedures[index].title();
        render(title, lines, &line_of, &session.program, frames, Homes::default())
    }

    /// Follows a function of a register listing or of an x86-64 ELF file, and ends with its C. A
    /// module goes to [`Exploration::of_wasm`].
    pub fn of_code(input: &[u8], format: Format, options: &Options) -> Result<Exploration, Error> {
        if format == Format::Wasm {
            return Exploration::of_wasm(input, options);
        }
        if options.registers.is_some() {
            return Err(Error::Registers);
        }
        let wanted = options.function.as_deref().or((format == Format::Elf).then_some("main"));
        let mut functions = phial_decompile::lift(input, format, wanted)?;
        let main = functions.iter().position(|function| function.name == "main");
        let code = functions.swap_remove(main.unwrap_or(0));
        let (title, lines) = (code.name.clone(), code.instructions.clone());
        let registers: Vec<_> = code.variables.iter().map(|it| it.register.clone()).collect();
        let mut session = recording(crate::show::program_of(vec![code]), 0);
        let lift = ("lift", "translate each instruction, with a variable for each register");
        let mut frames = run(&mut session, lift, options)?;

        // A value's home is the register that the machine code had it in.
        let mut homes = Homes::default();
        for frame in &frames {
            let Picture::Ir(ir) = &frame.picture else { continue };
            let f = &ir.procedure.body;
            homes.extend(f.blocks().flat_map(|block| f.values(block)).filter_map(|value| {
                Some(((0, value), registers.get(f[value].var.expand()?.index())?.clone()?))
            }));
        }

        let mut only = phial_decompile::Options::default();
        (only.format, only.function) = (Some(format), Some(wanted.unwrap_or(&title).into()));
        frames.push(decompiled(input, &only)?);
        let line_of = |origin: u32| Some(origin.checked_sub(1)? as usize);
        render(&title, lines, &line_of, &session.program, frames, homes)
    }
}

/// Builds SSA form and runs the passes. `first` is the name and the summary of what made the IR.
fn run(
    session: &mut Session,
    first: (&'static str, &str),
    options: &Options,
) -> Result<Vec<Frame>, Error> {
    let procedure = &session.program.procedures[session.functions().start];
    check_size(&procedure.body)?;
    let mut frames = vec![Frame::of_ir(first.0, first.1, procedure, 0)];
    let stays = options.registers.is_some() || unsplittable_terminator(&procedure.body).is_some();
    let schedule: Schedule = match &options.passes {
        Some(list) => list.parse()?,
        None => {
            let all = Schedule::from(options.level);
            let wanted = all.passes().iter().filter(|pass| !(stays && pass.leaves_ssa));
            Schedule::new(wanted.map(|pass| pass.name))?
        }
    };
    if options.registers.is_some() && schedule.leaves_ssa() {
        return Err(crate::Error::AfterSsa("regalloc").into());
    }
    session.build_ssa(Form::Pruned)?;
    session.run_passes(&schedule)?;
    let mut names = vec!["into-ssa"];
    names.extend(schedule.passes().iter().map(|pass| pass.name));
    frames.extend(Frame::take(session, names, 0));
    Ok(frames)
}

fn decompiled(input: &[u8], options: &phial_decompile::Options) -> Result<Frame, Error> {
    let c = phial_decompile::decompile(input, options)?;
    let lines = c.text.lines().map(|line| (line.into(), 0)).collect();
    let summary = "the C of `phial decompile`, which also recovers the frame, signatures and types";
    Ok(Frame::new("decompile", summary, Picture::Text { lines, is_edit: false }))
}
