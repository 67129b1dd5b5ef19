// The Markdown within a line, built from nodes, so that no text is ever parsed as HTML.
// A link always shows its address, and there are no images: either could carry a conversation away.

import { addressAt, isAddress } from "./addresses.js";
import { element, link } from "./dom.js";

const LABEL = String.raw`(?:[^\[\]\n]|\[[^\[\]\n]*\])*`;
const TARGET = String.raw`(?:[^\s()<>]|\([^\s()]*\))+`;
const MARKUP = [
  String.raw`\\(?<escaped>[*_\x60\[\]#|<>+.-])`,
  String.raw`\x60(?<code>[^\x60\n]+)\x60`,
  String.raw`\*\*(?<bold>(?:[^*\n]|\*[^*\n]+\*)+)\*\*`,
  String.raw`(?<![\w*])\*(?<slanted>[^*\s][^*\n]*)(?<!\s)\*`,
  String.raw`!?\[(?<label>${LABEL})\]\((?:<(?<spacedTarget>[^<>\n]+)>|(?<target>${TARGET}))(?: "[^"\n]*")?\)`,
  String.raw`<(?<enclosed>(?:https?://|mailto:|tel:)[^\s<>]+)>`,
  String.raw`(?<scheme>https?://|\bmailto:|\btel:)`,
  String.raw` ?(?<citation>\[\d{1,2}\])(?!\()`,
].join("|");

export function inline(text, knownAddresses = []) {
  const markup = new RegExp(MARKUP, "gi");
  const nodes = [];
  let end = 0;
  for (let match; (match = markup.exec(text)); ) {
    nodes.push(text.slice(end, match.index));
    const address = match.groups.scheme && addressAt(text, match.index, knownAddresses);
    if (address) {
      nodes.push(link(address));
      markup.lastIndex = match.index + address.length;
    } else {
      nodes.push(...nodesFor(match, knownAddresses));
    }
    end = markup.lastIndex;
  }
  return [...nodes, text.slice(end)];
}

function nodesFor(match, knownAddresses) {
  const { escaped, code, bold, slanted, label, enclosed, citation } = match.groups;
  const target = match.groups.target ?? match.groups.spacedTarget;
  if (escaped) return [escaped];
  if (code) return [element("code", {}, code)];
  if (bold) return [element("strong", {}, ...inline(bold, knownAddresses))];
  if (slanted) return [element("em", {}, ...inline(slanted, knownAddresses))];
  if (citation) return [element("sup", {}, citation)];
  if (enclosed) return [link(enclosed)];
  if (!target) return [match[0]];

  const shownTarget = isAddress(target) ? link(target) : target;
  if (!label || label === target) return [shownTarget];
  return [label.replaceAll(/\*\*|`/g, ""), " (", shownTarget, ")"];
}
