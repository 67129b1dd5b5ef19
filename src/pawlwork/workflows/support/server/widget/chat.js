// The conversation lives in this tab, since the server keeps none. It survives going to another page of the site.

import { Refusal, chunksFor, sendVote } from "./api.js";
import { blocks, element, inline, link } from "./markdown.js";
import { language, translate, words } from "./words.js";

const STORAGE_KEY = "pawlwork.chat/1";
const find = (selector) => document.querySelector(selector);
const [list, field, scroller] = ["#messages", "#question", "main"].map(find);
const newConversation = () => ({ id: crypto.getRandomValues(new Uint32Array(3)).join("-"), messages: [] });
let conversation = loadConversation() ?? newConversation();
let running = null;

// A browser may deny storage to a frame. The conversation then lasts as long as the page.
function loadConversation() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null;
  }
}

function saveConversation() {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(conversation));
  } catch {}
}

function updateAndFollowEnd(change) {
  const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  change();
  if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
}

function show(message) {
  find("#welcome").hidden = true;
  const isQuestion = message.role === "user";
  const view = isQuestion ? element("div", { className: "question", dir: "auto" }, message.text) : answerView(message);
  list.append(view);
  scroller.scrollTop = scroller.scrollHeight;
  return view;
}

function answerView(answer) {
  const view = find("#answer").content.firstElementChild.cloneNode(true);
  translate(view);
  for (const button of view.querySelectorAll(".votes button")) {
    button.onclick = async () => {
      const vote = answer.vote === button.value ? null : button.value;
      await sendVote(answer.id, vote);
      answer.vote = vote;
      saveConversation();
      drawVotes(view, answer);
    };
  }
  draw(view, answer);
  return view;
}

function draw(view, answer) {
  const source = ({ url, title }) => element("li", {}, url ? link(url, title) : element("span", {}, title));
  view.querySelector(".text").replaceChildren(...blocks(answer.text));
  view.querySelector(".sources").replaceChildren(...answer.sources.map(source));
  view.querySelector(".sources").hidden = !answer.sources.length;
  drawVotes(view, answer);
}

function drawVotes(view, answer) {
  view.querySelector(".votes").hidden = !answer.isWhole;
  for (const button of view.querySelectorAll(".votes button")) {
    button.setAttribute("aria-pressed", answer.vote === button.value);
  }
}

function applyChunk(answer, chunk) {
  if (chunk.type === "start") answer.id = chunk.messageId;
  else if (chunk.type === "text-start") answer.text = ""; // Only the last part is the answer.
  else if (chunk.type === "text-delta") answer.text += chunk.delta;
  else if (chunk.type.startsWith("source-")) answer.sources.push(chunk);
  else if (chunk.type === "finish") answer.isWhole = true;
}

function setRunning(controller) {
  running = controller;
  if (document.activeElement.closest("form, .problem")) field.focus();
  [find("#send").hidden, find("#stop").hidden] = [Boolean(running), !running];
}

async function ask() {
  const answer = { role: "assistant", text: "", sources: [] };
  const current = conversation;
  setRunning(new AbortController());
  find(".problem")?.remove();
  const view = show(answer);
  view.setAttribute("aria-busy", true); // A screen reader then reads it once, whole.
  try {
    for await (const chunk of chunksFor(current, running.signal)) {
      applyChunk(answer, chunk);
      updateAndFollowEnd(() => draw(view, answer));
    }
    current.messages.push(answer);
  } catch (error) {
    const isStopped = running.signal.aborted;
    if (isStopped && answer.text) current.messages.push(answer);
    else view.remove();
    if (!isStopped) showProblem(error instanceof Refusal ? error.message : words.offline);
  }
  view.setAttribute("aria-busy", false);
  setRunning(null);
  saveConversation();
}

function showProblem(text) {
  const retry = element("button", { type: "button", onclick: ask }, words.retry);
  updateAndFollowEnd(() => list.append(element("div", { className: "problem", role: "alert" }, ...inline(text), retry)));
}

find("form").onsubmit = (event) => {
  event.preventDefault();
  if (running || !field.value.trim()) return;
  conversation.messages.push({ role: "user", text: field.value.trim() });
  show(conversation.messages.at(-1));
  field.value = "";
  ask();
};

field.onkeydown = (event) => {
  // Enter also confirms a word in a Chinese or Japanese input method. Safari tells that only by the code.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  find("form").requestSubmit();
};

find("#stop").onclick = () => running?.abort();

find("#restart").onclick = () => {
  running?.abort();
  conversation = newConversation();
  saveConversation();
  list.replaceChildren();
  find("#welcome").hidden = false;
  field.focus();
};

if (parent !== window) {
  find("#close").hidden = false;
  find("#close").onclick = () => parent.postMessage("pawlwork:close", "*");
  addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && find("#close").click());
  addEventListener("message", (event) => event.source === parent && field.focus());
}

document.documentElement.lang = language;
translate(document);
field.placeholder = words.question;
conversation.messages.forEach(show);
field.focus();
