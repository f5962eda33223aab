// A credential lasts as long as its tab, and travels in a header. With no cookie, another site has nothing to ride on.

const storageKey = "caudal.authorization";
const tokenSeconds = 12 * 3600;

/** The Authorization header, or "" for a development node's anonymous client. */
export function authorization() {
  return sessionStorage.getItem(storageKey) ?? "";
}

/** @param {string} header */
export function remember(header) {
  sessionStorage.setItem(storageKey, header);
}

/** @param {Uint8Array} bytes */
const base64 = (bytes) => btoa(String.fromCharCode(...bytes));
const encoder = new TextEncoder();

/** @param {string} user @param {string} password */
export function basic(user, password) {
  return `Basic ${base64(encoder.encode(`${user}:${password}`))}`;
}

/** Takes a JWT or a shared access signature, with or without its scheme. @param {string} text */
export function bearer(text) {
  const token = text.trim().replace(/^Bearer\s+/i, "");
  if (!/^[ -~]+$/.test(token)) throw new Error("A token is one line of plain ASCII.");
  return /^SharedAccessSignature /i.test(token) ? token : `Bearer ${token}`;
}

/** Signs a token, so that the key is neither kept nor sent. @param {string} connectionString */
export async function signature(connectionString) {
  const text = connectionString.trim().replace(/^(["'])(.*)\1$/s, "$2");
  const parts = new Map([...text.matchAll(/([^;=]+)=([^;]*)/g)].map(([, name, value]) => [name.trim().toLowerCase(), value.trim()]));
  const [endpoint, name, key] = ["endpoint", "sharedaccesskeyname", "sharedaccesskey"].map((part) => parts.get(part));
  // A page on plain HTTP may not sign. The node then reads the string, and says what is wrong with one.
  if (!endpoint || !name || !key || !isSecureContext) return basic("$ConnectionString", text);
  const resource = encodeURIComponent(`${endpoint.replace(/\/$/, "")}/${parts.get("entitypath") ?? ""}`);
  const expiry = Math.floor(Date.now() / 1000) + tokenSeconds;
  const secret = await crypto.subtle.importKey("raw", encoder.encode(key), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const signed = new Uint8Array(await crypto.subtle.sign("HMAC", secret, encoder.encode(`${resource}\n${expiry}`)));
  return `SharedAccessSignature sr=${resource}&sig=${encodeURIComponent(base64(signed))}&se=${expiry}&skn=${encodeURIComponent(name)}`;
}
