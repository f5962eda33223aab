import { h } from "../lib/dom.js";
import { count, duration, none } from "../lib/format.js";
import { figures, table } from "../lib/table.js";
import { badge, button, card, empty, heading, link, muted, name } from "../lib/widgets.js";
import { askToCreate } from "../parts/connector-form.js";

/** @typedef {import("../lib/view.js").View} View */

/** @type {Record<string, import("../lib/widgets.js").Tone>} */
const tones = { running: "good", failed: "critical", halted: "critical", retrying: "warning", unassigned: "warning", restarting: "warning", promoting: "warning" };

/** @param {string} state */
const stateBadge = (state) => badge(state.charAt(0).toUpperCase() + state.slice(1).toLowerCase(), tones[state.toLowerCase()]);

/** A running task with a trace is waiting for an error to pass. @param {Connect.Standing} standing */
export const standingBadge = ({ state, trace }) => stateBadge(state === "RUNNING" && trace ? "retrying" : state);

/** Is the standing that matters most. Connect's own is RUNNING even when every task has failed. @param {Connect.Status} status */
export const worst = ({ connector, tasks }) => tasks.find((task) => task.state === "FAILED") ?? tasks.find((task) => task.trace) ?? connector;

/** @param {Connect.Status} status */
export const runningTasks = ({ tasks }) => `${tasks.filter((task) => task.state === "RUNNING").length} of ${tasks.length}`;

/** @param {Connect.Info} info */
export const className = (info) => info.config["connector.class"].replace(/^.*\./, "");

/** @param {string | undefined} text */
const excerpt = (text) => (text ? h("span", { title: text }, name(text.length > 140 ? `${text.slice(0, 140)}…` : text)) : muted(none));

/** @param {View} view */
export function connectors(view) {
  const all = view.sourceIf("read_connectors", async () => /** @type {Connect.Connector[]} */ (Object.values(await view.connect.get("/connectors?expand=info&expand=status"))), 3);
  return [
    heading("Connectors", "They move events between topics and databases, files or HTTP endpoints.",
      button("Create a connector", () => askToCreate(view), { kind: "primary", denied: view.denied.manage_connectors })),
    h("section", { class: "card", "aria-label": "Connectors" }, table(all, {
      filter: { label: "Filter connectors", text: ({ info }) => info.name },
      none: () => empty("No connectors", "A source brings events in, and a sink takes them out. They run on the cluster's own nodes."),
      columns: [
        { title: "Connector", cell: ({ info }) => link(view.href("connectors", info.name), info.name), order: ({ info }) => info.name },
        { title: "State", cell: ({ status }) => standingBadge(worst(status)), order: ({ status }) => worst(status).state },
        { title: "Class", minor: true, cell: ({ info }) => className(info), order: ({ info }) => className(info) },
        { title: "Tasks running", minor: true, numeric: true, cell: ({ status }) => runningTasks(status) },
        { title: "Problem", minor: true, cell: ({ status }) => excerpt(worst(status).trace) },
      ],
    })),
    mirrors(view),
  ];
}

/** @param {Api.Mirror} mirror */
function problemOf({ problems, topics, missed_events: missed }) {
  const ofTopics = (topics ?? []).flatMap((topic) => [topic, ...(topic.partitions ?? [])].map(({ problem }) => problem && `${topic.name}: ${problem}`));
  return [...(problems ?? []), ...ofTopics].find(Boolean) ?? (missed > 0 ? `The source deleted ${count(missed)} offsets before they were copied.` : undefined);
}

/** Is hidden while there is none. @param {View} view */
function mirrors(view) {
  const all = view.sourceIf("read_metrics", async () => /** @type {Api.Mirror[]} */ ((await view.api.get("/mirrors")).mirrors));
  const halted = (/** @type {Api.Mirror} */ mirror) => mirror.topics?.some((topic) => topic.partitions?.some((p) => p.halted));
  const list = card("Mirrors", table(all, {
    none: () => null,
    columns: [
      { title: "Mirror", cell: (mirror) => name(mirror.name), order: (mirror) => mirror.name },
      { title: "State", cell: (mirror) => stateBadge(halted(mirror) ? "halted" : mirror.state) },
      { title: "Source", minor: true, cell: (mirror) => name(mirror.addresses.join(", ")) },
      figures("Topics", (mirror) => mirror.topics?.length ?? 0, count, { minor: true }),
      figures("Lag", (mirror) => mirror.lag_events),
      figures("Behind by", (mirror) => mirror.lag_seconds, duration, { minor: true }),
      { title: "Problem", minor: true, cell: (mirror) => excerpt(problemOf(mirror)) },
    ],
  }));
  all.watch(() => (list.hidden = !all.value?.length));
  return list;
}
