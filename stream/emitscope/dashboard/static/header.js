// The choice of stream, its state and its figures, and what to say when something is missing.

import { byId, setOptions, setText } from "./dom.js";
import { streamName } from "./emitters/columns.js";
import { duration, percent, withUnit } from "./format.js";
import { currentStream, model } from "./state/model.js";
import { currentPicture, isLive, loaded } from "./state/scene.js";
import { change, onStream, view } from "./state/view.js";

const STAGES = ["ingest", "preprocess", "infer", "publish", "frame"];
const ERROR_SHOWN_S = 20;
const PIPELINE_TROUBLES = {
  connecting: "has not answered yet. Connecting…",
  reconnecting: "is disconnected. Reconnecting…",
  refused: "refuses the connection. Check the keys at both ends.",
};
// The pill's word and class, then the notice on a live waterfall.
const STATES = {
  flowing: ["Live", "good"],
  recording: ["Recording", "muted"],
  starting: ["Starting", "muted", "Waiting for this stream's first samples."],
  silent: ["No samples", "warn", "No samples are arriving. The stream has paused, or its receiver has stopped."],
  ended: ["Ended", "muted", "This stream has ended. What it showed is still here."],
  disconnected: ["Reconnecting", "warn", "The pipeline is disconnected. This is the last that was seen of it."],
  unreachable: ["Disconnected", "warn", "The dashboard's server does not answer. This is the last that was seen."],
  connecting: ["Connecting", "warn", "Connecting to the pipeline… Is “emitscope run” running?"],
  empty: ["Waiting", "muted", "Waiting for samples. Start a receiver, or try “emitscope simulate --push”."],
  absent: ["Waiting", "muted", "The stream in this address has not been heard. Choose another above."],
};

const valueOf = ({ pipeline, stream }) => JSON.stringify({ pipeline, stream });

function stateOf(stream) {
  if (stream?.state === "ended" && !stream.recording) return "ended";
  if (!model.reachable) return "unreachable";
  if (stream) return stream.recording ? "recording" : stream.state === "silent" && !stream.heard ? "starting" : stream.state;
  if (!model.pipelines.some(({ state }) => state === "connected")) return "connecting";
  return model.streams.length ? "absent" : "empty";
}

function showPicker(stream) {
  const names = model.streams.map((each) =>
    [each.state === "flowing" || each.recording ? streamName(each) : `${streamName(each)} (${each.state})`, valueOf(each)]);
  setOptions(byId("stream"), stream ? names : [[view.stream ?? "none yet", ""], ...names]);
  const value = stream ? valueOf(stream) : "";
  if (byId("stream").value !== value) byId("stream").value = value;
  byId("stream").disabled = !names.length;
}

function showCounts(stream, flowing) {
  setText(byId("rate"), flowing ? withUnit(stream.samples_per_s.analyzed, "S/s") : "–");
  for (const name of ["lost", "shed"]) {
    const count = stream?.[name];
    const text = count ? `${withUnit(count, "S")} (${percent(count / (stream.received + stream.lost))})` : stream ? "0" : "–";
    setText(byId(name), text, stream?.samples_per_s[name] > 0 ? "warn" : "");
  }
  for (const stage of STAGES) {
    const seconds = stream?.latency_s[stage];
    setText(byId(`latency-${stage}`), flowing && seconds !== undefined ? duration(seconds, 2) : "–");
  }
}

function showRecording({ newest_s: stopS, recording }) {
  setText(byId("length"), duration(stopS - recording.start_s));
  setText(byId("sample-rate"), withUnit(recording.sample_rate, "S/s", 6));
  setText(byId("analysed"), percent(recording.analysed));
}

function showTroubles(stream) {
  const isRecent = (source) => source?.error && source.error_age_s < ERROR_SHOWN_S;
  const isAway = ({ state, ended }) => state in PIPELINE_TROUBLES && !ended && !stream?.recording;
  const troubles = !model.reachable ? [] : model.pipelines.flatMap((pipeline) => [
    isAway(pipeline) && `Pipeline ${pipeline.name} (${pipeline.endpoint}) ${PIPELINE_TROUBLES[pipeline.state]}`,
    isRecent(pipeline) && `Pipeline ${pipeline.name}: ${pipeline.error}`,
  ]).concat(isRecent(stream) && `Stream ${stream.stream}: ${stream.error}`);
  setText(byId("banner"), troubles.filter(Boolean).join("\n"));
}

export function showNotice() {
  const [state, picture] = [stateOf(currentStream()), currentPicture()];
  const notes = [picture?.note, picture?.moreBoxes && "Zoom in to see every emission's box."].filter(Boolean).join(" ");
  const ofState = isLive() || state === "unreachable" ? STATES[state][2] : undefined;
  setText(byId("notice"), ofState ?? (loaded.error ? `No picture: ${loaded.error}` : notes));
}

export function showHeader() {
  const stream = currentStream();
  const state = stateOf(stream);
  const [word, tone] = state === "flowing" && !isLive() ? ["Paused", "held"] : STATES[state];
  setText(byId("state"), word, `pill ${tone}`);
  document.body.classList.toggle("stale", state === "unreachable" || state === "disconnected");
  document.body.classList.toggle("recording", Boolean(stream?.recording));
  document.body.classList.toggle("unanalysed", stream?.recording?.analysed === null);
  showPicker(stream);
  if (stream?.recording) showRecording(stream);
  else showCounts(stream, state === "flowing");
  showTroubles(stream);
  showNotice();
}

export function listenToHeader() {
  byId("stream").onchange = ({ target }) => target.value && change(onStream(JSON.parse(target.value)), { jump: true });
}
