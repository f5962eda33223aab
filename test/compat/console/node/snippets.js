// Prints, as JSON, what the page "Connect" shows for each client.
const { given, launch, openTab, visit, sees, fill, signIn } = require("./browser.js");

async function main() {
  const browser = await launch();
  const { page } = await openTab(browser);
  if (given.root) {
    await signIn(page, { "Connection string": given.root });
    await sees(page, "The last 15 minutes");
  }
  await visit(page, "default/connect");
  if (given.root) {
    await fill(page, { "Fill in the key of": "RootManageSharedAccessKey", "CA file": given.ca });
    await sees(page, "Keep it secret");
  }
  const command = await page.getByLabel("command", { exact: true }).textContent();
  const snippets = [];
  for (const option of await page.getByLabel("Client").locator("option").all()) {
    const client = (await option.getAttribute("value")) ?? "";
    await fill(page, { Client: client });
    snippets.push({ client, export: command, code: await page.getByLabel("code", { exact: true }).textContent() });
  }
  console.log(JSON.stringify(snippets));
  await browser.close();
}

main();
