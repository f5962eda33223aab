import { h, replace } from "../lib/dom.js";
import { bytes, moment, offset } from "../lib/format.js";
import { code, highlight, isJSON } from "../lib/json.js";
import { badge, button, copyButton, facts, muted, notice } from "../lib/widgets.js";

const [previewLength, maxColoured, maxDumped, maxHeaders] = [240, 4000, 16_384, 200];

/** Is an event's line, which opens. @param {Api.Event} event @param {() => import("../lib/dom.js").Content} actions */
export function eventRow(event, actions) {
  const ontoggle = () => row.open && row.childElementCount === 1 && row.append(detail(event, actions()));
  const row = h("details", { class: "event", ontoggle }, h("summary", {},
    h("span", { class: "muted" }, moment(event.timestamp, { millis: true })),
    h("span", { class: "numeric partition" }, event.partition),
    h("span", { class: "numeric offset" }, offset(event.offset)),
    h("span", { class: "event-key" }, preview(event.key)),
    h("span", { class: "event-value" }, preview(event.value)),
    h("span", { class: "numeric muted size" }, bytes(event.bytes))));
  return row;
}

export const eventTitles = () => h("div", { class: "event-titles", "aria-hidden": "true" },
  ["Time", "Part.", "Offset", "Key", "Value", "Size"].map((title, i) => h("span", { class: [1, 2, 5].includes(i) && "numeric" }, title)));

/** @param {Api.Content} content */
function preview({ text, base64, decoded }) {
  const shown = decoded ?? text;
  if (shown === undefined) return muted(base64 === undefined ? "null" : `0x${hex(atob(base64.slice(0, 64)), "")}`);
  if (shown.length <= maxColoured && isJSON(shown)) return highlight(shown, { inline: true }).slice(0, previewLength / 3);
  return shown === "" ? muted("empty") : visible(shown.slice(0, previewLength));
}

/** Gives control characters their pictures, but for those of lines. @param {string} text */
const visible = (text) => text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f]/g, (control) => String.fromCharCode(0x2400 + control.charCodeAt(0)));

/** @param {string} binary has a character for each byte @param {string} between */
const hex = (binary, between) => [...binary].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(between);

/** @param {string} base64 */
function dump(base64) {
  const binary = atob(base64);
  const lines = binary.slice(0, maxDumped).match(/.{1,16}/gs) ?? [];
  return h("pre", { class: "code dump", tabindex: 0 },
    lines.map((line, i) => `${(i * 16).toString(16).padStart(4, "0")}  ${hex(line, " ").padEnd(47)}  ${line.replace(/[^ -~]/g, ".")}`).join("\n"),
    binary.length > maxDumped && "\n… Copy gives all of it.");
}

/** @param {string} title @param {Api.Content} content */
function block(title, { text, base64, decoded }) {
  const stored = () => (base64 === undefined ? h("pre", { class: "code", tabindex: 0 }, visible(text ?? "")) : dump(base64));
  const readable = decoded ?? (text !== undefined && isJSON(text) ? text : undefined);
  if (!text && !base64) return facts([[title, preview({ text })]]);
  const body = h("div", {}, readable === undefined ? stored() : code(readable));
  const toggle = button("As stored", () => {
    toggle.ariaPressed = String(toggle.ariaPressed !== "true");
    replace(body, toggle.ariaPressed === "true" ? stored() : code(readable ?? ""));
  }, { kind: "small" });
  toggle.ariaPressed = "false";
  const copied = decoded ?? text;
  return h("section", { "aria-label": title },
    h("div", { class: "labelled" },
      h("h3", {}, title, " ", badge(decoded ? "decoded by its schema" : readable ? "JSON" : base64 ? "binary" : "text")),
      h("div", { class: "actions" }, readable !== undefined && toggle, copyButton(copied ?? base64 ?? "", title.toLowerCase() + (copied ? "" : " as base64")))),
    body);
}

/** @param {Api.Event} event @param {import("../lib/dom.js").Content} actions */
function detail(event, actions) {
  const headers = event.headers.slice(0, maxHeaders);
  const value = (/** @type {Api.Content} */ { text, base64 }) => h("code", {}, text ? visible(text) : base64 ? muted(`0x${hex(atob(base64), "")}`) : preview({ text }));
  return h("div", { class: "detail" },
    h("div", {}, event.cut && notice("warning", `Only the first 2 MiB of this event's ${bytes(event.bytes)} are shown.`), block("Value", event.value)),
    h("div", {},
      block("Key", event.key),
      headers.length === 0 ? facts([["Headers", muted("none")]]) : h("section", { "aria-label": "Headers" },
        h("div", { class: "labelled" }, h("h3", {}, "Headers"), event.headers.length > maxHeaders && muted(`the first ${maxHeaders} of ${event.headers.length}`)),
        facts(headers.map((header) => [visible(header.name), value(header.value)]))),
      h("div", { class: "actions" }, actions, h("small", {}, `Unix time ${event.timestamp} ms`))));
}
