import { path } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { field, input, select, toast } from "../lib/widgets.js";

/** @type {Record<string, string>} */
const types = { AVRO: "Avro", JSON: "JSON Schema", PROTOBUF: "Protobuf", CUSTOM: "Custom" };

/** @param {string} type */
export const typeName = (type) => types[type] ?? type;

/** @param {string} level */
export const levelName = (level) => level.charAt(0) + level.slice(1).toLowerCase().replace("_", ", ");

/** @param {import("../lib/view.js").View} view @param {Api.Schema} [former] is the version to begin from, in the subject that the page shows */
export function askToRegister(view, former) {
  const subject = input({ required: true, value: former && view.parts[0], readonly: Boolean(former) });
  const type = select(Object.entries(types), former?.type);
  const text = h("textarea", { rows: 14, required: true, spellcheck: "false", autofocus: Boolean(former) }, former?.schema);
  ask({
    title: former ? "Register a new version" : "Register a schema",
    action: "Register",
    body: [h("div", { class: "pair" }, field("Subject", subject, "A topic's is TOPIC-value."), field("Format", type)), field("Schema", text)],
    submit: async () => {
      const name = former ? view.parts[0] : subject.value.trim();
      /** @type {Api.SchemaVersion} */
      const made = await view.api.send("POST", path`/schemas/${name}/versions`, { type: type.value, schema: text.value, references: former?.references });
      toast(`It is version ${made.version}, with the id ${made.id}.`);
      view.go("schemas", name, String(made.version));
    },
  });
}
