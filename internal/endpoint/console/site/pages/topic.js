import { path } from "../lib/api.js";
import { askToDestroy } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { bytes, plural } from "../lib/format.js";
import { button, empty, heading, name, tabs } from "../lib/widgets.js";
import { rulesCard } from "../parts/rules.js";
import { captureTab } from "./topic-capture.js";
import { eventBrowser } from "./topic-events.js";
import { consumerGroupsTab } from "./topic-groups.js";
import { partitionsTab } from "./topic-partitions.js";
import { settingsTab } from "./topic-settings.js";
import { keptFor, retention, traits } from "./topics.js";

/**
 * @typedef {object} TopicPage
 * @property {import("../lib/view.js").View} view
 * @property {import("../lib/api.js").Client} api is below the topic's path
 * @property {import("../lib/source.js").Source<Api.Topic>} topic
 */

/** @type {[path: string, title: string, tab: (page: TopicPage, loaded: Api.Topic) => import("../lib/dom.js").Content][]} */
const allTabs = [
  ["events", "Events", ({ view, api }, loaded) => eventBrowser(view, api, loaded.partition_count)],
  ["partitions", "Partitions", partitionsTab],
  ["groups", "Consumer groups", consumerGroupsTab],
  ["settings", "Settings", settingsTab],
  ["capture", "Capture", captureTab],
  ["keys", "Keys", ({ view, api }) => rulesCard(view, api, "manage_topic_rules", "These open this topic alone. The namespace's rules open it too.")],
];

/** @param {import("../lib/view.js").View} view */
export function topic(view) {
  const [topicName, current = "events"] = view.parts;
  const api = view.api.at(path`/topics/${topicName}`);
  const topic = view.source(() => /** @type {Promise<Api.Topic>} */ (api.get()));
  const tab = allTabs.find(([path]) => path === current)?.[2] ?? (() => empty("No such tab"));
  const remove = () => askToDestroy("topic", topicName, "Its events, keys and consumer groups go with it.", async () => {
    await api.send("DELETE", "");
    view.go("topics");
  });
  return [
    heading([h("a", { href: view.href("topics") }, "Topics / "), name(topicName)], ["\u200b", topic.ifLoaded(about)],
      topic.ifLoaded(() => button("Delete", remove, { kind: "danger", denied: view.denied.delete_topic }))),
    tabs("Topic", allTabs.map(([path, title]) => [view.href("topics", topicName, path), title, path === current])),
    topic.once((loaded) => tab({ view, api, topic }, loaded)),
  ];
}

/** @param {Api.Topic} topic */
function about(topic) {
  const millis = keptFor(topic);
  const kept = millis !== undefined && `kept ${retention(millis)}`;
  const copies = topic.replication_factor === 1 ? "1 copy" : `${topic.replication_factor} copies`;
  return [[plural(topic.partition_count, "partition"), copies, bytes(topic.bytes), kept].filter(Boolean).join(" · "), " ", traits(topic)];
}
