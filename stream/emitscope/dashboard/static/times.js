// Times as people read them, always in UTC.
//
// A stream's times count from its `origin_s`. That is 0 for a live stream. For a recording it is the second in which it
// began, which leaves digits for single samples, or null if the recording does not say.

const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const iso = (seconds) => new Date(Math.floor(seconds) * 1000).toISOString();

export const originOf = (stream) => (stream?.recording ? stream.recording.origin_s : 0);
export const day = (seconds) => DAY.format(seconds * 1000);

export function clock(seconds, decimals, originS) {
  const text = Math.max(seconds, 0).toFixed(decimals);
  if (originS === null) return `${text} s`;
  return iso(originS + parseInt(text)).slice(11, 19) + text.replace(/^\d+/, "");
}

/** As a spreadsheet reads it. */
export function dateAndTime(seconds, originS) {
  return originS === null ? seconds : iso(originS + seconds).slice(0, 19).replace("T", " ");
}

/** The further back, the coarser. */
export function moment(seconds, originS) {
  if (originS === null) return clock(seconds, 3, null);
  const [then, now] = [originS + seconds, Date.now() / 1000].map(iso);
  if (then.slice(0, 10) === now.slice(0, 10)) return then.slice(11, 19);
  return then.slice(0, 4) === now.slice(0, 4) ? `${day(originS + seconds)} ${then.slice(11, 16)}` : then.slice(0, 10);
}

export function fullTime(seconds, decimals, originS) {
  const text = clock(seconds, decimals, originS);
  return originS === null ? text : `${iso(originS + Number(Math.max(seconds, 0).toFixed(decimals))).slice(0, 10)} ${text}${decimals > 3 ? "" : " UTC"}`;
}

/** A time without a date is on the day of `nearS`, or on the day before if that is yet to come. NaN if it is no time. */
export function readTime(typed, originS, nearS) {
  const text = typed.trim().replace(",", ".");
  if (originS === null) return /\d/.test(text) ? Number(text.replace(/\s*s$/, "")) : NaN;
  const [whole, date, hours = "0", minutes = "00", seconds = 0] =
    /^(\d{4}-\d\d-\d\d)?[ T]*(?:(\d\d?):(\d\d)(?::([0-5]\d(?:\.\d*)?))?)?\s*(?:Z|UTC)?$/i.exec(text) ?? [];
  if (!/\d/.test(whole)) return NaN;
  const minuteS = Date.parse(`${date ?? iso(originS + nearS).slice(0, 10)}T${hours.padStart(2, "0")}:${minutes}Z`) / 1000;
  const lastNight = !date && minuteS > Math.max(Date.now() / 1000, originS + nearS);
  return minuteS - originS - lastNight * 86400 + Number(seconds);
}
