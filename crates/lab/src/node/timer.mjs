// Times WASI commands on request.
import { closeSync, openSync } from "node:fs";
import { WASI } from "node:wasi";

/** @type {WebAssembly.Module[]} */
const modules = [];

/**
 * Runs a command; returns its exit status and its seconds of CPU time.
 * @param {number} index
 * @param {string} path The file for its standard output.
 * @returns {[number, number]}
 */
function time(index, path) {
  const stdout = openSync(path, "w");
  const wasi = new WASI({ version: "preview1", args: ["main"], stdout, returnOnExit: true });
  /** @type {(at: number, length: number) => number} Every run must get the same hash seeds. */
  const random_get = (at, length) => {
    new Uint8Array(instance.exports.memory.buffer, at, length).forEach((_, i, bytes) => (bytes[i] = i * 151 + 7));
    return 0;
  };
  const imports = { wasi_snapshot_preview1: { ...wasi.wasiImport, random_get } };
  const start = process.cpuUsage();
  const instance = new WebAssembly.Instance(modules[index], imports);
  const status = wasi.start(instance);
  const { user, system } = process.cpuUsage(start);
  closeSync(stdout);
  return [status, (user + system) / 1e6];
}

await answer({
  /** @type {(hex: string) => void} */
  compile: (hex) => void modules.push(new WebAssembly.Module(Buffer.from(hex, "hex"))),
  time,
});
