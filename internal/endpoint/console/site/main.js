import { connection, Failure } from "./lib/api.js";
import { remember } from "./lib/credential.js";
import { h, replace } from "./lib/dom.js";
import { button, problem, toasts } from "./lib/widgets.js";
import { signIn } from "./pages/sign-in.js";
import { identify } from "./shell/account.js";
import { openShell } from "./shell/shell.js";
import { applyTheme } from "./shell/theme.js";

const root = h("div");
let visit = new AbortController();
/** Whether the node has admitted this page without a credential. */
let open = false;

/** Ends all that the last screen does. */
function leave() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

/** @param {unknown} [reason] */
function showSignIn(reason) {
  leave();
  remember("");
  document.title = "Sign in · Caudal";
  replace(root, signIn(enter, open, reason));
  root.querySelector("input")?.focus();
}

/** Rejects if the node does not take the credential. */
async function enter() {
  const account = await identify();
  const signal = leave();
  open ||= account.anonymous;
  connection.addEventListener("refused", (event) => showSignIn(/** @type {CustomEvent} */ (event).detail), { signal });
  openShell(root, account, signal, showSignIn);
}

async function start() {
  try {
    await enter();
  } catch (error) {
    if (error instanceof Failure && [401, 403].includes(error.status)) showSignIn();
    else replace(root, h("main", { class: "door" }, problem(error), button("Try again", start)));
  }
}

applyTheme();
replace(document.body, root, toasts);
await start();
