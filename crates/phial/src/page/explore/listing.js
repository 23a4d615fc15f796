// A pane of code with its live ranges. Only the rows in sight are elements, so length costs nothing.

const ROW = 20;
/** The widest that one lane of live ranges is, and that all are together. */
const [LANE, LANES] = [9, 180];

/** @param {string} tag @param {Record<string, unknown>} attributes @param {...(Child | Child[])} children */
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A reason, with what it quotes as code. @param {string} reason @returns {Child[]} */
const quoted = (reason) => reason.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));

class Listing {
  /** @type {View} */
  view;
  /** The last reason about each instruction, but for details and what the lines show. @type {Map<number?, string>} */
  reasons = new Map();
  /** The index of the line that the keys act on. */
  cursor = 0;
  /** The names that hold the chosen value here. @type {Set<string>} */
  litNames = new Set();

  /**
   * @param {HTMLElement} element
   * @param {(line: Line, value?: number) => void} onPick is told of a click on a line, or on a name in it
   * @param {(ranges: LiveRange[]) => void} [onDraw] is told which live ranges are in sight
   */
  constructor(element, onPick, onDraw) {
    [this.element, this.onPick, this.onDraw] = [element, onPick, onDraw];
    element.addEventListener("scroll", () => this.draw());
    element.addEventListener("click", ({ target }) => {
      const [row, token] = [target.closest(".row"), target.closest("[data-value]")];
      if (row) this.cursor = Number(row.dataset.index);
      if (row || token) onPick(this.view.lines[this.cursor], token ? Number(token.dataset.value) : undefined);
    });
    element.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.view && this.draw()).observe(element);
  }

  /** @param {View} view @param {[number?, string][]} reasons */
  show(view, reasons = []) {
    // That a value is no constant is never why its line changed.
    const addsToLine = (/** @type {string} */ text) => !/^ |` becomes `| to bottom: /.test(text);
    [this.view, this.reasons] = [view, new Map(reasons.filter(([, text]) => addsToLine(text)))];
    const names = view.code.rows.flatMap((row) => namesIn(rows[row]));
    this.litNames = new Set(names.filter((name) => isLit(name[1])).map((name) => name[0]));
    this.cursor = Math.min(this.cursor, view.lines.length - 1);
    this.draw();
  }

  /** The indices of the first line in sight and of the one after the last. */
  get sight() {
    const { scrollTop, clientHeight } = this.element;
    const end = Math.min(Math.ceil((scrollTop + clientHeight) / ROW), this.view.lines.length);
    return [Math.min(Math.floor(scrollTop / ROW), Math.max(end - 1, 0)), end];
  }

  /** Moves the cursor, and scrolls if that is out of sight. @param {number} index */
  reveal(index) {
    if (index < 0 || index >= this.view.lines.length) return;
    const { element } = this;
    const [top, room] = [index * ROW, element.clientHeight - ROW];
    const nearest = Math.min(Math.max(element.scrollTop, top - room), top);
    element.scrollTop = Math.abs(nearest - element.scrollTop) > 2 * ROW ? top - room / 3 : nearest;
    this.cursor = index;
    this.draw();
  }

  /** Goes to the next line that passes `test`, around the end. @param {(line: Line, index: number) => unknown} test */
  seek(test, direction = 1) {
    const { lines } = this.view;
    for (let distance = 1; distance <= lines.length; distance++) {
      const index = (this.cursor + direction * distance + lines.length) % lines.length;
      if (!test(lines[index], index)) continue;
      this.reveal(index);
      return lines[index];
    }
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const [last, page] = [this.view.lines.length - 1, Math.floor(this.element.clientHeight / ROW)];
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: last, Home: -last }[event.key];
    if (by !== undefined) this.reveal(Math.min(Math.max(this.cursor + by, 0), last));
    else if (event.key === "Enter") {
      const line = this.view.lines[this.cursor];
      const values = [...new Set(namesIn(line.row).map((name) => name[1]))];
      this.onPick(line, values[(values.findIndex(isLit) + 1) % values.length]);
    } else return;
    event.preventDefault();
  }

  draw() {
    const { element, view } = this;
    if (!element.firstChild) element.append(html("div", {}));
    element.firstChild.style.height = `${view.lines.length * ROW}px`;
    const [first, end] = this.sight;
    const lines = view.lines.slice(first, end);
    const lane = Math.min(LANE, LANES / view.lanes);
    const gutter = view.lanes ? view.lanes * lane + 8 : 0;
    const margin = element.id === "source" ? `${String(view.lines.length).length + 2}ch` : `${gutter + 20}px`;
    // Deep nesting would push all that is in sight off to the right.
    const indents = lines.map((line) => textOf(line.row).search(/\S/)).filter((indent) => indent >= 0);
    const outdent = view.code.trip === null ? Math.max(Math.min(...indents) - 2, 0) : 0;
    const drawn = lines.map((line, i) => this.row(line, first + i, outdent));
    const style = `top:${first * ROW}px;--margin:${margin}`;
    const [from, to] = [2 * lines[0]?.position, 2 * lines.at(-1)?.position + 2];
    const ranges = view.code.ranges.filter(({ spans }) => spans.some((span) => span[1] > from && span[0] < to));
    replace(
      element.firstChild,
      html("div", { class: "window", style }, drawn, gutter > 0 && this.bars(lines, ranges, lane, gutter)),
    );
    this.onDraw?.(ranges);
    element.setAttribute("aria-activedescendant", `${element.id}-${this.cursor}`);
  }

  /** @param {Line} line @param {number} index @param {number} outdent */
  row({ row, position, change, was, block }, index, outdent) {
    const isText = this.view.code.trip === null;
    const flags = {
      row: true,
      [change]: change,
      label: block?.start === position,
      cursor: index === this.cursor,
      "in-block": block && block.name === state.block,
      origin: isText && state.choice?.origins.has(row.line),
      near: isText ? state.choice?.near.has(row.line) : (!change || was) && isChosen(row),
    };
    const part = (/** @type {string | Name} */ it) => {
      if (typeof it === "string") return it.slice(outdent);
      const title = homes.has(it[1]) ? `ends up in ${homes.get(it[1])}` : undefined;
      return html(
        "span",
        { class: classes({ token: true, written: it[2], lit: isLit(it[1]) }), "data-value": it[1], title },
        it[0],
      );
    };
    const margin =
      this.element.id === "source" ? String(position + 1) : { added: "+", removed: "−", renamed: "~" }[change];
    const reason = was ? `was ${textOf(was).trim()}` : change && row.value !== undefined && this.reasons.get(row.value);
    // The line is beside it, so the reason need not quote it.
    const quote = `\`${textOf(row).trim()}\` `;
    const brief = reason && (reason.startsWith(quote) ? reason.slice(quote.length).replace(/^is /, "") : reason);
    return html(
      "div",
      { class: classes(flags), id: `${this.element.id}-${index}`, role: "option", "data-index": index },
      html("span", { class: "margin" }, margin),
      html("span", { class: "text" }, row.parts.map(part)),
      brief && html("span", { class: "why", title: reason }, brief.replaceAll("`", "")),
    );
  }

  /** @param {Line[]} lines those in sight @param {LiveRange[]} ranges @param {number} lane @param {number} width */
  bars(lines, ranges, lane, width) {
    const kept = lines.map((line, i) => ({ ...line, top: i * ROW })).filter((line) => line.change !== "removed");
    const [first, height] = [kept[0]?.position ?? lines[0].position, lines.length * ROW];
    // A value is written and read in the middle of a row.
    const y = (/** @type {number} */ point) => {
      const line = kept[(point >> 1) - first];
      return line ? line.top + (point % 2) * (ROW / 2) : point < 2 * first ? -ROW : height + ROW;
    };
    const bar = (/** @type {LiveRange} */ range) =>
      range.spans
        .filter(([from, to]) => to >= 2 * first && from <= 2 * (first + kept.length))
        .map(([from, to]) => {
          const [top, bottom] = [y(from), to % 2 ? y(to) : Math.min(y(to - 1) + ROW / 2, y(to))];
          const attributes = {
            class: classes({ bar: true, lit: this.litNames.has(range.name) }),
            style: colourOf(homeOf(range)),
            "data-value": range.value ?? undefined,
            x: 6 + range.lane * lane,
            y: top + 1,
            width: lane * 0.62,
            height: Math.max(bottom - top - 2, 2),
            rx: lane * 0.3,
          };
          const home = range.value !== null && homes.has(range.value) ? `, in ${homeOf(range)}` : "";
          return svg("rect", attributes, svg("title", {}, range.name + home));
        });
    return svg("svg", { class: "bars", width, height, "aria-hidden": true }, ranges.flatMap(bar));
  }
}
