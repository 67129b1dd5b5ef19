// Drives a site with the widget while the back/forward cache is on.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

// This runs in the chat's frame, and does what the site's page tells it to.
function obeyTheSite() {
  addEventListener("message", ({ data, ports }) => {
    if (!ports.length || document.readyState !== "complete") return;
    if (data.fill) document.querySelector("#question").value = data.fill;
    if (data.click) document.querySelector(data.click).click();
    const text = document.querySelector("#messages").innerText.replace(/\s+/g, " ").trim();
    ports[0].postMessage({ text, isIdle: document.querySelector("#stop").hidden });
  });
}

// Playwright loses track of a page that comes back from the back/forward cache, so this uses Chromium's protocol.
export async function siteWithCache(page) {
  await page.addInitScript(obeyTheSite);
  await page.reload();
  const session = await page.context().newCDPSession(page);
  const WIDGET = `document.querySelector("pawlwork-chat").shadowRoot`;

  async function evaluate(expression) {
    const { result } = await session.send("Runtime.evaluate", { expression, awaitPromise: true, returnByValue: true });
    return result.subtype === "error" ? undefined : result.value;
  }

  async function until(expression, isGood = Boolean) {
    let value;
    for (const deadline = Date.now() + 30_000; Date.now() < deadline; await sleep(50)) {
      value = await evaluate(expression).catch(() => undefined);
      if (value && isGood(value)) return;
    }
    assert.fail(`${isGood} is not true of ${JSON.stringify(value)}, from ${expression}`);
  }

  const tellChat = (order, patience) => `new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => resolve(data);
    setTimeout(resolve, ${patience});
    ${WIDGET}.querySelector("iframe").contentWindow.postMessage(${JSON.stringify(order)}, "*", [port2]);
  })`;
  const shows = (pattern) => until(tellChat({}, 300), ({ text, isIdle }) => pattern.test(text) && isIdle);
  return {
    until,
    shows,
    tellChat: (order) => evaluate(tellChat(order, 30_000)),
    async openChat() {
      await until(`${WIDGET}.querySelector("[aria-expanded]").click(), true`);
      await until(`${WIDGET}.querySelector(".cover").hidden`);
      await shows(/^/);
    },
    async go(script, path) {
      await evaluate(`setTimeout(() => { ${script} })`);
      await until(`location.pathname === "${path}"`);
    },
  };
}
