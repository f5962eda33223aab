import { path } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { none } from "../lib/format.js";
import { table } from "../lib/table.js";
import { badge, button, card, empty, facts, field, heading, input, muted, name, select } from "../lib/widgets.js";
import { rulesCard } from "../parts/rules.js";

const storageRole = "Storage Blob Data Contributor";
const roles = [
  "Azure Event Hubs Data Receiver", "Azure Event Hubs Data Sender", "Azure Event Hubs Data Owner", "Schema Registry Reader", "Schema Registry Contributor", storageRole,
];

/** @param {import("../lib/view.js").View} view */
export function access(view) {
  return [
    heading("Keys and roles", ["Who may do what in ", name(view.namespace), "."]),
    rulesCard(view, view.api, "manage_rules", "These open the whole namespace. A topic's own are on its Keys tab."),
    rolesCard(view),
    card("Ways in", view.source(() => /** @type {Promise<Api.Namespace>} */ (view.api.get()), 30).show(waysIn)),
  ];
}

/** @param {import("../lib/view.js").View} view */
function rolesCard(view) {
  const assignments = view.sourceIf("manage_rules", async () => /** @type {Api.Role[]} */ ((await view.api.get("/role-assignments")).role_assignments), 30);

  function askToAssign() {
    const [assignee, topic, storage] = [input({ required: true }), input({ placeholder: "All" }), input()];
    const role = select(roles, null, { onchange: () => ([topicField.hidden, storageField.hidden] = [!role.value.includes("Event Hubs"), role.value !== storageRole]) });
    const [topicField, storageField] = [field("Topic", topic), field("Capture destination", storage)];
    storageField.hidden = true;
    ask({
      title: "Assign a role",
      action: "Assign",
      body: [field("Assignee", assignee, "A token's subject or one of its groups, as ID or ISSUER:ID."), field("Role", role), topicField, storageField],
      submit: async () => {
        const scope = { topic: topicField.hidden ? "" : topic.value.trim(), storage: storageField.hidden ? "" : storage.value.trim() };
        await view.api.send("POST", "/role-assignments", { assignee: assignee.value.trim(), role: role.value, ...scope });
        await assignments.refresh();
      },
    });
  }

  /** @param {Api.Role} role */
  const askToRemove = (role) => ask({
    title: "Remove the role", action: "Remove", danger: true,
    body: h("p", {}, name(role.assignee), ` will no longer be ${role.role} of `, scopeOf(role), "."),
    submit: () => view.api.send("DELETE", path`/role-assignments/${role.id}`).then(() => assignments.refresh()),
  });

  return card("Role assignments", table(assignments, {
    filter: { label: "Filter assignees", text: (role) => role.assignee },
    none: () => empty("No roles are assigned", "A role gives rights to a person or an application that signs in with a bearer token."),
    columns: [
      { title: "Assignee", cell: (role) => [name(role.assignee), " ", role.kind && badge(role.kind)], order: (role) => role.assignee },
      { title: "Issuer", minor: true, cell: (role) => muted(role.issuer ?? none) },
      { title: "Role", cell: (role) => role.role, order: (role) => role.role },
      { title: "Scope", cell: scopeOf },
      { title: "", numeric: true, cell: (role) => button("Remove", () => askToRemove(role), { kind: "small", label: `Remove ${role.role} from ${role.assignee}` }) },
    ],
  }), button("Assign a role", askToAssign, { kind: "small", denied: view.denied.manage_rules }));
}

/** @param {Api.Role} role */
function scopeOf({ topic, group, storage }) {
  return name(storage ? `the destination ${storage}` : [topic, group].filter(Boolean).join("/") || "the namespace");
}

/** @param {Api.Namespace} namespace */
function waysIn(namespace) {
  return h("div", { class: "padded" }, facts([
    ["Keys", namespace.keys_off ? "Refused" : "Accepted"],
    ["Addresses", namespace.deny_by_default && namespace.allowed_ips.length > 0 ? namespace.allowed_ips.join(", ") : "Any"],
    ["Host names", namespace.hosts.join(", ") || muted("None")],
    ["Managed identity", namespace.principal ? h("code", {}, namespace.principal) : muted("None")],
  ]));
}
