import { h } from "../lib/dom.js";
import { bytes, count, none, plural } from "../lib/format.js";
import { figures, grid, partitionColumn } from "../lib/table.js";
import { badge, card, facts, heading, muted, name, notice, tiles } from "../lib/widgets.js";
import { alertBadge, alertList } from "../parts/alerts.js";
import { missingNodes, trafficCharts } from "../parts/traffic.js";

/** @param {string} what */
export const needsOperator = (what) => notice("plain", h("strong", {}, "Not with this credential. "),
  `${what} takes the operator's key, which is `, h("code", {}, "operator_connection_string"), " in a node's node.json.");

/** @param {import("../lib/view.js").View} view */
export function nodes(view) {
  const self = view.source(async () => /** @type {Api.Node} */ ((await view.api.get("/connection")).node));
  const thisNode = card("The node that serves this page", self.show(describe));
  if (!view.account.operator) return [heading("Nodes"), needsOperator("Seeing the whole cluster"), thisNode];
  const status = view.source(() => /** @type {Promise<Api.Cluster>} */ (view.root.get("/cluster")));
  const rates = view.source(() => /** @type {Promise<Api.Rates>} */ (view.root.get("/cluster/metrics")));
  const alerts = view.source(async () => /** @type {Api.Alert[]} */ ((await view.root.get("/cluster/alerts")).alerts));
  return [
    heading("Nodes", "The cluster, over all namespaces.", status.ifLoaded(({ settled }) => !settled && badge("Not settled", "warning")), alertBadge(alerts)),
    alerts.ifLoaded(alertList),
    status.show(summary),
    card("Members", status.show(members)),
    status.ifLoaded(attention),
    rates.ifLoaded(missingNodes),
    trafficCharts(rates),
    thisNode,
  ];
}

/** @param {Api.Cluster} cluster */
function summary(cluster) {
  return tiles([
    ["Nodes up", `${cluster.nodes.filter((node) => node.state === "up").length} of ${cluster.nodes.length}`],
    ["Partitions", count(cluster.partitions), "with the internal ones"],
    ["Without a leader", count(cluster.leaderless)],
    ["Lacking a copy", count(cluster.under_replicated), cluster.single_copy.length > 0 && `${plural(cluster.single_copy.length, "topic")} with one copy`],
    ["Moving", count(cluster.moving), cluster.copy_bytes > 0 && `${bytes(cluster.copied_bytes)} of ${bytes(cluster.copy_bytes)} copied`],
  ]);
}

/** @param {Api.Cluster} cluster */
function members({ nodes, controller }) {
  const tones = /** @type {const} */ ({ up: "good", stopping: "warning", down: "critical" });
  return grid([
    { title: "Node", cell: (node) => node.node_id },
    {
      title: "State",
      cell: (node) => [
        badge(node.state, tones[node.state]), node.node_id === controller ? badge("controller") : node.voter && badge("voter"),
        node.leaving && badge("leaving", "warning"), node.faulty > 0 && badge(`${node.faulty} faulty`, "critical"), node.problem && [" ", muted(node.problem)],
      ],
    },
    { title: "Address", minor: true, cell: (node) => node.address || muted(none) },
    { title: "Rack", minor: true, cell: (node) => (node.rack ? name(node.rack) : muted(none)) },
    figures("Leads", (node) => node.leaders),
    figures("Copies", (node) => node.replicas, count, { minor: true }),
    figures("Stored", (node) => (node.state === "down" ? undefined : node.bytes), bytes),
  ], nodes);
}

/** @param {Api.Cluster} cluster */
function attention({ attention }) {
  const shown = attention.slice(0, 10);
  return shown.length > 0 && card("Partitions that need attention", grid([
    { title: "Topic", cell: (p) => name(p.namespace ? `${p.namespace}/${p.topic}` : p.topic) },
    partitionColumn,
    { title: "Leader", cell: (p) => (p.leader < 0 ? badge("none", "critical") : p.leader) },
    { title: "Copies", cell: copies },
  ], shown), attention.length > shown.length && muted(`The first ${shown.length}`));
}

/** @param {{replicas: number[], in_sync: number[]}} partition */
export const copies = ({ replicas, in_sync }) => replicas.map((node) => (in_sync.includes(node) ? badge(`node ${node}`) : badge(`node ${node}, not in sync`, "warning")));

/** @param {Api.Node} node */
function describe(node) {
  return h("div", { class: "padded" },
    node.problem && notice("critical", node.problem),
    node.dev && notice("warning", "It runs with --dev, so anyone who can reach it can read, write and delete."),
    facts([
      ["Node", node.node_id], ["Version", node.version], ["Cluster", h("code", {}, node.cluster_id)],
      ...node.listeners.map((listener) => /** @type {[string, HTMLElement]} */ ([listener.name, h("code", {}, listener.advertised)])),
    ]));
}
