import { path } from "../lib/api.js";
import { ask, askToDestroy } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { code } from "../lib/json.js";
import { button, card, copyButton, facts, field, heading, link, name, select, tabs } from "../lib/widgets.js";
import { askToRegister, levelName, typeName } from "../parts/register.js";

const levels = ["BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE", "NONE"];

/** @param {import("../lib/view.js").View} view */
export function subject(view) {
  const [subjectName, version = "latest"] = view.parts;
  const api = view.api.at(path`/schemas/${subjectName}`);
  const shown = view.source(() => /** @type {Promise<[Api.Subject, Api.Schema]>} */ (Promise.all([api.get(), api.get(path`/versions/${version}`)])), 0);
  const denied = view.denied.manage_schemas;

  /** @param {string} now */
  function askForLevel(now) {
    const level = select([["default", "The registry's"], ...levels.map((each) => /** @type {[string, string]} */ ([each, levelName(each)]))], now);
    ask({
      title: "Compatibility", action: "Save",
      body: field("A new version must be", level, "Backward: it reads the last version's events. Forward: the last version reads its. Transitive: every version's."),
      submit: () => api.send("PATCH", "/settings", { compatibility: level.value }).then(() => shown.refresh()),
    });
  }

  const remove = () => askToDestroy("subject", subjectName, "Its versions leave the list, and stored events still decode by their ids.", async () => {
    await api.send("DELETE", "");
    view.go("schemas");
  });

  return [
    heading([h("a", { href: view.href("schemas") }, "Schemas / "), name(subjectName)], undefined, shown.ifLoaded(([subject, schema]) => [
      button("Compatibility", () => askForLevel(subject.compatibility), { denied }),
      button("Delete", remove, { kind: "danger", denied }),
      button("New version", () => askToRegister(view, schema), { kind: "primary", denied: view.denied.write_schemas }),
    ])),
    shown.ifLoaded(([{ versions }, schema]) => tabs("Versions",
      versions.toReversed().map(({ version }) => [view.href("schemas", subjectName, String(version)), `Version ${version}`, version === schema.version]))),
    shown.show(([subject, schema]) => h("div", { class: "columns" },
      card("Schema", h("div", { class: "padded" }, code(schema.schema)), copyButton(schema.schema, "schema")),
      card("About", h("div", { class: "padded" }, about(view, subject, schema))))),
  ];
}

/** @param {import("../lib/view.js").View} view @param {Api.Subject} subject @param {Api.Schema} schema */
function about(view, subject, schema) {
  const references = schema.references?.map((to) => h("div", {}, link(view.href("schemas", to.subject, String(to.version)), `${to.subject}, version ${to.version}`)));
  return facts([
    ["Format", typeName(schema.type)], ["Schema id", schema.id], ["Azure's id", h("code", {}, schema.azure_id)],
    ["Compatibility", levelName(subject.compatibility)], ["Mode", h("code", {}, subject.mode)], ["References", references ?? "None"],
  ]);
}
