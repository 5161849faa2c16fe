// The time and the band on show, which follow from the view, and the picture of them that has come so far.

import { currentStream, sameStream } from "./model.js";
import { view } from "./view.js";

const USUAL_SPAN_S = 10;
const SWEEP_SPAN_S = 120; // a pass may take half a minute

export const loaded = { picture: null, occupancy: null, error: null };

/** It may be of a slightly earlier view, and is then stretched to fit until the next comes. */
export const currentPicture = () => (loaded.picture && sameStream(loaded.picture.query, currentStream()) ? loaded.picture : null);

export const isLive = () => view.stopS === null && !currentStream()?.recording;

export function wholeBand() {
  return currentPicture()?.wholeBand ?? view.band ?? [0, 1];
}

/** A zoomed band is set aside while the receiver is tuned elsewhere. */
export function zoomedBand() {
  const whole = currentPicture()?.wholeBand;
  return view.band && whole && isLive() && (view.band[1] < whole[0] || view.band[0] > whole[1]) ? null : view.band;
}

export function usualSpanS() {
  const stream = currentStream();
  return stream?.recording ? stream.newest_s - stream.recording.start_s : stream?.swept ? SWEEP_SPAN_S : USUAL_SPAN_S;
}

export function scene() {
  const [lowHz, highHz] = zoomedBand() ?? wholeBand();
  const [picture, spanS] = [currentPicture(), view.spanS ?? usualSpanS()];
  const followedS = isLive() && picture?.query.stop_s === null ? picture.stopS : currentStream()?.newest_s;
  const stopS = view.stopS ?? followedS ?? Date.now() / 1000;
  return { lowHz, highHz, startS: stopS - spanS, stopS, spanS };
}
