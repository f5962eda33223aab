import { access } from "../pages/access.js";
import { capture } from "../pages/capture.js";
import { connect } from "../pages/connect.js";
import { connector } from "../pages/connector.js";
import { connectors } from "../pages/connectors.js";
import { group } from "../pages/group.js";
import { groups } from "../pages/groups.js";
import { namespaces } from "../pages/namespaces.js";
import { nodes } from "../pages/nodes.js";
import { overview } from "../pages/overview.js";
import { schemas } from "../pages/schemas.js";
import { subject } from "../pages/subject.js";
import { topic } from "../pages/topic.js";
import { topics } from "../pages/topics.js";

/** @typedef {(view: import("../lib/view.js").View) => import("../lib/dom.js").Content} Page */
/**
 * @typedef {object} Section
 * @property {string} path @property {string} title @property {string} icon is an SVG path in a square of 16
 * @property {Page} list @property {Page} [item] is the page of one thing in the list
 * @property {"topic" | "group"} [resource] is the kind of that thing, if rights depend on it
 * @property {boolean} [cluster] says that it is about no namespace
 */

/** @type {Section[]} */
export const sections = [
  { path: "overview", title: "Overview", list: overview, icon: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3" },
  { path: "topics", title: "Topics", list: topics, item: topic, resource: "topic", icon: "M2 3.5h12M2 8h8M2 12.5h10" },
  { path: "groups", title: "Groups", list: groups, item: group, resource: "group", icon: "M1.5 8h5m0 0 3-4.5h5M6.5 8h8m-8 0 3 4.5h5" },
  { path: "schemas", title: "Schemas", list: schemas, item: subject, icon: "M6 2.5c-4 0 0 5.5-4 5.5 4 0 0 5.5 4 5.5m4-11c4 0 0 5.5 4 5.5-4 0 0 5.5-4 5.5" },
  { path: "capture", title: "Capture", list: capture, icon: "M2 3h12v3H2zm1 3v7h10V6M6.5 9h3" },
  { path: "connectors", title: "Connectors", list: connectors, item: connector, icon: "M2 5h11m-3-3 3 3-3 3m4 3H3m3-3-3 3 3 3" },
  { path: "access", title: "Keys and roles", list: access, icon: "M8 10.5a3 3 0 1 1-6 0 3 3 0 0 1 6 0m-.8-2.2L13 2.5m-2 2 2 2" },
  { path: "connect", title: "Connect", list: connect, icon: "M6 2v3m4-3v3M4 5h8v2a4 4 0 0 1-8 0zm4 6v3" },
  { path: "nodes", title: "Nodes", list: nodes, cluster: true, icon: "M2 2.5h12V7H2zM2 9h12v4.5H2zm2.5-4.2h1m-1 6.4h1" },
  { path: "namespaces", title: "Namespaces", list: namespaces, cluster: true, icon: "M2.5 2.5H7V7H2.5zM9 2.5h4.5V7H9zM2.5 9H7v4.5H2.5zM9 9h4.5v4.5H9z" },
];

/** Reads an address of the form #/namespace/section/item/tab?query. */
export function currentPlace() {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  // Unlike decodeURIComponent, this takes a broken escape as it is.
  const decode = (/** @type {string} */ part) => new URLSearchParams(`=${part.replace(/[+&]/g, encodeURIComponent)}`).get("") ?? "";
  const [namespace, section, ...parts] = path.split("/").map(decode);
  return { namespace, section: section || "overview", parts, query: new URLSearchParams(query) };
}
