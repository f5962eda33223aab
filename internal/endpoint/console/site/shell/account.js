import { Client, Failure, path } from "../lib/api.js";
import { authorization } from "../lib/credential.js";

/**
 * @typedef {object} Account
 * @property {string} name
 * @property {boolean} anonymous
 * @property {boolean} operator
 * @property {string[]} namespaces are those that it may enter, the one to begin in first
 */

/** Asks the node whom the credential stands for. @returns {Promise<Account>} */
export async function identify() {
  const api = new Client("/api/v1");
  const asClient = async () => ({ operator: false, namespaces: [String((await api.get("/session")).namespace)] });
  const asOperator = async () => ({ operator: true, namespaces: namesOf((await api.get("/namespaces")).namespaces) });
  const anonymous = authorization() === "";
  // The likelier goes first, since a wrong guess is a failed login in the audit log.
  const [first, second] = /&skn=operator(&|$)/.test(authorization()) ? [asOperator, asClient] : [asClient, asOperator];
  const kind = await first().catch((error) => {
    if (anonymous || !(error instanceof Failure) || error.status !== 401) throw error;
    return second().catch(() => Promise.reject(error));
  });
  const { subject } = await api.get(path`/namespaces/${kind.namespaces[0]}/permissions`);
  return { ...kind, anonymous, name: anonymous ? "Development node, no sign-in" : subject };
}

/** @param {Api.Namespace[]} namespaces */
export function namesOf(namespaces) {
  return namespaces.map(({ name }) => name).sort((a, b) => Number(b === "default") - Number(a === "default"));
}
