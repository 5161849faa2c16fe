// Everything that comes from the wire or from a user reaches the page through these, as text.

import { labelColour } from "./paint.js";

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** Touches the page only if something differs, so that a screen reader is not told twice. */
export function setText(target, text, className) {
  if (target.textContent !== text) target.textContent = text;
  if (className !== undefined && target.className !== className) target.className = className;
}

export function setChip(target, label) {
  if (target.textContent !== label) target.style.setProperty("--colour", labelColour(label));
  setText(target, label, "chip");
  return target;
}
