// Signs in, visits a server on another port, and replays all that it got. Usage: node other_port.mjs CHROMIUM URL RUN

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { createRequire } from "node:module";

const [executablePath, url, run] = process.argv.slice(2);
const { origin } = new URL(url);
const received = [];
const other = createServer((request, response) => {
  received.push({ path: request.url, headers: request.headers });
  response.end("Another server");
}).listen(0, "127.0.0.1");
await once(other, "listening");

const browser = await createRequire(import.meta.url)("playwright-core").chromium.launch({ executablePath });
try {
  const context = await browser.newContext();
  const page = await context.newPage();
  page.setDefaultTimeout(60000);
  await page.goto(url);
  await page.locator("#waiting a").click();
  await page.locator("#plan").waitFor();
  assert.equal(page.url(), `${origin}/runs/${run}`);

  const otherOrigin = `http://127.0.0.1:${other.address().port}`;
  await page.evaluate((address) => (location.href = address), otherOrigin);
  await page.waitForURL(otherOrigin);
  await page.goto(`${otherOrigin}/runs/${run}`);
  assert.deepEqual(await page.evaluate(() => [localStorage.length, sessionStorage.length, document.cookie]), [0, 0, ""]);
  assert.ok(received.length >= 2);
  for (const { path, headers } of received) {
    const { cookie = "", authorization = "", referer = "" } = headers;
    const [response] = await once(get(origin + path, { headers: { cookie, authorization, referer } }), "response");
    response.resume();
    assert.equal(response.statusCode, 401);
  }

  // The person is still signed in: in a new tab, after a reload, with the filter, and going back.
  const tab = await context.newPage();
  await tab.goto(`${origin}/runs/${run}`);
  await tab.locator("#plan").waitFor();
  await tab.reload();
  await tab.locator("#plan").waitFor();
  await tab.getByRole("link", { name: "Runs", exact: true }).click();
  await tab.locator("[name=q]").fill("nothing like it");
  await tab.keyboard.press("Enter");
  await tab.locator("#waiting").waitFor({ state: "detached" });
  await tab.goBack();
  await tab.locator("#waiting").waitFor();
  await tab.goBack();
  await tab.locator("#plan").waitFor();
} finally {
  await browser.close();
  other.close();
}
