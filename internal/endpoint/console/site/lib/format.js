const whole = new Intl.NumberFormat("en-US");
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

export const none = "–";

/** Is exact. The API gives -1 for what is not known. @param {Api.Int | undefined} n */
export const count = (n) => (n === undefined || n < 0 ? none : whole.format(n));

/** Has no separators, so that it can be copied. @param {Api.Int} n */
export const offset = (n) => (n < 0 ? none : String(n));

/** @param {Api.Int} n */
export const rough = (n) => (n > 0 && n < 0.01 ? "<0.01" : short.format(n < 1 ? Math.round(Number(n) * 100) / 100 : n));

/** @param {Api.Int} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {Api.Int} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let size = Math.round(Number(n));
  let unit = 0;
  for (; size >= 1000 && unit < units.length - 1; unit++) size /= 1024;
  return `${threeDigits.format(size)} ${units[unit]}`;
}

/** @param {Api.Int} n */
export const byteRate = (n) => `${bytes(n)}/s`;

/** @param {Api.Int} n */
export const rate = (n) => `${rough(n)}/s`;

/** @param {number} seconds */
export function duration(seconds) {
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, name] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${whole.format(Math.round((seconds / size) * 10) / 10)} ${name}`;
}

/** Is in the browser's time zone, in ISO's order. @param {Api.Int | string} when RFC 3339, or Unix milliseconds */
export function moment(when, { millis = false } = {}) {
  const date = new Date(typeof when === "bigint" ? NaN : when);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  if (when === -1) return none;
  if (Number.isNaN(local.getTime())) return String(when);
  return local.toISOString().replace("T", " ").slice(0, millis ? -1 : -5);
}

/** @param {string | number} when */
export const clock = (when) => moment(when).slice(-8);

/** Makes a sentence of the server's message. @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");

/** Reads a typed offset, whose digits may be grouped. @param {string} text */
export function parseOffset(text) {
  const digits = text.trim();
  if (!/^(\d+|\d{1,3}([,_ ]\d{3})+)$/.test(digits)) throw new Error("An offset is a whole number, 0 or more.");
  const parsed = BigInt(digits.replace(/\D/g, ""));
  if (parsed >= 2n ** 63n) throw new Error("No offset is that large.");
  return parsed;
}

/** @param {string} text what a datetime-local input holds */
export function parseTime(text) {
  const date = new Date(text);
  if (Number.isNaN(date.getTime())) throw new Error("Give a whole date and time.");
  return date.toISOString();
}
