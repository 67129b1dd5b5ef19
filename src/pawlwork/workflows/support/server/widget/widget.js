// Puts a button on a site that opens the chat page in a frame: <script src="https://SERVER/widget.js" defer></script>
// Until the page in the frame answers, a cover lies over it. The cover needs no request, so it can always be closed.

(() => {
  const HANDOVER_LINK = "{{ link_in_script }}";
  const LOAD_TIMEOUT_MS = 10_000;
  const ANSWER_TIMEOUT_MS = 2000;
  const words = navigator.language.startsWith("zh")
    ? { loading: "正在加载…", failed: "聊天窗口加载失败。", retry: "重试", close: "关闭", person: "转人工" }
    : { loading: "Loading…", failed: "The chat could not be loaded.", retry: "Try again", close: "Close", person: "Talk to a person" };

  const { src, dataset } = document.currentScript;
  const storageKey = `pawlwork.chat/1 ${new URL(".", src)}`;
  const label = dataset.label ?? "Help";
  // A sheet that is made in code is allowed where a site's policy forbids inline styles.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { all: initial; }
    [hidden] { display: none !important; }
    .launcher, .window { position: fixed; right: 20px; z-index: 2147483000; box-shadow: 0 6px 30px #0003; }
    button { padding: 14px 22px; border: 0; border-radius: 26px; background: #0d6b5c; color: #fff;
             font: 600 16px system-ui, sans-serif; cursor: pointer; }
    :focus-visible { outline: 2px solid #0d6b5c; outline-offset: 3px; }
    .launcher { bottom: 20px; }
    .window { bottom: 82px; width: 400px; height: min(640px, 100dvh - 102px); overflow: hidden; border-radius: 16px; }
    iframe, .cover { position: absolute; inset: 0; width: 100%; height: 100%; border: 0; background: Canvas; }
    .cover { display: grid; place-content: center; justify-items: center; gap: 16px; background: #fff; color: #1b2321;
             font: 16px system-ui, sans-serif; }
    .cover a { padding: 12px; color: #0d6b5c; }
    .close { position: absolute; top: 6px; right: 8px; background: none; color: inherit; }
    @media (max-width: 520px), (max-height: 480px) { .window { inset: 0; width: auto; height: auto; border-radius: 0; } }
  `);

  function element(name, properties, ...children) {
    const made = Object.assign(document.createElement(name), properties);
    made.append(...children);
    return made;
  }

  const launcher = element("button", { className: "launcher", onclick: () => setOpen(chatWindow.hidden) }, label);
  const close = element("button", { className: "close", onclick: () => setOpen(false) }, words.close);
  const retry = element("button", { onclick: load }, words.retry);
  const status = element("div", { role: "status" });
  const cover = element("div", { className: "cover" }, close, status, retry);
  if (HANDOVER_LINK) cover.append(element("a", { href: HANDOVER_LINK, target: "_blank", rel: "noopener" }, words.person));
  const chatWindow = element("div", { className: "window", hidden: true }, cover);
  let frame = null; // Nothing is loaded for visitors who never ask.
  let failureTimer = null;

  function setOpen(isOpen) {
    chatWindow.hidden = !isOpen;
    launcher.setAttribute("aria-expanded", isOpen);
    if (!isOpen) launcher.focus();
    else if (!frame || !retry.hidden) load();
    else ping();
  }

  // A new frame adds no entry to the site's history, as a new address in the old one would.
  function load() {
    frame?.remove();
    frame = element("iframe", { title: label, src: new URL(".", src), onload: ping });
    chatWindow.prepend(frame);
    showCover(words.loading, false);
    failAfter(LOAD_TIMEOUT_MS);
  }

  // A frame also "loads" an error page, or a page whose scripts are missing. Only an answer shows that it works.
  function ping(loadEvent) {
    frame.contentWindow.postMessage("pawlwork:ping", "*");
    if (loadEvent || cover.hidden) failAfter(ANSWER_TIMEOUT_MS);
    else close.focus();
  }

  function failAfter(milliseconds) {
    clearTimeout(failureTimer);
    failureTimer = setTimeout(() => showCover(words.failed, true), milliseconds);
  }

  function showCover(text, canRetry) {
    status.textContent = text;
    retry.hidden = !canRetry;
    cover.hidden = false;
    frame.inert = true;
    close.focus();
  }

  function showChat(origin) {
    frame.contentWindow.postMessage({ type: "pawlwork:stored", ...readStored() }, origin);
    clearTimeout(failureTimer);
    cover.hidden = true;
    retry.hidden = true;
    frame.inert = false;
    if (chatWindow.hidden) return;
    frame.focus();
    frame.contentWindow.postMessage("pawlwork:open", "*");
  }

  // See storage.js for why the site's page keeps the conversation.
  function readStored() {
    try {
      return JSON.parse(sessionStorage.getItem(storageKey)) ?? { revision: 0 };
    } catch {
      return { revision: 0 };
    }
  }

  // What a frame sent while its page was being left can arrive after the visitor has come back.
  function store({ revision, text }) {
    try {
      if (revision > readStored().revision) sessionStorage.setItem(storageKey, JSON.stringify({ revision, text }));
    } catch {}
  }

  launcher.setAttribute("aria-expanded", false);
  addEventListener("pageshow", (event) => event.persisted && frame && ping());
  cover.onkeydown = (event) => event.key === "Escape" && setOpen(false);
  addEventListener("message", (event) => {
    if (!frame || event.source !== frame.contentWindow) return;
    if (event.data === "pawlwork:ready") showChat(event.origin);
    if (event.data?.type === "pawlwork:save") store(event.data);
    if (event.data === "pawlwork:close") setOpen(false);
  });

  const host = document.createElement("pawlwork-chat");
  host.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
  host.shadowRoot.append(launcher, chatWindow);
  if (document.body) document.body.append(host);
  else addEventListener("DOMContentLoaded", () => document.body.append(host));
})();
