import { sparkline } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { figures, table } from "../lib/table.js";
import { badge, card, empty, heading, link, muted } from "../lib/widgets.js";
import { missingNodes } from "../parts/traffic.js";

const maxTopics = 3;

/** @param {import("../lib/view.js").View} view @param {string} group @param {string} [hub] is for an Event Hubs consumer group */
export const groupHref = (view, group, hub) => view.href("groups", group) + (hub ? `?hub=${encodeURIComponent(hub)}` : "");

/** @param {Api.GroupSummary} group */
export function stateBadge({ state }) {
  return state === "Stable" ? badge(state, "good") : state === "Empty" ? badge("No members") : badge(state.replace(/\B[A-Z]/, (c) => ` ${c.toLowerCase()}`), "warning");
}

/**
 * @template Row
 * @param {(row: Row) => Api.GroupLag | undefined} lagOf
 * @returns {import("../lib/table.js").Column<Row>[]}
 */
export const lagColumns = (lagOf) => [
  { title: "Trend", minor: true, numeric: true, cell: (row) => sparkline(lagOf(row)?.history?.map((point) => point.events) ?? []) },
  figures("Lag", (row) => lagOf(row)?.events),
  figures("Behind by", (row) => lagOf(row)?.seconds, duration),
];

/** @param {import("../lib/view.js").View} view @param {Api.TopicLag[]} topics */
function topicsRead(view, topics) {
  const links = topics.slice(0, maxTopics).flatMap(({ topic }, i) => [i > 0 && ", ", h("a", { href: view.href("topics", topic), class: "wraps" }, topic)]);
  return [links, topics.length > maxTopics && muted(` and ${count(topics.length - maxTopics)} more`)];
}

/** @param {import("../lib/view.js").View} view */
export function groups(view) {
  const kafka = view.source(async () => /** @type {Api.GroupSummary[]} */ ((await view.api.get("/groups")).groups));
  const lags = view.sourceIf("read_metrics", () => /** @type {Promise<Api.Lags>} */ (view.api.get("/metrics/lag")));
  /** @type {Map<string, Api.GroupLag>} */
  let byName = new Map();
  lags.watch(() => (byName = new Map(lags.value?.groups.filter((lag) => lag.protocol === "kafka").map((lag) => [lag.group, lag]))));
  return [
    heading("Groups", "Who reads, and how far behind they are."),
    lags.ifLoaded(missingNodes),
    card("Kafka groups", table(kafka, {
      also: [lags],
      filter: { label: "Filter Kafka groups", text: (group) => group.name },
      none: () => empty("No Kafka groups", "One appears when a Kafka or HTTP consumer joins it, or commits an offset."),
      columns: [
        { title: "Group", cell: (group) => link(view.href("groups", group.name), group.name), order: (group) => group.name },
        { title: "State", cell: stateBadge, order: (group) => group.state, minor: true },
        { title: "Topics", minor: true, cell: (group) => topicsRead(view, byName.get(group.name)?.topics ?? []) },
        figures("Members", (group) => group.member_count, count, { minor: true }),
        ...lagColumns((/** @type {Api.GroupSummary} */ group) => byName.get(group.name)),
      ],
    })),
    card("Event Hubs consumer groups", table(lags.map(({ groups }) => groups.filter((lag) => lag.protocol === "amqp")), {
      filter: { label: "Filter consumer groups", text: (lag) => `${lag.group} ${lag.topic}` },
      none: () => empty("No AMQP readers", "A hub's consumer group appears once an Event Hubs client reads through it."),
      columns: [
        { title: "Group", cell: (lag) => link(groupHref(view, lag.group, lag.topic), lag.group), order: (lag) => lag.group },
        { title: "Hub", cell: (lag) => (lag.topic ? link(view.href("topics", lag.topic), lag.topic) : muted("")), order: (lag) => lag.topic ?? "" },
        ...lagColumns((/** @type {Api.GroupLag} */ lag) => lag),
      ],
    })),
  ];
}
