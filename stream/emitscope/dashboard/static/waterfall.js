// The live waterfall: frequency across, the newest time at the top.

import { byId, setText } from "./dom.js";
import { clock, decibels, frequency, prefixOf, shortId } from "./format.js";
import { FONT, INK, WATERFALL, begin, bitmap, fromBase64, labelColour, levelDb, tickText, ticks, write } from "./paint.js";

const KEPT_S = 60;
const MOST_STRIPS = 4000;
const MOST_BOXES = 2000;
const MOST_TAGS = 60;
const MARGIN = { left: 74, right: 12, top: 2, bottom: 26 };
const ZOOM = 1.6;
const TAG_HEIGHT = 16;

export class Waterfall {
  /** `emitterOf(id)` gives an emitter's record, and `pick(id)` is told of a click on its box. */
  constructor(emitterOf, pick) {
    Object.assign(this, { emitterOf, pick, canvas: byId("waterfall"), spanS: 10, drawMs: 0, picked: null, strips: [] });
    this.hatch = hatching(this.canvas);
    this.clear();
    this.listen();
    const scale = Uint8Array.from({ length: 64 }, (_, index) => 16 + (index * 160) / 63);
    byId("scale").getContext("2d").drawImage(bitmap(scale, 64, WATERFALL, [64, 1], (_, bin) => bin), 0, 0);
  }

  clear() {
    for (const strip of this.strips) strip.image.close();
    Object.assign(this, { strips: [], boxes: new Map(), after: 0, band: null, shown: [], view: null });
    this.setPaused(false);
  }

  add(strips) {
    for (const strip of strips) {
      if (strip.stop_s < this.newestS - 1) this.clear(); // the sender's clock went back
      const { rows, bins } = strip;
      strip.levels = fromBase64(strip.levels);
      strip.image = bitmap(strip.levels, bins, WATERFALL, [bins, rows], (row, bin) => (rows - 1 - row) * bins + bin);
      this.strips.push(strip);
      this.after = strip.number;
      for (const box of strip.boxes) {
        this.boxes.delete(box.id); // so that they stay in the order in which they were last heard
        this.boxes.set(box.id, box);
      }
    }
    const oldestS = this.newestS - KEPT_S;
    while (this.strips.length > MOST_STRIPS || this.strips[0]?.stop_s < oldestS) this.strips.shift().image.close();
    for (const [id, box] of this.boxes) {
      if (box.stop_s >= oldestS && this.boxes.size <= 10 * MOST_BOXES) break;
      this.boxes.delete(id);
    }
    if (strips.length) this.redraw();
  }

  /** Without a GPU it draws less often: the browser may be sharing its processor with the pipeline. */
  get restMs() {
    return Math.min(Math.max(25 * this.drawMs, 60), 200);
  }

  get newestS() {
    return this.strips.at(-1)?.stop_s;
  }

