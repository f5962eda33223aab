import { h } from "../lib/dom.js";
import { count, sentence } from "../lib/format.js";
import { badge, notice } from "../lib/widgets.js";
import { path } from "../lib/api.js";

const maxShown = 6;

/** @param {Api.Alert[]} alerts */
export function alertList(alerts) {
  return alerts.length > 0 && h("section", { "aria-label": "Alerts" },
    alerts.slice(0, maxShown).map((alert) => notice(alert.severity, badge(alert.name.replace(/^Caudal/, ""), alert.severity), h("bdi", {}, sentence(alert.summary)), " ", subject(alert))),
    alerts.length > maxShown && notice("plain", `${count(alerts.length - maxShown)} more alerts are firing.`));
}

/** @param {Api.Alert} alert */
function subject({ namespace, topic, group }) {
  if (!namespace) return null;
  if (topic) return h("a", { href: path`#/${namespace}/topics/${topic}/partitions` }, "See the topic");
  return group && h("a", { href: path`#/${namespace}/groups/${group}` }, "See the group");
}
