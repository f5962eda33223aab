// Every node on a page is made here, and a string only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[] | (Leaf | Leaf[])[])[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * Makes an element. An attribute that is a function is a handler, and one that is false or missing is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/** @param {string} tag @param {Attributes} attributes @param {Content[]} content */
export function svg(tag, attributes, ...content) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Content[]} content */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(content)) element.append(node);
  return element;
}

/** @param {Content[]} content @returns {Node[]} */
function nodes(content) {
  return content
    .flat(3)
    .filter((leaf) => leaf !== false && leaf != null && leaf !== "")
    .map((leaf) => (leaf instanceof Node ? leaf : new Text(String(leaf))));
}

/** @param {Element} parent @param {Content[]} content */
export function replace(parent, ...content) {
  parent.replaceChildren();
  fill(parent, {}, content);
}

/**
 * Is replace, but keeps the nodes that it can, and with them the focus, a selection and the scroll position.
 * So a handler in content must reach its element through its event. Only onclick is carried over.
 * @param {Node} parent @param {Content[]} content
 */
export function update(parent, ...content) {
  const fresh = nodes(content);
  const old = [...parent.childNodes];
  for (const extra of old.slice(fresh.length)) extra.remove();
  fresh.forEach((node, i) => {
    const kept = old[i];
    if (!kept) parent.appendChild(node);
    else if (kept.nodeName !== node.nodeName) kept.replaceWith(node);
    else if (kept instanceof Element && node instanceof Element) updateElement(kept, node);
    else if (kept.nodeValue !== node.nodeValue) kept.nodeValue = node.nodeValue;
  });
}

/** @param {Element} kept @param {Element} fresh */
function updateElement(kept, fresh) {
  for (const name of kept.getAttributeNames()) if (!fresh.hasAttribute(name)) kept.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  if (kept instanceof HTMLElement && fresh instanceof HTMLElement) kept.onclick = fresh.onclick;
  update(kept, [...fresh.childNodes]);
}
