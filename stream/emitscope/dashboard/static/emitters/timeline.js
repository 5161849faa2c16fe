// An emitter's level over time, above a bar of its emissions. A click goes to that time.

import { byId, reveal } from "../dom.js";
import { duration } from "../format.js";
import { labelColour } from "../labels.js";
import { INK, begin, ticks, write } from "../paint.js";
import { goTo } from "../state/navigation.js";
import { moment } from "../times.js";
import { emitterOrigin } from "./columns.js";

const LEAST_RANGE_DB = 10;
const BAR_HEIGHT = 5;

const canvas = byId("timeline");

/** `levels` are `[start_s, stop_s, dBFS]`, and `emissions` begin with their start and stop. */
export function drawTimeline(emitter, levels, emissions) {
  const { context, width, height } = begin(canvas);
  const plot = { x: 60, y: 18, width: width - 60, height: height - 38 - BAR_HEIGHT };
  const startS = Math.min(levels[0]?.[0] ?? Infinity, emissions[0]?.[0] ?? emitter.first_seen_s);
  const spanS = Math.max(emitter.last_seen_s - startS, 1e-9);
  const xOf = (seconds) => plot.x + Math.min((seconds - startS) / spanS, 1) * (plot.width - 2);
  canvas.ariaLabel = `Level over ${duration(spanS)}, with ${emissions.length} emission${emissions.length === 1 ? "" : "s"}`;
  canvas.onclick = ({ offsetX }) => {
    goTo(startS + Math.max((offsetX - plot.x) / plot.width, 0) * spanS);
    reveal("spectrum");
  };
  write(context, canvas.ariaLabel, plot.x, 7);
  write(context, "dBFS", plot.x - 8, 7, "right");
  write(context, moment(startS, emitterOrigin(emitter)), plot.x, height - 7);
  write(context, moment(startS + spanS, emitterOrigin(emitter)), width, height - 7, "right");
  context.fillStyle = INK.dark;
  context.fillRect(plot.x, plot.y, plot.width, plot.height + BAR_HEIGHT + 2);

  const [lowest, highest] = [Math.min, Math.max].map((extreme) => extreme(...levels.map(([, , level]) => level)));
  const rangeDb = Math.max(1.2 * (highest - lowest), LEAST_RANGE_DB);
  const topDb = (lowest + highest + rangeDb) / 2;
  const yOf = (level) => plot.y + ((topDb - level) / rangeDb) * plot.height;
  for (const level of levels.length ? ticks(topDb - rangeDb, topDb, 3).values.filter((each) => yOf(each) > plot.y + 3) : []) {
    write(context, String(level).replace("-", "−"), plot.x - 8, yOf(level), "right");
    context.fillStyle = INK.grid;
    context.fillRect(plot.x, Math.round(yOf(level)), plot.width, 1);
  }
  context.fillStyle = labelColour(emitter.label);
  for (const [fromS, toS, level] of levels) context.fillRect(xOf(fromS), yOf(level) - 1, Math.max(xOf(toS) - xOf(fromS), 2), 2);
  for (const [fromS, toS] of emissions) context.fillRect(xOf(fromS), plot.y + plot.height + 1, Math.max(xOf(toS) - xOf(fromS), 2), BAR_HEIGHT);
}
