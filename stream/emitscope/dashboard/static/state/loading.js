// Asks for what the view needs. It asks again only when it has dealt with the last answer, so it never lags.

import { call, queryOf, repeat } from "../api.js";
import { currentStream, model, takeChanges } from "./model.js";
import { Picture } from "./picture.js";
import { currentPicture, isLive, loaded, scene, zoomedBand } from "./scene.js";
import { view } from "./view.js";

const CHANGES_MS = 500;
const LATE_MS = 2000;
const MOVED_MS = 100; // how soon a move of the view is noticed
const ANALYSIS_MS = 2000;
const OCCUPANCY_MS = 5000;
const PICTURE_TIMEOUT_MS = 60000;

async function loadChanges(show) {
  const unreachable = () => {
    model.reachable = false;
    show();
  };
  const late = setTimeout(unreachable, LATE_MS);
  try {
    takeChanges(await call(`changes?cursor=${model.cursor}`));
    show();
  } catch (error) {
    unreachable();
    throw error;
  } finally {
    clearTimeout(late);
  }
}

function pictureQuery({ pipeline, stream }, { rows, bins }) {
  const [[low_hz, high_hz], { spanS, stopS }] = [zoomedBand() ?? [null, null], scene()];
  return { pipeline, stream, low_hz, high_hz, span_s: spanS, stop_s: isLive() ? null : stopS, rows, bins, unit: view.unit };
}

/** It changes when there may be more to see: as the stream's time, or the analysis of a recording, goes on. */
function progress({ recording, newest_s: newestS, state }) {
  if (recording) return recording.analysing ? Math.floor(Date.now() / ANALYSIS_MS) : recording.analysed;
  if (isLive()) return state === "flowing" ? Date.now() : newestS;
  return Math.min(newestS, scene().stopS);
}

async function loadPicture(size, show) {
  const stream = currentStream();
  if (!stream || !model.reachable) return;
  const [query, held, reached] = [pictureQuery(stream, size), currentPicture(), progress(stream)];
  const ask = (more) => call(`picture?${queryOf({ ...query, ...more })}`, {}, PICTURE_TIMEOUT_MS);
  const unmoved = JSON.stringify(query) === JSON.stringify(held?.query);
  if (unmoved && reached === held.reached) return;
  const more = unmoved && isLive() && (await ask({ after_s: held.stopS }));
  if (!more || (more.rows && !held.isContinuedBy(more))) loaded.picture = new Picture(await ask(), query);
  else if (more.rows) held.append(more);
  loaded.picture.reached = reached;
  loaded.error = null;
  if (more.rows !== 0) show();
}

async function loadOccupancy(show) {
  const picture = currentPicture();
  if (!picture || !view.traces.includes("occupancy")) return;
  const held = loaded.occupancy;
  if (held?.picture === picture && (!isLive() || Date.now() - held.askedMs < OCCUPANCY_MS)) return;
  const { query, lowHz, highHz, stopS } = picture;
  const answer = await call(`occupancy?${queryOf({ ...query, low_hz: lowHz, high_hz: highHz, stop_s: stopS })}`, {}, PICTURE_TIMEOUT_MS);
  loaded.occupancy = { ...answer, picture, askedMs: Date.now() };
  show();
}

/** `size()` gives the picture's rows and bins. */
export function keepLoading({ size, liveRestMs, showModel, showPicture }) {
  const failed = (error) => {
    loaded.error = error.message;
    showPicture();
  };
  repeat(() => CHANGES_MS, () => loadChanges(showModel));
  repeat(() => (isLive() ? liveRestMs() : MOVED_MS), () => loadPicture(size(), showPicture), failed);
  repeat(() => MOVED_MS, () => loadOccupancy(showPicture), failed);
}
