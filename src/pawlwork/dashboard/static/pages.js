// Keeps a page current, and follows its links and sends its forms with the session's key.
// The key is in localStorage, which belongs to one port. A cookie would go to every port of the host.

const notice = document.getElementById("notice");
const offline = document.getElementById("offline");
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
let etag = "";
let shownAddress = ""; // The path and the query of the page in <main>.
let visits = 0; // Counts navigations, so that a late response for an earlier page is dropped.

function fetchWithSession(address, { headers, ...options } = {}) {
  const session = localStorage.getItem("session");
  return fetch(address, { ...options, headers: { ...headers, Authorization: `Bearer ${session}` } });
}

async function parsePage(response) {
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  showTimes(fresh);
  return fresh;
}

function showTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const age = (Date.now() - moment) / 1000;
    const [unit, size] = UNITS.find(([, seconds]) => age >= seconds) ?? [];
    time.title = moment.toLocaleString();
    if (time.classList.contains("clock")) time.textContent = moment.toLocaleTimeString([], { hour12: false });
    else if (unit) time.textContent = relative.format(-Math.floor(age / size), unit);
    else time.textContent = "just now";
  }
}

// Changes only what differs, so that focus, typed text and opened sections stay.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const oldChildren = [...old.childNodes];
  const freshChildren = [...fresh.childNodes];
  for (const [index, child] of freshChildren.entries()) {
    if (oldChildren[index]) morph(oldChildren[index], child);
    else old.append(child);
  }
  for (const child of oldChildren.slice(freshChildren.length)) child.remove();
}

async function refresh() {
  const visit = visits;
  const response = await fetchWithSession(shownAddress, { headers: { "If-None-Match": etag } }).catch(() => null);
  if (response?.status === 401) return location.reload();
  offline.hidden = response?.status === 304 || Boolean(response?.ok);
  if (!response?.ok) return;
  const fresh = await parsePage(response);
  if (visit !== visits) return; // A link was followed meanwhile.
  etag = response.headers.get("ETag");
  morph(document.querySelector("main"), fresh.querySelector("main"));
  document.title = fresh.title;
}

async function keepCurrent() {
  const every = () => Number(document.querySelector("main").dataset.every);
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, (every() || 1) * 1000));
    if (every() && !document.hidden) await refresh().catch(() => (offline.hidden = false));
  }
}

// Shows another page in place of this one, as following a link would.
async function show(address, { isNew = false } = {}) {
  const visit = ++visits;
  const response = await fetchWithSession(address).catch(() => null);
  offline.hidden = Boolean(response);
  if (!response) return;
  const fresh = await parsePage(response);
  if (visit !== visits) return;
  visits++;
  if (isNew) history.pushState(null, "", address);
  shownAddress = location.pathname + location.search;
  etag = response.headers.get("ETag") ?? "";
  document.title = fresh.title;
  notice.textContent = "";
  for (const part of [".top nav", "main"]) document.querySelector(part).replaceWith(fresh.querySelector(part));
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  target?.classList.add("target");
  if (target) target.scrollIntoView();
  else if (isNew) scrollTo(0, 0);
}

function start() {
  const address = new URL(location.href);
  if (address.searchParams.has("session")) {
    localStorage.setItem("session", address.searchParams.get("session"));
    address.searchParams.delete("session");
    history.replaceState(null, "", address);
  }
  shownAddress = location.pathname + location.search;
  // A reload or a bookmark comes without the key, and is answered with the form.
  const needsSignIn = document.getElementById("sign-in") && location.pathname !== "/sign-in";
  if (needsSignIn && localStorage.getItem("session")) show(location.href);
}

addEventListener("popstate", () => {
  if (shownAddress !== location.pathname + location.search) show(location.href);
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const address = new URL(link.getAttribute("href"), location.href);
  const isWithinThePage = address.hash && address.pathname + address.search === shownAddress;
  if (address.origin !== location.origin || isWithinThePage) return;
  event.preventDefault();
  show(address, { isNew: true });
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method === "get") {
    event.preventDefault();
    return show(`${location.pathname}?${new URLSearchParams(new FormData(form))}`, { isNew: true });
  }
  if (!form.classList.contains("action")) return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  notice.textContent = "";
  try {
    const request = { method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual" };
    const response = await fetchWithSession(form.action, { ...request, headers: { Accept: "application/json" } });
    if (response.type === "opaqueredirect") form.reset();
    else notice.textContent = (await response.json()).error;
  } catch {
    notice.textContent = "The server did not take that. Check that `pawl web` still runs.";
  }
  form.ariaBusy = null;
  await refresh();
});

start();
showTimes(document);
setInterval(() => showTimes(document), 30000);
keepCurrent();
