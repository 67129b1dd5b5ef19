// Shows a source that has no address of its own.

import { explain, fetchSource } from "./api.js";
import { element } from "./dom.js";
import { blocks } from "./markdown.js";
import { noticeView, problem } from "./notice.js";
import { openPanel } from "./panel.js";
import { words } from "./words.js";

export async function openSource(answer, number) {
  const view = element("div", { className: "text", dir: "auto" }, noticeView({ text: words.loading }));
  openPanel(answer.sources[number - 1].title, view);
  try {
    const page = await fetchSource(answer.id, number);
    view.replaceChildren();
    for (const block of blocks(page.text)) view.append(block); // A manual has too many for one call.
    showBestMatch(view, answer.text);
  } catch (error) {
    view.replaceChildren(noticeView(problem(explain(error)), () => openSource(answer, number)));
  }
}

// Pairs of characters stand for the words of a script that has no spaces.
function termsOf(text) {
  const matches = text.toLowerCase().matchAll(/(?=(\p{sc=Han}{2}))|((?:(?!\p{sc=Han})[\p{L}\d]){3,})/gu);
  return new Set([...matches].map((match) => match[1] ?? match[2]));
}

// In a long page, the customer should not have to search for what the answer rests on.
function showBestMatch(view, answerText) {
  const wanted = termsOf(answerText);
  let best = { block: null, score: 0 };
  for (const block of view.children) {
    const terms = [...termsOf(block.textContent)];
    const score = terms.filter((term) => wanted.has(term)).length ** 2 / (terms.length + wanted.size);
    if (score > best.score) best = { block, score };
  }
  best.block?.scrollIntoView({ block: "center" });
}
