import { Client, Failure, path } from "./api.js";
import { Source } from "./source.js";

/** What a page is given: where it is, who looks at it, and the API for as long as they do. */
export class View {
  /**
   * @param {import("../shell/account.js").Account} account @param {string} namespace
   * @param {string[]} parts of the path below the page's name @param {URLSearchParams} query @param {AbortSignal} signal
   */
  constructor(account, namespace, parts, query, signal) {
    this.account = account;
    this.namespace = namespace;
    this.parts = parts;
    this.query = query;
    this.signal = signal;
    this.root = new Client("/api/v1", signal);
    this.api = this.root.at(path`/namespaces/${namespace}`);
    this.connect = new Client("/connect", signal, path`namespace=${namespace}`);
  }

  /** Is the address of a page in this namespace. @param {string[]} parts */
  href(...parts) {
    return `#/${[this.namespace, ...parts].map(encodeURIComponent).join("/")}`;
  }

  /** @param {string[]} parts */
  go(...parts) {
    location.hash = this.href(...parts);
  }

  /** Keeps a page's state in its address, to be shared or reloaded. @param {Record<string, string>} state */
  keep(state) {
    const query = String(new URLSearchParams(Object.entries(state).filter(([, value]) => value)));
    history.replaceState(null, "", location.hash.split("?")[0] + (query && `?${query}`));
  }

  /** @template T @param {() => Promise<T>} load @param {number} [seconds] between loads, or 0 for one */
  source(load, seconds) {
    return new Source(this.signal, load, seconds);
  }

  /**
   * Is a source that says why, and asks nothing, if an operation is denied.
   * @template T @param {Api.Operation} operation @param {() => Promise<T>} load @param {number} [seconds]
   */
  sourceIf(operation, load, seconds) {
    const reason = this.denied[operation];
    return this.source(reason ? () => Promise.reject(new Failure(403, reason)) : load, seconds);
  }

  /** Why operations would be refused. It is set before the page is made. @type {Api.Denied} */
  denied = {};
}
