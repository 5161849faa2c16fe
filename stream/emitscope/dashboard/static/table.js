// The emitter table. Only the rows in view exist, so its cost does not grow with the number of emitters.

import { byId, element, setChip, setText } from "./dom.js";
import { STATES, WAVEFORMS, centre, frequency, moment, parseBands, percent, shortId, snr, width, withUnit } from "./format.js";

const ROW_HEIGHT = 26;
const SPARE_ROWS = 4;
const STATE_ORDER = Object.keys(STATES);
const { compare } = new Intl.Collator(undefined, { numeric: true });

const COLUMNS = [
  { title: "ID", size: 7, key: (e) => shortId(e.id) },
  { title: "State", size: 10.5, key: (e) => STATE_ORDER.indexOf(e.state), fill: (cell, e) => setText(cell, STATES[e.state], `state ${e.state}`) },
  { title: "Label", size: 10, key: (e) => e.label, fill: (cell, e) => setChip(cell, e.label) },
  { title: "Name", key: (e) => e.name || WAVEFORMS.get(e.label) || "", fill: (cell, e, text) => setText(cell, text, e.name ? "" : "muted") },
  { title: "Stream", size: 14, key: (e) => (typeof e.id === "string" ? `${e.pipeline} / ${e.stream}` : e.stream), optional: true },
  { title: "Frequency", size: 15, key: centre, text: frequency },
  { title: "Width", size: 10, key: width, text: (hertz) => withUnit(hertz, "Hz") },
  { title: "SNR", size: 10, key: (e) => e.snr_db, text: (value, e) => snr(value, e.params) },
  { title: "Duty", size: 7.5, key: (e) => e.duty, text: percent },
  { title: "First seen", size: 13, key: (e) => e.first_seen_s, text: moment },
  { title: "Last seen", size: 13, key: (e) => e.last_seen_s, text: moment },
];
const SHOWN = {
  all: (e) => !e.ignored,
  present: (e) => !e.ignored && e.state !== "gone",
  active: (e) => !e.ignored && e.state === "active",
  ignored: (e) => e.ignored,
};

