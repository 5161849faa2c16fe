// Colours, pictures and axes for the canvases.

export const INK = {
  text: "#e6ecf5", muted: "#9aa9c0", line: "#34435f", dark: "#0a0f1a", good: "#5cc8ff", warn: "#ffb84d", grid: "#1a2538", alert: "#ff8ad0",
};
export const FONT = `11px ${getComputedStyle(document.documentElement).fontFamily}`;

// Its lightness only rises, so it reads the same to every eye, and in grey. It stops short of white, on which no box shows.
const RAMP = [[0, 5, 8, 22], [0.16, 12, 22, 62], [0.34, 26, 76, 150], [0.54, 36, 150, 190], [0.76, 130, 208, 160], [1, 250, 226, 80]];

function rampAt(fraction) {
  const next = Math.max(RAMP.findIndex(([at]) => at >= fraction), 1);
  const [from, to] = [RAMP[next - 1], RAMP[next]];
  const part = (fraction - from[0]) / (to[0] - from[0]);
  return [1, 2, 3].map((channel) => from[channel] + part * (to[channel] - from[channel]));
}

function palette(shareOf) {
  const bytes = Uint8ClampedArray.from(Array.from({ length: 256 }, (_, level) => [...rampAt(shareOf(level / 255)), 255]).flat());
  return new Uint32Array(bytes.buffer);
}

/** More of its range goes to the first few decibels, where the weak emitters are. */
export const WATERFALL = palette((fraction) => Math.log1p(4 * fraction) / Math.log1p(4));
export const LINEAR = palette((fraction) => fraction);

export function fromBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return bytes;
}

/** `colourAt(x, y)` gives each pixel. */
export function bitmap(width, height, colourAt) {
  const pixels = Uint32Array.from({ length: width * height }, (_, index) => colourAt(index % width, Math.floor(index / width)));
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), width), 0, 0);
  return canvas;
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

export const roundStep = (rough) => [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
export const decimalsFor = (step) => Math.min(Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0), 12);

/** Round values from `low` to `high`, no more than about `most`. */
export function ticks(low, high, most, stepFor = roundStep) {
  const step = stepFor((high - low) / Math.max(most, 1));
  const first = Math.ceil(low / step);
  const count = Math.min(Math.floor(high / step) - first + 1, 50);
  return { step, values: Array.from({ length: count || 0 }, (_, index) => (first + index) * step) };
}

/** A tick's text, in units of `scale`, with as many decimals as the step needs. */
export function tickText(value, step, scale) {
  return (value / scale).toFixed(decimalsFor(step / scale)).replace("-", "−");
}

export function clipped(context, { x, y, width, height }, draw) {
  context.save();
  context.beginPath();
  context.rect(x, y, width, height);
  context.clip();
  draw();
  context.restore();
}
