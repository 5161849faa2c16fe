// The ways to move the view. Each keeps it within what there is to see.

import { currentStream, emitterOf } from "./model.js";
import { isLive, scene, usualSpanS, wholeBand } from "./scene.js";
import { change, onStream, view } from "./view.js";

const MOST_ZOOM = 2048; // leaves 8 of the finest bins
const FEWEST_SAMPLES = 32;
const LIVE_SPANS_S = [0.1, 366 * 86400];
const MOMENT_SPAN_S = 10;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function spanLimitsS() {
  const recording = currentStream()?.recording;
  return recording ? [Math.min(FEWEST_SAMPLES / recording.sample_rate, usualSpanS()), usualSpanS()] : LIVE_SPANS_S;
}

/** `about` is the fraction of the width that stays where it is. */
function bandChange(factor, about, shift) {
  const [{ lowHz, highHz }, whole] = [scene(), wholeBand()];
  const narrowest = (currentStream()?.recording?.sample_rate ?? currentStream()?.tuned_width_hz ?? whole[1] - whole[0]) / MOST_ZOOM;
  const width = Math.max((highHz - lowHz) / factor, narrowest);
  const low = clamp(lowHz + shift * (highHz - lowHz) + about * (highHz - lowHz - width), whole[0], whole[1] - width);
  return { band: width >= (whole[1] - whole[0]) * 0.999 ? null : [low, low + width] };
}

/** A view that would reach past the newest time stays live, if it was. */
function timeChange(wantedStopS, wantedSpanS) {
  const [stream, spanS] = [currentStream(), clamp(wantedSpanS, ...spanLimitsS())];
  if (isLive() && wantedStopS >= scene().stopS) return { spanS };
  return { spanS, stopS: clamp(wantedStopS, (stream?.recording?.start_s ?? 0) + spanS, stream?.newest_s ?? Infinity) };
}

/**
 * `across` and `down` each have a zoom `factor`, the place that it is `about`, and a `shift`. The last two are fractions
 * of the view, from its left and from its top.
 */
export function move({ across, down }) {
  const changes = across ? bandChange(across.factor ?? 1, across.about ?? 0.5, across.shift ?? 0) : {};
  if (down) {
    const [{ stopS, spanS }, { factor = 1, about = isLive() ? 0 : 0.5, shift = 0 }] = [scene(), down];
    const zoomedS = clamp(spanS / factor, ...spanLimitsS());
    Object.assign(changes, timeChange(stopS - shift * spanS - about * (spanS - zoomedS), zoomedS));
  }
  change(changes);
}

export const setSpan = (spanS) => move({ down: { factor: scene().spanS / spanS } });

export function fit() {
  const { stopS, spanS } = scene();
  const whole = view.stopS === null || currentStream()?.recording;
  change({ ...(whole ? { stopS: null } : timeChange(stopS + (usualSpanS() - spanS) / 2, usualSpanS())), band: null, spanS: null });
}

export function togglePause() {
  if (!currentStream()?.recording) change({ stopS: view.stopS === null ? scene().stopS : null });
}

/** Puts that time in the middle. */
export function goTo(seconds, spanS = scene().spanS) {
  const timed = timeChange(seconds + spanS / 2, spanS);
  change({ stopS: scene().stopS, ...timed }, { jump: true });
}

export function zoomTo([lowHz, highHz, startS, stopS]) {
  const [shown, spanS] = [scene(), clamp(stopS - startS, ...spanLimitsS())];
  const shownHz = shown.highHz - shown.lowHz;
  const across = bandChange(shownHz / (highHz - lowHz), 0.5, (lowHz + highHz - shown.lowHz - shown.highHz) / 2 / shownHz);
  change({ ...across, stopS: shown.stopS, ...timeChange((startS + stopS + spanS) / 2, spanS), selection: null }, { jump: true });
}

/** With room round it. */
export function zoomToBox({ freq_low_hz: lowHz, freq_high_hz: highHz, start_s: startS, stop_s: stopS }) {
  const [roomHz, roomS] = [highHz - lowHz + 1, (stopS - startS) / 4];
  zoomTo([lowHz - roomHz, highHz + roomHz, startS - roomS, stopS + roomS]);
}

export function pick(key) {
  const emitter = emitterOf(key);
  if (emitter) change({ ...onStream(emitter), picked: emitter.key });
}

export function goToAlert(alert) {
  const moment = { band: null, spanS: MOMENT_SPAN_S, stopS: alert.time_s + MOMENT_SPAN_S / 2 };
  change({ ...onStream(alert), ...moment, picked: emitterOf(alert.emitter_key)?.key ?? null }, { jump: true });
}
