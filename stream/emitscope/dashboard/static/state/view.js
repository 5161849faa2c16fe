// What the user has chosen to look at. Only the user's actions change it: no news from a pipeline moves the view.

export const USUAL = Object.freeze({
  pipeline: null,
  stream: null,
  band: null, // [low, high] in hertz; null is the whole band
  spanS: null,
  stopS: null, // the time at the top; null follows the stream
  scale: null, // [low, high] of the colours; null fits the signal
  unit: "dBFS",
  traces: ["mean", "max", "floor"],
  selection: null, // [low, high, start, stop]
  picked: null, // an emitter's key
  filter: "",
  shown: "all",
  allStreams: false,
  sort: "frequency",
  descending: false,
});

export const view = { ...USUAL };
const listeners = [];

export const onChange = (listener) => listeners.push(listener);

/** A `jump` is a step that the browser's Back button undoes. */
export function change(changes, { jump = false } = {}) {
  Object.assign(view, changes);
  for (const listener of listeners) listener({ jump });
}

/** The changes that show a stream, whole and live unless it is shown already. */
export function onStream({ pipeline, stream }) {
  if (pipeline === view.pipeline && stream === view.stream) return {};
  return { pipeline, stream, band: null, spanS: null, stopS: null, scale: null, selection: null, picked: null };
}