export class Table {
  constructor(pick) {
    Object.assign(this, { pick, picked: null, emitters: [], rows: [], column: COLUMNS[5], order: 1 });
    this.scroller = byId("scroller");
    this.table = this.scroller.querySelector("table");
    this.body = this.table.tBodies[0];
    this.pads = [0, 1].map(() => Object.assign(element("tr"), { ariaHidden: "true" }));
    this.body.append(...this.pads);
    this.headings = COLUMNS.map((column) => {
      const button = element("button", "", column.title);
      button.onclick = () => this.sortBy(column);
      const heading = element("th", column.text ? "number" : "", button);
      if (column.size) heading.style.width = `${column.size}ch`;
      return heading;
    });
    this.table.tHead.rows[0].append(...this.headings);
    byId("filter").oninput = byId("show").onchange = () => this.arrange();
    this.scroller.onscroll = () => this.draw();
    this.table.onkeydown = (event) => event.target === this.table && this.move(event);
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  show(emitters, manyStreams) {
    Object.assign(this, { emitters, manyStreams });
    this.arrange();
  }

  sortBy(column) {
    this.order = column === this.column ? -this.order : 1;
    this.column = column;
    this.arrange();
  }

  arrange() {
    const tests = [SHOWN[byId("show").value], ...filters(byId("filter").value)];
    const chosen = this.emitters.filter((emitter) => tests.every((test) => test(emitter)));
    const keyed = chosen.map((emitter) => [this.column.key(emitter), emitter]);
    keyed.sort(([a, one], [b, other]) => this.order * (typeof a === "string" ? compare(a, b) : a - b) || one.first_seen_s - other.first_seen_s);
    this.rows = keyed.map(([, emitter]) => emitter);
    COLUMNS.forEach((column, index) => {
      this.headings[index].ariaSort = column !== this.column ? null : this.order > 0 ? "ascending" : "descending";
      this.headings[index].hidden = Boolean(column.optional) && !this.manyStreams;
    });
    const [total, onAir] = [this.emitters.length, this.emitters.filter(SHOWN.active).length];
    const hidden = total - this.rows.length;
    setText(byId("count"), total ? `${total} known · ${onAir} on air${hidden ? ` · ${hidden} not shown` : ""}` : "");
    setText(byId("no-emitters"), total ? "No emitter matches the filter." : "No emitters yet. Each appears here as soon as it is heard.");
    byId("no-emitters").hidden = this.rows.length > 0;
    this.table.ariaRowCount = this.rows.length + 1;
    this.draw();
  }

  draw() {
    const wanted = Math.ceil(this.scroller.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    const first = Math.max(Math.min(Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - SPARE_ROWS, this.rows.length - wanted), 0);
    const visible = this.rows.slice(first, first + wanted);
    while (this.body.rows.length - 2 > visible.length) this.pads[1].previousSibling.remove();
    while (this.body.rows.length - 2 < visible.length) {
      this.pads[1].before(element("tr", "", ...COLUMNS.map((column) => element("td", column.text ? "number" : "", element("span")))));
    }
    this.pads[0].style.height = `${first * ROW_HEIGHT}px`;
    this.pads[1].style.height = `${(this.rows.length - first - visible.length) * ROW_HEIGHT}px`;
    this.table.removeAttribute("aria-activedescendant");
    visible.forEach((emitter, index) => {
      const row = this.body.rows[index + 1];
      Object.assign(row, { id: `row-${first + index}`, className: emitter.state, ariaRowIndex: first + index + 2 });
      row.ariaSelected = emitter.id === this.picked;
      row.onclick = () => this.pick(emitter.id);
      if (emitter.id === this.picked) this.table.setAttribute("aria-activedescendant", row.id);
      COLUMNS.forEach(({ key, text = String, fill = (cell, _, shown) => setText(cell, shown) }, at) => {
        row.cells[at].hidden = this.headings[at].hidden;
        fill(row.cells[at].firstChild, emitter, text(key(emitter), emitter));
      });
    });
  }

  /** Marks its row, and brings that into view. */
  setPicked(id) {
    this.picked = id;
    const top = this.rows.findIndex((emitter) => emitter.id === id) * ROW_HEIGHT;
    const room = this.scroller.clientHeight - this.table.tHead.clientHeight - ROW_HEIGHT;
    if (top >= 0) this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, top - room), top);
    this.draw();
  }

  move(event) {
    const page = Math.floor(this.scroller.clientHeight / ROW_HEIGHT) - 2;
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[event.key];
    if (event.key === "Enter") byId("name").focus();
    else if (step && this.rows.length) {
      const index = this.rows.findIndex((emitter) => emitter.id === this.picked) + step;
      this.pick(this.rows[Math.min(Math.max(index, 0), this.rows.length - 1)].id);
    } else return;
    event.preventDefault();
  }
}

/** Every word must fit. A frequency, or a range of two, fits the emitters that reach it. */
function filters(text) {
  const joined = text.toLowerCase().replace(/(\d)\s+([kmg]?hz|[kmg])\b/g, "$1$2").replace(/(\d[kmghz]*)\s*(?:[-–—]|\.\.|to)\s*(?=\d)/g, "$1-");
  return joined.split(/\s+/).filter(Boolean).map((word) => {
    const bands = parseBands(word);
    const inBand = (e) => bands.some(([low, high]) => e.freq_high_hz >= low && e.freq_low_hz <= high);
    const words = (e) => `#${e.id} ${e.name} ${e.label} ${WAVEFORMS.get(e.label) ?? ""} ${e.stream} ${frequency(centre(e))}`;
    return (emitter) => inBand(emitter) || words(emitter).toLowerCase().includes(word);
  });
}
