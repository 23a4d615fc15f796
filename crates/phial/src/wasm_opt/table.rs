//! What becomes of each flag of wasm-opt that phial has no option for.

use Treatment::*;

/// What a flag of wasm-opt does here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Treatment {
    /// It names an optimization, and adds these passes. The first is the nearest, and the one that
    /// `--skip-pass` leaves out.
    Passes(&'static [&'static str]),
    /// It names an optimization that no single pass is near, and makes the level at least `-O2`.
    Level,
    /// It asks for nothing that could be observed, and is accepted.
    Accepted,
    /// It takes a value that steers one of wasm-opt's heuristics, and is accepted.
    Tuning,
    /// It is an error, for this reason.
    Refused(&'static str),
}

/// Each treatment with the long names of its flags, which white space separates.
pub static FOREIGN_FLAGS: &[(Treatment, &str)] = &[
    (
        Passes(&["dce", "simplify-cfg"]),
        "dce vacuum coalesce-locals coalesce-locals-learning code-pushing merge-locals
         reorder-locals rse simplify-locals simplify-locals-nonesting simplify-locals-nostructure
         simplify-locals-notee simplify-locals-notee-nostructure tuple-optimization",
    ),
    (Passes(&["simplify-cfg"]), "merge-blocks remove-unused-names rereloop"),
    (Passes(&["thread-jumps", "simplify-cfg"]), "remove-unused-brs"),
    (Passes(&["sccp", "dce"]), "precompute precompute-propagate"),
    (
        Passes(&["gvn", "dce"]),
        "optimize-instructions local-cse constraint-analysis dfo pick-load-signs
         optimize-added-constants optimize-added-constants-propagate",
    ),
    (Passes(&["pre", "dce"]), "licm"),
    (Passes(&["merge-tails"]), "code-folding"),
    (Passes(&["summarize"]), "generate-global-effects"),
    (Passes(&["inline"]), "inlining inline-main"),
    (Passes(&["inline", "sccp", "gvn", "dce", "simplify-cfg"]), "inlining-optimizing"),
    (Passes(&["trim-signatures", "dce"]), "dae dae2 dae-optimizing signature-pruning"),
    (Passes(&["direct-calls"]), "directize"),
    (
        Passes(&["simplify-globals"]),
        "simplify-globals simplify-globals-optimizing propagate-globals-globally",
    ),
    (Passes(&["merge-identical"]), "duplicate-function-elimination duplicate-import-elimination"),
    (Passes(&["merge-similar"]), "merge-similar-functions"),
    (
        Passes(&["remove-unused"]),
        "remove-unused-module-elements remove-unused-nonfunction-module-elements
         remove-unused-types",
    ),
    (Passes(&["outline"]), "outlining"),
    (Passes(&["share-constants"]), "const-hoisting"),
    (Passes(&["pack-data"]), "memory-packing limit-segments"),
    (Passes(&["reorder"]), "reorder-functions reorder-globals reorder-types"),
    (
        Level,
        "abstract-type-refining cfp cfp-reftest global-refining gsi gsi-desc-cast gto gufa
         gufa-cast-all gufa-optimizing heap-store-optimization heap2local local-subtyping
         merge-j2cl-itables monomorphize monomorphize-always once-reduction optimize-casts
         optimize-j2cl signature-refining type-merging type-refining type-refining-gufa type-ssa
         unsubtyping",
    ),
    (
        Accepted,
        "closed-world fast-math ignore-implicit-traps mod-asyncify-always-and-only-unwind
         mod-asyncify-never-unwind inline-functions-with-loops discard-global-effects flatten ssa
         ssa-nomerge untee roundtrip optimize-for-js minimize-rec-groups type-finalizing
         type-unfinalizing string-gathering generate-stack-ir optimize-stack-ir no-stack-ir
         no-validation detect-features disable-typed-function-references
         disable-typed-continuations",
    ),
    (
        Tuning,
        "always-inline-max-function-size flexible-inline-max-function-size
         one-caller-inline-max-function-size inline-max-combined-binary-size partial-inlining-ifs
         no-partial-inline",
    ),
    (
        Refused("that would change the module's interface"),
        "minify-imports minify-imports-and-exports minify-imports-and-exports-and-modules
         legalize-js-interface legalize-and-prune-js-interface generate-dyncalls
         generate-i64-dyncalls jspi enclose-world remove-exports remove-imports extract-function
         extract-function-index separate-data-segments",
    ),
    (
        Refused("that would change what the program does"),
        "denan fpcast-emu trap-mode-clamp trap-mode-js set-globals spill-pointers remove-memory
         remove-memory-init remove-relaxed-simd strip-eh stub-unsupported-js make-shared-objects",
    ),
    (
        Refused("there is no such lowering"),
        "alignment-lowering dealign avoid-reinterprets i64-to-i32-lowering memory64-lowering
         table64-lowering multi-memory-lowering multi-memory-lowering-with-bounds-checks
         remove-non-js-ops intrinsic-lowering string-lifting string-lowering
         string-lowering-magic-imports string-lowering-magic-imports-assert",
    ),
    (
        Refused("there is no instrumentation"),
        "instrument-branch-hints instrument-locals instrument-memory log-execution safe-heap
         stack-check trace-calls",
    ),
    (
        Refused("only the module is printed, with -S, and figures by pass, with --report"),
        "print print-full print-minified print-boundary print-call-graph print-features
         print-function-map print-stack-ir symbolmap nm metrics func-metrics dwarfdump souperify
         souperify-single-use debug",
    ),
    (
        Refused("that information is not written"),
        "emit-target-features emit-module-names name-types mark-js-called propagate-debug-locs",
    ),
    (
        Refused("that is for testing Binaryen itself"),
        "fuzz-exec fuzz-exec-before fuzz-exec-second extra-fuzz-command translate-to-fuzz
         initial-fuzz fuzz-passes no-fuzz-memory no-fuzz-oob fuzz-preserve-imports-exports
         fuzz-against-js fuzz-import emit-spec-wrapper emit-wasm2c-wrapper poppify
         experimental-poppy preserve-type-order reorder-functions-by-name",
    ),
];

