// Colours, pictures and axes for the canvases.

export const INK = { text: "#e6ecf5", muted: "#9aa9c0", line: "#34435f", dark: "#0a0f1a", good: "#5cc8ff", warn: "#ffb84d" };
export const FONT = `11px ${getComputedStyle(document.documentElement).fontFamily}`;

// A colour never stands alone: it always has its label written on it.
const LABEL_COLOURS = new Map(Object.entries({
  cw: "#e8ecf2", pulse: "#f5d95c", am: "#ffc9a3", fm: "#ffc9a3", lfm: "#6fd0ff", fm_tri: "#a5b4ff", fm_sin: "#7ee8d2",
  hop: "#ffa95c", bpsk: "#f3a6d8", qpsk: "#d0a9ff", fsk2: "#c4e88a", fsk4: "#c4e88a", ofdm: "#ff9e9e",
  ssb: "#ffc9a3", psk8: "#d0a9ff", qam: "#d0a9ff", mfsk: "#c4e88a", noise: "#d6c7b0",
}));
export const labelColour = (label) => LABEL_COLOURS.get(label) ?? "#b4bfd1";

// Its lightness only rises, so it reads the same to every eye, and in grey.
const RAMP = [[0, 5, 8, 22], [0.14, 12, 22, 62], [0.3, 26, 76, 150], [0.48, 36, 150, 190], [0.68, 140, 212, 170],
  [0.86, 250, 230, 100], [1, 255, 255, 240]];

function rampAt(share) {
  const next = Math.max(RAMP.findIndex(([at]) => at >= Math.min(share, 1)), 1);
  const [from, to] = [RAMP[next - 1], RAMP[next]];
  const part = (Math.min(share, 1) - from[0]) / (to[0] - from[0]);
  return [1, 2, 3].map((channel) => from[channel] + part * (to[channel] - from[channel]));
}

function palette(shareOf) {
  const bytes = Uint8ClampedArray.from(Array.from({ length: 256 }, (_, level) => [...rampAt(shareOf(level)), 255]).flat());
  return new Uint32Array(bytes.buffer);
}

export const levelDb = (level) => level / 4 - 4;
/** Most of its range goes to the first few decibels, where the weak emitters are. */
export const WATERFALL = palette((level) => Math.log1p(Math.max(levelDb(level) + 1, 0) / 2.5) / Math.log1p(41 / 2.5));
export const LINEAR = palette((level) => level / 255);

export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** `place(row, bin)` gives each level's pixel. */
export function bitmap(levels, bins, colours, [width, height], place) {
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let index = 0; index < levels.length; index++) {
    pixels[place(Math.floor(index / bins), index % bins)] = colours[levels[index]];
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas.transferToImageBitmap();
}

/** A cleared context, in CSS pixels, and the canvas's size. */
export function begin(canvas) {
  const [width, height, ratio] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
  const size = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const context = canvas.getContext("2d");
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = FONT;
  context.textBaseline = "middle";
  return { context, width, height };
}

export function write(context, text, x, y, align = "left", colour = INK.muted) {
  context.fillStyle = colour;
  context.textAlign = align;
  context.fillText(text, x, y);
}

/** Round values from `low` to `high`, no more than about `most`. */
export function ticks(low, high, most) {
  const rough = (high - low) / Math.max(most, 1);
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const first = Math.ceil(low / step);
  const count = Math.min(Math.floor(high / step) - first + 1, 50);
  return { step, values: Array.from({ length: count || 0 }, (_, index) => (first + index) * step) };
}

/** A tick's text, in units of `scale`, with as many decimals as the step needs. */
export function tickText(value, step, scale) {
  const decimals = Math.min(Math.max(Math.ceil(-Math.log10(step / scale) - 1e-9), 0), 12);
  return (value / scale).toFixed(decimals).replace("-", "−");
}
