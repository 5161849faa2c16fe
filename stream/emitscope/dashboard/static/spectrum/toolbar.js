// The controls over the spectrum, and the keys that do the same.

import { byId, setOptions, setText, setValue } from "../dom.js";
import { duration } from "../format.js";
import { decimalsFor } from "../paint.js";
import { currentStream } from "../state/model.js";
import { fit, goTo, move, setSpan, spanLimitsS, togglePause } from "../state/navigation.js";
import { isLive, scene } from "../state/scene.js";
import { change } from "../state/view.js";
import { fullTime, originOf, readTime } from "../times.js";

const ZOOM = 1.6;
const PAN = 0.15;
const SPANS_S = [1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.5, 2, 5, 10, 30, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400];

const zoomIn = () => move({ across: { factor: ZOOM } });
const zoomOut = () => move({ across: { factor: 1 / ZOOM } });
const KEYS = new Map(Object.entries({
  " ": togglePause, "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: fit, Escape: () => change({ selection: null }),
  "[": () => move({ down: { factor: 2 } }), "]": () => move({ down: { factor: 1 / 2 } }),
  ArrowLeft: () => move({ across: { shift: -PAN } }), ArrowRight: () => move({ across: { shift: PAN } }),
  ArrowUp: () => move({ down: { shift: -PAN } }), ArrowDown: () => move({ down: { shift: PAN } }),
  "/": () => byId("filter").focus(),
}));

export function showToolbar() {
  const [{ spanS, stopS }, [leastS, mostS], stream] = [scene(), spanLimitsS(), currentStream()];
  const offered = SPANS_S.filter((each) => each >= leastS && each < mostS).concat(stream?.recording ? mostS : [], spanS).sort((a, b) => a - b);
  const spans = new Map(offered.map((each) => [duration(each), each]));
  setOptions(byId("span"), [...spans]);
  byId("span").value = spans.get(duration(spanS));
  byId("pause").hidden = Boolean(stream?.recording);
  setText(byId("pause"), isLive() ? "Pause" : "Go live", isLive() ? "" : "held");
  setValue(byId("time"), fullTime(isLive() ? stopS : stopS - spanS / 2, isLive() ? 0 : decimalsFor(spanS / 10), originOf(stream)));
}

function goToTyped(event) {
  event.preventDefault();
  const seconds = readTime(byId("time").value, originOf(currentStream()), scene().stopS);
  if (Number.isNaN(seconds)) {
    byId("time").setCustomValidity(originOf(currentStream()) === null ? "Type the seconds from the start." : "Type a time like 2027-01-31 22:00, or 22:00.");
    byId("time").reportValidity();
  } else {
    byId("waterfall").focus({ preventScroll: true });
    goTo(seconds);
  }
}

/** A control keeps the keys that it has a use for. */
function isOwnKey({ target, key }) {
  if (target.matches("input, select")) return true;
  return target.matches("button, a") ? key === " " : target.matches("table") && key.startsWith("Arrow");
}

export function listenToToolbar() {
  for (const [id, action] of Object.entries({ pause: togglePause, "zoom-in": zoomIn, "zoom-out": zoomOut, "zoom-fit": fit })) {
    byId(id).onclick = action;
  }
  byId("span").onchange = ({ target }) => setSpan(Number(target.value));
  byId("go-to").onsubmit = goToTyped;
  byId("time").oninput = ({ target }) => target.setCustomValidity("");

  // Who uses a control by pointer goes on with the waterfall's keys. Who came to it by Tab stays there.
  let byPointer = false;
  document.addEventListener("pointerdown", () => (byPointer = true));
  for (const [type, controls] of [["click", "#spectrum button"], ["change", "#span, #stream"]]) {
    document.addEventListener(type, ({ target }) => byPointer && target.closest(controls) && byId("waterfall").focus({ preventScroll: true }));
  }
  document.addEventListener("keydown", (event) => {
    byPointer = false;
    if (!KEYS.has(event.key) || event.ctrlKey || event.metaKey || event.altKey || isOwnKey(event)) return;
    event.preventDefault();
    KEYS.get(event.key)();
  });
}
