// What the server has told of its pipelines, streams, emitters and alerts.

import { view } from "./view.js";

const MOST_RETIRED = 5000;

export const model = {
  cursor: "",
  reachable: true,
  pipelines: [],
  streams: [],
  emitters: new Map(), // by key, which unlike an id is never given to another emitter
  retired: new Map(), // merged, forgotten, or from before a restart: boxes and alerts may still lead to them
  alerts: new Map(),
  edition: 0, // rises when the emitters change
};

export const sameStream = (one, other) => one.pipeline === other?.pipeline && one.stream === other.stream;

/** Until the view has a stream, the first stands in. */
export const currentStream = () => (view.stream === null ? model.streams[0] : model.streams.find((each) => sameStream(each, view)));

/** Or the one that it has been merged into. */
export function emitterOf(key) {
  const emitter = model.emitters.get(key) ?? model.retired.get(key);
  return (emitter?.merged_into && emitterOf(emitter.merged_into)) || emitter;
}

export function putEmitter(emitter) {
  model.retired.delete(emitter.key);
  model.emitters.set(emitter.key, emitter);
  model.edition++;
}

function retire(emitter) {
  model.emitters.delete(emitter.key);
  model.retired.set(emitter.key, { ...emitter, state: "gone", retired: true });
  if (model.retired.size > MOST_RETIRED) model.retired.delete(model.retired.keys().next().value);
  model.edition++;
}

export function takeChanges({ cursor, complete, pipelines, streams, emitters, retired, alerts }) {
  const viewed = view.stream !== null && currentStream();
  if (viewed && !streams.some((each) => sameStream(each, viewed))) { // a restarted server has yet to hear of it
    streams.push({ ...viewed, state: viewed.state === "ended" ? "ended" : "silent", error: null });
  }
  Object.assign(model, { cursor, pipelines, streams, reachable: true });
  if (complete) {
    const listed = new Set(emitters.map(({ key }) => key));
    [...model.emitters.values()].filter(({ key }) => !listed.has(key)).forEach(retire);
    model.alerts.clear();
  }
  retired.forEach(retire);
  emitters.forEach(putEmitter);
  for (const alert of alerts) model.alerts.set(alert.key, alert);
}
