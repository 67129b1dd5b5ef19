// The form in which a customer leaves a message for a person.

import { explain, sendToPerson } from "./api.js";
import { find, link, settings } from "./dom.js";
import { lengthProblem, noticeView, problem } from "./notice.js";
import { closePanel, openPanel } from "./panel.js";
import { translate, words } from "./words.js";

export function openPersonPanel(conversation, onSent) {
  const form = find("#person-form").content.firstElementChild.cloneNode(true);
  const { contact, message, submit } = form.elements;
  translate(form);
  if (settings.link) form.querySelector(".direct").append(link(settings.link));
  else form.querySelector(".direct").remove();
  message.value = conversation.messages.findLast(({ role }) => role === "user")?.text ?? "";

  const say = (notice) => form.querySelector(".outcome").replaceChildren(noticeView(notice));
  form.onsubmit = async (event) => {
    event.preventDefault();
    const text = message.value.trim() || words.person;
    const tooLong = lengthProblem(text);
    if (tooLong) return say(tooLong);
    submit.disabled = true;
    say({ text: words.sending });
    try {
      await sendToPerson(conversation, text, contact.value.trim());
      if (form.isConnected) closePanel();
      onSent(contact.value.trim());
    } catch (error) {
      say(problem(explain(error)));
      submit.disabled = false;
      submit.focus();
    }
  };
  openPanel(words.person, form);
}
