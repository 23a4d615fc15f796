// Runs WebAssembly modules on request; mod.rs is the other end.
import { createInterface } from "node:readline";
import { Script, createContext } from "node:vm";

/** @typedef {string[] | "trapped" | "threw" | "exhausted" | "endless"} Outcome */

/** Milliseconds after which a call counts as endless. */
const PATIENCE = 2000;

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
 * Runs some WebAssembly and says how it ended.
 * @param {() => unknown} task
 * @returns {Outcome}
 */
function attempt(task) {
  try {
    context.task = task;
    return [runTask.runInContext(context, { timeout: PATIENCE }) ?? []].flat().map(encode);
  } catch (error) {
    if (error instanceof WebAssembly.RuntimeError) return "trapped";
    if (error instanceof WebAssembly.Exception) return "threw";
    if (error instanceof RangeError) return "exhausted";
    if (error.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return "endless";
    throw error;
  }
}

const operations = {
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

for await (const line of createInterface({ input: process.stdin })) {
  const [operation, args] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: operations[operation](...args) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
