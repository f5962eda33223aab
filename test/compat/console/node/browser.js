// What the browser tests share. The Go test that starts one gives it its settings.
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

/** @type {Record<string, string>} */
const given = JSON.parse(process.env.GIVEN ?? "{}");

const launch = () => chromium.launch({
  executablePath: given.chromium,
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});

/**
 * Opens a tab that notes what no page may do: throw, break its policy, open a dialog, or call another host.
 * @param {import("playwright-core").Browser} browser
 */
async function openTab(browser) {
  const context = await browser.newContext({ ignoreHTTPSErrors: true, timezoneId: "Asia/Kolkata", viewport: { width: 1280, height: 800 } });
  const page = await context.newPage();
  page.setDefaultTimeout(20_000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("console", (message) => message.type() === "error" && !message.text().startsWith("Failed to load resource") && faults.push(message.text()));
  page.on("dialog", (dialog) => dialog.dismiss().then(() => faults.push(`a dialog said ${dialog.message()}`)));
  page.on("request", (request) => request.url().startsWith(`${given.origin}/`) || faults.push(`it asked for ${request.url()}`));
  return { page, faults };
}

/** Returns a function that declares tests, which share one tab and run in order. */
function suite() {
  const { after, test } = require("node:test");
  const browser = launch();
  const tab = browser.then(openTab);
  after(async () => (await browser).close());
  return (/** @type {string} */ name, /** @type {(page: Page) => Promise<unknown>} */ flow) => test(name, async () => {
    const { page, faults } = await tab;
    try {
      await flow(page);
    } catch (error) {
      throw new Error(`${error instanceof Error ? error.stack : error}\n${faults.splice(0).join("\n")}\nThe page at ${page.url()} shows:\n${(await page.innerText("body")).slice(0, 1500)}`);
    }
    assert.deepEqual(faults.splice(0), []);
  });
}

/** Waits until the page before has gone. @param {Page} page @param {string} place is the address after # */
async function visit(page, place) {
  const address = `${given.origin}/console/#/${place}`;
  const former = await page.$("main > *");
  await (page.url() === address ? page.reload() : page.goto(address));
  await former?.waitForElementState("hidden").catch(() => "A new document has no former page.");
  await page.locator("h1").waitFor();
}

/** @param {Page | Locator} within @param {string} name */
const press = (within, name) => within.getByRole("button", { name, exact: true }).click();

/** @param {Page | Locator} within @param {string | RegExp} text */
const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** Fills in fields by their labels. @param {Page | Locator} within @param {Record<string, string>} values */
async function fill(within, values) {
  for (const [label, value] of Object.entries(values)) {
    const control = within.getByLabel(label, { exact: true });
    await ((await control.evaluate((element) => element.tagName)) === "SELECT" ? control.selectOption(value) : control.fill(value));
  }
}

/** Fills in the dialog that a button opens, and submits it. @param {Page} page @param {string} opener @param {Record<string, string>} values */
async function submit(page, opener, values) {
  await press(page, opener);
  const dialog = page.locator("dialog").last();
  await fill(dialog, values);
  await dialog.locator("footer button").last().click();
}

/** Waits for the dialog to close. @param {Page} page @param {string} opener @param {Record<string, string>} values */
async function complete(page, opener, values) {
  await submit(page, opener, values);
  await page.locator("dialog").waitFor({ state: "detached" });
}

/** @param {Page} page @param {Record<string, string>} values */
async function signIn(page, values) {
  await page.goto(`${given.origin}/console/`);
  await page.locator("h1").waitFor();
  if (await page.locator(".side").isVisible()) await page.getByRole("button", { name: /^Sign (in|out)$/ }).click();
  await fill(page, values);
  await press(page, "Sign in");
}

module.exports = { given, launch, openTab, suite, visit, press, sees, fill, submit, complete, signIn };
