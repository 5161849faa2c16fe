// The spectrum panel: joins the trace, the waterfall and their controls, and reads out what is under the pointer.

import { byId, reveal, setText } from "../dom.js";
import { decibels, frequency } from "../format.js";
import { decimalsFor } from "../paint.js";
import { currentStream } from "../state/model.js";
import { goToAlert, pick, zoomToBox } from "../state/navigation.js";
import { currentPicture } from "../state/scene.js";
import { clock, originOf } from "../times.js";
import { listenToGestures } from "./gestures.js";
import { listenToScale, showScale } from "./scale.js";
import { isSelecting, listenToSelection, selectFrom, showSelection } from "./selection.js";
import { listenToToolbar, showToolbar } from "./toolbar.js";
import { drawTrace, listenToLegend, tracePlot } from "./trace.js";
import { drawWaterfall, targetAt, waterfallPlot } from "./waterfall.js";

const MOST_PIXELS = 2048;

let cursor = null; // its y is undefined over the trace
let frame = null;
let drawMs = 0;

function readout(plot, picture) {
  const hertz = plot.hertzAt(cursor.x);
  if (cursor.y === undefined) return frequency(hertz);
  const [seconds, { alert }] = [plot.secondsAt(cursor.y), targetAt(cursor.x, cursor.y)];
  const time = clock(seconds, decimalsFor(plot.spanS / plot.height), originOf(currentStream()));
  const level = picture.levelAt(hertz, seconds);
  return alert ? `Alert: ${alert.rule}` : `${frequency(hertz)} · ${time} · ${Number.isNaN(level) ? "no data" : decibels(level, picture.unit)}`;
}

function draw() {
  const startedMs = performance.now();
  frame = null;
  setTimeout(() => (drawMs += (performance.now() - startedMs - drawMs) / 8)); // by then it is painted
  const [plot, picture] = [waterfallPlot(), currentPicture()];
  const pointed = picture?.wholeBand && cursor?.x >= plot.x;
  drawTrace(pointed ? plot.hertzAt(cursor.x) : NaN);
  drawWaterfall();
  showToolbar();
  showScale();
  showSelection();
  setText(byId("readout"), pointed ? readout(plot, picture) : "");
}

export function showSpectrum() {
  frame ??= requestAnimationFrame(draw);
}

/** Without a GPU a live view is drawn less often: the browser may be sharing its processor with the pipeline. */
export const liveRestMs = () => Math.min(Math.max(30 * drawMs, 70), 250);

export function pictureSize() {
  const { width, height } = waterfallPlot();
  return { rows: Math.min(Math.round(height), MOST_PIXELS), bins: Math.min(Math.round(width * devicePixelRatio), MOST_PIXELS) };
}

/** What is under the pointer is settled as it is pressed: a live waterfall has moved on by the time it is released. */
function press(place, event) {
  if (isSelecting(event)) return { drag: selectFrom(place) };
  const { alert, emitter } = targetAt(place.x, place.y);
  const click = () => {
    if (alert) goToAlert(alert);
    else if (emitter) pick(emitter.key);
    if (emitter) reveal("detail");
  };
  return { click };
}

export function listenToSpectrum() {
  const point = (place) => {
    cursor = place;
    showSpectrum();
  };
  listenToGestures(byId("trace"), { plotNow: tracePlot, timed: false, point: (place) => point(place && { x: place.x }) });
  listenToGestures(byId("waterfall"), { plotNow: waterfallPlot, timed: true, point, press });
  byId("waterfall").ondblclick = ({ offsetX, offsetY }) => {
    const { box } = targetAt(offsetX, offsetY);
    if (box) zoomToBox(box);
  };
  listenToLegend();
  listenToScale();
  listenToSelection();
  listenToToolbar();
  new ResizeObserver(showSpectrum).observe(byId("waterfall"));
}
