// The latest alerts, of every stream.

import { byId, element, setChip, setText } from "./dom.js";
import { centre, frequency, moment, snr } from "./format.js";

const MOST_SHOWN = 100;

export class Alerts {
  constructor(pick) {
    Object.assign(this, { pick, items: new Map() });
  }

  /** Items that stay are not rebuilt, so that the keyboard keeps its place. */
  add(alerts, complete) {
    if (!alerts.length && !complete) return;
    const known = complete ? [] : [...this.items.values()].map(({ alert }) => alert);
    const latest = [...new Map([...known, ...alerts].map((alert) => [alert.id, alert])).values()]
      .sort((a, b) => b.time_s - a.time_s).slice(0, MOST_SHOWN);
    const items = new Map(latest.map((alert) => {
      const old = this.items.get(alert.id);
      const same = old?.alert.time_s === alert.time_s && old.alert.emitter_id === alert.emitter_id;
      return [alert.id, same ? old : { alert, node: this.item(alert) }];
    }));
    for (const [id, item] of this.items) if (items.get(id) !== item) item.node.remove();
    const list = byId("alert-list");
    [...items.values()].forEach(({ node }, index) => list.children[index] === node || list.insertBefore(node, list.children[index] ?? null));
    this.items = items;
    byId("no-alerts").hidden = items.size > 0;
    setText(byId("alert-count"), items.size === MOST_SHOWN ? `the latest ${MOST_SHOWN}` : String(items.size || ""));
  }

  item(alert) {
    const what = [alert.name || `#${alert.emitter_id}`, frequency(centre(alert)), snr(alert.snr_db, alert), alert.stream];
    const button = element("button", "",
      element("strong", "", alert.rule), element("span", "muted", moment(alert.time_s)),
      element("span", "muted", [...what, ...(alert.capture ? ["captured"] : [])].join(" · ")),
      element("span", "", setChip(element("span"), alert.label)));
    button.title = alert.capture ?? "";
    button.lastChild.style.textAlign = "right";
    button.onclick = () => this.pick(alert.emitter_id);
    return element("li", "", button);
  }
}
