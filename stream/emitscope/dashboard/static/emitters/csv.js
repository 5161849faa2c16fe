// The table as a file that a spreadsheet opens as it is.

import { download } from "../dom.js";

const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel does not read UTF-8

/** Text is quoted, and cannot become a formula. */
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
}

export function downloadCsv(columns, emitters) {
  const fields = columns.flatMap(({ title, key, fields }) => Object.entries(fields ?? { [title]: key }));
  const rows = [fields.map(([title]) => title), ...emitters.map((emitter) => fields.map(([, value]) => value(emitter)))];
  const text = BYTE_ORDER_MARK + rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("");
  const url = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  download(url, "emitters.csv");
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}
