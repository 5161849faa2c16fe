// The picked emitter: its zoomed CWD, its parameters, its timeline, and the means to name or ignore it.

import { call, emitterPath } from "./api.js";
import { byId, element, setChip, setText } from "./dom.js";
import { STATES, WAVEFORMS, centre, duration, frequency, moment, percent, prefixOf, snr, width, withUnit } from "./format.js";
import { INK, LINEAR, begin, bitmap, fromBase64, labelColour, tickText, ticks, write } from "./paint.js";

const hertz = (value) => withUnit(value, "Hz");
const PARAMS = [
  ["in_band_snr_db", "SNR in band", snr], ["period_s", "Period", duration], ["pulse_width_s", "Pulse width", duration],
  ["sweep_hz", "Sweep", hertz], ["symbol_rate_hz", "Symbol rate", (rate) => withUnit(rate, "Bd")], ["depth", "Depth", percent],
];
const MOST_TONES = 8;
const SHORTEST_TIMELINE_S = 10;

export class Detail {
  /** `edited(record)` is told of an emitter that was named or ignored here. */
  constructor(edited) {
    Object.assign(this, { edited, emitter: null, details: null, nowS: 0 });
    byId("naming").onsubmit = (event) => {
      event.preventDefault();
      this.edit({ name: byId("name").value });
    };
    byId("ignore").onclick = () => this.edit({ ignored: !this.emitter.ignored });
    new ResizeObserver(() => this.draw()).observe(byId("cwd"));
  }

  /** `nowS` is the time that its stream has reached, if known. */
  show(emitter, nowS) {
    const before = this.emitter;
    Object.assign(this, { emitter, nowS });
    byId("no-detail").hidden = Boolean(emitter);
    byId("detail-body").hidden = !emitter;
    setText(byId("detail-title"), emitter ? emitter.name || `Emitter ${emitter.id}` : "Emitter");
    setText(byId("detail-state"), emitter ? STATES[emitter.state] + (emitter.ignored ? ", ignored" : "") : "", emitter ? `state ${emitter.state}` : "");
    if (!emitter) return;
    if (emitter.id !== before?.id || emitter.name !== before.name) byId("name").value = emitter.name;
    if (emitter.id !== before?.id) {
      this.details = null;
      setText(byId("saved"), "");
      this.refresh().catch(() => {}); // it is asked for again in a moment
    }
    if (emitter !== before) this.describe(emitter);
    this.draw();
  }

  async refresh() {
    const id = this.emitter?.id;
    if (id === undefined) return;
    const details = await call(emitterPath(id));
    if (id === this.emitter?.id && (details.timeline || !this.details)) this.details = details;
    this.draw();
  }

  async edit(changes) {
    try {
      const headers = { "Content-Type": "application/json" };
      this.edited(await call(emitterPath(this.emitter.id), { method: "PATCH", headers, body: JSON.stringify(changes) }));
      setText(byId("saved"), changes.ignored ? "Ignored: it is hidden, and raises no alerts." : "Saved.", "muted");
    } catch (error) {
      setText(byId("saved"), `Not saved: ${error.message}`, "warn");
    }
  }

  describe(emitter) {
    const { label, params, votes } = emitter;
    const voted = element("span", "muted", `${percent(votes[label] ?? 1)} of votes`);
    byId("waveform").replaceChildren(setChip(element("span"), label), WAVEFORMS.get(label) ?? "", voted);
    setText(byId("ignore"), emitter.ignored ? "Stop ignoring" : "Ignore");
    const facts = [
      ["Frequency", frequency(params.carrier_hz ?? centre(emitter))], ["Width", hertz(width(emitter))], ["SNR", snr(emitter.snr_db, params)],
      ...PARAMS.filter(([name]) => name in params).map(([name, title, text]) => [title, text(params[name], params)]),
      ["Duty", percent(emitter.duty)], ["Confidence", percent(emitter.confidence)],
    ];
    if (emitter.usual_silence_s) facts.push(["Usual silence", duration(emitter.usual_silence_s)]);
    if (params.tones_hz) {
      const tones = params.tones_hz;
      const listed = tones.length > MOST_TONES ? `${frequency(tones[0])} to ${frequency(tones.at(-1))}` : tones.map(frequency).join(", ");
      facts.push([`${tones.length} tones`, listed, "wide"]);
    }
    byId("facts").replaceChildren(...facts.map(([title, text, wide]) => element("div", wide, element("dt", "", title), element("dd", "", text))));
  }

