// The latest alerts, of every stream. Each leads to its moment, and to its capture.

import { call } from "./api.js";
import { byId, element, reveal, setChip, setText } from "./dom.js";
import { centre, frequency, shortId } from "./format.js";
import { emitterOf, model } from "./state/model.js";
import { goToAlert } from "./state/navigation.js";
import { currentPicture, isLive } from "./state/scene.js";
import { change, onStream } from "./state/view.js";
import { moment } from "./times.js";

const MOST_SHOWN = 100;
const CAPTURE_TIMEOUT_MS = 120000;

const list = byId("alert-list");
const items = new Map(); // those that stay are not rebuilt, so that the keyboard keeps its place

async function openCapture(item) {
  try {
    const query = new URLSearchParams({ pipeline: item.alert.pipeline, name: item.alert.capture });
    const stream = await call(`captures?${query}`, { method: "POST" }, CAPTURE_TIMEOUT_MS);
    if (!model.streams.some((known) => known.pipeline === stream.pipeline && known.stream === stream.stream)) model.streams.push(stream);
    item.error = null;
    change(onStream(stream), { jump: true });
    reveal("spectrum");
  } catch (error) {
    item.error = error.message;
    fill(item);
  }
}

function newItem() {
  const parts = { rule: element("strong"), time: element("span", "muted"), what: element("span", "muted"), chip: element("span") };
  const item = { ...parts, capture: element("button", "capture"), trouble: element("p", "warn") };
  const button = element("button", "alert", parts.rule, parts.time, parts.what, parts.chip);
  button.onclick = () => {
    goToAlert(item.alert);
    reveal("spectrum");
  };
  item.capture.onclick = () => openCapture(item);
  return Object.assign(item, { node: element("li", "", button, item.capture, item.trouble) });
}

function fill({ alert, error, rule, time, what, chip, capture, trouble }) {
  const emitter = emitterOf(alert.emitter_key);
  const who = emitter ? emitter.name || `#${shortId(emitter.id)}` : alert.name;
  setText(rule, alert.rule);
  setText(time, moment(alert.time_s, 0));
  setText(what, [who, frequency(centre(alert)), alert.stream].filter(Boolean).join(" · "));
  setChip(chip, emitter?.label ?? alert.label);
  const failed = alert.capture_state === "failed";
  setText(capture, failed ? "Capture failed" : "Open its capture");
  Object.assign(capture, { hidden: !alert.capture, disabled: failed, title: alert.capture ?? "" });
  setText(trouble, error ?? alert.capture_error ?? "");
}

export function showAlerts() {
  const inView = isLive() ? [] : [...(currentPicture()?.alerts ?? [])]; // which may be long past
  const newestFirst = (entries) => [...entries].sort(([, a], [, b]) => b.time_s - a.time_s);
  const latest = newestFirst(model.alerts).slice(0, MOST_SHOWN);
  const shown = new Map(newestFirst(new Map([...inView.slice(-MOST_SHOWN), ...latest])));
  for (const [key, { node }] of items) if (!shown.has(key) && items.delete(key)) node.remove();
  [...shown].forEach(([key, alert], index) => {
    const item = Object.assign(items.get(key) ?? newItem(), { alert });
    items.set(key, item);
    fill(item);
    if (list.children[index] !== item.node) list.insertBefore(item.node, list.children[index] ?? null);
  });
  byId("alerts").hidden = model.streams.length > 0 && model.streams.every(({ recording }) => recording);
  byId("no-alerts").hidden = shown.size > 0;
  setText(byId("alert-count"), model.alerts.size > MOST_SHOWN ? `the latest ${MOST_SHOWN}` : String(shown.size || ""));
}
