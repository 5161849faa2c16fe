// A box that the user drags over the waterfall, to zoom to it or to save its samples.

import { call, queryOf } from "../api.js";
import { byId, download, setText } from "../dom.js";
import { duration, frequency, hertz } from "../format.js";
import { currentStream } from "../state/model.js";
import { zoomTo } from "../state/navigation.js";
import { isLive, scene } from "../state/scene.js";
import { change, view } from "../state/view.js";
import { waterfallPlot } from "./waterfall.js";

const SAVE_TIMEOUT_MS = 600000;

const button = byId("select");

export const isSelecting = (event) => button.ariaPressed === "true" || event.shiftKey;

function setSelecting(selecting) {
  button.ariaPressed = selecting;
  byId("waterfall").classList.toggle("selecting", selecting);
}

/** What to do as the pointer is dragged from there. */
export function selectFrom(from) {
  const { x, width, height, hertzAt, secondsAt } = waterfallPlot();
  if (isLive()) change({ stopS: scene().stopS });
  return (to) => {
    const band = [from.x, to.x].map((at) => hertzAt(Math.min(Math.max(at, x), x + width))).sort((a, b) => a - b);
    const times = [from.y, to.y].map((at) => secondsAt(Math.min(Math.max(at, 0), height))).sort((a, b) => a - b);
    setText(byId("selection-status"), "");
    if (band[0] < band[1] && times[0] < times[1]) change({ selection: [...band, ...times] });
  };
}

async function save() {
  const [{ pipeline, stream }, [low_hz, high_hz, start_s, stop_s]] = [currentStream(), view.selection];
  const query = queryOf({ pipeline, stream, low_hz, high_hz, stop_s, span_s: stop_s - start_s });
  setText(byId("selection-status"), "Saving…", "muted");
  try {
    download((await call(`selections?${query}`, { method: "POST" }, SAVE_TIMEOUT_MS)).url);
    setText(byId("selection-status"), "");
  } catch (error) {
    setText(byId("selection-status"), `Not saved: ${error.message}`, "warn");
  }
}

export function showSelection() {
  byId("selection").hidden = !view.selection;
  byId("selection-save").hidden = !currentStream()?.recording;
  if (!view.selection) return;
  const [lowHz, highHz, startS, stopS] = view.selection;
  setText(byId("selection-size"), `${hertz(highHz - lowHz)} at ${frequency((lowHz + highHz) / 2)}, for ${duration(stopS - startS)}`);
}

export function listenToSelection() {
  button.onclick = () => setSelecting(button.ariaPressed !== "true");
  byId("waterfall").addEventListener("pointerup", () => setSelecting(false));
  byId("selection-zoom").onclick = () => zoomTo(view.selection);
  byId("selection-save").onclick = save;
  byId("selection-clear").onclick = () => change({ selection: null });
}
