#!/usr/bin/env python3
"""Installs phial in the two ways that users do, and checks each result outside the checkout.

One is `cargo install --git`. The other builds only from the archives that `cargo package` makes, as
an install from a registry would. Both take the last commit, and not the working tree.
"""

import argparse
import tarfile
import tempfile
from pathlib import Path

from commands import ROOT, Word, require, run

MODULE = '(module (func (export "f") (result i32) (i32.add (i32.const 2) (i32.const 3))))'


def from_git(_: Path) -> list[Word]:
    """The arguments with which `cargo install` takes the repository."""
    commit = run("git", "rev-parse", "HEAD").decode().strip()
    return ["--git", ROOT.as_uri(), "--rev", commit, "--locked", "phial"]


def from_packages(folder: Path) -> list[Word]:
    """Unpacks the packages, and gives the arguments with which `cargo install` takes only those."""
    clone, crates = folder / "clone", folder / "crates"
    run("git", "clone", "--quiet", ROOT, clone)
    run("cargo", "package", "--workspace", "--no-verify", f"--target-dir={clone / 'target'}", cwd=clone)
    for path in (clone / "target/package").glob("*.crate"):
        with tarfile.open(path) as archive:
            archive.extractall(crates, filter="data")
    unpacked = {path.name.rpartition("-")[0]: path for path in crates.iterdir()}
    # The libraries are in no registry, so their archives stand in for it.
    main = unpacked.pop("phial")
    manifest = (main / "Cargo.toml").read_text()
    needed = {name: path for name, path in unpacked.items() if f"dependencies.{name}]" in manifest}
    patches = [f"--config=patch.crates-io.{name}.path='{path}'" for name, path in needed.items()]
    return ["--path", main, *patches]


def check(root: Path) -> None:
    """Checks an installed phial, under both of its names."""
    programs = [path.name for path in (root / "bin").iterdir()]
    require(programs == ["phial"], f"it must install phial alone, and installed {programs}")
    phial, link = root / "bin/phial", root / "wasm-opt"
    link.symlink_to(phial)
    (root / "in.wat").write_text(MODULE)
    run(phial, "opt", "-Oz", "in.wat", "-o", "first.wasm", cwd=root)
    run(link, "in.wat", "-Oz", "--output=second.wasm", cwd=root)
    for output in ("first.wasm", "second.wasm"):
        text = run(link, output, "-S", "-o", "-", cwd=root)
        require(b"i32.const 5" in text and b"i32.add" not in text, f"{output} is not optimized")
    require(run(link, "--version").startswith(b"wasm-opt version "), "the link has no version")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--debug", action="store_true", help="build quickly, without optimizing")
    profile = ["--debug"] if parser.parse_args().debug else []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source in (from_git, from_packages):
            root = folder / source.__name__
            places = [f"--root={root}", f"--target-dir={folder / 'target'}"]
            run("cargo", "install", *source(folder), *places, *profile, cwd=folder)
            check(root)
            print(f"{source.__name__}: works", flush=True)


if __name__ == "__main__":
    main()
