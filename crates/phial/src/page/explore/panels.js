// The lists around the code: the steps, the reasons, the legend, and the facts about what is chosen.

/** How many names a set shows until it is opened. */
const MAX_CHIPS = 40;
/** How many reasons are listed at once. */
const PAGE = 400;

/** Runs of steps that changed nothing are folded. @param {(index: number) => void} onPick */
function buildSteps(onPick) {
  const button = (/** @type {number} */ index) => {
    const { name, summary, code } = steps[index];
    const count = (/** @type {string} */ change) =>
      code ? viewOf(index).lines.filter((line) => line.change === change).length : 0;
    const [added, removed] = [count("added"), count("removed")];
    return html(
      "button",
      { "data-step": index, title: `${name}: ${summary}`, onclick: () => onPick(index) },
      html("span", { class: "name" }, name),
      added > 0 && html("ins", {}, `+${added}`),
      removed > 0 && html("del", {}, `−${removed}`),
    );
  };
  const runs = Map.groupBy(steps.keys(), (index) => (steps[index].code ? index : lastChange(index) + 0.5));
  const entry = (/** @type {number[]} */ run) => {
    if (steps[run[0]].code) return [run[0] === lastChange(steps.length) && html("small", {}, "Output"), button(run[0])];
    const title = run.map((index) => steps[index].name).join(", ");
    const summary = `${run.length > 1 ? `${run.length} steps` : title}: no change`;
    return html("details", {}, html("summary", { title }, summary), run.map(button));
  };
  replace(byId("steps"), [...runs.values()].flatMap(entry));
}

function markSteps() {
  const chosen = state.choice ? rows.map(isChosen) : [];
  for (const button of byId("steps").querySelectorAll("button")) {
    const index = Number(button.dataset.step);
    button.setAttribute("aria-current", String(index === state.step));
    button.classList.toggle("has", steps[index].code?.rows.some((row) => chosen[row]) ?? false);
  }
}

/** @param {number} page */
function drawReasons(page) {
  const { reasons, omitted, code } = steps[state.step];
  const [first, end] = [page * PAGE, Math.min((page + 1) * PAGE, reasons.length)];
  const item = (/** @type {[number?, string]} */ [value, text]) =>
    html("li", { "data-value": value ?? undefined, class: classes({ lit: isLit(value) }) }, quoted(text));
  const list = byId("reasons");
  replace(list, reasons.slice(first, end).map(item));
  list.scrollTop = 0;
  const turn = (/** @type {string} */ text, /** @type {number} */ by) =>
    html("button", { class: "control", onclick: () => drawReasons(page + by) }, text);
  replace(
    byId("reasons-note"),
    !reasons.length && (code ? "This step reports no decisions." : "This step changed nothing."),
    reasons.length > PAGE && [
      `${figure(first + 1)} to ${figure(end)} of ${figure(reasons.length)} `,
      page > 0 && turn("Earlier", -1),
      " ",
    ],
    end < reasons.length && turn("Later", 1),
    omitted > 0 && ` and ${figure(omitted)} left out`,
  );
}

/** Lights the reasons about the chosen value, and brings one of those, or of the chosen block, into sight. @param {View} view */
function markReasons(view) {
  const list = byId("reasons");
  for (const item of list.children) item.classList.toggle("lit", isLit(Number(item.dataset.value)));
  const isInSight = (/** @type {HTMLElement} */ { offsetTop }) =>
    offsetTop >= list.scrollTop && offsetTop < list.scrollTop + list.clientHeight - 10;
  const { reasons } = steps[state.step];
  const block = chosenBlock(view);
  const inBlock = view.lines
    .filter(({ position }) => block?.start <= position && position <= block.end)
    .map(({ row }) => row.value);
  const wanted = reasons.some(([value]) => isLit(value)) ? state.choice.values : new Set(inBlock);
  const index = reasons.findIndex(([value]) => wanted.has(value));
  if (index < 0 || [...list.children].some((item) => wanted.has(Number(item.dataset.value)) && isInSight(item))) return;
  drawReasons(Math.floor(index / PAGE));
  list.scrollTop = list.children[index % PAGE].offsetTop - 24;
}

/** @param {string | undefined} home */
const swatch = (home) => html("span", { class: "swatch", style: colourOf(home) });

