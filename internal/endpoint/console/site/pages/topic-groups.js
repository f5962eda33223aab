import { path } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, duration, moment } from "../lib/format.js";
import { figures, table } from "../lib/table.js";
import { button, card, empty, field, input, link, name } from "../lib/widgets.js";
import { groupHref, lagColumns } from "./groups.js";

/** @param {import("./topic.js").TopicPage} page */
export function consumerGroupsTab({ view, api }) {
  const [hub] = view.parts;
  const groups = view.source(async () => /** @type {Api.ConsumerGroup[]} */ ((await api.get("/consumer-groups")).consumer_groups), 10);
  const lags = view.sourceIf("read_metrics", () => /** @type {Promise<Api.Lags>} */ (view.api.get("/metrics/lag")));
  const denied = view.denied.alter_topic;
  /** @param {"PUT" | "DELETE"} method @param {string} group */
  const change = (method, group) => api.send(method, path`/consumer-groups/${group}`).then(() => groups.refresh());

  function askToCreate() {
    const typed = input({ required: true });
    ask({ title: "Create a consumer group", action: "Create", body: field("Name", typed), submit: () => change("PUT", typed.value.trim()) });
  }

  /** @param {string} group */
  const askToDelete = (group) => ask({
    title: "Delete the consumer group", action: "Delete", danger: true,
    body: h("p", {}, "The readers of ", name(group), " will be disconnected."), submit: () => change("DELETE", group),
  });

  return [
    !view.denied.read_metrics && kafkaGroups(view, lags, hub),
    card("Event Hubs consumer groups", table(groups, {
      also: [lags],
      none: () => null,
      columns: [
        { title: "Group", cell: (group) => link(groupHref(view, group.name, hub), group.name) },
        { title: "Created", minor: true, cell: (group) => moment(group.created) },
        ...lagColumns((/** @type {Api.ConsumerGroup} */ group) => lags.value?.groups.find((lag) => lag.topic === hub && lag.group.toLowerCase() === group.name.toLowerCase())),
        {
          title: "", numeric: true,
          cell: (group) => group.name !== "$Default" && button("Delete", () => askToDelete(group.name), { kind: "small", denied, label: `Delete ${group.name}` }),
        },
      ],
    }), button("Create a group", askToCreate, { kind: "small", denied })),
  ];
}

/** @param {import("../lib/view.js").View} view @param {import("../lib/source.js").Source<Api.Lags>} lags @param {string} topic */
function kafkaGroups(view, lags, topic) {
  const readers = lags.map(({ groups }) => groups
    .filter(({ protocol }) => protocol === "kafka")
    .flatMap(({ group, topics }) => topics.filter((part) => part.topic === topic).map((part) => ({ group, ...part }))));
  return card("Kafka groups", table(readers, {
    none: () => empty("No Kafka groups", "One appears here once it has committed an offset in this topic."),
    columns: [
      { title: "Group", cell: ({ group }) => link(groupHref(view, group), group), order: ({ group }) => group },
      figures("Lag in this topic", (reader) => reader.events, count),
      figures("Behind by", (reader) => reader.seconds, duration),
    ],
  }));
}
