"""Runs the WASI command that is named on the command line, in wasmtime."""

import sys

from wasmtime import Engine, Linker, Module, Store, WasiConfig

engine = Engine()
store, linker, wasi = Store(engine), Linker(engine), WasiConfig()
wasi.inherit_stdout()
store.set_wasi(wasi)
linker.define_wasi()
linker.instantiate(store, Module.from_file(engine, sys.argv[1])).exports(store)["_start"](store)
