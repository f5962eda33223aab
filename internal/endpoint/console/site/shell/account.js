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
  const asClient = async () => [String((await api.get("/session")).namespace)];
  const asOperator = async () => namesOf((await api.get("/namespaces")).namespaces);
  const anonymous = authorization() === "";
  // The likelier goes first, since a wrong guess is a failed login in the audit log.
  const [first, second] = /&skn=operator(&|$)/.test(authorization()) ? [asOperator, asClient] : [asClient, asOperator];
  const namespaces = await first().catch((error) => {
    if (anonymous || !(error instanceof Failure) || ![401, 403].includes(error.status)) throw error;
    return second().catch(() => Promise.reject(error));
  });
  const { subject, operator } = await api.get(path`/namespaces/${namespaces[0]}/permissions`);
  // An operator's token may have a role in a namespace as well.
  return { operator, anonymous, namespaces: operator ? await asOperator() : namespaces, name: anonymous ? "Development node, no sign-in" : subject };
}

/** @param {Api.Namespace[]} namespaces */
export function namesOf(namespaces) {
  return namespaces.map(({ name }) => name).sort((a, b) => Number(b === "default") - Number(a === "default"));
}
