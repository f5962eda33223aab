import { path } from "../lib/api.js";
import { ask, askToDestroy } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { byteRate, count, moment } from "../lib/format.js";
import { figures, table } from "../lib/table.js";
import { button, field, heading, input, link, muted, select } from "../lib/widgets.js";
import { namesOf } from "../shell/account.js";
import { needsOperator } from "./nodes.js";

/** @param {import("../lib/view.js").View} view */
export function namespaces(view) {
  if (!view.account.operator) return [heading("Namespaces"), needsOperator("Seeing the other namespaces")];
  const all = view.source(async () => {
    /** @type {Api.Namespace[]} */
    const listed = (await view.root.get("/namespaces")).namespaces;
    view.account.namespaces = namesOf(listed);
    return listed;
  }, 10);
  const rates = view.source(() => /** @type {Promise<Api.Rates>} */ (view.root.get("/cluster/metrics")));
  const flow = (/** @type {keyof Api.Flow} */ kind) => (/** @type {Api.Namespace} */ { name }) =>
    rates.value?.topics.reduce((sum, topic) => sum + (topic.namespace === name ? topic[kind] : 0), 0);

  /** @param {Api.Namespace} [namespace] is missing for a new one */
  function askForLimits(namespace) {
    const typed = input({ required: true });
    const sku = select([["None", "None, for no limits"], "Standard", "Premium", "Dedicated"], namespace?.sku);
    const capacity = input({ type: "number", min: 0, value: namespace?.capacity || "", placeholder: "The tier's default" });
    ask({
      title: namespace ? `The limits of ${namespace.name}` : "Create a namespace",
      action: namespace ? "Save" : "Create",
      body: [!namespace && field("Name", typed), h("div", { class: "pair" }, field("Tier", sku), field("Units", capacity, "0 is no limit."))],
      submit: async () => {
        const limits = { sku: sku.value, capacity: capacity.value ? capacity.valueAsNumber : undefined };
        if (namespace) await view.root.send("PATCH", path`/namespaces/${namespace.name}`, limits);
        else location.hash = path`#/${(await view.root.send("POST", "/namespaces", { name: typed.value.trim(), ...limits })).name}/namespaces`;
        await all.refresh();
      },
    });
  }

  /** @param {string} name */
  const askToDelete = (name) => askToDestroy("namespace", name, "Its topics, events, groups, schemas and keys go with it.", async () => {
    await view.root.send("DELETE", path`/namespaces/${name}`);
    await all.refresh();
    if (name === view.namespace) location.hash = path`#/${view.account.namespaces[0]}/namespaces`;
  });

  return [
    heading("Namespaces", "Each is a tenant with its own topics, groups, schemas and keys.", button("Create a namespace", () => askForLimits(), { kind: "primary" })),
    h("section", { class: "card", "aria-label": "Namespaces" }, table(all, {
      also: [rates],
      filter: { label: "Filter namespaces", text: (namespace) => namespace.name },
      none: () => null,
      columns: [
        { title: "Namespace", cell: ({ name }) => link(path`#/${name}/overview`, name), order: ({ name }) => name },
        { title: "Tier", minor: true, cell: ({ sku }) => sku || muted("None") },
        { title: "Units", minor: true, cell: units },
        { title: "Created", minor: true, cell: ({ created }) => moment(created) },
        figures("In", flow("bytes_in"), byteRate),
        figures("Out", flow("bytes_out"), byteRate, { minor: true }),
        {
          title: "",
          cell: (namespace) => h("div", { class: "actions" },
            button("Limits", () => askForLimits(namespace), { kind: "small", label: `Limits of ${namespace.name}` }),
            button("Delete", () => askToDelete(namespace.name), {
              kind: "small", label: `Delete ${namespace.name}`, denied: namespace.name === "default" ? "the default namespace cannot be deleted" : undefined,
            })),
        },
      ],
    })),
  ];
}

/** @param {Api.Namespace} namespace */
function units({ capacity, auto_inflate, maximum_units }) {
  return capacity === 0 ? muted("No limit") : [count(capacity), auto_inflate && muted(`, rising to ${maximum_units}`)];
}
