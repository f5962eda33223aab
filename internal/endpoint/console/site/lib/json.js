// JSON is laid out token by token and never parsed into values, which would round its numbers and drop its repeated keys.
import { h } from "./dom.js";

const token = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],]+/g;
const maxIndent = 24;
/** Past this length, text is shown as it is. */
const maxLaidOut = 200_000;

/** @param {string} text */
export function isJSON(text) {
  if (text.length > maxLaidOut || !/^\s*[{[]/.test(text)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Colours JSON, and indents it or puts it on one line. @param {string} text @param {{inline?: boolean}} [options] */
export function highlight(text, { inline = false } = {}) {
  /** @type {(HTMLElement | string)[]} */
  const parts = [];
  let depth = 0;
  const gap = () => (inline ? "" : `\n${"  ".repeat(Math.min(depth, maxIndent))}`);
  for (const [piece, colon] of text.matchAll(token)) {
    if (piece === "{" || piece === "[") {
      depth++;
      parts.push(piece + gap());
    } else if (piece === "}" || piece === "]") {
      depth--;
      parts.push(gap() + piece);
    } else if (piece === ",") parts.push(`,${gap() || " "}`);
    else if (colon) parts.push(h("span", { class: "json-key" }, piece.slice(0, -colon.length)), ": ");
    else if (/^[{[]/.test(piece)) parts.push(piece.replace(/\s/g, ""));
    else parts.push(h("span", { class: piece.startsWith('"') ? "json-text" : "json-literal" }, piece));
  }
  return parts;
}

/** Is a block of text, laid out if it is JSON. @param {string} text */
export const code = (text) => h("pre", { class: "code", tabindex: 0 }, isJSON(text) ? highlight(text) : text);
