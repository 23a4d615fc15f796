// The treemap of a size report: sections, and in the code section namespaces and functions.

/**
 * @typedef {object} Item
 * @property {string} name
 * @property {number} [area] Bytes, or for a difference the bytes gained or lost.
 * @property {number} [growth]
 * @property {string} [facts]
 * @property {Item[]} [children]
 */

/** A tile narrower or lower than this many pixels shows only as part of its group. */
const SMALLEST = 4;
/** The height of a group's caption. */
const CAPTION = 17;
const [GAINED, LOST] = [25, 150];

const report = data.sizes ?? data.difference;
/** @param {number} number */
const signed = (number) => (number > 0 ? "+" : "") + figure(number);

/** @param {any} row A section, a function or a change. @returns {Item} */
function item(row) {
  if (data.difference) {
    const growth = row.after - row.before;
    const brotli = row.compressed_growth === null ? "" : `, ${signed(row.compressed_growth)} after Brotli`;
    const facts = `${figure(row.before)} → ${figure(row.after)} bytes (${signed(growth)})${brotli}`;
    return { name: row.name, area: Math.abs(growth), growth, facts };
  }
  const facts = [
    `${figure(row.bytes)} bytes, ${((100 * row.bytes) / report.bytes).toFixed(1)}% of the file`,
    row.compressed !== null && `${figure(row.compressed)} after Brotli`,
    row.retained && `retains ${figure(row.retained)}`,
    row.retained && (row.kept_by === null ? "dead" : `kept by ${row.kept_by}`),
  ];
  return { name: row.name, area: row.bytes, facts: facts.filter(Boolean).join(" · ") };
}

/** Groups functions by their crate, namespace or Go package. @param {Item[]} functions @returns {Item[]} */
function byNamespace(functions) {
  const namespace = (/** @type {Item} */ { name }) => /^(?:[\w*& ]+ )?[<&]*(\w+)(?:::|\.)/.exec(name)?.[1];
  return [...Map.groupBy(functions, namespace)].flatMap(([name, children]) =>
    name && children.length > 1 ? [{ name, children }] : children,
  );
}

/** The whole tree, with only the leaves whose name holds `filter`. @param {string} filter */
function hierarchy(filter) {
  const fits = (/** @type {Item} */ it) => it.area > 0 && it.name.toLowerCase().includes(filter);
  const functions = byNamespace(report.functions.map(item).filter(fits));
  const children = report.sections.map(item).flatMap((/** @type {Item} */ it) => {
    if (it.name === "code" && functions.length) return [{ name: it.name, facts: it.facts, children: functions }];
    return fits(it) ? [it] : [];
  });
  const root = d3
    .hierarchy({ name: "all", children })
    .sum((it) => it.area ?? 0)
    .sort((a, b) => b.value - a.value);
  let hues = 0;
  root.eachBefore(({ data: it, parent, children, depth }) => {
    if (data.difference) it.hue = children ? hue(0) : it.growth > 0 ? GAINED : LOST;
    else it.hue = children || depth === 1 ? hue(hues++) : parent.data.hue;
  });
  root.eachAfter((node) => {
    if (node.children) node.data.growth = node.children.reduce((sum, child) => sum + child.data.growth, 0);
  });
  return root;
}

/** The groups from the root to the one that fills the map. */
let path = [hierarchy("")];

/** @param {any} node */
const amount = (node) => (data.difference ? signed(node.data.growth ?? 0) : figure(node.value));

/** @param {any} node */
function describe(node) {
  const sum = `${amount(node)} bytes in ${figure(node.leaves().length)} parts`;
  replace(byId("facts"), html("b", {}, node.data.name), html("br", {}), node.data.facts ?? sum);
}

/** @param {any[]} groups */
function open(groups) {
  path = groups;
  draw();
  byId("map").querySelector("button")?.focus();
}

/** The last part of a path, without generic arguments or parameters. @param {string} name */
const shortName = (name) => /::(\w+)(?:::\{.*)?$/.exec(name)?.[1] ?? /::(~?\w+)[(<[]/.exec(name)?.[1] ?? name;

/** @param {any} node */
function tile(node) {
  const [width, height] = [node.x1 - node.x0, node.y1 - node.y0];
  const isLegible = width > 36 && height > (node.children ? 2 * CAPTION : 14);
  const lines = node.children
    ? [`${node.data.name} ${amount(node)}`]
    : [shortName(node.data.name), height > 31 && amount(node)];
  const original = path.at(-1).find.bind(path.at(-1), (it) => it.data === node.data);
  const attributes = {
    class: classes({ tile: true, group: node.children, tall: !node.children && height > 48 }),
    style: `left:${node.x0}px;top:${node.y0}px;width:${width}px;height:${height}px;--hue:${node.data.hue}`,
    tabindex: isLegible ? 0 : -1,
    "aria-label": `${node.data.name}, ${amount(node)} bytes`,
    onpointerenter: () => describe(node),
    onfocus: () => describe(node),
    onclick: () =>
      open(
        original()
          .ancestors()
          .reverse()
          .filter((it) => it.children),
      ),
  };
  return html("button", attributes, isLegible && lines.map((line) => line && html("span", {}, line)));
}

function draw() {
  const [map, root] = [byId("map"), path.at(-1).copy()];
  const caption = (node) => (node.depth === 0 ? 0 : node.y1 - node.y0 > 2 * CAPTION ? CAPTION : 1);
  const gap = (node) => (node.children.length > 2000 ? 0.5 : 1);
  d3.treemap().size([map.clientWidth, map.clientHeight]).paddingInner(gap).paddingOuter(2).paddingTop(caption)(root);
  const isVisible = (node) => node.depth > 0 && Math.min(node.x1 - node.x0, node.y1 - node.y0) >= SMALLEST;
  replace(map, root.descendants().filter(isVisible).map(tile));
  if (!root.children) replace(map, "Nothing to show.");
  const crumb = (node, i) => [
    i > 0 && "›",
    html("button", { onclick: () => open(path.slice(0, i + 1)) }, node.data.name),
  ];
  const key = data.difference ? "Red grew and green shrank. " : "";
  replace(
    byId("path"),
    path.flatMap(crumb),
    html("span", { class: "note" }, `${key}Pale areas hold parts too small to draw. Click or Enter zooms in, Escape out.`),
  );
}

byId("total").textContent = data.difference
  ? item(report.total).facts
  : `${figure(report.bytes)} bytes${report.compressed === null ? "" : `, ${figure(report.compressed)} after Brotli`}`;
byId("filter").addEventListener("input", ({ target }) => {
  path = [hierarchy(target.value.toLowerCase())];
  draw();
});
addEventListener("keydown", ({ key }) => key === "Escape" && path.length > 1 && open(path.slice(0, -1)));
new ResizeObserver(draw).observe(byId("map"));
