// The conversation lives in this tab, since the server keeps none.
// In the widget, the site's page stores it, because a browser may deny storage to another site's frame.

const STORAGE_KEY = "pawlwork.chat/1";
let siteOrigin = null;
let latest = { revision: 0, text: null }; // What this page and the site's last told each other.

export function newConversation() {
  return { id: crypto.getRandomValues(new Uint32Array(3)).join("-"), messages: [] };
}

// Without any storage, the conversation lasts as long as the page.
export function loadConversation() {
  try {
    return JSON.parse(siteOrigin ? latest.text : sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null;
  }
}

export function saveConversation(conversation) {
  latest = { revision: latest.revision + 1, text: JSON.stringify(conversation) };
  try {
    if (siteOrigin) parent.postMessage({ type: "pawlwork:save", ...latest }, siteOrigin);
    else sessionStorage.setItem(STORAGE_KEY, latest.text);
  } catch {}
}

// Takes what the site's page has stored, and returns whether that is news.
export function takeFromSite({ revision, text }, origin) {
  const isNews = text && revision >= latest.revision && text !== latest.text;
  if (siteOrigin && !isNews) return false;
  siteOrigin = origin;
  latest = { revision, text: text ?? JSON.stringify(newConversation()) };
  return true;
}
