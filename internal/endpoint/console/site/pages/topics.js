import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { byteRate, bytes, count, duration, plural, rate } from "../lib/format.js";
import { figures, table } from "../lib/table.js";
import { badge, button, empty, field, heading, input, link, select } from "../lib/widgets.js";

/** @param {Api.Int} millis */
export const retention = (millis) => (millis < 0 ? "for ever" : duration(Number(millis) / 1000));

/** A topic that is only compacted has no retention. @param {Api.Topic} topic */
export const keptFor = (topic) => (topic.settings?.["cleanup.policy"] === "compact" ? undefined : topic.retention_ms);

/** Marks what sets a topic apart. @param {Api.Topic} topic */
export function traits({ settings = {} }) {
  return [
    settings["cleanup.policy"]?.includes("compact") && badge("compacted"),
    settings["capture.enabled"] === "true" && badge("captured"),
    settings["schema.value.required"] === "true" && badge("schema"),
    settings.status && settings.status !== "Active" && badge(settings.status, "warning"),
  ];
}

/** @param {import("../lib/view.js").View} view */
export function topics(view) {
  const all = view.source(async () => /** @type {Api.Topic[]} */ ((await view.api.get("/topics")).topics), 10);
  const flows = view.sourceIf("read_metrics", async () => {
    /** @type {Api.Rates} */
    const rates = await view.api.get("/metrics");
    return new Map(rates.topics.map((flow) => [flow.topic, flow]));
  });
  const flow = (/** @type {keyof Api.Flow} */ kind) => (/** @type {Api.Topic} */ topic) => flows.value && (flows.value.get(topic.name)?.[kind] ?? 0);
  const sum = (/** @type {"bytes" | "partition_count"} */ kind) => all.value?.reduce((total, topic) => total + Number(topic[kind]), 0) ?? 0;
  return [
    heading("Topics",
      ["\u200b", all.ifLoaded(({ length }) => `${plural(length, "topic")}, ${plural(sum("partition_count"), "partition")}, ${bytes(sum("bytes"))}`)],
      button("Create a topic", () => askToCreate(view), { kind: "primary", denied: view.denied.create_topic })),
    h("section", { class: "card", "aria-label": "Topics" }, table(all, {
      also: [flows],
      filter: { label: "Filter topics", text: (topic) => topic.name },
      none: () => empty("No topics", "A topic, or event hub, is a log that clients write to and read. Any that this credential may see appear here."),
      columns: [
        { title: "Topic", cell: (topic) => [link(view.href("topics", topic.name), topic.name), " ", traits(topic)], order: (topic) => topic.name },
        figures("Partitions", (topic) => topic.partition_count, count, { minor: true }),
        figures("Copies", (topic) => topic.replication_factor, count, { minor: true }),
        figures("Retention", keptFor, retention, { minor: true }),
        figures("In", flow("events_in"), rate),
        figures("Out", flow("events_out"), rate, { minor: true }),
        figures("Bytes in", flow("bytes_in"), byteRate, { minor: true }),
        figures("Size", (topic) => topic.bytes, bytes),
      ],
    })),
  ];
}

/** @param {import("../lib/view.js").View} view */
function askToCreate(view) {
  const name = input({ required: true });
  const partitions = input({ type: "number", min: 1, placeholder: "The default" });
  const hours = input({ type: "number", min: 1, placeholder: "The default" });
  const kind = select([["", "A Kafka topic"], ["hub", "An event hub"]]);
  const cleanup = select([["", "Delete old events"], ["compact", "Keep each key's newest event"]]);
  ask({
    title: "Create a topic",
    action: "Create",
    body: [
      field("Name", name, "Letters, digits, dots, hyphens and underscores."),
      h("div", { class: "pair" }, field("Partitions", partitions), field("Retention in hours", hours)),
      field("Behaves as", kind, "Every protocol works with both. A hub stamps events with the server's time, and places keys as Azure does."),
      field("Cleanup", cleanup),
    ],
    submit: async () => {
      const settings = { "retention.ms": hours.value ? String(BigInt(hours.valueAsNumber) * 3_600_000n) : undefined, "cleanup.policy": cleanup.value || undefined };
      /** @type {Api.Topic} */
      const topic = await view.api.send("POST", "/topics", { name: name.value.trim(), partition_count: Number(partitions.value), hub: kind.value === "hub", settings });
      view.go("topics", topic.name);
    },
  });
}
