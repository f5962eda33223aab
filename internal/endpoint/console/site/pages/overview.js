import { Failure } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { byteRate, bytes, count, plural, rate } from "../lib/format.js";
import { figures, grid } from "../lib/table.js";
import { card, empty, heading, link, name, problem, tiles } from "../lib/widgets.js";
import { alertBadge, alertList } from "../parts/alerts.js";
import { missingNodes, trafficCharts } from "../parts/traffic.js";
import { groupHref, lagColumns } from "./groups.js";

const maxListed = 7;

/** @param {import("../lib/view.js").View} view */
export function overview(view) {
  const title = ["The last 15 minutes of ", name(view.namespace)];
  if (view.denied.read_metrics) {
    return [heading("Overview", title), problem(new Failure(403, view.denied.read_metrics)), h("a", { href: view.href("topics") }, "Go to the topics")];
  }
  const rates = view.source(() => /** @type {Promise<Api.Rates>} */ (view.api.get("/metrics")));
  const lags = view.source(() => /** @type {Promise<Api.Lags>} */ (view.api.get("/metrics/lag")));
  const alerts = view.source(async () => /** @type {Api.Alert[]} */ ((await view.api.get("/alerts")).alerts));
  const topics = view.source(async () => /** @type {Api.Topic[]} */ ((await view.api.get("/topics")).topics), 15);
  return [
    heading("Overview", title, alertBadge(alerts)),
    alerts.ifLoaded(alertList),
    rates.ifLoaded(missingNodes),
    rates.show((now) => summary(now, topics.value), topics),
    trafficCharts(rates),
    h("div", { class: "columns" },
      card("Busiest topics", rates.show((now) => busiest(view, now)), h("a", { href: view.href("topics") }, "All topics")),
      card("Furthest behind", lags.show((all) => furthest(view, all)), h("a", { href: view.href("groups") }, "All groups"))),
  ];
}

/** @param {Api.Rates} rates @param {Api.Topic[] | undefined} topics */
function summary({ now, limit, connections }, topics) {
  const use = (/** @type {(keyof Api.Limit & keyof Api.Flow)[]} */ ...kinds) =>
    limit ? `, ${Math.round(100 * Math.max(...kinds.map((kind) => (limit[kind] ? now[kind] / limit[kind] : 0))))}% of ${plural(limit.units, "unit")}` : "";
  return tiles([
    ["Events in", rate(now.events_in), byteRate(now.bytes_in) + use("events_in", "bytes_in")],
    ["Events out", rate(now.events_out), byteRate(now.bytes_out) + use("events_out", "bytes_out")],
    ["Connections", count(connections)],
    ["Topics", count(topics?.length), topics && `${bytes(topics.reduce((sum, topic) => sum + Number(topic.bytes), 0))} stored`],
  ]);
}

/** @param {import("../lib/view.js").View} view @param {Api.Rates} rates */
function busiest(view, { topics }) {
  if (topics.length === 0) return empty("No traffic in the last minute", h("a", { href: view.href("connect") }, "Connect a client"), " to send some.");
  return grid([
    { title: "Topic", cell: ({ topic }) => link(view.href("topics", topic), topic) },
    figures("In", (flow) => flow.events_in, rate),
    figures("Out", (flow) => flow.events_out, rate),
    figures("Bytes in", (flow) => flow.bytes_in, byteRate, { minor: true }),
  ], topics.toSorted((a, b) => b.bytes_in + b.bytes_out - a.bytes_in - a.bytes_out).slice(0, maxListed));
}

/** @param {import("../lib/view.js").View} view @param {Api.Lags} lags */
function furthest(view, { groups }) {
  if (groups.length === 0) return empty("No groups", "One appears when a consumer begins to read.");
  return grid([
    { title: "Group", cell: (lag) => link(groupHref(view, lag.group, lag.topic), lag.topic ? `${lag.topic}/${lag.group}` : lag.group) },
    ...lagColumns((/** @type {Api.GroupLag} */ lag) => lag),
  ], groups.toSorted((a, b) => Number(b.events) - Number(a.events)).slice(0, maxListed));
}
