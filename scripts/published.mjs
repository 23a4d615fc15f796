#!/usr/bin/env node
// Optimizes published modules and has each do real work through its own package.
//
//   scripts/published.mjs [--phial PATH] [--flags="-Oz --strip-debug"] [--cache FOLDER] [NAME...]
//   scripts/published.mjs --collect FOLDER [NAME...]    only copies the modules there, for `lab bench`
//
// Needs micromamba, which fetches Node 26 and Python 3.12 into the cache. Each package is copied,
// the copy's module is replaced, and the same work must give the same answer in both.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";

const NPM_PACKAGES = [
  "esbuild-wasm@0.28.2",
  "sql.js@1.17.0",
  "pyodide@314.0.8",
  "@ruby/3.4-wasm-wasi@2.10.1",
  "@ruby/wasm-wasi@2.10.1",
  "@duckdb/duckdb-wasm@1.32.0",
];
// wasmtime runs the component, and assembles text, so that the originals do not pass through phial.
const PYTHON_PACKAGES = ["p2w==0.2.3", "pyyaml", "wasmtime", "flet-web==1.0.5"];

/** Programs for p2w, by name. */
const PYTHON_PROGRAMS = {
  numbers: `
def primes(limit):
    found = []
    for n in range(2, limit):
        divisor = 2
        while n % divisor != 0:
            divisor += 1
        if divisor == n:
            found.append(n)
    return found
print(sum(primes(500)), 2 ** 40, 7 / 2, sorted([5, 3, 9, 1]))`,
  objects: `
class Shape:
    def describe(self):
        return f"{self.name}:{self.area()}"
class Square(Shape):
    def __init__(self, side):
        self.name = "square"
        self.side = side
    def area(self):
        return self.side * self.side
counts = {}
for word in "a b a c b a".split(" "):
    counts[word] = counts.get(word, 0) + 1
print([Square(n).describe() for n in range(3)], counts["a"])`,
  control: `
def evens(limit):
    for n in range(limit):
        if n % 2 == 0:
            yield n
def check(n):
    if n > 4:
        raise ValueError("large")
    return n
for n in evens(9):
    try:
        print(check(n))
    except ValueError:
        print("caught", n)`,
};

/**
 * @typedef {object} Job
 * @property {string} folder The package, below the cache.
 * @property {string[]} modules The modules to replace, below the package.
 * @property {(folder: string) => Promise<unknown>} work Uses the package in `folder`.
 * @property {string} expected Part of the right answer.
 */

/** @type {(folder: string, name: string) => any} */
const load = (folder, name) => createRequire(join(folder, "index.js"))(name);

