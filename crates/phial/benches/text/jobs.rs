//! Each job as a command line, and as the calls of the library that give the same text.

use crate::inputs::{functions, long_run, module, one_function};
use anyhow::Result;
use clap::ValueEnum;
use phial::explore::Exploration;
use phial::show::{Report, View, to_json};
use phial::size::{Order, Sizes};
use phial::text::{Program, RunOptions};
use phial::{Form, Schedule, Session};

/// What is timed.
pub struct Job {
    /// The arguments of `phial`, before the file.
    pub command: String,
    /// Makes the input, for a number of statements.
    pub input: Input,
    /// Gives what the command prints.
    pub library: Box<Library>,
}

type Input = fn(usize) -> Vec<u8>;
type Library = dyn Fn(&[u8]) -> Result<String>;

fn parse(input: &[u8]) -> Result<Program> {
    Ok(Program::parse(str::from_utf8(input)?)?)
}

fn transform(
    command: &str,
    step: impl Fn(&mut Session) -> Result<(), phial::Error> + 'static,
) -> Job {
    let explains = command.ends_with("--explain");
    let library = move |input: &[u8]| {
        let mut session = Session::new(parse(input)?);
        session.explains = explains;
        step(&mut session)?;
        Ok(session.to_string())
    };
    Job { command: command.into(), input: functions, library: Box::new(library) }
}

fn show(view: View, flag: &str, print: fn(&[Report]) -> String) -> Job {
    let library = move |input: &[u8]| Ok(print(&Session::new(parse(input)?).show(view)?));
    Job {
        command: format!("show {} {flag}", name(view)),
        input: functions,
        library: Box::new(library),
    }
}

fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no value is hidden").get_name().into()
}

/// Every job.
pub fn all() -> Vec<Job> {
    let ssa =
        |&form| transform(&format!("ssa --form {}", name(form)), move |it| it.build_ssa(form));
    let mut jobs: Vec<Job> = Form::value_variants().iter().map(ssa).collect();
    jobs.extend([
        transform("ssa --explain", |it| it.build_ssa(Form::Pruned)),
        transform("opt -O2", |it| it.run_passes(&Schedule::level(2))),
        transform("opt -O2 --explain", |it| it.run_passes(&Schedule::level(2))),
        transform("regalloc -k 8", |it| it.allocate_registers(8)),
    ]);
    jobs.extend(View::value_variants().iter().map(|&view| show(view, "", phial::show::to_text)));
    jobs.push(show(View::DefUse, "--json", to_json));
    jobs.push(show(View::DefUse, "--dot", |reports| {
        phial::show::to_dot(reports).expect("it is a graph")
    }));
    let others: [(_, Input, Box<Library>); 3] = [
        (
            "run",
            long_run,
            Box::new(|input| {
                Ok(parse(input)?.run(&RunOptions::with_inputs([]), &mut |_| {})?.to_string())
            }),
        ),
        (
            "explore",
            one_function,
            Box::new(|input| {
                Ok(Exploration::of_text(str::from_utf8(input)?, &Default::default())?.to_html())
            }),
        ),
        (
            "size",
            module,
            Box::new(|input| Ok(Sizes::of(input, &Default::default())?.to_text(20, Order::Bytes))),
        ),
    ];
    jobs.extend(others.map(|(command, input, library)| Job {
        command: command.into(),
        input,
        library,
    }));
    jobs
}
