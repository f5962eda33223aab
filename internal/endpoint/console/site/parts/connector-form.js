import { path } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h, replace } from "../lib/dom.js";
import { plural, sentence } from "../lib/format.js";
import { field, input, problem, select } from "../lib/widgets.js";

/** @typedef {import("../lib/view.js").View} View */
/** @typedef {{definition: Connect.Definition, control: HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement, verdict: HTMLElement, element: HTMLElement}} Entry */

const [nameKey, classKey] = ["name", "connector.class"];

/** These hold several lines, which an input would join. */
const long = /^transform\.|\.(ca|cert|key|pem)$|cert$/;

/** Is what the keys begin with that a definition stands for, or "" if it stands for one. @param {Connect.Definition} definition */
const prefixOf = ({ name }) => (name.endsWith("*") ? name.slice(0, -1) : "");

/** @param {View} view */
export async function askToCreate(view) {
  /** @type {Connect.Plugin[]} */
  const plugins = await view.connect.get("/connector-plugins");
  const region = h("div", { class: "contents" });
  const name = input({ required: true });
  /** @type {Form | undefined} */
  let form;
  const choose = async () => {
    const chosen = kind.value;
    form = undefined;
    replace(region);
    const loaded = await Form.load(view, { [classKey]: chosen }).catch((error) => void (kind.value === chosen && replace(region, problem(error))));
    if (loaded && kind.value === chosen) replace(region, (form = loaded).content);
  };
  const classes = plugins.map((plugin) => /** @type {[string, string]} */ ([plugin.class, `${plugin.class.replace(/^.*\./, "")} (${plugin.type})`]));
  const kind = select([["", "Choose…"], ...classes], "", { required: true, onchange: () => (kind.value ? choose() : replace(region)) });
  ask({
    title: "Create a connector", action: "Create",
    body: [h("div", { class: "pair" }, field("Name", name), field("Class", kind)), region],
    submit: async () => {
      if (!form) throw new Error("Its settings have not been loaded.");
      const config = await form.check(name.value.trim());
      await view.connect.send("POST", "/connectors", { name: config[nameKey], config });
      view.go("connectors", config[nameKey]);
    },
  });
}

/** @param {View} view @param {Connect.Info} info @param {() => Promise<unknown>} changed */
export async function askToChange(view, info, changed) {
  const form = await Form.load(view, info.config);
  ask({
    title: "Change the connector", action: "Save", body: form.content,
    submit: async () => view.connect.send("PUT", path`/connectors/${info.name}/config`, await form.check(info.name)).then(changed),
  });
}

/** The fields of a class's settings. The server says what they are, and what is wrong with them. */
class Form {
  /** @param {View} view @param {Connect.Config} config has the class, and what the fields begin with */
  static async load(view, config) {
    const validate = (/** @type {Connect.Config} */ settings) =>
      /** @type {Promise<Connect.Validation>} */ (view.connect.send("PUT", path`/connector-plugins/${config[classKey]}/config/validate`, { ...settings, [classKey]: config[classKey] }));
    // Only a validation tells a setting's choices.
    return new Form(config, (await validate({})).configs, validate);
  }

  /** @param {Connect.Config} config @param {Connect.Checked[]} settings @param {(config: Connect.Config) => Promise<Connect.Validation>} validate */
  constructor(config, settings, validate) {
    this.className = config[classKey];
    this.validate = validate;
    const defined = settings.flatMap(({ definition, value }) => (definition ? [{ definition, choices: value.recommended_values }] : []));
    this.definitions = defined.map(({ definition }) => definition);
    this.entries = defined.filter(({ definition }) => ![nameKey, classKey].includes(definition.name)).map(({ definition, choices }) => {
      const prefix = prefixOf(definition);
      const lines = Object.keys(config).filter((key) => this.definitionOf(key) === definition).map((key) => `${key.slice(prefix.length)}=${config[key]}`);
      return entry(definition, choices, prefix ? lines.join("\n") : (config[definition.name] ?? ""));
    });
    const first = this.entries.filter(({ definition }) => definition.required || definition.name === "topics" || (definition.type === "PASSWORD" && definition.name.endsWith("password")));
    const rest = this.entries.filter((each) => !first.includes(each));
    const groups = [...new Set(["Connector", ...rest.map(({ definition }) => definition.group)])];
    this.content = [first.map(({ element }) => element), groups.map((group) => {
      const members = rest.filter(({ definition }) => definition.group === group);
      return members.length > 0 && h("details", { class: "group", open: members.some(({ control }) => control.value) }, h("summary", {}, group), members.map(({ element }) => element));
    })].flat();
  }

