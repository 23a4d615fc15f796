//! Scripts in the notation of the WebAssembly specification's tests.
//!
//! Each module is decompiled, and the assertions that follow it become C at the end of its file. A
//! module that imports, or that a later one imports from, cannot be checked alone.

use crate::trip::{Verdict, decompile, first_refusal};
use crate::{Tally, Trip, tools};
use anyhow::{Context, Result, ensure};
use phial_decompile::FunctionReport;
use phial_wasm::parts::Parts;
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use wast::core::{NanPattern, V128Pattern, WastArgCore as Arg, WastRetCore as Ret};
use wast::{Wast, WastArg, WastDirective, WastExecute, WastInvoke, WastRet};

/// A call and what it must do.
struct Check {
    line: usize,
    export: String,
    arguments: Vec<String>,
    /// For each result, its type and a condition on it as `r`; `None` for a trap.
    results: Option<Vec<(&'static str, String)>>,
}

/// A module and its checks.
struct Case {
    line: usize,
    binary: Vec<u8>,
    checks: Vec<Check>,
}

/// Checks the modules of each script. One that has nothing to check is unproven.
pub fn run(trip: &Trip, scripts: &[PathBuf]) -> Tally {
    let script = |path: &PathBuf| {
        let name = path.file_stem()?.to_string_lossy();
        let root = trip.folder_of(&name)?;
        let case = |(turn, case): (usize, &Case)| {
            let folder = root.join(case.line.to_string());
            let verdict = check(trip, (&folder, turn), case);
            if verdict.is_ok() {
                let _ = fs::remove_dir_all(&folder);
            }
            Tally::of(&folder, verdict)
        };
        Some(match cases(path) {
            Ok(cases) => cases.par_iter().enumerate().map(case).sum(),
            Err(error) => Tally::of(&root, Err(error)),
        })
    };
    scripts.par_iter().filter_map(script).sum()
}

fn cases(path: &Path) -> Result<Vec<Case>> {
    let text = fs::read_to_string(path)?;
    let mut lexer = wast::lexer::Lexer::new(&text);
    lexer.allow_confusing_unicode(true);
    let buffer = wast::parser::ParseBuffer::new_with_lexer(lexer)?;
    let (mut cases, mut is_open) = (Vec::<Case>::new(), false);
    let (mut line, mut offset) = (1, 0);
    for directive in wast::parser::parse::<Wast>(&buffer)?.directives {
        line += text[offset..directive.span().offset()].matches('\n').count();
        offset = directive.span().offset();
        let (call, results) = match directive {
            WastDirective::Module(mut module) => {
                cases.push(Case { line, binary: module.encode()?, checks: Vec::new() });
                is_open = true;
                continue;
            }
            WastDirective::Register { .. } | WastDirective::ModuleInstance { .. } => {
                is_open = false;
                continue;
            }
            WastDirective::Invoke(call) => (call, Some(Vec::new())),
            WastDirective::AssertReturn { exec: WastExecute::Invoke(call), results, .. } => {
                (call, Some(results.iter().map(result).collect()))
            }
            // A C compiler may drop a load whose value is not used, and its trap with it.
            WastDirective::AssertTrap { exec: WastExecute::Invoke(call), message, .. }
                if !message.starts_with("out of bounds memory") || is_bulk(&call, &text) =>
            {
                (call, None)
            }
            _ => continue,
        };
        if let (Some(case), true, None) = (cases.last_mut(), is_open, call.module) {
            let (export, arguments) = (call.name.into(), call.args.iter().map(argument).collect());
            case.checks.push(Check { line, export, arguments, results });
        }
    }
    Ok(cases)
}

/// Whether a call that goes out of bounds is in a script about the operators that check.
fn is_bulk(call: &WastInvoke<'_>, script: &str) -> bool {
    !call.name.contains("load")
        && ["copy", "fill", "init"].iter().any(|verb| script.contains(&format!("memory.{verb}")))
}

fn argument(argument: &WastArg<'_>) -> String {
    let float = |ty: &str, bits: String| format!("*({ty} *)&(u64){{{bits}u}}");
    match argument {
        WastArg::Core(Arg::I32(x)) => format!("{}u", *x as u32),
        WastArg::Core(Arg::I64(x)) => format!("{}u", *x as u64),
        WastArg::Core(Arg::F32(x)) => float("f32", x.bits.to_string()),
        WastArg::Core(Arg::F64(x)) => float("f64", x.bits.to_string()),
        WastArg::Core(Arg::V128(x)) => {
            let bits = u128::from_le_bytes(x.to_le_bytes());
            format!("(v128){{{}u, {}u}}", bits as u64, bits >> 64)
        }
        WastArg::Core(Arg::RefExtern(x) | Arg::RefHost(x)) => (x + 1).to_string(),
        _ => "0".into(),
    }
}

fn result(result: &WastRet<'_>) -> (&'static str, String) {
    let WastRet::Core(core) = result else { return ("u64", "0".into()) };
    core_result(core)
}

fn core_result(result: &Ret<'_>) -> (&'static str, String) {
    // Lane `i` of `r`, in lanes of this width, has these bits, or is any NaN.
    let lane = |width: usize, (i, bits): (usize, Option<u64>)| match bits {
        Some(bits) => format!("((u{width} *)&r)[{i}] == {}u", bits & !0 >> (64 - width)),
        None => format!("__builtin_isnan(((f{width} *)&r)[{i}])"),
    };
    let lanes = |width, bits: &[Option<u64>]| {
        bits.iter().copied().enumerate().map(|it| lane(width, it)).collect::<Vec<_>>().join(" && ")
    };
    fn float<T>(pattern: &NanPattern<T>, bits: impl Fn(&T) -> u64) -> Option<u64> {
        if let NanPattern::Value(value) = pattern { Some(bits(value)) } else { None }
    }
    let single = |x: &NanPattern<wast::token::F32>| float(x, |x| x.bits.into());
    let double = |x: &NanPattern<wast::token::F64>| float(x, |x| x.bits);
    match result {
        Ret::I32(x) => ("u32", lanes(32, &[Some(*x as u64)])),
        Ret::I64(x) => ("u64", lanes(64, &[Some(*x as u64)])),
        Ret::F32(x) => ("f32", lanes(32, &[single(x)])),
        Ret::F64(x) => ("f64", lanes(64, &[double(x)])),
        Ret::V128(pattern) => (
            "v128",
            match pattern {
                V128Pattern::I8x16(x) => lanes(8, &x.map(|x| Some(x as u64))),
                V128Pattern::I16x8(x) => lanes(16, &x.map(|x| Some(x as u64))),
                V128Pattern::I32x4(x) => lanes(32, &x.map(|x| Some(x as u64))),
                V128Pattern::I64x2(x) => lanes(64, &x.map(|x| Some(x as u64))),
                V128Pattern::F32x4(x) => lanes(32, &x.each_ref().map(single)),
                V128Pattern::F64x2(x) => lanes(64, &x.each_ref().map(double)),
            },
        ),
        Ret::Either(choices) => {
            let (types, conditions): (Vec<_>, Vec<_>) = choices.iter().map(core_result).unzip();
            (types[0], format!("({})", conditions.join(") || (")))
        }
        Ret::RefNull(_) => ("u64", "!r".into()),
        Ret::RefExtern(Some(x)) | Ret::RefHost(x) => ("u64", format!("r == {}", x + 1)),
        _ => ("u64", "r".into()),
    }
}

/// The C function that makes a check's call and tests its results.
fn action(number: usize, check: &Check, callee: &FunctionReport) -> String {
    let call = format!("{}({})", callee.name, check.arguments.join(", "));
    let results = check.results.as_deref().unwrap_or_default();
    let mut body = format!("{}{call};", if results.is_empty() { "" } else { "__auto_type got = " });
    for (i, (ty, condition)) in (1..).zip(results) {
        let member = if results.len() > 1 { format!(".r{i}") } else { String::new() };
        body += &format!(" {{ {ty} r = got{member}; if (!({condition})) return 0; }}");
    }
    format!("static int check_{number}(void) {{ {body} return 1; }}\n")
}

fn check(trip: &Trip, (folder, turn): (&Path, usize), case: &Case) -> Result<Verdict> {
    let (module, source) = (folder.join("module.wasm"), folder.join("checks.c"));
    fs::create_dir_all(folder)?;
    fs::write(&module, &case.binary)?;
    let (output, parts) = (decompile(&module, folder)?, Parts::read(&case.binary, false)?);
    let refusal = first_refusal(&output.functions);
    if refusal.is_some() || !parts.imports.is_empty() || case.checks.is_empty() {
        trip.rebuild(turn).compile(&["-fsyntax-only".into(), folder.join("out.c")], &source)?;
        return Ok(refusal.map_or(Verdict::Unproven, Verdict::Refused));
    }
    let (mut text, mut calls) = (output.text, String::new());
    for (number, check) in case.checks.iter().enumerate() {
        let export = parts.exports.iter().find(|export| export.name == check.export);
        let index = export.map(|export| u64::from(export.index));
        let callee = output.functions.iter().find(|function| function.address == index);
        text += &action(number, check, callee.context("an export is missing")?);
        let traps = u8::from(check.results.is_none());
        calls += &format!("expect(check_{number}, {traps}, {});\n", check.line);
    }
    text += "void expect(int (*)(void), int, int);\n";
    fs::write(
        &source,
        format!("{text}void run_checks(void) {{\nwasm_instantiate();\n{calls}}}\n"),
    )?;
    let (driver, program) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("drivers/script.c"), folder.join("checks"));
    trip.rebuild(turn).compile(&[source, driver], &program)?;
    let printed = String::from_utf8(tools::run(&program, 60)?.context("it does not end")?)?;
    let (count, first) = (printed.lines().count(), printed.lines().next().unwrap_or_default());
    ensure!(count == 0, "WRONG with {}, {count} times: {first}", trip.rebuild(turn));
    Ok(Verdict::Same)
}
