// Numbers, times and labels as people read them. All times are UTC.

const PREFIXES = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""], [1e-3, "m"], [1e-6, "µ"], [1e-9, "n"]];

export const STATES = { active: "On air", quiet: "Quiet", gone: "Gone" };
export const WAVEFORMS = new Map(Object.entries({
  cw: "Steady carrier", pulse: "Pulse train", am: "Amplitude modulation", lfm: "Linear sweep",
  fm_tri: "Triangular sweep", fm_sin: "Sinusoidal sweep", bpsk: "Two-phase keying", qpsk: "Four-phase keying",
  fsk2: "Two-tone keying", fsk4: "Four-tone keying", hop: "Frequency hopper", ofdm: "Multi-carrier",
  fm: "Frequency modulation", ssb: "Single sideband", noise: "Noise", psk8: "Eight-phase keying",
  qam: "Amplitude and phase keying", mfsk: "Many-tone keying", unknown: "Unknown waveform",
}));

export function prefixOf(value) {
  return PREFIXES.find(([scale]) => Math.abs(value) >= scale) ?? [1, ""];
}

export function withUnit(value, unit, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  const [scale, prefix] = prefixOf(rounded);
  return `${Number((rounded / scale).toPrecision(digits))} ${prefix}${unit}`.trim().replace("-", "−");
}

/** With a fixed number of decimals, so that a column lines up. */
export function frequency(hertz) {
  const [scale, prefix] = prefixOf(Math.max(Math.abs(hertz), 1));
  return `${(hertz / scale).toFixed(scale >= 1e9 ? 6 : scale >= 1e6 ? 4 : 2)} ${prefix}Hz`.replace("-", "−");
}

export const decibels = (value) => `${value.toFixed(1)} dB`.replace("-", "−");
/** Where the noise could not be seen, the figure is a lower bound. */
export const snr = (value, { snr_is_lower_bound: bound }) => (bound ? "≥ " : "") + decibels(value);
export const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`);
/** Without its pipeline's name. */
export const shortId = (id) => Number(String(id).split(":").pop());
export const centre = (record) => (record.freq_low_hz + record.freq_high_hz) / 2;
export const width = (record) => record.freq_high_hz - record.freq_low_hz;

export function duration(seconds) {
  if (seconds < 120) return withUnit(seconds, "s");
  const [scale, unit] = seconds < 7200 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "days"];
  return `${Math.round(seconds / scale)} ${unit}`;
}

const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const iso = (seconds) => new Date(Math.round(seconds * 1000)).toISOString();
export const clock = (seconds, decimals = 0) => iso(seconds).slice(11, decimals ? 20 + decimals : 19);

/** The further back, the coarser. */
export function moment(seconds) {
  const [day, today] = [seconds, Date.now() / 1000].map((time) => iso(time).slice(0, 10));
  if (day === today) return clock(seconds);
  return day.slice(0, 4) === today.slice(0, 4) ? `${DAY.format(seconds * 1000)} ${clock(seconds).slice(0, 5)}` : day;
}

/** The bands that "433.9m" or "433-434mhz" may mean. A number without a unit has the other's, or else any. */
export function parseBands(word) {
  const edges = word.split(/[-–—]/).map((edge) => /^(\d+\.?\d*(?:e\d+)?)([kmg]?)(hz)?$/.exec(edge));
  if (edges.length > 2 || edges.includes(null)) return [];
  const prefixes = ["", "k", "m", "g"], hasUnit = (edge) => edge[2] || edge[3];
  const bands = (edges.some(hasUnit) ? [edges.find(hasUnit)[2], ""] : prefixes)
    .map((assumed) => edges.map((edge) => Number(edge[1]) * 1000 ** prefixes.indexOf(hasUnit(edge) ? edge[2] : assumed)))
    .map((hertz) => [Math.min(...hertz), Math.max(...hertz)]);
  const ratio = ([low, high]) => high / Math.max(low, 1);
  return edges.some(hasUnit) ? bands.sort((a, b) => ratio(a) - ratio(b)).slice(0, 1) : bands;
}
