// Numbers as people read them.

const PREFIXES = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""], [1e-3, "m"], [1e-6, "µ"], [1e-9, "n"]];

export const STATES = { active: "On air", quiet: "Quiet", gone: "Gone" };

export function prefixOf(value) {
  return PREFIXES.find(([scale]) => Math.abs(value) >= scale) ?? [1, ""];
}

export function withUnit(value, unit, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  const [scale, prefix] = prefixOf(rounded);
  return `${Number((rounded / scale).toPrecision(digits))} ${prefix}${unit}`.trim().replace("-", "−");
}

/** With a fixed number of decimals, so that a column lines up. */
export function frequency(value) {
  const [scale, prefix] = prefixOf(Math.max(Math.abs(value), 1));
  return `${(value / scale).toFixed(scale >= 1e9 ? 6 : scale >= 1e6 ? 4 : 2)} ${prefix}Hz`.replace("-", "−");
}

export const hertz = (value) => withUnit(value, "Hz");
export const decibels = (value, unit = "dB") => `${value.toFixed(1)} ${unit}`.replace("-", "−");
/** Where the noise could not be seen, the figure is a lower bound. */
export const snr = (value, { snr_is_lower_bound: bound }) => (bound ? "≥ " : "") + decibels(value);
export const percent = (fraction) => (fraction > 0 && fraction < 0.001 ? "<0.1%" : `${(100 * fraction).toFixed(fraction < 0.1 ? 1 : 0)}%`);
/** Without its pipeline's name. */
export const shortId = (id) => Number(String(id).split(":").pop());
export const centre = (record) => (record.freq_low_hz + record.freq_high_hz) / 2;
export const width = (record) => record.freq_high_hz - record.freq_low_hz;

export function duration(seconds, digits = 3) {
  if (seconds < 119.5) return withUnit(seconds, "s", digits);
  const [scale, unit] = seconds < 3599 ? [60, "min"] : seconds < 172799 ? [3600, "h"] : [86400, "days"];
  return `${Number((seconds / scale).toPrecision(3))} ${unit}`;
}
