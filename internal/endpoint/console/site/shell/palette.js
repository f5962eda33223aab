import { openDialog } from "../lib/dialog.js";
import { h, update } from "../lib/dom.js";
import { input, muted, name } from "../lib/widgets.js";
import { sections } from "./routes.js";

const maxShown = 10;

/** Goes to a page, a topic or a group by a part of its name. @param {import("../lib/view.js").View} view */
export function openPalette(view) {
  const places = sections.map(({ path, title }) => ({ name: title, kind: "page", href: view.href(path) }));
  const list = h("div", { id: "places", role: "listbox", "aria-label": "Places" });
  let chosen = 0;

  function draw() {
    const wanted = typed.value.trim().toLowerCase();
    const exact = (/** @type {{name: string}} */ place) => Number(place.name.toLowerCase() === wanted);
    const found = places.filter((place) => place.name.toLowerCase().includes(wanted)).sort((a, b) => exact(b) - exact(a)).slice(0, maxShown);
    chosen = Math.max(Math.min(chosen, found.length - 1), 0);
    typed.setAttribute("aria-activedescendant", `place-${chosen}`);
    update(list, found.length === 0 && h("p", { class: "empty muted" }, "Nothing has that name."), found.map((place, i) =>
      h("a", { id: `place-${i}`, role: "option", href: place.href, tabindex: -1, "aria-selected": String(i === chosen), onclick: () => dialog.close() },
        name(place.name), muted(place.kind))));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key === "Enter") list.querySelectorAll("a")[chosen]?.click();
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") chosen += event.key === "ArrowDown" ? 1 : -1;
    else return;
    event.preventDefault();
    draw();
  }

  const oninput = () => {
    chosen = 0;
    draw();
  };
  const typed = input({
    role: "combobox", "aria-expanded": "true", "aria-controls": "places", "aria-label": "Go to", placeholder: "A page, a topic or a group", oninput, onkeydown,
  });
  const dialog = openDialog("Go to", h("div", { class: "palette" }, typed, list));
  draw();
  for (const [kind, section] of [["topic", "topics"], ["group", "groups"]]) {
    // What cannot be listed is left out here, and explained on its own page.
    view.source(() => view.api.get(`/${section}`), 0).ifLoaded((listed) => {
      for (const { name } of listed[section]) places.push({ name, kind, href: view.href(section, name) });
      draw();
      return null;
    });
  }
}
