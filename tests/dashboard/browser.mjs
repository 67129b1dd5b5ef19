// Approves a plan in Chromium, watches the run to its end, and audits every page. Usage: node browser.mjs CHROMIUM URL

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const [executablePath, url] = process.argv.slice(2);
const { origin } = new URL(url);
const MARKUP = "<img src=x onerror=alert(1)>";

const browser = await require("playwright-core").chromium.launch({ executablePath });
const [page, faults] = [await browser.newPage(), []];
page.setDefaultTimeout(60000);

async function audit() {
  await page.evaluate(require("axe-core").source);
  await page.evaluate(() => document.querySelectorAll("details").forEach((details) => (details.open = true)));
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const { violations, passes } = await page.evaluate(() => axe.run({ preload: false }));
    assert.ok(passes.length);
    const serious = violations.filter((violation) => ["serious", "critical"].includes(violation.impact));
    assert.deepEqual(serious.map((violation) => `${page.url()} ${violation.id} ${violation.nodes[0].html}`), []);
  }
  assert.equal(await page.locator("main img, main script").count(), 0);
}

try {
  await page.goto(origin);
  await audit();
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("request", (request) => request.url().startsWith(origin) || faults.push(request.url()));
  await page.getByLabel("Token").fill(new URL(url).searchParams.get("token"));
  await page.keyboard.press("Enter");
  await page.locator("#waiting").waitFor();
  await audit();
  await page.locator("#waiting a").click();
  await page.locator("#plan svg text", { hasText: "<b>calc</b>" }).waitFor();
  assert.match(await page.locator("#workflow .current").textContent(), /agreement/);
  await page.getByLabel("Or say what should change").fill("Half a thought");
  await page.waitForResponse((response) => response.status() === 304);
  assert.equal(await page.getByLabel("Or say what should change").inputValue(), "Half a thought");
  await audit();

  await page.evaluate(() => (window.isTheSamePage = true));
  await page.getByRole("button", { name: "Approve the plan" }).click();
  await page.locator("#workflow .current.running").waitFor();
  await page.locator("#workflow .current.delivered").waitFor();
  assert.ok(await page.evaluate(() => window.isTheSamePage));
  await audit();

  for (const [name, text] of [
    ["Timeline", "waiting: approval"],
    ["Steps", `I think ${MARKUP}`],
    ["Rounds", "fixed"],
    ["Charts", "1 of 1 ended run"],
    ["Evals", "suite.toml"],
    ["suite.toml", "Wrong answer"],
    ["Knowledge gaps", "There are none"],
  ]) {
    await page.getByRole("link", { name, exact: true }).click();
    await page.locator("main", { hasText: text }).waitFor();
    await audit();
  }
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
