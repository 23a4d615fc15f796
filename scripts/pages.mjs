#!/usr/bin/env node
// Drives the pages of `phial explore` and `phial size --html` in headless Chromium. A console error,
// an exception or any request but the page's own is a failure.
//
//   scripts/pages.mjs [--phial PATH]
//
// Needs npm, cc, and `chromium` on the PATH or named by CHROMIUM. The pages and their screenshots
// stay in target/pages.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join, resolve } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";

const DRIVER = "playwright-core@1.66.1";
const HOSTILE = "</script><img src=x>";

const root = fileURLToPath(new URL("..", import.meta.url));
const target = resolve(root, process.env.CARGO_TARGET_DIR ?? "target");
const { values: options } = parseArgs({ options: { phial: { type: "string" } } });
if (!options.phial) execFileSync("cargo", ["build", "-q", "-p", "phial"], { cwd: root, stdio: "inherit" });
const phial = resolve(options.phial ?? join(target, "debug/phial"));
const folder = join(target, "pages");
mkdirSync(folder, { recursive: true });
execFileSync("npm", ["install", "--silent", "--prefer-offline", "--prefix", folder, DRIVER], { stdio: "inherit" });

const executablePath =
  process.env.CHROMIUM ??
  process.env.PATH.split(delimiter)
    .map((it) => join(it, "chromium"))
    .find(existsSync);
assert(executablePath, "there is no `chromium` on the PATH, and CHROMIUM is not set");
const browser = await createRequire(join(folder, "index.js"))("playwright-core").chromium.launch({ executablePath });
after(() => browser.close());

/** @typedef {import("playwright-core").Page} Page */

