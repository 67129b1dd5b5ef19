// One answer, with its sources, its votes, and a notice if it is not whole.

import { isAddress } from "./addresses.js";
import { sendVote } from "./api.js";
import { element, find, link, settings } from "./dom.js";
import { blocks } from "./markdown.js";
import { noticeView, problem } from "./notice.js";
import { openSource } from "./source_panel.js";
import { translate, words } from "./words.js";

export class AnswerView {
  constructor(answer, { onVoted, onPersonWanted }) {
    this.answer = answer;
    this.onVoted = onVoted;
    this.root = find("#answer").content.firstElementChild.cloneNode(true);
    translate(this.root);
    this.part(".person").onclick = onPersonWanted;
    for (const button of this.voteButtons()) {
      button.onclick = () => this.vote(answer.vote === button.value ? null : button.value);
    }
    this.draw();
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  voteButtons() {
    return this.root.querySelectorAll(".votes button");
  }

  // A screen reader reads a busy answer once, when it is whole.
  setBusy(isBusy) {
    this.part(".answer").setAttribute("aria-busy", isBusy);
  }

  draw() {
    const { text, sources } = this.answer;
    const knownAddresses = [settings.link, ...sources.map(({ url }) => url)].filter(Boolean);
    this.part(".text").replaceChildren(...blocks(text, knownAddresses));
    this.part(".sources").replaceChildren(...sources.map((source, index) => this.sourceView(source, index + 1)));
    this.part(".sources").hidden = !sources.length;
    this.drawActions();
  }

  sourceView({ url, title }, number) {
    if (url && isAddress(url)) return element("li", {}, link(url, title));
    return element("li", {}, element("button", { type: "button", onclick: () => openSource(this.answer, number) }, title));
  }

  drawActions() {
    const { isWhole, outcome, vote } = this.answer;
    this.part(".actions").hidden = !isWhole;
    this.part(".person").hidden = !settings.takesMessages || !(outcome === "unanswered" || vote === "down");
    for (const button of this.voteButtons()) button.setAttribute("aria-pressed", vote === button.value);
  }

  // It replaces the earlier notice. Without one, it only removes that.
  say(notice, retry) {
    this.part(".notice")?.remove();
    if (notice) this.root.append(noticeView(notice, retry));
  }

  async vote(vote) {
    if (this.isVoting) return;
    this.isVoting = true;
    this.say(null);
    try {
      await sendVote(this.answer.id, vote);
      this.answer.vote = vote;
      this.onVoted();
      this.drawActions();
    } catch {
      this.say(problem(words.voteFailed), () => this.vote(vote));
      this.part(".notice").scrollIntoView({ block: "nearest" });
    }
    this.isVoting = false;
  }
}
