"""Reads reStructuredText with docutils. What only Sphinx knows keeps its text."""

import re
from collections import defaultdict
from typing import Any, ClassVar

from docutils import nodes
from docutils.core import publish_parts
from docutils.parsers.rst import Directive, Parser, directives, roles
from docutils.parsers.rst.languages import en

from pawlwork.knowledge.ingest.readers.content import ParsedContent, decode_text
from pawlwork.knowledge.ingest.readers.html_page import convert_page

_SETTINGS = {
    "_disable_config": True,
    "file_insertion_enabled": False,
    "report_level": 5,
    "halt_level": 5,
    "doctitle_xform": False,
    "initial_header_level": 1,
    "syntax_highlight": "none",
    "math_output": "LaTeX",
    "embed_stylesheet": False,
}
_DIRECTIVE = re.compile(r"(?m)^[ \t]*\.\. +(?:\|[^|\n]+\| +)?([\w:+.-]+?) ?::")
_ROLE = re.compile(r":([\w+.-]+(?::[\w+.-]+)?):`")
_INCLUSION = re.compile(r"(?m)^[ \t]*\.\. +(?:literal)?include ?:: *(\S+)")
_CODE_DIRECTIVES = ("code", "code-block", "sourcecode", "doctest", "testcode", "testoutput")
_SILENT_DIRECTIVES = (
    "toctree",
    "index",
    "highlight",
    "module",
    "currentmodule",
    "todo",
    "contents",
    "include",
    "literalinclude",
)


class _AnyDirective(Directive):
    """Its argument becomes a line, and its content is read as usual."""

    has_content = True
    optional_arguments = 1
    final_argument_whitespace = True
    option_spec: ClassVar[dict[str, Any]] = defaultdict(lambda: directives.unchanged, name=directives.unchanged)

    def run(self) -> list[nodes.Node]:
        name = self.name.lower()
        if name in _SILENT_DIRECTIVES:
            return []
        if name in _CODE_DIRECTIVES:
            return [nodes.literal_block(text="\n".join(self.content))]
        container = nodes.container()
        label = f"{name} " if name.startswith(("version", "deprecated")) else ""
        for argument in self.arguments:
            container += nodes.paragraph("", "", *self.state.inline_text(label + argument, self.lineno)[0])
        self.state.nested_parse(self.content, self.content_offset, container)
        return [container]


class _KeepingParser(Parser):
    """A malformed block, such as a table whose lines do not meet, stays as its text. docutils would drop it."""

    def parse(self, inputstring: str, document: nodes.document) -> None:
        super().parse(inputstring, document)
        for message in list(document.findall(nodes.system_message)):
            if message["level"] > 2:
                message.parent.replace(message, [block.deepcopy() for block in message.findall(nodes.literal_block)])


def _any_role(name: str, raw: str, text: str, *arguments: Any, **options: Any) -> tuple[list[nodes.Node], list[Any]]:
    """Of `Title <target>`, a reader sees the title."""
    return [nodes.Text(re.sub(r"(?s)(?<=\S)\s*<[^<>]*>$", "", text).lstrip("~!"))], []


def read_rst(data: bytes, url: str = "") -> ParsedContent:
    source = decode_text(data)
    for name in map(str.lower, _DIRECTIVE.findall(source)):
        if name not in en.directives or name in (*_CODE_DIRECTIVES, *_SILENT_DIRECTIVES):
            directives.register_directive(name, _AnyDirective)
    for name in map(str.lower, _ROLE.findall(source)):
        if name not in en.roles:
            roles.register_local_role(name, _any_role)  # type: ignore[arg-type]
    html = publish_parts(source, parser=_KeepingParser(), writer="html5", settings_overrides=_SETTINGS)["html_body"]
    omissions = tuple(f"the included file {name}" for name in _INCLUSION.findall(source))
    return convert_page(html, url)._replace(omissions=omissions)
