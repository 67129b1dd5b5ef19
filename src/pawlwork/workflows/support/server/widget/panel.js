// A panel covers the conversation, but not the header, which has the way to a person.

import { find } from "./dom.js";

let opener = null;

export const isPanelOpen = () => !find("#panel").hidden;

export function openPanel(title, content) {
  if (!isPanelOpen()) opener = document.activeElement;
  find("#panel h2").textContent = title;
  find("#panel .content").replaceChildren(content);
  find("#panel").hidden = false;
  find("#chat").inert = true;
  find("#panel .content").focus();
}

export function closePanel() {
  if (!isPanelOpen()) return;
  find("#panel").hidden = true;
  find("#panel .content").replaceChildren();
  find("#chat").inert = false;
  opener?.focus();
}

find("#back").onclick = closePanel;
