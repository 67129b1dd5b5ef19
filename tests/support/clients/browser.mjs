// Uses the chat page in Chromium. Usage: node browser.mjs CHROMIUM SCENE URL

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const { chromium } = createRequire(import.meta.url)("playwright-core");
const [executablePath, scene, url] = process.argv.slice(2);

async function ask(page, text) {
  await page.keyboard.type(text);
  await page.keyboard.press("Enter");
}

const scenes = {
  async keyboard(page) {
    await ask(page, "How large is the tank?");
    const source = page.getByRole("link", { name: "The tank" });
    assert.equal(await source.getAttribute("href"), "https://help.example/tank");
    await page.getByRole("button", { name: "Not helpful" }).waitFor();
    assert.equal(await page.locator(".text").innerText(), "It holds 2.5 litres[1].");
    await page.keyboard.press("Shift+Tab");
    await page.keyboard.press("Space");
    await page.getByRole("button", { name: "Not helpful", pressed: true }).waitFor();
    await page.reload();
    await page.getByRole("button", { name: "Not helpful", pressed: true }).waitFor();
    await ask(page, "Are you sure?");
    await source.nth(1).waitFor();
    await page.getByRole("button", { name: "New conversation" }).click();
    assert.equal(await page.getByRole("log").innerText(), "");
  },

  async markup(page) {
    await ask(page, "<img src=x onerror=alert(1)>");
    await page.getByRole("button", { name: "Not helpful" }).waitFor();
    const shown = await page.locator("body").innerText();
    for (const text of ["<img src=x", "<script>alert(2)</script>", "<b>Odd</b>", "(javascript:alert(3))", "<i>Help</i>"]) {
      assert.ok(shown.includes(text), `${text} is not in: ${shown}`);
    }
    assert.equal(await page.locator("body :is(img, script, b, i)").count(), 0);
    assert.deepEqual(await page.getByRole("link").allInnerTexts(), ["https://a.example/x.png"]);
    assert.deepEqual(await page.locator(".text li strong").allInnerTexts(), ["one", "two"]);
    assert.deepEqual(await page.getByRole("cell").allInnerTexts(), ["<hr>", "2"]);
  },

  async interruptions(page) {
    await ask(page, "Hello");
    await page.getByRole("alert").getByRole("button", { name: "Try again" }).click();
    await page.getByText("aaa aab aac").waitFor();
    await page.getByRole("button", { name: "Stop" }).click();
    await page.getByRole("button", { name: "Send" }).waitFor();
    assert.equal(await page.getByRole("alert").count(), 0);
  },

  async widget(page) {
    await page.setViewportSize({ width: 360, height: 640 });
    await page.getByRole("button", { name: "Help" }).press("Enter");
    const frame = page.frameLocator("iframe");
    await frame.locator("textarea:focus").waitFor();
    await ask(page, `How large is the tank? ${"x".repeat(100)}`);
    await frame.getByRole("link", { name: "The tank" }).waitFor();
    assert.equal(await frame.locator("main").evaluate((main) => main.scrollWidth), 360);
    const send = await frame.getByRole("button", { name: "Send" }).boundingBox();
    assert.ok(send.y + send.height <= 640 && send.height >= 44);
    await page.keyboard.press("Escape");
    await page.locator("button:focus[aria-expanded=false]").waitFor();
  },
};

const browser = await chromium.launch({ executablePath });
try {
  const [page, faults] = [await browser.newPage(), []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  await page.goto(url);
  await scenes[scene](page);
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
