// The range of levels that the colours span: the user's, or one that fits the signal.

import { byId, setText, setValue } from "../dom.js";
import { WATERFALL, bitmap } from "../paint.js";
import { currentPicture } from "../state/scene.js";
import { change, view } from "../state/view.js";

const UNDER_FLOOR_DB = 2;
const LEAST_RANGE_DB = 25; // so that noise alone stays dark
const STEADY_DB = 3; // a smaller change would only make the colours flicker
const BLANK = [-100, -50];

const inputs = [byId("scale-low"), byId("scale-high")];
let fitted = { picture: null, range: BLANK };

/** From just under the noise floor to the highest level. */
export function fittedRange() {
  const picture = currentPicture();
  const [floor, mean] = [picture?.floor, picture?.mean].map((levels) => levels?.filter(Number.isFinite).sort());
  if (!mean?.length) return fitted.range;
  const low = Math.round((floor[floor.length >> 1] ?? mean[mean.length >> 2]) - UNDER_FLOOR_DB); // a capture has no floor
  const range = [low, Math.ceil(picture.max.reduce((highest, level) => (level > highest ? level : highest), low + LEAST_RANGE_DB))];
  if (fitted.picture !== picture || range.some((edge, end) => Math.abs(edge - fitted.range[end]) >= STEADY_DB)) fitted = { picture, range };
  return fitted.range;
}

export const colourRange = () => view.scale ?? fittedRange();

export function showScale() {
  colourRange().forEach((edge, end) => setValue(inputs[end], edge));
  byId("scale-auto").ariaPressed = view.scale === null;
  byId("unit").disabled = !currentPicture()?.calibrated;
  setText(byId("unit"), currentPicture()?.unit ?? "dBFS");
}

export function listenToScale() {
  byId("key").getContext("2d").drawImage(bitmap(256, 1, (level) => WATERFALL[level]), 0, 0);
  for (const input of inputs) {
    input.onchange = () => {
      const [low, high] = inputs.map((each) => each.valueAsNumber);
      if (low < high) change({ scale: [low, high] });
    };
  }
  byId("scale-auto").onclick = () => change({ scale: view.scale ? null : fittedRange() });
  byId("unit").onclick = () => change({ unit: view.unit === "dBm" ? "dBFS" : "dBm", scale: null });
}
