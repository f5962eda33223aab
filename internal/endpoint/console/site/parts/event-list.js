import { h, update } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { passes, pause } from "../lib/source.js";
import { button, empty, notice, problem } from "../lib/widgets.js";
import { eventRow, eventTitles } from "./event.js";

const pageSize = 50;
/** A search goes on by itself for this long, and then asks. */
const searchMillis = 5000;
const [tailMillis, maxTailed] = [700, 300];

/** The events that one search finds, as far as they have been read. */
export class EventList {
  #rows = h("div", { onkeydown: moveFocus });
  #titles = eventTitles();
  #notices = h("div");
  #status = h("div", { class: "status", role: "status" });
  element = h("div", {}, this.#notices, this.#titles, this.#rows, this.#status);

  /** @type {Api.EventPage | undefined} */
  #page;
  /** @type {unknown} */
  #error;
  #scanned = 0;
  #busy = false;
  #live = false;
  #skipped = false;

  /**
   * @param {import("../lib/api.js").Client} topic @param {Api.EventSearch} search @param {AbortSignal} signal
   * @param {(event: Api.Event) => import("../lib/dom.js").Content} actions @param {import("../lib/dom.js").Content} advice is for a topic without events
   */
  constructor(topic, search, signal, actions, advice) {
    this.topic = topic;
    this.search = search;
    this.signal = signal;
    this.actions = actions;
    this.advice = advice;
  }

  /** Reads on until it has another page's worth. */
  async more() {
    const [wanted, until] = [this.#rows.childElementCount + pageSize, Date.now() + searchMillis];
    if (this.#busy) return;
    this.#busy = true;
    do {
      this.#draw();
      this.#rows.append(...(await this.#read({ cursor: this.#page?.next, limit: wanted - this.#rows.childElementCount })));
    } while (!this.#error && this.#page?.next && this.#rows.childElementCount < wanted && Date.now() < until);
    this.#busy = false;
    this.#draw();
  }

  /** Keeps the newest events on top. It skips some rather than fall behind. */
  async follow() {
    this.#live = true;
    this.#draw();
    while (!this.signal.aborted && (!this.#error || passes(this.#error))) {
      if (!this.#held()) {
        const after = this.#page?.end;
        this.#rows.prepend(...(await this.#read({ after, limit: after ? 2 * pageSize : pageSize })));
        this.#skipped ||= Boolean(after && this.#page?.end !== after && this.#page?.next);
        for (const row of [...this.#rows.children].slice(maxTailed)) if (!this.#held()) row.remove();
      }
      this.#draw();
      await pause(tailMillis);
    }
  }

  #held() {
    return Boolean(this.#rows.querySelector("[open]"));
  }

  /** @param {Api.EventSearch} part */
  async #read(part) {
    try {
      /** @type {Api.EventPage} */
      const page = await this.topic.send("POST", "/events/search", { ...this.search, ...part }, this.signal);
      [this.#page, this.#error] = [page, undefined];
      this.#scanned += page.scanned;
      if (page.events.some((event) => event.offset > 999_999_999)) this.element.classList.add("long-offsets");
      return page.events.map((event) => eventRow(event, () => this.actions(event)));
    } catch (error) {
      this.#error = error;
      return [];
    }
  }

  #draw() {
    const [shown, missing] = [this.#rows.childElementCount, this.#page?.unavailable];
    this.#titles.hidden = shown === 0;
    update(this.#notices,
      Boolean(this.#error) && problem(this.#error),
      missing && notice("warning", `These partitions have no leader, and are left out: ${missing.join(", ")}.`),
      shown === 0 && this.#page && !this.#page.next && !this.#error && this.#nothing());
    const goesOn = !this.#live && (this.#error ? passes(this.#error) : this.#page?.next);
    const label = this.#error ? "Try again" : this.search.text ? "Search further" : this.search.forward ? "Newer events" : "Older events";
    update(this.#status, h("span", {}, this.#summary(shown)), Boolean(goesOn) && button(label, () => this.more(), { kind: "small" }));
  }

  #nothing() {
    const { text, offset, time, partition } = this.search;
    if (this.#live) return empty("Waiting for events", "They appear here as they arrive.");
    if (text) return empty("No event matches", `None has “${text}” in its key, value or headers.`);
    if (offset !== undefined || time) return empty("No events from there on", "The place is past the newest event.");
    return empty(partition === undefined ? "This topic holds no events" : "This partition holds no events", this.advice);
  }

  /** @param {number} shown */
  #summary(shown) {
    if (this.#live && this.#held()) return "Paused while an event is open.";
    if (this.#live) return this.#skipped ? "Live. Events came faster than they can be shown, so some are left out." : "Live.";
    if (!this.#page) return this.#busy ? "Reading…" : "";
    const found = this.search.text ? `${count(shown)} found in ${plural(this.#scanned, "event")}` : plural(shown, "event");
    return this.#busy ? `${found}…` : this.#page.next ? `${found} so far.` : `${found}. There are no more.`;
  }
}

/** @param {KeyboardEvent} event */
function moveFocus(event) {
  const row = event.target instanceof HTMLElement && event.target.matches("summary") ? event.target.parentElement : null;
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("summary")?.focus();
}