/** @param {LiveRange[]} ranges */
function drawLegend(ranges) {
  const all = new Set(ranges.map(homeOf));
  const named = [...all].filter(Boolean).sort(collator.compare).slice(0, MAX_CHIPS);
  const kind = !ranges.length
    ? "No live ranges here."
    : ranges[0].value === null
      ? "Live ranges:"
      : "Live ranges, by final place:";
  replace(
    byId("legend"),
    kind,
    all.has(undefined) && [swatch(undefined), "none"],
    named.flatMap((home) => [swatch(home), home]),
  );
}

/** @typedef {{step: (index: number) => void, value: (value: number) => void, block: (block: Block) => void}} Actions */

/** @template T @param {T[]} items @param {(item: T) => Element} chip @returns {Child[]} */
function chips(items, chip) {
  const rest = items.slice(MAX_CHIPS);
  const more = html(
    "button",
    { class: "chip", onclick: () => more.replaceWith(...rest.map(chip)) },
    `${rest.length} more…`,
  );
  return items.length ? [...items.slice(0, MAX_CHIPS).map(chip), rest.length > 0 && more] : ["none"];
}

/** @param {View} view @param {Block} block @param {Actions} pick */
function blockFacts(view, block, pick) {
  const blocks = (/** @type {number[]} */ list) =>
    chips(list, (index) =>
      html("button", { class: "chip", onclick: () => pick.block(view.blocks[index]) }, view.blocks[index].name),
    );
  const name = (/** @type {LiveRange} */ range) => {
    const onclick = () => range.value !== null && pick.value(range.value);
    return html(
      "button",
      { class: classes({ chip: true, lit: isLit(range.value) }), onclick },
      swatch(homeOf(range)),
      range.name,
    );
  };
  const live = (/** @type {number} */ point) =>
    chips(
      liveAt(view, point).sort((a, b) => collator.compare(a.name, b.name)),
      name,
    );
  const facts = [
    ["frontier", "Frontier", blocks(block.frontier)],
    ["live-in", "Live in", live(2 * block.start)],
    ["live-out", "Live out", live(2 * block.end - 1)],
    ["idom", "Dominator", blocks(block.idom === null ? [] : [block.idom])],
    ["preds", "Predecessors", blocks(block.preds)],
    ["succs", "Successors", blocks([...new Set(block.succs)])],
  ];
  const list = facts.flatMap(([id, term, items]) => [html("dt", {}, term), html("dd", { id }, items)]);
  return [html("h2", {}, `Block ${block.name}`), html("dl", {}, list)];
}

/** The chosen value's definition at each step where it reads differently. @param {Choice} choice @param {Actions} pick */
function valueFacts({ values, origins }, pick) {
  const history = [];
  let previous = null;
  steps.forEach(({ name, code }, index) => {
    if (!code?.blocks.length) return;
    const row = code.rows
      .map((number) => rows[number])
      .find((it) => namesIn(it).some((name) => name[2] && isLit(name[1])));
    const text = row ? textOf(row).trim() : null;
    if (text === previous) return;
    const step = html("button", { onclick: () => pick.step(index) }, name);
    history.push(
      html("dt", {}, step),
      html("dd", {}, text === null ? html("del", {}, "gone") : html("code", {}, text)),
    );
    previous = text;
  });
  const lines = [...origins].sort((a, b) => a - b).map((line) => line + 1);
  const from = lines.length ? `from line${lines.length > 1 ? "s" : ""} ${lines.join(", ")}` : "";
  const home = [...values].map((value) => homes.get(value)).findLast(Boolean);
  const note = [from, home && `ends up in ${home}`].filter(Boolean).join("; ");
  const heading = html("h2", {}, values.size ? "Value" : "Code", html("span", { class: "note" }, note));
  return [
    heading,
    history.length ? html("dl", { id: "history" }, history) : html("p", {}, "No value is computed there."),
  ];
}

/** @param {View} view @param {Actions} pick */
function drawFacts(view, pick) {
  const block = chosenBlock(view);
  const hint = (/** @type {string} */ title, /** @type {string} */ text) => [
    html("h2", {}, title),
    html("p", {}, text),
  ];
  const value = state.choice
    ? valueFacts(state.choice, pick)
    : hint("Value", "Choose a name to follow its value through every step.");
  const flow = block
    ? blockFacts(view, block, pick)
    : hint("Block", "Choose a block to see its dominance frontier and what is live.");
  const hadFocus = byId("facts").contains(document.activeElement);
  replace(byId("value"), value);
  replace(byId("block"), flow);
  if (hadFocus) byId("facts").querySelector("button")?.focus();
}
