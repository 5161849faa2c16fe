// The waterfall: frequency across, the newest time at the top.

import { byId } from "../dom.js";
import { INK, WATERFALL, begin, bitmap, clipped, write } from "../paint.js";
import { currentStream } from "../state/model.js";
import { currentPicture } from "../state/scene.js";
import { view } from "../state/view.js";
import { originOf } from "../times.js";
import { drawTimeAxis, plotOf } from "./axes.js";
import { boxAt, drawBoxes } from "./boxes.js";
import { colourRange } from "./scale.js";

const MARK = 6; // half the size of an alert's mark
const [HATCH_LINE, HATCH_GROUND] = [0xff473327, 0xff241a14];

const canvas = byId("waterfall");
const hatch = canvas.getContext("2d").createPattern(bitmap(8, 8, (x, y) => (x + y === 7 ? HATCH_LINE : HATCH_GROUND)), "repeat");

/** Where things were last drawn, which is what a click is aimed at. */
export const drawn = { boxes: [], tags: [], alerts: [] };

export const waterfallPlot = () => plotOf(canvas, 8);

function drawGaps(context, { x, width, height, yOf }, gaps) {
  for (const [startS, stopS] of gaps) {
    const top = Math.max(Math.round(yOf(stopS)), -1);
    const size = Math.max(Math.min(Math.round(yOf(startS)), height) - top, 1);
    if (yOf(startS) < 0 || top > height) continue;
    context.fillStyle = `${INK.warn}38`;
    context.fillRect(x, top, width, size);
    context.fillStyle = INK.warn;
    context.fillRect(x, top, 4, size);
    if (size > 14) write(context, "lost", x + 10, top + size / 2, "left", INK.warn);
  }
}

/** In the right margin. */
function drawAlerts(context, { x, width, height, yOf, lowHz, highHz }, alerts) {
  const inBand = [...alerts].filter((alert) => alert.freq_high_hz >= lowHz && alert.freq_low_hz <= highHz);
  const marks = inBand.map((alert) => ({ alert, x: x + width + MARK, y: yOf(alert.time_s) })).filter(({ y }) => y >= 0 && y <= height);
  context.fillStyle = INK.alert;
  for (const mark of marks) context.fill(new Path2D(`M ${mark.x - MARK + 1} ${mark.y} l ${1.5 * MARK} ${1 - MARK} v ${2 * MARK - 2} z`));
  return marks;
}

function drawSelection(context, { xOf, yOf }, [lowHz, highHz, startS, stopS]) {
  const edges = [xOf(lowHz), yOf(stopS), xOf(highHz) - xOf(lowHz), yOf(startS) - yOf(stopS)];
  Object.assign(context, { fillStyle: "#ffffff22" }).fillRect(...edges);
  context.setLineDash([]);
  Object.assign(context, { strokeStyle: "#ffffff", lineWidth: 1.5 }).strokeRect(...edges);
}

export function drawWaterfall() {
  const [{ context }, plot, picture] = [begin(canvas), waterfallPlot(), currentPicture()];
  context.fillStyle = hatch;
  context.fillRect(plot.x, 0, plot.width, plot.height);
  Object.assign(drawn, { boxes: [], tags: [], alerts: [] });
  if (!picture) return;
  drawTimeAxis(context, plot, originOf(currentStream()));
  clipped(context, plot, () => {
    const [left, top] = [plot.xOf(picture.lowHz), plot.yOf(picture.stopS)];
    context.drawImage(picture.coloured(WATERFALL, colourRange()), left, top, plot.xOf(picture.highHz) - left, plot.yOf(picture.startS) - top);
    drawGaps(context, plot, picture.gaps);
    Object.assign(drawn, drawBoxes(context, plot, picture));
    if (view.selection) drawSelection(context, plot, view.selection);
  });
  drawn.alerts = drawAlerts(context, plot, picture.alerts.values());
}

/** The alert, or the box and its emitter, at a point, if any. */
export function targetAt(x, y) {
  const mark = drawn.alerts.find((each) => Math.abs(each.x - x) <= MARK && Math.abs(each.y - y) <= MARK);
  return mark ? { alert: mark.alert } : boxAt(drawn, x, y) ?? {};
}
