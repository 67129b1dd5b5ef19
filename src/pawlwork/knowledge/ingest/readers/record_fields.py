"""The names that exports give to a record's id, title and text, and the forms in which they write that text."""

import re

from pawlwork.knowledge.ingest.readers.hidden_text import without_hidden_parts
from pawlwork.knowledge.ingest.readers.html_page import convert_fragment

# Each in the order of preference, and as `field_name` gives them.
ID_FIELDS = ("id", "ticket id", "article id", "conversation id", "page id", "issue key")
TITLE_FIELDS = ("title", "question", "subject", "article title", "name", "标题", "问题")
TEXT_FIELDS = ("text", "body", "answer", "content", "html body", "article body", "正文", "答案", "description")
_HTML = re.compile(r"\s*<(?:p|div|h[1-6]|ul|ol|table|html|span|b|strong)[\s>]|.*?(?:</p>|</li>|</div>|<br ?/?>)", re.I)


def field_name(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", name.lower())).strip()


def as_markdown(text: str) -> str:
    """Markdown may have HTML in it too, but then it has code or headings of its own."""
    is_markdown = re.search(r"(?m)^#+ |`", text) and not text.lstrip().startswith("<")
    if _HTML.match(text) and not is_markdown:
        return convert_fragment(text)
    return without_hidden_parts(text)
