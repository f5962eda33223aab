import { h, svg, update } from "./dom.js";
import { clock } from "./format.js";
import { empty } from "./widgets.js";

// A plot is drawn in a square of this size, which the style sheet stretches.
const size = 1000;

/**
 * @template Point
 * @typedef {object} Drawing
 * @property {[label: string, value: (point: Point) => Api.Int][]} lines
 * @property {(value: number) => string} format
 * @property {number} [base] is the ratio between the format's units
 * @property {boolean} [alarming] draws it in the colours of trouble, and no line while there is none
 */

/**
 * Is a chart over time that follows a source. The pointer and the arrow keys read its values.
 * @template T @template {{time: string}} Point
 * @param {string} title @param {import("./source.js").Source<T>} source @param {(value: T) => Point[]} pointsOf @param {Drawing<Point>} drawing
 */
export function chart(title, source, pointsOf, drawing) {
  const [legend, plot] = [h("div", { class: "legend" }), h("div")];
  /** Where the reader is, from 0 to 1. @type {number | undefined} */
  let reading;
  const points = () => (source.value === undefined ? [] : pointsOf(source.value));
  const read = (/** @type {number | undefined} */ at) => {
    reading = at === undefined ? at : Math.min(Math.max(at, 0), 1);
    draw();
  };
  const onpointermove = (/** @type {PointerEvent} */ event) => {
    const box = plot.querySelector("svg")?.getBoundingClientRect();
    if (box) read((event.clientX - box.left) / box.width);
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) read((reading ?? 1) + step / Math.max(points().length - 1, 1));
  };

  function draw() {
    const all = points();
    const places = placesOf(all);
    const at = reading === undefined ? all.length - 1 : nearest(places, reading * size);
    update(legend, at >= 0 && [
      reading !== undefined && h("span", { class: "muted" }, clock(all[at].time)),
      drawing.lines.map(([label, value], i) => h("span", { class: `key line-${i}` }, label, " ", h("b", {}, drawing.format(Number(value(all[at])))))),
    ]);
    const calm = drawing.alarming && all.length > 1 && all.every((point) => drawing.lines.every(([, value]) => !value(point)));
    if (calm) update(plot, h("p", { class: "calm muted" }, "None recorded"));
    else if (all.length > 1) update(plot, figure(all, places, drawing, reading === undefined ? undefined : places[at]));
    else update(plot, source.content(() => empty("No history yet", "The chart begins with the second reading.")));
  }
  source.watch(draw);
  const leave = () => read(undefined);
  return h("section",
    { class: `card chart ${drawing.alarming ? "alarming" : ""}`, "aria-label": title, tabindex: 0, onpointermove, onkeydown, onpointerleave: leave, onblur: leave },
    h("header", {}, h("h2", {}, title), legend), plot);
}

/** @param {{time: string}[]} points */
function placesOf(points) {
  const times = points.map((point) => Date.parse(point.time));
  return times.map((time) => ((time - times[0]) / (times[times.length - 1] - times[0] || 1)) * size);
}

/** @param {number[]} places @param {number} x */
function nearest(places, x) {
  return places.reduce((best, place, i) => (best < 0 || Math.abs(place - x) < Math.abs(places[best] - x) ? i : best), -1);
}

/** Is a round number at or above the largest value, whose half is round too. @param {number} largest @param {number} base */
function ceiling(largest, base) {
  if (largest <= 2) return 2;
  const unit = base ** Math.floor(Math.log(largest) / Math.log(base));
  const decade = 10 ** Math.floor(Math.log10(largest / unit));
  const round = ([1, 2, 3, 4, 6, 8].find((step) => step * decade * unit >= largest) ?? 10) * decade;
  return (round >= 1000 ? base : round) * unit;
}

/**
 * @template {{time: string}} Point
 * @param {Point[]} points @param {number[]} places @param {Drawing<Point>} drawing @param {number | undefined} cursor
 */
function figure(points, places, { lines, format, base = 1000, alarming }, cursor) {
  const series = lines.map(([, value]) => points.map((point) => Number(value(point))));
  const top = ceiling(Math.max(...series.flat()), base);
  const paths = series.map((values) => values.map((value, i) => `${places[i].toFixed(1)},${(size - (value / top) * size).toFixed(1)}`).join(" "));
  const [first, last] = [Date.parse(points[0].time), Date.parse(points[points.length - 1].time)];
  const label = (/** @type {number} */ time) => clock(time).slice(0, last - first < 300_000 ? 8 : 5);
  return h("div", { class: "plot" },
    h("div", { class: "values", "aria-hidden": "true" }, [top, top / 2, 0].map((value) => h("span", {}, format(value)))),
    svg("svg", { viewBox: `0 0 ${size} ${size}`, preserveAspectRatio: "none", role: "img", "aria-label": `The highest value is ${format(Math.max(...series.flat()))}` },
      [0, size / 2, size].map((y) => svg("line", { class: "rule", x1: 0, x2: size, y1: y, y2: y })),
      paths.map((path, i) => (!alarming || series[i].some(Boolean)) &&
        svg("g", { class: `line-${i}` }, svg("polygon", { points: `0,${size} ${path} ${size},${size}` }), svg("polyline", { points: path }))).reverse(),
      cursor !== undefined && svg("line", { class: "cursor", x1: cursor, x2: cursor, y1: 0, y2: size })),
    h("div", { class: "times", "aria-hidden": "true" }, [0, 1, 2, 3].map((third) => h("span", {}, label(first + ((last - first) * third) / 3)))));
}

/** Is a line without axes, for a table's cell. @param {Api.Int[]} values */
export function sparkline(values) {
  const top = Math.max(...values.map(Number), 1);
  const points = values.map((value, i) => `${((i / (values.length - 1)) * size).toFixed()},${(size - (Number(value) / top) * size).toFixed()}`);
  return values.length > 1 && svg("svg", { class: "sparkline line-0", viewBox: `0 0 ${size} ${size}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("polyline", { points: points.join(" ") }));
}
