import { authorization } from "./credential.js";

const patience = 25_000;

/** A request's failure. Its status is 0 if the node did not answer. */
export class Failure extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Hears "refused" when the credential no longer works. */
export const connection = new EventTarget();

/**
 * Writes a path, whose values stay one segment each.
 * @param {TemplateStringsArray} parts @param {(string | number)[]} values
 */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** Calls the node that served the page, below one path. */
export class Client {
  /** @param {string} base @param {AbortSignal} [signal] ends the reads when a page is left @param {string} [query] is added to every request */
  constructor(base, signal, query = "") {
    this.base = base;
    this.signal = signal;
    this.query = query;
  }

  /** @param {string} below */
  at(below) {
    return new Client(this.base + below, this.signal, this.query);
  }

  /** @param {string} [below] */
  get(below = "") {
    return this.send("GET", below, undefined, this.signal);
  }

  /**
   * @param {"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} method @param {string} below @param {unknown} [body] @param {AbortSignal} [signal]
   * @returns {Promise<any>}
   */
  async send(method, below, body, signal) {
    const url = this.base + below + (this.query && (below.includes("?") ? "&" : "?") + this.query);
    // A browser would resolve these, and so call another route.
    if (/\/\.\.?(\/|\?|$)/.test(url)) throw new Failure(400, "A browser cannot ask for a name that is only dots. Use the command line.");
    const headers = new Headers(body === undefined ? {} : { "Content-Type": "application/json" });
    if (authorization()) headers.set("Authorization", authorization());
    const { status, ok, text } = await exchange(url, { method, headers, body: JSON.stringify(body, writeExactly) }, signal);
    if (ok) return text ? JSON.parse(text, readExactly) : undefined;
    const failure = new Failure(status, explanation(status, text));
    if (status === 401) connection.dispatchEvent(new CustomEvent("refused", { detail: failure }));
    throw failure;
  }
}

/** @param {string} url @param {RequestInit} request @param {AbortSignal} [signal] */
async function exchange(url, request, signal) {
  try {
    const deadline = AbortSignal.any([AbortSignal.timeout(patience), ...(signal ? [signal] : [])]);
    // Omitting the browser's own credentials also keeps its password dialog away.
    const response = await fetch(url, { ...request, signal: deadline, credentials: "omit", cache: "no-store" });
    return { status: response.status, ok: response.ok, text: await response.text() };
  } catch {
    throw new Failure(0, "The node does not answer.");
  }
}

/** @param {number} status @param {string} text */
function explanation(status, text) {
  try {
    const body = JSON.parse(text);
    return String(body.error?.message ?? body.message); // The second is the schema registry's and Connect's.
  } catch {
    return `The answer has the status ${status} and is not the node's. A proxy may have given it.`;
  }
}

/** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
function readExactly(_, value, context) {
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "") ? BigInt(context?.source ?? 0) : value;
}

/** @param {string} _ @param {unknown} value */
function writeExactly(_, value) {
  if (typeof value !== "bigint") return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : JSON.rawJSON(String(value));
}