/// The abbreviations of more than one letter, and their long names.
pub(super) static ABBREVIATIONS: &[(&str, &str)] = &[
    ("-all", "all-features"),
    ("-mvp", "mvp-features"),
    ("-ism", "input-source-map"),
    ("-osm", "output-source-map"),
    ("-osu", "output-source-map-url"),
    ("-ol", "optimize-level"),
    ("-sp", "skip-pass"),
    ("-pa", "pass-arg"),
    ("-tnh", "traps-never-happen"),
    ("-lmu", "low-memory-unused"),
    ("-uim", "zero-filled-memory"),
    ("-iit", "ignore-implicit-traps"),
    ("-ffm", "fast-math"),
    ("-cw", "closed-world"),
    ("-aimfs", "always-inline-max-function-size"),
    ("-fimfs", "flexible-inline-max-function-size"),
    ("-ocimfs", "one-caller-inline-max-function-size"),
    ("-imcbs", "inline-max-combined-binary-size"),
    ("-ifwl", "inline-functions-with-loops"),
    ("-pii", "partial-inlining-ifs"),
    ("-fe", "fuzz-exec"),
    ("-feh", "fuzz-exec-before"),
    ("-efc", "extra-fuzz-command"),
    ("-ttf", "translate-to-fuzz"),
    ("-if", "initial-fuzz"),
    ("-fp", "fuzz-passes"),
    ("-esw", "emit-spec-wrapper"),
];

/// The treatment of the flag `--name`, if it is in [`FOREIGN_FLAGS`].
pub(super) fn treatment(name: &str) -> Option<Treatment> {
    let lists = |row: &&(_, &str)| row.1.split_whitespace().any(|other| other == name);
    FOREIGN_FLAGS.iter().find(lists).map(|row| row.0)
}
