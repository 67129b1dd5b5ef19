// Puts a button on a site that opens the chat page in a frame: <script src="https://SERVER/widget.js" defer></script>

(() => {
  const { src, dataset } = document.currentScript;
  const label = dataset.label ?? "Help";
  // A sheet that is made in code is allowed where a site's policy forbids inline styles.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { all: initial; }
    button, iframe { position: fixed; right: 20px; z-index: 2147483000; border: 0; box-shadow: 0 6px 30px #0003; }
    button { bottom: 20px; padding: 14px 22px; border-radius: 26px; background: #0d6b5c; color: #fff;
             font: 600 16px system-ui, sans-serif; cursor: pointer; }
    button:focus-visible { outline: 2px solid #0d6b5c; outline-offset: 3px; }
    iframe { bottom: 82px; width: 400px; height: min(640px, 100dvh - 102px); border-radius: 16px; background: Canvas; }
    @media (max-width: 520px), (max-height: 480px) { iframe { inset: 0; width: 100%; height: 100%; border-radius: 0; } }
  `);
  const host = document.createElement("pawlwork-chat");
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: label });
  const frame = Object.assign(document.createElement("iframe"), { title: label, hidden: true });

  function setOpen(isOpen) {
    frame.hidden = !isOpen;
    button.setAttribute("aria-expanded", isOpen);
    if (!isOpen) return button.focus();
    frame.src ||= new URL(".", src); // Nothing is loaded for visitors who never ask.
    frame.focus();
    frame.contentWindow.postMessage("pawlwork:open", "*");
  }

  button.setAttribute("aria-expanded", false);
  button.onclick = () => setOpen(frame.hidden);
  addEventListener("message", (event) => {
    if (event.source === frame.contentWindow && event.data === "pawlwork:close") setOpen(false);
  });
  host.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
  host.shadowRoot.append(button, frame);
  if (document.body) document.body.append(host);
  else addEventListener("DOMContentLoaded", () => document.body.append(host));
})();
