// The console of a node with --dev, a mirror, and the topic "orders", whose first event the endpoint at given.hook refuses.
const assert = require("node:assert/strict");
const { given, suite, visit, press, sees, fill, complete, signIn } = require("./browser.js");

const flow = suite();

/** @param {import("playwright-core").Page} page @param {string} group */
const unfold = (page, group) => page.locator("summary", { hasText: group }).click();

flow("a connector's settings are checked at their fields, and its failure is shown and mended", async (page) => {
  await visit(page, "default/connectors");
  await sees(page, "No connectors");
  await sees(page.getByRole("row", { name: "from-afar" }), "Running");

  await press(page, "Create a connector");
  const dialog = page.getByRole("dialog");
  await fill(dialog, { Name: "<b>hook", Class: "HttpSink", topics: "orders", url: "https://hooks.test/in" });
  await unfold(page, "Connector");
  await unfold(page, "Transforms");
  await fill(dialog, { "secret.headers.*": "Authorization: Bearer hush-hush\n", "transform.filter": "valeu != null" });
  await press(dialog, "Create");
  await sees(dialog.getByRole("alert"), "2 errors");
  await sees(dialog, "--allow-host default=hooks.test:443");
  await sees(dialog, "undeclared reference to 'valeu'");
  assert.equal(await page.locator(":focus").inputValue(), "https://hooks.test/in");
  await fill(dialog, { url: given.hook, "transform.filter": "" });
  await press(dialog, "Create");

  await sees(page.getByRole("alert"), /Task 0 has failed.*422.*<img src=x/);
  await sees(page, "[hidden]");
  assert.ok(!(await page.content()).includes("hush-hush"));
  await visit(page, "default/connectors");
  await sees(page.getByRole("row", { name: "<b>hook" }), "Failed");
  await sees(page.getByRole("row", { name: "<b>hook" }), "422");

  await page.getByRole("link", { name: "<b>hook" }).click();
  await press(page, "Change");
  await unfold(page, "Transforms");
  await fill(dialog, { "transform.filter": 'value != "bad"' });
  await press(dialog, "Save");
  await dialog.waitFor({ state: "detached" });
  await sees(page.getByRole("region", { name: "Tasks" }), "Running");
});

flow("it is paused, resumed, restarted and deleted", async (page) => {
  const tasks = page.getByRole("region", { name: "Tasks" });
  await sees(page.getByRole("region", { name: "Offsets" }), /kafka_offset 2/);
  await press(page, "Pause");
  await sees(tasks, "Paused");
  await press(page, "Resume");
  await sees(tasks, "Running");
  const restarted = page.waitForResponse(/\/restart\?/);
  await press(page, "Restart");
  assert.equal((await restarted).status(), 202);

  await page.setViewportSize({ width: 375, height: 700 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  await page.setViewportSize({ width: 1280, height: 800 });
  await complete(page, "Delete", { "Type <b>hook to confirm": "<b>hook" });
  await sees(page, "No connectors");
});

flow("a file connector takes a real credential", async (page) => {
  await visit(page, "default/connectors");
  await press(page, "Create a connector");
  await fill(page.getByRole("dialog"), { Class: "FileStreamSource" });
  await sees(page.getByRole("dialog"), "Not with this credential");
  await press(page, "Cancel");

  await signIn(page, { "Connection string": given.root });
  await sees(page, "The last 15 minutes");
  await visit(page, "default/connectors");
  await complete(page, "Create a connector", { Name: "logs", Class: "FileStreamSource", file: given.file, topic: "logs" });
  await sees(page.getByRole("region", { name: "Offsets" }), /position 8/);
});
