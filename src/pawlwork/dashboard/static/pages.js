// Keeps a page current, and follows its links and sends its forms with the session's key.
// The key is in localStorage, which belongs to one port. A cookie would go to every port of the host.

const notice = document.getElementById("notice");
const offline = document.getElementById("offline");
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const drafts = new Map();
let decisionRead; // The version of the first decision that this visit has shown.
let displacedField; // It had the focus when a refresh took it away, and gets it again if it comes back.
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
    if (name === "open" || name === "aria-busy" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = counterpart(child, next);
    if (!match) {
      old.insertBefore(child, next);
      continue;
    }
    removeSiblings(next, match);
    next = match.nextSibling;
    morph(match, child);
  }
  removeSiblings(next, null);
}

// The old node that `fresh` is the new form of. An element with an id is found wherever it has moved down to.
function counterpart(fresh, first) {
  for (let node = first; node; node = node.nextSibling) {
    if (node.nodeName === fresh.nodeName && node.id === fresh.id) return node;
    if (!fresh.id && (node.id || fresh.nodeType !== Node.ELEMENT_NODE)) break;
  }
  return null;
}

function removeSiblings(first, end) {
  for (let node = first; node !== end; ) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
}

// What was typed, and where the keyboard was, outlive the elements that held them.
function keepingTheUsersPlace(change) {
  const isDisplaced = document.activeElement.matches("main") && displacedField;
  const focused = isDisplaced ? displacedField : document.activeElement;
  change();
  for (const field of document.querySelectorAll("main .action :is(textarea, input[id])")) {
    field.value ||= drafts.get(draftKey(field)) ?? "";
  }
  if (focused.isConnected) return;
  displacedField = focused.matches("textarea") ? focused : null;
  const address = focused.getAttribute("href");
  const twin = focused.id ? `#${CSS.escape(focused.id)}` : `a[href="${CSS.escape(address)}"]`;
  (document.querySelector(twin) ?? document.querySelector("main")).focus({ preventScroll: true });
}

const draftKey = (field) => `${field.form.action} ${field.name}`;

// A decision is sent with the version that the user began to read, so that one on a newer version is refused once.
function watchTheDecision() {
  const current = document.getElementById("decision")?.dataset.seen;
  decisionRead ??= current;
  if (current && current !== decisionRead) {
    notice.textContent = "This was revised from elsewhere while the page was open. Read it again.";
  }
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
  keepingTheUsersPlace(() => morph(document.querySelector("main"), fresh.querySelector("main")));
  watchTheDecision();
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
  keepingTheUsersPlace(() => {
    for (const part of [".top nav", "main"]) document.querySelector(part).replaceWith(fresh.querySelector(part));
  });
  decisionRead = undefined;
  watchTheDecision();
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
  watchTheDecision();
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

document.addEventListener("input", ({ target }) => {
  if (target.form?.classList.contains("action")) drafts.set(draftKey(target), target.value);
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
  const body = new URLSearchParams(new FormData(form));
  if (form.closest("#decision")) body.set("seen", decisionRead);
  try {
    const request = { method: "POST", body, redirect: "manual" };
    const response = await fetchWithSession(form.action, { ...request, headers: { Accept: "application/json" } });
    const isDone = response.type === "opaqueredirect";
    notice.textContent = isDone ? "" : (await response.json()).error;
    decisionRead = undefined;
    if (isDone) {
      for (const field of form.elements) drafts.delete(draftKey(field));
      form.reset();
    }
  } catch {
    notice.textContent = "The server did not take that. Check that `pawl web` still runs.";
  }
  form.ariaBusy = null;
  await refresh();
  watchTheDecision();
});

start();
showTimes(document);
setInterval(() => showTimes(document), 30000);
keepCurrent();
