//! The modules in `debug/` keep true DWARF and source maps at every setting.

use std::path::Path;

use oxc_sourcemap::SourceMap;
use phial::wasm::{Level, Optimized, Options, optimize};
use phial_lab::debug::{Info, Original, annotate};
use phial_lab::driver::Driver;
use phial_lab::fuzz::Generator;
use phial_lab::optimizer::Setting;
use wasmtime::{Caller, Engine, Linker, Module, Store, WasmBacktrace};

const BUILDS: [&str; 3] = ["O2-dwarf-4", "O2-dwarf-5", "O0-dwarf-5"];

/// An export that traps when it is given 0, and the function and the marker of each frame.
type Planted = (&'static str, &'static [(&'static str, &'static str)]);

const TRAPS_AFTER_SLEEP: [Planted; 2] = [
    ("by_clang", &[("nap", "in nap"), ("by_clang", "calls nap")]),
    ("by_phial", &[("divide", "in divide"), ("by_phial", "calls divide after sleeping")]),
];

const TRAPS: [Planted; 3] = [
    ("direct", &[("direct", "in direct")]),
    ("by_clang", &[("fetch", "in fetch"), ("by_clang", "calls fetch")]),
    ("by_phial", &[("divide", "in divide"), ("by_phial", "calls divide")]),
];

fn read(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/debug").join(name)).unwrap()
}

/// The file and the line that end with a marker.
fn marked(marker: &str) -> (String, u64) {
    let within = |file: &str| {
        let source = String::from_utf8(read(file)).unwrap();
        let line = source.lines().position(|line| line.ends_with(&format!("// {marker}")))?;
        Some((file.into(), line as u64 + 1))
    };
    ["main.c", "other.c", "sleep.c"].into_iter().find_map(within).unwrap()
}

fn at(level: Level) -> Options {
    Setting::Level(level).options().unwrap()
}

fn with_map(module: &[u8], mut options: Options, input_map: Option<String>) -> Optimized {
    options.output_source_map = true;
    (options.strip_dwarf, options.input_source_map) = (input_map.is_some(), input_map);
    optimize(module, &options).unwrap()
}

/// The offset in each frame, innermost first, when an export traps. A module that is asyncified
/// unwinds and rewinds at each `sleep` on the way.
fn trap(module: &[u8], export: &str) -> Vec<u64> {
    let mut store = Store::new(&Engine::default(), ());
    let module = Module::new(store.engine(), module).unwrap();
    let (mut linker, driver) = (Linker::new(store.engine()), Driver::default());
    let own = driver.clone();
    let sleep = move |caller: Caller<'_, ()>, ticks: i32| own.start_unwind(caller).map(|_| ticks);
    linker.func_wrap("env", "sleep", sleep).unwrap();
    let instance = linker.instantiate(&mut store, &module).unwrap();
    driver.attach(&mut store, &instance);
    let function = instance.get_typed_func::<i32, i32>(&mut store, export).unwrap();
    let error = loop {
        match function.call(&mut store, 0) {
            Ok(_) => assert!(driver.start_rewind(&mut store).unwrap(), "{export} has returned"),
            Err(error) => break error,
        }
    };
    assert_eq!(driver.tally().unwinds > 0, module.imports().len() > 0);
    let frames = error.downcast_ref::<WasmBacktrace>().unwrap().frames();
    frames.iter().map(|frame| frame.module_offset().unwrap() as u64).collect()
}

fn mapped(optimized: &Optimized, offset: u64) -> Option<(String, u64)> {
    let map = SourceMap::from_json_string(optimized.source_map.as_ref().unwrap()).unwrap();
    let token = map.lookup_token(&map.generate_lookup_table(), 0, offset as u32)?;
    Some((map.get_source(token.get_source_id()?)?.into(), u64::from(token.get_src_line()) + 1))
}

