// A little Markdown, built from nodes, so that no text is ever parsed as HTML.
// A link always shows its address, and there are no images: either could carry a conversation away.

const ADDRESS = String.raw`(?:https?://|mailto:|tel:)[!#-&*-;=?-Z_a-z~]*[\w/=#]`;
const INLINE = new RegExp(
  String.raw`\x60([^\x60\n]+)\x60|\*\*([^*\n]+)\*\*|(?<![\w*])\*([^*\s][^*\n]*)(?<!\s)\*|!?\[([^\[\]\n]*)\]\((${ADDRESS})\)|(${ADDRESS})|\s?(\[\d{1,2}\])`,
  "g",
);
const ITEM = /^\s*(?:[-*]|(\d{1,3})[.)])\s+(.*)/;

export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export function link(href, text = href) {
  return element("a", { href, target: "_blank", rel: "noopener noreferrer nofollow" }, text);
}

export function inline(text) {
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, code, bold, slanted, label, target, address, citation] = match;
    nodes.push(text.slice(end, match.index));
    if (code) nodes.push(element("code", {}, code));
    else if (bold) nodes.push(element("strong", {}, ...inline(bold)));
    else if (slanted) nodes.push(element("em", {}, slanted));
    else if (citation) nodes.push(element("sup", {}, citation));
    else if (address || label === target) nodes.push(link(address ?? target));
    else nodes.push(`${label} (`, link(target), ")");
    end = match.index + whole.length;
  }
  return [...nodes, text.slice(end)];
}

function addRow(table, line) {
  if (/^[\s|:-]*$/.test(line)) return;
  const cells = line.replace(/^\||\|$/g, "").split("|");
  const kind = table.rows.length ? "td" : "th";
  table.insertRow().append(...cells.map((cell) => element(kind, {}, ...inline(cell.trim()))));
}

export function blocks(text) {
  const made = [];
  let open = null;
  const within = (name, properties = {}) => {
    if (open?.localName !== name) made.push((open = element(name, properties)));
    return open;
  };
  for (const line of text.split("\n")) {
    const [item, heading] = [ITEM.exec(line), /^#{1,6}\s+(.*)/.exec(line)];
    if (line.trimStart().startsWith("```")) open = open?.localName === "pre" ? null : within("pre");
    else if (open?.localName === "pre") open.append(`${line}\n`);
    else if (/^[\s*_-]*$/.test(line)) open = null;
    else if (line.trimStart().startsWith("|")) addRow(within("table"), line.trim());
    else if (item) (item[1] ? within("ol", { start: item[1] }) : within("ul")).append(element("li", {}, ...inline(item[2])));
    else within("p").append(open.hasChildNodes() ? "\n" : "", ...inline(heading ? `**${heading[1]}**` : line));
  }
  return made;
}
