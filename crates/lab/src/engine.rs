//! The wasmtime engines that every check shares.

use std::sync::LazyLock;

use wasmtime::{Collector, Config, Engine, OperatorCost, OptLevel, Store};

/// For real programs and scripts: few modules, some of them large.
pub static GENERAL: LazyLock<Engine> = LazyLock::new(|| build(&config()));

/// For generated modules: very many, all tiny, and with every NaN made canonical.
pub static FUZZING: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = config();
    config.cranelift_nan_canonicalization(true).parallel_compilation(false);
    config.memory_init_cow(false).native_unwind_info(false).generate_address_map(false);
    build(&config)
});

/// For timing: optimized code with nothing added to it, as users run it.
pub static TIMING: LazyLock<Engine> =
    LazyLock::new(|| build(features().cranelift_opt_level(OptLevel::Speed)));

fn features() -> Config {
    let mut config = Config::new();
    config.wasm_gc(true).wasm_function_references(true).wasm_exceptions(true);
    config.wasm_threads(true).shared_memory(true).wasm_wide_arithmetic(true);
    config
}

fn config() -> Config {
    let mut config = features();
    config.relaxed_simd_deterministic(true).wasm_backtrace_max_frames(None);
    // Compiling dominates every check, and nothing runs long enough to need a collection.
    config.cranelift_opt_level(OptLevel::None).collector(Collector::Null);
    // Room for a chain of 10,000 calls, within the 2 MiB that a thread has.
    config.max_wasm_stack(1 << 20);
    // A miscompiled loop must fail the check rather than hang it.
    config.consume_fuel(true);
    // Fuel is charged before the bounds check, and no amount covers a length near 2^64.
    let mut cost = OperatorCost::default();
    (cost.variable.memory_fill_per_byte, cost.variable.memory_copy_per_byte) = (0, 0);
    config.operator_cost(cost);
    config
}

fn build(config: &Config) -> Engine {
    Engine::new(config).expect("the engine's configuration is fixed and consistent")
}

/// Lets the code in `store` run about `instructions` more instructions.
pub fn refuel<T>(store: &mut Store<T>, instructions: u64) {
    store.set_fuel(instructions).expect("only the engine for timing has no fuel");
}
