// The console of a node without --dev. It has the topics "orders" and "secrets", and the user alice may read the first.
const assert = require("node:assert/strict");
const { given, suite, visit, press, sees, fill, complete, signIn } = require("./browser.js");

const flow = suite();

/** @param {import("playwright-core").Page} page @param {Record<string, string>} values */
async function enter(page, values) {
  await signIn(page, values);
  await sees(page, "The last 15 minutes");
}

/** @param {string} connectionString */
const keyOf = (connectionString) => /SharedAccessKey=([^;]+)/.exec(connectionString)?.[1] ?? assert.fail(connectionString);

flow("a wrong credential is refused with the reason", async (page) => {
  await signIn(page, { "Connection string": given.root.replace(keyOf(given.root), "wrong") });
  await sees(page.getByRole("alert"), "Authentication failed");
  await signIn(page, { "Connection string": "nonsense" });
  await sees(page.getByRole("alert"), "Key=Value");
});

flow("a connection string's key is neither sent nor kept", async (page) => {
  const asked = page.waitForRequest("**/alerts");
  await enter(page, { "Connection string": `\uFEFF "${given.root.replace("SharedAccessKeyName", "sharedaccesskeyname")};" ` });
  const { authorization } = await (await asked).allHeaders();
  assert.match(authorization, /^SharedAccessSignature /);
  const kept = await page.evaluate(() => decodeURIComponent(JSON.stringify([sessionStorage, localStorage, document.cookie])));
  assert.ok(!kept.includes(keyOf(given.root)), kept);
  await page.reload();
  await sees(page, "No alerts");
  await press(page, "Sign out");
  await page.reload();
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
});

flow("a rule's key may do what its rights say, until the rule is deleted", async (page) => {
  await enter(page, { "Connection string": given.root });
  await visit(page, "default/topics/orders/keys");
  await press(page, "Create a rule");
  await fill(page, { Name: "till" });
  await page.getByLabel("Send").check();
  await press(page, "Create");
  await press(page, "Keys of till");
  const primary = page.getByRole("region", { name: "primary" });
  await sees(primary, "SharedAccessKey=•");
  await press(primary, "Reveal");
  const till = await primary.locator("pre").innerText();
  await press(page, "Close");

  const other = await page.context().newPage();
  await enter(other, { "Connection string": till });
  await sees(other, "Not with this credential");
  await visit(other, "default/topics");
  await sees(other, "1 topic,");
  await visit(other, "default/topics/orders");
  await sees(other, "it takes the Listen right");
  await complete(other, "Send an event", { Value: "from the till" });
  await other.getByRole("button", { name: "Delete" }).click({ force: true });
  await sees(other.getByRole("status"), "it takes the Manage right");

  await complete(page, "Delete till", { "Type till to confirm": "till" });
  await other.getByRole("link", { name: "Topics", exact: true }).dispatchEvent("click");
  await sees(other, "Sign in again");
  await other.close();
});

flow("capture is set up, and its files are listed", async (page) => {
  await enter(page, { "Connection string": given.root });
  await visit(page, "default/topics/orders/capture");
  await complete(page, "Set up capture", { "Seconds in a file": "1", "Begin at": "earliest" });
  await sees(page, /default\/orders\/0\/.*\.avro/);
  await visit(page, "default/capture");
  await sees(page.getByRole("row", { name: "orders" }), "Capturing");
});

flow("a user sees what the ACLs allow", async (page) => {
  await enter(page, { With: "user", User: "alice", Password: "pässword" });
  await visit(page, "default/topics/orders");
  await sees(page, "from the till");
  await visit(page, "default/topics/secrets");
  await sees(page, "no ACL allows");
});

flow("a token gets in once it has a role", async (page) => {
  await signIn(page, { With: "token", Token: given.token });
  await sees(page.getByRole("alert"), /role/);
  await enter(page, { "Connection string": given.root });
  await visit(page, "default/access");
  await complete(page, "Assign a role", { Assignee: "carol", Role: "Azure Event Hubs Data Receiver", Topic: "orders" });
  await sees(page.getByRole("row", { name: "carol" }), "orders");
  await enter(page, { With: "token", Token: `Bearer ${given.token} ` });
  await visit(page, "default/topics/orders");
  await sees(page, "from the till");
  assert.equal(await page.getByRole("button", { name: "Send an event" }).getAttribute("aria-disabled"), "true");
});

flow("the operator sees the nodes, and switches between namespaces", async (page) => {
  await enter(page, { "Connection string": given.operator });
  await visit(page, "default/nodes");
  await sees(page, "1 of 1");
  await visit(page, "default/namespaces");
  await complete(page, "Create a namespace", { Name: "shop", Tier: "Standard" });
  await sees(page.getByRole("row", { name: "shop" }), "Standard");

  await enter(page, { With: "token", Token: given.operatorToken });
  await visit(page, "default/topics");
  await sees(page, "2 topics,");
  await fill(page, { Namespace: "shop" });
  await sees(page, "No topics");
  await visit(page, "shop/namespaces");
  await complete(page, "Delete shop", { "Type shop to confirm": "shop" });
  await page.waitForURL(/default\/namespaces/);
});
