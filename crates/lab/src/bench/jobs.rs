//! The optimizer's other jobs: each through the command and through the library, beside wasm-opt.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use wasm_encoder::{Component, ComponentSectionId, RawSection};
use wasmparser::{Parser, Payload, WasmFeatures};

use super::table::{Cell, Table};
use super::{Runs, Tool, asyncify, beside};
use crate::corpus::Program;
use crate::{features, files};

/// Something to do with a module, beside optimizing it.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Job {
    /// Nothing else
    Plain,
    /// Keep its names
    Names,
    /// Keep its names and its DWARF
    Dwarf,
    /// Read and write a source map, which is first made from its DWARF
    SourceMap,
    /// Read it as text
    TextIn,
    /// Write it as text
    TextOut,
    /// Take a component that holds it twice
    Component,
    /// Let it unwind at `fd_write`
    Asyncify,
    /// Lower sign extensions, saturating conversions, `memory.copy` and `memory.fill`
    Lowerings,
    /// Translate its legacy exceptions
    Exnref,
}

const LOWERINGS: [&str; 3] = [
    "--signext-lowering",
    "--llvm-nontrapping-fptoint-lowering",
    "--llvm-memory-copy-fill-lowering",
];

impl Job {
    fn name(self) -> String {
        self.to_possible_value().expect("none is hidden").get_name().into()
    }

    /// Whether `module` gives this job anything to do.
    fn suits(self, module: &[u8]) -> bool {
        use WasmFeatures as F;
        let has_section = |name| {
            let mut payloads = Parser::new(0).parse_all(module);
            payloads.any(|it| matches!(it, Ok(Payload::CustomSection(it)) if it.name() == name))
        };
        let needs = |features| features::validate_without(features, module).is_err();
        match self {
            Self::Names => has_section("name"),
            Self::Dwarf | Self::SourceMap => has_section(".debug_info"),
            Self::Lowerings => {
                needs(F::SIGN_EXTENSION | F::SATURATING_FLOAT_TO_INT | F::BULK_MEMORY_OPT)
            }
            Self::Exnref => needs(F::LEGACY_EXCEPTIONS),
            _ => true,
        }
    }

    /// Writes the job's input into `folder`, and gives its path and the flags for both tools.
    fn prepare(self, module: &[u8], folder: &Path) -> Result<(PathBuf, Vec<OsString>)> {
        let (mut input, mut name) = (module.to_vec(), "in.wasm");
        let mut flags: Vec<OsString> = vec!["--strip-debug".into()];
        match self {
            Self::Plain => {}
            Self::Names => flags = vec!["-g".into(), "--strip-dwarf".into()],
            Self::Dwarf => flags = vec!["-g".into()],
            Self::SourceMap => {
                let mut options = phial::wasm_opt::options(["-O0", "--strip-debug"])?;
                options.output_source_map = true;
                let mapped = phial::wasm::optimize(module, &options)?;
                let [from, to] = ["in.map", "out.map"].map(|name| folder.join(name));
                fs::write(&from, mapped.source_map.context("phial gave no source map")?)?;
                input = mapped.bytes;
                flags = vec!["-ism".into(), from.into(), "-osm".into(), to.into()];
            }
            Self::TextIn => {
                let bare = crate::rewrite::without_custom_sections(module)?;
                (input, name) = (wasmprinter::print_bytes(bare)?.into(), "in.wat");
            }
            Self::TextOut => flags.push("-S".into()),
            Self::Component => {
                let section = RawSection { id: ComponentSectionId::CoreModule as u8, data: module };
                let mut component = Component::new();
                component.section(&section).section(&section);
                input = component.finish();
            }
            Self::Asyncify => flags.extend(asyncify::FLAGS.map(OsString::from)),
            Self::Lowerings => flags.extend(LOWERINGS.map(OsString::from)),
            Self::Exnref => flags.push("--emit-exnref".into()),
        }
        fs::write(folder.join(name), input)?;
        Ok((folder.join(name), flags))
    }
}

/// Prints a row for each job and each program that suits it, then a mean for each job. `timer` is the
/// example that calls the library. A failure of the peer is shown, and leaves its cells empty.
pub fn run(
    programs: &[Program],
    jobs: &[Job],
    (phial, timer): (&Tool, &Path),
    peer: Option<&Tool>,
    runs: Runs,
) -> Result<()> {
    const FASTER: usize = 5;
    let mut table = Table::new(
        "job | input KB | wall ms | CPU ms | library ms | wasm-opt ms | faster \
         | peak MiB | wasm-opt | less memory",
    );
    let milliseconds = |seconds: f64| Cell::number(seconds * 1e3, 1);
    for (job, program) in jobs.iter().flat_map(|job| programs.iter().map(move |it| (*job, it))) {
        let module = files::read(&program.path)?;
        if !job.suits(&module) {
            continue;
        }
        let (name, folder) = (format!("{}: {}", job.name(), program.name), tempfile::tempdir()?);
        eprintln!("{name}");
        let (input, flags) = job.prepare(&module, folder.path())?;
        let phial = phial.clone().with(&flags);
        let ours = phial.run(&input, runs.ours).context(name.clone())?.1;
        let library = phial.time_library(timer, &input, runs.ours).context(name.clone())?;
        let theirs = peer.filter(|_| job != Job::Component).and_then(|peer| {
            let run = peer.clone().with(&flags).run(&input, runs.of_peer());
            run.inspect_err(|error| eprintln!("  {error:#}")).ok().map(|it| it.1)
        });
        let size = Cell::text(input.metadata()?.len().div_ceil(1000));
        let time = beside(
            milliseconds(library),
            theirs.map(|it| [milliseconds(it.wall), Cell::Ratio(it.wall / ours.wall)]),
        );
        let memory = beside(
            Cell::number(ours.memory, 0),
            theirs.map(|it| [Cell::number(it.memory, 0), Cell::Ratio(it.memory / ours.memory)]),
        );
        let own = [size, milliseconds(ours.wall), milliseconds(ours.cpu)];
        table.push(&name, [own, time, memory].concat());
    }
    for job in jobs.iter().map(|job| job.name()) {
        let is_of_job = |row: &str| row.split(':').next() == Some(&job);
        if table.mean(FASTER, is_of_job).is_some() {
            table.push_mean(&job, is_of_job);
        }
    }
    println!("{table}");
    Ok(())
}

#[test]
fn phial_does_every_job_on_the_input_that_is_made_for_it() {
    let with_dwarf = files::find(&["tests/debug"], "wasm").unwrap();
    let module = files::read(&with_dwarf[0]).unwrap();
    assert!(Job::Dwarf.suits(&module) && !Job::Exnref.suits(&module));
    for job in Job::value_variants() {
        let folder = tempfile::tempdir().unwrap();
        let (input, mut words) = job.prepare(&module, folder.path()).unwrap();
        words.extend([input.into(), "-o".into(), folder.path().join("out").into()]);
        let optimized = phial::wasm_opt::run(words).unwrap();
        assert_eq!(optimized.source_map.is_some(), *job == Job::SourceMap);
    }
}
