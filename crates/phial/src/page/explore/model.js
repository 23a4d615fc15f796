// The explorer's data, as explore/model.rs writes it, and what the reader has chosen in it.

/**
 * @typedef {[name: string, value: number, isWritten: boolean]} Name
 * @typedef {{parts: (string | Name)[], value?: number, line?: number}} Row
 * @typedef {{start: number, succs: number[], taken?: number, idom: number?, frontier: number[]}} BlockData
 * @typedef {BlockData & {index: number, name: string, end: number, preds: number[], children: number[]}} Block
 * @typedef {{name: string, value: number?, spans: [number, number][], lane?: number}} LiveRange
 * @typedef {{rows: number[], hunks: number[][]?, trip: number?, blocks: BlockData[], ranges: LiveRange[]}} Code
 * @typedef {{name: string, summary: string, reasons: [number?, string][], omitted: number, code: Code?}} Step
 * @typedef {{row: Row, position: number, change?: "added" | "removed" | "renamed", was?: Row, block?: Block}} Line
 *   A row on show. A removed one has the position of the row that follows it.
 * @typedef {{code: Code, lines: Line[], blocks: Block[], lanes: number}} View
 * @typedef {{values: Set<number>, origins: Set<number>, near: Set<number>, isLine?: boolean}} Choice
 *   One value in each trip, the source lines that define it and those that use it.
 */

/** @type {Step[]} */
const steps = data.steps;
/** @type {Row[]} */
const rows = data.rows;
/** @type {Map<number, string>} */
const homes = new Map(data.homes);

/** @param {Row} row */
const textOf = (row) => row.parts.map((part) => (typeof part === "string" ? part : part[0])).join("");
/** @param {Row} row @returns {Name[]} */
const namesIn = (row) => row.parts.filter((part) => typeof part !== "string");
/** @param {Row} row @returns {Name | undefined} */
const writtenBy = (row) => namesIn(row).find((name) => name[2]);

/** The step whose code is that after step `index`, or -1 for the source. @param {number} index */
const lastChange = (index) => steps.findLastIndex((step, i) => i <= index && step.code);

/** @type {Code} */
const sourceCode = { rows: data.source, hunks: null, trip: null, blocks: [], ranges: [] };
/** @param {number} index @returns {Code} */
const codeAfter = (index) => steps[lastChange(index)]?.code ?? sourceCode;

/** @param {Code} code @returns {Block[]} */
function blocksOf(code) {
  const blocks = code.blocks.map((block, index) => {
    const end = code.blocks[index + 1]?.start ?? code.rows.length;
    const name = textOf(rows[code.rows[block.start]]).slice(0, -1);
    return { ...block, index, name, end, preds: [], children: [] };
  });
  for (const { index, succs, idom } of blocks) {
    new Set(succs).forEach((succ) => blocks[succ].preds.push(index));
    blocks[idom]?.children.push(index);
  }
  return blocks;
}

/** Gives each range the first lane that is free along all of it. @param {LiveRange[]} ranges */
function assignLanes(ranges) {
  const ends = [];
  for (const range of ranges.toSorted((a, b) => a.spans[0][0] - b.spans[0][0])) {
    const free = ends.findIndex((end) => end <= range.spans[0][0]);
    range.lane = free < 0 ? ends.length : free;
    ends[range.lane] = range.spans.at(-1)[1];
  }
  return ends.length;
}

/** The steps that rename nearly everything, which would bury what they add and remove. */
const RENAMERS = ["into-ssa", "out-of-ssa", "regalloc"];

/** Makes one line of an instruction that was removed and added again. @param {Line[]} lines @returns {Line[]} */
function pairUp(lines) {
  const key = (/** @type {Line} */ { row }) => row.value ?? textOf(row).split("(")[0];
  const removed = new Map(lines.filter((line) => line.change === "removed").map((line) => [key(line), line]));
  const paired = new Set();
  for (const line of lines.filter((it) => it.change === "added" && removed.has(key(it)))) {
    [line.change, line.was] = ["renamed", removed.get(key(line)).row];
    paired.add(removed.get(key(line)));
  }
  return lines.filter((line) => !paired.has(line));
}

/** @type {Map<number, View>} */
const views = new Map();