/// Checks the places of the traps in DWARF, in a map made from that, and in a map made from a map.
fn assert_resolves(build: &str, options: &Options, traps: &[Planted]) {
    let (input, level) = (read(&format!("{build}.wasm")), options.level);
    let from_dwarf = with_map(&input, options.clone(), None);
    let unchanged = with_map(&input, at(Level::O0), None);
    let from_map = with_map(&unchanged.bytes, options.clone(), unchanged.source_map);
    let info = Info::read(&from_dwarf.bytes).unwrap();
    for (export, frames) in traps {
        let case = format!("{export} of {build} at {level}");
        let offsets = trap(&from_dwarf.bytes, export);
        let found = offsets.iter().flat_map(|&offset| info.frames(offset));
        let found: Vec<_> = found.map(|it| (it.function, (it.file, it.line))).collect();
        let expected: Vec<_> = frames.iter().map(|it| (it.0.into(), marked(it.1))).collect();
        assert_eq!(found, expected, "{case}");
        for output in [&from_dwarf, &from_map] {
            let place = mapped(output, trap(&output.bytes, export)[0]);
            assert_eq!(place.as_ref(), Some(&expected[0].1), "{case}");
        }
        if !matches!(level, Level::O0 | Level::O1) {
            assert_eq!(offsets.len(), 1, "{case}: the callee was not inlined");
        }
    }
}

#[test]
fn a_trap_resolves_to_its_line_and_its_inlined_frames() {
    for (build, level) in BUILDS.into_iter().flat_map(|build| Level::ALL.map(|it| (build, it))) {
        assert_resolves(build, &at(level), &TRAPS);
    }
}

#[test]
fn a_trap_after_a_rewinding_resolves_too() {
    for (level, converge) in Level::ALL.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut options = at(level);
        (options.asyncify, options.converge) = (Some(Default::default()), converge);
        assert_resolves("sleep", &options, &TRAPS_AFTER_SLEEP);
    }
}

#[test]
fn a_body_that_stands_for_two_functions_has_no_line() {
    let input = read("O2-dwarf-4.wasm");
    for (level, has_line) in [(Level::O0, true), (Level::O2, false), (Level::Oz, false)] {
        let output = with_map(&input, at(level), None);
        let offsets = trap(&output.bytes, "twins");
        let info = Info::read(&output.bytes).unwrap();
        assert_eq!(info.frames(offsets[0])[0].line != 0, has_line, "{level}");
        assert_eq!(mapped(&output, offsets[0]).is_some(), has_line, "{level}");
        assert_ne!(info.frames(offsets[1])[0].line, 0, "{level}: the call is not shared");
    }
}

#[test]
fn variables_have_the_values_that_they_had() {
    for build in BUILDS {
        let input = read(&format!("{build}.wasm"));
        let original = Original::new(&input).unwrap();
        for setting in Setting::all() {
            let figures = original.check(&setting);
            let figures = figures.unwrap_or_else(|error| panic!("{build} {setting}: {error:#}"));
            assert!(figures.lines > 0.7 && figures.variables > 0.5, "{build} {setting}");
            assert!(figures.values > 1000, "{build} {setting}");
        }
    }
}

#[test]
fn a_promoted_frame_takes_the_locations_in_it() {
    let input = read("O0-dwarf-5.wasm");
    let original = Original::new(&input).unwrap();
    let share = |passes: &str| original.check(&Setting::Passes(passes.into())).unwrap().variables;
    assert!(share("promote-frames") < share("none") / 2.0);
}

#[test]
fn generated_modules_are_the_same_with_a_line_for_each_instruction() {
    for (seed, generator) in (0..60).zip(Generator::MIX.into_iter().cycle()) {
        let input = annotate(&generator.generate(seed).unwrap()).unwrap();
        let original = Original::new(&input).unwrap();
        for setting in Setting::extremes() {
            let figures = original.check(&setting);
            figures.unwrap_or_else(|error| panic!("seed {seed} {setting}: {error:#}"));
        }
    }
}

#[test]
fn a_dead_local_never_shows_an_older_value() {
    let input = annotate(&wat::parse_bytes(&read("stale.wat")).unwrap()).unwrap();
    let original = Original::new(&input).unwrap();
    for passes in ["none", "outline"] {
        assert!(original.check(&Setting::Passes(passes.into())).unwrap().values > 0, "{passes}");
    }
}
