// The levels, traces and marks that the page holds of one view. A live view's grows by rows at the top.

import { fromBase64 } from "../paint.js";

const LEVELS_PER_DB = 2;
const UNOBSERVED = -32768;
const AVERAGING_S = 1; // of a live view's mean trace
const MOST_BOXES = 3000;

const decibels = (text, lowestDb) => Float32Array.from(fromBase64(text), (level) => (level ? lowestDb + level / LEVELS_PER_DB : NaN));
const higher = (a, b) => (a > b || Number.isNaN(b) ? a : b);

export class Picture {
  /** `answer` is from api/picture, for the `query`. */
  constructor(answer, query) {
    const { rows, bins, low_hz: lowHz, high_hz: highHz } = answer;
    Object.assign(this, { query, rows, bins, lowHz, highHz, spanS: answer.stop_s - answer.start_s });
    Object.assign(this, { note: answer.note, moreBoxes: answer.more_boxes, boxes: new Map(), alerts: new Map(), gaps: [] });
    this.levels = new Int16Array(rows * bins); // the newest row first
    this.image = new ImageData(bins, rows);
    this.canvas = new OffscreenCanvas(bins, rows);
    this.uncolouredRows = 0;
    for (const name of ["mean", "max", "floor"]) this[name] = new Float32Array(bins).fill(NaN);
    this.append(answer);
  }

  get startS() {
    return this.stopS - this.spanS;
  }

  isContinuedBy({ start_s: startS, low_hz: lowHz, high_hz: highHz, bins, unit }) {
    const sameBins = lowHz === this.lowHz && highHz === this.highHz && bins === this.bins;
    return sameBins && unit === this.unit && Math.abs(startS - this.stopS) < this.spanS / this.rows / 2;
  }

  append(answer) {
    Object.assign(this, { stopS: answer.stop_s, wholeBand: answer.band_hz, rbwHz: answer.rbw_hz, unit: answer.unit, calibrated: answer.calibrated });
    this.addRows(answer);
    this.addTraces(answer);
    this.addMarks(answer);
  }

  addRows({ rows, bins, levels, lowest_db: lowestDb }) {
    const [given, lowest] = [fromBase64(levels), Math.round(lowestDb * LEVELS_PER_DB)];
    this.levels.copyWithin(rows * bins, 0);
    this.image.data.copyWithin(4 * rows * bins, 0);
    for (let row = 0; row < rows; row++) {
      for (let bin = 0, from = (rows - 1 - row) * bins; bin < bins; bin++) {
        this.levels[row * bins + bin] = given[from + bin] ? lowest + given[from + bin] : UNOBSERVED;
      }
    }
    this.uncolouredRows = Math.min(this.uncolouredRows + rows, this.rows);
  }

  addTraces(answer) {
    const [mean, max, floor] = ["mean", "max", "floor"].map((name) => decibels(answer[name], answer.lowest_db));
    const fraction = 1 - Math.exp((answer.start_s - answer.stop_s) / AVERAGING_S);
    const blend = (old, fresh) => (Number.isNaN(old + fresh) ? higher(old, fresh)
      : 10 * Math.log10((1 - fraction) * 10 ** (old / 10) + fraction * 10 ** (fresh / 10)));
    this.mean = this.mean.map((old, bin) => blend(old, mean[bin]));
    this.floor = this.floor.map((old, bin) => blend(old, floor[bin]));
    this.max = this.max.map((old, bin) => higher(old, max[bin]));
  }

  addMarks({ boxes, alerts, gaps }) {
    for (const box of boxes) {
      this.boxes.delete(box.key); // so that they stay in the order in which they were last heard
      this.boxes.set(box.key, box);
    }
    for (const alert of alerts) this.alerts.set(alert.key, alert);
    for (const [key, box] of this.boxes) if (box.stop_s < this.startS || this.boxes.size > MOST_BOXES) this.boxes.delete(key);
    for (const [key, alert] of this.alerts) if (alert.time_s < this.startS) this.alerts.delete(key);
    const kept = this.gaps.filter(([startS, stopS]) => stopS > this.startS && !gaps.some(([again]) => again === startS));
    this.gaps = [...kept, ...gaps];
  }

  binAt(hertz) {
    return Math.floor(((hertz - this.lowHz) / (this.highHz - this.lowHz)) * this.bins);
  }

  /** NaN where nothing was observed. */
  levelAt(hertz, seconds) {
    const [bin, row] = [this.binAt(hertz), Math.floor(((this.stopS - seconds) / this.spanS) * this.rows)];
    const level = bin >= 0 && bin < this.bins ? this.levels[row * this.bins + bin] ?? UNOBSERVED : UNOBSERVED;
    return level === UNOBSERVED ? NaN : level / LEVELS_PER_DB;
  }

  /** A canvas, clear where nothing was observed. The palette's colours run from `lowDb` to `highDb`. */
  coloured(palette, [lowDb, highDb]) {
    if (lowDb !== this.lowDb || highDb !== this.highDb) Object.assign(this, { lowDb, highDb, uncolouredRows: this.rows });
    if (this.uncolouredRows) {
      const [pixels, last] = [new Uint32Array(this.image.data.buffer), palette.length - 1];
      const [lowest, perLevel] = [lowDb * LEVELS_PER_DB, last / (highDb - lowDb) / LEVELS_PER_DB];
      for (let index = 0; index < this.uncolouredRows * this.bins; index++) {
        const level = this.levels[index];
        pixels[index] = level === UNOBSERVED ? 0 : palette[Math.min(Math.max((level - lowest) * perLevel, 0), last) | 0];
      }
      this.canvas.getContext("2d").putImageData(this.image, 0, 0);
      this.uncolouredRows = 0;
    }
    return this.canvas;
  }
}
