// Runs the modules of scripts and of the differential tests on request.
import { createHash } from "node:crypto";
import { Script, createContext } from "node:vm";

/** @typedef {string[] | "trapped" | "threw" | "exhausted" | "endless"} Outcome */

/** Milliseconds after which a call counts as endless. */
const PATIENCE = 10_000;
/** The same for an untouched module: shrinking makes many that never end. */
const SHORT_PATIENCE = 100;
/** The bytes of memory that serve as the buffer while a module unwinds and rewinds. */
const WINDOW = 1 << 16;

/** @type {Map<number, WebAssembly.Exports>} */
const instances = new Map();
/** @type {Record<string, WebAssembly.Exports>} */
const registered = {};

// Only code that a `Script` runs can be timed out.
const context = createContext({});
const runTask = new Script("task()");

/** @type {(text: string) => number | bigint} */
const decode = (text) => (text.endsWith("n") ? BigInt(text.slice(0, -1)) : Number(text));

/** @type {(value: unknown) => string} */
const encode = (value) =>
  typeof value === "bigint" ? `${value}n` : Object.is(value, -0) ? "-0" : String(value);

/** @type {(hex: string) => WebAssembly.Module} */
const compile = (hex) => new WebAssembly.Module(Buffer.from(hex, "hex"));

/**
 * A small or large integer. As a string it converts to an i32 and to an i64 alike.
 * @type {(seed: number) => string}
 */
const scramble = (seed) => String(Math.imul(seed ^ (seed >>> 13), 0x9e3779b1) >> ((seed % 3) * 14));

/**
 * Runs some WebAssembly and says how it ended.
 * @param {() => unknown} task
 * @param {number} timeout
 * @returns {Outcome}
 */
function attempt(task, timeout = PATIENCE) {
  try {
    context.task = task;
    return [runTask.runInContext(context, { timeout }) ?? []].flat().map(encode);
  } catch (error) {
    if (error instanceof WebAssembly.RuntimeError) return "trapped";
    if (error instanceof WebAssembly.Exception) return "threw";
    if (error instanceof RangeError) return "exhausted";
    if (error.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return "endless";
    throw error;
  }
}

/**
 * Runs a generated program and logs all that its host can see, as `fuzz/trace.rs` does.
 * @param {string} original The module whose imports and exports the host serves.
 * @param {string} hex The module to run.
 * @param {number[]} rounds What the global `gates` holds in each round of calls.
 * @param {string} cutShort The last line of a trace that a limit ends.
 * @returns {string[]}
 */
function trace(original, hex, rounds, cutShort) {
  /** @type {string[]} */
  const lines = [];
  const untouched = hex === original;
  /** @type {WebAssembly.Exports} */
  let exports = {};
  /** @type {(length?: number) => Uint8Array} */
  const memory = (length) => new Uint8Array(exports.memory?.buffer ?? new ArrayBuffer(64), 0, length);

  // An asyncified module unwinds at every import, as with `driver.rs`.
  /** @type {Uint8Array} */
  let aside = new Uint8Array(WINDOW);
  const swap = () => {
    const shown = memory(WINDOW).slice();
    memory(WINDOW).set(aside);
    aside = shown;
  };
  /** @type {() => boolean} */
  const startUnwind = () => {
    if (!exports.asyncify_get_state) return false;
    if (exports.asyncify_get_state() === 2) {
      exports.asyncify_stop_rewind();
      swap();
      return false;
    }
    swap();
    new Uint32Array(exports.memory.buffer).set([16, WINDOW]);
    exports.asyncify_start_unwind(0);
    return true;
  };
  /** @type {(args: string[]) => unknown} */
  const callMain = (args) => {
    for (;;) {
      const result = exports.main?.(...args);
      if (exports.asyncify_get_state?.() !== 1) return result;
      exports.asyncify_stop_unwind();
      exports.asyncify_start_rewind(0);
    }
  };

  /** @type {(name: string) => (...args: unknown[]) => string} */
  const serve = (name) => (...args) => {
    if (startUnwind()) return "-1";
    lines.push(`import ${name}[${args}] ${memory(64)} g_i32=${exports.g_i32?.value}`);
    memory(64)[lines.length % 24] ^= 0x5a;
    if (exports.g_i32) exports.g_i32.value += 1;
    return scramble(lines.length);
  };
  const lab = Object.fromEntries(
    WebAssembly.Module.imports(compile(original)).map(({ name, kind }) => {
      const type = { value: "i32", mutable: name !== "given" };
      return [name, kind === "function" ? serve(name) : new WebAssembly.Global(type, 77)];
    }),
  );
  exports = new WebAssembly.Instance(compile(hex), { lab }).exports;

  for (const gates of rounds) {
    if (lab.gates) lab.gates.value = gates;
    const args = Array.from({ length: exports.main?.length }, (_, at) => scramble(gates + at));
    const outcome = attempt(() => callMain(args), untouched ? SHORT_PATIENCE : PATIENCE);
    lines.push(`main[${args}] with gates ${gates}: ${outcome}`);
    if (outcome === "exhausted" || outcome === "endless") return [...lines, cutShort];
    const globals = Object.entries({ ...lab, ...exports })
      .filter(([, item]) => item instanceof WebAssembly.Global)
      .map(([name, global]) => `${name}=I32(${global.value})`);
    lines.push(`then ${globals.sort().join(" ")} memory=${createHash("sha1").update(memory()).digest("hex")}`);
  }
  return lines;
}

const operations = {
  trace,

  /** @type {(id: number, hex: string) => Outcome} */
  instantiate: (id, hex) =>
    attempt(() => void instances.set(id, new WebAssembly.Instance(compile(hex), registered).exports)),

  /** @type {(id: number, name: string) => void} */
  register: (id, name) => void (registered[name] = instances.get(id)),

  /** @type {(id: number, name: string, args: string[]) => Outcome} */
  invoke: (id, name, args) => attempt(() => instances.get(id)[name](...args.map(decode))),

  /** @type {(id: number, name: string) => Outcome} */
  get: (id, name) => attempt(() => instances.get(id)[name].value),
};

await answer(operations);
