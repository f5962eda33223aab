import { path } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { askToDestroy } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, duration, none, offset, plural, rough } from "../lib/format.js";
import { figures, partitionColumn, table } from "../lib/table.js";
import { button, card, empty, heading, link, muted, name, notice, tiles } from "../lib/widgets.js";
import { askToReset } from "../parts/reset.js";
import { stateBadge } from "./groups.js";

/** @typedef {import("../lib/view.js").View} View */

/** @param {View} view */
export function group(view) {
  const [groupName] = view.parts;
  const title = [h("a", { href: view.href("groups") }, "Groups / "), name(groupName)];
  const hub = view.query.get("hub");
  if (hub) {
    return [
      heading(title, ["An Event Hubs consumer group of ", link(view.href("topics", hub), hub)]),
      lagCharts(view, (lag) => lag.protocol === "amqp" && lag.topic === hub),
      notice("plain", "Event Hubs readers keep their own checkpoints, so there is no offset here to reset. The lag counts from what they were last sent."),
    ];
  }
  const api = view.api.at(path`/groups/${groupName}`);
  const report = view.source(() => /** @type {Promise<Api.GroupReport>} */ (api.get()), 3);
  const remove = () => askToDestroy("group", groupName, "Its consumers will lose their places.", async () => {
    await api.send("DELETE", "");
    view.go("groups");
  });
  const actions = report.ifLoaded((group) => {
    const active = group.member_count > 0 ? "stop the group's consumers first" : undefined;
    return [
      button("Reset offsets", () => askToReset(api, group, () => report.refresh()), { denied: view.denied.reset_group ?? active }),
      button("Delete", remove, { kind: "danger", denied: view.denied.delete_group ?? active }),
    ];
  });
  const details = [lagCharts(view, (lag) => lag.protocol === "kafka"), partitions(view, report), members(report)];
  report.watch(() => details.forEach((part) => (part.hidden = !report.value)));
  return [heading(title, "A Kafka group", actions), report.show(summary), details];
}

/** @param {Api.GroupReport} group */
function summary(group) {
  return tiles([
    ["State", stateBadge(group), `${group.protocol} protocol${group.assignor && `, ${group.assignor}`}`],
    ["Lag", count(group.partitions.reduce((sum, { lag }) => sum + (lag > 0 ? BigInt(lag) : 0n), 0n)), group.partitions.some((p) => p.end_offset < 0) ? "events, in the partitions that have a leader" : "events"],
    ["Members", count(group.member_count)],
    ["Partitions", count(group.partitions.length), `in ${plural(new Set(group.partitions.map(({ topic }) => topic)).size, "topic")}`],
  ]);
}

/** @param {View} view @param {(lag: Api.GroupLag) => boolean} is */
function lagCharts(view, is) {
  const history = view.sourceIf("read_metrics", async () => {
    /** @type {Api.Lags} */
    const { groups } = await view.api.get(path`/metrics/lag?group=${view.parts[0]}`);
    const lag = groups.find(is);
    return lag ? [...(lag.history ?? []).filter((point) => point.time !== lag.time), lag] : [];
  });
  return h("div", { class: "charts" },
    chart("Lag in events", history, (points) => points, { format: rough, lines: [["Unread", (point) => point.events]] }),
    chart("Lag in time", history, (points) => points, { format: duration, base: 60, lines: [["Age of the oldest unread event", (point) => point.seconds]] }));
}

/** @param {View} view @param {import("../lib/source.js").Source<Api.GroupReport>} report */
function partitions(view, report) {
  const unread = (/** @type {Api.GroupProgress} */ p) => `${view.href("topics", p.topic)}?partition=${p.partition}&from=offset&offset=${p.committed}`;
  const clientOf = (/** @type {Api.GroupProgress} */ p) => report.value?.members.find(({ id }) => id === p.member)?.client_id;
  return card("Partitions", table(report.map((group) => group.partitions), {
    none: () => empty("No offsets", "The group has committed nothing in a topic that this credential may see."),
    columns: [
      { title: "Topic", cell: (p) => link(view.href("topics", p.topic), p.topic), order: (p) => p.topic },
      partitionColumn,
      { title: "Reader", minor: true, cell: (p) => (p.member ? h("span", { title: p.member }, name(clientOf(p) || p.member)) : muted(none)) },
      figures("Committed", (p) => p.committed, offset, { minor: true }),
      figures("End", (p) => p.end_offset, offset, { minor: true }),
      { ...figures("Lag", (p) => p.lag), cell: (p) => (p.lag > 0 ? h("a", { href: unread(p), title: "Show the unread events" }, count(p.lag)) : muted(count(p.lag))) },
    ],
  }));
}

/** @param {import("../lib/source.js").Source<Api.GroupReport>} report */
function members(report) {
  return card("Members", table(report.map((group) => group.members), {
    none: () => empty("No members", "Nobody reads through this group now."),
    columns: [
      { title: "Client", cell: (member) => name(member.client_id), order: (member) => member.client_id },
      { title: "Host", cell: (member) => member.host.replace(/^\//, "") },
      { title: "Member", minor: true, cell: (member) => muted(name(member.instance_id ?? member.id)) },
      figures("Partitions", (member) => report.value?.partitions.filter((p) => p.member === member.id).length),
    ],
  }));
}
