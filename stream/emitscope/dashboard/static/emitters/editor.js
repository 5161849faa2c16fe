// Names the picked emitter, corrects its label, or ignores it. What is typed belongs to that emitter, whatever happens.

import { call, emitterPath } from "../api.js";
import { byId, setOptions, setText } from "../dom.js";
import { WAVEFORMS } from "../labels.js";
import { emitterOf, model, putEmitter } from "../state/model.js";

const EXAMPLES_TO_LEARN = 5;
const KEPT = { history: "Saved.", memory: "Kept until Emitscope stops: it has no history file." };

const outcomes = new Map(); // by emitter: the text and the class of how its last edit went
let [edited, typed] = [null, false];

async function edit(changes, changed) {
  const { key } = edited;
  outcomes.set(key, ["Saving…", "muted"]);
  changed();
  try {
    const request = { method: "PATCH", headers: { "Content-Type": "application/json" }, body: JSON.stringify(changes) };
    const { stored, ...emitter } = await call(emitterPath(key), request);
    putEmitter(emitter);
    typed &&= !("name" in changes && key === edited?.key);
    outcomes.set(key, [changes.ignored ? "Ignored: it is hidden, and raises no alerts." : KEPT[stored] ?? "", "muted"]);
    changed({ key, stored });
  } catch (error) {
    outcomes.set(key, [`Not saved: ${error.message}`, "warn"]);
    changed();
  }
}

function showLabelling(emitter) {
  const corrected = [...model.emitters.values()].filter(({ label_source: source }) => source === "corrected");
  const examples = corrected.reduce((sum, other) => sum + (other.label === emitter.label ? other.examples : 0), 0);
  const choices = [...new Set([...corrected.map(({ label }) => label).sort(), ...WAVEFORMS.keys()])];
  setOptions(byId("labels"), choices.map((label) => [WAVEFORMS.get(label)?.[0] ?? "Your label", label]));
  byId("undo").hidden = emitter.label_source !== "corrected";
  const progress = examples < EXAMPLES_TO_LEARN ? `${examples} of ${EXAMPLES_TO_LEARN} examples` : `${examples} examples, so others like it get this label`;
  const sources = { corrected: `Corrected from ${emitter.model_label} · ${progress}`, learned: `Learned from your corrections; the model says ${emitter.model_label}` };
  setText(byId("label-source"), sources[emitter.label_source] ?? "");
}

export function showEditor(emitter) {
  if (!edited || emitterOf(edited.key)?.key !== emitter.key) { // a merge is no change of emitter
    typed = false;
    byId("label").value = "";
  }
  edited = emitter;
  if (!typed && byId("name").value !== emitter.name) byId("name").value = emitter.name;
  byId("editor").disabled = Boolean(emitter.retired);
  setText(byId("ignore"), emitter.ignored ? "Stop ignoring" : "Ignore");
  setText(byId("saved"), ...(outcomes.get(emitter.key) ?? ["", ""]));
  showLabelling(emitter);
}

/** `changed({ key, stored })` is told whenever there is more to show. */
export function listenToEditor(changed) {
  byId("name").oninput = () => (typed = true);
  byId("naming").onsubmit = (event) => {
    event.preventDefault();
    edit({ name: byId("name").value }, changed);
  };
  byId("labelling").onsubmit = (event) => {
    event.preventDefault();
    edit({ label: byId("label").value }, changed);
    byId("label").value = "";
  };
  byId("undo").onclick = () => edit({ label: "" }, changed);
  byId("ignore").onclick = ({ detail: clicks }) => clicks < 2 && edit({ ignored: !edited.ignored }, changed);
}
