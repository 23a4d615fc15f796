// The control-flow graph and the dominator tree, laid out by dagre.
//
// Nobody can read two thousand blocks at once, so a large graph is drawn around the chosen block.

/** @typedef {{key: string, view: View, shown: Set<number>, graph: any}} Layout */

/** Below this scale the names cannot be read, and the drawing scrolls instead. */
const MIN_SCALE = 0.7;
const MAX_SCALE = 1.15;

/** @type {Layout?} */
let layout = null;

/** @param {Block} block */
const targetsOf = (block) => (state.graph === "cfg" ? [...new Set(block.succs)] : block.children);
/** @param {Block} block */
const sourcesOf = (block) => (state.graph === "cfg" ? block.preds : block.idom === null ? [] : [block.idom]);

/** The `limit` blocks nearest to `centre`, or all if they fit. @param {Block[]} blocks @param {number} centre @param {number} limit */
function neighbourhood(blocks, centre, limit) {
  if (blocks.length <= limit) return new Set(blocks.keys());
  const shown = new Set([centre]);
  // A switch or a join with hundreds of edges would take all the room, so each block has a share.
  const share = Math.ceil(limit / 8);
  for (const index of shown) {
    const nearest = (/** @type {number[]} */ all) =>
      all.toSorted((a, b) => Math.abs(a - index) - Math.abs(b - index)).slice(0, share);
    for (const other of [...nearest(sourcesOf(blocks[index])), ...nearest(targetsOf(blocks[index]))]) {
      if (shown.size < limit) shown.add(other);
    }
  }
  return shown;
}

/** Keeps the last layout while it still suits, so that a click does not move the blocks. @param {View} view @param {Block} centre */
function layOut(view, centre) {
  const limit = Number(byId("reach").value);
  const key = `${state.graph} ${limit}`;
  const isInside = () => [centre.index, ...sourcesOf(centre), ...targetsOf(centre)].every((it) => layout.shown.has(it));
  if (layout?.view.code === view.code && layout.key === key && isInside()) return layout;
  const shown = neighbourhood(view.blocks, centre.index, limit);
  const graph = new dagre.graphlib.Graph().setGraph({
    nodesep: 30,
    edgesep: 12,
    ranksep: 26,
    marginx: 30,
    marginy: 10,
  });
  const blocks = [...shown].sort((a, b) => a - b).map((index) => view.blocks[index]);
  for (const { index, name } of blocks)
    graph.setNode(`b${index}`, { index, width: 18 + 7.5 * name.length, height: 22 });
  for (const block of blocks) {
    for (const to of targetsOf(block).filter((it) => shown.has(it))) {
      // Blocks are in layout order, so an edge that does not go forward closes a loop.
      const isBack = state.graph === "cfg" && to <= block.index;
      const isBranch = state.graph === "cfg" && block.taken !== undefined;
      const kind = classes({
        edge: true,
        back: isBack,
        [block.succs[block.taken] === to ? "taken" : "untaken"]: isBranch,
      });
      graph.setEdge(`b${block.index}`, `b${to}`, { kind });
    }
  }
  dagre.layout(graph);
  return (layout = { key, view, shown, graph });
}

/** A path through dagre's points, with its corners rounded. @param {{x: number, y: number}[]} points */
function curve(points) {
  const middle = (a, b) => `${(a.x + b.x) / 2},${(a.y + b.y) / 2}`;
  const bends = points.slice(1, -1).map((p, i) => `L${middle(points[i], p)}Q${p.x},${p.y} ${middle(p, points[i + 2])}`);
  return `M${points[0].x},${points[0].y}${bends.join("")}L${points.at(-1).x},${points.at(-1).y}`;
}

