// Keeps a page current, and sends its forms without leaving it. The pages also work without this.

const notice = document.getElementById("notice");
const offline = document.getElementById("offline");
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
let tag = "";

function showTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const age = (Date.now() - moment) / 1000;
    const [unit, size] = UNITS.find(([, seconds]) => age >= seconds) ?? [];
    time.title = moment.toLocaleString();
    time.textContent = time.classList.contains("clock") ? moment.toLocaleTimeString([], { hour12: false })
      : unit ? relative.format(-Math.floor(age / size), unit) : "just now";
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
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, index) => (olds[index] ? morph(olds[index], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

async function refresh() {
  const response = await fetch(location.href, { headers: { "If-None-Match": tag } }).catch(() => null);
  if (response?.status === 401) return location.reload();
  offline.hidden = response?.status === 304 || Boolean(response?.ok);
  if (response?.ok) {
    tag = response.headers.get("ETag");
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    showTimes(fresh);
    morph(document.querySelector("main"), fresh.querySelector("main"));
    document.title = fresh.title;
  }
}

async function keepCurrent() {
  for (let seconds; (seconds = Number(document.querySelector("main").dataset.every)); ) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (!document.hidden) await refresh().catch(() => (offline.hidden = false));
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.classList.contains("action")) return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  notice.textContent = "";
  try {
    const request = { method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual" };
    const response = await fetch(form.action, { ...request, headers: { Accept: "application/json" } });
    if (response.type === "opaqueredirect") form.reset();
    else notice.textContent = (await response.json()).error;
  } catch {
    notice.textContent = "The server did not take that. Check that `pawl web` still runs.";
  }
  form.ariaBusy = null;
  await refresh();
});

showTimes(document);
setInterval(() => showTimes(document), 30000);
keepCurrent();
