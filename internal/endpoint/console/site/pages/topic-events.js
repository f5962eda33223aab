import { Failure } from "../lib/api.js";
import { h, replace } from "../lib/dom.js";
import { moment, parseOffset, parseTime } from "../lib/format.js";
import { button, copyButton, input, problem, select } from "../lib/widgets.js";
import { EventList } from "../parts/event-list.js";
import { askToSend, canCopy } from "../parts/send.js";

/** @param {import("../lib/view.js").View} view @param {import("../lib/api.js").Client} topic @param {number} partitions */
export function eventBrowser(view, topic, partitions) {
  const { query, denied } = view;
  const results = h("div");
  let reading = new AbortController();

  const partition = select([["", "All partitions"], ...Array.from({ length: partitions }, (_, i) => /** @type {[string, string]} */ ([`${i}`, `Partition ${i}`]))],
    query.get("partition"), { "aria-label": "Partition", onchange: run });
  const from = select([["", "Newest first"], ["oldest", "Oldest first"], ["offset", "From an offset"], ["time", "From a time"]],
    query.get("from"), { "aria-label": "Start", onchange: () => follow(false) });
  const offset = input({ inputmode: "numeric", placeholder: "Offset", "aria-label": "Offset", value: query.get("offset") });
  const time = input({ type: "datetime-local", step: 1, "aria-label": "Time", value: localTime(query.get("time")) });
  const text = input({ type: "search", placeholder: "Text in a key, value or header", "aria-label": "Search", value: query.get("text"), oninput: () => text.value || run() });
  const live = h("button", { type: "button", class: "live", "aria-pressed": String(query.has("live")) }, "Live");
  live.onclick = () => follow(live.ariaPressed !== "true");

  /** @param {boolean} on */
  function follow(on) {
    live.ariaPressed = String(on);
    if (on) from.value = "";
    run();
  }

  function run() {
    reading.abort();
    reading = new AbortController();
    [offset.hidden, time.hidden] = [from.value !== "offset", from.value !== "time"];
    try {
      if (denied.read) throw new Failure(403, denied.read);
      /** @type {Api.EventSearch} */
      const search = {
        partition: partition.value ? Number(partition.value) : undefined, forward: from.value !== "", text: text.value,
        offset: offset.hidden || !offset.value ? undefined : parseOffset(offset.value),
        time: time.hidden || !time.value ? undefined : parseTime(time.value),
      };
      const tails = live.ariaPressed === "true";
      view.keep({ partition: partition.value, from: from.value, offset: `${search.offset ?? ""}`, time: search.time ?? "", text: text.value, live: tails ? "1" : "" });
      const advice = ["Send one from here, or ", h("a", { href: `${view.href("connect")}?topic=${encodeURIComponent(view.parts[0])}` }, "connect a client"), "."];
      const list = new EventList(topic, search, AbortSignal.any([view.signal, reading.signal]), actions, advice);
      replace(results, list.element);
      if (tails) list.follow();
      else list.more();
    } catch (error) {
      replace(results, problem(error));
    }
  }

  /** @param {Api.Event} [model] */
  const send = (model) => askToSend(topic, partitions, () => live.ariaPressed === "true" || run(), model);

  /** @param {Api.Event} event */
  function actions(event) {
    const address = `${location.origin + location.pathname}${view.href("topics", view.parts[0])}?partition=${event.partition}&from=offset&offset=${event.offset}`;
    const unfit = canCopy(event) ? undefined : "the form cannot hold this event's key, headers or line ends as they are";
    return [button("Edit and send", () => send(event), { kind: "small", denied: denied.send ?? unfit }), copyButton(address, "link", "Copy a link")];
  }

  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    run();
  };
  run();
  return h("section", { class: "card events", "aria-label": "Events" },
    h("form", { class: "toolbar", onsubmit }, partition, from, offset, time, text, h("button", {}, "Show"), live,
      button("Send an event", () => send(), { kind: "primary", denied: denied.send })),
    results);
}

/** Is a time as a datetime-local input takes it. @param {string | null} time */
const localTime = (time) => time && moment(time).replace(" ", "T");
