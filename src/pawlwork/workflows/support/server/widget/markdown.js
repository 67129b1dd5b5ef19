// The blocks of Markdown: paragraphs, headings, lists, quotes, code and tables.

import { element } from "./dom.js";
import { inline } from "./inline.js";

const ITEM = /^( *)(?:[-*+•]|(\d{1,3})[.)]) +(.*)/;
const HEADING = /^ *#{1,6}\s+(.*)/;
const FENCE = /^ *(?:```|~~~)/;
const QUOTE = /^ *> ?/;
const ROW = /^ *\|/;
const BREAK = /^[\s*_-]*$/;
const MAX_DEPTH = 12;

export function blocks(text, knownAddresses = []) {
  const lines = text.split(/\r?\n/).map((line) => line.replace(/^\s+/, (space) => space.replaceAll("\t", "    ")));
  return new BlockReader(lines, (words) => inline(words, knownAddresses), 0).readAll();
}

const indentOf = (line) => line.search(/[^ ]|$/);
const startsABlock = (line) => [ITEM, HEADING, FENCE, QUOTE, ROW, BREAK].some((pattern) => pattern.test(line));

class BlockReader {
  constructor(lines, inline, depth) {
    Object.assign(this, { lines, inline, depth, position: 0 });
  }

  get line() {
    return this.lines[this.position];
  }

  readAll() {
    const made = [];
    while (this.line !== undefined) {
      if (BREAK.test(this.line)) this.take();
      else made.push(this.readBlock());
    }
    return made;
  }

  readBlock() {
    if (FENCE.test(this.line)) return this.readCode();
    if (ROW.test(this.line)) return this.readTable();
    if (HEADING.test(this.line)) return element("h2", {}, ...this.inline(HEADING.exec(this.take())[1]));
    if (this.depth < MAX_DEPTH && ITEM.test(this.line)) return this.readList();
    if (this.depth < MAX_DEPTH && QUOTE.test(this.line)) return this.readQuote();
    const lines = [this.take(), ...this.takeWhile((line) => !startsABlock(line))];
    return element("p", {}, ...this.inline(lines.map((line) => line.trim()).join("\n")));
  }

  readCode() {
    const indent = new RegExp(`^ {0,${indentOf(this.take())}}`);
    const lines = this.takeWhile((line) => !FENCE.test(line));
    this.take();
    return element("pre", {}, lines.map((line) => line.replace(indent, "")).join("\n"));
  }

  readTable() {
    const table = element("table", { tabIndex: 0 }); // A wide one scrolls.
    for (const line of this.takeWhile((line) => ROW.test(line))) {
      if (/^[\s|:-]*$/.test(line)) continue;
      const cells = line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
      const kind = table.rows.length ? "td" : "th";
      table.insertRow().append(...cells.map((cell) => element(kind, {}, ...this.inline(cell.trim()))));
    }
    return table;
  }

  readQuote() {
    const lines = this.takeWhile((line) => QUOTE.test(line));
    return element("blockquote", {}, ...this.nested(lines.map((line) => line.replace(QUOTE, ""))));
  }

  // Models indent by two, three or four spaces, so anything two deeper than an item's marker belongs to that item.
  readList() {
    const [, indent, start] = ITEM.exec(this.line);
    const list = start ? element("ol", { start }) : element("ul", {});
    const isInsideItem = (line) => !line.trim() || indentOf(line) >= indent.length + 2;
    for (let item; (item = ITEM.exec(this.line ?? "")) && Boolean(item[2]) === Boolean(start); ) {
      this.take();
      const entry = element("li", {}, ...this.nested([item[3], ...this.takeWhile(isInsideItem)]));
      if (start && item[2] !== start) entry.value = item[2];
      list.append(entry);
    }
    return list;
  }

  nested(lines) {
    return new BlockReader(lines, this.inline, this.depth + 1).readAll();
  }

  take() {
    return this.lines[this.position++];
  }

  takeWhile(belongs) {
    const taken = [];
    while (this.line !== undefined && belongs(this.line)) taken.push(this.take());
    return taken;
  }
}
