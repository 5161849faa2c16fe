// The spectrum above the waterfall: mean, maximum hold, noise floor and occupancy.

import { byId, setText } from "../dom.js";
import { decibels, hertz, percent } from "../format.js";
import { INK, begin, clipped, ticks, write } from "../paint.js";
import { currentPicture, loaded } from "../state/scene.js";
import { change, view } from "../state/view.js";
import { drawFrequencyAxis, plotOf } from "./axes.js";
import { fittedRange } from "./scale.js";

const AXIS_HEIGHT = 22;
const MARGIN_DB = 5;
const LINES = { max: { colour: "#f5d95c" }, mean: { colour: INK.good, fill: "#5cc8ff26" }, floor: { colour: INK.text, dash: [4, 4] } };
const OCCUPANCY_FILL = "#c9a2ff55";

const canvas = byId("trace");
const buttons = [...byId("traces").querySelectorAll("button")];

export const tracePlot = () => plotOf(canvas, AXIS_HEIGHT);

function currentOccupancy() {
  const { occupancy } = loaded;
  return view.traces.includes("occupancy") && occupancy?.picture === currentPicture() ? occupancy : null;
}

function drawLine(context, { xOf, height }, picture, levels, yOf, { colour, fill, dash = [] }) {
  const [line, area, binHz] = [new Path2D(), new Path2D(), (picture.highHz - picture.lowHz) / picture.bins];
  levels.forEach((level, bin) => {
    if (Number.isNaN(level)) return;
    const [x, y] = [xOf(picture.lowHz + (bin + 0.5) * binHz), yOf(level)];
    if (!Number.isFinite(levels[bin - 1])) {
      line.moveTo(x, y);
      area.moveTo(x, height);
    }
    line.lineTo(x, y);
    area.lineTo(x, y);
    if (!Number.isFinite(levels[bin + 1])) area.lineTo(x, height);
  });
  if (fill) Object.assign(context, { fillStyle: fill }).fill(area);
  context.setLineDash(dash);
  Object.assign(context, { strokeStyle: colour, lineJoin: "bevel" }).stroke(line);
}

function drawOccupancy(context, { x, width, height, xOf }, { low_hz: lowHz, high_hz: highHz, occupancy: fractions }) {
  const edge = (bin) => Math.round(xOf(lowHz + (bin / fractions.length) * (highHz - lowHz)));
  context.fillStyle = OCCUPANCY_FILL;
  fractions.forEach((fraction, bin) => fraction && context.fillRect(edge(bin), height * (1 - fraction), edge(bin + 1) - edge(bin), height * fraction));
  write(context, "100%", x + width - 4, 8, "right");
  write(context, "50%", x + width - 4, height / 2, "right");
}

/** The legend gives each trace's value at `cursorHz`. */
function showLegend(picture, cursorHz) {
  const occupancy = currentOccupancy();
  const fractions = occupancy?.occupancy ?? [];
  for (const button of buttons) {
    const name = button.value;
    const across = occupancy && (cursorHz - occupancy.low_hz) / (occupancy.high_hz - occupancy.low_hz);
    const value = name === "occupancy" ? fractions[Math.floor(across * fractions.length)] : picture?.[name][picture.binAt(cursorHz)];
    button.ariaPressed = view.traces.includes(name);
    setText(button.lastChild, !Number.isFinite(value) ? "" : name === "occupancy" ? percent(value) : decibels(value, "").trim());
  }
  setText(byId("rbw"), picture?.rbwHz ? `RBW ${hertz(picture.rbwHz)}` : "");
}

export function drawTrace(cursorHz) {
  const [{ context }, plot, picture] = [begin(canvas), tracePlot(), currentPicture()];
  showLegend(picture, cursorHz);
  context.fillStyle = INK.dark;
  context.fillRect(plot.x, 0, plot.width, plot.height);
  if (!picture?.wholeBand) return;
  drawFrequencyAxis(context, plot);
  const [lowDb, highDb] = fittedRange().map((edge, end) => edge + (end ? MARGIN_DB : -MARGIN_DB));
  const yOf = (level) => ((highDb - level) / (highDb - lowDb)) * plot.height;
  for (const level of ticks(lowDb, highDb, plot.height / 18).values) {
    context.fillStyle = INK.grid;
    context.fillRect(plot.x, Math.round(yOf(level)), plot.width, 1);
    if (yOf(level) > 18 && yOf(level) < plot.height - 2) write(context, String(level).replace("-", "−"), plot.x - 8, yOf(level), "right");
  }
  write(context, picture.unit, plot.x - 8, 7, "right", INK.text);
  clipped(context, plot, () => {
    if (currentOccupancy()) drawOccupancy(context, plot, currentOccupancy());
    for (const [name, style] of Object.entries(LINES)) {
      if (view.traces.includes(name)) drawLine(context, plot, picture, picture[name], yOf, style);
    }
    context.fillStyle = INK.muted;
    context.fillRect(Math.round(plot.xOf(cursorHz)), 0, 1, plot.height);
  });
}

export function listenToLegend() {
  for (const button of buttons) {
    button.onclick = () => {
      const others = view.traces.filter((name) => name !== button.value);
      if (button.value === "max") currentPicture()?.max.set(currentPicture().mean); // the hold begins again
      change({ traces: others.length < view.traces.length ? others : [...others, button.value] });
    };
  }
}
