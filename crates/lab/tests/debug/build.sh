#!/usr/bin/env bash
# Builds the modules in this folder, with clang and lld 19. Linking is a step of its own, as clang would
# otherwise run any wasm-opt on the search path.
set -euo pipefail
cd "$(dirname "$0")"
objects=$(mktemp -d)
trap 'rm -r "$objects"' EXIT

for build in O2-dwarf-4 O2-dwarf-5 O0-dwarf-5; do
  for unit in main other; do
    clang-19 --target=wasm32 "-${build%%-*}" "-g${build#*-}" -fdebug-compilation-dir=. -c $unit.c -o "$objects/$unit.o"
  done
  wasm-ld-19 "$objects/main.o" "$objects/other.o" -o $build.wasm
done
