// Uses the chat page in Chromium. Usage: node browser.mjs CHROMIUM SCENE URL

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { siteWithCache } from "./site_with_cache.mjs";

const { chromium } = createRequire(import.meta.url)("playwright-core");
const [executablePath, scene, url] = process.argv.slice(2);

async function ask(page, text) {
  await page.keyboard.type(text);
  await page.keyboard.press("Enter");
}

const button = (within, name) => within.getByRole("button", { name, exact: true });
const PHONE = { viewport: { width: 360, height: 640 }, hasTouch: true };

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
    await page.getByRole("status").getByText("Stopped").waitFor();
    await page.getByText("aaa aab aac").waitFor();
    assert.equal(await page.getByRole("alert").count(), 0);
  },

  async widget(page) {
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

  async navigation(page) {
    const site = await siteWithCache(page);
    async function askAndWait(text) {
      await site.tellChat({ fill: text, click: "#send" });
      await site.shows(new RegExp(`About ${text}`));
      await site.until(`Object.values(sessionStorage).join().includes("About ${text}")`);
    }
    await site.openChat();
    await askAndWait("First?");
    await site.until(`document.title = "kept in memory"`);
    await site.go(`location = "cart.html"`, "/cart.html");
    await site.openChat();
    await askAndWait("Second?");
    await site.go("history.back()", "/");
    await site.until(`document.title === "kept in memory"`);
    await site.shows(/About First.*About Second/);
    await askAndWait("Third?");

    await site.tellChat({ fill: "Slow?", click: "#send" });
    await site.until(`Object.values(sessionStorage).join().includes("Slow?")`);
    await site.go("history.forward()", "/cart.html");
    await site.shows(/About Second.*About Third.*Slow\? The answer was interrupted\. Try again$/);
    await site.tellChat({ click: "#restart" });
    await site.until(`!Object.values(sessionStorage).join().includes("Slow?")`);
    await site.go("history.back()", "/");
    await site.shows(/^$/);
    await askAndWait("Fresh?");
    await site.go(`location = "index.html"`, "/index.html");
    await site.openChat();
    await site.shows(/^Fresh\? About Fresh\?$/);
  },

  async impatience(page) {
    await page.clock.install();
    const asked = [];
    page.on("request", (request) => request.url().endsWith("/api/chat") && asked.push(request.postDataJSON().messages.length));
    await page.getByRole("textbox").fill("Hi");
    const { x, y } = await button(page, "Send").boundingBox();
    await page.touchscreen.tap(x + 22, y + 22);
    await page.touchscreen.tap(x + 22, y + 22);
    await page.clock.fastForward(10_000);
    await page.getByRole("status").getByText("longer than usual").waitFor();
    await button(page, "Try again").tap();
    await button(page, "Stop").tap();
    await page.getByRole("status").getByText("Stopped").waitFor();
    await page.reload();
    await Promise.all([page.waitForRequest("**/api/chat"), button(page, "Try again").tap()]);
    assert.equal((await page.getByRole("log").innerText()).trim(), "Hi");
    assert.deepEqual(asked, [1, 1, 1]);
  },

  async unloadable(page) {
    const isChatPage = (address) => address.hostname === "127.0.0.1" && address.pathname === "/";
    const breakages = [
      [isChatPage, () => {}], // It never answers.
      [isChatPage, (route) => route.abort()],
      ["**/chat.js", (route) => route.abort()],
    ];
    await page.clock.install();
    for (const [address, handler] of breakages) {
      await page.reload();
      await page.unrouteAll();
      await page.route(address, handler);
      await button(page, "Help").tap();
      await button(page, "Close").tap();
      await page.getByRole("heading", { name: "Shop" }).tap();
      await button(page, "Help").tap();
      await page.clock.fastForward(20_000);
      await page.getByText("could not be loaded").waitFor();
      assert.equal(await page.getByRole("link", { name: "Talk to a person" }).getAttribute("href"), "https://help.example/contact");
    }
    await page.unrouteAll();
    await button(page, "Try again").tap();
    await button(page.frameLocator("iframe"), "Close").tap();
    await page.getByRole("heading", { name: "Shop" }).tap();
  },

  async failures(page) {
    await ask(page, "Hang");
    await button(page.getByRole("alert"), "Try again").waitFor();
    await ask(page, "Hi");
    for (const _ of ["content filter", "length"]) {
      await page.getByRole("alert").nth(1).getByText("Sorry").waitFor();
      assert.doesNotMatch(await page.getByRole("log").innerText(), /Half of/);
      await button(page, "Try again").tap();
    }
    await page.route("**/api/feedback", (route) => route.abort(), { times: 1 });
    await button(page, "Helpful").tap();
    await page.getByRole("alert").getByText("was not saved").waitFor();
    await button(page, "Try again").tap();
    await page.getByRole("button", { name: "Helpful", pressed: true }).waitFor();
    assert.equal(await button(page, "Try again").count(), 0);
  },

  async person(page) {
    await button(page.getByRole("banner"), "转人工").waitFor();
    for (const [position, question] of ["可以用太阳能吗", "那风能呢"].entries()) {
      await ask(page, question);
      await button(page.getByRole("log"), "转人工").nth(position).waitFor();
    }
    await ask(page, "在吗");
    await page.getByRole("alert").getByText("消息太多").waitFor();
    await button(page.getByRole("banner"), "转人工").tap();
    const panel = page.getByRole("dialog");
    assert.equal(await panel.getByRole("link").getAttribute("href"), "https://help.example/contact");
    await panel.getByLabel("邮箱或电话").fill("li@mail.example");
    await panel.getByLabel("留言").fill("请回电");
    await button(panel, "发送").tap();
    await panel.getByRole("alert").getByText("未能").waitFor();
    await button(panel, "发送").tap();
    await page.getByRole("log").getByText("li@mail.example").waitFor();
  },

  async reading(page) {
    assert.equal(await page.getByRole("link", { name: "Talk to a person" }).getAttribute("href"), "https://help.example/contact");
    const field = page.getByRole("textbox");
    await page.keyboard.insertText("x".repeat(9000));
    await page.keyboard.press("Enter");
    await page.getByRole("alert").getByText("1,000 characters too long").waitFor();
    assert.equal((await field.inputValue()).length, 9000);
    await field.fill("😀".repeat(8000));
    await page.keyboard.press("Enter");
    await button(page, "Helpful").waitFor();

    const addresses = await page.locator(".text a").evaluateAll((links) => links.map((link) => decodeURI(link.href)));
    const paths = ["帮助/退货", "wiki/Tank_(mini)", "Mini水箱", "parts", "常见问题#退货", "指南_(新版)", "?ids[]=a&b[c]=d", "café"];
    assert.deepEqual(addresses, paths.map((path) => `https://a.example/${path}`));
    assert.equal(await page.locator(".text > ol > li").count(), 2);
    assert.equal(await page.locator(".text > ol > li > ul > li").count(), 3);
    assert.equal(await page.locator(".text ol ul ul").innerText(), "twice");
    assert.match(await page.locator(".text > ol > li").first().innerText(), /Take care/);
    assert.equal(await page.locator("main").evaluate((main) => main.scrollWidth), 360);

    await page.route("**/api/sources/**", (route) => route.abort(), { times: 1 });
    await page.getByRole("button", { name: "Care" }).tap();
    await button(page.getByRole("dialog"), "Try again").tap();
    await page.getByRole("dialog", { name: "Care" }).getByText("Rinse the <b>filter</b>").waitFor();
    await page.keyboard.press("Escape");
    await page.locator(".sources button:focus").waitFor();
  },
};

const ON_A_DESKTOP = ["keyboard", "markup", "interruptions"];
const WITH_FAILING_REQUESTS = ["unloadable", "failures", "person", "reading"];
const withCache = { ignoreDefaultArgs: ["--disable-back-forward-cache"] };
const browser = await chromium.launch({ executablePath, ...(scene === "navigation" && withCache) });
try {
  const locale = scene === "person" ? "zh-CN" : "en-US";
  const page = await browser.newPage({ locale, ...(!ON_A_DESKTOP.includes(scene) && PHONE) });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => {
    const isExpected = WITH_FAILING_REQUESTS.includes(scene) && message.text().startsWith("Failed to load resource");
    if (message.type() === "error" && !isExpected) faults.push(message.text());
  });
  await page.goto(url);
  await scenes[scene](page);
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
