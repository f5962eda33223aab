import { select } from "../lib/widgets.js";

const storageKey = "caudal.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(storageKey) ?? "system";
}

export function themeChooser() {
  const onchange = () => {
    localStorage.setItem(storageKey, chooser.value);
    applyTheme();
  };
  const chooser = select([["system", "Auto theme"], ["light", "Light"], ["dark", "Dark"]], localStorage.getItem(storageKey), { "aria-label": "Theme", onchange });
  return chooser;
}
