#!/usr/bin/env python3
"""Builds a second corpus, from other code and other compiler flags than the one tuned on.

The drivers are in heldout/. Needs micromamba, npm, cargo and Debian's
clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32 libc++-19-dev-wasm32 libc++abi-19-dev-wasm32.
A module that is in the folder already is kept.
"""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import commands
from commands import Word, conda

DRIVERS = Path(__file__).resolve().parent / "heldout"
COMPILERS = ["zig=0.15.2", "rust=1.90.0", "rust-std-wasm32-unknown-unknown=1.90.0"]

run = partial(commands.run, cwd=DRIVERS)


class Builder:
    """Each public method compiles one program to `output`."""

    def __init__(self, cache: Path) -> None:
        self.cache = cache
        self.tools = conda(cache / "env", *COMPILERS)
        metadata = json.loads(run("cargo", "metadata", "--locked", "--format-version=1"))
        self.crates: dict[str, Path] = {
            package["name"]: Path(package["manifest_path"]).parent for package in metadata["packages"]
        }

    def pcre2(self, output: Path) -> None:
        root = self.crates["pcre2-sys"] / "upstream"
        included = ("pcre2_jit_match.c", "pcre2_jit_misc.c", "pcre2_ucptables.c")
        sources = [path for path in sorted(root.glob("src/*.c")) if path.name not in included]
        defines = ["-DPCRE2_CODE_UNIT_WIDTH=8", "-DHAVE_CONFIG_H", "-DHAVE_MEMMOVE", "-DSUPPORT_UNICODE"]
        flags = ["-O3", "-mbulk-memory", f"-I{root}/include", *defines]
        self._clang("clang-19", output, *flags, "pcre2.c", *sources)

    def webp(self, output: Path) -> None:
        root = self.crates["libwebp-sys"] / "vendor"
        parts = ("sharpyuv", "src/dec", "src/dsp", "src/enc", "src/utils")
        sources = [path for part in parts for path in sorted(root.glob(f"{part}/*.c"))]
        flags = ["-Oz", "-mnontrapping-fptoint", "-DNDEBUG", f"-I{root}"]
        self._clang("clang-19", output, *flags, "webp.c", *sources)

    def ada(self, output: Path) -> None:
        root = self.crates["ada-url"] / "deps"
        flags = ["-Os", "-flto", "-std=c++20", "-fno-exceptions", "-DADA_INCLUDE_URL_PATTERN=0"]
        self._clang("clang++-19", output, *flags, f"-I{root}", "ada.cpp", root / "ada.cpp")

    def syn(self, output: Path) -> None:
        self._rust("syn", output, OPT_LEVEL="s", LTO="off")

    def toml(self, output: Path) -> None:
        self._rust("toml", output, OPT_LEVEL="2", LTO="thin", CODEGEN_UNITS="1")

    def format(self, output: Path) -> None:
        flags = ["-target", "wasm32-wasi", "-O", "ReleaseSafe", "-fstrip", f"-femit-bin={output}"]
        caches = ["--cache-dir", self.cache / "zig", "--global-cache-dir", self.cache / "zig"]
        run(self.tools / "zig", "build-exe", "format.zig", *flags, *caches)

    def _clang(self, compiler: str, output: Path, *words: Word) -> None:
        run(compiler, "--target=wasm32-wasi", "-Wl,--strip-debug,-z,stack-size=1048576", *words, "-o", output)

    def _rust(self, example: str, output: Path, **profile: str) -> None:
        target, folder = "wasm32-unknown-unknown", self.cache / "target"
        variables = {f"CARGO_PROFILE_RELEASE_{key}": value for key, value in profile.items()}
        flags = ["--locked", "--release", f"--target={target}", f"--target-dir={folder}"]
        choice = [f"--example={example}", f"--features={example}"]
        run(self.tools / "cargo", "build", *flags, *choice, RUSTC=str(self.tools / "rustc"), **variables)
        shutil.copy(folder / target / "release/examples" / f"{example}.wasm", output)


PROGRAMS: dict[str, Callable[[Builder, Path], None]] = {
    "c-pcre2-O3": Builder.pcre2,
    "c-webp-Oz": Builder.webp,
    "cpp-ada-Os-lto": Builder.ada,
    "rust-syn-Os": Builder.syn,
    "rust-toml-O2-thin": Builder.toml,
    "zig-format-safe": Builder.format,
}


def fetch_peers(cache: Path) -> dict[str, Path]:
    """Both versions of wasm-opt, by the folder that their outputs go to."""
    run("npm", "install", "--no-audit", "--no-fund", "--prefix", cache, "binaryen@132")
    return {
        "wasm-opt-121": conda(cache / "binaryen", "binaryen=121") / "wasm-opt",
        "wasm-opt-132": cache / "node_modules/.bin/wasm-opt",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the corpus goes")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/phial/heldout")
    parser.add_argument("--lab", type=Path, help="the lab binary [default: cargo lab]")
    options = parser.parse_args()
    if shutil.which("wasm-opt"):
        sys.exit("take wasm-opt off PATH: clang would run it on what it links")
    folder, cache = options.folder.resolve(), options.cache.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    def lab(*words: Word) -> bytes:
        command: list[Word] = [options.lab.resolve()] if options.lab else ["cargo", "lab"]
        return run(*command, *words, cwd=DRIVERS.parent)

    builder = Builder(cache)
    for name, build in PROGRAMS.items():
        print(name, file=sys.stderr)
        module = folder / f"{name}.wasm"
        if not module.exists():
            build(builder, module)
        module.with_suffix(".stdout").write_bytes(lab("run", module))

    peers = fetch_peers(cache)
    for name, wasm_opt in peers.items():
        lab("save", folder, cache / name, "--wasm-opt", wasm_opt)
    (folder / "peers.tsv").write_bytes(lab("peers", folder, *(cache / name for name in peers)))


if __name__ == "__main__":
    main()
