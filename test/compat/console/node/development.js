// The console of a node with --dev. It has the topic "watched", which a group with markup in its names is reading.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const http = require("node:http");
const { given, suite, visit, press, sees, fill, submit, complete } = require("./browser.js");

const flow = suite();
const { origin, markup } = given;
const api = `${origin}/api/v1/namespaces/default`;

/** @param {string} path @param {unknown} [body] @returns {Promise<any>} */
async function call(path, body) {
  const response = await fetch(api + path, { method: body ? "POST" : "GET", body: JSON.stringify(body) });
  assert.ok(response.ok, `${path}: ${await response.clone().text()}`);
  return response.json();
}

/** @param {string} name @param {string[]} values */
async function topicWith(name, values) {
  await call("/topics", { name, partition_count: 1 });
  for (const text of values) await call(`/topics/${name}/events`, { value: { text } });
}

/** @param {import("playwright-core").Page} page */
const shownValues = (page) => page.locator(".event-value").allTextContents();

flow("it opens without signing in, and every page fits a phone", async (page) => {
  await page.goto(origin);
  await sees(page, "No alerts");
  await page.setViewportSize({ width: 375, height: 700 });
  for (const [place, text] of Object.entries({
    overview: "Furthest behind", topics: "1 topic,", "topics/watched": "three", "topics/watched/partitions": "node 1", "topics/watched/groups": "$Default",
    groups: "No AMQP readers", schemas: "No schemas", capture: "No topic is captured", connectors: "No connectors", access: "need a real key", connect: "SAS_KEY_VALUE",
    nodes: "It runs with --dev", namespaces: "operator's key", "topics/absent": /unknown topic|no such topic|does not exist/i, "nowhere/%zz": "nothing at this address",
  })) {
    await visit(page, `default/${place}`);
    await sees(page, text);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, place);
  }
  await page.setViewportSize({ width: 1280, height: 800 });
});

flow("a topic is created, written to, changed and deleted", async (page) => {
  await visit(page, "default/topics");
  await submit(page, "Create a topic", { Name: "no spaces" });
  await page.getByRole("dialog").getByRole("alert").waitFor();
  await press(page, "Cancel");
  await complete(page, "Create a topic", { Name: "orders", Partitions: "3", "Retention in hours": "48" });
  await sees(page, "3 partitions · 1 copy · 0 B · kept 2 d");
  await sees(page, "This topic holds no events");

  await complete(page, "Send an event", { Key: "alice", Value: "3 apples", Headers: "\ntrace: a:b \n" });
  await sees(page, "3 apples");
  const [event] = (await call("/topics/orders/events/search", {})).events;
  assert.deepEqual([event.key, event.headers], [{ text: "alice" }, [{ name: "trace", value: { text: "a:b" } }]]);

  await page.getByRole("link", { name: "Settings" }).click();
  await complete(page, "Change retention.bytes", { Value: "9007199254740993" });
  await sees(page.getByRole("row", { name: "retention.bytes" }), "9007199254740993");
  await page.getByRole("link", { name: "Partitions" }).click();
  await complete(page, "Add partitions", { "New total": "4" });
  await sees(page, "4 partitions");

  await submit(page, "Delete", { "Type orders to confirm": "order" });
  await sees(page, "That is not the topic's name");
  await press(page, "Cancel");
  await complete(page, "Delete", { "Type orders to confirm": "orders" });
  await sees(page, "1 topic,");
});

flow("events are paged, searched, and found by offset and time", async (page) => {
  await topicWith("paged", Array.from({ length: 60 }, (_, i) => `event ${i}`));
  await visit(page, "default/topics/paged");
  await press(page, "Older events");
  await sees(page, "60 events. There are no more.");
  assert.deepEqual(await shownValues(page), Array.from({ length: 60 }, (_, i) => `event ${59 - i}`));

  await fill(page, { Search: "EVENT 5" });
  await page.keyboard.press("Enter");
  await sees(page, "11 found in 60 events");
  await fill(page, { Search: "", Start: "offset", Offset: " 58 " });
  await press(page, "Show");
  await page.reload();
  await sees(page, "2 events. There are no more.");
  assert.deepEqual(await shownValues(page), ["event 58", "event 59"]);
  await fill(page, { Offset: "1.5" });
  await press(page, "Show");
  await sees(page, "An offset is a whole number");

  // The tab's clock is five and a half hours ahead of UTC.
  const local = (/** @type {number} */ minutes) => new Date(Date.now() + (330 + minutes) * 60_000).toISOString().slice(0, 16);
  await fill(page, { Start: "time", Time: local(2) });
  await press(page, "Show");
  await sees(page, "No events from there on");
  await fill(page, { Time: local(-5) });
  await press(page, "Show");
  await sees(page, "50 events so far");
});