  /** @param {string} key */
  definitionOf(key) {
    const covering = this.definitions.filter((definition) => prefixOf(definition) && key.startsWith(prefixOf(definition)));
    return this.definitions.find(({ name }) => name === key) ?? covering.sort((a, b) => b.name.length - a.name.length)[0];
  }

  /** Returns the settings, or shows each error at its field and throws. @param {string} name */
  async check(name) {
    /** @type {Connect.Config} */
    const config = { [nameKey]: name, [classKey]: this.className };
    for (const each of this.entries) Object.assign(config, read(each));
    const faults = (await this.validate(config)).configs.flatMap(({ value }) => value.errors.map((error) => ({ key: value.name, error })));
    const shown = new Set();
    for (const { definition, control, verdict } of this.entries.toReversed()) {
      const own = faults.filter(({ key }) => this.definitionOf(key) === definition);
      own.forEach((fault) => shown.add(fault));
      replace(verdict, own.map(({ key, error }) => h("p", {}, prefixOf(definition) ? `${key}: ${error}` : sentence(error))));
      control.ariaInvalid = own.length > 0 ? "true" : null;
      if (own.length > 0) control.closest("details")?.setAttribute("open", "");
    }
    if (faults.length === 0) return config;
    /** @type {HTMLElement | null | undefined} */ (this.entries[0]?.element.closest("form")?.querySelector("[aria-invalid]"))?.focus();
    const others = faults.filter((fault) => !shown.has(fault)).map(({ key, error }) => ` ${key}: ${error}.`);
    throw new Error(`The settings have ${plural(faults.length, "error")}.${others.join("")}`);
  }
}

/** @param {Connect.Definition} definition @param {string[]} choices @param {string} value @returns {Entry} */
function entry(definition, choices, value) {
  const { name, type, default_value: fallback } = definition;
  const options = type === "BOOLEAN" ? ["true", "false"] : choices;
  const control = options.length > 0 ? select([["", fallback ? `The default (${fallback})` : "Not set"], ...new Set([...options, value].filter(Boolean))], value)
    : prefixOf(definition) || long.test(name) || value.includes("\n") ? h("textarea", { rows: 2, spellcheck: "false", placeholder: prefixOf(definition) ? "NAME=VALUE, one on each line" : fallback }, value)
    : input({ value, placeholder: fallback, type: type === "PASSWORD" ? "password" : "text", autocomplete: type === "PASSWORD" ? "new-password" : "off" });
  const verdict = h("div", { class: "verdict" });
  return { definition, control, verdict, element: field(name, control, [verdict, definition.documentation]) };
}

/** @param {Entry} entry @returns {Connect.Config} */
function read({ definition, control }) {
  const prefix = prefixOf(definition);
  if (!prefix) return control.value ? { [definition.name]: control.value } : {};
  /** @type {Connect.Config} */
  const settings = {};
  for (const line of control.value.split("\n").filter((text) => text.trim())) {
    const [, key, value] = /^\s*([^=:\s]+)\s*[=:]\s*(.*?)\s*$/.exec(line) ?? [];
    if (!key) throw new Error(`Each line of ${definition.name} must be NAME=VALUE.`);
    if (prefix + key in settings) throw new Error(`${definition.name} has ${key} twice.`);
    settings[prefix + key] = value;
  }
  return settings;
}
