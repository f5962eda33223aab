import { path } from "../lib/api.js";
import { h, replace, update } from "../lib/dom.js";
import { card, copyButton, field, heading, input, notice, problem, select } from "../lib/widgets.js";
import { shellWord, snippets, variable } from "../parts/snippets.js";

const protocols = { http: "HTTP", kafka: "Kafka", amqp: "Event Hubs SDKs" };

/** @param {import("../lib/view.js").View} view */
export function connect(view) {
  const known = view.source(async () => {
    const [connection, { topics }, { rules }] = await Promise.all([
      view.api.get("/connection"), view.api.get("/topics"), view.denied.manage_rules ? { rules: [] } : view.api.get("/rules"),
    ]);
    return /** @type {Known} */ ({ ...connection, topics, rules });
  }, 0);
  return [heading("Connect", "Code that sends an event to this node, as it is set up now."), known.once((loaded) => steps(view, loaded))];
}

/** @typedef {{node: Api.Node, endpoint: string, topics: Api.Topic[], rules: Api.Rule[]}} Known */

/** @param {import("../lib/view.js").View} view @param {Known} known */
function steps(view, { node, endpoint, topics, rules }) {
  const tls = !endpoint.includes("UseDevelopmentEmulator=true");
  const address = (/** @type {string} */ protocol) => node.listeners.find((listener) => listener.protocol === protocol && listener.tls === tls)?.advertised;
  const names = topics.map((topic) => topic.name);
  const topic = select(names.length > 0 ? names : ["orders"], view.query.get("topic"), { onchange: draw });
  const ca = input({ value: "caudal-data/tls/ca.pem", oninput: draw });
  const client = h("select", { onchange: draw }, Object.entries(protocols).map(([protocol, label]) => h("optgroup", { label },
    snippets.filter((each) => each.protocol === protocol).map(({ id, title }) =>
      h("option", { value: id, selected: id === view.query.get("client") }, protocol === "http" ? title : `${title} (${label.replace(/s$/, "")})`)))));
  const program = h("div", { class: "contents" });

  function draw() {
    const snippet = snippets.find(({ id }) => id === client.value) ?? snippets[0];
    const amqp = address("amqp");
    const code = snippet.code({
      topic: topic.value, namespace: view.namespace, origin: location.origin, kafka: address("kafka") ?? "", tls, ca: ca.value.trim(),
      amqp: tls && !amqp?.endsWith(":5671") ? amqp : undefined,
    });
    view.keep({ topic: topic.value, client: client.value });
    const closed = snippet.protocol !== "http" && !address(snippet.protocol);
    update(program, closed ? notice("warning", `This node has no ${snippet.protocol} port open.`) : block(snippet.needs, code, "code"));
  }
  draw();
  const caField = (tls || location.protocol === "https:") && field("CA file", ca, "tls/ca.pem in the data folder. Leave it empty for a public certificate.");
  return [
    card("1. Set the connection string", credential(view, node, endpoint, rules)),
    card("2. Send an event", h("div", { class: "padded" },
      h("div", { class: "columns narrow" }, field("Client", client), field("Topic", topic), caField),
      names.length === 0 && notice("plain", "There is no topic yet. ", h("a", { href: view.href("topics") }, "Create one"), " first."),
      program)),
  ];
}

/** @param {string} about @param {string} code @param {string} what */
function block(about, code, what) {
  return h("div", {}, h("div", { class: "labelled" }, h("span", { class: "muted" }, about), copyButton(code, what)),
    h("pre", { class: "code snippet", tabindex: 0, "aria-label": what }, code));
}

/** Shows a key only once it is asked for. @param {import("../lib/view.js").View} view @param {Api.Node} node @param {string} endpoint @param {Api.Rule[]} rules */
function credential(view, node, endpoint, rules) {
  const open = node.dev && view.namespace === "default";
  const key = open ? "SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE" : "SharedAccessKeyName=RULE;SharedAccessKey=KEY";
  const about = open ? "A development node takes the Event Hubs emulator's well-known key." : "Put in the name and a key of an access rule.";
  const exported = (/** @type {string} */ text, /** @type {string} */ about) => block(about, `export ${variable}=${shellWord(text)}`, "command");
  const usual = () => exported(endpoint.replace(/;|$/, `;${key}$&`), about);
  const shown = h("div", {}, usual());
  const onchange = async () => {
    const wanted = rule.value;
    const reveal = (/** @type {Api.Rule} */ { primary }) => exported(primary?.connection_string ?? "", "This holds the rule's primary key. Keep it secret.");
    const content = wanted ? await view.api.get(path`/rules/${wanted}`).then(reveal, problem) : usual();
    if (wanted === rule.value) replace(shown, content);
  };
  const rule = select([["", "None"], ...rules.map(({ name, rights }) => /** @type {[string, string]} */ ([name, `${name} (${rights.join(", ")})`]))], null, { onchange });
  return h("div", { class: "padded" }, rules.length > 0 && h("div", { class: "columns narrow" }, field("Fill in the key of", rule)), shown);
}