flow("the live tail shows new events, and outlasts a node that does not answer", async (page) => {
  await topicWith("tailed", ["before"]);
  await visit(page, "default/topics/tailed");
  await press(page, "Live");
  await sees(page, "before");
  await page.route("**/events/search", (route) => route.abort());
  await sees(page, "The node does not answer");
  await call("/topics/tailed/events", { value: { text: "meanwhile" } });
  await page.unrouteAll();
  await sees(page, "meanwhile");
  assert.deepEqual(await shownValues(page), ["meanwhile", "before"]);
  assert.equal(await page.getByRole("alert").count(), 0);
  await page.getByText("meanwhile").click();
  await sees(page, "Paused while an event is open");
});

flow("hostile text stays text, and big numbers stay exact", async (page) => {
  const json = `{"id":18446744073709551615,"id":1.10,${JSON.stringify(markup)}:[${JSON.stringify(markup)},{ },1e400]}`;
  await topicWith("hostile", [json, "[".repeat(20_000) + "]".repeat(20_000), "\u202e\u0000 reversed", "x".repeat(500_000)]);
  await call("/topics/hostile/events", { value: { base64: "/wA8Yj4=" } });
  await call("/topics/hostile/events", { key: { text: markup }, value: { text: markup }, headers: [{ name: markup, value: { text: markup } }] });
  await visit(page, "default/topics/hostile");
  await sees(page, "6 events.");
  for (const row of await page.locator("summary").all()) await row.click();
  await page.locator(".detail").nth(5).waitFor();
  assert.equal(await page.getByText(markup, { exact: true }).count(), 6);
  await sees(page, /ff 00 3c 62 3e +\.\.<b>/);
  const laidOut = await page.locator(".detail pre").last().textContent();
  assert.equal(laidOut, `{\n  "id": 18446744073709551615,\n  "id": 1.10,\n  ${JSON.stringify(markup)}: [\n    ${JSON.stringify(markup)},\n    {},\n    1e400\n  ]\n}`);
  assert.equal(await page.locator("main img, main script, main b").count(), 0);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 1280);

  const other = await page.context().newPage();
  await other.goto(`${origin}/console/`);
  await assert.rejects(other.evaluate(() => (document.body.innerHTML = "<b>")), /TrustedHTML/);
  await other.close();
});

flow("an offset of 64 bits travels exactly", async (page) => {
  const asked = page.waitForRequest("**/events/search");
  // No test can write so many events.
  await page.route("**/events/search", (route) => route.fulfill({
    body: '{"events":[{"partition":0,"offset":9007199254740993,"timestamp":9223372036854775807,"key":{},"value":{},"headers":[],"bytes":0}],"end":"","scanned":1}',
  }));
  await visit(page, "default/topics/watched?from=offset&offset=9007199254740993");
  assert.match((await asked).postData() ?? "", /"offset":9007199254740993[,}]/);
  await sees(page.locator("summary"), "9007199254740993");
  await sees(page.locator("summary"), "9223372036854775807");
  await page.unrouteAll();
});

flow("a schema is registered, and its events are decoded and searched", async (page) => {
  const schema = (/** @type {string} */ type) => JSON.stringify({ type: "record", name: "Order", doc: markup, fields: [{ name: "amount", type }] });
  await visit(page, "default/schemas");
  await complete(page, "Register a schema", { Subject: "typed-value", Schema: schema("long") });
  await sees(page, "onerror=alert(1)");
  await submit(page, "New version", { Schema: schema("string") });
  await sees(page.getByRole("dialog"), /incompatible/i);

  await topicWith("typed", []);
  const { id } = await call("/schemas/typed-value/versions/1");
  const largestLong = Buffer.from([0, 0, 0, 0, id, 0xfe, ...Array(8).fill(0xff), 1]).toString("base64");
  await visit(page, "default/topics/typed?text=775807");
  await complete(page, "Send an event", { "The value is": "base64", Value: largestLong });
  await page.getByText('{"amount": 9223372036854775807}').click();
  await sees(page, "decoded by its schema");
});

