// Asks for what the view needs. It asks again only when it has dealt with the last answer, so it never lags.

import { call, queryOf, repeat } from "../api.js";
import { currentStream, model, takeChanges } from "./model.js";
import { Picture } from "./picture.js";
import { currentPicture, isLive, loaded, scene, zoomedBand } from "./scene.js";
import { view } from "./view.js";

const CHANGES_MS = 500;
const LATE_MS = 2000;
const LIVE_MS = 100; // the browser may be sharing its processor with the pipeline
const OCCUPANCY_MS = 5000;
const PICTURE_TIMEOUT_MS = 60000;

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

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

/** What may yet add to a view that stands still: the stream's time, or the analysis of a recording, reaching it. */
function progress({ recording, newest_s: newestS, state }) {
  if (!recording) return Math.min(newestS, scene().stopS);
  return state === "flowing" ? Math.floor(Date.now() / 2000) : [state, recording.analysed];
}

async function loadPicture(size, show) {
  const stream = currentStream();
  if (!stream || !model.reachable) return;
  const [query, held, reached] = [pictureQuery(stream, size), currentPicture(), isLive() ? null : progress(stream)];
  const ask = (more) => call(`picture?${queryOf({ ...query, ...more })}`, {}, PICTURE_TIMEOUT_MS);
  if (held && same(query, held.query)) {
    if (isLive() ? stream.state !== "flowing" && same(stream.newest_s, held.reached) : same(reached, held.reached)) return;
    const answer = isLive() && (await ask({ after_s: held.stopS }));
    if (answer && held.isContinuedBy(answer)) {
      held.append(answer);
      held.reached = stream.newest_s;
      return answer.rows && show();
    }
  }
  loaded.picture = Object.assign(new Picture(await ask(), query), { reached });
  loaded.error = null;
  show();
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
export function keepLoading({ size, showModel, showPicture }) {
  const failed = (error) => {
    loaded.error = error.message;
    showPicture();
  };
  repeat(CHANGES_MS, () => loadChanges(showModel));
  repeat(LIVE_MS, () => loadPicture(size(), showPicture), failed);
  repeat(LIVE_MS, () => loadOccupancy(showPicture), failed);
}
