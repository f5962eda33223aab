import { h, replace } from "./dom.js";
import { button, field, input, problem } from "./widgets.js";

/** @typedef {import("./dom.js").Content} Content */

/** Opens a modal dialog, which ends with its page. @param {string} title @param {Content[]} content */
export function openDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title }, ...content);
  dialog.onclose = () => dialog.remove();
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} title @param {Content} body */
export function inform(title, body) {
  const dialog = openDialog(title, h("div", { class: "form" }, h("h2", {}, title), body, h("footer", {}, button("Close", () => dialog.close()))));
}

/**
 * Asks, and stays open with the reason if submit fails.
 * @param {{title: string, body: Content, action: string, danger?: boolean, submit: () => Promise<unknown>}} question
 */
export function ask({ title, body, action, danger, submit }) {
  const outcome = h("div");
  const confirm = h("button", { class: danger ? "danger solid" : "primary" }, action);
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    try {
      await submit();
      dialog.close();
    } catch (error) {
      replace(outcome, problem(error));
    }
    confirm.ariaDisabled = null;
  };
  const footer = h("footer", {}, button("Cancel", () => dialog.close()), confirm);
  const dialog = openDialog(title, h("form", { class: "form", onsubmit }, h("h2", {}, title), body, outcome, footer));
}

/**
 * Has the name typed first, for what cannot be undone.
 * @param {string} kind @param {string} name @param {string} consequence @param {() => Promise<unknown>} remove
 */
export function askToDestroy(kind, name, consequence, remove) {
  const typed = input({ required: true });
  ask({
    title: `Delete the ${kind}`,
    body: [h("p", {}, consequence, " This cannot be undone."), field(`Type ${name} to confirm`, typed)],
    action: "Delete",
    danger: true,
    submit: async () => {
      if (typed.value.trim() !== name) throw new Error(`That is not the ${kind}'s name.`);
      await remove();
    },
  });
}
