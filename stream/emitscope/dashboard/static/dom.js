// Everything that comes from the wire or from a user reaches the page through these, as text.

import { labelColour } from "./labels.js";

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

/** Unless the user is typing there. */
export function setValue(input, value) {
  if (document.activeElement !== input && input.value !== String(value)) input.value = value;
}

/** `entries` are each option's text and value. */
export function setOptions(list, entries) {
  if (list.dataset.entries === JSON.stringify(entries)) return;
  list.dataset.entries = JSON.stringify(entries);
  list.replaceChildren(...entries.map((entry) => new Option(...entry)));
}

export function download(href, name = "") {
  Object.assign(element("a"), { href, download: name }).click();
}

/** On a phone the panels lie one below another. */
export const reveal = (id) => requestAnimationFrame(() => byId(id).scrollIntoView({ block: "nearest" }));
