// Finds where an address in running text ends.

const CANDIDATE = /(?:https?:\/\/|mailto:|tel:)[^\s<>"`|\\*\u2010-\u2027\u3000-\u3004\u3008-\u303f\uff00-\uff65]+/gi;
const CLOSER_OF = { "(": ")", "[": "]" };
const TRAILING = /(?:[.,;:!?'_~]|\[\d{1,2}\])+$/; // Punctuation and citations.
const CJK = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]`;
const HAS_CJK = new RegExp(CJK, "u");
// These scripts put no space after an address, so its end may be the rest of the sentence.
const GLUED_WORDS = new RegExp(String.raw`(?<=[a-z0-9)\]])${CJK}(?![^/=]*(?:[/=]|\.[a-z]{3,4}$)).*`, "iu");

// Returns the address that starts at the position, or "". A known address settles where a doubtful one ends.
export function addressAt(text, position, knownAddresses) {
  const match = text.slice(position).matchAll(CANDIDATE).next().value;
  if (match?.index !== 0) return "";
  const candidate = withoutUnpairedBrackets(match[0]);
  let address = candidate.replace(TRAILING, "");
  if (HAS_CJK.test(wordsAround(text, position))) {
    const known = knownAddresses.filter((one) => address.startsWith(one));
    const certainLength = Math.max(0, ...known.map((one) => one.length));
    const glued = GLUED_WORDS.exec(address);
    if (glued) address = address.slice(0, Math.max(glued.index, certainLength)).replace(TRAILING, "");
  }
  return isAddress(address) ? address : "";
}

export function isAddress(text) {
  return /^(?:https?:\/\/|mailto:|tel:)\S/i.test(text);
}

// Returns the line of that position, without its addresses.
function wordsAround(text, position) {
  const line = text.slice(text.lastIndexOf("\n", position) + 1).split("\n", 1)[0];
  return line.replaceAll(CANDIDATE, "");
}

function withoutUnpairedBrackets(text) {
  const openings = [];
  for (let position = 0; position < text.length; position++) {
    const character = text[position];
    if (character in CLOSER_OF) openings.push(position);
    else if (character === CLOSER_OF[text[openings.at(-1)]]) openings.pop();
    else if (")]".includes(character)) return text.slice(0, openings[0] ?? position);
  }
  return text.slice(0, openings[0]);
}
