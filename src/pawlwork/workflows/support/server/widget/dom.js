export const find = (selector) => document.querySelector(selector);

// What the server has written into the page: `link`, `takesMessages` and `maxCharacters`.
export const settings = JSON.parse(find("meta[name=settings]").content);

export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export function link(href, text = href) {
  return element("a", { href, target: "_blank", rel: "noopener noreferrer nofollow" }, text);
}

export function button(text, onclick) {
  return element("button", { type: "button", className: "worded", onclick }, text);
}
