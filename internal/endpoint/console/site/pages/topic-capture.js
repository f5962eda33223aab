import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { bytes, count, moment, none, offset } from "../lib/format.js";
import { figures, table } from "../lib/table.js";
import { badge, button, card, empty, field, input, muted, name, notice, select, tiles } from "../lib/widgets.js";

/** @param {Api.Capture} report */
export const captureBadge = ({ partitions }) => (partitions?.some((p) => p.failing) ? badge("Failing", "critical") : badge("Capturing", "good"));

/** @param {import("./topic.js").TopicPage} page */
export function captureTab({ view, api, topic }) {
  const report = view.source(() => /** @type {Promise<Api.Capture>} */ (api.get("/capture")));
  const denied = view.denied.alter_settings;
  /** @param {Record<string, string>} settings */
  const change = (settings) => api.send("PATCH", "", { settings }).then(() => Promise.all([report.refresh(), topic.refresh()]));
  const setUp = async () => askToSetUp((await api.get("/settings")).settings, change);
  const askToStop = () => ask({
    title: "Stop capturing", action: "Stop", danger: true, submit: () => change({ "capture.enabled": "false" }),
    body: h("p", {}, "Files that are written stay. Retention will no longer wait for events that are in no file yet."),
  });
  const partitions = card("Partitions", table(report.map((r) => r.partitions ?? []), {
    none: () => null,
    columns: [
      { title: "Partition", cell: (p) => [p.partition, " ", p.failing && badge("failing", "critical")] },
      figures("Next offset", (p) => p.next_offset, offset, { minor: true }),
      figures("Backlog", (p) => p.backlog_events),
      { title: "Last file", cell: (p) => (p.last_file ? h("code", { class: "name" }, p.last_file) : muted(none)) },
      { title: "Written", minor: true, cell: (p) => (p.last_file_time ? moment(p.last_file_time) : muted(none)) },
    ],
  }), button("Change", setUp, { kind: "small", denied }), button("Stop", askToStop, { kind: "small", denied }));
  report.watch(() => (partitions.hidden = !report.value?.enabled));
  return [
    report.ifLoaded(failure),
    report.show((r) => (r.enabled ? summary(r) : h("div", { class: "card" },
      empty("This topic is not captured", "Capture archives every event to Avro or Parquet files, in a folder, Azure Blob Storage or S3."),
      h("p", { class: "centred" }, button("Set up capture", setUp, { kind: "primary", denied }))))),
    partitions,
  ];
}

/** @param {Api.Capture} report */
function failure({ partitions }) {
  const failing = partitions?.find((p) => p.failing);
  return failing && notice("critical", `Partition ${failing.partition} is not being captured: `, name(failing.last_error ?? ""));
}

/** @param {Api.Capture} report */
function summary(report) {
  return tiles([
    ["State", captureBadge(report)], ["Backlog", count(report.backlog_events), `events, ${bytes(report.backlog_bytes)}`],
    ["Destination", report.destination, report.container], ["Encoding", report.encoding],
  ]);
}

/** @param {Api.Setting[]} settings @param {(settings: Record<string, string>) => Promise<unknown>} change */
function askToSetUp(settings, change) {
  const now = (/** @type {string} */ part) => settings.find((setting) => setting.name === `capture.${part}`)?.value;
  const controls = {
    destination: input({ required: true, value: now("destination") }),
    container: input({ value: now("container") }),
    encoding: select(["Avro", "AvroDeflate", "Parquet"], now("encoding")),
    "interval.seconds": input({ type: "number", required: true, min: 1, value: now("interval.seconds") }),
    start: select([["latest", "The next event"], ["earliest", "The oldest event"]], now("start")),
  };
  ask({
    title: "Capture",
    action: "Save",
    body: [
      h("div", { class: "pair" }, field("Destination", controls.destination, "One that the operator has named."), field("Container", controls.container)),
      h("div", { class: "pair" }, field("Encoding", controls.encoding), field("Seconds in a file", controls["interval.seconds"])),
      now("enabled") !== "true" && field("Begin at", controls.start),
    ],
    submit: () => change({ "capture.enabled": "true", ...Object.fromEntries(Object.entries(controls).map(([part, control]) => [`capture.${part}`, control.value.trim()])) }),
  });
}
