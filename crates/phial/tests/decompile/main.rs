//! The decompiler's front door: register listings, modules and the command.
#![cfg(feature = "cli")]

mod command;
mod forms;
mod listings;
mod modules;

use std::process::Command;

/// The functions in the C for an input, without the declarations before them.
fn functions(input: impl AsRef<[u8]>) -> String {
    let output = phial::decompile::decompile(input.as_ref(), &Default::default()).unwrap();
    let first = format!(" {}(", output.functions[0].name);
    let is_before = |line: &&str| !(line.contains(&first) && line.ends_with('{'));
    let lines = output.text.lines().skip_while(is_before);
    lines
        .take_while(|line| !line.starts_with("/* The instance"))
        .map(|line| format!("{line}\n"))
        .collect()
}

/// What the C for an input prints, when it is linked with the C of a host.
fn run(input: &str, host: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let output = phial::decompile::decompile(input.as_bytes(), &Default::default()).unwrap();
    std::fs::write(folder.path().join("out.c"), &output.text).unwrap();
    std::fs::write(folder.path().join("host.c"), format!("#include <stdio.h>\n{host}")).unwrap();
    let mut cc = Command::new("cc");
    let built = cc.current_dir(&folder).args(["-O2", "out.c", "host.c"]).output().unwrap();
    assert!(built.status.success(), "{}\n{}", String::from_utf8_lossy(&built.stderr), output.text);
    let ran = Command::new(folder.path().join("a.out")).output().unwrap();
    let printed = String::from_utf8(ran.stdout).unwrap();
    if ran.status.success() { printed } else { printed + "[trap]" }
}
