import { Failure } from "./api.js";
import { h, replace } from "./dom.js";
import { sentence } from "./format.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {"good" | "warning" | "critical" | "plain"} Tone */

/** @param {Content} title @param {Content} [about] @param {Content[]} actions */
export function heading(title, about, ...actions) {
  return h("header", { class: "heading" },
    h("div", {}, h("h1", { tabindex: -1 }, title), about && h("div", { class: "about" }, about)),
    h("div", { class: "actions" }, ...actions));
}

/** @param {string} title @param {Content} body @param {Content[]} actions */
export function card(title, body, ...actions) {
  return h("section", { class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title), h("div", { class: "actions" }, ...actions)), body);
}

/** @param {[label: string, value: Content, note?: Content][]} figures */
export function tiles(figures) {
  return h("dl", { class: "tiles" }, figures.map(([label, value, note]) => h("div", {}, h("dt", {}, label), h("dd", {}, value, h("small", {}, note)))));
}

/** @param {[label: string, value: Content][]} pairs */
export function facts(pairs) {
  return h("dl", { class: "facts" }, pairs.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))));
}

/** @param {string} text @param {Tone} [tone] */
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

/** Shows a user's text, which must not turn its neighbours around. @param {string} text */
export const name = (text) => h("bdi", { class: "name" }, text);

/** @param {string} href @param {string} text */
export const link = (href, text) => h("a", { href }, name(text));

/** @param {Content} text */
export const muted = (text) => h("span", { class: "muted" }, text);

/** @param {string} title @param {Content[]} advice */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...advice));

/** @param {Tone} tone @param {Content[]} text */
export const notice = (tone, ...text) => h("p", { class: `notice ${tone}`, role: tone === "critical" && "alert" }, ...text);

/** @param {unknown} error @param {string} [more] */
export function problem(error, more = "") {
  const text = sentence(error instanceof Error ? error.message : String(error));
  return error instanceof Failure && error.status === 403 ? notice("plain", h("strong", {}, "Not with this credential. "), text) : notice("critical", text, " ", more);
}

/**
 * A button that is denied stays in reach, and says why when it is pressed.
 * @param {string} text @param {() => unknown} act
 * @param {{kind?: "primary" | "danger" | "small", denied?: string, label?: string}} [options]
 */
export function button(text, act, { kind, denied, label } = {}) {
  const onclick = async () => {
    try {
      await (denied ? toast(sentence(denied)) : act());
    } catch (error) {
      toast(sentence(error instanceof Error ? error.message : String(error)));
    }
  };
  return h("button", { type: "button", class: kind, "aria-label": label, "aria-disabled": denied && "true", title: denied && sentence(denied), onclick }, text);
}

/** @param {string} text @param {string} what */
export function copyButton(text, what, caption = "Copy") {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast(`Copied the ${what}.`));
  return button(caption, copy, { kind: "small", label: `Copy the ${what}`, denied: isSecureContext ? undefined : "a page on plain HTTP may not copy, so select the text" });
}

/** @param {string} label @param {[href: string, text: string, current: boolean][]} entries */
export function tabs(label, entries) {
  return h("nav", { class: "tabs", "aria-label": label }, entries.map(([href, text, current]) => h("a", { href, "aria-current": current && "page" }, text)));
}

/** @param {string} label @param {HTMLElement} control @param {Content} [hint] */
export function field(label, control, hint) {
  control.id ||= `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, hint && h("small", { id: `${control.id}-hint` }, hint));
}
let fields = 0;

/** @param {import("./dom.js").Attributes} [attributes] */
export const input = (attributes) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** @param {(string | [value: string, text: string])[]} options @param {string | null} [chosen] @param {import("./dom.js").Attributes} [attributes] */
export function select(options, chosen, attributes) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return h("select", attributes, pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

export const toasts = h("div", { class: "toasts", role: "status", popover: "manual" });

/** @param {string} text */
export function toast(text) {
  const note = h("p", {}, text);
  replace(toasts, note);
  // Showing it anew puts it above a dialog.
  toasts.hidePopover();
  toasts.showPopover();
  setTimeout(() => note.remove(), 6000);
}
