import { Failure } from "./api.js";
import { h, replace, update } from "./dom.js";
import { clock } from "./format.js";
import { problem } from "./widgets.js";

/** Resolves after a while, and not before the tab is seen again. @param {number} millis */
export async function pause(millis) {
  await new Promise((resolve) => setTimeout(resolve, millis));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/** @param {unknown} error */
export const passes = (error) => error instanceof Failure && (error.status === 0 || error.status === 429 || error.status >= 500);

/**
 * Something that a page shows, and keeps fresh until it is left.
 * @template T
 */
export class Source {
  /** @type {T | undefined} */
  value;
  /** @type {unknown} */
  error;
  loadedAt = 0;
  #latest = 0;
  /** @type {(() => void)[]} */
  #watchers = [];

  /** @param {AbortSignal} signal @param {() => Promise<T>} load @param {number} [seconds] between loads; 0 loads until it succeeds */
  constructor(signal, load, seconds = 5) {
    this.signal = signal;
    this.load = load;
    this.#poll(seconds);
  }

  /** @param {number} seconds */
  async #poll(seconds) {
    while (!this.signal.aborted) {
      await this.refresh();
      // Asking again for what is refused would fill the audit log.
      if (this.error ? !passes(this.error) : !seconds) return;
      await pause((seconds || 3) * 1000);
    }
  }

  async refresh() {
    const turn = ++this.#latest;
    const [outcome] = await Promise.allSettled([this.load()]);
    if (turn !== this.#latest || this.signal.aborted) return;
    if (outcome.status === "fulfilled") this.#set(outcome.value, undefined, Date.now());
    else this.#set(passes(outcome.reason) ? this.value : undefined, outcome.reason, this.loadedAt);
  }

  /** @param {T | undefined} value @param {unknown} error @param {number} loadedAt */
  #set(value, error, loadedAt) {
    [this.value, this.error, this.loadedAt] = [value, error, loadedAt];
    for (const watcher of this.#watchers) watcher();
  }

  /** Calls watcher now, and after each load. @param {() => void} watcher */
  watch(watcher) {
    this.#watchers.push(watcher);
    watcher();
  }

  /** Is a part of this source, which costs no request. @template U @param {(value: T) => U} pick @returns {Source<U>} */
  map(pick) {
    /** @type {Source<U>} */
    const part = new Source(AbortSignal.abort(), async () => pick(await this.load()));
    this.watch(() => part.#set(this.value === undefined ? undefined : pick(this.value), this.error, this.loadedAt));
    return part;
  }

  /** Is what render makes of the value, or else why there is none. @param {(value: T) => import("./dom.js").Content} render */
  content(render) {
    if (this.value === undefined) return this.error ? problem(this.error) : h("p", { class: "loading", "aria-busy": "true" }, "Loading…");
    return [h("div", {}, Boolean(this.error) && problem(this.error, `This is from ${clock(this.loadedAt)}.`)), h("div", {}, render(this.value))];
  }

  /**
   * Is an element that follows the source.
   * @param {(value: T) => import("./dom.js").Content} render @param {Source<any>[]} also are others that render reads
   */
  show(render, ...also) {
    const region = h("div");
    for (const source of [this, ...also]) source.watch(() => update(region, this.content(render)));
    return region;
  }

  /** Is show for content that has a state of its own, and so is made only once. @param {(value: T) => import("./dom.js").Content} render */
  once(render) {
    const region = h("div", { class: "contents" });
    let made = false;
    this.watch(() => {
      if (this.value === undefined) replace(region, this.content(render));
      else if (!made) replace(region, render(this.value));
      made = this.value !== undefined;
    });
    return region;
  }

  /** Is show for a detail, which is absent while there is no value. @param {(value: T) => import("./dom.js").Content} render */
  ifLoaded(render) {
    const region = h("div", { class: "contents" });
    this.watch(() => update(region, this.value !== undefined && render(this.value)));
    return region;
  }
}
