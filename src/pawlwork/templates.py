"""Prompts and reports are Jinja files in the package that uses them."""

import json
import re
from functools import cache, partial

import jinja2

from pawlwork.quantities import count_of, format_cost, format_duration
from pawlwork.text import clip, printable

# Only at the start of a word, since a link that a forge finds by itself could swallow the first backtick.
_CODE_SPAN = re.compile(r"((?<!\S)\(?`[^`\s][^`]*`(?!`))")


def code_block(text: str, language: str = "") -> str:
    """A Markdown code block that `text` cannot close."""
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def inline_code(text: str) -> str:
    line = " ".join(printable(text).split())
    ticks = "`" * (_longest_backticks(line) + 1)
    return f"`{line}`" if ticks == "`" else f"{ticks} {line} {ticks}"


def inert_markdown(text: str) -> str:
    """One paragraph in which no mention, closing keyword or markup but a plain code span takes effect."""
    parts = _CODE_SPAN.split(" ".join(printable(text).split()))
    line = "".join(defuse_forge_keywords(part) if number % 2 else _escaped(part) for number, part in enumerate(parts))
    return re.sub(r"^([#+-])", r"\\\1", line)


def _escaped(text: str) -> str:
    line = re.sub(r"([\\`*_\[\]|~])", r"\\\1", text)
    line = line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"(@(?=\w)|#(?=\d)|\bGH-(?=\d)|:(?=//))", r"\1&#8203;", line)


def defuse_forge_keywords(text: str) -> str:
    """For a title or a commit message, which a forge takes orders from though it is no Markdown."""
    orders = r"\b(?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(?=:?\s+(?:\S*[#!]\d|GH-\d|https?://))"
    return re.sub(
        rf"(?i)({orders}|(?<!\w)@(?=\w)|\[(?=(?:skip|no|ci|actions) \w+\])|skip-(?=checks:))", "\\1\u200b", text
    )


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


@cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "prompts"),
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
        json=partial(json.dumps, ensure_ascii=False),
        printable=printable,
    )
    return environment


def render(package: str, name: str, /, **values: object) -> str:
    """Fill in `prompts/NAME.md` of `package`. Values are inserted as text, never as template code."""
    return _environment(package).get_template(f"{name}.md").render(values).strip()