/** @param {View} view @param {(block: Block) => void} onPick */
function drawGraph(view, onPick) {
  const [pane, chosen] = [byId("graph"), chosenBlock(view)];
  for (const id of ["cfg", "dominators"]) byId(id).setAttribute("aria-pressed", String(state.graph === id));
  byId("reach").hidden = view.blocks.length <= Number(byId("reach").options[0].value);
  byId("graph-note").hidden = !view.blocks.length;
  if (!view.blocks.length)
    return replace(pane, html("p", { class: "note" }, "Only the steps over the IR have blocks."));
  const centre = chosen ?? view.blocks[0];
  const { graph, shown } = layOut(view, centre);
  const dominated = new Set(chosen ? [chosen.index] : []);
  for (const index of dominated) view.blocks[index].children.forEach((child) => dominated.add(child));

  const node = (/** @type {string} */ id) => {
    const { index, x, y, width, height } = graph.node(id);
    const block = view.blocks[index];
    const has = state.choice && view.code.rows.slice(block.start, block.end).some((row) => isChosen(rows[row]));
    const flags = {
      node: true,
      chosen: block === chosen,
      dominated: dominated.has(index),
      frontier: chosen?.frontier.includes(index),
      has,
    };
    const more = (/** @type {number[]} */ others, /** @type {string} */ arrow, /** @type {number} */ dy) => {
      const hidden = others.filter((other) => !shown.has(other)).length;
      return hidden > 0 && svg("text", { class: "more", x: width / 2 + 3, y: dy }, `${arrow}${hidden}`);
    };
    const code = view.code.rows
      .slice(block.start, Math.min(block.end, block.start + 30))
      .map((row) => textOf(rows[row]));
    return svg(
      "g",
      {
        class: classes(flags),
        transform: `translate(${x},${y})`,
        "data-block": block.name,
        onclick: () => onPick(block),
      },
      svg("title", {}, code.join("\n")),
      svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 4 }),
      svg("text", {}, block.name),
      more(sourcesOf(block), "↑", -6),
      more(targetsOf(block), "↓", 6),
    );
  };
  const edge = (id) =>
    svg("path", { class: graph.edge(id).kind, d: curve(graph.edge(id).points), "marker-end": "url(#arrow)" });
  const arrow = svg(
    "marker",
    { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
    svg("path", { d: "M0,0L8,4L0,8Z", fill: "context-stroke" }),
  );
  const { width, height } = graph.graph();
  const scale = Math.max(
    Math.min((pane.offsetWidth - 4) / width, (pane.offsetHeight - 4) / height, MAX_SCALE),
    MIN_SCALE,
  );
  const size = { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale };
  replace(pane, svg("svg", size, arrow, graph.edges().map(edge), graph.nodes().map(node)));

  const { x, y } = graph.node(`b${centre.index}`);
  const [left, top] = [x * scale - pane.scrollLeft, y * scale - pane.scrollTop];
  if (left < 30 || left > pane.clientWidth - 30 || top < 30 || top > pane.clientHeight - 30) {
    pane.scrollTo(x * scale - pane.clientWidth / 2, y * scale - pane.clientHeight / 2);
  }
  const key = (/** @type {string} */ kind, /** @type {string} */ text) => [
    html("span", { class: `key-${kind}` }, text),
    " ",
  ];
  replace(
    byId("graph-note"),
    shown.size < view.blocks.length &&
      `${shown.size} of ${figure(view.blocks.length)} blocks, around ${centre.name}; ↑ ↓ count the edges left out. `,
    state.graph === "cfg" && [...key("taken", "→ true"), ...key("untaken", "→ false")],
    chosen && [...key("dominated", `dominated by ${chosen.name}`), ...key("frontier", "▢ its frontier")],
    !chosen && state.graph !== "cfg" && "Each block hangs from its immediate dominator.",
  );
}

/** The block that an arrow key leads to in the graph. @param {View} view @param {string} key @returns {Block | undefined} */
function blockToward(view, key) {
  const block = chosenBlock(view);
  if (!block) return view.blocks[0];
  const [parent] = sourcesOf(block);
  const siblings = parent === undefined ? [] : targetsOf(view.blocks[parent]);
  const beside = (/** @type {number} */ by) => siblings.at((siblings.indexOf(block.index) + by) % siblings.length);
  return view.blocks[
    { ArrowUp: parent, ArrowDown: targetsOf(block)[0], ArrowLeft: beside(-1), ArrowRight: beside(1) }[key]
  ];
}
