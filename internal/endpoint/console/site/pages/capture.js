import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, moment, none } from "../lib/format.js";
import { figures, table } from "../lib/table.js";
import { badge, empty, heading, link, muted, name } from "../lib/widgets.js";
import { captureBadge } from "./topic-capture.js";

const atOnce = 4;

/** @typedef {{topic: string, report?: Api.Capture, error?: string}} Row */

/** @param {import("../lib/view.js").View} view */
export function capture(view) {
  const captured = view.source(async () => {
    /** @type {Api.Topic[]} */
    const topics = (await view.api.get("/topics")).topics;
    /** @type {Row[]} */
    const rows = topics.filter((topic) => topic.settings?.["capture.enabled"] === "true").map((topic) => ({ topic: topic.name }));
    const waiting = rows.values();
    await Promise.all(Array.from({ length: atOnce }, async () => {
      for (const row of waiting) await view.api.get(path`/topics/${row.topic}/capture`).then((report) => (row.report = report), (error) => (row.error = error.message));
    }));
    return rows;
  }, 10);
  return [
    heading("Capture", "Topics whose events are archived to files. Retention waits for what is not archived yet."),
    h("section", { class: "card", "aria-label": "Captured topics" }, table(captured, {
      filter: { label: "Filter topics", text: (row) => row.topic },
      none: () => empty("No topic is captured", "Open one of the ", h("a", { href: view.href("topics") }, "topics"), ", and set it up on its Capture tab."),
      columns: [
        { title: "Topic", cell: (row) => link(view.href("topics", row.topic, "capture"), row.topic), order: (row) => row.topic },
        { title: "State", cell: ({ report, error }) => (report ? captureBadge(report) : [badge("Unknown", "warning"), " ", muted(error)]) },
        { title: "Destination", minor: true, cell: ({ report }) => report && name([report.destination, report.container].filter(Boolean).join("/")) },
        { title: "Encoding", minor: true, cell: ({ report }) => report?.encoding },
        { title: "Last file", minor: true, cell: ({ report }) => lastFile(report) },
        figures("Backlog", ({ report }) => report?.backlog_events, count),
        figures("Backlog size", ({ report }) => report?.backlog_bytes, bytes, { minor: true }),
      ],
    })),
  ];
}

/** @param {Api.Capture} [report] */
function lastFile(report) {
  const newest = Math.max(0, ...(report?.partitions ?? []).map((p) => Date.parse(p.last_file_time ?? "") || 0));
  return newest > 0 ? moment(newest) : muted(none);
}