  setPaused(paused) {
    this.paused = paused;
    this.backS = 0;
    setText(byId("pause"), paused ? "Resume" : "Pause");
    byId("pause").setAttribute("aria-pressed", paused);
    this.redraw();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      const startedMs = performance.now();
      this.frame = null;
      this.draw();
      setTimeout(() => (this.drawMs += (performance.now() - startedMs - this.drawMs) / 8)); // by then it is painted
    });
  }

  draw() {
    const { context, width, height } = begin(this.canvas);
    const plot = { x: MARGIN.left, y: MARGIN.top };
    Object.assign(plot, { width: width - plot.x - MARGIN.right, height: height - plot.y - MARGIN.bottom });
    context.fillStyle = this.hatch;
    context.fillRect(plot.x, plot.y, plot.width, plot.height);
    if (!this.strips.length) return;
    const topS = this.newestS - this.backS;
    const strips = this.strips.filter((strip) => strip.stop_s > topS - this.spanS && strip.start_s < topS);
    const tuned = strips.length ? strips : this.strips;
    const whole = [Math.min(...tuned.map((s) => s.freq_low_hz)), Math.max(...tuned.map((s) => s.freq_high_hz))];
    if (this.band && (this.band[1] < whole[0] || this.band[0] > whole[1])) this.band = null; // retuned away
    const [low, high] = this.band ?? whole;
    const x = (hertz) => plot.x + ((hertz - low) / (high - low)) * plot.width;
    const y = (seconds) => plot.y + ((topS - seconds) / this.spanS) * plot.height;
    this.view = { plot, whole, low, high, topS, x, y };
    Object.assign(this.canvas.dataset, { lowHz: low, highHz: high, topS });
    this.drawAxes(context);
    context.save();
    context.beginPath();
    context.rect(plot.x, plot.y, plot.width, plot.height);
    context.clip();
    this.drawStrips(context, strips);
    this.drawBoxes(context);
    context.restore();
  }

  drawAxes(context) {
    const { plot, low, high, topS, x, y } = this.view;
    const [scale, prefix] = prefixOf(Math.max(Math.abs(low), Math.abs(high), 1));
    const across = ticks(low, high, plot.width / 80);
    const bottom = plot.y + plot.height;
    for (const hertz of across.values.filter((value) => x(value) < plot.x + plot.width - 55)) {
      write(context, tickText(hertz, across.step, scale), x(hertz), bottom + 14, "center");
      context.fillRect(Math.round(x(hertz)), bottom, 1, 4);
    }
    write(context, `${prefix}Hz`, plot.x + plot.width, bottom + 14, "right", INK.text);
    write(context, "UTC", plot.x - 8, plot.y + 6, "right", INK.text);
    const down = ticks(topS - this.spanS, topS, plot.height / 45);
    const decimals = Math.min(Math.max(Math.ceil(-Math.log10(down.step) - 1e-9), 0), 3);
    for (const seconds of down.values.filter((value) => y(value) > plot.y + 19 && y(value) < bottom - 2)) {
      write(context, clock(seconds, decimals).slice(decimals > 1 ? 3 : 0), plot.x - 8, y(seconds), "right");
      context.fillRect(plot.x - 4, Math.round(y(seconds)), 4, 1);
    }
  }

  drawStrips(context, strips) {
    const { plot, x, y } = this.view;
    const snap = (value) => Math.round(value * devicePixelRatio) / devicePixelRatio; // or seams show between strips
    for (const strip of strips) {
      const [left, top, bottom] = [x(strip.freq_low_hz), snap(y(strip.stop_s)), snap(y(strip.start_s))];
      if (bottom > top) context.drawImage(strip.image, left, top, x(strip.freq_high_hz) - left, bottom - top);
    }
    for (const [startS, stopS] of strips.flatMap((strip) => strip.gaps)) {
      const [top, size] = [snap(y(stopS)), Math.max(snap(y(startS)) - snap(y(stopS)), 1)];
      context.fillStyle = this.hatch;
      context.fillRect(plot.x, top, plot.width, size);
      context.fillStyle = INK.warn;
      context.fillRect(plot.x, top, 3, size);
      if (size > 14) write(context, "gap", plot.x + 9, top + size / 2, "left", INK.warn);
    }
  }

  drawBoxes(context) {
    const { plot, x, y } = this.view;
    const shown = [];
    for (const box of this.boxes.values()) {
      const emitter = this.emitterOf(box.emitter_id);
      const [left, right, top, bottom] = [x(box.freq_low_hz) - 3, x(box.freq_high_hz) + 3, y(box.stop_s) - 1, y(box.start_s) + 1];
      const inView = right > plot.x && left < plot.x + plot.width && bottom > plot.y && top < plot.y + plot.height;
      if (inView && !emitter?.ignored) shown.push({ box, emitter, left, right, top, bottom });
    }
    this.shown = shown.slice(-MOST_BOXES);
    const picked = (entry) => entry.emitter !== undefined && entry.emitter.id === this.picked;
    for (const entry of this.shown) {
      const { box, emitter, left, right, top, bottom } = entry;
      context.strokeStyle = emitter ? labelColour(emitter.label) : INK.muted;
      context.lineWidth = picked(entry) ? 2.5 : 1;
      context.setLineDash(box.emitter_id === null ? [3, 3] : []);
      context.strokeRect(Math.round(left) + 0.5, Math.round(top) + 0.5, Math.round(right - left), Math.round(bottom - top));
    }
    // In a crowd only each emitter's newest box has a tag, and the picked emitter's comes first.
    const named = this.shown.filter((entry) => entry.emitter);
    const newest = new Set(new Map(named.map((entry) => [entry.emitter.id, entry])).values());
    const older = named.length < MOST_TAGS / 2 ? named.filter((entry) => !newest.has(entry)) : [];
    const tags = [];
    context.font = `600 ${FONT}`;
    for (const entry of [...[...newest].sort((a, b) => picked(b) - picked(a) || b.bottom - b.top - (a.bottom - a.top)), ...older].slice(0, 8 * MOST_TAGS)) {
      if (tags.length < MOST_TAGS) this.drawTag(context, entry, tags);
    }
    this.shown.push(...tags);
  }

  /** At the box's top, or a little lower if another tag is there. */
  drawTag(context, { emitter, left, top, bottom }, tags) {
    const { plot } = this.view;
    const name = emitter.name.length > 24 ? `${emitter.name.slice(0, 23)}…` : emitter.name;
    const text = `${name || `#${shortId(emitter.id)}`}  ${emitter.label}`;
    const size = context.measureText(text).width + 10;
    const x = Math.round(Math.max(Math.min(left, plot.x + plot.width - size), plot.x));
    const first = Math.round(Math.max(bottom - top < 2 * TAG_HEIGHT ? top - TAG_HEIGHT : top, plot.y));
    const y = [0, 1, 2].map((step) => first + step * (TAG_HEIGHT + 1)).find((at) => at <= bottom &&
      tags.every((tag) => tag.right < x || tag.left > x + size || Math.abs(tag.top - at) > TAG_HEIGHT));
    if (y === undefined) return;
    context.fillStyle = labelColour(emitter.label);
    context.beginPath();
    context.roundRect(x, y, size, TAG_HEIGHT, 3);
    context.fill();
    write(context, text, x + 5, y + TAG_HEIGHT / 2 + 0.5, "left", INK.dark);
    tags.push({ emitter, left: x, right: x + size, top: y, bottom: y + TAG_HEIGHT });
  }

  /** `about` is the share of the width that stays where it is. */
  zoom(factor, about = 0.5) {
    if (!this.view) return;
    const { whole } = this.view;
    const [low, high] = this.band ?? whole;
    const size = Math.max((high - low) / factor, (whole[1] - whole[0]) / 256);
    this.setBand(low + about * (high - low - size), size);
  }

  setBand(low, size) {
    const { whole } = this.view;
    const from = Math.min(Math.max(low, whole[0]), whole[1] - size);
    this.band = size >= whole[1] - whole[0] ? null : [from, from + size];
    this.redraw();
  }

  /** By shares of the view. Going back in time pauses. */
  pan(across, back) {
    if (!this.view) return;
    const [low, high] = this.band ?? this.view.whole;
    this.setBand(low + across * (high - low), high - low);
    if (back > 0 && !this.paused) this.setPaused(true);
    const oldestS = this.newestS - this.strips[0].start_s - this.spanS;
    if (this.paused) this.backS = Math.max(Math.min(this.backS + back * this.spanS, oldestS), 0);
  }

  stepSpan(steps) {
    const select = byId("span");
    select.selectedIndex = Math.min(Math.max(select.selectedIndex + steps, 0), select.length - 1);
    this.spanS = Number(select.value);
    this.redraw();
  }

  fit() {
    this.band = null;
    this.redraw();
  }

  point({ offsetX, offsetY }) {
    if (!this.view) return;
    const { plot, low, high, topS } = this.view;
    const hertz = low + ((offsetX - plot.x) / plot.width) * (high - low);
    const seconds = topS - ((offsetY - plot.y) / plot.height) * this.spanS;
    const strip = this.strips.find((each) => each.start_s <= seconds && seconds < each.stop_s);
    const share = strip && (hertz - strip.freq_low_hz) / (strip.freq_high_hz - strip.freq_low_hz);
    const row = strip && Math.floor(((seconds - strip.start_s) / (strip.stop_s - strip.start_s)) * strip.rows);
    const level = share >= 0 && share < 1 ? decibels(levelDb(strip.levels[row * strip.bins + Math.floor(share * strip.bins)])) : "no data";
    setText(byId("readout"), offsetX < plot.x ? "" : `${frequency(hertz)} · ${clock(seconds, 2)} · ${level}`);
  }

  click({ offsetX: x, offsetY: y }) {
    const area = (entry) => (entry.right - entry.left) * (entry.bottom - entry.top);
    const under = this.shown.filter((e) => e.emitter && e.left - 3 < x && x < e.right + 3 && e.top - 3 < y && y < e.bottom + 3);
    if (under.length) this.pick(under.sort((a, b) => area(a) - area(b))[0].emitter.id);
  }

  listen() {
    const { canvas } = this;
    const keys = new Map(Object.entries({
      " ": () => this.setPaused(!this.paused), "+": () => this.zoom(ZOOM), "=": () => this.zoom(ZOOM),
      "-": () => this.zoom(1 / ZOOM), 0: () => this.fit(), "[": () => this.stepSpan(-1), "]": () => this.stepSpan(1),
      ArrowLeft: () => this.pan(-0.15, 0), ArrowRight: () => this.pan(0.15, 0),
      ArrowUp: () => this.pan(0, -0.15), ArrowDown: () => this.pan(0, 0.15),
    }));
    for (const [id, key] of Object.entries({ pause: " ", "zoom-in": "+", "zoom-out": "-", "zoom-fit": "0" })) {
      byId(id).onclick = keys.get(key);
    }
    byId("span").onchange = () => this.stepSpan(0);
    canvas.onkeydown = (event) => {
      if (!keys.has(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys.get(event.key)();
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      const turn = Math.sign(event.deltaY || event.deltaX);
      if (event.shiftKey) this.stepSpan(turn);
      else if (this.view) this.zoom(1.25 ** -turn, (event.offsetX - MARGIN.left) / this.view.plot.width);
    };
    let dragged = 0;
    canvas.onpointerdown = (event) => {
      dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      this.point(event);
      if (!event.buttons || !this.view) return;
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.pan(-event.movementX / this.view.plot.width, this.paused ? -event.movementY / this.view.plot.height : 0);
    };
    canvas.onclick = (event) => dragged < 5 && this.click(event);
    canvas.onpointerleave = () => setText(byId("readout"), "");
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }
}

function hatching(canvas) {
  const tile = new OffscreenCanvas(8, 8);
  const context = tile.getContext("2d");
  context.fillStyle = "#161c29";
  context.fillRect(0, 0, 8, 8);
  context.fillStyle = "#394357";
  for (let step = 0; step < 8; step++) context.fillRect(step, 7 - step, 1, 1);
  return canvas.getContext("2d").createPattern(tile, "repeat");
}
