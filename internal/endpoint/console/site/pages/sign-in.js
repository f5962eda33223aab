import { Failure } from "../lib/api.js";
import { basic, bearer, remember, signature } from "../lib/credential.js";
import { h, replace } from "../lib/dom.js";
import { button, field, input, notice, problem, select } from "../lib/widgets.js";

/** @param {() => Promise<void>} enter @param {boolean} open says that it needs no credential @param {unknown} [reason] why the last credential ended */
export function signIn(enter, open, reason) {
  const secret = input({ type: "password", required: true, autocomplete: "current-password" });
  const user = input({ required: true, autocomplete: "username" });
  const ways = {
    key: {
      fields: () => field("Connection string", secret, "A namespace's or the operator's. The first ones are in node.json, in the node's data folder."),
      header: () => signature(secret.value),
    },
    token: { fields: () => field("Token", secret, "From an issuer that the node trusts, or a shared access signature."), header: () => bearer(secret.value) },
    user: {
      fields: () => [field("User", user, "Outside the default namespace, write it as namespace/user."), field("Password", secret)],
      header: () => basic(user.value.trim(), secret.value),
    },
  };
  const [fields, outcome] = [h("div", { class: "contents" }), h("div", {}, Boolean(reason) && problem(reason, "Sign in again."))];
  const way = () => ways[/** @type {keyof ways} */ (chooser.value)];
  const onchange = () => {
    secret.value = "";
    secret.removeAttribute("aria-describedby");
    replace(fields, way().fields());
  };
  const chooser = select([["key", "A connection string"], ["token", "A bearer token"], ["user", "A SCRAM user"]], null, { onchange });
  onchange();

  /** @param {() => string | Promise<string>} header */
  async function attempt(header) {
    try {
      remember(await header());
      await enter();
    } catch (error) {
      remember("");
      // A refusal here is the whole story, and not a side note.
      replace(outcome, problem(error instanceof Failure ? new Error(error.message) : error));
    }
  }
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    attempt(way().header);
  };
  return h("main", { class: "door" },
    h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "", width: 32, height: 32 }), "Caudal"),
    h("form", { class: "card form", onsubmit },
      h("h1", {}, "Sign in"),
      !isSecureContext && notice("warning", "This page came over plain HTTP, so the credential will travel unencrypted."),
      field("With", chooser), fields, outcome,
      h("footer", {}, open && button("Go on without", () => attempt(() => "")), h("button", { class: "primary" }, "Sign in"))));
}
