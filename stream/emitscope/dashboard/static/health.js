// The header's figures, and what to say when something is missing.

import { byId, setText } from "./dom.js";
import { duration, percent, withUnit } from "./format.js";

const STAGES = ["ingest", "preprocess", "infer", "publish", "frame"];
const ERROR_SHOWN_MS = 20000;
const PIPELINE_TROUBLES = {
  connecting: "has not answered yet. Connecting…",
  reconnecting: "is disconnected. Reconnecting…",
  refused: "refuses the connection. Check the keys at both ends.",
};
// The pill's word, then the notice over the waterfall.
const STATES = {
  flowing: ["Live"],
  silent: ["No samples", "No samples are arriving", "The stream has paused, or its receiver has stopped."],
  ended: ["Ended", "This stream has ended", "Its emitters stay in the table and in the history."],
  disconnected: ["Reconnecting", "The pipeline is disconnected", "This is the last that was seen of it. Reconnecting…"],
  unreachable: ["Disconnected", "The dashboard's server does not answer", "This is the last that was seen. Reconnecting…"],
  connecting: ["Connecting", "Connecting to the pipeline…", "Is “emitscope run” running?"],
  empty: ["Waiting", "Waiting for samples", "Start a receiver, or try “emitscope simulate --push”."],
};

const errorsSeen = new Map();

export function showHealth({ stream, pipelines, reachable, paused }) {
  const connected = pipelines.some(({ state }) => state === "connected");
  const state = !reachable ? "unreachable" : stream?.state ?? (connected ? "empty" : "connecting");
  const [word, title, advice] = STATES[state];
  setText(byId("state"), word, `pill ${state === "flowing" ? "good" : state === "empty" ? "muted" : "warn"}`);
  const notice = byId("notice");
  notice.hidden = !title || paused;
  setText(notice.firstChild, title ?? "");
  setText(notice.lastChild, advice ?? "");
  document.body.classList.toggle("stale", state === "unreachable" || state === "disconnected");

  const flowing = state === "flowing";
  setText(byId("rate"), flowing ? withUnit(stream.samples_per_s.analyzed, "S/s") : "–");
  for (const name of ["lost", "shed"]) {
    const count = stream?.[name];
    const text = count ? `${withUnit(count, "S")} (${percent(count / (stream.received + stream.lost))})` : stream ? "0" : "–";
    setText(byId(name), text, stream?.samples_per_s[name] > 0 ? "warn" : "");
  }
  for (const stage of STAGES) {
    const seconds = stream?.latency_s[stage];
    setText(byId(`latency-${stage}`), flowing && seconds !== undefined ? duration(Number(seconds.toPrecision(2))) : "–");
  }

  const troubles = !reachable ? [] : pipelines.flatMap((pipeline) => [
    pipeline.state in PIPELINE_TROUBLES && `Pipeline ${pipeline.name} (${pipeline.endpoint}) ${PIPELINE_TROUBLES[pipeline.state]}`,
    isRecent(pipeline.name, pipeline) && `Pipeline ${pipeline.name}: ${pipeline.error}`,
  ]);
  if (stream && isRecent(`${stream.pipeline}/${stream.stream}`, stream)) troubles.push(`Stream ${stream.stream}: ${stream.error}`);
  setText(byId("banner"), troubles.filter(Boolean).join("\n"));
  byId("banner").hidden = !troubles.some(Boolean);
}

/** An error is shown for a while after each time that it happens. */
function isRecent(key, { error, errors }) {
  if (errorsSeen.get(key)?.errors !== errors) errorsSeen.set(key, { errors, at: performance.now() });
  return Boolean(error) && performance.now() - errorsSeen.get(key).at < ERROR_SHOWN_MS;
}
