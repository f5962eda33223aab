import { h, update } from "./dom.js";
import { count } from "./format.js";
import { button, empty, input, muted } from "./widgets.js";

/** @typedef {import("./dom.js").Content} Content */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Content} cell
 * @property {(row: Row) => string | Api.Int} [order] makes it sortable
 * @property {boolean} [numeric]
 * @property {boolean} [minor] hides it on a narrow screen
 */

const pageSize = 50;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * Is a column of figures.
 * @template Row
 * @param {string} title @param {(row: Row) => Api.Int | undefined} value @param {(value: any) => Content} format
 * @returns {Column<Row>}
 */
export function figures(title, value, format = count, { minor = false } = {}) {
  const cell = (/** @type {Row} */ row) => {
    const n = value(row);
    return n === undefined ? muted(count(n)) : n === 0 ? muted(format(n)) : format(n);
  };
  return { title, cell, order: (row) => value(row) ?? -1, numeric: true, minor };
}

/** Is a column in which 0 is a name like any other, and is not dimmed. @type {Column<{partition: number}>} */
export const partitionColumn = { title: "Partition", cell: (row) => row.partition, order: (row) => row.partition, numeric: true };

/**
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows
 * @param {(column: Column<Row>) => {content: Content, sort?: string}} [head]
 */
export function grid(columns, rows, head = (column) => ({ content: column.title })) {
  const classes = columns.map((column) => `${column.numeric ? "numeric" : ""} ${column.minor ? "minor" : ""}`.trim() || undefined);
  const heads = columns.map(head).map(({ content, sort }, i) => h("th", { scope: "col", class: classes[i], "aria-sort": sort }, content));
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, heads)),
    h("tbody", {}, rows.map((row) => h("tr", {}, columns.map((column, i) => h("td", { class: classes[i] }, column.cell(row))))))));
}

/**
 * Is a grid that follows a source, and that can be sorted, filtered and paged.
 * @template Row
 * @param {import("./source.js").Source<Row[]>} source
 * @param {object} options
 * @param {Column<Row>[]} options.columns
 * @param {() => Content} options.none is shown in place of no rows
 * @param {{label: string, text: (row: Row) => string}} [options.filter]
 * @param {import("./source.js").Source<any>[]} [options.also] are what the cells read
 */
export function table(source, { columns, none, filter, also = [] }) {
  const region = h("div");
  let sorted = columns[0].order && columns[0];
  let [descending, page] = [false, 0];
  const turnTo = (/** @type {number} */ to) => {
    page = to;
    draw();
  };
  const search = input({ type: "search", placeholder: filter?.label, "aria-label": filter?.label, oninput: () => turnTo(0) });
  const bar = filter && h("div", { class: "toolbar" }, search);

  /** @param {Column<Row>} column */
  function head(column) {
    const sort = () => {
      [sorted, descending] = [column, sorted === column ? !descending : Boolean(column.numeric)];
      turnTo(0);
    };
    return { content: column.order ? button(column.title, sort) : column.title, sort: sorted !== column ? undefined : descending ? "descending" : "ascending" };
  }

  /** @param {Row[]} all */
  function render(all) {
    if (all.length === 0) return none();
    const wanted = search.value.trim().toLowerCase();
    const rows = all.filter((row) => !filter || filter.text(row).toLowerCase().includes(wanted));
    if (rows.length === 0) return empty("Nothing matches", `None of the ${count(all.length)} has “${search.value.trim()}” in its name.`);
    const order = sorted?.order;
    if (order) rows.sort((a, b) => compare(order(a), order(b)) * (descending ? -1 : 1));
    const last = Math.ceil(rows.length / pageSize) - 1;
    page = Math.min(page, last);
    const shown = rows.slice(page * pageSize, (page + 1) * pageSize);
    return [grid(columns, shown, head), last > 0 && h("div", { class: "pager" },
      muted(`${count(page * pageSize + 1)}–${count(page * pageSize + shown.length)} of ${count(rows.length)}`),
      button("Previous", () => turnTo(page - 1), { kind: "small", denied: page === 0 ? "this is the first page" : undefined }),
      button("Next", () => turnTo(page + 1), { kind: "small", denied: page === last ? "this is the last page" : undefined }))];
  }

  function draw() {
    if (bar) bar.hidden = !source.value?.length;
    update(region, source.content(render));
  }
  for (const each of [source, ...also]) each.watch(draw);
  return h("div", {}, bar, region);
}

/** @param {string | Api.Int} a @param {string | Api.Int} b */
function compare(a, b) {
  if (typeof a === "string" && typeof b === "string") return collator.compare(a, b);
  return a < b ? -1 : a > b ? 1 : 0;
}
