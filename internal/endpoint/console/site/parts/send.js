import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { field, input, select, toast } from "../lib/widgets.js";

/**
 * @param {import("../lib/api.js").Client} topic @param {number} partitions @param {() => void} sent
 * @param {Api.Event} [model] is an event to begin from
 */
export function askToSend(topic, partitions, sent, model) {
  const key = input({ value: model?.key.text });
  const partition = select([["", "By the key, or in turn"], ...Array.from({ length: partitions }, (_, i) => String(i))]);
  const value = h("textarea", { rows: 8, spellcheck: "false", autofocus: true }, model?.value.text ?? model?.value.base64);
  const stored = !model || model.value.text !== undefined ? "text" : model.value.base64 ? "base64" : "null";
  const form = select([["text", "Text"], ["base64", "Bytes, typed as base64"], ["null", "Null, as a tombstone"]], stored);
  form.onchange = () => (value.disabled = form.value === "null");
  value.disabled = stored === "null";
  const headers = h("textarea", { rows: 2, spellcheck: "false" }, model?.headers.map((header) => `${header.name}: ${header.value.text}`).join("\n"));
  ask({
    title: "Send an event",
    action: "Send",
    body: [
      h("div", { class: "pair" }, field("Key", key), field("Partition", partition)),
      field("Value", value), field("The value is", form), field("Headers", headers, "One on each line, as name: value."),
    ],
    submit: async () => {
      /** @type {Api.Receipt} */
      const receipt = await topic.send("POST", "/events", {
        partition: partition.value ? Number(partition.value) : undefined,
        key: key.value ? { text: key.value } : {},
        value: form.value === "null" ? {} : { [form.value]: form.value === "text" ? value.value : value.value.replace(/\s/g, "") },
        headers: parseHeaders(headers.value),
      });
      toast(`Stored in partition ${receipt.partition} at offset ${receipt.offset}.`);
      sent();
    },
  });
}

/** Reports whether the form can hold an event without changing it. @param {Api.Event} event */
export function canCopy({ key, value, headers, cut }) {
  const fits = (/** @type {string | undefined} */ text) => text !== undefined && text === text.trim() && !/[\r\n]/.test(text);
  return !cut && !key.base64 && key.text !== "" && fits(key.text ?? "") && !value.text?.includes("\r") &&
    headers.every((header) => fits(header.name) && /^[^:]+$/.test(header.name) && fits(header.value.text));
}

/** @param {string} text */
function parseHeaders(text) {
  return text.split("\n").filter((line) => line.trim()).map((line) => {
    const [, name, value] = /^([^:]+):(.*)$/s.exec(line.trim()) ?? [];
    if (!name) throw new Error(`The header “${line}” is not of the form name: value.`);
    return { name: name.trim(), value: { text: value.trim() } };
  });
}
