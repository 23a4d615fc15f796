// What a click or a key does, and drawing the page again after it.

/** @type {Actions} */
const pick = {
  step(index) {
    // The block, value or source line that was in sight stays in sight.
    const [first, end] = codePane.view ? codePane.sight : [0, 0];
    const seen = codePane.view?.lines.slice(first, end) ?? [];
    state.step = index;
    const { name, summary } = steps[index];
    byId("step").textContent = name;
    byId("summary").textContent = byId("summary").title = summary;
    drawReasons(0);
    draw();
    keepPlace(seen, first);
    byId("steps").querySelector(`[data-step="${index}"]`).scrollIntoView({ block: "nearest" });
  },
  value(value) {
    choose(chooseValue(value));
    revealChoice(codePane);
  },
  block(block) {
    state.block = block.name;
    draw();
    codePane.reveal(codePane.view.lines.findIndex((line) => line.block === block));
  },
};

/** @param {Line} line @param {number} [value] */
function pickLine({ row, block }, value) {
  if (block) state.block = block.name;
  value ??= writtenBy(row)?.[1];
  if (value !== undefined) choose(chooseValue(value));
  else if (row.line !== undefined) choose(chooseLine(row.line));
  else draw();
}

const codePane = new Listing(byId("code"), pickLine, drawLegend);
const sourcePane = new Listing(byId("source"), (line) => {
  choose(chooseLine(line.position));
  revealChoice(codePane);
});

function draw() {
  const view = viewOf(state.step);
  sourcePane.show(viewOf(-1));
  codePane.show(view, steps[state.step].reasons);
  markSteps();
  markReasons(view);
  drawGraph(view, pick.block);
  drawFacts(view, pick);
}

/** @param {Choice?} choice */
function choose(choice) {
  state.choice = choice;
  draw();
  revealChoice(sourcePane);
}

/** Scrolls to the chosen value's definition, unless the value is in sight. @param {Listing} pane */
function revealChoice(pane) {
  const { lines } = pane.view;
  if (lines.slice(...pane.sight).some((line) => isChosen(line.row))) return true;
  const index = lines.findIndex((line) => isChosen(line.row));
  pane.reveal(index);
  return index >= 0;
}

/** @param {Line[]} seen the lines that were in sight @param {number} first the index of the first */
function keepPlace(seen, first) {
  const { lines } = codePane.view;
  const tests = [
    (a, b) => a.row === b.row && a.row.parts.length > 1,
    (a, b) => a.row.line >= 0 && a.row.line === b.row.line,
  ];
  const places = first === 0 ? [] : tests.flatMap((isSame) => seen.map((old, offset) => ({ old, offset, isSame })));
  for (const { old, offset, isSame } of places) {
    const index = lines.findIndex((line) => isSame(old, line));
    if (index < 0) continue;
    byId("code").scrollTop = (index - offset) * ROW;
    codePane.cursor = index;
    break;
  }
  codePane.draw();
  if (state.choice && revealChoice(codePane)) return;
  const block = chosenBlock(codePane.view);
  const wanted = (/** @type {Line} */ line) => (block ? line.block === block : line.change);
  if (!lines.slice(...codePane.sight).some(wanted)) follow(codePane.seek(wanted));
}

/** In a graph too large to draw whole, goes to the block of a line. @param {Line | undefined} line */
function follow(line) {
  const block = line && codePane.view.blocks.findLast((it) => it.start <= line.position);
  if (!block || byId("reach").hidden) return;
  state.block = block.name;
  draw();
}

/** @param {number} direction */
function stepBy(direction) {
  const index = direction < 0 ? lastChange(state.step - 1) : steps.findIndex((step, i) => i > state.step && step.code);
  if (index >= 0) pick.step(index);
}

/** @param {number} direction */
function blockBy(direction) {
  const { blocks } = codePane.view;
  const block = blocks[(chosenBlock(codePane.view)?.index ?? -direction) + direction];
  if (block) pick.block(block);
}

/** @param {string} graph */
function showGraph(graph) {
  state.graph = graph;
  drawGraph(codePane.view, pick.block);
}

/** A block or a value of exactly this name, or else the next line that holds the text. @param {string} text */
function find(text) {
  const block = codePane.view.blocks.find((it) => it.name === text);
  const name = codePane.view.lines.flatMap((line) => namesIn(line.row)).find((it) => it[0] === text);
  if (block) pick.block(block);
  else if (name && !isLit(name[1])) pick.value(name[1]);
  else {
    const line = codePane.seek(({ row }) => (name ? isChosen(row) : textOf(row).includes(text)));
    if (!line) return false;
    if (!name) pickLine(line);
  }
  return true;
}

/** @param {Line | undefined} line */
const isChange = (line) => Boolean(line?.change && !line.was);
/** @param {Line} line @param {number} index */
const startsChange = (line, index) => isChange(line) && !isChange(codePane.view.lines[index - 1]);

/** @type {Record<string, () => unknown>} */
const KEYS = {
  ArrowLeft: () => stepBy(-1),
  ArrowRight: () => stepBy(1),
  n: () => follow(codePane.seek(startsChange)),
  p: () => follow(codePane.seek(startsChange, -1)),
  u: () => follow(codePane.seek((line) => isChosen(line.row))),
  j: () => blockBy(1),
  k: () => blockBy(-1),
  d: () => showGraph(state.graph === "cfg" ? "dominators" : "cfg"),
  t: switchTheme,
  "/": () => byId("find").select(),
  "?": () => byId("help").togglePopover(),
  Escape() {
    state.block = null;
    choose(null);
  },
};

addEventListener("keydown", (event) => {
  const isTaken =
    event.target.matches("input, select") || (event.key === "Escape" && byId("help").matches(":popover-open"));
  if (isTaken || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
byId("graph").addEventListener("keydown", (event) => {
  if (!event.key.startsWith("Arrow") || !codePane.view.blocks.length) return;
  event.preventDefault();
  const block = blockToward(codePane.view, event.key);
  if (block) pick.block(block);
});
byId("find").addEventListener("keydown", ({ key, target }) => {
  const text = target.value.trim();
  target.setAttribute("aria-invalid", String(key === "Enter" && text !== "" && !find(text)));
  if (key === "Escape") byId("code").focus();
});
byId("reasons").addEventListener("click", ({ target }) => {
  const value = target.closest("[data-value]")?.dataset.value;
  if (value === undefined) return;
  choose(chooseValue(Number(value)));
  follow(codePane.seek((line) => line.row.value === Number(value)));
});
for (const id of ["cfg", "dominators"]) byId(id).addEventListener("click", () => showGraph(id));
byId("reach").addEventListener("change", () => showGraph(state.graph));
addEventListener("resize", () => showGraph(state.graph));

buildSteps(pick.step);
pick.step(
  Math.max(
    steps.findIndex((step) => step.code),
    0,
  ),
);
byId("code").focus();
