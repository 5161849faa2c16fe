// An emitter's zoomed Choi-Williams distribution.

import { byId } from "../dom.js";
import { duration, prefixOf } from "../format.js";
import { labelColour } from "../labels.js";
import { INK, LINEAR, begin, bitmap, fromBase64, tickText, ticks, write } from "../paint.js";

const canvas = byId("cwd");

/** `absence` says why there is no `cwd`. */
export function drawCwd(emitter, cwd, absence) {
  const { context, width, height } = begin(canvas);
  const plot = { x: 60, y: 18, width: width - 60, height: height - 36 };
  canvas.dataset.drawn = cwd ? emitter.id : "";
  context.fillStyle = INK.dark;
  context.fillRect(plot.x, plot.y, plot.width, plot.height);
  write(context, "Choi-Williams distribution, zoomed", plot.x, 7);
  if (!cwd) return write(context, absence, plot.x + plot.width / 2, plot.y + plot.height / 2, "center");

  const [{ rows, bins, freq_low_hz: lowHz, freq_high_hz: highHz }, levels] = [cwd, fromBase64(cwd.levels)];
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap(rows, bins, (row, y) => LINEAR[levels[row * bins + bins - 1 - y]]), plot.x, plot.y, plot.width, plot.height);
  const [[scale, prefix], up] = [prefixOf(Math.max(Math.abs(lowHz), Math.abs(highHz), 1)), ticks(lowHz, highHz, plot.height / 20)];
  const yOf = (hertz) => plot.y + Math.min(Math.max((highHz - hertz) / (highHz - lowHz), 0), 1) * plot.height;
  write(context, `${prefix}Hz`, plot.x - 8, 7, "right");
  for (const hertz of up.values.filter((each) => yOf(each) > plot.y + 3)) {
    write(context, tickText(hertz, up.step, scale), plot.x - 8, yOf(hertz), "right");
  }
  const [top, bottom] = [yOf(emitter.freq_high_hz), yOf(emitter.freq_low_hz)]; // others may share the picture
  context.fillStyle = labelColour(emitter.label);
  context.fillRect(plot.x - 4, top - 1, 3, bottom - top + 2);
  for (const seconds of ticks(0, cwd.duration_s, 5).values.filter((each) => each < 0.93 * cwd.duration_s)) {
    write(context, seconds ? duration(seconds) : "0", plot.x + (seconds / cwd.duration_s) * plot.width, height - 7, "center");
  }
}
