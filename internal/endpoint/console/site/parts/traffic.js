import { chart } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { byteRate, rate } from "../lib/format.js";
import { notice } from "../lib/widgets.js";

/** @param {import("../lib/source.js").Source<Api.Rates>} rates */
export function trafficCharts(rates) {
  const points = (/** @type {Api.Rates} */ { points }) => points;
  return h("div", { class: "charts" },
    chart("Events", rates, points, { format: rate, lines: [["In", (p) => p.events_in], ["Out", (p) => p.events_out]] }),
    chart("Bytes", rates, points, { format: byteRate, base: 1024, lines: [["In", (p) => p.bytes_in], ["Out", (p) => p.bytes_out]] }),
    chart("Failed requests", rates, points, {
      format: rate, alarming: true, lines: [["Server", (p) => p.server_errors], ["Throttled", (p) => p.throttled], ["Client", (p) => p.user_errors]],
    }));
}

/** @param {{missing_nodes: number[] | null}} figures */
export function missingNodes({ missing_nodes: ids }) {
  return ids && ids.length > 0 && notice("warning", `These figures leave out what did not answer: node ${ids.join(", ")}.`);
}
