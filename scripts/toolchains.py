#!/usr/bin/env python3
"""Builds small apps with real toolchains through a link named wasm-opt, and runs them.

wasm-pack's runs in Node, trunk's in headless Chromium, and clang's in wasmtime. Each module must
also be exactly what phial makes of the module that the tool has before it optimizes.

The apps are in toolchains/. Needs cargo, micromamba, Node, Chromium and Debian's
clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32. The rest is installed into the cache folder.
"""

import argparse
import os
import shutil
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from commands import ROOT, Word, conda, require, run

RUST = ["rust=1.96.0", "rust-std-wasm32-unknown-unknown=1.96.0"]
# Each program, and what `cargo install` needs to hear to build it.
PROGRAMS = {
    "wasm-bindgen": ["wasm-bindgen-cli@0.2.132", "--bin=wasm-bindgen"],
    "wasm-pack": ["wasm-pack@0.15.0"],
    "trunk": ["trunk@0.21.14", "--no-default-features"],
}
RUST_PRINTS = b'{"BE": 2, "NOT": 1, "OR": 1, "TO": 2} 4.243 4'
C_PRINTS = b"16 15 13 9 8 4 2 1 2.286\n"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


class Bench:
    """A copy of the apps, and a link to phial. Each public method checks one toolchain."""

    def __init__(self, folder: Path, cache: Path, phial: Path) -> None:
        self.app = shutil.copytree(ROOT / "scripts/toolchains", folder / "app")
        self.cache, self.phial, self.link = cache, phial, folder / "bin/wasm-opt"
        self.link.parent.mkdir()
        self.link.symlink_to(phial)

    def wasm_pack(self) -> None:
        self._prepare_rust("wasm-pack")
        # With a stamp that has no date, it does not look for a newer version of itself.
        (self.cache / "bin/wasm-pack.stamp").write_text("")
        build = ["wasm-pack", "build", "--target=nodejs", "--mode=no-install", "--no-pack"]
        self._run(*build, "--out-dir=plain", "--no-opt")
        self._run(*build, "--out-dir=pkg")
        self._compare(self.app / "plain/app_bg.wasm", "-O", self.app / "pkg/app_bg.wasm")
        printed = self._run("node", "--require=./host.js", "pkg/app.js")
        require(printed.strip() == RUST_PRINTS, f"Node printed {printed!r}")

    def trunk(self) -> None:
        self._prepare_rust("trunk")
        self._run("trunk", "build", "--release", "--offline", "--filehash=false")
        plain = self.cache / "target/wasm-bindgen/release/app_bg.wasm"
        self._compare(plain, "-Oz", self.app / "dist/app_bg.wasm")
        handler = partial(QuietHandler, directory=str(self.app / "dist"))
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            page = self._render(f"http://127.0.0.1:{server.server_port}/")
            server.shutdown()
        require(b"<body>" + RUST_PRINTS in page, f"Chromium shows {page!r}")

    def clang(self) -> None:
        python = self.cache / "python/bin/python"
        if not python.exists():
            run(sys.executable, "-m", "venv", self.cache / "python")
        run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "wasmtime")
        folders = os.get_exec_path()
        bare = os.pathsep.join(path for path in folders if not Path(path, "wasm-opt").exists())
        for level, passed in [("-O2", "-O2"), ("-Oz", "-Oz"), ("-Ofast", "-O4")]:
            build = ["clang-19", "--target=wasm32-wasi", "-w", level, "app.c", "-o", "c.wasm"]
            # clang has the linker keep this section only when it finds a wasm-opt.
            run(*build, "-Wl,--keep-section=target_features", cwd=self.app, PATH=bare)
            plain = (self.app / "c.wasm").rename(self.app / "plain.wasm")
            self._run(*build)
            self._compare(plain, passed, self.app / "c.wasm")
            printed = self._run(python, "wasi.py", "c.wasm")
            require(printed == C_PRINTS, f"wasmtime printed {printed!r}")

    def _prepare_rust(self, builder: str) -> None:
        conda(self.cache / "rust", *RUST)
        for program in ("wasm-bindgen", builder):
            if not (self.cache / "bin" / program).exists():
                folders = [f"--root={self.cache}", f"--target-dir={self.cache / 'build'}"]
                run("cargo", "install", "--debug", "--locked", *folders, *PROGRAMS[program])
        self._run("cargo", "fetch", "--locked")

    def _run(self, *words: Word) -> bytes:
        folders = [self.link.parent, self.cache / "bin", self.cache / "rust/bin", os.environ["PATH"]]
        path = os.pathsep.join(map(str, folders))
        return run(*words, cwd=self.app, PATH=path, CARGO_TARGET_DIR=str(self.cache / "target"))

    def _compare(self, plain: Path, level: str, built: Path) -> None:
        before, after = plain.read_bytes(), built.read_bytes()
        expected = run(self.phial, "opt", "--quiet", level, plain, "-o", "-")
        require(after == expected and len(after) < len(before), f"{built} is not phial's work")
        print(f"  {level}: {len(before)} -> {len(after)} bytes")

    def _render(self, url: str) -> bytes:
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={self.app / 'profile'}",
            "--log-level=3",
            "--virtual-time-budget=20000",
        ]
        # As root it starts only without its sandbox.
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        return self._run(os.environ.get("CHROMIUM", "chromium"), *flags, "--dump-dom", url)


CHECKS = {"wasm-pack": Bench.wasm_pack, "trunk": Bench.trunk, "clang": Bench.clang}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", nargs="*", help=f"any of {', '.join(CHECKS)} [default: all]")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/phial/toolchains")
    parser.add_argument("--phial", type=Path, help="the binary [default: a release build]")
    options = parser.parse_args()
    if unknown := set(options.tools) - set(CHECKS):
        parser.error(f"no such tool: {', '.join(unknown)}")
    if not options.phial:
        run("cargo", "build", "--release", f"--target-dir={ROOT / 'target'}")
    phial = (options.phial or ROOT / "target/release/phial").resolve()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.cache.resolve(), phial)
        for tool in options.tools or CHECKS:
            print(tool, flush=True)
            CHECKS[tool](bench)
            print("  runs", flush=True)


if __name__ == "__main__":
    main()
