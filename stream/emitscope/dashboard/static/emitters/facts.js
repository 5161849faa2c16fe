// An emitter's measurements, as titles and texts.

import { centre, decibels, duration, frequency, hertz, percent, snr, width, withUnit } from "../format.js";

const MOST_LISTED = 8;

const seconds = (value) => duration(value, 4);
const PARAMS = [
  ["power_dbfs", "Level", (value) => decibels(value, "dBFS")], ["peak_dbfs", "Peak", (value) => decibels(value, "dBFS")],
  ["power_dbm", "Calibrated level", (value) => decibels(value, "dBm")], ["in_band_snr_db", "In-band SNR", snr],
  ["symbol_rate_hz", "Symbol rate", (rate) => withUnit(rate, "Bd", 4)], ["sweep_hz", "Sweep", hertz], ["depth", "Depth", percent],
  ["period_s", "Period", seconds], ["pulse_width_s", "Pulse width", seconds], ["pulse_count", "Pulses", String],
  ["jitter_s", "Jitter", seconds], ["scan_period_s", "Scan period", seconds],
];

const listed = (values, text, asRange) =>
  (asRange || values.length > MOST_LISTED ? `${text(values[0])} to ${text(values.at(-1))}` : values.map(text).join(", "));

/** Each is a title, a text, and a class if it needs a whole line. */
export function factsOf(emitter) {
  const { params, usual_silence_s: silenceS } = emitter;
  return [
    ["Frequency", frequency(params.carrier_hz ?? centre(emitter))],
    params.occupied_bandwidth_hz ? ["99% bandwidth", hertz(params.occupied_bandwidth_hz)] : ["Bandwidth", hertz(width(emitter))],
    ["Duty", percent(emitter.duty)],
    ...PARAMS.filter(([name]) => name in params).map(([name, title, text]) => [title, text(params[name], params)]),
    ["Confidence", percent(emitter.confidence)],
    silenceS && ["Usual silence", duration(silenceS)],
    emitter.allocation && ["Allocation", emitter.allocation, "wide"],
    params.intervals_s?.length > 1 && ["Pulse intervals", listed(params.intervals_s, seconds, "jitter_s" in params), "wide"],
    params.tones_hz && [`${params.tones_hz.length} tones`, listed(params.tones_hz, frequency), "wide"],
  ].filter(Boolean);
}
