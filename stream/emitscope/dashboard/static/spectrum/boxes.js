// The boxes round emissions, their tags, and which of them a click means.

import { shortId } from "../format.js";
import { labelColour } from "../labels.js";
import { FONT, INK, write } from "../paint.js";
import { emitterOf } from "../state/model.js";
import { view } from "../state/view.js";

const MOST_TAGS = 60;
const TAG_HEIGHT = 16;
const LONGEST_NAME = 24;
const REACH = 3; // in pixels, round a box

const area = ({ left, right, top, bottom }) => (right - left) * (bottom - top);

function placed(boxes, { x, width, height, xOf, yOf }) {
  const picked = emitterOf(view.picked);
  return [...boxes].map((box) => {
    const emitter = emitterOf(box.emitter_key);
    // Edges far outside are brought in, since a canvas draws such shapes slowly or not at all.
    const [left, right] = [Math.max(xOf(box.freq_low_hz) - 2, x - 9), Math.min(xOf(box.freq_high_hz) + 2, x + width + 9)];
    const [top, bottom] = [Math.max(yOf(box.stop_s) - 1, -9), Math.min(yOf(box.start_s) + 1, height + 9)];
    return { box, emitter, left, right, top, bottom, label: emitter?.label ?? box.label, picked: Boolean(emitter) && emitter === picked };
  }).filter(({ emitter, left, right, top, bottom }) => right > x && left < x + width && bottom > 0 && top < height && !emitter?.ignored);
}

/** Over a dark line, so that it shows on the brightest signal. */
function drawBox(context, { box, label, picked, left, right, top, bottom }) {
  const edges = [Math.round(left) + 0.5, Math.round(top) + 0.5, Math.round(right - left), Math.round(bottom - top)];
  const unsorted = box.emitter_key === null;
  context.setLineDash(unsorted ? [3, 3] : []);
  Object.assign(context, { strokeStyle: "#0a0f1ab0", lineWidth: picked ? 5 : 3 }).strokeRect(...edges);
  Object.assign(context, { strokeStyle: unsorted ? INK.muted : labelColour(label), lineWidth: picked ? 2.5 : 1 }).strokeRect(...edges);
}

function tagText({ emitter, label }) {
  if (!emitter) return label;
  const letters = [...emitter.name];
  const name = letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join("")}…` : emitter.name;
  return `${name || `#${shortId(emitter.id)}`}  ${label}`;
}

/** At the box's top, or a little lower if another tag is there. */
function placeTag(context, entry, plot, tags, avoided = tags) {
  const text = tagText(entry);
  const size = context.measureText(text).width + 10;
  const left = Math.round(Math.max(Math.min(entry.left, plot.x + plot.width - size), plot.x));
  const first = Math.round(Math.max(entry.bottom - entry.top < 2 * TAG_HEIGHT ? entry.top - TAG_HEIGHT : entry.top, 0));
  const top = [0, 1, 2].map((step) => first + step * (TAG_HEIGHT + 1)).find((at) => at <= entry.bottom &&
    avoided.every((tag) => tag.right < left || tag.left > left + size || Math.abs(tag.top - at) > TAG_HEIGHT));
  if (top !== undefined) tags.push({ ...entry, text, left, right: left + size, top, bottom: top + TAG_HEIGHT });
}

/** In a crowd only each emitter's newest box has a tag. A pick moves none of them: its own is added if need be. */
function placeTags(context, boxes, plot) {
  const sorted = boxes.filter(({ box }) => box.emitter_key !== null);
  const newest = new Set(new Map(sorted.map((entry) => [entry.emitter ?? entry.box, entry])).values());
  const older = sorted.length < MOST_TAGS / 4 ? sorted.filter((entry) => !newest.has(entry)) : [];
  const tags = [];
  for (const entry of [...[...newest].sort((a, b) => area(b) - area(a)), ...older].slice(0, 8 * MOST_TAGS)) {
    if (tags.length < MOST_TAGS) placeTag(context, entry, plot, tags);
  }
  const picked = [...newest].find((entry) => entry.picked);
  if (picked && !tags.some((tag) => tag.picked)) placeTag(context, picked, plot, tags, []);
  return tags;
}

/** Returns where each box and tag lies. */
export function drawBoxes(context, plot, picture) {
  const boxes = placed(picture.boxes.values(), plot);
  for (const entry of boxes) drawBox(context, entry);
  context.font = `600 ${FONT}`;
  const tags = placeTags(context, boxes, plot);
  for (const { text, label, left, right, top } of tags) {
    context.fillStyle = labelColour(label);
    context.beginPath();
    context.roundRect(left, top, right - left, TAG_HEIGHT, 3);
    context.fill();
    write(context, text, left + 5, top + TAG_HEIGHT / 2 + 0.5, "left", INK.dark);
  }
  return { boxes, tags };
}

/** A tag lies over every box. Of several boxes, the smallest is meant. */
export function boxAt({ boxes, tags }, x, y) {
  const under = (entries, reach) => entries.filter(({ left, right, top, bottom }) =>
    left - reach <= x && x <= right + reach && top - reach <= y && y <= bottom + reach);
  return under(tags, 0).at(-1) ?? under(boxes, REACH).sort((a, b) => !a.emitter - !b.emitter || area(a) - area(b))[0];
}
