// Which emitters the table lists, and in what order.

import { STATES } from "../format.js";
import { waveformOf } from "../labels.js";
import { currentStream, model, sameStream } from "../state/model.js";
import { scene } from "../state/scene.js";
import { view } from "../state/view.js";
import { COLUMNS, columnsFor, flagsOf } from "./columns.js";
import { filterOf } from "./filter.js";

const { compare } = new Intl.Collator(undefined, { numeric: true });

const SHOWN = new Map(Object.entries({
  all: (e) => !e.ignored,
  present: (e) => !e.ignored && e.state !== "gone",
  active: (e) => !e.ignored && e.state === "active",
  view: (e, { lowHz, highHz, startS, stopS }) =>
    !e.ignored && e.freq_high_hz >= lowHz && e.freq_low_hz <= highHz && e.last_seen_s >= startS && e.first_seen_s <= stopS,
  ignored: (e) => e.ignored,
}));

const wordsOf = (e) => [`#${e.id}`, e.name, e.label, waveformOf(e.label), e.service, e.allocation, e.stream, STATES[e.state], ...flagsOf(e)].join("\n");

/** Rows without a value come last, either way. */
function sorted(emitters) {
  const { key } = COLUMNS.find(({ name }) => name === view.sort) ?? COLUMNS[0];
  const order = (a, b) => (a === undefined || b === undefined ? (a === undefined) - (b === undefined)
    : (view.descending ? -1 : 1) * (typeof a === "string" ? compare(a, b) : a - b));
  return emitters.map((emitter) => [key(emitter), emitter])
    .sort(([a, one], [b, other]) => order(a, b) || one.first_seen_s - other.first_seen_s)
    .map(([, emitter]) => emitter);
}

let listed = { basis: "" };

/** `known` are all those of the streams on show. It is worked out again only when something has changed. */
export function listing() {
  const [stream, { filter, shown, allStreams, sort, descending, unit }, extent] = [currentStream(), view, scene()];
  const basis = JSON.stringify([model.edition, stream?.pipeline, stream?.stream, filter, shown, allStreams, sort, descending, unit, shown === "view" && extent]);
  if (basis !== listed.basis) {
    const known = [...model.emitters.values()].filter((emitter) => allStreams || sameStream(emitter, stream));
    const [isShown, fits] = [SHOWN.get(shown) ?? SHOWN.get("all"), filterOf(filter, wordsOf)];
    const rows = sorted(known.filter((emitter) => isShown(emitter, extent) && fits(emitter)));
    listed = { basis, rows, columns: columnsFor(known), known: known.length, onAir: known.filter(SHOWN.get("active")).length };
  }
  return listed;
}