/** @type {Record<string, Job>} */
const JOBS = {
  esbuild: {
    folder: "node_modules/esbuild-wasm",
    modules: ["esbuild.wasm"],
    async work(folder) {
      const contents = `import { version } from "./package.json"; import "./lib/browser.js";
        enum Kind { A = 6, B = A * 7 } console.log(Kind.B as number, version);`;
      const stdin = { contents, loader: "ts", resolveDir: folder };
      const options = { stdin, bundle: true, minify: true, write: false, logLevel: "error" };
      return (await load(folder, "./lib/main.js").build(options)).outputFiles[0].text;
    },
    expected: "console.log(42,",
  },
  "sql.js": {
    folder: "node_modules/sql.js",
    modules: ["dist/sql-wasm.wasm"],
    async work(folder) {
      const { Database } = await load(folder, "./dist/sql-wasm.js")();
      const [result] = new Database().exec(`
        CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000)
          SELECT i, i % 3 AS k FROM n;
        CREATE INDEX by_k ON t(k);
        SELECT k, sum(i), printf('%.2f', avg(i)) FROM t GROUP BY k ORDER BY k`);
      return result.values.join(";");
    },
    expected: "0,166833,501.00;1,167167,500.50",
  },
  pyodide: {
    folder: "node_modules/pyodide",
    modules: ["pyodide.asm.wasm"],
    async work(folder) {
      const { loadPyodide } = await import(pathToFileURL(join(folder, "pyodide.mjs")));
      return (await loadPyodide({ indexURL: `${folder}/` })).runPython(`
import json, math, re, zlib
packed = zlib.compress(json.dumps(list(range(1000))).encode())
f"{math.factorial(20)} {sum(json.loads(zlib.decompress(packed)))} {re.sub('a+', '-', 'baaad')}"`);
    },
    expected: "2432902008176640000 499500 b-d",
  },
  ruby: {
    folder: "node_modules/@ruby/3.4-wasm-wasi",
    modules: ["dist/ruby+stdlib.wasm"],
    async work(folder) {
      const module = await WebAssembly.compile(readFileSync(join(folder, this.modules[0])));
      const { vm } = await load(folder, "@ruby/wasm-wasi/dist/node").DefaultRubyVM(module);
      return vm.eval(`
        require "json"
        caught = begin; Integer("x"); rescue ArgumentError; "rescued"; end
        GC.start
        JSON.generate([(1..20).inject(:*), "baaad".sub(/a+/, "-"), caught, [4, 5].each.next])`);
    },
    expected: '[2432902008176640000,"b-d","rescued",4]',
  },
  duckdb: {
    folder: "node_modules/@duckdb/duckdb-wasm",
    modules: ["dist/duckdb-eh.wasm"],
    async work(folder) {
      const duckdb = load(folder, "./dist/duckdb-node-blocking.cjs");
      // Whichever build the package picks, it gets the module that uses legacy exceptions.
      const bundle = { mainModule: join(folder, this.modules[0]) };
      const bundles = { mvp: bundle, eh: bundle };
      const database = await duckdb.createDuckDB(bundles, new duckdb.VoidLogger(), duckdb.NODE_RUNTIME);
      await database.instantiate();
      const connection = database.connect();
      let refusal = "no error";
      try {
        connection.query("SELECT * FROM absent");
      } catch (error) {
        refusal = error.message.split(":")[0];
      }
      const rows = connection.query(
        "SELECT i % 3 AS k, sum(i)::INTEGER AS total FROM range(1001) t(i) GROUP BY k ORDER BY k",
      );
      return `${refusal} ${rows.toArray().map((row) => row.total)}`;
    },
    expected: "Catalog Error 166833,167167,166500",
  },
  p2w: {
    folder: "p2w",
    modules: Object.keys(PYTHON_PROGRAMS).map((name) => `${name}.wasm`),
    async work(folder) {
      const code = "import sys, p2w.runner as r; print(r.run_wasm(open(sys.argv[1], 'rb').read()))";
      return this.modules.map((module) => run("python", "-c", code, join(folder, module))).join("");
    },
    expected: "caught 8",
  },
  flet: {
    folder: "env/lib/python3.12/site-packages/flet_web/web",
    modules: ["main.dart.wasm"],
    async work(folder) {
      const { compile } = await import(pathToFileURL(join(folder, "main.dart.mjs")));
      const app = await compile(readFileSync(join(folder, this.modules[0])));
      return WebAssembly.Module.exports(app.module).map((it) => it.name).sort();
    },
    expected: "$invokeMain",
  },
  component: {
    folder: "component",
    modules: ["component.wasm"],
    async work(folder) {
      const code = `import sys, wasmtime
from wasmtime.component import Component, Linker
store = wasmtime.Store()
linker = Linker(store.engine)
with linker.root() as root:
    root.add_func("scale", lambda _, x: 3 * x)
instance = linker.instantiate(store, Component.from_file(store.engine, sys.argv[1]))
print(instance.get_func(store, "run")(store, 8))`;
      return run("python", "-c", code, join(folder, this.modules[0]));
    },
    expected: "squares 03278587",
  },
};

/**
 * Runs a command, which must succeed, and returns what it printed.
 * @type {(program: string, ...args: string[]) => string}
 */
const run = (program, ...args) =>
  execFileSync(program, args, { encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 26, timeout: 1_800_000 });

