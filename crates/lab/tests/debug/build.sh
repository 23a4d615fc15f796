#!/usr/bin/env bash
# Builds the modules in this folder, with clang and lld 19. Linking is a step of its own, as clang would
# otherwise run any wasm-opt on the search path.
set -euo pipefail
cd "$(dirname "$0")"
objects=$(mktemp -d)
trap 'rm -r "$objects"' EXIT

# Takes the level and the kind of DWARF, the first unit, and the linker's flags.
build() {
  for unit in "$2" other; do
    clang-19 --target=wasm32 "-${1%%-*}" "-g${1#*-}" -fdebug-compilation-dir=. -c "$unit.c" -o "$objects/$unit.o"
  done
  wasm-ld-19 "$objects/$2.o" "$objects/other.o" "${@:3}"
}

for kind in O2-dwarf-4 O2-dwarf-5 O0-dwarf-5; do
  build $kind main -o $kind.wasm
done
build O2-dwarf-5 sleep --no-entry -o sleep.wasm