flow("a group shows its members and lag, and an idle one is reset and deleted", async (page) => {
  await visit(page, "default/groups");
  await page.getByRole("region", { name: "Kafka groups" }).getByRole("link", { name: "watched" }).click();
  await page.getByRole("link", { name: "Consumer groups" }).click();
  await page.getByRole("region", { name: "Kafka groups" }).getByRole("cell", { name: "2", exact: true }).waitFor();
  await page.getByRole("link", { name: `active${markup}` }).click();
  await sees(page.getByRole("region", { name: "Members" }), markup);
  await page.getByRole("button", { name: "Reset offsets" }).click({ force: true });
  await sees(page.getByRole("status"), "Stop the group's consumers first");
  await page.getByTitle("Show the unread events").click();
  await sees(page, "2 events. There are no more.");
  assert.deepEqual(await shownValues(page), ["two", "three"]);

  const name = `idle/../?#%+ ${markup}`;
  await call(`/groups/${encodeURIComponent(name)}/reset`, { topic: "watched", to: "latest" });
  await visit(page, "default/groups");
  await page.getByRole("link", { name }).click();
  await press(page, "Reset offsets");
  await sees(page, "reads 3 again");
  await fill(page, { "Move to": "offset", Offset: "2" });
  await sees(page, "reads 1 again");
  await press(page, "Reset");
  await sees(page, "Moved the group in 1 partition.");
  assert.equal((await call(`/groups/${encodeURIComponent(name)}`)).partitions[0].committed, 2);
  await complete(page, "Delete", { [`Type ${name} to confirm`]: name });
  assert.equal((await call("/groups")).groups.length, 1);
});

flow("the keyboard is enough", async (page) => {
  await visit(page, "default/overview");
  await page.keyboard.press("Control+k");
  await page.keyboard.type("watch");
  await page.getByRole("option", { name: "watched" }).waitFor();
  await page.keyboard.press("Enter");
  await sees(page, "3 events.");
  for (const key of ["/", "Tab", "Tab", "Tab", "Tab", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await sees(page.locator("details[open] .detail"), /^two$/);
});

flow("the theme follows the system until one is chosen", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await visit(page, "default/capture");
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await fill(page, { Theme: "light" });
  await visit(page, "default/capture");
  assert.equal(await background(), light);
});

flow("a group that falls behind raises an alert, and its lag is drawn", async (page) => {
  await topicWith("flooded", []);
  for (const group of ["slow", "slower"]) await call(`/groups/${group}/reset`, { topic: "flooded", to: "latest" });
  const batch = { method: "POST", headers: { "Content-Type": "application/vnd.microsoft.servicebus.json" }, body: JSON.stringify(Array(50_001).fill({ Body: "" })) };
  for (const _ of [1, 2]) assert.equal((await fetch(`${origin}/flooded/messages`, batch)).status, 201);
  await visit(page, "default/overview");
  await sees(page, "2 alerts firing");
  await press(page, "and 1 more");
  await page.getByRole("dialog").getByRole("link", { name: "See the group" }).last().click();
  await sees(page.locator(".tiles"), "100,002");
  await sees(page.getByRole("region", { name: "Lag in events" }), "Unread 100K");
});

flow("another origin can neither write, read nor frame", async (page) => {
  const elsewhere = http.createServer((_, response) => response.setHeader("Content-Type", "text/html").end('<link rel="icon" href="data:,"><body>')).listen(0, "127.0.0.1").unref();
  await once(elsewhere, "listening");
  await topicWith("target", []);
  const { port } = /** @type {import("node:net").AddressInfo} */ (elsewhere.address());
  const other = await page.context().newPage();
  /** @type {[string, unknown][]} */
  const writes = [
    [`${api}/topics`, { name: "forged" }], [`${api}/topics/target/events`, {}], [`${api}/groups/forged/reset`, { topic: "target", to: "latest" }],
    [`${api}/schemas/forged/versions`, { type: "AVRO", schema: '"int"' }], [`${origin}/registry/subjects/forged/versions`, { schema: '"int"' }],
    [`${origin}/target/messages`, {}], [`${origin}/bridge/topics/target`, { records: [{ value: 1 }] }],
  ];
  // To a browser, the first is the same site and the second another.
  for (const host of ["127.0.0.1", "localhost"]) {
    await other.goto(`http://${host}:${port}/`);
    const network = await other.context().newCDPSession(other);
    await network.send("Network.enable");
    for (const [url, body] of writes) {
      // A browser hides such an answer from all but its own tools.
      const answered = new Promise((resolve) => network.once("Network.responseReceivedExtraInfo", ({ statusCode }) => resolve(statusCode)));
      await other.evaluate(([url, body]) => fetch(url, { method: "POST", mode: "no-cors", body }).then(() => {}, () => {}), [url, JSON.stringify(body)]);
      assert.match(String(await answered), /^40[13]$/, url);
    }
    for (const method of ["GET", "DELETE"]) {
      await assert.rejects(other.evaluate(([url, method]) => fetch(url, { method }), [`${api}/topics/target`, method]), /Failed to fetch/);
    }
  }
  const refused = other.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await other.evaluate((src) => document.body.append(Object.assign(document.createElement("iframe"), { src })), `${origin}/console/`);
  await refused;
  await other.close();
  assert.deepEqual((await call("/topics/target/events/search", {})).events, []);
  assert.doesNotMatch(JSON.stringify(await Promise.all(["/topics", "/groups", "/schemas"].map((path) => call(path)))), /forged/);
});