  draw() {
    if (!this.emitter) return;
    this.drawCwd(this.details?.cwd);
    this.drawTimeline(this.details?.timeline ?? []);
  }

  drawCwd(cwd) {
    const { context, width: across, height } = begin(byId("cwd"));
    const plot = { x: 60, y: 18, width: across - 60, height: height - 36 };
    byId("cwd").dataset.drawn = cwd ? this.emitter.id : "";
    context.fillStyle = INK.dark;
    context.fillRect(plot.x, plot.y, plot.width, plot.height);
    write(context, "Choi-Williams distribution, zoomed", plot.x, 7);
    if (!cwd) {
      const why = !this.details ? "Loading…" : this.details.timeline ? "No picture of it yet" : "Its pipeline does not answer";
      write(context, why, plot.x + plot.width / 2, plot.y + plot.height / 2, "center");
      return;
    }
    const { rows, bins, freq_low_hz: low, freq_high_hz: high } = cwd;
    const image = bitmap(fromBase64(cwd.levels), bins, LINEAR, [rows, bins], (row, bin) => (bins - 1 - bin) * rows + row);
    context.imageSmoothingQuality = "high";
    context.drawImage(image, plot.x, plot.y, plot.width, plot.height);
    image.close();
    const [scale, prefix] = prefixOf(Math.max(Math.abs(low), Math.abs(high), 1));
    const up = ticks(low, high, 5);
    write(context, `${prefix}Hz`, plot.x - 8, 7, "right");
    const y = (value) => plot.y + Math.min(Math.max((high - value) / (high - low), 0), 1) * plot.height;
    for (const value of up.values.filter((each) => y(each) > plot.y + 3)) {
      write(context, tickText(value, up.step, scale), plot.x - 8, y(value), "right");
    }
    const [top, bottom] = [y(this.emitter.freq_high_hz), y(this.emitter.freq_low_hz)]; // others may share the picture
    context.fillStyle = labelColour(this.emitter.label);
    context.fillRect(plot.x - 4, top - 1, 3, bottom - top + 2);
    for (const value of ticks(0, cwd.duration_s, 5).values.filter((each) => each < 0.93 * cwd.duration_s)) {
      write(context, value ? duration(value) : "0", plot.x + (value / cwd.duration_s) * plot.width, height - 7, "center");
    }
  }

  drawTimeline(timeline) {
    const { context, width: across, height } = begin(byId("timeline"));
    const { first_seen_s: firstS, last_seen_s: lastS, label } = this.emitter;
    const stopS = Math.max(lastS, this.nowS ?? 0);
    const startS = Math.min(timeline[0]?.[0] ?? firstS, stopS - SHORTEST_TIMELINE_S);
    const summary = `Timeline: ${timeline.length} emission${timeline.length === 1 ? "" : "s"} in ${duration(Math.round(stopS - startS))}`;
    byId("timeline").ariaLabel = summary;
    write(context, summary, 0, 7);
    context.fillStyle = INK.dark;
    context.fillRect(0, 18, across, 22);
    context.fillStyle = labelColour(label);
    for (const [fromS, toS] of timeline) {
      const x = ((fromS - startS) / (stopS - startS)) * across;
      context.fillRect(Math.min(x, across - 2), 21, Math.max(((toS - fromS) / (stopS - startS)) * across, 2), 16);
    }
    write(context, moment(startS), 0, height - 8);
    write(context, `${moment(stopS)} UTC`, across, height - 8, "right");
  }
}
