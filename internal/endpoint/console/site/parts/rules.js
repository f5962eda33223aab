import { path } from "../lib/api.js";
import { ask, askToDestroy, inform } from "../lib/dialog.js";
import { h, replace } from "../lib/dom.js";
import { table } from "../lib/table.js";
import { badge, button, card, copyButton, empty, field, input, name, toast } from "../lib/widgets.js";

/**
 * Lists and changes the access rules of a namespace or a topic.
 * @param {import("../lib/view.js").View} view @param {import("../lib/api.js").Client} scope @param {Api.Operation} operation @param {string} about
 */
export function rulesCard(view, scope, operation, about) {
  const rules = view.sourceIf(operation, async () => /** @type {Api.Rule[]} */ ((await scope.get("/rules")).rules), 30);
  const one = (/** @type {string} */ rule) => scope.at(path`/rules/${rule}`);

  /** @param {Api.Rule} [rule] */
  function askForRights(rule) {
    const typed = input({ required: true });
    const boxes = ["Send", "Listen", "Manage"].map((right) => h("input", { type: "checkbox", value: right, checked: rule?.rights.includes(right) }));
    ask({
      title: rule ? `The rights of ${rule.name}` : "Create a rule",
      action: rule ? "Save" : "Create",
      body: [
        !rule && field("Name", typed),
        h("fieldset", {}, h("legend", {}, "Rights"), boxes.map((box) => h("label", {}, box, box.value))),
        h("small", {}, "Manage includes the other two."),
      ],
      submit: async () => {
        const wanted = rule?.name ?? typed.value.trim();
        await rules.refresh();
        if (!rule && rules.value?.some(({ name }) => name === wanted)) throw new Error("A rule has that name already.");
        await one(wanted).send("PUT", "", { rights: boxes.filter((box) => box.checked).map((box) => box.value) });
        await rules.refresh();
      },
    });
  }

  /** @param {Api.Rule} rule */
  const actions = (rule) => h("div", { class: "actions" },
    button("Keys", async () => showKeys(one(rule.name), await one(rule.name).get()), { kind: "small", label: `Keys of ${rule.name}` }),
    button("Rights", () => askForRights(rule), { kind: "small", label: `Rights of ${rule.name}` }),
    button("Delete", () => askToDestroy("rule", rule.name, "Clients that use its keys lose their rights at once.",
      () => one(rule.name).send("DELETE", "").then(() => rules.refresh())), { kind: "small", label: `Delete ${rule.name}` }));

  return card("Access rules", [h("p", { class: "padded muted" }, about), table(rules, {
    none: () => empty("No rules", "Give each application a rule of its own, so that you can renew or delete its keys alone."),
    columns: [
      { title: "Rule", cell: (rule) => name(rule.name) },
      { title: "Rights", cell: (rule) => rule.rights.map((right) => badge(right)) },
      { title: "", cell: actions },
    ],
  })], button("Create a rule", () => askForRights(), { kind: "small", denied: view.denied[operation] }));
}

/** @param {import("../lib/api.js").Client} api @param {Api.Rule} loaded */
function showKeys(api, loaded) {
  const body = h("div", { class: "contents" });
  /** @param {"primary" | "secondary"} slot */
  const askToRenew = (slot) => ask({
    title: `Renew the ${slot} key`, action: "Renew", danger: true,
    body: h("p", {}, "The old key and the tokens that it signed will open no new connection. If you signed in with it, you must sign in again."),
    submit: async () => {
      draw(await api.send("POST", "/renew", { key: slot }));
      toast(`Renewed the ${slot} key.`);
    },
  });
  /** @param {Api.Rule} rule */
  function draw(rule) {
    replace(body, /** @type {const} */ (["primary", "secondary"]).map((slot) => {
      const { key = "", connection_string: text = "" } = rule[slot] ?? {};
      const shown = h("pre", { class: "code" }, text.replace(key, "•".repeat(12)));
      return h("section", { "aria-label": slot },
        h("div", { class: "labelled" }, h("h3", {}, slot === "primary" ? "Primary" : "Secondary"), h("div", { class: "actions" },
          button("Reveal", () => replace(shown, text), { kind: "small" }), copyButton(text, `${slot} connection string`),
          button("Renew", () => askToRenew(slot), { kind: "small" }))),
        shown);
    }));
  }
  draw(loaded);
  inform(`The keys of ${loaded.name}`, body);
}
