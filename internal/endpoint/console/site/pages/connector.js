import { path } from "../lib/api.js";
import { askToDestroy } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { none } from "../lib/format.js";
import { table } from "../lib/table.js";
import { button, card, empty, facts, heading, muted, name, notice, tiles } from "../lib/widgets.js";
import { askToChange } from "../parts/connector-form.js";
import { className, runningTasks, standingBadge, worst } from "./connectors.js";

/** @param {import("../lib/view.js").View} view */
export function connector(view) {
  const [connectorName] = view.parts;
  const api = view.connect.at(path`/connectors/${connectorName}`);
  const report = view.sourceIf("read_connectors", async () => {
    const [info, status] = await Promise.all([api.get(), api.get("/status")]);
    return /** @type {Connect.Connector} */ ({ info, status });
  }, 2);
  const offsets = view.sourceIf("read_connectors", async () => /** @type {Connect.Position[]} */ ((await api.get("/offsets")).offsets), 2);
  const denied = view.denied.manage_connectors;
  /** @param {string} text @param {"PUT" | "POST"} method @param {string} below */
  const action = (text, method, below) => button(text, () => api.send(method, below).then(() => report.refresh()), { denied });
  const remove = () => askToDestroy("connector", connectorName, "Its tasks stop and its secrets are forgotten. Its topics stay.", async () => {
    await api.send("DELETE", "");
    view.go("connectors");
  });
  const actions = report.ifLoaded(({ info, status }) => [
    status.connector.state === "RUNNING" ? action("Pause", "PUT", "/pause") : action("Resume", "PUT", "/resume"),
    action("Restart", "POST", "/restart?includeTasks=true"),
    button("Change", () => askToChange(view, info, () => report.refresh()), { denied }),
    button("Delete", remove, { kind: "danger", denied }),
  ]);
  const details = h("div", { class: "columns" },
    card("Settings", h("div", { class: "padded" }, report.ifLoaded(({ info }) =>
      facts(Object.keys(info.config).sort().map((key) => [key, h("code", {}, name(info.config[key]))]))))),
    card("Tasks", table(report.map(({ status }) => status.tasks), {
      none: () => empty("No tasks", "A stopped connector has none."),
      columns: [
        { title: "Task", cell: (task) => task.id },
        { title: "State", cell: standingBadge },
        { title: "Node", cell: (task) => task.worker_id || muted(none) },
      ],
    })));
  const positions = card("Offsets", table(offsets, {
    none: () => empty("No offsets", "It has committed nothing yet."),
    columns: [
      { title: "Input", cell: ({ partition }) => fields(partition) },
      { title: "Offset", cell: ({ offset }) => fields(offset) },
    ],
  }));
  report.watch(() => (details.hidden = positions.hidden = !report.value));
  return [
    heading([h("a", { href: view.href("connectors") }, "Connectors / "), name(connectorName)], undefined, actions),
    report.ifLoaded(({ status }) => status.tasks.filter((task) => task.trace).map((task) => (task.state === "FAILED"
      ? notice("critical", `Task ${task.id} has failed: `, name(task.trace ?? ""))
      : notice("warning", `Task ${task.id} is waiting: `, name(task.trace ?? ""))))),
    report.show(({ info, status }) => tiles([["State", standingBadge(worst(status))], ["Class", className(info), info.type], ["Tasks running", runningTasks(status)]])),
    details,
    positions,
  ];
}

/** @param {Record<string, unknown> | null} object */
function fields(object) {
  const text = (/** @type {unknown} */ value) => (typeof value === "object" ? JSON.stringify(value, (_, part) => (typeof part === "bigint" ? String(part) : part)) : String(value));
  return Object.entries(object ?? {}).flatMap(([key, value]) => [muted(`${key} `), h("bdi", { class: "wraps" }, text(value)), "\u2003"]);
}
