import { path } from "../lib/api.js";
import { inform } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, plural, sentence } from "../lib/format.js";
import { badge, button, notice } from "../lib/widgets.js";

/** Is silent while the alerts are not known. @param {import("../lib/source.js").Source<Api.Alert[]>} source */
export function alertBadge(source) {
  return source.ifLoaded((alerts) =>
    !source.error && (alerts.length === 0 ? badge("No alerts", "good") : badge(`${plural(alerts.length, "alert")} firing`, alerts[0].severity)));
}

/** Has a line for each kind, since one lost node can raise an alert for every topic. @param {Api.Alert[]} alerts */
export function alertList(alerts) {
  const kinds = [...new Set(alerts.map(({ name }) => name))].map((kind) => alerts.filter(({ name }) => name === kind));
  return kinds.length > 0 && h("section", { "aria-label": "Alerts" }, kinds.map((all) => {
    const title = all[0].name.replace(/^Caudal/, "").replace(/\B[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
    const showAll = () => inform(title, h("div", { class: "scroll padded list", tabindex: 0 }, all.map((alert) => h("p", {}, describe(alert)))));
    return notice(all[0].severity, badge(title, all[0].severity), describe(all[0]), " ", all.length > 1 && button(`and ${count(all.length - 1)} more`, showAll, { kind: "small" }));
  }));
}

/** @param {Api.Alert} alert */
function describe({ summary, namespace, topic, group }) {
  const hub = topic ? path`?hub=${topic}` : "";
  const place = group ? h("a", { href: path`#/${namespace ?? ""}/groups/${group}` + hub }, "See the group") :
    topic && h("a", { href: path`#/${namespace ?? ""}/topics/${topic}/partitions` }, "See the topic");
  return [h("bdi", {}, sentence(summary)), " ", namespace && place];
}
