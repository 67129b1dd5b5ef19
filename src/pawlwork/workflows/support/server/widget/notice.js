// A line that the page itself says. With `isProblem` it is an alert, and with `retry` it has a button.

import { button, element, settings } from "./dom.js";
import { inline } from "./inline.js";
import { words } from "./words.js";

export function noticeView({ text, isProblem }, retry) {
  const line = element("p", {}, ...inline(text, settings.link ? [settings.link] : []));
  const view = element("div", { className: isProblem ? "notice problem" : "notice" }, line);
  view.setAttribute("role", isProblem ? "alert" : "status");
  if (retry) view.append(button(words.retry, retry));
  return view;
}

export const problem = (text) => ({ text, isProblem: true });

// Returns a notice if the server would refuse the text. Like the server, it counts an emoji as one character.
export function lengthProblem(text) {
  const excess = [...text].length - settings.maxCharacters;
  return excess > 0 ? problem(words.tooLong.replace("{}", excess.toLocaleString("en"))) : null;
}
