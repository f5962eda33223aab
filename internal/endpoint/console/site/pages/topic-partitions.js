import { path } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { bytes, count, offset } from "../lib/format.js";
import { figures, table } from "../lib/table.js";
import { badge, button, card, field, input } from "../lib/widgets.js";
import { trafficCharts } from "../parts/traffic.js";
import { copies } from "./nodes.js";

/** @param {import("./topic.js").TopicPage} page */
export function partitionsTab({ view, api, topic }) {
  const partitions = view.source(async () => /** @type {Api.Partition[]} */ ((await api.get("/partitions")).partitions));
  const known = (/** @type {Api.Partition} */ p, /** @type {Api.Int} */ figure) => (p.end_offset < 0 ? undefined : figure);

  function askToGrow() {
    const least = (topic.value?.partition_count ?? 0) + 1;
    const total = input({ type: "number", required: true, min: least, value: least });
    ask({
      title: "Add partitions",
      action: "Add",
      body: field("New total", total, "Keys will map to other partitions, so a key's new events may overtake its old ones. Partitions cannot be removed."),
      submit: async () => {
        await api.send("PATCH", "", { partition_count: total.valueAsNumber });
        await Promise.all([partitions.refresh(), topic.refresh()]);
      },
    });
  }

  return [
    !view.denied.read_metrics && trafficCharts(view.source(() => view.api.get(path`/metrics?topic=${view.parts[0]}`))),
    card("Partitions", table(partitions, {
      none: () => null,
      columns: [
        { title: "Partition", order: (p) => p.partition, cell: (p) => h("a", { href: `${view.href("topics", view.parts[0])}?partition=${p.partition}` }, p.partition) },
        { title: "Leader", order: (p) => p.leader, cell: (p) => (p.leader < 0 ? badge("none", "critical") : `node ${p.leader}`) },
        { title: "Copies", minor: true, cell: copies },
        figures("First offset", (p) => p.start_offset, offset, { minor: true }),
        figures("Next offset", (p) => p.end_offset, offset),
        figures("Offsets held", (p) => known(p, BigInt(p.end_offset) - BigInt(p.start_offset)), count, { minor: true }),
        figures("Size", (p) => known(p, p.bytes), bytes),
      ],
    }), button("Add partitions", askToGrow, { kind: "small", denied: view.denied.alter_topic })),
  ];
}
