import { path } from "../lib/api.js";
import { h, replace, svg, update } from "../lib/dom.js";
import { View } from "../lib/view.js";
import { button, empty, field, heading, name, problem, select } from "../lib/widgets.js";
import { openPalette } from "./palette.js";
import { currentPlace, sections } from "./routes.js";
import { themeChooser } from "./theme.js";

/**
 * Shows the pages until signal ends.
 * @param {HTMLElement} root @param {import("./account.js").Account} account @param {AbortSignal} signal @param {() => void} signOut
 */
export function openShell(root, account, signal, signOut) {
  const [main, nav, switcher] = [h("main", { tabindex: -1 }), h("nav", { "aria-label": "Pages" }), h("div", { class: "contents" })];
  let page = new AbortController();
  /** @type {View} */
  let view;

  async function show() {
    page.abort();
    page = new AbortController();
    const { namespace: named, section: wanted, parts, query } = currentPlace();
    const namespace = account.operator && named ? named : account.namespaces[0];
    // An address from another namespace's sign-in would only be refused.
    if (named && named !== namespace) return location.replace(path`#/${namespace}/${wanted}`);
    const current = (view = new View(account, namespace, parts, query, AbortSignal.any([signal, page.signal])));
    const section = sections.find((each) => each.path === wanted);
    const tab = document.activeElement?.closest(".tabs");
    document.title = [parts[0], section?.title, "Caudal"].filter(Boolean).join(" · ");
    update(nav, navigation(view, wanted));
    if (!switcher.contains(document.activeElement)) replace(switcher, namespaceSwitcher(view));
    const content = section ? await render(section, view) : nowhere(view);
    if (current.signal.aborted) return;
    replace(main, content);
    // On a phone these scroll sideways.
    for (const link of root.querySelectorAll("[aria-current]")) link.scrollIntoView({ block: "nearest", inline: "center" });
    if (!tab) scrollTo(0, 0);
    if (!switcher.contains(document.activeElement)) /** @type {HTMLElement | null} */ (main.querySelector(tab ? ".tabs [aria-current]" : "h1"))?.focus();
  }

  /** @param {KeyboardEvent} event */
  function shortcut(event) {
    if (document.querySelector("dialog")) return;
    const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
    if (event.key === "k" && (event.ctrlKey || event.metaKey)) openPalette(view);
    else if (event.key === "/" && !typing) /** @type {HTMLElement | null} */ (main.querySelector("input[type=search]"))?.focus();
    else return;
    event.preventDefault();
  }

  replace(root, h("div", { class: "shell" },
    h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the page"),
    h("div", { class: "side" },
      h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), h("span", {}, "Caudal")),
      switcher,
      h("button", { class: "jump", onclick: () => openPalette(view) }, "Go to…", h("kbd", {}, "Ctrl K")),
      nav,
      h("footer", {}, h("small", {}, name(account.name)),
        h("div", { class: "actions" }, themeChooser(), button(account.anonymous ? "Sign in" : "Sign out", () => signOut(), { kind: "small" })))),
    main));
  addEventListener("hashchange", show, { signal });
  addEventListener("keydown", shortcut, { signal });
  show();
}

/** @param {import("./routes.js").Section} section @param {View} view */
async function render(section, view) {
  const [item] = view.parts;
  const page = item ? section.item : section.list;
  if (!page) return nowhere(view);
  try {
    if (!section.cluster) view.denied = (await view.api.get(item && section.resource ? path`/permissions?${section.resource}=${item}` : "/permissions")).denied;
    return page(view);
  } catch (error) {
    const again = () => dispatchEvent(new HashChangeEvent("hashchange"));
    return [heading(section.title, undefined, button("Try again", again)), problem(error), !view.account.namespaces.includes(view.namespace) && home()];
  }
}

const home = () => h("a", { href: "#/" }, "Go to the overview");

/** @param {View} view */
function nowhere(view) {
  return [heading("No such page"), empty("There is nothing at this address", h("a", { href: view.href("overview") }, "Go to the overview"))];
}

/** @param {View} view @param {string} current */
function navigation(view, current) {
  const links = (/** @type {boolean} */ cluster) => sections.filter((section) => Boolean(section.cluster) === cluster).map(({ path, title, icon }) =>
    h("a", { href: view.href(path), "aria-current": path === current && "page" }, svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: icon })), title));
  return [links(false), h("h2", {}, "Cluster"), links(true)];
}

/** @param {View} view */
function namespaceSwitcher({ account, namespace }) {
  const onchange = () => (location.hash = path`#/${chooser.value}/${currentPlace().section}`);
  const chooser = select([...new Set([...account.namespaces, namespace])], namespace, { onchange });
  return field("Namespace", chooser);
}
