// The picked emitter: what it is, its measurements and pictures, and what has gone wrong with it.

import { call, emitterPath, repeat } from "../api.js";
import { byId, element, setChip, setText } from "../dom.js";
import { STATES } from "../format.js";
import { waveformOf } from "../labels.js";
import { emitterOf, model } from "../state/model.js";
import { view } from "../state/view.js";
import { drawCwd } from "./cwd.js";
import { listenToEditor, showEditor } from "./editor.js";
import { factsOf } from "./facts.js";
import { drawTimeline } from "./timeline.js";

const REFRESH_MS = 2000;

let details = {}; // of one emitter, by its key
let described = {};

function warningsOf(emitter, { stored }) {
  const failed = [...model.alerts.values()].filter((alert) => alert.capture_state === "failed" && emitterOf(alert.emitter_key) === emitter);
  return [
    emitter.retired && "Its pipeline no longer knows it: it was forgotten, or heard before a restart.",
    stored === "no" && "Not stored: the history cannot be written. Your changes will be lost if Emitscope stops first.",
    failed.length && `A capture failed: ${failed.at(-1).capture_error}`,
    emitter.params.clipped && "The receiver clipped, so its level may read low.",
    emitter.params.past_band_edge && "It runs past the band's edge, so its level and bandwidth may read low.",
  ].filter(Boolean);
}

function describe(emitter, { timeline, levels, cwd, answered }) {
  const kind = [waveformOf(emitter.label), emitter.service && `probably ${emitter.service}`].filter(Boolean).join(" · ");
  byId("waveform").replaceChildren(setChip(element("span"), emitter.label), kind);
  const facts = factsOf(emitter).map(([title, text, wide]) => element("div", wide, element("dt", "", title), element("dd", "", text)));
  byId("facts").replaceChildren(...facts);
  drawCwd(emitter, cwd, !answered ? "Loading…" : timeline ? "No picture of it yet" : "Its pipeline does not answer");
  drawTimeline(emitter, levels ?? [], timeline ?? []);
}

/** What was known stays when the pipeline no longer answers. */
async function refresh() {
  const key = emitterOf(view.picked)?.key;
  if (!key) return;
  const { timeline, levels, cwd, stored } = await call(emitterPath(key));
  if (key === details.key) details = { ...details, ...(timeline && { timeline, levels, cwd, stored }), answered: true };
  showDetail();
}

export function showDetail() {
  const emitter = emitterOf(view.picked);
  byId("no-detail").hidden = Boolean(emitter);
  byId("detail-body").hidden = !emitter;
  setText(byId("detail-title"), emitter ? emitter.name || `Emitter ${emitter.id}` : "Emitter");
  setText(byId("detail-state"), emitter ? STATES[emitter.state] + (emitter.ignored ? ", ignored" : "") : "", emitter ? `state ${emitter.state}` : "");
  if (!emitter) return;
  if (details.key !== emitter.key) {
    details = { key: emitter.key };
    refresh().catch(() => {}); // it is asked for again in a moment
  }
  setText(byId("warnings"), warningsOf(emitter, details).map((text) => `▲ ${text}`).join("\n"));
  showEditor(emitter);
  if (described.emitter !== emitter || described.details !== details) describe(emitter, details);
  described = { emitter, details };
}

export function listenToDetail(show) {
  listenToEditor((outcome) => {
    if (outcome?.key === details.key) details = { ...details, stored: outcome.stored };
    show();
  });
  new ResizeObserver(() => {
    described = {};
    showDetail();
  }).observe(byId("cwd"));
  repeat(() => REFRESH_MS, refresh);
}
