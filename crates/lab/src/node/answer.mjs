// Joined to each other script here; mod.rs is the other end.
import { createInterface } from "node:readline";

/**
 * Answers requests, a line of JSON each way, until the input ends.
 * @param {Record<string, (...args: any[]) => unknown>} operations
 * @returns {Promise<void>}
 */
async function answer(operations) {
  for await (const line of createInterface({ input: process.stdin })) {
    const [operation, args] = JSON.parse(line);
    try {
      console.log(JSON.stringify({ value: operations[operation](...args) }));
    } catch (error) {
      console.log(JSON.stringify({ error: String(error) }));
    }
  }
}
