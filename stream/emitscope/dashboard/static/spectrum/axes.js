// Where a frequency and a time lie on the trace and the waterfall, and their axes.

import { prefixOf } from "../format.js";
import { INK, decimalsFor, roundStep, tickText, ticks, write } from "../paint.js";
import { scene } from "../state/scene.js";
import { clock, day } from "../times.js";

const DAY_S = 86400;
const CLOCK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const NARROW = 500;

/** The plot within a canvas, above a margin of `below`. */
export function plotOf(canvas, below = 0) {
  const x = canvas.clientWidth < NARROW ? 62 : 80;
  const plot = { ...scene(), x, y: 0, width: Math.max(canvas.clientWidth - x - 12, 1), height: Math.max(canvas.clientHeight - below, 1) };
  const { lowHz, highHz, stopS, spanS, width, height } = plot;
  return Object.assign(plot, {
    xOf: (hertz) => x + ((hertz - lowHz) / (highHz - lowHz)) * width,
    yOf: (seconds) => ((stopS - seconds) / spanS) * height,
    hertzAt: (across) => lowHz + ((across - x) / width) * (highHz - lowHz),
    secondsAt: (down) => stopS - (down / height) * spanS,
  });
}

export function drawFrequencyAxis(context, { x, width, height, lowHz, highHz, xOf }) {
  const [scale, prefix] = prefixOf(Math.max(Math.abs(lowHz), Math.abs(highHz), 1));
  const { step, values } = ticks(lowHz, highHz, width / 75);
  for (const hertz of values) {
    context.fillStyle = INK.grid;
    context.fillRect(Math.round(xOf(hertz)), 0, 1, height + 4);
    if (xOf(hertz) > x + 18 && xOf(hertz) < x + width - 12) write(context, tickText(hertz, step, scale), xOf(hertz), height + 12, "center");
  }
  write(context, `${prefix}Hz`, x - 8, height + 12, "right", INK.text);
}

function clockStep(roughS) {
  if (roughS < 1) return roundStep(roughS);
  return CLOCK_STEPS_S.find((stepS) => stepS >= roughS) ?? DAY_S * roundStep(Math.max(roughS / DAY_S, 1));
}

function timeText(seconds, stepS, originS) {
  const decimals = decimalsFor(stepS);
  const text = clock(seconds, decimals, originS);
  if (decimals > 4) return `…${text.replace(" s", "").slice(-7)}`; // the toolbar has the rest
  if (originS === null) return text;
  if (stepS >= 60) return (originS + seconds) % DAY_S === 0 ? day(originS + seconds) : text.slice(0, 5);
  return text.slice(decimals ? 3 : 0);
}

export function drawTimeAxis(context, { x, height, startS, stopS, spanS, yOf }, originS) {
  const shiftS = spanS > 1 ? originS ?? 0 : 0; // so that ticks fall on the clock's round times
  const { step, values } = ticks(startS + shiftS, stopS + shiftS, height / 42, originS === null ? roundStep : clockStep);
  for (const seconds of values.map((value) => value - shiftS).filter((each) => yOf(each) > 5 && yOf(each) < height - 5)) {
    write(context, timeText(seconds, step, originS), x - 8, yOf(seconds), "right");
    context.fillRect(x - 4, Math.round(yOf(seconds)), 4, 1);
  }
}