/** Writes an input, and gives its path. @param {string} name @param {string} text */
function put(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

/** Tests the page that a command writes. @param {string} name @param {string[]} args @param {(page: Page) => Promise<void>} drive */
function testPage(name, args, drive) {
  test(name, async () => {
    const file = join(folder, `${name}.html`);
    execFileSync(phial, [...args, "-o", file], { cwd: root });
    const [page, url, faults] = [
      await browser.newPage({ viewport: { width: 1360, height: 760 } }),
      pathToFileURL(file).href,
      [],
    ];
    page.on("console", (message) => faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("request", (request) => request.url() !== url && faults.push(`a request for ${request.url()}`));
    await page.goto(url);
    try {
      await drive(page);
    } finally {
      await page.screenshot({ path: join(folder, `${name}.png`) });
      await page.close();
      assert.deepEqual(faults, []);
    }
  });
}

/** @param {Page} page @param {string} selector @returns {Promise<string[]>} */
const texts = async (page, selector) => (await page.locator(selector).allTextContents()).map((text) => text.trim());
/** @param {Page} page @param {string} name */
const goTo = (page, name) => page.locator(`#steps > button:has(.name:text-is("${name}"))`).first().click();
/** @param {Page} page @param {string} name */
const clickName = (page, name) => page.locator(`#code .token:text-is("${name}")`).first().click();
/** @param {Page} page @param {string} name */
const clickBlock = (page, name) => page.locator(`#graph [data-block="${name}"]`).click();

/** Walks the steps by key, and gives their names. @param {Page} page @param {(name: string) => Promise<void>} [check] */
async function walk(page, check) {
  const names = await texts(page, "#steps > button .name");
  await page.locator("#steps > button").first().click();
  for (const name of names) {
    assert.deepEqual(await texts(page, "#step"), [name]);
    assert((await page.locator("#code .row").count()) > 0);
    await check?.(name);
    await page.keyboard.press("ArrowRight");
  }
  return names;
}

testPage("text", ["explore", "examples/sum.tac", "-k", "4"], async (page) => {
  const names = await walk(page);
  assert.deepEqual([...names.slice(0, 3), names.at(-1)], ["parse", "into-ssa", "sccp", "regalloc"]);
  assert((await texts(page, "#steps details .name")).length > 0, "steps that changed nothing are folded");

  await goTo(page, "into-ssa");
  await clickName(page, "x1");
  assert.deepEqual(await texts(page, "#code .row.near .text"), ["x1 = i2 * scale1", "y1 = x1"]);
  assert.deepEqual(await texts(page, "#source .origin .text"), ["x = i * scale"]);
  await walk(page, async (name) => assert((await page.locator("#code .token.lit.written").count()) > 0, name));
  await goTo(page, "parse");
  assert.deepEqual(await texts(page, "#code .token.lit"), ["x", "x"]);

  await goTo(page, "into-ssa");
  await clickBlock(page, "B3");
  assert.deepEqual(await texts(page, "#frontier .chip"), ["B4"]);
  assert.deepEqual(await texts(page, "#live-in .chip"), ["h1", "i2", "n1", "step1", "sum2", "w1", "z1"]);
  assert.deepEqual(await texts(page, "#live-out .chip"), ["h1", "i2", "n1", "step1", "sum2", "w1", "y2", "z1"]);
  const colours = await page.locator("#code .bar").evaluateAll((bars) => bars.map((bar) => getComputedStyle(bar).fill));
  assert(new Set(colours).size >= 4, "the bars have their registers' colours");
  await page.keyboard.press("d");
  assert.equal(await page.locator("#graph .edge").count(), (await page.locator("#graph .node").count()) - 1);
  await page.keyboard.press("d");

  await goTo(page, "gvn");
  assert((await texts(page, "#code .removed .text")).includes("z1 = i2 * scale1"));
  assert((await texts(page, "#reasons li")).some((reason) => reason.startsWith("z1 = i2 * scale1 is replaced by x1")));
  await clickBlock(page, "B2");
  await clickName(page, "x1");
});

testPage("keyboard", ["explore", "examples/sum.tac"], async (page) => {
  const press = async (/** @type {string} */ keys) => {
    for (const key of keys.split(" ")) await page.keyboard.press(key);
  };
  await press("ArrowRight Home ArrowDown ArrowDown Enter");
  assert.deepEqual(await texts(page, "#source .origin .text"), ["step = 2"]);
  await press("Escape j j");
  assert.deepEqual(await texts(page, "#block h2"), ["Block loop"]);
  await page.locator("#graph").focus();
  await press("ArrowUp");
  assert.deepEqual(await texts(page, "#block h2"), ["Block B1"]);
  await press("/ z 1 Enter Escape");
  assert((await texts(page, "#code .token.lit")).includes("z1"));

  const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await paper();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await paper(), light);
  await press("t");
  assert.equal(await paper(), light);
  await press("t");
});

testPage("wasm", ["explore", "examples/gcd.wat"], async (page) => {
  await goTo(page, "into-ssa");
  await clickName(page, "rest1");
  assert.deepEqual(await texts(page, "#source .origin .text"), ["i32.rem_u"]);
  await goTo(page, "lower");
  assert((await texts(page, "#code .origin .text")).includes("i32.rem_u"));
  await walk(page);
  await goTo(page, "gvn");
  assert.match((await texts(page, "#legend"))[0], /local 0local 1/);
});

testPage("listing", ["explore", "examples/range.asm"], async (page) => {
  assert.equal((await walk(page)).at(-1), "decompile");
  await goTo(page, "into-ssa");
  await page.locator('#source .row:has-text("R3 = R2 + R1")').click();
  assert.deepEqual(await texts(page, "#code .token.lit.written"), ["R3"]);
});

const program = put("elf.c", "int main(int n, char **v) { int s = 0; while (n-- > 1) s += v[n][0] * 7; return s; }");
execFileSync("cc", ["-O1", program, "-o", join(folder, "elf")]);
testPage("elf", ["explore", join(folder, "elf")], async (page) => {
  assert.equal((await walk(page)).at(-1), "decompile");
  await goTo(page, "gvn");
  await page.locator("#graph .node").nth(1).click();
  await page.locator("#code .row:not(.removed) .token.written").last().click();
  assert((await texts(page, "#source .origin")).length > 0);
});

const clause = (/** @type {number} */ i) =>
  `while (x > ${i}) { if (x % 3 == 0) s = s + x * ${i} else t = t + k * 2; x = x - 1 }\nif (k > 9) s = 0`;
const large = put(
  "large.tac",
  `k = 4; s = 0; t = 0\n${Array.from({ length: 290 }, (_, i) => clause(i)).join("\n")}\nreturn s + t`,
);
testPage("large", ["explore", large], async (page) => {
  assert.match((await texts(page, "#graph-note"))[0], /^30 of 2,\d\d\d blocks/);
  await walk(page, async () => assert((await page.locator("#code *, #source *, #graph *").count()) < 3000));
  await goTo(page, "into-ssa");
  await page.fill("#find", "B1500");
  await page.keyboard.press("Enter");
  assert.deepEqual(await texts(page, "#graph .chosen > text:not(.more)"), ["B1500"]);
  assert((await texts(page, "#code .label")).includes("B1500:"));
  await page.selectOption("#reach", "300");
  assert.equal(await page.locator("#graph .node").count(), 300);
  await page.selectOption("#reach", "30");
  await goTo(page, "sccp");
  await page.locator("#code .row:not(.removed) .token.written").nth(3).click();
});

const named = put(
  "hostile.wat",
  `(module (import "env" "f" (func (@name "${HOSTILE}2") (param i32)))
     (func (@name "${HOSTILE}") (export "f") (param (@name "${HOSTILE}") i32) (call 0 (local.get 0))))`,
);
testPage("hostile", ["explore", named, "--function", HOSTILE], async (page) => {
  assert.deepEqual(await texts(page, "h1"), [HOSTILE]);
  await walk(page, async () => assert.equal(await page.locator("img").count(), 0));
});
testPage("hostile-size", ["size", named, "--html"], async (page) => {
  await page.getByRole("button", { name: `${HOSTILE},` }).hover();
  assert.deepEqual(await texts(page, "#facts b"), [HOSTILE]);
  assert.equal(await page.locator("img").count(), 0);
});

testPage("treemap", ["size", "examples/gcd.wat", "--html"], async (page) => {
  await page.getByRole("button", { name: /^gcd,/ }).click();
  assert.deepEqual(await texts(page, "#path button"), ["all", "code"]);
  await page.getByRole("button", { name: /^trace,/ }).hover();
  assert.match((await texts(page, "#facts"))[0], /kept by gcd/);
  await page.keyboard.press("Escape");
  await page.fill("#filter", "unused");
  assert.deepEqual(await texts(page, ".tile:not(.group) span:first-child"), ["unused"]);
});
testPage("difference", ["size", "examples/gcd.wat", named, "--html"], async (page) => {
  await page.getByRole("button", { name: /^gcd,/ }).hover();
  assert.match((await texts(page, "#facts"))[0], /65 → 0 bytes/);
});
