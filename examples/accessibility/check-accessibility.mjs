// Starts your app, opens its pages in Chromium, and audits them with axe-core.
// Usage: node check-accessibility.mjs 'COMMAND THAT SERVES ON $PORT' [PATH...]
// It prints TAP, a test for each page and rule, so that Pawlwork can tell a new fault from an old one.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import axe from "axe-core";
import { chromium } from "playwright-core";

const TAGS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"];
const BROWSERS = ["chromium", "chromium-browser", "google-chrome"];
const START_SECONDS = 300;

// Runs in the page. axe takes a placeholder for a name, so it passes such a field whose label is hidden.
function hiddenLabels() {
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true });
  const isRead = (label) => isShown(label) || getComputedStyle(label).display === "contents";
  return [...document.querySelectorAll("input, select, textarea")]
    .filter((field) => isShown(field) && !field.matches("[aria-label], [aria-labelledby]"))
    .filter((field) => field.labels.length && ![...field.labels].some(isRead))
    .map((field) => `${field.labels[0].outerHTML} is hidden from screen readers too. Show it, or clip it instead.`);
}

async function audit(page, url) {
  const response = await page.goto(url, { waitUntil: "networkidle" });
  // An error page or a blank one would break no rule.
  const isThere = response.ok() && (await page.locator("body").innerText()).trim();
  const faults = { loads: isThere ? [] : [`The page is blank or an error (status ${response.status()}).`] };
  faults["hidden-label"] = await page.evaluate(hiddenLabels);
  await page.evaluate(axe.source);
  const results = await page.evaluate((runOnly) => window.axe.run({ runOnly, preload: false }), TAGS);
  // A rule with nothing to look at is listed too. Otherwise it would count as a test that was removed.
  for (const { id } of [...results.passes, ...results.incomplete, ...results.inapplicable]) faults[id] = [];
  for (const { id, nodes } of results.violations) faults[id] = nodes.map((at) => `${at.html} ${at.failureSummary}`);
  return faults;
}

async function serve(command) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  // In a process group of its own, so that whatever it starts can be ended with it.
  const options = { shell: true, detached: true, stdio: ["ignore", 2, 2], env: { ...process.env, PORT: port } };
  const server = spawn(command, options);
  const isRunning = () => server.exitCode === null && server.signalCode === null;
  process.on("exit", () => isRunning() && process.kill(-server.pid));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
  const [origin, deadline] = [`http://localhost:${port}`, Date.now() + START_SECONDS * 1000];
  while (isRunning() && Date.now() < deadline) {
    if (await fetch(origin, { redirect: "manual" }).catch(() => false)) return origin;
    await sleep(100);
  }
  throw new Error(`Nothing was served on $PORT by: ${command}`);
}

const [command, ...paths] = process.argv.slice(2);
if (!command) throw new Error("Give the command that serves your app on $PORT, in single quotes.");
const onPath = BROWSERS.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
const executablePath = process.env.CHROMIUM ?? [chromium.executablePath(), ...onPath].find(existsSync);
const [origin, browser] = await Promise.all([serve(command), chromium.launch({ executablePath })]);
const page = await browser.newPage();
let [count, failures] = [0, 0];
for (const path of paths.length ? paths : ["/"]) {
  for (const [rule, faults] of Object.entries(await audit(page, new URL(path, origin).href))) {
    console.log(`${faults.length ? "not ok" : "ok"} ${++count} - ${path} ${rule}`);
    for (const fault of faults) console.log(`  # ${fault.replace(/\s+/g, " ")}`);
    failures += faults.length;
  }
}
console.log(`1..${count}`);
await browser.close();
process.exit(failures ? 1 : 0);
