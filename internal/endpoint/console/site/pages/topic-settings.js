import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { bytes, duration } from "../lib/format.js";
import { table } from "../lib/table.js";
import { badge, button, field, input, muted, toast } from "../lib/widgets.js";

/** @param {import("./topic.js").TopicPage} page */
export function settingsTab({ view, api, topic }) {
  const settings = view.source(async () => {
    /** @type {Api.Setting[]} */
    const all = (await api.get("/settings")).settings;
    return all.sort((a, b) => Number(b.overridden) - Number(a.overridden));
  }, 30);

  /** @param {Api.Setting} setting */
  function askToChange(setting) {
    const value = input({ value: setting.overridden ? setting.value : "", placeholder: setting.default });
    ask({
      title: `Change ${setting.name}`,
      action: "Save",
      body: [h("p", {}, setting.doc), field("Value", value, `It takes ${setting.accepts}. Leave it empty for the default.`)],
      submit: async () => {
        await api.send("PATCH", "", value.value.trim() ? { settings: { [setting.name]: value.value.trim() } } : { unset: [setting.name] });
        toast(`Changed ${setting.name}.`);
        await Promise.all([settings.refresh(), topic.refresh()]);
      },
    });
  }

  return h("section", { class: "card", "aria-label": "Settings" }, table(settings, {
    filter: { label: "Filter settings", text: (setting) => setting.name },
    none: () => null,
    columns: [
      { title: "Setting", cell: (setting) => h("code", {}, setting.name.split(/(?<=\.)/).flatMap((part) => [part, h("wbr")])) },
      { title: "Value", cell: (setting) => [h("code", { class: "name" }, setting.value), " ", muted(inWords(setting) && `(${inWords(setting)})`), " ", setting.overridden && badge("set", "good")] },
      { title: "Meaning", minor: true, cell: (setting) => muted(setting.doc) },
      {
        title: "", numeric: true,
        cell: (setting) => button("Change", () => askToChange(setting), { kind: "small", denied: view.denied.alter_settings, label: `Change ${setting.name}` }),
      },
    ],
  }));
}

/** @param {Api.Setting} setting */
function inWords({ name, value }) {
  const number = Number(value);
  if (!Number.isSafeInteger(number) || number < 1000) return "";
  return name.endsWith(".ms") ? duration(number / 1000) : name.endsWith(".bytes") ? bytes(number) : "";
}
