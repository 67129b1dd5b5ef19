// Holds the conversation: asks, streams the answer, and keeps the page and the tab's storage in step.

import { AnswerView } from "./answer_view.js";
import { chunksFor, explain } from "./api.js";
import { button, element, find, link, settings } from "./dom.js";
import { lengthProblem, noticeView, problem } from "./notice.js";
import { closePanel, isPanelOpen } from "./panel.js";
import { openPersonPanel } from "./person_panel.js";
import { loadConversation, newConversation, saveConversation, takeFromSite } from "./storage.js";
import { language, translate, words } from "./words.js";

const SLOW_AFTER_MS = 8000;
const [list, field, scroller] = ["#messages", "#question", "main"].map(find);
let conversation = newConversation();
let running = null; // The turn whose answer is being written.

const save = () => saveConversation(conversation);
const lastAnswer = () => conversation.messages.findLast(({ role }) => role === "assistant");
const scrollToEnd = () => (scroller.scrollTop = scroller.scrollHeight);

function updateAndFollowEnd(change) {
  const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  change();
  if (isAtEnd) scrollToEnd();
}

// A phone's keyboard, or a growing field, would otherwise cover the latest lines.
let scrollerHeight = 0;
new ResizeObserver(() => {
  if (scroller.clientHeight < scrollerHeight) scroller.scrollTop += scrollerHeight - scroller.clientHeight;
  scrollerHeight = scroller.clientHeight;
}).observe(scroller);

// Showing the conversation

function showConversation() {
  list.replaceChildren();
  find("#welcome").hidden = false;
  for (const message of conversation.messages) {
    if (message.role === "user") showQuestion(message);
    else if (message.role === "receipt") showReceipt(message);
    else showAnswer(message).say(message.notice, message === lastAnswer() && retry);
  }
}

function append(view) {
  find("#welcome").hidden = true;
  list.append(view);
  scrollToEnd();
}

function showQuestion({ text }) {
  append(element("div", { className: "question", dir: "auto" }, text));
}

function showAnswer(answer) {
  const view = new AnswerView(answer, { onVoted: save, onPersonWanted: askForAPerson });
  append(view.root);
  return view;
}

function showReceipt({ contact }) {
  append(element("div", { className: "receipt" }, `${words.passedOn} ${contact}`));
}

// A page from the back/forward cache has the conversation as it once was. The storage has it as it is.
function restore() {
  conversation = loadConversation() ?? conversation;
  closePanel();
  showConversation();
  scrollToEnd();
}

// A turn

async function ask() {
  // If the page is left without warning, this notice is what the next page finds.
  const answer = { role: "assistant", text: "", sources: [], notice: { text: words.interrupted } };
  conversation.messages.push(answer);
  save();
  const turn = { answer, view: showAnswer(answer), controller: new AbortController() };
  setRunning(turn);
  turn.view.setBusy(true);
  expectProgress(turn);
  scrollToEnd();
  try {
    for await (const chunk of chunksFor(conversation, turn.controller.signal)) {
      if (running !== turn) return;
      applyChunk(answer, chunk);
      updateAndFollowEnd(() => {
        if (chunk.type === "text-delta") expectProgress(turn);
        turn.view.draw();
      });
    }
    if (running === turn) endTurn(null);
  } catch (error) {
    if (running !== turn) return;
    answer.text = ""; // Half an answer can mislead.
    endTurn(problem(explain(error)));
  }
}

function applyChunk(answer, chunk) {
  if (chunk.type === "start") answer.id = chunk.messageId;
  else if (chunk.type === "text-start") answer.text = ""; // Only the last part is the answer.
  else if (chunk.type === "text-delta") answer.text += chunk.delta;
  else if (chunk.type.startsWith("source-")) answer.sources.push(chunk);
  else if (chunk.type === "finish") Object.assign(answer, { isWhole: true, outcome: chunk.messageMetadata.outcome });
}

function expectProgress(turn) {
  turn.view.say(null);
  clearTimeout(turn.slowTimer);
  const sayItIsSlow = () => turn.view.say({ text: words.slow }, retry);
  turn.slowTimer = setTimeout(() => updateAndFollowEnd(sayItIsSlow), SLOW_AFTER_MS);
}

// The notice says why the answer is not whole.
function endTurn(notice) {
  if (!running) return;
  const { answer, view, controller, slowTimer } = running;
  setRunning(null);
  clearTimeout(slowTimer);
  if (notice) controller.abort();
  answer.notice = notice;
  save();
  updateAndFollowEnd(() => {
    view.setBusy(false);
    view.draw();
    view.say(notice, retry);
  });
}

// Send keeps its place beside Stop, so that a second tap on it stops nothing.
function setRunning(turn) {
  running = turn;
  if (document.activeElement === find("#stop")) field.focus();
  find("#stop").hidden = !turn;
  find("#send").setAttribute("aria-disabled", Boolean(turn));
}

function retry() {
  endTurn({ text: words.stopped });
  conversation.messages.splice(conversation.messages.indexOf(lastAnswer()), 1);
  [...list.querySelectorAll(".turn")].at(-1).remove();
  scroller.focus(); // The button is gone, and the field would raise a phone's keyboard.
  ask();
}

// A person

function askForAPerson() {
  openPersonPanel(conversation, (contact) => {
    conversation.messages.push({ role: "receipt", contact });
    save();
    showReceipt({ contact });
  });
}

if (settings.takesMessages) find("#person").append(button(words.person, askForAPerson));
else if (settings.link) find("#person").append(Object.assign(link(settings.link, words.person), { className: "worded" }));

// The controls

function checkLength() {
  const tooLong = lengthProblem(field.value.trim());
  find("#too-long").replaceChildren(...(tooLong ? [noticeView(tooLong)] : []));
  field.setAttribute("aria-invalid", Boolean(tooLong));
  return !tooLong;
}

field.oninput = checkLength;

find("#asking").onsubmit = (event) => {
  event.preventDefault();
  if (running || !field.value.trim() || !checkLength()) return;
  list.querySelector(".turn:has(.actions[hidden]) .notice button")?.remove(); // Only the last answer can be retried.
  conversation.messages.push({ role: "user", text: field.value.trim() });
  showQuestion(conversation.messages.at(-1));
  field.value = "";
  field.focus();
  ask();
};

field.onkeydown = (event) => {
  // Enter also confirms a word in a Chinese or Japanese input method. Safari tells that only by the code.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  find("#asking").requestSubmit();
};

find("#stop").onclick = () => endTurn({ text: words.stopped });

find("#restart").onclick = () => {
  endTurn({ text: words.stopped });
  conversation = newConversation();
  save();
  closePanel();
  showConversation();
  field.focus();
};

addEventListener("pagehide", () => endTurn({ text: words.interrupted }));
addEventListener("pageshow", (event) => event.persisted && restore());

addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || event.isComposing) return;
  if (isPanelOpen()) closePanel();
  else find("#close").click();
});

if (parent !== window) {
  find("#close").hidden = false;
  find("#close").onclick = () => parent.postMessage("pawlwork:close", "*");
  addEventListener("message", ({ source, origin, data }) => {
    if (source !== parent) return;
    if (data === "pawlwork:ping") parent.postMessage("pawlwork:ready", "*");
    if (data?.type === "pawlwork:stored" && !running && takeFromSite(data, origin)) restore();
    if (data !== "pawlwork:open") return;
    scrollToEnd(); // A hidden frame has no height to scroll by.
    field.focus();
  });
}

document.documentElement.lang = language;
translate(document);
field.placeholder = words.question;
restore();
if (parent === window) field.focus();
