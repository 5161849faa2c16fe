// The emitter table's columns: what each shows, sorts by, and puts in the CSV.

import { setChip, setText } from "../dom.js";
import { STATES, centre, decibels, duration, frequency, hertz, percent, shortId, snr, width } from "../format.js";
import { waveformOf } from "../labels.js";
import { model, sameStream } from "../state/model.js";
import { view } from "../state/view.js";
import { dateAndTime, moment, originOf } from "../times.js";

const FLAGS = { clipped: "Clipped", past_band_edge: "Band edge" };

export const emitterOrigin = (emitter) => originOf(model.streams.find((stream) => sameStream(stream, emitter)));
export const streamName = ({ pipeline, stream }) => (model.pipelines.length > 1 ? `${pipeline} / ${stream}` : stream);
export const flagsOf = ({ params }) => Object.keys(FLAGS).filter((name) => params[name]).map((name) => FLAGS[name]);
/** In the view's unit where its stream is calibrated. */
const levelOf = ({ params }) => (view.unit === "dBm" && "power_dbm" in params ? [params.power_dbm, "dBm"] : [params.power_dbfs, "dBFS"]);

const rounded = (value, decimals) => (value === undefined ? undefined : Number(value.toFixed(decimals)));
const significant = (value) => (value === undefined ? undefined : Number(value.toPrecision(5)));
const timeColumn = (name, title, need) => ({
  name, title, need, size: 14.5, key: (e) => e[`${name}_s`], text: (seconds, e) => moment(seconds, emitterOrigin(e)),
  fields: { [`${title} (UTC)`]: (e) => dateAndTime(e[`${name}_s`], emitterOrigin(e)) },
});

/**
 * `size` is in characters; the Name takes what is left, and at least its own. Where they do not all fit, those of the
 * least `need` are left out. An `optional` column is there only if some row has something in it. A column with a
 * `text` holds numbers. `fields` are its columns in the CSV, if other than its title and key.
 */
export const COLUMNS = [
  { name: "id", title: "ID", need: 8, size: 6.5, key: (e) => shortId(e.id) },
  {
    name: "state", title: "State", need: 7, size: 10, key: (e) => Object.keys(STATES).indexOf(e.state),
    fill: (cell, e) => setText(cell, STATES[e.state], `state ${e.state}`), fields: { State: (e) => STATES[e.state] },
  },
  { name: "label", title: "Label", need: 13, size: 10, key: (e) => e.label, fill: (cell, e) => setChip(cell, e.label) },
  {
    name: "name", title: "Name", need: 15, size: 17, key: (e) => e.name || waveformOf(e.label),
    fill: (cell, e, text) => setText(cell, text, e.name ? "" : "muted"), fields: { Name: (e) => e.name },
  },
  { name: "service", title: "Service", need: 6, size: 18, optional: true, key: (e) => e.service ?? undefined },
  { name: "allocation", title: "Allocation", need: 2, size: 18, optional: true, key: (e) => e.allocation ?? undefined },
  { name: "stream", title: "Stream", need: 12, size: 16, optional: true, key: (e) => (view.allStreams ? streamName(e) : undefined) },
  {
    name: "frequency", title: "Frequency", need: 14, size: 15.5, key: centre, text: frequency,
    fields: { "Frequency (Hz)": (e) => rounded(centre(e), 1) },
  },
  {
    name: "bandwidth", title: "Bandwidth", need: 9, size: 11, key: (e) => e.params.occupied_bandwidth_hz ?? width(e), text: hertz,
    fields: { "Bandwidth (Hz)": (e) => rounded(width(e), 1), "Occupied bandwidth (Hz)": (e) => rounded(e.params.occupied_bandwidth_hz, 1) },
  },
  {
    name: "level", title: "Level", need: 11, size: 12.5, optional: true, key: (e) => levelOf(e)[0], text: (_, e) => decibels(...levelOf(e)),
    fields: {
      "Level (dBFS)": (e) => rounded(e.params.power_dbfs, 1), "Peak (dBFS)": (e) => rounded(e.params.peak_dbfs, 1),
      "Level (dBm)": (e) => rounded(e.params.power_dbm, 1),
    },
  },
  {
    name: "snr", title: "In-band SNR", need: 10, size: 12, key: (e) => e.params.in_band_snr_db, text: (value, e) => snr(value, e.params),
    fields: { "In-band SNR (dB)": (e) => rounded(e.params.in_band_snr_db, 1), "SNR is a lower bound": (e) => e.params.snr_is_lower_bound && "yes" },
  },
  {
    name: "pulses", title: "Pulse width", need: 2, size: 12, optional: true, key: (e) => e.params.pulse_width_s, text: (value) => duration(value),
    fields: {
      "Pulse width (s)": (e) => significant(e.params.pulse_width_s), "Period (s)": (e) => significant(e.params.period_s),
      "Pulse intervals (s)": (e) => e.params.intervals_s?.map(significant).join(" "), "Jitter (s)": (e) => significant(e.params.jitter_s),
      Pulses: (e) => e.params.pulse_count, "Scan period (s)": (e) => significant(e.params.scan_period_s),
    },
  },
  {
    name: "flags", title: "Flags", need: 5, size: 12, optional: true, key: (e) => flagsOf(e).join(", ") || undefined,
    fill: (cell, _, text) => setText(cell, text, text ? "warn" : ""),
  },
  { name: "duty", title: "Duty", need: 3, size: 7.5, key: (e) => e.duty, text: percent, fields: { "Duty (%)": (e) => rounded(100 * e.duty, 1) } },
  timeColumn("first_seen", "First seen", 1),
  timeColumn("last_seen", "Last seen", 4),
];

export const columnsFor = (emitters) => COLUMNS.filter(({ optional, key }) => !optional || emitters.some((e) => key(e) !== undefined));

export function columnsThatFit(columns, characters) {
  let left = characters;
  const fitting = columns.toSorted((a, b) => b.need - a.need).filter(({ size }, rank) => (left -= size) >= 0 || rank < 3);
  return columns.filter((column) => fitting.includes(column));
}
