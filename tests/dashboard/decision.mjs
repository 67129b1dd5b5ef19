// Decides on a plan and on a finding at a phone's width, by keyboard alone. Usage: node decision.mjs CHROMIUM URL RUN

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const [executablePath, url, run] = process.argv.slice(2);
const { origin } = new URL(url);

const browser = await require("playwright-core").chromium.launch({ executablePath });
const context = await browser.newContext({ viewport: { width: 360, height: 740 } });
const [page, elsewhere] = [await context.newPage(), await context.newPage()];
context.setDefaultTimeout(60000);
const focusedText = () => page.evaluate(() => document.activeElement.id || document.activeElement.textContent.trim().slice(0, 50));

async function tabTo(name) {
  for (let presses = 0; presses < 100 && !(await focusedText()).startsWith(name); presses++) await page.keyboard.press("Tab");
  assert.ok((await focusedText()).startsWith(name), `Tab never reaches ${name}`);
}

async function press(name) {
  await tabTo(name);
  await page.keyboard.press("Enter");
}

async function assertFits() {
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${page.url()} overflows`);
}

try {
  await page.goto(url);
  await page.locator("#waiting").waitFor();
  await assertFits();
  await page.goto(`${origin}/runs/${run}`);
  await page.locator("#plan svg text", { hasText: "state" }).waitFor();
  assert.match(await page.locator("#task").innerText(), /the very last word/);
  await assertFits();

  // W1 and W6: the plan is revised from elsewhere while a remark is being typed.
  await tabTo("feedback");
  await page.keyboard.type("Half a thought");
  await elsewhere.goto(`${origin}/runs/${run}`);
  await elsewhere.locator("#feedback").fill("Another way");
  await elsewhere.getByRole("button", { name: "Send back" }).click();
  await page.locator("#plan-changes", { hasText: "+ Step: Second way" }).waitFor();
  await elsewhere.close();
  assert.equal(await page.locator("#feedback").inputValue(), "Half a thought");
  assert.equal(await focusedText(), "feedback");
  await press("Approve the plan, version 2");
  await page.locator("#notice", { hasText: "has moved on" }).waitFor();
  await page.locator("#approve:not([aria-busy])").waitFor();
  assert.equal(await page.locator("#plan .badge.waiting").count(), 1);
  await page.keyboard.press("Enter");

  // W5: the run ends at its limit of tokens.
  await page.locator("#limit").waitFor();
  await assertFits();
  await tabTo("limit");
  await page.keyboard.type("300,000\n");

  // W2: both rounds' edits, with the finding at its line.
  await page.locator("#change .added + .annotation", { hasText: "The plan does not name this file" }).waitFor();
  assert.match(await page.locator("#change").innerText(), /return a \+ b/);
  assert.equal(await page.locator("#evidence, #decision").count(), 2);
  await assertFits();
  await press("Last");
  await page.locator("#change", { hasText: "line 3500" }).waitFor();
  await press("Accept it as it is");
  await page.locator("main .badge.delivered").waitFor();

  for (const name of ["Timeline", "Steps", "Rounds", "Charts", "Evals"]) {
    await press(name);
    await page.locator("[aria-current]", { hasText: name }).waitFor();
    assert.equal(await focusedText(), name);
    await assertFits();
  }
  await page.locator("main", { hasText: "no gates" }).waitFor();
} finally {
  await browser.close();
}
