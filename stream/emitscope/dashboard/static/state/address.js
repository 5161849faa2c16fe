// Keeps the view in the page's address, so that it can be shared and survives a reload.

import { USUAL, change, onChange, view } from "./view.js";

const REST_MS = 250; // browsers refuse more than about 100 changes of address in 10 s
const LAST_TIME_S = 2 ** 33;

const text = (value) => value;
const flag = (value) => value === "true";
const within = (low, high) => (value) => (Number(value) >= low && Number(value) <= high ? Number(value) : undefined);
const ranges = (count) => (value) => {
  const numbers = value.split(",").map(Number);
  const rising = numbers.every((number, index) => Number.isFinite(number) && (index % 2 === 0 || number > numbers[index - 1]));
  return rising && numbers.length === 2 * count ? numbers : undefined;
};

// Each part of the view: its name in the address, and how to read it. What cannot be read is left as usual.
const PARTS = {
  pipeline: ["pipeline", text], stream: ["stream", text], band: ["band", ranges(1)],
  spanS: ["span", within(1e-9, LAST_TIME_S)], stopS: ["until", within(0, LAST_TIME_S)],
  scale: ["scale", ranges(1)], unit: ["unit", (value) => (value === "dBm" ? value : undefined)],
  traces: ["traces", (value) => value.split(",")], selection: ["selection", ranges(2)], picked: ["emitter", text],
  filter: ["filter", text], shown: ["show", text], allStreams: ["all", flag], sort: ["sort", text], descending: ["down", flag],
};

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(Object.entries(PARTS).map(([part, [name, parse]]) =>
    [part, (given.has(name) ? parse(given.get(name)) : undefined) ?? USUAL[part]]));
}

function address() {
  const unusual = Object.entries(PARTS).filter(([part]) => String(view[part]) !== String(USUAL[part]));
  return `#${new URLSearchParams(unusual.map(([part, [name]]) => [name, view[part]]))}`.replaceAll("%2C", ",");
}

export function followAddress() {
  Object.assign(view, read());
  let timer;
  let latest = address();
  const write = () => history.replaceState(null, "", latest);
  // "hashchange" comes a moment after the address has changed, and the timer could overwrite it meanwhile.
  addEventListener("popstate", () => change(read()));
  onChange(({ jump }) => {
    clearTimeout(timer);
    if (jump) write(); // Back returns to the view as it last stood
    latest = address();
    if (jump) history.pushState(null, "", latest);
    else timer = setTimeout(write, REST_MS);
  });
}
