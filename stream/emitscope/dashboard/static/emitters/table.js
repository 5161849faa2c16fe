// The emitter table. Only the rows in view exist, so its cost does not grow with the number of emitters.

import { byId, element, reveal, setText, setValue } from "../dom.js";
import { emitterOf, model } from "../state/model.js";
import { pick } from "../state/navigation.js";
import { change, view } from "../state/view.js";
import { COLUMNS, columnsThatFit } from "./columns.js";
import { downloadCsv } from "./csv.js";
import { listing } from "./rows.js";

const ROW_HEIGHT = 26;
const SPARE_ROWS = 4;
const CHARACTER_WIDTH = 7.3;

const scroller = byId("scroller");
const table = scroller.querySelector("table");
const body = table.tBodies[0];
const pads = [0, 1].map(() => body.appendChild(Object.assign(element("tr"), { ariaHidden: "true" })));
const headings = COLUMNS.map(({ name, title, size, text }) => {
  const button = element("button", "", title);
  button.onclick = () => change({ sort: name, descending: view.sort === name && !view.descending });
  const heading = table.tHead.rows[0].appendChild(element("th", text ? "number" : "", button));
  if (name !== "name") heading.style.width = `${size * CHARACTER_WIDTH}px`;
  return heading;
});
let scrolledTo = null;

const pickedIndex = (rows) => rows.indexOf(emitterOf(view.picked));

function fillRow(row, emitter, picked) {
  Object.assign(row, { className: emitter.state, ariaSelected: picked });
  row.onclick = () => {
    pick(emitter.key);
    reveal("detail");
  };
  COLUMNS.forEach(({ key, text = String, fill = (cell, _, shown) => setText(cell, shown) }, at) => {
    const [cell, value] = [row.cells[at], key(emitter)];
    cell.hidden = headings[at].hidden;
    if (cell.hidden) return;
    fill(cell.firstChild, emitter, value === undefined ? "" : text(value, emitter));
    if (typeof value === "string") cell.title = value;
  });
}

function drawRows() {
  const { rows } = listing();
  const wanted = Math.ceil(scroller.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  const first = Math.max(Math.min(Math.floor(scroller.scrollTop / ROW_HEIGHT) - SPARE_ROWS, rows.length - wanted), 0);
  const [visible, picked] = [rows.slice(first, first + wanted), emitterOf(view.picked)];
  while (body.rows.length - 2 > visible.length) pads[1].previousSibling.remove();
  while (body.rows.length - 2 < visible.length) {
    pads[1].before(element("tr", "", ...COLUMNS.map(({ text }) => element("td", text ? "number" : "", element("span")))));
  }
  pads[0].style.height = `${first * ROW_HEIGHT}px`;
  pads[1].style.height = `${(rows.length - first - visible.length) * ROW_HEIGHT}px`;
  table.removeAttribute("aria-activedescendant");
  visible.forEach((emitter, index) => {
    const row = Object.assign(body.rows[index + 1], { id: `row-${first + index}`, ariaRowIndex: first + index + 2 });
    fillRow(row, emitter, emitter === picked);
    if (emitter === picked) table.setAttribute("aria-activedescendant", row.id);
  });
}

/** Once for each pick, so that the user can scroll away. */
function scrollToPicked(rows) {
  const top = pickedIndex(rows) * ROW_HEIGHT;
  if (top < 0 || scrolledTo === view.picked) return;
  scrolledTo = view.picked;
  const room = scroller.clientHeight - table.tHead.clientHeight - ROW_HEIGHT;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top - room), top);
}

export function showTable() {
  const { rows, columns, known, onAir } = listing();
  const fitting = columnsThatFit(columns, scroller.clientWidth / CHARACTER_WIDTH);
  COLUMNS.forEach((column, index) => {
    headings[index].ariaSort = column.name !== view.sort ? null : view.descending ? "descending" : "ascending";
    headings[index].hidden = !fitting.includes(column);
  });
  const hidden = known - rows.length;
  setText(byId("count"), known ? `${known} known · ${onAir} on air${hidden ? ` · ${hidden} not shown` : ""}` : "");
  setText(byId("no-emitters"), known ? "No emitter matches the filter." : "No emitters yet. Each appears here as soon as it is heard.");
  byId("no-emitters").hidden = rows.length > 0;
  if (byId("filter").value !== view.filter) byId("filter").value = view.filter;
  setValue(byId("show"), view.shown);
  byId("all-streams").checked = view.allStreams;
  byId("all-streams").parentElement.hidden = model.streams.length < 2;
  table.ariaRowCount = rows.length + 1;
  drawRows();
  scrollToPicked(rows);
}

function moveByKey(event) {
  const [{ rows }, page] = [listing(), Math.floor(scroller.clientHeight / ROW_HEIGHT) - 2];
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[event.key];
  if (event.key === "Enter") byId("name").focus();
  else if (step && rows.length) pick(rows[Math.min(Math.max(pickedIndex(rows) + step, 0), rows.length - 1)].key);
  else return;
  event.preventDefault();
}

export function listenToTable() {
  byId("filter").oninput = ({ target }) => change({ filter: target.value });
  byId("show").onchange = ({ target }) => change({ shown: target.value });
  byId("all-streams").onchange = ({ target }) => change({ allStreams: target.checked });
  byId("csv").onclick = () => downloadCsv(listing().columns, listing().rows);
  scroller.onscroll = drawRows;
  table.onkeydown = (event) => event.target === table && moveByKey(event);
  new ResizeObserver(showTable).observe(scroller);
}