/** @type {(cache: string) => void} */
function fetchPackages(cache) {
  const environment = join(cache, "env");
  for (const name of ["p2w", "component"]) mkdirSync(join(cache, name), { recursive: true });
  if (!existsSync(join(environment, "bin/node"))) {
    run("micromamba", "create", "-y", "-p", environment, "-c", "conda-forge", "nodejs=26", "python=3.12", "pip");
  }
  process.env.PATH = join(environment, "bin") + delimiter + process.env.PATH;
  run("npm", "install", "--no-audit", "--no-fund", "--prefix", cache, ...NPM_PACKAGES);
  run("python", "-m", "pip", "install", "--no-deps", ...PYTHON_PACKAGES);
  /** @type {(text: string, input: string, output: string) => string} `text` is Python, of `given`. */
  const assemble = (text, input, output) => {
    const code = `import sys, p2w, wasmtime
_, given, output = sys.argv
open(output, "wb").write(wasmtime.wat2wasm(${text}))`;
    return run("python", "-c", code, input, join(cache, output));
  };
  for (const [name, source] of Object.entries(PYTHON_PROGRAMS)) {
    assemble("p2w.compile_to_wat(given)", source, `p2w/${name}.wasm`);
  }
  assemble("open(given).read()", join(dirname(script), "component.wat"), "component/component.wasm");
}

/**
 * Copies the untouched modules of a job into `target`, named after the job.
 * @type {(name: string, cache: string, target: string) => void}
 */
function collect(name, cache, target) {
  const { folder, modules } = JOBS[name];
  for (const module of modules) {
    const file = modules.length > 1 ? `${name}-${basename(module)}` : `${name}.wasm`;
    cpSync(join(cache, folder, module), join(target, file));
  }
}

/** @type {() => string} */
function buildPhial() {
  const manifest = join(dirname(script), "../Cargo.toml");
  const flags = ["--release", "--package=phial", "--message-format=json-render-diagnostics"];
  const messages = run("cargo", "build", "--manifest-path", manifest, ...flags).trim().split("\n");
  return messages.map((line) => JSON.parse(line).executable).findLast(Boolean);
}

/**
 * Does one job before and after, and describes the sizes. Throws if the answers differ.
 * @param {string} name
 * @param {string} cache
 * @param {string[]} optimizer The command line, but for input and output.
 * @returns {string}
 */
function check(name, cache, optimizer) {
  const { folder, modules, expected } = JOBS[name];
  // The copy lies below the cache, so that it finds the packages which it depends on.
  const [original, copy] = [join(cache, folder), join(cache, "optimized", name)];
  /** @type {(where: string) => string} */
  const answer = (where) => run("node", "--no-warnings", script, "--work", where, name);
  const before = answer(original);
  if (!before.includes(expected)) throw new Error(`untouched, it gave ${before.slice(-300)}`);

  rmSync(copy, { recursive: true, force: true });
  cpSync(original, copy, { recursive: true });
  const start = performance.now();
  for (const module of modules) run(...optimizer, join(original, module), "-o", join(copy, module));
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  const after = answer(copy);
  if (after !== before) throw new Error(`gave ${after.slice(-300)} for ${before.slice(-300)}`);

  /** @type {(where: string) => number} */
  const size = (where) => modules.reduce((sum, it) => sum + statSync(join(where, it)).size, 0);
  return `${size(original)} to ${size(copy)} bytes in ${seconds} s`;
}

const script = fileURLToPath(import.meta.url);
const { values: options, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    phial: { type: "string" },
    flags: { type: "string", default: "-Oz --strip-debug" },
    cache: { type: "string", default: join(homedir(), ".cache/phial/published") },
    collect: { type: "string" },
    // Set when the script calls itself to do one job in a process of its own.
    work: { type: "string" },
  },
});
const cache = resolve(options.cache);
const chosen = names.length ? names : Object.keys(JOBS);
const unknown = names.find((name) => !(name in JOBS));
if (unknown) {
  console.error(`${unknown} is not one of: ${Object.keys(JOBS).join(", ")}`);
  process.exit(2);
} else if (options.work) {
  // Some packages leave a worker running, so the process is ended once its answer is out.
  process.stdout.write(String(await JOBS[names[0]].work(options.work)), () => process.exit(0));
} else if (options.collect) {
  fetchPackages(cache);
  // wasm-opt cannot read a component.
  for (const name of chosen.filter((it) => it !== "component")) collect(name, cache, options.collect);
} else {
  const optimizer = [options.phial ?? buildPhial(), "opt", ...options.flags.split(" ")];
  fetchPackages(cache);
  for (const name of chosen) {
    try {
      console.log(`ok    ${name}: ${check(name, cache, optimizer)}`);
    } catch (error) {
      console.log(`FAIL  ${name}: ${error.message.slice(0, 500)} ${error.stderr?.slice(-1500) ?? ""}`);
      process.exitCode = 1;
    }
  }
}
