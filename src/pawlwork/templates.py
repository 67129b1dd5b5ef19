"""Renders prompts and reports, which are Jinja files in the package that uses them, and escapes text for Markdown."""

import json
import re
from contextlib import suppress
from functools import cache, partial

import jinja2

from pawlwork.quantities import count_of, format_cost, format_duration
from pawlwork.text import clip, printable

# A span counts only at the start of a word, since a link that a forge detects could swallow the first backtick.
_CODE_SPAN = re.compile(r"((?<!\S)\(?`[^`\s][^`]*`(?!`))")
_MARKDOWN_PUNCTUATION = re.compile(r"([\\`*_\[\]|~])")
_START_OF_AUTOMATIC_LINK = re.compile(r"(@(?=\w)|#(?=\d)|\bGH-(?=\d)|:(?=//))")
_CLOSING_KEYWORD = (
    r"\b(?:(?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|(?:reopen|implement)(?:s|ed|ing)?)"
    r"(?=:?\s+(?:issues?\s+)?(?:\S*[#!]\d|GH-\d|https?://))"
)
_BLOCK = re.compile(
    r"(?ms)^ *(?P<fence>```+)(?P<language>[\w+-]*) *\n(?P<code>.*?)^ *(?P=fence) *$"
    r"|^(?P<bullet> {0,4}(?:[-*+]|\d{1,3}\.) +)?(?P<text>[^\n]*\S[^\n]*(?:\n(?! *(?:[-*+] |\d+\. |```|$))[^\n]*)*)"
)
_BOLD = re.compile(r"(?<!\S)\*\*(\w[^*\n]*)\*\*(?![\w*])")
_MENTION = r"(?<!\w)@(?=\w)"
_SKIP_CI = r"\[(?=(?:skip|no|ci|actions) \w+\])|skip-(?=checks:)"


def render(package: str, name: str, /, **values: object) -> str:
    """Fill in `prompts/NAME.md` of `package`, or else of the nearest parent package that has it.

    Values are inserted as text, never as template code.
    """
    return _environment(package).get_template(f"{name}.md").render(values).strip()


@cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=_loader(package),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        clip=clip,
        code=inline_code,
        cost=format_cost,
        count_of=count_of,
        duration=format_duration,
        fenced=code_block,
        inert=inert_markdown,
        inert_blocks=inert_blocks,
        json=partial(json.dumps, ensure_ascii=False),
        printable=printable,
    )
    return environment


def _loader(package: str) -> jinja2.BaseLoader:
    loaders = []
    while package:
        with suppress(ValueError):  # This package has no such folder.
            loaders.append(jinja2.PackageLoader(package, "prompts"))
        package = package.rpartition(".")[0]
    return jinja2.ChoiceLoader(loaders)


def code_block(text: str, language: str = "") -> str:
    """A Markdown code block that `text` cannot close."""
    fence = "`" * max(3, _longest_backtick_run(text) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def inline_code(text: str) -> str:
    """A Markdown code span that `text` cannot close."""
    line = " ".join(printable(text).split())
    if "`" not in line:
        return f"`{line}`"
    ticks = "`" * (_longest_backtick_run(line) + 1)
    return f"{ticks} {line} {ticks}"


def inert_markdown(text: str) -> str:
    """One paragraph in which no mention, closing keyword or markup takes effect, except plain code spans."""
    line = " ".join(printable(text).split())
    escaped = ""
    for index, part in enumerate(_CODE_SPAN.split(line)):
        is_code_span = index % 2 == 1
        if is_code_span:
            escaped += defuse_forge_keywords(part)
        else:
            escaped += _escape_markdown(part)
    return re.sub(r"^([#+/-])", r"\\\1", escaped)  # GitLab runs a line that starts with a slash as a command.


def inert_blocks(text: str) -> str:
    """Like `inert_markdown`, for a text that keeps its paragraphs, lists and code blocks."""
    result = ""
    follows_an_item = False
    for block in _BLOCK.finditer(printable(text)):
        result += "\n" if follows_an_item and block["bullet"] else "\n\n"
        follows_an_item = bool(block["bullet"])
        if block["fence"]:
            result += code_block(defuse_forge_keywords(block["code"]), block["language"])
        else:
            result += (block["bullet"] or "") + inert_markdown(_BOLD.sub(r"\1", block["text"]).lstrip("#"))
    return result.strip()


def defuse_forge_keywords(text: str) -> str:
    """Break mentions, closing keywords and requests to skip CI with a zero-width space.

    A forge acts on these even in a title or a commit message, which are not Markdown.
    """
    return re.sub(rf"(?i)({_CLOSING_KEYWORD}|{_MENTION}|{_SKIP_CI})", "\\1\u200b", text)


def _escape_markdown(text: str) -> str:
    text = _MARKDOWN_PUNCTUATION.sub(r"\\\1", text)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _START_OF_AUTOMATIC_LINK.sub(r"\1&#8203;", text)


def _longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