/** The code after a step, with the rows that it removed among them. @param {number} index @returns {View} */
function viewOf(index) {
  if (views.has(index)) return views.get(index);
  const [code, before] = [codeAfter(index), codeAfter(index - 1)];
  const blocks = blocksOf(code);
  /** @type {Line[]} */
  const lines = [];
  let [position, next] = [0, 0];
  const advance = (/** @type {number} */ end, /** @type {"added"=} */ change) => {
    for (; position < end; position++) {
      if (blocks[next]?.start === position) next++;
      lines.push({ row: rows[code.rows[position]], position, change, block: blocks[next - 1] });
    }
  };
  for (const [from, to, start, end] of steps[index]?.code?.hunks ?? []) {
    advance(start);
    for (const row of before.rows.slice(from, to)) lines.push({ row: rows[row], position, change: "removed" });
    advance(end, "added");
  }
  advance(code.rows.length);
  views.set(index, {
    code,
    lines: RENAMERS.includes(steps[index]?.name) ? pairUp(lines) : lines,
    blocks,
    lanes: assignLanes(code.ranges),
  });
  return views.get(index);
}

/** @param {View} view @param {number} point @returns {LiveRange[]} */
const liveAt = (view, point) =>
  view.code.ranges.filter(({ spans }) => spans.some(([from, to]) => from <= point && point < to));

/** A variable is its own home. @param {LiveRange} range @returns {string | undefined} */
const homeOf = (range) => (range.value === null ? range.name : homes.get(range.value));

const collator = new Intl.Collator("en", { numeric: true });
const hues = new Map([...new Set(homes.values())].sort(collator.compare).map((home, index) => [home, hue(index)]));

/** The style that colours a bar or a swatch; grey without a home. @param {string | undefined} home */
function colourOf(home) {
  if (home === undefined) return "--hue:0;--chroma:0";
  if (!hues.has(home)) hues.set(home, hue(hues.size));
  return `--hue:${hues.get(home)};--chroma:0.15`;
}

/** The trip of each value, and the rows that write it. @type {Map<number, {trip: number, rows: Set<Row>}>} */
const definitions = new Map();
for (const { code } of steps) {
  for (const row of code?.rows.map((number) => rows[number]) ?? []) {
    for (const [, value] of namesIn(row).filter((name) => name[2])) {
      if (!definitions.has(value)) definitions.set(value, { trip: code.trip, rows: new Set() });
      definitions.get(value).rows.add(row);
    }
  }
}

/** The source lines of a value. A phi has none of its own, and takes those of its operands. @param {number} value */
function originsOf(value) {
  const [origins, seen] = [new Set(), new Set([value])];
  for (const each of seen) {
    const written = [...(definitions.get(each)?.rows ?? [])];
    const phi = written.find((row) => textOf(row).includes(" = phi("));
    const line = phi ? undefined : written.find((row) => row.line !== undefined)?.line;
    if (line !== undefined) origins.add(line);
    // Along a chain of phis, the nearest lines say enough.
    if (phi && origins.size < 2) namesIn(phi).forEach((name) => seen.add(name[1]));
  }
  return origins;
}

/** The last value that each trip computes on a source line. @param {number} line @returns {Map<number, number>} */
function valuesOn(line) {
  const found = new Map();
  for (const [
    value,
    {
      trip,
      rows: [first],
    },
  ] of definitions)
    if (first.line === line) found.set(trip, value);
  return found;
}

/** @param {number[]} list @param {Set<number>} origins @returns {Choice} */
function choiceOf(list, origins) {
  const values = new Set(list);
  const users = rows.filter((row) => namesIn(row).some(([, value, isWritten]) => !isWritten && values.has(value)));
  return { values, origins, near: new Set(users.map((row) => row.line).filter((line) => line >= 0)) };
}

/** A value, and in each other trip the one from the same line. @param {number} value */
function chooseValue(value) {
  const origins = originsOf(value);
  const others = origins.size === 1 ? valuesOn([...origins][0]) : new Map();
  others.delete(definitions.get(value)?.trip);
  return choiceOf([value, ...others.values()], origins);
}

/** @param {number} line */
const chooseLine = (line) => ({ ...choiceOf([...valuesOn(line).values()], new Set([line])), isLine: true });

/** What is on show. `block` is a name, which outlasts steps. */
const state = { step: 0, /** @type {Choice?} */ choice: null, /** @type {string?} */ block: null, graph: "cfg" };

/** @param {number?} value */
const isLit = (value) => state.choice?.values.has(value) ?? false;

/** Whether a row has the chosen value, or comes from its source line. @param {Row} row */
function isChosen(row) {
  const byLine = row.value === undefined || state.choice?.isLine;
  return namesIn(row).some((name) => isLit(name[1])) || Boolean(byLine && state.choice?.origins.has(row.line));
}

/** @param {View} view @returns {Block | undefined} */
const chosenBlock = (view) => view.blocks.find((block) => block.name === state.block);
