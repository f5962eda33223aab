import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { figures, grid, table } from "../lib/table.js";
import { badge, button, card, empty, heading, link, name } from "../lib/widgets.js";
import { askToRegister, levelName, typeName } from "../parts/register.js";

/** @param {import("../lib/view.js").View} view */
export function schemas(view) {
  const subjects = view.source(async () => /** @type {Api.Subject[]} */ ((await view.api.get("/schemas")).subjects), 15);
  const groups = view.source(async () => /** @type {Api.SchemaGroup[]} */ ((await view.api.get("/schema-groups")).schema_groups), 30);
  const latest = (/** @type {Api.Subject} */ { versions }) => versions[versions.length - 1];
  return [
    heading("Schemas", "One registry, for Confluent's and Azure's serializers. Events that name a schema are shown decoded.",
      button("Register a schema", () => askToRegister(view), { kind: "primary", denied: view.denied.write_schemas })),
    h("section", { class: "card", "aria-label": "Subjects" }, table(subjects, {
      filter: { label: "Filter subjects", text: (subject) => subject.name },
      none: () => empty("No schemas", "Register one here, or point a serializer at ", h("code", {}, `${location.origin}/registry`), "."),
      columns: [
        { title: "Subject", cell: (subject) => link(view.href("schemas", subject.name), subject.name), order: (subject) => subject.name },
        { title: "Format", cell: (subject) => badge(typeName(latest(subject).type)), order: (subject) => latest(subject).type },
        { title: "Compatibility", minor: true, cell: (subject) => levelName(subject.compatibility), order: (subject) => subject.compatibility },
        figures("Version", (subject) => latest(subject).version),
        figures("Schema id", (subject) => latest(subject).id, String, { minor: true }),
      ],
    })),
    groups.ifLoaded((all) => all.length > 0 && card("Schema groups", grid([
      { title: "Group", cell: (group) => name(group.name) },
      { title: "Format", cell: (group) => badge(typeName(group.type)) },
      { title: "Compatibility", cell: (group) => levelName(group.compatibility) },
      { title: "Changed", minor: true, cell: (group) => moment(group.updated) },
    ], all))),
  ];
}
