// Joins the page's parts, and keeps them up to date.

import { Alerts } from "./alerts.js";
import { call, repeat } from "./api.js";
import { Detail } from "./detail.js";
import { byId } from "./dom.js";
import { showHealth } from "./health.js";
import { Table } from "./table.js";
import { Waterfall } from "./waterfall.js";

const emitters = new Map();
const everyStream = byId("every-stream").firstChild;
const known = { cursor: "", streams: [], pipelines: [], reachable: true };
let [streamKey, chosen, picked] = [null, false, null];

const keyOf = ({ pipeline, stream }) => JSON.stringify([pipeline, stream]);
const currentStream = () => known.streams.find((stream) => keyOf(stream) === streamKey);

const waterfall = new Waterfall((id) => emitters.get(id), pick);
const table = new Table(pick);
const alerts = new Alerts(pick);
const detail = new Detail((record) => {
  emitters.set(record.id, record);
  show();
});

function pick(id) {
  if (!emitters.has(id)) return;
  picked = waterfall.picked = id;
  chosen = true;
  setStream(keyOf(emitters.get(id)));
  show();
  table.setPicked(id);
}

function setStream(key) {
  if (key !== streamKey) waterfall.clear();
  streamKey = key;
}

function showPicker() {
  const select = byId("stream");
  const names = known.streams.map((stream) => {
    const name = known.pipelines.length > 1 ? `${stream.pipeline} / ${stream.stream}` : stream.stream;
    return [stream.state === "flowing" ? name : `${name} (${stream.state})`, keyOf(stream)];
  });
  if (select.dataset.names !== String(names)) {
    select.dataset.names = names;
    select.replaceChildren(...(names.length ? names : [["none yet", ""]]).map((entry) => new Option(...entry)));
  }
  select.disabled = !names.length;
  if (select.value !== streamKey && names.length) select.value = streamKey;
  byId("every-stream").hidden = names.length < 2;
}

function show() {
  // Until the user chooses, it follows a stream that has samples.
  if (!currentStream() || (!chosen && currentStream().state !== "flowing")) {
    const stream = known.streams.find(({ state }) => state === "flowing") ?? currentStream() ?? known.streams[0];
    setStream(stream ? keyOf(stream) : null);
  }
  const stream = currentStream();
  const here = (emitter) => emitter.stream === stream?.stream && emitter.pipeline === stream.pipeline;
  showPicker();
  showHealth({ ...known, stream, paused: waterfall.paused });
  table.show([...emitters.values()].filter((emitter) => everyStream.checked || here(emitter)), everyStream.checked);
  if (!chosen && !(emitters.has(picked) && here(emitters.get(picked)))) {
    picked = waterfall.picked = table.picked = table.rows[0]?.id ?? null;
  }
  detail.show(emitters.get(picked), waterfall.newestS);
  if (waterfall.paused || stream?.state !== "flowing") waterfall.redraw();
}

byId("stream").onchange = (event) => {
  chosen = true;
  picked = waterfall.picked = table.picked = null;
  setStream(event.target.value);
  show();
};
everyStream.onchange = show;
document.onkeydown = (event) => {
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    byId("filter").focus();
  }
};

repeat(() => 500, async () => {
  const changes = await call(`changes?cursor=${known.cursor}`);
  Object.assign(known, { cursor: changes.cursor, streams: changes.streams, pipelines: changes.pipelines, reachable: true });
  if (changes.complete) emitters.clear();
  for (const emitter of changes.emitters) emitters.set(emitter.id, emitter);
  alerts.add(changes.alerts, changes.complete);
  show();
}, () => {
  known.reachable = false;
  show();
});

repeat(() => waterfall.restMs, async () => {
  const [stream, key, after] = [currentStream(), streamKey, waterfall.after];
  if (!stream || waterfall.paused) return;
  const strips = await call(`waterfall?${new URLSearchParams({ pipeline: stream.pipeline, stream: stream.stream, after })}`);
  if (key === streamKey && after === waterfall.after && !waterfall.paused) waterfall.add(strips);
});

repeat(() => 1500, () => detail.refresh());
